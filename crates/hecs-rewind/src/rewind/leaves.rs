//! `Rewind` for types that hold no other `Rewind` type.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::num;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hecs::Entity;

use super::{Digest, Fingerprint, Plain, Rewind};
use crate::__saved_as_itself;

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

macro_rules! same_if_equal {
    () => {
        #[inline]
        fn same(&self, other: &Self) -> bool {
            self == other
        }
    };
}

macro_rules! numbers {
    ($($ty:ty as $portable:ty),*) => {leaves! {$(
        $ty {
            #[inline]
            fn same(&self, other: &Self) -> bool {
                self.to_ne_bytes() == other.to_ne_bytes()
            }

            #[inline]
            fn plain() -> Option<Plain<Self>> {
                Some(Plain::marked())
            }
        } |value, out| out.bytes(&(*value as $portable).to_le_bytes());
    )*}};
}

numbers!(
    u8 as u8,
    u16 as u16,
    u32 as u32,
    u64 as u64,
    u128 as u128,
    usize as u64,
    f32 as f32
);
numbers!(
    i8 as i8,
    i16 as i16,
    i32 as i32,
    i64 as i64,
    i128 as i128,
    isize as i64,
    f64 as f64
);

macro_rules! non_zero {
    ($($ty:ty),*) => {leaves! {$(num::NonZero<$ty> { same_if_equal!(); } |value, out| value.get().digest(out);)*}};
}

non_zero!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

leaves! {
    bool { same_if_equal!(); } |value, out| out.bytes(&[u8::from(*value)]);
    char { same_if_equal!(); } |value, out| u32::from(*value).digest(out);
    Duration { same_if_equal!(); } |value, out| value.as_nanos().digest(out);
    &'static str { same_if_equal!(); } |value, out| out.text(value);
    Arc<str> {
        #[inline]
        fn same(&self, other: &Self) -> bool {
            Arc::ptr_eq(self, other) || self == other
        }
    } |value, out| out.text(value);
    () { same_if_equal!(); } |_, _| ();
    where [T: ?Sized] PhantomData<T> { same_if_equal!(); } |_, _| ();

    // No two processes agree on the time, so it has no place in a checksum.
    Instant { same_if_equal!(); } |_, _| ();
    SystemTime { same_if_equal!(); } |_, _| ();

    String {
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

        fn heap_bytes(&self) -> usize {
            self.len()
        }
    } |value, out| out.text(value);
    Cow<'static, str> {
        same_if_equal!();

        fn heap_bytes(&self) -> usize {
            if let Cow::Owned(text) = self { text.capacity() } else { 0 }
        }
    } |value, out| out.text(value);
    Entity {
        same_if_equal!();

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
