//! Reads a saved run's lists of levels and travellers, with no world. Every way to load a run starts here.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::World;
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::run::{self, Manifest, Redirect, Rounds, RunNotes};
use hecs_rewind_format::{Moves, Path};

use super::arrangement::Resumption;
use super::paths::{FirstSegments, level_of_prefix, level_prefix};
use super::transfer::Transfer;
use super::{Campaign, CampaignError, CampaignResult, LevelState, SavedPart, TravellerRecord};
use crate::identity::{Root, Unsaved};
use crate::registry::Step;
use crate::{Archive, Context, Error, Registry};

/// What an opened run's save holds besides its parts. The campaign keeps it until it is loaded into a world, and saves
/// it again as it is.
#[derive(Clone)]
pub(super) struct OwnSave {
    /// A file of just those sections.
    bytes: Arc<[u8]>,
    /// Whether saving the run without these bytes would lose any objects or resources.
    has_objects_or_resources: bool,
    /// The hashes of the updates that the run reflected. A tool's own registry may know nothing of them.
    pub updates: Vec<u64>,
    /// The redirects among those.
    pub redirects: Vec<Redirect>,
}

/// The game's redirects that a run's lists do not reflect yet, in order. Each is a round of its own, since a later one
/// may move what an earlier one has moved.
struct Redirects(Vec<Moves>);

impl Redirects {
    /// `reflected` are the hashes of the updates that the lists reflect already.
    fn pending(registry: &Registry, reflected: Vec<u64>) -> Self {
        let steps = registry.updates().pending(reflected.into_iter());
        let rounds = steps.into_iter().filter_map(|(_, step)| match step {
            Step::Redirect { from, to } => Some(Moves::from_iter([(from.clone(), to.clone())])),
            _ => None,
        });
        Self(rounds.collect())
    }

    /// Each redirect's old path and new path.
    fn pairs(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().flat_map(|moves| &moves.0)
    }

    /// Takes a path through all of them.
    fn apply(&self, path: Path) -> Path {
        self.0.iter().fold(path, |path, moves| moves.mover()(&path))
    }

    /// Works out today's names of the saved levels. A level is renamed by redirecting its prefix to that of a name
    /// which no level has at that point.
    fn level_names<'a>(&self, saved: impl Iterator<Item = &'a str>) -> LevelNames<'a> {
        let mut by_prefix: AHashMap<Path, &str> =
            saved.map(|name| (level_prefix(name), name)).collect();
        for (from, to) in self.pairs() {
            let is_free = level_of_prefix(to).is_some() && !by_prefix.contains_key(to);
            if is_free && let Some(level) = by_prefix.remove(from) {
                by_prefix.insert(to.clone(), level);
            }
        }
        let names = by_prefix
            .into_iter()
            .map(|(prefix, saved)| (saved, prefix.name().unwrap_or_default().to_owned()));
        LevelNames(names.collect())
    }

    /// The prefixes of the levels that some redirect leads out of, both as it names them and as they are today.
    fn source_levels(&self) -> AHashSet<Path> {
        let mut first_segments = FirstSegments::default();
        self.pairs()
            .map(|(from, to)| (first_segments.of(from), first_segments.of(to)))
            .filter(|(from, to)| from != to)
            .flat_map(|(from, _)| [self.apply(from.clone()), from])
            .collect()
    }

    /// Copies a part out of its section, with the redirects applied to the paths in its moves.
    fn read_part(
        &self,
        archive: &Archive<'_>,
        section: &str,
        rounds: &Rounds,
    ) -> CampaignResult<SavedPart> {
        let bytes = archive
            .0
            .container()
            .section(section)
            .ok_or_else(malformed)?
            .bytes();
        let rounds = run::read_rounds(rounds).map_err(Error::from)?;
        let rounds = rounds.into_iter().map(|moves| {
            let pairs = moves.0.into_iter();
            pairs
                .map(|(from, to)| (self.apply(from), self.apply(to)))
                .collect()
        });
        Ok(SavedPart::new(bytes.into(), rounds.collect()))
    }
}

