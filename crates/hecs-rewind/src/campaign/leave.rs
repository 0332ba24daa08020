//! Takes levels, and the travellers, out of the world.

use hecs::{Entity, World};
use hecs_rewind_format::Moves;
use hecs_rewind_format::values::Sharing;

use super::census::{Census, Occasion, Owner};
use super::party::Party;
use super::world::{Unsaved, root_mut};
use super::{Arrival, Campaign, CampaignError, CampaignResult, LevelState, SavedPart, links};
use crate::allocator;
use crate::column::bits;
use crate::identity::{Identity, LevelTag};
use crate::scene::Level;
use crate::snapshot::interrupted::PanicGuard;
use crate::{BoxError, Context};

/// A departure that can no longer fail, and has not touched the world.
struct Departure {
    root: Entity,
    census: Census,
    /// The levels that go, each with its tag.
    levels: Vec<(LevelTag, std::sync::Arc<Level>)>,
    /// The campaign as it will be.
    after: Campaign,
}

impl Campaign {
    /// Keeps a level's state as bytes, and removes its entities. If it is the last level loaded, the travellers' records
    /// are updated and they are removed too.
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
        self.tag(level)?;
        let departure = self.prepare_departure(world, &[level.to_owned()], context)?;

        let watch = PanicGuard::over(world);
        self.go_out(watch.world, departure, context);
        self.end_change(watch.world, context);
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
        // The level and each traveller are loaded by themselves.
        let _sharing = Sharing::begin();
        let mut departure = self.prepare_departure(world, &self.loaded.clone(), context)?;
        let after = &mut departure.after;
        std::mem::swap(&mut after.level_copies, &mut self.level_copies);
        let entrance = after.prepare_entrance(world, Moves::default(), level, context, build);
        std::mem::swap(&mut after.level_copies, &mut self.level_copies);
        let mut entrance = entrance?;

        let watch = PanicGuard::over(world);
        // Nothing that leaving does may take a handle or a tombstone that the arrival has been given.
        let id_pool = &mut entrance.id_pool;
        root_mut(watch.world, departure.root).last_tombstone = id_pool.last_tombstone;
        id_pool
            .free
            .retain(|&handle| !id_pool.live.contains(handle));
        if id_pool.ids > watch.world.len() as usize + watch.world.freelist().count() {
            // hecs takes new ids from after the highest that it knows of.
            id_pool
                .free
                .insert(0, bits(allocator::handle(id_pool.ids as u32, 1)));
        }
        allocator::set_free(watch.world, &id_pool.free);
        self.go_out(watch.world, departure, context);
        (id_pool.free, id_pool.live) = (
            watch.world.freelist().map(bits).collect(),
            Default::default(),
        );
        Ok(self.go_in(watch.world, entrance, context))
    }

    /// The levels are loaded.
    fn prepare_departure(
        &self,
        world: &mut World,
        names: &[String],
        context: &Context<'_>,
    ) -> CampaignResult<Departure> {
        self.check_context(context)?;
        let root = self.take_over(world, &self.check_world(world)?);
        let census = self.census(world, Occasion::Departure, context)?;
        let (mut after, mut levels) = (self.fork(), Vec::new());
        for name in names {
            let level = self.loaded_level(name)?;
            levels.push((level.tag, Level::of(&self.registry, Some(&level.root))));
            let stored = SavedPart::of(&census.level(level, context)?, &self.limits)?;
            after.levels.insert(name.clone(), LevelState::Away(stored));
        }
        after.loaded.retain(|name| !names.contains(name));
        if after.loaded.is_empty() {
            after.records = self.records_at_rest(world, &census, context)?;
            after.to_resume.clear();
        }
        Ok(Departure {
            root,
            census,
            levels,
            after,
        })
    }

    fn go_out(&mut self, world: &mut World, departure: Departure, context: &Context<'_>) {
        let Departure {
            root,
            census,
            levels,
            after,
        } = departure;
        *self = Self {
            level_copies: std::mem::take(&mut self.level_copies),
            is_torn: true,
            ..after
        };
        let is_last = self.loaded.is_empty();
        let goes = |tag: &LevelTag| levels.iter().any(|(theirs, _)| theirs == tag);
        let mut leaving = census.close(world, root, |owner| match owner {
            Owner::LevelTag(tag) if goes(&tag) => true,
            _ => is_last && owner != Owner::RUN,
        });
        let unsaved = world
            .query_mut::<(Entity, &LevelTag)>()
            .with::<Unsaved<'_>>();
        leaving.extend(
            unsaved
                .into_iter()
                .filter(|(_, tag)| goes(tag))
                .map(|(it, _)| it),
        );

        match self.loaded.last().and_then(|level| self.tag(level).ok()) {
            Some(latest) if Party::of(world).is_some_and(|it| goes(&it.active)) => {
                Party::change(world, |party| party.active = latest);
            }
            Some(_) => {}
            None => root_mut(world, root).observer = None,
        }
        self.remove(world, root, &leaving, context);
        // What stays has lost its level's baseline, and must remember by itself how it was built.
        for identity in world
            .query_mut::<&mut Identity>()
            .into_iter()
            .filter(|it| it.as_built.is_none())
        {
            let mut baselines = levels.iter().map(|(_, level)| &level.baseline);
            identity.as_built = baselines.find_map(|it| it.as_built(&self.registry, identity));
        }
    }

    /// Returns the tombstones that it made, each with the handle that it stands for.
    pub(super) fn remove(
        &mut self,
        world: &mut World,
        root: Entity,
        leaving: &[Entity],
        context: &Context<'_>,
    ) -> Vec<(Entity, Entity)> {
        for hook in &self.registry.hooks().before_remove {
            leaving
                .iter()
                .for_each(|&entity| hook(world, entity, context));
        }
        let stand_ins = links::depart(&self.registry, world, root, leaving, context);
        self.begin_era(world, root);
        stand_ins
    }

    pub(super) fn end_change(&mut self, world: &mut World, context: &Context<'_>) {
        Party::forget_saved_run(world);
        let hooks = &self.registry.hooks().after_restore;
        hooks.iter().for_each(|hook| hook(world, context));
        self.is_torn = false;
    }
}
