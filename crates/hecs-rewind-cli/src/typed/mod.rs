//! Values as JSON that can be read back, checked against the shapes of their column.
//!
//! The form is that of `show --json`, with three additions where that one loses something:
//! - A whole number past 2^53 is text, since many programs would round it, and a NaN may be `"NaN:"` and its bits.
//! - A reference that its path does not identify has a `number` as well.
//! - A value that would be taken for another shape is `{"$shape": [...], "$value": ...}`.
//!
//! A column's shapes are a tree of *places*. Place 0 is the row, the others are its fields and elements, and each lists
//! the shapes that values have had there. A *route* says which shape each field of one struct has, and then its end.
//!
//! This module uses `save`, for the targets of references. It does no I/O.

mod choose;
mod numbers;
mod read;
mod references;
mod syntax;
mod write;

pub use self::read::{Mismatch, Reader};
pub use self::references::References;
pub use self::syntax::Json;
pub use self::write::exact;