/// By its name in the save, each level's name today.
struct LevelNames<'a>(AHashMap<&'a str, String>);

impl LevelNames<'_> {
    fn today(&self, saved: &str) -> String {
        self.0.get(saved).map_or(saved, String::as_str).to_owned()
    }

    /// Whether a path is the prefix of one of the saved levels.
    fn has_prefix(&self, path: &Path) -> bool {
        level_of_prefix(path).is_some_and(|name| self.0.contains_key(name))
    }
}

/// The sections of a saved run that list its parts.
struct RunLists {
    manifest: Manifest,
    notes: RunNotes,
    /// The hashes of the game's updates that the lists reflect.
    updates: Vec<u64>,
}

impl RunLists {
    fn read(archive: &Archive<'_>) -> CampaignResult<Self> {
        let container = archive.0.container();
        let manifest = Manifest::read(container)
            .map_err(Error::from)?
            .ok_or(CampaignError::NotARun)?;
        let mut notes =
            RunNotes::read(container, &manifest, &archive.0.limits).map_err(Error::from)?;
        // A run of format version 1 has no notes. Its lists reflect what its index does.
        let updates = notes.updates.take().unwrap_or_else(|| {
            let hashes = archive.0.index().updates.iter();
            hashes.map(|hash| hash.to_native()).collect()
        });
        Ok(Self {
            manifest,
            notes,
            updates,
        })
    }
}

fn malformed() -> Error {
    run::malformed().into()
}

impl Campaign {
    /// Reads a run with no world: for a menu, a history of finished runs, or a tool that changes a run and
    /// [saves](Self::save) it again. No level is loaded, and none is decoded.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{Archive, BoxError, Context, Registry};
    ///
    /// let (registry, mut world, context) = (Registry::builder().build()?, hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// let bytes = campaign.save(&mut world, &context)?.to_bytes()?;
    ///
    /// let opened = Campaign::open(&registry, &Archive::open(&bytes)?)?;
    /// assert!(opened.levels().eq(["Village"]) && opened.loaded().is_empty());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::NotARun`], [`Error::Format`], and [`CampaignError::BadLevel`] if a redirect moves objects out of a
    /// level that is malformed.
    pub fn open(registry: &Registry, archive: &Archive<'_>) -> Result<Self, CampaignError> {
        let (mut campaign, _) = Self::read(registry, archive)?;
        let container = archive.0.container();
        let index = archive.0.index();
        // The campaign outlives the archive, so it copies the sections that `read` has not taken.
        let mut writer = Writer::new(container.metadata(), 0);
        for (name, section) in container
            .sections()
            .filter(|(name, _)| !name.starts_with(run::PREFIX))
        {
            writer.section(name, |out| out.extend_from_slice(section.bytes()));
        }
        let RunLists { notes, updates, .. } = RunLists::read(archive)?;
        campaign.own_save = Some(OwnSave {
            updates,
            redirects: notes.redirects,
            bytes: writer.finish().into(),
            has_objects_or_resources: index.kinds.iter().any(|kind| *kind != Kind::Root)
                || index
                    .columns
                    .iter()
                    .any(|column| column.role == Role::Resource),
        });
        Ok(campaign)
    }

