//! Files with valid checksums that no game would write: what fuzzing found, and small files that ask for much.
//!
//! Nothing here is timed. The sizes are such that anything quadratic would stall the suite or exhaust its memory.

use hecs::World;
use hecs_rewind::campaign::{Campaign, CampaignError};
use hecs_rewind::{Archive, Context, Limits, Name, Registry, Replay, Rule};
use hecs_rewind_format::container::{Container, Writer};
use hecs_rewind_format::index::{
    Column, Encoding, Index, Instance, Kind, Label, NO_PATH, ObjectRange, Origin, Outsider, Role,
    Segment, Table,
};
use hecs_rewind_format::run::{self, Manifest};
use hecs_rewind_format::values::{Shape, Shapes};
use hecs_rewind_format::{Metadata, replay};
use rkyv::rancor::Error;

use crate::common::*;

const MANY: u32 = 50_000;

/// A save that is put together by hand.
#[derive(Default)]
struct Forgery {
    index: Index,
    sections: Vec<(String, Vec<u8>)>,
}

impl Forgery {
    /// Top-level objects that share one name.
    fn siblings(count: u32, kind: Kind, name: &str) -> Self {
        let index = Index {
            ids: (0..count).collect(),
            kinds: vec![kind; count as usize],
            segments: (0..count)
                .map(|number| Segment {
                    parent: NO_PATH,
                    label: 0,
                    number,
                })
                .collect(),
            labels: vec![Label {
                text: name.to_owned(),
                generated: false,
            }],
            tables: vec![Table {
                len: count,
                ..Table::default()
            }],
            ..Index::default()
        };
        Self {
            index,
            sections: Vec::new(),
        }
    }

    /// Each object is born under the one before.
    fn chain(count: u32, kind: Kind, name: &str) -> Self {
        let mut chain = Self::siblings(count, kind, name);
        chain.index.paths = (0..count)
            .map(|at| Segment {
                parent: at.wrapping_sub(1),
                label: 0,
                number: 0,
            })
            .collect();
        chain.index.segments = chain.index.paths.clone();
        chain
    }

    /// Each row is the bytes `value`. For a component, `owners` are its objects.
    fn column(
        mut self,
        role: Role,
        name: &str,
        shape: Shape,
        value: &[u8],
        owners: impl Iterator<Item = u32>,
    ) -> Self {
        let shapes = shapes(vec![vec![shape]]);
        let runs: Vec<ObjectRange> = owners.map(|start| ObjectRange { start, len: 1 }).collect();
        self.sections
            .push((role.section(name), value.repeat(runs.len())));
        let column = Column::new(role, name, 1, Encoding::Shaped(shapes), runs.len() as u32);
        self.index.columns.push(Column {
            objects: if role == Role::Component {
                runs
            } else {
                Vec::new()
            },
            ..column
        });
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let mut writer = Writer::new(
            &Metadata {
                has_world: true,
                ..Metadata::default()
            }
            .to_bytes()
            .unwrap(),
            0,
        );
        self.sections
            .iter()
            .for_each(|(name, bytes)| writer.section(name, |out| out.extend(bytes)));
        self.index.write(&mut writer).unwrap();
        writer.finish()
    }
}

