//! The ways to treat a field whose type may be another crate's, and so cannot be given an impl of `Rewind`.

use std::sync::Arc;

use bytemuck::Pod;
use hecs::Entity;
use hecs_rewind_format::values;
use serde::Serialize;

use super::{Differences, Digest, EditList, Fingerprint, Plain, Rewind, Savable, VisitList, walk};

/// The methods of [`Rewind`], supplied for `T` from outside.
#[diagnostic::on_unimplemented(
    message = "a field of type `{T}` cannot be rewound",
    label = "not `Rewind`, `Pod` or serde, or else shared mutable state",
    note = "derive `Rewind` for it; or write `#[rewind(keep)]` on the field to leave it as it is, or \
            `#[rewind(clone)]` to copy it in every frame",
    note = "to save foreign state such as a random generator, make it a component or resource of its own, with \
            `Rule::via(…)`"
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

    #[inline]
    fn visit_lists<'a>(_: &'a T, _: VisitList<'a, '_>) {}

    #[inline]
    fn edit_lists(_: &mut T, _: EditList<'_>) {}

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

/// Implements no [`Via`], so that using it is the compile error.
pub struct Unsupported;

/// The type's own impl.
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

    #[inline]
    fn visit_lists<'a>(value: &'a T, visit: VisitList<'a, '_>) {
        value.visit_lists(visit);
    }

    #[inline]
    fn edit_lists(value: &mut T, edit: EditList<'_>) {
        value.edit_lists(edit);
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

            #[inline]
            fn visit_lists<'a>(&'a self, visit: $crate::rewind::VisitList<'a, '_>) {
                <$via as $crate::rewind::Via<Self>>::visit_lists(self, visit);
            }

            #[inline]
            fn edit_lists(&mut self, edit: $crate::rewind::EditList<'_>) {
                <$via as $crate::rewind::Via<Self>>::edit_lists(self, edit);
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

/// For a `Pod` type.
pub struct ByBits;

#[diagnostic::do_not_recommend]
impl<T: Pod> Via<T> for ByBits {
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

/// For a `Pod` type that serde knows, and so knows which of its bytes are padding in disguise.
pub struct ByBitsAndSerde;

#[diagnostic::do_not_recommend]
impl<T: Pod + Serialize> Via<T> for ByBitsAndSerde {
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        ByBits::same(a, b)
    }

    #[inline]
    fn digest(value: &T, out: &mut Digest) {
        walk::digest(value, out);
    }

    fn layout(out: &mut Fingerprint) {
        match values::encode(&mut Vec::new(), u32::MAX, |encoder| {
            encoder.row(&T::zeroed(), [])
        }) {
            Ok(encoding) => out.hash(encoding.stable_hash()),
            Err(_) => out.opaque::<T>(),
        }
    }

    #[inline]
    fn plain() -> Option<Plain<T>> {
        ByBits::plain()
    }
}

/// For a type that shows its content only to serde.
pub struct BySerde;

#[diagnostic::do_not_recommend]
impl<T: Clone + Savable> Via<T> for BySerde {
    fn same(a: &T, b: &T) -> bool {
        walk::same(a, b)
    }

    fn heap_bytes(value: &T) -> usize {
        if std::mem::needs_drop::<T>() {
            walk::size(value)
        } else {
            0
        }
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        walk::visit_entities(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        walk::map_entities(value, map);
    }

    fn digest(value: &T, out: &mut Digest) {
        walk::digest(value, out);
    }
}

/// For a type that can only be cloned.
pub struct ByClone;

#[diagnostic::do_not_recommend]
impl<T: Clone> Via<T> for ByClone {
    fn same(_: &T, _: &T) -> bool {
        false
    }
}

/// For an `Arc` whose content cannot be seen.
pub struct ByPointer;

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Via<Arc<T>> for ByPointer {
    #[inline]
    fn same(a: &Arc<T>, b: &Arc<T>) -> bool {
        Arc::ptr_eq(a, b)
    }
}

/// For a function pointer. One function can have two addresses, which costs no more than a needless copy.
pub struct ByAddress;

#[diagnostic::do_not_recommend]
impl<T: Copy + PartialEq> Via<T> for ByAddress {
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }
}
