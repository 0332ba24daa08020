//! Decides which objects the world will have, from the save, the level's baseline and the game's updates.
//!
//! It is the one place where paths and keys are compared, for plain saves and for the parts of a run. `claims` lists
//! the save's placed objects, `pairing` finds the slot of each, and `unmatched` settles those that have none. `paths`
//! holds the save's paths while those steps move them.
//!
//! It uses `identity`, `registry`, `scene` and the saved columns. It sees no world and does no I/O. It runs none of the
//! game's code, except that an [`Inventory`] brings the save's keys through the game's updates.

mod claims;
mod elsewhere;
mod pairing;
mod paths;
mod relabel;
mod slots;
mod unmatched;

use std::ops::Range;

use hecs_rewind_format::index::{Kind, Role, bit};
use hecs_rewind_format::{FormatError, Path, PathMemo};

pub(crate) use elsewhere::{AbsentObject, Elsewhere, Inventory};
pub(super) use paths::{SavedPaths, is_displaced};

use self::claims::{Claimant, Claims, MatchHints};
use super::Conflict;
use super::columns::SavedColumns;
use crate::Error;
use crate::identity::Builder;
use crate::registry::TIMELESS;
use crate::scene::{Inherited, Level};

/// All that a [`Matching`] is made from.
pub(super) struct Matcher<'a> {
    pub saved: &'a SavedColumns<'a>,
    pub level: &'a Level,
    pub elsewhere: Elsewhere<'a>,
    pub children: &'a ChildChanges,
    /// Whether there must be a root, even if the save has none.
    pub needs_root: bool,
    /// The slots whose entities are timeless now, and so in no save. A load must not add them as new. They ascend.
    pub unsaved_slots: Vec<u32>,
}

/// The children that patches have given to objects with no slot, or taken from them. The decode stage finds them once
/// prefabs have run, which takes a first matching. The load then matches again with them.
#[derive(Default)]
pub(super) struct ChildChanges {
    pub gained: Vec<GainedChild>,
    /// Saved objects that their prefab no longer builds.
    pub lost: Vec<u32>,
}

/// A child that a patch has added, and that the save has never had. Its number as an object follows those of the save
/// and of earlier gained children.
pub(super) struct GainedChild {
    pub path: Path,
    /// The object that it is born under, which may be a gained child too.
    pub parent: u32,
    /// The nearest object above it that is in the save. They have the same builder.
    pub ancestor: u32,
}

/// What the matching has decided about one object.
#[derive(Clone, Copy)]
pub(super) struct ObjectMatch {
    pub kind: Kind,
    /// Its position in today's baseline.
    pub slot: Option<u32>,
    /// A saved object that the load leaves out.
    pub dropped: bool,
}

impl ObjectMatch {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            slot: None,
            dropped: false,
        }
    }

    /// Whether it has an identity and will be loaded, but today's level does not build it.
    pub fn is_unmatched(&self) -> bool {
        matches!(self.kind, Kind::Placed | Kind::Spawned) && self.slot.is_none() && !self.dropped
    }
}

/// Consecutive objects that have consecutive slots, or none.
pub(super) struct Span {
    pub objects: Range<u32>,
    /// The slot of the first object.
    pub slot: Option<u32>,
}

/// The objects that the world will have. The later stages of a load know each by its position in `objects`.
pub(super) struct Matching<'a> {
    saved: &'a SavedColumns<'a>,
    level: &'a Level,
    pub children: &'a ChildChanges,
    /// The save's objects, then the gained children, and then those that only the level has.
    pub objects: Vec<ObjectMatch>,
    /// The objects that are not dropped, ascending.
    pub spans: Vec<Span>,
    pub paths: SavedPaths<'a>,
    /// The object of each slot. Nothing for one that the load leaves out, such as a destroyed one.
    pub by_slot: Vec<Option<u32>>,
    /// The object that is the scene's root.
    pub root: Option<u32>,
    /// The save's placed objects that today's level does not have, living or destroyed.
    pub inherited: Vec<Inherited>,
    /// The slots of new objects that are left out, since the object that they would be born under is gone.
    pub new_under_gone: Vec<u32>,
}

