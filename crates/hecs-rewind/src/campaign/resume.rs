//! Puts a saved run into a world: first its own save, and then each level that was loaded.
//!
//! All parts are tried before the world is touched, by the functions in `dry_run`.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::values::Sharing;

use super::held::HeldReferences;
use super::paths::{FirstSegments, level_prefix};
use super::saved_part::PartOwner;
use super::world::root_mut;
use super::{Arrival, Campaign, CampaignError, CampaignResult, Traveller, links};
use crate::identity::{Identity, LevelTag, Unsaved};
use crate::save::LevelCopies;
use crate::scene::ensure_root;
use crate::snapshot::interrupted::PanicGuard;
use crate::{Archive, BoxError, Context, Registry, Report};

/// What [resuming](Campaign::resume) a run did.
///
/// The example of [`Campaign::resume`] reads one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resumed {
    /// For the resources, the providers and the objects of no level. Its `exact` and its `unused_redirects` speak for the
    /// whole run.
    pub report: Report,
    /// For each level that was loaded, the active one last.
    pub arrivals: Vec<(String, Arrival)>,
}

impl Campaign {
    /// Makes the world what it was when a run was saved, with its levels and its travellers. As after a plain load,
    /// handles and query order are as they were, unless a patch prevents it.
    ///
    /// `build` builds the level of the given name, as for [`enter`](Self::enter). So that a failure leaves the world as
    /// it is, it is first tried on each level to resume, and must not then fail the second time. It is also run once
    /// for each other level that built a traveller with no prefab, to see what a patch has changed of that; an error
    /// there is ignored.
    ///
    /// It also takes a frame of a recording that was made with [`record`](Self::record).
    ///
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Traveller};
    /// use hecs_rewind::{Archive, BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().component::<u32>("health").build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let build = |_level: &str, world: &mut hecs::World| {
    ///     scene.spawn(world, None, "Hero", (Traveller, 100_u32))?;
    ///     Ok::<(), BoxError>(())
    /// };
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |world| build("Village", world))?;
    /// let bytes = campaign.save(&mut world, &context)?.to_bytes()?;
    ///
    /// let mut later = hecs::World::new();
    /// let (campaign, resumed) = Campaign::resume(&registry, &mut later, &Archive::open(&bytes)?, &context, build)?;
    /// assert!(resumed.report.exact && campaign.loaded() == ["Village"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::Build`], and any error of [`load`](Self::load).
    pub fn resume(
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
        build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        match Self::run_of_frame(archive)? {
            Some(run) => Self::resume_frame(registry, world, &run, archive, context, build),
            None => Self::resume_run(registry, world, archive, context, build),
        }
    }

    /// [`resume`](Self::resume), for a save that is a whole run.
    pub(super) fn resume_run(
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
        mut build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        // Each part is a separate load, and values that they shared must be shared again.
        let _sharing = Sharing::begin();
        let (mut campaign, redirects) = Self::read(registry, archive)?;
        campaign.check_context(context)?;
        // A level that cannot be built or loaded must fail here, while the world is still as it was.
        let mut level_copies = LevelCopies::default();
        for level in &campaign.to_resume {
            campaign.try_level(level, &mut level_copies, context, &mut build)?;
        }
        // A traveller takes a patch from the level copy that its own level builds, even if that level is away. These
        // come last, or the trials above would use up their level copies.
        for level in campaign.homes_of_travellers()? {
            if campaign
                .try_level(&level, &mut level_copies, context, &mut build)
                .is_ok()
            {
                level_copies.known_levels.insert(level);
            }
        }
        campaign.level_copies = level_copies;

        let mut report = campaign.try_parts_and_load(world, archive, redirects, context)?;
        let mut arrivals = Vec::new();
        for level in campaign.to_resume.clone() {
            let arrival = campaign.enter(world, &level, context, |world| build(&level, world))?;
            // Only the last level's report speaks for the whole world, and that is the one that stays.
            report.exact = arrival
                .report
                .as_ref()
                .is_some_and(|of_level| of_level.exact);
            arrivals.push((level, arrival));
        }
        Ok((campaign, Resumed { report, arrivals }))
    }

    /// The first step of [`resume`](Self::resume), for a game that takes the others itself. It empties the world as any
    /// load does, and loads the resources, the providers and the objects of no level. The game then
    /// [enters](Self::enter) the [`levels_to_resume`](Self::levels_to_resume), and spawns nothing in between if the world
    /// is to be exactly as it was.
    ///
    /// Every level and record is decoded first, so a run that this build cannot read leaves the world as it is.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{Archive, BoxError, Context, Registry};
    ///
    /// let (registry, mut world, context) = (Registry::builder().build()?, hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// let bytes = campaign.save(&mut world, &context)?.to_bytes()?;
    ///
    /// let (mut campaign, _) = Campaign::load(&registry, &mut world, &Archive::open(&bytes)?, &context)?;
    /// for level in campaign.levels_to_resume().to_vec() {
    ///     campaign.enter(&mut world, &level, &context, |_| Ok(()))?;
    /// }
    /// assert_eq!(campaign.loaded(), ["Village"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::BadLevel`], [`CampaignError::BadRecord`], and any error of [`open`](Self::open) or
    /// [`Registry::load_with`].
    pub fn load(
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<(Self, Report), CampaignError> {
        let (mut campaign, redirects) = Self::read(registry, archive)?;
        campaign.check_context(context)?;
        let report = campaign.try_parts_and_load(world, archive, redirects, context)?;
        Ok((campaign, report))
    }

    /// Decodes every part as a trial, and then loads the run's own save. `redirects` are those that are new to the run.
    fn try_parts_and_load(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        mut redirects: Vec<(Path, Path)>,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        // A redirect is unused only if it is so in every part, and in the own save.
        for (holder, part) in self.saved_parts() {
            let report = self.try_part(holder, part, context)?;
            redirects.retain(|redirect| report.unused_redirects.contains(redirect));
        }
        let mut report = self.load_own_save(world, archive, context)?;
        report
            .unused_redirects
            .retain(|redirect| redirects.contains(redirect));
        Ok(report)
    }

    /// Replaces what the world holds by the run's own save, and makes it this run's world.
    pub(super) fn load_own_save(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        let registry = &self.registry.clone();
        // This can fail, so it comes before the world is touched.
        let in_parts: AHashSet<Path> = self
            .saved_contents()?
            .into_iter()
            .flat_map(|(_, contents)| contents.objects())
            .map(|object| object.path.clone())
            .collect();

        let guard = PanicGuard::over(world);
        let world = &mut *guard.world;
        let parked = HeldReferences::park(registry, world, context);
        let mut report = match registry.load_own(world, archive, context) {
            Ok(report) => report,
            Err(error) => {
                parked.undo(registry, world, context);
                return Err(error.into());
            }
        };
        let root = ensure_root(world);
        if let Some(resumption) = &self.resumption {
            // The parts will get the saved world's tombstones back, so new ones must start below those.
            let last = &mut root_mut(world, root).last_tombstone;
            *last = resumption.saved.last_tombstone.min(*last);
        }
        let mut tombstones = parked.finish(registry, world, root, &mut report, context);
        links::relink(registry, world, root, context);

        let leaving = timeless_of_parts(world, &in_parts);
        tombstones.extend(self.remove_entities(world, root, &leaving, context));
        if let Some(resumption) = &mut self.resumption {
            resumption.note_loaded(&report);
            resumption.stand_ins.extend(tombstones);
        }
        // If no level was loaded when the run was saved, this step is also the last.
        report.exact = self
            .end_resumption_step(world, root, context)
            .unwrap_or(false);
        self.end_transition(world, context);
        Ok(report)
    }

    /// The levels that were loaded when this run was saved, the active one last. A level goes off the list when it is
    /// entered, and all do when the travellers next rest.
    pub fn levels_to_resume(&self) -> &[String] {
        &self.to_resume
    }

    /// The levels that built a living traveller which follows their patches, but for those that are to be resumed.
    fn homes_of_travellers(&self) -> CampaignResult<Vec<String>> {
        let mut prefixes = AHashSet::new();
        let mut first_segments = FirstSegments::default();
        for (holder, contents) in self.saved_contents()? {
            if let PartOwner::Record(record) = holder
                && contents
                    .objects()
                    .any(|object| object.follows_level && object.path == record.path)
            {
                prefixes.insert(first_segments.of(&record.path));
            }
        }
        let homes = self.levels.keys().filter(|name| {
            !self.to_resume.contains(name) && prefixes.contains(&level_prefix(name))
        });
        Ok(homes.cloned().collect())
    }
}

/// The unsaved entities that a level or a record will bring again. A load leaves them alone, so they must be removed,
/// or they would be there twice.
fn timeless_of_parts(world: &mut World, in_parts: &AHashSet<Path>) -> Vec<Entity> {
    type Ownership<'a> = (
        Entity,
        Option<&'a LevelTag>,
        Option<&'a Identity>,
        hecs::Satisfies<&'a Traveller>,
    );
    let unsaved = world
        .query_mut::<Ownership<'_>>()
        .with::<Unsaved<'_>>()
        .into_iter();
    let of_parts = unsaved.filter(|(_, tag, identity, is_traveller)| {
        *is_traveller
            || tag.is_some_and(|tag| *tag != LevelTag::OF_THE_RUN)
            || identity.is_some_and(|identity| in_parts.contains(&identity.path))
    });
    of_parts.map(|(entity, ..)| entity).collect()
}
