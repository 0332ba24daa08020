//! The description of a column's values that is stored once, so that the rows hold only primitives.
//!
//! A column of `struct Health { now: u32, most: Option<u32> }` might have these places:
//!
//! ```text
//! 0: Struct(1)
//! 1: Field("now", 2, 3)    its value is at place 2, and what follows it at place 3
//! 2: U32
//! 3: Field("most", 4, 5)
//! 4: None, Some(6)         two shapes, so each value here starts with 0 or 1
//! 5: End
//! 6: U32
//! ```
//!
//! The order of the variants of [`Shape`] is part of the file format.

use ahash::AHashMap;
use rkyv::{Archive, Deserialize, Serialize};

use crate::LONGEST_NAME;
use crate::primitive::{self, Width};

/// The shapes of one column's values, as a tree of *places*.
///
/// Place 0 is the row itself; others are its fields, elements and so on. A place lists each shape that was met
/// there. Where it lists several, each value starts with the number of its own.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Shapes {
    pub(super) places: Vec<Vec<Shape>>,
}

/// The shapes of a column with no rows.
impl Default for Shapes {
    fn default() -> Self {
        Self {
            places: vec![Vec::new()],
        }
    }
}

/// One form that a value takes. The numbers are places in its [`Shapes`].
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the primitives are serde's")]
pub enum Shape {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
    Char,
    Str,
    Bytes,
    /// An entity, as the number of an object or outsider.
    Reference,
    Unit,
    None,
    Some(u32),
    /// A struct or variant with one unnamed field.
    Newtype(u32),
    /// A length, then that many elements.
    Seq(u32),
    /// A length, then that many keys and values.
    Map(u32, u32),
    /// The first place and the number of places, which are consecutive.
    Tuple(u32, u32),
    UnitVariant(String),
    Variant(String, u32),
    /// The place of the first [`Shape::Field`] or the [`Shape::End`].
    Struct(u32),
    /// A field's name, the place of its value, and the place of what follows it.
    Field(String, u32, u32),
    /// The end of a struct's fields.
    End,
    /// The value of a field that was skipped in this row.
    Absent,
    /// A value that is stored once. The place of its content, and a place that has only [`Shape::Stored`].
    Shared(u32, u32),
    /// One shared value: a hash of it in 16 bytes, and then its content.
    Stored(Vec<u8>),
}

/// Whether each value at a place that has these shapes starts with the number of its own. There must be at least one.
#[inline]
pub(super) fn is_numbered(shapes: &[Shape]) -> bool {
    shapes.len() > 1 || shapes[0].has_no_bytes()
}

impl Shape {
    /// Whether a value of this shape has no bytes of its own in a row.
    ///
    /// Such a shape writes its number even when it is the only one. So every value takes at least a byte, and no small
    /// file can describe endless work.
    #[inline]
    pub(super) fn has_no_bytes(&self) -> bool {
        matches!(
            self,
            Self::Unit
                | Self::None
                | Self::UnitVariant(_)
                | Self::Absent
                | Self::Tuple(_, 0)
                | Self::Stored(_)
        )
    }

    /// The name of a field or variant. It is empty for any other shape.
    fn name(&self) -> &str {
        match self {
            Self::UnitVariant(name) | Self::Variant(name, _) | Self::Field(name, ..) => name,
            _ => "",
        }
    }

    /// The same shape, with its places from `first` on.
    fn moved_to(&self, first: u32) -> Self {
        match self.clone() {
            Self::Some(_) => Self::Some(first),
            Self::Newtype(_) => Self::Newtype(first),
            Self::Seq(_) => Self::Seq(first),
            Self::Struct(_) => Self::Struct(first),
            Self::Variant(name, _) => Self::Variant(name, first),
            Self::Tuple(_, len) => Self::Tuple(first, len),
            Self::Map(..) => Self::Map(first, first + 1),
            Self::Shared(..) => Self::Shared(first, first + 1),
            Self::Field(name, ..) => Self::Field(name, first, first + 1),
            leaf => leaf,
        }
    }

    /// The places of the values within it. They are `u64`s, so that a tuple from an unchecked file cannot overflow.
    pub(super) fn children(&self) -> impl Iterator<Item = u64> {
        let range = |first: u32, len: u32| u64::from(first)..u64::from(first) + u64::from(len);
        let (first, second) = match *self {
            Self::Some(a)
            | Self::Newtype(a)
            | Self::Seq(a)
            | Self::Variant(_, a)
            | Self::Struct(a) => (range(a, 1), 0..0),
            Self::Map(a, b) | Self::Shared(a, b) | Self::Field(_, a, b) => {
                (range(a, 1), range(b, 1))
            }
            Self::Tuple(first, len) => (range(first, len), 0..0),
            _ => (0..0, 0..0),
        };
        first.chain(second)
    }
}

