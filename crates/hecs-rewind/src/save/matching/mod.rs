//! Decides which objects the world will have, from the save, the level's baseline and the game's updates.
//!
//! It is the one place where paths and keys are compared, for plain saves and for the parts of a run. It sees no world.

mod claims;
mod elsewhere;
mod paths;
mod relabel;
mod slots;
mod unmatched;

use std::ops::Range;

use hecs_rewind_format::index::{Kind, Role, bit};
use hecs_rewind_format::{FormatError, Path, PathMemo};

pub(crate) use elsewhere::{AbsentObject, Elsewhere, Inventory};
pub(super) use paths::{Paths, is_displaced};

use self::claims::{Claims, MatchHints, Who};
use super::Conflict;
use super::columns::SavedColumns;
use crate::Error;
use crate::identity::Builder;
use crate::registry::TIMELESS;
use crate::scene::{Inherited, Level};

/// All that a matching is made from.
pub(super) struct Matcher<'a> {
    pub saved: &'a SavedColumns<'a>,
    pub level: &'a Level,
    pub elsewhere: Elsewhere<'a>,
    pub children: &'a ChildChanges,
    /// Whether there must be a root, even if the save has none.
    pub needs_root: bool,
    /// The level's objects that have been taken out of saves, so that a load does not reset them. They ascend.
    pub unsaved_slots: Vec<u32>,
}

/// The children that patches have given to objects with no slot, or taken from them. They show only once prefabs have
/// run, which takes a first matching.
#[derive(Default)]
pub(super) struct ChildChanges {
    pub gained: Vec<Gained>,
    /// Saved objects that their prefab no longer builds.
    pub lost: Vec<u32>,
}

/// A child that the save has never had. Its number as an object follows those of the save and of earlier ones.
pub(super) struct Gained {
    pub path: Path,
    pub parent: u32,
    /// The nearest object above it that is in the save. They have the same builder.
    pub ancestor: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Object {
    pub kind: Kind,
    /// Its position in today's baseline.
    pub slot: Option<u32>,
    /// A saved object that the load leaves out.
    pub dropped: bool,
}

impl Object {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            slot: None,
            dropped: false,
        }
    }

    /// Whether it has a path that comes from the save alone.
    pub fn is_unmatched(&self) -> bool {
        matches!(self.kind, Kind::Placed | Kind::Spawned) && self.slot.is_none() && !self.dropped
    }
}

/// Consecutive objects that have consecutive slots, or none.
pub(super) struct Span {
    pub objects: Range<u32>,
    /// That of the first.
    pub slot: Option<u32>,
}

pub(super) struct Matching<'a> {
    saved: &'a SavedColumns<'a>,
    level: &'a Level,
    pub children: &'a ChildChanges,
    /// The save's objects, then the gained children, and then those that only the level has.
    pub objects: Vec<Object>,
    /// The objects that are not dropped, ascending.
    pub spans: Vec<Span>,
    pub paths: Paths<'a>,
    /// The object of each slot.
    pub by_slot: Vec<Option<u32>>,
    pub root: Option<u32>,
    /// The save's placed objects that today's level does not have, living or destroyed.
    pub inherited: Vec<Inherited>,
    /// The slots of new objects that are left out, since what they would be born under is gone.
    pub stillborn: Vec<u32>,
}

/// What a matching has to report.
#[derive(Default)]
pub(super) struct Findings {
    pub conflicts: Vec<Conflict>,
    pub retired: Vec<Path>,
    pub unused_redirects: Vec<(Path, Path)>,
    /// By object: the level's path of those that were found by it. It is cloned while it is in the cache.
    pub found: Vec<Option<Path>>,
}

impl<'a> Matcher<'a> {
    pub fn run(&self) -> Result<(Matching<'a>, Findings), Error> {
        let (mut matching, mut findings) = (self.unmatched(), Findings::default());
        let claims = self.claims(&mut matching.paths, &mut findings)?;
        let is_claimed = matching.take_slots(&claims);
        if matching.objects.iter().any(Object::is_unmatched) {
            matching.settle_unmatched(&mut findings);
        }
        matching.list_inherited(&claims);
        let gained = self.children.gained.iter();
        matching
            .objects
            .extend(gained.map(|_| Object::new(Kind::Spawned)));
        matching.add_new(&is_claimed, &self.unsaved_slots);
        matching.find_root(self.needs_root)?;
        matching.list_spans();
        Ok((matching, findings))
    }

    /// For a load of no object at all.
    pub fn drop_all(&self) -> Matching<'a> {
        let mut matching = self.unmatched();
        matching.objects.iter_mut().for_each(|it| it.dropped = true);
        matching
    }

    fn unmatched(&self) -> Matching<'a> {
        let archive = self.saved.input.archive;
        let kinds = archive.index().kinds.iter();
        Matching {
            saved: self.saved,
            level: self.level,
            children: self.children,
            objects: kinds.map(|kind| Object::new(kind.to_native())).collect(),
            spans: Vec::new(),
            paths: Paths::new(archive),
            by_slot: vec![None; self.level.baseline.identities().len()],
            root: None,
            inherited: Vec::new(),
            stillborn: Vec::new(),
        }
    }
}

