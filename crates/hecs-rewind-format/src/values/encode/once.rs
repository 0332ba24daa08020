//! Writes a shared value the first time that it is met, and from then on its number.

use ahash::AHashMap;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{Encoder, Purpose, ValueSerializer, encode_in_passes};
use crate::primitive::{self, Width};
use crate::values::sharing::{self, Identity};
use crate::values::{Shape, ValueError, ValueResult};

/// The shared values that an encoder has stored in its current pass.
#[derive(Default)]
pub(super) struct SharedValues {
    /// Each value's number within its list, by the place of that list and the value's identity.
    numbers: AHashMap<(u32, Identity), u32>,
}

/// Writes a value at a place and a depth. It hides the value's type, so that the code below is compiled once.
type WriteValue<'a> = &'a dyn Fn(&mut Encoder<'_>, u32, u32) -> ValueResult<()>;

/// The identity of a value by itself, with any handles in it taken as plain numbers. `None` if it fails to serialize.
pub(in crate::values) fn identity_of<T: Serialize + ?Sized>(value: &T) -> Option<Identity> {
    let mut bytes = Vec::new();
    let encoding = encode_in_passes(&mut bytes, u32::MAX, Purpose::Identify, &mut |scratch| {
        scratch.value(0, 0, value)
    })
    .ok()?;
    Some(xxh3_128_with_seed(&bytes, encoding.stable_hash()))
}

impl ValueSerializer<'_, '_> {
    /// Writes a shared value: as its number if it has an identity, and otherwise in the row like any other value.
    pub(super) fn write_once<T: Serialize + ?Sized>(self, value: &T) -> ValueResult<()> {
        let write: WriteValue<'_> = &|encoder, place, depth| encoder.value(place, depth, value);
        match sharing::identity(value, || self.identify(write))? {
            Some(identity) => self.store(identity, write),
            None => write(self.encoder, self.place, self.depth),
        }
    }

    /// Encodes the value by itself, and hashes its bytes and shapes.
    ///
    /// A value that refers to an entity gets no identity. A reference's number holds for one file only, so it must lie
    /// in the row, where it can be changed when the row is copied to another file.
    fn identify(&self, write: WriteValue<'_>) -> Result<Option<Identity>, ValueError> {
        let mut bytes = Vec::new();
        let encoding = encode_in_passes(
            &mut bytes,
            self.encoder.nesting,
            Purpose::Identify,
            &mut |scratch| {
                scratch.references.clone_from(&self.encoder.references);
                write(scratch, 0, self.depth + 1)
            },
        )?;
        let shapes = encoding.shapes();
        Ok((!shapes.has_references()).then(|| xxh3_128_with_seed(&bytes, shapes.stable_hash())))
    }

    /// Writes the value's number in the list of its place, and first adds the value to that list if it is new.
    fn store(self, identity: Identity, write: WriteValue<'_>) -> ValueResult<()> {
        let ValueSerializer {
            encoder,
            place,
            depth,
        } = self;
        let is_shared = |shape: &Shape| match *shape {
            Shape::Shared(content, list) => Some((content, list)),
            _ => None,
        };
        let (content, list) =
            encoder.choose(place, is_shared, 2, |first| Shape::Shared(first, first + 1));
        // A number would depend on the order in which values were met, and so could not go into a hash.
        if encoder.purpose == Purpose::Identify {
            encoder.out.extend(identity.to_le_bytes());
            return Ok(());
        }
        let number = match encoder.shared.numbers.get(&(list, identity)) {
            Some(&number) => number,
            None => {
                // The value is written to the end of the output, and then moved from there into the shapes.
                let start = encoder.out.len();
                // A stored value must hold no reference, so the row's handles are set aside while it is written.
                let references = std::mem::take(&mut encoder.references);
                encoder.out.extend(identity.to_le_bytes());
                write(encoder, content, depth + 1)?;
                encoder.references = references;
                let stored = &mut encoder.places[list as usize];
                stored.push(Shape::Stored(encoder.out.split_off(start)));
                let number = stored.len() as u32 - 1;
                encoder.shared.numbers.insert((list, identity), number);
                number
            }
        };
        primitive::write(encoder.out, number, Width::Varint);
        Ok(())
    }
}
