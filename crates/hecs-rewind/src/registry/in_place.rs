//! Components that also have their own rkyv archive in a save.

use hecs::Entity;
use rkyv::api::high::HighSerializer;
use rkyv::rancor::{BoxedError, Fallible};
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::with::{ArchiveWith, SerializeWith};

use crate::column::{AnyColumn, Stored, bits};
use crate::rewind::Fingerprint;
use crate::{BoxError, Rewind};

/// How to write a type's own rkyv archive. `Rule::archived` makes it, and a save's encoder uses it.
pub(crate) struct InPlace {
    /// The hash of the type's layout. The error names a type within it whose layout cannot be seen, and fails
    /// `RegistryBuilder::build`.
    pub fingerprint: Result<u64, &'static str>,
    pub write: WriteChunks,
}

/// Appends an archive of each row in the consecutive chunks of one column.
type WriteChunks = fn(&[&dyn AnyColumn], &mut Vec<u8>) -> Result<(), BoxError>;

/// What [`Rule::archived`](crate::Rule::archived) asks of a type: rkyv's `Archive` and `Serialize`. It is implemented
/// for every type that has them. That method has an example.
pub trait Archivable:
    for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, BoxedError>>
{
}

impl<T: for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, BoxedError>>> Archivable
    for T
{
}

/// Hashes the layout of a type's archive. The bytes of an archive may be read only as a type with the same hash.
pub(crate) fn fingerprint<T: Rewind + rkyv::Archive>() -> Result<u64, &'static str> {
    let mut out = Fingerprint::default();
    out.number(size_of::<T::Archived>());
    out.number(align_of::<T::Archived>());
    T::layout(&mut out);
    out.finish()
}

impl InPlace {
    pub fn of<T: Stored + Archivable>() -> Self {
        let write = |chunks: &[&dyn AnyColumn], out: &mut Vec<u8>| {
            let rows: Vec<&T> = chunks
                .iter()
                .flat_map(|chunk| chunk.rows().iter())
                .collect();
            let archives = rows.into_iter().map(rkyv::to_bytes::<BoxedError>);
            Ok(hecs_rewind_format::in_place::write(out, archives)?)
        };
        Self {
            fingerprint: fingerprint::<T>(),
            write,
        }
    }
}

/// Lets rkyv archive an `Entity`, as the bits of its handle: `#[rkyv(with = EntityAsBits)]`.
///
/// In an archive they are the handle that [`Object::entity`](crate::inspect::Object::entity) gives for the target.
///
/// [`Rule::archived`](crate::Rule::archived) has an example.
#[derive(Clone, Copy, Debug)]
pub struct EntityAsBits;

impl ArchiveWith<Entity> for EntityAsBits {
    type Archived = rkyv::Archived<u64>;
    type Resolver = ();

    fn resolve_with(entity: &Entity, (): (), out: rkyv::Place<Self::Archived>) {
        out.write(bits(*entity).into());
    }
}

impl<S: Fallible + ?Sized> SerializeWith<Entity, S> for EntityAsBits {
    fn serialize_with(_: &Entity, _: &mut S) -> Result<(), S::Error> {
        Ok(())
    }
}
