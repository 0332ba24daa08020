//! Where two frames differ.

use ahash::AHashMap;

use super::{Frame, Subject, fields, in_order};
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

/// The differences between two frames: the resources' first, and then in the order of the tree. Last come those
/// in the objects' handles and sibling counters, which a checksum covers too.
///
/// # Errors
/// If a value does not fit its shapes.
pub(super) fn differences(frames: [Frame<'_>; 2]) -> Result<Vec<Difference>, FormatError> {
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
        compare_values(frames, subjects, &mut found)?;
    }
    found.extend(in_bookkeeping(frames, in_both));
    Ok(found)
}

fn in_bookkeeping(frames: [Frame<'_>; 2], objects: Vec<Subject>) -> Vec<Difference> {
    let mut found = Vec::new();
    for subject in objects.into_iter().chain([Subject::default()]) {
        let sides = frames.map(|frame| {
            let (state, id) = frame.locate(&mut subject.of_any_generation())?;
            Some(state.bookkeeping(subject.path.is_some().then_some(id)))
        });
        add_fields_that_differ(&subject, sides, &mut found);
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
            .map_or(Ok(None), |mut it| frames[side].whole(&mut it))
    });
    add_fields_that_differ(&subject, [a?, b?], found);
    Ok(())
}

/// Each side is a struct of all that is compared for the subject.
fn add_fields_that_differ(
    subject: &Subject,
    [a, b]: [Option<Value>; 2],
    found: &mut Vec<Difference>,
) {
    fields::compare(
        &mut String::new(),
        [a.as_ref(), b.as_ref()],
        &mut |field, values| {
            found.push(Difference {
                subject: subject.clone(),
                field: field.strip_prefix('.').unwrap_or(field).to_owned(),
                values: values.map(Option::<&Value>::cloned),
            });
        },
    );
}