    /// Makes a campaign with all the parts of a saved run, under today's names and paths, and none of its own save.
    ///
    /// It also returns the redirects that are new to the run, but for those of a whole level. The caller finds out
    /// which of them match nothing.
    pub(super) fn read(
        registry: &Registry,
        archive: &Archive<'_>,
    ) -> CampaignResult<(Self, Vec<(Path, Path)>)> {
        let RunLists {
            manifest,
            notes,
            updates,
        } = RunLists::read(archive)?;
        let redirects = Redirects::pending(registry, updates);
        // A transfer may wait for a level that the run has never been to, and that can be renamed too.
        let visited = manifest.levels.iter().map(|level| &*level.name);
        let awaited = notes.transfers.iter().map(|transfer| &*transfer.level);
        let names = redirects.level_names(visited.chain(awaited));

        let mut campaign = Self {
            to_resume: manifest
                .loaded
                .iter()
                .map(|name| names.today(name))
                .collect(),
            limits: archive.0.limits,
            ..Self::new(registry)
        };
        campaign.read_parts(archive, &manifest, &notes.transfers, &redirects, &names)?;
        campaign.read_root_counters(archive);
        campaign.resumption = notes
            .arrangement
            .map(|saved| Resumption::new(saved, &campaign.to_resume));
        let sources = redirects.source_levels();
        campaign.start_transfers(|level| sources.contains(&level_prefix(level)))?;

        let of_objects = redirects
            .pairs()
            .filter(|(from, _)| !names.has_prefix(from))
            .map(|(from, to)| (from.clone(), to.clone()));
        Ok((campaign, of_objects.collect()))
    }

    /// Takes in the levels, the transfers and the records. A level that was loaded is away until it is entered.
    fn read_parts(
        &mut self,
        archive: &Archive<'_>,
        manifest: &Manifest,
        transfers: &[run::Transfer],
        redirects: &Redirects,
        names: &LevelNames<'_>,
    ) -> CampaignResult<()> {
        let read_part =
            |section: String, rounds: &Rounds| redirects.read_part(archive, &section, rounds);
        for (at, run::Level { name, moves }) in manifest.levels.iter().enumerate() {
            let state = match moves {
                Some(moves) => LevelState::Away(read_part(Manifest::level_section(at), moves)?),
                None => LevelState::Fresh,
            };
            self.levels.insert(names.today(name), state);
        }
        for (at, run::Transfer { level, moves }) in transfers.iter().enumerate() {
            self.transfers.push(Transfer {
                level: names.today(level),
                part: read_part(Manifest::transfer_section(at), moves)?,
            });
        }
        for (at, traveller) in manifest.travellers.iter().enumerate() {
            self.records.push(TravellerRecord {
                path: redirects.apply(traveller.path.parse().map_err(|_| malformed())?),
                part: read_part(Manifest::traveller_section(at), &traveller.moves)?,
                is_dead: traveller.is_dead,
            });
        }
        Ok(())
    }

    /// Takes in the numbers of top-level names, so that no new object gets a path which the run has used.
    fn read_root_counters(&mut self, archive: &Archive<'_>) {
        let index = archive.0.index();
        for counter in index.counters.iter() {
            if index.kinds[counter.object.to_native() as usize] == Kind::Root {
                let label = archive.0.label(counter.label.to_native());
                self.root.counters.raise(label, counter.next.to_native());
            }
        }
    }

    /// Loads the own save of a run that was only opened, before the run first puts anything into a world. A load
    /// removes all saved entities, so it is skipped if the world has any.
    pub(super) fn load_if_only_opened(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> CampaignResult<()> {
        if let Some(own) = self.own_save.clone().filter(|_| self.is_untouched(world)) {
            let archive = Archive::open_with_limits(&*own.bytes, &self.limits)?;
            self.load_own_save(world, &archive, context)?;
            self.own_save = None;
        }
        Ok(())
    }

    /// The bytes to save in place of the world, if the run has only been opened. It is an error if the world has been
    /// used, and saving it would lose what those bytes hold.
    pub(super) fn own_save_to_keep(&self, world: &World) -> CampaignResult<Option<&[u8]>> {
        match &self.own_save {
            Some(own) if self.is_untouched(world) => Ok(Some(&own.bytes)),
            Some(own) if own.has_objects_or_resources => Err(CampaignError::OnlyOpened),
            _ => Ok(None),
        }
    }

    /// Whether the run has never had a world, and this one holds nothing that a save would.
    fn is_untouched(&self, world: &World) -> bool {
        let unsaved = world.query::<()>().with::<Unsaved<'_>>().iter().len();
        let unclaimed_roots = world
            .query::<&Root>()
            .iter()
            .filter(|root| root.era.is_none())
            .count();
        self.root.era.is_none() && unsaved + unclaimed_roots == world.len() as usize
    }
}
