//! Builds and loads levels and travellers outside the game's world.
//!
//! Each gets a scratch world of its own, where the ordinary load applies all its rules and can fail without harm.
//! Placeholders there hold the ids that are in use, so the entities keep their handles when they move in.

use hecs::{ColumnBatchType, Entity, World};
use hecs_rewind_format::Path;

use super::census::save_timeless_travellers;
use super::{Campaign, CampaignError, Done, Record, Stored, base_of, links};
use crate::column::{bits, entity};
use crate::identity::{IndexCache, Root};
use crate::save::PartLoad;
use crate::snapshot::{Survey, allocator};
use crate::{BoxError, Context, Error, Report, Timeless};

struct Placeholder;

/// The ids of the game's world, as they will be once the parts so far have moved in.
pub(super) struct Ids {
    live: Vec<Entity>,
    free: Vec<u64>,
    last_tombstone: u32,
}

/// A level's or a traveller's objects.
pub(super) struct Part {
    pub world: World,
    pub root: Entity,
    pub report: Option<Report>,
}

impl Ids {
    /// For a part that will not move in.
    pub fn none() -> Self {
        Self {
            live: Vec::new(),
            free: Vec::new(),
            last_tombstone: u32::MAX,
        }
    }

    /// If the world has no root, the id that it would spawn next is kept for one.
    pub fn of(world: &mut World, last_tombstone: u32) -> Self {
        let mut survey = Survey::default();
        survey.take(world);
        let mut live: Vec<Entity> = survey.live().map(entity).collect();
        if Root::find(world).is_none() {
            live.push(
                survey
                    .free
                    .pop()
                    .map_or(allocator::handle(live.len() as u32, 1), entity),
            );
        }
        Self {
            live,
            free: survey.free,
            last_tombstone,
        }
    }

    pub fn scratch(&self, base: Option<Path>) -> Part {
        let (mut world, mut types) = (World::new(), ColumnBatchType::new());
        types.add::<Timeless>().add::<Placeholder>();
        let batch = types.into_batch(self.live.len() as u32);
        if let Some((mut timeless, mut placeholders)) = batch.writer().zip(batch.writer()) {
            self.live
                .iter()
                .for_each(|_| _ = (timeless.push(Timeless), placeholders.push(Placeholder)));
        }
        allocator::spawn_batch_as(
            &mut world,
            &self.live,
            batch.build().expect("both columns were filled"),
        );
        allocator::set_free(&mut world, &self.free);
        let root = world.spawn((Root {
            base,
            last_tombstone: self.last_tombstone,
            ..Root::new()
        },));
        Part {
            world,
            root,
            report: None,
        }
    }

    /// Takes the part's root out, and counts its entities as live.
    pub fn add(&mut self, part: &mut Part) -> Root {
        let root = part
            .world
            .remove_one::<Root>(part.root)
            .expect("a part has a root until it is added");
        _ = part.world.despawn(part.root);
        self.live.extend(part.entities());
        (self.free, self.last_tombstone) = (
            part.world.freelist().map(bits).collect(),
            root.last_tombstone,
        );
        root
    }

    /// The world's freelist is right only once every part that was added has moved in.
    pub fn move_in(&self, world: &mut World, part: &mut World) {
        entities(part)
            .into_iter()
            .for_each(|entity| allocator::put_back(world, part, entity, entity));
        IndexCache::forget(world);
    }

    pub fn finish(self, world: &mut World) {
        allocator::set_free(world, &self.free);
    }
}

impl Part {
    pub fn entities(&self) -> Vec<Entity> {
        entities(&self.world)
    }
}

fn entities(scratch: &World) -> Vec<Entity> {
    scratch
        .query::<Entity>()
        .without::<&Placeholder>()
        .iter()
        .collect()
}

impl Campaign {
    pub(super) fn build_level(
        &self,
        ids: &Ids,
        level: &str,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> Done<Part> {
        let (mut part, fail) = (ids.scratch(Some(base_of(level))), |cause| {
            CampaignError::Build {
                level: level.to_owned(),
                cause,
            }
        });
        build(&mut part.world).map_err(fail)?;
        part.world.flush();
        if !part.world.satisfies::<&Root>(part.root)
            || !ids
                .live
                .iter()
                .all(|&it| part.world.satisfies::<&Placeholder>(it))
        {
            return Err(fail(
                "it cleared the world that it was given, or despawned what it had not spawned"
                    .into(),
            ));
        }
        save_timeless_travellers(&mut part.world);
        self.scene.mark_placed(&mut part.world, level);
        Ok(part)
    }

    pub(super) fn load_record(
        &self,
        ids: &Ids,
        record: &Record,
        load: PartLoad,
        context: &Context<'_>,
    ) -> Done<Part> {
        let mut part = ids.scratch(None);
        self.load_stored(&mut part, &record.stored, load, context)
            .map_err(CampaignError::in_record(&record.path))?;
        Ok(part)
    }

    pub(super) fn load_stored(
        &self,
        part: &mut Part,
        stored: &Stored,
        load: PartLoad,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let report =
            self.registry
                .load_part(&mut part.world, &stored.open(&self.limits)?, load, context)?;
        stored
            .moves
            .iter()
            .for_each(|moves| moves.apply_to_world(&mut part.world));
        // What the level built and no save holds, such as its camera, may refer to an object that has moved on.
        if !report.removed.is_empty() {
            let gone = report
                .removed
                .iter()
                .map(|entry| (entry.entity, Some(entry.path.clone())))
                .collect();
            links::entomb(
                &self.registry,
                &mut part.world,
                part.root,
                gone,
                &Context::new(),
            );
        }
        part.report = Some(report);
        Ok(())
    }
}
