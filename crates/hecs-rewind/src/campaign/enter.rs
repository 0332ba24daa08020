//! Brings a level, and the travellers, into the world.
//!
//! `prepare_arrival` builds and loads everything in scratch worlds, which can fail. `commit_arrival` then moves the
//! entities into the game's world, which cannot.

use hecs::{Entity, World};
use hecs_rewind_format::Moves;
use hecs_rewind_format::values::Sharing;

use super::live_roster::LiveRoster;
use super::paths::level_prefix;
use super::saved_part::PartOwner;
use super::scratch::{self, BuiltLevel};
use super::world::root_mut;
use super::{
    Campaign, CampaignError, CampaignResult, LevelState, LoadedLevel, Traveller, links, moves,
};
use crate::allocator;
use crate::identity::{IndexCache, LevelTag, Root};
use crate::save::{IdPool, LoadedPart, PartLoader};
use crate::snapshot::interrupted::PanicGuard;
use crate::{BoxError, Context, Report, frame};

/// What entering a level did.
///
/// The example of [`Campaign::enter`] reads one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// The travellers that came with it, in the roster's order, for the game to place.
    pub travellers: Vec<Entity>,
    /// The report of laying the level's remembered state over it, if it had any. For the last level of a run that is
    /// being resumed, its `exact` speaks for the whole world.
    pub report: Option<Report>,
    /// The report of rebuilding each traveller that was resting.
    pub traveller_reports: Vec<Report>,
    /// The reports of rebuilding the objects that a redirect has moved here from other levels.
    pub transfer_reports: Vec<Report>,
}

/// An arrival that can no longer fail, and has not touched the world.
pub(super) struct PreparedArrival {
    name: String,
    /// What must happen to the world's paths before it is this run's.
    renumbering: Moves,
    level: BuiltLevel,
    /// The root that was taken out of the level's scratch world.
    level_root: Root,
    tag: LevelTag,
    incoming: IncomingParts,
    /// The world's ids as they will be once all this has moved in.
    pub id_pool: IdPool,
}

/// The parts that come into the world along with a level.
#[derive(Default)]
struct IncomingParts {
    /// A scratch world with the entities of them all, under the handles that they will keep.
    world: World,
    transfers: Vec<LoadedPart>,
    travellers: Vec<LoadedPart>,
}

