//! Lets an [`Archive`](crate::Archive) read a save and the parts within it in the same way.
//!
//! A run does not rewrite a part when its objects get new paths. It stores the moves beside it, and a [`View`] applies
//! them.

use ahash::AHashMap;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::run::{self, Holder, Manifest, RunNotes};
use hecs_rewind_format::{Archive, FormatError, Moves, Path};

/// A level or a traveller of a run, opened as a save. [`open_parts`] makes these, and the outer archive keeps them.
pub(super) struct OpenedPart {
    archive: Archive<'static>,
    /// The level that its objects are in, or are on their way to. A traveller has none.
    level: Option<String>,
    /// Whether it is the last record of a traveller who has died.
    is_dead: bool,
    moved: Option<MovedPaths>,
}

/// The paths of a part whose objects have moved since it was written.
struct MovedPaths {
    /// By object.
    objects: Vec<Path>,
    /// The paths that the index refers to by number.
    shared: Vec<Path>,
    by_path: AHashMap<Path, u32>,
}

/// The file's own save, or one within it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub archive: &'a Archive<'a>,
    part: Option<&'a OpenedPart>,
}

/// Opens the saves within a run. Records of the dead come last, since a corpse of the same path may lie in a level.
pub(super) fn open_parts(outer: &Archive<'_>) -> Result<Vec<OpenedPart>, FormatError> {
    let container = outer.container();
    let Some(manifest) = Manifest::read(container)? else {
        return Ok(Vec::new());
    };
    let notes = RunNotes::read(container, &manifest, &outer.limits)?;
    let mut parts = Vec::new();
    for part in manifest.parts(&notes) {
        let section = container
            .section(&part.section)
            .ok_or_else(run::malformed)?;
        let archive = Archive::open_part(section.bytes().to_vec(), &outer.limits)?;
        // The redirects that the part does not reflect yet come first, and then the run's own moves.
        let rounds = [
            notes.redirects_for(&archive)?,
            run::read_rounds(part.moves)?,
        ]
        .concat();
        let (level, is_dead) = match part.holder {
            Holder::Level(name) | Holder::Transfer(name) => (Some(name.to_owned()), false),
            Holder::Traveller(traveller) => (None, traveller.is_dead),
        };
        let moved = (!rounds.is_empty()).then(|| MovedPaths::new(&archive, &rounds));
        parts.push(OpenedPart {
            archive,
            level,
            is_dead,
            moved,
        });
    }
    parts.sort_by_key(|part| part.is_dead);
    Ok(parts)
}

impl MovedPaths {
    fn new(archive: &Archive<'_>, rounds: &[Moves]) -> Self {
        let index = archive.index();
        let mut objects: Vec<Path> = index.segments.iter().map(|it| archive.path(it)).collect();
        let mut shared: Vec<Path> = index.paths.iter().map(|it| archive.path(it)).collect();
        Moves::apply_all(rounds, &mut objects);
        Moves::apply_all(rounds, &mut shared);
        // The root has a made-up path, and must not be found by it.
        let by_path = objects.iter().cloned().zip(0..);
        let by_path = by_path
            .filter(|(_, at)| index.kinds[*at as usize] != Kind::Root)
            .collect();
        Self {
            objects,
            shared,
            by_path,
        }
    }
}

impl<'a> View<'a> {
    /// A view of the file's own save, and then one of each part.
    pub fn all(
        outer: &'a Archive<'a>,
        parts: &'a [OpenedPart],
    ) -> impl Iterator<Item = Self> + Clone {
        let own = Self {
            archive: outer,
            part: None,
        };
        let parts = parts.iter().map(|part| Self {
            archive: &part.archive,
            part: Some(part),
        });
        std::iter::once(own).chain(parts)
    }

    pub fn level(self) -> Option<&'a str> {
        self.part
            .map_or(&self.archive.metadata.level, |it| &it.level)
            .as_deref()
    }

    pub fn is_dead(self) -> bool {
        self.part.is_some_and(|it| it.is_dead)
    }

    fn moved(self) -> Option<&'a MovedPaths> {
        self.part?.moved.as_ref()
    }

    pub fn path(self, object: u32) -> Path {
        match self.moved() {
            Some(moved) => moved.objects[object as usize].clone(),
            None => self
                .archive
                .path(&self.archive.index().segments[object as usize]),
        }
    }

    /// A path that the index refers to by number. Nothing for the number that stands for none.
    pub fn shared_path(self, at: u32) -> Option<&'a Path> {
        match self.moved() {
            Some(moved) => moved.shared.get(at as usize),
            None => self.archive.shared_path(at),
        }
    }

    /// The path of a stored reference's target, if it has one.
    pub fn target_path(self, reference: u32) -> Option<Path> {
        let index = self.archive.index();
        // References number the objects first, and then the outsiders.
        match (reference as usize).checked_sub(index.ids.len()) {
            None => Some(self.path(reference)),
            Some(at) => self
                .shared_path(index.outsiders.get(at)?.path.to_native())
                .cloned(),
        }
    }

    pub fn find(self, path: &Path) -> Option<u32> {
        match self.moved() {
            Some(moved) => moved.by_path.get(path).copied(),
            None => self.archive.find(path),
        }
    }

    /// The numbers of all objects but the root, which is the library's own.
    pub fn objects(self) -> impl Iterator<Item = u32> + 'a {
        let kinds = (0..).zip(self.archive.index().kinds.iter());
        kinds
            .filter(|(_, kind)| **kind != Kind::Root)
            .map(|(at, _)| at)
    }
}
