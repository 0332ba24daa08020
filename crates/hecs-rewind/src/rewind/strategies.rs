//! The ways to treat a field whose type may be another crate's, and so cannot be given an impl of `Rewind`.
//!
//! This file has the [`Via`] trait, the basic strategies, and the macros that the others are written with. `probe`
//! picks among them.

use std::marker::PhantomData;

use bytemuck::Pod;
use hecs::Entity;
use hecs_rewind_format::values;
use serde::Serialize;

use super::change::ChangeCodec;
use super::{
    Blanks, ChangeReader, ChangeWriter, Contents, Differences, Digest, Fingerprint, Plain, Rewind,
    Savable, ValueReader, ValueWriter, measure, references, walk,
};

/// A strategy: the methods of [`Rewind`], supplied for `T` from outside. Each is documented there.
///
/// By default a value is stored as clones, owns no memory, holds no entities, and adds nothing to a digest.
#[diagnostic::on_unimplemented(
    message = "a field of type `{T}` cannot be rewound",
    label = "not `Rewind`, `Pod` or serde, or else shared mutable state",
    note = "if play depends on it, let it be seen: own it and share no lock; derive `Rewind` for its type; give the field \
            a `#[serde(with = \"…\")]`, unless its type has a type parameter; or register the whole value with \
            `Rule::serde()` or `Rule::via(…)`, in place of this derive",
    note = "if it is a texture, a sound or the like, write `#[serde(with = \"SavedAsKey::<…>\")]` to save it as a key, \
            or `#[rewind(keep)]` to leave it out of rewinds and saves",
    note = "`#[rewind(clone)]` rewinds it unseen, so that no checksum or check finds a desync in it"
)]
pub trait Via<T: Clone> {
    fn same(a: &T, b: &T) -> bool;

    fn heap_bytes(_: &T) -> usize {
        0
    }

    fn visit_entities(_: &T, _: &mut dyn FnMut(Entity)) {}

    fn map_entities(_: &mut T, _: &mut dyn FnMut(Entity) -> Entity) {}

    #[inline]
    fn restore(value: &mut T, from: &T) {
        value.clone_from(from);
    }

    fn write_change(recorded: &mut T, new: &T, out: &mut ChangeWriter)
    where
        T: 'static,
    {
        out.clones_unless(Self::same(recorded, new), recorded, new, Self::heap_bytes);
    }

