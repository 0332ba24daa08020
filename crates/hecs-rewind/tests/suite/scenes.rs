use std::rc::Rc;

use hecs::Entity;
use hecs_rewind::{Context, Error, Name, Node, Path, Rewind};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn numbers_are_fixed_at_birth_and_never_reused() {
    let mut game = Game::new();
    let level = game.spawn(None, "Level", ());
    let crates = [(); 3].map(|()| game.spawn(Some(level), "Crate", ()));
    let barrel = game.spawn(Some(level), "Barrel", ());
    game.world.despawn(crates[1]).unwrap();
    game.world.despawn(crates[2]).unwrap();
    let fourth = game.spawn(Some(level), "Crate", ());
    assert_eq!(
        [barrel, crates[0], fourth].map(|it| game.path(it)),
        ["/0.Level/0.Barrel", "/0.Level/0.Crate", "/0.Level/3.Crate"]
    );
    assert_eq!(
        game.scene.children(&game.world, level),
        [barrel, crates[0], fourth]
    );
    assert_eq!(game.find("/0.Level/1.Crate"), None);
}

#[test]
fn sibling_counters_rewind_and_load() {
    let mut game = Game::new();
    let bow = game.spawn(None, "Bow", ());
    let shoot = |game: &mut Game| {
        let arrows = [
            game.spawn(Some(bow), "Arrow", ()),
            game.spawn(None, "Echo", ()),
        ];
        let paths = arrows.map(|arrow| game.path(arrow));
        game.scene.despawn(&mut game.world, &arrows).unwrap();
        paths
    };
    shoot(&mut game);
    let (bytes, frame) = (game.save(), game.record());
    let second = shoot(&mut game);
    assert_eq!(second, ["/0.Bow/1.Arrow", "/1.Echo"]);
    game.seek(frame);
    assert_eq!(shoot(&mut game), second);
    game.load(&bytes);
    assert_eq!(shoot(&mut game), second);
}

#[test]
fn an_item_that_changes_hands_exists_once_under_the_right_parent() {
    let level = || {
        let mut game = Game::new();
        let (chest, player) = (
            game.spawn(None, "Chest", ()),
            game.spawn(None, "Player", ()),
        );
        let sword = game.spawn(Some(chest), "Sword", (Health(1),));
        game.mark_placed();
        (game, chest, player, sword)
    };
    let (mut game, chest, player, sword) = level();
    let check = |game: &Game, holder, other| {
        assert_eq!(
            (game.find("/0.Chest/0.Sword"), game.count::<Health>()),
            (Some(sword), 1)
        );
        assert_eq!(game.scene.parent(&game.world, sword), Some(holder));
        assert_eq!(
            (
                game.scene.children(&game.world, holder),
                game.scene.children(&game.world, other)
            ),
            (vec![sword], vec![])
        );
    };
    let before = game.record();
    game.scene
        .set_parent(&mut game.world, sword, Some(player))
        .unwrap();
    let bytes = game.save();
    check(&game, player, chest);
    game.seek(before);
    check(&game, chest, player);
    for mut game in [game, level().0, Game::new()] {
        game.load(&bytes);
        check(&game, player, chest);
    }
}

#[test]
fn despawning_a_subtree_takes_what_is_under_it_now_and_rewinds() {
    let mut game = Game::new();
    let cart = game.instantiate(None, "cart", ());
    let (load, spare) = (game.world.spawn(()), game.find("/0.Cart/1.Wheel").unwrap());
    let wheel = game.find("/0.Cart/0.Wheel").unwrap();
    game.scene
        .set_parent(&mut game.world, load, Some(wheel))
        .unwrap();
    game.scene.set_parent(&mut game.world, spare, None).unwrap();
    let frame = game.record();
    game.scene.despawn(&mut game.world, &[cart]).unwrap();
    assert_eq!(
        [cart, wheel, load, spare].map(|it| game.world.contains(it)),
        [false, false, false, true]
    );
    game.seek(frame);
    assert_eq!(
        (game.scene.children(&game.world, wheel), game.get(wheel)),
        (vec![load], Some(Sprite("wheel")))
    );
}

#[test]
fn bad_calls_name_their_cause_and_change_nothing() {
    let mut game = Game::with(builder().prefab("broken", |(): &(), _| Err("no model".into())));
    let top = game.spawn(None, "Top", ());
    let below = game.spawn(Some(top), "Below", ());
    let dead = game.world.spawn(());
    game.world.despawn(dead).unwrap();
    let before = dump(&game.world);
    let Game { scene, world, .. } = &mut game;
    assert!(matches!(
        scene.set_parent(world, top, Some(below)),
        Err(Error::Cycle { .. })
    ));
    assert!(matches!(
        scene.set_parent(world, below, Some(below)),
        Err(Error::Cycle { .. })
    ));
    assert!(matches!(
        scene.spawn(world, Some(dead), "X", ()),
        Err(Error::NoSuchEntity(_))
    ));
    assert!(matches!(
        scene.despawn(world, &[top, dead]),
        Err(Error::NoSuchEntity(_))
    ));
    let mut message = |prefab| {
        scene
            .instantiate(world, None, prefab, ())
            .unwrap_err()
            .to_string()
    };
    assert_eq!(message("orc\n"), r"prefab `orc\u{a}` is not registered");
    assert_eq!(
        message("goblin"),
        "prefab `goblin` cannot be used as `()`: its parameters are a `u32`"
    );
    assert_eq!(message("broken"), "prefab `broken` failed: no model");
    assert_eq!(dump(&game.world), before);
}

