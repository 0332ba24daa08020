//! The paths of a save, as they are in today's level.

use ahash::AHashSet;
use hecs_rewind_format::{Archive, Label, Moves, Path, PathKey, PathMemo};

use crate::registry::Step;

/// The *shared* paths are those that the index refers to by number, and then any that were [added](Self::add_shared).
pub(in crate::save) struct Paths<'a> {
    archive: &'a Archive<'a>,
    added: &'a [Path],
    /// Those of the objects and the shared ones, once any has moved.
    moved: Option<(Vec<Path>, Vec<Path>)>,
    /// The shared paths as instances use them, if objects have been renumbered.
    renumbered: Option<Vec<Path>>,
}

/// What a label starts with when its object has had to give up its path. No level builds such a label.
const DISPLACED: &str = "displaced";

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
pub(super) struct Undisplacer(PathMemo<Path>);

impl Undisplacer {
    pub fn apply(&mut self, path: &Path) -> Path {
        self.0.get(path, |step, parent| {
            let label = step.label();
            let earlier = before_displacement(label.generated, &label.text);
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

impl<'a> Paths<'a> {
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

    #[inline]
    pub fn object(&self, object: u32) -> Path {
        match &self.moved {
            Some((objects, _)) => objects[object as usize].clone(),
            None => self
                .archive
                .path(&self.archive.index().segments[object as usize]),
        }
    }

    #[inline]
    pub fn key(&self, object: u32) -> PathKey {
        match &self.moved {
            Some((objects, _)) => objects[object as usize].key(),
            None => self
                .archive
                .key(&self.archive.index().segments[object as usize]),
        }
    }

    /// Whether an object has this path. It is quicker than making the object's key.
    #[inline]
    pub fn is(&self, object: u32, path: &Path) -> bool {
        match &self.moved {
            Some((objects, _)) => objects[object as usize] == *path,
            None => self
                .archive
                .is_path(&self.archive.index().segments[object as usize], path),
        }
    }

    pub fn shared(&self, at: u32) -> Option<&Path> {
        match &self.moved {
            Some((_, shared)) => shared.get(at as usize),
            None => match (at as usize).checked_sub(self.archive.index().paths.len()) {
                Some(added) => self.added.get(added),
                None => self.archive.shared_path(at),
            },
        }
    }

    /// Lets more paths take part in all later moves. Returns the number of the first.
    pub fn add_shared(&mut self, paths: &'a [Path]) -> u32 {
        self.added = paths;
        if let Some((_, shared)) = &mut self.moved {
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

    /// The path of an instance's top object.
    pub fn instance(&self, at: u32) -> Path {
        let path = self
            .renumbered
            .as_ref()
            .map_or_else(|| self.shared(at), |shared| shared.get(at as usize));
        path.expect("the archive was checked").clone()
    }

    fn after(&self, moves: &Moves, wanted: impl Fn(u32) -> bool) -> (Vec<Path>, Vec<Path>) {
        let mut mover = moves.mover();
        let objects = (0..self.archive.index().ids.len() as u32).map(|at| (at, self.object(at)));
        let objects = objects
            .map(|(at, path)| if wanted(at) { mover(&path) } else { path })
            .collect();
        (objects, self.all_shared().map(mover).collect())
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

    /// Makes moves that a run has made everywhere else already, and has seen to be free of clashes.
    pub fn follow(&mut self, rounds: &[Moves]) {
        for moves in rounds.iter().filter(|moves| !moves.is_idle()) {
            self.moved = Some(self.after(moves, |_| true));
        }
    }

    /// Whatever the save has at a destination, and does not move itself, is displaced. Otherwise it would be taken for
    /// the newcomer, and its children for the newcomer's.
    pub fn apply(&mut self, moves: Moves) {
        self.apply_and_displace(moves, Vec::new());
    }

    /// Like [`apply`](Self::apply), and displaces `others` too.
    pub fn apply_and_displace(&mut self, mut moves: Moves, mut others: Vec<Path>) {
        if others.is_empty() && moves.is_idle() {
            return;
        }
        let (saved, mut mover) = (self.all_keys(), moves.mover());
        let arrivals = moves
            .0
            .iter()
            .filter(|(old, new)| saved.contains(&old.key()) && saved.contains(&new.key()));
        others.extend(
            arrivals
                .map(|(_, new)| new)
                .filter(|new| !moves.0.contains_key(*new) && mover(new) == **new)
                .cloned(),
        );
        drop(mover);
        for path in others {
            let free = std::iter::successors(Some(displaced(&path)), |it| Some(displaced(it)))
                .find(|it| !saved.contains(&it.key()));
            moves
                .0
                .insert(path, free.expect("the save has only so many paths"));
        }
        self.moved = Some(self.after(&moves, |_| true));
    }

    /// Moves only the objects that `wanted` picks, and instances. To all else the old paths mean the level's objects.
    pub fn renumber(&mut self, moves: Moves, wanted: impl Fn(u32) -> bool) {
        let (objects, shared) = self.after(&moves, wanted);
        (self.moved, self.renumbered) = (
            Some((objects, self.all_shared().cloned().collect())),
            Some(shared),
        );
    }

    /// Follows the game's redirects in order, and returns those that matched nothing. Those that cannot affect each
    /// other share one pass.
    pub fn redirect<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) -> Vec<(Path, Path)> {
        let (mut batch, mut ends, mut above) = (Vec::new(), AHashSet::new(), AHashSet::new());
        let mut unused = Vec::new();
        for step in steps {
            let Step::Redirect { from, to } = step else {
                continue;
            };
            if above.contains(&from.key())
                || from.ancestors().any(|path| ends.contains(&path.key()))
            {
                unused.extend(self.redirect_at_once(std::mem::take(&mut batch)));
                (ends, above) = Default::default();
            }
            batch.push((from.clone(), to.clone()));
            ends.extend([from.key(), to.key()]);
            above.extend(from.ancestors().chain(to.ancestors()).map(Path::key));
        }
        unused.extend(self.redirect_at_once(batch));
        unused
    }

    fn redirect_at_once(&mut self, mut redirects: Vec<(Path, Path)>) -> Vec<(Path, Path)> {
        if !redirects.is_empty() {
            let saved = self.all_keys();
            let used = redirects.extract_if(.., |(from, _)| saved.contains(&from.key()));
            self.apply(used.collect());
        }
        redirects
    }
}
