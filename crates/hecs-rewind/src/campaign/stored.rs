//! A level or a traveller as bytes, and what the rest of the run must know of it.

use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::{Limits, Path};

use super::moves::{Moves, Patches};
use super::{Campaign, CampaignError, Done, LevelState, Tops, all_steps, base_of};
use crate::registry::{KEY, Updates};
use crate::{Archive, Error, Registry, Save, Subject};

/// Objects as bytes, which are not decoded until they are wanted.
#[derive(Clone)]
pub(super) struct Stored {
    pub bytes: Arc<[u8]>,
    /// What has happened to paths since the bytes were made, in order.
    pub moves: Vec<Moves>,
    contents: OnceLock<Arc<Contents>>,
}

/// Under today's paths.
pub(super) struct Contents {
    /// The objects that were not born in the level that holds them.
    pub guests: Vec<Guest>,
    /// The objects elsewhere that it refers to.
    pub targets: Vec<Path>,
}

/// An object that is outside the level it was born in, with what tells it from another of its path.
#[derive(Clone)]
pub(super) struct Guest {
    pub path: Path,
    pub key: Option<Arc<str>>,
    pub prefab: Option<String>,
    /// It is a dead traveller's record. The object may be a corpse somewhere, or be gone.
    pub is_dead: bool,
}

/// The [`Key`](crate::Key) of each object that has one.
pub(super) fn keys(
    registry: &Registry,
    archive: &Archive<'_>,
) -> Result<AHashMap<u32, Arc<str>>, Error> {
    let name = &registry.components()[KEY].name;
    let Some(column) = archive.0.find_column(Role::Component, name) else {
        return Ok(AHashMap::new());
    };
    let column = archive.0.column(column);
    let mut decoder = column.stored().decoder();
    let keys = column.entry.owners().map(|object| match decoder.row() {
        Ok(key) => Ok((object, key)),
        Err(cause) => Err(Error::Decode {
            subject: Subject::new(Role::Component, name, None),
            cause: cause.into(),
        }),
    });
    keys.collect()
}

impl Stored {
    pub fn new(bytes: Arc<[u8]>, moves: Vec<Moves>) -> Self {
        Self {
            bytes,
            moves,
            contents: OnceLock::new(),
        }
    }

    pub fn of(save: &Save, limits: &Limits) -> Result<Self, Error> {
        Ok(Self::new(
            save.encode(limits, Default::default(), &|_| ())?.into(),
            Vec::new(),
        ))
    }

    pub fn open(&self, limits: &Limits) -> Result<Archive<'_>, Error> {
        Ok(Archive(hecs_rewind_format::Archive::open_nested(
            &self.bytes,
            limits,
        )?))
    }

    /// `home` is what the paths of its own objects start with.
    fn contents(
        &self,
        campaign: &Campaign,
        home: Option<&Path>,
        is_dead: bool,
    ) -> Result<&Contents, Error> {
        if let Some(contents) = self.contents.get() {
            return Ok(contents);
        }
        let (registry, archive) = (&campaign.registry, self.open(&campaign.limits)?);
        let (index, patches, mut keys) = (
            archive.0.index(),
            Patches::since(registry, &archive),
            keys(registry, &archive)?,
        );
        let objects = (0..).zip(index.kinds.iter());
        let objects = objects.filter(|(_, kind)| **kind == Kind::Placed || **kind == Kind::Spawned);
        let objects = objects.map(|(object, _)| {
            (
                Some(object),
                archive.0.path(&index.segments[object as usize]),
            )
        });
        let targets = index
            .outsiders
            .iter()
            .filter_map(|it| archive.0.shared_path(it.path.to_native()));
        let all = objects.chain(targets.map(|path| (None, path.clone())));
        let mut all: Vec<(Option<u32>, Path)> = all
            .map(|(object, path)| (object, patches.redirect(path)))
            .collect();
        for mut apply in self.moves.iter().map(Moves::mover) {
            all.iter_mut().for_each(|(_, path)| *path = apply(path));
        }
        let (mut contents, mut tops) = (
            Contents {
                guests: Vec::new(),
                targets: Vec::new(),
            },
            Tops::default(),
        );
        for (object, path) in all
            .into_iter()
            .filter(|(_, path)| Some(&tops.of(path)) != home)
        {
            let Some(object) = object else {
                contents.targets.push(path);
                continue;
            };
            let prefab = index.instance_of(object).map(|at| {
                let name = index.columns[index.instances[at].column.to_native() as usize]
                    .name
                    .as_str();
                Updates::name_after(patches.steps.iter().copied(), Role::Prefab, name)
                    .unwrap_or(name)
                    .to_owned()
            });
            contents.guests.push(Guest {
                path,
                key: keys.remove(&object),
                prefab,
                is_dead,
            });
        }
        Ok(self.contents.get_or_init(|| Arc::new(contents)))
    }

    /// Notes the moves that concern it, for when it is next loaded.
    fn follow(&mut self, moves: &Moves) {
        let Some(contents) = self.contents.get() else {
            return self.add(moves.clone());
        };
        let paths = contents
            .guests
            .iter()
            .map(|guest| &guest.path)
            .chain(&contents.targets);
        let steps = all_steps(paths)
            .into_iter()
            .filter_map(|step| moves.0.get_key_value(step));
        let ours = Moves(steps.map(|(from, to)| (from.clone(), to.clone())).collect());
        if ours.0.iter().any(|(from, to)| from != to) {
            self.add(ours);
            self.contents = OnceLock::new();
        }
    }

    /// A record of the dead is never written again, so its rounds must not pile up.
    fn add(&mut self, moves: Moves) {
        let earlier = self.moves.pop().unwrap_or_default();
        self.moves.push(earlier.then(&moves));
    }
}

impl Campaign {
    /// Those of each record, and of each level that is away.
    pub(super) fn stored_contents(&self) -> Done<Vec<&Contents>> {
        let levels = self.levels.iter().filter_map(|(name, state)| {
            let LevelState::Away(stored) = state else {
                return None;
            };
            Some(
                stored
                    .contents(self, Some(&base_of(name)), false)
                    .map_err(CampaignError::in_level(name)),
            )
        });
        let records = self.records.iter().map(|record| {
            record
                .stored
                .contents(self, None, record.is_dead)
                .map_err(CampaignError::in_record(&record.path))
        });
        levels.chain(records).collect()
    }

    pub(super) fn move_stored(&mut self, moves: &Moves) {
        if moves.0.iter().all(|(from, to)| from == to) {
            return;
        }
        for state in self.levels.values_mut() {
            if let LevelState::Away(stored) = state {
                stored.follow(moves);
            }
        }
        for record in &mut self.records {
            record.path = moves.mover()(&record.path);
            record.stored.follow(moves);
        }
    }
}
