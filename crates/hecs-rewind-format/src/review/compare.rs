//! Lists the fields in which two frames differ.

use ahash::AHashMap;

use super::{Frame, Subject, fields, in_order};
use crate::values::Value;
use crate::{FormatError, Path};

/// One field that two frames disagree on.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The object that has the field, or the resources.
    pub subject: Subject,
    /// The field's name, as in `inventory.items[2]`. It is empty if only one frame has the subject.
    pub field: String,
    /// The field's value in each frame, if it has one.
    pub values: [Option<Value>; 2],
}

/// One object as each of two frames has it, if it does.
type SubjectPair = [Option<Subject>; 2];

/// The differences between two frames: the resources' first, and then in the order of the tree. Last come those
/// in the objects' handles and sibling counters, which a checksum covers too.
///
/// # Errors
/// If a value does not fit its shapes.
pub(super) fn differences(frames: [Frame<'_>; 2]) -> Result<Vec<Difference>, FormatError> {
    let mut pairs = pair_by_path(frames);
    let in_both: Vec<Subject> = pairs
        .values()
        .filter_map(|[a, b]| a.clone().filter(|_| b.is_some()))
        .collect();
    // Under the same shapes, an object whose bytes are equal need not be decoded.
    if have_same_types(frames) {
        pairs.retain(|_, subjects| !have_same_bytes(frames, subjects));
    }

    let mut found = Vec::new();
    let resources = [Some(Subject::default()), Some(Subject::default())];
    compare_values(frames, resources, &mut found)?;
    for (_, path) in in_order(pairs.keys()) {
        // The tree also has the ancestors of these paths, which may be equal or gone.
        if let Some(subjects) = pairs.get(&path) {
            compare_values(frames, subjects.clone(), &mut found)?;
        }
    }
    found.extend(bookkeeping_differences(frames, in_both));
    Ok(found)
}

/// The objects of both frames, by their paths.
fn pair_by_path(frames: [Frame<'_>; 2]) -> AHashMap<Path, SubjectPair> {
    let mut pairs: AHashMap<Path, SubjectPair> = AHashMap::default();
    for (side, frame) in frames.into_iter().enumerate() {
        for subject in frame.objects() {
            if let Some(path) = subject.path.clone() {
                pairs.entry(path).or_default()[side] = Some(subject);
            }
        }
    }
    pairs
}

/// Whether two frames have the same columns with the same shapes, state by state.
fn have_same_types(frames: [Frame<'_>; 2]) -> bool {
    let [ours, theirs] = frames.map(|frame| frame.states);
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.has_types_of(b))
}

/// The differences in the handles and sibling counters of these objects, and in the counters of top-level names.
fn bookkeeping_differences(frames: [Frame<'_>; 2], objects: Vec<Subject>) -> Vec<Difference> {
    let mut found = Vec::new();
    for subject in objects.into_iter().chain([Subject::default()]) {
        let sides = frames.map(|frame| {
            // The generation is one of the things that are compared, so it must not decide whether the object is found.
            let (state, id) = frame.locate(&mut subject.of_any_generation())?;
            Some(state.bookkeeping(subject.path.is_some().then_some(id)))
        });
        add_fields_that_differ(&subject, sides, &mut found);
    }
    // The objects came in a hash map's order.
    found.sort_by_cached_key(|difference| difference.subject.to_string());
    found
}

/// Whether both frames have the object, with the same bytes for all its values.
///
/// Values with references are never taken for equal here, as the same number can stand for different paths.
fn have_same_bytes(frames: [Frame<'_>; 2], subjects: &mut SubjectPair) -> bool {
    let [Some(a), Some(b)] = subjects else {
        return false;
    };
    let Some(((state, ours), (_, theirs))) = frames[0].rows(a).zip(frames[1].rows(b)) else {
        return false;
    };
    let ours: Vec<_> = ours.collect();
    theirs.eq(ours.iter().copied()) && ours.iter().all(|row| !state.may_refer(row.column))
}

/// Decodes all values of a subject in both frames, and adds the fields that differ to `found`.
fn compare_values(
    frames: [Frame<'_>; 2],
    subjects: SubjectPair,
    found: &mut Vec<Difference>,
) -> Result<(), FormatError> {
    let subject = subjects
        .iter()
        .flatten()
        .next()
        .cloned()
        .unwrap_or_default();
    let [a, b] = std::array::from_fn(|side| match subjects[side].clone() {
        Some(mut subject) => frames[side].whole(&mut subject),
        None => Ok(None),
    });
    add_fields_that_differ(&subject, [a?, b?], found);
    Ok(())
}

/// Adds the fields in which two values differ to `found`. Each side is a struct of all that is compared for the
/// subject.
fn add_fields_that_differ(
    subject: &Subject,
    sides: [Option<Value>; 2],
    found: &mut Vec<Difference>,
) {
    fields::compare(
        &mut String::new(),
        sides.each_ref().map(Option::as_ref),
        &mut |field, values| {
            found.push(Difference {
                subject: subject.clone(),
                field: field.strip_prefix('.').unwrap_or(field).to_owned(),
                values: values.map(Option::<&Value>::cloned),
            });
        },
    );
}
