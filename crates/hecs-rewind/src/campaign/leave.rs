//! Takes levels, and the travellers, out of the world.
//!
//! `prepare_departure` encodes all that will leave, which can fail. `commit_departure` then removes it, which cannot.

use std::sync::Arc;

use hecs::{Entity, World};
use hecs_rewind_format::Moves;
use hecs_rewind_format::values::Sharing;

use super::live_roster::LiveRoster;
use super::partition::{Owner, Partition, Purpose};
use super::world::root_mut;
use super::{Arrival, Campaign, CampaignError, CampaignResult, LevelState, SavedPart, links};
use crate::allocator::{self, IdSet};
use crate::column::bits;
use crate::identity::{Identity, LevelTag, Unsaved};
use crate::save::IdPool;
use crate::scene::Level;
use crate::snapshot::interrupted::PanicGuard;
use crate::{BoxError, Context};

/// A departure that can no longer fail, and has removed nothing from the world yet.
struct PreparedDeparture {
    /// The entity of the world's root.
    root: Entity,
    partition: Partition,
    /// The levels that go, each with its tag.
    levels: Vec<(LevelTag, Arc<Level>)>,
    /// The campaign as it will be.
    after: Campaign,
}

impl Campaign {
    /// Keeps a level's state as bytes, and removes its entities. If it is the last level loaded, the travellers' records
    /// are updated and they are removed too.
    ///
    /// The example of [`enter`](Self::enter) uses it.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], those of a [wrong world](Self::roster),
    /// [`Error::MissingContext`](crate::Error::MissingContext) unless every resource and provider is lent mutably, and
    /// [`Error::Encode`](crate::Error::Encode) if a value or a provider cannot be saved.
    pub fn leave(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
    ) -> Result<(), CampaignError> {
        // That the level is not loaded is the first error to report.
        self.loaded_level(level)?;
        let departure = self.prepare_departure(world, &[level.to_owned()], context)?;

        let guard = PanicGuard::over(world);
        self.commit_departure(guard.world, departure, context);
        self.end_transition(guard.world, context);
        Ok(())
    }

