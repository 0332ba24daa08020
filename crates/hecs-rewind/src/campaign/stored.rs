//! A level or a traveller as bytes, and what the rest of the run must know of it.

use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use hecs_rewind_format::{Archive, Label, Limits, Moves, Path};

use super::{Campaign, CampaignError, CampaignResult, LevelState, Tops, all_steps, base_of};
use crate::save::{AbsentObject, Inventory};
use crate::{Error, Save};

/// Objects as bytes, which are not decoded until they are wanted.
#[derive(Clone)]
pub(super) struct SavedPart {
    pub bytes: Arc<[u8]>,
    /// What has happened to paths since the bytes were made, in order.
    pub moves: Arc<[Moves]>,
    contents: Arc<OnceLock<Contents>>,
}

/// Under today's paths.
#[derive(Default)]
pub(super) struct Contents {
    /// By what their paths start with. A level's own are left out, since only it will ask.
    pub by_home: AHashMap<Path, Known>,
    /// Those of all its paths.
    pub labels: Vec<Label>,
}

/// What is known of the objects that were born in one level.
#[derive(Default)]
pub(super) struct Known {
    pub objects: Vec<AbsentObject>,
    /// The paths that references lead to.
    pub targets: Vec<Path>,
}

/// What a [`SavedPart`] is to the run.
#[derive(Clone, Copy)]
pub(super) enum Holder<'a> {
    Level(&'a str),
    Transfer(&'a str),
    Record(&'a super::Record),
}

impl Holder<'_> {
    pub fn error(self, cause: Error) -> CampaignError {
        match self {
            Self::Level(level) | Self::Transfer(level) => CampaignError::in_level(level)(cause),
            Self::Record(record) => CampaignError::in_record(&record.path)(cause),
        }
    }
}

impl Contents {
    pub fn objects(&self) -> impl Iterator<Item = &AbsentObject> {
        self.by_home.values().flat_map(|known| &known.objects)
    }

    fn new(inventory: Inventory, holder: Holder<'_>) -> Self {
        let (mut by_home, mut tops) = (AHashMap::<Path, Known>::default(), Tops::default());
        let is_dead = matches!(holder, Holder::Record(record) if record.is_dead);
        // Any other level's destroyed are its own, or have left it and are listed where they are.
        let destroyed = inventory
            .destroyed
            .into_iter()
            .filter(|_| matches!(holder, Holder::Transfer(_)));
        let own = if let Holder::Level(name) = holder {
            Some(base_of(name))
        } else {
            None
        };
        let mut home_of = |path: &Path| Some(tops.of(path)).filter(|top| Some(top) != own.as_ref());
        for mut object in inventory.objects.into_iter().flatten().chain(destroyed) {
            object.follows_level &= !is_dead;
            if let Some(home) = home_of(&object.path) {
                by_home.entry(home).or_default().objects.push(object);
            }
        }
        for target in inventory.targets {
            if let Some(home) = home_of(&target) {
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

    pub fn of(save: &Save, limits: &Limits) -> Result<Self, Error> {
        let bytes = save.encode(limits, Default::default(), &|_| ())?;
        Ok(Self::new(bytes.into(), Arc::default()))
    }

    pub fn open(&self, limits: &Limits) -> Result<Archive<'_>, Error> {
        Ok(Archive::open_part(&*self.bytes, limits)?)
    }

    fn contents(&self, campaign: &Campaign, holder: Holder<'_>) -> Result<&Contents, Error> {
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
            .get_or_init(|| Contents::new(inventory, holder)))
    }

    /// Notes those of the moves that concern it, for when it is next loaded.
    fn follow(&mut self, moves: &Moves) {
        let ours = self.contents.get().map_or_else(
            || moves.clone(),
            |contents| {
                let targets = contents.by_home.values().flat_map(|known| &known.targets);
                let steps = all_steps(contents.objects().map(|it| &it.path).chain(targets));
                let ours = steps.into_iter().filter_map(|it| moves.0.get_key_value(it));
                ours.map(|(from, to)| (from.clone(), to.clone())).collect()
            },
        );
        if !ours.is_idle() {
            // A record of the dead is never written again, so its rounds must not pile up.
            let mut rounds = self.moves.to_vec();
            let last = rounds.pop().unwrap_or_default();
            rounds.push(last.then(&ours));
            *self = Self::new(self.bytes.clone(), rounds.into());
        }
    }
}

impl Campaign {
    /// The levels that are away, the transfers and the records.
    pub(super) fn stored(&self) -> impl Iterator<Item = (Holder<'_>, &SavedPart)> {
        let levels = self.levels.iter().filter_map(|(name, state)| match state {
            LevelState::Away(stored) => Some((Holder::Level(name), stored)),
            _ => None,
        });
        let transfers = self
            .transfers
            .iter()
            .map(|it| (Holder::Transfer(&it.level), &it.stored));
        let records = self
            .records
            .iter()
            .map(|it| (Holder::Record(it), &it.stored));
        levels.chain(transfers).chain(records)
    }

    pub(super) fn stored_contents(&self) -> CampaignResult<Vec<(Holder<'_>, &Contents)>> {
        let all = self
            .stored()
            .map(|(holder, stored)| match stored.contents(self, holder) {
                Ok(contents) => Ok((holder, contents)),
                Err(error) => Err(holder.error(error)),
            });
        all.collect()
    }

    pub(super) fn move_stored(&mut self, moves: &Moves) {
        if moves.is_idle() {
            return;
        }
        for state in self.levels.values_mut() {
            if let LevelState::Away(stored) = state {
                stored.follow(moves);
            }
        }
        self.transfers
            .iter_mut()
            .for_each(|it| it.stored.follow(moves));
        let mut mover = moves.mover();
        for record in &mut self.records {
            record.path = mover(&record.path);
            record.stored.follow(moves);
        }
    }
}
