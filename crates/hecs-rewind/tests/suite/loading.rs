use hecs_rewind::{Archive, Error, Registry, Rewind, Rule, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Three crates, and a guard who watches the last. `menu_items` scrambles the handles.
fn level(menu_items: usize) -> Game {
    let mut game = Game::new();
    let menu: Vec<_> = (0..menu_items).map(|_| game.world.spawn(())).collect();
    menu.into_iter()
        .for_each(|item| game.world.despawn(item).unwrap());
    let level = game.spawn(None, "Level", ());
    let crates = [0.0, 1.0, 2.0]
        .map(|x| game.spawn(Some(level), "Crate", (at(x), Health(10), Sprite("crate"))));
    let guard = game.instantiate(Some(level), "goblin", 30_u32);
    game.set(guard, Target(Some(crates[2])));
    game.mark_placed();
    game
}

#[test]
fn siblings_of_one_name_keep_their_own_state_when_the_middle_one_is_destroyed() {
    let mut game = level(0);
    let [first, middle, last] =
        [0, 1, 2].map(|number| game.find(&format!("/0.Level/{number}.Crate")).unwrap());
    game.set(first, Health(1));
    game.set(last, Health(3));
    game.world.despawn(middle).unwrap();
    let bytes = game.save();
    for menu_items in [0, 20] {
        let mut fresh = level(menu_items);
        let last = fresh.find("/0.Level/2.Crate");
        let report = fresh.load(&bytes);
        assert_eq!(
            (fresh.of("/0.Level/0.Crate"), fresh.of("/0.Level/2.Crate")),
            (Some(Health(1)), Some(Health(3)))
        );
        assert_eq!(
            (
                fresh.find("/0.Level/1.Crate"),
                fresh.of("/0.Level/0.Goblin")
            ),
            (None, Some(Target(last)))
        );
        assert_eq!(
            (paths(&report.removed), report.matched.len()),
            (vec!["/0.Level/1.Crate".to_owned()], 4)
        );
        assert_eq!(
            (report.exact, report.moved.len(), fresh.count::<Sprite>()),
            (menu_items == 0, menu_items / 5, 3)
        );
    }
}

#[test]
fn a_prefab_respawns_only_the_children_that_were_alive() {
    let mut game = level(0);
    game.instantiate(None, "cart", ());
    game.world
        .despawn(game.find("/0.Cart/0.Wheel").unwrap())
        .unwrap();
    game.set(game.find("/0.Cart/1.Wheel").unwrap(), Health(4));
    let bytes = game.save();
    for mut game in [game, level(0), level(7)] {
        let report = game.load(&bytes);
        assert_eq!(paths(&report.respawned), ["/0.Cart", "/0.Cart/1.Wheel"]);
        let wheels = game
            .scene
            .children(&game.world, game.find("/0.Cart").unwrap());
        assert_eq!(
            wheels
                .iter()
                .map(|&it| (game.get(it), game.get(it)))
                .collect::<Vec<_>>(),
            [(Some(Health(4)), Some(Sprite("wheel")))]
        );
        assert!(report.lost.is_empty());
    }
}

#[test]
fn a_child_is_rebuilt_from_its_prefab_when_the_rest_is_gone() {
    let mut game = Game::new();
    let cart = game.instantiate(None, "cart", ());
    let wheel = game.find("/0.Cart/1.Wheel").unwrap();
    game.scene.set_parent(&mut game.world, wheel, None).unwrap();
    game.scene.despawn(&mut game.world, &[cart]).unwrap();
    let mut later = Game::new();
    later.load(&game.save());
    assert_eq!(
        (later.of("/0.Cart/1.Wheel"), later.count::<Sprite>()),
        (Some(Sprite("wheel")), 1)
    );
}

#[test]
fn references_to_the_dead_and_the_unsaved_never_reach_a_stranger() {
    let mut game = Game::new();
    let (menu, dead) = (game.world.spawn((Timeless,)), game.world.spawn(()));
    game.spawn(None, "Pointer", (Target(Some(menu)),));
    game.spawn(None, "Mourner", (Target(Some(dead)),));
    game.world.despawn(dead).unwrap();
    let bytes = game.save();

    let mut later = Game::new();
    let strangers = [(); 2].map(|()| later.world.spawn((Timeless,)));
    assert_eq!(strangers, [menu, dead]);
    let report = later.load(&bytes);
    let holders: Vec<String> = report
        .unresolved
        .iter()
        .map(|it| it.holder.to_string())
        .collect();
    assert_eq!(
        holders,
        [
            "component `target` of /0.Pointer",
            "component `target` of /0.Mourner"
        ]
    );
    (0..50).for_each(|_| _ = later.world.spawn(()));
    let targets =
        ["/0.Pointer", "/0.Mourner"].map(|path| later.of::<Target>(path).unwrap().0.unwrap());
    assert!(
        targets[0] != targets[1] && targets.iter().all(|&target| !later.world.contains(target))
    );
}

#[test]
fn a_reference_to_a_named_timeless_entity_is_found_by_its_path() {
    let mut game = Game::new();
    let camera = game.spawn(None, "Camera", (Timeless,));
    game.spawn(None, "Hero", (Target(Some(camera)),));
    let bytes = game.save();

    let mut without = Game::new();
    assert_eq!(
        without.load(&bytes).unresolved[0].target,
        Some(path("/0.Camera"))
    );
    let mut with = Game::new();
    with.world.spawn(());
    let camera = with.spawn(None, "Camera", (Timeless,));
    assert!(with.load(&without.save()).unresolved.is_empty());
    assert_eq!(with.of("/0.Hero"), Some(Target(Some(camera))));
}

#[test]
fn cycles_are_linked_when_handles_must_change() {
    let mut game = Game::new();
    let ring = [(); 3].map(|()| game.world.spawn(()));
    (0..3).for_each(|at| {
        game.world
            .insert(
                ring[at],
                (Health(at as u32), Target(Some(ring[(at + 1) % 3]))),
            )
            .unwrap()
    });
    let mut later = Game::new();
    let squatter = later.world.spawn((Timeless, Health(99)));
    let report = later.load(&game.save());
    assert_eq!(
        (report.exact, report.moved.len(), report.moved[0].0),
        (false, 1, ring[0])
    );
    let walk = std::iter::successors(Some(report.moved[0].1), |&entity| {
        later.get::<Target>(entity)?.0
    });
    assert_eq!(
        walk.take(4)
            .map(|entity| later.get::<Health>(entity).unwrap().0)
            .collect::<Vec<_>>(),
        [0, 1, 2, 0]
    );
    assert_eq!(later.get(squatter), Some(Health(99)));
}

#[test]
fn references_in_prefab_parameters_are_linked() {
    let builder = || {
        builder().prefab("missile", |&target: &hecs::Entity, _| {
            Ok(hecs_rewind::Node::new("Missile", (Some(target),)))
        })
    };
    let mut game = Game::with(builder());
    let ship = game.spawn(None, "Ship", ());
    game.instantiate(None, "missile", ship);
    let mut later = Game::with(builder());
    (0..3).for_each(|_| _ = later.world.spawn((Timeless,)));
    later.load(&game.save());
    assert_ne!(later.find("/0.Ship"), Some(ship));
    assert_eq!(later.of("/0.Missile"), Some(later.find("/0.Ship")));
}

#[test]
fn a_game_with_no_names_keeps_its_handles_and_its_audio_device() {
    struct AudioDevice(std::sync::Mutex<u32>);
    let build = |menu_items| {
        let mut game = Game::new();
        let menu: Vec<_> = (0..menu_items).map(|_| game.world.spawn(())).collect();
        menu.into_iter()
            .for_each(|item| game.world.despawn(item).unwrap());
        let player = game.world.spawn((Health(100), AudioDevice(7.into())));
        let rocks = [1.0, 2.0].map(|x| game.world.spawn((at(x),)));
        game.mark_placed();
        (game, player, rocks)
    };
    let (mut game, player, rocks) = build(0);
    game.set(player, Health(60));
    game.set(rocks[1], at(9.0));
    let bytes = game.save();
    game.set(player, Health(0));
    game.world.despawn(rocks[0]).unwrap();
    for (mut game, player, rocks) in [(game, player, rocks), build(5)] {
        assert!(game.load(&bytes).lost.is_empty());
        assert_eq!(
            (game.get(player), rocks.map(|rock| game.get(rock))),
            (Some(Health(60)), [Some(at(1.0)), Some(at(9.0))])
        );
        assert_eq!(
            *game
                .world
                .get::<&AudioDevice>(player)
                .unwrap()
                .0
                .lock()
                .unwrap(),
            7
        );
    }
}

fn played() -> Game {
    let mut game = level(0);
    let cart = game.instantiate(None, "cart", ());
    let loose = game
        .world
        .spawn((Target(Some(cart)), Bag(vec!["gem".into()])));
    game.set(game.find("/0.Level/0.Goblin").unwrap(), Target(Some(loose)));
    game.set(game.find("/0.Level/0.Crate").unwrap(), Burning);
    game.world
        .remove_one::<Health>(game.find("/0.Level/2.Crate").unwrap())
        .unwrap();
    game.world
        .despawn(game.find("/0.Level/1.Crate").unwrap())
        .unwrap();
    game
}

#[test]
fn loading_works_on_any_world_and_twice_equals_once() {
    let mut game = played();
    let (bytes, saved) = (game.save(), dump(&game.world));
    let top = game.find("/0.Level").unwrap();
    game.scene.despawn(&mut game.world, &[top]).unwrap();
    game.instantiate(None, "cart", ());
    for (mut game, exact) in [
        (game, true),
        (level(0), true),
        (Game::new(), true),
        (level(3), false),
    ] {
        assert_eq!(game.load(&bytes).exact, exact);
        let once = (dump(&game.world), game.world.freelist().collect::<Vec<_>>());
        assert_eq!(once.0 == saved, exact);
        game.load(&bytes);
        assert_eq!((dump(&game.world), game.world.freelist().collect()), once);
        assert_eq!(
            game.timeline.kept().map(|kept| kept.end().number()),
            Some(0)
        );
    }
}

#[test]
fn a_save_made_with_no_level_still_knows_what_was_destroyed_and_removed() {
    let mut bare = Game::new();
    bare.load(&played().save());
    let mut fresh = level(0);
    fresh.load(&bare.save());
    assert_eq!(
        (
            fresh.find("/0.Level/1.Crate"),
            fresh.of::<Health>("/0.Level/2.Crate")
        ),
        (None, None)
    );
    assert_eq!(
        (fresh.of("/0.Level/0.Crate"), fresh.count::<Sprite>()),
        (Some(Burning), 6)
    );
}

#[test]
fn the_report_names_lost_components() {
    #[derive(Clone, Rewind)]
    struct Glow(u8);
    struct Sound;
    let builder = || {
        builder()
            .component_with("glow", Rule::<Glow>::unsaved())
            .ignore::<Sound>()
    };
    let mut game = Game::with(builder());
    game.spawn(None, "Lamp", (Glow(1), Sound, Sprite("lamp"), Health(1)));
    let report = Game::with(builder()).load(&game.save());
    assert_eq!(
        (&report.lost[0].components[..], report.lost[0].undeclared),
        (
            &["glow", std::any::type_name::<Sound>()].map(String::from)[..],
            1
        )
    );
    assert!(
        report
            .to_string()
            .contains("lost components:\n  /0.Lamp: `glow` `suite::"),
        "{report}"
    );
}

#[test]
fn a_save_holds_the_frame_last_sought_and_not_unrecorded_changes() {
    let mut game = Game::new();
    let hero = game.world.spawn((Health(1),));
    let first = game.record();
    game.set(hero, Health(2));
    game.record();
    game.seek(first);
    game.set(hero, Health(3));
    let save = game.timeline.save().unwrap();
    game.load(
        &std::thread::spawn(move || save.to_bytes().unwrap())
            .join()
            .unwrap(),
    );
    assert_eq!(game.get(hero), Some(Health(1)));
}

#[test]
fn a_plain_component_is_borrowed_from_the_bytes() {
    let bytes = played().save();
    let archive = Archive::open(&bytes).unwrap();
    for (text, x) in [("/0.Level/2.Crate", 2.0), ("/0.Level/0.Crate", 0.0)] {
        let position = archive
            .find(&path(text))
            .unwrap()
            .get::<Position>("position")
            .unwrap()
            .unwrap();
        assert_eq!(*position, at(x));
        assert!(
            bytes
                .as_ptr_range()
                .contains(&std::ptr::from_ref(position).cast())
        );
    }
    let goblin = archive.find(&path("/0.Level/0.Goblin")).unwrap();
    assert_eq!(
        (
            goblin.prefab(),
            goblin.is_placed(),
            goblin.get::<Position>("position").unwrap()
        ),
        (Some("goblin"), true, None)
    );
    assert!(matches!(
        archive
            .find(&path("/0.Cart"))
            .unwrap()
            .get::<[u32; 2]>("position"),
        Err(Error::WrongType { .. })
    ));
    assert_eq!(
        archive.destroyed().collect::<Vec<_>>(),
        [&path("/0.Level/1.Crate")]
    );
    assert!(
        archive
            .objects()
            .all(|object| archive.find(&object.path()).unwrap().entity() == object.entity())
    );
}

#[test]
fn bytes_at_any_address_can_be_read() {
    let bytes = played().save();
    for offset in 1..9 {
        let shifted = [&vec![0; offset], &bytes[..]].concat();
        let archive = Archive::open(&shifted[offset..]).unwrap();
        assert_eq!(
            archive
                .find(&path("/0.Level/2.Crate"))
                .unwrap()
                .get("position")
                .unwrap(),
            Some(&at(2.0))
        );
        assert!(level(0).load(&shifted[offset..]).exact);
    }
}

#[test]
fn a_value_that_does_not_fit_its_type_is_named_and_changes_nothing() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Other {
        x: String,
    }
    let mut later = Game::with(Registry::builder().component::<Other>("position"));
    let bystander = later.world.spawn(());
    let error = later.try_load(&played().save()).unwrap_err().to_string();
    assert!(
        error.starts_with("component `position` of /0.Cart ")
            && error.contains("in `x`: invalid type"),
        "{error}"
    );
    assert_eq!(
        (later.world.len(), later.world.contains(bystander)),
        (1, true)
    );
}

