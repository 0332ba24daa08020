//! The [`Rewind`] trait, and the ways in which its derive treats a field.
//!
//! A field's type may be another crate's, and then cannot be given an impl, and a feature for each version of each
//! such crate would not scale. So the derive treats each field through a *strategy*: a marker type that implements
//! [`Via`], which has the methods of `Rewind`.
//!
//! | Files | Job |
//! |---|---|
//! | `probe` | Picks a field's strategy, by the traits that its type has |
//! | `strategies`, `cloned`, `adapter`, `holding` | The strategies |
//! | `leaves`, `containers`, `tracked` | The impls for std's types, `Entity` and [`Tracked`] |
//! | `change`, `mend` | Write a change into history, and apply it |
//! | `digest`, `view`, `fingerprint` | Hash and compare values, and hash a type's structure |
//! | `walk`, `references`, `measure` | Look into a foreign type through serde |
//! | `contents`, `blanks`, `sizes` | What a type holds, kept fields in a load, and the memory of collections |
//!
//! A *kept* field is one that is marked `#[rewind(keep)]`. The *recorded* value is the snapshot's copy of a live one.
//!
//! This module uses no other module of the crate, never sees a world, and does no I/O. It runs the game's code: its
//! types' impls of `Clone`, `Drop`, `Default`, `PartialEq`, `Ord`, `Hash` and serde's traits, its serde adapters, and
//! its `size` functions. Besides the two traits and `Tracked`, what is `pub` here serves only the derive's output.

mod adapter;
mod blanks;
mod change;
mod cloned;
mod containers;
mod contents;
mod digest;
mod fingerprint;
mod holding;
mod leaves;
mod measure;
mod mend;
mod probe;
mod references;
mod sizes;
mod strategies;
mod tracked;
mod view;
mod walk;

use bytemuck::Pod;
use hecs::Entity;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use adapter::{Adapter, ByAdapter, missing};
pub use blanks::Blanks;
pub use change::{ChangeReader, ChangeWriter, Kept, ValueReader, ValueWriter};
pub(crate) use change::{Clones, Direction};
pub use cloned::{ByClone, ByEquality, Cloned};
use containers::each_tuple;
pub use contents::Contents;
pub use digest::{Differences, Digest};
pub use fingerprint::Fingerprint;
pub(crate) use mend::mend_clones;
pub use probe::{Probe, field, tiers};
pub use strategies::{ByBits, ByBitsAndSerde, BySerde, Inside, Unsupported, Via};
pub(crate) use tracked::DistrustStamps;
pub use tracked::Tracked;
pub(crate) use view::{ComparisonMode, DigestFindings, DigestOptions, Order, Orders};
pub(crate) use walk::{DistrustSerde, hash_serialized};

