//! What a campaign can change while a level is loaded. It lives on the world's root, so that it rewinds.

use std::any::Any;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::{Path, PathKey};
use rpds::RedBlackTreeMapSync;

use super::Traveller;
use crate::Registry;
use crate::allocator;
use crate::column::Column;
use crate::identity::{Identity, LevelTag, Observer, Root};

#[derive(Clone)]
pub(super) struct Party {
    registry: Registry,
    /// The level that gets new objects.
    pub active: LevelTag,
    /// The roster. A member is alive if the world has a traveller of its path. The map is persistent, so that a frame
    /// in which one joins or dies does not keep a copy of all.
    seats: RedBlackTreeMapSync<PathKey, Seat>,
    next_turn: u64,
    /// What the latest changes have taken, which history must count for the frame that has them.
    new_bytes: usize,
    /// Whether they have been recorded.
    is_recorded: bool,
    /// Set by [`Campaign::record`](super::Campaign::record), and dropped by any change that would outdate it.
    saved_run: Option<SavedRun>,
}

/// The whole run as bytes, for a flight recorder to store with each frame.
#[derive(Clone)]
struct SavedRun {
    bytes: Arc<[u8]>,
    /// The campaign's at that time.
    revision: u64,
}

#[derive(Clone)]
pub(super) struct Seat {
    pub path: Path,
    /// What its record will be if it dies. One that was dead on arrival has its record in the campaign.
    pub last_state: Option<LastState>,
    /// Ascending in the order of joining.
    turn: u64,
}

/// One entity's saved components: the position of each in the registry, and a row.
pub(super) type LastState = Arc<[(usize, Box<dyn Column>)]>;

impl Party {
    pub fn new(registry: &Registry, active: LevelTag) -> Self {
        Self {
            registry: registry.clone(),
            active,
            seats: RedBlackTreeMapSync::default(),
            next_turn: 0,
            new_bytes: 0,
            is_recorded: false,
            saved_run: None,
        }
    }

    /// The world has one while a campaign has a level loaded in it.
    pub fn of(world: &World) -> Option<Arc<Self>> {
        let observer: Arc<dyn Any + Send + Sync> = <dyn Observer>::of(world)?;
        observer.downcast().ok()
    }

    pub fn put_into(self, world: &mut World) {
        if let Some(root) = world.query_mut::<&mut Root>().into_iter().next() {
            root.observer = Some(Arc::new(self));
        }
    }

    /// Changes the roster or the active level.
    pub fn change(world: &mut World, change: impl FnOnce(&mut Self)) {
        Self::replace(world, |party| {
            party.saved_run = None;
            change(party);
        });
    }

    /// Whether its saved run is still that of a campaign at this revision.
    pub fn has_saved_run(&self, revision: u64) -> bool {
        let saved = self.saved_run.as_ref();
        saved.is_some_and(|saved| saved.revision == revision)
    }

    pub fn keep_saved_run(world: &mut World, bytes: Arc<[u8]>, revision: u64) {
        Self::replace(world, |party| {
            party.new_bytes += bytes.len();
            party.saved_run = Some(SavedRun { bytes, revision });
        });
    }

    pub fn forget_saved_run(world: &mut World) {
        if Self::of(world).is_some_and(|party| party.saved_run.is_some()) {
            Self::change(world, |_| ());
        }
    }

    /// Puts a changed copy on the root. Earlier frames keep the original.
    fn replace(world: &mut World, change: impl FnOnce(&mut Self)) {
        if let Some(mut party) = Self::of(world).map(Arc::unwrap_or_clone) {
            if std::mem::take(&mut party.is_recorded) {
                party.new_bytes = 0;
            }
            change(&mut party);
            party.put_into(world);
        }
    }

    pub fn seat(&self, path: &Path) -> Option<&Seat> {
        self.seats.get(&path.key())
    }

    /// In the order of joining.
    pub fn seats(&self) -> Vec<&Seat> {
        let mut seats: Vec<&Seat> = self.seats.values().collect();
        seats.sort_by_key(|seat| seat.turn);
        seats
    }

