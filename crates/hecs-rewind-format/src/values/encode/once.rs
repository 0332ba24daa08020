//! Writes a shared value the first time that it is met, and from then on its number.

use ahash::AHashMap;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{At, Encoder, Written, encode_in_passes};
use crate::primitive;
use crate::values::shared::{self, Identity};
use crate::values::{Shape, ValueError};

#[derive(Default)]
pub(super) struct Once {
    /// By the place of a list of stored values and a value's identity: its number in that list.
    numbers: AHashMap<(u32, Identity), u32>,
    /// Whether the output will only be hashed. A shared value is then written as its identity.
    pub is_identifying: bool,
}

/// Writes a value at a place and depth. It has no type, so that the code below is compiled once.
type Write<'a> = &'a dyn Fn(&mut Encoder<'_>, u32, u32) -> Written;

/// The identity that a column would give a value in which it knows of no entity.
pub(in crate::values) fn identity_of<T: Serialize + ?Sized>(value: &T) -> Option<Identity> {
    let mut bytes = Vec::new();
    let encoding = encode_in_passes(&mut bytes, u32::MAX, true, &mut |alone| {
        alone.value(0, 0, value)
    })
    .ok()?;
    Some(xxh3_128_with_seed(&bytes, encoding.stable_hash()))
}

impl At<'_, '_> {
    pub(super) fn write_once<T: Serialize + ?Sized>(self, value: &T) -> Written {
        let write: Write<'_> = &|encoder, place, depth| encoder.value(place, depth, value);
        match shared::identity(value, || self.identify(write))? {
            Some(identity) => self.store(identity, write),
            None => write(self.encoder, self.place, self.depth),
        }
    }

    /// A value that refers to an entity gets no identity. The number of a reference holds for one file only, and must
    /// lie in the row for that to be copied to another.
    fn identify(&self, write: Write<'_>) -> Result<Option<Identity>, ValueError> {
        let mut bytes = Vec::new();
        let encoding = encode_in_passes(&mut bytes, self.encoder.nesting, true, &mut |alone| {
            alone.references.clone_from(&self.encoder.references);
            write(alone, 0, self.depth + 1)
        })?;
        let shapes = encoding.shapes();
        Ok((!shapes.has_references()).then(|| xxh3_128_with_seed(&bytes, shapes.stable_hash())))
    }

    fn store(self, identity: Identity, write: Write<'_>) -> Written {
        let At {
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
        if encoder.once.is_identifying {
            encoder.out.extend(identity.to_le_bytes());
            return Ok(());
        }
        let number = match encoder.once.numbers.get(&(list, identity)) {
            Some(&number) => number,
            None => {
                let (start, references) =
                    (encoder.out.len(), std::mem::take(&mut encoder.references));
                encoder.out.extend(identity.to_le_bytes());
                write(encoder, content, depth + 1)?;
                encoder.references = references;
                let stored = &mut encoder.places[list as usize];
                stored.push(Shape::StoredRows(encoder.out.split_off(start)));
                let number = stored.len() as u32 - 1;
                encoder.once.numbers.insert((list, identity), number);
                number
            }
        };
        primitive::write(encoder.out, number, false);
        Ok(())
    }
}
