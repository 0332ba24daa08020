//! The decode stage: finds every value that the world will have. It is the save's, or today's where the player left it
//! alone.
//!
//! References are linked as their values are read, so this comes after binding. It has two steps. [`Decoder::origins`]
//! rebuilds the identities and runs the prefabs, and [`Decoder::values`] reads everything else.
//!
//! It uses `column`, `identity`, `registry`, `snapshot`, `scene` and the earlier stages. It reads the world and the
//! lent resources, and runs the game's serde code, conversions, prefabs and providers' checks. It changes only a
//! scratch world, and does no I/O. `providers` also has the entry point that loads providers alone, which does change
//! those.

mod built;
mod children;
mod component_values;
mod follow;
mod identities;
mod patched;
mod providers;
mod rows;
mod unknown;
mod values;

use hecs::Entity;
use hecs_rewind_format::Path;

pub(super) use built::BuiltObjects;
pub(super) use component_values::{ComponentValues, Store, ValueRange};
pub(super) use identities::copy_placed;

use self::component_values::Batch;
use self::identities::Identities;
use super::bind::{Binding, DeadReferences, Links, share_root};
use super::{Load, Mode};
use crate::column::{AnyColumn, Rows};
use crate::identity::{Root, UnknownData};
use crate::registry::{CARRIED, IDENTITY, LEVEL_TAG, ROOT};
use crate::save::matching::{ChildChanges, Matching};
use crate::{Context, Error, Report};

/// What every step of decoding reads.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a, 'loans> {
    pub load: Load<'a>,
    pub matching: &'a Matching<'a>,
    pub binding: &'a Binding,
    pub context: &'a Context<'loans>,
}

/// The result of the first step: who the objects are, and what today's game builds for those that must be respawned.
pub(super) struct Origins<'a> {
    identities: Identities<'a>,
    built: BuiltObjects<'a>,
}

/// The result of the stage, from which a `Commit` is made.
pub(super) struct Decoded<'a> {
    /// By component.
    pub components: Vec<ComponentValues<'a>>,
    /// By resource: one row, or none if it is to stay as it is. A part has no resources at all.
    pub resources: Vec<Box<dyn AnyColumn>>,
    /// By provider: one row. Only the load of a whole save has any.
    pub providers: Vec<Box<dyn AnyColumn>>,
    pub built: BuiltObjects<'a>,
    /// It is among the components only once [`add_root`](Self::add_root) has given it the dead references.
    root: Option<Root>,
}

impl<'a> Decoder<'a, '_> {
    /// Reads the prefabs' parameters, and runs the prefabs.
    pub fn origins(self, links: &mut Links<'_>, report: &mut Report) -> Result<Origins<'a>, Error> {
        let instances = self.instances(links, report)?;
        let identities = self.identities(&instances, links);
        let built = self.build(&identities, links)?;
        Ok(Origins { identities, built })
    }

    /// The children that patches have added or removed. Nothing if every object has those that it is built with today.
    pub fn child_changes(self, origins: &Origins<'_>, report: &mut Report) -> Option<ChildChanges> {
        // The level's own objects get their children from the matching.
        if !self
            .matching
            .objects
            .iter()
            .any(|object| object.is_unmatched())
        {
            return None;
        }
        let changes = self.find_child_changes(&origins.identities, &origins.built, report);
        (!changes.gained.is_empty() || !changes.lost.is_empty()).then_some(changes)
    }

    /// Reads the components, the resources, the providers and whatever is unknown.
    pub fn values(
        self,
        origins: Origins<'a>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Decoded<'a>, Error> {
        let Origins { identities, built } = origins;
        let (mut components, as_built) = self.components(&built, links, report)?;
        let mut resources = Vec::new();
        let mut providers = Vec::new();
        // Resources belong to a run's own save, and to none of its parts.
        if !matches!(self.load.mode, Mode::Part(_)) {
            resources = self.resources(links, report)?;
        }
        components[CARRIED].add_batch(self.carried_components(links)?);
        if matches!(self.load.mode, Mode::Whole) {
            providers = self.providers(links, report)?;
        }
        let unknown_data: UnknownData = self.unknown_data(links)?;
        let root = self.root(&identities, unknown_data);
        // The identities come after the other components, which tell what each object now counts as built with.
        components[IDENTITY] = self.identity_values(identities, as_built);
        components[LEVEL_TAG].add_batch(self.level_tags());
        Ok(Decoded {
            components,
            resources,
            providers,
            built,
            root,
        })
    }

    /// An object's path and its entity after the load, for the errors and reports about its values.
    fn holder(self, object: u32) -> (Option<Path>, Option<Entity>) {
        let entity = Entity::from_bits(self.binding.handles[object as usize]);
        (self.matching.path(object), entity)
    }
}

impl Decoded<'_> {
    /// Completes the root with the dead references, and adds it to the components as that of `object`. Returns a copy,
    /// or nothing if the world will have no root.
    pub fn add_root(
        &mut self,
        load: Load<'_>,
        object: Option<u32>,
        dead: &DeadReferences,
    ) -> Option<Root> {
        let mut root = Root {
            remembered: Some(dead.remembered.clone().into()),
            last_tombstone: dead.last_tombstone,
            ..self.root.take()?
        };
        if let (Mode::Frame(_), Some(live)) = (load.mode, Root::of(load.world)) {
            share_root(&mut root, &live);
        }
        self.components[ROOT].add_batch(Batch {
            objects: Vec::from_iter(object),
            values: Rows::boxed(vec![root.clone()]),
        });
        Some(root)
    }
}
