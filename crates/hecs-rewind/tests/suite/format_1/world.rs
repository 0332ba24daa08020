//! In this save the gate was damaged and given a chart, the middle crate and the placed wolf destroyed, the last crate given a mind and
//! robbed of its tile, and the well carried out of the yard. A wolf, an unnamed entity and a timeless clock were spawned.

use hecs_rewind::{AlwaysSaved, Archive, Key, Name, Report, Timeless};

use super::*;

/// `life` is what the designer gives everything.
fn level(life: u32) -> Game {
    let mut game = Game::with(everything());
    let yard = Some(game.spawn(None, "Yard", ()));
    game.spawn(yard, "Gate", (Life(life), Key::new("gate"), Sprite("gate")));
    for column in 0..3 {
        game.spawn(
            yard,
            "Crate",
            (
                Life(life),
                Tile {
                    column,
                    height: 0.5,
                },
            ),
        );
    }
    game.spawn(yard, "Well/井戸\\\n", ());
    let wolf = game.instantiate(yard, "wolf", 9_u32);
    game.set(wolf, Key::new("guard"));
    (0..10).for_each(|at| _ = game.world.spawn((Life(life), [at, 300_u16])));
    game.world.spawn(());
    game.scene.mark_placed(&mut game.world, "yard");
    game.spawn(None, "Camera", (Timeless,));
    game
}

fn load(game: &mut Game, bytes: &[u8]) -> (Report, Outside) {
    let mut outside = Outside::new();
    let report = game
        .timeline
        .load_with(
            &mut game.world,
            &Archive::open(bytes).unwrap(),
            &outside.lend(),
        )
        .unwrap();
    (report, outside)
}

fn check_content(game: &Game, outside: Outside, untouched_life: u32) {
    let [gate, wolf, well] = ["/0.Yard/0.Gate", "/0.Wolf", r"/0.Yard/0.Well\/井戸\\\u{a}"]
        .map(|it| game.find(it).unwrap());
    assert_eq!(
        (game.get(gate), game.get(gate)),
        (Some(Life(20)), Some(Key::new("gate")))
    );
    assert_eq!(
        game.of("/0.Yard/0.Crate"),
        Some(Tile {
            column: 0,
            height: 0.5
        })
    );
    assert_eq!(
        [game.of("/0.Yard/0.Crate"), game.of("/9#life+span")],
        [Some(Life(untouched_life)); 2]
    );
    assert_eq!(
        (game.of("/9#life+span"), game.find("/0#entity").is_some()),
        (Some([9_u16, 300]), true)
    );
    assert_eq!(
        ["/0.Yard/1.Crate", "/0.Yard/0.Wolf", "/0.Yard/0.Wolf/0.Tail"].map(|it| game.find(it)),
        [None; 3]
    );
    assert_eq!(
        (game.of("/0.Yard/2.Crate"), game.of("/0.Yard/2.Crate")),
        (None::<Tile>, Some(mind(gate, None)))
    );
    assert_eq!(
        (game.scene.parent(&game.world, well), game.get(well)),
        (Some(wolf), Some(Name::new("Well/井戸\\\n")))
    );
    assert_eq!(
        (game.get(wolf), game.get(wolf)),
        (Some(Life(29)), Some(mind(well, Some("Afraid of sheep"))))
    );
    assert_eq!(
        (game.get(wolf), game.of("/0.Wolf/0.Tail")),
        (Some(chart(gate)), Some(Sprite("tail")))
    );
    assert_eq!(
        (game.of("/0.Clock"), game.of("/0.Clock")),
        (Some(Timeless), Some(AlwaysSaved))
    );
    assert!(
        [gate, well]
            .iter()
            .all(|&it| !game.world.contains(game.get::<Watches>(it).unwrap().0))
    );
    assert_eq!(game.get(gate), Some(chart(well)));
    let mut unnamed = game.world.query::<(&Tile, &Watches)>();
    assert!(unnamed.iter().eq([(
        &Tile {
            column: -7,
            height: 1.5
        },
        &Watches(wolf)
    )]));
    let (weather, quests) = (
        Weather::Storm {
            name: "The long night".into(),
        },
        vec![("Hunt".into(), Some(wolf))],
    );
    assert_eq!(
        outside,
        Outside {
            gold: 5_000_000_000,
            weather,
            quests: Quests(quests)
        }
    );
}

