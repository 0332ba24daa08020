//! Makes a resumed run's world the very one that was saved: the same handles, freelist and query order.
//!
//! The world comes back one part at a time. Each part takes its saved handles, which the load of the run has kept free.
//! Once the last is in, the entities are put in order, and what the parts needed on the way is undone.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::arrangement::{self, Archetype, Arrangement, Owner};

use super::census::{Census, unnamed};
use super::world::root_mut;
use super::{Campaign, LoadedLevel, links};
use crate::allocator::{self, ById};
use crate::column::{bits, entity};
use crate::identity::{Identity, IndexCache, LevelTag, Root};
use crate::save::IdPool;
use crate::scene::Level;
use crate::snapshot::WorldScan;
use crate::{Context, Report, frame};

/// A resumption that is under way. It is given up when the game does anything else with the run's levels or records.
pub(super) struct Resumption {
    pub saved: Arrangement,
    /// The names of its levels, in its order.
    levels: Vec<String>,
    pub live: Arc<ById>,
    /// The freelist as the last step left it. If the game has spawned or despawned since, it holds some of the handles.
    free: Vec<u64>,
    /// By saved handle: the entity of each object that has come back.
    now: AHashMap<u64, Entity>,
    /// The tombstones that were made on the way, and the handles that they stand for.
    pub stand_ins: AHashMap<Entity, Entity>,
    /// Whether an object has another handle than it had, or a patch has added or removed one.
    has_changed: bool,
}

impl Resumption {
    /// `loaded` is the manifest's list.
    pub fn new(saved: Arrangement, loaded: &[String]) -> Self {
        Self {
            levels: saved
                .levels
                .iter()
                .map(|it| loaded[it.position as usize].clone())
                .collect(),
            live: Arc::new(ById::new(&saved.live().collect::<Vec<_>>())),
            saved,
            free: Vec::new(),
            now: AHashMap::default(),
            stand_ins: AHashMap::default(),
            has_changed: false,
        }
    }

    /// Whether entering this level, in a world of these ids, is its next step.
    pub fn goes_on(&self, level: &str, id_pool: &IdPool) -> bool {
        self.built_with(level).is_some() && self.free == id_pool.free
    }

    pub fn built_with(&self, level: &str) -> Option<&[u64]> {
        let at = self.levels.iter().position(|name| name == level)?;
        Some(&self.saved.levels[at].built_with)
    }

    pub fn note(&mut self, report: &Report) {
        let saved: AHashMap<Entity, Entity> = report
            .moved
            .iter()
            .map(|&(then, now)| (now, then))
            .collect();
        let objects = report
            .matched
            .iter()
            .chain(&report.respawned)
            .map(|it| it.entity);
        self.now
            .extend(objects.map(|now| (bits(*saved.get(&now).unwrap_or(&now)), now)));
        self.has_changed |=
            !(report.moved.is_empty() && report.added.is_empty() && report.retired.is_empty());
    }
}

impl Campaign {
    /// `listed` is the manifest's list of loaded levels, of which all are in the world.
    pub(super) fn arrangement(
        &self,
        world: &mut World,
        census: &Census,
        listed: &[String],
    ) -> Arrangement {
        let levels: Vec<_> = self
            .loaded
            .iter()
            .filter_map(|it| Some((it, self.loaded_level(it).ok()?)))
            .collect();
        let owner = |tag: LevelTag| match levels.iter().position(|(_, it)| it.tag == tag) {
            Some(at) => Owner::Level(at as u32),
            None if tag == LevelTag::OF_THE_RUN => Owner::Run,
            None => Owner::Left,
        };
        let mut scan = WorldScan::default();
        scan.take(world);
        let archetypes = world.archetypes().enumerate().map(|(at, archetype)| {
            let tags = archetype.get::<&LevelTag>();
            let runs = tags.iter().flat_map(|tags| tags.chunk_by(|a, b| a == b));
            let types = archetype.component_types().filter(|_| archetype.is_empty());
            let name = |id| {
                Some(
                    self.registry.declared()[self.registry.position(id)?]
                        .name
                        .clone(),
                )
            };
            let mut types: Vec<String> = types.map(name).collect::<Option<_>>().unwrap_or_default();
            types.sort_unstable();
            Archetype {
                handles: scan.of(at).to_vec(),
                owners: runs.map(|run| (owner(run[0]), run.len() as u32)).collect(),
                types,
            }
        });
        let levels = levels.iter().map(|(name, level)| arrangement::Level {
            position: listed.iter().position(|it| it == *name).unwrap_or(0) as u32,
            built_with: self.handles_to_build_with(world, census, level),
        });
        let root = Root::of(world).expect("the run has taken the world over");
        Arrangement {
            archetypes: archetypes.collect(),
            levels: levels.collect(),
            free: scan.free,
            unnamed: census.unnamed().map(bits).collect(),
            next_unnamed: root.counters.next(&unnamed()),
            last_tombstone: root.last_tombstone,
        }
    }

