//! Lets derived code ask which traits a field's type has.
//!
//! Method lookup tries a receiver with all its `&`s first and then peels them off one by one, passing over impls
//! whose bounds fail. So each tier is implemented at its own depth, and the best that applies is the one called.

use std::marker::PhantomData;

use hecs::Entity;

use super::{
    ChangeReader, ChangeWriter, Contents, Differences, Digest, Fingerprint, ValueReader,
    ValueWriter, Via,
};

/// Stands for `T`, given the strategies `Inner` of its type arguments.
pub struct Probe<T: ?Sized, Inner>(PhantomData<Inner>, PhantomData<T>);

impl<T: ?Sized, Inner> Probe<T, Inner> {
    #[inline(always)]
    pub fn new(_: Inner) -> Self {
        Self(PhantomData, PhantomData)
    }
}

#[allow(
    drop_bounds,
    reason = "a tier asks for the impl, and not for whether dropping does anything"
)]
pub mod tiers {
    use std::marker::PhantomData;
    use std::sync::Arc;

    use bytemuck::Pod;
    use serde::Serialize;

    pub use super::Calls as __Calls;
    use super::Probe;
    use crate::rewind::change::{WithDrop, WithoutDrop};
    use crate::rewind::strategies::{ByPointer, Own};
    use crate::rewind::{
        ByBits, ByBitsAndSerde, ByClone, BySerde, Inside, Kept, Plain, Rewind, Savable,
        Unsupported, Via,
    };

    macro_rules! tiers {
        ($($name:ident: [$($generics:tt)*] $receiver:ty $(where [$($bounds:tt)*])?, $method:ident -> $out:ty = $value:expr;)*) => {$(
            pub trait $name {
                type Out;
                fn $method(&self) -> Self::Out;
            }

            impl<$($generics)*> $name for $receiver $(where $($bounds)*)? {
                type Out = $out;

                #[inline(always)]
                fn $method(&self) -> $out {
                    $value
                }
            }
        )*};
    }

    tiers! {
        __Rewind: [T: Rewind, I] &&&&&&&&&Probe<T, I>, pick -> Own = Own;
        __Container: [T: Clone, I] &&&&&&&&Probe<T, I> where [Inside<I>: Via<T>], pick -> Inside<I> = Inside(PhantomData);
        // serde would gladly look through a lock. What gives one away is that it cannot be cloned.
        __Constant: [T: Clone + Savable, I] &&&&&&&Probe<Arc<T>, I>, pick -> BySerde = BySerde;
        __Mutable: [T: ?Sized, I] &&&&&&Probe<Arc<T>, I>, pick -> Unsupported = Unsupported;
        __BadFirst: [T, I] &&&&&Probe<T, (Unsupported, I)>, pick -> Unsupported = Unsupported;
        __BadSecond: [T, I] &&&&Probe<T, (I, Unsupported)>, pick -> Unsupported = Unsupported;
        __PodAndSerde: [T: Pod + Serialize, I] &&&Probe<T, I>, pick -> ByBitsAndSerde = ByBitsAndSerde;
        __Pod: [T: Pod, I] &&Probe<T, I>, pick -> ByBits = ByBits;
        __Serde: [T: Clone + Savable, I] &Probe<T, I>, pick -> BySerde = BySerde;
        __Nothing: [T: ?Sized, I] Probe<T, I>, pick -> Unsupported = Unsupported;

        __Shared: [T: ?Sized] &Probe<Arc<T>, ()>, pick_clone -> ByPointer = ByPointer;
        __Cloned: [T] Probe<T, ()>, pick_clone -> ByClone = ByClone;

        __KeptShared: [T: ?Sized] &&&Probe<Arc<T>, ()>, pick_kept -> Kept<Arc<T>> = Kept { same: Some(Arc::ptr_eq), heap_bytes: Some(|_| 0) };
        __KeptRewind: [T: Rewind] &&Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: Some(T::same), heap_bytes: Some(T::heap_bytes) };
        __KeptEqual: [T: PartialEq] &Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: Some(T::eq), heap_bytes: None };
        __KeptOpaque: [T] Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: None, heap_bytes: None };

        __Drop: [T: Drop] &Probe<T, ()>, pick_drop -> WithDrop = WithDrop;
        __NoDrop: [T] Probe<T, ()>, pick_drop -> WithoutDrop = WithoutDrop;

        __Plain: [T: Pod] &Probe<T, ()>, pick_plain -> Option<Plain<T>> = Some(Plain::marked());
        __NotPlain: [T] Probe<T, ()>, pick_plain -> Option<Plain<T>> = None;

        __Default: [T: Default] &Probe<T, ()>, pick_default -> Option<T> = Some(T::default());
        __NoDefault: [T] Probe<T, ()>, pick_default -> Option<T> = None;
    }
}

/// Turns a strategy that was picked as a value into calls on its type. The result is opaque so that a field which has
/// no strategy gives one error, and not one for each call.
#[inline(always)]
pub fn field<T: Clone, V: Via<T>>(_: V) -> impl Calls<T> {
    Picked::<V>(PhantomData)
}

struct Picked<V>(PhantomData<V>);

macro_rules! calls {
    ($($method:ident ($($argument:ident: $ty:ty),*) -> $out:ty $(where T: $life:lifetime)?;)*) => {
        pub trait Calls<T> {
            $(fn $method (self, $($argument: $ty),*) -> $out $(where T: $life)?;)*
        }

        impl<T: Clone, V: Via<T>> Calls<T> for Picked<V> {$(
            #[inline(always)]
            fn $method (self, $($argument: $ty),*) -> $out $(where T: $life)? {
                V::$method($($argument),*)
            }
        )*}
    };
}

calls! {
    layout(out: &mut Fingerprint) -> ();
    keeps(depth: u8) -> bool;
    same(a: &T, b: &T) -> bool;
    heap_bytes(value: &T) -> usize;
    visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) -> ();
    map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) -> ();
    restore(value: &mut T, from: &T) -> ();
    write_change(kept: &mut T, new: &T, out: &mut ChangeWriter) -> () where T: 'static;
    apply_change(value: &mut T, input: &mut ChangeReader<'_>) -> () where T: 'static;
    write_whole(value: &T, out: &mut ValueWriter) -> () where T: 'static;
    read_whole(input: &mut ValueReader<'_>) -> T where T: 'static;
    list_contents(out: &mut Contents) -> ();
    digest(value: &T, out: &mut Digest) -> ();
    differences(a: &T, b: &T, out: &mut Differences) -> ();
}