#[test]
fn it_loads_exactly_into_its_level() {
    let mut game = level(50);
    let (report, outside) = load(&mut game, &sample(WORLD));
    check_content(&game, outside, 50);
    assert!(
        report.exact && report.conflicts.is_empty() && report.migrated.is_empty(),
        "{report}"
    );
    assert_eq!(
        paths(&report.respawned),
        ["/0.Clock", "/0.Wolf", "/0.Wolf/0.Tail", "/4#"]
    );
    let targets: BTreeSet<_> = report
        .unresolved
        .iter()
        .map(|it| it.target.as_ref().map(ToString::to_string))
        .collect();
    assert_eq!(targets, [None, Some("/0.Yard/1.Crate".into())].into());
    assert_eq!(
        game.of("/0.Clock"),
        Some(Watches(game.find("/0.Camera").unwrap()))
    );
    assert_eq!(game.of("/0.Yard/0.Gate"), Some(Sprite("gate")));

    let next = game.spawn(game.find("/0.Yard"), "Crate", ());
    assert_eq!(
        (game.path(next), format!("{next:?}")),
        ("/0.Yard/3.Crate".into(), "8v2".into())
    );
}

#[test]
fn it_loads_into_a_patched_level_and_into_no_level() {
    for (mut game, untouched_life) in [(level(75), 75), (Game::with(everything()), 50)] {
        let (_, outside) = load(&mut game, &sample(WORLD));
        check_content(&game, outside, untouched_life);
    }
}

#[test]
fn saving_it_again_keeps_its_content_its_unknown_section_and_its_updates() {
    let (first, mut game) = (sample(WORLD), level(50));
    let (_, mut outside) = load(&mut game, &first);
    let second = game
        .timeline
        .save_with(&outside.lend())
        .unwrap()
        .to_bytes()
        .unwrap();
    let mut game = level(75);
    let (report, outside) = load(&mut game, &second);
    check_content(&game, outside, 75);
    assert_eq!(
        Vec::from_iter(report.unknown.iter().map(|it| &*it.name)),
        ["elsewhere/note"]
    );

    // If an update were hashed differently today, the second save would list it twice.
    let [first, second] = [first, second].map(|bytes| {
        hecs_rewind_format::Archive::open(bytes, &Limits::default())
            .unwrap()
            .index()
            .updates
            .to_vec()
    });
    assert_eq!((first.len(), first), (7, second));
}

#[test]
fn it_is_read_in_place() {
    let bytes = sample(WORLD);
    let archive = Archive::open(&bytes).unwrap();
    let object = |text| archive.find(&path(text)).unwrap();
    assert_eq!(
        object("/0.Yard/0.Crate").get("tile").unwrap(),
        Some(&Tile {
            column: 0,
            height: 0.5
        })
    );
    let chart = object("/0.Wolf")
        .archived::<Chart>("chart")
        .unwrap()
        .unwrap();
    assert_eq!(
        (chart.title.as_str(), chart.tiles.len()),
        ("The way through the northern marshes", 2)
    );
    assert_eq!(
        chart.owner,
        object("/0.Yard/0.Gate").entity().to_bits().get()
    );
    assert_eq!(
        (
            object("/0.Wolf/0.Tail").prefab(),
            archive.destroyed().count()
        ),
        (Some("wolf"), 3)
    );
    assert_eq!(archive.section("terrain").unwrap(), b"grass ".repeat(100));
}

#[test]
#[cfg(feature = "files")]
fn it_is_found_as_a_slot_with_its_header() {
    use hecs_rewind::slots::{Files, Slots};

    // Long enough to use all parts of a stored length.
    const VERSION: &str = "1.0.3, the winter edition, with the marshes and with all of the wolves";
    let header = Slots::new(Files::new(FOLDER))
        .load_now("Chapter 1")
        .unwrap()
        .archive
        .header();
    assert_eq!(header.level(), Some("yard"));
    assert_eq!(
        (&*header.game_version, &*header.thumbnail),
        (VERSION, &b"a picture"[..])
    );
    assert_eq!(
        (header.play_time, header.format_version()),
        (Duration::from_millis(3_723_004), 1)
    );
    assert_eq!(
        header.saved_at,
        std::time::UNIX_EPOCH + Duration::from_millis(1_798_220_097_682)
    );
    assert_eq!(
        header.details().unwrap(),
        Some(("The yard".to_owned(), 7_u8))
    );
}
