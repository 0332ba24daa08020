//! The `diff` command: the differences between two saves. Their headers and the order of their objects do not count.
//!
//! It uses `save`, `object` and `json`, and does no I/O. In each pair here, the earlier save comes first.

pub mod fields;

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path, review};
use serde::Serialize;
use serde::ser::SerializeSeq;

use self::fields::Field;
use crate::failure::Result;
use crate::object::{Entry, Object, State};
use crate::save::Save;

/// One line of the output.
#[derive(Serialize)]
struct Difference<'a> {
    /// An object's path, or the kind and name of anything else.
    subject: &'a str,
    #[serde(flatten)]
    field: Field,
}

/// An object's components, or a save's resources or providers.
type NamedValues<'a> = Vec<(&'a str, Value)>;

/// What `diff` prints.
///
/// It holds the values and not the lines. Each line spells out a path and a field, so all together can dwarf the files,
/// and they are made only as they are printed.
pub struct Differences<'a> {
    /// The objects that differ, in the order of the tree.
    objects: Vec<(Path, ObjectPair<'a>)>,
    /// The resources and the providers, whether they differ or not.
    globals: Vec<(Role, [NamedValues<'a>; 2])>,
    sections: [BTreeMap<&'a str, &'a [u8]>; 2],
}

/// What pairs the objects of two saves: the path, and for an unnamed object also the part. Those are numbered anew in
/// each part of a run.
type ObjectKey<'a> = (Path, Option<&'a str>);

fn for_each_object<'a>(
    save: &'a Save<'_>,
    mut visit: impl FnMut(ObjectKey<'a>, Object<'a>),
) -> Result<()> {
    for object in save.objects() {
        let object = object?;
        let Entry {
            path, state, part, ..
        } = &object.entry;
        let key = (path.clone(), part.filter(|_| *state == State::Unnamed));
        visit(key, object);
    }
    Ok(())
}

/// A value that prints as this text with no quotes, so that a state or a size can be compared as a field is.
fn bare_text(text: impl Display) -> Value {
    Value::Variant(text.to_string().into(), Value::Unit.into())
}

/// Is called for each field that differs.
type OnField<'a> = &'a mut dyn FnMut(Field);

/// Compares the values that have the same name, in the order of their names.
fn compare_named(sides: [&NamedValues<'_>; 2], found: OnField<'_>) {
    let mut pairs: BTreeMap<&str, [Option<&Value>; 2]> = BTreeMap::new();
    for (side, values) in sides.into_iter().enumerate() {
        for (name, value) in values {
            pairs.entry(name).or_default()[side] = Some(value);
        }
    }
    for (name, values) in pairs {
        fields::compare(&mut name.to_owned(), values, found);
    }
}

fn compare_objects(sides: &ObjectPair<'_>, found: OnField<'_>) {
    let sides = sides.each_ref().map(Option::as_ref);
    // An object that only one save has, or whose state or prefab differs, gives a line with no field's name.
    let summaries = sides.map(|side| side.map(|object| bare_text(object.entry.summary())));
    fields::compare(
        &mut String::new(),
        summaries.each_ref().map(Option::as_ref),
        found,
    );
    let living = sides.map(|side| side.filter(|object| object.entry.state != State::Destroyed));
    if let [Some(a), Some(b)] = living {
        fields::compare(
            &mut "prefab parameters".to_owned(),
            [a, b].map(|it| it.parameters.as_ref()),
            found,
        );
        compare_named([&a.components, &b.components], found);
    }
}

/// Compares the sections that hold no values byte for byte, and shows only their sizes.
fn compare_sections(sides: &[BTreeMap<&str, &[u8]>; 2], found: OnField<'_>) {
    let [a, b] = sides;
    let only_in_b = b.keys().filter(|name| !a.contains_key(*name));
    for name in a.keys().chain(only_in_b) {
        if a.get(name) != b.get(name) {
            let [before, after] = [a, b].map(|side| {
                side.get(name)
                    .map(|bytes| bare_text(format_args!("{} bytes", bytes.len())))
            });
            found(Field::new(name, before, after));
        }
    }
}

/// An object as each save has it.
type ObjectPair<'a> = [Option<Object<'a>>; 2];

/// Pairs the objects of two saves, and keeps the pairs that differ, in the order of the tree.
fn differing_objects<'a>(a: &'a Save<'_>, b: &'a Save<'_>) -> Result<Vec<(Path, ObjectPair<'a>)>> {
    let mut changed: HashMap<Path, Vec<ObjectPair<'a>>> = HashMap::new();
    let mut keep_if_different = |path: Path, sides: ObjectPair<'a>| {
        let mut differs = false;
        compare_objects(&sides, &mut |_| differs = true);
        if differs {
            changed.entry(path).or_default().push(sides);
        }
    };
    // Only the earlier save's objects are all held at once. Each of the later one's is dropped if it is the same.
    let mut unpaired = HashMap::new();
    for_each_object(a, |key, object| _ = unpaired.insert(key, object))?;
    for_each_object(b, |key, object| {
        let earlier = unpaired.remove(&key);
        keep_if_different(key.0, [earlier, Some(object)]);
    })?;
    for ((path, _), object) in unpaired {
        keep_if_different(path, [Some(object), None]);
    }

    let mut ordered = Vec::new();
    for (_, path) in review::in_order(changed.keys()) {
        for sides in changed.remove(&path).unwrap_or_default() {
            ordered.push((path.clone(), sides));
        }
    }
    Ok(ordered)
}

/// The differences from the earlier save `a` to the later one `b`.
pub fn between<'a>(a: &'a Save<'_>, b: &'a Save<'_>) -> Result<Differences<'a>> {
    let objects = differing_objects(a, b)?;
    let mut globals = Vec::new();
    for role in [Role::Resource, Role::Provider] {
        let sides = [a.top_part().globals(role)?, b.top_part().globals(role)?];
        globals.push((role, sides));
    }
    Ok(Differences {
        objects,
        globals,
        sections: [a, b].map(|save| save.opaque_sections().collect()),
    })
}

impl Differences<'_> {
    /// Makes each line of the output in turn, until `visit` fails.
    fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(Difference<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut report = |subject: &str, compare: &dyn Fn(OnField<'_>)| {
            let mut error = None;
            compare(&mut |field| {
                // A comparison cannot be stopped, so the fields after an error are passed over.
                if error.is_none() {
                    error = visit(Difference { subject, field }).err();
                }
            });
            error.map_or(Ok(()), Err)
        };
        for (path, sides) in &self.objects {
            report(&path.to_string(), &|found| compare_objects(sides, found))?;
        }
        for (role, sides) in &self.globals {
            report(role.word(), &|found| compare_named(sides.each_ref(), found))?;
        }
        report("section", &|found| compare_sections(&self.sections, found))
    }
}

impl Serialize for Differences<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut list = out.serialize_seq(None)?;
        self.try_for_each(|difference| list.serialize_element(&difference))?;
        list.end()
    }
}

impl Display for Differences<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.try_for_each(|difference| difference.fmt(f))
    }
}

impl Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Field {
            field,
            before,
            after,
            ..
        } = &self.field;
        let gap = if field.is_empty() { "" } else { " " };
        let name = fmt::from_fn(|f| write!(f, "{}{gap}{}", self.subject, Escaped(field)));
        match (before, after) {
            (Some(before), Some(after)) => writeln!(f, "~ {name}: {before} => {after}"),
            (Some(before), None) => writeln!(f, "- {name}: {before}"),
            (None, Some(after)) => writeln!(f, "+ {name}: {after}"),
            (None, None) => Ok(()),
        }
    }
}