/// A value that can be recorded and restored. Implement it with `#[derive(Rewind)]`, never by hand: its hidden items
/// can change in any release. For a type that the derive cannot take, see [`Rule`](crate::Rule).
///
/// The derive takes structs and enums. A field may be of a type that is `Rewind`, or of a foreign type that is [`Pod`]
/// or has serde's traits, or an `Option`, `Result`, `Box`, `Arc`, array, tuple or standard collection of those.
/// [Awkward fields](#awkward-fields) says what to write for other types. These are the attributes:
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[rewind(keep)]` | a field | Not state. It keeps its live value, or takes the prefab's. |
/// | `#[rewind(clone)]` | a field | Cannot be compared, so it counts as changed in every frame. An `Arc` is compared by address. It is in no checksum. Differences and references within it are found only if serde or `Rewind` can see them. |
/// | `#[rewind(serde)]` | a field | Compared through serde. For a type parameter that is not `Rewind`. |
/// | `#[rewind(size = path)]` | a field | `path` is a `fn(&Field) -> usize` that gives the heap memory which the field owns, for [`Capacity::bytes`](crate::Capacity::bytes). The field is then cloned whole when it changes. It stands alone or with any of the above: `#[rewind(clone, size = path)]`. |
/// | `#[rewind(plain)]` | a type | Must be `Pod`. A generic type needs this to take the vector path. |
///
/// A component with a kept field needs no serde derive: its other fields are saved, under their `#[serde(…)]`
/// attributes.
///
/// ```
/// use hecs::{Entity, World};
/// use hecs_rewind::Rewind;
///
/// #[derive(Clone)]
/// struct Texture;
///
/// #[derive(Clone, Rewind)]
/// struct Turret {
///     angle: f32,
///     targets: Vec<Option<Entity>>,
///     #[rewind(keep)]
///     texture: Texture,
/// }
///
/// let enemy = World::new().spawn(());
/// let turret = Turret { angle: 0.0, targets: vec![None, Some(enemy)], texture: Texture };
/// assert!(!turret.same(&Turret { angle: -0.0, ..turret.clone() }));
/// let mut found = Vec::new();
/// turret.visit_entities(&mut |entity| found.push(entity));
/// assert_eq!(found, [enemy]);
/// ```
///
/// # What a change costs
///
/// History holds what changed and nothing else. If a timer ticks beside a list of clips, only the timer is stored.
///
/// | In a component | A change stores |
/// |---|---|
/// | Structs, tuples, boxes, arrays, enums and options, at any depth | The numbers that differ. An enum or option that becomes another variant stores both. |
/// | `Vec`, `VecDeque`, `String` and the other lists | The elements that came, went or changed |
/// | `BTreeMap`, `BTreeSet` | The entries that came, went or changed |
/// | `HashMap` | The values that changed. If a key comes or goes, the whole map twice, because its order must rewind. |
/// | `HashSet` | The whole set twice, for the same reason |
/// | `Arc` | Two pointers |
/// | A field that is only serde or only `Clone`, or a type with its own `Drop` or a hand-written `Rewind` | Two clones of it |
///
/// An entity that gains or loses a component stores that component, and not its others again.
///
/// A component that is `Pod` is *plain*. Plain components are compared by vector instructions, which is faster in
/// archetypes of hundreds of entities. If their serde fields have fixed widths and cover their bytes in order, they are
/// saved as a raw array, which [`Object::get`](crate::inspect::Object::get) borrows from.
///
/// Floats are compared by their bits. `0.0` turning into `-0.0` is a change, and a NaN that stays is not.
///
/// # Awkward fields
///
/// | In a component | What to write | What happens |
/// |---|---|---|
/// | A foreign `Pod` or serde type, such as any version of glam | Nothing | `Pod` is compared by bytes. Otherwise it is compared as serde shows it, which is slower. What it hides from serde is recorded only when the rest of it changes, and every seek writes that record back. If the hidden part changes alone and matters, add `#[rewind(clone)]`. |
/// | A foreign type behind `#[serde(with)]` or `serialize_with` | Nothing | Compared as the adapter shows it. The field's type must not name a type parameter. |
/// | `Duration`, `Cow<'static, str>`, `Arc` of constant data | Nothing | Rewinds and saves. The `Arc`'s content must be `Clone`, and `Rewind` or serde; otherwise see the last row. |
/// | A texture or sound | [`SavedAsKey`](crate::assets::SavedAsKey) | Rewinds, and is saved as a key of the game's choosing |
/// | An `Arc` that many objects share | [`SavedOnce`](crate::assets::SavedOnce) | Saved once, and shared again after a load |
/// | A handle or cache that is no state at all | [`#[rewind(keep)]`](#kept-fields) | The field keeps its live value. It needs only `Clone`. |
/// | A whole value to save in another form | [`Rule::converted`](crate::Rule::converted) | Both of its functions get the game's context. |
/// | `Instant`, `&'static str`, function pointers, a cloneable `Box<dyn Trait>` | [`Rule::unsaved`](crate::Rule::unsaved) or [`Rule::converted`](crate::Rule::converted) | Rewinds. A boxed trait object counts as changed in every frame. |
/// | `Arc<Mutex<_>>` and the like | `#[rewind(keep)]` or `#[rewind(clone)]` | A compile error until you choose, since a clone would share the state and not rewind it. |
/// | Foreign state with no serde traits, such as a random generator | A component or resource of its own, with [`Rule::via`](crate::Rule::via) | Rewinds and saves. With `#[serde(skip)]` it would load as its default. |
/// | Any other type that is `Clone` | `#[rewind(clone)]` | Copied in every frame; see the attribute above. |
///
/// The derive cannot see into a type that does not derive `Rewind`. If such a type holds an `Arc<Mutex<_>>` and has
/// serde's traits, it is accepted, and what is behind the lock does not rewind.
///
/// # Kept fields
///
/// ```
/// use hecs_rewind::{Registry, Rewind};
///
/// #[derive(Clone)]
/// struct Texture(u32);
///
/// #[derive(Clone, Rewind)] // no serde derive: the other fields are saved for you
/// struct Sprite {
///     #[rewind(keep)]
///     texture: Texture,
///     frame: u32,
/// }
///
/// assert!(Registry::builder().component::<Sprite>("sprite").build().is_ok());
/// ```
///
/// An entity that is alive keeps the value of a kept field through a seek or load. One that must be brought back takes
/// the first of these that exists:
///
/// 1. The value that its prefab gives.
/// 2. In a seek, the value that was recorded with the last change of the other fields. In a load, the level's value.
/// 3. The field's `Default`. The field is then listed in [`Report::blank`](crate::Report::blank).
///
/// If none exists, the component is left out and listed as lost.
///
/// A kept field that is `Rewind`, `PartialEq` or an `Arc` is stored only when it differs. For any other type the
/// timeline cannot tell whether it has changed, and keeps no history of it. It keeps one clone, which it renews
/// whenever the other fields change, so a revived entity gets the last value that it had. In a collection such a field
/// is stored for each element that changes, and for all elements when a list gains or loses one. If it is costly to
/// clone, put it into an `Arc`.
///
/// A type like `Sprite` has no `Deserialize`, so it cannot be a field of another saved component. For that, derive
/// serde as usual and mark the kept field `#[serde(skip)]` too.
///
/// Within a `Vec` or a map a kept field rewinds with the rest, because nothing says which element is the same one as
/// before. In a map, a load fills it by key. In a list or a foreign collection, a load fills it only if the saved
/// collection is just like the live, prefab's or level's one that the value would come from.
///
/// # References
///
/// The derive finds every `Entity` in options, boxes, arrays, tuples, collections and map keys, and in types that only
/// have serde's traits. In those types it also sees through std's wrappers, `#[serde(transparent)]`, adapters and
/// untagged enums.
///
/// It cannot tell a handle from a number in an untagged enum that has both, nor find a handle that has been turned into
/// a number. Derive `Rewind` for such a type, or register it with [`Rule::foreign`](crate::Rule::foreign).
///
/// # Sizes that cannot be seen
///
/// A [byte limit](crate::Capacity::bytes) must know what each value owns on the heap. It cannot look into a type that
/// is only `Clone`, nor see the fields that a serde-only type skips. [`Timeline::usage`](crate::Timeline::usage) names
/// such types in `uncounted` and `estimated`. If they are large, give their size:
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Rewind, Rule, Timeline};
///
/// #[derive(Clone)]
/// struct NavMesh { triangles: Vec<[u32; 3]> } // from another crate
///
/// fn mesh_bytes(mesh: &NavMesh) -> usize {
///     size_of_val(&*mesh.triangles)
/// }
///
/// #[derive(Clone, Rewind)]
/// struct Walker {
///     #[rewind(clone, size = mesh_bytes)]
///     mesh: NavMesh,
///     speed: f32,
/// }
///
/// let registry = Registry::builder()
///     .component_with("walker", Rule::<Walker>::unsaved())
///     .component_with("mesh", Rule::cloned_sized(mesh_bytes)) // or `Rule::serde_sized`
///     .build()
///     .unwrap();
/// assert!(Timeline::new(&registry, Capacity::bytes(1 << 20)).usage().uncounted.is_empty());
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be rewound",
    note = "add `#[derive(Clone, Rewind)]` to it; if it is another crate's type, pass `component_with` or `resource_with` a `Rule`, such as `Rule::serde()` or `Rule::via(…)`"
)]
pub trait Rewind: Clone {
    /// Whether the two hold the same state, bit for bit: `0.0` differs from `-0.0`, and a NaN equals itself.
    ///
    /// ```
    /// use hecs_rewind::Rewind;
    ///
    /// assert!(f32::NAN.same(&f32::NAN));
    /// assert!(!0.0_f32.same(&-0.0));
    /// ```
    fn same(&self, other: &Self) -> bool;

