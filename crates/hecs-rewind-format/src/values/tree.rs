//! A stored value taken apart with nothing lost, so that a tool can change it and write it back.

use ahash::AHashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::decode::{Decoder, ValueDeserializer};
use super::shape::is_numbered;
use super::{Encoding, Shape, Value, ValueError};
use crate::primitive::{self, Encode, Width, malformed};

/// A value at one place of a column's [`Shapes`](super::Shapes).
#[derive(Clone, Debug)]
pub struct Tree {
    /// The position of its shape within the place.
    pub shape: u32,
    /// What that shape holds.
    pub content: Content,
}

/// What a [`Tree`] holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// A number, text or the like, which fits its shape.
    Leaf(Value),
    /// The stored number of an entity.
    Reference(u32),
    /// The values within it, if there are any. A map has keys and values in turn. A struct has its fields, each of
    /// which holds its value, and then its end.
    Parts(Vec<Tree>),
}

impl Tree {
    /// A hash that tells whether a value has been changed.
    pub fn hash(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.add_to(&mut hasher);
        hasher.digest()
    }

    /// Feeds this value and all within it to `hasher`.
    fn add_to(&self, hasher: &mut Xxh3) {
        hasher.update(&self.shape.to_le_bytes());
        match &self.content {
            // Floats go by their bits, since all NaNs print alike.
            Content::Leaf(Value::F32(number)) => hasher.update(&number.to_le_bytes()),
            Content::Leaf(Value::F64(number)) => hasher.update(&number.to_le_bytes()),
            Content::Leaf(value) => hasher.update(format!("{value};").as_bytes()),
            Content::Reference(number) => hasher.update(&number.to_le_bytes()),
            Content::Parts(parts) => {
                hasher.update(&(parts.len() as u64).to_le_bytes());
                for part in parts {
                    part.add_to(hasher);
                }
            }
        }
    }
}

impl Decoder<'_> {
    /// Reads the next row as a tree.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn tree(&mut self) -> Result<Tree, ValueError> {
        self.tree_at(0)
    }

    /// Reads the next value, which lies at `place`.
    fn tree_at(&mut self, place: u32) -> Result<Tree, ValueError> {
        self.at(place)?.tree(place)
    }

    /// Reads a struct whose chain of places starts at `first`: a tree for each field, and one for the end.
    fn field_trees(&mut self, first: u32) -> Result<Vec<Tree>, ValueError> {
        let mut fields = Vec::new();
        let mut place = first;
        loop {
            let at = self.at(place)?;
            let shape = at.shape;
            let number = at.shape_number(place);
            match *shape {
                Shape::Field(_, value, next) => {
                    fields.push(Tree {
                        shape: number,
                        content: Content::Parts(vec![self.tree_at(value)?]),
                    });
                    place = next;
                }
                Shape::End => {
                    // A struct with no fields is stored as one byte.
                    if place == first {
                        self.primitive::<u8>()?;
                    }
                    fields.push(Tree {
                        shape: number,
                        content: Content::Parts(Vec::new()),
                    });
                    return Ok(fields);
                }
                _ => return Err(malformed()),
            }
        }
    }
}

impl ValueDeserializer<'_, '_> {
    /// The position of this value's shape within `place`, at which it was read.
    fn shape_number(&self, place: u32) -> u32 {
        self.decoder.places[place as usize]
            .element_offset(self.shape)
            .expect("it was read at this place") as u32
    }