/// What a matching has for the load's report. The first three go into the fields of the same names.
#[derive(Default)]
pub(super) struct Findings {
    pub conflicts: Vec<Conflict>,
    pub retired: Vec<Path>,
    pub unused_redirects: Vec<(Path, Path)>,
    /// By object: the level's path, for those that were found by it. The report needs a clone of each, which is
    /// cheapest while the path is still in the processor's cache.
    pub found: Vec<Option<Path>>,
}

impl<'a> Matcher<'a> {
    /// Matches the save with the level.
    pub fn match_objects(&self) -> Result<(Matching<'a>, Findings), Error> {
        let mut matching = self.start();
        let mut findings = Findings::default();
        let claims = self.pair_claims(&mut matching.paths, &mut findings)?;
        let is_claimed = matching.take_slots(&claims);
        if matching.objects.iter().any(ObjectMatch::is_unmatched) {
            matching.settle_unmatched(&mut findings);
        }
        matching.list_inherited(&claims);
        // The order fixes the objects' numbers: gained children follow the save's, and the level's new objects follow
        // those.
        let gained = self.children.gained.iter();
        matching
            .objects
            .extend(gained.map(|_| ObjectMatch::new(Kind::Spawned)));
        matching.add_new(&is_claimed, &self.unsaved_slots);
        matching.find_root(self.needs_root)?;
        matching.list_spans();
        Ok((matching, findings))
    }

    /// A matching that leaves every object out, for a load of providers alone.
    pub fn drop_all(&self) -> Matching<'a> {
        let mut matching = self.start();
        for object in &mut matching.objects {
            object.dropped = true;
        }
        matching
    }

    /// The starting point: the save's objects, none of which has a slot.
    fn start(&self) -> Matching<'a> {
        let archive = self.saved.input.archive;
        let kinds = archive.index().kinds.iter();
        Matching {
            saved: self.saved,
            level: self.level,
            children: self.children,
            objects: kinds
                .map(|kind| ObjectMatch::new(kind.to_native()))
                .collect(),
            spans: Vec::new(),
            paths: SavedPaths::new(archive),
            by_slot: vec![None; self.level.baseline.identities().len()],
            root: None,
            inherited: Vec::new(),
            new_under_gone: Vec::new(),
        }
    }
}