#[test]
fn any_text_is_a_name_and_its_path_reads_back() {
    let mut game = Game::new();
    let names = [
        "",
        "a/0.b",
        r"c:\u{41}\",
        "Ärger 1",
        "\u{1b}[2J\n",
        "#",
        "剣",
        "0.x",
        "\u{202e}",
    ];
    let mut parent = None;
    for name in names {
        let entity = game.spawn(parent, name, ());
        let text = game.path(entity);
        assert!(!text.chars().any(char::is_control));
        assert_eq!(
            (path(&text).name(), game.find(&text)),
            (Some(name), Some(entity))
        );
        parent = Some(entity);
    }
    let (bytes, text) = (game.save(), game.path(parent.unwrap()));
    let mut later = Game::new();
    later.load(&bytes);
    assert_eq!(later.find(&text), parent);
    for text in [
        "",
        "Level",
        "/Level",
        "/0Level",
        "/0.a/",
        r"/0.a\q",
        "/99999999999.a",
        r"/0.\u{d800}",
    ] {
        assert!(
            text.parse::<Path>()
                .unwrap_err()
                .to_string()
                .contains("is not a path"),
            "{text}"
        );
    }
}

#[test]
fn a_prefab_borrows_a_context_that_is_not_send() {
    struct Assets(Rc<[&'static str]>);
    let torch = |(): &(), context: &Context<'_>| {
        Ok(Node::new(
            "Torch",
            (Sprite(context.get::<Assets>()?.0[0]), Burning),
        ))
    };
    let mut game = Game::with(builder().prefab("torch", torch));
    let assets = Assets(Rc::new(["torch.png"]));
    let context = Context::new().with(&assets);
    let torch = game
        .scene
        .instantiate_with(&mut game.world, None, "torch", (), &context)
        .unwrap();
    let (bytes, frame) = (game.save(), game.record());
    game.world.despawn(torch).unwrap();
    let later = game.record();

    let error = game
        .timeline
        .seek(&mut game.world, frame)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("prefab `torch` of /0.Torch failed: the context has no")
            && error.contains("Assets"),
        "{error}"
    );
    assert!(game.try_load(&bytes).is_err());
    assert_eq!(
        (game.count::<Burning>(), game.timeline.current()),
        (0, Some(later))
    );
    game.timeline
        .seek_with(&mut game.world, frame, &context)
        .unwrap();
    assert_eq!(game.get(torch), Some(Sprite("torch.png")));
}

#[test]
fn an_entity_spawned_with_a_name_gets_its_path_when_recorded() {
    let mut game = Game::new();
    let door = game.world.spawn((Name::new("Door"),));
    game.record();
    game.set(door, Name::new("Gate"));
    game.record();
    assert_eq!(game.path(door), "/0.Door");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Tag(String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct ChildOf(Entity);

fn with_own_hierarchy() -> Game {
    let builder = builder()
        .component::<Tag>("tag")
        .component::<ChildOf>("child_of");
    Game::with(
        builder
            .names(|tag: &Tag| &tag.0, |name| Tag(name.into()))
            .parents(|it: &ChildOf| Some(it.0), ChildOf),
    )
}

#[test]
fn a_game_can_bring_its_own_names_and_parents() {
    let level = |menu_items| {
        let mut game = with_own_hierarchy();
        let menu: Vec<_> = (0..menu_items).map(|_| game.world.spawn(())).collect();
        menu.into_iter()
            .for_each(|item| game.world.despawn(item).unwrap());
        let room = game.world.spawn((Tag("Room".into()),));
        (0..3).for_each(|health| {
            _ = game
                .world
                .spawn((Tag("Crate".into()), ChildOf(room), Health(health)))
        });
        game.mark_placed();
        (game, room)
    };
    let (mut game, room) = level(0);
    let cart = game.instantiate(Some(room), "cart", ());
    assert_eq!(
        (game.get(cart), game.get(cart)),
        (Some(Tag("Cart".into())), Some(ChildOf(room)))
    );
    assert_eq!(
        game.count::<Name>() + game.count::<hecs_rewind::Parent>(),
        0
    );
    let first = game.find("/0.Room/0.Crate").unwrap();
    game.set(first, ChildOf(cart));
    let (bytes, frame) = (game.save(), game.record());
    game.scene.despawn(&mut game.world, &[cart]).unwrap();
    assert_eq!(game.count::<Health>(), 2);
    game.seek(frame);

    let mut later = level(9).0;
    assert_eq!(later.load(&bytes).matched.len(), 4);
    for game in [game, later] {
        let children = game
            .scene
            .children(&game.world, game.find("/0.Room/0.Cart").unwrap());
        assert_eq!(
            children.iter().map(|&it| game.path(it)).collect::<Vec<_>>(),
            [
                "/0.Room/0.Crate",
                "/0.Room/0.Cart/0.Wheel",
                "/0.Room/0.Cart/1.Wheel"
            ]
        );
        assert_eq!(
            (game.of("/0.Room/0.Crate"), game.of("/0.Room/2.Crate")),
            (Some(Health(0)), Some(Health(2)))
        );
    }
}

#[test]
fn a_loop_in_a_games_own_parents_hangs_nothing() {
    let mut game = with_own_hierarchy();
    let a = game.world.spawn((Tag("A".into()),));
    let b = game.world.spawn((Tag("B".into()), ChildOf(a)));
    game.set(a, ChildOf(b));
    game.mark_placed();
    assert_ne!(game.path(a), game.path(b));
    game.scene.despawn(&mut game.world, &[a]).unwrap();
    assert_eq!(game.count::<Tag>(), 0);
}
