//! The fields within a value, named as in `inventory.items[2]`. Each `.items` or `[2]` is one *step* of such a name.

use std::collections::BTreeMap;

use crate::values::Value;

/// The values directly within one, each with the step that leads to it. An option's content counts as the option
/// itself.
pub fn within(value: &Value) -> Box<dyn Iterator<Item = (String, &Value)> + '_> {
    match value {
        Value::Option(Some(content)) => within(content),
        Value::Variant(name, content) if **content != Value::Unit => {
            Box::new([(format!(".{name}"), &**content)].into_iter())
        }
        Value::List(items) => Box::new(
            items
                .iter()
                .enumerate()
                .map(|(at, item)| (format!("[{at}]"), item)),
        ),
        Value::Struct(fields) => Box::new(
            fields
                .iter()
                .map(|(name, value)| (format!(".{name}"), value)),
        ),
        Value::Map(entries) => Box::new(
            entries
                .iter()
                .map(|(key, value)| (format!("[{key}]"), value)),
        ),
        _ => Box::new(std::iter::empty()),
    }
}

/// What is left of a field's name after `start`, if that is a whole step of it.
pub fn after<'a>(name: &'a str, start: &str) -> Option<&'a str> {
    name.strip_prefix(start)
        .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The field that `steps` lead to, such as `.items[2]`.
pub fn find<'a>(value: &'a Value, steps: &str) -> Option<&'a Value> {
    match value {
        _ if steps.is_empty() => Some(value),
        // Lists and structs are searched directly, which spares formatting a step for each of their values.
        Value::List(items) => {
            let (position, rest) = steps.strip_prefix('[')?.split_once(']')?;
            find(items.get(position.parse::<usize>().ok()?)?, rest)
        }
        Value::Struct(fields) => fields
            .iter()
            .find_map(|(name, value)| find(value, after(steps.strip_prefix('.')?, name)?)),
        _ => within(value).find_map(|(step, value)| find(value, after(steps, &step)?)),
    }
}

/// The value as a number, if it is one or a truth value.
pub fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Bool(value) => Some(u8::from(value).into()),
        Value::Signed(number) => Some(number as f64),
        Value::Unsigned(number) => Some(number as f64),
        Value::F32(number) => Some(number.into()),
        Value::F64(number) => Some(number),
        Value::Option(Some(ref content)) => number(content),
        _ => None,
    }
}

/// Whether [`compare`] would find nothing.
pub fn are_same(sides: [Option<&Value>; 2]) -> bool {
    let mut are_same = true;
    compare(&mut String::new(), sides, &mut |_, _| are_same = false);
    are_same
}

/// Calls `found` for each field in which two values differ. `name` is what the names of all fields start with.
///
/// Floats are compared by their bits, and the entries of a map by their keys.
pub fn compare(
    name: &mut String,
    sides: [Option<&Value>; 2],
    found: &mut dyn FnMut(&str, [Option<&Value>; 2]),
) {
    // One buffer holds the name at every depth: each step is appended for its comparison, and then cut off again.
    let mut compare_within = |step: &str, sides| {
        let len = name.len();
        name.push_str(step);
        compare(name, sides, found);
        name.truncate(len);
    };
    let is_same = match sides {
        [Some(Value::Option(Some(a))), Some(Value::Option(Some(b)))] => {
            return compare_within("", [Some(a), Some(b)]);
        }
        [
            Some(Value::Variant(first, a)),
            Some(Value::Variant(second, b)),
        ] if first == second => {
            return compare_within(&format!(".{first}"), [Some(a), Some(b)]);
        }
        [Some(Value::List(a)), Some(Value::List(b))] => {
            for at in 0..a.len().max(b.len()) {
                compare_within(&format!("[{at}]"), [a.get(at), b.get(at)]);
            }
            return;
        }
        [Some(a @ Value::Struct(_)), Some(b @ Value::Struct(_))]
        | [Some(a @ Value::Map(_)), Some(b @ Value::Map(_))] => {
            for (step, sides) in pair_by_step([a, b]) {
                compare_within(&step, sides);
            }
            return;
        }
        [Some(Value::F32(a)), Some(Value::F32(b))] => a.to_bits() == b.to_bits(),
        [Some(Value::F64(a)), Some(Value::F64(b))] => a.to_bits() == b.to_bits(),
        [a, b] => a == b,
    };
    if !is_same {
        found(name, sides);
    }
}

/// Pairs the fields of two structs, or the entries of two maps, in the order of their steps.
fn pair_by_step(sides: [&Value; 2]) -> BTreeMap<String, [Option<&Value>; 2]> {
    let mut pairs: BTreeMap<_, [Option<&Value>; 2]> = BTreeMap::new();
    for (side, container) in sides.into_iter().enumerate() {
        for (step, value) in within(container) {
            pairs.entry(step).or_default()[side] = Some(value);
        }
    }
    pairs
}
