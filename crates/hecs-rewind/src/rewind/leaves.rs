//! `Rewind` for types that hold no other `Rewind` type: numbers, strings, times and `Entity`.
//!
//! A type's spelling here goes into fingerprints, so it must stay as it is.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::num;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hecs::Entity;

use super::change::{Bits, text};
use super::strategies::shared_changes;
use super::{
    ChangeReader, ChangeWriter, Digest, Fingerprint, Plain, Rewind, ValueReader, ValueWriter,
};
use crate::__saved_as_itself;

/// Implements [`Rewind`] for each entry: `Type { its other methods } |value, out| its digest;`
macro_rules! leaves {
    ($($(where [$($generics:tt)*])? $ty:ty { $($items:tt)* } |$value:pat_param, $out:pat_param| $digest:expr;)*) => {$(
        impl $(<$($generics)*>)? Rewind for $ty {
            __saved_as_itself!();
            $($items)*

            fn layout(out: &mut Fingerprint) {
                out.word(stringify!($ty));
            }

            #[inline]
            fn digest(&self, $out: &mut Digest) {
                let $value = self;
                $digest
            }
        }
    )*};
}

/// For a type whose `==` tells all its values apart.
macro_rules! same_if_equal {
    () => {
        #[inline]
        fn same(&self, other: &Self) -> bool {
            self == other
        }
    };
}

/// The change methods for a type that can be turned into the unsigned integer `$bits` and back.
macro_rules! as_bits {
    ($bits:ty, |$value:ident| $to_bits:expr, |$number:ident| $from_bits:expr) => {
        #[inline]
        fn write_change(recorded: &mut Self, new: &Self, out: &mut ChangeWriter) {
            let to_bits = |$value: Self| -> $bits { $to_bits };
            Bits::write_change(to_bits(*recorded), to_bits(*new), out);
            *recorded = *new;
        }

        #[inline]
        fn apply_change(changing: &mut Self, input: &mut ChangeReader<'_>) {
            let $value = *changing;
            let $number = <$bits>::changed($to_bits, input);
            *changing = $from_bits;
        }

        #[inline]
        fn write_whole(&$value: &Self, out: &mut ValueWriter) {
            <$bits>::write($to_bits, out);
        }

        #[inline]
        fn read_whole(input: &mut ValueReader<'_>) -> Self {
            let $number = <$bits>::read(input);
            $from_bits
        }
    };
}

