//! Checks the groups of a replay, and rebuilds any frame from the start of its group.

use std::ops::Range;

use super::patch;
use super::{COUNT, LONGEST_GROUP, group_section, longest_frame};
use crate::error::ensure;
use crate::limits::within;
use crate::primitive::{self, Width};
use crate::{Archive, FormatError, Limits};

/// A checked copy of a replay's sections, from which any frame can be rebuilt.
pub struct Reader {
    groups: Vec<Group>,
    frames: usize,
    limits: Limits,
    /// The frame that `bytes` holds.
    current: Option<usize>,
    bytes: Vec<u8>,
    /// Working memory for patches that cannot be applied in place.
    spare: Vec<u8>,
}

/// A frame that is stored whole, and those that follow from it.
struct Group {
    /// The number of its first frame in the replay.
    first: usize,
    /// Its records, one for each frame.
    bytes: Vec<u8>,
}

/// What a group stores for one frame.
struct Record {
    epoch: u64,
    /// Where the patch lies in the group. The next record starts at its end.
    patch: Range<usize>,
}

/// Reads the record that starts at `at`. Returns `None` if it is cut short.
fn read_record(group: &[u8], at: usize) -> Option<Record> {
    let mut rest = &group[at..];
    let epoch = primitive::read(&mut rest, Width::Varint).ok()?;
    let len: usize = primitive::read(&mut rest, Width::Varint).ok()?;
    let start = group.len() - rest.len();
    (len <= rest.len()).then(|| Record {
        epoch,
        patch: start..start + len,
    })
}

/// Says which frame an error is about.
fn in_frame(frame: usize, cause: FormatError) -> FormatError {
    FormatError::InFrame {
        frame,
        cause: Box::new(cause),
    }
}

impl Reader {
    /// Checks that every patch can be applied, within the limits that the archive was opened with. That takes time in
    /// proportion to the file, since no frame is built.
    ///
    /// # Errors
    /// [`FormatError::NoReplay`], [`FormatError::Invalid`] or [`FormatError::InFrame`].
    pub fn open(archive: &Archive<'_>) -> Result<Self, FormatError> {
        let section = |name: &str| {
            archive
                .container()
                .section(name)
                .map(|section| section.bytes())
        };
        let count = <[u8; 8]>::try_from(section(COUNT).ok_or(FormatError::NoReplay)?);
        let count = u64::from_le_bytes(
            count.map_err(|_| FormatError::invalid("its count of frames is malformed"))?,
        );
        let mut groups = Vec::new();
        let mut frames = 0;
        // The groups are numbered from 0, and end at the first number that has no section.
        while let Some(bytes) = section(&group_section(groups.len())) {
            let first = frames;
            frames += check_group(bytes, first, &archive.limits)?;
            groups.push(Group {
                first,
                bytes: bytes.to_vec(),
            });
        }
        if frames as u64 != count {
            return Err(FormatError::invalid(format!(
                "its replay should have {count} frames, and has {frames}"
            )));
        }
        ensure(frames > 0, "its replay has no frames")?;
        Ok(Self {
            groups,
            frames,
            limits: archive.limits,
            current: None,
            bytes: Vec::new(),
            spare: Vec::new(),
        })
    }

    /// How many frames there are.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// Rebuilds a frame and opens it as any save. Gives its [epoch](super::Writer::push) too.
    ///
    /// # Errors
    /// [`FormatError::NoSuchFrame`], or [`FormatError::InFrame`] with any error of [`Archive::open_nested`].
    pub fn frame(&mut self, frame: usize) -> Result<(Archive<'_>, u64), FormatError> {
        const CHECKED: &str = "`open` checked the group";
        if frame >= self.frames {
            return Err(FormatError::NoSuchFrame {
                frame,
                frames: self.frames,
            });
        }
        let group = &self.groups[self.groups.partition_point(|group| group.first <= frame) - 1];
        // If `bytes` holds this frame or an earlier one of its group, only the patches after that one are applied.
        let held = self
            .current
            .filter(|current| (group.first..=frame).contains(current));
        let mut end = 0;
        let mut epoch = 0;
        // A group has no table of its records, so they are read from its start even if their patches are not needed.
        for at in group.first..=frame {
            let record = read_record(&group.bytes, end).expect(CHECKED);
            end = record.patch.end;
            epoch = record.epoch;
            if held.is_none_or(|held| held < at) {
                let patch = &group.bytes[record.patch];
                let outline = patch::check(patch, self.bytes.len()).expect(CHECKED);
                patch::apply(patch, outline, &mut self.bytes, &mut self.spare);
            }
        }
        self.current = Some(frame);
        let archive = Archive::open_nested(&self.bytes, &self.limits)
            .map_err(|cause| in_frame(frame, cause))?;
        Ok((archive, epoch))
    }
}

/// Checks each record of a group that starts with the frame `first`. Returns how many frames it has.
fn check_group(group: &[u8], first: usize, limits: &Limits) -> Result<usize, FormatError> {
    let mut frames = 0;
    // Where the last record ended, and the length of the frame that it makes.
    let mut end = 0;
    let mut len = 0;
    // A group has at least one frame, so an empty one fails as cut short.
    while frames == 0 || end < group.len() {
        let mut check = || {
            ensure(
                frames < LONGEST_GROUP,
                "it is too far from a frame that is stored whole",
            )?;
            let Record { patch, .. } = read_record(group, end)
                .ok_or_else(|| FormatError::invalid("its record is cut short"))?;
            end = patch.end;
            len = patch::check(&group[patch], len)
                .map_err(FormatError::invalid)?
                .len;
            within("file_bytes", len as u64, limits.file_bytes)?;
            ensure(
                len <= longest_frame(end),
                "its patch makes far more bytes than the replay holds",
            )
        };
        check().map_err(|cause| in_frame(first + frames, cause))?;
        frames += 1;
    }
    Ok(frames)
}
