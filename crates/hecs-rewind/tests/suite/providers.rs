use std::io::{Read, Write};

use hecs::Entity;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    Archive, BoxError, Context, Error, Provider, Registry, RegistryBuilder, Timeless,
};

use crate::common::*;

/// Each quest's giver.
#[derive(Debug, Default, PartialEq)]
struct Quests(Vec<Entity>);

impl Provider for Quests {
    type Data = Vec<Entity>;

    fn save(&self) -> Result<Vec<Entity>, BoxError> {
        Ok(self.0.clone())
    }

    fn load(&mut self, data: Vec<Entity>) {
        self.0 = data;
    }
}

/// Cannot be saved while it runs, and refuses a script that does not compile.
#[derive(Debug, Default, PartialEq)]
struct Scripts(String);

impl Provider for Scripts {
    type Data = String;

    fn save(&self) -> Result<String, BoxError> {
        if self.0 == "running" {
            Err("a script is running".into())
        } else {
            Ok(self.0.clone())
        }
    }

    fn check(&self, data: &String) -> Result<(), BoxError> {
        if data == "bad" {
            Err("syntax error".into())
        } else {
            Ok(())
        }
    }

    fn load(&mut self, data: String) {
        self.0 = data;
    }
}

fn both() -> RegistryBuilder {
    builder()
        .provider::<Quests>("quests")
        .provider::<Scripts>("scripts")
}

fn save(script: &str) -> Result<Vec<u8>, Error> {
    let mut game = Game::with(both());
    let (quests, scripts) = (
        Quests(vec![game.spawn(None, "Elder", ())]),
        Scripts(script.into()),
    );
    game.record();
    game.timeline
        .save_with(&Context::new().with(&quests).with(&scripts))?
        .to_bytes()
}

fn load(game: &mut Game, bytes: &[u8]) -> (Result<hecs_rewind::Report, Error>, Quests, Scripts) {
    let (mut quests, mut scripts) = (Quests(vec![Entity::DANGLING]), Scripts("before".into()));
    let context = Context::new().with_mut(&mut quests).with_mut(&mut scripts);
    (
        game.timeline
            .load_with(&mut game.world, &Archive::open(bytes).unwrap(), &context),
        quests,
        scripts,
    )
}

#[test]
fn a_providers_references_are_linked_before_hooks_run() {
    let mut later = Game::with(both().after_restore(|world, context| {
        assert!(world.contains(context.get::<Quests>().unwrap().0[0]))
    }));
    later.world.spawn_batch([(Timeless,); 3]);
    let (_, quests, scripts) = load(&mut later, &save("ok").unwrap());
    assert_eq!(
        (quests.0, &*scripts.0),
        (vec![later.find("/0.Elder").unwrap()], "ok")
    );
}

#[test]
fn a_provider_with_no_data_resets_and_an_absent_ones_data_is_carried() {
    let (report, quests, scripts) = load(&mut Game::with(both()), &Game::new().save());
    assert_eq!(
        (report.unwrap().missing.len(), quests, scripts),
        (2, Quests::default(), Scripts::default())
    );
    let mut without = Game::new();
    assert_eq!(without.load(&save("ok").unwrap()).unknown.len(), 2);
    assert_eq!(load(&mut Game::with(both()), &without.save()).2.0, "ok");
}

#[test]
fn a_provider_that_fails_stops_a_save_and_stops_a_load_before_any_change() {
    assert_eq!(
        save("running").unwrap_err().to_string(),
        "provider `scripts` could not be saved: a script is running"
    );
    let mut game = Game::with(both());
    let bystander = game.world.spawn(());
    let (result, quests, scripts) = load(&mut game, &save("bad").unwrap());
    assert_eq!(
        result.unwrap_err().to_string(),
        "provider `scripts` could not be loaded: syntax error"
    );
    assert_eq!(
        (
            quests.0,
            &*scripts.0,
            game.world.contains(bystander),
            game.world.len()
        ),
        (vec![Entity::DANGLING], "before", true, 1)
    );
    assert!(matches!(
        game.try_load(&save("ok").unwrap()),
        Err(Error::MissingContext { mutable: true, .. })
    ));
    assert!(
        both().provider::<Quests>("again").build().is_err()
            && builder()
                .provider::<Quests>("a")
                .provider::<Scripts>("a")
                .build()
                .is_err()
    );
}

#[test]
fn providers_are_migrated_and_can_be_saved_and_loaded_with_no_world() {
    let old = Registry::builder()
        .provider::<Scripts>("lua")
        .build()
        .unwrap();
    let bytes = old
        .save_providers(&Context::new().with(&Scripts("v1".into())))
        .unwrap()
        .to_bytes()
        .unwrap();
    let versions = Versions::<String>::first().then(|old| old + " and v2");
    let new = Registry::builder()
        .provider::<Scripts>("scripts")
        .rename(Item::Provider("lua"), "scripts");
    let (new, mut scripts) = (
        new.versions(Item::Provider("scripts"), versions)
            .build()
            .unwrap(),
        Scripts::default(),
    );
    new.load_providers(
        &Archive::open(&bytes).unwrap(),
        &Context::new().with_mut(&mut scripts),
    )
    .unwrap();
    assert_eq!(scripts.0, "v1 and v2");
    assert!(matches!(Game::new().try_load(&bytes), Err(Error::NoWorld)));

    let (bytes, mut quests) = (save("ok").unwrap(), Quests::default());
    let only_quests = Registry::builder()
        .provider::<Quests>("quests")
        .build()
        .unwrap();
    let report = only_quests
        .load_providers(
            &Archive::open(&bytes).unwrap(),
            &Context::new().with_mut(&mut quests),
        )
        .unwrap();
    assert_eq!(report.unresolved[0].target, Some(path("/0.Elder")));
}

#[test]
fn raw_sections_are_streams_and_are_compressed_one_by_one() {
    let mut game = Game::with(
        builder()
            .section("terrain")
            .section("level/name")
            .refuse_unknown(true),
    );
    game.world.spawn_batch([(at(1.0),); 1000]);
    let [plain, packed] = [false, true].map(|compress| {
        let mut save = game.registry.save(&mut game.world).unwrap();
        write!(save.section("level/name"), "Crypt").unwrap();
        std::io::copy(
            &mut std::io::repeat(7).take(100_000),
            &mut save.section("terrain"),
        )
        .unwrap();
        save.compress(move |name| compress && name != "component/position");
        save.to_bytes().unwrap()
    });
    assert!(packed.len() < plain.len() - 100_000);
    let (archive, mut level) = (Archive::open(&packed).unwrap(), String::new());
    archive
        .section("level/name")
        .unwrap()
        .read_to_string(&mut level)
        .unwrap();
    assert_eq!(
        (
            &*level,
            archive.section("terrain"),
            archive.section("world")
        ),
        ("Crypt", Some(&[7; 100_000][..]), None)
    );
    let position = archive
        .objects()
        .next()
        .unwrap()
        .get::<Position>("position")
        .unwrap()
        .unwrap();
    assert!(
        packed
            .as_ptr_range()
            .contains(&std::ptr::from_ref(position).cast())
    );
    game.load(&packed);
    assert_eq!(
        (
            game.count::<Position>(),
            Archive::open(&game.save()).unwrap().section("terrain")
        ),
        (1000, None)
    );
}
