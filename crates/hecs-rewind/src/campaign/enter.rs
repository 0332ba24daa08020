//! Brings a level, and the travellers, into the world.
//!
//! Each is built and loaded in a scratch world of its own, where the ordinary load applies all its rules and can fail
//! without harm. Placeholders there hold the ids that are in use, so the entities keep their handles when they move in.

use ahash::AHashSet;
use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::Path;

use super::{Campaign, CampaignError, Done, LevelState, RecordState, Stored, Traveller, base_of, links};
use crate::column::{bits, entity};
use crate::identity::{Identity, IndexCache, Resident, Root};
use crate::save::PartLoad;
use crate::snapshot::{Survey, allocator};
use crate::{Archive, BoxError, Context, Report, Timeless, frame};

/// What entering a level did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// The travellers that came with it, in the roster's order, for the game to place.
    pub travellers: Vec<Entity>,
    /// The report of laying the level's remembered state over it, if it had any.
    pub report: Option<Report>,
    /// The report of rebuilding each of the travellers.
    pub traveller_reports: Vec<Report>,
}

struct Placeholder;

/// The ids of the game's world, as they will be once the parts so far have moved in.
#[derive(Default)]
pub(super) struct Ids {
    live: Vec<Entity>,
    free: Vec<u64>,
}

/// Objects that are ready to move in.
pub(super) struct Part {
    pub world: World,
    pub root: Entity,
    pub report: Option<Report>,
}

impl Ids {
    fn of(world: &mut World) -> Self {
        let mut survey = Survey::default();
        survey.take(world);
        Self { live: survey.live().iter().copied().map(entity).collect(), free: survey.free }
    }

    pub fn scratch(&self, base: Option<Path>, last_tombstone: u32) -> Part {
        let (mut world, mut types) = (World::new(), ColumnBatchType::new());
        types.add::<Timeless>().add::<Placeholder>();
        let batch = types.into_batch(self.live.len() as u32);
        if let Some((mut timeless, mut placeholders)) = batch.writer().zip(batch.writer()) {
            self.live.iter().for_each(|_| _ = (timeless.push(Timeless), placeholders.push(Placeholder)));
        }
        allocator::spawn_batch_as(&mut world, &self.live, batch.build().expect("both columns were filled"));
        allocator::set_free(&mut world, &self.free);
        let root = world.spawn((Root { base, last_tombstone, ..Root::new() },));
        Part { world, root, report: None }
    }

    /// Takes the part's root out, and counts its entities as live.
    fn add(&mut self, part: &mut Part) -> Root {
        let root = part.world.remove_one::<Root>(part.root).unwrap_or_else(|_| Root::new());
        _ = part.world.despawn(part.root);
        self.live.extend(part.entities());
        self.free = part.world.freelist().map(bits).collect();
        root
    }
}

impl Part {
    fn entities(&self) -> Vec<Entity> {
        self.world.query::<Entity>().without::<&Placeholder>().iter().collect()
    }
}

