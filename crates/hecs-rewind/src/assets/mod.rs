//! Fields that a save should not simply copy: textures and sounds, and data that many objects share.
//!
//! Each takes one serde attribute, which also works on an `Option`, `Vec`, `VecDeque`, array, `HashMap` or `BTreeMap`
//! of such values, and on any nesting of those.

// This module uses only `context`, `error` and the format crate. It sees no world and does no I/O. It runs the game's
// code: the two functions that were registered for an asset, and the serde impls of shared values and of map keys.

mod holders;
mod keys;

use std::marker::PhantomData;
use std::sync::Arc;

use hecs_rewind_format::values::{read_shared, write_shared};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use self::holders::{Here, Holds};
pub(crate) use self::keys::Assets;

/// Saves an asset of type `A` as a key, and finds it by that key on load.
///
/// Write `#[serde(with = "SavedAsKey::<A>")]` on the field, under just that name, and tell the registry how with
/// [`asset`](crate::RegistryBuilder::asset). The field can lie at any depth in a component or resource, if each type
/// on the way derives `Rewind`.
///
/// `A` needs only `Clone`. The field rewinds, and is in no checksum. Unless `A` is `PartialEq`, `Rewind`, `Pod`, serde
/// or an `Arc`, it counts as changed in every frame.
///
/// ```
/// use hecs_rewind::{Archive, Context, Registry, Rewind, assets::SavedAsKey};
///
/// #[derive(Clone, Debug, PartialEq)]
/// struct Texture(usize); // from the engine
/// struct Textures(Vec<&'static str>);
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Sprite {
///     #[serde(with = "SavedAsKey::<Texture>")]
///     layers: Vec<Texture>,
/// }
///
/// let registry = Registry::builder()
///     .component::<Sprite>("sprite")
///     .asset(
///         |texture: &Texture, all: &Textures| Some(all.0.get(texture.0)?.to_string()),
///         |key, all| all.0.iter().position(|file| *file == key).map(Texture),
///     )
///     .build()?;
/// let mut world = hecs::World::new();
/// let hero = world.spawn((Sprite { layers: vec![Texture(0)] },));
/// let textures = Textures(vec!["hero.png", "coin.png"]);
/// let bytes = registry.save_with(&mut world, &Context::new().with(&textures))?.to_bytes()?;
///
/// let (mut world, textures) = (hecs::World::new(), Textures(vec!["coin.png", "hero.png"]));
/// registry.load_with(&mut world, &Archive::open(&bytes)?, &Context::new().with(&textures))?;
/// assert_eq!(world.get::<&Sprite>(hero)?.layers, [Texture(1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Rules
///
/// - Lend the store of assets, here `Textures`, through the context to save and load. If the two functions need no
///   store, let them take `&()`.
/// - A `None` from either function fails the save or load with nothing changed. So return a placeholder if a patch may
///   remove an asset.
/// - The attribute reaches into `Option`, `Vec`, `VecDeque`, arrays and the values of std's maps.
/// - Prefab parameters and providers should hold keys, and not assets.
/// - A type that has such a field is encoded on the game's thread, when the save is made.
/// - The objects of a prefab keep the saved value of such a type through a patch.
/// - The last [migration](crate::RegistryBuilder::versions) of such a type ends in a twin of it that has a `String` for
///   each asset.
#[derive(Debug)]
pub struct SavedAsKey<A>(PhantomData<A>);

/// Saves the content of an `Arc` once, however many objects have it in this field, and shares it again on load.
///
/// serde by itself saves the content of an `Arc` for each owner, and loads as many copies. Write
/// `#[serde(with = "SavedOnce")]` on the field to store each distinct value once. After a load, all such fields with
/// equal content share one `Arc`.
///
/// ```
/// use std::sync::Arc;
/// use hecs_rewind::{Archive, Registry, Rewind, assets::SavedOnce};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Animated {
///     #[serde(with = "SavedOnce")]
///     keys: Arc<Vec<f32>>,
/// }
///
/// let registry = Registry::builder().component::<Animated>("animated").build()?;
/// let (mut world, keys) = (hecs::World::new(), Arc::new(vec![0.5; 2_000]));
/// let all: Vec<_> = (0..100).map(|_| world.spawn((Animated { keys: keys.clone() },))).collect();
/// let bytes = registry.save(&mut world)?.to_bytes()?;
/// assert!(bytes.len() < 20_000);
///
/// let mut world = hecs::World::new();
/// registry.load(&mut world, &Archive::open(&bytes)?)?;
/// assert_eq!(Arc::strong_count(&world.get::<&Animated>(all[0])?.keys), 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Rules
///
/// - The attribute can be added or removed without a migration.
/// - It reaches into `Option`, `Vec`, `VecDeque`, arrays and the values of std's maps.
/// - Content that holds an `Entity` is still saved for each owner.
/// - A campaign saves shared content with each level and each traveller.
/// - Under `flatten`, `tag` or `untagged`, serde first reads a copy for each owner, and a type's copies must stay under
///   256 MiB.
#[derive(Debug)]
#[non_exhaustive]
pub struct SavedOnce;

/// Defines the two functions that `#[serde(with)]` calls.
macro_rules! serde_functions {
    () => {
        #[doc(hidden)]
        pub fn serialize<T: Holds<Self, Route>, Route, S: Serializer>(
            value: &T,
            to: S,
        ) -> Result<S::Ok, S::Error> {
            value.write(to)
        }

        #[doc(hidden)]
        pub fn deserialize<'de, T: Holds<Self, Route>, Route, D: Deserializer<'de>>(
            from: D,
        ) -> Result<T, D::Error> {
            T::read(from)
        }
    };
}

impl<A> SavedAsKey<A> {
    serde_functions!();
}

impl SavedOnce {
    serde_functions!();
}

impl<A: 'static> Holds<SavedAsKey<A>, Here> for A {
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        keys::key_of(self)
            .map_err(ser::Error::custom)?
            .serialize(to)
    }

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        keys::find(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

impl<T: Serialize + ?Sized + 'static> Holds<SavedOnce, Here> for Arc<T>
where
    Box<T>: DeserializeOwned,
{
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        write_shared(self, to)
    }

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read_shared(from)
    }
}
