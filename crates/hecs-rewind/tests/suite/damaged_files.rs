use hecs_rewind::{Archive, Error, FormatError, Limits};
use hecs_rewind_format::container::{Container, Writer};
use hecs_rewind_format::index::{self, Index};

use crate::common::*;

fn sample() -> (Game, Vec<u8>) {
    let mut game = Game::new();
    let cart = game.instantiate(None, "cart", ());
    game.mark_placed();
    let goblin = game.instantiate(Some(cart), "goblin", 3_u32);
    game.world
        .spawn((Target(Some(goblin)), Bag(vec!["rope".into()])));
    game.world
        .despawn(game.find("/0.Cart/0.Wheel").unwrap())
        .unwrap();
    let bytes = game.save();
    (game, bytes)
}

fn format_error(bytes: &[u8]) -> FormatError {
    match Archive::open(bytes) {
        Err(Error::Format(error)) => error,
        other => panic!("{other:?}"),
    }
}

/// The same file with changed sections and valid checksums.
pub fn forge(bytes: &[u8], mut change: impl FnMut(&str, &mut Vec<u8>)) -> Vec<u8> {
    let container = Container::open(bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    for (name, section) in container.sections() {
        let mut content = section.bytes().to_vec();
        change(name, &mut content);
        writer.section(name, |out| out.extend(content));
    }
    writer.finish()
}

fn forge_index(bytes: &[u8], change: impl Fn(&mut Index)) -> Vec<u8> {
    forge(bytes, |name, content| {
        if name == index::SECTION {
            let mut index = rkyv::from_bytes::<Index, rkyv::rancor::Error>(content).unwrap();
            change(&mut index);
            *content = rkyv::to_bytes::<rkyv::rancor::Error>(&index)
                .unwrap()
                .to_vec();
        }
    })
}

#[test]
fn every_flipped_byte_is_found_and_the_section_named() {
    let (_, bytes) = sample();
    let messages: Vec<String> = (0..bytes.len())
        .map(|at| {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << (at % 8);
            format_error(&damaged).to_string()
        })
        .collect();
    assert!(
        messages[8..]
            .iter()
            .all(|message| message.starts_with("the save is damaged"))
    );
    assert!(
        messages
            .iter()
            .any(|message| message.contains("section `component/bag`"))
    );
}

#[test]
fn a_file_cut_anywhere_or_lengthened_says_so() {
    let (_, bytes) = sample();
    (0..bytes.len()).for_each(|len| {
        assert!(matches!(
            format_error(&bytes[..len]),
            FormatError::Truncated { .. }
        ))
    });
    assert!(
        format_error(&[&bytes[..], b"\n"].concat())
            .to_string()
            .contains("its length")
    );
}

#[test]
fn foreign_and_newer_files_are_told_apart() {
    let (_, mut bytes) = sample();
    assert_eq!(format_error(b"(level: 3)"), FormatError::NotASave);
    bytes[8] = 3;
    let checksum = xxhash_rust::xxh3::xxh3_64(&bytes[..56]);
    bytes[56..64].copy_from_slice(&checksum.to_le_bytes());
    assert!(matches!(
        format_error(&bytes),
        FormatError::UnknownVersion {
            found: 3,
            supported: 2,
            ..
        }
    ));
}

#[test]
fn repeated_and_huge_ids_are_refused_despite_valid_checksums() {
    let (_, bytes) = sample();
    let message = |change: fn(&mut Index)| format_error(&forge_index(&bytes, change)).to_string();
    assert!(message(|index| index.ids[1] = index.ids[0]).contains("is used twice"));
    assert!(
        message(|index| index.ids[1] = 4_000_000_000).contains("id 4000000000 is out of range")
    );
    assert!(
        message(|index| index.free[0] = 1 << 32 | u64::from(index.ids[0]))
            .contains("is used twice")
    );
    assert!(message(|index| index.free[0] = 1 << 32 | 4_000_000_000).contains("out of range"));
    assert!(message(|index| index.free[0] &= 0xffff_ffff).contains("generation 0"));
    assert!(message(|index| index.paths[0].parent = 0).contains("path is malformed"));
    assert!(message(|index| index.tables[0].len = u32::MAX).contains("do not add up"));
    assert!(message(|index| index.columns[0].rows = u32::MAX).contains("fit no objects"));
}

#[test]
fn garbled_sections_with_valid_checksums_load_or_leave_the_world_alone() {
    let (_, bytes) = sample();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut loaded, mut refused) = (0, 0);
    for round in 0..4000 {
        let forged = forge(&bytes, |name, content| {
            if !content.is_empty()
                && (name == index::SECTION) == (round % 4 != 0)
                && (round % 4 != 0 || random.u8(..4) == 0)
            {
                let at = random.usize(..content.len());
                content[at] = if random.bool() {
                    random.u8(..6)
                } else {
                    random.u8(..)
                };
            }
        });
        let Ok(archive) = Archive::open(&forged) else {
            continue;
        };
        archive.objects().for_each(|object| {
            drop((
                object.path(),
                object.prefab(),
                object.get::<Position>("position"),
            ))
        });
        archive
            .columns()
            .flat_map(|column| column.values())
            .for_each(drop);
        let updated = || {
            hecs_rewind::Registry::builder()
                .component::<u32>("hp")
                .split("health", "hp", Some::<u32>)
                .redirect("/0.Cart", "/0.Wagon")
        };
        let mut game = match round % 3 {
            0 => Game::new(),
            1 => Game::with(updated()),
            _ => sample().0,
        };
        let before = dump(&game.world);
        if game.try_load(&forged).is_ok() {
            loaded += 1;
            Archive::open(&game.save()).unwrap();
        } else {
            refused += 1;
            assert_eq!(dump(&game.world), before);
        }
    }
    assert!(
        loaded > 100 && refused > 100,
        "{loaded} loaded, {refused} refused"
    );
}
