//! Looks into a foreign type through its `Serialize` impl.

use std::cell::Cell;

use hecs::Entity;
use hecs_rewind_format::values::{self, Decoder, ValueError};
use serde::ser::{self, Serialize};

use super::{Digest, Savable};

type Walked = Result<(), ValueError>;

pub(super) fn same<T: Serialize>(a: &T, b: &T) -> bool {
    with_buffer(|out| {
        let first = Walk::new(out).value(a);
        let middle = out.0.len();
        first.is_ok() && Walk::new(out).value(b).is_ok() && out.0[..middle] == out.0[middle..]
    })
}

/// A hash of all that serde shows of a value, blind to the order of hash maps.
pub(crate) fn hash_serialized<T: Serialize>(value: &T) -> u64 {
    with_buffer(|out| {
        digest(value, out);
        out.take_hash(0)
    })
}

// A value that fails to serialize is walked as far as it goes. Saving it reports the error.

pub(super) fn digest<T: Serialize>(value: &T, out: &mut Digest) {
    _ = Walk {
        ignores_hash_order: true,
        ..Walk::new(out)
    }
    .value(value);
}

pub(super) fn visit_entities<T: Serialize>(value: &T, visit: &mut dyn FnMut(Entity)) {
    _ = with_buffer(|out| {
        Walk {
            visit: Some(visit),
            ..Walk::new(out)
        }
        .value(value)
    });
}

/// The only way to change what serde shows is to write the value out and read it back.
pub(super) fn map_entities<T: Savable>(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
    let mut changes = Vec::new();
    visit_entities(value, &mut |old| {
        changes.push([old, map(old)].map(|entity| entity.to_bits().get()))
    });
    changes.retain(|[old, new]| old != new);
    if changes.is_empty() {
        return;
    }
    let mut bytes = Vec::new();
    let copy = values::encode(&mut bytes, u32::MAX, |encoder| {
        encoder.row(value, changes.iter().map(|[old, _]| *old).zip(0..))
    })
    .and_then(|encoding| Decoder::new(&encoding, &bytes, |at| Some(changes[at as usize][1])).row());
    if let Ok(copy) = copy {
        *value = copy;
    }
}

fn with_buffer<R>(walk: impl FnOnce(&mut Digest) -> R) -> R {
    thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut out = Digest(BUFFER.take());
    let result = walk(&mut out);
    // One large value must not hold its memory for good.
    out.0.clear();
    out.0.shrink_to(64 << 10);
    BUFFER.set(out.0);
    result
}

struct Walk<'o, 'v> {
    out: &'o mut Digest,
    visit: Option<&'v mut dyn FnMut(Entity)>,
    ignores_hash_order: bool,
    at_entity: bool,
}

impl<'o, 'v> Walk<'o, 'v> {
    fn new(out: &'o mut Digest) -> Self {
        Self {
            out,
            visit: None,
            ignores_hash_order: false,
            at_entity: false,
        }
    }

    /// A handle reaches the serializer as a bare `u64`, so it is recognised by its type on the way there.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        use typeid::of;
        self.at_entity = [
            of::<Entity>(),
            of::<&Entity>(),
            of::<Box<Entity>>(),
            of::<&Box<Entity>>(),
        ]
        .contains(&of::<T>());
        value.serialize(self)
    }

    fn parts<'w>(
        &'w mut self,
        variant: Option<u32>,
        counted: bool,
        hashed: bool,
    ) -> Result<Parts<'w, 'o, 'v>, ValueError> {
        variant.inspect(|number| self.out.variant(*number as usize));
        let sum = (hashed && self.ignores_hash_order).then_some(0);
        Ok(Parts {
            start: self.out.0.len(),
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
        if let (true, Some(visit), Some(entity)) =
            (self.at_entity, &mut self.visit, Entity::from_bits(value))
        {
            visit(entity);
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
        self.parts(None, true, false)
    }

    /// serde shows a set as a sequence. Only the name of the collection tells that its order means nothing.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Walked {
        let is_set = self.ignores_hash_order
            && std::any::type_name::<I>()
                .split('<')
                .next()
                .is_some_and(|name| name.ends_with("HashSet"));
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

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap, ValueError> {
        self.parts(None, true, true)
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
            let len = self.walk.out.0.len() - self.start;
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
