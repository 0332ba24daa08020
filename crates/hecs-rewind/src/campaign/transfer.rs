//! Takes the objects that a redirect moves to another level out of the level that has them.
//!
//! They wait as a save of their own until their new level is entered. The split is made with a registry that knows none of
//! the game's types, so every value is carried over as it was stored, and no update is made twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Archive, Limits, Path};

use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart, Tops, base_of};
use crate::allocator;
use crate::identity::Root;
use crate::save::{IdPool, Inventory, LevelCopies, PartLoader, WorldCopy};
use crate::scene::Level;
use crate::{Context, Error, Registry, Scene};

#[derive(Clone)]
pub(super) struct Transfer {
    /// The level that will get the objects.
    pub level: String,
    pub stored: SavedPart,
}

/// By the path in the save: the level of each placed object, living or destroyed, that belongs to another now.
type Destinations = AHashMap<Path, String>;

impl Campaign {
    /// `has_redirect` picks the levels to look at.
    pub(super) fn start_transfers(
        &mut self,
        has_redirect: impl Fn(&str) -> bool,
    ) -> CampaignResult<()> {
        let mut started = Vec::new();
        let levels = self
            .levels
            .iter_mut()
            .filter_map(|(name, state)| match state {
                LevelState::Away(stored) => Some((name, stored)),
                _ => None,
            });
        let transfers = self
            .transfers
            .iter_mut()
            .map(|it| (&it.level, &mut it.stored));
        for (name, stored) in levels
            .chain(transfers)
            .filter(|(name, _)| has_redirect(name))
        {
            let split = split(&self.registry, stored, name, &self.limits);
            for (level, part) in split.map_err(CampaignError::in_level(name))? {
                match level == *name {
                    true => *stored = part,
                    false => started.push(Transfer {
                        level,
                        stored: part,
                    }),
                }
            }
        }
        self.resumption.take_if(|_| !started.is_empty());
        self.transfers.extend(started);
        Ok(())
    }
}

/// Gives nothing if all objects stay in the level of this name.
fn split(
    registry: &Registry,
    stored: &SavedPart,
    name: &str,
    limits: &Limits,
) -> Result<Vec<(String, SavedPart)>, Error> {
    let (archive, context) = (stored.open(limits)?, Context::new());
    let bare = Registry::builder()
        .verify_saves(false)
        .build()
        .expect("it is empty");
    let [then, now] = [&bare, registry].map(|it| Inventory::of(it, &archive, &[]));
    let destinations = destinations(&archive, then?, now?, name);
    if destinations.is_empty() {
        return Ok(Vec::new());
    }

    let (mut world, level_copies) = (World::new(), &mut LevelCopies::default());
    let mut loader = PartLoader {
        registry: &bare,
        context: &context,
        id_pool: IdPool::empty(),
        level_copies,
        runs_prefabs: false,
    };
    let root = loader.add(&mut world, &archive, &[])?.root;
    allocator::set_free(&mut world, &[]);
    world.spawn((root.clone(),));
    let whole = Arc::new(WorldCopy::new(&bare, &mut world, false, &context)?);
    let mut shares: BTreeMap<&str, Vec<u32>> = destinations
        .values()
        .map(|it| (&**it, Vec::new()))
        .collect();
    shares.entry(name).or_default();
    let mut homes = Homes {
        scene: Scene::new(&bare),
        world: &world,
        destinations: &destinations,
        known: AHashMap::default(),
    };
    for (object, entity) in whole.entities() {
        shares
            .entry(homes.of(entity).unwrap_or(name))
            .or_default()
            .push(object);
    }

    let level = Level::of(&bare, Some(&root));
    let parts = shares.into_iter().map(|(to, objects)| {
        // A part lists as destroyed each of these that it does not hold.
        let mut level = Level::clone(&level);
        level
            .inherited
            .retain(|it| destinations.get(&it.path).map_or(name, |it| it) == to);
        let root = Root {
            level: Some(Arc::new(level)),
            ..root.clone()
        };
        let bytes = SavedPart::of(&whole.part(&objects, Some(&root), &context)?, limits)?.bytes;
        Ok((to.to_owned(), SavedPart::new(bytes, stored.moves.clone())))
    });
    parts.collect()
}

/// The two are of one part, without the game's redirects and with them.
fn destinations(
    archive: &Archive<'_>,
    then: Inventory,
    now: Inventory,
    level: &str,
) -> Destinations {
    // What only visits this level stays in it, whatever becomes of its path.
    let placed = |it: Inventory| {
        let objects = it.objects.into_iter().zip(archive.index().kinds.iter());
        let objects = objects.filter_map(|(object, kind)| object.filter(|_| *kind == Kind::Placed));
        objects.chain(it.destroyed).map(|it| it.path)
    };
    let (own, mut tops) = (base_of(level), Tops::default());
    let moved = placed(then).zip(placed(now)).filter_map(|(then, now)| {
        let top = tops.of(&now);
        let name = top
            .name()
            .filter(|name| top == base_of(name) && top != now && top != own)?;
        Some((then, name.to_owned()))
    });
    moved.collect()
}

/// Finds the level that each entity goes to.
struct Homes<'a> {
    scene: Scene,
    world: &'a World,
    destinations: &'a Destinations,
    known: AHashMap<Entity, Option<&'a str>>,
}

impl<'a> Homes<'a> {
    /// A placed object goes by its path, and any other with its parent.
    fn of(&mut self, entity: Entity) -> Option<&'a str> {
        let (mut chain, mut next, mut home) = (Vec::new(), Some(entity), None);
        while let Some(entity) = next {
            if let Some(&known) = self.known.get(&entity) {
                home = known;
                break;
            }
            // This also ends a loop of parents.
            self.known.insert(entity, None);
            chain.push(entity);
            if self.scene.is_placed(self.world, entity) {
                let path = self.scene.path(self.world, entity);
                home = path
                    .and_then(|it| self.destinations.get(&it))
                    .map(String::as_str);
                break;
            }
            next = self.scene.parent(self.world, entity);
        }
        self.known.extend(chain.into_iter().map(|it| (it, home)));
        home
    }
}
