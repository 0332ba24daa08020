use hecs::Entity;
use hecs_rewind::report::Conflict;
use hecs_rewind::updates::Item;
use hecs_rewind::{Archive, Context, Key, Node, RegistryBuilder, Timeless};

use crate::common::*;

/// Builds a level from lines like `Hall/Door`, `Hall/Door:d1` with a key, or `Hall/*goblin` with a prefab. Each
/// object gets the line's number as its x, and goes under the latest object of its parent's line.
fn level(builder: RegistryBuilder, lines: &[&str]) -> Game {
    let mut game = Game::with(builder);
    let mut latest = std::collections::HashMap::<&str, Entity>::new();
    for (x, line) in lines.iter().enumerate() {
        let (names, key) = line
            .split_once(':')
            .map_or((*line, None), |(names, key)| (names, Some(key)));
        let (parent, name) = names
            .rsplit_once('/')
            .map_or((None, names), |(parent, name)| (Some(latest[parent]), name));
        let entity = match name.strip_prefix('*') {
            Some(prefab) => game.instantiate(parent, prefab, 10_u32),
            None => game.spawn(parent, name, (Health(10),)),
        };
        game.set(entity, at(x as f32));
        key.inspect(|key| game.set(entity, Key::new(key)));
        latest.insert(names, entity);
    }
    game.mark_placed();
    game
}

fn hurt(game: &mut Game, path: &str, health: u32) {
    game.set(game.find(path).unwrap(), Health(health));
}

fn destroy(game: &mut Game, path: &str) {
    game.world.despawn(game.find(path).unwrap()).unwrap();
}

/// Each object that has health, as `path=health`.
fn healths(game: &Game) -> Vec<String> {
    let mut all: Vec<String> = game
        .world
        .query::<(Entity, &Health)>()
        .iter()
        .map(|(entity, it)| format!("{}={}", game.path(entity), it.0))
        .collect();
    all.sort();
    all
}

/// Loads, and checks that a dry run said the same, and that the result saves and loads as itself.
fn load(later: &mut Game, bytes: &[u8]) -> hecs_rewind::Report {
    let before = dump(&later.world);
    let dry = later
        .registry
        .dry_run(
            &later.world,
            &Archive::open(bytes).unwrap(),
            &Context::new(),
        )
        .unwrap();
    assert_eq!(dump(&later.world), before);
    let report = later.load(bytes);
    assert_eq!(dry, report);
    let (state, again) = ((dump(&later.world), healths(later)), later.save());
    let second = later.load(&again);
    assert_eq!(
        ((dump(&later.world), healths(later)), second.redirected),
        (state, vec![])
    );
    report
}

#[test]
fn new_objects_stay_and_missing_ones_are_respawned_unless_retired() {
    let mut game = level(builder(), &["Hall", "Hall/*goblin", "Shed", "Shed/Rake"]);
    let shed = game.find("/0.Shed");
    game.spawn(shed, "Loot", (Health(1),));
    game.set(game.find("/0.Hall").unwrap(), Target(shed));
    let mut later = level(builder().retire("/0.Shed"), &["Hall", "Hall/Lamp"]);
    destroy(&mut later, "/0.Hall/0.Lamp");
    let report = load(&mut later, &game.save());
    assert_eq!(
        healths(&later),
        [
            "/0.Hall/0.Goblin=10",
            "/0.Hall/0.Lamp=10",
            "/0.Hall=10",
            "/0.Shed/0.Loot=1"
        ]
    );
    assert_eq!(
        (paths(&report.added), report.retired.len()),
        (vec!["/0.Hall/0.Lamp".to_owned()], 2)
    );
    assert_eq!(
        (later.of("/0.Hall/0.Goblin"), &report.unresolved[0].target),
        (Some(Sprite("goblin")), &Some(path("/0.Shed")))
    );
}