impl Matching<'_> {
    /// The objects that are not dropped, with their numbers.
    pub fn remaining(&self) -> impl Iterator<Item = (u32, &ObjectMatch)> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| !object.dropped)
    }

    /// How many of the objects are the save's.
    pub fn saved_count(&self) -> u32 {
        self.saved.input.archive.index().ids.len() as u32
    }

    /// Nothing unless the object is a gained child.
    pub fn gained(&self, object: u32) -> Option<&GainedChild> {
        let at = object.checked_sub(self.saved_count())?;
        self.children.gained.get(at as usize)
    }

    /// The object itself if it is in the save, and for a gained child its nearest ancestor that is.
    pub fn in_save(&self, object: u32) -> u32 {
        self.gained(object).map_or(object, |child| child.ancestor)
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

    /// For an object with no slot: whether its marks compare it with a prefab or a level. Nothing if it has no marks.
    pub fn builder(&self, object: u32) -> Option<Builder> {
        let is_unmatched = self.objects[object as usize].is_unmatched();
        is_unmatched.then(|| builder_of(self.saved.input.archive, self.in_save(object)))?
    }

    /// Gives each saved object the slot that it has claimed. Returns, by slot, whether anything has claimed it, be that
    /// living, destroyed or absent.
    fn take_slots(&mut self, claims: &Claims<'_>) -> Vec<bool> {
        let mut is_claimed = vec![false; self.by_slot.len()];
        for claim in &claims.all {
            let Some(slot) = claim.slot else { continue };
            is_claimed[slot as usize] = true;
            if let Claimant::Object(object) = claim.claimant {
                self.objects[object as usize].slot = Some(slot);
                self.by_slot[slot as usize] = Some(object);
            }
        }
        is_claimed
    }

    /// Lists the placed objects that the level lacks, so that the next save can still say which of them are destroyed.
    fn list_inherited(&mut self, claims: &Claims<'_>) {
        let unmatched = claims.all.iter().enumerate();
        for (position, claim) in unmatched.filter(|(_, claim)| claim.slot.is_none()) {
            let is_inherited = match claim.claimant {
                Claimant::Object(at) => {
                    let object = self.objects[at as usize];
                    !object.dropped && object.kind == Kind::Placed
                }
                Claimant::Destroyed(_) => {
                    // If the level has another object at that path, a later load would take that one for destroyed.
                    let slots = &self.level.baseline.slots;
                    !slots.contains_key(&claim.path_key(&self.paths))
                }
                // The part that holds it keeps track of it.
                Claimant::Absent(_) => false,
            };
            if is_inherited {
                let MatchHints { key, prefab } = claims.hints(position);
                let path = claim.path(&self.paths);
                let prefab = prefab.map(str::to_owned);
                self.inherited.push(Inherited { path, key, prefab });
            }
        }
    }

    /// Adds the objects that are new in the level: those whose slots nothing has claimed.
    fn add_new(&mut self, is_claimed: &[bool], unsaved: &[u32]) {
        let baseline = &self.level.baseline;
        let mut memo = PathMemo::default();
        let new = (0..)
            .zip(is_claimed)
            .filter(|(slot, claimed)| !**claimed && unsaved.binary_search(slot).is_err());
        for (slot, _) in new {
            // The nearest ancestor that the save knows of decides. It is gone if it is claimed and has no object.
            let is_gone = |path: &Path, above: Option<&bool>| match baseline.slots.get(&path.key())
            {
                Some(&slot) if is_claimed[slot as usize] => self.by_slot[slot as usize].is_none(),
                _ => above == Some(&true),
            };
            let parent = baseline.identities()[slot as usize].path.parent();
            if parent.is_some_and(|parent| memo.get(parent, is_gone)) {
                self.new_under_gone.push(slot);
                continue;
            }
            self.by_slot[slot as usize] = Some(self.objects.len() as u32);
            self.objects.push(ObjectMatch {
                slot: Some(slot),
                ..ObjectMatch::new(Kind::Placed)
            });
        }
    }

    /// Finds the save's root, or adds one if the world must have one.
    fn find_root(&mut self, is_needed: bool) -> Result<(), Error> {
        let root = self.objects.iter().position(|it| it.kind == Kind::Root);
        self.root = root.map(|at| at as u32);
        // The library never writes a timeless root. A later save would leave it out, and a run cannot do without it.
        let timeless = &self.saved.input.registry.components()[TIMELESS].name;
        if let Some((column, root)) = self.saved.get(Role::Component, timeless).zip(self.root)
            && column.owners.row_of(root).is_some()
        {
            return Err(FormatError::invalid("its scene root is timeless").into());
        }
        // The list of inherited objects is kept on the root.
        if self.root.is_none() && (is_needed || !self.inherited.is_empty()) {
            self.root = Some(self.objects.len() as u32);
            self.objects.push(ObjectMatch::new(Kind::Root));
        }
        Ok(())
    }

    fn list_spans(&mut self) {
        // Two objects with no slot follow each other too.
        let follows = |a: &ObjectMatch, b: &ObjectMatch| {
            a.dropped == b.dropped && a.slot.map(|slot| slot + 1) == b.slot
        };
        let mut end = 0;
        for alike in self.objects.chunk_by(follows) {
            let objects = end..end + alike.len() as u32;
            end = objects.end;
            let ObjectMatch { slot, dropped, .. } = alike[0];
            if !dropped {
                self.spans.push(Span { objects, slot });
            }
        }
    }
}

/// Whether a saved object's marks compare it with a prefab or a level. Nothing if it has no marks.
fn builder_of(archive: &hecs_rewind_format::Archive<'_>, object: u32) -> Option<Builder> {
    let notes = &archive.notes;
    let object = object as usize;
    if archive.index().kinds[object] == Kind::Placed || bit(&notes.follows_level, object) {
        Some(Builder::Level)
    } else {
        bit(&notes.follows_prefab, object).then_some(Builder::Prefab)
    }
}
