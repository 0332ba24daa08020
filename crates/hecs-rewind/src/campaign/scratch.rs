//! Builds and loads a level, or loads any other part, outside the game's world.
//!
//! A level gets a scratch world of its own, where the ordinary load applies all its rules and can fail without harm.
//! Placeholders there hold the ids that the game's world has in use, so the entities keep their handles when they move
//! in.

use ahash::AHashMap;
use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::{Archive, Moves};

use super::absent::AbsentObjects;
use super::partition::save_timeless_travellers;
use super::paths::level_prefix;
use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart, links};
use crate::allocator::{self, IdSet};
use crate::column::{bits, entity};
use crate::identity::Root;
use crate::save::{Elsewhere, IdPool, LevelCopies, LoadedPart, PartLoader};
use crate::snapshot::WorldScan;
use crate::{BoxError, Context, Error, Registry, Report, Save, Timeless};

/// Marks an entity of a scratch world that only holds the id of one in the game's world. It is also [`Timeless`], so
/// that neither `mark_placed` nor a load touches it.
struct Placeholder;

/// The generation of a *spare* handle, which a level's builder gets in place of a saved one that is in use. No saved
/// reference has it.
const SPARE_GENERATION: u32 = 1 << 30;

/// A level in its scratch world. `build_level` makes it, `lay_over` loads its part, and `finish` readies it to move in.
pub(super) struct BuiltLevel {
    pub world: World,
    root: Entity,
    /// The handles that hecs gave out while it was built, in order.
    pub built_with: Vec<u64>,
    /// The report of loading its part. There is none if the run remembers nothing of it.
    pub report: Option<Report>,
    /// What the rest of the run must do to its paths.
    pub moves: Moves,
    /// Each handle that stands in for one of the saved world, and that handle.
    pub stand_ins: Vec<(Entity, Entity)>,
}

/// The live entities of the game's world, and the pool of its other ids.
pub(super) fn ids_of(world: &mut World, last_tombstone: u32) -> (Vec<Entity>, IdPool) {
    let mut scan = WorldScan::default();
    scan.take(world);
    let mut live: Vec<u64> = scan.live().collect();
    let mut id_pool = IdPool {
        live: live.iter().copied().collect(),
        ids: scan.ids(),
        free: scan.free,
        last_tombstone,
        saved: None,
    };
    // Taking the world over will spawn a root, so the handle that that gets counts as live.
    if Root::find(world).is_none() {
        live.extend(id_pool.unused().next());
        id_pool.spend(live.last().copied().into_iter());
    }
    (live.into_iter().map(entity).collect(), id_pool)
}

/// The entities of a scratch world, without its placeholders.
pub(super) fn entities(scratch: &World) -> Vec<Entity> {
    let mut query = scratch.query::<Entity>().without::<&Placeholder>();
    query.iter().collect()
}

/// Puts the handles that a level was built with on top of the freelist, so that its objects get those again. Returns
/// each spare handle that stands in for one that is not free, with that one.
fn offer_again(id_pool: &mut IdPool, built_with: &[u64]) -> Vec<(Entity, Entity)> {
    let mut next_id = id_pool.ids as u32;
    let mut next_spare = || {
        next_id += 1;
        allocator::handle(next_id - 1, SPARE_GENERATION)
    };
    let is_alive_in_save = |handle: &u64| {
        let saved = id_pool.saved.as_ref();
        saved.is_some_and(|saved| saved.get(*handle).is_some())
    };
    let ids_of_living: IdSet = built_with
        .iter()
        .copied()
        .filter(is_alive_in_save)
        .collect();

    // In the order of spawning. The first is for the scratch world's root, which never moves in.
    let mut offered = vec![bits(next_spare())];
    let mut offered_ids = IdSet::default();
    let mut spares = Vec::new();
    for &handle in built_with {
        // If two handles have one id, that of a living object gets it.
        let has_priority = is_alive_in_save(&handle) || !ids_of_living.contains(handle);
        if has_priority && id_pool.is_free(handle) && !offered_ids.contains(handle) {
            offered_ids.insert(handle);
            offered.push(handle);
        } else {
            let spare = next_spare();
            spares.push((spare, entity(handle)));
            offered.push(bits(spare));
        }
    }
    // hecs gives out its freelist from the end.
    id_pool.free.retain(|&handle| !offered_ids.contains(handle));
    id_pool.free.extend(offered.into_iter().rev());
    id_pool.ids = next_id as usize;
    spares
}

