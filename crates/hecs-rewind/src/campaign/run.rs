//! A whole run in one save.

use hecs::World;
use hecs_rewind_format::run::{self, Manifest, Notes, Redirect, write_rounds};

use super::census::Occasion;
use super::{Campaign, CampaignError, CampaignResult, LevelState, Record};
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
    /// # Errors
    /// Those of a [wrong world](Self::roster), [`CampaignError::OnlyOpened`], and any error of
    /// [`Registry::save_with`](crate::Registry::save_with).
    pub fn save(&self, world: &mut World, context: &Context<'_>) -> Result<Save, CampaignError> {
        let (mut loaded, active) = (
            [&self.to_resume[..], &self.loaded].concat(),
            self.active(world),
        );
        loaded.sort_by_key(|name| Some(name.as_str()) == active);
        // Until a level is entered, the run is as it was saved.
        let as_saved = self.resumption.as_ref().filter(|_| self.loaded.is_empty());
        let (updates, redirects) = self.reflected();
        let mut notes = Notes {
            updates: Some(updates),
            redirects,
            transfers: Vec::new(),
            arrangement: as_saved.map(|it| it.saved.clone()),
        };
        let mut sections = Vec::new();
        let (mut save, records) = match self.own_part_to_keep(world)? {
            Some(bytes) => {
                let own = Archive::open_with_limits(bytes, &self.limits)?;
                (Save::copy_of(&self.registry, &own), self.records.clone())
            }
            None => self.copy_world(world, &loaded, (&mut notes, &mut sections), context)?,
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
        sections
            .into_iter()
            .for_each(|(name, it)| save.add_campaign_section(name, it));
        Ok(save)
    }

    /// The updates that the run's lists reflect, and the redirects among them.
    fn reflected(&self) -> (Vec<u64>, Vec<Redirect>) {
        let earlier = self.own_part.as_ref();
        let (mut updates, mut redirects) = earlier
            .map(|it| (it.updates.clone(), it.redirects.clone()))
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

    /// Returns the run's own save and the records. It adds the sections of the loaded levels.
    fn copy_world(
        &self,
        world: &mut World,
        loaded: &[String],
        (notes, sections): (&mut Notes, &mut Vec<(String, Section)>),
        context: &Context<'_>,
    ) -> CampaignResult<(Save, Vec<Record>)> {
        let renumbering = self.check_world(world)?;
        self.registry
            .check_resources(context, false, |storage| storage.codec.is_some())?;
        self.take_over(world, &renumbering);
        let census = self.census(world, Occasion::Save, context)?;
        for (at, state) in self.levels.values().enumerate() {
            if let LevelState::Loaded(level) = state {
                let save = census.level(level, context)?;
                sections.push((Manifest::level_section(at), Section::Save(save.into())));
            }
        }
        if self.to_resume.is_empty() {
            notes.arrangement = Some(self.arrangement(world, &census, loaded));
        }
        Ok((
            census.run(context)?,
            self.records_at_rest(world, &census, context)?,
        ))
    }

    /// It adds the sections that are bytes already.
    fn list_parts(
        &self,
        loaded: Vec<String>,
        records: Vec<Record>,
        notes: &mut Notes,
        sections: &mut Vec<(String, Section)>,
    ) -> Manifest {
        let mut share = |name, stored: &super::SavedPart| {
            sections.push((name, Section::Shared(stored.bytes.clone())));
            write_rounds(&stored.moves)
        };
        let levels = self
            .levels
            .iter()
            .enumerate()
            .map(|(at, (name, state))| run::Level {
                name: name.clone(),
                moves: match state {
                    LevelState::Fresh => None,
                    LevelState::Away(stored) => Some(share(Manifest::level_section(at), stored)),
                    LevelState::Loaded(_) => Some(Vec::new()),
                },
            });
        let levels = levels.collect();
        notes.transfers.extend(
            self.transfers
                .iter()
                .enumerate()
                .map(|(at, it)| run::Transfer {
                    level: it.level.clone(),
                    moves: share(Manifest::transfer_section(at), &it.stored),
                }),
        );
        let travellers = records
            .iter()
            .enumerate()
            .map(|(at, record)| run::Traveller {
                path: record.path.to_string(),
                moves: share(Manifest::traveller_section(at), &record.stored),
                is_dead: record.is_dead,
            });
        Manifest {
            levels,
            loaded,
            travellers: travellers.collect(),
        }
    }
}
