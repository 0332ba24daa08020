//! Judges the heap memory of a value that shows its content only to serde.
//!
//! What a value serializes to says little: `None` is one byte, however large the `Option` is. So this adds up the
//! sizes of the *types* that it meets. Most come as they are. But a collection hands over references to its elements,
//! whose size cannot be told from a reference's type. Deserializing does name them, so each such type is learnt once by
//! writing a value out and reading it back.

use std::any::type_name;
use std::cell::RefCell;

use ahash::AHashMap;
use hecs_rewind_format::values::{self, Decoder, ValueError};
use serde::ser::{self, Serialize};

use super::{Savable, sizes};

type Walked = Result<(), ValueError>;

thread_local! {
    /// The sizes of the element types that have been learnt, by name.
    static SIZES: RefCell<AHashMap<&'static str, usize>> = RefCell::default();
}

pub(super) fn heap_bytes<T: Savable>(value: &T) -> usize {
    let mut measure = Measure::default();
    // A value that fails to serialize is walked as far as it goes. Saving it reports the error.
    _ = measure.value(value);
    if measure.unknown.is_empty() {
        return measure.heap;
    }
    learn_sizes(value);
    // What is still unknown never will be, and counts as large as its content.
    SIZES.with_borrow_mut(|sizes| {
        measure
            .unknown
            .iter()
            .for_each(|name| _ = sizes.entry(name).or_insert(0))
    });
    heap_bytes(value)
}

fn learn_sizes<T: Savable>(value: &T) {
    let mut bytes = Vec::new();
    if let Ok(encoding) = values::encode(&mut bytes, u32::MAX, |encoder| encoder.row(value, [])) {
        let mut decoder = Decoder::new(&encoding, &bytes, |_| None);
        decoder
            .report_types(|name, size| SIZES.with_borrow_mut(|sizes| _ = sizes.insert(name, size)));
        _ = decoder.row::<T>();
    }
}

/// The name of what a `Box` or `Arc` of this name holds.
#[inline]
fn boxed_type(name: &'static str) -> Option<&'static str> {
    let name = name.trim_start_matches('&');
    let content = name
        .strip_prefix("alloc::boxed::Box<")
        .or(name.strip_prefix("alloc::sync::Arc<"));
    content?.strip_suffix('>')
}

#[derive(Default)]
struct Measure {
    heap: usize,
    /// The size of what the value that is being walked has shown of itself.
    shown: usize,
    /// The types that were met and are not in `SIZES`.
    unknown: Vec<&'static str>,
    /// The name of the last reference type that was met, and the size of its target.
    last_reference: (&'static str, usize),
}

impl Measure {
    /// Walks a value, and returns the room that it takes where it lies.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<usize, ValueError> {
        let name = type_name::<T>();
        let size = if name.starts_with('&') {
            self.size_behind(name)
        } else {
            size_of_val(value)
        };
        let outer = std::mem::take(&mut self.shown);
        value.serialize(&mut *self)?;
        let shown = std::mem::replace(&mut self.shown, outer);
        // What shows more than it has room for is a box too, though its name does not say so.
        let behind_pointer = boxed_type(name).map_or(0, |content| self.size_of(content));
        if shown > size || behind_pointer > 0 {
            self.heap += shown.max(behind_pointer);
        }
        Ok(size)
    }

    fn size_behind(&mut self, reference: &'static str) -> usize {
        if !std::ptr::eq(self.last_reference.0, reference) {
            self.last_reference = (reference, self.size_of(reference.trim_start_matches('&')));
        }
        self.last_reference.1
    }

    fn size_of(&mut self, name: &'static str) -> usize {
        let size = SIZES.with_borrow(|sizes| sizes.get(name).copied());
        if size.is_none() && !self.unknown.contains(&name) {
            self.unknown.push(name);
        }
        size.unwrap_or(0)
    }

    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.shown += self.value(value)?;
        Ok(())
    }

    fn collection(&mut self, kind: Kind) -> Collection<'_> {
        Collection {
            measure: self,
            kind,
            len: 0,
            entry_bytes: 0,
        }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    List,
    Linked,
    Ordered,
    Hashed,
}