    /// Reads this value, which lies at `place`, and all within it.
    fn tree(self, place: u32) -> Result<Tree, ValueError> {
        let number = self.shape_number(place);
        let ValueDeserializer { decoder, shape } = self;
        let tree_of = |content| {
            Ok(Tree {
                shape: number,
                content,
            })
        };
        let parts = match *shape {
            Shape::Unit | Shape::None | Shape::UnitVariant(_) | Shape::Absent => Vec::new(),
            Shape::Some(inner) | Shape::Newtype(inner) | Shape::Variant(_, inner) => {
                vec![decoder.tree_at(inner)?]
            }
            Shape::Seq(inner) => (0..decoder.len()?)
                .map(|_| decoder.tree_at(inner))
                .collect::<Result<_, _>>()?,
            Shape::Map(keys, values) => {
                let places = (0..decoder.len()?).flat_map(|_| [keys, values]);
                places
                    .map(|place| decoder.tree_at(place))
                    .collect::<Result<_, _>>()?
            }
            Shape::Tuple(first, len) => (first..first + len)
                .map(|place| decoder.tree_at(place))
                .collect::<Result<_, _>>()?,
            Shape::Struct(first) => decoder.field_trees(first)?,
            Shape::Shared(inner, list) => {
                vec![
                    ValueDeserializer { decoder, shape }
                        .copy_of_shared(inner, list, |at| at.tree(inner))?,
                ]
            }
            Shape::Reference => return tree_of(Content::Reference(decoder.primitive()?)),
            _ => return tree_of(Content::Leaf(decoder.leaf(shape)?.into_value())),
        };
        tree_of(Content::Parts(parts))
    }
}

/// Writes trees as the rows of a column. They must fit its shapes.
pub struct TreeWriter {
    encoding: Encoding,
    out: Vec<u8>,
    /// The number of each shared value written so far, by the place of its list and its content.
    shared: AHashMap<(u32, Vec<u8>), u32>,
    /// The identity that each shared value had before, under the same key. An unchanged value keeps it, and so stays
    /// equal to its copies in other columns.
    identities: AHashMap<(u32, Vec<u8>), [u8; 16]>,
    /// Keeps the hashes of new shared values apart from those of the same bytes under other shapes.
    seed: u64,
}

impl TreeWriter {
    /// Starts with no rows.
    pub fn new(mut encoding: Encoding) -> Self {
        let places = (0..).zip(&encoding.shapes().places);
        let identities = places.flat_map(|(list, shapes)| {
            shapes.iter().filter_map(move |shape| match shape {
                Shape::Stored(bytes) => bytes
                    .split_first_chunk()
                    .map(|(identity, content)| ((list, content.to_vec()), *identity)),
                _ => None,
            })
        });
        let identities = identities.collect();
        // The lists are filled again as rows use their values, which drops those that no row uses any more.
        encoding.shapes_mut().forget_stored();
        Self {
            seed: encoding.stable_hash(),
            encoding,
            out: Vec::new(),
            shared: AHashMap::default(),
            identities,
        }
    }

    /// Adds a row.
    pub fn push(&mut self, row: &Tree) {
        self.write(0, row);
    }

    /// The encoding, with the shared values that the rows use, and the rows' bytes.
    pub fn finish(self) -> (Encoding, Vec<u8>) {
        (self.encoding, self.out)
    }

    /// Writes the number of the tree's shape if the place needs one, and returns the shape.
    fn choose(&mut self, place: u32, tree: &Tree) -> Shape {
        let shapes = &self.encoding.shapes().places[place as usize];
        if is_numbered(shapes) {
            primitive::write(&mut self.out, tree.shape, Width::Varint);
        }
        shapes[tree.shape as usize].clone()
    }

    /// Appends a primitive, at the width that the column's encoding asks for.
    fn primitive(&mut self, value: impl Encode) {
        primitive::write(&mut self.out, value, self.encoding.width());
    }

