//! Brings a level, and the travellers, into the world.

use hecs::{Entity, World};
use hecs_rewind_format::Moves;

use super::party::Party;
use super::scratch::{self, BuiltLevel};
use super::stored::Holder;
use super::world::root_mut;
use super::{
    Campaign, CampaignError, CampaignResult, LevelState, LoadedLevel, Traveller, base_of, links,
    moves,
};
use crate::allocator;
use crate::identity::{IndexCache, LevelTag, Root};
use crate::save::{IdPool, LevelCopies, LoadedPart, PartLoader};
use crate::snapshot::interrupted::PanicGuard;
use crate::{BoxError, Context, Report, frame};
use hecs_rewind_format::values::Sharing;

/// What entering a level did.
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
pub(super) struct Entrance {
    name: String,
    /// What must happen to the world's paths before it is this run's.
    renumbering: Moves,
    level: BuiltLevel,
    level_root: Root,
    tag: LevelTag,
    /// It has the entities of the two lists of parts below.
    waiting: World,
    transfers: Vec<LoadedPart>,
    travellers: Vec<LoadedPart>,
    pub id_pool: IdPool,
}

impl Campaign {
    /// Builds a level, lays its remembered state over it, and adds it to the world. If it is the only level loaded, the
    /// travellers come too, under new handles unless the run is being resumed.
    ///
    /// `build` gets a world of its own, whose entities then move into `world` under the same handles. All that it
    /// spawns is marked as placed, under paths that start with the level's name.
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
        // The level and each traveller are loaded by themselves.
        let _sharing = Sharing::begin();
        self.check_away(level)?;
        self.check_context(context)?;
        self.load_if_only_opened(world, context)?;
        let renumbering = self.check_world(world)?;
        let entrance = self.prepare_entrance(world, renumbering, level, context, build)?;

