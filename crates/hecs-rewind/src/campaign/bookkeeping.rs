//! Carries what a campaign knows of its objects across the load of a single frame.
//!
//! A frame, of a saved history or of a recording, is a plain save of the world. Loading it drops each object's level and the
//! roster. So those are noted from the resumed run first, and given back afterwards.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use super::live_roster::LiveRoster;
use super::{Campaign, LevelState, Resumed};
use crate::Report;
use crate::identity::{Identity, LevelTag, Placement, Root};

/// Whether a resumed world has the objects that were saved, under the same handles and paths, with no value from a
/// patch. Only then do the frames that were saved with it fit it.
pub(super) fn is_as_saved(resumed: &Resumed) -> bool {
    let levels = resumed
        .arrivals
        .iter()
        .filter_map(|(_, arrival)| arrival.report.as_ref());
    let is_unpatched = |report: &Report| {
        report.patched.is_empty()
            && report.added.is_empty()
            && report.redirected.is_empty()
            && report.retired.is_empty()
    };
    resumed.report.exact && levels.chain([&resumed.report]).all(is_unpatched)
}

/// What the campaign knows of its world, and a plain save does not hold.
pub(super) struct Bookkeeping {
    /// It holds the era and the live roster.
    root: Root,
    /// The tag for an object that a frame has and the resumed world does not.
    active: LevelTag,
    /// The living objects, and the destroyed ones that a loaded level built.
    by_path: AHashMap<PathKey, KnownObject>,
    /// The tags of the entities that have no path.
    unnamed: AHashMap<Entity, LevelTag>,
}

/// The bookkeeping of one object that has a path.
struct KnownObject {
    identity: Identity,
    tag: Option<LevelTag>,
}

impl Bookkeeping {
    /// Notes it from a world that has just been resumed. Nothing if that has no root.
    pub fn of(campaign: &Campaign, world: &World) -> Option<Self> {
        // A frame may have placed objects that are destroyed now, so the baselines come first.
        let mut by_path = AHashMap::default();
        for state in campaign.levels.values() {
            let LevelState::Loaded(level) = state else {
                continue;
            };
            let scene_level = level.scene_level(&campaign.registry);
            for (slot, built) in (0..).zip(scene_level.baseline.identities()) {
                // The baseline was copied before its objects were told their slots.
                let identity = Identity {
                    placement: Placement::Placed(slot),
                    ..built.clone()
                };
                let tag = Some(level.tag);
                by_path.insert(built.path.key(), KnownObject { identity, tag });
            }
        }
        for (identity, tag) in &mut world.query::<(&Identity, Option<&LevelTag>)>() {
            let known = KnownObject {
                identity: identity.clone(),
                tag: tag.copied(),
            };
            by_path.insert(identity.path.key(), known);
        }
        let mut unnamed = world.query::<(Entity, &LevelTag)>().without::<&Identity>();
        Some(Self {
            root: Root::clone(&*Root::of(world)?),
            active: LiveRoster::active_tag(world),
            by_path,
            unnamed: unnamed.iter().map(|(entity, tag)| (entity, *tag)).collect(),
        })
    }

    /// Gives it back to a world into which a frame has just been loaded. The frame keeps its own counters, so that play
    /// from there gives out the paths that it did before.
    pub fn apply_to_frame(&self, world: &mut World) {
        for root in world.query_mut::<&mut Root>() {
            *root = Root {
                counters: root.counters.clone(),
                ..self.root.clone()
            };
        }
        for (entity, identity, tag) in
            world.query_mut::<(Entity, Option<&mut Identity>, Option<&mut LevelTag>)>()
        {
            let known = identity
                .as_ref()
                .and_then(|identity| self.by_path.get(&identity.path.key()));
            if let Some((identity, known)) = identity.zip(known) {
                *identity = Identity {
                    counters: identity.counters.clone(),
                    ..known.identity.clone()
                };
            }
            // No tag is added or removed, which would move the entity to another archetype than the frame had.
            if let Some(tag) = tag {
                let known_tag = match known {
                    Some(known) => known.tag,
                    None => self.unnamed.get(&entity).copied(),
                };
                *tag = known_tag.unwrap_or(self.active);
            }
        }
    }

    /// Puts the root and the identities back just as they were noted, counters included. It is for the present, once
    /// all frames have been shown.
    pub fn restore_identities(&self, world: &mut World) {
        for root in world.query_mut::<&mut Root>() {
            *root = self.root.clone();
        }
        for identity in world.query_mut::<&mut Identity>() {
            if let Some(known) = self.by_path.get(&identity.path.key()) {
                identity.clone_from(&known.identity);
            }
        }
    }
}