    /// The size of the heap memory that this value owns. What an `Arc` shares is not counted.
    #[doc(hidden)]
    fn heap_bytes(&self) -> usize {
        0
    }

    /// Calls `visit` with each entity that this value refers to. The [trait's example](trait@Rewind) shows it.
    fn visit_entities(&self, _visit: &mut dyn FnMut(Entity)) {}

    /// Replaces each entity that this value refers to.
    ///
    /// ```
    /// use hecs_rewind::Rewind;
    ///
    /// let mut world = hecs::World::new();
    /// let (old, new) = (world.spawn(()), world.spawn(()));
    /// let mut targets = vec![Some(old), None];
    /// targets.map_entities(&mut |entity| if entity == old { new } else { entity });
    /// assert_eq!(targets, [Some(new), None]);
    /// ```
    fn map_entities(&mut self, _map: &mut dyn FnMut(Entity) -> Entity) {}

    /// Takes `from`'s state, leaving kept fields alone.
    #[doc(hidden)]
    fn restore(&mut self, from: &Self) {
        self.clone_from(from);
    }

    // The next four take no `self`, so that they never stand in the way of a game's own methods. A type that has none
    // of them is stored as clones.

    /// Makes `recorded` equal to `new`, and writes what differed.
    #[doc(hidden)]
    fn write_change(recorded: &mut Self, new: &Self, out: &mut ChangeWriter)
    where
        Self: 'static,
    {
        out.clones_unless(recorded.same(new), recorded, new, Self::heap_bytes);
    }

