//! Writes JSON that is safe to show in a terminal, and gives saved values their JSON form.
//!
//! That form is for reading, and loses some detail; `typed` has the one that can be read back. This module uses no
//! other, and writes only to the stream that it is given.

use std::io::{self, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use hecs_rewind_format::Escaped;
use hecs_rewind_format::values::Value;
use serde::{Serialize, Serializer};

/// A formatter that also escapes the characters which JSON allows, but which can steer a terminal.
#[derive(Default)]
struct TerminalSafe {
    /// Down to this depth, each entry of an object starts a line.
    line_break_depth: usize,
    /// How many objects are open.
    depth: usize,
}

impl serde_json::ser::Formatter for TerminalSafe {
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
        if self.depth <= self.line_break_depth {
            write!(out, "\n{:1$}", "", self.depth * 2)?;
        }
        Ok(())
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        // Each chunk ends in a character to escape, except perhaps the last.
        for chunk in text.split_inclusive(Escaped::escapes) {
            match chunk
                .char_indices()
                .next_back()
                .filter(|(_, last)| Escaped::escapes(*last))
            {
                Some((end, last)) => write!(out, "{}\\u{:04x}", &chunk[..end], u32::from(last))?,
                None => out.write_all(chunk.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// Writes a value on one line.
pub fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_as(out, value, TerminalSafe::default())
}

/// Writes a lossless export with a line for each component.
pub fn write_in_lines(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_as(
        out,
        value,
        TerminalSafe {
            // The objects that are open at a component: the export, a part, an object and its components.
            line_break_depth: 4,
            depth: 0,
        },
    )
}

fn write_as(out: &mut impl Write, value: &impl Serialize, style: TerminalSafe) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, style,
    ))?;
    writeln!(out)
}

/// Serializes bytes as Base64 text.
pub struct Base64<'a>(pub &'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&Base64Display::new(self.0, &STANDARD))
    }
}

/// Serializes a saved value in the form that `show --json` prints.
struct ValueAsJson<'a>(&'a Value);

impl Serialize for ValueAsJson<'_> {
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
            Value::Option(Some(value)) => ValueAsJson(value).serialize(out),
            Value::List(items) => out.collect_seq(items.iter().map(ValueAsJson)),
            Value::Map(entries) => {
                let pairs = entries
                    .iter()
                    .map(|(key, value)| (ValueAsJson(key), ValueAsJson(value)));
                // JSON's keys are text, so any other map becomes a list of pairs.
                let has_text_keys = entries.iter().all(|(key, _)| matches!(key, Value::Text(_)));
                if has_text_keys {
                    out.collect_map(pairs)
                } else {
                    out.collect_seq(pairs)
                }
            }
            Value::Struct(fields) => out.collect_map(
                fields
                    .iter()
                    .map(|(name, value)| (name, ValueAsJson(value))),
            ),
            Value::Variant(name, content) if **content == Value::Unit => name.serialize(out),
            Value::Variant(name, content) => out.collect_map([(name, ValueAsJson(content))]),
            // JSON has no number for infinity or NaN.
            other => out.collect_str(other),
        }
    }
}

/// For `#[serde(serialize_with)]`: a value, or `null`.
pub fn optional<S: Serializer>(value: &Option<Value>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ValueAsJson).serialize(out)
}

/// For `#[serde(serialize_with)]`: names and values as one object.
pub fn named<S: Serializer>(values: &[(impl Serialize, Value)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(
        values
            .iter()
            .map(|(name, value)| (name, ValueAsJson(value))),
    )
}
