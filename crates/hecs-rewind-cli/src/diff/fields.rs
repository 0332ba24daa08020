//! Finds the fields in which two values differ.

use std::collections::BTreeMap;

use hecs_rewind_format::values::Value;
use serde::Serialize;

use crate::json;

#[derive(Serialize)]
pub struct Field {
    /// As in `inventory.items[2]`.
    pub field: String,
    change: &'static str,
    #[serde(serialize_with = "json::optional")]
    pub before: Option<Value>,
    #[serde(serialize_with = "json::optional")]
    pub after: Option<Value>,
}

impl Field {
    pub fn new(field: &str, before: Option<Value>, after: Option<Value>) -> Self {
        let change = match (&before, &after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        Self {
            field: field.to_owned(),
            change,
            before,
            after,
        }
    }
}

/// Floats are compared by their bits, and the entries of a map by their keys.
pub fn compare(name: &mut String, sides: [Option<&Value>; 2], found: &mut dyn FnMut(Field)) {
    let mut within = |step: &str, sides| {
        let len = name.len();
        name.push_str(step);
        compare(name, sides, found);
        name.truncate(len);
    };
    let is_same = match sides {
        [Some(Value::Option(Some(a))), Some(Value::Option(Some(b)))] => {
            return within("", [Some(a), Some(b)]);
        }
        [
            Some(Value::Variant(first, a)),
            Some(Value::Variant(second, b)),
        ] if first == second => {
            return within(&format!(".{first}"), [Some(a), Some(b)]);
        }
        [Some(Value::List(a)), Some(Value::List(b))] => {
            return (0..a.len().max(b.len()))
                .for_each(|at| within(&format!("[{at}]"), [a.get(at), b.get(at)]));
        }
        [Some(Value::Struct(a)), Some(Value::Struct(b))] => {
            let pairs = paired([a, b].map(|fields| {
                fields
                    .iter()
                    .map(|(name, value)| (format!(".{name}"), value))
            }));
            return pairs
                .into_iter()
                .for_each(|(step, sides)| within(&step, sides));
        }
        [Some(Value::Map(a)), Some(Value::Map(b))] => {
            let pairs = paired([a, b].map(|entries| {
                entries
                    .iter()
                    .map(|(key, value)| (format!("[{key}]"), value))
            }));
            return pairs
                .into_iter()
                .for_each(|(step, sides)| within(&step, sides));
        }
        [Some(Value::F32(a)), Some(Value::F32(b))] => a.to_bits() == b.to_bits(),
        [Some(Value::F64(a)), Some(Value::F64(b))] => a.to_bits() == b.to_bits(),
        [a, b] => a == b,
    };
    if !is_same {
        found(Field::new(name, sides[0].cloned(), sides[1].cloned()));
    }
}

fn paired<'a>(
    sides: [impl Iterator<Item = (String, &'a Value)>; 2],
) -> BTreeMap<String, [Option<&'a Value>; 2]> {
    let mut pairs: BTreeMap<_, [Option<&Value>; 2]> = BTreeMap::new();
    for (side, values) in sides.into_iter().enumerate() {
        values.for_each(|(step, value)| pairs.entry(step).or_default()[side] = Some(value));
    }
    pairs
}