/// A scratch world that has a placeholder under each live handle, and that will give out the pool's free ones.
fn with_placeholders(live: &[Entity], id_pool: &IdPool) -> World {
    let mut world = World::new();
    let mut types = ColumnBatchType::new();
    types.add::<Timeless>().add::<Placeholder>();
    let batch = types.into_batch(live.len() as u32);
    if let Some((mut timeless, mut placeholders)) = batch.writer().zip(batch.writer()) {
        for _ in live {
            _ = timeless.push(Timeless);
            _ = placeholders.push(Placeholder);
        }
    }
    let batch = batch.build().expect("both columns were filled");
    allocator::spawn_batch_as(&mut world, live, batch);
    allocator::set_free(&mut world, &id_pool.free);
    world
}

impl BuiltLevel {
    /// Takes the level's root out of its world, and updates the pool so that later parts avoid the level's handles.
    pub fn finish(&mut self, id_pool: &mut IdPool) -> Root {
        let root = self.world.remove_one::<Root>(self.root);
        let root = root.expect("a level has a root until it is finished");
        _ = self.world.despawn(self.root);
        id_pool.free = self.world.freelist().map(bits).collect();
        id_pool.ids = self.world.len() as usize + id_pool.free.len();
        id_pool.last_tombstone = root.last_tombstone;
        id_pool.spend(entities(&self.world).into_iter().map(bits));
        root
    }
}

impl Campaign {
    /// Runs the game's builder in a new scratch world, and marks all that it spawns as placed.
    ///
    /// `live` and `id_pool` describe the game's world. `built_with` is from the save, if the level is being resumed.
    pub(super) fn build_level(
        &self,
        level: &str,
        live: &[Entity],
        id_pool: &mut IdPool,
        built_with: Option<&[u64]>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<BuiltLevel> {
        let fail = |cause| CampaignError::Build {
            level: level.to_owned(),
            cause,
        };
        let stand_ins = built_with.map_or_else(Vec::new, |handles| offer_again(id_pool, handles));
        let mut world = with_placeholders(live, id_pool);
        let root = world.spawn((Root {
            prefix: Some(level_prefix(level)),
            last_tombstone: id_pool.last_tombstone,
            ..Root::new()
        },));
        build(&mut world).map_err(fail)?;
        world.flush();
        // Without a placeholder, the level may have taken an id that the game's world has in use.
        if !world.satisfies::<&Root>(root)
            || !live
                .iter()
                .all(|&entity| world.satisfies::<&Placeholder>(entity))
        {
            let cause =
                "it cleared the world that it was given, or despawned what it had not spawned";
            return Err(fail(cause.into()));
        }
        save_timeless_travellers(&mut world);
        self.scene.mark_placed(&mut world, level);
        Ok(BuiltLevel {
            built_with: handles_given_out(&world, id_pool, &stand_ins),
            world,
            root,
            report: None,
            moves: Moves::default(),
            stand_ins,
        })
    }

    /// Lays the level's remembered state over it, and takes out of it what exists elsewhere.
    pub(super) fn lay_over(
        &self,
        built: &mut BuiltLevel,
        level: &str,
        absent: &AbsentObjects,
        loader: &mut PartLoader<'_, '_>,
    ) -> Result<(), Error> {
        let (part, is_remembered) = match self.levels.get(level) {
            Some(LevelState::Away(part)) => (part.clone(), true),
            _ if absent.paths.is_empty() => return Ok(()),
            // Only a load takes out what exists elsewhere, so a level that remembers nothing loads an empty save.
            _ => (
                SavedPart::of(&Save::of_nothing(&self.registry), &self.limits)?,
                false,
            ),
        };
        let elsewhere = Elsewhere {
            moves: &part.moves,
            objects: &absent.objects,
            paths: &absent.paths,
            prefix: Some(&level_prefix(level)),
        };
        let loaded = loader.lay_over(&mut built.world, &part.open(&self.limits)?, elsewhere)?;
        let mut stand_ins = loaded.tombstones;
        // What the level built and no save holds, such as its camera, may refer to an object that the load has removed.
        if !loaded.report.removed.is_empty() {
            let removed = loaded.report.removed.iter();
            let gone = removed
                .map(|entry| (entry.entity, Some(entry.path.clone())))
                .collect();
            // The context is empty, since the game's resources do not refer to this world.
            stand_ins.extend(links::entomb(
                &self.registry,
                &mut built.world,
                built.root,
                gone,
                &Context::new(),
            ));
        }
        let absent_paths: Vec<_> = absent.paths.iter().map(loaded.moves.mover()).collect();
        self.reserve_paths(&built.world, &absent_paths);

        // A tombstone for a spare handle stands for what the spare one stood for.
        let spares: AHashMap<Entity, Entity> = built.stand_ins.drain(..).collect();
        let original = |(stand_in, old)| (stand_in, spares.get(&old).copied().unwrap_or(old));
        built.stand_ins = stand_ins.into_iter().map(original).collect();
        built.report = is_remembered.then_some(loaded.report);
        built.moves = loaded.moves;
        Ok(())
    }

    /// Loads a part by itself, into a scratch world that will not move into the game's.
    pub(super) fn load_part_alone(
        &self,
        part: &SavedPart,
        prefabs: Prefabs,
        context: &Context<'_>,
    ) -> Result<(World, LoadedPart), Error> {
        load_alone(
            &self.registry,
            &part.open(&self.limits)?,
            &part.moves,
            prefabs,
            context,
        )
    }
}

/// Whether the load of a part runs prefabs. Without them its objects have only their saved components.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prefabs {
    Run,
    Skip,
}

