//! Shows a save and the saves within it alike, under the paths that their run has for them.

use ahash::AHashMap;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::run::{self, Holder, Manifest, Notes};
use hecs_rewind_format::{Archive, FormatError, Moves, Path};

/// A level or a traveller of a run.
pub(super) struct Inner {
    archive: Archive<'static>,
    level: Option<String>,
    is_dead: bool,
    moved: Option<Moved>,
}

/// The paths of a part whose objects have moved since it was written.
struct Moved {
    objects: Vec<Path>,
    shared: Vec<Path>,
    by_path: AHashMap<Path, u32>,
}

/// The file's own save, or one within it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub archive: &'a Archive<'a>,
    inner: Option<&'a Inner>,
}

/// Opens the saves within a run. Records of the dead come last, since a corpse of the same path may lie in a level.
pub(super) fn open_inner(outer: &Archive<'_>) -> Result<Vec<Inner>, FormatError> {
    let container = outer.container();
    let Some(manifest) = Manifest::read(container)? else {
        return Ok(Vec::new());
    };
    let (notes, mut all) = (
        Notes::read(container, &manifest, &outer.limits)?,
        Vec::new(),
    );
    for part in manifest.parts(&notes) {
        let section = container
            .section(&part.section)
            .ok_or_else(run::malformed)?;
        let archive = Archive::open_part(section.bytes().to_vec(), &outer.limits)?;
        let rounds = [
            notes.redirects_for(&archive)?,
            run::read_rounds(part.moves)?,
        ]
        .concat();
        let (level, is_dead) = match part.holder {
            Holder::Level(name) | Holder::Transfer(name) => (Some(name.to_owned()), false),
            Holder::Traveller(traveller) => (None, traveller.is_dead),
        };
        let moved = (!rounds.is_empty()).then(|| Moved::new(&archive, &rounds));
        all.push(Inner {
            archive,
            level,
            is_dead,
            moved,
        });
    }
    all.sort_by_key(|inner| inner.is_dead);
    Ok(all)
}

impl Moved {
    fn new(archive: &Archive<'_>, rounds: &[Moves]) -> Self {
        let index = archive.index();
        let mut objects: Vec<Path> = index.segments.iter().map(|it| archive.path(it)).collect();
        let mut shared: Vec<Path> = index.paths.iter().map(|it| archive.path(it)).collect();
        Moves::apply_all(rounds, &mut objects);
        Moves::apply_all(rounds, &mut shared);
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
    pub fn all(outer: &'a Archive<'a>, inner: &'a [Inner]) -> impl Iterator<Item = Self> + Clone {
        let inner = inner.iter().map(|inner| Self {
            archive: &inner.archive,
            inner: Some(inner),
        });
        [Self {
            archive: outer,
            inner: None,
        }]
        .into_iter()
        .chain(inner)
    }

    pub fn level(self) -> Option<&'a str> {
        self.inner
            .map_or(&self.archive.metadata.level, |it| &it.level)
            .as_deref()
    }

    pub fn is_dead(self) -> bool {
        self.inner.is_some_and(|it| it.is_dead)
    }

    fn moved(self) -> Option<&'a Moved> {
        self.inner?.moved.as_ref()
    }

    pub fn path(self, object: u32) -> Path {
        match self.moved() {
            Some(moved) => moved.objects[object as usize].clone(),
            None => self
                .archive
                .path(&self.archive.index().segments[object as usize]),
        }
    }

    pub fn shared_path(self, at: u32) -> Option<&'a Path> {
        match self.moved() {
            Some(moved) => moved.shared.get(at as usize),
            None => self.archive.shared_path(at),
        }
    }

    /// The path of a stored reference's target, if it has one.
    pub fn target_path(self, reference: u32) -> Option<Path> {
        let index = self.archive.index();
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

    /// All but the root.
    pub fn objects(self) -> impl Iterator<Item = u32> + 'a {
        let kinds = (0..).zip(self.archive.index().kinds.iter());
        kinds
            .filter(|(_, kind)| **kind != Kind::Root)
            .map(|(at, _)| at)
    }
}
