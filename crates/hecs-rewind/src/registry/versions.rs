//! The versions of one saved type, and the migrations between them.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;

use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::{self, Decoder, Encoder, StoredRows, ValueError};

use super::RowError;
use crate::{BoxError, Savable};

/// A value on its way through migrations. Its [`Form`] knows its type.
pub(crate) type Erased = Box<dyn Any>;
type Migration = Box<dyn Fn(Erased) -> Result<Erased, BoxError> + Send + Sync>;

/// A type that a migration takes or gives, with the functions that decode and encode one value of it.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub id: TypeId,
    pub name: &'static str,
    read: fn(&mut Decoder<'_>) -> Result<Erased, ValueError>,
    write: fn(&dyn Any, &mut Encoder<'_>) -> Result<(), ValueError>,
}

/// Takes a value back out of its box. It panics on any other type.
pub(super) fn unerase<T: Any>(value: Erased) -> T {
    *value
        .downcast()
        .expect("each step takes the type that the one before it gives")
}

impl Form {
    pub fn of<T: Savable + Any>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
            read: |decoder| Ok(Box::new(decoder.row::<T>()?)),
            write: |value, encoder| {
                encoder.row(
                    value.downcast_ref::<T>().expect("the form is the value's"),
                    [],
                )
            },
        }
    }

    /// Decodes all rows. Adds the names of the stored fields that the type has no place for to `ignored`.
    pub fn read(
        &self,
        stored: StoredRows<'_>,
        ignored: &mut Vec<String>,
    ) -> Result<Vec<Erased>, RowError> {
        let mut decoder = stored.decoder();
        let rows = (0..stored.rows)
            .map(|row| (self.read)(&mut decoder).map_err(|error| (Some(row), error.into())));
        let rows = rows.collect::<Result<_, RowError>>()?;
        decoder.finish().map_err(|error| (None, error.into()))?;
        ignored.extend(decoder.ignored_fields().map(str::to_owned));
        Ok(rows)
    }

    /// Encodes migrated values, so that they are loaded just as if they had been saved that way. Their references still
    /// hold the saved handles, and are linked by that load.
    pub fn write(&self, rows: &[Erased]) -> Result<(Encoding, Vec<u8>), RowError> {
        let mut bytes = Vec::new();
        let encoding = values::encode(&mut bytes, u32::MAX, |encoder| {
            rows.iter()
                .try_for_each(|row| (self.write)(&**row, encoder))
        });
        Ok((encoding.map_err(|error| (None, error.into()))?, bytes))
    }
}

/// The versions of a saved type, and the migrations from each to the next. `T` is the latest.
///
/// It is needed only when the meaning of a value changes. An old version is a plain serde type, and is read by field
/// name like any other. [`RegistryBuilder::versions`](crate::RegistryBuilder::versions) has an example.
#[must_use]
pub struct Versions<T> {
    pub(super) chain: VersionChain,
    latest: PhantomData<fn() -> T>,
}

/// [`Versions`] without its type parameter, as the registry keeps it.
pub(crate) struct VersionChain {
    /// The number of the oldest version, which is that of `forms[0]`.
    first: u32,
    forms: Vec<Form>,
    /// From each form to the next.
    migrations: Vec<Migration>,
}

impl<T: Savable + Any> Versions<T> {
    /// Starts with version 1, which is what a type has until it is given versions.
    pub fn first() -> Self {
        Self::starting_at(1)
    }

    /// Starts with a later version, for a game that no longer reads the ones before.
    pub fn starting_at(version: u16) -> Self {
        let chain = VersionChain {
            first: version.into(),
            forms: vec![Form::of::<T>()],
            migrations: Vec::new(),
        };
        Self {
            chain,
            latest: PhantomData,
        }
    }

    /// Adds the next version.
    pub fn then<Next: Savable + Any>(
        self,
        migrate: impl Fn(T) -> Next + Send + Sync + 'static,
    ) -> Versions<Next> {
        self.try_then(move |old| Ok(migrate(old)))
    }

    /// Adds the next version, with a migration that can fail the load.
    pub fn try_then<Next: Savable + Any>(
        mut self,
        migrate: impl Fn(T) -> Result<Next, BoxError> + Send + Sync + 'static,
    ) -> Versions<Next> {
        self.chain.forms.push(Form::of::<Next>());
        self.chain
            .migrations
            .push(Box::new(move |old| Ok(Box::new(migrate(unerase(old))?))));
        Versions {
            chain: self.chain,
            latest: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Versions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Versions")
            .field(&self.chain.versions())
            .finish()
    }
}

impl VersionChain {
    pub fn versions(&self) -> std::ops::RangeInclusive<u32> {
        self.first..=self.first + self.migrations.len() as u32
    }

    /// The type of a version, which must be among the chain's.
    pub fn form(&self, version: u32) -> Form {
        self.forms[(version - self.first) as usize]
    }

    /// The version that has this type, if just one has.
    pub fn version_of(&self, id: TypeId) -> Option<u32> {
        let mut versions = self
            .versions()
            .filter(|&version| self.form(version).id == id);
        versions.next().filter(|_| versions.next().is_none())
    }

    /// Reads values of the version `from` and brings them up to `to`. Both are among the chain's.
    pub fn migrate(
        &self,
        stored: StoredRows<'_>,
        from: u32,
        to: u32,
        ignored: &mut Vec<String>,
    ) -> Result<Vec<Erased>, RowError> {
        let migrations = &self.migrations[(from - self.first) as usize..(to - self.first) as usize];
        let old_rows = self.form(from).read(stored, ignored)?;
        let new_rows = old_rows.into_iter().enumerate().map(|(row, value)| {
            migrations
                .iter()
                .try_fold(value, |value, migrate| migrate(value))
                .map_err(|error| (Some(row), error))
        });
        new_rows.collect()
    }
}