    /// Adds a member, or gives one a newer state.
    pub fn set(&mut self, path: Path, last_state: Option<LastState>) {
        let turn = self.seat(&path).map_or(self.next_turn, |seat| seat.turn);
        self.next_turn = self.next_turn.max(turn + 1);
        self.count_change(last_state.as_ref());
        self.seats.insert_mut(
            path.key(),
            Seat {
                path,
                last_state,
                turn,
            },
        );
    }

    pub fn remove(&mut self, path: &Path) {
        self.count_change(None);
        self.seats.remove_mut(&path.key());
    }

    pub fn move_paths(&mut self, mut new_path: impl FnMut(&Path) -> Path) {
        let seats: Vec<Seat> = self.seats().into_iter().cloned().collect();
        self.seats = RedBlackTreeMapSync::default();
        seats
            .into_iter()
            .for_each(|seat| self.set(new_path(&seat.path), seat.last_state));
    }

    /// A change copies the nodes on the way to one seat, and a few more to balance the tree.
    fn count_change(&mut self, state: Option<&LastState>) {
        const NODE: usize = 64;
        let nodes = self.seats.size().max(1).ilog2() as usize + 4;
        let rows = state.into_iter().flat_map(|rows| rows.iter());
        let rows: usize = rows
            .map(|it| size_of_val(it) + size_of_val(&*it.1) + it.1.bytes())
            .sum();
        self.new_bytes += nodes * NODE + size_of::<Seat>() + rows;
    }

    /// It will be read in another world, so its references are made to lead nowhere.
    fn state_of(&self, entity: EntityRef<'_>) -> LastState {
        let (mut tombstones, mut last) = (AHashMap::new(), u32::MAX);
        let components = entity
            .component_types()
            .filter_map(|id| self.registry.component_of(id));
        let rows = components
            .filter(|(_, it)| it.storage.codec.is_some())
            .filter_map(|(at, component)| {
                let mut row = component.access.capture(entity)?;
                row.map_entities(&mut |_, target| match target {
                    Entity::DANGLING => target,
                    _ => *tombstones
                        .entry(target)
                        .or_insert_with(|| allocator::next_tombstone(&mut last)),
                });
                Some((at, row))
            });
        rows.collect()
    }
}

impl Observer for Party {
    /// Puts on the roster those that are travellers, and keeps their state in case they die.
    fn see(&self, world: &mut World, objects: &[Entity]) {
        let entities = objects.iter().filter_map(|&it| world.entity(it).ok());
        let travellers = entities
            .filter(|it| it.has::<Traveller>())
            .filter_map(|it| {
                let path = it.get::<&Identity>()?.path.clone();
                Some((path, self.state_of(it)))
            });
        let travellers: Vec<(Path, LastState)> = travellers.collect();
        if !travellers.is_empty() {
            Self::change(world, |party| {
                travellers
                    .into_iter()
                    .for_each(|(path, state)| party.set(path, Some(state)));
            });
        }
    }

    /// Takes in each traveller that has joined by its marker alone.
    fn catch_up(&self, world: &mut World) {
        let is_new = |path| self.seat(path).is_none_or(|seat| seat.last_state.is_none());
        let travellers = world
            .query_mut::<(Entity, &Identity)>()
            .with::<&Traveller>();
        let new = travellers.into_iter().filter(|(_, it)| is_new(&it.path));
        let new: Vec<Entity> = new.map(|(entity, _)| entity).collect();
        self.see(world, &new);

        // The bytes of a change count for one frame, and not for each later one in which the root changes otherwise.
        if self.new_bytes > 0 || !new.is_empty() {
            Self::replace(world, |party| party.is_recorded = true);
        }
    }

    fn saved_run(&self) -> Option<Arc<[u8]>> {
        Some(self.saved_run.as_ref()?.bytes.clone())
    }

    fn bytes_of_a_change(&self) -> usize {
        size_of::<Self>() + self.new_bytes
    }
}
