//! Looks into a foreign type through its `Serialize` impl.

use std::any::{TypeId, type_name};
use std::cell::Cell;

use hecs_rewind_format::values::ValueError;
use serde::ser::{self, Serialize};

use super::{Digest, Order, Sight};

type Walked = Result<(), ValueError>;

thread_local! {
    static TRUSTS_SERDE: Cell<bool> = const { Cell::new(true) };
}

/// While this lives, the thread takes no two serde-only values for the same. A seek then writes each one back, with all
/// that its serialized form hides, such as the order of a slab's free keys.
pub(crate) struct DistrustSerde(bool);

impl DistrustSerde {
    pub fn new() -> Self {
        Self(TRUSTS_SERDE.replace(false))
    }
}

impl Drop for DistrustSerde {
    fn drop(&mut self) {
        TRUSTS_SERDE.set(self.0);
    }
}

pub(super) fn same<T: Serialize>(a: &T, b: &T) -> bool {
    TRUSTS_SERDE.get()
        && with_buffer(|out| {
            let first = Walk::new(out).value(a);
            let middle = out.written.len();
            first.is_ok()
                && Walk::new(out).value(b).is_ok()
                && out.written[..middle] == out.written[middle..]
        })
}

/// A hash of what serde shows of a value.
pub(crate) fn hash_serialized<T: Serialize>(value: &T, sight: Sight) -> u64 {
    with_buffer(|out| {
        out.view.sight = sight;
        digest(value, out);
        out.take_hash(0)
    })
}

// A value that fails to serialize is walked as far as it goes. Saving it reports the error.

pub(super) fn digest<T: Serialize>(value: &T, out: &mut Digest) {
    _ = Walk {
        may_ignore_order: true,
        ..Walk::new(out)
    }
    .value(value);
}

/// Calls `visit` with each `u64`, and the innermost type around it that serde shows.
pub(super) fn visit_words<T: Serialize>(value: &T, visit: &mut dyn FnMut(u64, Shown)) {
    _ = with_buffer(|out| {
        Walk {
            visit: Some(visit),
            ..Walk::new(out)
        }
        .value(value)
    });
}

/// Calls `visit` with the type of each part.
pub(super) fn visit_types<T: Serialize>(value: &T, visit: &mut dyn FnMut(Shown)) {
    _ = with_buffer(|out| {
        Walk {
            visit_type: Some(visit),
            ..Walk::new(out)
        }
        .value(value)
    });
}

fn with_buffer<R>(walk: impl FnOnce(&mut Digest) -> R) -> R {
    thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut out = Digest {
        written: BUFFER.take(),
        ..Digest::default()
    };
    let result = walk(&mut out);
    // One large value must not hold its memory for good.
    out.written.clear();
    out.written.shrink_to(64 << 10);
    BUFFER.set(out.written);
    result
}

/// A type that was handed to the serializer. Its parts are looked up only when they are needed.
#[derive(Clone, Copy)]
pub(super) struct Shown(fn() -> (TypeId, &'static str));

impl Shown {
    #[inline]
    fn of<T: ?Sized>() -> Self {
        Self(|| (typeid::of::<T>(), type_name::<T>()))
    }

    pub fn id(self) -> TypeId {
        self.0().0
    }

    pub fn name(self) -> &'static str {
        self.0().1
    }
}

/// Whether a type's name, without its arguments, ends so.
fn is_named(name: &str, end: &str) -> bool {
    name.split('<')
        .next()
        .is_some_and(|name| name.ends_with(end))
}

/// Whether a map of this type may have an order of its own, and the game could say so. One with no known length is a
/// struct with a flattened field, and the wrapper around a serde adapter cannot be named.
fn is_foreign_map(name: &str, len: Option<usize>) -> bool {
    let is_known = name.contains("HashMap<") || name.contains("BTreeMap<");
    len.is_some() && !is_known && !name.contains("__") && !is_named(name, "Adapted")
}

struct Walk<'o, 'v> {
    out: &'o mut Digest,
    visit: Option<&'v mut dyn FnMut(u64, Shown)>,
    visit_type: Option<&'v mut dyn FnMut(Shown)>,
    may_ignore_order: bool,
    /// The type of the value that is being serialized.
    current: Shown,
}

impl<'o, 'v> Walk<'o, 'v> {
    fn new(out: &'o mut Digest) -> Self {
        Self {
            out,
            visit: None,
            visit_type: None,
            may_ignore_order: false,
            current: Shown::of::<()>(),
        }
    }

    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.current = Shown::of::<T>();
        if let Some(visit) = &mut self.visit_type {
            visit(self.current);
        }
        value.serialize(self)
    }

    /// For the collection that is being serialized. serde does not say whether its order matters, so unless the game
    /// does, `guess` decides.
    fn ignores_order(&mut self, guess: impl FnOnce(&mut Self) -> Order) -> bool {
        self.may_ignore_order
            && match self.out.view.sight {
                Sight::WithOrder => false,
                Sight::WithoutOrder => true,
                _ => {
                    let declared = self.out.view.orders.of(self.current.id());
                    declared.unwrap_or_else(|| guess(self)) == Order::DoesNotMatter
                }
            }
    }

    fn parts<'w>(
        &'w mut self,
        variant: Option<u32>,
        counted: bool,
        is_unordered: bool,
    ) -> Result<Parts<'w, 'o, 'v>, ValueError> {
        variant.inspect(|number| self.out.variant(*number as usize));
        let sum = is_unordered.then_some(0);
        Ok(Parts {
            start: self.out.written.len(),
            walk: self,
            counted,
            sum,
        })
    }
}

