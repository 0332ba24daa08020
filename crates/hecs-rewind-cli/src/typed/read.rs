//! JSON as a stored value, if it fits the shapes of its column.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::values::{Content, Shape, Tree, Value};

use super::choose::{Chooser, NAMED};
use super::{Json, References, numbers};

/// Why a value was refused.
pub struct Mismatch {
    /// The way to it from the row, such as `.stock[2]`.
    field: String,
    cause: String,
}

type Read<T> = Result<T, Mismatch>;

impl Mismatch {
    fn new(cause: impl Display) -> Self {
        Self {
            field: String::new(),
            cause: cause.to_string(),
        }
    }

    fn within(mut self, step: impl Display) -> Self {
        self.field = format!("{step}{}", self.field);
        self
    }
}

/// It goes on from the name of the component.
impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.cause)
    }
}

pub struct Reader<'r, 'a> {
    pub places: &'r [Vec<Shape>],
    pub references: &'r mut References<'a>,
    /// Whether it is in a shared value, which cannot hold a reference.
    pub is_in_shared: bool,
}

/// A part of the value that is being replaced.
fn part_of(old: Option<&Tree>, at: usize) -> Option<&Tree> {
    match &old?.content {
        Content::Parts(parts) => parts.get(at),
        _ => None,
    }
}

impl Reader<'_, '_> {
    /// Where the JSON could mean several things, it means what the `old` value has there.
    pub fn value(&mut self, place: u32, json: &Json, old: Option<&Tree>) -> Read<Tree> {
        let places = self.places;
        let shapes = &places[place as usize];
        let (number, route, json) = match named_shape(json)? {
            Some(named) => named,
            None => {
                let as_before = old
                    .map(|old| old.shape)
                    .filter(|&it| Chooser::new(places).fits(&shapes[it as usize], json));
                let number = as_before.or_else(|| Chooser::new(places).shape(place, json));
                (
                    number.ok_or_else(|| {
                        Mismatch::new(Chooser::new(places).complaint(place, json))
                    })?,
                    None,
                    json,
                )
            }
        };
        let shape = shapes.get(number as usize).ok_or_else(wrong_shape)?;
        let content = self.content(shape, route, json, old.filter(|old| old.shape == number))?;
        Ok(Tree {
            shape: number,
            content,
        })
    }

    fn content(
        &mut self,
        shape: &Shape,
        route: Option<Vec<u32>>,
        json: &Json,
        old: Option<&Tree>,
    ) -> Read<Content> {
        let parts = match (shape, json) {
            (&(Shape::Some(inner) | Shape::Newtype(inner)), _) => {
                vec![self.value(inner, json, part_of(old, 0))?]
            }
            (&Shape::Shared(inner, _), _) => {
                let mut reader = Reader {
                    places: self.places,
                    references: self.references,
                    is_in_shared: true,
                };
                vec![reader.value(inner, json, part_of(old, 0))?]
            }
            (&Shape::Struct(first), Json::Object(entries)) => {
                let route = route.or_else(|| Chooser::new(self.places).route(first, json));
                self.fields(first, &route.ok_or_else(wrong_shape)?, entries, old)?
            }
            _ if !Chooser::new(self.places).fits(shape, json) => return Err(wrong_shape()),
            (Shape::Variant(name, inner), _) => {
                let content = self.value(
                    *inner,
                    json.get(name).unwrap_or(&Json::Null),
                    part_of(old, 0),
                );
                vec![content.map_err(|it| it.within(format_args!(".{name}")))?]
            }
            (&Shape::Seq(inner), Json::List(items)) => {
                self.items(std::iter::repeat(inner), items, old)?
            }
            (&Shape::Tuple(first, _), Json::List(items)) => self.items(first.., items, old)?,
            (&Shape::Map(keys, values), _) => self.entries([keys, values], json, old)?,
            (Shape::Unit | Shape::None | Shape::UnitVariant(_), _) => Vec::new(),
            (Shape::Reference, _) => {
                return self
                    .reference(json, old)
                    .map(Content::Reference)
                    .map_err(Mismatch::new);
            }
            _ => return leaf(shape, json).map(Content::Leaf),
        };
        Ok(Content::Parts(parts))
    }

    fn items(
        &mut self,
        places: impl Iterator<Item = u32>,
        items: &[Json],
        old: Option<&Tree>,
    ) -> Read<Vec<Tree>> {
        let items = places.zip(items).enumerate();
        items
            .map(|(at, (place, item))| {
                self.value(place, item, part_of(old, at))
                    .map_err(|it| it.within(format_args!("[{at}]")))
            })
            .collect()
    }

