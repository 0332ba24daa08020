use rkyv::{Archive, Deserialize, Serialize};

use crate::{LONGEST_NAME, primitive};

/// The shapes of one column's values, as a tree of *places*.
///
/// Place 0 is the row itself; others are its fields, elements and so on. A place lists each shape that was met
/// there. Where it lists several, each value starts with the number of its own.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Shapes {
    pub(super) places: Vec<Vec<Shape>>,
}

/// Those of a column with no rows.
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
    /// A value that is stored once. The place of its content, and a place that has only [`Shape::StoredRows`].
    Shared(u32, u32),
    /// One shared value: a hash of it in 16 bytes, and then its content.
    StoredRows(Vec<u8>),
}

impl Shape {
    /// Such a shape writes its number even when it is the only one. So every value takes at least a byte, and no
    /// small file can describe endless work.
    #[inline]
    pub(super) fn has_no_bytes(&self) -> bool {
        matches!(
            self,
            Self::Unit
                | Self::None
                | Self::UnitVariant(_)
                | Self::Absent
                | Self::Tuple(_, 0)
                | Self::StoredRows(_)
        )
    }

    /// Empty if it has none.
    fn name(&self) -> &str {
        match self {
            Self::UnitVariant(name) | Self::Variant(name, _) | Self::Field(name, ..) => name,
            _ => "",
        }
    }

    /// The same shape, with its places from `first` on.
    pub(super) fn moved_to(&self, first: u32) -> Self {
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

    pub(super) fn children(&self) -> impl Iterator<Item = u64> {
        let run = |first: u32, len: u32| u64::from(first)..u64::from(first) + u64::from(len);
        let (first, second) = match *self {
            Self::Some(a)
            | Self::Newtype(a)
            | Self::Seq(a)
            | Self::Variant(_, a)
            | Self::Struct(a) => (run(a, 1), 0..0),
            Self::Map(a, b) | Self::Shared(a, b) | Self::Field(_, a, b) => (run(a, 1), run(b, 1)),
            Self::Tuple(first, len) => (run(first, len), 0..0),
            _ => (0..0, 0..0),
        };
        first.chain(second)
    }
}

impl Shapes {
    pub(super) fn new() -> Self {
        Self {
            places: vec![Vec::new()],
        }
    }

    /// Drops the shared values, whose bytes hold only for the shapes as they were.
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
        lists
            .into_iter()
            .for_each(|list| self.places[list as usize].clear());
    }

    pub(crate) fn has_references(&self) -> bool {
        self.places
            .iter()
            .flatten()
            .any(|shape| *shape == Shape::Reference)
    }

    /// Whether every place that is used exists, comes after its user, and has no other.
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

    /// The error is the rule that a name breaks.
    pub(crate) fn check_names(&self) -> Result<(), String> {
        match self
            .places
            .iter()
            .flatten()
            .all(|shape| shape.name().len() <= LONGEST_NAME)
        {
            true => Ok(()),
            false => Err(format!(
                "a field's or variant's name is longer than {LONGEST_NAME} bytes"
            )),
        }
    }

    /// How deeply the deepest value nests. The places must be a tree.
    pub fn depth(&self) -> u32 {
        let mut depths = vec![0; self.places.len()];
        for (place, shape) in self
            .places
            .iter()
            .enumerate()
            .flat_map(|(at, shapes)| shapes.iter().map(move |it| (at, it)))
        {
            // A struct's fields are all one level below it, however many there are.
            let depth = depths[place] + u32::from(!matches!(shape, Shape::Field(..)));
            shape
                .children()
                .for_each(|child| depths[child as usize] = depth);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// It rests on tags, names and places alone, since rkyv may arrange the same archive in more than one way.
    pub(crate) fn stable_hash(&self) -> u64 {
        let mut bytes = Vec::new();
        for (place, shapes) in self.places.iter().enumerate() {
            for shape in shapes {
                let archive =
                    rkyv::to_bytes::<rkyv::rancor::Error>(shape).expect("a name stays under 2 GiB");
                let tag = archive[archive.len() - size_of::<ArchivedShape>()];
                let children: Vec<u64> = shape.children().collect();
                primitive::write(&mut bytes, (place, tag, shape.name(), &children[..]), false);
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
}