macro_rules! numbers {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Walked {
            self.out.bytes(&value.to_le_bytes());
            Ok(())
        }
    )*};
}

impl<'w, 'o, 'v> ser::Serializer for &'w mut Walk<'o, 'v> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Parts<'w, 'o, 'v>;
    type SerializeTuple = Parts<'w, 'o, 'v>;
    type SerializeTupleStruct = Parts<'w, 'o, 'v>;
    type SerializeTupleVariant = Parts<'w, 'o, 'v>;
    type SerializeMap = Parts<'w, 'o, 'v>;
    type SerializeStruct = Parts<'w, 'o, 'v>;
    type SerializeStructVariant = Parts<'w, 'o, 'v>;

    numbers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    numbers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u128 u128);
    numbers!(serialize_f32 f32, serialize_f64 f64);

    #[inline]
    fn serialize_u64(self, value: u64) -> Walked {
        if let Some(visit) = &mut self.visit {
            visit(value, self.current);
        }
        self.out.number(value);
        Ok(())
    }

    fn serialize_bool(self, value: bool) -> Walked {
        self.serialize_u8(value.into())
    }

    fn serialize_char(self, value: char) -> Walked {
        self.serialize_u32(value.into())
    }

    fn serialize_str(self, value: &str) -> Walked {
        self.serialize_bytes(value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Walked {
        self.out.number(value.len() as u64);
        self.out.bytes(value);
        Ok(())
    }

    fn serialize_none(self) -> Walked {
        self.serialize_u8(0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        self.out.bytes(&[1]);
        self.value(value)
    }

    fn serialize_unit(self) -> Walked {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Walked {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &'static str, number: u32, _: &'static str) -> Walked {
        self.serialize_u32(number)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Walked {
        self.value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        value: &T,
    ) -> Walked {
        self.out.variant(number as usize);
        self.value(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq, ValueError> {
        let is_unordered = self.ignores_order(|_| Order::Matters);
        self.parts(None, true, is_unordered)
    }

    /// serde shows a set as a sequence. Only the name of the collection tells that its order means nothing.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Walked {
        let is_set = self.ignores_order(|_| match is_named(type_name::<I>(), "HashSet") {
            true => Order::DoesNotMatter,
            false => Order::Matters,
        });
        let mut parts = self.parts(None, true, is_set)?;
        items
            .into_iter()
            .try_for_each(|item| parts.last_of_entry(&item))?;
        parts.finish()
    }

    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeTuple, ValueError> {
        self.parts(None, false, false)
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTuple, ValueError> {
        self.parts(None, false, false)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTuple, ValueError> {
        self.parts(Some(number), false, false)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, ValueError> {
        let is_unordered = self.ignores_order(|walk| {
            if let Some(notes) = &mut walk.out.notes {
                let name = walk.current.name().trim_start_matches('&');
                notes
                    .guessed
                    .extend(is_foreign_map(name, len).then_some(name));
            }
            Order::DoesNotMatter
        });
        self.parts(None, true, is_unordered)
    }

    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStruct, ValueError> {
        self.parts(None, false, false)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStruct, ValueError> {
        self.parts(Some(number), false, false)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Parts<'w, 'o, 'v> {
    walk: &'w mut Walk<'o, 'v>,
    start: usize,
    /// Whether the number of parts can vary. If so each is followed by a byte, and all by their total size.
    counted: bool,
    /// The sum of the entries' hashes, where order must not matter.
    sum: Option<u64>,
}

impl Parts<'_, '_, '_> {
    #[inline]
    fn last_of_entry<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.walk.value(value)?;
        if let Some(sum) = &mut self.sum {
            *sum = sum.wrapping_add(self.walk.out.take_hash(self.start));
        } else if self.counted {
            self.walk.out.bytes(&[1]);
        }
        Ok(())
    }

    #[inline]
    fn finish(self) -> Walked {
        if self.counted {
            let len = self.walk.out.written.len() - self.start;
            self.walk.out.number(self.sum.unwrap_or(len as u64));
        }
        Ok(())
    }
}

macro_rules! parts {
    ($($kind:ident $method:ident($($name:ty)?) { $($more:item)* })*) => {$(
        impl ser::$kind for Parts<'_, '_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Walked {
                self.last_of_entry(value)
            }

            #[inline]
            fn end(self) -> Walked {
                self.finish()
            }

            $($more)*
        }
    )*};
}

parts! {
    SerializeSeq serialize_element() {}
    SerializeTuple serialize_element() {}
    SerializeTupleStruct serialize_field() {}
    SerializeTupleVariant serialize_field() {}
    SerializeMap serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Walked {
            self.walk.value(key)
        }
    }
    SerializeStruct serialize_field(&'static str) {
        fn skip_field(&mut self, name: &'static str) -> Walked {
            self.last_of_entry(name)
        }
    }
    SerializeStructVariant serialize_field(&'static str) {
        fn skip_field(&mut self, name: &'static str) -> Walked {
            self.last_of_entry(name)
        }
    }
}
