//! What comparing a column with the live values writes to, and what it returns.

use hecs_rewind_delta::{Encoder, Kernel, Span};

use super::Footprint;
use crate::rewind::ChangeWriter;

/// Where the columns of one frame write what has changed. A recorder keeps it from frame to frame, to use its buffers
/// again.
pub(crate) struct Output {
    /// The script, for values that change field by field and for small plain columns.
    pub fields: ChangeWriter,
    /// The patches, for large plain columns and for those whose length changes.
    pub encoder: Encoder,
    /// The footprint of the column that was compared last.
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
    /// Nothing has changed.
    Unchanged,
    /// The change is in the current section of the script.
    Written,
    /// The change is a patch in the encoder.
    Plain(PlainChange),
}

/// How a plain column differs between two frames. Its patch can be applied in either direction.
#[derive(Clone, Copy)]
pub(crate) struct PlainChange {
    /// The number of rows in the earlier frame.
    pub before: u32,
    /// The number of rows in the later frame.
    pub after: u32,
    /// Where its patch lies among those of the frame.
    pub span: Span,
}
