//! Where two files differ.

use ahash::AHashMap;

use super::{Film, Frame, Subject, fields, in_order};
use crate::recording::Cause;
use crate::values::Value;
use crate::{FormatError, Path};

/// One field that two frames disagree on.
#[derive(Clone, Debug)]
pub struct Difference {
    /// Whose it is.
    pub subject: Subject,
    /// As in `inventory.items[2]`. It is empty if only one frame has the subject.
    pub field: String,
    /// What each has there.
    pub values: [Option<Value>; 2],
}

/// The result of comparing two files.
#[derive(Clone, Debug)]
pub struct FirstDifference {
    /// How many frames both have, and agree on, before it.
    pub equal_frames: usize,
    /// The position in each file of the first frame that differs, if one does.
    pub at: Option<[usize; 2]>,
    /// How it does.
    pub differences: Vec<Difference>,
}

/// Up to `most` differences between two frames: the resources' first, and then in the order of the tree. If all values agree,
/// they are those in the objects' handles and sibling counters, which a checksum covers too.
///
/// # Errors
/// If a value does not fit its shapes.
pub fn differences(frames: [Frame<'_>; 2], most: usize) -> Result<Vec<Difference>, FormatError> {
    let mut pairs: AHashMap<Path, [Option<Subject>; 2]> = AHashMap::default();
    for (side, frame) in frames.into_iter().enumerate() {
        frame
            .objects()
            .filter_map(|it| Some((it.path.clone()?, it)))
            .for_each(|(path, it)| pairs.entry(path).or_default()[side] = Some(it));
    }
    let has_same_types = frames[0].parts.len() == frames[1].parts.len()
        && frames[0]
            .parts
            .iter()
            .zip(frames[1].parts)
            .all(|(a, b)| a.has_types_of(b));
    let in_both: Vec<Subject> = pairs
        .values()
        .filter_map(|[a, b]| a.clone().filter(|_| b.is_some()))
        .collect();
    pairs.retain(|_, subjects| !has_same_types || !have_same_bytes(frames, subjects));
    let objects = in_order(pairs.keys())
        .into_iter()
        .filter_map(|(_, path)| pairs.get(&path).cloned());
    let mut found = Vec::new();
    for subjects in [[(); 2].map(|()| Some(Subject::default()))]
        .into_iter()
        .chain(objects)
    {
        if found.len() >= most {
            break;
        }
        compare_values(frames, subjects, &mut found)?;
    }
    if found.is_empty() {
        found = in_bookkeeping(frames, in_both);
    }
    found.truncate(most);
    Ok(found)
}

fn in_bookkeeping(frames: [Frame<'_>; 2], objects: Vec<Subject>) -> Vec<Difference> {
    let mut found = Vec::new();
    for subject in objects.into_iter().chain([Subject::default()]) {
        let [a, b] = frames.map(|frame| {
            let (state, id) = frame.locate(&mut subject.of_any_generation())?;
            Some(state.bookkeeping(subject.path.is_some().then_some(id)))
        });
        fields::compare(
            &mut String::new(),
            [a.as_ref(), b.as_ref()],
            &mut |field, values| {
                found.push(Difference {
                    subject: subject.clone(),
                    field: field.trim_start_matches('.').to_owned(),
                    values: values.map(Option::<&Value>::cloned),
                });
            },
        );
    }
    found.sort_by_cached_key(|it| it.subject.to_string());
    found
}

/// Values with references are never taken for equal here, as the same number can stand for other paths.
fn have_same_bytes(frames: [Frame<'_>; 2], subjects: &mut [Option<Subject>; 2]) -> bool {
    let [Some(a), Some(b)] = subjects else {
        return false;
    };
    let Some(((state, ours), (_, theirs))) = frames[0].rows(a).zip(frames[1].rows(b)) else {
        return false;
    };
    let ours: Vec<_> = ours.collect();
    theirs.eq(ours.iter().copied()) && ours.iter().all(|(column, ..)| !state.may_refer(*column))
}

fn compare_values(
    frames: [Frame<'_>; 2],
    subjects: [Option<Subject>; 2],
    found: &mut Vec<Difference>,
) -> Result<(), FormatError> {
    let subject = subjects
        .iter()
        .flatten()
        .next()
        .cloned()
        .unwrap_or_default();
    let [a, b] = std::array::from_fn(|side| {
        subjects[side]
            .clone()
            .map_or(Ok(None), |mut it| frames[side].values(&mut it))
    });
    let [a, b] = [a?, b?].map(|values| {
        values.map(|it| {
            Value::Struct(
                it.into_iter()
                    .map(|(name, value)| (name.into(), value))
                    .collect(),
            )
        })
    });
    fields::compare(
        &mut String::new(),
        [a.as_ref(), b.as_ref()],
        &mut |field, values| {
            let field = field.strip_prefix('.').unwrap_or(field).to_owned();
            found.push(Difference {
                subject: subject.clone(),
                field,
                values: values.map(Option::<&Value>::cloned),
            });
        },
    );
    Ok(())
}

/// The frames that were not played again, each with how many histories came before it, its number, and its position.
fn settled(film: &Film) -> Vec<((usize, u64), usize)> {
    let (mut frames, mut history) = (Vec::<((usize, u64), usize)>::new(), 0);
    for (at, moment) in film
        .moments()
        .iter()
        .enumerate()
        .filter(|(_, it)| it.cause != Cause::Seek)
    {
        history += usize::from(moment.cause == Cause::Start && at > 0);
        frames.truncate(frames.partition_point(|it| it.0 < (history, moment.number)));
        frames.push(((history, moment.number), at));
    }
    frames
}

/// The position in `other` of the frame that has the same number as that at `at`, as it was last played there.
pub fn counterpart(film: &Film, at: usize, other: &Film) -> Option<usize> {
    let moments = film.moments().get(..=at)?;
    let history = moments[1..]
        .iter()
        .filter(|it| it.cause == Cause::Start)
        .count();
    let theirs = settled(other);
    Some(
        theirs[theirs
            .binary_search_by_key(&(history, moments[at].number), |it| it.0)
            .ok()?]
        .1,
    )
}

/// Compares the frames that have the same number in both files, each as it was last played. So a prediction that was rolled
/// back does not count. It gives up once `is_wanted` is false.
///
/// # Errors
/// If a frame cannot be read.
pub fn first_difference(
    [a, b]: [&mut Film; 2],
    most: usize,
    is_wanted: impl Fn() -> bool,
) -> Result<FirstDifference, FormatError> {
    let (theirs, mut equal_frames) = (settled(b), 0);
    let pairs = settled(a).into_iter().filter_map(|(key, ours)| {
        Some([
            ours,
            theirs[theirs.binary_search_by_key(&key, |it| it.0).ok()?].1,
        ])
    });
    for at in pairs.take_while(|_| is_wanted()) {
        let frames = [a.frame(at[0])?, b.frame(at[1])?];
        let is_equal = frames[0].parts.len() == frames[1].parts.len()
            && frames[0]
                .parts
                .iter()
                .zip(frames[1].parts)
                .all(|(a, b)| a.has_cells_of(b));
        let differences = if is_equal {
            Vec::new()
        } else {
            differences(frames, most)?
        };
        if !differences.is_empty() {
            return Ok(FirstDifference {
                equal_frames,
                at: Some(at),
                differences,
            });
        }
        equal_frames += 1;
    }
    Ok(FirstDifference {
        equal_frames,
        at: None,
        differences: Vec::new(),
    })
}
