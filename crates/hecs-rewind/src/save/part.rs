//! Saves of some of a world's objects, as a campaign makes for each level and each traveller.
//!
//! The world is copied once, and each part is cut from that copy. Copying assigns paths in the world, and runs the
//! game's providers and conversions.

use std::sync::Arc;

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Path};

use super::header::Content;
use super::{Save, Section};
use crate::allocator::ById;
use crate::column::{Rows, bits, entity};
use crate::identity::{Counters, Identity, Placement, Root};
use crate::registry::{IDENTITY, ROOT};
use crate::scene::Level;
use crate::snapshot::Recorder;
use crate::{Context, Error, Registry, Scene};

/// A copy of all of a world's saved objects. A campaign makes one, and takes [parts](Self::part) from it.
pub(crate) struct WorldCopy {
    /// Its components are not converted. Each part converts its own.
    save: Save,
    /// Finds an object by its handle.
    by_id: ById,
    /// The levels that the world's placed objects can have come from.
    pub levels: Vec<Arc<Level>>,
    /// For a game that forgets unused names: those that are in use outside of any one part.
    pub labels: AHashSet<Label>,
}

impl WorldCopy {
    /// Copies a world, which must have a root. `with_state` says whether to copy the saved resources and the providers
    /// too.
    pub fn new(
        registry: &Registry,
        world: &mut World,
        with_state: bool,
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        Scene::new(registry).assign_paths(world);
        let nothing = Context::new();
        let resources = if with_state { context } else { &nothing };
        let now = Recorder::of(registry, world, resources);
        let mut save = Save::of_objects(registry, &now.snapshot, &now.present);
        if with_state {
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
        let columns = &self.save.objects.columns;
        let mut seen = AHashSet::new();
        let instances = columns[IDENTITY]
            .iter::<Identity>()
            .filter_map(|(_, identity)| identity.origin.as_ref());
        let parameters = instances
            .filter(|instance| seen.insert(Arc::as_ptr(instance)))
            .map(|instance| &instance.parameters);
        // An identity refers to entities only through its instance's parameters, which are visited once each.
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
            for row in 0..column.len() {
                column.visit_entities(row, visit);
            }
        }
    }

    /// Gives identities to entities that have none, in the copy alone. `counters` become the root's.
    pub fn identify(&mut self, identities: &[(Entity, Identity)], counters: Counters) {
        let columns = &mut self.save.objects.columns;
        let mut rows: Vec<(u32, Identity)> = columns[IDENTITY]
            .iter::<Identity>()
            .map(|(object, identity)| (object, identity.clone()))
            .collect();
        for (entity, identity) in identities.iter().cloned() {
            match self.by_id.get(bits(entity)) {
                Some(object) => rows.push((object, identity)),
                // It is not saved. A reference to it is still stored with its path.
                None => self.save.timeless.push((bits(entity), identity)),
            }
        }
        // A column's rows must be in the order of their objects.
        rows.sort_by_key(|(object, _)| *object);
        columns[IDENTITY].members = Default::default();
        for &(object, _) in &rows {
            columns[IDENTITY].members.push(object..object + 1);
        }
        columns[IDENTITY].values =
            Rows::boxed(rows.into_iter().map(|(_, identity)| identity).collect());
        let root = Root {
            counters,
            ..columns[ROOT].values.rows::<Root>()[0].clone()
        };
        columns[ROOT].values = Rows::boxed(vec![root]);
    }

    /// The number and the entity of each object but the root, in order.
    pub fn entities(&self) -> impl Iterator<Item = (u32, Entity)> {
        let root = self.root();
        (0..)
            .zip(&self.save.objects.handles)
            .filter(move |(at, _)| *at != root)
            .map(|(at, handle)| (at, entity(*handle)))
    }

    /// The root's number as an object.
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

    /// The path of the object with this handle, if it is saved and has an identity.
    pub(super) fn path_of(&self, handle: u64) -> Option<&Path> {
        self.path(self.by_id.get(handle)?)
    }

    /// Makes a save of some objects, which must ascend. References to the other objects are stored as paths.
    ///
    /// With a `root`, that of a level or a traveller, it is a part that will lie within a run. With none it is the
    /// run's own save, which has the world's root, the resources, the providers and the freelist.
    pub fn part(
        self: &Arc<Self>,
        objects: &[u32],
        root: Option<&Root>,
        context: &Context<'_>,
    ) -> Result<Save, Error> {
        let registry = &self.save.registry;
        let own_root = self.root();
        // Every part has a root object. It takes the handle and the place of the world's.
        let mut objects = objects.to_vec();
        objects.insert(
            objects.partition_point(|&object| object < own_root),
            own_root,
        );
        let mut part = Save {
            objects: self.save.objects.select(&objects),
            is_nested: root.is_some(),
            ..Save::empty(registry, Content::world(None))
        };
        let own: &Root = &self.save.objects.columns[ROOT].values.rows()[0];
        // The paths behind dead references are kept on the world's root, whichever part holds the reference.
        let new_root = Root {
            remembered: own.remembered.clone(),
            ..root.unwrap_or(own).clone()
        };
        self.set_placements(&new_root, &mut part);
        part.objects.columns[ROOT].values = Rows::boxed(vec![new_root]);
        let is_unsaved = |handle: &u64| self.by_id.get(*handle).is_none();
        // Unsaved entities are no objects of any part, but a reference to one still needs its path.
        part.timeless = self
            .save
            .timeless
            .iter()
            .filter(|(handle, _)| is_unsaved(handle))
            .cloned()
            .collect();
        if root.is_none() {
            self.add_shared_state(&objects, &mut part);
        }
        // Encoding looks there for the paths of the objects in other parts.
        part.world_copy = Some(self.clone());
        part.convert_components(context)?;
        Ok(part)
    }

    /// Gives the run's own save what belongs to no part. `objects` are those that it holds.
    fn add_shared_state(&self, objects: &[u32], own: &mut Save) {
        let all = &self.save;
        // With all ids listed, a load keeps those of the other parts free for them.
        let others = (0..).zip(&all.objects.handles);
        let others = others.filter(|(object, _)| objects.binary_search(object).is_err());
        own.unsaved = others
            .map(|(_, handle)| handle)
            .chain(&all.unsaved)
            .copied()
            .collect();
        own.free.clone_from(&all.free);
        let resources = all.resources.iter();
        own.resources = resources
            .map(|resource| resource.as_ref().map(|value| value.duplicate()))
            .collect();
        own.providers = all.providers.iter().map(|data| data.duplicate()).collect();
    }

    /// Sets the placement of each object in a part, relative to the level of the part's `root`.
    ///
    /// An object counts as placed only in the level that built it, and there even if it has been away. Elsewhere it
    /// needs its own record of how it was built.
    fn set_placements(&self, root: &Root, part: &mut Save) {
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
            // It may be leaving the level that built it, whose baseline then gives it a record.
            if placed.placement == Placement::Spawned && placed.as_built.is_none() {
                let mut levels = self.levels.iter();
                placed.as_built =
                    levels.find_map(|level| level.baseline.as_built(registry, identity));
            }
            placed
        });
        part.objects.columns[IDENTITY].values = Rows::boxed(placed.collect());
    }
}

impl Save {
    /// Adds a section under its full name, where [`section`](Self::section) would put `raw/` before it.
    pub(crate) fn add_campaign_section(&mut self, name: String, section: Section) {
        self.sections.insert(name, section);
    }
}