    /// Applies what `write_change` wrote, to either of its two values.
    #[doc(hidden)]
    fn apply_change(value: &mut Self, input: &mut ChangeReader<'_>)
    where
        Self: 'static,
    {
        input.clones(value);
    }

    /// Writes all of a value, for one that comes, goes or becomes another variant.
    #[doc(hidden)]
    fn write_whole(value: &Self, out: &mut ValueWriter)
    where
        Self: 'static,
    {
        out.clone_of(value, Self::heap_bytes);
    }

    /// Builds the value that `write_whole` wrote.
    #[doc(hidden)]
    fn read_whole(input: &mut ValueReader<'_>) -> Self
    where
        Self: 'static,
    {
        input.cloned()
    }

    /// Tells `out` what the type holds, at any depth.
    #[doc(hidden)]
    fn list_contents(_out: &mut Contents) {}

    /// Gives a loaded value the kept fields that no save holds.
    #[doc(hidden)]
    fn fill_kept(_value: &mut Self, _base: &Self, _out: &mut Blanks) {}

    /// Adds the value's state to `out`, for a checksum or a comparison.
    #[doc(hidden)]
    fn digest(&self, out: &mut Digest);

    /// Names the fields in which the two values differ.
    #[doc(hidden)]
    fn differences(&self, other: &Self, out: &mut Differences) {
        out.compare(self, other, Self::digest);
    }

    /// Describes the type's structure, so that a stored rkyv archive is read only by a type that fits it.
    #[doc(hidden)]
    fn layout(out: &mut Fingerprint) {
        out.opaque::<Self>();
    }

    /// How to view values as bytes, if the type is [`Pod`].
    #[doc(hidden)]
    fn plain() -> Option<Plain<Self>> {
        None
    }

    /// Whether the type has a kept field within `depth` levels of derived types. The limit ends a recursive search.
    #[doc(hidden)]
    #[inline]
    fn keeps(_depth: u8) -> bool {
        false
    }

    /// Whether `from_saved` has a use for its base.
    #[doc(hidden)]
    const NEEDS_BASE: bool = false;

    /// What a save stores: the type itself, or its fields that are not kept. Generic code that registers a type asks
    /// for `T: Rewind<Saved: Savable>`.
    ///
    /// ```
    /// use hecs_rewind::{Registry, RegistryBuilder, Rewind, Savable, hecs::Component};
    ///
    /// fn add<T: Component + Rewind<Saved: Savable>>(builder: RegistryBuilder, name: &str) -> RegistryBuilder {
    ///     builder.component::<T>(name)
    /// }
    /// assert!(add::<u32>(Registry::builder(), "gold").build().is_ok());
    /// ```
    type Saved;

    /// Calls `use_saved` with the value in the form that a save stores.
    #[doc(hidden)]
    fn with_saved<R>(&self, use_saved: impl FnOnce(&Self::Saved) -> R) -> R;

    /// Builds a value from its saved form. Kept fields come from `base`, or else from `Default`. With neither there is
    /// no value.
    #[doc(hidden)]
    fn from_saved(saved: Self::Saved, base: Option<&Self>) -> Option<Self>;
}

/// Compares two slices. Most strings and lists in components are short, and a call to `memcmp` would cost more than
/// comparing them.
#[inline(always)]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    /// The first and the last `N` bytes together cover any slice of `N` to `2 * N` bytes.
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            4..8 => same_ends::<4>(a, b),
            8..16 => same_ends::<8>(a, b),
            16..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}

/// Whether a type has a kept field that a restore leaves alone.
pub(crate) fn keeps<T: Rewind>() -> bool {
    const SEARCH_DEPTH: u8 = 6;
    T::keeps(SEARCH_DEPTH)
}

/// Implements the saving items of [`Rewind`] for a type that is its own saved form.
#[doc(hidden)]
#[macro_export]
macro_rules! __saved_as_itself {
    () => {
        type Saved = Self;

        #[inline]
        fn with_saved<__R>(
            &self,
            use_saved: impl $crate::__private::core::ops::FnOnce(&Self) -> __R,
        ) -> __R {
            use_saved(self)
        }

        #[inline]
        fn from_saved(
            saved: Self,
            _: $crate::__private::core::option::Option<&Self>,
        ) -> $crate::__private::core::option::Option<Self> {
            $crate::__private::core::option::Option::Some(saved)
        }
    };
}

/// What a save asks of a type: serde's `Serialize` and `Deserialize`. It is implemented for every type that has them.
///
/// Only generic code needs to name it, as the example of [`Rewind::Saved`] does.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be saved",
    note = "add `#[derive(Serialize, Deserialize)]` to it, or register it with `Rule::unsaved()`, `Rule::via(…)` or `Rule::converted(…)`"
)]
pub trait Savable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Savable for T {}

