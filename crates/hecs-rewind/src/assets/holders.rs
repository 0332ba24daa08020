//! Lets one serde attribute reach into options, lists and maps.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A value that the attribute `With` can save, or a container of such.
///
/// `Route` is the way down to those values, which the compiler works out. Without it, the impl for any asset would
/// overlap with those for the containers.
#[diagnostic::on_unimplemented(
    message = "`{With}` does not fit a field of type `{Self}`",
    note = "it takes the asset or the `Arc` itself, or an `Option`, `Vec`, `VecDeque`, array, `HashMap` or `BTreeMap` of it",
    note = "for anything else, put the asset in a struct of its own that has the attribute and derives `Rewind`"
)]
pub trait Holds<With, Route>: Sized {
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error>;
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error>;
}

/// The route to a value that is itself the asset or the `Arc`.
pub struct Here;

/// The route into a container, and on by `Route`. That of an `Option<Vec<Texture>>` is `Within<Within<Here>>`.
pub struct Within<Route>(PhantomData<Route>);

/// An element, or for writing a reference to one, with the serde traits that `With` gives it.
struct SerdeElement<T, With, Route>(T, PhantomData<(With, Route)>);

fn element<T, With, Route>(value: &T) -> SerdeElement<&T, With, Route> {
    SerdeElement(value, PhantomData)
}

impl<T: Holds<With, Route>, With, Route> Serialize for SerdeElement<&T, With, Route> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.write(to)
    }
}

impl<'de, T: Holds<With, Route>, With, Route> Deserialize<'de> for SerdeElement<T, With, Route> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::read(from).map(|value| Self(value, PhantomData))
    }
}

impl<T: Holds<With, Route>, With, Route> Holds<With, Within<Route>> for Option<T> {
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(element::<T, With, Route>).serialize(to)
    }

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Option::<SerdeElement<T, With, Route>>::deserialize(from)?.map(|element| element.0))
    }
}

/// Implements [`Holds`] for each list, which is saved as a sequence.
macro_rules! lists {
    ($($ty:ty),*) => {$(
        impl<T: Holds<With, Route>, With, Route> Holds<With, Within<Route>> for $ty {
            fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_seq(self.iter().map(element::<T, With, Route>))
            }

            fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Ok(Vec::<SerdeElement<T, With, Route>>::deserialize(from)?.into_iter().map(|element| element.0).collect())
            }
        }
    )*};
}

lists!(Vec<T>, VecDeque<T>, Box<[T]>);

impl<T: Holds<With, Route>, With, Route, const N: usize> Holds<With, Within<Route>> for [T; N] {
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter().map(element::<T, With, Route>))
    }

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // serde's impls for arrays end at 32 elements, so an array is saved as a list.
        let list = <Vec<T> as Holds<With, Within<Route>>>::read(from)?;
        list.try_into().map_err(|list: Vec<T>| {
            Error::invalid_length(list.len(), &&*format!("an array of {N}"))
        })
    }
}

/// Implements [`Holds`] for each map. The attribute applies to its values, and its keys are saved as they are. An entry
/// has the type, the type that it is read as, the bounds on `K`, and further generic parameters.
macro_rules! maps {
    ($($ty:ty, read as $read:ty, [$($key:tt)*] [$($more:tt)*];)*) => {$(
        impl<K: Serialize + DeserializeOwned + $($key)*, T: Holds<With, Route>, With, Route, $($more)*>
            Holds<With, Within<Route>> for $ty
        {
            fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_map(self.iter().map(|(key, value)| (key, element::<T, With, Route>(value))))
            }

            fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Ok(<$read>::deserialize(from)?.into_iter().map(|(key, element)| (key, element.0)).collect())
            }
        }
    )*};
}

maps! {
    BTreeMap<K, T>, read as BTreeMap<K, SerdeElement<T, With, Route>>, [Ord] [];
    HashMap<K, T, H>, read as HashMap<K, SerdeElement<T, With, Route>, H>, [Eq + Hash] [H: BuildHasher + Default];
}
