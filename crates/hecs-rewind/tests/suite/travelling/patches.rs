use hecs_rewind::Key;
use hecs_rewind::report::Conflict;
use hecs_rewind::updates::Item;

use super::*;

#[test]
fn a_level_that_was_patched_while_away_follows_the_rules_of_any_load() {
    let mut run = Run::new();
    run.go("B");
    run.game.set(run.at("/0.B/0.Coin"), Health(50));
    run.go("A");
    let Game { scene, world, .. } = &mut run.game;
    let patched = |world: &mut World| {
        Ok([7, 8]
            .into_iter()
            .try_for_each(|value| scene.spawn(world, None, "Coin", (Health(value),)).map(drop))?)
    };
    let report = run
        .campaign
        .enter(world, "B", &Context::new(), patched)
        .unwrap()
        .report
        .unwrap();
    assert_eq!(
        (
            run.game.of("/0.B/0.Coin"),
            run.game.of("/0.B/1.Coin"),
            report.respawned.len()
        ),
        (Some(Health(50)), Some(Health(8)), 2)
    );
}

/// Level A has a hero, a sword and a well with these names, each with a key, and a smith who watches the sword.
fn keyed(scene: &Scene, level: &str, world: &mut World, names: [&str; 3]) -> Result<(), BoxError> {
    if level == "A" {
        scene.spawn(
            world,
            None,
            names[0],
            (Health(30), Key::new("hero"), Traveller),
        )?;
        let sword = scene.spawn(world, None, names[1], (Health(2), Key::new("sword")))?;
        scene.spawn(world, None, names[2], (Health(5), Key::new("well")))?;
        scene.spawn(world, None, "Smith", (Target(Some(sword)),))?;
    }
    Ok(())
}

#[test]
fn keys_reach_the_roster_and_what_was_carried_away() {
    for resets in [false, true] {
        let mut run = Run::with(builder(), |scene, level, world| {
            keyed(scene, level, world, ["Hero", "Sword", "Well"])
        });
        run.give("/0.A/0.Sword", Some("/0.A/0.Hero"));
        run.aim("/0.A/0.Hero", run.at("/0.A/0.Well"));
        run.go("B");
        run.give("/0.A/0.Sword", None);
        run.go("C");
        let patched: Build =
            |scene, level, world| keyed(scene, level, world, ["Knight", "Blade", "Spring"]);
        run.patch(builder(), patched);
        if resets {
            run.campaign.reset("A").unwrap();
        }
        run.go("A");
        run.reload(true);
        run.enter("B");
        assert_eq!(
            run.paths(),
            [
                "/0.A/0.Blade",
                "/0.A/0.Knight",
                "/0.A/0.Smith",
                "/0.A/0.Spring"
            ]
        );
        assert_eq!(run.campaign.roster(&run.game.world).unwrap().len(), 1);
        assert_eq!(
            run.game.of("/0.A/0.Smith"),
            Some(Target(Some(run.at("/0.A/0.Blade"))))
        );
        // A reset drops the keys of what stayed in the level.
        assert_eq!(
            run.health_aimed_at(run.at("/0.A/0.Knight")),
            (!resets).then_some(5)
        );
    }
}

#[test]
fn redirects_reach_the_roster_and_what_was_carried_away() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.game.world.despawn(run.at(FRIEND)).unwrap();
    run.go("B");
    run.give(SWORD, None);
    run.leave("B");
    let moved = || builder().redirect("/0.A", "/0.Z");
    run.patch(moved(), |scene, level, world| {
        build(scene, if level == "Z" { "A" } else { level }, world)
    });
    assert!(run.campaign.levels().eq(["B", "Z"]));
    let [hero, friend] = ["/0.Z/0.Squad/0.Goblin", "/0.Z/0.Squad/1.Goblin"];
    assert_eq!([hero, friend].map(|it| run.recorded_health(it)), [30, 40]);
    run.reload(true);
    run.campaign.reset("Z").unwrap();
    assert_eq!(
        (
            run.enter("Z").travellers.len(),
            run.game.count::<Traveller>()
        ),
        (2, 2)
    );
    assert_eq!(
        (run.whereabouts(friend), run.with_health(2)),
        (Some(Whereabouts::Dead), vec![])
    );
    run.enter("B");
    assert_eq!(
        run.game.of("/0.Z/0.Chest"),
        Some(Target(Some(run.at("/0.Z/0.Chest/0.Sword"))))
    );
}

/// A cart is spawned under A's chest and left in B. Then a patch places something of that name under the chest.
fn with_a_carried_cart(patched: Build) -> Run {
    let mut run = Run::new();
    let cart = run.game.instantiate(Some(run.at(CHEST)), "cart", ());
    run.game.set(cart, Health(60));
    run.aim(HERO, cart);
    run.give("/0.A/0.Chest/0.Cart", Some(HERO));
    run.go("B");
    run.give("/0.A/0.Chest/0.Cart", None);
    run.go("C");
    run.patch(builder(), patched);
    run
}