/// The places are private, but they are all that the archive holds.
fn shapes(places: Vec<Vec<Shape>>) -> Shapes {
    rkyv::from_bytes::<_, Error>(&rkyv::to_bytes::<Error>(&places).unwrap()).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    Archive::open(bytes).unwrap_err().to_string()
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let container = Container::open(bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    writer.compress = &|_| true;
    container
        .sections()
        .for_each(|(name, it)| writer.section(name, |out| out.extend(it.bytes())));
    writer.finish()
}

/// A run with the level `Room`, and travellers by their paths. All are under the same moves.
fn run_of(room: Vec<u8>, travellers: Vec<(&str, Vec<u8>)>, moves: run::Rounds) -> Vec<u8> {
    let levels = vec![run::Level {
        name: "Room".to_owned(),
        moves: Some(moves.clone()),
    }];
    let mut manifest = Manifest {
        levels,
        loaded: Vec::new(),
        travellers: Vec::new(),
    };
    let mut sections = vec![(Manifest::level_section(0), room)];
    for (at, (path, record)) in travellers.into_iter().enumerate() {
        manifest.travellers.push(run::Traveller {
            path: path.to_owned(),
            moves: moves.clone(),
            is_dead: false,
        });
        sections.push((Manifest::traveller_section(at), record));
    }
    sections.push((
        run::SECTION.to_owned(),
        rkyv::to_bytes::<Error>(&manifest).unwrap().to_vec(),
    ));
    Forgery {
        sections,
        ..Forgery::default()
    }
    .bytes()
}

/// Resumes a run, goes through `Room`, and saves again.
fn play_through(registry: &Registry, run: &[u8]) -> Result<Campaign, CampaignError> {
    let (mut world, context) = (World::new(), Context::new());
    let (mut campaign, _) = Campaign::load(registry, &mut world, &Archive::open(run)?, &context)?;
    campaign.enter(&mut world, "Room", &context, |_| Ok(()))?;
    campaign.leave(&mut world, "Room", &context)?;
    Campaign::open(
        registry,
        &Archive::open(&campaign.save(&mut world, &context)?.to_bytes()?)?,
    )
}

#[test]
fn a_long_column_name_is_neither_read_nor_registered() {
    let save = |name: &str| {
        Forgery::siblings(1, Kind::Spawned, "A").column(
            Role::Component,
            name,
            Shape::U8,
            &[0],
            0..1,
        )
    };
    let (longest, longer) = ("n".repeat(256), "n".repeat(257));
    Game::with(builder().component::<u8>(&longest)).load(&save(&longest).bytes());
    assert!(refusal(&save(&longer).bytes()).contains("a column's name is longer than 256 bytes"));
    assert!(
        builder()
            .component::<u8>(&longer)
            .build()
            .unwrap_err()
            .to_string()
            .contains("longer than 256 bytes")
    );
}

#[test]
fn a_long_variant_name_is_neither_read_nor_written() {
    // Read as text, each row of one byte would become a copy of the name.
    let save = Forgery::siblings(1, Kind::Spawned, "A");
    let save = save.column(
        Role::Component,
        "rewind:name",
        Shape::UnitVariant("n".repeat(257)),
        &[0],
        0..1,
    );
    assert!(
        refusal(&save.bytes()).contains("a field's or variant's name is longer than 256 bytes")
    );

    #[derive(Clone, serde::Deserialize)]
    struct Wordy;
    impl serde::Serialize for Wordy {
        fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            out.serialize_unit_variant("Wordy", 0, "n".repeat(257).leak())
        }
    }
    let registry = builder()
        .component_with("wordy", Rule::<Wordy>::serde())
        .verify_saves(false)
        .build()
        .unwrap();
    let error = registry
        .save(&mut World::from_iter([(Wordy,)]))
        .unwrap()
        .to_bytes()
        .unwrap_err();
    assert!(
        error.to_string().contains("longer than 256 bytes"),
        "{error}"
    );
}

#[test]
fn a_shared_name_counts_against_the_limit_each_time_it_is_used() {
    let name = "n".repeat(100_000);
    assert!(
        refusal(&Forgery::siblings(MANY, Kind::Placed, &name).bytes())
            .contains("limit on `unpacked_bytes`")
    );

    let mut game = Game::new();
    for _ in 0..20 {
        let entity = game.spawn(None, &name, ());
        game.world.remove_one::<Name>(entity).unwrap();
    }
    let mut save = game.registry.save(&mut game.world).unwrap();
    save.limits.unpacked_bytes = 21 * 100_000;
    Archive::open_with_limits(save.to_bytes().unwrap(), &save.limits).unwrap();
    save.limits.unpacked_bytes -= 1;
    assert!(
        save.to_bytes()
            .unwrap_err()
            .to_string()
            .contains("limit on `unpacked_bytes`")
    );
}

#[test]
fn messages_shorten_vast_paths_and_lists() {
    let chain = || Forgery::chain(2000, Kind::Placed, &"n".repeat(2000));
    let broken = chain().column(Role::Component, "health", Shape::Str, &[0], 1999..2000);
    let message = Game::new()
        .try_load(&broken.bytes())
        .unwrap_err()
        .to_string();
    assert!(
        message.len() < 10_000 && message.contains("n…/…/0.n"),
        "{} bytes",
        message.len()
    );

    let mut keyed = chain().column(Role::Component, "rewind:key", Shape::Str, b"\x01k", 0..200);
    keyed.index.segments.reverse();
    let summary = Game::new().load(&keyed.bytes()).to_string();
    assert!(
        summary.len() < 500_000 && summary.contains("and 180 more"),
        "{} bytes",
        summary.len()
    );
}

#[test]
fn a_deep_chain_is_checked_against_retired_paths_once() {
    let mut game = Game::with(
        builder()
            .redirect("/0.Old", "/0.Link")
            .retire("/0.Link/0.Old"),
    );
    assert_eq!(
        game.load(&Forgery::chain(MANY, Kind::Placed, "Old").bytes())
            .retired
            .len(),
        MANY as usize - 1
    );
}

#[test]
fn a_name_that_was_displaced_over_and_over_is_read_once() {
    let mut save = Forgery::siblings(
        1,
        Kind::Placed,
        &("displaced#".repeat(1_000_000) + "displaced.Crate"),
    );
    save.index.labels[0].generated = true;
    assert_eq!(
        Game::with(builder().retire("/0.Crate"))
            .load(&save.bytes())
            .retired
            .len(),
        1
    );
}