    fn apply_change(value: &mut T, input: &mut ChangeReader<'_>)
    where
        T: 'static,
    {
        input.clones(value);
    }

    fn write_whole(value: &T, out: &mut ValueWriter)
    where
        T: 'static,
    {
        out.clone_of(value, Self::heap_bytes);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> T
    where
        T: 'static,
    {
        input.cloned()
    }

    fn list_contents(_: &mut Contents) {}

    fn fill_kept(_value: &mut T, _base: &T, _: &mut Blanks) {}

    fn digest(_: &T, _: &mut Digest) {}

    fn differences(a: &T, b: &T, out: &mut Differences) {
        out.compare(a, b, Self::digest);
    }

    fn layout(out: &mut Fingerprint) {
        out.opaque::<T>();
    }

    #[inline]
    fn keeps(_depth: u8) -> bool {
        false
    }

    #[inline]
    fn plain() -> Option<Plain<T>> {
        None
    }
}

/// Implements the four methods that write and apply changes through those of another type and trait.
macro_rules! forward_changes {
    ($ty:ty => $to:ty as $by:path) => {
        #[inline]
        fn write_change(recorded: &mut $ty, new: &$ty, out: &mut $crate::rewind::ChangeWriter)
        where
            $ty: 'static,
        {
            <$to as $by>::write_change(recorded, new, out)
        }

        #[inline]
        fn apply_change(value: &mut $ty, input: &mut $crate::rewind::ChangeReader<'_>)
        where
            $ty: 'static,
        {
            <$to as $by>::apply_change(value, input)
        }

        #[inline]
        fn write_whole(value: &$ty, out: &mut $crate::rewind::ValueWriter)
        where
            $ty: 'static,
        {
            <$to as $by>::write_whole(value, out)
        }

        #[inline]
        fn read_whole(input: &mut $crate::rewind::ValueReader<'_>) -> $ty
        where
            $ty: 'static,
        {
            <$to as $by>::read_whole(input)
        }
    };
}
pub(super) use forward_changes;

/// Implements the methods that write changes for an `Arc`, which is stored as another pointer to its content.
/// `$heap_bytes` measures what that content owns.
macro_rules! shared_changes {
    ($ty:ty, $heap_bytes:expr) => {
        fn write_change(recorded: &mut $ty, new: &$ty, out: &mut $crate::rewind::ChangeWriter)
        where
            $ty: 'static,
        {
            if Self::same(recorded, new) {
                out.not_replaced();
            } else {
                out.replace(recorded, new, Self::write_whole, Self::read_whole);
            }
        }

        fn write_whole(value: &$ty, out: &mut $crate::rewind::ValueWriter)
        where
            $ty: 'static,
        {
            // This comes before the clone, which would count as a second owner.
            let heap_bytes = $crate::rewind::sizes::if_private(value, $heap_bytes);
            out.private_bytes += heap_bytes;
            out.hold_boxed(Box::new(value.clone()), heap_bytes);
        }
    };
}
pub(super) use shared_changes;

/// What a field gets if no strategy fits it. It implements no [`Via`], so that using it is the compile error.
pub struct Unsupported;

impl Unsupported {
    /// Gives way to the strategy for an asset or a cloned field.
    #[inline(always)]
    pub fn or_use<Other>(self, other: Other) -> Other {
        other
    }

    /// Gives way to the field's serde adapter.
    #[inline(always)]
    pub fn or_adapt<Other>(self, other: Other) -> Other {
        other
    }
}

/// Like [`Unsupported`], for an `Arc` whose content cannot be cloned, such as a lock. It does not give way to a serde
/// adapter, which would only hide that the content does not rewind.
pub struct SharedMutable;

impl SharedMutable {
    #[inline(always)]
    pub fn or_use<Other>(self, other: Other) -> Other {
        other
    }
}

/// Treats a container through the strategies of its type arguments. `Inner` is a tuple of those, filled up to two with
/// `()` unless the container is itself a tuple. The impls are in `containers` and `tracked`.
pub struct Inside<Inner>(pub(super) PhantomData<Inner>);

/// For a type that implements [`Rewind`] itself.
pub struct Own;

#[diagnostic::do_not_recommend]
impl<T: Rewind> Via<T> for Own {
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a.same(b)
    }

    #[inline]
    fn heap_bytes(value: &T) -> usize {
        value.heap_bytes()
    }

    #[inline]
    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        value.visit_entities(visit);
    }

    #[inline]
    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        value.map_entities(map);
    }

    #[inline]
    fn restore(value: &mut T, from: &T) {
        value.restore(from);
    }

    forward_changes!(T => T as Rewind);

    fn list_contents(out: &mut Contents) {
        T::list_contents(out);
    }

    fn fill_kept(value: &mut T, base: &T, out: &mut Blanks) {
        T::fill_kept(value, base, out);
    }

    #[inline]
    fn digest(value: &T, out: &mut Digest) {
        value.digest(out);
    }

    fn differences(a: &T, b: &T, out: &mut Differences) {
        a.differences(b, out);
    }

    fn layout(out: &mut Fingerprint) {
        T::layout(out);
    }

    #[inline]
    fn keeps(depth: u8) -> bool {
        T::keeps(depth)
    }

    #[inline]
    fn plain() -> Option<Plain<T>> {
        T::plain()
    }
}

/// Implements [`Rewind`] through a [`Via`].
macro_rules! rewind_via {
    ([$($generics:tt)*] $ty:ty => $via:ty) => {
        impl<$($generics)*> $crate::Rewind for $ty {
            $crate::__saved_as_itself!();

            #[inline]
            fn same(&self, other: &Self) -> bool {
                <$via as $crate::rewind::Via<Self>>::same(self, other)
            }

            #[inline]
            fn heap_bytes(&self) -> usize {
                <$via as $crate::rewind::Via<Self>>::heap_bytes(self)
            }

            #[inline]
            fn visit_entities(&self, visit: &mut dyn FnMut(hecs::Entity)) {
                <$via as $crate::rewind::Via<Self>>::visit_entities(self, visit);
            }

            #[inline]
            fn map_entities(&mut self, map: &mut dyn FnMut(hecs::Entity) -> hecs::Entity) {
                <$via as $crate::rewind::Via<Self>>::map_entities(self, map);
            }

            #[inline]
            fn restore(&mut self, from: &Self) {
                <$via as $crate::rewind::Via<Self>>::restore(self, from);
            }

            $crate::rewind::strategies::forward_changes!(Self => $via as $crate::rewind::Via<Self>);

            fn list_contents(out: &mut $crate::rewind::Contents) {
                <$via as $crate::rewind::Via<Self>>::list_contents(out);
            }

            fn fill_kept(value: &mut Self, base: &Self, out: &mut $crate::rewind::Blanks) {
                <$via as $crate::rewind::Via<Self>>::fill_kept(value, base, out);
            }

            #[inline]
            fn digest(&self, out: &mut $crate::rewind::Digest) {
                <$via as $crate::rewind::Via<Self>>::digest(self, out);
            }

            fn layout(out: &mut $crate::rewind::Fingerprint) {
                <$via as $crate::rewind::Via<Self>>::layout(out);
            }

            #[inline]
            fn keeps(depth: u8) -> bool {
                <$via as $crate::rewind::Via<Self>>::keeps(depth)
            }

            #[inline]
            fn plain() -> Option<$crate::rewind::Plain<Self>> {
                <$via as $crate::rewind::Via<Self>>::plain()
            }
        }
    };
}
pub(super) use rewind_via;

/// For a `Pod` type, which is compared, stored and hashed as its bytes.
pub struct ByBits;

#[diagnostic::do_not_recommend]
impl<T: Pod> Via<T> for ByBits {
    forward_changes!(T => Self as ChangeCodec<T>);

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        bytemuck::bytes_of(a) == bytemuck::bytes_of(b)
    }