#[test]
fn a_renamed_door_is_matched_by_key_or_redirect_or_else_reported() {
    let mut game = level(builder(), &["Hall", "Hall/Door:d1", "Hall/Door/Lock"]);
    hurt(&mut game, "/0.Hall/0.Door", 1);
    hurt(&mut game, "/0.Hall/0.Door/0.Lock", 2);
    let bytes = game.save();
    let by_key = level(
        builder(),
        &["Hall", "Yard", "Yard/Gate:d1", "Yard/Gate/Lock"],
    );
    let unkeyed = ["Hall", "Yard", "Yard/Gate", "Yard/Gate/Lock"];
    for mut later in [
        by_key,
        level(
            builder().redirect("/0.Hall/0.Door", "/0.Yard/0.Gate"),
            &unkeyed,
        ),
    ] {
        let report = load(&mut later, &bytes);
        assert_eq!(
            healths(&later),
            [
                "/0.Hall=10",
                "/0.Yard/0.Gate/0.Lock=2",
                "/0.Yard/0.Gate=1",
                "/0.Yard=10"
            ]
        );
        assert_eq!(
            later
                .scene
                .parent(&later.world, later.find("/0.Yard/0.Gate").unwrap()),
            later.find("/0.Yard")
        );
        assert!(
            report
                .to_string()
                .contains("/0.Hall/0.Door is now /0.Yard/0.Gate"),
            "{report}"
        );
    }
    let report = load(&mut level(builder(), &unkeyed), &bytes);
    assert!(
        paths(&report.respawned).contains(&"/0.Hall/0.Door".into())
            && paths(&report.added).contains(&"/0.Yard/0.Gate".into())
    );
}

#[test]
fn keys_come_before_paths_and_reach_the_destroyed() {
    let mut game = level(builder(), &["Crate:a", "Crate:b", "Crate:c"]);
    hurt(&mut game, "/0.Crate", 1);
    destroy(&mut game, "/1.Crate");
    let mut later = level(builder(), &["Crate:new", "Crate:c", "Crate:a", "Crate:b"]);
    assert_eq!(load(&mut later, &game.save()).conflicts, []);
    assert_eq!(
        healths(&later),
        ["/0.Crate=10", "/1.Crate=10", "/2.Crate=1"]
    );
}

#[test]
fn redirects_chain_cover_subtrees_and_reach_references_and_the_destroyed() {
    let mut game = level(builder(), &["A", "A/Crate", "A/Crate", "Watcher"]);
    let camera = game.spawn(None, "Camera", (Timeless,));
    game.spawn(None, "Fan", (Target(Some(camera)),));
    game.set(
        game.find("/0.Watcher").unwrap(),
        Target(game.find("/0.A/1.Crate")),
    );
    game.instantiate(game.find("/0.A"), "cart", ());
    destroy(&mut game, "/0.A/0.Crate");
    let redirects = builder()
        .redirect("/0.A", "/0.B")
        .redirect("/0.Camera", "/0.Eye")
        .redirect("/0.B/1.Crate", "/0.Box")
        .redirect("/0.B", "/0.C");
    let mut later = level(redirects, &["Box", "C", "C/Crate", "Watcher"]);
    let eye = later.spawn(None, "Eye", (Timeless,));
    let report = load(&mut later, &game.save());
    assert_eq!(
        (paths(&report.removed), &report.lost[..]),
        (vec!["/0.C/0.Crate".to_owned()], &[][..])
    );
    assert_eq!(
        (later.of("/0.Watcher"), later.of("/0.Fan")),
        (Some(Target(later.find("/0.Box"))), Some(Target(Some(eye))))
    );
    assert_eq!(later.of("/0.C/0.Cart/1.Wheel"), Some(Sprite("wheel")));
}

#[test]
fn a_redirect_spares_saves_made_since() {
    let second = || level(builder().redirect("/0.Door", "/0.Gate"), &["Gate", "Door"]);
    let mut game = second();
    hurt(&mut game, "/0.Door", 1);
    let mut later = second();
    load(&mut later, &game.save());
    assert_eq!(healths(&later), ["/0.Door=1", "/0.Gate=10"]);
}

#[test]
fn the_designer_wins_where_the_player_changed_nothing() {
    let build = |x, health, bag: &str| {
        let mut game = Game::new();
        let [idle, hurt] = [(); 2].map(|()| {
            game.spawn(
                None,
                "Guard",
                (at(x), Health(health), Bag(vec![bag.into()])),
            )
        });
        (game, idle, hurt)
    };
    let (mut game, idle, hurt) = build(1.0, 10, "club");
    game.set(idle, Burning);
    game.mark_placed();
    game.set(hurt, Health(3));
    game.world.remove_one::<Bag>(hurt).unwrap();
    let (mut later, ..) = build(2.0, 50, "axe");
    later.set(hurt, Target(Some(idle)));
    later.mark_placed();
    load(&mut later, &game.save());
    assert_eq!(
        (later.get(idle), later.get(idle), later.get::<Burning>(idle)),
        (Some(Health(50)), Some(Bag(vec!["axe".into()])), None)
    );
    assert_eq!(
        (later.get(hurt), later.get(hurt), later.get::<Bag>(hurt)),
        (Some(Health(3)), Some(at(2.0)), None)
    );
    assert_eq!(later.get(hurt), Some(Target(Some(idle))));
}

