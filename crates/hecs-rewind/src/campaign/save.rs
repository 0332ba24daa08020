//! Saves a whole run. The result is the run's own save, with a section for each part and two that list the parts.

use hecs::World;
use hecs_rewind_format::run::{self, Manifest, Redirect, RunNotes, write_rounds};

use super::partition::Purpose;
use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart, TravellerRecord};
use crate::registry::Step;
use crate::save::Section;
use crate::{Archive, Context, Error, Path, Save, SaveKind};

impl Campaign {
    /// Copies the whole run as it is now: the roster, every level, and the resources and providers, which is where a
    /// game keeps its totals. Levels that are away are neither decoded nor copied on this thread.
    ///
    /// A run that was only [opened](Self::open) keeps the header, the resources, the providers, the sections and the
    /// objects of its save. Give it an empty world.
    ///
    /// The example of [`resume`](Self::resume) uses it.
    ///
    /// # Errors
    /// Those of a [wrong world](Self::roster), [`CampaignError::OnlyOpened`], and any error of
    /// [`Registry::save_with`](crate::Registry::save_with).
    pub fn save(&self, world: &mut World, context: &Context<'_>) -> Result<Save, CampaignError> {
        // The levels that a resume must enter. The active one goes last, since the last to be entered becomes active.
        let mut loaded = [&self.to_resume[..], &self.loaded].concat();
        let active = self.active(world);
        loaded.sort_by_key(|name| Some(name.as_str()) == active);
        // Until a level is entered, the run is as it was saved, and so keeps that save's arrangement.
        let as_saved = self.resumption.as_ref().filter(|_| self.loaded.is_empty());
        let (updates, redirects) = self.reflected_updates();
        let mut notes = RunNotes {
            updates: Some(updates),
            redirects,
            transfers: Vec::new(),
            arrangement: as_saved.map(|resumption| resumption.saved.clone()),
        };
        let mut sections = Vec::new();
        let (mut save, records) = match self.own_save_to_keep(world)? {
            Some(bytes) => {
                let own = Archive::open_with_limits(bytes, &self.limits)?;
                (Save::copy_of(&self.registry, &own), self.records.clone())
            }
            None => self.copy_world(world, &loaded, &mut notes, &mut sections, context)?,
        };
        let manifest = self.list_parts(loaded, records, &mut notes, &mut sections);
        for (name, bytes) in [
            (run::SECTION, manifest.to_bytes()),
            (run::NOTES, notes.to_bytes()),
        ] {
            sections.push((name.to_owned(), Section::Bytes(bytes.map_err(Error::from)?)));
        }
        save.limits = self.limits;
        save.set_kind(Some(SaveKind::Run));
        for (name, section) in sections {
            save.add_campaign_section(name, section);
        }
        Ok(save)
    }

    /// The hashes of the updates that the run's lists reflect, and the redirects among them.
    fn reflected_updates(&self) -> (Vec<u64>, Vec<Redirect>) {
        // A tool that has opened the run may not know the game's updates, and must not drop them from the list.
        let earlier = self.own_save.as_ref();
        let (mut updates, mut redirects) = earlier
            .map(|own| (own.updates.clone(), own.redirects.clone()))
            .unwrap_or_default();
        let hashes = self.registry.updates().hashes();
        for (at, step) in self.registry.updates().pending(updates.clone().into_iter()) {
            updates.push(hashes[at]);
            if let Step::Redirect { from, to } = step {
                redirects.push(Redirect {
                    update: hashes[at],
                    paths: [from, to].map(Path::to_string),
                });
            }
        }
        (updates, redirects)
    }

    /// Copies the world, and returns the run's own save and the records. It adds the loaded levels to `sections`, and
    /// the world's arrangement to `notes`.
    fn copy_world(
        &self,
        world: &mut World,
        loaded: &[String],
        notes: &mut RunNotes,
        sections: &mut Vec<(String, Section)>,
        context: &Context<'_>,
    ) -> CampaignResult<(Save, Vec<TravellerRecord>)> {
        let renumbering = self.check_world(world)?;
        self.registry
            .check_resources(context, false, |storage| storage.codec.is_some())?;
        self.take_over(world, &renumbering);
        let partition = self.partition(world, Purpose::Save, context)?;
        for (at, state) in self.levels.values().enumerate() {
            if let LevelState::Loaded(level) = state {
                let save = partition.save_level(level, context)?;
                sections.push((Manifest::level_section(at), Section::Save(save.into())));
            }
        }
        // Halfway through a resume, the world lacks some of the listed levels, and its arrangement is of no use.
        if self.to_resume.is_empty() {
            notes.arrangement = Some(self.arrangement(world, &partition, loaded));
        }
        Ok((
            partition.save_own(context)?,
            self.records_at_rest(world, &partition, context)?,
        ))
    }

    /// Makes the manifest, and lists the transfers in `notes`. It adds the parts that are encoded already to
    /// `sections`, which shares their bytes.
    fn list_parts(
        &self,
        loaded: Vec<String>,
        records: Vec<TravellerRecord>,
        notes: &mut RunNotes,
        sections: &mut Vec<(String, Section)>,
    ) -> Manifest {
        // It gives the part's moves, for its line in a list.
        let mut add_section = |name, part: &SavedPart| {
            sections.push((name, Section::Shared(part.bytes.clone())));
            write_rounds(&part.moves)
        };
        let mut levels = Vec::new();
        for (at, (name, state)) in self.levels.iter().enumerate() {
            let moves = match state {
                LevelState::Fresh => None,
                LevelState::Away(part) => Some(add_section(Manifest::level_section(at), part)),
                // `copy_world` has just added its section, so nothing has moved since.
                LevelState::Loaded(_) => Some(Vec::new()),
            };
            levels.push(run::Level {
                name: name.clone(),
                moves,
            });
        }
        for (at, transfer) in self.transfers.iter().enumerate() {
            notes.transfers.push(run::Transfer {
                level: transfer.level.clone(),
                moves: add_section(Manifest::transfer_section(at), &transfer.part),
            });
        }
        let mut travellers = Vec::new();
        for (at, record) in records.iter().enumerate() {
            travellers.push(run::Traveller {
                path: record.path.to_string(),
                moves: add_section(Manifest::traveller_section(at), &record.part),
                is_dead: record.is_dead,
            });
        }
        Manifest {
            levels,
            loaded,
            travellers,
        }
    }
}
