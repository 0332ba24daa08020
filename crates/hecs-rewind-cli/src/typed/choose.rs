//! Finds the shape that a JSON value stands for, by its outermost level alone.

use hecs_rewind_format::values::Shape;

use super::{Json, numbers};

/// How many shapes are tried for one value. A file with more could make the work quadratic, and must name the shape.
const MOST_TRIES: u32 = 4096;

/// The keys of a value that gives its shape explicitly.
pub const EXPLICIT_SHAPE_KEYS: [&str; 2] = ["$shape", "$value"];

/// The search for one value's shape. It gives up after `MOST_TRIES`, so each value takes a new one.
pub struct ShapeSearch<'a> {
    places: &'a [Vec<Shape>],
    tries_left: u32,
}

/// The place within a wrapper, such as `Some` or a newtype. JSON shows only the content of those.
pub fn wrapped_place(shape: &Shape) -> Option<u32> {
    match *shape {
        Shape::Some(inner) | Shape::Newtype(inner) | Shape::Shared(inner, _) => Some(inner),
        _ => None,
    }
}

impl<'a> ShapeSearch<'a> {
    pub fn new(places: &'a [Vec<Shape>]) -> Self {
        Self {
            places,
            tries_left: MOST_TRIES,
        }
    }

    /// Uses up one try. Returns false once they have run out.
    fn may_try(&mut self) -> bool {
        self.tries_left = self.tries_left.saturating_sub(1);
        self.tries_left > 0
    }

    /// The position within the place of the first shape that fits.
    pub fn shape(&mut self, place: u32, json: &Json) -> Option<u32> {
        // Wrappers are tried last, so that `null` is `None` sooner than `Some(None)`.
        for is_wrapper in [false, true] {
            for (number, shape) in (0..).zip(&self.places[place as usize]) {
                if !self.may_try() {
                    return None;
                }
                if wrapped_place(shape).is_some() == is_wrapper && self.fits(shape, json) {
                    return Some(number);
                }
            }
        }
        None
    }

    /// Whether the outermost level of the JSON can have this shape.
    pub fn fits(&mut self, shape: &Shape, json: &Json) -> bool {
        if let Some(inner) = wrapped_place(shape) {
            return self.shape(inner, json).is_some();
        }
        match (shape, json) {
            (Shape::Unit | Shape::None, Json::Null)
            | (Shape::Bool, Json::Bool(_))
            | (Shape::Str, Json::Text(_))
            | (Shape::Seq(_) | Shape::Bytes, Json::List(_))
            | (Shape::Map(..), Json::List(_) | Json::Object(_)) => true,
            (Shape::Char, Json::Text(text)) => text.parse::<char>().is_ok(),
            (Shape::Tuple(_, len), Json::List(items)) => items.len() == *len as usize,
            // `show --json` prints a variant whose content is `()` by its name alone.
            (Shape::UnitVariant(name) | Shape::Variant(name, _), Json::Text(text)) => name == text,
            (Shape::Variant(name, _), Json::Object(_)) => json.has_keys(&[name]),
            (Shape::Reference, _) => {
                json.has_keys(&["reference"]) || json.has_keys(&["reference", "number"])
            }
            (Shape::Struct(first), Json::Object(_)) => self.route(*first, json).is_some(),
            _ => numbers::read(shape, json).is_some(),
        }
    }

    /// The position of each field's shape, and of the end, on a way through a struct that takes all the object's keys.
    pub fn route(&mut self, first: u32, object: &Json) -> Option<Vec<u32>> {
        let Json::Object(entries) = object else {
            return None;
        };
        let mut route = self.route_backwards(first, object, entries.len())?;
        route.reverse();
        Some(route)
    }

    /// The route from `place` on, with its end first. It tries each field that the place offers, and backs out if that
    /// leaves keys over.
    fn route_backwards(&mut self, place: u32, object: &Json, keys_left: usize) -> Option<Vec<u32>> {
        // Looking a key up is part of the work that is bounded.
        if keys_left > MOST_TRIES as usize {
            return None;
        }
        for (number, shape) in (0..).zip(&self.places[place as usize]) {
            if !self.may_try() {
                return None;
            }
            let rest = match shape {
                // A route counts only if it has taken every key.
                Shape::End if keys_left == 0 => Some(Vec::new()),
                Shape::Field(name, _, next) if object.get(name).is_some() => keys_left
                    .checked_sub(1)
                    .and_then(|left| self.route_backwards(*next, object, left)),
                // The object lacks this field, but so did some saved row.
                Shape::Field(_, value, next) if self.absent(*value).is_some() => {
                    self.route_backwards(*next, object, keys_left)
                }
                _ => None,
            };
            if let Some(mut route) = rest {
                route.push(number);
                return Some(route);
            }
        }
        None
    }

