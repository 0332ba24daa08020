//! Finds the components in a world that the registry knows nothing of.

use std::any::TypeId;
use std::fmt;

use ahash::AHashSet;
use hecs::{Entity, TypeInfo, World};

use super::Registry;
use crate::column::bits;
use crate::{AlwaysSaved, Timeless, allocator};

/// An entity that holds components of which the registry knows nothing. [`Registry::undeclared`] has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undeclared {
    /// The entity.
    pub entity: Entity,
    /// The unknown types. [`Registry::undeclared_types`] gives their names.
    pub types: Vec<TypeId>,
    /// The names of the entity's known components, which help to tell what it is.
    pub declared: Vec<String>,
}

impl fmt::Display for Undeclared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            entity,
            types,
            declared,
        } = self;
        let count = types.len();
        write!(
            f,
            "entity {entity:?} has {declared:?} and {count} more, which need `component`, `supply` or `ignore`"
        )
    }
}

/// A component type of which the registry knows nothing. [`Registry::undeclared_types`] has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UndeclaredType {
    /// The type.
    pub id: TypeId,
    /// Its Rust name, which hecs keeps only if it is built with debug assertions.
    pub name: Option<String>,
    /// One of the entities that have it.
    pub entity: Entity,
}

impl fmt::Display for UndeclaredType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "`{name}`"),
            None => f.write_str("a type that only a debug build can name"),
        }?;
        write!(
            f,
            " of entity {:?} needs `component`, `supply` or `ignore`",
            self.entity
        )
    }
}

/// The Rust name of a type. hecs gives it only through `Debug`, as the one text in quotes.
fn type_name_of(info: &TypeInfo) -> Option<String> {
    let text = format!("{info:?}");
    Some(text.split_once('"')?.1.rsplit_once('"')?.0.to_owned())
}

impl Registry {
    /// Lists the types that [`undeclared`](Self::undeclared) finds, each once and by name.
    ///
    /// hecs names the types of an entity only while it is being moved, so this needs the world mutably. It leaves every
    /// handle, value and row as it was.
    ///
    /// ```
    /// struct Burning;
    /// let mut world = hecs::World::new();
    /// world.spawn((Burning,));
    /// world.spawn((Burning, 7_u32));
    /// let registry = hecs_rewind::Registry::builder().component::<u32>("health").build()?;
    /// let forgotten = registry.undeclared_types(&mut world);
    /// assert_eq!(forgotten.len(), 1);
    /// assert_eq!(forgotten[0].id, std::any::TypeId::of::<Burning>());
    /// println!("{}", forgotten[0]);
    /// # Ok::<(), hecs_rewind::RegistryError>(())
    /// ```
    pub fn undeclared_types(&self, world: &mut World) -> Vec<UndeclaredType> {
        // Reserved entities must be spawned first, so that the freelist that is noted here is final.
        world.flush();
        let mut found: Vec<UndeclaredType> = Vec::new();
        let freelist: Vec<u64> = world.freelist().map(bits).collect();
        for last in self.last_rows_with_new_types(world) {
            for info in allocator::types_of_last(world, last) {
                if self.position(info.id()).is_none() && found.iter().all(|it| it.id != info.id()) {
                    found.push(UndeclaredType {
                        id: info.id(),
                        name: type_name_of(&info),
                        entity: last,
                    });
                }
            }
            // Taking the entity out and putting it back has changed the freelist.
            allocator::set_free(world, &freelist);
        }
        found
    }

    /// The last entity of each archetype that has an undeclared type which none before it has.
    fn last_rows_with_new_types(&self, world: &World) -> Vec<Entity> {
        let mut query = world.query::<Entity>();
        let occupied = world.archetypes().filter(|archetype| !archetype.is_empty());
        let mut seen = AHashSet::new();
        let mut last_rows = Vec::new();
        // An archetype shows only ids, so the handles come from a query, whose batches are the archetypes that have rows.
        for (archetype, entities) in occupied.zip(query.iter_batched(u32::MAX)) {
            if archetype.has::<Timeless>() && !archetype.has::<AlwaysSaved>() {
                continue;
            }
            let seen_before = seen.len();
            seen.extend(
                archetype
                    .component_types()
                    .filter(|id| self.position(*id).is_none()),
            );
            if seen.len() > seen_before {
                last_rows.extend(entities.last());
            }
        }
        last_rows
    }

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
        let mut found = Vec::new();
        for entity in world.iter() {
            if entity.has::<Timeless>() && !entity.has::<AlwaysSaved>() {
                continue;
            }
            let types: Vec<TypeId> = entity
                .component_types()
                .filter(|id| self.position(*id).is_none())
                .collect();
            if types.is_empty() {
                continue;
            }
            let known = entity.component_types().filter_map(|id| self.position(id));
            let mut declared: Vec<String> =
                known.map(|at| self.declared()[at].name.clone()).collect();
            // hecs' order of types can differ from build to build.
            declared.sort();
            found.push(Undeclared {
                entity: entity.entity(),
                types,
                declared,
            });
        }
        found
    }
}
