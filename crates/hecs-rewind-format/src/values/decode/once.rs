//! Reads a shared value from where it is stored, apart from the row.

use serde::de::Visitor;

use super::{Decoder, ValueDeserializer};
use crate::primitive::malformed;
use crate::values::sharing::{self, Identity};
use crate::values::{Shape, ValueError, ValueResult};

/// The most bytes of shared values that one decoder reads as copies. A type that does not share reads a value anew for
/// each row, so without a limit a small file could describe endless work.
const MOST_REREAD: u64 = 256 << 20;

impl<'a> Decoder<'a> {
    /// Reads a shared value's number from the row, and gives the identity and the content that the place `list` has for
    /// it.
    pub(super) fn shared_value(&mut self, list: u32) -> ValueResult<(Identity, &'a [u8])> {
        let Shape::Stored(bytes) = self.shape(list)? else {
            return Err(malformed());
        };
        let (identity, content) = bytes.split_first_chunk().ok_or_else(malformed)?;
        Ok((Identity::from_le_bytes(*identity), content))
    }

    /// Goes back from the content of a shared value to the rest of its `row`, and checks the limit on copies.
    fn leave_shared(&mut self, row: &'a [u8]) -> ValueResult<()> {
        self.input = row;
        match self.shared_bytes <= MOST_REREAD {
            true => Ok(()),
            false => Err(ValueError::new(format_args!(
                "its shared values take more than {} MiB if each row has a copy; read them with `SavedOnce`, outside any `flatten`, `tag` or `untagged`",
                MOST_REREAD >> 20
            ))),
        }
    }
}

impl<'a> ValueDeserializer<'_, 'a> {
    /// Reads the content of a `Shape::Shared(place, list)` as an ordinary value, for a reader that does not share it.
    #[cold]
    pub(in crate::values) fn copy_of_shared<R>(
        self,
        place: u32,
        list: u32,
        read: impl FnOnce(ValueDeserializer<'_, 'a>) -> ValueResult<R>,
    ) -> ValueResult<R> {
        let (_, content) = self.decoder.shared_value(list)?;
        let row = std::mem::replace(&mut self.decoder.input, content);
        let value = read(self.decoder.at(place)?)?;
        self.decoder.shared_bytes += (content.len() - self.decoder.input.len()) as u64;
        self.decoder.leave_shared(row).map(|()| value)
    }

    /// Gives a shared value to `read_shared`. That reads each value only once, so the bytes do not count as copies.
    pub(super) fn visit_shared<V: Visitor<'a>>(self, visitor: V) -> ValueResult<V::Value> {
        let Shape::Shared(place, list) = *self.shape else {
            // The value was saved in the row, as when its field was not yet shared.
            return self.wrapped(|at| visitor.visit_newtype_struct(at));
        };
        let (identity, content) = self.decoder.shared_value(list)?;
        let row = std::mem::replace(&mut self.decoder.input, content);
        let at = self.decoder.at(place)?;
        sharing::announce(identity);
        let value = visitor.visit_newtype_struct(at)?;
        self.decoder.leave_shared(row).map(|()| value)
    }
}
