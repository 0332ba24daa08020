//! Looks into a foreign type through its `Serialize` impl.
//!
//! One serializer, [`Walk`], does all the jobs: it writes a value's digest, by which values are compared and hashed,
//! and can report each `u64` and each type that it meets.
//!
//! A value that fails to serialize is walked as far as it goes, and is the same as no other. Saving it reports the
//! error.

use std::any::{TypeId, type_name};
use std::cell::Cell;

use hecs_rewind_format::values::ValueError;
use serde::ser::{self, Serialize};

use super::{ComparisonMode, Digest, Order};

/// What each step of the serializer returns.
type WalkResult = Result<(), ValueError>;

thread_local! {
    /// False while a [`DistrustSerde`] lives.
    static TRUSTS_SERDE: Cell<bool> = const { Cell::new(true) };
}

/// While this lives, the thread takes no two serde-only values for the same. A seek then writes each one back, with all
/// that its serialized form hides, such as the order of a slab's free keys.
pub(crate) struct DistrustSerde {
    /// What to go back to, since guards can nest.
    trusted_before: bool,
}

impl DistrustSerde {
    pub fn new() -> Self {
        Self {
            trusted_before: TRUSTS_SERDE.replace(false),
        }
    }
}

impl Drop for DistrustSerde {
    fn drop(&mut self) {
        TRUSTS_SERDE.set(self.trusted_before);
    }
}

/// Whether two values serialize alike. The order of every collection counts here, since a replay can depend on it.
pub(super) fn same<T: Serialize>(a: &T, b: &T) -> bool {
    TRUSTS_SERDE.get()
        && with_buffer(|out| {
            // Both digests go into one buffer, one after the other.
            let first = Walk::new(out).value(a);
            let middle = out.written.len();
            first.is_ok()
                && Walk::new(out).value(b).is_ok()
                && out.written[..middle] == out.written[middle..]
        })
}

/// A hash of what serde shows of a value.
pub(crate) fn hash_serialized<T: Serialize>(value: &T, mode: ComparisonMode) -> u64 {
    with_buffer(|out| {
        out.view.mode = mode;
        digest(value, out);
        out.take_hash(0)
    })
}

/// Adds what serde shows of a value to a digest.
pub(super) fn digest<T: Serialize>(value: &T, out: &mut Digest) {
    _ = Walk {
        may_ignore_order: true,
        ..Walk::new(out)
    }
    .value(value);
}

/// Calls `visit` with each `u64`, and the innermost type around it that serde shows.
pub(super) fn visit_words<T: Serialize>(value: &T, visit: &mut dyn FnMut(u64, SerdeType)) {
    _ = with_buffer(|out| {
        Walk {
            visit_word: Some(visit),
            ..Walk::new(out)
        }
        .value(value)
    });
}

/// Calls `visit` with the type of the value, and of each field and element within it.
pub(super) fn visit_types<T: Serialize>(value: &T, visit: &mut dyn FnMut(SerdeType)) {
    _ = with_buffer(|out| {
        Walk {
            visit_type: Some(visit),
            ..Walk::new(out)
        }
        .value(value)
    });
}

/// Lends `walk` an empty digest, whose memory the thread uses again for the next walk.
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

