//! How a value's change from one frame to the next is written down, and applied in either direction.
//!
//! A type visits its fields in a fixed order, and each field takes its places in the frame's
//! [`Script`](hecs_rewind_delta::Script):
//!
//! | Field | Places | What a change stores |
//! |---|---|---|
//! | A number, `bool`, `char`, `Entity` or `Pod` value | A word for every four bytes | The XOR of old and new |
//! | A struct, tuple, box or short array | Those of its fields | |
//! | An enum, `Option` or `Result` | Data, then those of its fields if the variant stays | Both values whole |
//! | A list or string | Data and a level | What was removed and inserted; the elements that changed |
//! | An ordered map or set | Data and a level | The same, by key |
//! | A hash map | Data, then a level if its keys and order stay | Two clones; the values that changed |
//! | A `Tracked` value | A level | The places of its value |
//! | What has no byte form | Data | Two clones |
//!
//! Data has two sides: one that leads back to the old value, and one that leads on to the new.
//!
//! A type's `write_change` and `apply_change` must visit the same places in the same order, since the script numbers
//! them only by counting.
//!
//! This module uses the strategies of `rewind` and the delta crate's script. It changes only the values that it is
//! handed, sees no world and does no I/O. It runs the `Clone`, `Drop`, `PartialEq`, `Ord` and `Hash` of the game's types,
//! and their `size` functions.

#[allow(unsafe_code)]
mod clones;
mod dropping;
mod kept;
mod list_compare;
mod lists;
mod maps;
mod reader;
mod scalars;
mod splices;
pub(super) mod text;
mod whole;
mod wrappers;
mod writer;

pub(crate) use clones::Clones;
pub use dropping::{WithDrop, WithoutDrop};
pub use kept::Kept;
pub use reader::ChangeReader;
pub(crate) use reader::Direction;
pub(super) use scalars::Bits;
pub use whole::{ValueReader, ValueWriter};
pub use writer::ChangeWriter;

/// The four change methods of [`Via`](super::Via), for `Pod` values and the standard containers. It is a trait of its
/// own so that they can be implemented here, apart from the rest of their strategy, which forwards to them.
pub(super) trait ChangeCodec<T> {
    fn write_change(recorded: &mut T, new: &T, out: &mut ChangeWriter);
    fn apply_change(value: &mut T, input: &mut ChangeReader<'_>);
    fn write_whole(value: &T, out: &mut ValueWriter);
    fn read_whole(input: &mut ValueReader<'_>) -> T;
}