        let watch = PanicGuard::over(world);
        Ok(self.go_in(watch.world, entrance, context))
    }

    /// All that can fail. It changes nothing that the game can see.
    pub(super) fn prepare_entrance(
        &mut self,
        world: &mut World,
        renumbering: Moves,
        name: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<Entrance> {
        let (live, mut id_pool) = scratch::ids_of(world, self.last_tombstone(world));
        self.resumption.take_if(|it| !it.goes_on(name, &id_pool));
        id_pool.saved = self.resumption.as_ref().map(|it| it.live.clone());
        let built_with = self.resumption.as_ref().and_then(|it| it.built_with(name));
        let level = self.build_level((&live, &mut id_pool), name, built_with, build)?;

        let mut level_copies = std::mem::take(&mut self.level_copies);
        let entrance = self.load_parts(
            world,
            (renumbering, name),
            level,
            (id_pool, &mut level_copies),
            context,
        );
        self.level_copies = level_copies;
        entrance
    }

    fn load_parts(
        &self,
        world: &World,
        (renumbering, name): (Moves, &str),
        mut level: BuiltLevel,
        (id_pool, level_copies): (IdPool, &mut LevelCopies),
        context: &Context<'_>,
    ) -> CampaignResult<Entrance> {
        let mut loader = PartLoader {
            registry: &self.registry,
            context,
            id_pool,
            level_copies,
            runs_prefabs: true,
        };
        let mut abroad = self.abroad(world, &renumbering, name)?;
        if loader.level_copies.known_levels.contains(name) {
            abroad
                .objects
                .iter_mut()
                .for_each(|it| it.follows_level = false);
        }
        self.lay_over(&mut level, name, &abroad, &mut loader)
            .map_err(CampaignError::in_level(name))?;
        let (level_root, tag) = (level.finish(&mut loader.id_pool), LevelTag(frame::unique()));

        let (mut waiting, mut transfers, mut travellers) = (World::new(), Vec::new(), Vec::new());
        for (holder, stored) in self.stored() {
            let list = match holder {
                Holder::Transfer(to) if to == name => &mut transfers,
                Holder::Record(record) if !record.is_dead => &mut travellers,
                _ => continue,
            };
            // They are found among the level's doubles by the paths that it has just given them.
            let moves = match level.moves.is_idle() {
                true => stored.moves.clone(),
                false => stored.moves.iter().chain([&level.moves]).cloned().collect(),
            };
            let loaded = stored
                .open(&self.limits)
                .and_then(|it| loader.add(&mut waiting, &it, &moves));
            list.push(loaded.map_err(|error| holder.error(error))?);
        }
        let moved_here = transfers
            .iter()
            .flat_map(|it| it.report.respawned.iter().chain(&it.report.added));
        moved_here.for_each(|it| _ = waiting.insert_one(it.entity, tag));
        scratch::entities(&level.world)
            .into_iter()
            .for_each(|it| _ = level.world.insert_one(it, tag));
        Ok(Entrance {
            name: name.to_owned(),
            renumbering,
            level,
            level_root,
            tag,
            waiting,
            transfers,
            travellers,
            id_pool: loader.id_pool,
        })
    }

    pub(super) fn go_in(
        &mut self,
        world: &mut World,
        mut entrance: Entrance,
        context: &Context<'_>,
    ) -> Arrival {
        self.is_torn = true;
        let root = self.take_over(world, &entrance.renumbering);
        self.settle(world);
        self.move_in(world, root, &mut entrance, context);

        let Entrance {
            name, level, tag, ..
        } = entrance;
        let state = LoadedLevel {
            root: entrance.level_root,
            tag,
            built_with: level.built_with,
        };
        self.levels
            .insert(name.clone(), LevelState::Loaded(state.into()));
        self.transfers.retain(|it| it.level != name);
        self.move_stored(&level.moves);
        let is_resuming = self.to_resume.extract_if(.., |it| *it == name).count() > 0;
        let travellers = match self.loaded.is_empty() {
            true => self.set_out(world, tag, is_resuming),
            false => Vec::new(),
        };
        self.level_copies.known_levels.insert(name.clone());
        self.loaded.push(name);
        Party::change(world, |party| party.active = tag);
        self.scene.assign_paths(world);
        self.begin_era(world, root);

        let reports = |parts: Vec<LoadedPart>| parts.into_iter().map(|it| it.report).collect();
        let mut arrival = Arrival {
            travellers,
            report: level.report,
            traveller_reports: reports(entrance.travellers),
            transfer_reports: reports(entrance.transfers),
        };
        self.finish_arrival(world, root, &mut arrival, context);
        self.is_torn = false;
        arrival
    }

    /// Moves the entities in, and links the references between them and the world.
    fn move_in(
        &mut self,
        world: &mut World,
        root: Entity,
        entrance: &mut Entrance,
        context: &Context<'_>,
    ) {
        // What comes in has today's paths already.
        moves::apply_to_world(&entrance.level.moves, world);
        for from in [&mut entrance.waiting, &mut entrance.level.world] {
            scratch::entities(from)
                .into_iter()
                .for_each(|it| allocator::put_back(world, from, it, it));
        }
        let id_pool = std::mem::replace(&mut entrance.id_pool, IdPool::empty());
        allocator::set_free(world, &id_pool.into_freelist());
        IndexCache::forget(world);

        let mut stand_ins = std::mem::take(&mut entrance.level.stand_ins);
        links::inherit(root_mut(world, root), &entrance.level_root);
        for part in entrance.travellers.iter().chain(&entrance.transfers) {
            links::inherit(root_mut(world, root), &part.root);
            stand_ins.extend(&part.stand_ins);
        }
        let markers = self.level_copies.targets();
        if !markers.is_empty() {
            links::replace_markers(&self.registry, world, root, markers, context);
        }
        links::relink(&self.registry, world, root, context);
        self.resumption
            .iter_mut()
            .for_each(|it| it.stand_ins.extend(stand_ins.drain(..)));

        root_mut(world, root)
            .counters
            .pass(&base_of(&entrance.name));
        let added = entrance
            .level
            .report
            .iter()
            .flat_map(|report| &report.added);
        self.reserve(world, added.map(|entry| &entry.path));
    }

    /// Hands the roster over to the world, and returns the living. One whose parent did not come along stands by
    /// itself, unless the run is being resumed: then the parent's level may be the next to come.
    fn set_out(&mut self, world: &mut World, active: LevelTag, is_resuming: bool) -> Vec<Entity> {
        // An update may have discarded a traveller's prefab. And a seat for an object with no marker would be for one of
        // the dead who has no record, with whom no level could be left.
        let has_come = |path| {
            let entity = self.scene.find(world, path);
            entity.is_some_and(|entity| world.satisfies::<&Traveller>(entity))
        };
        let mut party = Party::new(&self.registry, active);
        let members = self
            .records
            .iter()
            .filter(|it| it.is_dead || has_come(&it.path));
        members.for_each(|record| party.set(record.path.clone(), None));
        let living = self.records.extract_if(.., |record| !record.is_dead);
        let living = living.filter(|record| party.seat(&record.path).is_some());
        let travellers: Vec<Entity> = living
            .filter_map(|it| self.scene.find(world, &it.path))
            .collect();
        party.put_into(world);
        for &traveller in &travellers {
            if !is_resuming && self.scene.parent(world, traveller).is_none() {
                (self.registry.parents().remove)(world, traveller);
            }
        }
        travellers
    }

    fn finish_arrival(
        &mut self,
        world: &mut World,
        root: Entity,
        arrival: &mut Arrival,
        context: &Context<'_>,
    ) {
        let registry = self.registry.clone();
        let parts = arrival
            .traveller_reports
            .iter_mut()
            .chain(&mut arrival.transfer_reports);
        let parts = parts.map(|report| (report, true));
        for (report, is_all_new) in parts.chain(arrival.report.iter_mut().map(|it| (it, false))) {
            let is_here = |path| self.scene.find(world, path).is_some();
            report.unresolved = report
                .unresolved
                .iter()
                .filter(|it| !it.target.as_ref().is_some_and(is_here))
                .cloned()
                .collect();
            // Only the whole run can tell, and `Campaign::load` has.
            report.unused_redirects.clear();
            self.resumption.iter_mut().for_each(|it| it.note(report));
            // A level's new objects are the game's own work, but a prefab's new children are not.
            let is_revived = |entity| is_all_new || !self.scene.is_placed(world, entity);
            let gained = report.added.iter().filter(|it| is_revived(it.entity));
            let revived: Vec<Entity> = report
                .respawned
                .iter()
                .chain(gained)
                .map(|it| it.entity)
                .collect();
            for entity in revived {
                registry
                    .hooks()
                    .suppliers
                    .iter()
                    .for_each(|id_pool| _ = id_pool(world, entity, context));
                for hook in &registry.hooks().after_revive {
                    if world.contains(entity) {
                        hook(world, entity, context);
                    }
                }
            }
        }
        if let Some(is_exact) = self.go_on_resuming(world, root, context) {
            arrival.report.iter_mut().for_each(|it| it.exact = is_exact);
        }
        registry
            .hooks()
            .after_restore
            .iter()
            .for_each(|hook| hook(world, context));
    }
}
