//! A saved value as plain data, for code that does not have its type. `untyped` reads one from a row.

use std::fmt;
use std::sync::Arc;

use crate::{Escaped, Path};

/// A saved value with its field and variant names, read without the type that wrote it.
///
/// It prints much as the value would in Rust source.
///
/// ```
/// # use hecs_rewind_format::values::Value;
/// let guard = Value::Struct(vec![
///     ("health".into(), Value::Unsigned(80)),
///     ("target".into(), Value::Reference(Some("/0.Level/2.Crate".parse()?))),
/// ]);
/// assert_eq!(guard.to_string(), "{health: 80, target: -> /0.Level/2.Crate}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `()`, or a unit struct.
    Unit,
    /// A truth value.
    Bool(bool),
    /// A signed integer of any width.
    Signed(i128),
    /// An unsigned integer of any width.
    Unsigned(u128),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// A string or a character.
    Text(String),
    /// Bytes that were serialized as such.
    Bytes(Vec<u8>),
    /// An entity, by its path. A dead or unsaved one may have none.
    Reference(Option<Path>),
    /// An optional value.
    Option(Option<Box<Value>>),
    /// A sequence, a set, an array or a tuple.
    List(Vec<Value>),
    /// A map, or a struct with a flattened field.
    Map(Vec<(Value, Value)>),
    /// A struct with named fields. A struct with one unnamed field is shown as that field.
    Struct(Vec<(Arc<str>, Value)>),
    /// An enum's variant and its content, which is [`Value::Unit`] if it has none.
    Variant(Arc<str>, Box<Value>),
}

/// Writes items between brackets, with commas between them.
fn write_list<T>(
    f: &mut fmt::Formatter<'_>,
    open: &str,
    close: &str,
    items: &[T],
    write_item: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (at, item) in items.iter().enumerate() {
        f.write_str(if at == 0 { "" } else { ", " })?;
        write_item(f, item)?;
    }
    f.write_str(close)
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("()"),
            Self::Bool(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::F32(value) => write!(f, "{value:?}"),
            Self::F64(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::Reference(Some(path)) => write!(f, "-> {path}"),
            Self::Reference(None) => f.write_str("-> nothing"),
            Self::Option(Some(value)) => write!(f, "Some({value})"),
            Self::Option(None) => f.write_str("None"),
            Self::List(items) => write_list(f, "[", "]", items, |f, item| item.fmt(f)),
            Self::Map(entries) => write_list(f, "{", "}", entries, |f, (key, value)| {
                write!(f, "{key}: {value}")
            }),
            Self::Struct(fields) => write_list(f, "{", "}", fields, |f, (name, value)| {
                write!(f, "{}: {value}", Escaped(name))
            }),
            Self::Variant(name, content) if matches!(**content, Self::Unit) => Escaped(name).fmt(f),
            Self::Variant(name, content) => write!(f, "{}({content})", Escaped(name)),
        }
    }
}
