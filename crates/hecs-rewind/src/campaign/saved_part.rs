//! A level, a transfer or a traveller as bytes, and what the rest of the run must know of it without loading it.

use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use hecs_rewind_format::{Archive, Label, Limits, Moves, Path};

use super::paths::{FirstSegments, level_prefix, with_ancestors};
use super::{Campaign, CampaignError, CampaignResult, LevelState, TravellerRecord};
use crate::save::{AbsentObject, Inventory};
use crate::{Error, Save};

/// One part of a run as an encoded save, which is not decoded until it is wanted. Clones share the bytes.
#[derive(Clone)]
pub(super) struct SavedPart {
    pub bytes: Arc<[u8]>,
    /// What has happened to paths since the bytes were made, in order.
    pub moves: Arc<[Moves]>,
    /// Read from the bytes when it is first asked for.
    contents: Arc<OnceLock<PartContents>>,
}

/// The objects that a part holds or refers to, under today's paths. A level that is being entered reads this of every
/// part, to learn which of its objects are elsewhere.
#[derive(Default)]
pub(super) struct PartContents {
    /// By the first segment of their paths, which names the level where they were born. A level's part leaves out those
    /// that were born in it, since only that level would ask for them.
    pub by_home: AHashMap<Path, BornInLevel>,
    /// The labels in all its paths.
    pub labels: Vec<Label>,
}

/// What a part has of the objects that were born in one level.
#[derive(Default)]
pub(super) struct BornInLevel {
    /// Those that it holds.
    pub objects: Vec<AbsentObject>,
    /// The paths of those that it refers to, and does not hold.
    pub targets: Vec<Path>,
}

/// Whose objects a [`SavedPart`] holds.
#[derive(Clone, Copy)]
pub(super) enum PartOwner<'a> {
    /// The level of this name, which is away.
    Level(&'a str),
    /// A transfer to the level of this name.
    Transfer(&'a str),
    Record(&'a TravellerRecord),
}

impl PartOwner<'_> {
    /// Says which part an error is about.
    pub fn error(self, cause: Error) -> CampaignError {
        match self {
            Self::Level(level) | Self::Transfer(level) => CampaignError::in_level(level)(cause),
            Self::Record(record) => CampaignError::in_record(&record.path)(cause),
        }
    }
}

impl PartContents {
    /// The objects that it holds, wherever they were born.
    pub fn objects(&self) -> impl Iterator<Item = &AbsentObject> {
        self.by_home.values().flat_map(|born| &born.objects)
    }

    fn new(inventory: Inventory, holder: PartOwner<'_>) -> Self {
        let is_dead = matches!(holder, PartOwner::Record(record) if record.is_dead);
        // Only a transfer's destroyed objects are news to a level. Those of a level's part are its own, or have left it
        // and are listed where they are.
        let destroyed = match holder {
            PartOwner::Transfer(_) => inventory.destroyed,
            PartOwner::Level(_) | PartOwner::Record(_) => Vec::new(),
        };
        let own_prefix = match holder {
            PartOwner::Level(name) => Some(level_prefix(name)),
            PartOwner::Transfer(_) | PartOwner::Record(_) => None,
        };
        let mut first_segments = FirstSegments::default();
        let mut other_home = |path: &Path| {
            Some(first_segments.of(path)).filter(|home| Some(home) != own_prefix.as_ref())
        };

        let mut by_home = AHashMap::<Path, BornInLevel>::default();
        for mut object in inventory.objects.into_iter().flatten().chain(destroyed) {
            // The dead are never rebuilt, and so need no level copy.
            object.follows_level &= !is_dead;
            if let Some(home) = other_home(&object.path) {
                by_home.entry(home).or_default().objects.push(object);
            }
        }
        for target in inventory.targets {
            if let Some(home) = other_home(&target) {
                by_home.entry(home).or_default().targets.push(target);
            }
        }
        Self {
            by_home,
            labels: inventory.labels,
        }
    }
}

impl SavedPart {
    pub fn new(bytes: Arc<[u8]>, moves: Arc<[Moves]>) -> Self {
        Self {
            bytes,
            moves,
            contents: Arc::default(),
        }
    }

    /// Encodes a save, with no moves since.
    pub fn of(save: &Save, limits: &Limits) -> Result<Self, Error> {
        let bytes = save.encode(limits, Default::default(), &|_| ())?;
        Ok(Self::new(bytes.into(), Arc::default()))
    }

    pub fn open(&self, limits: &Limits) -> Result<Archive<'_>, Error> {
        Ok(Archive::open_part(&*self.bytes, limits)?)
    }

    /// Reads the part's index and keys the first time, and remembers the result.
    fn contents(&self, campaign: &Campaign, holder: PartOwner<'_>) -> Result<&PartContents, Error> {
        if let Some(contents) = self.contents.get() {
            return Ok(contents);
        }
        let inventory = Inventory::of(
            &campaign.registry,
            &self.open(&campaign.limits)?,
            &self.moves,
        )?;
        Ok(self
            .contents
            .get_or_init(|| PartContents::new(inventory, holder)))
    }

    /// Notes those of the moves that concern it, for when it is next loaded. The bytes stay as they are.
    fn note_moves(&mut self, moves: &Moves) {
        let relevant = match self.contents.get() {
            Some(contents) => {
                let objects = contents.objects().map(|object| &object.path);
                let targets = contents.by_home.values().flat_map(|born| &born.targets);
                // What was born under a path moves with it, so the moves of ancestors count too.
                with_ancestors(objects.chain(targets))
                    .into_iter()
                    .filter_map(|path| moves.0.get_key_value(path))
                    .map(|(from, to)| (from.clone(), to.clone()))
                    .collect()
            }
            None => moves.clone(),
        };
        if !relevant.is_idle() {
            // A record of the dead is never written again, so its rounds must not pile up. The last takes these in.
            let mut rounds = self.moves.to_vec();
            let last = rounds.pop().unwrap_or_default();
            rounds.push(last.then(&relevant));
            // This also drops the contents, whose paths are out of date.
            *self = Self::new(self.bytes.clone(), rounds.into());
        }
    }
}

