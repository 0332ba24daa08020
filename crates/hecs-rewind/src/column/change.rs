use std::any::Any;

use hecs_rewind_delta::Span;

use super::Stored;
use super::lists::Patched;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Back,
    Forward,
}

/// How one column differs between two frames. It can be applied in either direction, any number of times.
pub(crate) enum Change {
    Plain {
        before: u32,
        after: u32,
        span: Span,
    },
    Values {
        edit: Box<dyn Any + Send + Sync>,
        bytes: usize,
    },
}

impl Change {
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Plain { .. } => 0,
            Self::Values { bytes, .. } => *bytes,
        }
    }
}

/// Each side holds its values for `rows`, and then its rows past `common`.
pub(super) struct Edit<S> {
    pub common: usize,
    pub rows: Box<[u32]>,
    pub before: Box<[S]>,
    pub after: Box<[S]>,
    /// The changed rows that are too large to hold twice.
    pub patched: Box<[(u32, Patched<S>)]>,
}

impl<S: Stored> Edit<S> {
    pub fn into_change(self) -> Change {
        let values: usize = self
            .before
            .iter()
            .chain(&self.after)
            .map(|value| size_of::<S>() + value.heap_bytes())
            .sum();
        let patched: usize = self
            .patched
            .iter()
            .map(|row| size_of_val(row) + row.1.heap_bytes())
            .sum();
        Change::Values {
            bytes: size_of::<Self>() + size_of_val(&*self.rows) + values + patched,
            edit: Box::new(self),
        }
    }
}
