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

/// What each step of the serializer returns.
type WalkResult = Result<(), ValueError>;

thread_local! {
    /// The sizes of the element types that have been learnt, by name.
    static SIZES: RefCell<AHashMap<&'static str, usize>> = RefCell::default();
}

/// An estimate of the heap memory that `value` owns.
pub(super) fn heap_bytes<T: Savable>(value: &T) -> usize {
    let mut measure = HeapMeasure::default();
    // A value that fails to serialize is walked as far as it goes. Saving it reports the error.
    _ = measure.value(value);
    if measure.unknown.is_empty() {
        return measure.heap_bytes;
    }
    learn_sizes(value);
    // What is still unknown never will be. Size 0 makes it count as large as its content, and ends the recursion.
    SIZES.with_borrow_mut(|sizes| {
        for name in &measure.unknown {
            sizes.entry(name).or_insert(0);
        }
    });
    heap_bytes(value)
}

/// Writes a value out and reads it back, and enters the size of each type that the decoder meets into `SIZES`.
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

/// A serializer that writes nothing, and adds up memory.
#[derive(Default)]
struct HeapMeasure {
    /// The result so far.
    heap_bytes: usize,
    /// The total size of the fields and scalars that the value being walked has shown so far.
    inline_bytes: usize,
    /// The types that were met and are not in `SIZES`.
    unknown: Vec<&'static str>,
    /// The name of the last reference type that was met, and the size of its target. It saves a look-up for each
    /// element of a list.
    last_reference: (&'static str, usize),
}

impl HeapMeasure {
    /// Walks a value, and returns the room that it takes where it lies.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<usize, ValueError> {
        let name = type_name::<T>();
        let size = if name.starts_with('&') {
            self.size_behind(name)
        } else {
            size_of_val(value)
        };
        let outer = std::mem::take(&mut self.inline_bytes);
        value.serialize(&mut *self)?;
        let content_bytes = std::mem::replace(&mut self.inline_bytes, outer);
        // A `Box` or `Arc` has its content on the heap. So has any type that shows more than it has room for.
        let behind_pointer = boxed_type(name).map_or(0, |content| self.size_of(content));
        if content_bytes > size || behind_pointer > 0 {
            self.heap_bytes += content_bytes.max(behind_pointer);
        }
        Ok(size)
    }

    /// The size of what a reference type of this name points to.
    fn size_behind(&mut self, reference: &'static str) -> usize {
        if !std::ptr::eq(self.last_reference.0, reference) {
            self.last_reference = (reference, self.size_of(reference.trim_start_matches('&')));
        }
        self.last_reference.1
    }

    /// The size that has been learnt for a type. If there is none, it is 0, and the type is noted as unknown.
    fn size_of(&mut self, name: &'static str) -> usize {
        let size = SIZES.with_borrow(|sizes| sizes.get(name).copied());
        if size.is_none() && !self.unknown.contains(&name) {
            self.unknown.push(name);
        }
        size.unwrap_or(0)
    }

    /// Walks a value that lies within the current one.
    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> WalkResult {
        self.inline_bytes += self.value(value)?;
        Ok(())
    }

    fn collection(&mut self, kind: CollectionKind) -> Collection<'_> {
        Collection {
            measure: self,
            kind,
            len: 0,
            entry_bytes: 0,
        }
    }
}

/// How a collection lays its entries out in memory.
#[derive(Clone, Copy)]
enum CollectionKind {
    List,
    Linked,
    Ordered,
    Hashed,
}

impl CollectionKind {
    /// serde shows every collection as a sequence or a map. Only its name tells how it is laid out.
    fn of<C>(otherwise: Self) -> Self {
        let name = type_name::<C>().split('<').next().unwrap_or_default();
        match name.rsplit("::").next() {
            Some("LinkedList") => Self::Linked,
            Some("BTreeMap" | "BTreeSet") => Self::Ordered,
            Some("HashMap" | "HashSet" | "IndexSet") => Self::Hashed,
            _ => otherwise,
        }
    }
}

/// A sequence or a map that is being walked. Its memory is added when it ends.
struct Collection<'m> {
    measure: &'m mut HeapMeasure,
    kind: CollectionKind,
    len: usize,
    /// The room that its entries take together.
    entry_bytes: usize,
}

impl Collection<'_> {
    /// Walks an element, a key or a value. `entries` is 0 for a map's value, whose key has been counted.
    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, value: &T, entries: usize) -> WalkResult {
        self.entry_bytes += self.measure.value(value)?;
        self.len += entries;
        Ok(())
    }

    fn finish(self) -> WalkResult {
        let entry = self.entry_bytes.div_ceil(self.len.max(1));
        // A key and a value that lie together are padded.
        let padded = entry.next_multiple_of(entry.next_power_of_two().min(size_of::<usize>()));
        self.measure.heap_bytes += match self.kind {
            CollectionKind::List => self.entry_bytes,
            CollectionKind::Linked => sizes::linked_nodes(self.len, entry),
            CollectionKind::Ordered => sizes::ordered_nodes(self.len, entry),
            // serde does not show the capacity. A table is at most seven eighths full.
            CollectionKind::Hashed => sizes::hash_table(self.len + self.len / 7, padded),
        };
        Ok(())
    }
}

/// Implements the serializer's methods for types that lie wholly in place.
macro_rules! scalars {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, _: $ty) -> WalkResult {
            self.inline_bytes += size_of::<$ty>();
            Ok(())
        }
    )*};
}

impl<'m> ser::Serializer for &'m mut HeapMeasure {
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

    fn serialize_str(self, text: &str) -> WalkResult {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> WalkResult {
        self.heap_bytes += bytes.len();
        Ok(())
    }

    fn serialize_none(self) -> WalkResult {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> WalkResult {
        self.field(value)
    }

    fn serialize_unit(self) -> WalkResult {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> WalkResult {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, _: &'static str) -> WalkResult {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> WalkResult {
        self.field(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> WalkResult {
        self.field(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Collection<'m>, ValueError> {
        Ok(self.collection(CollectionKind::List))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> WalkResult {
        let mut collection = self.collection(CollectionKind::of::<I>(CollectionKind::List));
        items
            .into_iter()
            .try_for_each(|item| collection.add(&item, 1))?;
        collection.finish()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Collection<'m>, ValueError> {
        Ok(self.collection(CollectionKind::Hashed))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> WalkResult {
        let mut collection = self.collection(CollectionKind::of::<I>(CollectionKind::Hashed));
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

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> WalkResult {
        self.add(value, 1)
    }

    fn end(self) -> WalkResult {
        self.finish()
    }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> WalkResult {
        self.add(key, 1)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> WalkResult {
        self.add(value, 0)
    }

    fn end(self) -> WalkResult {
        self.finish()
    }
}

/// Implements serde's traits for structs and tuples, whose fields lie within them.
macro_rules! fields {
    ($($kind:ident $method:ident($($name:ty)?);)*) => {$(
        impl ser::$kind for &mut HeapMeasure {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> WalkResult {
                self.field(value)
            }

            fn end(self) -> WalkResult {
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