    /// Those that the level was built with, but today's for each object that has left it and come back under another.
    fn handles_to_build_with(
        &self,
        world: &World,
        census: &Census,
        level: &LoadedLevel,
    ) -> Vec<u64> {
        let baseline = &Level::of(&self.registry, Some(&level.root)).baseline;
        let mut query = world.query::<(Entity, &Identity)>();
        let changed = query.iter().filter_map(|(entity, identity)| {
            let slot = *baseline.slots.get(&identity.path.key())?;
            let as_built = baseline.objects.handles[slot as usize];
            (as_built != bits(entity) && census.is_in(entity, level))
                .then_some((as_built, bits(entity)))
        });
        let changed: AHashMap<u64, u64> = changed.collect();
        level
            .built_with
            .iter()
            .map(|it| *changed.get(it).unwrap_or(it))
            .collect()
    }

    /// Ends a step of a resumption. After the last it returns whether the world is exactly the one that was saved.
    pub(super) fn go_on_resuming(
        &mut self,
        world: &mut World,
        root: Entity,
        context: &Context<'_>,
    ) -> Option<bool> {
        world.flush();
        self.resumption.as_mut()?.free = world.freelist().map(bits).collect();
        let mut resumption = self.resumption.take_if(|_| self.to_resume.is_empty())?;
        let saved = &resumption.saved;
        let is_exact = !resumption.has_changed
            && saved.live().all(|it| world.contains(entity(it)))
            && saved.live().count() == world.len() as usize;
        // No report lists the root or the entities that are not saved.
        let unlisted = resumption
            .saved
            .live()
            .filter(|&it| is_exact || it == bits(root));
        resumption.now.extend(unlisted.map(|it| (it, entity(it))));
        self.assign_as_saved(world, &resumption);
        if is_exact {
            self.take_back_stand_ins(world, root, &resumption, context);
            let saved = &resumption.saved;
            saved
                .unnamed
                .iter()
                .for_each(|&it| _ = world.remove_one::<Identity>(entity(it)));
            root_mut(world, root)
                .counters
                .set(&unnamed(), saved.next_unnamed);
            resumption.free.clone_from(&resumption.saved.free);
        }
        self.put_in_order(world, &resumption);
        self.loaded
            .sort_by_key(|name| resumption.levels.iter().position(|it| it == name));
        self.begin_era(world, root);
        Some(is_exact)
    }

    fn assign_as_saved(&self, world: &mut World, resumption: &Resumption) {
        let left = LevelTag(frame::unique());
        let tag = |owner| match owner {
            Owner::Level(at) => resumption
                .levels
                .get(at as usize)
                .and_then(|it| self.tag(it).ok())
                .unwrap_or(left),
            Owner::Run => LevelTag::OF_THE_RUN,
            Owner::Left => left,
        };
        for archetype in &resumption.saved.archetypes {
            let runs = archetype.owners.iter();
            let mut tags =
                runs.flat_map(|&(owner, len)| std::iter::repeat_n(tag(owner), len as usize));
            for entity in archetype.handles.iter().map(|it| resumption.now.get(it)) {
                match (entity, tags.next()) {
                    (None, _) => {}
                    (Some(&entity), Some(tag)) => _ = world.insert_one(entity, tag),
                    (Some(&entity), None) => _ = world.remove_one::<LevelTag>(entity),
                }
            }
        }
    }

    /// Gives each dead reference the handle that it had. That is safe only in the very world that was saved.
    fn take_back_stand_ins(
        &self,
        world: &mut World,
        root: Entity,
        resumption: &Resumption,
        context: &Context<'_>,
    ) {
        let mut last = resumption.saved.last_tombstone;
        let original = |held| resumption.stand_ins.get(&held).copied().unwrap_or(held);
        let saw_all = links::map_all(&self.registry, world, context, &mut |held| {
            if links::is_tombstone(original(held)) {
                last = last.min(original(held).id());
            }
            original(held)
        });
        let remembered = links::remembered(world)
            .into_iter()
            .map(|(held, path)| (original(held), path));
        let remembered: BTreeMap<_, _> = remembered
            .filter(|(held, _)| !world.contains(*held))
            .collect();
        let root = root_mut(world, root);
        root.remembered = Some(Arc::new(remembered));
        if saw_all {
            root.last_tombstone = last;
        }
    }

    /// Moves everything to a new world, since hecs orders archetypes by their age and never gives up an id.
    fn put_in_order(&self, world: &mut World, resumption: &Resumption) {
        let declared = self.registry.declared().iter();
        let types: AHashMap<&str, _> = declared.map(|it| (&*it.name, it.info)).collect();
        let mut old = std::mem::take(world);
        for archetype in &resumption.saved.archetypes {
            let infos: Option<Vec<_>> = archetype.types.iter().map(|it| types.get(&**it)).collect();
            if let Some(infos) = infos.filter(|it| !it.is_empty()) {
                let mut batch = ColumnBatchType::new();
                infos
                    .into_iter()
                    .for_each(|info| _ = batch.add_dynamic(*info));
                world.spawn_column_batch(batch.into_batch(0).build().expect("it has no rows"));
            }
            for &entity in archetype
                .handles
                .iter()
                .filter_map(|it| resumption.now.get(it))
            {
                if old.contains(entity) {
                    allocator::put_back(world, &mut old, entity, entity);
                }
            }
        }
        let others: Vec<Entity> = old.query_mut::<Entity>().into_iter().collect();
        others
            .into_iter()
            .for_each(|it| allocator::put_back(world, &mut old, it, it));
        allocator::set_free(world, &resumption.free);
        IndexCache::forget(world);
    }
}
