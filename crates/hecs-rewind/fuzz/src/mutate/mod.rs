//! Changes one part of a save and writes the file again, so that all its checksums are right, at any depth.

mod index;
mod manifest;
mod notes;
mod replay;
pub mod shapes;

use fastrand::Rng;
use hecs_rewind_format::container::{Container, Writer};
use hecs_rewind_format::{Archive, FormatError, Limits, Metadata, run};
use rkyv::rancor::Error;

type Sections = Vec<(String, Vec<u8>)>;

/// Gives nothing if it is no container. It favours results that open, since most of the code lies behind that.
pub fn save(file: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut tries = std::iter::repeat_with(|| change(file, random));
    let sound = tries
        .by_ref()
        .take(2)
        .flatten()
        .find(|file| opens(file).is_ok());
    sound.or_else(|| tries.next()?)
}

fn opens(file: &[u8]) -> Result<(), FormatError> {
    match hecs_rewind_format::replay::Reader::open(&Archive::open(file, &Limits::default())?) {
        Ok(mut replay) => (0..replay.frames()).try_for_each(|at| replay.frame(at).map(drop)),
        Err(FormatError::NoReplay) => Ok(()),
        Err(error) => Err(error),
    }
}

fn change(file: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let container = Container::open(file, &Limits::default()).ok()?;
    let mut metadata = container.metadata().to_vec();
    let mut sections: Sections = container
        .sections()
        .map(|(name, it)| (name.to_owned(), it.bytes().to_vec()))
        .collect();
    let is_nested = |name: &str| name.starts_with(run::PREFIX) || name == "replay/0";
    let nested = random.choice(Vec::from_iter(
        (0..sections.len()).filter(|&at| is_nested(&sections[at].0)),
    ));
    let filled = random.choice(Vec::from_iter(
        (0..sections.len()).filter(|&at| !sections[at].1.is_empty()),
    ))?;
    match (random.u8(..40), nested.filter(|_| random.u8(..5) > 0)) {
        (0..3, _) => metadata = header(&metadata, random)?,
        (3, _) => rearrange(&mut sections, random),
        (_, Some(at)) => {
            let (name, content) = &mut sections[at];
            let changed = match &**name {
                _ if random.u8(..8) == 0 => None,
                run::SECTION => manifest::change(content, random),
                run::NOTES => notes::of_run(content, random),
                _ if name.starts_with(run::PREFIX) => save(content, random),
                _ => replay::change(content, random),
            };
            match changed {
                Some(changed) => *content = changed,
                None => bytes(content, random),
            }
        }
        (4..10, None) => bytes(&mut sections[filled].1, random),
        (10..14, None) => notes::of_world(&mut sections, random)?,
        _ => index::change(&mut sections, random)?,
    }
    let mut writer = Writer::new(&metadata, file.len());
    if random.u8(..128) == 0 {
        writer.compress = &|_| true;
    }
    sections
        .iter()
        .for_each(|(name, content)| writer.section(name, |out| out.extend_from_slice(content)));
    Some(writer.finish())
}

fn header(stored: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut metadata = Metadata::from_bytes(stored, &Limits::default()).ok()?;
    match (random.u8(..8), &mut metadata.details) {
        (0, _) => metadata.has_world ^= true,
        (1, Some((encoding, _))) => shapes::change(encoding, random),
        (2, Some((_, value))) => bytes(value, random),
        (3, _) => {
            metadata.level = random
                .choice([None, Some("Room"), Some("Cave")])?
                .map(str::to_owned)
        }
        // The targets choose their circumstances by it.
        _ => metadata.sequence = random.u64(..),
    }
    metadata.to_bytes().ok()
}

fn rearrange(sections: &mut Sections, random: &mut Rng) {
    let (from, to) = (
        random.usize(..sections.len()),
        random.usize(..sections.len()),
    );
    match random.u8(..3) {
        0 => drop(sections.remove(from)),
        1 => sections[to].1 = sections[from].1.clone(),
        _ => text(&mut sections.push_mut(sections[from].clone()).0, random),
    }
}

/// libFuzzer's own mutations. Half of the time the length stays, as an archive needs.
pub fn bytes(content: &mut Vec<u8>, random: &mut Rng) {
    let len = content.len();
    if len > 0 && random.bool() {
        let at = random.usize(..len);
        let window = &mut content[at..len.min(at + 8)];
        if random.bool() {
            window[0] = random.u8(..8);
        } else {
            libfuzzer_sys::fuzzer_mutate(window, window.len(), window.len());
        }
    } else {
        content.resize(len + 32, 0);
        let len = libfuzzer_sys::fuzzer_mutate(content, len, len + 32);
        content.truncate(len);
    }
}

fn text(text: &mut String, random: &mut Rng) {
    /// What the library or the game looks for.
    const WORDS: &str = "rewind:identity rewind:scene rewind:carried rewind:parent rewind:key rewind:resident \
        rewind:traveller rewind:name rewind:always-saved rewind:timeless rewind:campaign rewind:unnamed displaced.Imp \
        displaced#displaced.Imp position+sound position+sound+strength health hp glance deaths wit strength points \
        demon imp ghost cart hero chest Room Cave Mine Hero Gate Door Box Imp Cart Camera";
    if random.bool() {
        *text = random
            .choice(Vec::from_iter(WORDS.split(' ')))
            .unwrap()
            .to_owned();
    } else {
        let mut content = std::mem::take(text).into_bytes();
        bytes(&mut content, random);
        *text = String::from_utf8_lossy(&content).into_owned();
    }
}

/// Mostly a position in a list of `len`.
fn number(len: usize, random: &mut Rng) -> u32 {
    match random.u8(..12) {
        0 => random
            .choice([len as u32, 1 << 31, u32::MAX - 1, u32::MAX])
            .unwrap(),
        _ => random.u32(..len.max(1) as u32),
    }
}

/// Removes, repeats, moves or edits an element. `new` is for adding one.
fn list<T: Clone>(
    items: &mut Vec<T>,
    new: T,
    random: &mut Rng,
    edit: impl FnOnce(&mut T, &mut Rng),
) {
    if items.is_empty() {
        return edit(items.push_mut(new), random);
    }
    let (at, other) = (random.usize(..items.len()), random.usize(..items.len()));
    match random.u8(..8) {
        0 => drop(items.remove(at)),
        1 => items.insert(other, items[at].clone()),
        2 => items.swap(at, other),
        3 => edit(items.push_mut(new), random),
        _ => edit(&mut items[at], random),
    }
}

fn aligned(bytes: &[u8]) -> rkyv::util::AlignedVec {
    let mut aligned = rkyv::util::AlignedVec::new();
    aligned.extend_from_slice(bytes);
    aligned
}
