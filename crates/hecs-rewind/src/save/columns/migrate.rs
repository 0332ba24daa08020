//! Brings a column from the version that it was saved at to a later one, through the game's migrations.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use hecs_rewind_format::index::Role;

use super::{LoadInput, SavedColumn};
use crate::registry::{Erased, Form};
use crate::save::Migrated;
use crate::{Error, Report};

impl LoadInput<'_> {
    /// The version of a component that has the type `form`, where its name is as it was before update number `step`.
    pub(super) fn version_of(&self, component: &str, form: Form, step: usize) -> u32 {
        let chain = self
            .registry
            .updates()
            .chain(Role::Component, component, step);
        chain
            .and_then(|chain| chain.version_of(form.id))
            .unwrap_or(1)
    }

    /// Reads a column as values of the type that a split or a merge takes, migrating them as far as that type's version.
    pub(super) fn read_as(
        &self,
        column: &SavedColumn<'_>,
        form: Form,
        step: usize,
        report: &mut Report,
    ) -> Result<Vec<Erased>, Error> {
        if column.owners.is_empty() {
            return Ok(Vec::new());
        }
        let chain = self
            .registry
            .updates()
            .chain(column.role, &column.name, step);
        let wanted = self.version_of(&column.name, form, step);
        check_version(
            column,
            chain.map_or(1, |chain| *chain.versions().start())..=wanted,
        )?;
        // Each result of a split leaves out the fields of the others on purpose, so ignored fields are not reported.
        let values = match chain {
            Some(chain) => chain.migrate(column.stored(), column.version, wanted, &mut Vec::new()),
            None => form.read(column.stored(), &mut Vec::new()),
        };
        report.note_migration(column, wanted);
        values.map_err(|error| self.decode_error(column, error))
    }

    /// Brings a column to the version of its registered type, if it has one.
    pub(super) fn migrate(
        &self,
        column: &mut SavedColumn<'_>,
        report: &mut Report,
    ) -> Result<(), Error> {
        // An unknown column is carried along as it is.
        let Some(saved_as) = self.registry.saved_as(column.role, &column.name) else {
            return Ok(());
        };
        let versions = self.registry.updates().versions(column.role, &column.name);
        check_version(column, versions.clone())?;
        let chain = self
            .registry
            .updates()
            .chain(column.role, &column.name, usize::MAX);
        let Some(chain) = chain.filter(|_| column.version < *versions.end()) else {
            // It is at today's version. A type with its own rkyv archive must not change its layout within one version.
            let has_changed = column
                .fingerprint
                .zip(saved_as.fingerprint)
                .is_some_and(|(then, now)| then != now);
            return if has_changed {
                Err(Error::LayoutChanged {
                    subject: column.subject(None),
                    version: column.version,
                })
            } else {
                Ok(())
            };
        };
        let mut ignored = Vec::new();
        let values = chain.migrate(
            column.stored(),
            column.version,
            *versions.end(),
            &mut ignored,
        );
        // The results are encoded again, so that the rest of the load reads them as it does any column.
        let written = values.and_then(|values| chain.form(*versions.end()).write(&values));
        let (encoding, bytes) = written.map_err(|error| self.decode_error(column, error))?;
        report.ignored_fields.extend(
            ignored
                .into_iter()
                .map(|field| (column.subject(None), field)),
        );
        report.note_migration(column, *versions.end());
        column.version = *versions.end();
        column.encoding = Cow::Owned(encoding);
        column.bytes = Cow::Owned(bytes);
        Ok(())
    }
}

fn check_version(column: &SavedColumn<'_>, supported: RangeInclusive<u32>) -> Result<(), Error> {
    if supported.contains(&column.version) {
        return Ok(());
    }
    Err(Error::UnknownVersion {
        subject: column.subject(None),
        found: column.version,
        supported,
    })
}

impl Report {
    /// Lists a column's migration once, though several splits may each read the column.
    fn note_migration(&mut self, column: &SavedColumn<'_>, to: u32) {
        let migrated = Migrated {
            subject: column.subject(None),
            from: column.version,
            to,
        };
        if column.version != to && !self.migrated.contains(&migrated) {
            self.migrated.push(migrated);
        }
    }
}
