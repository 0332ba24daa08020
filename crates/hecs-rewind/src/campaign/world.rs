//! Ties a campaign to its world.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Moves, Path};

use super::{Campaign, CampaignError, CampaignResult, Tops, generated, moves};
use crate::identity::{Era, Identity, Placement, Root};
use crate::scene::ensure_root;
use crate::snapshot::interrupted;
use crate::{AlwaysSaved, Context, Error, Timeless};

/// Matches the entities that no save holds.
pub(super) type Unsaved<'a> = hecs::Without<&'a Timeless, &'a AlwaysSaved>;

/// A run's root has a counter of this label. Every save keeps counters, so it shows after a plain load.
fn mark_of_a_run() -> Label {
    generated("rewind:campaign")
}

impl Campaign {
    /// Without this, a cleared world would look like the death of every traveller and the ruin of every level.
    ///
    /// Between levels a world that no run has used will do. The result is what [`take_over`](Self::take_over) must do
    /// to its paths.
    pub(super) fn check_world(&self, world: &World) -> CampaignResult<Moves> {
        if self.is_torn || interrupted::needs(world).is_some() {
            return Err(Error::Interrupted.into());
        }
        match Root::of(world).as_deref() {
            Some(root) if root.era == Some(self.era.mark()) => Ok(Moves::default()),
            Some(root) if root.era.is_some() => Err(CampaignError::OtherRun),
            Some(root)
                if root.token == self.root.token || root.counters.next(&mark_of_a_run()) > 0 =>
            {
                Err(CampaignError::PlainLoad)
            }
            _ => match self.loaded.last() {
                Some(level) => Err(CampaignError::WorldCleared(level.clone())),
                None => self.renumbering(world),
            },
        }
    }

    /// A reference in a resource or a provider that was not lent would go stale unnoticed.
    pub(super) fn check_context(&self, context: &Context<'_>) -> CampaignResult<()> {
        self.registry.check_resources(context, true, |_| true)?;
        Ok(self.registry.check_providers(context)?)
    }

    /// A cleared world numbers its objects from 0 again. Those that got a number which the run has used need another.
    fn renumbering(&self, world: &World) -> CampaignResult<Moves> {
        let mut counters = Root::of(world)
            .map(|root| root.counters.clone())
            .unwrap_or_default();
        self.root
            .counters
            .iter()
            .for_each(|(label, next)| counters.raise(label, next));
        let (mut clashing, mut fixtures, mut tops) = (Vec::new(), AHashSet::new(), Tops::default());
        for (identity, is_unsaved) in
            &mut world.query::<(&Identity, hecs::Satisfies<Unsaved<'_>>)>()
        {
            let top = &tops.of(&identity.path);
            counters.pass(top);
            if top.number() < self.root.counters.next(top.label()) {
                clashing.push(top.clone());
                if is_unsaved || identity.placement != Placement::Spawned {
                    fixtures.insert(identity.path.clone());
                }
            }
        }
        // A camera that is made again after each clear is the same camera to what refers to it.
        if !fixtures.is_empty() {
            let guests = self
                .stored_contents()?
                .into_iter()
                .flat_map(|(_, contents)| contents.objects());
            let held: AHashSet<Path> = guests.map(|guest| tops.of(&guest.path)).collect();
            clashing.retain(|top| !fixtures.contains(top) || held.contains(top));
        }
        clashing.sort_by(|a, b| (a.label(), a.number()).cmp(&(b.label(), b.number())));
        clashing.dedup();
        Ok(Moves(
            clashing
                .into_iter()
                .map(|top| (top.clone(), counters.take(None, top.label().clone())))
                .collect(),
        ))
    }

    /// Makes a checked world this run's, if it is not yet, and returns its root.
    pub(super) fn take_over(&self, world: &mut World, renumbering: &Moves) -> Entity {
        world.flush();
        Root::keep_in_time(world);
        moves::apply_to_world(renumbering, world);
        let entity = ensure_root(world);
        let root = root_mut(world, entity);
        if root.era.is_none() {
            self.root
                .counters
                .iter()
                .for_each(|(label, next)| root.counters.raise(label, next));
            renumbering
                .0
                .values()
                .for_each(|path| root.counters.pass(path));
            root.counters.raise(&mark_of_a_run(), 1);
            root.era = Some(self.era.mark());
            // A run that has had no world yet has nothing to put back.
            if self.root.era.is_some() {
                let Root {
                    remembered,
                    last_tombstone,
                    unknown_data,
                    ..
                } = self.root.clone();
                (root.remembered, root.last_tombstone, root.unknown_data) =
                    (remembered, last_tombstone, unknown_data);
            }
        }
        entity
    }

    /// The id of the last tombstone, as it will be once the world is taken over.
    pub(super) fn last_tombstone(&self, world: &World) -> u32 {
        Root::of(world)
            .map_or(u32::MAX, |root| root.last_tombstone)
            .min(self.root.last_tombstone)
    }

    /// Marks the world as being past a change that no seek may cross.
    pub(super) fn begin_era(&mut self, world: &mut World, root: Entity) {
        self.era = Era::default();
        let root = root_mut(world, root);
        root.era = Some(self.era.mark());
        self.root = root.clone();
    }
}

pub(super) fn root_mut(world: &mut World, root: Entity) -> &mut Root {
    world
        .query_one_mut::<&mut Root>(root)
        .expect("the caller found it")
}