#[test]
fn a_prefab_supplies_a_component_that_did_not_exist_when_the_save_was_made() {
    let mut game =
        Game::with(builder().prefab("bat", |(): &(), _| Ok(Node::new("Bat", (Burning,)))));
    let bat = game.instantiate(None, "bat", ());
    game.world.remove_one::<Burning>(bat).unwrap();
    let mut later = Game::with(
        builder()
            .component::<u8>("wings")
            .prefab("bat", |(): &(), _| Ok(Node::new("Bat", (Burning, 2_u8)))),
    );
    load(&mut later, &game.save());
    assert_eq!(
        (later.get(bat), later.get::<Burning>(bat)),
        (Some(2_u8), None)
    );
}

#[test]
fn duplicate_keys_are_reported_and_matched_by_path() {
    let lines = ["Crate:same", "Crate:same"];
    let mut game = level(builder(), &lines);
    hurt(&mut game, "/1.Crate", 1);
    let mut later = level(builder(), &lines);
    let report = load(&mut later, &game.save());
    assert_eq!(
        report
            .conflicts
            .iter()
            .map(Conflict::to_string)
            .collect::<Vec<_>>(),
        ["the key `same` is shared by /0.Crate /1.Crate"]
    );
    assert_eq!(healths(&later), ["/0.Crate=10", "/1.Crate=1"]);
}

#[test]
fn a_path_that_holds_another_prefab_is_reported_unless_the_prefab_was_renamed() {
    let orc = || {
        builder().prefab("orc", |health: &u32, _| {
            Ok(Node::new("Goblin", (Health(*health),)))
        })
    };
    let mut game = level(builder(), &["*goblin", "*goblin"]);
    hurt(&mut game, "/0.Goblin", 1);
    destroy(&mut game, "/1.Goblin");
    let bytes = game.save();

    let mut later = level(orc(), &["*orc", "*orc"]);
    let report = load(&mut later, &bytes);
    assert_eq!(
        report.conflicts[0].to_string(),
        "/0.Goblin was a `goblin` and is now a `orc`"
    );
    assert_eq!(
        healths(&later),
        ["/0#displaced.Goblin=1", "/0.Goblin=10", "/1.Goblin=10"]
    );
    assert_eq!(later.of("/0#displaced.Goblin"), Some(Sprite("goblin")));

    let mut renamed = level(
        orc().rename(Item::Prefab("goblin"), "orc"),
        &["*orc", "*orc"],
    );
    assert_eq!(
        (load(&mut renamed, &bytes).conflicts, healths(&renamed)),
        (vec![], vec!["/0.Goblin=1".to_owned()])
    );
}

#[test]
fn a_spawned_object_gives_up_a_path_that_the_level_now_uses() {
    let mut game = level(builder(), &["Yard"]);
    game.instantiate(game.find("/0.Yard"), "cart", ());
    hurt(&mut game, "/0.Yard/0.Cart/1.Wheel", 1);
    let mut later = level(builder(), &["Yard", "Yard/Cart"]);
    let report = load(&mut later, &game.save());
    assert_eq!(
        report.conflicts[0].to_string(),
        "/0.Yard/0.Cart is now another object, so the saved one is /0.Yard/1.Cart"
    );
    assert_eq!(
        (
            later.of("/0.Yard/1.Cart/1.Wheel"),
            later.of("/0.Yard/1.Cart/1.Wheel")
        ),
        (Some(Health(1)), Some(Sprite("wheel")))
    );
    let next = later.instantiate(later.find("/0.Yard"), "cart", ());
    assert_eq!(later.path(next), "/0.Yard/2.Cart");
}

#[test]
fn a_spawned_object_that_has_turned_timeless_is_not_doubled() {
    let mut game = Game::new();
    let key = game.spawn(None, "Key", (Health(1),));
    let bytes = game.save();
    game.set(key, Timeless);
    load(&mut game, &bytes);
    assert_eq!(
        (healths(&game), game.count::<Timeless>()),
        (vec!["/0.Key=1".to_owned()], 0)
    );
}

#[test]
fn objects_with_no_names_are_still_matched_when_they_gain_a_component() {
    let build = |burning: bool| {
        let mut game = Game::new();
        let player = game.world.spawn((Health(10), at(0.0)));
        let rock = game.world.spawn((at(1.0),));
        burning.then(|| game.set(player, Burning));
        game.mark_placed();
        (game, player, rock)
    };
    let (mut game, player, rock) = build(false);
    game.set(player, Health(3));
    game.set(rock, at(5.0));
    let mut later = build(true).0;
    assert_eq!(load(&mut later, &game.save()).matched.len(), 2);
    assert_eq!(
        (later.get(player), later.get(player), later.get(rock)),
        (Some(Health(3)), Some(Burning), Some(at(5.0)))
    );
}

