//! The differences between two saves. Their headers and the order of their objects do not count.

pub mod fields;

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path, review};
use serde::Serialize;
use serde::ser::SerializeSeq;

use self::fields::Field;
use crate::object::{Entry, Object, State};
use crate::save::{Done, Save};

#[derive(Serialize)]
struct Difference<'a> {
    /// An object's path, or the kind and name of anything else.
    subject: &'a str,
    #[serde(flatten)]
    field: Field,
}

type Named<'a> = Vec<(&'a str, Value)>;

/// Each line spells out a path and a field, so all together can dwarf the files. They are made as they are printed.
pub struct Differences<'a> {
    /// Those that differ, in the order of the tree.
    objects: Vec<(Path, [Option<Object<'a>>; 2])>,
    singles: Vec<(Role, [Named<'a>; 2])>,
    sections: [BTreeMap<&'a str, &'a [u8]>; 2],
}

/// Unnamed objects are numbered anew in each part of a run.
type Key<'a> = (Path, Option<&'a str>);

fn for_each_object<'a>(save: &'a Save<'_>, mut visit: impl FnMut(Key<'a>, Object<'a>)) -> Done<()> {
    for object in save.objects() {
        let object = object?;
        let Entry {
            path, state, part, ..
        } = &object.entry;
        visit(
            (path.clone(), part.filter(|_| *state == State::Unnamed)),
            object,
        );
    }
    Ok(())
}

fn word(text: impl Display) -> Value {
    Value::Variant(text.to_string().into(), Value::Unit.into())
}

type Found<'a> = &'a mut dyn FnMut(Field);

fn compare_named(sides: [&Named<'_>; 2], found: Found<'_>) {
    let mut pairs: BTreeMap<&str, [Option<&Value>; 2]> = BTreeMap::new();
    for (side, values) in sides.into_iter().enumerate() {
        values
            .iter()
            .for_each(|(name, value)| pairs.entry(name).or_default()[side] = Some(value));
    }
    pairs
        .into_iter()
        .for_each(|(name, values)| fields::compare(&mut name.to_owned(), values, found));
}

fn compare_objects(sides: &[Option<Object<'_>>; 2], found: Found<'_>) {
    let sides = sides.each_ref().map(Option::as_ref);
    let notes = sides.map(|object| object.map(|it| word(it.entry.notes())));
    fields::compare(
        &mut String::new(),
        notes.each_ref().map(Option::as_ref),
        found,
    );
    if let [Some(a), Some(b)] =
        sides.map(|object| object.filter(|it| it.entry.state != State::Destroyed))
    {
        fields::compare(
            &mut "prefab parameters".to_owned(),
            [a, b].map(|it| it.parameters.as_ref()),
            found,
        );
        compare_named([&a.components, &b.components], found);
    }
}

fn compare_sections([a, b]: &[BTreeMap<&str, &[u8]>; 2], found: Found<'_>) {
    for name in a
        .keys()
        .chain(b.keys().filter(|name| !a.contains_key(*name)))
        .filter(|it| a.get(*it) != b.get(*it))
    {
        let [before, after] = [a, b].map(|side| {
            side.get(name)
                .map(|it| word(format_args!("{} bytes", it.len())))
        });
        found(Field::new(name, before, after));
    }
}

pub fn between<'a>(a: &'a Save<'_>, b: &'a Save<'_>) -> Done<Differences<'a>> {
    let (mut earlier, mut changed) = (HashMap::new(), HashMap::<Path, Vec<_>>::new());
    let mut note = |(path, _): Key<'a>, sides| {
        let mut differs = false;
        compare_objects(&sides, &mut |_| differs = true);
        if differs {
            changed.entry(path).or_default().push(sides);
        }
    };
    for_each_object(a, |key, object| _ = earlier.insert(key, object))?;
    for_each_object(b, |key, object| {
        note(key.clone(), [earlier.remove(&key), Some(object)])
    })?;
    earlier
        .into_iter()
        .for_each(|(key, object)| note(key, [Some(object), None]));
    let mut objects = Vec::new();
    for (_, path) in review::in_order(changed.keys()) {
        objects.extend(
            changed
                .remove(&path)
                .into_iter()
                .flatten()
                .map(|sides| (path.clone(), sides)),
        );
    }
    let singles = |role| {
        Ok((
            role,
            [a.top_part().singles(role)?, b.top_part().singles(role)?],
        ))
    };
    let singles = [Role::Resource, Role::Provider]
        .into_iter()
        .map(singles)
        .collect::<Done<_>>()?;
    Ok(Differences {
        objects,
        singles,
        sections: [a, b].map(|save| save.opaque_sections().collect()),
    })
}

impl Differences<'_> {
    fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(Difference<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut under = |subject: &str, compare: &dyn Fn(Found<'_>)| {
            let mut error = None;
            compare(&mut |field| {
                error = error
                    .take()
                    .or_else(|| visit(Difference { subject, field }).err())
            });
            error.map_or(Ok(()), Err)
        };
        for (path, sides) in &self.objects {
            under(&path.to_string(), &|found| compare_objects(sides, found))?;
        }
        for (role, sides) in &self.singles {
            under(role.word(), &|found| compare_named(sides.each_ref(), found))?;
        }
        under("section", &|found| compare_sections(&self.sections, found))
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
        self.try_for_each(
            |Difference {
                 subject,
                 field:
                     Field {
                         field,
                         before,
                         after,
                         ..
                     },
             }| {
                let place = fmt::from_fn(|f| {
                    write!(
                        f,
                        "{subject}{}{}",
                        if field.is_empty() { "" } else { " " },
                        Escaped(&field)
                    )
                });
                match (before, after) {
                    (Some(before), Some(after)) => writeln!(f, "~ {place}: {before} => {after}"),
                    (Some(before), None) => writeln!(f, "- {place}: {before}"),
                    (None, after) => after
                        .iter()
                        .try_for_each(|after| writeln!(f, "+ {place}: {after}")),
                }
            },
        )
    }
}
