//! What becomes of the saved objects that today's level does not build.

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::{Label, Moves, Path, PathKey};

use super::paths::{Undisplacer, is_displaced};
use super::{Findings, Matching};
use crate::save::Conflict;

impl Matching<'_> {
    pub(super) fn settle_unmatched(&mut self, findings: &mut Findings) {
        self.drop_retired(findings);
        self.drop_removed(findings);
        self.report_displaced(findings);
        self.renumber(findings);
    }

    fn unmatched(&self) -> Vec<u32> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| object.is_unmatched())
            .map(|(at, _)| at)
            .collect()
    }

    fn leave_out(&mut self, object: u32, findings: &mut Findings) {
        let archive = self.saved.input.archive;
        self.objects[object as usize].dropped = true;
        let path = archive.path(&archive.index().segments[object as usize]);
        findings.retired.push(path);
    }

    /// Leaves out what the game has retired by its path, and what a discarded prefab built.
    fn drop_retired(&mut self, findings: &mut Findings) {
        let (saved, index) = (self.saved, self.saved.input.archive.index());
        let is_discarded: Vec<bool> = index
            .columns
            .iter()
            .map(|it| saved.name_now(Role::Prefab, &it.name).is_none())
            .collect();
        // A path is retired if moving the retired ones elsewhere moves it.
        let elsewhere = Path::from_parts(None, crate::save::anonymous(), 0);
        let retired = saved.input.registry.updates().retired.iter();
        let retired: Moves = retired.map(|it| (it.clone(), elsewhere.clone())).collect();
        let (mut mover, mut undisplacer) = (retired.mover(), Undisplacer::default());
        for at in self.unmatched() {
            let instance = index.instance_of(at).map(|it| &index.instances[it]);
            let is_retired =
                !retired.0.is_empty() && self.objects[at as usize].kind == Kind::Placed && {
                    let path = undisplacer.apply(&self.paths.object(at));
                    mover(&path) != path
                };
            if is_retired || instance.is_some_and(|it| is_discarded[it.column.to_native() as usize])
            {
                self.leave_out(at, findings);
            }
        }
    }

    /// Leaves out what a patch has taken from a prefab, or if the game so chooses from the level. An object stays if
    /// the player has changed it, or if something that stays was born under it.
    fn drop_removed(&mut self, findings: &mut Findings) {
        let mut removed = self.children.lost.clone();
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
        for (at, _) in self.present().filter(|(at, _)| !may_go.contains(at)) {
            let path = self.paths.object(at);
            _ = path.ancestors().all(|step| needed.insert(step.key()));
        }
        removed.retain(|&at| !needed.contains(&self.paths.key(at)));
        removed
            .into_iter()
            .for_each(|at| self.leave_out(at, findings));
    }

    fn report_displaced(&self, findings: &mut Findings) {
        if !self.paths.have_moved() {
            return;
        }
        let (archive, mut undisplacer) = (self.saved.input.archive, Undisplacer::default());
        for at in self.unmatched() {
            let moved_to = self.paths.object(at);
            let saved = archive.label(archive.index().segments[at as usize].label.to_native());
            if is_displaced(moved_to.label()) && moved_to.label() != saved {
                let path = undisplacer.apply(&moved_to);
                findings
                    .conflicts
                    .push(Conflict::PathTaken { path, moved_to });
            }
        }
    }

    /// Gives a new number to each saved object whose path the level now uses for another. From then on it is spawned.
    fn renumber(&mut self, findings: &mut Findings) {
        let (index, baseline) = (self.saved.input.archive.index(), &self.level.baseline);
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
        clashing.retain(|path| {
            path.parent()
                .is_none_or(|parent| !keys.contains(&parent.key()))
        });
        if clashing.is_empty() {
            return;
        }
        let family = |path: &Path| -> (Option<PathKey>, Label) {
            (path.parent().map(Path::key), path.label().clone())
        };
        let mut last: AHashMap<_, u32> = clashing.iter().map(|path| (family(path), 0)).collect();
        let known = baseline
            .identities()
            .iter()
            .map(|identity| &identity.path)
            .chain(self.paths.all_shared())
            .cloned();
        for path in known.chain((0..index.ids.len() as u32).map(|at| self.paths.object(at))) {
            last.entry(family(&path))
                .and_modify(|last| *last = path.number().max(*last));
        }
        let mut moves = Moves::default();
        for path in clashing {
            let number = last.get_mut(&family(&path)).expect("it was listed above");
            *number = number.wrapping_add(1);
            let moved_to = Path::from_parts(path.parent(), path.label().clone(), *number);
            moves.0.insert(path.clone(), moved_to.clone());
            findings
                .conflicts
                .push(Conflict::PathTaken { path, moved_to });
        }
        let before: Vec<PathKey> = unmatched.iter().map(|&at| self.paths.key(at)).collect();
        self.paths
            .renumber(moves, |at| self.objects[at as usize].is_unmatched());
        for (at, _) in unmatched
            .into_iter()
            .zip(before)
            .filter(|(at, before)| self.paths.key(*at) != *before)
        {
            self.objects[at as usize].kind = Kind::Spawned;
        }
    }
}