    /// Takes the travellers to another level: it [leaves](Self::leave) every loaded level and [enters](Self::enter)
    /// this one, which may be one of them. If any of that fails, they are still where they were.
    ///
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Traveller};
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.travel(&mut world, "Village", &context, |world| {
    ///     scene.spawn(world, None, "Hero", (Traveller,))?;
    ///     Ok(())
    /// })?;
    /// assert!(campaign.travel(&mut world, "Mine", &context, |_| Err("no such file".into())).is_err());
    /// assert_eq!(campaign.loaded(), ["Village"]);
    ///
    /// let arrival = campaign.travel(&mut world, "Cave", &context, |_| Ok(()))?;
    /// assert_eq!((campaign.loaded(), arrival.travellers.len()), (&["Cave".to_owned()][..], 1));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// Those of `leave` and `enter`.
    pub fn travel(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> Result<Arrival, CampaignError> {
        if self.loaded.is_empty() {
            return self.enter(world, level, context, build);
        }
        // The level and each traveller are separate loads, and values that they shared must be shared again.
        let _sharing = Sharing::begin();
        let mut departure = self.prepare_departure(world, &self.loaded.clone(), context)?;

        // The arrival is prepared on the campaign as it will be, so that both halves can fail before either is
        // committed. That draft borrows the level copies, and gives them back even on an error.
        let after = &mut departure.after;
        std::mem::swap(&mut after.level_copies, &mut self.level_copies);
        let arrival = after.prepare_arrival(world, Moves::default(), level, context, build);
        std::mem::swap(&mut after.level_copies, &mut self.level_copies);
        let mut arrival = arrival?;

        let guard = PanicGuard::over(world);
        withhold_handles(guard.world, departure.root, &mut arrival.id_pool);
        self.commit_departure(guard.world, departure, context);
        // Leaving has freed more ids. The arrival's own are not in the world's freelist, so that is the one to end
        // with.
        arrival.id_pool.free = guard.world.freelist().map(bits).collect();
        arrival.id_pool.live = IdSet::default();
        Ok(self.commit_arrival(guard.world, arrival, context))
    }

    /// Encodes the loaded levels of these names, and the travellers too if no other level stays.
    fn prepare_departure(
        &self,
        world: &mut World,
        names: &[String],
        context: &Context<'_>,
    ) -> CampaignResult<PreparedDeparture> {
        self.check_context(context)?;
        let renumbering = self.check_world(world)?;
        let root = self.take_over(world, &renumbering);
        let partition = self.partition(world, Purpose::Departure, context)?;
        let mut after = self.draft();
        let mut levels = Vec::new();
        for name in names {
            let level = self.loaded_level(name)?;
            levels.push((level.tag, level.scene_level(&self.registry)));
            let part = SavedPart::of(&partition.save_level(level, context)?, &self.limits)?;
            after.levels.insert(name.clone(), LevelState::Away(part));
        }
        after.loaded.retain(|name| !names.contains(name));
        if after.loaded.is_empty() {
            after.records = self.records_at_rest(world, &partition, context)?;
            after.to_resume.clear();
        }
        Ok(PreparedDeparture {
            root,
            partition,
            levels,
            after,
        })
    }

    /// Removes what leaves from the world. The caller must then end the transition, or commit an arrival.
    fn commit_departure(
        &mut self,
        world: &mut World,
        departure: PreparedDeparture,
        context: &Context<'_>,
    ) {
        let PreparedDeparture {
            root,
            partition,
            levels,
            after,
        } = departure;
        *self = Self {
            level_copies: std::mem::take(&mut self.level_copies),
            is_in_transition: true,
            ..after
        };

        // With the last level, all goes that is not the run's own.
        let is_last = self.loaded.is_empty();
        let goes = |tag: &LevelTag| levels.iter().any(|(leaving, _)| leaving == tag);
        let mut leaving = partition.into_leaving(world, root, |owner| match owner {
            Owner::Tagged(tag) if goes(&tag) => true,
            _ => is_last && owner != Owner::RUN,
        });
        // The partition has only saved entities, but a level also takes along the unsaved ones that it built.
        for (entity, tag) in world
            .query_mut::<(Entity, &LevelTag)>()
            .with::<Unsaved<'_>>()
        {
            if goes(tag) {
                leaving.push(entity);
            }
        }

        match self.loaded.last().and_then(|level| self.tag(level).ok()) {
            Some(latest) if LiveRoster::of(world).is_some_and(|roster| goes(&roster.active)) => {
                LiveRoster::update(world, |roster| roster.active = latest);
            }
            Some(_) => {}
            // The records are the roster from here on.
            None => root_mut(world, root).observer = None,
        }
        self.remove_entities(world, root, &leaving, context);

        // What stays has lost its level's baseline, and must remember by itself how it was built.
        for identity in world.query_mut::<&mut Identity>() {
            if identity.as_built.is_none() {
                identity.as_built = levels
                    .iter()
                    .find_map(|(_, level)| level.baseline.as_built(&self.registry, identity));
            }
        }
    }

    /// Runs the `before_remove` hooks, despawns the entities, and starts a new era. Returns the tombstones that it
    /// made, each with the handle that it stands for.
    pub(super) fn remove_entities(
        &mut self,
        world: &mut World,
        root: Entity,
        leaving: &[Entity],
        context: &Context<'_>,
    ) -> Vec<(Entity, Entity)> {
        for hook in &self.registry.hooks().before_remove {
            for &entity in leaving {
                hook(world, entity, context);
            }
        }
        let tombstones = links::despawn_and_entomb(&self.registry, world, root, leaving, context);
        self.begin_era(world, root);
        tombstones
    }

    /// Ends a transition in which no level was entered.
    pub(super) fn end_transition(&mut self, world: &mut World, context: &Context<'_>) {
        LiveRoster::forget_saved_run(world);
        self.run_after_restore_hooks(world, context);
        self.is_in_transition = false;
    }

    pub(super) fn run_after_restore_hooks(&self, world: &mut World, context: &Context<'_>) {
        for hook in &self.registry.hooks().after_restore {
            hook(world, context);
        }
    }
}

/// Keeps the handles and tombstones that a prepared arrival has taken from being given out again. A departure makes
/// tombstones, and the game's hooks may spawn.
fn withhold_handles(world: &mut World, root: Entity, id_pool: &mut IdPool) {
    root_mut(world, root).last_tombstone = id_pool.last_tombstone;
    id_pool
        .free
        .retain(|&handle| !id_pool.live.contains(handle));
    if id_pool.ids > world.len() as usize + world.freelist().count() {
        // The arrival has ids that this world has not reached. hecs takes new ids from after the highest that it knows
        // of, so it is told of a free one past them all.
        let past_all = allocator::handle(id_pool.ids as u32, 1);
        id_pool.free.insert(0, bits(past_all));
    }
    allocator::set_free(world, &id_pool.free);
}