    /// Writes a value at `place`.
    fn write(&mut self, place: u32, tree: &Tree) {
        let shape = self.choose(place, tree);
        let parts = match &tree.content {
            Content::Leaf(value) => return self.write_leaf(&shape, value),
            Content::Reference(number) => return self.primitive(*number),
            Content::Parts(parts) => parts,
        };
        match shape {
            Shape::Some(inner) | Shape::Newtype(inner) | Shape::Variant(_, inner) => {
                self.write(inner, &parts[0])
            }
            Shape::Seq(inner) => {
                primitive::write(&mut self.out, parts.len() as u64, Width::Varint);
                for part in parts {
                    self.write(inner, part);
                }
            }
            Shape::Map(keys, values) => {
                // A map's tree has its keys and values in turn.
                primitive::write(&mut self.out, parts.len() as u64 / 2, Width::Varint);
                for (part, place) in parts.iter().zip([keys, values].into_iter().cycle()) {
                    self.write(place, part);
                }
            }
            Shape::Tuple(first, len) => {
                for (part, place) in parts.iter().zip(first..first + len) {
                    self.write(place, part);
                }
            }
            Shape::Struct(first) => self.write_fields(first, parts),
            Shape::Shared(inner, list) => self.write_shared(inner, list, &parts[0]),
            _ => {}
        }
    }

    /// Writes a struct whose chain of places starts at `place`.
    fn write_fields(&mut self, mut place: u32, fields: &[Tree]) {
        for field in fields {
            if let (Shape::Field(_, value, next), Content::Parts(parts)) =
                (self.choose(place, field), &field.content)
            {
                self.write(value, &parts[0]);
                place = next;
            }
        }
        // A struct that has nothing but its end is stored as one byte.
        if fields.len() == 1 {
            self.out.push(0);
        }
    }

    /// Writes a shared value's number, and adds its content to the place `list` if that does not have it yet.
    fn write_shared(&mut self, place: u32, list: u32, content: &Tree) {
        // The content is written to the end of the output, and then moved from there into the shapes.
        let start = self.out.len();
        self.write(place, content);
        let number = *self
            .shared
            .entry((list, self.out.split_off(start)))
            .or_insert_with_key(|key| {
                let new = || xxh3_128_with_seed(&key.1, self.seed ^ u64::from(place)).to_le_bytes();
                let identity = self.identities.get(key).copied().unwrap_or_else(new);
                let stored = &mut self.encoding.shapes_mut().places[list as usize];
                stored.push(Shape::Stored([&identity[..], &key.1].concat()));
                stored.len() as u32 - 1
            });
        primitive::write(&mut self.out, number, Width::Varint);
    }

    /// Writes a primitive at the width of its shape. A `Value` holds every integer in 128 bits.
    fn write_leaf(&mut self, shape: &Shape, value: &Value) {
        match (shape, value) {
            (Shape::I8, &Value::Signed(number)) => self.primitive(number as i8),
            (Shape::I16, &Value::Signed(number)) => self.primitive(number as i16),
            (Shape::I32, &Value::Signed(number)) => self.primitive(number as i32),
            (Shape::I64, &Value::Signed(number)) => self.primitive(number as i64),
            (_, &Value::Signed(number)) => self.primitive(number),
            (Shape::U8, &Value::Unsigned(number)) => self.primitive(number as u8),
            (Shape::U16, &Value::Unsigned(number)) => self.primitive(number as u16),
            (Shape::U32, &Value::Unsigned(number)) => self.primitive(number as u32),
            (Shape::U64, &Value::Unsigned(number)) => self.primitive(number as u64),
            (_, &Value::Unsigned(number)) => self.primitive(number),
            (_, &Value::Bool(value)) => self.primitive(value),
            (_, &Value::F32(number)) => self.primitive(number),
            (_, &Value::F64(number)) => self.primitive(number),
            // A character is stored as its UTF-8, with no length.
            (Shape::Char, Value::Text(text)) => self.out.extend_from_slice(text.as_bytes()),
            (_, Value::Text(text)) => self.write_counted(text.as_bytes()),
            (_, Value::Bytes(bytes)) => self.write_counted(bytes),
            _ => unreachable!("no other value is a leaf"),
        }
    }

    /// Writes a length, and then the bytes.
    fn write_counted(&mut self, bytes: &[u8]) {
        primitive::write(&mut self.out, bytes.len() as u64, Width::Varint);
        self.out.extend_from_slice(bytes);
    }
}
