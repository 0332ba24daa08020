//! A stored value as JSON that reads back as just that value.

use hecs_rewind_format::values::{Content, Shape, Tree, Value};

use super::choose::{Chooser, NAMED};
use super::{Json, References, numbers};

/// One row of a column whose shapes are at `places`.
pub fn exact(places: &[Vec<Shape>], references: &References<'_>, row: &Tree) -> Json {
    Writer { places, references }.value(0, row)
}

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

    fn value(&self, place: u32, tree: &Tree) -> Json {
        let shape = self.shape(place, tree);
        let json = match &tree.content {
            Content::Leaf(value) => leaf(value),
            Content::Reference(target) => self.reference(*target),
            Content::Parts(parts) => self.parts(shape, parts),
        };
        let mut is_clear = !json.has_keys(&NAMED)
            && Chooser::new(self.places).shape(place, &json) == Some(tree.shape);
        let mut route = Vec::new();
        if let (Shape::Struct(first), Content::Parts(fields)) = (shape, &tree.content) {
            route = fields.iter().map(|field| field.shape).collect();
            is_clear &= Chooser::new(self.places)
                .route(*first, &json)
                .is_some_and(|found| found == route);
        }
        if is_clear {
            return json;
        }
        let shapes = [tree.shape].into_iter().chain(route).map(number);
        Json::object([(NAMED[0], Json::List(shapes.collect())), (NAMED[1], json)])
    }

    fn reference(&self, target: u32) -> Json {
        let path = self.references.path(target);
        let shown = (
            "reference",
            path.as_ref()
                .map_or(Json::Null, |path| Json::Text(path.to_string())),
        );
        match self.references.known(&path) == Some(target) {
            true => Json::object([shown]),
            false => Json::object([shown, ("number", number(target))]),
        }
    }

    fn parts(&self, shape: &Shape, parts: &[Tree]) -> Json {
        match *shape {
            Shape::Some(inner) | Shape::Newtype(inner) | Shape::Shared(inner, _) => {
                self.value(inner, &parts[0])
            }
            Shape::UnitVariant(ref name) => Json::Text(name.clone()),
            Shape::Variant(ref name, inner) => Json::object([(name, self.value(inner, &parts[0]))]),
            Shape::Seq(inner) => {
                Json::List(parts.iter().map(|part| self.value(inner, part)).collect())
            }
            Shape::Tuple(first, _) => Json::List(
                (first..)
                    .zip(parts)
                    .map(|(place, part)| self.value(place, part))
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
                Json::List(parts.chunks(2).map(pair).collect())
            }
            Shape::Struct(first) => self.fields(first, parts),
            _ => Json::Null,
        }
    }

    fn fields(&self, mut place: u32, fields: &[Tree]) -> Json {
        let mut entries = Vec::new();
        for field in fields {
            if let (Shape::Field(name, value, next), Content::Parts(parts)) =
                (self.shape(place, field), &field.content)
            {
                if *self.shape(*value, &parts[0]) != Shape::Absent {
                    entries.push((name.clone(), self.value(*value, &parts[0])));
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
