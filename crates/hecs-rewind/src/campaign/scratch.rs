//! Builds and loads a level outside the game's world.
//!
//! It gets a scratch world of its own, where the ordinary load applies all its rules and can fail without harm.
//! Placeholders there hold the ids that are in use, so the entities keep their handles when they move in.

use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::Moves;

use super::absent::Abroad;
use super::census::save_timeless_travellers;
use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart, base_of, links};
use crate::allocator::{self, IdSet};
use crate::column::{bits, entity};
use crate::identity::Root;
use crate::save::{Elsewhere, IdPool, PartLoader};
use crate::snapshot::WorldScan;
use crate::{BoxError, Context, Error, Report, Save, Timeless};

struct Placeholder;

/// The generation of a handle that is given to a builder in place of one that is in use. No saved reference has it.
const SPARE: u32 = 1 << 30;

/// A level that is ready to move in.
pub(super) struct BuiltLevel {
    pub world: World,
    root: Entity,
    /// The handles that hecs gave out while it was built, in order.
    pub built_with: Vec<u64>,
    /// Nothing if the run remembers nothing of it.
    pub report: Option<Report>,
    /// What the rest of the run must do to its paths.
    pub moves: Moves,
    /// Each handle that stands in for one of the saved world, and that handle.
    pub stand_ins: Vec<(Entity, Entity)>,
}

/// The live entities of the game's world, and the supply of its other ids. If it has no root, the id that it would spawn
/// next is kept for one.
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
    if Root::find(world).is_none() {
        live.extend(id_pool.unused().next());
        id_pool.spend(live.last().copied().into_iter());
    }
    (live.into_iter().map(entity).collect(), id_pool)
}

pub(super) fn entities(scratch: &World) -> Vec<Entity> {
    let mut query = scratch.query::<Entity>().without::<&Placeholder>();
    query.iter().collect()
}

/// Puts the handles that a level was built with on top of the freelist, so that its objects get those again. Returns the
/// spare ones that stand in for any that are not free.
fn offer_again(id_pool: &mut IdPool, built_with: &[u64]) -> Vec<(Entity, Entity)> {
    let (mut offered, mut is_offered, mut spares) = (Vec::new(), IdSet::default(), Vec::new());
    let mut end = id_pool.ids as u32;
    let mut spare = || {
        end += 1;
        allocator::handle(end - 1, SPARE)
    };
    // The first is for the scratch world's root.
    offered.push(bits(spare()));
    // Of two handles with one id, that of a living object comes first.
    let is_live = |handle: &u64| {
        id_pool
            .saved
            .as_ref()
            .is_some_and(|it| it.get(*handle).is_some())
    };
    let of_the_living: IdSet = built_with.iter().copied().filter(is_live).collect();
    for &handle in built_with {
        let is_its_turn = is_live(&handle) || !of_the_living.contains(handle);
        if is_its_turn && id_pool.is_free(handle) && !is_offered.contains(handle) {
            is_offered.insert(handle);
            offered.push(handle);
        } else {
            let (stand_in, _) = *spares.push_mut((spare(), entity(handle)));
            offered.push(bits(stand_in));
        }
    }
    id_pool.free.retain(|&handle| !is_offered.contains(handle));
    id_pool.free.extend(offered.into_iter().rev());
    id_pool.ids = end as usize;
    spares
}

fn with_placeholders(live: &[Entity], id_pool: &IdPool) -> World {
    let (mut world, mut types) = (World::new(), ColumnBatchType::new());
    types.add::<Timeless>().add::<Placeholder>();
    let batch = types.into_batch(live.len() as u32);
    if let Some((mut timeless, mut placeholders)) = batch.writer().zip(batch.writer()) {
        live.iter()
            .for_each(|_| _ = (timeless.push(Timeless), placeholders.push(Placeholder)));
    }
    let batch = batch.build().expect("both columns were filled");
    allocator::spawn_batch_as(&mut world, live, batch);
    allocator::set_free(&mut world, &id_pool.free);
    world
}

