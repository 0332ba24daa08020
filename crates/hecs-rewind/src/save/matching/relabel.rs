//! Pairs the objects that have no names, after a patch has changed what they are labelled by.
//!
//! An object with no name is labelled by its components, as in `health+position`. So a patch or a mod that gives it
//! another component changes its path.

use std::collections::BTreeSet;

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Label, Moves, Path, PathKey};

use super::Matcher;
use super::claims::{Claim, Claimant};
use super::paths::{SavedPaths, SiblingGroup, is_displaced, sibling_group};

/// The least likeness at which two labels can be paired: half of all their components.
const LEAST_LIKENESS: usize = 500;

/// A label that only the save has, and one that only the level has under the same parent.
struct LabelPair<'a> {
    /// The share of all their components that both have, in thousandths.
    likeness: usize,
    old: &'a SiblingGroup,
    new: &'a Label,
}

/// The best of one label's candidates.
#[derive(Default)]
struct Best {
    likeness: usize,
    is_tied: bool,
}

impl Matcher<'_> {
    /// The moves that give unnamed objects their labels of today. A label that only the save has is paired with one
    /// that only the level has, if each is more like the other than like any third.
    pub(super) fn relabel(&self, claims: &[Claim], paths: &SavedPaths<'_>) -> Moves {
        let index = self.saved.input.archive.index();
        let is_unnamed = |path: &Path| path.name().is_none() && !is_displaced(path.label());
        let segments = &index.segments[..];
        let labels = &index.labels[..];
        let has_name = |claim: &Claim| match claim.claimant {
            Claimant::Object(at) => {
                !labels[segments[at as usize].label.to_native() as usize].generated
            }
            Claimant::Destroyed(_) | Claimant::Absent(_) => !is_unnamed(&claim.path(paths)),
        };
        // While no path has moved, the index shows whether an object is named, and its path need not be built.
        if !paths.have_moved() && claims.iter().all(has_name) {
            return Moves::default();
        }
        let in_level: Vec<&Path> = self
            .level
            .baseline
            .identities()
            .iter()
            .map(|identity| &identity.path)
            .filter(|path| is_unnamed(path))
            .collect();
        if in_level.is_empty() {
            return Moves::default();
        }
        let in_save: Vec<Path> = claims
            .iter()
            .map(|claim| claim.path(paths))
            .filter(is_unnamed)
            .collect();
        let level_groups: BTreeSet<_> = in_level.into_iter().map(sibling_group).collect();
        let save_groups: BTreeSet<_> = in_save.iter().map(sibling_group).collect();
        let new_labels = mutual_best(&self.candidates(&save_groups, &level_groups));
        let moves = in_save.iter().filter_map(|path| {
            let label = *new_labels.get(&sibling_group(path))?;
            let moved = Path::from_parts(path.parent(), label.clone(), path.number());
            Some((path.clone(), moved))
        });
        moves.collect()
    }

    /// Every pair of an old and a new label that are alike enough.
    fn candidates<'g>(
        &self,
        in_save: &'g BTreeSet<SiblingGroup>,
        in_level: &'g BTreeSet<SiblingGroup>,
    ) -> Vec<LabelPair<'g>> {
        let mut new_by_parent: AHashMap<Option<PathKey>, Vec<&Label>> = AHashMap::default();
        for (parent, label) in in_level.difference(in_save) {
            new_by_parent.entry(*parent).or_default().push(label);
        }
        let mut candidates = Vec::new();
        for old in in_save.difference(in_level) {
            let (parent, label) = old;
            // A component that was only renamed counts as the same.
            let names = label.text.split('+');
            let then: AHashSet<&str> = names
                .filter_map(|name| self.saved.name_now(Role::Component, name))
                .collect();
            for &new in new_by_parent.get(parent).into_iter().flatten() {
                let now = new.text.split('+');
                let shared = now.clone().filter(|name| then.contains(name)).count();
                let all = then.len() + now.count() - shared;
                let likeness = 1000 * shared / all;
                if likeness >= LEAST_LIKENESS {
                    candidates.push(LabelPair { likeness, old, new });
                }
            }
        }
        candidates
    }
}

/// The new label for each old one, from the candidates that are the only best for both of their labels.
fn mutual_best<'g>(candidates: &[LabelPair<'g>]) -> AHashMap<&'g SiblingGroup, &'g Label> {
    // No label is both old and new under one parent, so one map serves both sides.
    let keys = |candidate: &LabelPair<'g>| {
        let (parent, old) = candidate.old;
        [(*parent, old), (*parent, candidate.new)]
    };
    let mut best: AHashMap<(Option<PathKey>, &Label), Best> = AHashMap::default();
    for candidate in candidates {
        for key in keys(candidate) {
            let best = best.entry(key).or_default();
            if candidate.likeness >= best.likeness {
                best.is_tied = candidate.likeness == best.likeness;
                best.likeness = candidate.likeness;
            }
        }
    }
    let mutual = candidates.iter().filter(|candidate| {
        keys(candidate).iter().all(|key| {
            let best = &best[key];
            best.likeness == candidate.likeness && !best.is_tied
        })
    });
    mutual
        .map(|candidate| (candidate.old, candidate.new))
        .collect()
}
