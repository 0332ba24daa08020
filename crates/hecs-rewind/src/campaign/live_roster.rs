//! The roster and the active level, while a level is loaded.
//!
//! Travellers join and die during play, and a seek must undo that. So this state is not in the `Campaign`. It lives on
//! the world's root, as the scene's [`Observer`], and is recorded with it.

use std::any::Any;
use std::sync::{Arc, Weak};

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::{Path, PathKey};
use rpds::RedBlackTreeMapSync;
use xxhash_rust::xxh3::xxh3_64;

use super::Traveller;
use crate::allocator;
use crate::column::AnyColumn;
use crate::identity::{Identity, LevelTag, Observer, Root};
use crate::{Registry, Scene};

/// The members and the active level. Entering the first level makes it from the records, and leaving the last turns it
/// back into records.
#[derive(Clone)]
pub(super) struct LiveRoster {
    registry: Registry,
    /// The level that gets new objects.
    pub active: LevelTag,
    /// The members. One is alive if the world has a traveller of its path. The map is persistent, so that a frame in
    /// which one joins or dies does not keep a copy of all.
    entries: RedBlackTreeMapSync<PathKey, RosterEntry>,
    /// The `join_order` of the next member.
    next_join_order: u64,
    /// The memory that the latest updates have taken, which history must count for the frame that has them.
    new_bytes: usize,
    /// Whether a frame has counted `new_bytes`, so that the next update starts them from 0.
    is_counted: bool,
    /// Set by [`Campaign::record`](super::Campaign::record), and dropped by any update that would outdate it.
    saved_run: Option<SavedRun>,
}

/// The whole run as bytes, for a flight recorder to store with each frame.
#[derive(Clone)]
struct SavedRun {
    bytes: Arc<[u8]>,
    /// The campaign's `revision` when it was saved. Once that is replaced, the bytes are out of date.
    revision: Weak<()>,
    /// The [`hash_of_living`] at that time. A plain despawn of a traveller shows in nothing else.
    living: u64,
}

/// A hash of the handles of the travellers that are alive, whatever their order.
fn hash_of_living(world: &World) -> u64 {
    let mut travellers = world.query::<Entity>().with::<&Traveller>();
    travellers
        .iter()
        .map(|traveller| xxh3_64(&traveller.to_bits().get().to_le_bytes()))
        .fold(0, u64::wrapping_add)
}

/// One member of the [`LiveRoster`], living or dead.
#[derive(Clone)]
pub(super) struct RosterEntry {
    pub path: Path,
    /// What its record will be made of if it dies. A member who was dead before the first level was entered has none,
    /// and has a record in the campaign.
    pub last_state: Option<LastState>,
    /// Ascending in the order of joining.
    join_order: u64,
}

/// A copy of one entity's saved components: the position of each in the registry, and a column of one row.
pub(super) type LastState = Arc<[(usize, Box<dyn AnyColumn>)]>;

impl LiveRoster {
    pub fn new(registry: &Registry, active: LevelTag) -> Self {
        Self {
            registry: registry.clone(),
            active,
            entries: RedBlackTreeMapSync::default(),
            next_join_order: 0,
            new_bytes: 0,
            is_counted: false,
            saved_run: None,
        }
    }

    /// The world has one while a campaign has a level loaded in it.
    pub fn of(world: &World) -> Option<Arc<Self>> {
        let observer: Arc<dyn Any + Send + Sync> = <dyn Observer>::of(world)?;
        observer.downcast().ok()
    }

    /// The tag that an untagged object counts as having: the active level's, or with none the run's.
    pub fn active_tag(world: &World) -> LevelTag {
        Self::of(world).map_or(LevelTag::OF_THE_RUN, |roster| roster.active)
    }

    /// Makes this the world's roster.
    pub fn put_into(self, world: &mut World) {
        if let Some(root) = world.query_mut::<&mut Root>().into_iter().next() {
            root.observer = Some(Arc::new(self));
        }
    }

    /// Edits the members or the active level, which outdates the saved run. It does nothing if the world has no roster.
    pub fn update(world: &mut World, edit: impl FnOnce(&mut Self)) {
        Self::replace(world, |roster| {
            roster.saved_run = None;
            edit(roster);
        });
    }

    /// Whether the world has a saved run that is up to date.
    pub fn has_saved_run(scene: &Scene, world: &mut World) -> bool {
        // A traveller that has joined by its marker alone, or has been despawned, shows only now.
        scene.assign_paths(world);
        Self::of(world).is_some_and(|roster| roster.saved_run().is_some())
    }

    /// Keeps a save of the whole run, made at this revision of the campaign, for the frames from now on.
    pub fn keep_saved_run(world: &mut World, bytes: Arc<[u8]>, revision: &Arc<()>) {
        let living = hash_of_living(world);
        Self::replace(world, |roster| {
            roster.new_bytes += bytes.len();
            roster.saved_run = Some(SavedRun {
                bytes,
                revision: Arc::downgrade(revision),
                living,
            });
        });
    }

    /// Drops the saved run, so that the next `Campaign::record` makes a new one.
    pub fn forget_saved_run(world: &mut World) {
        // An update puts a new copy on the root, which the next frame would have to record.
        if Self::of(world).is_some_and(|roster| roster.saved_run.is_some()) {
            Self::update(world, |_| ());
        }
    }

