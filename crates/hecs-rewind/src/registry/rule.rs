use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::bridge::{Bridge, Native};
use super::codec::{Codec, Converted, Direct};
use super::foreign::{Capture, Foreign};
use super::held::{HeldClone, HeldPlain, HeldSerde};
use super::in_place::{Archivable, InPlace};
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

/// The part of a rule that does not name the live type.
pub(crate) struct StoragePolicy {
    pub codec: Option<Box<dyn Codec>>,
    pub rewound: bool,
    /// Whether a value has a field that a prefab should supply.
    pub keeps: bool,
    /// False if no value can hold an entity that could be found.
    pub may_refer: bool,
    pub contents: Contents,
    pub in_place: Option<InPlace>,
}

impl StoragePolicy {
    pub fn fingerprint(&self) -> Option<u64> {
        self.in_place.as_ref()?.fingerprint.ok()
    }
}

impl<T: 'static> Rule<T> {
    fn with<S: Stored>(bridge: impl Bridge<T> + 'static) -> Self {
        Self {
            bridge: Box::new(bridge),
            storage: StoragePolicy {
                codec: None,
                rewound: true,
                keeps: keeps::<S>(),
                may_refer: S::plain().is_none() && size_of::<S>() > 0,
                contents: Contents::of::<S>(),
                in_place: None,
            },
        }
    }

    /// For a value whose whole size the game gives.
    fn measured(mut self) -> Self {
        self.storage.contents = Contents::default();
        self
    }

    fn cloned_by(measure: Option<fn(&T) -> usize>) -> Self
    where
        T: Clone + Send + Sync,
    {
        let mut rule = Self::with::<HeldClone<T>>(Foreign(HeldClone::stand_in(measure)));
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
        Self::unsaved().saved_by(Direct::<T>::new())
    }

    /// Rewound but not saved. A load leaves it alone, and a respawned object gets it from its level or prefab.
    pub fn unsaved() -> Self
    where
        T: Rewind + Send + Sync,
    {
        Self::with::<T>(Native(PhantomData))
    }

    /// Rewound as itself and saved as an `S`, such as an asset's key in place of its handle.
    pub fn converted<S>(
        to_saved: impl Fn(&T, &Context<'_>) -> Result<S, BoxError> + Send + Sync + 'static,
        from_saved: impl Fn(S, &Context<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self
    where
        T: Rewind + Send + Sync,
        S: Rewind<Saved = S> + Savable + Send + Sync + 'static,
    {
        let (to_saved, from_saved) = (Box::new(to_saved), Box::new(from_saved));
        Self::unsaved().saved_by(Converted {
            to_saved,
            from_saved,
            saved: Direct::new(),
        })
    }

    /// Like [`new`](Self::new), and saved as its own rkyv archive as well, which
    /// [`Object::archived`](crate::inspect::Object::archived) reads in place with its heap data.
    ///
    /// The value is stored twice, so that tools and migrations can still read it by name. If the type's layout changes,
    /// older saves are refused until it is given a new [version](crate::RegistryBuilder::versions).
    pub fn archived() -> Self
    where
        T: Rewind<Saved: Savable> + Archivable + Send + Sync,
    {
        let mut rule = Self::new();
        rule.storage.in_place = Some(InPlace::of::<T>());
        rule
    }

    /// A foreign type that is `Pod` and has serde's traits, such as `glam::Vec3`. Rewound and saved.
    pub fn plain() -> Self
    where
        T: Pod + Savable + Send + Sync,
    {
        Self::foreign::<HeldPlain<T>>()
    }

    /// A foreign type that has serde's traits. Rewound and saved; it is compared and hashed as serde shows it.
    pub fn serde() -> Self
    where
        T: Clone + Savable + Send + Sync,
    {
        Self::with::<HeldSerde<T>>(Foreign(HeldSerde::stand_in(None)))
            .saved_by(Direct::<HeldSerde<T>>::new())
    }

    /// Like [`serde`](Self::serde), for a type that owns more memory than it shows to serde. `heap_bytes` gives all
    /// that a value owns, so that [`Capacity::bytes`](crate::Capacity::bytes) can count it.
    pub fn serde_sized(heap_bytes: fn(&T) -> usize) -> Self
    where
        T: Clone + Savable + Send + Sync,
    {
        let bridge = Foreign(HeldSerde::stand_in(Some(heap_bytes)));
        Self::with::<HeldSerde<T>>(bridge)
            .saved_by(Direct::<HeldSerde<T>>::new())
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
        Self::with::<S>(Foreign((capture, create))).saved_by(Direct::<S>::new())
    }

    /// Like [`via`](Self::via), by a [`Capture`], which can restore a value in place.
    pub fn foreign<S>() -> Self
    where
        S: Capture<T> + Rewind<Saved: Savable> + Send + Sync + 'static,
    {
        Self::foreign_unsaved::<S>().saved_by(Direct::<S>::new())
    }

    /// A foreign type that is rewound as its stand-in `S`, and not saved.
    pub fn foreign_unsaved<S>() -> Self
    where
        S: Capture<T> + Rewind + Send + Sync + 'static,
    {
        Self::with::<S>(Foreign(PhantomData::<fn() -> S>))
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
