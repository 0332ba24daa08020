//! A stored value taken apart with nothing lost, so that a tool can change it and write it back.

use ahash::AHashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::decode::{At, Decoder};
use super::{Shape, Shapes, Value, ValueError};
use crate::index::Encoding;
use crate::primitive::{self, Encode, malformed};

/// A value at one place of a column's [`Shapes`].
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
    /// The values within it, if there are any. A map has keys and values in turn. A struct has its fields, each of which
    /// holds its value, and then its end.
    Parts(Vec<Tree>),
}

impl Tree {
    /// A hash that tells whether a value has been changed.
    pub fn hash(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.add_to(&mut hasher);
        hasher.digest()
    }

    fn add_to(&self, hasher: &mut Xxh3) {
        hasher.update(&self.shape.to_le_bytes());
        match &self.content {
            Content::Leaf(Value::F32(number)) => hasher.update(&number.to_le_bytes()),
            Content::Leaf(Value::F64(number)) => hasher.update(&number.to_le_bytes()),
            Content::Leaf(value) => hasher.update(format!("{value};").as_bytes()),
            Content::Reference(number) => hasher.update(&number.to_le_bytes()),
            Content::Parts(parts) => {
                hasher.update(&(parts.len() as u64).to_le_bytes());
                parts.iter().for_each(|part| part.add_to(hasher));
            }
        }
    }
}

impl Decoder<'_> {
    /// Reads the next row.
    ///
    /// # Errors
    /// If the bytes do not fit their shapes.
    pub fn tree(&mut self) -> Result<Tree, ValueError> {
        self.tree_at(0)
    }

    fn tree_at(&mut self, place: u32) -> Result<Tree, ValueError> {
        self.at(place)?.tree(place)
    }

    fn fields(&mut self, first: u32) -> Result<Vec<Tree>, ValueError> {
        let (mut fields, mut place) = (Vec::new(), first);
        loop {
            let at = self.at(place)?;
            let (shape, number) = (at.shape, at.number(place));
            match *shape {
                Shape::Field(_, value, next) => {
                    fields.push(Tree {
                        shape: number,
                        content: Content::Parts(vec![self.tree_at(value)?]),
                    });
                    place = next;
                }
                Shape::End => {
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

impl At<'_, '_> {
    fn number(&self, place: u32) -> u32 {
        self.decoder.places[place as usize]
            .element_offset(self.shape)
            .expect("it was read at this place") as u32
    }

    fn tree(self, place: u32) -> Result<Tree, ValueError> {
        let number = self.number(place);
        let At { decoder, shape } = self;
        let leaf = |content| {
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
                .map(|it| decoder.tree_at(it))
                .collect::<Result<_, _>>()?,
            Shape::Struct(first) => decoder.fields(first)?,
            Shape::Shared(inner, list) => {
                vec![At { decoder, shape }.copy_of_shared((inner, list), |at| at.tree(inner))?]
            }
            Shape::Reference => return leaf(Content::Reference(decoder.primitive()?)),
            _ => return leaf(Content::Leaf(decoder.leaf(shape)?.into_value())),
        };
        leaf(Content::Parts(parts))
    }
}

/// Writes trees as the rows of a column. They must fit its shapes.
pub struct TreeWriter {
    encoding: Encoding,
    out: Vec<u8>,
    /// By the place of a list of shared values and the content of one: its number.
    shared: AHashMap<(u32, Vec<u8>), u32>,
    /// Likewise: the hash that it had, and that equal values have in other columns.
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
                Shape::StoredRows(bytes) => bytes
                    .split_first_chunk()
                    .map(|(identity, content)| ((list, content.to_vec()), *identity)),
                _ => None,
            })
        });
        let identities = identities.collect();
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
        if shapes.len() > 1 || shapes[0].has_no_bytes() {
            primitive::write(&mut self.out, tree.shape, false);
        }
        shapes[tree.shape as usize].clone()
    }

    fn primitive(&mut self, value: impl Encode) {
        primitive::write(&mut self.out, value, self.encoding.is_raw());
    }

    fn write(&mut self, place: u32, tree: &Tree) {
        let shape = self.choose(place, tree);
        let parts = match &tree.content {
            Content::Leaf(value) => return self.leaf(&shape, value),
            Content::Reference(number) => return self.primitive(*number),
            Content::Parts(parts) => parts,
        };
        match shape {
            Shape::Some(inner) | Shape::Newtype(inner) | Shape::Variant(_, inner) => {
                self.write(inner, &parts[0])
            }
            Shape::Seq(inner) => {
                primitive::write(&mut self.out, parts.len() as u64, false);
                parts.iter().for_each(|part| self.write(inner, part));
            }
            Shape::Map(keys, values) => {
                primitive::write(&mut self.out, parts.len() as u64 / 2, false);
                parts
                    .iter()
                    .zip([keys, values].into_iter().cycle())
                    .for_each(|(part, place)| self.write(place, part));
            }
            Shape::Tuple(first, _) => parts
                .iter()
                .zip(first..)
                .for_each(|(part, place)| self.write(place, part)),
            Shape::Struct(first) => self.fields(first, parts),
            Shape::Shared(inner, list) => self.once(inner, list, &parts[0]),
            _ => {}
        }
    }

    fn fields(&mut self, mut place: u32, fields: &[Tree]) {
        for field in fields {
            if let (Shape::Field(_, value, next), Content::Parts(parts)) =
                (self.choose(place, field), &field.content)
            {
                self.write(value, &parts[0]);
                place = next;
            }
        }
        // It has nothing but its end.
        if fields.len() == 1 {
            self.out.push(0);
        }
    }

    fn once(&mut self, place: u32, list: u32, content: &Tree) {
        let start = self.out.len();
        self.write(place, content);
        let number = *self
            .shared
            .entry((list, self.out.split_off(start)))
            .or_insert_with_key(|key| {
                let new = || xxh3_128_with_seed(&key.1, self.seed ^ u64::from(place)).to_le_bytes();
                let identity = self.identities.get(key).copied().unwrap_or_else(new);
                let stored = &mut self.encoding.shapes_mut().places[list as usize];
                stored.push(Shape::StoredRows([&identity[..], &key.1].concat()));
                stored.len() as u32 - 1
            });
        primitive::write(&mut self.out, number, false);
    }

    fn leaf(&mut self, shape: &Shape, value: &Value) {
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
            (Shape::Char, Value::Text(text)) => self.out.extend_from_slice(text.as_bytes()),
            (_, Value::Text(text)) => self.counted(text.as_bytes()),
            (_, Value::Bytes(bytes)) => self.counted(bytes),
            _ => unreachable!("no other value is a leaf"),
        }
    }

    fn counted(&mut self, bytes: &[u8]) {
        primitive::write(&mut self.out, bytes.len() as u64, false);
        self.out.extend_from_slice(bytes);
    }
}

