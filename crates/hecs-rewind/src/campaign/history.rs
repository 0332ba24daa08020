//! Saves a run with the frames of its current level, and brings them back.
//!
//! A frame is a plain save of the world, which knows nothing of the run. So the run is resumed first. The frames are then
//! shown in its world, one after another, and each is given back what the campaign knows of its objects.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;
use hecs_rewind_format::replay::Reader;

use super::party::Party;
use super::{Campaign, CampaignError, LevelState, Resumed};
use crate::identity::{Identity, Placement, Resident, Root};
use crate::save::{StoredHistory, Visit};
use crate::{Archive, BoxError, Context, Error, Report, Save, Timeline};

impl Campaign {
    /// Like [`save`](Self::save), with up to so many of the timeline's frames before its current one, as for
    /// [`Timeline::save_history`]. If the world has changed since that frame, it is recorded first.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_history(
        &self,
        world: &mut World,
        timeline: &mut Timeline,
        frames: usize,
        context: &Context<'_>,
    ) -> Result<Save, CampaignError> {
        let mut save = self.save(world, context)?;
        timeline.record_if_changed(world, context)?;
        let needs_context =
            self.registry.converts_any() && timeline.save_with(context)?.needs_context();
        timeline.add_history(&mut save, frames, needs_context.then_some(context));
        Ok(save)
    }

    /// Like [`resume`](Self::resume), and starts the timeline with the frames that [`save_history`](Self::save_history) stored.
    ///
    /// If a patch has changed what a loaded level builds, they are dropped, and the report's
    /// [`lost_history`](Report::lost_history) says so. Changed types are migrated.
    ///
    /// # Errors
    /// As for [`resume`](Self::resume).
    pub fn resume_history(
        timeline: &mut Timeline,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
        build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        let (campaign, mut resumed) =
            Self::resume(&timeline.registry().clone(), world, archive, context, build)?;
        timeline.reset();
        let history = StoredHistory::of(archive);
        let (frames, mut loss) = history.map_or((None, None), |it| (it.frames, it.loss));
        match frames {
            Some(frames) if is_as_saved(&resumed) => {
                loss = campaign
                    .restore_frames(timeline, world, frames, context)
                    .or(loss)
            }
            Some(_) => {
                loss = Some("the level is not as it was when its frames were recorded".to_owned())
            }
            None => {}
        }
        if timeline.current().is_none() {
            timeline.record_with(world, context)?;
        }
        let kept = timeline.kept().ok_or(Error::NothingRecorded)?;
        (resumed.report.restored_frames, resumed.report.lost_history) =
            ((kept.end().number() - kept.start().number()) as usize, loss);
        Ok((campaign, resumed))
    }

    /// Leaves the world as it was resumed. Returns why some frames are missing, if any are.
    fn restore_frames(
        &self,
        timeline: &mut Timeline,
        world: &mut World,
        frames: Reader,
        context: &Context<'_>,
    ) -> Option<String> {
        let bookkeeping = Bookkeeping::of(self, world)?;
        let named = world
            .query_mut::<Entity>()
            .with::<&Identity>()
            .into_iter()
            .collect();
        let restored = Visit::begin(
            (&self.registry, frames),
            world,
            (named, true),
            true,
            context,
        )
        .and_then(|mut visit| {
            let restoration = timeline.record_frames(world, &mut visit, context, &|world| {
                bookkeeping.give_to(world)
            });
            visit.show(world, visit.frames() - 1, context)?;
            bookkeeping.give_to(world);
            bookkeeping.restore_identities(world);
            timeline
                .record_after(restoration.passage, world, context)
                .map(|()| restoration.loss)
        });
        restored.unwrap_or_else(|error| Some(error.to_string()))
    }
}

/// Whether the world has the objects that the frames have, under the same handles and paths, with no value from a patch.
fn is_as_saved(resumed: &Resumed) -> bool {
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
struct Bookkeeping {
    root: Root,
    active: Resident,
    /// Of the living objects, and of the destroyed ones that a loaded level built.
    by_path: AHashMap<PathKey, (Identity, Option<Resident>)>,
    unnamed: AHashMap<Entity, Resident>,
}

impl Bookkeeping {
    fn of(campaign: &Campaign, world: &World) -> Option<Self> {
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
        for (identity, tag) in &mut world.query::<(&Identity, Option<&Resident>)>() {
            by_path.insert(identity.path.key(), (identity.clone(), tag.copied()));
        }
        let mut unnamed = world.query::<(Entity, &Resident)>().without::<&Identity>();
        Some(Self {
            root: Root::clone(&*Root::of(world)?),
            active: Party::of(world).map_or(Resident::OF_THE_RUN, |party| party.active),
            by_path,
            unnamed: unnamed.iter().map(|(entity, tag)| (entity, *tag)).collect(),
        })
    }

    /// The frame keeps its own numbers for new names.
    fn give_to(&self, world: &mut World) {
        for root in world.query_mut::<&mut Root>() {
            *root = Root {
                counters: root.counters.clone(),
                ..self.root.clone()
            };
        }
        for (entity, identity, tag) in
            world.query_mut::<(Entity, Option<&mut Identity>, Option<&mut Resident>)>()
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

    fn restore_identities(&self, world: &mut World) {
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
