use ahash::AHashMap;

use super::diff::{Anchor, diff};
use super::{COUNT, LONGEST_GROUP, group_section, longest_frame, patch};
use crate::container::{ALIGNMENT, Container};
use crate::{FormatError, Limits, primitive};

/// A group ends once reaching its last frame writes this many frames' worth of bytes.
const MOST_WORK: usize = 64;

/// Turns one save after another into the sections of a replay.
#[derive(Clone, Default)]
pub struct Writer {
    groups: Vec<Vec<u8>>,
    /// By group: how many frames come before it.
    firsts: Vec<u64>,
    frames: u64,
    last: Vec<u8>,
    /// Where each section of the last frame starts. The directory has no name.
    starts: AHashMap<Option<String>, usize>,
    /// The frames of the last group, and the bytes that their patches write.
    in_group: usize,
    work: usize,
}

impl Writer {
    /// Adds a frame, which is an uncompressed save. In frames of one `epoch`, a handle always means the same entity.
    ///
    /// # Errors
    /// Any [`FormatError`] of its container.
    pub fn push(&mut self, frame: Vec<u8>, epoch: u64, limits: &Limits) -> Result<(), FormatError> {
        let starts = starts(&frame, limits)?;
        let known = starts.iter().filter_map(|(name, new)| {
            Some(Anchor {
                new: *new,
                old: *self.starts.get(name)?,
            })
        });
        let anchors: Vec<Anchor> = [Anchor { new: 0, old: 0 }]
            .into_iter()
            .chain(known)
            .collect();
        if !self.continue_group(&frame, epoch, &anchors) {
            let mut whole = Vec::new();
            patch::write_step(&mut whole, &frame, 0, 0);
            write_record(self.groups.push_mut(Vec::new()), epoch, &whole);
            self.firsts.push(self.frames);
            (self.in_group, self.work) = (0, 0);
        }
        (self.frames, self.in_group) = (self.frames + 1, self.in_group + 1);
        (self.last, self.starts) = (frame, starts.into_iter().collect());
        Ok(())
    }

    /// Returns false if the frame must start a new group.
    fn continue_group(&mut self, frame: &[u8], epoch: u64, anchors: &[Anchor]) -> bool {
        let has_room = self.in_group < LONGEST_GROUP && self.work / MOST_WORK < frame.len();
        let Some(group) = self.groups.last_mut().filter(|_| has_room) else {
            return false;
        };
        let patch = diff(&self.last, frame, anchors);
        if patch.len() >= frame.len() || frame.len() > longest_frame(group.len() + patch.len()) {
            return false;
        }
        let in_place = patch::check(&patch, self.last.len()).is_ok_and(|outline| outline.in_place);
        self.work += if in_place { patch.len() } else { frame.len() };
        write_record(group, epoch, &patch);
        true
    }

    /// How many frames it holds.
    pub fn frames(&self) -> u64 {
        self.frames - self.firsts.first().unwrap_or(&self.frames)
    }

    /// Drops the oldest frames, a group at a time, until the rest take at most `bytes`.
    pub fn shrink_to(&mut self, bytes: u64) {
        while self.groups.iter().map(|it| it.len() as u64).sum::<u64>() > bytes {
            self.groups.remove(0);
            self.firsts.remove(0);
        }
    }

    /// The sections, with their names.
    pub fn finish(self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let frames = self.frames();
        let groups = self
            .groups
            .into_iter()
            .enumerate()
            .map(|(at, group)| (group_section(at), group));
        groups.chain([(COUNT.to_owned(), frames.to_le_bytes().to_vec())])
    }
}

fn write_record(group: &mut Vec<u8>, epoch: u64, patch: &[u8]) {
    primitive::write(group, epoch, false);
    primitive::write(group, patch.len(), false);
    group.extend_from_slice(patch);
}

/// Where each section of an uncompressed save starts, and last the directory.
fn starts(frame: &[u8], limits: &Limits) -> Result<Vec<(Option<String>, usize)>, FormatError> {
    let container = Container::open(frame, limits)?;
    let offset = |pointer: *const u8| {
        pointer
            .addr()
            .wrapping_sub(frame.as_ptr().addr())
            .min(frame.len())
    };
    let end = container
        .sections()
        .last()
        .map_or(0, |(_, section)| offset(section.bytes().as_ptr_range().end));
    let sections = container
        .sections()
        .map(|(name, it)| (Some(name.to_owned()), offset(it.bytes().as_ptr())));
    Ok(sections
        .chain([(None, end.next_multiple_of(ALIGNMENT).min(frame.len()))])
        .collect())
}