impl Campaign {
    /// Builds a level, lays its remembered state over it, and adds it to the world. If it is the only level loaded, the
    /// travellers come too, under new handles.
    ///
    /// `build` gets a world of its own, whose entities then move into `world` under the same handles. All that it
    /// spawns is marked as placed, under paths that start with the level's name.
    ///
    /// # Errors
    /// [`CampaignError::Loaded`], [`CampaignError::WorldCleared`], [`CampaignError::Build`], and any error of
    /// [`Registry::dry_run`](crate::Registry::dry_run).
    pub fn enter(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> Result<Arrival, CampaignError> {
        self.check_away(level)?;
        let root = self.prepare(world)?;
        let (mut ids, mut last_tombstone) =
            (Ids::of(world), Root::of(world).map_or(u32::MAX, |root| root.last_tombstone));
        let resting =
            self.records.iter().filter(|record| record.state == RecordState::Resting && self.loaded.is_empty());
        let (mut parts, mut paths) = (Vec::new(), Vec::new());
        for record in resting {
            let mut part = ids.scratch(None, last_tombstone);
            self.load_part(&mut part, &record.stored, true, context)?;
            let part_root = ids.add(&mut part);
            last_tombstone = part_root.last_tombstone;
            parts.push((part, part_root));
            paths.push(record.path.clone());
        }
        let mut part = ids.scratch(Some(base_of(level)), last_tombstone);
        build(&mut part.world).map_err(|cause| CampaignError::Build(level.to_owned(), cause))?;
        self.scene.mark_placed(&mut part.world);
        match self.levels.get(level) {
            Some(LevelState::Away(stored)) => self.load_part(&mut part, stored, true, context)?,
            _ => self.leave_out_the_taken(world, &mut part, level),
        }
        let newcomers = self.record_newcomers(&mut part.world, context)?;
        let (level_root, tag) = (ids.add(&mut part), Resident(frame::unique()));
        part.entities().into_iter().for_each(|entity| _ = part.world.insert_one(entity, tag));
        parts.push((part, level_root.clone()));

        // Nothing can fail from here on.
        self.settle(world);
        for (part, _) in &mut parts {
            part.entities().into_iter().for_each(|entity| allocator::put_back(world, &mut part.world, entity, entity));
        }
        allocator::set_free(world, &ids.free);
        IndexCache::forget(world);
        links::arrive(&self.registry, world, root, parts.iter().map(|(_, root)| root), context);
        self.levels.insert(level.to_owned(), LevelState::Loaded { root: Box::new(level_root), tag });
        self.loaded.push(level.to_owned());
        self.interrupted.retain(|name| name != level);
        self.records.extend(newcomers);
        let travellers = self.send_out(world, root, &paths);
        self.begin_era(world, root);
        let mut reports: Vec<Option<Report>> = parts.into_iter().map(|(part, _)| part.report).collect();
        self.finish_arrival(world, reports.iter_mut().flatten(), context);
        Ok(Arrival {
            travellers,
            report: reports.pop().flatten(),
            traveller_reports: reports.into_iter().flatten().collect(),
        })
    }

    pub(super) fn load_part(
        &self,
        part: &mut Part,
        stored: &Stored,
        runs_prefabs: bool,
        context: &Context<'_>,
    ) -> Done<()> {
        let archive = Archive::open(&stored.bytes)?;
        part.report = Some(self.registry.load_part(&mut part.world, &archive, PartLoad { runs_prefabs }, context)?);
        Ok(())
    }

    /// A level that starts afresh must not build again what has been carried out of it.
    fn leave_out_the_taken(&self, world: &World, part: &mut Part, level: &str) {
        let away = self
            .levels
            .values()
            .filter_map(|state| if let LevelState::Away(stored) = state { Some(stored) } else { None });
        // For a traveller who is out, the world knows better than the record.
        let records =
            self.records.iter().filter(|record| record.state != RecordState::Out).map(|record| &record.stored);
        let mut taken: Vec<Path> = away.chain(records).flat_map(|stored| stored.guests.iter().cloned()).collect();
        taken.extend(self.records.iter().map(|record| record.path.clone()));
        taken.extend(world.query::<&Identity>().iter().map(|identity| identity.path.clone()));
        let base = base_of(level);
        taken.retain(|path| path.ancestors().last() == Some(&base));
        let built: Vec<Entity> = taken.iter().filter_map(|path| self.scene.find(&part.world, path)).collect();
        for path in &taken {
            let parent = path.parent().and_then(|parent| self.scene.find(&part.world, parent));
            if let Some(mut parent) = parent.and_then(|parent| part.world.get::<&mut Identity>(parent).ok()) {
                parent.counters.pass(path);
            }
        }
        built.into_iter().for_each(|entity| _ = part.world.despawn(entity));
    }

    /// Returns the travellers' entities. One whose parent did not come along stands by itself.
    fn send_out(&mut self, world: &mut World, root: Entity, paths: &[Path]) -> Vec<Entity> {
        let travellers: Vec<Entity> = paths.iter().filter_map(|path| self.scene.find(world, path)).collect();
        for &traveller in &travellers {
            if self.scene.parent(world, traveller).is_none() {
                (self.registry.parents().remove)(world, traveller);
            }
        }
        let sent: AHashSet<&Path> = paths.iter().collect();
        self.records
            .iter_mut()
            .filter(|record| sent.contains(&record.path))
            .for_each(|record| record.state = RecordState::Out);
        let mut marked =
            world.query::<&Identity>().with::<&Traveller>().iter().map(|it| it.path.clone()).collect::<Vec<_>>();
        super::roster::change_party(world, root, |party| {
            marked.retain(|path| !party.contains(path));
            party.extend(marked);
        });
        travellers
    }

    fn finish_arrival<'r>(
        &self,
        world: &mut World,
        reports: impl Iterator<Item = &'r mut Report>,
        context: &Context<'_>,
    ) {
        let hooks = self.registry.hooks();
        for report in reports {
            report
                .unresolved
                .retain(|it| it.target.as_ref().is_none_or(|target| self.scene.find(world, target).is_none()));
            for entity in report.respawned.iter().map(|entry| entry.entity) {
                hooks
                    .after_revive
                    .iter()
                    .for_each(|hook| _ = world.contains(entity).then(|| hook(world, entity, context)));
            }
        }
        hooks.after_restore.iter().for_each(|hook| hook(world, context));
    }
}
