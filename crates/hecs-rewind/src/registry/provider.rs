//! Systems outside the world that add their own data to each save, and the raw sections that a game declares.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use super::RegistryBuilder;
use super::codec::{Codec, DirectCodec};
use crate::column::{AnyColumn, Rows};
use crate::{BoxError, Context, Error, Rewind, Savable};

/// A system outside the world that saves under its own key: quests, settings, a script engine.
///
/// Unlike a resource it is not recorded. It is asked for its data only when a save is made, and is lent through the
/// [`Context`] for saves and loads.
///
/// ```
/// use hecs_rewind::{Archive, BoxError, Context, Provider, Registry};
///
/// struct Audio { volume: u8 }
///
/// impl Provider for Audio {
///     type Data = Option<u8>;
///
///     fn save(&self) -> Result<Option<u8>, BoxError> {
///         Ok(Some(self.volume))
///     }
///
///     fn load(&mut self, volume: Option<u8>) {
///         self.volume = volume.unwrap_or(80);
///     }
/// }
///
/// let settings = Registry::builder().provider::<Audio>("audio").build()?;
/// let bytes = settings.save_providers(&Context::new().with(&Audio { volume: 30 }))?.to_bytes()?;
/// let mut audio = Audio { volume: 0 };
/// settings.load_providers(&Archive::open(&bytes)?, &Context::new().with_mut(&mut audio))?;
/// assert_eq!(audio.volume, 30);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Saving providers alone
///
/// [`Registry::save_providers`](crate::Registry::save_providers) makes a save with no world, and
/// [`Registry::load_providers`](crate::Registry::load_providers) loads providers alone. Every save of a registry holds
/// all its providers, so give settings a registry and a slot of their own.
///
/// # Raw sections
///
/// For bulk data, [`Save::section`](crate::Save::section) gives an `io::Write` and
/// [`Archive::section`](crate::Archive::section) an `io::Read`. A section can be read before the world is loaded.
/// Declare its name with [`RegistryBuilder::section`]. [`Save::compress`](crate::Save::compress) picks sections to
/// compress with LZ4; by default none is compressed.
pub trait Provider: 'static {
    /// What is saved. It may refer to entities, and changes between versions as a component does. Its default is loaded
    /// when a save has nothing under the provider's key.
    type Data: Rewind<Saved = Self::Data> + Savable + Default + Send + Sync + 'static;

    /// Copies the state. It runs on the game's thread.
    ///
    /// # Errors
    /// Any error fails the save.
    fn save(&self) -> Result<Self::Data, BoxError>;

    /// Has its say before anything is loaded.
    ///
    /// # Errors
    /// Any error aborts the load, with the world and all providers unchanged.
    fn check(&self, _data: &Self::Data) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes on the data. References in it are linked, and its entities exist by the time that hooks run.
    fn load(&mut self, data: Self::Data);
}

/// A registered provider.
pub(crate) struct ProviderType {
    pub name: String,
    /// The id and Rust name of the provider itself, not of its data.
    pub live: (TypeId, &'static str),
    pub codec: Box<dyn Codec>,
    pub access: Box<dyn ProviderAccess>,
}

/// Calls a [`Provider`] in a context without naming its type. Its data is a column of one row.
///
/// Where there are two errors, the outer says that the provider is not lent, and the inner is the provider's own.
pub(crate) trait ProviderAccess: Send + Sync {
    /// The data for a save that has none under the provider's key.
    fn default_data(&self) -> Box<dyn AnyColumn>;
    fn save(&self, context: &Context<'_>) -> Result<Result<Box<dyn AnyColumn>, BoxError>, Error>;
    fn check(
        &self,
        context: &Context<'_>,
        data: &dyn AnyColumn,
    ) -> Result<Result<(), BoxError>, Error>;
    /// Checks that the provider is lent mutably. Without that, [`load`](Self::load) does nothing.
    fn check_mutable(&self, context: &Context<'_>) -> Result<(), Error>;
    fn load(&self, context: &Context<'_>, data: &dyn AnyColumn);
}

impl<P: Provider> ProviderAccess for PhantomData<fn() -> P> {
    fn default_data(&self) -> Box<dyn AnyColumn> {
        Rows::boxed(vec![P::Data::default()])
    }

    fn save(&self, context: &Context<'_>) -> Result<Result<Box<dyn AnyColumn>, BoxError>, Error> {
        Ok(context
            .get::<P>()?
            .save()
            .map(|data| Rows::boxed(vec![data])))
    }

    fn check(
        &self,
        context: &Context<'_>,
        data: &dyn AnyColumn,
    ) -> Result<Result<(), BoxError>, Error> {
        Ok(context.get::<P>()?.check(&data.rows()[0]))
    }

    fn check_mutable(&self, context: &Context<'_>) -> Result<(), Error> {
        context.get_mut::<P>().map(drop)
    }

    fn load(&self, context: &Context<'_>, data: &dyn AnyColumn) {
        if let Ok(mut provider) = context.get_mut::<P>() {
            provider.load(data.rows::<P::Data>()[0].clone());
        }
    }
}

impl RegistryBuilder {
    /// Registers a provider under a key of its own. Every save and load of this registry includes it, so give settings
    /// a registry of their own.
    ///
    /// [`Provider`] has an example.
    pub fn provider<P: Provider>(mut self, key: &str) -> Self {
        self.registrations.providers.push(ProviderType {
            name: key.to_owned(),
            live: (TypeId::of::<P>(), type_name::<P>()),
            codec: Box::new(DirectCodec::<P::Data>::new()),
            access: Box::new(PhantomData::<fn() -> P>),
        });
        self
    }

    /// Declares a [raw section](crate::Save::section) as the game's own. A load reports any other as unknown, and
    /// carries it into the next save.
    ///
    /// ```
    /// use std::io::Write;
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let registry = Registry::builder().section("fog").build()?;
    /// let mut world = hecs::World::new();
    /// let mut save = registry.save(&mut world)?;
    /// save.section("fog").write_all(b"lifted")?;
    /// let bytes = save.to_bytes()?;
    ///
    /// let archive = Archive::open(&bytes)?;
    /// assert!(registry.load(&mut world, &archive)?.unknown.is_empty());
    /// assert_eq!(archive.section("fog"), Some(&b"lifted"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn section(mut self, name: &str) -> Self {
        self.registrations.sections.push(name.to_owned());
        self
    }
}
