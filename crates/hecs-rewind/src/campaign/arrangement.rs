//! Makes a resumed run's world the very one that was saved: the same handles, freelist and query order.
//!
//! No single part can say how the whole world was laid out, so a saved run also holds an [`Arrangement`]. The world
//! comes back one part at a time. Each part takes its saved handles, which the load of the run's own save has kept
//! free. Once the last is in, the entities are put in order, and the tombstones and paths that the parts needed are
//! taken back.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::arrangement::{self, Archetype, Arrangement, Owner};

use super::partition::Partition;
use super::paths::unnamed_label;
use super::world::root_mut;
use super::{Campaign, LoadedLevel, links};
use crate::allocator::{self, ById};
use crate::column::{bits, entity};
use crate::identity::{Identity, IndexCache, LevelTag, Root};
use crate::save::IdPool;
use crate::snapshot::WorldScan;
use crate::{Context, Report, frame};

/// A resume that is under way. Loading the own save is its first step, and entering each level is another. It is given
/// up when the game does anything else with the run's levels or records.
pub(super) struct Resumption {
    pub saved: Arrangement,
    /// The name of each of `saved.levels`.
    levels: Vec<String>,
    /// The handles that were live in the saved world.
    pub live: Arc<ById>,
    /// The freelist as the last step left it. If the world's differs, the game has spawned or despawned since, and may
    /// have taken saved handles.
    free: Vec<u64>,
    /// By saved handle: the entity of each object that has come back.
    entities: AHashMap<u64, Entity>,
    /// The tombstones that were made on the way, and the handles that they stand for.
    pub stand_ins: AHashMap<Entity, Entity>,
    /// Whether an object has another handle than it had, or a patch has added or removed one.
    has_changed: bool,
}

impl Resumption {
    /// `loaded` is the manifest's list of loaded levels, under today's names.
    pub fn new(saved: Arrangement, loaded: &[String]) -> Self {
        Self {
            levels: saved
                .levels
                .iter()
                .map(|level| loaded[level.position as usize].clone())
                .collect(),
            live: Arc::new(ById::new(&saved.live().collect::<Vec<_>>())),
            saved,
            free: Vec::new(),
            entities: AHashMap::default(),
            stand_ins: AHashMap::default(),
            has_changed: false,
        }
    }

    /// Whether entering this level, in a world of these ids, carries the resume on.
    pub fn is_next_step(&self, level: &str, id_pool: &IdPool) -> bool {
        self.built_with(level).is_some() && self.free == id_pool.free
    }

    /// The handles that a level was built with, if it was loaded in the saved world.
    pub fn built_with(&self, level: &str) -> Option<&[u64]> {
        let at = self.levels.iter().position(|name| name == level)?;
        Some(&self.saved.levels[at].built_with)
    }

    /// Notes which entity each object of a loaded part has become, and whether the part differs from what was saved.
    pub fn note_loaded(&mut self, report: &Report) {
        let saved_handles: AHashMap<Entity, Entity> = report
            .moved
            .iter()
            .map(|&(saved, now)| (now, saved))
            .collect();
        for entry in report.matched.iter().chain(&report.respawned) {
            let saved = saved_handles.get(&entry.entity).unwrap_or(&entry.entity);
            self.entities.insert(bits(*saved), entry.entity);
        }
        self.has_changed |=
            !(report.moved.is_empty() && report.added.is_empty() && report.retired.is_empty());
    }

    /// Whether the world has just the entities that were saved, under the same handles.
    fn is_exact(&self, world: &World) -> bool {
        !self.has_changed
            && self
                .saved
                .live()
                .all(|handle| world.contains(entity(handle)))
            && self.saved.live().count() == world.len() as usize
    }
}

