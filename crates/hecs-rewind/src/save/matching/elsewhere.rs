//! What the parts of a run tell the matcher of each other.
//!
//! A campaign takes an [`Inventory`] of each part. From those it makes the [`Elsewhere`] for a level that it is about
//! to load.

use std::sync::Arc;

use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Archive, Label, Moves, Path};

use super::{SavedPaths, builder_of};
use crate::identity::Builder;
use crate::save::columns::{LoadInput, SavedColumns};
use crate::{Error, Registry};

/// An object that is not in the level where it was born, with what a matching needs to recognise it.
#[derive(Clone)]
pub(crate) struct AbsentObject {
    pub path: Path,
    pub key: Option<Arc<str>>,
    pub prefab: Option<String>,
    /// Whether the level may have built it. If not, whatever the level has at its path is another object.
    pub was_placed: bool,
    /// Whether it is alive, and takes patches from what the level builds in its place.
    pub follows_level: bool,
}

/// What the rest of a run knows of one part. A plain save has the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Elsewhere<'a> {
    /// The changes of path since the part was written, in order.
    pub moves: &'a [Moves],
    /// The objects that were born in this level and are not in it. No two have the same path.
    pub objects: &'a [AbsentObject],
    /// The paths of `objects` in their order, and then any others that must go on meaning the same object.
    pub paths: &'a [Path],
    /// What all of the level's paths start with.
    pub prefix: Option<&'a Path>,
}

/// The objects that a part of a run holds and knows of, under today's paths and names.
pub(crate) struct Inventory {
    /// By object. The root and the anonymous have none.
    pub objects: Vec<Option<AbsentObject>>,
    pub destroyed: Vec<AbsentObject>,
    /// The paths of the outsiders that it refers to.
    pub targets: Vec<Path>,
    /// The labels that its paths end in, each once and in no order.
    pub labels: Vec<Label>,
}

impl Inventory {
    /// Lists a part, after the game's redirects and then the run's `moves`. It reads no value but the keys.
    pub fn of(registry: &Registry, archive: &Archive<'_>, moves: &[Moves]) -> Result<Self, Error> {
        let input = LoadInput { registry, archive };
        let index = archive.index();
        let saved = SavedColumns::only_keys(input)?;
        let mut keys = saved.keys()?;
        let prefabs = saved.prefab_names();
        let mut paths = SavedPaths::new(archive);
        // This is the order that a load uses, so both arrive at the same paths.
        paths.redirect(saved.steps.iter().map(|(_, step)| *step));
        paths.follow(moves);

        let objects = (0..).zip(index.kinds.iter()).map(|(at, kind)| {
            let instance = index
                .instance_of(at)
                .map(|position| &index.instances[position]);
            let follows_level = builder_of(archive, at) == Some(Builder::Level);
            matches!(kind.to_native(), Kind::Placed | Kind::Spawned).then(|| AbsentObject {
                path: paths.object(at),
                key: keys.remove(&at),
                prefab: instance
                    .map(|instance| prefabs[instance.column.to_native() as usize].to_owned()),
                was_placed: follows_level,
                follows_level,
            })
        });
        let objects: Vec<_> = objects.collect();
        let destroyed = index.destroyed.iter().map(|gone| AbsentObject {
            path: paths.instance(gone.path.to_native()),
            key: gone.key.as_deref().map(Arc::from),
            prefab: gone
                .prefab
                .as_deref()
                .map(|name| saved.prefab_now(name).to_owned()),
            was_placed: true,
            follows_level: false,
        });
        let targets = index.outsiders.iter();
        let targets = targets.filter_map(|outsider| paths.shared(outsider.path.to_native()));
        let all = objects
            .iter()
            .flatten()
            .map(|it| &it.path)
            .chain(paths.all_shared());
        let labels: ahash::AHashSet<&Label> = all.map(Path::label).collect();
        Ok(Self {
            destroyed: destroyed.collect(),
            targets: targets.cloned().collect(),
            labels: labels.into_iter().cloned().collect(),
            objects,
        })
    }
}