/// Loads an opened part into a new world, which has no root. The part's root is in the result.
pub(super) fn load_alone(
    registry: &Registry,
    archive: &Archive<'_>,
    moves: &[Moves],
    prefabs: Prefabs,
    context: &Context<'_>,
) -> Result<(World, LoadedPart), Error> {
    let mut world = World::new();
    let mut loader = PartLoader {
        registry,
        context,
        id_pool: IdPool::empty(),
        level_copies: &mut LevelCopies::default(),
        runs_prefabs: prefabs == Prefabs::Run,
    };
    let loaded = loader.add(&mut world, archive, moves)?;
    // The loader leaves the freelist as it happens to be, and the caller may spawn.
    allocator::set_free(&mut world, &[]);
    Ok((world, loaded))
}

/// The handles that a level's builder was given, in order, with the saved handle in place of each spare one.
///
/// hecs keeps no such list. But it gives out the pool's handles in a known order, so these are the ones up to the last
/// whose id the level has in use.
fn handles_given_out(level: &World, id_pool: &IdPool, spares: &[(Entity, Entity)]) -> Vec<u64> {
    let in_use: IdSet = entities(level).into_iter().map(bits).collect();
    // The pool's order has no end, so the number of ids bounds the search.
    let ids = level.len() as usize + level.freelist().count();
    let mut left_to_find = level.query::<()>().without::<&Placeholder>().iter().len();
    let given = id_pool.unused().take(ids).take_while(|&handle| {
        let was_given = left_to_find > 0;
        if was_given && in_use.contains(handle) {
            left_to_find -= 1;
        }
        was_given
    });
    let saved_of_spare: AHashMap<u64, u64> = spares
        .iter()
        .map(|(spare, saved)| (bits(*spare), bits(*saved)))
        .collect();
    // The first went to the root.
    given
        .skip(1)
        .map(|handle| saved_of_spare.get(&handle).copied().unwrap_or(handle))
        .collect()
}
