//! A whole run in one save.

use std::sync::Arc;

use ahash::AHashSet;
use hecs::World;
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::run::{self, Manifest};

use super::census::Occasion;
use super::moves::{Moves, Patches};
use super::{Campaign, CampaignError, Done, LevelState, Record, Stored, base_of};
use crate::save::Section;
use crate::{Archive, Context, Error, Registry, Save};

fn moves_entry(stored: &Stored) -> run::Moves {
    let rounds = stored.moves.iter().map(|moves| {
        let mut pairs: Vec<_> = moves
            .0
            .iter()
            .map(|(from, to)| [from, to].map(Path::to_string))
            .collect();
        pairs.sort();
        pairs
    });
    rounds.collect()
}

fn malformed() -> CampaignError {
    Error::from(run::malformed()).into()
}

impl Campaign {
    /// Copies the whole run as it is now: the roster, every level, and the resources and providers, which is where a
    /// game keeps its totals. Levels that are away are neither decoded nor copied on this thread.
    ///
    /// # Errors
    /// Those of a [wrong world](Self::roster), and any error of [`Registry::save_with`].
    pub fn save(&self, world: &mut World, context: &Context<'_>) -> Result<Save, CampaignError> {
        let renumbering = self.check_world(world)?;
        self.registry
            .check_resources(context, false, |storage| storage.codec.is_some())?;
        self.take_over(world, &renumbering);
        let census = self.census(world, Occasion::Save, context)?;
        let mut save = census.run(context)?;
        save.limits = self.limits;
        let (mut loaded, active) = (
            [&self.to_resume[..], &self.loaded].concat(),
            self.active(world),
        );
        loaded.sort_by_key(|name| Some(name.as_str()) == active);
        let mut manifest = Manifest {
            levels: Vec::new(),
            loaded,
            travellers: Vec::new(),
        };
        for (at, (name, state)) in self.levels.iter().enumerate() {
            let (section, moves) = match state {
                LevelState::Fresh => None,
                LevelState::Away(stored) => {
                    Some((Section::Shared(stored.bytes.clone()), moves_entry(stored)))
                }
                LevelState::Loaded { .. } => Some((
                    Section::Save(self.level_share(&census, name, context)?.into()),
                    Vec::new(),
                )),
            }
            .unzip();
            manifest.levels.push(run::Level {
                name: name.clone(),
                moves,
            });
            section.into_iter().for_each(|section| {
                save.add_campaign_section(Manifest::level_section(at), section)
            });
        }
        for (
            at,
            Record {
                path,
                stored,
                is_dead,
            },
        ) in self
            .records_at_rest(world, &census, context)?
            .into_iter()
            .enumerate()
        {
            manifest.travellers.push(run::Traveller {
                path: path.to_string(),
                moves: moves_entry(&stored),
                is_dead,
            });
            save.add_campaign_section(
                Manifest::traveller_section(at),
                Section::Shared(stored.bytes),
            );
        }
        save.add_campaign_section(
            run::SECTION.to_owned(),
            Section::Bytes(manifest.to_bytes().map_err(Error::from)?),
        );
        Ok(save)
    }

    /// Reads a run with no world, for a menu or a history of finished runs. No level is loaded, and none is decoded.
    ///
    /// # Errors
    /// [`CampaignError::NotARun`], and [`Error::Format`].
    pub fn open(registry: &Registry, archive: &Archive<'_>) -> Result<Self, CampaignError> {
        let container = archive.0.container();
        let manifest = Manifest::read(container)
            .map_err(Error::from)?
            .ok_or(CampaignError::NotARun)?;
        let patches = Patches::since(registry, archive);
        let parse = |path: &String| {
            path.parse()
                .map(|path| patches.redirect(path))
                .map_err(|_| malformed())
        };
        let stored = |name: String, moves: &run::Moves| -> Done<Stored> {
            let rounds = moves.iter().map(|pairs| {
                pairs
                    .iter()
                    .map(|[from, to]| Ok((parse(from)?, parse(to)?)))
                    .collect::<Done<_>>()
                    .map(Moves)
            });
            Ok(Stored::new(
                Arc::from(container.section(&name).ok_or_else(malformed)?.bytes()),
                rounds.collect::<Done<_>>()?,
            ))
        };
        // A level is renamed by redirecting what its paths start with.
        let names: AHashSet<&str> = manifest.levels.iter().map(|level| &*level.name).collect();
        let renamed = |name: &String| {
            let base = patches.redirect(base_of(name));
            let new = base
                .name()
                .filter(|new| base == base_of(new) && !names.contains(new));
            new.unwrap_or(name).to_owned()
        };

        let to_resume = manifest.loaded.iter().map(renamed).collect();
        let mut campaign = Self {
            to_resume,
            limits: archive.0.limits,
            ..Self::new(registry)
        };
        for (at, run::Level { name, moves }) in manifest.levels.iter().enumerate() {
            let state = moves
                .as_ref()
                .map(|moves| stored(Manifest::level_section(at), moves))
                .transpose()?;
            campaign.levels.insert(
                renamed(name),
                state.map_or(LevelState::Fresh, LevelState::Away),
            );
        }
        for (
            at,
            run::Traveller {
                path,
                moves,
                is_dead,
            },
        ) in manifest.travellers.iter().enumerate()
        {
            let (path, stored) = (
                parse(path)?,
                stored(Manifest::traveller_section(at), moves)?,
            );
            campaign.records.push(Record {
                path,
                stored,
                is_dead: *is_dead,
            });
        }
        let index = archive.0.index();
        for counter in index
            .counters
            .iter()
            .filter(|it| index.kinds[it.object.to_native() as usize] == Kind::Root)
        {
            campaign.root.counters.raise(
                archive.0.label(counter.label.to_native()),
                counter.next.to_native(),
            );
        }
        Ok(campaign)
    }
}
