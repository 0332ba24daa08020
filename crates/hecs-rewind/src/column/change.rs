use hecs_rewind_delta::{Encoder, Kernel, Span};

use super::Footprint;
use crate::rewind::ChangeWriter;

/// Where the columns of one frame write what has changed.
pub(crate) struct Output {
    pub fields: ChangeWriter,
    /// For large plain columns.
    pub encoder: Encoder,
    /// That of the column which was compared last.
    pub footprint: Footprint,
}

impl Output {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            fields: ChangeWriter::new(),
            encoder: Encoder::new(kernel),
            footprint: Footprint::default(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.fields.heap_bytes() + self.encoder.heap_bytes()
    }
}

/// What comparing a column has found.
#[must_use]
pub(crate) enum Update {
    Still,
    /// The change is in the current section of the script.
    Written,
    Plain(PlainChange),
}

/// How a plain column differs between two frames. Its patch can be applied in either direction.
#[derive(Clone, Copy)]
pub(crate) struct PlainChange {
    /// The numbers of rows.
    pub before: u32,
    pub after: u32,
    pub span: Span,
}