fn with_a_placed_cart(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    build(scene, level, world)?;
    let chest = scene.find(world, &path(CHEST));
    Ok(chest
        .map(|chest| scene.instantiate(world, Some(chest), "cart", ()))
        .transpose()
        .map(drop)?)
}

#[test]
fn an_object_that_a_patch_places_at_a_carried_ones_path_displaces_it() {
    let mut run = with_a_carried_cart(with_a_placed_cart);
    let conflicts = run.go("A").report.unwrap().conflicts;
    assert!(
        matches!(&conflicts[..], [Conflict::PathTaken { .. }]),
        "{conflicts:?}"
    );
    run.reload(true);
    run.enter("B");
    assert_eq!(
        run.paths()
            .iter()
            .filter(|it| it.starts_with("/0.A/0.Chest") && it.ends_with("Wheel"))
            .count(),
        4
    );
    assert_eq!(run.health_aimed_at(run.at(HERO)), Some(60));
    run.go("B");
    assert_eq!(
        run.game.of("/0.A/0.Chest/0#displaced.Cart/0.Wheel"),
        Some(Sprite("wheel"))
    );
}

#[test]
fn a_reset_level_takes_a_new_object_of_the_same_path_and_prefab_for_the_carried_one() {
    let mut run = with_a_carried_cart(with_a_placed_cart);
    run.campaign.reset("A").unwrap();
    run.go("A");
    assert_eq!(run.game.find("/0.A/0.Chest/0.Cart"), None);
}

#[test]
fn a_traveller_whose_prefab_is_discarded_leaves_the_roster() {
    let mut run = Run::new();
    run.go("B");
    let registry = hecs_rewind::Registry::builder()
        .component::<Health>("health")
        .discard(Item::Prefab("cart"));
    run.patch(registry, build);
    assert_eq!(
        (run.whereabouts(CART), run.game.count::<Traveller>()),
        (None, 2)
    );
}

#[test]
fn retiring_does_not_reach_an_object_outside_its_level() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.go("B");
    run.patch(builder().retire(SWORD), build);
    assert_eq!(run.game.of(SWORD), Some(Health(2)));
}

/// A builds a hero, who is stronger and burns after the patch.
fn hero_of(health: u32, scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    if level == "A" {
        let hero = scene.spawn(
            world,
            None,
            "Hero",
            (Health(health), at(0.0), Sprite("hero"), Traveller),
        )?;
        if health > 60 {
            world.insert(hero, (Burning, at(1.0)))?;
            scene.spawn(world, Some(hero), "Cape", (Health(1),))?;
        }
    }
    Ok(())
}

#[test]
fn a_traveller_follows_the_level_that_built_it_wherever_it_is() {
    const HERO: &str = "/0.A/0.Hero";
    for place in ["A", "B"] {
        let mut run = Run::with(builder(), |scene, level, world| {
            hero_of(60, scene, level, world)
        });
        run.game.set(run.at(HERO), at(5.0));
        run.go(place);
        run.build = |scene, level, world| hero_of(80, scene, level, world);
        let game = run.twin(builder()).0.game;
        assert_eq!(
            (game.of(HERO), game.of(HERO)),
            (Some(Health(80)), Some(at(5.0))),
            "in {place}"
        );
        assert_eq!(
            (game.of(HERO), game.of(HERO)),
            (Some(Burning), Some(Sprite("hero"))),
            "in {place}"
        );
        assert_eq!(game.of("/0.A/0.Hero/0.Cape"), Some(Health(1)), "in {place}");
    }
}

#[test]
fn a_hero_whom_a_level_rolls_is_not_rolled_again_on_coming_home() {
    let mut run = Run::with(builder(), |scene, level, world| {
        hero_of(10, scene, level, world)
    });
    run.go("B");
    run.build = |scene, level, world| hero_of(20, scene, level, world);
    run.go("A");
    assert_eq!(run.game.of("/0.A/0.Hero"), Some(Health(10)));
}

#[test]
fn levels_can_swap_their_names() {
    let mut run = Run::with(builder(), |_, _, _| Ok(()));
    for level in ["B", "A"] {
        run.go(level);
        run.game
            .spawn(None, &format!("Born in {level}"), (Health(1),));
    }
    let steps = [("/0.A", "/0.X"), ("/0.B", "/0.A"), ("/0.X", "/0.B")];
    let swapped = steps
        .iter()
        .fold(builder(), |it, (from, to)| it.redirect(from, to));
    run.patch(swapped, run.build);
    assert_eq!(run.campaign.loaded(), ["B"]);
    assert!(run.game.find("/0.Born in A").is_some() && run.game.find("/0.Born in B").is_none());
    run.go("A");
    assert!(run.game.find("/0.Born in B").is_some());
}
