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

use super::paths::{FirstSegments, level_of_prefix, level_prefix};
use super::scratch::{Prefabs, load_alone};
use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart};
use crate::identity::Root;
use crate::save::{Inventory, WorldCopy};
use crate::scene::Level;
use crate::{Context, Error, Registry, Scene};

/// Objects that wait for the level which a redirect has moved them to. Reading a run makes it, and entering that level
/// uses it up.
#[derive(Clone)]
pub(super) struct Transfer {
    /// The level that will get the objects.
    pub level: String,
    pub part: SavedPart,
}

/// By the path in the save: the level of each placed object, living or destroyed, that belongs to another now.
type Destinations = AHashMap<Path, String>;

impl Campaign {
    /// Splits off what redirects have moved out of each level that is away, and out of each transfer. `has_redirect`
    /// picks the levels to look at, by name.
    pub(super) fn start_transfers(
        &mut self,
        has_redirect: impl Fn(&str) -> bool,
    ) -> CampaignResult<()> {
        let mut started = Vec::new();
        let levels = self
            .levels
            .iter_mut()
            .filter_map(|(name, state)| match state {
                LevelState::Away(part) => Some((name, part)),
                _ => None,
            });
        // A later patch can send objects on before they have arrived.
        let transfers = self
            .transfers
            .iter_mut()
            .map(|transfer| (&transfer.level, &mut transfer.part));
        for (name, source) in levels
            .chain(transfers)
            .filter(|(name, _)| has_redirect(name))
        {
            let parts = split(&self.registry, source, name, &self.limits);
            for (level, part) in parts.map_err(CampaignError::in_level(name))? {
                if level == *name {
                    *source = part;
                } else {
                    started.push(Transfer { level, part });
                }
            }
        }
        // The new parts have other handles than the saved world had.
        if !started.is_empty() {
            self.resumption = None;
        }
        self.transfers.extend(started);
        Ok(())
    }
}

/// Splits a part of the level `name` into one for each level that its objects belong to now, that level included. Gives
/// nothing if all stay.
fn split(
    registry: &Registry,
    source: &SavedPart,
    name: &str,
    limits: &Limits,
) -> Result<Vec<(String, SavedPart)>, Error> {
    let archive = source.open(limits)?;
    let context = Context::new();
    let bare = Registry::builder()
        .verify_saves(false)
        .build()
        .expect("it is empty");
    // The bare registry has no redirects, and so shows the paths as they were saved.
    let as_saved = Inventory::of(&bare, &archive, &[]);
    let redirected = Inventory::of(registry, &archive, &[]);
    let destinations = destinations(&archive, as_saved?, redirected?, name);
    if destinations.is_empty() {
        return Ok(Vec::new());
    }

    // Load the part, and copy it as a save would.
    let (mut world, loaded) = load_alone(&bare, &archive, &[], Prefabs::Skip, &context)?;
    let root = loaded.root;
    world.spawn((root.clone(),));
    let copy = Arc::new(WorldCopy::new(&bare, &mut world, false, &context)?);

    // Deal its objects out. A level that gets only destroyed objects needs a part too, and so does the source.
    let mut by_level: BTreeMap<&str, Vec<u32>> = destinations
        .values()
        .map(|level| (&**level, Vec::new()))
        .collect();
    by_level.entry(name).or_default();
    let mut finder = DestinationFinder {
        scene: Scene::new(&bare),
        world: &world,
        destinations: &destinations,
        known: AHashMap::default(),
    };
    for (object, entity) in copy.entities() {
        let level = finder.destination_of(entity).unwrap_or(name);
        by_level.entry(level).or_default().push(object);
    }

    let level = Level::of(&bare, Some(&root));
    let parts = by_level.into_iter().map(|(to, objects)| {
        // A part lists as destroyed each inherited object that it does not hold, so it must inherit only its own.
        let mut level = Level::clone(&level);
        level
            .inherited
            .retain(|object| destinations.get(&object.path).map_or(name, String::as_str) == to);
        let root = Root {
            level: Some(Arc::new(level)),
            ..root.clone()
        };
        let bytes = SavedPart::of(&copy.part(&objects, Some(&root), &context)?, limits)?.bytes;
        // The bytes still have the saved paths, so the source's moves are still to be made.
        Ok((to.to_owned(), SavedPart::new(bytes, source.moves.clone())))
    });
    parts.collect()
}

/// Compares the inventory of one of `level`'s parts without the game's redirects and with them.
fn destinations(
    archive: &Archive<'_>,
    as_saved: Inventory,
    redirected: Inventory,
    level: &str,
) -> Destinations {
    // Only placed objects count. What only visits this level stays in it, whatever becomes of its path.
    let placed = |inventory: Inventory| {
        let objects = inventory
            .objects
            .into_iter()
            .zip(archive.index().kinds.iter());
        let objects = objects.filter_map(|(object, kind)| object.filter(|_| *kind == Kind::Placed));
        objects.chain(inventory.destroyed).map(|object| object.path)
    };
    let own_prefix = level_prefix(level);
    let mut first_segments = FirstSegments::default();
    let moved = placed(as_saved)
        .zip(placed(redirected))
        .filter_map(|(old, new)| {
            let prefix = first_segments.of(&new);
            // A path of one segment is that of a top-level object, and is in no level.
            let name =
                level_of_prefix(&prefix).filter(|_| prefix != new && prefix != own_prefix)?;
            Some((old, name.to_owned()))
        });
    moved.collect()
}

/// Finds the level that each entity goes to.
struct DestinationFinder<'a> {
    scene: Scene,
    world: &'a World,
    destinations: &'a Destinations,
    /// The answers so far, so that no ancestor is climbed past twice.
    known: AHashMap<Entity, Option<&'a str>>,
}

impl<'a> DestinationFinder<'a> {
    /// The level that an entity goes to, or nothing if it stays. A placed object goes by its path, and any other with
    /// its parent.
    fn destination_of(&mut self, entity: Entity) -> Option<&'a str> {
        let mut chain = Vec::new();
        let mut next = Some(entity);
        let mut destination = None;
        while let Some(entity) = next {
            if let Some(&known) = self.known.get(&entity) {
                destination = known;
                break;
            }
            // A provisional answer ends the climb if the parents form a loop.
            self.known.insert(entity, None);
            chain.push(entity);
            if self.scene.is_placed(self.world, entity) {
                let path = self.scene.path(self.world, entity);
                destination = path
                    .and_then(|path| self.destinations.get(&path))
                    .map(String::as_str);
                break;
            }
            next = self.scene.parent(self.world, entity);
        }
        self.known
            .extend(chain.into_iter().map(|entity| (entity, destination)));
        destination
    }
}