    fn entries(&mut self, places: [u32; 2], map: &Json, old: Option<&Tree>) -> Read<Vec<Tree>> {
        let mut parts = Vec::new();
        let mut add = |key: &Json, value: &Json| {
            for (place, json) in places.into_iter().zip([key, value]) {
                let part = self.value(place, json, part_of(old, parts.len()));
                parts.push(part.map_err(|it| it.within(format_args!("[{}]", key.describe())))?);
            }
            Ok(())
        };
        match map {
            Json::Object(entries) => entries
                .iter()
                .try_for_each(|(key, value)| add(&Json::Text(key.clone()), value))?,
            Json::List(pairs) => pairs.iter().try_for_each(|pair| match pair {
                Json::List(pair) if pair.len() == 2 => add(&pair[0], &pair[1]),
                _ => Err(Mismatch::new(format_args!(
                    "found {}, where a map has [key, value]",
                    pair.describe()
                ))),
            })?,
            _ => return Err(wrong_shape()),
        }
        Ok(parts)
    }

    fn fields(
        &mut self,
        mut place: u32,
        route: &[u32],
        entries: &[(String, Json)],
        old: Option<&Tree>,
    ) -> Read<Vec<Tree>> {
        let places = self.places;
        let mut left: HashMap<&str, &Json> = entries
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        let (mut fields, mut old) = (Vec::new(), old);
        for &number in route {
            match places[place as usize].get(number as usize) {
                Some(Shape::Field(name, value, next)) => {
                    // Once the ways have parted, the old value's fields are at other places.
                    old = old.filter(|_| {
                        part_of(old, fields.len()).is_some_and(|field| field.shape == number)
                    });
                    let value = match left.remove(name.as_str()) {
                        Some(json) => {
                            self.value(*value, json, part_of(part_of(old, fields.len()), 0))
                        }
                        None => Chooser::new(places)
                            .absent(*value)
                            .map(empty)
                            .ok_or_else(|| Mismatch::new("it is missing")),
                    };
                    let value = value.map_err(|it| it.within(format_args!(".{name}")))?;
                    fields.push(Tree {
                        shape: number,
                        content: Content::Parts(vec![value]),
                    });
                    place = *next;
                }
                Some(Shape::End) if left.is_empty() => {
                    fields.push(empty(number));
                    return Ok(fields);
                }
                _ => break,
            }
        }
        Err(wrong_shape())
    }

    fn reference(&mut self, json: &Json, old: Option<&Tree>) -> Result<u32, String> {
        let path = match json.get("reference") {
            _ if self.is_in_shared => {
                return Err("a shared value cannot hold a reference".to_owned());
            }
            Some(Json::Text(path)) => Some(path.parse().map_err(|error| format!("{error}"))?),
            Some(Json::Null) => None,
            _ => return Err("a reference is a path or null".to_owned()),
        };
        let before = old.and_then(|old| match old.content {
            Content::Reference(number) => Some(number),
            _ => None,
        });
        // If the path has been edited, the number beside it is out of date.
        match json
            .get("number")
            .and_then(Json::as_u32)
            .or(before)
            .filter(|&it| self.references.is_number_of(it, &path))
        {
            Some(number) => Ok(number),
            None => self.references.number(path),
        }
    }
}

fn empty(shape: u32) -> Tree {
    Tree {
        shape,
        content: Content::Parts(Vec::new()),
    }
}

fn wrong_shape() -> Mismatch {
    Mismatch::new("the value does not fit its `$shape`; give the value alone")
}

/// The shape's position, the route through a struct's fields, and the value.
type Named<'j> = (u32, Option<Vec<u32>>, &'j Json);

fn named_shape(json: &Json) -> Read<Option<Named<'_>>> {
    if !json.has_keys(&NAMED) {
        return Ok(None);
    }
    let (Some(Json::List(numbers)), Some(value)) = (json.get(NAMED[0]), json.get(NAMED[1])) else {
        return Err(wrong_shape());
    };
    let numbers: Option<Vec<u32>> = numbers.iter().map(Json::as_u32).collect();
    let (shape, route) = numbers
        .as_deref()
        .and_then(<[u32]>::split_first)
        .ok_or_else(wrong_shape)?;
    Ok(Some((*shape, Some(route.to_vec()), value)))
}

fn leaf(shape: &Shape, json: &Json) -> Read<Value> {
    match (shape, json) {
        (Shape::Bool, Json::Bool(value)) => Ok(Value::Bool(*value)),
        (Shape::Char | Shape::Str, Json::Text(text)) => Ok(Value::Text(text.clone())),
        (Shape::Bytes, Json::List(items)) => {
            let byte = |(at, item): (usize, &Json)| {
                let refusal = || {
                    Mismatch::new(format_args!(
                        "found {}, where the save has a byte",
                        item.describe()
                    ))
                };
                item.as_u32()
                    .and_then(|it| u8::try_from(it).ok())
                    .ok_or_else(|| refusal().within(format_args!("[{at}]")))
            };
            items
                .iter()
                .enumerate()
                .map(byte)
                .collect::<Read<_>>()
                .map(Value::Bytes)
        }
        _ => numbers::read(shape, json).ok_or_else(wrong_shape),
    }
}