    /// Puts an edited copy on the root. Earlier frames keep the original.
    fn replace(world: &mut World, edit: impl FnOnce(&mut Self)) {
        if let Some(mut roster) = Self::of(world).map(Arc::unwrap_or_clone) {
            if std::mem::take(&mut roster.is_counted) {
                roster.new_bytes = 0;
            }
            edit(&mut roster);
            roster.put_into(world);
        }
    }

    pub fn entry(&self, path: &Path) -> Option<&RosterEntry> {
        self.entries.get(&path.key())
    }

    /// In the order of joining.
    pub fn entries(&self) -> Vec<&RosterEntry> {
        let mut entries: Vec<&RosterEntry> = self.entries.values().collect();
        entries.sort_by_key(|entry| entry.join_order);
        entries
    }

    /// Adds a member, or gives one a newer state.
    pub fn set(&mut self, path: Path, last_state: Option<LastState>) {
        let join_order = self
            .entry(&path)
            .map_or(self.next_join_order, |entry| entry.join_order);
        self.next_join_order = self.next_join_order.max(join_order + 1);
        self.count_edit(last_state.as_ref());
        self.entries.insert_mut(
            path.key(),
            RosterEntry {
                path,
                last_state,
                join_order,
            },
        );
    }

    pub fn remove(&mut self, path: &Path) {
        self.count_edit(None);
        self.entries.remove_mut(&path.key());
    }

    /// Gives each member a new path, and keeps their order.
    pub fn move_paths(&mut self, mut new_path: impl FnMut(&Path) -> Path) {
        let entries: Vec<RosterEntry> = self.entries().into_iter().cloned().collect();
        self.entries = RedBlackTreeMapSync::default();
        for entry in entries {
            self.set(new_path(&entry.path), entry.last_state);
        }
    }

    /// Adds to `new_bytes` an estimate for one edit of the map, which stores this state.
    fn count_edit(&mut self, state: Option<&LastState>) {
        const NODE_BYTES: usize = 64;
        // An edit copies the nodes on the way to one entry, and a few more to balance the tree.
        let nodes = self.entries.size().max(1).ilog2() as usize + 4;
        let components = state.into_iter().flat_map(|state| state.iter());
        let state_bytes: usize = components
            .map(|component| {
                let (_, row) = component;
                size_of_val(component) + size_of_val(&**row) + row.bytes()
            })
            .sum();
        self.new_bytes += nodes * NODE_BYTES + size_of::<RosterEntry>() + state_bytes;
    }

    /// Copies an entity's saved components.
    fn state_of(&self, entity: EntityRef<'_>) -> LastState {
        // The copy will be read in another world, where its handles could mean other entities. So each gets a
        // tombstone.
        let mut tombstones = AHashMap::new();
        let mut last_tombstone = u32::MAX;
        let components = entity
            .component_types()
            .filter_map(|id| self.registry.component_of(id));
        let rows = components
            .filter(|(_, component)| component.storage.codec.is_some())
            .filter_map(|(at, component)| {
                let mut row = component.access.capture(entity)?;
                row.map_entities(&mut |_, target| match target {
                    Entity::DANGLING => target,
                    _ => *tombstones
                        .entry(target)
                        .or_insert_with(|| allocator::next_tombstone(&mut last_tombstone)),
                });
                Some((at, row))
            });
        rows.collect()
    }
}

impl Observer for LiveRoster {
    /// Puts on the roster those that are travellers, and keeps their state in case they die.
    fn see(&self, world: &mut World, objects: &[Entity]) {
        let entities = objects
            .iter()
            .filter_map(|&object| world.entity(object).ok());
        let travellers = entities
            .filter(|entity| entity.has::<Traveller>())
            .filter_map(|traveller| {
                let path = traveller.get::<&Identity>()?.path.clone();
                Some((path, self.state_of(traveller)))
            });
        let travellers: Vec<(Path, LastState)> = travellers.collect();
        if !travellers.is_empty() {
            Self::update(world, |roster| {
                for (path, state) in travellers {
                    roster.set(path, Some(state));
                }
            });
        }
    }

    /// Takes in each traveller that has joined by its marker alone, and keeps the state of each that has just arrived.
    /// It also drops the saved run if a traveller has come or gone without the scene's knowledge.
    fn after_paths_assigned(&self, world: &mut World) {
        if let Some(saved) = &self.saved_run
            && saved.living != hash_of_living(world)
        {
            Self::forget_saved_run(world);
        }

        let is_new = |path| {
            self.entry(path)
                .is_none_or(|entry| entry.last_state.is_none())
        };
        let travellers = world
            .query_mut::<(Entity, &Identity)>()
            .with::<&Traveller>();
        let new = travellers
            .into_iter()
            .filter(|(_, identity)| is_new(&identity.path));
        let new: Vec<Entity> = new.map(|(entity, _)| entity).collect();
        self.see(world, &new);

        // The bytes of an update must count for one frame, and not for each later one in which the root differs. So
        // this call marks them as counted, and the next one clears them.
        if self.new_bytes > 0 || !new.is_empty() {
            Self::replace(world, |roster| roster.is_counted = true);
        }
    }

    fn saved_run(&self) -> Option<Arc<[u8]>> {
        let saved = self.saved_run.as_ref()?;
        (saved.revision.strong_count() > 0).then(|| saved.bytes.clone())
    }

    fn unshared_bytes(&self) -> usize {
        size_of::<Self>() + self.new_bytes
    }
}
