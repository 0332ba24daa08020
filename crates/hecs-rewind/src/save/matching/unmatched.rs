//! Decides what becomes of the saved objects that today's level does not build: some are left out, and the others must
//! not keep a path that the level uses.

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::{Moves, Path, PathKey};

use super::paths::{OriginalPaths, SiblingGroup, is_displaced, sibling_group};
use super::{Findings, Matching};
use crate::save::{Conflict, anonymous_path};

impl Matching<'_> {
    /// Objects are dropped first, so that no conflict is reported for one that is left out anyway.
    pub(super) fn settle_unmatched(&mut self, findings: &mut Findings) {
        self.drop_retired(findings);
        self.drop_removed(findings);
        self.report_displaced(findings);
        self.renumber(findings);
    }

    /// The objects that have an identity and no slot, and are not dropped so far.
    fn unmatched(&self) -> Vec<u32> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| object.is_unmatched())
            .map(|(at, _)| at)
            .collect()
    }

    /// Drops an object, and reports it under the path that it has in the save.
    fn leave_out(&mut self, object: u32, findings: &mut Findings) {
        let archive = self.saved.input.archive;
        self.objects[object as usize].dropped = true;
        let path = archive.path(&archive.index().segments[object as usize]);
        findings.retired.push(path);
    }

    /// Leaves out what the game has retired by its path, and what a discarded prefab built.
    fn drop_retired(&mut self, findings: &mut Findings) {
        let saved = self.saved;
        let index = self.saved.input.archive.index();
        let is_discarded: Vec<bool> = index
            .columns
            .iter()
            .map(|column| saved.name_now(Role::Prefab, &column.name).is_none())
            .collect();
        // A path is retired if it or an ancestor is listed. `Moves` has that rule already, so the listed paths are moved to
        // an arbitrary one, and whatever that moves is retired.
        let elsewhere = anonymous_path(0);
        let retired = saved.input.registry.updates().retired.iter();
        let retired: Moves = retired
            .map(|path| (path.clone(), elsewhere.clone()))
            .collect();
        let mut mover = retired.mover();
        let mut original_paths = OriginalPaths::default();
        for at in self.unmatched() {
            let instance = index
                .instance_of(at)
                .map(|position| &index.instances[position]);
            let has_discarded_prefab =
                instance.is_some_and(|instance| is_discarded[instance.column.to_native() as usize]);
            let may_be_retired =
                !retired.0.is_empty() && self.objects[at as usize].kind == Kind::Placed;
            let is_retired = may_be_retired && {
                // The game retires the path that the object had before anything displaced it.
                let path = original_paths.of(&self.paths.object(at));
                mover(&path) != path
            };
            if is_retired || has_discarded_prefab {
                self.leave_out(at, findings);
            }
        }
    }

    /// Leaves out what a patch has taken from a prefab, or if the game so chooses from the level. An object stays if
    /// the player has changed it, or if something that stays was born under it.
    fn drop_removed(&mut self, findings: &mut Findings) {
        let mut removed = self.children.lost.clone();
        // With no level built, every placed object is unmatched, and that says nothing of a patch.
        if self.saved.input.registry.choices().retires_removed && self.level.built().is_some() {
            let unmatched = self.unmatched().into_iter();
            removed.extend(unmatched.filter(|&at| self.objects[at as usize].kind == Kind::Placed));
        }
        if removed.is_empty() {
            return;
        }
        let touched = self.saved.touched();
        removed.retain(|&at| !touched[at as usize]);
        let may_go: AHashSet<u32> = removed.iter().copied().collect();
        let mut needed = AHashSet::new();
        for (at, _) in self.remaining().filter(|(at, _)| !may_go.contains(at)) {
            let path = self.paths.object(at);
            for ancestor in path.ancestors() {
                // Once one is known, so are all above it.
                if !needed.insert(ancestor.key()) {
                    break;
                }
            }
        }
        removed.retain(|&at| !needed.contains(&self.paths.key(at)));
        for at in removed {
            self.leave_out(at, findings);
        }
    }

    /// Reports each object that this load has displaced.
    fn report_displaced(&self, findings: &mut Findings) {
        if !self.paths.have_moved() {
            return;
        }
        let archive = self.saved.input.archive;
        let mut original_paths = OriginalPaths::default();
        for at in self.unmatched() {
            let moved_to = self.paths.object(at);
            let saved = archive.label(archive.index().segments[at as usize].label.to_native());
            // One that was saved under a displaced label has been reported by an earlier load.
            if is_displaced(moved_to.label()) && moved_to.label() != saved {
                let path = original_paths.of(&moved_to);
                findings
                    .conflicts
                    .push(Conflict::PathTaken { path, moved_to });
            }
        }
    }

    /// Gives a new number to each saved object whose path the level now uses for another. From then on it is spawned.
    fn renumber(&mut self, findings: &mut Findings) {
        let baseline = &self.level.baseline;
        let unmatched = if baseline.slots.is_empty() {
            Vec::new()
        } else {
            self.unmatched()
        };
        let clashing = unmatched
            .iter()
            .filter(|&&at| baseline.slots.contains_key(&self.paths.key(at)));
        let mut clashing: Vec<Path> = clashing.map(|&at| self.paths.object(at)).collect();
        let keys: AHashSet<PathKey> = clashing.iter().map(Path::key).collect();
        // Children move with their parents.
        clashing.retain(|path| {
            path.parent()
                .is_none_or(|parent| !keys.contains(&parent.key()))
        });
        if clashing.is_empty() {
            return;
        }
        let mut last = self.highest_numbers(&clashing);
        let mut moves = Moves::default();
        for path in clashing {
            // It takes the number after the highest, which neither the level nor the save can be using.
            let number = last
                .get_mut(&sibling_group(&path))
                .expect("it was listed above");
            *number = number.wrapping_add(1);
            let moved_to = Path::from_parts(path.parent(), path.label().clone(), *number);
            moves.0.insert(path.clone(), moved_to.clone());
            findings
                .conflicts
                .push(Conflict::PathTaken { path, moved_to });
        }
        // Children move along with a renumbered parent, so what has moved shows only by comparing.
        let before: Vec<PathKey> = unmatched.iter().map(|&at| self.paths.key(at)).collect();
        self.paths
            .renumber(moves, |at| self.objects[at as usize].is_unmatched());
        for (at, before) in unmatched.into_iter().zip(before) {
            if self.paths.key(at) != before {
                self.objects[at as usize].kind = Kind::Spawned;
            }
        }
    }

    /// For the siblings of each of `paths`: the highest number that the level or the save uses.
    fn highest_numbers(&self, paths: &[Path]) -> AHashMap<SiblingGroup, u32> {
        let mut highest: AHashMap<_, u32> =
            paths.iter().map(|path| (sibling_group(path), 0)).collect();
        let in_level = self
            .level
            .baseline
            .identities()
            .iter()
            .map(|identity| &identity.path);
        let of_objects = (0..self.saved_count()).map(|at| self.paths.object(at));
        for path in in_level
            .chain(self.paths.all_shared())
            .cloned()
            .chain(of_objects)
        {
            if let Some(highest) = highest.get_mut(&sibling_group(&path)) {
                *highest = path.number().max(*highest);
            }
        }
        highest
    }
}