impl Matching<'_> {
    pub fn present(&self) -> impl Iterator<Item = (u32, &Object)> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| !object.dropped)
    }

    /// How many of the objects are the save's.
    pub fn saved_count(&self) -> u32 {
        self.saved.input.archive.index().ids.len() as u32
    }

    pub fn gained(&self, object: u32) -> Option<&Gained> {
        let at = object.checked_sub(self.saved_count())?;
        self.children.gained.get(at as usize)
    }

    /// The object itself if it is in the save, and for a gained child its nearest ancestor that is.
    pub fn in_save(&self, object: u32) -> u32 {
        self.gained(object).map_or(object, |it| it.ancestor)
    }

    /// The path that an object will have. A root that the save lacks has none.
    #[inline]
    pub fn path(&self, object: u32) -> Option<Path> {
        match (self.objects[object as usize].slot, self.gained(object)) {
            (Some(slot), _) => Some(self.level.baseline.identities()[slot as usize].path.clone()),
            (None, Some(gained)) => Some(gained.path.clone()),
            (None, None) => (object < self.saved_count()).then(|| self.paths.object(object)),
        }
    }

    /// For an object with no slot: what the save's marks compare it with, if it has any.
    pub fn builder(&self, object: u32) -> Option<Builder> {
        let is_unmatched = self.objects[object as usize].is_unmatched();
        is_unmatched.then(|| builder_of(self.saved.input.archive, self.in_save(object)))?
    }

    /// Returns, by slot, whether the save knows of the level's object.
    fn take_slots(&mut self, claims: &Claims<'_>) -> Vec<bool> {
        let mut is_claimed = vec![false; self.by_slot.len()];
        for claim in &claims.all {
            let Some(slot) = claim.slot else { continue };
            is_claimed[slot as usize] = true;
            if let Who::Object(object) = claim.who {
                self.objects[object as usize].slot = Some(slot);
                self.by_slot[slot as usize] = Some(object);
            }
        }
        is_claimed
    }

    fn list_inherited(&mut self, claims: &Claims<'_>) {
        let unmatched = claims.all.iter().enumerate();
        for (position, claim) in unmatched.filter(|(_, claim)| claim.slot.is_none()) {
            let is_inherited = match claim.who {
                Who::Object(at) => {
                    let object = self.objects[at as usize];
                    !object.dropped && object.kind == Kind::Placed
                }
                Who::Destroyed(_) => {
                    let slots = &self.level.baseline.slots;
                    !slots.contains_key(&claim.path_key(&self.paths))
                }
                Who::AbsentObject(_) => false,
            };
            if is_inherited {
                let MatchHints { key, prefab } = claims.hints(position);
                let (path, prefab) = (claim.path(&self.paths), prefab.map(str::to_owned));
                self.inherited.push(Inherited { path, key, prefab });
            }
        }
    }

    /// Adds the objects that are new in the level.
    fn add_new(&mut self, is_claimed: &[bool], unsaved: &[u32]) {
        let (baseline, mut memo) = (&self.level.baseline, PathMemo::default());
        let new = (0..)
            .zip(is_claimed)
            .filter(|(slot, it)| !**it && unsaved.binary_search(slot).is_err());
        for (slot, _) in new {
            // The nearest ancestor that the save knows of decides.
            let is_gone = |path: &Path, above: Option<&bool>| match baseline.slots.get(&path.key())
            {
                Some(&slot) if is_claimed[slot as usize] => self.by_slot[slot as usize].is_none(),
                _ => above == Some(&true),
            };
            let parent = baseline.identities()[slot as usize].path.parent();
            if parent.is_some_and(|parent| memo.get(parent, is_gone)) {
                self.stillborn.push(slot);
                continue;
            }
            self.by_slot[slot as usize] = Some(self.objects.len() as u32);
            self.objects.push(Object {
                slot: Some(slot),
                ..Object::new(Kind::Placed)
            });
        }
    }

    fn find_root(&mut self, is_needed: bool) -> Result<(), Error> {
        let root = self.objects.iter().position(|it| it.kind == Kind::Root);
        self.root = root.map(|at| at as u32);
        // No save could hold such a root, and a run cannot do without its own.
        let timeless = &self.saved.input.registry.components()[TIMELESS].name;
        if let Some((column, root)) = self.saved.get(Role::Component, timeless).zip(self.root)
            && column.owners.row_of(root).is_some()
        {
            return Err(FormatError::invalid("its scene root is timeless").into());
        }
        if self.root.is_none() && (is_needed || !self.inherited.is_empty()) {
            self.root = Some(self.objects.len() as u32);
            self.objects.push(Object::new(Kind::Root));
        }
        Ok(())
    }

    fn list_spans(&mut self) {
        let follows = |a: &Object, b: &Object| {
            a.dropped == b.dropped && a.slot.map(|slot| slot + 1) == b.slot
        };
        let mut end = 0;
        for run in self.objects.chunk_by(follows) {
            let objects = end..end + run.len() as u32;
            end = objects.end;
            self.spans.extend((!run[0].dropped).then_some(Span {
                objects,
                slot: run[0].slot,
            }));
        }
    }
}

/// What the marks of a saved object compare it with, if it has any.
fn builder_of(archive: &hecs_rewind_format::Archive<'_>, object: u32) -> Option<Builder> {
    let (notes, object) = (&archive.notes, object as usize);
    if archive.index().kinds[object] == Kind::Placed || bit(&notes.follows_level, object) {
        Some(Builder::Level)
    } else {
        bit(&notes.follows_prefab, object).then_some(Builder::Prefab)
    }
}