#[test]
fn a_table_that_falls_into_many_archetypes_has_its_unsaved_names_read_once() {
    macro_rules! registered {
        ($($len:literal)*) => { builder()$(.component::<[u8; $len]>(stringify!($len)))* };
    }
    let mut save = Forgery::siblings(1 << 12, Kind::Anonymous, "");
    for len in 1..=12 {
        let owners = (0..1 << 12).filter(|object| object >> (len - 1) & 1 == 1);
        save = save.column(
            Role::Component,
            &len.to_string(),
            Shape::U8,
            &vec![0; len],
            owners,
        );
        let places: Vec<_> = [vec![Shape::Tuple(1, len as u32)]]
            .into_iter()
            .chain(vec![vec![Shape::U8]; len])
            .collect();
        save.index.columns[len - 1].encoding = Encoding::Shaped(shapes(places));
    }
    (
        save.index.tables[0].unsaved,
        save.index.tables[0].undeclared,
    ) = (vec!["sprite".to_owned(); 200_000], u32::MAX);
    let report = Game::with(registered!(1 2 3 4 5 6 7 8 9 10 11 12)).load(&save.bytes());
    assert_eq!(report.lost.len(), 1 << 12);
}

#[test]
fn many_tables_and_many_unknown_columns_load_and_save() {
    const COUNT: u32 = MANY / 4;
    let mut save = Forgery::siblings(COUNT, Kind::Placed, "Crate");
    save.index.tables = (0..2 * COUNT)
        .map(|at| Table {
            len: at % 2,
            undeclared: at % 3,
            ..Table::default()
        })
        .collect();
    for at in 0..COUNT {
        save = save.column(
            Role::Component,
            &at.to_string(),
            Shape::Reference,
            &[0],
            at..at + 1,
        );
    }
    let mut game = Game::new();
    assert_eq!(game.load(&save.bytes()).unknown.len(), COUNT as usize);
    assert!(Archive::open(&game.save()).unwrap().columns().count() > COUNT as usize);
}

#[test]
fn many_prefabs_and_scattered_rows_are_inspected_without_a_search_for_each() {
    let mut save = Forgery::siblings(4 * MANY, Kind::Spawned, "Crate");
    for at in 0..2 * MANY {
        save = save.column(Role::Prefab, &at.to_string(), Shape::U8, &[0], 0..1);
        save.index.instances.push(Instance {
            column: at,
            path: 0,
        });
    }
    save = save.column(
        Role::Component,
        "odd",
        Shape::U8,
        &[7],
        (1..4 * MANY).step_by(2),
    );
    let Encoding::Shaped(shapes) = save.index.columns[0].encoding.clone() else {
        unreachable!()
    };
    (
        save.index.columns[2 * MANY as usize].encoding,
        save.index.paths,
    ) = (Encoding::Raw(shapes), vec![save.index.segments[0]]);
    let bytes = save.bytes();
    let archive = Archive::open(&bytes).unwrap();
    assert_eq!(
        archive.columns().flat_map(|column| column.values()).count(),
        4 * MANY as usize
    );
    assert_eq!(
        archive
            .objects()
            .filter(|it| it.get::<u8>("odd").unwrap() == Some(&7))
            .count(),
        2 * MANY as usize
    );
}

#[test]
fn a_save_within_a_save_cannot_be_compressed_again() {
    // Each layer of LZ4 can multiply the size by 255.
    let inner = Forgery {
        sections: vec![("raw/zeros".to_owned(), vec![0; 1 << 20])],
        ..Forgery::default()
    };
    let (inner, registry) = (compressed(&inner.bytes()), builder().build().unwrap());
    let error = play_through(&registry, &run_of(inner.clone(), Vec::new(), Vec::new()))
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("in level `Room`") && error.contains("is compressed"),
        "{error}"
    );

    let mut frames = replay::Writer::default();
    frames.push(inner, 0, &Limits::default()).unwrap();
    let bytes = Forgery {
        sections: frames.finish().collect(),
        ..Forgery::default()
    }
    .bytes();
    let mut replay = Replay::open(&registry, &Archive::open(&bytes).unwrap()).unwrap();
    let error = replay
        .show(&mut World::new(), 0, &Context::new())
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("in frame 0") && error.contains("is compressed"),
        "{error}"
    );
}