#[test]
fn a_dry_run_foresees_losses_and_orphans_and_its_report_serializes() {
    let mut game = level(builder(), &["Hall"]);
    game.spawn(None, "Rock", (Sprite("rock"),));
    let bytes = game.save();
    let torch = game.spawn(None, "Torch", ());
    let spark = game.spawn(Some(torch), "Spark", (Timeless,));
    let report = load(&mut game, &bytes);
    assert_eq!((&report.orphaned[..], report.lost.len()), (&[spark][..], 1));
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(
        (&json["lost"][0]["path"], &json["matched"][0]["path"]),
        (&"/0.Rock".into(), &"/0.Hall".into())
    );
}

#[test]
fn a_hook_builds_a_body_once_from_final_values_and_may_spawn() {
    struct Body(u32, Entity);
    let build_body = |world: &mut hecs::World, entity, _: &Context<'_>| {
        let Some(anchor) = world
            .get::<&Target>(entity)
            .ok()
            .and_then(|target| target.0)
        else {
            return;
        };
        assert!(!world.satisfies::<&Body>(entity));
        let health = world.get::<&Health>(anchor).unwrap().0;
        let body = Body(health, world.spawn((Sprite("collider"),)));
        world.insert_one(entity, body).unwrap();
    };
    let mut game = Game::new();
    let [a, b] = [1, 2].map(|health| game.spawn(None, "Link", (Health(health),)));
    game.set(a, Target(Some(b)));
    game.set(b, Target(Some(a)));
    let mut later = Game::with(builder().after_revive(build_body));
    later.world.spawn_batch([(Timeless,); 3]);
    later.load(&game.save());
    for (link, health) in [("/0.Link", 2), ("/1.Link", 1)] {
        let body = later.world.get::<&Body>(later.find(link).unwrap()).unwrap();
        assert_eq!(
            (body.0, later.get(body.1), later.count::<Sprite>()),
            (health, Some(Sprite("collider")), 2)
        );
    }
}

const TWO_CRATES: [&str; 4] = ["Crate:a", "Crate/Lid", "Crate:b", "Crate/Lid"];

#[test]
fn a_removed_object_and_its_children_are_not_taken_for_the_neighbour_that_moved_up() {
    let unkeyed = TWO_CRATES.map(|line| line.split(':').next().unwrap());
    for (lines, builder) in [
        (TWO_CRATES, builder as fn() -> _),
        (unkeyed, || builder().redirect("/1.Crate", "/0.Crate")),
    ] {
        let mut game = level(crate::common::builder(), &lines);
        hurt(&mut game, "/0.Crate/0.Lid", 1);
        hurt(&mut game, "/1.Crate/0.Lid", 2);
        let mut retiring = level(builder().retire("/0.Crate"), &lines[2..]);
        assert_eq!(load(&mut retiring, &game.save()).conflicts, []);
        assert_eq!(healths(&retiring), ["/0.Crate/0.Lid=2", "/0.Crate=10"]);
        let mut keeping = level(builder(), &lines[2..]);
        assert_eq!(load(&mut keeping, &game.save()).conflicts.len(), 1);
        assert_eq!(
            healths(&keeping),
            [
                "/0#displaced.Crate/0.Lid=1",
                "/0#displaced.Crate=10",
                "/0.Crate/0.Lid=2",
                "/0.Crate=10"
            ]
        );
    }
}

#[test]
fn a_keyed_object_that_leaves_the_level_and_returns_is_as_the_player_left_it() {
    for (is_destroyed, between) in [(false, "Crate:b"), (true, "Crate:b"), (true, "Crate:z")] {
        let mut game = level(builder(), &TWO_CRATES);
        game.spawn(None, "Fan", (Target(game.find("/0.Crate")),));
        hurt(&mut game, "/0.Crate/0.Lid", 1);
        is_destroyed.then(|| destroy(&mut game, "/0.Crate"));
        let mut without = level(builder(), &[between, "Crate/Lid"]);
        load(&mut without, &game.save());
        assert_ne!(without.of("/0.Fan"), Some(Target(without.find("/0.Crate"))));
        assert_eq!(without.of("/0.Crate/0.Lid"), Some(Health(10)));
        let mut again = level(builder(), &TWO_CRATES);
        load(&mut again, &without.save());
        assert_eq!(
            (again.find("/0.Crate").is_none(), again.of("/0.Crate/0.Lid")),
            (is_destroyed, Some(Health(1)))
        );
    }
}
