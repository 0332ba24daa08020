//! Loads a save in place of all that a world holds.

use hecs::World;
use hecs_rewind_format::index::Role;

use super::bind::{Binding, ShownEntities};
use super::{Load, Mode, Prepared};
use crate::identity::Root;
use crate::scene::Level;
use crate::{Archive, Context, Error, Registry, Report};

impl Registry {
    /// Refuses a save that a plain load would turn into a wrong world.
    pub(super) fn check_fit(&self, world: &World, archive: &Archive<'_>) -> Result<(), Error> {
        if archive
            .0
            .container()
            .section(hecs_rewind_format::run::SECTION)
            .is_some()
        {
            return Err(Error::IsARun);
        }
        let saved = &archive.0.metadata;
        match Level::of(self, Root::of(world).as_deref()).built() {
            // The level's name may be among what was lost.
            _ if saved.extras.salvaged.is_some() && saved.level.is_none() => Ok(()),
            Some(built) if saved.has_world && saved.level.as_ref() != Some(built) => {
                Err(Error::OtherLevel {
                    saved: saved.level.clone(),
                    built: built.clone(),
                })
            }
            _ => Ok(()),
        }
    }

    /// Makes the world what it was when the save was made. It may be empty, the save's level as freshly built, or a
    /// game that is running in that level. Where the player left a placed object's value alone, today's level supplies it.
    ///
    /// A game that has a timeline calls [`Timeline::load`](crate::Timeline::load) instead.
    ///
    /// # Errors
    /// As for [`load_with`](Self::load_with).
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources, the providers and whatever prefabs, conversions and hooks need.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a saved resource or a provider is not lent mutably, and any error
    /// of [`dry_run`](Self::dry_run).
    pub fn load_with(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_fit(world, archive)?;
        self.load_own(world, archive, context)
    }

    /// Loads what the save itself holds, and none of the saves within it.
    pub(crate) fn load_own(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        self.check_providers(context)?;
        Ok(self.replace_world(world, archive, Mode::Whole, context)?.0)
    }

    pub(in crate::save) fn load_frame(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        earlier: &ShownEntities,
        context: &Context<'_>,
    ) -> Result<(Report, ShownEntities), Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        self.check_fit(world, archive)?;
        let (report, binding) =
            self.replace_world(world, archive, Mode::Frame(earlier), context)?;
        Ok((report, ShownEntities::new(binding)))
    }

    /// Loads a later frame of the very play that the world is in, so each entity that both have stays.
    pub(crate) fn load_later_frame(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let same_handles = ShownEntities::as_saved(&archive.0);
        Ok(self.load_frame(world, archive, &same_handles, context)?.0)
    }

    fn replace_world(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        mode: Mode<'_>,
        context: &Context<'_>,
    ) -> Result<(Report, Binding), Error> {
        world.flush();
        Root::keep_in_time(world);
        let Prepared {
            commit,
            binding,
            mut report,
            ..
        } = self.prepare(world, archive, mode, context)?;
        commit.restore(self, world, self.hooks(), context, &mut report);
        Ok((report, binding))
    }

    pub(super) fn prepare(
        &self,
        world: &World,
        archive: &Archive<'_>,
        mode: Mode<'_>,
        context: &Context<'_>,
    ) -> Result<Prepared, Error> {
        let roles: &[Role] = match mode {
            Mode::Frame(_) => &[Role::Component, Role::Resource, Role::Prefab],
            _ => &Role::ALL,
        };
        let saved = self.saved_columns(&archive.0, roles)?;
        let level = Level::of(self, Root::of(world).as_deref());
        Load::new(&saved, world, &level, mode).prepare(context)
    }

    /// Gives the report that a load would give, and touches nothing. Use it to try old saves on each new build.
    ///
    /// It runs migrations, conversions and prefabs, but no hooks. So a component that a hook would bring back is listed
    /// as lost.
    ///
    /// # Errors
    /// [`Error::Decode`] if a saved value does not fit its type or a migration or a lent provider fails,
    /// [`Error::NoWorld`] if the save has only providers, [`Error::IsARun`] if it is a campaign's,
    /// [`Error::OtherLevel`] if the world holds another level, [`Error::UnknownVersion`] and
    /// [`Error::LayoutChanged`] if a type cannot be read, [`Error::Unknown`] if the registry refuses what it does not
    /// know, and [`Error::Prefab`] if a prefab fails.
    pub fn dry_run(
        &self,
        world: &World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_fit(world, archive)?;
        self.dry_run_own(world, archive, context)
    }

    pub(crate) fn dry_run_own(
        &self,
        world: &World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let Prepared {
            commit, mut report, ..
        } = self.prepare(world, archive, Mode::Whole, context)?;
        commit.predict(self, world, context, &mut report);
        Ok(report)
    }
}
