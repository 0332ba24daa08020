//! Finds the children that a patch has given to objects with no slot, or taken from them.
//!
//! A save need not list what a prefab built. Each object counts its children by name, so a child whose number its parent
//! has not reached is new, and any other that is missing was destroyed or carried off.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs_rewind_format::{Path, PathKey};

use super::identities::Identities;
use super::{Built, Decoder};
use crate::Report;
use crate::registry::Trust;
use crate::save::matching::{ChildChanges, Gained, is_displaced};

impl Decoder<'_, '_> {
    pub(super) fn find_child_changes(
        self,
        identities: &Identities<'_>,
        built: &Built<'_>,
        report: &mut Report,
    ) -> ChildChanges {
        let mut changes = ChildChanges::default();
        let touched = LazyCell::new(|| self.load.saved.touched());
        let identity = |object| identities.get(object).expect("it follows a builder");
        let mut by_instance: BTreeMap<PathKey, Vec<u32>> = BTreeMap::new();
        for (object, _) in self.matching.present() {
            let Some(trust) = built.trust(object) else {
                continue;
            };
            let (path, instance) = (&identity(object).path, identity(object).origin.as_deref());
            if let Some(doubles) = built.all_doubles.filter(|_| built.is_double(object)) {
                self.add_gained(
                    &[object],
                    doubles.below(path).into_iter(),
                    identities,
                    &mut changes,
                );
                continue;
            }
            let Some(instance) = instance else { continue };
            if built
                .stage
                .built(instance)
                .is_some_and(|it| it.paths.len() > 1)
            {
                by_instance
                    .entry(instance.path.key())
                    .or_default()
                    .push(object);
            }
            // An update may have moved it out of its prefab's tree.
            let is_in_tree = || {
                let mut steps = path.ancestors().take_while(|it| !is_displaced(it.label()));
                steps.any(|step| *step == instance.path)
            };
            if built.entity(object).is_none() && is_in_tree() && !touched[object as usize] {
                match trust {
                    Trust::Nothing => self.hold_back(object, report),
                    _ => changes.lost.push(object),
                }
            }
        }
        for members in by_instance.into_values() {
            let instance = identity(members[0]).origin.as_deref();
            let prefab = instance
                .and_then(|it| built.stage.built(it))
                .expect("it was listed by it");
            let known = changes.gained.len();
            self.add_gained(&members, prefab.paths.iter(), identities, &mut changes);
            if prefab.trust == Trust::Nothing && changes.gained.len() > known {
                changes.gained.truncate(known);
                self.hold_back(members[0], report);
            }
        }
        changes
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
            .filter_map(|&it| Some((identities.get(it)?.path.key(), (it, it))));
        // By path: an object, and the nearest one at or above it that is in the save.
        let mut known: AHashMap<PathKey, (u32, u32)> = paths.collect();
        for path in built {
            let Some(&(parent, ancestor)) = path.parent().and_then(|it| known.get(&it.key()))
            else {
                continue;
            };
            let counters = identities.get(ancestor).map(|it| &it.counters);
            let is_new = parent != ancestor
                || counters.is_some_and(|it| path.number() >= it.next(path.label()));
            if is_new {
                let object = self.matching.saved_count() + changes.gained.len() as u32;
                known.insert(path.key(), (object, ancestor));
                let path = path.clone();
                changes.gained.push(Gained {
                    path,
                    parent,
                    ancestor,
                });
            }
        }
    }
}
