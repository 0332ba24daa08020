//! The record of what a level built. A save compares placed objects with it, and a load matches saved objects to it.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::World;
use hecs_rewind_format::{Path, PathKey};

use super::Scene;
use super::adopt::Adopt;
use super::paths::ensure_root;
use crate::column::entity;
use crate::identity::{AsBuilt, Builder, Counters, Identity, Key, Placement, Root};
use crate::registry::{IDENTITY, KEY, ROOT};
use crate::rewind::{ComparisonMode, Digest};
use crate::snapshot::{FlatSnapshot, Recorder};
use crate::{Context, Registry};

/// What a world knows of its placed objects, living or not. It is kept on the root, where `mark_placed` and loads put
/// it.
#[derive(Clone)]
pub(crate) struct Level {
    /// The name that the game gave to `mark_placed`. If the game has built nothing, it is the name in the last save
    /// that was loaded.
    pub name: Option<String>,
    pub baseline: Arc<Baseline>,
    pub inherited: Vec<Inherited>,
}

/// A placed object that is known only from a save. It is kept so that the next save can say whether it is destroyed.
#[derive(Clone, PartialEq)]
pub(crate) struct Inherited {
    pub path: Path,
    pub key: Option<Arc<str>>,
    pub prefab: Option<String>,
}

/// The placed objects as the level built them. A position in it is called a slot.
pub(crate) struct Baseline {
    /// Every object has an identity, so that column's rows are the slots.
    pub objects: FlatSnapshot,
    /// Each object's slot, by its path.
    pub slots: AHashMap<PathKey, u32>,
    /// The root's counters when the level was marked.
    pub counters: Counters,
    /// By component: a hash of all its values. A load that finds the same in the save knows that none was patched.
    pub hashes: Vec<u64>,
}

impl Level {
    /// The level that a root holds, or else an empty one.
    pub fn of(registry: &Registry, root: Option<&Root>) -> Arc<Self> {
        root.and_then(|root| root.level.clone()?.downcast().ok())
            .unwrap_or_else(|| {
                let baseline = Baseline {
                    objects: FlatSnapshot::empty(registry),
                    slots: AHashMap::default(),
                    counters: Counters::default(),
                    hashes: Vec::new(),
                };
                Arc::new(Self {
                    name: None,
                    baseline: Arc::new(baseline),
                    inherited: Vec::new(),
                })
            })
    }

    /// Its name, if the game has built any of it.
    pub fn built(&self) -> Option<&String> {
        self.name
            .as_ref()
            .filter(|_| !self.baseline.slots.is_empty())
    }
}

impl Baseline {
    /// By slot.
    pub fn identities(&self) -> &[Identity] {
        self.objects.columns[IDENTITY].values.rows()
    }

    /// The [`Key`] of the object in a slot, if it has one.
    pub fn key(&self, slot: u32) -> Option<&str> {
        self.objects.columns[KEY].get::<Key>(slot).map(|key| &**key)
    }

    /// Hashes the values that this level built an object with, if it built it. An object that leaves the level takes
    /// that along, so that it can follow the level's patches without the baseline.
    pub fn as_built(&self, registry: &Registry, identity: &Identity) -> Option<Arc<AsBuilt>> {
        let slot = self.slot_of(identity)?;
        let columns = (0..).zip(self.objects.columns.iter().zip(registry.components()));
        let components = columns.filter_map(|(at, (column, component))| {
            let codec = component.storage.codec.as_ref()?;
            let row = column.members.row_of(slot)?;
            Some((at, codec.hash(&*column.values, row)))
        });
        Some(Arc::new(AsBuilt {
            builder: Builder::Level,
            components: components.collect(),
        }))
    }

    /// The object's slot. One that was carried over from another world has none.
    #[inline]
    pub fn slot_of(&self, identity: &Identity) -> Option<u32> {
        let Placement::Placed(slot) = identity.placement else {
            return None;
        };
        // The number may be a slot in another level's baseline, which the path shows.
        self.identities()
            .get(slot as usize)
            .is_some_and(|placed| placed.path == identity.path)
            .then_some(slot)
    }
}

/// Computes [`Baseline::hashes`]. A component that is not saved gets 0.
fn hash_columns(registry: &Registry, objects: &FlatSnapshot) -> Vec<u64> {
    let columns = objects.columns.iter().zip(registry.components());
    let hashes = columns.map(|(column, component)| {
        component.storage.codec.as_ref().map_or(0, |codec| {
            let slots: Vec<u64> = column.members.iter().map(u64::from).collect();
            column.values.hash_rows(
                &slots,
                0,
                codec.is_raw(),
                &mut Digest::new(&registry.view(ComparisonMode::Checksum)),
            )
        })
    });
    hashes.collect()
}

impl Scene {
    /// Marks everything built so far as placed, named or not, and keeps its values as the level's baseline.
    ///
    /// Call it once the level is built, before any play or load. A load then lays saved state over these objects, so
    /// they keep their handles and their unsaved components. Calling it again adds what has been built since.
    ///
    /// Saves know the level by `name`, so keep it the same from one version of the game to the next. A load refuses a
    /// save of any other level, and [`Header::level`](crate::Header::level) says which one to build for it.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let gate = scene.spawn(&mut world, None, "Gate", ())?;
    /// scene.mark_placed(&mut world, "yard");
    /// let arrow = scene.spawn(&mut world, None, "Arrow", ())?;
    /// assert!(scene.is_placed(&world, gate) && !scene.is_placed(&world, arrow));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mark_placed(&self, world: &mut World, name: &str) {
        self.adopt(world, Adopt::AllSaved);
        let root = ensure_root(world);
        let recorder = Recorder::of(&self.registry, world, &Context::new());
        // The root holds the baseline, and so must not be in it.
        let current = FlatSnapshot::new(
            &self.registry,
            &recorder.snapshot,
            &recorder.present,
            |component| component != ROOT,
        );
        let is_new = |object| {
            current.columns[IDENTITY]
                .get::<Identity>(object)
                .is_some_and(|identity| identity.placement == Placement::Spawned)
        };

        // Recorded frames share the old level, so a new one is made. Its objects come first, and so keep their slots.
        let mut root = world.get::<&mut Root>(root).expect("it was just found");
        let mut level = Level::clone(&Level::of(&self.registry, Some(&root)));
        let mut objects = FlatSnapshot::empty(&self.registry);
        objects.append(&level.baseline.objects, |_| true);
        let first_new = objects.handles.len();
        objects.append(&current, is_new);

        // Tell each new object its slot.
        let mut slots = level.baseline.slots.clone();
        slots.reserve(objects.handles.len() - first_new);
        for (&handle, slot) in objects.handles[first_new..].iter().zip(first_new as u32..) {
            let mut identity = world
                .get::<&mut Identity>(entity(handle))
                .expect("it was just copied");
            identity.placement = Placement::Placed(slot);
            slots.entry(identity.path.key()).or_insert(slot);
        }
        level.baseline = Arc::new(Baseline {
            hashes: hash_columns(&self.registry, &objects),
            objects,
            slots,
            counters: root.counters.clone(),
        });
        level.name = Some(name.to_owned());
        root.level = Some(Arc::new(level));
    }
}