impl Kind {
    /// serde shows every collection as a sequence or a map. Only its name tells how it is laid out.
    fn of<Collection>(otherwise: Self) -> Self {
        let name = type_name::<Collection>()
            .split('<')
            .next()
            .unwrap_or_default();
        match name.rsplit("::").next() {
            Some("LinkedList") => Self::Linked,
            Some("BTreeMap" | "BTreeSet") => Self::Ordered,
            Some("HashMap" | "HashSet" | "IndexSet") => Self::Hashed,
            _ => otherwise,
        }
    }
}

struct Collection<'m> {
    measure: &'m mut Measure,
    kind: Kind,
    len: usize,
    /// The room that its entries take together.
    entry_bytes: usize,
}

impl Collection<'_> {
    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, value: &T, entries: usize) -> Walked {
        self.entry_bytes += self.measure.value(value)?;
        self.len += entries;
        Ok(())
    }

    fn finish(self) -> Walked {
        // A key and a value that lie together are padded.
        let entry = self.entry_bytes.div_ceil(self.len.max(1));
        let padded = entry.next_multiple_of(entry.next_power_of_two().min(size_of::<usize>()));
        self.measure.heap += match self.kind {
            Kind::List => self.entry_bytes,
            Kind::Linked => sizes::linked_nodes(self.len, entry),
            Kind::Ordered => sizes::ordered_nodes(self.len, entry),
            Kind::Hashed => sizes::hash_table(self.len + self.len / 7, padded),
        };
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, _: $ty) -> Walked {
            self.shown += size_of::<$ty>();
            Ok(())
        }
    )*};
}

impl<'m> ser::Serializer for &'m mut Measure {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Collection<'m>;
    type SerializeMap = Collection<'m>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    scalars!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128);
    scalars!(serialize_f32 f32, serialize_f64 f64, serialize_bool bool, serialize_char char);

    fn serialize_str(self, text: &str) -> Walked {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Walked {
        self.heap += bytes.len();
        Ok(())
    }

    fn serialize_none(self) -> Walked {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        self.field(value)
    }

    fn serialize_unit(self) -> Walked {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Walked {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, _: &'static str) -> Walked {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Walked {
        self.field(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Walked {
        self.field(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Collection<'m>, ValueError> {
        Ok(self.collection(Kind::List))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Walked {
        let mut collection = self.collection(Kind::of::<I>(Kind::List));
        items
            .into_iter()
            .try_for_each(|item| collection.add(&item, 1))?;
        collection.finish()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Collection<'m>, ValueError> {
        Ok(self.collection(Kind::Hashed))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Walked {
        let mut collection = self.collection(Kind::of::<I>(Kind::Hashed));
        for (key, value) in entries {
            collection.add(&key, 1)?;
            collection.add(&value, 0)?;
        }
        collection.finish()
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, ValueError> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, ValueError> {
        Ok(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self, ValueError> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, ValueError> {
        Ok(self)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self, ValueError> {
        Ok(self)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl ser::SerializeSeq for Collection<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.add(value, 1)
    }

    fn end(self) -> Walked {
        self.finish()
    }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Walked {
        self.add(key, 1)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.add(value, 0)
    }

    fn end(self) -> Walked {
        self.finish()
    }
}

macro_rules! fields {
    ($($kind:ident $method:ident($($name:ty)?);)*) => {$(
        impl ser::$kind for &mut Measure {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Walked {
                self.field(value)
            }

            fn end(self) -> Walked {
                Ok(())
            }
        }
    )*};
}

fields! {
    SerializeTuple serialize_element();
    SerializeTupleStruct serialize_field();
    SerializeTupleVariant serialize_field();
    SerializeStruct serialize_field(&'static str);
    SerializeStructVariant serialize_field(&'static str);
}
