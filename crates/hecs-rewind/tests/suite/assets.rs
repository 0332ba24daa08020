//! Textures and sounds that are saved as keys.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::Entity;
use hecs_rewind::assets::SavedAsKey;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Archive, Context, Error, RegistryBuilder, Report, Rewind, Rule};
use serde::{Deserialize, Serialize};

use crate::common::{Game, Health, builder};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Texture(usize);

/// It can only be cloned, and knows its own key.
#[derive(Clone, Debug)]
struct Sound(Arc<str>);

struct Files(Vec<&'static str>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Layer {
    #[serde(with = "SavedAsKey::<Texture>")]
    texture: Texture,
    frame: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Look {
    #[serde(with = "SavedAsKey::<Texture>")]
    shadow: Option<Texture>,
    #[serde(with = "SavedAsKey::<Texture>")]
    by_mood: BTreeMap<String, Vec<[Texture; 2]>>,
    layers: HashMap<String, Layer>,
    looks_at: Option<Entity>,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Music(#[serde(with = "SavedAsKey::<Sound>")] Vec<Sound>);

fn look(texture: usize, looks_at: Option<Entity>) -> Look {
    let texture = Texture(texture);
    Look {
        shadow: Some(texture),
        by_mood: [("calm".to_owned(), vec![[texture; 2]])].into(),
        layers: [("body".to_owned(), Layer { texture, frame: 3 })].into(),
        looks_at,
    }
}

fn with_textures(builder: RegistryBuilder) -> RegistryBuilder {
    builder.asset(
        |texture: &Texture, files: &Files| Some(files.0.get(texture.0)?.to_string()),
        |key, files| files.0.iter().position(|it| *it == key).map(Texture),
    )
}

fn game() -> Game {
    Game::with(with_textures(builder().component::<Look>("look")))
}

fn save(game: &mut Game, files: &[&'static str]) -> Result<Vec<u8>, Error> {
    game.registry
        .save_with(
            &mut game.world,
            &Context::new().with(&Files(files.to_vec())),
        )?
        .to_bytes()
}

fn load(game: &mut Game, bytes: &[u8], files: &[&'static str]) -> Result<Report, Error> {
    game.registry.load_with(
        &mut game.world,
        &Archive::open(bytes)?,
        &Context::new().with(&Files(files.to_vec())),
    )
}

#[test]
fn a_respawned_object_finds_its_textures_in_options_lists_and_maps() {
    let mut first = game();
    let hero = first.spawn(None, "Hero", (look(0, None),));
    let slime = first.world.spawn((look(1, Some(hero)), Health(1)));
    let bytes = save(&mut first, &["hero", "slime"]).unwrap();

    let mut later = game();
    let report = load(&mut later, &bytes, &["coin", "slime", "hero"]).unwrap();
    assert!(report.blank.is_empty() && report.lost.is_empty());
    assert_eq!(*later.world.get::<&Look>(hero).unwrap(), look(2, None));
    assert_eq!(
        *later.world.get::<&Look>(slime).unwrap(),
        look(1, Some(hero))
    );

    let archive = Archive::open(&bytes).unwrap();
    let column = archive
        .columns()
        .find(|it| it.subject().name == "look")
        .unwrap();
    assert!(column.values().any(|it| {
        it.unwrap()
            .1
            .to_string()
            .contains(r#"shadow: Some("slime")"#)
    }));
}

#[test]
fn a_placed_object_keeps_the_texture_that_play_gave_it() {
    let level = || {
        let mut game = game();
        let doors = ["A", "B"].map(|name| game.spawn(None, name, (look(0, None),)));
        game.scene.mark_placed(&mut game.world, "level");
        (game, doors)
    };
    let (mut first, [opened, shut]) = level();
    first.world.get::<&mut Look>(opened).unwrap().shadow = Some(Texture(1));
    let bytes = save(&mut first, &["shut", "open"]).unwrap();
    let (mut later, _) = level();
    load(&mut later, &bytes, &["shut", "new", "open"]).unwrap();
    assert_eq!(
        [opened, shut].map(|it| later.world.get::<&Look>(it).unwrap().shadow),
        [2, 0].map(|it| Some(Texture(it)))
    );
}

#[test]
fn an_asset_rewinds_costs_nothing_while_it_stays_and_is_in_no_checksum() {
    let mut game = game();
    let hero = game.world.spawn((look(0, None),));
    let (frame, _, _) = (game.record(), game.record(), game.record());
    let (bytes, checksum) = (game.timeline.bytes(), game.timeline.checksum());
    (0..50).for_each(|_| _ = game.record());
    assert!(game.timeline.bytes() < bytes + 200);
    game.world.insert_one(hero, look(1, None)).unwrap();
    game.record();
    assert_eq!(game.timeline.checksum(), checksum);
    game.seek(frame);
    assert_eq!(*game.world.get::<&Look>(hero).unwrap(), look(0, None));
}

#[test]
fn a_resource_can_hold_an_asset_that_needs_no_store() {
    let sounds = builder().asset(
        |sound: &Sound, (): &()| Some(sound.0.to_string()),
        |key, ()| Some(Sound(key.into())),
    );
    let mut game = Game::with(sounds.resource::<Music>("music"));
    let mut music = Music(vec![Sound("boss".into())]);
    let bytes = game
        .registry
        .save_with(&mut game.world, &Context::new().with(&music))
        .unwrap()
        .to_bytes()
        .unwrap();
    music.0.clear();
    game.registry
        .load_with(
            &mut game.world,
            &Archive::open(&bytes).unwrap(),
            &Context::new().with_mut(&mut music),
        )
        .unwrap();
    assert_eq!(&*music.0[0].0, "boss");
}

#[test]
fn each_failure_names_its_cause_and_changes_nothing() {
    let mut first = game();
    let hero = first.spawn(None, "Hero", (look(1, None),));
    let no_key = save(&mut first, &["only one"]).unwrap_err().to_string();
    assert!(
        no_key.contains("`look` of /0.Hero")
            && no_key.contains("`shadow`")
            && no_key.contains("no key"),
        "{no_key}"
    );
    let not_lent = first
        .registry
        .save(&mut first.world)
        .unwrap_err()
        .to_string();
    assert!(
        not_lent.contains("the context has no `suite::assets::Files`"),
        "{not_lent}"
    );

    let bytes = save(&mut first, &["a", "gone"]).unwrap();
    first.world.insert_one(hero, look(0, None)).unwrap();
    let removed = load(&mut first, &bytes, &["a"]).unwrap_err().to_string();
    assert!(removed.contains("with the key `gone`"), "{removed}");
    assert_eq!(*first.world.get::<&Look>(hero).unwrap(), look(0, None));

    for (builder, cause) in [
        (
            builder().component::<Look>("look"),
            "RegistryBuilder::asset",
        ),
        (
            with_textures(builder().component_with("look", Rule::<Look>::serde())),
            "`Rewind` derived",
        ),
    ] {
        let mut game = Game::with(builder);
        game.world.spawn((look(0, None),));
        let error = save(&mut game, &["a"]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_migration_gives_an_old_save_its_keys() {
    #[derive(Serialize, Deserialize)]
    struct Twin {
        texture: String,
        frame: u32,
    }

    let mut old = Game::with(builder().component::<u32>("layer"));
    let hero = old.world.spawn((4_u32,));
    let versions = Versions::<u32>::first().then(|frame| Twin {
        texture: "hero".into(),
        frame,
    });
    let mut new = Game::with(with_textures(
        builder()
            .component::<Layer>("layer")
            .versions(Item::Component("layer"), versions),
    ));
    load(&mut new, &old.save(), &["coin", "hero"]).unwrap();
    assert_eq!(
        *new.world.get::<&Layer>(hero).unwrap(),
        Layer {
            texture: Texture(1),
            frame: 4
        }
    );
}