impl Campaign {
    /// Builds a level, lays its remembered state over it, and adds it to the world. If it is the only level loaded, the
    /// travellers come too, under new handles unless the run is being resumed.
    ///
    /// `build` gets a world of its own, whose entities then move into `world` under the same handles. All that it
    /// spawns is marked as placed, under paths that start with the level's name.
    ///
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Traveller};
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().component::<u32>("health").build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |world| {
    ///     scene.spawn(world, None, "Hero", (Traveller, 100_u32))?;
    ///     Ok(())
    /// })?;
    /// campaign.leave(&mut world, "Village", &context)?;
    /// assert!(campaign.loaded().is_empty());
    ///
    /// let arrival = campaign.enter(&mut world, "Cave", &context, |_| Ok(()))?;
    /// assert_eq!(*world.get::<&u32>(arrival.travellers[0])?, 100);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::Loaded`], those of a [wrong world](Self::roster),
    /// [`Error::MissingContext`](crate::Error::MissingContext) unless every resource and provider is lent mutably,
    /// [`CampaignError::Build`], [`CampaignError::BadLevel`] and [`CampaignError::BadRecord`].
    pub fn enter(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> Result<Arrival, CampaignError> {
        // The level and each traveller are separate loads, and values that they shared must be shared again.
        let _sharing = Sharing::begin();
        self.check_not_loaded(level)?;
        self.check_context(context)?;
        self.load_if_only_opened(world, context)?;
        let renumbering = self.check_world(world)?;
        let prepared = self.prepare_arrival(world, renumbering, level, context, build)?;

        let guard = PanicGuard::over(world);
        Ok(self.commit_arrival(guard.world, prepared, context))
    }

    /// Builds the level, and loads its part and those that come with it. It changes nothing that the game can see.
    pub(super) fn prepare_arrival(
        &mut self,
        world: &mut World,
        renumbering: Moves,
        name: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<PreparedArrival> {
        let (live, mut id_pool) = scratch::ids_of(world, self.last_tombstone(world));
        // If the game has strayed from resuming the saved world, the saved handles may no longer be free.
        self.resumption
            .take_if(|resumption| !resumption.is_next_step(name, &id_pool));
        let resumption = self.resumption.as_ref();
        id_pool.saved = resumption.map(|resumption| resumption.live.clone());
        let built_with = resumption.and_then(|resumption| resumption.built_with(name));
        let level = self.build_level(name, &live, &mut id_pool, built_with, build)?;

        // The loader changes the level copies while the rest of the campaign is read. They go back even on an error.
        let mut level_copies = std::mem::take(&mut self.level_copies);
        let loader = PartLoader {
            registry: &self.registry,
            context,
            id_pool,
            level_copies: &mut level_copies,
            runs_prefabs: true,
        };
        let prepared = self.load_parts(world, renumbering, name, level, loader);
        self.level_copies = level_copies;
        prepared
    }

    /// Lays the level's part over what was built, loads the incoming parts, and tags what will belong to the level.
    fn load_parts(
        &self,
        world: &World,
        renumbering: Moves,
        name: &str,
        mut level: BuiltLevel,
        mut loader: PartLoader<'_, '_>,
    ) -> CampaignResult<PreparedArrival> {
        let mut absent = self.absent_objects(world, &renumbering, name)?;
        // No patch can have come since this level was last built, so whatever differs now is chance.
        if loader.level_copies.known_levels.contains(name) {
            for object in &mut absent.objects {
                object.follows_level = false;
            }
        }
        self.lay_over(&mut level, name, &absent, &mut loader)
            .map_err(CampaignError::in_level(name))?;
        let level_root = level.finish(&mut loader.id_pool);
        let tag = LevelTag(frame::unique());
        // These come after the level, since they take patches from the level copies that it has just left.
        let mut incoming = self.load_incoming(name, &level.moves, &mut loader)?;

        for transfer in &incoming.transfers {
            let report = &transfer.report;
            for entry in report.respawned.iter().chain(&report.added) {
                _ = incoming.world.insert_one(entry.entity, tag);
            }
        }
        for entity in scratch::entities(&level.world) {
            _ = level.world.insert_one(entity, tag);
        }
        Ok(PreparedArrival {
            name: name.to_owned(),
            renumbering,
            level,
            level_root,
            tag,
            incoming,
            id_pool: loader.id_pool,
        })
    }

    /// Loads the transfers to this level, and the resting travellers. There are none of those if a level is loaded.
    fn load_incoming(
        &self,
        level: &str,
        level_moves: &Moves,
        loader: &mut PartLoader<'_, '_>,
    ) -> CampaignResult<IncomingParts> {
        let mut incoming = IncomingParts::default();
        for (holder, part) in self.saved_parts() {
            let list = match holder {
                PartOwner::Transfer(to) if to == level => &mut incoming.transfers,
                PartOwner::Record(record) if !record.is_dead => &mut incoming.travellers,
                _ => continue,
            };
            // The level may have just given them new paths, and their level copies are found by those.
            let moves = if level_moves.is_idle() {
                part.moves.clone()
            } else {
                part.moves.iter().chain([level_moves]).cloned().collect()
            };
            let loaded = part
                .open(&self.limits)
                .and_then(|archive| loader.add(&mut incoming.world, &archive, &moves));
            list.push(loaded.map_err(|error| holder.error(error))?);
        }
        Ok(incoming)
    }

    /// Moves a prepared arrival into the world, makes its level the active one, and runs the game's hooks.
    pub(super) fn commit_arrival(
        &mut self,
        world: &mut World,
        mut prepared: PreparedArrival,
        context: &Context<'_>,
    ) -> Arrival {
        self.is_in_transition = true;
        let root = self.take_over(world, &prepared.renumbering);
        self.tag_new_objects(world);
        self.move_in(world, root, &mut prepared, context);

        // Bring the campaign's lists up to date.
        let PreparedArrival {
            name,
            level,
            level_root,
            tag,
            incoming,
            ..
        } = prepared;
        let state = LoadedLevel {
            root: level_root,
            tag,
            built_with: level.built_with,
        };
        self.levels
            .insert(name.clone(), LevelState::Loaded(state.into()));
        self.transfers.retain(|transfer| transfer.level != name);
        self.move_saved_parts(&level.moves);
        let is_resuming = self.to_resume.contains(&name);
        self.to_resume.retain(|level| *level != name);

        // The travellers come with the first level.
        let mut travellers = Vec::new();
        if self.loaded.is_empty() {
            travellers = self.start_live_roster(world, tag);
            // While the run is being resumed, a parent's level may be the next to come.
            if !is_resuming {
                self.detach_from_absent_parents(world, &travellers);
            }
        }
        self.level_copies.known_levels.insert(name.clone());
        self.loaded.push(name);
        LiveRoster::update(world, |roster| roster.active = tag);
        // This also has the roster take in the level's own travellers, and keep the state in which each arrived.
        self.scene.assign_paths(world);
        self.begin_era(world, root);

        let reports = |parts: Vec<LoadedPart>| parts.into_iter().map(|part| part.report).collect();
        let mut arrival = Arrival {
            travellers,
            report: level.report,
            traveller_reports: reports(incoming.travellers),
            transfer_reports: reports(incoming.transfers),
        };
        self.finish_arrival(world, root, &mut arrival, context);
        self.is_in_transition = false;
        arrival
    }

    /// Moves the entities in, and links the references between them and the world.
    fn move_in(
        &mut self,
        world: &mut World,
        root: Entity,
        prepared: &mut PreparedArrival,
        context: &Context<'_>,
    ) {
        let PreparedArrival {
            level, incoming, ..
        } = prepared;
        // What comes in has today's paths already, so the world's are moved before it is there.
        moves::apply_to_world(&level.moves, world);
        for from in [&mut incoming.world, &mut level.world] {
            for entity in scratch::entities(from) {
                allocator::put_back(world, from, entity, entity);
            }
        }
        // Spawning under chosen handles has used up the world's freelist.
        let id_pool = std::mem::replace(&mut prepared.id_pool, IdPool::empty());
        allocator::set_free(world, &id_pool.into_freelist());
        IndexCache::forget(world);

        // Each part was loaded by itself, so its references to all others hold tombstones. Link those whose targets are
        // here now.
        let mut stand_ins = std::mem::take(&mut level.stand_ins);
        links::merge_remembered(root_mut(world, root), &prepared.level_root);
        for part in incoming.travellers.iter().chain(&incoming.transfers) {
            links::merge_remembered(root_mut(world, root), &part.root);
            stand_ins.extend(&part.tombstones);
        }
        let markers = self.level_copies.targets();
        if !markers.is_empty() {
            links::replace_markers(&self.registry, world, root, markers, context);
        }
        links::relink(&self.registry, world, root, context);
        if let Some(resumption) = &mut self.resumption {
            resumption.stand_ins.extend(stand_ins);
        }

        // No later object may get the level's prefix as its path, or the path of one that a patch has added.
        root_mut(world, root)
            .counters
            .pass(&level_prefix(&prepared.name));
        let added = level.report.iter().flat_map(|report| &report.added);
        self.reserve_paths(world, added.map(|entry| &entry.path));
    }

    /// Turns the records into the world's [`LiveRoster`], and returns the living. Only the records of the dead stay.
    fn start_live_roster(&mut self, world: &mut World, active: LevelTag) -> Vec<Entity> {
        // A living member may not have come, if an update has discarded its prefab, or may have come without its
        // marker. It then gets no entry. It would count as dead and have no record, and no level could be left any
        // more.
        let has_come = |path| {
            let entity = self.scene.find(world, path);
            entity.is_some_and(|entity| world.satisfies::<&Traveller>(entity))
        };
        let mut roster = LiveRoster::new(&self.registry, active);
        for record in &self.records {
            if record.is_dead || has_come(&record.path) {
                roster.set(record.path.clone(), None);
            }
        }
        let travellers = self
            .records
            .extract_if(.., |record| !record.is_dead)
            .filter(|record| roster.entry(&record.path).is_some())
            .filter_map(|record| self.scene.find(world, &record.path))
            .collect();
        roster.put_into(world);
        travellers
    }

    /// Lets each traveller whose parent did not come along stand by itself.
    fn detach_from_absent_parents(&self, world: &mut World, travellers: &[Entity]) {
        for &traveller in travellers {
            if self.scene.parent(world, traveller).is_none() {
                (self.registry.parents().remove)(world, traveller);
            }
        }
    }

    /// Corrects the parts' reports, runs the game's hooks, and takes a resumption one step further.
    fn finish_arrival(
        &mut self,
        world: &mut World,
        root: Entity,
        arrival: &mut Arrival,
        context: &Context<'_>,
    ) {
        for report in arrival
            .traveller_reports
            .iter_mut()
            .chain(&mut arrival.transfer_reports)
        {
            self.finish_report(world, report);
            let revived = report.respawned.iter().chain(&report.added);
            let revived: Vec<Entity> = revived.map(|entry| entry.entity).collect();
            self.run_revive_hooks(world, &revived, context);
        }
        if let Some(report) = &mut arrival.report {
            self.finish_report(world, report);
            // The game's own function has just built the level's new objects, but not a prefab's new children.
            let gained = report
                .added
                .iter()
                .filter(|entry| !self.scene.is_placed(world, entry.entity));
            let revived = report.respawned.iter().chain(gained);
            let revived: Vec<Entity> = revived.map(|entry| entry.entity).collect();
            self.run_revive_hooks(world, &revived, context);
        }
        if let Some(is_exact) = self.end_resumption_step(world, root, context)
            && let Some(report) = &mut arrival.report
        {
            report.exact = is_exact;
        }
        self.run_after_restore_hooks(world, context);
    }

    /// Takes out of a part's report what only held for that part alone, and shows the report to a resumption.
    fn finish_report(&mut self, world: &World, report: &mut Report) {
        report.unresolved.retain(|reference| {
            let target = reference.target.as_ref();
            target.is_none_or(|path| self.scene.find(world, path).is_none())
        });
        // Only the whole run can tell which redirects match nothing, and `Campaign::load` has reported those.
        report.unused_redirects.clear();
        if let Some(resumption) = &mut self.resumption {
            resumption.note_loaded(report);
        }
    }

    /// Runs the `supply` and `after_revive` hooks, which the load of a part leaves out.
    fn run_revive_hooks(&self, world: &mut World, revived: &[Entity], context: &Context<'_>) {
        let hooks = self.registry.hooks();
        for &entity in revived {
            for supply in &hooks.suppliers {
                _ = supply(world, entity, context);
            }
            for hook in &hooks.after_revive {
                // An earlier hook may have despawned it.
                if world.contains(entity) {
                    hook(world, entity, context);
                }
            }
        }
    }
}
