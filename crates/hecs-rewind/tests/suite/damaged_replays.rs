use hecs::World;
use hecs_rewind::{Archive, Context, Error, FormatError, Limits, Replay};
use hecs_rewind_format::container::{Container, Writer};

use crate::common::*;
use crate::damaged_files::forge;
use crate::replays::{Skirmish, open, recorded, replay_of, show};

#[test]
fn a_file_that_is_cut_short_or_has_a_flipped_bit_is_refused() {
    let ((_, bytes), game) = (recorded(10), Skirmish::level().game);
    for at in (8..bytes.len()).step_by(7) {
        assert!(matches!(
            open(&game, &bytes[..at]),
            Err(Error::Format(FormatError::Truncated { .. }))
        ));
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert!(matches!(
            open(&game, &flipped),
            Err(Error::Format(FormatError::Damaged { .. }))
        ));
    }
}

fn forge_section(bytes: &[u8], section: &str, mut change: impl FnMut(&mut Vec<u8>)) -> Vec<u8> {
    forge(bytes, |name, content| {
        if name == section {
            change(content);
        }
    })
}

#[test]
fn damage_under_repaired_checksums_never_shows_a_wrong_frame() {
    let (frames, bytes) = recorded(12);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut refused_whole, mut refused_frames) = (0, 0);
    for round in 0..400 {
        let forged = forge_section(&bytes, "replay/0", |group| {
            let at = random.usize(..group.len());
            if round % 4 == 0 {
                group.truncate(at)
            } else {
                group[at] ^= random.u8(1..)
            }
        });
        let mut viewer = Skirmish::level();
        let Ok(mut replay) = open(&viewer.game, &forged) else {
            refused_whole += 1;
            continue;
        };
        assert_ne!(round % 4, 0, "a group that was cut short was taken");
        for frame in [0, 5, 11, 2] {
            let before = viewer.state();
            match viewer.show(&mut replay, frame) {
                Ok(_) => assert_eq!(viewer.state(), frames[frame].1),
                Err(error) => {
                    refused_frames += 1;
                    assert!(
                        error
                            .to_string()
                            .starts_with(&format!("in frame {frame} of the replay, ")),
                        "{error}"
                    );
                    assert_eq!(viewer.state(), before);
                }
            }
        }
    }
    assert!(
        refused_whole > 100 && refused_frames > 100,
        "{refused_whole} files, {refused_frames} frames"
    );
}

/// A record as `docs/format.md` describes it, whose patch is these numbers.
fn record_of(numbers: &[u64]) -> Vec<u8> {
    fn varint(number: u64) -> Vec<u8> {
        match number {
            ..251 => vec![number as u8],
            251..0x1_0000 => [&[251], &number.to_le_bytes()[..2]].concat(),
            _ => [&[253], &number.to_le_bytes()[..]].concat(),
        }
    }
    let patch: Vec<u8> = numbers.iter().copied().flat_map(varint).collect();
    [varint(0), varint(patch.len() as u64), patch].concat()
}

#[test]
fn oversized_and_malformed_patches_are_refused_before_any_frame_is_built() {
    let ((_, bytes), game) = (recorded(1), Skirmish::level().game);
    let message = |section, change: &dyn Fn(&mut Vec<u8>)| {
        open(&game, &forge_section(&bytes, section, change))
            .unwrap_err()
            .to_string()
    };
    let appended = |record: Vec<u8>| message("replay/0", &|group| group.extend(&record));
    let copies = |times| record_of(&[&[0, 1000][..], &[1, 1999, 1000].repeat(times)].concat());
    for (record, expected) in [
        (
            record_of(&[0, 1 << 30]),
            "in frame 1 of the replay, the save is not valid: its patch copies from past the end",
        ),
        (record_of(&[1, 1, 1]), "a step of its patch is malformed"),
        (record_of(&[1 << 40]), "a step of its patch is malformed"),
        (
            record_of(&[1, u64::MAX - 1, u64::MAX]),
            "a step of its patch is malformed",
        ),
        (vec![255; 11], "its record is cut short"),
        (
            copies(1000),
            "its patch makes far more bytes than the replay holds",
        ),
        (copies(1_100_000), "past the limit on `file_bytes`"),
        (
            record_of(&[0, 1]).repeat(256),
            "in frame 256 of the replay, the save is not valid: it is too far",
        ),
        (record_of(&[0, 1]), "should have 1 frames, and has 2"),
    ] {
        let message = appended(record);
        assert!(message.contains(expected), "{message}");
    }
    assert!(
        message("replay/frames", &|count| count.fill(255))
            .contains("should have 18446744073709551615 frames")
    );
    assert!(
        message("replay/frames", &|count| count.push(0)).contains("count of frames is malformed")
    );
}

#[test]
fn a_missing_group_is_noticed() {
    let ((_, bytes), game) = (recorded(260), Skirmish::level().game);
    let container = Container::open(&bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    for (name, section) in container.sections().filter(|(name, _)| *name != "replay/1") {
        writer.section(name, |out| out.extend(section.bytes()));
    }
    assert!(
        open(&game, &writer.finish())
            .unwrap_err()
            .to_string()
            .contains("should have 260 frames")
    );
}

#[test]
fn each_frame_is_held_to_the_archives_limits() {
    let mut game = Game::new();
    (0..100).for_each(|_| _ = game.world.spawn((Health(1),)));
    game.record();
    game.timeline.clear_world(&mut game.world);
    game.world = World::new();
    game.record();
    let mut limits = Limits::default();
    limits.objects = 99;
    let mut replay = Replay::open(
        &game.registry,
        &Archive::open_with_limits(replay_of(&game), &limits).unwrap(),
    )
    .unwrap();
    let message = replay
        .show(&mut game.world, 0, &Context::new())
        .unwrap_err()
        .to_string();
    assert!(
        message.starts_with("in frame 0 of the replay, the save is past the limit on `objects`"),
        "{message}"
    );
    assert_eq!(show(&mut game, &mut replay, 1).respawned, []);
}
