//! Reads a shared value from where it is stored, apart from the row.

use serde::de::Visitor;

use super::{At, Decoder, Read};
use crate::primitive::malformed;
use crate::values::shared::{self, Identity};
use crate::values::{Shape, ValueError};

/// A reader that does not share reads a value anew for each row, so a small file could describe endless work.
const MOST_REREAD: u64 = 256 << 20;

impl<'a> Decoder<'a> {
    /// Reads a number, and gives the identity and the content of the value that has it in the list.
    pub(super) fn stored(&mut self, list: u32) -> Read<(Identity, &'a [u8])> {
        let Shape::StoredRows(bytes) = self.shape(list)? else {
            return Err(malformed());
        };
        let (identity, content) = bytes.split_first_chunk().ok_or_else(malformed)?;
        Ok((Identity::from_le_bytes(*identity), content))
    }

    /// Goes back to the row from the content of a shared value.
    fn leave_shared(&mut self, content: &[u8], row: &'a [u8], may_repeat: bool) -> Read<()> {
        if may_repeat {
            self.shared_bytes += (content.len() - self.input.len()) as u64;
        }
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

impl<'a> At<'_, 'a> {
    /// Reads a copy of a [`Shape::Shared`].
    #[cold]
    pub(in crate::values) fn copy_of_shared<R>(
        self,
        (place, list): (u32, u32),
        read: impl FnOnce(At<'_, 'a>) -> Read<R>,
    ) -> Read<R> {
        let (_, content) = self.decoder.stored(list)?;
        let row = std::mem::replace(&mut self.decoder.input, content);
        let value = read(self.decoder.at(place)?)?;
        self.decoder
            .leave_shared(content, row, true)
            .map(|()| value)
    }

    /// For [`shared::read_shared`], which reads each value only once.
    pub(super) fn visit_shared<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        let Shape::Shared(place, list) = *self.shape else {
            return self.wrapped(|at| visitor.visit_newtype_struct(at));
        };
        let (identity, content) = self.decoder.stored(list)?;
        let row = std::mem::replace(&mut self.decoder.input, content);
        let at = self.decoder.at(place)?;
        shared::announce(identity);
        let value = visitor.visit_newtype_struct(at)?;
        self.decoder
            .leave_shared(content, row, false)
            .map(|()| value)
    }
}
