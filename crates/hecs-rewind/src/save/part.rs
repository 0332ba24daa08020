//! Saves of some of a world's objects, as a campaign makes for each level and each traveller.

use std::sync::Arc;

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Path};

use super::{Save, Section};
use crate::allocator::ById;
use crate::column::{Rows, bits, entity};
use crate::identity::{Counters, Identity, Placement, Root};
use crate::registry::{IDENTITY, ROOT};
use crate::scene::Level;
use crate::snapshot::Recorder;
use crate::{Context, Error, Registry, Scene};

/// A copy of all of a world's saved objects, to take parts from.
pub(crate) struct WorldCopy {
    save: Save,
    by_id: ById,
    /// The levels that the world's placed objects can have come from.
    pub levels: Vec<Arc<Level>>,
    /// For a game that forgets unused names: those that are in use outside of any one part.
    pub labels: AHashSet<Label>,
}

impl WorldCopy {
    /// The world must have a root. With `state`, the saved resources and the providers are copied too.
    pub fn new(
        registry: &Registry,
        world: &mut World,
        state: bool,
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        Scene::new(registry).assign_paths(world);
        let nothing = Context::new();
        let now = if state {
            Recorder::of(registry, world, context)
        } else {
            Recorder::of(registry, world, &nothing)
        };
        let mut save = Save::of_objects(registry, &now.snapshot, &now.present);
        if state {
            registry.check_resources(context, false, |storage| storage.codec.is_some())?;
            save.add_resources(&now.snapshot.resources, &now.present, context)?;
            save.add_providers(context)?;
        }
        Ok(Self {
            by_id: ById::new(&save.objects.handles),
            save,
            levels: Vec::new(),
            labels: AHashSet::default(),
        })
    }

