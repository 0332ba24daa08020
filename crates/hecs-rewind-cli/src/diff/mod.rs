//! The differences between two saves. Their headers and the order of their objects do not count.

mod fields;

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use self::fields::Field;
use crate::object::{Object, State};
use crate::save::{Done, Save};
use crate::tree;

#[derive(Serialize)]
struct Difference {
    /// An object's path, or the kind and name of anything else.
    subject: String,
    #[serde(flatten)]
    field: Field,
}

#[derive(Default, Serialize)]
pub struct Differences(Vec<Difference>);

/// Unnamed objects are numbered anew in each part of a run.
type Key<'a> = (Path, Option<&'a str>);

fn for_each_object<'a>(save: &'a Save<'_>, mut visit: impl FnMut(Key<'a>, Object<'a>)) -> Done<()> {
    let alive = tree::alive(save);
    for part in save.parts() {
        for object in part.objects()? {
            let object = object?;
            let entry = &object.entry;
            if entry.state != State::Destroyed || !alive.contains(&entry.path) {
                visit((entry.path.clone(), entry.part.filter(|_| entry.state == State::Unnamed)), object);
            }
        }
    }
    Ok(())
}

fn word(text: impl Display) -> Value {
    Value::Variant(text.to_string().into(), Value::Unit.into())
}

impl Differences {
    fn add(&mut self, subject: impl Display, name: &str, values: [Option<&Value>; 2]) {
        let mut found = |field| self.0.push(Difference { subject: subject.to_string(), field });
        fields::compare(&mut name.to_owned(), values, &mut found);
    }

    fn add_named(&mut self, subject: &dyn Display, sides: [&[(&str, Value)]; 2]) {
        let mut pairs: BTreeMap<&str, [Option<&Value>; 2]> = BTreeMap::new();
        for (side, values) in sides.into_iter().enumerate() {
            values.iter().for_each(|(name, value)| pairs.entry(name).or_default()[side] = Some(value));
        }
        pairs.into_iter().for_each(|(name, values)| self.add(subject, name, values));
    }

    fn add_object(&mut self, path: &Path, sides: [Option<&Object<'_>>; 2]) {
        let notes = sides.map(|object| object.map(|it| word(it.entry.notes())));
        self.add(path, "", notes.each_ref().map(Option::as_ref));
        if let [Some(a), Some(b)] = sides.map(|object| object.filter(|it| it.entry.state != State::Destroyed)) {
            self.add(path, "prefab parameters", [a, b].map(|it| it.parameters.as_ref()));
            self.add_named(path, [&a.components, &b.components]);
        }
    }

    fn add_sections(&mut self, saves: [&Save<'_>; 2]) {
        let [a, b]: [BTreeMap<_, _>; 2] = saves.map(|save| save.opaque_sections().collect());
        for name in a.keys().chain(b.keys().filter(|name| !a.contains_key(*name))).filter(|it| a.get(*it) != b.get(*it))
        {
            let [before, after] =
                [&a, &b].map(|side| side.get(name).map(|it| word(format_args!("{} bytes", it.len()))));
            self.0.push(Difference { subject: "section".to_owned(), field: Field::new(name, before, after) });
        }
    }
}

pub fn between(a: &Save<'_>, b: &Save<'_>) -> Done<Differences> {
    let (mut found, mut earlier) = (Differences::default(), HashMap::new());
    for_each_object(a, |key, object| _ = earlier.insert(key, object))?;
    for_each_object(b, |key, object| found.add_object(&key.0, [earlier.remove(&key).as_ref(), Some(&object)]))?;
    earlier.iter().for_each(|(key, object)| found.add_object(&key.0, [Some(object), None]));
    found.0.sort_by(|a, b| a.subject.cmp(&b.subject));
    for role in [Role::Resource, Role::Provider] {
        found.add_named(&role.word(), [&a.top_part().singles(role)?, &b.top_part().singles(role)?]);
    }
    found.add_sections([a, b]);
    Ok(found)
}

impl Display for Differences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Difference { subject, field: Field { field, before, after, .. } } in &self.0 {
            let place =
                fmt::from_fn(|f| write!(f, "{subject}{}{}", if field.is_empty() { "" } else { " " }, Escaped(field)));
            match (before, after) {
                (Some(before), Some(after)) => writeln!(f, "~ {place}: {before} => {after}"),
                (Some(before), None) => writeln!(f, "- {place}: {before}"),
                (None, after) => after.iter().try_for_each(|after| writeln!(f, "+ {place}: {after}")),
            }?;
        }
        Ok(())
    }
}
