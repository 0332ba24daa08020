//! Brings a level, and the travellers, into the world.

use std::sync::Arc;

use hecs::{Entity, World};

use super::scratch::Ids;
use super::world::root_mut;
use super::{Campaign, CampaignError, LevelState, Traveller, base_of, links};
use crate::identity::{Party, Resident, Seat};
use crate::save::PartLoad;
use crate::snapshot::interrupted::Watch;
use crate::{BoxError, Context, Report, frame};

/// What entering a level did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// The travellers that came with it, in the roster's order, for the game to place.
    pub travellers: Vec<Entity>,
    /// The report of laying the level's remembered state over it, if it had any.
    pub report: Option<Report>,
    /// The report of rebuilding each traveller that was resting.
    pub traveller_reports: Vec<Report>,
}

impl Campaign {
    /// Builds a level, lays its remembered state over it, and adds it to the world. If it is the only level loaded, the
    /// travellers come too, under new handles.
    ///
    /// `build` gets a world of its own, whose entities then move into `world` under the same handles. All that it
    /// spawns is marked as placed, under paths that start with the level's name.
    ///
    /// # Errors
    /// [`CampaignError::Loaded`], those of a [wrong world](Self::roster),
    /// [`Error::MissingContext`](crate::Error::MissingContext) unless every resource and provider is lent mutably,
    /// [`CampaignError::Build`], [`CampaignError::BadLevel`] and [`CampaignError::BadRecord`].
    pub fn enter(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
        build: impl FnOnce(&mut World) -> Result<(), BoxError>,
    ) -> Result<Arrival, CampaignError> {
        self.check_away(level)?;
        self.check_context(context)?;
        let renumbering = self.check_world(world)?;
        let last_tombstone = self.last_tombstone(world);
        let (mut ids, mut resting) = (Ids::of(world, last_tombstone), Vec::new());
        // Each scratch world is as large as all before it together, so they are not kept.
        let mut waiting = World::new();
        for record in self.records.iter().filter(|record| !record.is_dead) {
            let mut part =
                self.load_record(&ids, record, PartLoad { runs_prefabs: true }, context)?;
            resting.push((ids.add(&mut part), part.report.take()));
            ids.move_in(&mut waiting, &mut part.world);
        }
        let mut part = self.build_level(&ids, level, build)?;
        let moves = self.reconcile(
            &mut part,
            level,
            self.abroad(world, &renumbering, level)?,
            context,
        )?;
        let (level_root, tag) = (ids.add(&mut part), Resident(frame::unique()));
        part.entities()
            .into_iter()
            .for_each(|entity| _ = part.world.insert_one(entity, tag));

        // Nothing can fail from here on.
        let watch = Watch::over(world);
        let world = &mut *watch.world;
        self.is_torn = true;
        let root = self.take_over(world, &renumbering);
        self.settle(world);
        ids.move_in(world, &mut waiting);
        resting
            .iter()
            .for_each(|(their_root, _)| links::inherit(root_mut(world, root), their_root));
        // The level has today's paths already, so it comes in after the moves.
        moves.apply_to_world(world);
        ids.move_in(world, &mut part.world);
        ids.finish(world);
        links::inherit(root_mut(world, root), &level_root);
        links::relink(&self.registry, world, root, context);
        root_mut(world, root).counters.pass(&base_of(level));
        self.reserve(
            world,
            part.report
                .iter()
                .flat_map(|report| &report.added)
                .map(|entry| &entry.path),
        );

        self.levels.insert(
            level.to_owned(),
            LevelState::Loaded {
                root: Box::new(level_root),
                tag,
            },
        );
        self.move_stored(&moves);
        let is_resuming = self.to_resume.extract_if(.., |name| name == level).count() > 0;
        let travellers = if self.loaded.is_empty() {
            self.set_out(world, root, tag, is_resuming)
        } else {
            Vec::new()
        };
        self.loaded.push(level.to_owned());
        Party::change(world, |party| party.active = tag);
        self.scene.assign_paths(world);
        self.begin_era(world, root);

        let traveller_reports = resting
            .into_iter()
            .filter_map(|(_, report)| report)
            .collect();
        let mut arrival = Arrival {
            travellers,
            report: part.report,
            traveller_reports,
        };
        self.finish_arrival(world, &mut arrival, context);
        self.is_torn = false;
        Ok(arrival)
    }

    /// Hands the roster over to the world, and returns the living. One whose parent did not come along stands by
    /// itself, unless the run is being resumed: then the parent's level may be the next to come.
    fn set_out(
        &mut self,
        world: &mut World,
        root: Entity,
        active: Resident,
        is_resuming: bool,
    ) -> Vec<Entity> {
        // An update may have discarded a traveller's prefab. And a seat for an object with no marker would be for one of
        // the dead who has no record, with whom no level could be left.
        let has_come = |path| {
            self.scene
                .find(world, path)
                .is_some_and(|entity| world.satisfies::<&Traveller>(entity))
        };
        self.records = self
            .records
            .iter()
            .filter(|record| record.is_dead || has_come(&record.path))
            .cloned()
            .collect();
        let seats = self
            .records
            .iter()
            .map(|record| Seat {
                path: record.path.clone(),
                keepsake: None,
            })
            .collect();
        root_mut(world, root).party = Some(Arc::new(Party { active, seats }));
        let living = self.records.extract_if(.., |record| !record.is_dead);
        let travellers: Vec<Entity> = living
            .filter_map(|record| self.scene.find(world, &record.path))
            .collect();
        for &traveller in &travellers {
            if !is_resuming && self.scene.parent(world, traveller).is_none() {
                (self.registry.parents().remove)(world, traveller);
            }
        }
        travellers
    }

    fn finish_arrival(&self, world: &mut World, arrival: &mut Arrival, context: &Context<'_>) {
        let hooks = self.registry.hooks();
        for report in arrival
            .traveller_reports
            .iter_mut()
            .chain(&mut arrival.report)
        {
            report.unresolved.retain(|it| {
                it.target
                    .as_ref()
                    .is_none_or(|target| self.scene.find(world, target).is_none())
            });
            for entity in report.respawned.iter().map(|entry| entry.entity) {
                for supply in &hooks.suppliers {
                    supply(world, entity, context);
                }
                for hook in &hooks.after_revive {
                    if world.contains(entity) {
                        hook(world, entity, context);
                    }
                }
            }
        }
        hooks
            .after_restore
            .iter()
            .for_each(|hook| hook(world, context));
    }
}
