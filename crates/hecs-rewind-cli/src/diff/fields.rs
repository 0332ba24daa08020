//! Finds the fields in which two values differ.

use hecs_rewind_format::review;
use hecs_rewind_format::values::Value;
use serde::Serialize;

use crate::json;

/// One field that two saves disagree on.
#[derive(Serialize)]
pub struct Field {
    /// As in `inventory.items[2]`.
    pub field: String,
    /// `added`, `removed` or `changed`.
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

/// Calls `found` for each field that differs between the earlier and the later side. `name` starts the name of each.
pub fn compare(name: &mut String, sides: [Option<&Value>; 2], found: &mut dyn FnMut(Field)) {
    review::fields::compare(name, sides, &mut |name, [before, after]| {
        found(Field::new(name, before.cloned(), after.cloned()))
    });
}
