//! Lets derived code ask which traits a field's type has.
//!
//! Method lookup tries a receiver with all its `&`s first and then peels them off one by one, passing over impls whose
//! bounds fail. So each *tier* is a trait that is implemented at its own depth of `&`s, and the best that applies is
//! the one called.
//!
//! For a field of type `Vec<glam::Vec3>` the derive calls `pick` on a `Probe` of `Vec3` behind twelve `&`s. That type
//! is not `Rewind` and no container, and the first tier to fit gives `ByBitsAndSerde`. A probe of the `Vec` is handed
//! that result, and gives `Inside<(ByBitsAndSerde, ())>`. Nothing of this is left at run time.
//!
//! The derive's `strategy` module is the other half. It must write one `&` more than the best tier has here.

use std::marker::PhantomData;

use hecs::Entity;

use super::{
    Blanks, ChangeReader, ChangeWriter, Contents, Differences, Digest, Fingerprint, ValueReader,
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

/// The derive imports all of these, so their names start with `__` to stay clear of the game's.
#[allow(
    drop_bounds,
    reason = "a tier asks for the impl, and not for whether dropping does anything"
)]
pub mod tiers {
    use std::fmt::Pointer;
    use std::marker::PhantomData;
    use std::sync::Arc;

    use bytemuck::Pod;
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    pub use super::Calls as __Calls;
    use super::Probe;
    use crate::rewind::adapter::{NoHalf, OwnHalf};
    use crate::rewind::change::{WithDrop, WithoutDrop};
    use crate::rewind::cloned::ByPointer;
    use crate::rewind::strategies::{Own, SharedMutable};
    use crate::rewind::{
        ByAdapter, ByBits, ByBitsAndSerde, ByClone, ByEquality, BySerde, Inside, Kept, Plain,
        Rewind, Savable, Unsupported, Via,
    };

    /// Each of these leaves a strategy as it is. The few that it should change have a method of their own by that name.
    pub trait __Refine: Sized {
        #[inline(always)]
        fn holding<Held>(self, _: Held) -> Self {
            self
        }

        #[inline(always)]
        fn or_adapt<Other>(self, _: Other) -> Self {
            self
        }

        #[inline(always)]
        fn or_use<Other>(self, _: Other) -> Self {
            self
        }
    }

    impl<T> __Refine for T {}

    /// Defines a trait and its one impl for each line: `name: [generics] receiver, method -> result type = result;`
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
        // The strategy for a field, best first.
        __Rewind: [T: Rewind, I] &&&&&&&&&&&Probe<T, I>, pick -> Own = Own;
        __Container: [T: Clone, I] &&&&&&&&&&Probe<T, I> where [Inside<I>: Via<T>], pick -> Inside<I> = Inside(PhantomData);
        // serde would gladly look through a lock in an `Arc`. What gives a lock away is that it cannot be cloned.
        __Constant: [T: Clone + Savable, I] &&&&&&&&&Probe<Arc<T>, I>, pick -> BySerde = BySerde;
        __Mutable: [T: ?Sized, I] &&&&&&&&Probe<Arc<T>, I>, pick -> SharedMutable = SharedMutable;
        // A container is refused if one of its type arguments was, even if serde could look into it.
        __MutableFirst: [T, I] &&&&&&&Probe<T, (SharedMutable, I)>, pick -> SharedMutable = SharedMutable;
        __MutableSecond: [T, I] &&&&&&Probe<T, (I, SharedMutable)>, pick -> SharedMutable = SharedMutable;
        __BadFirst: [T, I] &&&&&&&Probe<T, (Unsupported, I)>, pick -> Unsupported = Unsupported;
        __BadSecond: [T, I] &&&&&&Probe<T, (I, Unsupported)>, pick -> Unsupported = Unsupported;
        __PodAndSerde: [T: Pod + Serialize, I] &&&&&Probe<T, I>, pick -> ByBitsAndSerde = ByBitsAndSerde;
        __Pod: [T: Pod, I] &&&&Probe<T, I>, pick -> ByBits = ByBits;
        __Serde: [T: Clone + Savable, I] &&&Probe<T, I>, pick -> BySerde = BySerde;
        // Behind an alias, a function pointer is known only by its traits. A reference has the same.
        __Reference: [T: ?Sized, I] &&Probe<&T, I>, pick -> Unsupported = Unsupported;
        __Function: [T: Copy + PartialEq + Pointer, I] &Probe<T, I>, pick -> ByEquality = ByEquality;
        __MaybeFunction: [T: Copy + PartialEq + Pointer, I] &Probe<Option<T>, I>, pick -> ByEquality = ByEquality;
        __Functions: [T: Copy + PartialEq + Pointer, I] &Probe<Vec<T>, I>, pick -> Inside<(ByEquality, ())> = Inside(PhantomData);
        __Nothing: [T: ?Sized, I] Probe<T, I>, pick -> Unsupported = Unsupported;

