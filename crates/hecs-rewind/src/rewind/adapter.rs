//! Looks at a field through its `#[serde(with)]`, where its type has no serde traits of its own.

use std::marker::PhantomData;

use bytemuck::TransparentWrapper;
use hecs::Entity;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BySerde, Contents, Digest, Via};

/// A field's serde adapter: the functions that its `with`, `serialize_with` and `deserialize_with` name. The derive
/// defines a marker type for each field that needs one, and implements this for it.
pub trait Adapter<T> {
    fn write<S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error>;
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<T, D::Error>;
}

/// A `T` that has the serde traits of `A`. `walk::is_foreign_map` knows this type by its name.
#[derive(TransparentWrapper)]
#[repr(transparent)]
#[transparent(T)]
struct Adapted<T, A>(T, PhantomData<A>);

impl<T: Clone, A> Clone for Adapted<T, A> {
    fn clone(&self) -> Self {
        Self::wrap(self.0.clone())
    }
}

impl<T, A: Adapter<T>> Serialize for Adapted<T, A> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        A::write(&self.0, to)
    }
}

impl<'de, T, A: Adapter<T>> Deserialize<'de> for Adapted<T, A> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        A::read(from).map(Self::wrap)
    }
}

/// [`BySerde`] for a field that reaches serde only through the adapter `A`.
pub struct ByAdapter<A>(pub A);

#[diagnostic::do_not_recommend]
impl<T: Clone, A: Adapter<T>> Via<T> for ByAdapter<A> {
    fn same(a: &T, b: &T) -> bool {
        BySerde::same(Adapted::<T, A>::wrap_ref(a), Adapted::wrap_ref(b))
    }

    fn heap_bytes(value: &T) -> usize {
        BySerde::heap_bytes(Adapted::<T, A>::wrap_ref(value))
    }

    fn list_contents(out: &mut Contents) {
        out.serde_only::<T>();
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        BySerde::visit_entities(Adapted::<T, A>::wrap_ref(value), visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        BySerde::map_entities(Adapted::<T, A>::wrap_mut(value), map);
    }

    fn digest(value: &T, out: &mut Digest) {
        BySerde::digest(Adapted::<T, A>::wrap_ref(value), out);
    }
}

/// For an adapter that names only a writer or only a reader. The field's own serde impl is then the other half.
pub struct OwnHalf;

impl OwnHalf {
    pub fn write<T: Serialize, S: Serializer>(self, value: &T, to: S) -> Result<S::Ok, S::Error> {
        value.serialize(to)
    }

    pub fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        self,
        from: D,
    ) -> Result<T, D::Error> {
        T::deserialize(from)
    }
}

/// Takes the place of `OwnHalf` where the field's type lacks that impl, and always fails. A type that is never saved
/// can do without it.
pub struct NoHalf;

impl NoHalf {
    pub fn write<T, S: Serializer>(self, _: &T, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom("the field cannot be serialized"))
    }

    pub fn read<'de, T, D: Deserializer<'de>>(self, _: D) -> Result<T, D::Error> {
        Err(serde::de::Error::custom("the field cannot be deserialized"))
    }
}

/// Stand-ins for the functions that a `with` path lacks. The derive imports them so that the path's own come first.
pub mod missing {
    use serde::{Deserializer, Serializer};

    use super::NoHalf;

    pub fn serialize<T, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
        NoHalf.write(value, to)
    }

    pub fn deserialize<'de, T, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        NoHalf.read(from)
    }

    /// For a path that names a type, whose inherent functions are found before a trait's.
    pub trait Missing {
        fn serialize<T, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
            NoHalf.write(value, to)
        }

        fn deserialize<'de, T, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
            NoHalf.read(from)
        }
    }

    impl<T: ?Sized> Missing for T {}
}
