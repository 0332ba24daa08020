//! Learns the types that the game never declared, so that a restore can make archetypes that have them.

use std::any::TypeId;

use ahash::{AHashMap, AHashSet};
use hecs::{ColumnBatchBuilder, ColumnBatchType, TypeInfo, World};

use crate::Registry;
use crate::allocator;
use crate::column::entity;
use crate::snapshot::WorldScan;

/// What hecs needs to know of an undeclared type in order to make an empty archetype with it. A
/// [`Recorder`](crate::snapshot::Recorder) fills it, and a seek reads it.
#[derive(Default)]
pub(crate) struct KnownTypes {
    known: AHashMap<TypeId, TypeInfo>,
    /// The types that some archetype has, but that no entity has been found with yet.
    wanted: AHashSet<TypeId>,
}

impl KnownTypes {
    /// Has [`learn`](Self::learn) look for these types from now on.
    pub fn look_out_for(&mut self, types: impl Iterator<Item = TypeId>) {
        self.wanted
            .extend(types.filter(|id| !self.known.contains_key(id)));
    }

    /// Learns each wanted type that some entity has. The world ends as it began.
    pub fn learn(&mut self, world: &mut World, scan: &WorldScan) {
        while !self.wanted.is_empty() {
            let found = world.archetypes().position(|archetype| {
                !archetype.is_empty() && self.wanted.iter().any(|id| archetype.has_dynamic(*id))
            });
            let Some(&last) = found.and_then(|position| scan.of(position).last()) else {
                return;
            };
            // hecs shows type information only on an entity that is being moved. Moving the last row changes no order.
            for info in allocator::types_of_last(world, entity(last)) {
                self.wanted.remove(&info.id());
                self.known.insert(info.id(), info);
            }
            allocator::set_free(world, &scan.free);
        }
    }

    /// A batch with room for `len` rows of these types, if each is declared or known.
    pub(super) fn batch(
        &self,
        registry: &Registry,
        types: impl Iterator<Item = TypeId>,
        len: u32,
    ) -> Option<ColumnBatchBuilder> {
        let mut batch = ColumnBatchType::new();
        for id in types {
            let declared = registry.position(id).map(|at| registry.declared()[at].info);
            batch.add_dynamic(declared.or_else(|| self.known.get(&id).copied())?);
        }
        Some(batch.into_batch(len))
    }
}
