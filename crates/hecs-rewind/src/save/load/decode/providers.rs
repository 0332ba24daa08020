//! Decodes the providers' data, as a step of a whole load or by itself.

use hecs::World;
use hecs_rewind_format::index::Role;

use super::Decoder;
use super::rows::RowRequest;
use crate::column::AnyColumn;
use crate::save::load::bind::{Binding, Links, LiveEntities};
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
    ) -> Result<Vec<Box<dyn AnyColumn>>, Error> {
        let saved = self.load.saved;
        let context = self.context;
        let providers = self.load.registry.providers().iter().map(|provider| {
            let subject = Subject::new(Role::Provider, &provider.name, None);
            let data = match saved.get(Role::Provider, &provider.name) {
                Some(column) => {
                    let request = RowRequest {
                        links,
                        column,
                        wanted: vec![0],
                        holder: &|_| (None, None),
                        base: &|_| None,
                    };
                    request.decode(self, &*provider.codec, report)?.values
                }
                None => {
                    report.missing.push(subject.clone());
                    provider.access.default_data()
                }
            };
            // A provider that is not lent, as in a dry run, cannot refuse.
            let verdict = provider.access.check(context, &*data).unwrap_or(Ok(()));
            verdict.map_err(|cause| Error::Decode { subject, cause })?;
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
    /// [`Provider`](crate::Provider) has an example.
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
        // This is an ordinary load into an empty world, with every object dropped. So each reference leads nowhere.
        let world = World::new();
        let level = Level::of(self, None);
        let saved = self.saved_columns(&archive.0, &[Role::Provider])?;
        let load = Load::new(&saved, &world, &level, Mode::Whole);
        let mut report = load.first_report()?;
        let live = LiveEntities::find(&world, &level);
        let children = ChildChanges::default();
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

    /// Fails unless every provider is lent mutably.
    pub(crate) fn check_providers(&self, context: &Context<'_>) -> Result<(), Error> {
        self.providers()
            .iter()
            .try_for_each(|provider| provider.access.check_mutable(context))
    }

    /// Has each provider take on its data. `data` is by provider, or empty.
    pub(in crate::save::load) fn give_to_providers(
        &self,
        context: &Context<'_>,
        data: &[Box<dyn AnyColumn>],
    ) {
        for (provider, data) in self.providers().iter().zip(data) {
            provider.access.load(context, &**data);
        }
    }
}
