//! Changes one frame of a replay's group, and makes the group's patches anew.

use fastrand::Rng;
use hecs_rewind_format::replay::{Reader, Writer};
use hecs_rewind_format::{Archive, Limits, Metadata, container, index};

pub fn change(group: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut reader = (1..=4).find_map(|frames| open(group, frames))?;
    let (mut writer, chosen) = (Writer::default(), random.usize(..reader.frames()));
    for at in 0..reader.frames() {
        let (archive, mut epoch) = reader.frame(at).ok()?;
        let mut frame = archive
            .container()
            .with_metadata(archive.container().metadata());
        if at == chosen {
            frame = super::save(&frame, random)?;
            epoch ^= u64::from(random.u8(..16) == 0);
        }
        writer.push(frame, epoch, &Limits::default()).ok()?;
    }
    writer.finish().next().map(|(_, group)| group)
}

/// Only a whole file can be read, so this makes one around the group.
fn open(group: &[u8], frames: u64) -> Option<Reader> {
    let mut file = container::Writer::new(&Metadata::default().to_bytes().ok()?, 0);
    index::Index::default().write(&mut file).ok()?;
    file.section("replay/0", |out| out.extend_from_slice(group));
    file.section("replay/frames", |out| out.extend(frames.to_le_bytes()));
    Reader::open(&Archive::open(file.finish(), &Limits::default()).ok()?).ok()
}
