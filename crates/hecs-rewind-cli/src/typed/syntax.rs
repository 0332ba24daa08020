//! One JSON value, with each number as it was written and the keys of each object in order.

use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// How deeply lists and objects may nest. A saved value has at most 256 levels, and each takes up to three here.
const MOST_NESTING: usize = 800;

pub enum Json {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        let json = Parser {
            numbers: &mut Numbers(text),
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

/// The rest of a text, for the sake of its numbers. serde_json gives them only in 64 bits, which would round a 128-bit
/// integer once and a 32-bit float twice.
struct Numbers<'a>(&'a str);

impl<'a> Numbers<'a> {
    /// The number that serde_json has just read.
    fn next(&mut self) -> &'a str {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let start = self.0.bytes().position(|byte| {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            !is_quoted && (byte == b'-' || byte.is_ascii_digit())
        });
        let rest = &self.0[start.unwrap_or(self.0.len())..];
        let end = rest.find(|it: char| !it.is_ascii_digit() && !"+-.eE".contains(it));
        let number;
        (number, self.0) = rest.split_at(end.unwrap_or(rest.len()));
        number
    }
}

struct Parser<'n, 'a> {
    numbers: &'n mut Numbers<'a>,
    depth: usize,
}

impl<'a> Parser<'_, 'a> {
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
        let mut keys = HashSet::new();
        match entries.iter().find(|(key, _)| !keys.insert(key)) {
            Some((key, _)) => Err(A::Error::custom(format_args!(
                "the key `{key:.60}` stands twice"
            ))),
            None => Ok(Json::Object(entries)),
        }
    }
}