        // How a cloned field is compared.
        __Shared: [T: ?Sized] &Probe<Arc<T>, ()>, pick_clone -> ByPointer = ByPointer;
        __Cloned: [T] Probe<T, ()>, pick_clone -> ByClone = ByClone;

        // Whether a type argument of a foreign container is `Rewind`.
        __Held: [T: Rewind] &Probe<T, ()>, pick_held -> PhantomData<T> = PhantomData;
        __NotHeld: [T: ?Sized] Probe<T, ()>, pick_held -> PhantomData<()> = PhantomData;

        // Whether a boxed trait object can be looked into.
        __Visible: [T: Clone + Savable] &Probe<T, ()>, pick_serde -> BySerde = BySerde;
        __Invisible: [T] Probe<T, ()>, pick_serde -> ByClone = ByClone;

        // How an asset is compared, if no other strategy fits it.
        __SharedAsset: [T: ?Sized] &&Probe<Arc<T>, ()>, pick_asset -> ByPointer = ByPointer;
        __EqualAsset: [T: PartialEq] &Probe<T, ()>, pick_asset -> ByEquality = ByEquality;
        __OpaqueAsset: [T: ?Sized] Probe<T, ()>, pick_asset -> ByClone = ByClone;

        // For a field that has an adapter `A` only for reading.
        __Adapted: [T: Serialize, A: Default] &Probe<T, A>, pick_adapter -> ByAdapter<A> = ByAdapter(A::default());
        __NotAdapted: [T, A] Probe<T, A>, pick_adapter -> Unsupported = Unsupported;

        // The half of an adapter that the field's attributes do not name.
        __Writes: [T: Serialize] &Probe<T, ()>, pick_writer -> OwnHalf = OwnHalf;
        __DoesNotWrite: [T] Probe<T, ()>, pick_writer -> NoHalf = NoHalf;

        __Reads: [T: DeserializeOwned] &Probe<T, ()>, pick_reader -> OwnHalf = OwnHalf;
        __DoesNotRead: [T] Probe<T, ()>, pick_reader -> NoHalf = NoHalf;

        // How a kept field can be compared and measured.
        __KeptShared: [T: ?Sized] &&&Probe<Arc<T>, ()>, pick_kept -> Kept<Arc<T>> = Kept { same: Some(Arc::ptr_eq), heap_bytes: Some(|_| 0) };
        __KeptRewind: [T: Rewind] &&Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: Some(T::same), heap_bytes: Some(T::heap_bytes) };
        __KeptEqual: [T: PartialEq] &Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: Some(T::eq), heap_bytes: None };
        __KeptOpaque: [T] Probe<T, ()>, pick_kept -> Kept<T> = Kept { same: None, heap_bytes: None };

        // Whether the deriving type has a `Drop` impl of its own.
        __Drop: [T: Drop] &Probe<T, ()>, pick_drop -> WithDrop = WithDrop;
        __NoDrop: [T] Probe<T, ()>, pick_drop -> WithoutDrop = WithoutDrop;

        // Whether the deriving type can be viewed as bytes.
        __Plain: [T: Pod] &Probe<T, ()>, pick_plain -> Option<Plain<T>> = Some(Plain::marked());
        __NotPlain: [T] Probe<T, ()>, pick_plain -> Option<Plain<T>> = None;

        // The value of a kept field in a load that has no base.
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

/// The strategy `V`, as a value that has the methods of [`Calls`].
struct Picked<V>(PhantomData<V>);

/// Defines `Calls`, which has the functions of [`Via`] as methods, and passes each on to the picked strategy.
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
    write_change(recorded: &mut T, new: &T, out: &mut ChangeWriter) -> () where T: 'static;
    apply_change(value: &mut T, input: &mut ChangeReader<'_>) -> () where T: 'static;
    write_whole(value: &T, out: &mut ValueWriter) -> () where T: 'static;
    read_whole(input: &mut ValueReader<'_>) -> T where T: 'static;
    list_contents(out: &mut Contents) -> ();
    fill_kept(value: &mut T, base: &T, out: &mut Blanks) -> ();
    digest(value: &T, out: &mut Digest) -> ();
    differences(a: &T, b: &T, out: &mut Differences) -> ();
}
