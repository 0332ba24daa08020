//! Saved values as JSON.

use std::io::{self, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use hecs_rewind_format::Escaped;
use hecs_rewind_format::values::Value;
use serde::{Serialize, Serializer};

/// JSON itself lets some characters through that can steer a terminal.
#[derive(Default)]
struct ForTerminals {
    /// Down to this depth, each entry of an object starts a line.
    broken_depth: usize,
    /// How many objects are open.
    depth: usize,
}

impl serde_json::ser::Formatter for ForTerminals {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        out.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        out.write_all(if is_first { b"" } else { b"," })?;
        match self.depth <= self.broken_depth {
            true => write!(out, "\n{:1$}", "", self.depth * 2),
            false => Ok(()),
        }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for piece in text.split_inclusive(Escaped::escapes) {
            match piece
                .char_indices()
                .next_back()
                .filter(|(_, last)| Escaped::escapes(*last))
            {
                Some((end, last)) => write!(out, "{}\\u{:04x}", &piece[..end], u32::from(last))?,
                None => out.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// On one line.
pub fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_as(out, value, ForTerminals::default())
}

/// With a line for each component of a lossless export.
pub fn write_in_lines(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_as(
        out,
        value,
        ForTerminals {
            broken_depth: 4,
            depth: 0,
        },
    )
}

fn write_as(out: &mut impl Write, value: &impl Serialize, style: ForTerminals) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, style,
    ))?;
    writeln!(out)
}

pub struct Base64<'a>(pub &'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&Base64Display::new(self.0, &STANDARD))
    }
}

struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Unit | Value::Option(None) => out.serialize_unit(),
            Value::Bool(value) => value.serialize(out),
            Value::Signed(value) => value.serialize(out),
            Value::Unsigned(value) => value.serialize(out),
            Value::F32(value) if value.is_finite() => value.serialize(out),
            Value::F64(value) if value.is_finite() => value.serialize(out),
            Value::Text(text) => text.serialize(out),
            Value::Bytes(bytes) => bytes.serialize(out),
            Value::Reference(path) => out.collect_map([("reference", path)]),
            Value::Option(Some(value)) => Json(value).serialize(out),
            Value::List(items) => out.collect_seq(items.iter().map(Json)),
            Value::Map(entries) => {
                let pairs = entries.iter().map(|(key, value)| (Json(key), Json(value)));
                let has_text_keys = entries.iter().all(|(key, _)| matches!(key, Value::Text(_)));
                if has_text_keys {
                    out.collect_map(pairs)
                } else {
                    out.collect_seq(pairs)
                }
            }
            Value::Struct(fields) => {
                out.collect_map(fields.iter().map(|(name, value)| (name, Json(value))))
            }
            Value::Variant(name, content) if **content == Value::Unit => name.serialize(out),
            Value::Variant(name, content) => out.collect_map([(name, Json(content))]),
            // JSON has no number for infinity or NaN.
            other => out.collect_str(other),
        }
    }
}

pub fn optional<S: Serializer>(value: &Option<Value>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(Json).serialize(out)
}

pub fn named<S: Serializer>(values: &[(impl Serialize, Value)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(values.iter().map(|(name, value)| (name, Json(value))))
}
