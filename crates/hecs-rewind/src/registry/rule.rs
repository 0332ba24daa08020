//! How one type is recorded and saved. A [`Rule`] pairs a bridge, for recording, with a codec, for saving.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::bridge::{Bridge, Native};
use super::codec::{Codec, ConvertedCodec, DirectCodec};
use super::foreign::{Capture, Foreign};
use super::in_place::{Archivable, InPlace};
use super::proxies::{CloneProxy, PlainProxy, SerdeProxy};
use crate::column::Stored;
use crate::rewind::{Contents, keeps};
use crate::{BoxError, Context, Rewind, Savable};

/// How a component or resource of type `T` is recorded and saved, where the usual way does not fit.
///
/// | `T` | Rewound and saved | Rewound only |
/// |---|---|---|
/// | derives `Rewind` | [`new`](Self::new), [`converted`](Self::converted), [`archived`](Self::archived) | [`unsaved`](Self::unsaved) |
/// | is foreign and `Clone` | [`plain`](Self::plain), [`serde`](Self::serde) | [`cloned`](Self::cloned) |
/// | is foreign, and shows its state by methods | [`via`](Self::via), [`foreign`](Self::foreign) | [`foreign_unsaved`](Self::foreign_unsaved) |
///
/// ```
/// use std::time::Instant;
/// use hecs_rewind::{Registry, Rewind, Rule};
///
/// #[derive(Clone, Rewind)]
/// struct Flash(Instant);
///
/// #[derive(Clone, Rewind, serde::Serialize, serde::Deserialize)]
/// struct Deaths(u32);
///
/// let registry = Registry::builder()
///     .component_with("flash", Rule::<Flash>::unsaved())
///     .component_with("deaths", Rule::<Deaths>::new().without_rewind())
///     .build();
/// assert!(registry.is_ok());
/// ```
pub struct Rule<T> {
    pub(super) bridge: Box<dyn Bridge<T>>,
    pub(super) storage: StoragePolicy,
}

/// What seeks, saves and loads need to know of a registered type. It is all of a rule that does not name the live type.
pub(crate) struct StoragePolicy {
    /// `None` if the type is not saved.
    pub codec: Option<Box<dyn Codec>>,
    /// Whether a seek restores it.
    pub rewound: bool,
    /// Whether a value has a field that a prefab should supply.
    pub keeps: bool,
    /// False if no value can hold an entity that could be found.
    pub may_refer: bool,
    /// What the recorded type holds, at any depth.
    pub contents: Contents,
    /// Set if a save also holds the type's own rkyv archive.
    pub in_place: Option<InPlace>,
}

impl StoragePolicy {
    /// The hash of the type's layout, if it has an rkyv archive of its own.
    pub fn fingerprint(&self) -> Option<u64> {
        self.in_place.as_ref()?.fingerprint.ok()
    }
}

