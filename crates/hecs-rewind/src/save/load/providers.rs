//! Loads providers, with a world or without one.

use hecs::World;
use hecs_rewind_format::index::Role;

use super::columns::SavedColumns;
use super::handles::Handles;
use super::links::Links;
use super::matching::Matching;
use super::values::Rows;
use super::{Load, Mode};
use crate::column::Column;
use crate::scene::Level;
use crate::{Archive, Context, Error, Registry, Report, Subject};

impl Load<'_> {
    /// The data for each provider, which that provider has accepted. One that is not lent is not asked.
    pub(super) fn providers(
        &self,
        saved: &SavedColumns<'_>,
        links: &mut Links<'_>,
        context: &Context<'_>,
        report: &mut Report,
    ) -> Result<Vec<Box<dyn Column>>, Error> {
        let providers = self.registry.providers().iter().map(|provider| {
            let subject = Subject::new(Role::Provider, &provider.name, None);
            let data = match saved.get(Role::Provider, &provider.name) {
                Some(column) => {
                    let rows = Rows {
                        links,
                        column,
                        wanted: vec![0],
                        holder: &|_| (None, None),
                        base: &|_| None,
                    };
                    rows.decode(*self, &*provider.codec, context, report)?
                        .values
                }
                None => {
                    report.missing.push(subject.clone());
                    provider.access.default_data()
                }
            };
            provider
                .access
                .check(context, &*data)
                .unwrap_or(Ok(()))
                .map_err(|cause| Error::Decode { subject, cause })?;
            Ok(data)
        });
        providers.collect()
    }
}

impl Registry {
    /// Loads the providers alone, from a save with a world or without one. References in their data are unresolved.
    ///
    /// What the registry does not know is reported, but there is no world to carry it in.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a provider is not lent mutably, [`Error::Decode`] if its data does not fit or it
    /// refuses the data, and [`Error::UnknownVersion`] if the data is too new. Then no provider has changed.
    pub fn load_providers(
        &self,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_providers(context)?;
        let load = Load {
            registry: self,
            archive: &archive.0,
            world: &World::new(),
            level: &Level::of(self, None),
            mode: Mode::Whole,
        };
        let mut report = Report::default();
        let saved = SavedColumns::new(load, &[Role::Provider], &mut report)?;
        report.unknown = load.unknown(&saved)?;
        let matching = Matching::none(load);
        let handles = Handles::assign(load, &matching);
        let mut links = Links::new(load, &matching, &handles);
        let data = load.providers(&saved, &mut links, context, &mut report)?;
        links.finish(&mut report);
        report.exact = report.unresolved.is_empty();
        self.give_to_providers(context, &data);
        Ok(report)
    }

    pub(crate) fn check_providers(&self, context: &Context<'_>) -> Result<(), Error> {
        self.providers()
            .iter()
            .try_for_each(|provider| provider.access.check_mutable(context))
    }

    pub(super) fn give_to_providers(&self, context: &Context<'_>, data: &[Box<dyn Column>]) {
        self.providers()
            .iter()
            .zip(data)
            .for_each(|(provider, data)| provider.access.load(context, &**data));
    }
}