impl Shapes {
    /// The shapes at each place.
    pub fn places(&self) -> &[Vec<Shape>] {
        &self.places
    }

    /// Adds the shapes that other columns of the same type have, and `None` wherever there is a `Some`. Trees that fitted
    /// still do, but no stored bytes.
    pub fn widen<'a>(&mut self, others: impl Iterator<Item = &'a Self>) {
        self.forget_stored();
        others.for_each(|other| self.merge(other));
        for shapes in &mut self.places {
            if shapes.iter().any(|it| matches!(it, Shape::Some(_)))
                && !shapes.contains(&Shape::None)
            {
                shapes.push(Shape::None);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        let mut pairs = vec![(0, 0)];
        while let Some((ours, theirs)) = pairs.pop() {
            let known = (0..)
                .zip(&self.places[ours])
                .map(|(at, shape)| (shape.moved_to(0), at));
            let mut known: AHashMap<Shape, usize> = known.collect();
            for shape in other.places[theirs]
                .iter()
                .filter(|it| !matches!(it, Shape::StoredRows(_)))
            {
                let at = *known.entry(shape.moved_to(0)).or_insert_with(|| {
                    let first = self.places.len();
                    self.places
                        .resize(first + shape.children().count(), Vec::new());
                    self.places[ours].push(shape.moved_to(first as u32));
                    self.places[ours].len() - 1
                });
                let children = self.places[ours][at].children().zip(shape.children());
                pairs.extend(children.map(|(ours, theirs)| (ours as usize, theirs as usize)));
            }
        }
    }
}
