//! JSON as a stored value, if it fits the shapes of its column.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::values::{Content, Shape, Tree, Value};

use super::choose::{EXPLICIT_SHAPE_KEYS, ShapeSearch};
use super::{Json, References, numbers};

/// Why a value was refused.
pub struct Mismatch {
    /// The way to it from the row, such as `.stock[2]`.
    field: String,
    cause: String,
}

impl Mismatch {
    fn new(cause: impl Display) -> Self {
        Self {
            field: String::new(),
            cause: cause.to_string(),
        }
    }

    /// Adds a step to the front of the way, as the error passes out of a field or an element.
    fn within(mut self, step: impl Display) -> Self {
        self.field = format!("{step}{}", self.field);
        self
    }
}

/// The text is meant to follow the name of the component.
impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.cause)
    }
}

/// Turns JSON into the values of one column.
pub struct Reader<'r, 'a> {
    /// The column's shapes.
    places: &'r [Vec<Shape>],
    references: &'r mut References<'a>,
    /// Whether it is in a shared value, which cannot hold a reference.
    is_in_shared: bool,
}

/// One of the values within the value that is being replaced.
fn child_of(old: Option<&Tree>, at: usize) -> Option<&Tree> {
    match &old?.content {
        Content::Parts(children) => children.get(at),
        _ => None,
    }
}

impl<'r, 'a> Reader<'r, 'a> {
    /// Reads one row of a column that has these shapes. Where the JSON could mean several things, it means what the `old` row
    /// has there.
    pub fn row(
        places: &'r [Vec<Shape>],
        references: &'r mut References<'a>,
        json: &Json,
        old: Option<&Tree>,
    ) -> Result<Tree, Mismatch> {
        let mut reader = Self {
            places,
            references,
            is_in_shared: false,
        };
        reader.value(0, json, old)
    }

    /// Reads the value at one place.
    fn value(&mut self, place: u32, json: &Json, old: Option<&Tree>) -> Result<Tree, Mismatch> {
        let ChosenShape {
            number,
            route,
            json,
        } = match explicit_shape(json)? {
            Some(explicit) => explicit,
            None => ChosenShape {
                number: self.infer_shape(place, json, old)?,
                route: None,
                json,
            },
        };
        let places = self.places;
        let shape = places[place as usize]
            .get(number as usize)
            .ok_or_else(wrong_shape)?;
        // Under another shape, the old value's content lies at other places.
        let old = old.filter(|old| old.shape == number);
        let content = self.content(shape, route, json, old)?;
        Ok(Tree {
            shape: number,
            content,
        })
    }

    /// The old value's shape if the JSON fits that, and otherwise the first that it fits.
    fn infer_shape(&self, place: u32, json: &Json, old: Option<&Tree>) -> Result<u32, Mismatch> {
        let search = || ShapeSearch::new(self.places);
        let shapes = &self.places[place as usize];
        if let Some(old) = old
            && search().fits(&shapes[old.shape as usize], json)
        {
            return Ok(old.shape);
        }
        search()
            .shape(place, json)
            .ok_or_else(|| Mismatch::new(search().explain_mismatch(place, json)))
    }

