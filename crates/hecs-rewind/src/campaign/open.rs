//! Reads a saved run's lists, with no world.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::World;
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::run::{self, Manifest, Notes, Redirect, Rounds};
use hecs_rewind_format::{Moves, Path};

use super::arrangement::Resumption;
use super::transfer::Transfer;
use super::world::Unsaved;
use super::{
    Campaign, CampaignError, CampaignResult, LevelState, Record, SavedPart, Tops, base_of,
};
use crate::registry::Step;
use crate::{Archive, Context, Error, Registry};

/// What an opened run's save holds besides its levels and travellers. It is kept until it is loaded.
#[derive(Clone)]
pub(super) struct OwnPart {
    /// A file of those sections.
    bytes: Arc<[u8]>,
    has_objects_or_resources: bool,
    /// What the run reflected, which a tool's own registry may know nothing of.
    pub updates: Vec<u64>,
    pub redirects: Vec<Redirect>,
}

/// The game's redirects that a run's lists do not reflect yet, each as a round of its own.
struct Redirects(Vec<Moves>);

impl Redirects {
    fn pending(registry: &Registry, reflected: Vec<u64>) -> Self {
        let steps = registry.updates().pending(reflected.into_iter());
        let rounds = steps.into_iter().filter_map(|(_, step)| match step {
            Step::Redirect { from, to } => Some(Moves::from_iter([(from.clone(), to.clone())])),
            _ => None,
        });
        Self(rounds.collect())
    }

    fn pairs(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().flat_map(|moves| &moves.0)
    }

    fn apply(&self, path: Path) -> Path {
        self.0.iter().fold(path, |path, moves| moves.mover()(&path))
    }

    /// By its name in the save, each level's name today. A level is renamed by redirecting what its paths start with,
    /// to a name that no level has at that point.
    fn level_names<'a>(&self, saved: impl Iterator<Item = &'a str>) -> AHashMap<&'a str, String> {
        let mut by_base: AHashMap<Path, &str> = saved.map(|it| (base_of(it), it)).collect();
        for (from, to) in self.pairs() {
            let is_free =
                to.name().is_some_and(|it| *to == base_of(it)) && !by_base.contains_key(to);
            if is_free && let Some(level) = by_base.remove(from) {
                by_base.insert(to.clone(), level);
            }
        }
        let name = |base: Path| base.name().unwrap_or_default().to_owned();
        by_base
            .into_iter()
            .map(|(base, saved)| (saved, name(base)))
            .collect()
    }
}

/// Also gives the hashes of the updates that they reflect.
fn read_lists(archive: &Archive<'_>) -> CampaignResult<(Manifest, Notes, Vec<u64>)> {
    let (container, index) = (archive.0.container(), archive.0.index());
    let manifest = Manifest::read(container)
        .map_err(Error::from)?
        .ok_or(CampaignError::NotARun)?;
    let mut notes = Notes::read(container, &manifest, &archive.0.limits).map_err(Error::from)?;
    let of_index = || index.updates.iter().map(|hash| hash.to_native()).collect();
    let updates = notes.updates.take().unwrap_or_else(of_index);
    Ok((manifest, notes, updates))
}