impl Campaign {
    /// Describes the world's layout, for a save. `listed` is the manifest's list of loaded levels, of which all are in
    /// the world.
    pub(super) fn arrangement(
        &self,
        world: &mut World,
        partition: &Partition,
        listed: &[String],
    ) -> Arrangement {
        let levels: Vec<_> = self
            .loaded
            .iter()
            .filter_map(|name| Some((name, self.loaded_level(name).ok()?)))
            .collect();
        // A tag's number means nothing in another process, so a level goes by its position.
        let owner = |tag: LevelTag| match levels.iter().position(|(_, level)| level.tag == tag) {
            Some(at) => Owner::Level(at as u32),
            None if tag == LevelTag::OF_THE_RUN => Owner::Run,
            None => Owner::Left,
        };
        let mut scan = WorldScan::default();
        scan.take(world);
        let archetypes = world.archetypes().enumerate().map(|(at, archetype)| {
            let tags = archetype.get::<&LevelTag>();
            let ranges = tags.iter().flat_map(|tags| tags.chunk_by(|a, b| a == b));
            Archetype {
                handles: scan.of(at).to_vec(),
                owners: ranges
                    .map(|range| (owner(range[0]), range.len() as u32))
                    .collect(),
                types: self.type_names_if_empty(archetype).unwrap_or_default(),
            }
        });
        let levels = levels.iter().map(|(name, level)| arrangement::Level {
            position: listed
                .iter()
                .position(|listed| listed == *name)
                .unwrap_or(0) as u32,
            built_with: self.handles_to_build_with(world, partition, level),
        });
        let root = Root::of(world).expect("the run has taken the world over");
        Arrangement {
            archetypes: archetypes.collect(),
            levels: levels.collect(),
            free: scan.free,
            unnamed: partition.unnamed().map(bits).collect(),
            next_unnamed: root.counters.next(&unnamed_label()),
            last_tombstone: root.last_tombstone,
        }
    }

    /// The sorted names of an empty archetype's types, if the game has declared them all. No entity will bring such an
    /// archetype back, yet its place decides the order of queries once it is used again.
    fn type_names_if_empty(&self, archetype: &hecs::Archetype) -> Option<Vec<String>> {
        if !archetype.is_empty() {
            return None;
        }
        let mut names = Vec::new();
        for id in archetype.component_types() {
            let at = self.registry.position(id)?;
            names.push(self.registry.declared()[at].name.clone());
        }
        names.sort_unstable();
        Some(names)
    }

    /// The handles that a resume must give a level's builder. They are those that it was built with, but today's for
    /// each object that has left it and come back under another.
    fn handles_to_build_with(
        &self,
        world: &World,
        partition: &Partition,
        level: &LoadedLevel,
    ) -> Vec<u64> {
        let baseline = &level.scene_level(&self.registry).baseline;
        let mut query = world.query::<(Entity, &Identity)>();
        let returned = query.iter().filter_map(|(entity, identity)| {
            let slot = *baseline.slots.get(&identity.path.key())?;
            let as_built = baseline.objects.handles[slot as usize];
            (as_built != bits(entity) && partition.belongs_to(entity, level))
                .then_some((as_built, bits(entity)))
        });
        let returned: AHashMap<u64, u64> = returned.collect();
        level
            .built_with
            .iter()
            .map(|handle| *returned.get(handle).unwrap_or(handle))
            .collect()
    }

    /// Ends a step of the resumption, if there is one. After the last step it puts the world in its saved order, and
    /// returns whether it is exactly the one that was saved.
    pub(super) fn end_resumption_step(
        &mut self,
        world: &mut World,
        root: Entity,
        context: &Context<'_>,
    ) -> Option<bool> {
        world.flush();
        self.resumption.as_mut()?.free = world.freelist().map(bits).collect();
        let mut resumption = self.resumption.take_if(|_| self.to_resume.is_empty())?;

        let is_exact = resumption.is_exact(world);
        // No report lists the root or the entities that are not saved. Only in an exact world are the latter known to
        // have their saved handles.
        let unlisted = resumption
            .saved
            .live()
            .filter(|&handle| is_exact || handle == bits(root));
        resumption
            .entities
            .extend(unlisted.map(|handle| (handle, entity(handle))));
        self.tag_as_saved(world, &resumption);
        if is_exact {
            self.take_back_stand_ins(world, root, &resumption, context);
            take_back_unnamed_paths(world, root, &resumption.saved);
            resumption.free.clone_from(&resumption.saved.free);
        }
        // This comes last, since adding or removing a component moves an entity to another archetype.
        self.put_in_order(world, &resumption);
        // The active level was entered last, whatever its place had been.
        self.loaded
            .sort_by_key(|name| resumption.levels.iter().position(|saved| saved == name));
        self.begin_era(world, root);
        Some(is_exact)
    }

