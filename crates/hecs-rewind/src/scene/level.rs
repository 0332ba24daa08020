use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::{Path, PathKey};

use super::Scene;
use super::spawn::ensure_root;
use crate::column::entity;
use crate::identity::{AsBuilt, Builder, Counters, Identity, Key, Placement, Root};
use crate::registry::{IDENTITY, KEY, ROOT};
use crate::rewind::{Digest, Sight};
use crate::snapshot::{FlatSnapshot, Recorder};
use crate::{Context, Registry};

/// What a world knows of its placed objects, living or not.
#[derive(Clone)]
pub(crate) struct Level {
    /// What the game called it, or if it has built nothing, what the last save that was loaded did.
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
    pub slots: AHashMap<PathKey, u32>,
    /// Those of the root.
    pub counters: Counters,
    /// By component: a hash of all its values. A load that finds the same in the save knows that none was patched.
    pub hashes: Vec<u64>,
}

impl Level {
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
    pub fn identities(&self) -> &[Identity] {
        self.objects.columns[IDENTITY].values.rows()
    }

    pub fn key(&self, slot: u32) -> Option<&str> {
        self.objects.columns[KEY].get::<Key>(slot).map(|key| &**key)
    }

    /// What an object of this level must remember in order to follow its patches from another.
    pub fn as_built(&self, registry: &Registry, identity: &Identity) -> Option<Arc<AsBuilt>> {
        let slot = self.slot_of(identity)?;
        let columns = (0..).zip(self.objects.columns.iter().zip(registry.components()));
        let components = columns.filter_map(|(at, (column, component))| {
            let (codec, row) = (
                component.storage.codec.as_ref()?,
                column.members.row_of(slot)?,
            );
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
        self.identities()
            .get(slot as usize)
            .is_some_and(|placed| placed.path == identity.path)
            .then_some(slot)
    }
}

fn hash_columns(registry: &Registry, objects: &FlatSnapshot) -> Vec<u64> {
    let columns = objects.columns.iter().zip(registry.components());
    let hashes = columns.map(|(column, component)| {
        component.storage.codec.as_ref().map_or(0, |codec| {
            let slots: Vec<u64> = column.members.iter().map(u64::from).collect();
            column.values.hash_rows(
                &slots,
                0,
                codec.is_raw(),
                &mut Digest::new(&registry.view(Sight::Checksum)),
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
    pub fn mark_placed(&self, world: &mut World, name: &str) {
        self.adopt(world, true, None);
        let root = ensure_root(world);
        let now = Recorder::of(&self.registry, world, &Context::new());
        let now = FlatSnapshot::new(&self.registry, &now.snapshot, &now.present, |component| {
            component != ROOT
        });
        let is_new = |object| {
            now.columns[IDENTITY]
                .get::<Identity>(object)
                .is_some_and(|it| it.placement == Placement::Spawned)
        };

        let mut root = world.get::<&mut Root>(root).expect("it was just found");
        let mut level = Level::clone(&Level::of(&self.registry, Some(&root)));
        let mut objects = FlatSnapshot::empty(&self.registry);
        objects.append(&level.baseline.objects, |_| true);
        let first = objects.handles.len();
        objects.append(&now, is_new);
        let mut slots = level.baseline.slots.clone();
        slots.reserve(objects.handles.len() - first);
        let new: Vec<Entity> = objects.handles[first..]
            .iter()
            .copied()
            .map(entity)
            .collect();
        for (entity, slot) in new.into_iter().zip(first as u32..) {
            let mut identity = world
                .get::<&mut Identity>(entity)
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
