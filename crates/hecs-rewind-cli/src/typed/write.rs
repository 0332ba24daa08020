//! A stored value as JSON that reads back as just that value.

use hecs_rewind_format::values::{Content, Shape, Tree, Value};

use super::choose::{EXPLICIT_SHAPE_KEYS, ShapeSearch};
use super::{Json, References, numbers};

/// Turns one row into JSON. `places` are the shapes of its column.
pub fn exact(places: &[Vec<Shape>], references: &References<'_>, row: &Tree) -> Json {
    Writer { places, references }.value(0, row)
}

/// Turns the values of one column into JSON.
struct Writer<'a> {
    places: &'a [Vec<Shape>],
    references: &'a References<'a>,
}

fn number(number: impl ToString) -> Json {
    Json::Number(number.to_string())
}

impl Writer<'_> {
    fn shape(&self, place: u32, tree: &Tree) -> &Shape {
        &self.places[place as usize][tree.shape as usize]
    }

    /// The JSON of a value, with its shape given explicitly if a reader would choose another.
    fn value(&self, place: u32, tree: &Tree) -> Json {
        let shape = self.shape(place, tree);
        let json = match &tree.content {
            Content::Leaf(value) => leaf(value),
            Content::Reference(target) => self.reference(*target),
            Content::Parts(children) => self.compound(shape, children),
        };
        // A game's own value could have just the keys of an explicit shape.
        let mut is_unambiguous = !json.has_keys(&EXPLICIT_SHAPE_KEYS)
            && ShapeSearch::new(self.places).shape(place, &json) == Some(tree.shape);
        let mut route = Vec::new();
        if let (Shape::Struct(first), Content::Parts(fields)) = (shape, &tree.content) {
            route = fields.iter().map(|field| field.shape).collect();
            is_unambiguous &= ShapeSearch::new(self.places)
                .route(*first, &json)
                .is_some_and(|found| found == route);
        }
        if is_unambiguous {
            return json;
        }
        let shapes = [tree.shape].into_iter().chain(route).map(number);
        Json::object([
            (EXPLICIT_SHAPE_KEYS[0], Json::List(shapes.collect())),
            (EXPLICIT_SHAPE_KEYS[1], json),
        ])
    }

    /// The target's path, and also its number if the path alone would read back as another.
    fn reference(&self, target: u32) -> Json {
        let path = self.references.path(target);
        let shown = (
            "reference",
            path.as_ref()
                .map_or(Json::Null, |path| Json::Text(path.to_string())),
        );
        if self.references.known(&path) == Some(target) {
            Json::object([shown])
        } else {
            Json::object([shown, ("number", number(target))])
        }
    }

    /// The JSON of a value that holds others.
    fn compound(&self, shape: &Shape, children: &[Tree]) -> Json {
        match *shape {
            Shape::Some(inner) | Shape::Newtype(inner) | Shape::Shared(inner, _) => {
                self.value(inner, &children[0])
            }
            Shape::UnitVariant(ref name) => Json::Text(name.clone()),
            Shape::Variant(ref name, inner) => {
                Json::object([(name, self.value(inner, &children[0]))])
            }
            Shape::Seq(inner) => Json::List(
                children
                    .iter()
                    .map(|child| self.value(inner, child))
                    .collect(),
            ),
            Shape::Tuple(first, len) => Json::List(
                (first..first + len)
                    .zip(children)
                    .map(|(place, child)| self.value(place, child))
                    .collect(),
            ),
            // As an object, a map would lose its order to any program that sorts keys.
            Shape::Map(keys, values) => {
                let pair = |pair: &[Tree]| {
                    Json::List(vec![
                        self.value(keys, &pair[0]),
                        self.value(values, &pair[1]),
                    ])
                };
                Json::List(children.chunks(2).map(pair).collect())
            }
            Shape::Struct(first) => self.fields(first, children),
            _ => Json::Null,
        }
    }

    /// A struct as an object, without the fields that its row skipped. `place` is that of its first field.
    fn fields(&self, mut place: u32, fields: &[Tree]) -> Json {
        let mut entries = Vec::new();
        for field in fields {
            if let (Shape::Field(name, value, next), Content::Parts(children)) =
                (self.shape(place, field), &field.content)
            {
                if *self.shape(*value, &children[0]) != Shape::Absent {
                    entries.push((name.clone(), self.value(*value, &children[0])));
                }
                place = *next;
            }
        }
        Json::Object(entries)
    }
}

fn leaf(value: &Value) -> Json {
    match value {
        Value::Bool(value) => Json::Bool(*value),
        Value::Text(text) => Json::Text(text.clone()),
        Value::Bytes(bytes) => Json::List(bytes.iter().map(number).collect()),
        other => numbers::write(other).unwrap_or(Json::Null),
    }
}