    /// Gives each entity the tag that it had, or none. Entering a level tags all its objects, and a tag is a component,
    /// so it decides the entity's archetype.
    fn tag_as_saved(&self, world: &mut World, resumption: &Resumption) {
        // Like the tag of a level that has been left, it matches no loaded level.
        let stale = LevelTag(frame::unique());
        let tag_of = |owner| match owner {
            Owner::Level(at) => resumption
                .levels
                .get(at as usize)
                .and_then(|name| self.tag(name).ok())
                .unwrap_or(stale),
            Owner::Run => LevelTag::OF_THE_RUN,
            Owner::Left => stale,
        };
        for archetype in &resumption.saved.archetypes {
            let ranges = archetype.owners.iter();
            let mut tags =
                ranges.flat_map(|&(owner, len)| std::iter::repeat_n(tag_of(owner), len as usize));
            for handle in &archetype.handles {
                // An entity that has not come back still uses up its row's tag.
                let tag = tags.next();
                let Some(&entity) = resumption.entities.get(handle) else {
                    continue;
                };
                match tag {
                    Some(tag) => _ = world.insert_one(entity, tag),
                    None => _ = world.remove_one::<LevelTag>(entity),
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
        // A provider that gave no data may still hold a newer tombstone, whose id must not be given out again.
        if saw_all {
            root.last_tombstone = last;
        }
    }

    /// Puts archetypes and rows in their saved order. It moves everything to a new world, since hecs orders archetypes
    /// by their age and never gives up an id.
    fn put_in_order(&self, world: &mut World, resumption: &Resumption) {
        let declared = self.registry.declared().iter();
        let types: AHashMap<&str, _> = declared
            .map(|declared| (&*declared.name, declared.info))
            .collect();
        let mut old = std::mem::take(world);
        for archetype in &resumption.saved.archetypes {
            // An empty archetype is made by spawning a batch of no rows, if this build still has all its types.
            let infos: Option<Vec<_>> = archetype
                .types
                .iter()
                .map(|name| types.get(&**name))
                .collect();
            if let Some(infos) = infos.filter(|infos| !infos.is_empty()) {
                let mut batch = ColumnBatchType::new();
                for info in infos {
                    batch.add_dynamic(*info);
                }
                world.spawn_column_batch(batch.into_batch(0).build().expect("it has no rows"));
            }
            for handle in &archetype.handles {
                if let Some(&entity) = resumption.entities.get(handle)
                    && old.contains(entity)
                {
                    allocator::put_back(world, &mut old, entity, entity);
                }
            }
        }
        // What has no saved place, such as a patch's new objects, goes last.
        let others: Vec<Entity> = old.query_mut::<Entity>().into_iter().collect();
        for entity in others {
            allocator::put_back(world, &mut old, entity, entity);
        }
        allocator::set_free(world, &resumption.free);
        IndexCache::forget(world);
    }
}

/// Removes the identities that unnamed entities had only in the save, where they linked its parts.
fn take_back_unnamed_paths(world: &mut World, root: Entity, saved: &Arrangement) {
    for &handle in &saved.unnamed {
        _ = world.remove_one::<Identity>(entity(handle));
    }
    root_mut(world, root)
        .counters
        .set(&unnamed_label(), saved.next_unnamed);
}
