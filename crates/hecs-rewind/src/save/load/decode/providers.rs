//! Loads providers, with a world or without one.

use hecs::World;
use hecs_rewind_format::index::Role;

use super::Decoder;
use super::rows::Rows;
use crate::column::Column;
use crate::save::load::bind::{Binding, Links, Live};
use crate::save::load::{Load, Mode};
use crate::save::matching::ChildChanges;
use crate::scene::Level;
use crate::{Archive, Context, Error, Registry, Report, Subject};

impl Decoder<'_, '_> {
    /// The data for each provider, which that provider has accepted. One that is not lent is not asked.
    pub(super) fn providers(
        self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Box<dyn Column>>, Error> {
        let (saved, context) = (self.load.saved, self.context);
        let providers = self.load.registry.providers().iter().map(|provider| {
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
                    rows.decode(self, &*provider.codec, report)?.values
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
        let (world, level) = (World::new(), Level::of(self, None));
        let saved = self.saved_columns(&archive.0, &[Role::Provider])?;
        let load = Load::new(&saved, &world, &level, Mode::Whole);
        let mut report = load.first_report()?;
        let (live, children) = (Live::find(&world, &level), ChildChanges::default());
        let matching = &load.matcher(&children).drop_all();
        let binding = &Binding::new(load, matching, live);
        let mut links = Links::new(load, matching, binding);
        let decoder = Decoder {
            load,
            matching,
            binding,
            context,
        };
        let data = decoder.providers(&mut links, &mut report)?;
        report.unresolved = links.finish().unresolved;
        report.exact = report.unresolved.is_empty();
        self.give_to_providers(context, &data);
        Ok(report)
    }

    pub(crate) fn check_providers(&self, context: &Context<'_>) -> Result<(), Error> {
        self.providers()
            .iter()
            .try_for_each(|provider| provider.access.check_mutable(context))
    }

    pub(in crate::save::load) fn give_to_providers(
        &self,
        context: &Context<'_>,
        data: &[Box<dyn Column>],
    ) {
        self.providers()
            .iter()
            .zip(data)
            .for_each(|(provider, data)| provider.access.load(context, &**data));
    }
}
