//! Stores each new frame as a patch on the one before, and decides where a group ends.

use ahash::AHashMap;

use super::diff::{Anchor, diff};
use super::{COUNT, LONGEST_GROUP, group_section, longest_frame, patch};
use crate::container::{ALIGNMENT, Container};
use crate::primitive::{self, Width};
use crate::{FormatError, Limits};

/// A group ends once reaching its last frame writes this many frames' worth of bytes.
const MOST_WORK: usize = 64;

/// Turns one save after another into the sections of a replay.
#[derive(Clone, Default)]
pub struct Writer {
    /// The records of each group.
    groups: Vec<Vec<u8>>,
    /// For each group: how many frames were pushed before it.
    frames_before: Vec<u64>,
    /// How many frames have been pushed, including those that have been dropped since.
    frames_pushed: u64,
    /// The bytes of the newest frame.
    last: Vec<u8>,
    /// Where each section of `last` starts, by name. The directory has no name.
    starts: AHashMap<Option<String>, usize>,
    /// How many frames the newest group has.
    in_group: usize,
    /// How many bytes a reader writes to get from the first frame of that group to `last`.
    work: usize,
}

impl Writer {
    /// Adds a frame, which is an uncompressed save. In frames of one `epoch`, a handle always means the same entity.
    ///
    /// # Errors
    /// Any [`FormatError`] of its container.
    pub fn push(&mut self, frame: Vec<u8>, epoch: u64, limits: &Limits) -> Result<(), FormatError> {
        let starts = section_starts(&frame, limits)?;
        // A section's bytes are first looked for in the last frame's section of the same name.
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
            self.start_group(&frame, epoch);
        }
        self.frames_pushed += 1;
        self.in_group += 1;
        self.last = frame;
        self.starts = starts.into_iter().collect();
        Ok(())
    }

    /// Stores the frame whole, as the first of a new group.
    fn start_group(&mut self, frame: &[u8], epoch: u64) {
        let mut whole = Vec::new();
        patch::write_step(&mut whole, frame, 0, 0);
        write_record(self.groups.push_mut(Vec::new()), epoch, &whole);
        self.frames_before.push(self.frames_pushed);
        self.in_group = 0;
        self.work = 0;
    }

    /// Adds the frame to the newest group as a patch. Returns false if it must start a new group instead.
    fn continue_group(&mut self, frame: &[u8], epoch: u64, anchors: &[Anchor]) -> bool {
        let has_room = self.in_group < LONGEST_GROUP && self.work / MOST_WORK < frame.len();
        let Some(group) = self.groups.last_mut().filter(|_| has_room) else {
            return false;
        };
        let patch = diff(&self.last, frame, anchors);
        // The patch must save something, and the frame must not be longer than a reader allows at this point of the
        // group.
        if patch.len() >= frame.len() || frame.len() > longest_frame(group.len() + patch.len()) {
            return false;
        }
        let in_place = patch::check(&patch, self.last.len()).is_ok_and(|outline| outline.in_place);
        // A reader builds the whole frame anew unless it can patch it in place.
        self.work += if in_place { patch.len() } else { frame.len() };
        write_record(group, epoch, &patch);
        true
    }

    /// How many frames it holds.
    pub fn frames(&self) -> u64 {
        self.frames_pushed - self.frames_before.first().unwrap_or(&self.frames_pushed)
    }

    /// Drops the oldest frames, a group at a time, until the rest take at most `bytes`.
    pub fn shrink_to(&mut self, bytes: u64) {
        while self
            .groups
            .iter()
            .map(|group| group.len() as u64)
            .sum::<u64>()
            > bytes
        {
            self.groups.remove(0);
            self.frames_before.remove(0);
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

/// Appends one frame's record to a group.
fn write_record(group: &mut Vec<u8>, epoch: u64, patch: &[u8]) {
    primitive::write(group, epoch, Width::Varint);
    primitive::write(group, patch.len(), Width::Varint);
    group.extend_from_slice(patch);
}

/// Where each section of an uncompressed save starts, and last the directory.
fn section_starts(
    frame: &[u8],
    limits: &Limits,
) -> Result<Vec<(Option<String>, usize)>, FormatError> {
    let container = Container::open(frame, limits)?;
    // An uncompressed section is a slice of `frame`, so its address gives its position.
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
        .map(|(name, section)| (Some(name.to_owned()), offset(section.bytes().as_ptr())));
    Ok(sections
        .chain([(None, end.next_multiple_of(ALIGNMENT).min(frame.len()))])
        .collect())
}
