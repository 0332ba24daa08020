//! Changes the sections that version 2 adds.

use fastrand::Rng;
use hecs_rewind_format::arrangement::{Arrangement, Owner};
use hecs_rewind_format::{index, run};

use super::{Error, Sections, aligned, bytes, list, manifest, number, text};

/// A save that has no such section gets one.
pub fn of_world(sections: &mut Sections, random: &mut Rng) -> Option<()> {
    let mut notes = match sections.iter().position(|(name, _)| name == index::NOTES) {
        Some(at) => rkyv::from_bytes::<_, Error>(&aligned(&sections.remove(at).1)).ok()?,
        None => index::IndexNotes::default(),
    };
    match random.u8(..5) {
        0 => bytes(&mut notes.follows_prefab, random),
        1 => bytes(&mut notes.follows_level, random),
        2 => bytes(&mut notes.assigned, random),
        3 => list(&mut notes.level_hashes, 0, random, |it, _| *it ^= 1),
        _ => list(&mut notes.unused, String::new(), random, text),
    }
    let content = rkyv::to_bytes::<Error>(&notes).ok()?.to_vec();
    sections.push((index::NOTES.to_owned(), content));
    Some(())
}

pub fn of_run(stored: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut notes = rkyv::from_bytes::<run::RunNotes, Error>(&aligned(stored)).ok()?;
    match random.u8(..12) {
        0 => notes.updates = random.bool().then(Vec::new),
        1 => text(&mut random.choice(&mut notes.transfers)?.level, random),
        2 => manifest::moves(&mut random.choice(&mut notes.transfers)?.moves, random),
        3 => notes.arrangement = None,
        4 => random.choice(&mut notes.redirects)?.update ^= 1,
        _ => arrangement(notes.arrangement.as_mut()?, random)?,
    }
    notes.to_bytes().ok()
}

fn arrangement(world: &mut Arrangement, random: &mut Rng) -> Option<()> {
    let (from, to) = (
        random.choice(0..world.archetypes.len())?,
        random.choice(0..world.archetypes.len())?,
    );
    match random.u8(..11) {
        0 => world.archetypes.swap(from, to),
        // These three keep each id once, as a reader requires.
        1 => {
            let handle = world.archetypes[from].handles.pop()?;
            world.archetypes[to].handles.push(handle);
        }
        2 => world.free.push(world.archetypes[from].handles.pop()?),
        3 => world.archetypes[to].handles.push(world.free.pop()?),
        4 => handles(&mut world.archetypes[to].handles, random),
        5 => handles(&mut world.free, random),
        6 => handles(&mut world.unnamed, random),
        7 => handles(&mut random.choice(&mut world.levels)?.built_with, random),
        8 => list(&mut world.archetypes[to].types, String::new(), random, text),
        9 => list(
            &mut world.archetypes[to].owners,
            (Owner::Run, 1),
            random,
            owner,
        ),
        _ if random.bool() => world.next_unnamed = number(3, random),
        _ => world.last_tombstone = u32::MAX - number(20, random),
    }
    Some(())
}

fn handles(handles: &mut Vec<u64>, random: &mut Rng) {
    list(handles, 1 << 32, random, |handle, random| {
        let (generation, id) = match random.bool() {
            true => (number(4, random), *handle as u32),
            false => ((*handle >> 32) as u32, number(40, random)),
        };
        *handle = u64::from(generation) << 32 | u64::from(id);
    });
}

fn owner((owner, count): &mut (Owner, u32), random: &mut Rng) {
    match random.u8(..4) {
        0 => *owner = Owner::Level(number(2, random)),
        1 => *owner = Owner::Run,
        2 => *owner = Owner::Left,
        _ => *count = number(5, random),
    }
}
