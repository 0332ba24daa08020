//! Values of a game's own types, stored so that a later build can read them by name.
//!
//! The serializer notes the [`Shapes`] that it meets (types, field names and variant names) once for a whole column,
//! and writes only primitives for each row.

mod decode;
mod encode;
mod generic;
mod raw;
mod rows;
mod shape;
mod shared;
mod tree;
mod untyped;

use std::fmt::Display;

pub use decode::Decoder;
pub use encode::{Encoder, encode};
pub use generic::Value;
pub use raw::raw_encoding;
pub use rows::StoredRows;
pub use shape::{Shape, Shapes};
pub use shared::{Sharing, read_shared, write_shared};
pub use tree::{Content, Tree, TreeWriter};
pub use untyped::OpaqueRow;

/// Why a value could not be written or read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError(Box<Detail>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Detail {
    message: String,
    /// Innermost first.
    fields: Vec<String>,
}

impl ValueError {
    /// An error with this message.
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Detail {
            message: message.to_string(),
            fields: Vec::new(),
        }))
    }

    #[cold]
    fn too_deep(most: u32) -> Self {
        Self::new(format_args!(
            "the value nests more than {most} levels deep; store long chains in a Vec"
        ))
    }

    #[cold]
    fn within(mut self, field: &str) -> Self {
        const MOST_FIELDS: usize = 8;
        if self.0.fields.len() < MOST_FIELDS {
            self.0.fields.push(field.to_owned());
        }
        self
    }
}

impl Display for ValueError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.0.fields.is_empty() {
            let fields: Vec<&str> = self.0.fields.iter().rev().map(String::as_str).collect();
            write!(f, "in `{}`: ", crate::Escaped(&fields.join(".")))?;
        }
        crate::Escaped(&self.0.message).fmt(f)
    }
}

impl std::error::Error for ValueError {}

impl serde::ser::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}