    /// Visits the target of each reference that was copied.
    pub fn visit_references(&self, visit: &mut dyn FnMut(Entity)) {
        // Many objects can share one instance and its parameters.
        let (columns, mut seen) = (&self.save.objects.columns, AHashSet::new());
        let instances = columns[IDENTITY]
            .iter::<Identity>()
            .filter_map(|(_, identity)| identity.origin.as_ref());
        let parameters = instances
            .filter(|it| seen.insert(Arc::as_ptr(it)))
            .map(|instance| &instance.parameters);
        let components = columns
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != IDENTITY)
            .map(|(_, column)| &column.values);
        for column in components
            .chain(parameters)
            .chain(self.save.resources.iter().flatten())
            .chain(&self.save.providers)
        {
            (0..column.len()).for_each(|row| column.visit_entities(row, visit));
        }
    }

    /// Gives identities to entities that have none, in the copy alone. `counters` become the root's.
    pub fn identify(&mut self, identities: &[(Entity, Identity)], counters: Counters) {
        let columns = &mut self.save.objects.columns;
        let mut rows: Vec<(u32, Identity)> = columns[IDENTITY]
            .iter::<Identity>()
            .map(|(object, it)| (object, it.clone()))
            .collect();
        for (entity, identity) in identities.iter().cloned() {
            match self.by_id.get(bits(entity)) {
                Some(object) => rows.push((object, identity)),
                None => self.save.timeless.push((bits(entity), identity)),
            }
        }
        rows.sort_by_key(|(object, _)| *object);
        columns[IDENTITY].members = Default::default();
        rows.iter()
            .for_each(|&(object, _)| columns[IDENTITY].members.push(object..object + 1));
        columns[IDENTITY].values =
            Rows::boxed(rows.into_iter().map(|(_, identity)| identity).collect());
        let root = Root {
            counters,
            ..columns[ROOT].values.rows::<Root>()[0].clone()
        };
        columns[ROOT].values = Rows::boxed(vec![root]);
    }

    /// The entities that are saved, in order, without the root.
    pub fn entities(&self) -> impl Iterator<Item = (u32, Entity)> {
        let root = self.root();
        (0..)
            .zip(&self.save.objects.handles)
            .filter(move |(at, _)| *at != root)
            .map(|(at, handle)| (at, entity(*handle)))
    }

    fn root(&self) -> u32 {
        self.save.objects.columns[ROOT]
            .members
            .iter()
            .next()
            .expect("the world has a root")
    }

    fn path(&self, object: u32) -> Option<&Path> {
        self.save.objects.columns[IDENTITY]
            .get::<Identity>(object)
            .map(|identity| &identity.path)
    }

    pub(super) fn path_of(&self, handle: u64) -> Option<&Path> {
        self.path(self.by_id.get(handle)?)
    }

    /// A save of these ascending objects under `root`, or else under the world's own root and with its state.
    /// References to the other objects are stored as paths.
    pub fn part(
        self: &Arc<Self>,
        objects: &[u32],
        root: Option<&Root>,
        context: &Context<'_>,
    ) -> Result<Save, Error> {
        let (registry, own_root) = (&self.save.registry, self.root());
        let mut objects = objects.to_vec();
        objects.insert(
            objects.partition_point(|&object| object < own_root),
            own_root,
        );
        let mut part = Save {
            objects: self.save.objects.select(&objects),
            is_nested: root.is_some(),
            ..Save::empty(registry, true, None)
        };
        let own: &Root = &self.save.objects.columns[ROOT].values.rows()[0];
        let new_root = Root {
            remembered: own.remembered.clone(),
            ..root.unwrap_or(own).clone()
        };
        self.place(&new_root, &mut part);
        part.objects.columns[ROOT].values = Rows::boxed(vec![new_root]);
        let is_unsaved = |handle: &u64| self.by_id.get(*handle).is_none();
        part.timeless = self
            .save
            .timeless
            .iter()
            .filter(|(handle, _)| is_unsaved(handle))
            .cloned()
            .collect();
        if root.is_none() {
            // With all ids listed, a load keeps those of the other parts free for them.
            let others = (0..).zip(&self.save.objects.handles);
            let others = others.filter(|(object, _)| objects.binary_search(object).is_err());
            part.unsaved = others
                .map(|(_, it)| it)
                .chain(&self.save.unsaved)
                .copied()
                .collect();
            part.free.clone_from(&self.save.free);
            part.resources = self
                .save
                .resources
                .iter()
                .map(|it| it.as_ref().map(|it| it.duplicate()))
                .collect();
            part.providers = self
                .save
                .providers
                .iter()
                .map(|it| it.duplicate())
                .collect();
        }
        part.whole = Some(self.clone());
        part.convert(context)?;
        Ok(part)
    }

    /// An object counts as placed only in the level that built it, and there even if it has been away. Elsewhere it
    /// needs its own record of how it was built.
    fn place(&self, root: &Root, part: &mut Save) {
        let registry = &self.save.registry;
        let level = Level::of(registry, Some(root));
        let inherited: AHashSet<&Path> = level.inherited.iter().map(|it| &it.path).collect();
        let identities = part.objects.columns[IDENTITY].values.rows::<Identity>();
        let placed = identities.iter().map(|identity| {
            let by_path = || level.baseline.slots.get(&identity.path.key()).copied();
            let mut placed = identity.clone();
            placed.placement = match level.baseline.slot_of(identity).or_else(by_path) {
                Some(slot) => Placement::Placed(slot),
                None if inherited.contains(&identity.path) => Placement::Inherited,
                None => Placement::Spawned,
            };
            if placed.placement == Placement::Spawned && placed.as_built.is_none() {
                let mut levels = self.levels.iter();
                placed.as_built = levels.find_map(|it| it.baseline.as_built(registry, identity));
            }
            placed
        });
        part.objects.columns[IDENTITY].values = Rows::boxed(placed.collect());
    }
}

impl Save {
    pub(crate) fn add_campaign_section(&mut self, name: String, section: Section) {
        self.sections.insert(name, section);
    }
}
