//! The paths of a save, as they are in today's level.

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::{Archive, Label, Path, PathKey, PathMemo};

use crate::registry::Step;

/// New paths for some objects. What was born under one moves with it, unless it has an entry of its own.
pub(super) type Moves = AHashMap<PathKey, Path>;

pub(super) struct Paths<'a> {
    archive: &'a Archive<'a>,
    /// Those of the objects and the shared ones, once any has moved.
    moved: Option<(Vec<Path>, Vec<Path>)>,
    /// The shared paths as instances use them, if objects have been renumbered.
    renumbered: Option<Vec<Path>>,
}

pub(super) struct Mover(Moves, PathMemo<Path>);

impl Mover {
    pub fn new(moves: Moves) -> Self {
        Self(moves, PathMemo::default())
    }

    pub fn apply(&mut self, path: &Path) -> Path {
        self.1.moved(path, |path| self.0.get(&path.key()).cloned())
    }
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

pub(super) fn is_displaced(label: &Label) -> bool {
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
            moved: None,
            renumbered: None,
        }
    }

    pub fn have_moved(&self) -> bool {
        self.moved.is_some()
    }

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
            None => self.archive.shared_path(at),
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

    fn after(&self, moves: Moves, wanted: impl Fn(u32) -> bool) -> (Vec<Path>, Vec<Path>) {
        let mut mover = Mover::new(moves);
        let objects = (0..self.archive.index().ids.len() as u32).map(|at| (at, self.object(at)));
        let objects = objects
            .map(|(at, path)| if wanted(at) { mover.apply(&path) } else { path })
            .collect();
        (
            objects,
            self.all_shared().map(|path| mover.apply(path)).collect(),
        )
    }

    pub fn all_shared(&self) -> impl Iterator<Item = &Path> {
        (0..self.archive.index().paths.len() as u32).filter_map(|at| self.shared(at))
    }

    /// Whatever the save has at a destination, and does not move itself, is displaced. Otherwise it would be taken for
    /// the newcomer, and its children for the newcomer's.
    pub fn apply(&mut self, moves: Moves) {
        self.apply_and_displace(moves, Vec::new());
    }

    /// Like [`apply`](Self::apply), and displaces `others` too.
    pub fn apply_and_displace(&mut self, mut moves: Moves, mut others: Vec<Path>) {
        if others.is_empty() && moves.iter().all(|(old, new)| *old == new.key()) {
            return;
        }
        let objects = (0..self.archive.index().ids.len() as u32).map(|at| self.key(at));
        let saved: AHashSet<PathKey> = objects.chain(self.all_shared().map(Path::key)).collect();
        let mut mover = Mover::new(moves.clone());
        let arrivals = moves
            .iter()
            .filter(|(old, new)| saved.contains(old) && saved.contains(&new.key()));
        others.extend(
            arrivals
                .map(|(_, new)| new)
                .filter(|new| !moves.contains_key(&new.key()) && mover.apply(new) == **new)
                .cloned(),
        );
        for path in others {
            let free = std::iter::successors(Some(displaced(&path)), |it| Some(displaced(it)))
                .find(|it| !saved.contains(&it.key()));
            moves.insert(path.key(), free.expect("the save has only so many paths"));
        }
        self.moved = Some(self.after(moves, |_| true));
    }

    /// Moves only the objects that `wanted` picks, and instances. To all else the old paths mean the level's objects.
    pub fn renumber(&mut self, moves: Moves, wanted: impl Fn(u32) -> bool) {
        let (objects, shared) = self.after(moves, wanted);
        (self.moved, self.renumbered) = (
            Some((objects, self.all_shared().cloned().collect())),
            Some(shared),
        );
    }

    /// Follows the game's redirects in order. Those that cannot affect each other share one pass.
    pub fn redirect<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) {
        let (mut batch, mut ends, mut above) = (Moves::default(), AHashSet::new(), AHashSet::new());
        for step in steps {
            let Step::Redirect { from, to } = step else {
                continue;
            };
            if above.contains(&from.key())
                || from.ancestors().any(|path| ends.contains(&path.key()))
            {
                self.apply(std::mem::take(&mut batch));
                (ends, above) = Default::default();
            }
            batch.insert(from.key(), to.clone());
            ends.extend([from.key(), to.key()]);
            above.extend(from.ancestors().chain(to.ancestors()).map(Path::key));
        }
        self.apply(batch);
    }
}
