use std::any::TypeId;
use std::fmt;

use hecs::{Entity, World};

use super::Registry;
use crate::Timeless;

/// An entity that holds components of which the registry knows nothing. See [`Registry::undeclared`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undeclared {
    /// The entity.
    pub entity: Entity,
    /// The unknown types. hecs keeps no names for them; compare with `TypeId::of`.
    pub types: Vec<TypeId>,
    /// The names of the entity's known components, which help to tell what it is.
    pub declared: Vec<String>,
}

impl fmt::Display for Undeclared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            Self {
                entity, declared, ..
            },
            count,
        ) = (self, self.types.len());
        write!(
            f,
            "entity {entity:?} has {declared:?} and {count} more, which need `component`, `supply` or `ignore`"
        )
    }
}

impl Registry {
    /// Lists the entities with a component that is neither registered, supplied, ignored nor waived. Timeless entities are left
    /// out unless they are saved.
    ///
    /// Such a component does not rewind, which is easy to miss. Assert in a test that the list is empty.
    ///
    /// ```
    /// struct Sprite;
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn((Sprite,));
    /// assert_eq!(hecs_rewind::Registry::builder().build()?.undeclared(&world)[0].entity, hero);
    /// assert!(hecs_rewind::Registry::builder().ignore::<Sprite>().build()?.undeclared(&world).is_empty());
    /// # Ok::<(), hecs_rewind::RegistryError>(())
    /// ```
    pub fn undeclared(&self, world: &World) -> Vec<Undeclared> {
        let kept = world
            .iter()
            .filter(|entity| !entity.has::<Timeless>() || entity.has::<crate::AlwaysSaved>());
        let found = kept.filter_map(|entity| {
            let types: Vec<TypeId> = entity
                .component_types()
                .filter(|id| self.position(*id).is_none())
                .collect();
            (!types.is_empty()).then(|| {
                let known = entity.component_types().filter_map(|id| self.position(id));
                let mut declared: Vec<String> =
                    known.map(|at| self.declared()[at].name.clone()).collect();
                declared.sort();
                Undeclared {
                    entity: entity.entity(),
                    types,
                    declared,
                }
            })
        });
        found.collect()
    }
}