impl Shapes {
    /// Drops the shared values, whose bytes can be read only with the shapes as they were.
    pub(super) fn forget_stored(&mut self) {
        let lists: Vec<u32> = self
            .places
            .iter()
            .flatten()
            .filter_map(|shape| match shape {
                Shape::Shared(_, list) => Some(*list),
                _ => None,
            })
            .collect();
        for list in lists {
            self.places[list as usize].clear();
        }
    }

    /// Whether any value holds an entity.
    pub(crate) fn has_references(&self) -> bool {
        self.places
            .iter()
            .flatten()
            .any(|shape| *shape == Shape::Reference)
    }

    /// Whether the places form a tree: each one that a shape names exists, comes after that shape's own, and is named
    /// only once.
    pub(crate) fn is_tree(&self) -> bool {
        let mut used = vec![false; self.places.len()];
        !self.places.is_empty()
            && self.places.iter().enumerate().all(|(place, shapes)| {
                shapes.iter().flat_map(Shape::children).all(|child| {
                    let exists = child > place as u64 && child < used.len() as u64;
                    exists && !std::mem::replace(&mut used[child as usize], true)
                })
            })
    }

    /// Checks that no name is longer than [`LONGEST_NAME`]. The error is a message that says so.
    pub(crate) fn check_names(&self) -> Result<(), String> {
        let mut shapes = self.places.iter().flatten();
        if shapes.all(|shape| shape.name().len() <= LONGEST_NAME) {
            Ok(())
        } else {
            Err(format!(
                "a field's or variant's name is longer than {LONGEST_NAME} bytes"
            ))
        }
    }

    /// How deeply the deepest value nests. The places must be a tree.
    pub fn depth(&self) -> u32 {
        let mut depths = vec![0; self.places.len()];
        // A place comes after its parent, so one pass in order is enough.
        for (place, shapes) in self.places.iter().enumerate() {
            for shape in shapes {
                // A struct's fields are all one level below it, however many there are.
                let depth = depths[place] + u32::from(!matches!(shape, Shape::Field(..)));
                for child in shape.children() {
                    depths[child as usize] = depth;
                }
            }
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// A hash of the tags, names and places. It is not that of the rkyv archive, which can be laid out in more than one
    /// way.
    pub(crate) fn stable_hash(&self) -> u64 {
        let mut bytes = Vec::new();
        for (place, shapes) in self.places.iter().enumerate() {
            for shape in shapes {
                let archive =
                    rkyv::to_bytes::<rkyv::rancor::Error>(shape).expect("a name stays under 2 GiB");
                // An archive ends with its root value, and an archived enum starts with its tag.
                let tag = archive[archive.len() - size_of::<ArchivedShape>()];
                let children: Vec<u64> = shape.children().collect();
                primitive::write(
                    &mut bytes,
                    (place, tag, shape.name(), &children[..]),
                    Width::Varint,
                );
            }
        }
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// Whether all values have one shape, made of numbers alone.
    pub(super) fn is_fixed(&self) -> bool {
        use Shape::*;
        self.places.iter().all(|shapes| {
            matches!(
                shapes[..],
                [I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64 | U128 | F32 | F64]
                    | [Tuple(..) | Newtype(_) | Struct(_) | Field(..) | End]
            )
        })
    }

    /// The shapes at each place.
    pub fn places(&self) -> &[Vec<Shape>] {
        &self.places
    }

    /// Adds the shapes that other columns of the same type have, and `None` wherever there is a `Some`.
    ///
    /// Trees that fitted these shapes still do. Stored bytes may not, so the rows must be written again.
    pub fn widen<'a>(&mut self, others: impl Iterator<Item = &'a Self>) {
        self.forget_stored();
        for other in others {
            self.merge(other);
        }
        for shapes in &mut self.places {
            let has_some = shapes.iter().any(|shape| matches!(shape, Shape::Some(_)));
            if has_some && !shapes.contains(&Shape::None) {
                shapes.push(Shape::None);
            }
        }
    }

    /// Walks both trees together, and adds each shape of `other` that this one lacks at the matching place.
    fn merge(&mut self, other: &Self) {
        let mut pairs = vec![(0, 0)];
        while let Some((ours, theirs)) = pairs.pop() {
            // Shapes are compared with their places set aside, since each tree numbers those in its own way.
            let known = (0..)
                .zip(&self.places[ours])
                .map(|(at, shape)| (shape.moved_to(0), at));
            let mut known: AHashMap<Shape, usize> = known.collect();
            // Shared values are data, and not shapes that a new value could take.
            for shape in other.places[theirs]
                .iter()
                .filter(|shape| !matches!(shape, Shape::Stored(_)))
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
