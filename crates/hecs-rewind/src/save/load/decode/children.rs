//! Finds the children that a patch has given to objects with no slot, or taken from them.
//!
//! A save need not list what a prefab built. Each object counts its children by name, so a child whose number its parent
//! has not reached is new, and any other that is missing was destroyed or carried off.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Path, PathKey};

use super::identities::Identities;
use super::{BuiltObjects, Decoder};
use crate::Report;
use crate::identity::Builder;
use crate::registry::PatchPolicy;
use crate::save::load::Mode;
use crate::save::matching::{ChildChanges, GainedChild, is_displaced};

/// The ancestors of a path, nearest first. It stops where a displacement has taken the object out of the tree that it
/// was built in.
fn built_under(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors()
        .take_while(|ancestor| !is_displaced(ancestor.label()))
        .skip(1)
}

impl Decoder<'_, '_> {
    /// Compares the objects that have no slot with the trees that their prefabs and levels build today.
    pub(super) fn find_child_changes(
        self,
        identities: &Identities<'_>,
        built: &BuiltObjects<'_>,
        report: &mut Report,
    ) -> ChildChanges {
        let mut changes = ChildChanges {
            lost: self.lost_children(identities, built, report),
            gained: Vec::new(),
        };
        let identity = |object| identities.get(object).expect("it follows a builder");
        // The objects of each instance whose prefab builds children. The map is ordered, since it decides the gained
        // children's numbers.
        let mut by_instance: BTreeMap<PathKey, Vec<u32>> = BTreeMap::new();
        for (object, _) in self.matching.remaining() {
            if built.trust(object).is_none() {
                continue;
            }
            let path = &identity(object).path;
            let instance = identity(object).origin.as_deref();
            if let Some(level_copies) = built
                .all_level_copies
                .filter(|_| built.is_level_copy(object))
            {
                let below = level_copies.below(path).into_iter();
                self.add_gained(&[object], below, identities, &mut changes);
            } else if let Some(instance) = instance
                && built
                    .scratch
                    .built(instance)
                    .is_some_and(|prefab| prefab.paths.len() > 1)
            {
                by_instance
                    .entry(instance.path.key())
                    .or_default()
                    .push(object);
            }
        }
        for members in by_instance.into_values() {
            let instance = identity(members[0]).origin.as_deref();
            let prefab = instance
                .and_then(|instance| built.scratch.built(instance))
                .expect("it was listed by it");
            let known = changes.gained.len();
            self.add_gained(&members, prefab.paths.iter(), identities, &mut changes);
            // A prefab that is held back gains nothing. Its children were looked for only to report it.
            if prefab.trust == PatchPolicy::HeldBack && changes.gained.len() > known {
                changes.gained.truncate(known);
                self.hold_back(members[0], report);
            }
        }
        changes
    }

    /// The saved objects that the player has not touched, and that what built their parent no longer builds.
    fn lost_children(
        self,
        identities: &Identities<'_>,
        built: &BuiltObjects<'_>,
        report: &mut Report,
    ) -> Vec<u32> {
        // A replay shows what happened, with no patches.
        if matches!(self.load.mode, Mode::Frame(_)) {
            return Vec::new();
        }
        let mut lost = Vec::new();
        let touched = LazyCell::new(|| self.load.saved.touched());
        for (object, _) in self.matching.remaining() {
            let Some(identity) = self.matching.builder(object).and(identities.get(object)) else {
                continue;
            };
            let trust = match identity.origin.as_deref() {
                _ if self.is_retired_by_its_level(object, &identity.path, built) => {
                    Some(PatchPolicy::Followed)
                }
                // Its prefab has run and has built nothing at its path.
                Some(instance) if built.entity(object).is_none() => {
                    let is_in_tree =
                        built_under(&identity.path).any(|ancestor| *ancestor == instance.path);
                    built
                        .scratch
                        .built(instance)
                        .filter(|_| is_in_tree)
                        .map(|prefab| prefab.trust)
                }
                _ => None,
            };
            // An object that the player has changed stays, whatever the patch did.
            match trust.filter(|_| !touched[object as usize]) {
                Some(PatchPolicy::HeldBack) => self.hold_back(object, report),
                Some(_) => lost.push(object),
                None => {}
            }
        }
        lost
    }

    /// Whether an object that is away from its level should go, because that level has left no level copy for it.
    ///
    /// The lack of one shows something only if the level has just been built. That is known if it is the level that
    /// placed the object, or one that has left a level copy for an object above it.
    fn is_retired_by_its_level(self, object: u32, path: &Path, built: &BuiltObjects<'_>) -> bool {
        let Some(level_copies) = built.all_level_copies else {
            return false;
        };
        self.load.registry.choices().retires_removed
            && self.matching.builder(object) == Some(Builder::Level)
            && !built.is_level_copy(object)
            && (self.matching.objects[object as usize].kind == Kind::Placed
                || built_under(path).any(|ancestor| level_copies.find(ancestor).is_some()))
    }

    /// Adds those of `built` that are new children of `parents`, and all below them. Parents come first in `built`.
    fn add_gained<'p>(
        self,
        parents: &[u32],
        built: impl Iterator<Item = &'p Path>,
        identities: &Identities<'_>,
        changes: &mut ChildChanges,
    ) {
        let paths = parents
            .iter()
            .filter_map(|&object| Some((identities.get(object)?.path.key(), (object, object))));
        // By path: an object, and the nearest one at or above it that is in the save.
        let mut known: AHashMap<PathKey, (u32, u32)> = paths.collect();
        for path in built {
            let Some(&(parent, ancestor)) =
                path.parent().and_then(|parent| known.get(&parent.key()))
            else {
                continue;
            };
            let counters = identities.get(ancestor).map(|it| &it.counters);
            // Every child of a gained child is new. A saved parent has had all those that its counters have passed.
            let is_new = parent != ancestor
                || counters.is_some_and(|counters| path.number() >= counters.next(path.label()));
            if is_new {
                let object = self.matching.saved_count() + changes.gained.len() as u32;
                known.insert(path.key(), (object, ancestor));
                let path = path.clone();
                changes.gained.push(GainedChild {
                    path,
                    parent,
                    ancestor,
                });
            }
        }
    }
}