    /// Reads what a value of this shape holds. A struct with no explicit `route` gets the first that fits.
    fn content(
        &mut self,
        shape: &Shape,
        route: Option<Vec<u32>>,
        json: &Json,
        old: Option<&Tree>,
    ) -> Result<Content, Mismatch> {
        let children = match (shape, json) {
            // JSON does not show a wrapper, so the same JSON is its content.
            (&(Shape::Some(inner) | Shape::Newtype(inner)), _) => {
                vec![self.value(inner, json, child_of(old, 0))?]
            }
            (&Shape::Shared(inner, _), _) => {
                let mut reader = Reader {
                    places: self.places,
                    references: self.references,
                    is_in_shared: true,
                };
                vec![reader.value(inner, json, child_of(old, 0))?]
            }
            (&Shape::Struct(first), Json::Object(entries)) => {
                let route = route.or_else(|| ShapeSearch::new(self.places).route(first, json));
                self.fields(first, &route.ok_or_else(wrong_shape)?, entries, old)?
            }
            // An explicit shape has not been checked yet.
            _ if !ShapeSearch::new(self.places).fits(shape, json) => return Err(wrong_shape()),
            (Shape::Variant(name, inner), _) => {
                // A variant that is given by its name alone has `null` for its content.
                let content = self.value(
                    *inner,
                    json.get(name).unwrap_or(&Json::Null),
                    child_of(old, 0),
                );
                vec![content.map_err(|mismatch| mismatch.within(format_args!(".{name}")))?]
            }
            (&Shape::Seq(inner), Json::List(items)) => {
                self.items(std::iter::repeat(inner), items, old)?
            }
            (&Shape::Tuple(first, len), Json::List(items)) => {
                self.items(first..first + len, items, old)?
            }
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
        Ok(Content::Parts(children))
    }

    /// Reads the elements of a list or a tuple, each at its place.
    fn items(
        &mut self,
        places: impl Iterator<Item = u32>,
        items: &[Json],
        old: Option<&Tree>,
    ) -> Result<Vec<Tree>, Mismatch> {
        let items = places.zip(items).enumerate();
        items
            .map(|(at, (place, item))| {
                self.value(place, item, child_of(old, at))
                    .map_err(|mismatch| mismatch.within(format_args!("[{at}]")))
            })
            .collect()
    }

    /// Reads a map, from an object or a list of pairs, as keys and values in turn. `places` has the place of each.
    fn entries(
        &mut self,
        places: [u32; 2],
        map: &Json,
        old: Option<&Tree>,
    ) -> Result<Vec<Tree>, Mismatch> {
        let mut children = Vec::new();
        let mut add =
            |key: &Json, value: &Json| {
                for (place, json) in places.into_iter().zip([key, value]) {
                    let child = self.value(place, json, child_of(old, children.len()));
                    children.push(child.map_err(|mismatch| {
                        mismatch.within(format_args!("[{}]", key.describe()))
                    })?);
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
        Ok(children)
    }

    /// Reads a struct along a route. `place` is that of its first field.
    fn fields(
        &mut self,
        mut place: u32,
        route: &[u32],
        entries: &[(String, Json)],
        mut old: Option<&Tree>,
    ) -> Result<Vec<Tree>, Mismatch> {
        let places = self.places;
        let mut unread: HashMap<&str, &Json> = entries
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        let mut fields = Vec::new();
        for &number in route {
            match places[place as usize].get(number as usize) {
                Some(Shape::Field(name, value, next)) => {
                    // Once its route differs from this one, the old value's fields are at other places.
                    old = old.filter(|_| {
                        child_of(old, fields.len()).is_some_and(|field| field.shape == number)
                    });
                    let value = match unread.remove(name.as_str()) {
                        Some(json) => {
                            self.value(*value, json, child_of(child_of(old, fields.len()), 0))
                        }
                        // A key may be left out only if some saved row skipped that field.
                        None => ShapeSearch::new(places)
                            .absent(*value)
                            .map(empty)
                            .ok_or_else(|| Mismatch::new("it is missing")),
                    };
                    let value =
                        value.map_err(|mismatch| mismatch.within(format_args!(".{name}")))?;
                    fields.push(Tree {
                        shape: number,
                        content: Content::Parts(vec![value]),
                    });
                    place = *next;
                }
                Some(Shape::End) if unread.is_empty() => {
                    fields.push(empty(number));
                    return Ok(fields);
                }
                _ => break,
            }
        }
        Err(wrong_shape())
    }

    /// Reads a reference as its stored number. The path decides, and a number only tells apart the targets that share
    /// one.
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
        let given = json.get("number").and_then(Json::as_u32).or(before);
        match given.filter(|&number| self.references.is_number_of(number, &path)) {
            Some(number) => Ok(number),
            None => self.references.number(path),
        }
    }
}

/// A value that holds nothing, such as the end of a struct.
fn empty(shape: u32) -> Tree {
    Tree {
        shape,
        content: Content::Parts(Vec::new()),
    }
}

fn wrong_shape() -> Mismatch {
    Mismatch::new("the value does not fit its `$shape`; give the value alone")
}

/// A value with the shape that it is to be read as.
struct ChosenShape<'j> {
    /// The shape's position within its place.
    number: u32,
    /// The route through a struct's fields, if the JSON gave it.
    route: Option<Vec<u32>>,
    json: &'j Json,
}

/// Unpacks `{"$shape": [number, route...], "$value": ...}`. Returns `None` for any other JSON.
fn explicit_shape(json: &Json) -> Result<Option<ChosenShape<'_>>, Mismatch> {
    if !json.has_keys(&EXPLICIT_SHAPE_KEYS) {
        return Ok(None);
    }
    let (Some(Json::List(numbers)), Some(value)) = (
        json.get(EXPLICIT_SHAPE_KEYS[0]),
        json.get(EXPLICIT_SHAPE_KEYS[1]),
    ) else {
        return Err(wrong_shape());
    };
    let numbers: Option<Vec<u32>> = numbers.iter().map(Json::as_u32).collect();
    let (shape, route) = numbers
        .as_deref()
        .and_then(<[u32]>::split_first)
        .ok_or_else(wrong_shape)?;
    Ok(Some(ChosenShape {
        number: *shape,
        route: Some(route.to_vec()),
        json: value,
    }))
}

/// Reads a value that holds no others.
fn leaf(shape: &Shape, json: &Json) -> Result<Value, Mismatch> {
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
                    .and_then(|number| u8::try_from(number).ok())
                    .ok_or_else(|| refusal().within(format_args!("[{at}]")))
            };
            items
                .iter()
                .enumerate()
                .map(byte)
                .collect::<Result<_, Mismatch>>()
                .map(Value::Bytes)
        }
        _ => numbers::read(shape, json).ok_or_else(wrong_shape),
    }
}