/// The change methods for a type that has one value, and so takes no place.
macro_rules! as_nothing {
    () => {
        fn write_change(_: &mut Self, _: &Self, _: &mut ChangeWriter) {}

        fn apply_change(_: &mut Self, _: &mut ChangeReader<'_>) {}

        fn write_whole(_: &Self, _: &mut ValueWriter) {}

        fn read_whole(_: &mut ValueReader<'_>) -> Self {
            Self::default()
        }
    };
}

/// The change methods for a string that owns its text.
macro_rules! as_text {
    () => {
        fn write_change(recorded: &mut Self, new: &Self, out: &mut ChangeWriter) {
            text::write_change(recorded, new, out);
        }

        fn apply_change(value: &mut Self, input: &mut ChangeReader<'_>) {
            text::apply_change(value, input);
        }

        fn write_whole(value: &Self, out: &mut ValueWriter) {
            text::write_whole(value, out);
        }

        fn read_whole(input: &mut ValueReader<'_>) -> Self {
            text::read_whole(input).to_owned().into()
        }
    };
}

/// Why the bits that a change results in are always a value of their type.
const VALID: &str = "a change leads from one value of the type to another";

/// For each `type as portable: bits`. The portable type has the same size on every platform, and `bits` is the unsigned
/// integer of that size.
macro_rules! numbers {
    ($($ty:ty as $portable:ty: $bits:ty),*) => {leaves! {$(
        $ty {
            as_bits!(
                $bits,
                |value| <$bits>::from_ne_bytes((value as $portable).to_ne_bytes()),
                |bits| <$portable>::from_ne_bytes(bits.to_ne_bytes()) as $ty
            );

            #[inline]
            fn same(&self, other: &Self) -> bool {
                // Unlike `==` on floats, this tells 0.0 from -0.0 and finds a NaN the same as itself.
                self.to_ne_bytes() == other.to_ne_bytes()
            }

            #[inline]
            fn plain() -> Option<Plain<Self>> {
                Some(Plain::marked())
            }
        } |value, out| out.bytes(&(*value as $portable).to_le_bytes());
    )*}};
}

numbers!(u8 as u8: u8, u16 as u16: u16, u32 as u32: u32, u64 as u64: u64, u128 as u128: u128);
numbers!(i8 as i8: u8, i16 as i16: u16, i32 as i32: u32, i64 as i64: u64, i128 as i128: u128);
numbers!(usize as u64: u64, isize as i64: u64, f32 as f32: u32, f64 as f64: u64);

/// For each `integer: bits`, as in `numbers`.
macro_rules! non_zero {
    ($($ty:ty: $bits:ty),*) => {leaves! {$(
        num::NonZero<$ty> {
            same_if_equal!();
            as_bits!($bits, |value| value.get() as $bits, |bits| Self::new(bits as $ty).expect(VALID));
        } |value, out| value.get().digest(out);
    )*}};
}

non_zero!(u8: u8, u16: u16, u32: u32, u64: u64, u128: u128, usize: u64);
non_zero!(i8: u8, i16: u16, i32: u32, i64: u64, i128: u128, isize: u64);

leaves! {
    bool {
        same_if_equal!();
        as_bits!(u8, |value| value.into(), |bits| bits != 0);
    } |value, out| out.bytes(&[u8::from(*value)]);
    char {
        same_if_equal!();
        as_bits!(u32, |value| value.into(), |bits| Self::from_u32(bits).expect(VALID));
    } |value, out| u32::from(*value).digest(out);
    Duration {
        same_if_equal!();
        as_bits!(
            u128,
            |value| u128::from(value.as_secs()) << 32 | u128::from(value.subsec_nanos()),
            |bits| Self::new((bits >> 32) as u64, bits as u32)
        );
    } |value, out| value.as_nanos().digest(out);
    &'static str { same_if_equal!(); } |value, out| out.text(value);
    Arc<str> {
        shared_changes!(Self, |_| 0);

        fn list_contents(out: &mut super::Contents) {
            out.estimated::<Self>();
        }

        #[inline]
        fn same(&self, other: &Self) -> bool {
            Arc::ptr_eq(self, other) || self == other
        }
    } |value, out| out.text(value);
    () { same_if_equal!(); as_nothing!(); } |_, _| ();
    where [T: ?Sized] PhantomData<T> { same_if_equal!(); as_nothing!(); } |_, _| ();

    // No two processes agree on the time, so it has no place in a checksum.
    Instant { same_if_equal!(); } |_, _| ();
    SystemTime { same_if_equal!(); } |_, _| ();

    String {
        as_text!();

        #[inline]
        fn same(&self, other: &Self) -> bool {
            super::same_bytes(self.as_bytes(), other.as_bytes())
        }

        fn heap_bytes(&self) -> usize {
            self.capacity()
        }
    } |value, out| out.text(value);
    Box<str> {
        same_if_equal!();
        as_text!();

        fn heap_bytes(&self) -> usize {
            self.len()
        }
    } |value, out| out.text(value);
    Cow<'static, str> {
        same_if_equal!();
        as_text!();

        fn heap_bytes(&self) -> usize {
            if let Cow::Owned(text) = self { text.capacity() } else { 0 }
        }
    } |value, out| out.text(value);
    Entity {
        same_if_equal!();
        as_bits!(u64, |value| value.to_bits().get(), |bits| Self::from_bits(bits).expect(VALID));

        #[inline]
        fn visit_entities(&self, visit: &mut dyn FnMut(Entity)) {
            visit(*self);
        }

        #[inline]
        fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
            *self = map(*self);
        }
    } |value, out| out.number(value.to_bits().get());
}
