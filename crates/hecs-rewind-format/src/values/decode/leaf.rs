//! Values that hold no others. Reading them is apart from visiting them, so that it is not compiled again for each
//! type.

use serde::de::Visitor;

use super::Decoder;
use crate::primitive::malformed;
use crate::values::{Shape, ValueResult};

/// A value that holds no others.
pub(in crate::values) enum Leaf<'a> {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    I128(i128),
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    U128(u128),
    F32(f32),
    F64(f64),
    Char(char),
    Str(&'a str),
    Bytes(&'a [u8]),
    Unit,
    None,
}

impl<'a> Decoder<'a> {
    /// Reads a value of this shape. A reference comes out as its handle, and a unit variant as its name.
    pub(in crate::values) fn leaf(&mut self, shape: &'a Shape) -> ValueResult<Leaf<'a>> {
        Ok(match shape {
            Shape::Bool => Leaf::Bool(self.primitive()?),
            Shape::I8 => Leaf::I8(self.primitive()?),
            Shape::I16 => Leaf::I16(self.primitive()?),
            Shape::I32 => Leaf::I32(self.primitive()?),
            Shape::I64 => Leaf::I64(self.primitive()?),
            Shape::U8 => Leaf::U8(self.primitive()?),
            Shape::U16 => Leaf::U16(self.primitive()?),
            Shape::U32 => Leaf::U32(self.primitive()?),
            Shape::U64 => Leaf::U64(self.primitive()?),
            Shape::F32 => Leaf::F32(self.primitive()?),
            Shape::F64 => Leaf::F64(self.primitive()?),
            Shape::Char => Leaf::Char(self.primitive()?),
            // serde's narrower numbers take a 64-bit one that fits, but no 128-bit one.
            Shape::I128 => {
                let number: i128 = self.primitive()?;
                i64::try_from(number).map_or(Leaf::I128(number), Leaf::I64)
            }
            Shape::U128 => {
                let number: u128 = self.primitive()?;
                u64::try_from(number).map_or(Leaf::U128(number), Leaf::U64)
            }
            Shape::Str => Leaf::Str(self.text()?),
            Shape::Bytes => Leaf::Bytes(self.bytes()?),
            Shape::Reference => Leaf::U64(self.reference()?),
            Shape::Unit => Leaf::Unit,
            Shape::None => Leaf::None,
            Shape::UnitVariant(name) => Leaf::Str(name),
            _ => return Err(malformed()),
        })
    }
}

impl<'a> Leaf<'a> {
    /// Gives the value to a visitor. This is apart from the shapes that nest, so that its many temporaries take no
    /// stack at each level.
    pub(super) fn visit<V: Visitor<'a>>(self, visitor: V) -> ValueResult<V::Value> {
        match self {
            Self::Bool(value) => visitor.visit_bool(value),
            Self::I8(value) => visitor.visit_i8(value),
            Self::I16(value) => visitor.visit_i16(value),
            Self::I32(value) => visitor.visit_i32(value),
            Self::I64(value) => visitor.visit_i64(value),
            Self::I128(value) => visitor.visit_i128(value),
            Self::U8(value) => visitor.visit_u8(value),
            Self::U16(value) => visitor.visit_u16(value),
            Self::U32(value) => visitor.visit_u32(value),
            Self::U64(value) => visitor.visit_u64(value),
            Self::U128(value) => visitor.visit_u128(value),
            Self::F32(value) => visitor.visit_f32(value),
            Self::F64(value) => visitor.visit_f64(value),
            Self::Char(value) => visitor.visit_char(value),
            Self::Str(value) => visitor.visit_borrowed_str(value),
            Self::Bytes(value) => visitor.visit_borrowed_bytes(value),
            Self::Unit => visitor.visit_unit(),
            Self::None => visitor.visit_none(),
        }
    }
}
