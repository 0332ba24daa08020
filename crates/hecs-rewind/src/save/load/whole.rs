//! Loads a save or a frame in place of all that a world holds, or only reports what that would do.

use hecs::World;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::run;

use super::bind::{Binding, ShownEntities};
use super::{Load, Mode, Prepared};
use crate::identity::Root;
use crate::scene::Level;
use crate::{Archive, Context, Error, Registry, Report};

impl Registry {
    /// Refuses a save that a plain load would turn into a wrong world: a run, or one from another level.
    pub(super) fn check_fit(&self, world: &World, archive: &Archive<'_>) -> Result<(), Error> {
        if archive.0.container().section(run::SECTION).is_some() {
            return Err(Error::IsARun);
        }
        let saved = &archive.0.metadata;
        match Level::of(self, Root::of(world).as_deref()).built() {
            // The level's name may be among what was lost.
            _ if saved.extras.salvaged.is_some() && saved.level.is_none() => Ok(()),
            // Only a level that is built can be the wrong one. A world with none takes any save.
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
    /// game that is running in that level. Where the player left a placed object's value alone, it comes from today's level.
    ///
    /// A game that has a timeline calls [`Timeline::load`](crate::Timeline::load) instead.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// scene.spawn(&mut world, None, "Chest", (50_u32,))?;
    /// scene.mark_placed(&mut world, "Cave");
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// // A patch has filled the chest, which the player never opened.
    /// let mut patched = hecs::World::new();
    /// let chest = scene.spawn(&mut patched, None, "Chest", (80_u32,))?;
    /// scene.mark_placed(&mut patched, "Cave");
    /// registry.load(&mut patched, &Archive::open(&bytes)?)?;
    /// assert_eq!(*patched.get::<&u32>(chest)?, 80);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`load_with`](Self::load_with).
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources, the providers and whatever prefabs, conversions and hooks need.
    ///
    /// [`save_with`](Self::save_with) has an example.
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

    /// Loads what the save itself holds, and none of the parts within it. It does not check the level.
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

    /// Loads one frame. Objects keep the entities that they had `earlier`. It returns the entities that they have now,
    /// for the next frame.
    pub(in crate::save) fn load_frame(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        earlier: Option<&ShownEntities>,
        context: &Context<'_>,
    ) -> Result<(Report, ShownEntities), Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        self.check_fit(world, archive)?;
        let (report, binding) =
            self.replace_world(world, archive, Mode::Frame(earlier), context)?;
        Ok((report, ShownEntities::new(binding)))
    }

    /// Loads a frame that was recorded later in the same play as the world's state. One handle is then one entity, so
    /// each that both have stays.
    pub(crate) fn load_later_frame(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let same_handles = ShownEntities::as_saved(&archive.0);
        Ok(self
            .load_frame(world, archive, Some(&same_handles), context)?
            .0)
    }

    fn replace_world(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        mode: Mode<'_>,
        context: &Context<'_>,
    ) -> Result<(Report, Binding), Error> {
        // Queries do not see the entities that were only reserved.
        world.flush();
        Root::remove_timeless_marker(world);
        let prepared = self.prepare(world, archive, mode, context)?;
        Ok(prepared.restore(self, world, context))
    }

    /// Runs every stage of a load against the world's own level, and changes nothing.
    pub(super) fn prepare(
        &self,
        world: &World,
        archive: &Archive<'_>,
        mode: Mode<'_>,
        context: &Context<'_>,
    ) -> Result<Prepared, Error> {
        // A frame leaves the providers alone.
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
    /// ```
    /// use hecs_rewind::{Archive, Context, Registry};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").build()?;
    /// let mut world = hecs::World::new();
    /// world.spawn((12_u32,));
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let without_gold = Registry::builder().build()?;
    /// let report = without_gold.dry_run(&hecs::World::new(), &Archive::open(&bytes)?, &Context::new())?;
    /// assert_eq!(report.unknown[0].name, "gold");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Reports what [`load_own`](Self::load_own) would do.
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
