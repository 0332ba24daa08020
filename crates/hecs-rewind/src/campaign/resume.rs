//! Checks a saved run, and puts it into a world.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::{Moves, Path};

use super::parked::Parked;
use super::stored::Holder;
use super::world::{Unsaved, root_mut};
use super::{
    Arrival, Campaign, CampaignError, CampaignResult, SavedPart, Tops, Traveller, base_of, links,
};
use crate::allocator;
use crate::identity::{Identity, LevelTag};
use crate::save::{IdPool, LevelCopies, LoadedPart, PartLoader};
use crate::scene::ensure_root;
use crate::snapshot::interrupted::PanicGuard;
use crate::{Archive, BoxError, Context, Registry, Report};
use hecs_rewind_format::values::Sharing;

/// What loading each part of a run would do. A reference from one part to another is listed as unresolved.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// For the resources, the providers and the objects of no level. Its `unused_redirects` are those of the whole run.
    pub run: Report,
    /// For each level that remembers anything.
    pub levels: Vec<(String, Report)>,
    /// For each member of the roster.
    pub travellers: Vec<(Path, Report)>,
}

/// What [resuming](Campaign::resume) a run did.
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
    /// `build` builds the level of the given name, as for [`enter`](Self::enter). So that a failure leaves the world as it
    /// is, it is first tried on each level to resume, and must not then fail the second time. It is also run once for each other level that built a traveller with
    /// no prefab, to see what a patch has changed of that; an error there is ignored.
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
        match Self::run_before(archive)? {
            Some(run) => Self::resume_frame(registry, world, (&run, archive), context, build),
            None => Self::resume_run(registry, world, archive, context, build),
        }
    }

    pub(super) fn resume_run(
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
        mut build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        let _sharing = Sharing::begin();
        let (mut campaign, redirects) = Self::read(registry, archive)?;
        campaign.check_context(context)?;
        let mut level_copies = LevelCopies::default();
        for level in &campaign.to_resume {
            campaign.try_level(level, &mut level_copies, context, &mut build)?;
        }
        // These come last, or the trials above would use up their doubles.
        for level in campaign.homes_of_travellers()? {
            if campaign
                .try_level(&level, &mut level_copies, context, &mut build)
                .is_ok()
            {
                level_copies.known_levels.insert(level);
            }
        }
        campaign.level_copies = level_copies;

        let mut report = campaign.load_checked(world, archive, redirects, context)?;
        let mut arrivals = Vec::new();
        for level in campaign.to_resume.clone() {
            let arrival = campaign.enter(world, &level, context, |world| build(&level, world))?;
            report.exact = arrival.report.as_ref().is_some_and(|it| it.exact);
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
        let report = campaign.load_checked(world, archive, redirects, context)?;
        Ok((campaign, report))
    }

    fn load_checked(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        mut redirects: Vec<(Path, Path)>,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        for (holder, stored) in self.stored() {
            let report = self.try_part(holder, stored, context)?;
            redirects.retain(|it| report.unused_redirects.contains(it));
        }
        let mut report = self.load_own_part(world, archive, context)?;
        report.unused_redirects.retain(|it| redirects.contains(it));
        Ok(report)
    }

    pub(super) fn load_own_part(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        let registry = &self.registry.clone();
        let objects = self
            .stored_contents()?
            .into_iter()
            .flat_map(|(_, it)| it.objects());
        let stored: AHashSet<Path> = objects.map(|it| it.path.clone()).collect();

        let watch = PanicGuard::over(world);
        let world = &mut *watch.world;
        let parked = Parked::new(registry, world, context);
        let mut report = registry
            .load_own(world, archive, context)
            .inspect_err(|_| parked.undo(registry, world, context))?;
        let root = ensure_root(world);
        if let Some(resumption) = &self.resumption {
            // The parts will get their own tombstones back.
            let last = &mut root_mut(world, root).last_tombstone;
            *last = resumption.saved.last_tombstone.min(*last);
        }
        let mut stand_ins = parked.entomb(registry, world, root, &mut report, context);
        links::relink(registry, world, root, context);
        let leaving = left_behind(world, &stored);
        stand_ins.extend(self.remove(world, root, &leaving, context));
        if let Some(resumption) = &mut self.resumption {
            resumption.note(&report);
            resumption.stand_ins.extend(stand_ins);
        }
        report.exact = self.go_on_resuming(world, root, context).unwrap_or(false);
        self.end_change(world, context);
        Ok(report)
    }

    /// Tries a saved run against today's game, and touches nothing. Use it to try old saves on each new build.
    ///
    /// `build` builds the level of the given name, as for [`enter`](Self::enter).
    ///
    /// # Errors
    /// [`CampaignError::Build`], and any error of [`load`](Self::load).
    pub fn dry_run(
        registry: &Registry,
        archive: &Archive<'_>,
        context: &Context<'_>,
        mut build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<RunReport, CampaignError> {
        let (campaign, mut redirects) = Self::read(registry, archive)?;
        let mut run = registry.dry_run_own(&World::new(), archive, context)?;
        let (mut levels, mut travellers) = (Vec::new(), Vec::new());
        let mut take_redirects = |report: &mut Report| {
            let unused = std::mem::take(&mut report.unused_redirects);
            redirects.retain(|it| unused.contains(it));
        };
        for (holder, stored) in campaign
            .stored()
            .filter(|it| !matches!(it.0, Holder::Level(_)))
        {
            let mut report = campaign.try_part(holder, stored, context)?;
            take_redirects(&mut report);
            if let Holder::Record(record) = holder {
                travellers.push((record.path.clone(), report));
            }
        }
        for name in campaign.levels.keys() {
            if let Some(mut report) =
                campaign.try_level(name, &mut LevelCopies::default(), context, &mut build)?
            {
                take_redirects(&mut report);
                levels.push((name.clone(), report));
            }
        }
        run.unused_redirects.retain(|it| redirects.contains(it));
        Ok(RunReport {
            run,
            levels,
            travellers,
        })
    }

    /// The levels that were loaded when this run was saved, the active one last. A level goes off the list when it is
    /// entered, and all do when the travellers next rest.
    pub fn levels_to_resume(&self) -> &[String] {
        &self.to_resume
    }

    /// Loads a part into a world of its own.
    pub(super) fn load_alone(
        &self,
        stored: &SavedPart,
        runs_prefabs: bool,
        context: &Context<'_>,
    ) -> Result<(World, LoadedPart), crate::Error> {
        let (mut world, level_copies) = (World::new(), &mut LevelCopies::default());
        let mut loader = PartLoader {
            registry: &self.registry,
            context,
            id_pool: IdPool::empty(),
            level_copies,
            runs_prefabs,
        };
        let part = loader.add(&mut world, &stored.open(&self.limits)?, &stored.moves)?;
        allocator::set_free(&mut world, &[]);
        Ok((world, part))
    }

    /// Of a level it runs no prefab, since today's level will supply most of the objects.
    fn try_part(
        &self,
        holder: Holder<'_>,
        stored: &SavedPart,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        let runs_prefabs = matches!(holder, Holder::Record(record) if !record.is_dead);
        let loaded = self.load_alone(stored, runs_prefabs, context);
        Ok(loaded.map_err(|error| holder.error(error))?.1.report)
    }

    /// Builds a level and lays its state over it, for the report and the doubles alone.
    fn try_level(
        &self,
        level: &str,
        level_copies: &mut LevelCopies,
        context: &Context<'_>,
        build: &mut impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<Option<Report>> {
        let mut id_pool = IdPool::empty();
        let mut built = self.build_level((&[], &mut id_pool), level, None, |world| {
            build(level, world)
        })?;
        let abroad = self.abroad(&World::new(), &Moves::default(), level)?;
        let loader = &mut PartLoader {
            registry: &self.registry,
            context,
            id_pool,
            level_copies,
            runs_prefabs: true,
        };
        self.lay_over(&mut built, level, &abroad, loader)
            .map_err(CampaignError::in_level(level))?;
        Ok(built.report)
    }

    /// The levels whose patches a living traveller follows, but for those that are to be resumed.
    fn homes_of_travellers(&self) -> CampaignResult<Vec<String>> {
        let (mut homes, mut tops) = (AHashSet::new(), Tops::default());
        for (holder, contents) in self.stored_contents()? {
            if let Holder::Record(record) = holder
                && contents
                    .objects()
                    .any(|it| it.follows_level && it.path == record.path)
            {
                homes.insert(tops.of(&record.path));
            }
        }
        let others = self.levels.keys().filter(|it| !self.to_resume.contains(it));
        Ok(others
            .filter(|it| homes.contains(&base_of(it)))
            .cloned()
            .collect())
    }
}

/// A load leaves timeless entities alone. These are the ones that a level or a record will bring again.
fn left_behind(world: &mut World, stored: &AHashSet<Path>) -> Vec<Entity> {
    type Signs<'a> = (
        Entity,
        Option<&'a LevelTag>,
        Option<&'a Identity>,
        hecs::Satisfies<&'a Traveller>,
    );
    let unsaved = world
        .query_mut::<Signs<'_>>()
        .with::<Unsaved<'_>>()
        .into_iter();
    let theirs = unsaved.filter(|(_, tag, identity, is_traveller)| {
        *is_traveller
            || tag.is_some_and(|tag| *tag != LevelTag::OF_THE_RUN)
            || identity.is_some_and(|identity| stored.contains(&identity.path))
    });
    theirs.map(|(entity, ..)| entity).collect()
}
