//! The paths of a save, as they are in today's level.
//!
//! Redirects, keys and the moves of a run give objects new paths. An object whose path is wanted for another is
//! *displaced*: it gets a label that no level builds.

use ahash::AHashSet;
use hecs_rewind_format::{Archive, Label, Moves, Path, PathKey, PathMemo};

use crate::registry::Step;

/// A save's paths after the moves so far. The matching makes the moves, and the later stages of a load read the
/// results.
///
/// Each object has a path. The *shared* paths are those that the index refers to by number, and then any that were
/// [added](Self::add_shared). Until something moves, all are read from the archive.
pub(in crate::save) struct SavedPaths<'a> {
    archive: &'a Archive<'a>,
    added: &'a [Path],
    /// All paths, once any has moved.
    moved: Option<PathLists>,
    /// The shared paths as instances use them, if objects have been renumbered.
    renumbered: Option<Vec<Path>>,
}

/// Every path of a save, spelled out.
struct PathLists {
    objects: Vec<Path>,
    shared: Vec<Path>,
}

/// A parent and a label. The paths that have both in common differ only in their numbers.
pub(super) type SiblingGroup = (Option<PathKey>, Label);

pub(super) fn sibling_group(path: &Path) -> SiblingGroup {
    (path.parent().map(Path::key), path.label().clone())
}

/// What a label starts with when its object has had to give up its path. No level builds such a label.
const DISPLACED: &str = "displaced";

/// The same path under a displaced label. The character after the prefix says whether the old label was generated.
fn displaced(path: &Path) -> Path {
    let Label { generated, text } = path.label();
    let text = format!("{DISPLACED}{}{text}", if *generated { '#' } else { '.' }).into();
    Path::from_parts(
        path.parent(),
        Label {
            generated: true,
            text,
        },
        path.number(),
    )
}

/// The label that a displaced one was made from: whether it was generated, and its text.
fn before_displacement(generated: bool, text: &str) -> Option<(bool, &str)> {
    let rest = text.strip_prefix(DISPLACED).filter(|_| generated)?;
    Some((rest.starts_with('#'), rest.strip_prefix(['#', '.'])?))
}

pub(in crate::save) fn is_displaced(label: &Label) -> bool {
    before_displacement(label.generated, &label.text).is_some()
}

/// Gives paths as they would be if nothing on them had been displaced.
#[derive(Default)]
pub(super) struct OriginalPaths(PathMemo<Path>);

impl OriginalPaths {
    pub fn of(&mut self, path: &Path) -> Path {
        self.0.get(path, |step, parent| {
            let label = step.label();
            let earlier = before_displacement(label.generated, &label.text);
            // An object can have been displaced more than once.
            let first = std::iter::successors(earlier, |&(generated, text)| {
                before_displacement(generated, text)
            })
            .last();
            let label = first.map_or_else(
                || label.clone(),
                |(generated, text)| Label {
                    generated,
                    text: text.into(),
                },
            );
            Path::from_parts(parent, label, step.number())
        })
    }
}

impl<'a> SavedPaths<'a> {
    pub fn new(archive: &'a Archive<'a>) -> Self {
        Self {
            archive,
            added: &[],
            moved: None,
            renumbered: None,
        }
    }

    pub fn have_moved(&self) -> bool {
        self.moved.is_some()
    }

    /// The path of a saved object.
    #[inline]
    pub fn object(&self, object: u32) -> Path {
        match &self.moved {
            Some(PathLists { objects, .. }) => objects[object as usize].clone(),
            None => self
                .archive
                .path(&self.archive.index().segments[object as usize]),
        }
    }

    /// The key of a saved object's path, which is found without building the path.
    #[inline]
    pub fn key(&self, object: u32) -> PathKey {
        match &self.moved {
            Some(PathLists { objects, .. }) => objects[object as usize].key(),
            None => self
                .archive
                .key(&self.archive.index().segments[object as usize]),
        }
    }

    /// Whether an object has this path. It is quicker than making the object's key.
    #[inline]
    pub fn is(&self, object: u32, path: &Path) -> bool {
        match &self.moved {
            Some(PathLists { objects, .. }) => objects[object as usize] == *path,
            None => self
                .archive
                .is_path(&self.archive.index().segments[object as usize], path),
        }
    }

    /// A shared path. Nothing for the number that stands for none.
    pub fn shared(&self, at: u32) -> Option<&Path> {
        match &self.moved {
            Some(PathLists { shared, .. }) => shared.get(at as usize),
            None => match (at as usize).checked_sub(self.archive.index().paths.len()) {
                Some(added) => self.added.get(added),
                None => self.archive.shared_path(at),
            },
        }
    }

    /// Lets more paths take part in all later moves. Returns the number of the first.
    pub fn add_shared(&mut self, paths: &'a [Path]) -> u32 {
        self.added = paths;
        if let Some(PathLists { shared, .. }) = &mut self.moved {
            shared.extend_from_slice(paths);
        }
        self.archive.index().paths.len() as u32
    }

    /// What has become of the paths that were added.
    pub fn moves_of_added(&self) -> Moves {
        let numbers = self.archive.index().paths.len() as u32..;
        let now = numbers.map(|at| self.instance(at));
        let moves: Moves = self.added.iter().cloned().zip(now).collect();
        if moves.is_idle() {
            Moves::default()
        } else {
            moves
        }
    }