impl<T: 'static> Rule<T> {
    /// A rule that rewinds and does not save. `S` must be the type of the bridge's columns.
    fn recorded_as<S: Stored>(bridge: impl Bridge<T> + 'static) -> Self {
        Self {
            bridge: Box::new(bridge),
            storage: StoragePolicy {
                codec: None,
                rewound: true,
                keeps: keeps::<S>(),
                // An `Entity` is not `Pod`, so a plain type cannot hold one.
                may_refer: S::plain().is_none() && size_of::<S>() > 0,
                contents: Contents::of::<S>(),
                in_place: None,
            },
        }
    }

    /// For a value whose whole size the game gives. It forgets the contents, which list the type as one whose memory is
    /// uncounted or estimated.
    fn measured(mut self) -> Self {
        self.storage.contents = Contents::default();
        self
    }

    fn cloned_by(measure: Option<fn(&T) -> usize>) -> Self
    where
        T: Clone + Send + Sync,
    {
        let mut rule = Self::recorded_as::<CloneProxy<T>>(Foreign(CloneProxy::capturer(measure)));
        // Nothing can look into such a value, so no reference in it could be found.
        rule.storage.may_refer = false;
        rule
    }

    fn saved_by(mut self, codec: impl Codec + 'static) -> Self {
        self.storage.codec = Some(Box::new(codec));
        self
    }

    /// Rewound and saved: the rule that [`component`](crate::RegistryBuilder::component) uses.
    #[expect(
        clippy::new_without_default,
        reason = "a rule is always spelled out where it is registered"
    )]
    pub fn new() -> Self
    where
        T: Rewind<Saved: Savable> + Send + Sync,
    {
        Self::unsaved().saved_by(DirectCodec::<T>::new())
    }

    /// Rewound but not saved. A load leaves it alone, and a respawned object gets it from its level or prefab.
    pub fn unsaved() -> Self
    where
        T: Rewind + Send + Sync,
    {
        Self::recorded_as::<T>(Native(PhantomData))
    }

    /// Rewound as itself and saved as an `S`, such as an asset's key in place of its handle.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Rewind, Rule};
    ///
    /// #[derive(Clone, Rewind)]
    /// struct Texture(usize);
    ///
    /// let registry_with = |files: [&'static str; 2]| {
    ///     let rule = Rule::converted(
    ///         move |texture: &Texture, _context| Ok(files[texture.0].to_owned()),
    ///         move |file: String, _context| {
    ///             Ok(Texture(files.iter().position(|known| *known == file).ok_or("no such file")?))
    ///         },
    ///     );
    ///     Registry::builder().component_with("texture", rule).build()
    /// };
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn((Texture(0),));
    /// let bytes = registry_with(["hero.png", "coin.png"])?.save(&mut world)?.to_bytes()?;
    ///
    /// let mut world = hecs::World::new();
    /// registry_with(["coin.png", "hero.png"])?.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(world.get::<&Texture>(hero)?.0, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn converted<S>(
        to_saved: impl Fn(&T, &Context<'_>) -> Result<S, BoxError> + Send + Sync + 'static,
        from_saved: impl Fn(S, &Context<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self
    where
        T: Rewind + Send + Sync,
        S: Rewind<Saved = S> + Savable + Send + Sync + 'static,
    {
        Self::unsaved().saved_by(ConvertedCodec {
            to_saved: Box::new(to_saved),
            from_saved: Box::new(from_saved),
            saved: DirectCodec::new(),
        })
    }

    /// Like [`new`](Self::new), and saved as its own rkyv archive as well, which
    /// [`Object::archived`](crate::inspect::Object::archived) reads in place with its heap data.
    ///
    /// The value is stored twice, so that tools and migrations can still read it by name. If the type's layout changes,
    /// older saves are refused until it is given a new [version](crate::RegistryBuilder::versions).
    ///
    /// ```
    /// use hecs_rewind::inspect::EntityAsBits;
    /// use hecs_rewind::{Archive, Registry, Rewind, Rule, Scene};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
    /// struct Chart {
    ///     title: String,
    ///     #[rkyv(with = EntityAsBits)]
    ///     owner: hecs::Entity,
    /// }
    ///
    /// let registry = Registry::builder().component_with("chart", Rule::<Chart>::archived()).build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// let owner = scene.spawn(&mut world, None, "Pirate", ())?;
    /// scene.spawn(&mut world, None, "Chart", (Chart { title: "Skull Island".into(), owner },))?;
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let archive = Archive::open(&bytes)?;
    /// let object = archive.find(&"/0.Chart".parse()?).unwrap();
    /// let chart = object.archived::<Chart>("chart")?.unwrap();
    /// assert_eq!(chart.title.as_str(), "Skull Island");
    /// assert_eq!(chart.owner.to_native(), owner.to_bits().get());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn archived() -> Self
    where
        T: Rewind<Saved: Savable> + Archivable + Send + Sync,
    {
        let mut rule = Self::new();
        rule.storage.in_place = Some(InPlace::of::<T>());
        rule
    }

    /// A foreign type that is `Pod` and has serde's traits, such as `glam::Vec3`. Rewound and saved.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Rule};
    ///
    /// let registry = Registry::builder().component_with("position", Rule::<glam::Vec3>::plain());
    /// assert!(registry.build().is_ok());
    /// ```
    pub fn plain() -> Self
    where
        T: Pod + Savable + Send + Sync,
    {
        Self::foreign::<PlainProxy<T>>()
    }

    /// A foreign type that has serde's traits. Rewound and saved; it is compared and hashed as serde shows it.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Rule};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Curve { points: Vec<f32> } // from another crate
    ///
    /// assert!(Registry::builder().component_with("curve", Rule::<Curve>::serde()).build().is_ok());
    /// ```
    pub fn serde() -> Self
    where
        T: Clone + Savable + Send + Sync,
    {
        Self::recorded_as::<SerdeProxy<T>>(Foreign(SerdeProxy::capturer(None)))
            .saved_by(DirectCodec::<SerdeProxy<T>>::new())
    }

    /// Like [`serde`](Self::serde), for a type that owns more memory than it shows to serde. `heap_bytes` gives all
    /// that a value owns, so that [`Capacity::bytes`](crate::Capacity::bytes) can count it.
    pub fn serde_sized(heap_bytes: fn(&T) -> usize) -> Self
    where
        T: Clone + Savable + Send + Sync,
    {
        let bridge = Foreign(SerdeProxy::capturer(Some(heap_bytes)));
        Self::recorded_as::<SerdeProxy<T>>(bridge)
            .saved_by(DirectCodec::<SerdeProxy<T>>::new())
            .measured()
    }

    /// A foreign type that is only `Clone`. It counts as changed in every frame, and is neither saved nor hashed. A
    /// byte budget cannot see its size, so use [`cloned_sized`](Self::cloned_sized), or bound the timeline by frames too.
    pub fn cloned() -> Self
    where
        T: Clone + Send + Sync,
    {
        Self::cloned_by(None)
    }

    /// Like [`cloned`](Self::cloned). `heap_bytes` gives the memory that a value owns, so that
    /// [`Capacity::bytes`](crate::Capacity::bytes) can count it.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Rule};
    ///
    /// #[derive(Clone)]
    /// struct Physics { bodies: Vec<[f32; 8]> } // from another crate
    ///
    /// let rule = Rule::cloned_sized(|physics: &Physics| size_of_val(&*physics.bodies));
    /// assert!(Registry::builder().resource_with("physics", rule).build().is_ok());
    /// ```
    pub fn cloned_sized(heap_bytes: fn(&T) -> usize) -> Self
    where
        T: Clone + Send + Sync,
    {
        Self::cloned_by(Some(heap_bytes)).measured()
    }

    /// A foreign type that is rewound and saved as the state that `capture` reads and `create` makes it from.
    ///
    /// ```
    /// use fastrand::Rng;
    /// use hecs_rewind::{Registry, Rule};
    ///
    /// let registry = Registry::builder().resource_with("dice", Rule::via(Rng::get_seed, Rng::with_seed));
    /// assert!(registry.build().is_ok());
    /// ```
    pub fn via<S>(
        capture: impl Fn(&T) -> S + Send + Sync + 'static,
        create: impl Fn(S) -> T + Send + Sync + 'static,
    ) -> Self
    where
        S: Rewind<Saved: Savable> + Send + Sync + 'static,
    {
        Self::recorded_as::<S>(Foreign((capture, create))).saved_by(DirectCodec::<S>::new())
    }

    /// Like [`via`](Self::via), by a [`Capture`], which can restore a value in place.
    pub fn foreign<S>() -> Self
    where
        S: Capture<T> + Rewind<Saved: Savable> + Send + Sync + 'static,
    {
        Self::foreign_unsaved::<S>().saved_by(DirectCodec::<S>::new())
    }

    /// A foreign type that is rewound as its proxy `S`, and not saved.
    pub fn foreign_unsaved<S>() -> Self
    where
        S: Capture<T> + Rewind + Send + Sync + 'static,
    {
        Self::recorded_as::<S>(Foreign(PhantomData::<fn() -> S>))
    }

    /// Leaves the value alone on a seek, as for a count of deaths. Only its current value is kept, for saves.
    #[must_use]
    pub fn without_rewind(mut self) -> Self {
        self.storage.rewound = false;
        self
    }
}

impl<T> fmt::Debug for Rule<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let StoragePolicy { codec, rewound, .. } = &self.storage;
        f.debug_struct("Rule")
            .field("saved", &codec.is_some())
            .field("rewound", rewound)
            .finish()
    }
}