/// A type that was handed to the serializer. Its id and name are looked up only when they are needed.
#[derive(Clone, Copy)]
pub(super) struct SerdeType(fn() -> (TypeId, &'static str));

impl SerdeType {
    #[inline]
    fn of<T: ?Sized>() -> Self {
        // Unlike `TypeId::of`, this takes types that are not `'static`.
        Self(|| (typeid::of::<T>(), type_name::<T>()))
    }

    pub fn id(self) -> TypeId {
        self.0().0
    }

    pub fn name(self) -> &'static str {
        self.0().1
    }
}

/// Whether a type's name, without its arguments, ends with `end`.
fn is_named(name: &str, end: &str) -> bool {
    name.split('<')
        .next()
        .is_some_and(|name| name.ends_with(end))
}

/// Whether a map of this type may have an order of its own, which the game could declare.
///
/// A map with no known length is a struct with a flattened field. A name with `__`, or `Adapted`, is that of the
/// wrapper around a serde adapter, which a game cannot name.
fn is_foreign_map(name: &str, len: Option<usize>) -> bool {
    let is_known = name.contains("HashMap<") || name.contains("BTreeMap<");
    len.is_some() && !is_known && !name.contains("__") && !is_named(name, "Adapted")
}

/// The serializer. Each function above makes one for a single value.
struct Walk<'o, 'v> {
    out: &'o mut Digest,
    /// Is told each `u64`, with the innermost type around it.
    visit_word: Option<&'v mut dyn FnMut(u64, SerdeType)>,
    visit_type: Option<&'v mut dyn FnMut(SerdeType)>,
    /// Whether collections whose order means nothing are hashed without it. Only [`digest`] sets this.
    may_ignore_order: bool,
    /// The type of the value that is being serialized.
    current: SerdeType,
}

impl<'o, 'v> Walk<'o, 'v> {
    fn new(out: &'o mut Digest) -> Self {
        Self {
            out,
            visit_word: None,
            visit_type: None,
            may_ignore_order: false,
            current: SerdeType::of::<()>(),
        }
    }

    /// Walks a value. Everything is serialized through here, so that `current` is right.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> WalkResult {
        self.current = SerdeType::of::<T>();
        if let Some(visit) = &mut self.visit_type {
            visit(self.current);
        }
        value.serialize(self)
    }

    /// Whether the order of the collection that is being serialized goes into the digest. serde does not say whether it
    /// matters, so unless the game does, `guess` decides.
    fn order(&mut self, guess: impl FnOnce(&mut Self) -> Order) -> Order {
        if !self.may_ignore_order {
            return Order::Matters;
        }
        match self.out.view.mode {
            ComparisonMode::WithOrder => Order::Matters,
            ComparisonMode::WithoutOrder => Order::DoesNotMatter,
            _ => {
                let declared = self.out.view.orders.of(self.current.id());
                declared.unwrap_or_else(|| guess(self))
            }
        }
    }

    /// Starts a struct or a tuple.
    fn start_fields(&mut self) -> Compound<'_, 'o, 'v> {
        self.start(Framing::Fixed)
    }

    /// Starts a sequence or a map.
    fn start_collection(&mut self, order: Order) -> Compound<'_, 'o, 'v> {
        self.start(match order {
            Order::Matters => Framing::Ordered,
            Order::DoesNotMatter => Framing::Unordered { sum: 0 },
        })
    }

    fn start(&mut self, framing: Framing) -> Compound<'_, 'o, 'v> {
        Compound {
            start: self.out.written.len(),
            walk: self,
            framing,
        }
    }
}

/// Implements the serializer's methods for numbers that cannot be handles.
macro_rules! numbers {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> WalkResult {
            self.out.bytes(&value.to_le_bytes());
            Ok(())
        }
    )*};
}

