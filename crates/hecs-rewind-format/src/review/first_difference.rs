//! Pairs the frames of two files, and finds the first pair that differs.

use ahash::{AHashMap, AHashSet};

use super::compare::{Difference, differences};
use super::{FrameFile, Subject};
use crate::FormatError;
use crate::recording::{Cause, Moment};
use crate::values::Value;

/// The result of comparing two files.
#[derive(Clone, Debug)]
pub struct FirstDifference {
    /// How many frames both have, and agree on, before it.
    pub equal_frames: usize,
    /// The position in each file of the first frame that differs, if one does.
    pub at: Option<[usize; 2]>,
    /// The fields in which that frame differs. It is empty only if no frame does.
    pub differences: Vec<Difference>,
}

/// Frames with the same key are the same moment of play.
fn key(moment: &Moment) -> (u64, u64) {
    (moment.history, moment.number)
}

/// The positions of the frames that led to the last one played, by ascending key. Rolled back and abandoned ones are
/// left out.
fn final_line(moments: &[Moment]) -> Vec<usize> {
    // For each frame that was played, the one that it was played from.
    let mut earlier = vec![None::<usize>; moments.len()];
    // The position of each frame that was played, by its key and checksum.
    let mut played = AHashMap::new();
    // The frame that the game shows, and the one that it last played. They differ after a seek.
    let mut current = None::<usize>;
    let mut last_played = None;
    for (at, moment) in moments.iter().enumerate() {
        let identity = (key(moment), moment.checksum);
        let is_revisited = matches!(moment.cause, Cause::Seek | Cause::Wait);
        // A seek back to a known frame adds nothing, but play goes on from there.
        if let Some(&original) = played.get(&identity).filter(|_| is_revisited) {
            current = Some(original);
            continue;
        }
        // A frame replaces those from its own number on, as the seek before it may not have been stored. A seek to a
        // frame that the file lacks may have changed branches, so no frame of its history is known to lead to it.
        let first_replaced = if is_revisited {
            (moment.history, 0)
        } else {
            key(moment)
        };
        while let Some(replaced) = current.filter(|frame| key(&moments[*frame]) >= first_replaced) {
            current = earlier[replaced];
        }
        earlier[at] = current.replace(at);
        played.insert(identity, at);
        last_played = current;
    }
    let mut line: Vec<usize> =
        std::iter::successors(last_played, |frame| earlier[*frame]).collect();
    line.reverse();
    line
}

/// The position of the frame on a [`final_line`] that has the same key as `wanted`.
fn find(line: &[usize], moments: &[Moment], wanted: &Moment) -> Option<usize> {
    let found = line.binary_search_by_key(&key(wanted), |at| key(&moments[*at]));
    Some(line[found.ok()?])
}

/// The position in `other` of the frame that has the same number as that at `at`, as it was last played there.
pub fn counterpart(file: &FrameFile, at: usize, other: &FrameFile) -> Option<usize> {
    find(
        &final_line(other.moments()),
        other.moments(),
        file.moments().get(at)?,
    )
}

/// The differences between the frame at `at[0]` in `a` and that at `at[1]` in `b`.
fn differences_at(
    a: &mut FrameFile,
    b: &mut FrameFile,
    at: [usize; 2],
) -> Result<Vec<Difference>, FormatError> {
    let frames = [a.frame(at[0])?, b.frame(at[1])?];
    let [ours, theirs] = frames.map(|frame| frame.states);
    // Comparing cells is far quicker than pairing objects by their paths.
    if ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.has_cells_of(b)) {
        return Ok(Vec::new());
    }
    differences(frames)
}

/// The differences among those `found` that explain two unequal checksums.
///
/// Some fields differ without changing a checksum, such as each peer's camera or the order of a hash set. Those
/// `harmless` ones already differed in the last equal frame, and are left out unless nothing else is found.
fn explain_checksums(
    found: Vec<Difference>,
    harmless: &[Difference],
    checksums: [u64; 2],
) -> Vec<Difference> {
    // Elements of a collection count as the collection, since they may shift from frame to frame.
    let whole_field = |difference: &Difference| {
        let before_index = difference.field.split('[').next().unwrap_or_default();
        (difference.subject.path.clone(), before_index.to_owned())
    };
    let harmless: AHashSet<_> = harmless.iter().map(whole_field).collect();
    let (old, new): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|difference| harmless.contains(&whole_field(difference)));
    if !new.is_empty() {
        return new;
    }
    // Nothing new differs, so the checksums themselves are reported, ahead of the old differences.
    let values = checksums.map(|checksum| Some(Value::Text(format!("{checksum:016x}"))));
    let unexplained = Difference {
        subject: Subject::default(),
        field: "rewind:checksum".to_owned(),
        values,
    };
    std::iter::once(unexplained).chain(old).collect()
}

/// Compares the frames that have the same number in both files, each as it was last played: by their checksums if both
/// have one, and otherwise by their values. It lists up to `most` fields, and gives up once `is_wanted` is false.
///
/// # Errors
/// If a frame cannot be read.
pub fn first_difference(
    [a, b]: [&mut FrameFile; 2],
    most: usize,
    is_wanted: impl Fn() -> bool,
) -> Result<FirstDifference, FormatError> {
    let theirs = final_line(b.moments());
    // Each pair is the positions of one moment of play in the two files.
    let pairs = final_line(a.moments())
        .into_iter()
        .filter_map(|at| Some([at, find(&theirs, b.moments(), &a.moments()[at])?]));
    let pairs: Vec<[usize; 2]> = pairs.collect();
    for (equal_frames, &at) in pairs.iter().enumerate().take_while(|_| is_wanted()) {
        let mut differences = match a.moments()[at[0]].checksum.zip(b.moments()[at[1]].checksum) {
            Some((ours, theirs)) if ours == theirs => continue,
            Some(checksums) => {
                // The frame before counted as equal, so whatever differed in it does not explain this checksum.
                let harmless = pairs[..equal_frames]
                    .last()
                    .map(|before| differences_at(a, b, *before))
                    .transpose()?;
                explain_checksums(
                    differences_at(a, b, at)?,
                    &harmless.unwrap_or_default(),
                    checksums.into(),
                )
            }
            None => differences_at(a, b, at)?,
        };
        if !differences.is_empty() {
            differences.truncate(most.max(1));
            return Ok(FirstDifference {
                equal_frames,
                at: Some(at),
                differences,
            });
        }
    }
    Ok(FirstDifference {
        equal_frames: pairs.len(),
        at: None,
        differences: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::Cause::{Record, Seek};
    use super::*;

    #[test]
    fn a_file_that_starts_on_an_abandoned_branch_leaves_that_out() {
        let frames = [
            (7, Record, 100),
            (8, Record, 101),
            (9, Record, 102),
            (8, Seek, 1),
            (9, Record, 2),
        ];
        let moments = frames.map(|(number, cause, checksum)| Moment {
            checksum: Some(checksum),
            ..Moment::new(number, cause)
        });
        assert_eq!(final_line(&moments), [3, 4]);
    }
}