impl Campaign {
    /// Reads a run with no world: for a menu, a history of finished runs, or a tool that changes a run and
    /// [saves](Self::save) it again. No level is loaded, and none is decoded.
    ///
    /// # Errors
    /// [`CampaignError::NotARun`], [`Error::Format`], and [`CampaignError::BadLevel`] if a redirect moves objects out of a
    /// level that is malformed.
    pub fn open(registry: &Registry, archive: &Archive<'_>) -> Result<Self, CampaignError> {
        let (mut campaign, _) = Self::read(registry, archive)?;
        let (container, index) = (archive.0.container(), archive.0.index());
        let mut writer = Writer::new(container.metadata(), 0);
        for (name, section) in container
            .sections()
            .filter(|(name, _)| !name.starts_with(run::PREFIX))
        {
            writer.section(name, |out| out.extend_from_slice(section.bytes()));
        }
        let (_, notes, updates) = read_lists(archive)?;
        campaign.own_part = Some(OwnPart {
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

    /// Also returns the redirects that are new to the run, and have not renamed a level.
    pub(super) fn read(
        registry: &Registry,
        archive: &Archive<'_>,
    ) -> CampaignResult<(Self, Vec<(Path, Path)>)> {
        let (container, index, limits) =
            (archive.0.container(), archive.0.index(), archive.0.limits);
        let (manifest, notes, updates) = read_lists(archive)?;
        let redirects = Redirects::pending(registry, updates);

        let malformed = || Error::from(run::malformed());
        let stored = |section: String, rounds: &Rounds| -> CampaignResult<SavedPart> {
            let bytes = container.section(&section).ok_or_else(malformed)?.bytes();
            let rounds = run::read_rounds(rounds)
                .map_err(Error::from)?
                .into_iter()
                .map(|moves| {
                    let pairs = moves.0.into_iter();
                    pairs
                        .map(|(from, to)| (redirects.apply(from), redirects.apply(to)))
                        .collect()
                });
            Ok(SavedPart::new(bytes.into(), rounds.collect()))
        };
        let levels = manifest.levels.iter().map(|level| &*level.name);
        let awaited = notes.transfers.iter().map(|transfer| &*transfer.level);
        let names = redirects.level_names(levels.chain(awaited));
        let today = |saved: &String| names.get(&**saved).unwrap_or(saved).clone();
        let mut campaign = Self {
            to_resume: manifest.loaded.iter().map(today).collect(),
            limits,
            ..Self::new(registry)
        };
        for (at, run::Level { name, moves }) in manifest.levels.iter().enumerate() {
            let state = match moves {
                Some(moves) => LevelState::Away(stored(Manifest::level_section(at), moves)?),
                None => LevelState::Fresh,
            };
            campaign.levels.insert(today(name), state);
        }
        for (at, run::Transfer { level, moves }) in notes.transfers.iter().enumerate() {
            let (level, stored) = (today(level), stored(Manifest::transfer_section(at), moves)?);
            campaign.transfers.push(Transfer { level, stored });
        }
        for (at, traveller) in manifest.travellers.iter().enumerate() {
            campaign.records.push(Record {
                path: redirects.apply(traveller.path.parse().map_err(|_| malformed())?),
                stored: stored(Manifest::traveller_section(at), &traveller.moves)?,
                is_dead: traveller.is_dead,
            });
        }
        let counters = index.counters.iter();
        for counter in
            counters.filter(|it| index.kinds[it.object.to_native() as usize] == Kind::Root)
        {
            let label = archive.0.label(counter.label.to_native());
            campaign
                .root
                .counters
                .raise(label, counter.next.to_native());
        }
        campaign.resumption = notes
            .arrangement
            .map(|it| Resumption::new(it, &campaign.to_resume));

        let mut tops = Tops::default();
        let homes = redirects
            .pairs()
            .map(|(from, to)| (tops.of(from), tops.of(to)));
        let left: AHashSet<Path> = homes
            .filter(|(from, to)| from != to)
            .flat_map(|(from, _)| [redirects.apply(from.clone()), from])
            .collect();
        campaign.start_transfers(|level| left.contains(&base_of(level)))?;

        let renames = |from: &Path| {
            from.name()
                .is_some_and(|it| *from == base_of(it) && names.contains_key(it))
        };
        let others = redirects.pairs().filter(|(from, _)| !renames(from));
        Ok((
            campaign,
            others
                .map(|(from, to)| (from.clone(), to.clone()))
                .collect(),
        ))
    }

    /// Before an opened run first puts anything into a world, it loads its own part, unless that would remove something.
    pub(super) fn load_if_only_opened(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> CampaignResult<()> {
        if let Some(own) = self.own_part.clone().filter(|_| self.is_untouched(world)) {
            let archive = Archive::open_with_limits(&*own.bytes, &self.limits)?;
            self.load_own_part(world, &archive, context)?;
            self.own_part = None;
        }
        Ok(())
    }

    /// The bytes to save in place of the world, if the run has only been opened.
    pub(super) fn own_part_to_keep(&self, world: &World) -> CampaignResult<Option<&[u8]>> {
        match &self.own_part {
            Some(own) if self.is_untouched(world) => Ok(Some(&own.bytes)),
            Some(own) if own.has_objects_or_resources => Err(CampaignError::OnlyOpened),
            _ => Ok(None),
        }
    }

    /// Whether the run has never had a world, and this one holds nothing that a save would.
    fn is_untouched(&self, world: &World) -> bool {
        let unsaved = world.query::<()>().with::<Unsaved<'_>>().iter().len();
        let roots = world
            .query::<&crate::identity::Root>()
            .iter()
            .filter(|it| it.era.is_none())
            .count();
        self.root.era.is_none() && unsaved + roots == world.len() as usize
    }
}