impl<'w, 'o, 'v> ser::Serializer for &'w mut Walk<'o, 'v> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Compound<'w, 'o, 'v>;
    type SerializeTuple = Compound<'w, 'o, 'v>;
    type SerializeTupleStruct = Compound<'w, 'o, 'v>;
    type SerializeTupleVariant = Compound<'w, 'o, 'v>;
    type SerializeMap = Compound<'w, 'o, 'v>;
    type SerializeStruct = Compound<'w, 'o, 'v>;
    type SerializeStructVariant = Compound<'w, 'o, 'v>;

    numbers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    numbers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u128 u128);
    numbers!(serialize_f32 f32, serialize_f64 f64);

    #[inline]
    fn serialize_u64(self, value: u64) -> WalkResult {
        // hecs serializes a handle as a `u64`.
        if let Some(visit) = &mut self.visit_word {
            visit(value, self.current);
        }
        self.out.number(value);
        Ok(())
    }

    fn serialize_bool(self, value: bool) -> WalkResult {
        self.serialize_u8(value.into())
    }

    fn serialize_char(self, value: char) -> WalkResult {
        self.serialize_u32(value.into())
    }

    fn serialize_str(self, value: &str) -> WalkResult {
        self.serialize_bytes(value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> WalkResult {
        self.out.number(value.len() as u64);
        self.out.bytes(value);
        Ok(())
    }

    fn serialize_none(self) -> WalkResult {
        self.serialize_u8(0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> WalkResult {
        self.out.bytes(&[1]);
        self.value(value)
    }

    fn serialize_unit(self) -> WalkResult {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> WalkResult {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &'static str, number: u32, _: &'static str) -> WalkResult {
        self.serialize_u32(number)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> WalkResult {
        self.value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        value: &T,
    ) -> WalkResult {
        self.out.variant(number as usize);
        self.value(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq, ValueError> {
        let order = self.order(|_| Order::Matters);
        Ok(self.start_collection(order))
    }

    /// serde shows a set as a sequence. Only the name of the collection tells that its order means nothing.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> WalkResult {
        let order = self.order(|_| {
            if is_named(type_name::<I>(), "HashSet") {
                Order::DoesNotMatter
            } else {
                Order::Matters
            }
        });
        let mut sequence = self.start_collection(order);
        items
            .into_iter()
            .try_for_each(|item| sequence.end_entry(&item))?;
        sequence.finish()
    }

    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeTuple, ValueError> {
        Ok(self.start_fields())
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTuple, ValueError> {
        Ok(self.start_fields())
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTuple, ValueError> {
        self.out.variant(number as usize);
        Ok(self.start_fields())
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, ValueError> {
        // Most maps are hashed, with an order that differs between processes. A check warns where that is only a guess.
        let order = self.order(|walk| {
            if let Some(notes) = &mut walk.out.notes {
                let name = walk.current.name().trim_start_matches('&');
                if is_foreign_map(name, len) {
                    notes.guessed.insert(name);
                }
            }
            Order::DoesNotMatter
        });
        Ok(self.start_collection(order))
    }

    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStruct, ValueError> {
        Ok(self.start_fields())
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        number: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStruct, ValueError> {
        self.out.variant(number as usize);
        Ok(self.start_fields())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// A struct, tuple, sequence or map that is being walked.
struct Compound<'w, 'o, 'v> {
    walk: &'w mut Walk<'o, 'v>,
    /// Where its bytes start in the digest.
    start: usize,
    framing: Framing,
}

/// How a digest marks off the entries of a [`Compound`], so that different values do not run together into the same
/// bytes.
enum Framing {
    /// Not at all, since the type gives their number.
    Fixed,
    /// Each entry is followed by a byte, and all of them by their total size.
    Ordered,
    /// Each entry is taken out again, and only the sum of their hashes is written.
    Unordered { sum: u64 },
}

impl Compound<'_, '_, '_> {
    /// Walks the value that ends an entry: a field, an element, or what follows a map's key.
    #[inline]
    fn end_entry<T: Serialize + ?Sized>(&mut self, value: &T) -> WalkResult {
        self.walk.value(value)?;
        let out = &mut *self.walk.out;
        match &mut self.framing {
            Framing::Fixed => {}
            Framing::Ordered => out.bytes(&[1]),
            Framing::Unordered { sum } => *sum = sum.wrapping_add(out.take_hash(self.start)),
        }
        Ok(())
    }

    #[inline]
    fn finish(self) -> WalkResult {
        let out = &mut *self.walk.out;
        match self.framing {
            Framing::Fixed => {}
            Framing::Ordered => out.number((out.written.len() - self.start) as u64),
            Framing::Unordered { sum } => out.number(sum),
        }
        Ok(())
    }
}

/// Implements each of serde's traits for compound values. The braces hold any further methods.
macro_rules! compounds {
    ($($kind:ident $method:ident($($name:ty)?) { $($more:item)* })*) => {$(
        impl ser::$kind for Compound<'_, '_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> WalkResult {
                self.end_entry(value)
            }

            #[inline]
            fn end(self) -> WalkResult {
                self.finish()
            }

            $($more)*
        }
    )*};
}

compounds! {
    SerializeSeq serialize_element() {}
    SerializeTuple serialize_element() {}
    SerializeTupleStruct serialize_field() {}
    SerializeTupleVariant serialize_field() {}
    SerializeMap serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> WalkResult {
            self.walk.value(key)
        }
    }
    // A field that `skip_serializing_if` leaves out adds its name, so that the next field cannot pass for it.
    SerializeStruct serialize_field(&'static str) {
        fn skip_field(&mut self, name: &'static str) -> WalkResult {
            self.end_entry(name)
        }
    }
    SerializeStructVariant serialize_field(&'static str) {
        fn skip_field(&mut self, name: &'static str) -> WalkResult {
            self.end_entry(name)
        }
    }
}