impl BuiltLevel {
    /// Takes its root out, and counts its entities as live.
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
    /// `live` and `id_pool` are the game's world's. `built_with` is from the save, if the level is being resumed.
    pub(super) fn build_level(
        &self,
        (live, id_pool): (&[Entity], &mut IdPool),
        level: &str,
        built_with: Option<&[u64]>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> CampaignResult<BuiltLevel> {
        let fail = |cause| CampaignError::Build {
            level: level.to_owned(),
            cause,
        };
        let stand_ins = built_with.map_or_else(Vec::new, |it| offer_again(id_pool, it));
        let mut world = with_placeholders(live, id_pool);
        let root = world.spawn((Root {
            prefix: Some(base_of(level)),
            last_tombstone: id_pool.last_tombstone,
            ..Root::new()
        },));
        build(&mut world).map_err(fail)?;
        world.flush();
        if !world.satisfies::<&Root>(root)
            || !live.iter().all(|&it| world.satisfies::<&Placeholder>(it))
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
        abroad: &Abroad,
        loader: &mut PartLoader<'_, '_>,
    ) -> Result<(), Error> {
        let (stored, is_remembered) = match self.levels.get(level) {
            Some(LevelState::Away(stored)) => (stored.clone(), true),
            _ if abroad.paths.is_empty() => return Ok(()),
            _ => (
                SavedPart::of(&Save::of_nothing(&self.registry), &self.limits)?,
                false,
            ),
        };
        let elsewhere = Elsewhere {
            moves: &stored.moves,
            objects: &abroad.objects,
            paths: &abroad.paths,
            prefix: Some(&base_of(level)),
        };
        let loaded = loader.lay_over(&mut built.world, &stored.open(&self.limits)?, elsewhere)?;
        let mut stand_ins = loaded.stand_ins;
        // What the level built and no save holds, such as its camera, may refer to an object that has moved on.
        if !loaded.report.removed.is_empty() {
            let removed = loaded.report.removed.iter();
            let gone = removed
                .map(|it| (it.entity, Some(it.path.clone())))
                .collect();
            let (world, nothing) = (&mut built.world, Context::new());
            stand_ins.extend(links::entomb(
                &self.registry,
                world,
                built.root,
                gone,
                &nothing,
            ));
        }
        let known: Vec<_> = abroad.paths.iter().map(loaded.moves.mover()).collect();
        self.reserve(&built.world, &known);

        // A tombstone for a spare handle stands for what the spare one stood for.
        let spares: ahash::AHashMap<Entity, Entity> = built.stand_ins.drain(..).collect();
        let original = |(stand_in, old)| (stand_in, spares.get(&old).copied().unwrap_or(old));
        built.stand_ins = stand_ins.into_iter().map(original).collect();
        (built.report, built.moves) = (is_remembered.then_some(loaded.report), loaded.moves);
        Ok(())
    }
}

/// The supply's handles after that of the root, up to the last whose id the level has in use.
fn handles_given_out(level: &World, id_pool: &IdPool, spares: &[(Entity, Entity)]) -> Vec<u64> {
    let in_use: IdSet = entities(level).into_iter().map(bits).collect();
    let ids = level.len() as usize + level.freelist().count();
    let mut left = level.query::<()>().without::<&Placeholder>().iter().len();
    let given = id_pool.unused().take(ids).take_while(|&handle| {
        let was_needed = left > 0;
        left -= usize::from(was_needed && in_use.contains(handle));
        was_needed
    });
    let spares: ahash::AHashMap<u64, u64> = spares
        .iter()
        .map(|(it, old)| (bits(*it), bits(*old)))
        .collect();
    given
        .skip(1)
        .map(|it| spares.get(&it).copied().unwrap_or(it))
        .collect()
}
