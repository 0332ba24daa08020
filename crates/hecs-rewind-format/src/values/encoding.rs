//! How the bytes of a column are to be read. The index stores one [`Encoding`] for each column.

use rkyv::{Archive, Deserialize, Serialize};

use super::Shapes;
use crate::error::ensure;
use crate::limits::within;
use crate::primitive::Width;
use crate::{FormatError, Limits};

/// How a column's section is to be read.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub enum Encoding {
    /// Rows of this shape with integers of variable length.
    Shaped(Shapes),
    /// Rows of this shape with integers at full width, so that the section is an array of the type itself.
    Raw(Shapes),
}

impl Encoding {
    /// Whether integers have their full width.
    pub fn is_raw(&self) -> bool {
        matches!(self, Self::Raw(_))
    }

    /// How the integers in the rows are stored.
    #[inline]
    pub(super) fn width(&self) -> Width {
        match self {
            Self::Shaped(_) => Width::Varint,
            Self::Raw(_) => Width::Full,
        }
    }

    /// The shapes of the values.
    pub fn shapes(&self) -> &Shapes {
        let (Self::Shaped(shapes) | Self::Raw(shapes)) = self;
        shapes
    }

    /// The shapes of the values, to be changed.
    pub fn shapes_mut(&mut self) -> &mut Shapes {
        let (Self::Shaped(shapes) | Self::Raw(shapes)) = self;
        shapes
    }

    /// Checks shapes that come from a file. A decoder relies on this: it indexes by their places, and recurses as
    /// deeply as they nest.
    pub(crate) fn check(&self, limits: &Limits) -> Result<(), FormatError> {
        let shapes = self.shapes();
        // This comes first, since `depth` needs a tree.
        ensure(shapes.is_tree(), "a value's shapes are malformed")?;
        shapes.check_names().map_err(FormatError::invalid)?;
        within("nesting", shapes.depth().into(), limits.nesting.into())
    }

    /// A hash of the shapes. It goes into saves, so it must never change.
    pub fn stable_hash(&self) -> u64 {
        self.shapes().stable_hash()
    }
}