/// Views a type as bytes where only the derive knew that it is [`Pod`].
#[doc(hidden)]
pub struct Plain<T> {
    pub(crate) bytes: fn(&[T]) -> &[u8],
    pub(crate) bytes_mut: fn(&mut [T]) -> &mut [u8],
    pub(crate) zeroed: fn() -> T,
}

/// `Pod` under another name, so that a wrong `#[rewind(plain)]` gets a message of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is marked `#[rewind(plain)]` but is not `Pod`",
    note = "add `#[derive(Copy, Pod, Zeroable)]` and `#[repr(C)]`, or remove the attribute"
)]
#[doc(hidden)]
pub trait MarkedPlain: Pod {}

#[diagnostic::do_not_recommend]
impl<T: Pod> MarkedPlain for T {}

impl<T> Plain<T> {
    #[inline]
    pub fn marked() -> Self
    where
        T: MarkedPlain,
    {
        Self {
            bytes: bytemuck::cast_slice,
            bytes_mut: bytemuck::cast_slice_mut,
            zeroed: T::zeroed,
        }
    }

    /// The values that `bytes` holds, at any alignment.
    #[inline]
    pub(crate) fn read(&self, bytes: &[u8], len: usize) -> Vec<T> {
        let mut values: Vec<T> = std::iter::repeat_with(self.zeroed).take(len).collect();
        (self.bytes_mut)(&mut values).copy_from_slice(bytes);
        values
    }
}
