//! Finds what the revived entities lack.

use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Path;

use super::{Plan, Restore, Revival};

/// An entity that came back without some of the components that it had.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Lost {
    /// The entity.
    pub entity: Entity,
    /// Its path, if it has one.
    pub path: Option<Path>,
    /// The registered names, or for ignored components the Rust names, of what it lost.
    pub components: Vec<String>,
    /// How many more it lost, of types that the registry does not know.
    pub undeclared: usize,
}

impl Restore<'_, '_> {
    /// `extras` gives an entity that has the revived one's components besides the table's, if there are any. It gives
    /// nothing at all for one that a hook has despawned.
    pub fn lost<'w>(
        &self,
        plan: &Plan,
        extras: impl Fn(&Revival) -> Option<Option<EntityRef<'w>>>,
    ) -> Vec<Lost> {
        let lost = plan.revive.iter().filter_map(|revival| {
            let table = Some(&self.snapshot.tables[revival.spot.table as usize])
                .filter(|it| it.layout.lacks_some())?;
            let (layout, extras) = (&table.layout, extras(revival)?);
            let types = || {
                extras
                    .into_iter()
                    .flat_map(|entity| entity.component_types())
            };
            let others = layout
                .declared
                .iter()
                .filter(|at| !layout.components.contains(at))
                .map(|&at| &self.registry.declared()[at]);
            let missing =
                others.filter(|it| it.remove.is_some() && types().all(|id| id != it.info.id()));
            let components: Vec<String> = missing.map(|declared| declared.name.clone()).collect();
            let undeclared = types().filter(|id| self.registry.position(*id).is_none());
            let undeclared = undeclared
                .filter(|id| !layout.is_complete() || layout.types.contains(id))
                .count();
            let undeclared = layout.undeclared.saturating_sub(undeclared);
            let path = table
                .identities()
                .map(|identities| identities[revival.spot.row as usize].path.clone());
            (undeclared > 0 || !components.is_empty()).then_some(Lost {
                entity: revival.entity,
                path,
                components,
                undeclared,
            })
        });
        lost.collect()
    }

    /// The revived entities that had a waived type, and have it no more.
    pub(super) fn without_waived(&self, world: &World, plan: &Plan) -> Vec<Entity> {
        let declared = self.registry.declared();
        let lacks_one = |revival: &&Revival| {
            let layout = &self.snapshot.tables[revival.spot.table as usize].layout;
            let mut waived = layout
                .declared
                .iter()
                .map(|&at| &declared[at])
                .filter(|it| it.remove.is_none());
            waived.any(|it| {
                world
                    .entity(revival.entity)
                    .is_ok_and(|now| now.component_types().all(|id| id != it.info.id()))
            })
        };
        // They are declared last, and few games have any.
        let has_waived = declared.last().is_some_and(|it| it.remove.is_none());
        plan.revive
            .iter()
            .take_while(|_| has_waived)
            .filter(lacks_one)
            .map(|it| it.entity)
            .collect()
    }
}
