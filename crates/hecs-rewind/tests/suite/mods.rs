use std::io::Write;

use hecs::Entity;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Archive, Context, Error, Node, RegistryBuilder, Rewind, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
enum Curse {
    Lifted,
    Bound { to: Vec<Entity>, word: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Moon(Entity);

fn with_mod() -> RegistryBuilder {
    builder()
        .component::<Curse>("mod:curse")
        .component::<[f32; 2]>("mod:aura")
        .versions(
            Item::Component("mod:curse"),
            Versions::<u8>::first().then(|_| Curse::Lifted),
        )
        .resource::<Moon>("mod:moon")
        .prefab("mod:ghost", |&haunts: &Entity, _| {
            Ok(Node::new(
                "Ghost",
                (Health(5), Sprite("ghost"), Some(haunts)),
            ))
        })
}

/// `spare` timeless entities shift the handles.
fn level(modded: bool, spare: usize) -> Game {
    let mut game = Game::with(if modded { with_mod() } else { builder() });
    (0..spare).for_each(|_| _ = game.world.spawn((Timeless,)));
    for name in ["Hero", "Altar", "Well"] {
        let entity = game.spawn(None, name, (Health(10),));
        modded.then(|| game.set(entity, [1.0_f32, 1.0]));
    }
    game.mark_placed();
    game
}

fn modded_save() -> Vec<u8> {
    let mut game = level(true, 0);
    let [hero, altar, well] =
        ["/0.Hero", "/0.Altar", "/0.Well"].map(|path| game.find(path).unwrap());
    let ghost = game.instantiate(None, "mod:ghost", altar);
    game.world
        .insert(
            hero,
            (
                Curse::Bound {
                    to: vec![ghost, well],
                    word: "ash".into(),
                },
                [2.0_f32, 3.0],
            ),
        )
        .unwrap();
    game.set(well, Curse::Lifted);
    game.world.remove_one::<[f32; 2]>(altar).unwrap();
    let mut save = game
        .registry
        .save_with(&mut game.world, &Context::new().with(&Moon(ghost)))
        .unwrap();
    save.section("mod:notes").write_all(b"boo").unwrap();
    save.to_bytes().unwrap()
}

#[test]
fn a_mods_data_is_back_after_playing_and_saving_without_it() {
    let mut plain = level(false, 300);
    let unknown: Vec<String> = plain
        .load(&modded_save())
        .unknown
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        unknown,
        [
            "component `mod:aura`",
            "component `mod:curse`",
            "resource `mod:moon`",
            "prefab `mod:ghost`",
            "section `mod:notes`"
        ]
    );
    let (hero, frame) = (plain.find("/0.Hero").unwrap(), plain.record());
    plain.world.despawn(hero).unwrap();
    plain.seek(frame);
    plain.world.despawn(plain.find("/0.Well").unwrap()).unwrap();
    plain.set(plain.find("/0.Ghost").unwrap(), Health(4));
    let mut bare = Game::new();
    bare.load(&plain.save());
    let bytes = bare.save();
    assert_eq!(
        Archive::open(&bytes).unwrap().section("mod:notes").unwrap(),
        b"boo"
    );

    let (mut game, mut moon) = (level(true, 2), Moon(Entity::DANGLING));
    let report = game
        .registry
        .load_with(
            &mut game.world,
            &Archive::open(&bytes).unwrap(),
            &Context::new().with_mut(&mut moon),
        )
        .unwrap();
    let ghost = game.find("/0.Ghost").unwrap();
    let Some(Curse::Bound { to, word }) = game.of("/0.Hero") else {
        panic!("{report}")
    };
    assert_eq!(
        (to[0], game.world.contains(to[1]), &*word, moon.0),
        (ghost, false, "ash", ghost)
    );
    assert_eq!(
        (game.get(ghost), game.get(ghost), game.get(ghost)),
        (
            Some(Health(4)),
            Some(Sprite("ghost")),
            Some(game.find("/0.Altar"))
        )
    );
    assert_eq!(
        (
            game.of("/0.Hero"),
            game.of::<[f32; 2]>("/0.Altar"),
            game.count::<Curse>()
        ),
        (Some([2.0_f32, 3.0]), None, 1)
    );
    assert_eq!(
        (
            report.unknown.len(),
            report.migrated.len(),
            report.unresolved.len()
        ),
        (1, 0, 1)
    );
}

#[test]
fn a_strict_registry_refuses_what_it_does_not_know() {
    let mut game = Game::with(builder().refuse_unknown(true));
    let error = game.try_load(&modded_save()).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("component `mod:curse`, resource `mod:moon`"),
        "{error}"
    );
    assert!(
        matches!(error, Error::Unknown { subjects, .. } if subjects.len() == 5)
            && game.world.is_empty()
    );
    game.load(&level(false, 0).save());
}

#[test]
fn every_column_is_readable_with_no_types() {
    let bytes = modded_save();
    let archive = Archive::open(&bytes).unwrap();
    let columns = archive
        .columns()
        .filter(|column| column.subject().name.starts_with("mod:"));
    let lines = columns.flat_map(|column| {
        column
            .values()
            .map(Result::unwrap)
            .map(move |(path, value)| {
                format!(
                    "{} v{} {path:?}: {value}",
                    column.subject(),
                    column.version()
                )
            })
    });
    let expected = [
        "component `mod:aura` v1 Some(/0.Hero): [2.0, 3.0]",
        "component `mod:aura` v1 Some(/0.Well): [1.0, 1.0]",
        "component `mod:curse` v2 Some(/0.Hero): Bound({to: [-> /0.Ghost, -> /0.Well], word: \"ash\"})",
        "component `mod:curse` v2 Some(/0.Well): Lifted",
        "prefab `mod:ghost` v1 Some(/0.Ghost): -> /0.Altar",
        "resource `mod:moon` v1 None: -> /0.Ghost",
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}
