//! A whole run in one save.

use std::sync::Arc;

use hecs::World;
use hecs_rewind_format::{FormatError, Path};
use rkyv::rancor;

use super::leave::Owner;
use super::{Campaign, CampaignError, Done, LevelState, Record, RecordState, Stored};
use crate::save::{CAMPAIGN_PREFIX, Section};
use crate::{Archive, Context, Error, Registry, Report, Save};

/// The section `campaign/run`. The bytes of the levels and records are the sections `campaign/level/N` and
/// `campaign/traveller/N`, by their positions here. Each is a save of its own.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Manifest {
    levels: Vec<LevelEntry>,
    /// The levels that were loaded, the active one last.
    loaded: Vec<String>,
    travellers: Vec<TravellerEntry>,
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct LevelEntry {
    name: String,
    /// Nothing for a level that was reset, which has no section.
    guests: Option<Vec<String>>,
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct TravellerEntry {
    path: String,
    guests: Vec<String>,
    is_dead: bool,
}

fn texts(paths: &[Path]) -> Vec<String> {
    paths.iter().map(Path::to_string).collect()
}

fn malformed() -> CampaignError {
    Error::from(FormatError::invalid("its list of levels and travellers is malformed")).into()
}

impl Campaign {
    /// Copies the whole run as it is now: the roster, every level, and the resources and providers, which is where a
    /// game keeps its totals. Levels that are away are neither decoded nor copied on this thread.
    ///
    /// # Errors
    /// [`CampaignError::WorldCleared`], and any error of [`Registry::save_with`].
    pub fn save(&self, world: &mut World, context: &Context<'_>) -> Result<Save, CampaignError> {
        self.prepare(world)?;
        let census = self.census(world, true, context)?;
        let mut save = census.share(Owner::Nobody, None, None, context)?.save;
        let loaded = self.interrupted.iter().chain(&self.loaded).cloned().collect();
        let mut manifest = Manifest { levels: Vec::new(), loaded, travellers: Vec::new() };
        for (at, (name, state)) in self.levels.iter().enumerate() {
            let stored = match state {
                LevelState::Fresh => None,
                LevelState::Away(stored) => Some((Section::Shared(stored.bytes.clone()), stored.guests.clone())),
                LevelState::Loaded { .. } => self
                    .level_share(&census, name, context)
                    .map(|it| Some((Section::Save(it.save.into()), it.guests)))?,
            };
            manifest
                .levels
                .push(LevelEntry { name: name.clone(), guests: stored.as_ref().map(|(_, guests)| texts(guests)) });
            stored.into_iter().for_each(|(section, _)| save.add_campaign_section(&format!("level/{at}"), section));
        }
        for (at, Record { path, stored, state }) in
            self.records_at_rest(world, &census, context)?.into_iter().enumerate()
        {
            manifest.travellers.push(TravellerEntry {
                path: path.to_string(),
                guests: texts(&stored.guests),
                is_dead: state == RecordState::Dead,
            });
            save.add_campaign_section(&format!("traveller/{at}"), Section::Shared(stored.bytes));
        }
        let manifest = rkyv::to_bytes::<rancor::Error>(&manifest).map_err(|_| malformed())?;
        save.add_campaign_section("run", Section::Bytes(manifest.to_vec()));
        Ok(save)
    }

    /// Reads a run with no world, for a menu or a history of finished runs. No level is loaded, and none is decoded.
    ///
    /// # Errors
    /// [`CampaignError::NotARun`], and [`Error::Format`].
    pub fn open(registry: &Registry, archive: &Archive<'_>) -> Result<Self, CampaignError> {
        let section = |name: &str| archive.0.container().section(&format!("{CAMPAIGN_PREFIX}{name}"));
        let manifest = section("run").ok_or(CampaignError::NotARun)?.aligned(8);
        let manifest = rkyv::from_bytes::<Manifest, rancor::Failure>(manifest).map_err(|_| malformed())?;
        let parse = |path: &String| path.parse::<Path>().map_err(|_| malformed());
        let stored = |name: String, guests: &[String]| -> Done<Stored> {
            Ok(Stored {
                bytes: Arc::from(section(&name).ok_or_else(malformed)?.bytes()),
                guests: guests.iter().map(parse).collect::<Done<_>>()?,
            })
        };
        let mut campaign = Self { interrupted: manifest.loaded, ..Self::new(registry) };
        for (at, LevelEntry { name, guests }) in manifest.levels.into_iter().enumerate() {
            let state = guests.map(|guests| stored(format!("level/{at}"), &guests)).transpose()?;
            campaign.levels.insert(name, state.map_or(LevelState::Fresh, LevelState::Away));
        }
        for (at, TravellerEntry { path, guests, is_dead }) in manifest.travellers.iter().enumerate() {
            let state = if *is_dead { RecordState::Dead } else { RecordState::Resting };
            campaign.records.push(Record {
                path: parse(path)?,
                stored: stored(format!("traveller/{at}"), guests)?,
                state,
            });
        }
        Ok(campaign)
    }

    /// Resumes a run. It empties the world as any load does, and loads the resources and providers. The game then
    /// [enters](Self::enter) the [interrupted](Self::interrupted) levels.
    ///
    /// # Errors
    /// Any error of [`open`](Self::open) or [`Registry::load_with`].
    pub fn load(
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<(Self, Report), CampaignError> {
        let mut campaign = Self::open(registry, archive)?;
        let report = registry.load_with(world, archive, context)?;
        let root = crate::scene::ensure_root(world);
        // A level's own timeless entities are not saved, so the load has left them.
        let tagged =
            world.query_mut::<hecs::Entity>().with::<&crate::identity::Resident>().into_iter().collect::<Vec<_>>();
        campaign.remove(world, root, &tagged, context);
        Ok((campaign, report))
    }

    /// The levels that were loaded when this run was saved and have not been entered since, the active one last.
    pub fn interrupted(&self) -> &[String] {
        &self.interrupted
    }
}
