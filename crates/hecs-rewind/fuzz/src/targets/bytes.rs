//! The parsers that take plain bytes or text. The input's first byte chooses one.

use hecs_rewind_delta::{ArrayStep, Encoder, Kernel, Packer};
use hecs_rewind_format::container::{self, Container, Writer};
use hecs_rewind_format::{Archive, FormatError, Limits, Metadata, Path};
use xxhash_rust::xxh3::xxh3_64;

use crate::tally::reached;

#[path = "../../../src/slots/names.rs"]
#[expect(dead_code)]
mod names;

pub fn seeds() -> Vec<Vec<u8>> {
    let save = super::values::seeds().swap_remove(0);
    let container = Container::open(&save, &Limits::default()).unwrap();
    let mut packed = Writer::new(container.metadata(), 0);
    packed.compress = &|_| true;
    container
        .sections()
        .for_each(|(name, it)| packed.section(name, |out| out.extend_from_slice(it.bytes())));
    let steps: Vec<u8> = (0..120)
        .map(|at| if at % 6 == 0 { at / 6 } else { at })
        .collect();
    let seeds: [(u8, &[u8]); 6] = [
        (0, &save),
        (0, &packed.finish()),
        (1, br"/0.Level/12#a+b/3.Salt\/\\\u{1b}"),
        (1, b"com1"),
        (1, b"%43%c3%a9.save"),
        (2, &steps),
    ];
    seeds
        .map(|(parser, bytes)| [&[parser], bytes].concat())
        .into()
}

pub fn check(input: &[u8]) {
    match input {
        [0, file @ ..] => {
            reached("a file");
            _ = Container::open(file, &Limits::default());
            container(&repaired(file.to_vec()));
        }
        [1, text @ ..] => {
            reached("text");
            path(&String::from_utf8_lossy(text));
            slot_name(&String::from_utf8_lossy(text));
        }
        [2, steps @ ..] => {
            reached("steps to pack");
            packing(steps);
        }
        _ => {}
    }
}

/// Makes the length and each checksum right, as far as the file says where they are.
fn repaired(mut file: Vec<u8>) -> Vec<u8> {
    fn number<const N: usize>(file: &[u8], at: usize) -> Option<usize> {
        Some(
            file.get(at..)?
                .first_chunk::<N>()?
                .iter()
                .rfold(0, |number, byte| number << 8 | usize::from(*byte)),
        )
    }
    fn seal(file: &mut [u8], at: usize, start: usize, len: usize) -> Option<()> {
        let checksum = xxh3_64(file.get(start..)?.get(..len)?);
        *file.get_mut(at..)?.first_chunk_mut()? = checksum.to_le_bytes();
        Some(())
    }
    fn seal_sections(file: &mut [u8], mut end: usize) -> Option<()> {
        let root = file.len() - 8;
        let first = root.checked_add_signed(number::<4>(file, root)? as i32 as isize)?;
        for entry in (first..).step_by(40).take(number::<4>(file, root + 4)?) {
            let (start, len) = (end.next_multiple_of(64), number::<8>(file, entry)?);
            seal(file, entry + 16, start, len)?;
            end = start + len;
        }
        Some(())
    }
    let len = file.len();
    if len >= 64 {
        let (metadata, directory) = (
            number::<4>(&file, 12).unwrap(),
            number::<8>(&file, 24).unwrap(),
        );
        file[16..24].copy_from_slice(&(len as u64).to_le_bytes());
        seal_sections(&mut file, 64 + metadata);
        seal(&mut file, 32, 64, metadata);
        seal(&mut file, 40, len.saturating_sub(directory), directory);
        seal(&mut file, 56, 0, 56);
    }
    file
}

fn container(file: &[u8]) {
    let (limits, len) = (Limits::default(), file.len() as u64);
    let header = match container::read_metadata(&file[..file.len().min(64)], len, &limits) {
        Ok(Err(needed)) => {
            container::read_metadata(&file[..needed as usize], len, &limits).map(Result::unwrap)
        }
        other => other.map(Result::unwrap),
    };
    _ = header
        .as_ref()
        .map(|stored| Metadata::from_bytes(stored, &limits));
    let opened = Container::open(file, &limits).inspect_err(|error| drop(error.to_string()));
    if !matches!(
        opened,
        Err(FormatError::NotASave | FormatError::Truncated { .. } | FormatError::Damaged { .. })
    ) {
        reached("a file past its checksums");
    }
    let Ok(container) = opened else { return };
    reached("a file opened");
    assert_eq!(header, Ok(container.metadata()));
    let copy = Container::open(container.with_metadata(b"other"), &limits).unwrap();
    let [ours, theirs] = [&container, &copy]
        .map(|it| Vec::from_iter(it.sections().map(|(name, it)| (name, it.bytes()))));
    assert_eq!(ours, theirs);
    let misaligned = [&[0], file].concat();
    assert_eq!(
        Archive::open(file, &limits).err(),
        Archive::open(&misaligned[1..], &limits).err()
    );
}

fn path(text: &str) {
    if let Ok(path) = text.parse::<Path>() {
        let written = path.to_string();
        assert!(!written.contains(char::is_control));
        assert_eq!(written.parse(), Ok(path));
    }
}

/// The text serves both as a slot's name and as a file that was found in the folder.
fn slot_name(text: &str) {
    let key = names::key(text);
    assert!(
        key.len() < 140
            && key
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_%~.".contains(&byte))
    );
    let name = names::name(&key).unwrap();
    assert!(name == text || names::is_hash(&name));
    assert_eq!(names::key(&name), key);
    assert!(names::is_our_previous(&names::previous(&names::key(text))));
    names::listed(text, &[text.to_owned(), key]);
}

/// Packed frames never leave memory, so their reader only has to give back what was packed.
fn packing(steps: &[u8]) {
    let (mut encoder, mut packer) = (Encoder::new(Kernel::best()), Packer::default());
    let mut states = vec![vec![0_u8; 70]];
    for &[kind, at, ref value @ ..] in steps.as_chunks::<6>().0.iter().take(256) {
        let (old, at, value) = (
            &states[states.len() - 1],
            usize::from(at),
            u32::from_le_bytes(*value),
        );
        let mut new = old.clone();
        let words = new
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .skip(at % 64)
            .take(usize::from(kind / 4));
        match kind % 4 {
            0 => new.resize(at, value as u8),
            1 => words.for_each(|word| *word = value.to_ne_bytes()),
            2 => words.for_each(|word| {
                *word = u32::from_ne_bytes(*word).wrapping_add(value).to_ne_bytes()
            }),
            _ => words.for_each(|word| {
                *word = (f32::from_ne_bytes(*word) + f32::from_bits(value)).to_ne_bytes()
            }),
        }
        let mut kept = old.clone();
        kept.resize(old.len().max(new.len()), 0);
        let part = ArrayStep {
            key: 0,
            lengths: [old.len() as u32, new.len() as u32],
            span: encoder.update(&mut kept, &new),
        };
        packer.push(0, &encoder.finish(), &[(part, &new[..])]);
        states.push(new);
    }
    let (mut array, mut unpacked) = (states[0].clone(), vec![states[0].clone()]);
    for (_, patches, parts) in packer.finish().unpack() {
        for ArrayStep {
            lengths: [before, after],
            span,
            ..
        } in parts
        {
            array.resize(before.max(after) as usize, 0);
            patches.apply(span, &mut array);
            array.truncate(after as usize);
        }
        unpacked.push(array.clone());
    }
    assert_eq!(unpacked, states);
}