#[test]
fn a_changed_reference_is_kept_though_it_has_the_bits_of_the_levels_own() {
    let level = |shift| {
        let mut game = Game::new();
        (0..shift).for_each(|_| _ = game.world.spawn((Timeless,)));
        let (guard, boss) = (game.spawn(None, "Guard", ()), game.spawn(None, "Boss", ()));
        game.set(guard, Target(Some(boss)));
        game.mark_placed();
        (game, guard, boss)
    };
    let (mut game, guard, boss) = level(0);
    let wolf = game.spawn(None, "Wolf", ());
    game.world.despawn(boss).unwrap();
    game.set(guard, Target(Some(wolf)));
    let (mut shifted, guard, boss) = level(1);
    shifted.load(&game.save());
    let bytes = shifted.save();
    shifted.load(&bytes);
    assert_eq!(
        (shifted.find("/0.Wolf"), shifted.get(guard)),
        (Some(boss), Some(Target(Some(boss))))
    );
}

#[test]
fn a_component_removed_while_no_level_was_built_stays_removed() {
    let mut bare = Game::new();
    bare.load(&level(0).save());
    bare.world
        .remove_one::<Health>(bare.find("/0.Level/0.Crate").unwrap())
        .unwrap();
    let mut fresh = level(0);
    fresh.load(&bare.save());
    assert_eq!(fresh.of::<Health>("/0.Level/0.Crate"), None);
}

