//! Finds every value that the world will have: the save's, or today's where the player left it alone.
//!
//! References are linked as their values are read, so this comes after binding.

mod built;
mod children;
mod follow;
mod identities;
mod patched;
mod pieces;
mod providers;
mod rows;
mod unknown;
mod values;

use hecs::Entity;
use hecs_rewind_format::Path;

pub(super) use built::Built;
pub(super) use identities::copy_placed;
pub(super) use pieces::{Piece, Pieces, Store};

use self::identities::Identities;
use self::pieces::Batch;
use super::bind::{Binding, Links};
use super::{Load, Mode};
use crate::column::{Column, Rows};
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

/// Who the objects are, and what today's game builds for those that must be respawned.
pub(super) struct Origins<'a> {
    identities: Identities<'a>,
    built: Built<'a>,
}

pub(super) struct Decoded<'a> {
    /// By component.
    pub components: Vec<Pieces<'a>>,
    pub resources: Vec<Box<dyn Column>>,
    pub providers: Vec<Box<dyn Column>>,
    pub built: Built<'a>,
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

    /// Nothing if every object has the children that it is built with today.
    pub fn child_changes(self, origins: &Origins<'_>, report: &mut Report) -> Option<ChildChanges> {
        // The level's own objects get their children from the matching.
        if !self.matching.objects.iter().any(|it| it.is_unmatched()) {
            return None;
        }
        let changes = self.find_child_changes(&origins.identities, &origins.built, report);
        (!changes.gained.is_empty() || !changes.lost.is_empty()).then_some(changes)
    }

    pub fn values(
        self,
        Origins { identities, built }: Origins<'a>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Decoded<'a>, Error> {
        let (mut components, as_built) = self.components(&built, links, report)?;
        let (mut resources, mut providers) = (Vec::new(), Vec::new());
        if !matches!(self.load.mode, Mode::Part(_)) {
            resources = self.resources(links, report)?;
        }
        components[CARRIED].add_batch(self.carried_components(links)?);
        if matches!(self.load.mode, Mode::Whole) {
            providers = self.providers(links, report)?;
        }
        let unknown_data: UnknownData = self.unknown_data(links)?;
        let root = self.root(&identities, unknown_data);
        components[IDENTITY] = self.identity_pieces(identities, as_built);
        components[LEVEL_TAG].add_batch(self.residents());
        Ok(Decoded {
            components,
            resources,
            providers,
            built,
            root,
        })
    }

    /// For the errors and reports about an object's values.
    fn holder(self, object: u32) -> (Option<Path>, Option<Entity>) {
        let entity = Entity::from_bits(self.binding.of[object as usize]);
        (self.matching.path(object), entity)
    }
}

impl Decoded<'_> {
    /// Completes the root with what linking has left over, and returns a copy.
    pub fn add_root(
        &mut self,
        load: Load<'_>,
        object: Option<u32>,
        dead: &super::bind::Dead,
    ) -> Option<Root> {
        let mut root = Root {
            remembered: Some(dead.remembered.clone().into()),
            last_tombstone: dead.last_tombstone,
            ..self.root.take()?
        };
        if let (Mode::Frame(_), Some(live)) = (load.mode, Root::of(load.world)) {
            super::bind::share_root(&mut root, &live);
        }
        self.components[ROOT].add_batch(Batch {
            objects: Vec::from_iter(object),
            values: Rows::boxed(vec![root.clone()]),
        });
        Some(root)
    }
}