    #[inline]
    fn digest(value: &T, out: &mut Digest) {
        out.bytes(bytemuck::bytes_of(value));
    }

    fn layout(out: &mut Fingerprint) {
        out.number(size_of::<T>());
    }

    #[inline]
    fn plain() -> Option<Plain<T>> {
        Some(Plain::marked())
    }
}

/// For a `Pod` type that serde knows. It is compared and stored as its bytes, but hashed through serde, which leaves
/// out any bytes that only pad it.
pub struct ByBitsAndSerde;

#[diagnostic::do_not_recommend]
impl<T: Pod + Serialize> Via<T> for ByBitsAndSerde {
    forward_changes!(T => ByBits as ChangeCodec<T>);

    #[inline]
    fn same(a: &T, b: &T) -> bool {
        ByBits::same(a, b)
    }

    #[inline]
    fn digest(value: &T, out: &mut Digest) {
        walk::digest(value, out);
    }

    fn layout(out: &mut Fingerprint) {
        // serde shows a type's structure only by way of a value.
        let encoding = values::encode(&mut Vec::new(), u32::MAX, |encoder| {
            encoder.row(&T::zeroed(), [])
        });
        match encoding {
            Ok(encoding) => out.hash(encoding.stable_hash()),
            Err(_) => out.opaque::<T>(),
        }
    }

    #[inline]
    fn plain() -> Option<Plain<T>> {
        ByBits::plain()
    }
}

/// For a type that shows its content only to serde. It is compared by its serialized form, and stored as clones.
pub struct BySerde;

#[diagnostic::do_not_recommend]
impl<T: Clone + Savable> Via<T> for BySerde {
    fn same(a: &T, b: &T) -> bool {
        walk::same(a, b)
    }

    fn heap_bytes(value: &T) -> usize {
        if std::mem::needs_drop::<T>() {
            measure::heap_bytes(value)
        } else {
            0
        }
    }

    fn list_contents(out: &mut Contents) {
        out.serde_only::<T>();
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        references::visit(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        references::map(value, map);
    }

    fn digest(value: &T, out: &mut Digest) {
        walk::digest(value, out);
    }
}
