//! One JSON value, with each number as it was written and the keys of each object in order.

use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// How deeply lists and objects may nest. A saved value has at most 256 levels, and each takes up to three here.
const MOST_NESTING: usize = 800;

/// A JSON value.
pub enum Json {
    Null,
    Bool(bool),
    /// As it was written, since only its shape tells what type to parse it as.
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Parses one value, with nothing after it.
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(text);
        // serde_json's own limit is too low for the deepest saved values. `MOST_NESTING` takes its place.
        parser.disable_recursion_limit();
        let json = Parser {
            numbers: &mut NumberScanner(text),
            depth: 0,
        }
        .deserialize(&mut parser)?;
        parser.end().map(|()| json)
    }

    pub fn object<const N: usize>(entries: [(&str, Json); N]) -> Self {
        Self::Object(
            entries
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
        )
    }

    /// The value of a key, if this is an object.
    pub fn get(&self, key: &str) -> Option<&Json> {
        match self {
            Self::Object(entries) => entries
                .iter()
                .find(|entry| entry.0 == key)
                .map(|entry| &entry.1),
            _ => None,
        }
    }

    /// Whether it is an object with just these keys.
    pub fn has_keys(&self, keys: &[&str]) -> bool {
        matches!(self, Self::Object(entries) if entries.len() == keys.len())
            && keys.iter().all(|key| self.get(key).is_some())
    }

    pub fn as_u32(&self) -> Option<u32> {
        match self {
            Self::Number(number) => number.parse().ok(),
            _ => None,
        }
    }

    /// A few words for a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => format!("{number:.60}"),
            Self::Text(text) => format!("\"{text:.60}\""),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Object(entries) => match &entries[..] {
                [(key, _)] => format!("an object with the key `{key:.60}`"),
                _ => format!("an object with {} keys", entries.len()),
            },
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => value.serialize(out),
            // As a raw value, the number is written with just these digits.
            Self::Number(number) => serde_json::from_str::<&RawValue>(number)
                .map_err(serde::ser::Error::custom)?
                .serialize(out),
            Self::Text(text) => text.serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(entries) => {
                out.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

/// Finds the text of each number, in step with serde_json. It holds the text after the last one found.
///
/// serde_json gives numbers only in 64 bits, which would round a 128-bit integer once and a 32-bit float twice.
struct NumberScanner<'a>(&'a str);

impl<'a> NumberScanner<'a> {
    /// The number that serde_json has just read.
    fn next(&mut self) -> &'a str {
        // Digits within a string are no number.
        let mut is_quoted = false;
        let mut is_escaped = false;
        let start = self.0.bytes().position(|byte| {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            !is_quoted && (byte == b'-' || byte.is_ascii_digit())
        });
        let rest = &self.0[start.unwrap_or(self.0.len())..];
        let end = rest.find(|next: char| !next.is_ascii_digit() && !"+-.eE".contains(next));
        let (number, after) = rest.split_at(end.unwrap_or(rest.len()));
        self.0 = after;
        number
    }
}

/// Builds one [`Json`] value from what serde_json reads.
struct Parser<'n, 'a> {
    numbers: &'n mut NumberScanner<'a>,
    /// How many lists and objects are open around it.
    depth: usize,
}

impl<'a> Parser<'_, 'a> {
    /// A parser for an element of this list or object.
    fn inner<E: Error>(&mut self) -> Result<Parser<'_, 'a>, E> {
        if self.depth == MOST_NESTING {
            return Err(E::custom(format_args!(
                "it nests more than {MOST_NESTING} levels deep"
            )));
        }
        Ok(Parser {
            numbers: self.numbers,
            depth: self.depth + 1,
        })
    }

    fn number<E>(self) -> Result<Json, E> {
        Ok(Json::Number(self.numbers.next().to_owned()))
    }
}

impl<'de> DeserializeSeed<'de> for Parser<'_, '_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Json, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Parser<'_, '_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Json, E> {
        self.number()
    }

    fn visit_u64<E>(self, _: u64) -> Result<Json, E> {
        self.number()
    }

    fn visit_f64<E>(self, _: f64) -> Result<Json, E> {
        self.number()
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut input: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self.inner()?)? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Json, A::Error> {
        let mut entries: Vec<(String, Json)> = Vec::new();
        while let Some(key) = input.next_key()? {
            entries.push((key, input.next_value_seed(self.inner()?)?));
        }
        // serde_json lets a repeated key pass, and one of its values would be lost.
        let mut keys = HashSet::new();
        match entries.iter().find(|(key, _)| !keys.insert(key)) {
            Some((key, _)) => Err(A::Error::custom(format_args!(
                "the key `{key:.60}` stands twice"
            ))),
            None => Ok(Json::Object(entries)),
        }
    }
}