#[test]
fn scattered_changes_load_alike_into_a_fresh_level_a_played_one_and_one_built_in_another_order() {
    let level = |reversed: bool| {
        let mut game = Game::new();
        for at in (0..300).map(|at| if reversed { 299 - at } else { at }) {
            let prop = game.spawn(
                None,
                &format!("Prop {at}"),
                (self::at(at as f32), Health(at)),
            );
            if at < 150 {
                game.set(prop, Sprite("prop"));
            }
            if at % 3 == 0 {
                game.set(prop, Bag(vec![at.to_string()]));
            }
        }
        game.mark_placed();
        game
    };
    let play = |game: &mut Game, seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..seed % 5 * 20 {
            let Some(prop) = game.find(&format!("/0.Prop {}", random.u32(..300))) else {
                continue;
            };
            // Half of the seeds change values alone.
            match random.u8(..if seed.is_multiple_of(2) { 2 } else { 5 }) {
                0 => game.set(prop, at(random.f32())),
                1 => game.set(prop, Health(random.u32(..))),
                2 => game.set(prop, Bag(Vec::new())),
                3 => _ = game.world.remove_one::<Health>(prop),
                _ => game.world.despawn(prop).unwrap(),
            }
        }
    };
    let values = |game: &Game| {
        let props = (0..300).map(|at| game.find(&format!("/0.Prop {at}")));
        let values = |prop| {
            (
                game.get::<Position>(prop),
                game.get::<Health>(prop),
                game.get::<Bag>(prop),
            )
        };
        props.map(|prop| prop.map(values)).collect::<Vec<_>>()
    };
    for seed in 0..20 {
        let (mut saved, mut played) = (level(false), level(false));
        play(&mut saved, seed);
        play(&mut played, seed / 2 + 101);
        let bytes = [&[0], &saved.save()[..]].concat();
        for mut game in [level(false), played, level(true)] {
            game.load(&bytes[1..]);
            assert_eq!(values(&game), values(&saved), "seed {seed}");
        }
    }
}

#[test]
fn what_a_removal_hook_writes_to_an_untouched_value_is_overwritten() {
    let hurt_all = |world: &hecs::World, _, _: &hecs_rewind::Context<'_>| {
        world
            .query::<&mut Health>()
            .iter()
            .for_each(|health| health.0 = 0);
    };
    let mut game = Game::with(builder().before_remove(hurt_all));
    let hero = game.spawn(None, "Hero", (Health(9),));
    game.mark_placed();
    let bytes = game.save();
    game.world.spawn((Burning,));
    assert_eq!(game.load(&bytes).removed.len(), 1);
    assert_eq!(game.get(hero), Some(Health(9)));
}
