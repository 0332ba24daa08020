//! What the parts of a run tell the matcher of each other.

use std::sync::Arc;

use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Archive, Label, Moves, Path};

use super::{Paths, builder_of};
use crate::identity::Builder;
use crate::save::columns::{Input, SavedColumns};
use crate::{Error, Registry};

/// An object that is not in the level where it was born.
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
    /// Each has a path of its own.
    pub objects: &'a [AbsentObject],
    /// The paths of `objects` in their order, and then any others that must go on meaning the same object.
    pub paths: &'a [Path],
    /// What all of the level's paths start with.
    pub prefix: Option<&'a Path>,
}

/// Whom a part of a run holds and knows of, under today's paths and names.
pub(crate) struct Inventory {
    /// By object. The root and the anonymous have none.
    pub objects: Vec<Option<AbsentObject>>,
    pub destroyed: Vec<AbsentObject>,
    /// The objects elsewhere that it refers to.
    pub targets: Vec<Path>,
    /// Those of all its paths.
    pub labels: Vec<Label>,
}

impl Inventory {
    /// Reads no value but the keys.
    pub fn of(registry: &Registry, archive: &Archive<'_>, moves: &[Moves]) -> Result<Self, Error> {
        let (input, index) = (Input { registry, archive }, archive.index());
        let saved = SavedColumns::only_keys(input)?;
        let (mut keys, prefabs, mut paths) =
            (saved.keys()?, saved.prefab_names(), Paths::new(archive));
        paths.redirect(saved.steps.iter().map(|(_, step)| *step));
        paths.follow(moves);

        let objects = (0..).zip(index.kinds.iter()).map(|(at, kind)| {
            let instance = index.instance_of(at).map(|it| &index.instances[it]);
            let follows_level = builder_of(archive, at) == Some(Builder::Level);
            matches!(kind.to_native(), Kind::Placed | Kind::Spawned).then(|| AbsentObject {
                path: paths.object(at),
                key: keys.remove(&at),
                prefab: instance.map(|it| prefabs[it.column.to_native() as usize].to_owned()),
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
                .map(|it| saved.prefab_now(it).to_owned()),
            was_placed: true,
            follows_level: false,
        });
        let targets = index.outsiders.iter();
        let targets = targets.filter_map(|it| paths.shared(it.path.to_native()));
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