impl Campaign {
    /// The levels that are away, the transfers and the records, in that order.
    pub(super) fn saved_parts(&self) -> impl Iterator<Item = (PartOwner<'_>, &SavedPart)> {
        let levels = self.levels.iter().filter_map(|(name, state)| match state {
            LevelState::Away(part) => Some((PartOwner::Level(name), part)),
            _ => None,
        });
        let transfers = self
            .transfers
            .iter()
            .map(|transfer| (PartOwner::Transfer(&transfer.level), &transfer.part));
        let records = self
            .records
            .iter()
            .map(|record| (PartOwner::Record(record), &record.part));
        levels.chain(transfers).chain(records)
    }

    /// The contents of each of the [`saved_parts`](Self::saved_parts).
    pub(super) fn saved_contents(&self) -> CampaignResult<Vec<(PartOwner<'_>, &PartContents)>> {
        self.saved_parts()
            .map(|(holder, part)| match part.contents(self, holder) {
                Ok(contents) => Ok((holder, contents)),
                Err(error) => Err(holder.error(error)),
            })
            .collect()
    }

    /// Has every saved part, and the path of every record, follow these moves.
    pub(super) fn move_saved_parts(&mut self, moves: &Moves) {
        if moves.is_idle() {
            return;
        }
        for state in self.levels.values_mut() {
            if let LevelState::Away(part) = state {
                part.note_moves(moves);
            }
        }
        for transfer in &mut self.transfers {
            transfer.part.note_moves(moves);
        }
        let mut new_path = moves.mover();
        for record in &mut self.records {
            record.path = new_path(&record.path);
            record.part.note_moves(moves);
        }
    }
}
