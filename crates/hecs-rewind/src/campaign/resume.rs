//! Checks a saved run, and puts it into a world.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::moves::Moves;
use super::parked::Parked;
use super::scratch::Ids;
use super::world::Unsaved;
use super::{Campaign, CampaignError, Done, LevelState, Traveller, links};
use crate::identity::{Identity, Resident};
use crate::save::PartLoad;
use crate::scene::ensure_root;
use crate::snapshot::interrupted::Watch;
use crate::{Archive, BoxError, Context, Registry, Report};

/// What loading each part of a run would do. A reference from one part to another is listed as unresolved.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// For the resources, the providers and the objects of no level.
    pub run: Report,
    /// For each level that remembers anything.
    pub levels: Vec<(String, Report)>,
    /// For each member of the roster.
    pub travellers: Vec<(Path, Report)>,
}

impl Campaign {
    /// Resumes a run. It empties the world as any load does, and loads the resources, the providers and the objects
    /// of no level. The game then [enters](Self::enter) the [`levels_to_resume`](Self::levels_to_resume).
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
        let mut campaign = Self::open(registry, archive)?;
        campaign.check_context(context)?;
        campaign.try_records(context)?;
        for (name, state) in &campaign.levels {
            if let LevelState::Away(stored) = state {
                let (mut part, load) = (
                    Ids::none().scratch(None),
                    PartLoad {
                        runs_prefabs: false,
                    },
                );
                campaign
                    .load_stored(&mut part, stored, load, context)
                    .map_err(CampaignError::in_level(name))?;
            }
        }
        let guests = campaign
            .stored_contents()?
            .into_iter()
            .flat_map(|contents| &contents.guests);
        let stored: AHashSet<Path> = guests.map(|guest| guest.path.clone()).collect();

        let watch = Watch::over(world);
        let world = &mut *watch.world;
        let parked = Parked::new(registry, world, context);
        let mut report = registry
            .load_own(world, archive, context)
            .inspect_err(|_| parked.undo(registry, world, context))?;
        let root = ensure_root(world);
        parked.entomb(registry, world, root, &mut report, context);
        links::relink(registry, world, root, context);
        let leaving = left_behind(world, &stored);
        campaign.remove(world, root, &leaving, context);
        Ok((campaign, report))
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
        let (campaign, world) = (Self::open(registry, archive)?, World::new());
        let (run, travellers) = (
            registry.dry_run_own(&world, archive, context)?,
            campaign.try_records(context)?,
        );
        let mut levels = Vec::new();
        for name in campaign.levels.keys() {
            let mut part = campaign.build_level(&Ids::none(), name, |world| build(name, world))?;
            campaign.reconcile(
                &mut part,
                name,
                campaign.abroad(&world, &Moves::default(), name)?,
                context,
            )?;
            levels.extend(part.report.map(|report| (name.clone(), report)));
        }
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

    fn try_records(&self, context: &Context<'_>) -> Done<Vec<(Path, Report)>> {
        let reports = self.records.iter().map(|record| {
            let part = self.load_record(
                &Ids::none(),
                record,
                PartLoad {
                    runs_prefabs: !record.is_dead,
                },
                context,
            )?;
            Ok((record.path.clone(), part.report.unwrap_or_default()))
        });
        reports.collect()
    }
}

/// A load leaves timeless entities alone. These are the ones that a level or a record will bring again.
fn left_behind(world: &mut World, stored: &AHashSet<Path>) -> Vec<Entity> {
    type Signs<'a> = (
        Entity,
        Option<&'a Resident>,
        Option<&'a Identity>,
        hecs::Satisfies<&'a Traveller>,
    );
    let unsaved = world
        .query_mut::<Signs<'_>>()
        .with::<Unsaved<'_>>()
        .into_iter();
    let theirs = unsaved.filter(|(_, tag, identity, is_traveller)| {
        *is_traveller
            || tag.is_some_and(|tag| *tag != Resident::OF_THE_RUN)
            || identity.is_some_and(|identity| stored.contains(&identity.path))
    });
    theirs.map(|(entity, ..)| entity).collect()
}
