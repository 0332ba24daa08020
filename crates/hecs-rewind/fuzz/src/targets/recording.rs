//! A recording's blocks, its cells, and the saves that are made of them.
//!
//! An input is either a whole file, or the unpacked content of one block, around which a file with right checksums is built:
//! the number of frames, and then the five lanes, with [`BETWEEN_LANES`] between them.

use std::io::Cursor;
use std::sync::LazyLock;

use hecs_rewind::{Capacity, Timeline};
use hecs_rewind_format::Limits;
use hecs_rewind_format::recording::{FILE_HEADER, Reader, is_a_recording};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::game::{Build, Game, Health};
use crate::tally::reached;

const BETWEEN_LANES: &[u8] = b"<lane>";
const BLOCK_HEADER_LEN: usize = 40;
const SEED_FRAMES: u8 = 5;

static SEED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (mut game, mut timeline) = (
        Game::in_a_room(Build::First),
        Timeline::new(Build::First.registry(), Capacity::frames(9)),
    );
    for frame in 0..SEED_FRAMES {
        game.lend(|world, context| timeline.record_with(world, context))
            .unwrap();
        match frame {
            0 => game.play(),
            _ => game
                .world
                .query_mut::<&mut Health>()
                .into_iter()
                .for_each(|health| health.0 += 1),
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("seed");
    game.lend(|_, context| timeline.write_recording(&file, context))
        .unwrap();
    std::fs::read(file).unwrap()
});

pub fn seeds() -> Vec<Vec<u8>> {
    let mut body = &SEED[FILE_HEADER.len() + BLOCK_HEADER_LEN..];
    let notes_len = u32::from_le_bytes(SEED[FILE_HEADER.len() + 16..][..4].try_into().unwrap());
    body = &body[notes_len as usize..];
    let lanes = [(); 5].map(|()| {
        let (len, used): (usize, _) =
            bincode::decode_from_slice(body, bincode::config::standard()).unwrap();
        miniz_oxide::inflate::decompress_to_vec(&body.split_off(..used + len).unwrap()[used..])
            .unwrap()
    });
    let unpacked = [vec![SEED_FRAMES], lanes.join(BETWEEN_LANES)].concat();
    assert_eq!(
        frames_that_load(&file_around(&unpacked)),
        Some(SEED_FRAMES.into())
    );
    vec![SEED.clone(), unpacked]
}

fn file_around(input: &[u8]) -> Vec<u8> {
    let (frames, mut rest) = input
        .split_first()
        .map_or((0, input), |(frames, rest)| (frames % 8, rest));
    let (notes, mut body) = (vec![0; frames.into()], Vec::new());
    for _ in 0..5 {
        let end = rest
            .windows(BETWEEN_LANES.len())
            .position(|it| it == BETWEEN_LANES)
            .unwrap_or(rest.len());
        let packed = miniz_oxide::deflate::compress_to_vec(&rest[..end], 0);
        bincode::encode_into_std_write(packed, &mut body, bincode::config::standard()).unwrap();
        rest = rest.get(end + BETWEEN_LANES.len()..).unwrap_or_default();
    }
    let counts = [
        0,
        0,
        frames.into(),
        1,
        notes.len() as u32,
        body.len() as u32,
    ]
    .map(u32::to_le_bytes);
    let header = [counts.as_flattened(), &xxh3_64(&body).to_le_bytes()].concat();
    [
        &FILE_HEADER[..],
        &header,
        &xxh3_64_with_seed(&notes, xxh3_64(&header)).to_le_bytes(),
        &notes,
        &body,
    ]
    .concat()
}

fn frames_that_load(file: &[u8]) -> Option<usize> {
    let (limits, mut loaded) = (&Limits::default(), 0);
    let mut reader = Reader::open(Cursor::new(file), limits).ok()?;
    for at in (0..reader.moments().len()).rev() {
        let Ok(state) = reader.frame(at) else {
            continue;
        };
        state
            .objects()
            .for_each(|(id, object)| drop((object.path(id), state.prefab(&object))));
        for column in 0..state.columns().count() {
            state
                .rows(column)
                .for_each(|(_, row)| drop(state.decode(column, row)));
        }
        let Ok(save) = state.to_save(limits) else {
            continue;
        };
        let Ok(archive) = hecs_rewind::Archive::open(&save) else {
            continue;
        };
        let report = super::attempt(&mut Game::in_a_room(Build::First), |game| {
            game.lend(|world, context| Build::First.registry().load_with(world, &archive, context))
        });
        loaded += usize::from(report.is_some());
    }
    Some(loaded)
}

pub fn check(input: &[u8]) {
    let file = if is_a_recording(input) {
        input.to_vec()
    } else {
        file_around(input)
    };
    if frames_that_load(&file).is_some_and(|it| it > 0) {
        reached("a frame loaded");
    }
}
