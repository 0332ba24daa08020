//! Carries what a campaign knows of its objects across the load of a single frame.
//!
//! A frame, of a saved history or of a recording, is a plain save of the world. Loading it drops each object's level and the
//! roster. So those are noted from the resumed run first, and given back afterwards.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use super::party::Party;
use super::{Campaign, LevelState, Resumed};
use crate::Report;
use crate::identity::{Identity, LevelTag, Placement, Root};

/// Whether the world has the objects that the frames have, under the same handles and paths, with no value from a patch.
pub(super) fn is_as_saved(resumed: &Resumed) -> bool {
    let levels = resumed
        .arrivals
        .iter()
        .filter_map(|(_, it)| it.report.as_ref());
    let is_unpatched = |it: &Report| {
        it.patched.is_empty()
            && it.added.is_empty()
            && it.redirected.is_empty()
            && it.retired.is_empty()
    };
    resumed.report.exact && levels.chain([&resumed.report]).all(is_unpatched)
}

/// What the campaign knows of its world, and a plain save does not hold.
pub(super) struct Bookkeeping {
    root: Root,
    active: LevelTag,
    /// Of the living objects, and of the destroyed ones that a loaded level built.
    by_path: AHashMap<PathKey, (Identity, Option<LevelTag>)>,
    unnamed: AHashMap<Entity, LevelTag>,
}

impl Bookkeeping {
    pub fn of(campaign: &Campaign, world: &World) -> Option<Self> {
        let mut by_path = AHashMap::default();
        for state in campaign.levels.values() {
            let LevelState::Loaded(level) = state else {
                continue;
            };
            let baseline = crate::scene::Level::of(&campaign.registry, Some(&level.root))
                .baseline
                .clone();
            for (slot, built) in (0..).zip(baseline.identities()) {
                by_path.insert(
                    built.path.key(),
                    (
                        Identity {
                            placement: Placement::Placed(slot),
                            ..built.clone()
                        },
                        Some(level.tag),
                    ),
                );
            }
        }
        for (identity, tag) in &mut world.query::<(&Identity, Option<&LevelTag>)>() {
            by_path.insert(identity.path.key(), (identity.clone(), tag.copied()));
        }
        let mut unnamed = world.query::<(Entity, &LevelTag)>().without::<&Identity>();
        Some(Self {
            root: Root::clone(&*Root::of(world)?),
            active: Party::of(world).map_or(LevelTag::OF_THE_RUN, |party| party.active),
            by_path,
            unnamed: unnamed.iter().map(|(entity, tag)| (entity, *tag)).collect(),
        })
    }

    /// The frame keeps its own numbers for new names.
    pub fn give_to(&self, world: &mut World) {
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
                .and_then(|it| self.by_path.get(&it.path.key()));
            if let Some((identity, (known, _))) = identity.zip(known) {
                *identity = Identity {
                    counters: identity.counters.clone(),
                    ..known.clone()
                };
            }
            if let Some(tag) = tag {
                *tag = known
                    .map_or_else(|| self.unnamed.get(&entity).copied(), |it| it.1)
                    .unwrap_or(self.active);
            }
        }
    }

    pub fn restore_identities(&self, world: &mut World) {
        world
            .query_mut::<&mut Root>()
            .into_iter()
            .for_each(|root| *root = self.root.clone());
        for identity in world.query_mut::<&mut Identity>() {
            if let Some((known, _)) = self.by_path.get(&identity.path.key()) {
                identity.clone_from(known);
            }
        }
    }
}