#[test]
fn a_run_of_many_levels_opens() {
    let levels = (0..4 * MANY)
        .map(|at| run::Level {
            name: at.to_string(),
            moves: None,
        })
        .collect();
    let manifest = Manifest {
        levels,
        loaded: Vec::new(),
        travellers: Vec::new(),
    }
    .to_bytes()
    .unwrap();
    let bytes = Forgery {
        sections: vec![(run::SECTION.to_owned(), manifest)],
        ..Forgery::default()
    }
    .bytes();
    let campaign =
        Campaign::open(&builder().build().unwrap(), &Archive::open(&bytes).unwrap()).unwrap();
    assert_eq!(campaign.levels().count(), 4 * MANY as usize);
}

#[test]
fn a_deep_chain_in_a_run_is_moved_and_redirected_once() {
    let room = Forgery::chain(MANY / 2, Kind::Placed, "Old").bytes();
    let hero = Forgery::chain(MANY / 2, Kind::Spawned, "Away");
    let hero = hero
        .column(Role::Component, "rewind:traveller", Shape::Unit, &[0], 0..1)
        .bytes();
    let moves = vec![vec![["/0.Away".to_owned(), "/0.Room/0.Hero".to_owned()]]];
    let registry = builder()
        .redirect("/0.Old", "/0.Room/0.Rope")
        .build()
        .unwrap();
    let campaign = play_through(
        &registry,
        &run_of(room, vec![("/0.Room/0.Hero", hero)], moves),
    )
    .unwrap();
    assert_eq!(campaign.roster(&World::new()).unwrap().len(), 1);
}

#[test]
fn objects_that_share_vast_parameters_go_on_sharing_them_when_a_run_links_them() {
    // One instance made every object. Its parameters are 60,000 references to the hero, who is linked on arrival.
    const COUNT: u32 = MANY / 4;
    let references = [
        &[251, 0x60, 0xea][..],
        &[251, COUNT as u8, (COUNT >> 8) as u8].repeat(60_000),
    ]
    .concat();
    let mut room = Forgery::siblings(COUNT, Kind::Spawned, "Bee").column(
        Role::Prefab,
        "swarm",
        Shape::Unit,
        &references,
        0..1,
    );
    let index = &mut room.index;
    index.columns[0].encoding =
        Encoding::Shaped(shapes(vec![vec![Shape::Seq(1)], vec![Shape::Reference]]));
    index.labels.push(Label {
        text: "Hero".to_owned(),
        generated: false,
    });
    index.paths = vec![
        index.segments[0],
        Segment {
            parent: NO_PATH,
            label: 1,
            number: 0,
        },
    ];
    (index.instances, index.outsiders) = (
        vec![Instance { column: 0, path: 0 }],
        vec![Outsider {
            handle: u64::MAX - 9,
            path: 1,
        }],
    );
    index.origins = (0..COUNT)
        .map(|object| Origin {
            object,
            instance: 0,
        })
        .collect();
    index.kinds[1] = Kind::Anonymous;
    let hero = Forgery::siblings(1, Kind::Spawned, "Hero").column(
        Role::Component,
        "rewind:traveller",
        Shape::Unit,
        &[0],
        0..1,
    );
    play_through(
        &builder().build().unwrap(),
        &run_of(room.bytes(), vec![("/0.Hero", hero.bytes())], Vec::new()),
    )
    .unwrap();
}

#[test]
fn endless_rounds_of_moves_are_refused() {
    let run = |rounds| {
        run_of(
            Forgery::default().bytes(),
            Vec::new(),
            vec![Vec::new(); rounds],
        )
    };
    play_through(&builder().build().unwrap(), &run(1024)).unwrap();
    let error = play_through(&builder().build().unwrap(), &run(1025))
        .unwrap_err()
        .to_string();
    assert!(error.contains("more than 1024 rounds of moves"), "{error}");
}

#[test]
fn a_record_whose_object_is_no_traveller_does_not_trap_the_run_in_a_level() {
    let hero = Forgery::siblings(1, Kind::Spawned, "Hero").bytes();
    let run = run_of(
        Forgery::default().bytes(),
        vec![("/0.Hero", hero)],
        Vec::new(),
    );
    assert_eq!(
        play_through(&builder().build().unwrap(), &run)
            .unwrap()
            .roster(&World::new())
            .unwrap(),
        []
    );
}

#[test]
fn a_timeless_scene_root_is_refused() {
    let manifest = Manifest {
        levels: Vec::new(),
        loaded: Vec::new(),
        travellers: Vec::new(),
    }
    .to_bytes()
    .unwrap();
    let mut run = Forgery::siblings(1, Kind::Root, "").column(
        Role::Component,
        "rewind:timeless",
        Shape::Unit,
        &[0],
        0..1,
    );
    run.sections.push((run::SECTION.to_owned(), manifest));
    let error = play_through(&builder().build().unwrap(), &run.bytes())
        .unwrap_err()
        .to_string();
    assert!(error.contains("its scene root is timeless"), "{error}");
}
