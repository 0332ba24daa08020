//! Finds what the revived entities lack.

use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Path;

use super::{Plan, Restore, Revival};

/// An entity that came back without some of the components that it had.
///
/// History and saves hold only registered components. Any other comes back only from a prefab or a hook, such as
/// [`supply`](crate::RegistryBuilder::supply).
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeline};
///
/// struct Sprite;
///
/// let registry = Registry::builder().component::<u32>("health").ignore::<Sprite>().build()?;
/// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
/// let goblin = world.spawn((3_u32, Sprite));
/// let frame = timeline.record(&mut world);
/// world.despawn(goblin)?;
///
/// let lost = timeline.seek(&mut world, frame)?.lost;
/// assert_eq!(lost[0].entity, goblin);
/// assert!(lost[0].components[0].ends_with("Sprite"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
    /// What the plan's revived entities lack.
    ///
    /// `extras` gives the entity to look at for a revival's components besides the table's. It gives `Some(None)` if
    /// there are no such components, and `None` for an entity that a hook has despawned, which is not reported.
    pub fn lost<'w>(
        &self,
        plan: &Plan,
        extras: impl Fn(&Revival) -> Option<Option<EntityRef<'w>>>,
    ) -> Vec<Lost> {
        let lost = plan.revive.iter().filter_map(|revival| {
            let table = &self.snapshot.tables[revival.table_row.table as usize];
            if !table.layout.lacks_some() {
                return None;
            }
            self.lost_by(revival, extras(revival)?)
        });
        lost.collect()
    }

    /// Like [`lost`](Self::lost), for entities that are in the world already.
    pub(super) fn lost_in(&self, world: &World, plan: &Plan) -> Vec<Lost> {
        self.lost(plan, |revival| world.entity(revival.entity).ok().map(Some))
    }

    /// What one entity lacks, if it has its table's components and those of `extras`.
    fn lost_by(&self, revival: &Revival, extras: Option<EntityRef<'_>>) -> Option<Lost> {
        let table = &self.snapshot.tables[revival.table_row.table as usize];
        let layout = &table.layout;
        let types = || {
            extras
                .into_iter()
                .flat_map(|entity| entity.component_types())
        };

        let unrecorded = layout
            .declared
            .iter()
            .filter(|at| !layout.components.contains(at))
            .map(|&at| &self.registry.declared()[at]);
        // A waived type has no `remove`, and is reported by `without_waived`.
        let missing = unrecorded.filter(|declared| {
            declared.remove.is_some() && types().all(|id| id != declared.info.id())
        });
        let components: Vec<String> = missing.map(|declared| declared.name.clone()).collect();

        // A save knows only how many undeclared types there were, so there any such type counts as one of them.
        let regained = types()
            .filter(|id| self.registry.position(*id).is_none())
            .filter(|id| !layout.is_complete() || layout.types.contains(id))
            .count();
        let undeclared = layout.undeclared.saturating_sub(regained);

        let path = table
            .identities()
            .map(|identities| identities[revival.table_row.row as usize].path.clone());
        (undeclared > 0 || !components.is_empty()).then_some(Lost {
            entity: revival.entity,
            path,
            components,
            undeclared,
        })
    }

    /// The revived entities that had a waived type, and have it no more.
    pub(super) fn without_waived(&self, world: &World, plan: &Plan) -> Vec<Entity> {
        let declared = self.registry.declared();
        // Waived types are declared last, and few games have any.
        let has_waived = declared.last().is_some_and(|last| last.remove.is_none());
        if !has_waived {
            return Vec::new();
        }
        let lacks_one = |revival: &&Revival| {
            let layout = &self.snapshot.tables[revival.table_row.table as usize].layout;
            let had = layout.declared.iter().map(|&at| &declared[at]);
            had.filter(|had| had.remove.is_none()).any(|waived| {
                world
                    .entity(revival.entity)
                    .is_ok_and(|now| now.component_types().all(|id| id != waived.info.id()))
            })
        };
        plan.revive
            .iter()
            .filter(lacks_one)
            .map(|revival| revival.entity)
            .collect()
    }
}
