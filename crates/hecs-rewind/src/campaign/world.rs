//! Checks that a world is the one that a campaign is running in, and makes a new one so.
//!
//! A campaign does not own its world, and the game may clear it, replace it or load into it at any time. The world's
//! root holds a mark of the campaign's current [`Era`], which tells those cases apart.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Moves, Path};

use super::paths::{FirstSegments, generated_label};
use super::{Campaign, CampaignError, CampaignResult, moves};
use crate::identity::{Counters, Era, Identity, Placement, Root, Unsaved};
use crate::scene::ensure_root;
use crate::snapshot::interrupted;
use crate::{Context, Error};

/// The label of a counter that only a run's root has. Every save keeps counters, so it shows that a plain load has
/// brought in what was saved from a run's world.
fn campaign_label() -> Label {
    generated_label("rewind:campaign")
}

impl Campaign {
    /// Fails unless the campaign can work with this world. Without this, a cleared world would look like the death of
    /// every traveller and the destruction of every level.
    ///
    /// Between levels a world that no run has used will do. The result is the renumbering that
    /// [`take_over`](Self::take_over) must then apply to its paths.
    pub(super) fn check_world(&self, world: &World) -> CampaignResult<Moves> {
        if self.is_in_transition || interrupted::needs(world).is_some() {
            return Err(Error::Interrupted.into());
        }
        match Root::of(world).as_deref() {
            Some(root) if root.era == Some(self.era.mark()) => Ok(Moves::default()),
            Some(root) if root.era.is_some() => Err(CampaignError::OtherRun),
            // A load drops the era, but keeps the token of the root that it finds and brings the saved counters.
            Some(root)
                if root.token == self.root.token || root.counters.next(&campaign_label()) > 0 =>
            {
                Err(CampaignError::PlainLoad)
            }
            _ => match self.loaded.last() {
                Some(level) => Err(CampaignError::WorldCleared(level.clone())),
                None => self.renumbering(world),
            },
        }
    }

    /// Fails unless every resource and provider is lent mutably. A reference in one that was not would go stale
    /// unnoticed.
    pub(super) fn check_context(&self, context: &Context<'_>) -> CampaignResult<()> {
        self.registry.check_resources(context, true, |_| true)?;
        Ok(self.registry.check_providers(context)?)
    }

    /// New top-level paths for the objects of a world that the run has not used.
    ///
    /// A cleared world numbers its objects from 0 again. Those that got a number which the run has used need another.
    fn renumbering(&self, world: &World) -> CampaignResult<Moves> {
        // The new numbers must be above both the world's and the run's.
        let mut counters = root_counters(world);
        counters.raise_all(&self.root.counters);

        let mut clashing = Vec::new();
        // Those that the game sets up in every world: the unsaved and the placed.
        let mut fixtures = AHashSet::new();
        let mut first_segments = FirstSegments::default();
        for (identity, is_unsaved) in
            &mut world.query::<(&Identity, hecs::Satisfies<Unsaved<'_>>)>()
        {
            let top = first_segments.of(&identity.path);
            counters.pass(&top);
            if top.number() < self.root.counters.next(top.label()) {
                clashing.push(top);
                if is_unsaved || identity.placement != Placement::Spawned {
                    fixtures.insert(identity.path.clone());
                }
            }
        }
        // A camera that is made again after each clear is the same camera to what refers to it. So a fixture keeps its
        // path, unless a part holds an object at or under that path.
        if !fixtures.is_empty() {
            let in_parts: AHashSet<Path> = self
                .saved_contents()?
                .into_iter()
                .flat_map(|(_, contents)| contents.objects())
                .map(|object| first_segments.of(&object.path))
                .collect();
            clashing.retain(|top| !fixtures.contains(top) || in_parts.contains(top));
        }
        // Siblings keep their order under the new numbers.
        clashing.sort_by(|a, b| (a.label(), a.number()).cmp(&(b.label(), b.number())));
        clashing.dedup();
        Ok(Moves(
            clashing
                .into_iter()
                .map(|top| (top.clone(), counters.take(None, top.label().clone())))
                .collect(),
        ))
    }

    /// Makes a world this run's, if it is not yet, and returns its root. `renumbering` is what
    /// [`check_world`](Self::check_world) gave for it.
    pub(super) fn take_over(&self, world: &mut World, renumbering: &Moves) -> Entity {
        world.flush();
        Root::remove_timeless_marker(world);
        moves::apply_to_world(renumbering, world);
        let entity = ensure_root(world);
        let root = root_mut(world, entity);
        if root.era.is_some() {
            return entity;
        }
        root.counters.raise_all(&self.root.counters);
        for path in renumbering.0.values() {
            root.counters.pass(path);
        }
        root.counters.raise(&campaign_label(), 1);
        root.era = Some(self.era.mark());
        // Resources and providers outlive a cleared world, and may still hold its tombstones. A run that has had no
        // world yet has nothing to put back.
        if self.root.era.is_some() {
            root.remembered = self.root.remembered.clone();
            root.last_tombstone = self.root.last_tombstone;
            root.unknown_data = self.root.unknown_data.clone();
        }
        entity
    }

    /// The id of the last tombstone, as it will be once the world is taken over.
    pub(super) fn last_tombstone(&self, world: &World) -> u32 {
        Root::of(world)
            .map_or(u32::MAX, |root| root.last_tombstone)
            .min(self.root.last_tombstone)
    }

    /// Marks the world as being past a transition, which no seek may cross, and keeps a copy of its root.
    pub(super) fn begin_era(&mut self, world: &mut World, root: Entity) {
        // Dropping the old era is what ends it.
        self.era = Era::default();
        let root = root_mut(world, root);
        root.era = Some(self.era.mark());
        self.root = root.clone();
    }
}

/// The component of the entity that is known to be the world's root.
pub(super) fn root_mut(world: &mut World, root: Entity) -> &mut Root {
    world
        .query_one_mut::<&mut Root>(root)
        .expect("the caller found it")
}

/// A copy of the counters of top-level names. A world with no root has none.
pub(super) fn root_counters(world: &World) -> Counters {
    Root::of(world)
        .map(|root| root.counters.clone())
        .unwrap_or_default()
}