    /// A shared path that must exist, such as that of an instance's top object. Unlike [`shared`](Self::shared), it
    /// follows [`renumber`](Self::renumber).
    pub fn instance(&self, at: u32) -> Path {
        let path = self
            .renumbered
            .as_ref()
            .map_or_else(|| self.shared(at), |shared| shared.get(at as usize));
        path.expect("the archive was checked").clone()
    }

    /// The paths after `moves`, which apply to all shared paths and to the objects that `wanted` picks.
    fn after(&self, moves: &Moves, wanted: impl Fn(u32) -> bool) -> PathLists {
        let mut mover = moves.mover();
        let objects = (0..self.archive.index().ids.len() as u32).map(|at| (at, self.object(at)));
        let objects = objects
            .map(|(at, path)| if wanted(at) { mover(&path) } else { path })
            .collect();
        let shared = self.all_shared().map(mover).collect();
        PathLists { objects, shared }
    }

    pub fn all_shared(&self) -> impl Iterator<Item = &Path> {
        let count = self.archive.index().paths.len() + self.added.len();
        (0..count as u32).filter_map(|at| self.shared(at))
    }

    pub fn object_keys(&self) -> impl Iterator<Item = PathKey> {
        (0..self.archive.index().ids.len() as u32).map(|at| self.key(at))
    }

    fn all_keys(&self) -> AHashSet<PathKey> {
        let shared = self.all_shared().map(Path::key);
        self.object_keys().chain(shared).collect()
    }

    /// Applies a run's moves, round by round. The run has made them everywhere else and found no clash, so nothing is
    /// displaced.
    pub fn follow(&mut self, rounds: &[Moves]) {
        for moves in rounds.iter().filter(|moves| !moves.is_idle()) {
            self.moved = Some(self.after(moves, |_| true));
        }
    }

    /// Applies moves. Whatever the save has at a destination, and does not move itself, is displaced. Otherwise it
    /// would be taken for the object that arrives, and its children for that one's.
    pub fn apply(&mut self, moves: Moves) {
        self.apply_and_displace(moves, Vec::new());
    }

    /// Like [`apply`](Self::apply), and displaces `others` too.
    pub fn apply_and_displace(&mut self, mut moves: Moves, mut others: Vec<Path>) {
        if others.is_empty() && moves.is_idle() {
            // With nothing to move, the paths go on being read from the archive, and none is built.
            return;
        }
        let saved = self.all_keys();
        let mut mover = moves.mover();
        // These are the moves that bring something of the save to a path that the save uses too.
        let arrivals = moves
            .0
            .iter()
            .filter(|(old, new)| saved.contains(&old.key()) && saved.contains(&new.key()));
        // What is there is in the way, unless it has a move of its own or goes along with an ancestor.
        others.extend(
            arrivals
                .map(|(_, new)| new)
                .filter(|new| !moves.0.contains_key(*new) && mover(new) == **new)
                .cloned(),
        );
        drop(mover);
        for path in others {
            // An earlier load may have left an object under the displaced path, so the label is displaced until it is free.
            let mut candidates =
                std::iter::successors(Some(displaced(&path)), |last| Some(displaced(last)));
            let free = candidates.find(|candidate| !saved.contains(&candidate.key()));
            moves
                .0
                .insert(path, free.expect("the save has only so many paths"));
        }
        self.moved = Some(self.after(&moves, |_| true));
    }

    /// Moves only the objects that `wanted` picks, and instances. For everything else, such as an outsider, an old path
    /// goes on meaning the level's object.
    pub fn renumber(&mut self, moves: Moves, wanted: impl Fn(u32) -> bool) {
        let renumbered = self.after(&moves, wanted);
        self.moved = Some(PathLists {
            objects: renumbered.objects,
            shared: self.all_shared().cloned().collect(),
        });
        self.renumbered = Some(renumbered.shared);
    }

    /// Follows the game's redirects in order, and returns those that matched nothing. Those that cannot affect each
    /// other share one pass.
    pub fn redirect<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) -> Vec<(Path, Path)> {
        let mut batch = Vec::new();
        // The paths that the batch moves from or to, and those together with all their ancestors.
        let mut ends = AHashSet::new();
        let mut above = AHashSet::new();
        let mut unused = Vec::new();
        for step in steps {
            let Step::Redirect { from, to } = step else {
                continue;
            };
            // A redirect from at, above or below one of those paths depends on the batch, which must be applied first.
            if above.contains(&from.key())
                || from.ancestors().any(|path| ends.contains(&path.key()))
            {
                unused.extend(self.redirect_at_once(std::mem::take(&mut batch)));
                ends = AHashSet::default();
                above = AHashSet::default();
            }
            batch.push((from.clone(), to.clone()));
            ends.extend([from.key(), to.key()]);
            above.extend(from.ancestors().chain(to.ancestors()).map(Path::key));
        }
        unused.extend(self.redirect_at_once(batch));
        unused
    }

    /// Applies redirects that cannot affect each other, and returns those that match nothing.
    fn redirect_at_once(&mut self, mut redirects: Vec<(Path, Path)>) -> Vec<(Path, Path)> {
        if !redirects.is_empty() {
            let saved = self.all_keys();
            let used = redirects.extract_if(.., |(from, _)| saved.contains(&from.key()));
            self.apply(used.collect());
        }
        redirects
    }
}
