//! Shows a save's earlier frames in the world that the save has been loaded into, so that a timeline can record them.
//!
//! Only the game's own world has its level's unregistered components, and so the archetypes that each frame had. But
//! the world must end as it began. So an entity that no load could make again is set aside in a scratch world while the
//! frames lack it.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::replay::Reader;

use super::Mode;
use super::bind::{LastShown, ShownEntities};
use crate::allocator::{self, IdSet};
use crate::column::bits;
use crate::identity::{Identity, IndexCache, Root};
use crate::snapshot::interrupted;
use crate::{Archive, Context, Error, Registry, Report, Scene};

/// Takes a world through the frames of a history. A timeline calls [`show`](Self::show) for each and records the result,
/// and then calls [`bring_back`](Self::bring_back).
pub(crate) struct HistoryLoader {
    registry: Registry,
    frames: Reader,
    last_shown: LastShown,
    /// The entities that must be there afterwards, and have not been set aside so far.
    protected: AHashSet<Entity>,
    aside: SetAside,
    /// Whether the present has its saved handles. References from outside then hold again at the end, and are left alone.
    has_saved_handles: bool,
    /// Whether the scene's root, if the world has one, has only come with one of the frames.
    owns_root: bool,
}

/// What the caller knows of the world that the save has just been loaded into.
pub(crate) struct HistoryStart {
    /// These entities survive the frames that lack them.
    pub protected: AHashSet<Entity>,
    pub has_saved_handles: bool,
    /// Whether the world had a scene before the save was loaded.
    pub had_root: bool,
}

/// The protected entities that some frame lacked.
#[derive(Default)]
struct SetAside {
    scratch: World,
    /// For each: its own handle, and its handle in `scratch`.
    handles: Vec<(Entity, Entity)>,
}

impl HistoryLoader {
    /// The epoch of the frame last shown, by which the timeline sees where the recorded world was cleared or loaded.
    pub fn epoch(&self) -> u64 {
        self.last_shown.epoch
    }

    /// Starts on a world that the save has just been loaded into. It fails if the last frame, which is the way back,
    /// could not be shown.
    pub fn begin(
        registry: &Registry,
        mut frames: Reader,
        world: &World,
        start: HistoryStart,
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        let HistoryStart {
            protected,
            has_saved_handles,
            had_root,
        } = start;
        let (last, epoch) = frames.frame(frames.frames() - 1)?;
        let shown = if has_saved_handles {
            ShownEntities::as_saved(&last)
        } else {
            ShownEntities::default()
        };
        let last = Archive::new(last);
        registry.check_fit(world, &last)?;
        // This is a trial, and its result is dropped.
        registry.prepare(world, &last, Mode::Frame(Some(&shown)), context)?;
        drop(last);
        Ok(Self {
            registry: registry.clone(),
            frames,
            last_shown: LastShown::new(shown, epoch),
            protected,
            aside: SetAside::default(),
            has_saved_handles,
            owns_root: !had_root,
        })
    }

    /// How many frames there are. The last is the save's own.
    pub fn frames(&self) -> usize {
        self.frames.frames()
    }

    /// Loads a frame as a replay would, but sets the protected entities aside where that would despawn them.
    pub fn show(
        &mut self,
        world: &mut World,
        frame: usize,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let (archive, epoch) = self.frames.frame(frame)?;
        let archive = Archive::new(archive);
        self.registry.check_fit(world, &archive)?;
        world.flush();
        // A load keeps a root that it finds. In a frame that had none, it would take the handle of another entity.
        let kinds = &archive.0.index().kinds;
        let frame_has_root = kinds.iter().any(|kind| *kind == Kind::Root);
        if self.owns_root
            && !frame_has_root
            && let Some(root) = Root::find(world)
        {
            _ = world.despawn(root);
        }

        let mode = Mode::Frame(self.last_shown.entities_in(epoch));
        let mut prepared = self.registry.prepare(world, &archive, mode, context)?;
        let mut needs_new_plan = false;
        for &entity in &prepared.commit.plan.remove {
            if self.protected.remove(&entity) {
                self.aside.take_out(world, entity);
                needs_new_plan = true;
            }
        }
        // The plan was made for a world that still had those entities.
        if needs_new_plan {
            prepared = self.registry.prepare(world, &archive, mode, context)?;
        }
        if self.has_saved_handles {
            prepared.commit.leave_references();
        }
        let (report, binding) = prepared.restore(&self.registry, world, context);
        self.last_shown = LastShown::new(ShownEntities::new(binding), epoch);
        Ok(report)
    }

    /// Puts each entity that was set aside in the place of whichever has its id or its path now. A load must follow, to
    /// give it its values.
    pub fn bring_back(&mut self, world: &mut World, context: &Context<'_>) {
        let mut aside = std::mem::take(&mut self.aside);
        if aside.handles.is_empty() {
            return;
        }
        // The frames may have respawned the same objects, or given their ids to others.
        let in_the_way = aside.in_the_way(&self.registry, world);
        for hook in &self.registry.hooks().before_remove {
            for &entity in &in_the_way {
                hook(world, entity, context);
            }
        }
        interrupted::despawn(world, &in_the_way);
        aside.put_back(world);
        // Entities have come and gone behind the back of the scene's index.
        IndexCache::forget(world);
    }
}

impl SetAside {
    fn take_out(&mut self, world: &mut World, entity: Entity) {
        let in_scratch = allocator::take_out(world, &mut self.scratch, entity);
        self.handles.push((entity, in_scratch));
    }

    /// The entities of `world` that have the path or the id of one that is set aside, each once.
    fn in_the_way(&mut self, registry: &Registry, world: &World) -> Vec<Entity> {
        let ids: IdSet = self.handles.iter().map(|(own, _)| bits(*own)).collect();
        let scene = Scene::new(registry);
        let identities = self.scratch.query_mut::<&Identity>().into_iter();
        let same_path = identities.filter_map(|identity| scene.find(world, &identity.path));
        let entities = world.iter().map(|it| it.entity());
        let same_id = entities.filter(|entity| ids.contains(bits(*entity)));
        let mut found: Vec<Entity> = same_path.chain(same_id).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Moves them all back under their own handles, whose ids must be free.
    fn put_back(mut self, world: &mut World) {
        // Spawning under a chosen handle overwrites the freelist, so it is read first and rebuilt afterwards.
        let free: Vec<u64> = world.freelist().map(bits).collect();
        let id_count = world.len() as usize + world.freelist().len();
        for (own, in_scratch) in self.handles {
            allocator::put_back(world, &mut self.scratch, in_scratch, own);
        }
        let live: IdSet = world.iter().map(|it| bits(it.entity())).collect();
        let id_count = id_count.max(live.end());
        let free = allocator::complete_freelist(&free, &live, id_count, std::iter::empty());
        allocator::set_free(world, &free);
    }
}
