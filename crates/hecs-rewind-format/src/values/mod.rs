//! Values of a game's own types, stored so that a later build can read them by name.
//!
//! The serializer notes the [`Shapes`] that it meets (types, field names and variant names) once for a whole column,
//! and writes only primitives for each row. [`encode()`] writes a column, and a [`Decoder`] reads its rows in one of
//! four forms:
//!
//! | Form | For |
//! |---|---|
//! | The game's type | A load |
//! | [`Value`] | Showing and comparing a value without its type |
//! | [`Tree`] | Editing a value without its type, and writing it back |
//! | [`OpaqueRow`] | Carrying a value to another file, with only its references changed |
//!
//! It uses `primitive` for bytes and `path` for the targets of references. [`StoredRows`] looks those up in an `index`,
//! and [`raw_encoding`] needs the container's alignment. It runs the game's `Serialize` and `Deserialize` code, keeps
//! shared values in thread-locals, and does no I/O.

mod decode;
mod encode;
pub(crate) mod encoding;
mod raw;
mod rows;
mod shape;
mod shared;
mod sharing;
mod tree;
mod untyped;
mod value;

use std::fmt::Display;

pub use decode::Decoder;
pub use encode::{Encoder, encode};
pub(crate) use encoding::Encoding;
pub use raw::raw_encoding;
pub use rows::StoredRows;
pub use shape::{Shape, Shapes};
pub use shared::{read_shared, write_shared};
pub use sharing::Sharing;
pub use tree::{Content, Tree, TreeWriter};
pub use untyped::OpaqueRow;
pub use value::Value;

/// The result of writing or reading a value.
type ValueResult<T> = Result<T, ValueError>;

/// Why a value could not be written or read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError(Box<ErrorDetail>);

/// The content of a [`ValueError`]. It is boxed, since every serde call returns a result that has room for the error.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ErrorDetail {
    message: String,
    /// The fields and variants that lead to the failing value, innermost first.
    fields: Vec<String>,
}

impl ValueError {
    /// An error with this message.
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(ErrorDetail {
            message: message.to_string(),
            fields: Vec::new(),
        }))
    }

    /// The error for a value that nests more than `most` levels deep.
    #[cold]
    fn too_deep(most: u32) -> Self {
        Self::new(format_args!(
            "the value nests more than {most} levels deep; store long chains in a Vec"
        ))
    }

    /// Adds the field that the error has just come out of. Only the innermost few are kept.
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