    /// The position of the shape of a field that is left out, if the place has one.
    pub fn absent(&self, place: u32) -> Option<u32> {
        let shapes = self.places[place as usize].iter().take(MOST_TRIES as usize);
        (0..)
            .zip(shapes)
            .find(|(_, shape)| **shape == Shape::Absent)
            .map(|(number, _)| number)
    }

    /// Says why no shape of the place fits, and what would.
    pub fn explain_mismatch(&self, place: u32, json: &Json) -> String {
        const MOST_LISTED: usize = 24;
        let mut expected = Vec::new();
        // The content of each wrapper would do as well.
        let mut places = vec![place];
        while let Some(place) = places.pop() {
            for shape in &self.places[place as usize] {
                match (shape, json) {
                    (Shape::Struct(first), Json::Object(entries)) => {
                        return self.explain_field_mismatch(*first, json, entries);
                    }
                    _ => match wrapped_place(shape) {
                        Some(inner) => places.push(inner),
                        None => expected.extend(describe(shape)),
                    },
                }
            }
        }
        let found = json.describe();
        if expected.is_empty() {
            return format!(
                "found {found}, but the save has no value in this place, so it does not say what type goes here"
            );
        }
        let more = if expected.len() > MOST_LISTED {
            " or more"
        } else {
            ""
        };
        expected.truncate(MOST_LISTED);
        format!(
            "found {found}, where the save has {}{more}",
            expected.join(" or ")
        )
    }

    /// Names a field that is unknown or missing. It follows the fields that the object has for as long as it can.
    fn explain_field_mismatch(
        &self,
        mut place: u32,
        object: &Json,
        entries: &[(String, Json)],
    ) -> String {
        let mut known = Vec::new();
        let mut missing = None;
        while known.len() < MOST_TRIES as usize {
            let fields = self.places[place as usize]
                .iter()
                .filter_map(|shape| match shape {
                    Shape::Field(name, value, next) => Some((name.as_str(), *value, *next)),
                    _ => None,
                });
            // Where saved rows go on with different fields, take one that the object has.
            let Some((name, value, next)) = fields
                .take(8)
                .min_by_key(|(name, ..)| object.get(name).is_none())
            else {
                break;
            };
            if object.get(name).is_none() && self.absent(value).is_none() {
                missing.get_or_insert(name);
            }
            known.push(name);
            place = next;
        }
        let unknown = entries
            .iter()
            .find(|(key, _)| !known.contains(&key.as_str()));
        match (unknown, missing) {
            (Some((key, _)), _) => format!(
                "there is no field `{key:.60}`; the fields are {}",
                known.join(", ")
            ),
            (None, Some(name)) => format!("the field `{name}` is missing"),
            (None, None) => "the save has no value with just these fields".to_owned(),
        }
    }
}

/// The JSON that a shape takes, in a few words. A shape that is no value by itself has none.
fn describe(shape: &Shape) -> Option<String> {
    Some(match shape {
        Shape::Bool => "true or false".to_owned(),
        Shape::F32 => "a 32-bit float".to_owned(),
        Shape::F64 => "a 64-bit float".to_owned(),
        Shape::Char => "one character".to_owned(),
        Shape::Str => "text".to_owned(),
        Shape::Bytes => "a list of bytes".to_owned(),
        Shape::Reference => "{\"reference\": PATH}".to_owned(),
        Shape::Unit | Shape::None => "null".to_owned(),
        Shape::Seq(_) => "a list".to_owned(),
        Shape::Map(..) => "a map".to_owned(),
        Shape::Tuple(_, len) => format!("a list of {len}"),
        Shape::UnitVariant(name) => format!("\"{name}\""),
        Shape::Variant(name, _) => format!("{{\"{name}\": ...}}"),
        Shape::Struct(_) => "an object".to_owned(),
        _ => numbers::range(shape)
            .map(|(least, most)| format!("a whole number from {least} to {most}"))?,
    })
}
