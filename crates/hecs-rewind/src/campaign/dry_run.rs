//! Tries the parts of a saved run in scratch worlds, to learn whether they load and what a load would report.

use hecs::World;
use hecs_rewind_format::{Moves, Path};

use super::saved_part::PartOwner;
use super::scratch::Prefabs;
use super::{Campaign, CampaignError, CampaignResult, SavedPart};
use crate::save::{IdPool, LevelCopies, PartLoader};
use crate::{Archive, BoxError, Context, Registry, Report};

/// What loading each part of a run would do. A reference from one part to another is listed as unresolved.
///
/// The example of [`Campaign::dry_run`] reads one.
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

impl Campaign {
    /// Tries a saved run against today's game, and touches nothing. Use it to try old saves on each new build.
    ///
    /// `build` builds the level of the given name, as for [`enter`](Self::enter).
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{Archive, BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// let bytes = campaign.save(&mut world, &context)?.to_bytes()?;
    ///
    /// let report = Campaign::dry_run(&registry, &Archive::open(&bytes)?, &context, |_, world| {
    ///     scene.spawn(world, None, "Well", ())?; // new in this build
    ///     Ok(())
    /// })?;
    /// let (_, village) = &report.levels[0];
    /// assert_eq!(village.added[0].path.to_string(), "/0.Village/0.Well");
    /// # Ok::<(), BoxError>(())
    /// ```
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
        // A redirect is unused only if it is so in every part, and then only the run's report lists it.
        let mut take_redirects = |report: &mut Report| {
            let unused = std::mem::take(&mut report.unused_redirects);
            redirects.retain(|redirect| unused.contains(redirect));
        };

        let mut travellers = Vec::new();
        for (holder, part) in campaign.saved_parts() {
            // A level is tried below, over what the game builds for it.
            if matches!(holder, PartOwner::Level(_)) {
                continue;
            }
            let mut report = campaign.try_part(holder, part, context)?;
            take_redirects(&mut report);
            if let PartOwner::Record(record) = holder {
                travellers.push((record.path.clone(), report));
            }
        }
        let mut levels = Vec::new();
        for name in campaign.levels.keys() {
            if let Some(mut report) =
                campaign.try_level(name, &mut LevelCopies::default(), context, &mut build)?
            {
                take_redirects(&mut report);
                levels.push((name.clone(), report));
            }
        }
        run.unused_redirects
            .retain(|redirect| redirects.contains(redirect));
        Ok(RunReport {
            run,
            levels,
            travellers,
        })
    }

    /// Loads a part by itself, and keeps only the report.
    pub(super) fn try_part(
        &self,
        holder: PartOwner<'_>,
        part: &SavedPart,
        context: &Context<'_>,
    ) -> CampaignResult<Report> {
        // Only a living traveller is sure to need its prefabs. Most of a level's objects will come from today's level.
        let prefabs = match holder {
            PartOwner::Record(record) if !record.is_dead => Prefabs::Run,
            _ => Prefabs::Skip,
        };
        let (_, loaded) = self
            .load_part_alone(part, prefabs, context)
            .map_err(|error| holder.error(error))?;
        Ok(loaded.report)
    }

    /// Builds a level and lays its part over it, and keeps only the level copies and the report. A level that remembers
    /// nothing has no report.
    pub(super) fn try_level(
        &self,
        level: &str,
        level_copies: &mut LevelCopies,
        context: &Context<'_>,
        build: &mut impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<Option<Report>> {
        let mut id_pool = IdPool::empty();
        let mut built =
            self.build_level(level, &[], &mut id_pool, None, |world| build(level, world))?;
        let absent = self.absent_objects(&World::new(), &Moves::default(), level)?;
        let mut loader = PartLoader {
            registry: &self.registry,
            context,
            id_pool,
            level_copies,
            runs_prefabs: true,
        };
        self.lay_over(&mut built, level, &absent, &mut loader)
            .map_err(CampaignError::in_level(level))?;
        Ok(built.report)
    }
}
