//! Pairs the objects that have no names, after a patch has changed what they are labelled by.

use std::collections::BTreeSet;

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Label, Moves, Path, PathKey};

use super::Matcher;
use super::claims::{Claim, Who};
use super::paths::{Paths, is_displaced};

impl Matcher<'_> {
    /// An object with no name is labelled by its components, so a patch or a mod that changes those changes its
    /// path. A label that only the save has is taken for the likest one that only the level has, if one is likest.
    pub(super) fn relabel(&self, claims: &[Claim], paths: &Paths<'_>) -> Moves {
        let (saved, index) = (self.saved, self.saved.input.archive.index());
        let is_unnamed = |path: &Path| path.name().is_none() && !is_displaced(path.label());
        let (segments, labels) = (&index.segments[..], &index.labels[..]);
        let has_name = |claim: &Claim| match claim.who {
            Who::Object(at) => !labels[segments[at as usize].label.to_native() as usize].generated,
            Who::Destroyed(_) | Who::AbsentObject(_) => !is_unnamed(&claim.path(paths)),
        };
        if !paths.have_moved() && claims.iter().all(has_name) {
            return Moves::default();
        }
        let in_level: Vec<&Path> = self
            .level
            .baseline
            .identities()
            .iter()
            .map(|it| &it.path)
            .filter(|it| is_unnamed(it))
            .collect();
        if in_level.is_empty() {
            return Moves::default();
        }
        let in_save: Vec<Path> = claims
            .iter()
            .map(|claim| claim.path(paths))
            .filter(is_unnamed)
            .collect();
        let family = |path: &Path| (path.parent().map(Path::key), path.label().clone());
        let level_families: BTreeSet<_> = in_level.iter().map(|path| family(path)).collect();
        let save_families: BTreeSet<_> = in_save.iter().map(family).collect();
        let mut newcomers: AHashMap<Option<PathKey>, Vec<&Label>> = AHashMap::default();
        level_families
            .difference(&save_families)
            .for_each(|(parent, label)| newcomers.entry(*parent).or_default().push(label));

        let mut pairs = Vec::new();
        for old in save_families.difference(&level_families) {
            let then: AHashSet<&str> = old
                .1
                .text
                .split('+')
                .filter_map(|name| saved.name_now(Role::Component, name))
                .collect();
            for &new in newcomers.get(&old.0).into_iter().flatten() {
                let shared = new
                    .text
                    .split('+')
                    .filter(|name| then.contains(name))
                    .count();
                let all = then.len() + new.text.split('+').count() - shared;
                // Likeness in thousandths. At least half of the components must be the same.
                pairs.extend(Some((1000 * shared / all, old, new)).filter(|pair| pair.0 >= 500));
            }
        }
        let mut best: AHashMap<(Option<PathKey>, &Label), (usize, bool)> = AHashMap::default();
        for (likeness, old, new) in &pairs {
            for label in [&old.1, new] {
                let best = best.entry((old.0, label)).or_insert((0, false));
                *best = if *likeness > best.0 {
                    (*likeness, true)
                } else {
                    (best.0, best.1 && *likeness < best.0)
                };
            }
        }
        let mutual = pairs.iter().filter(|(likeness, old, new)| {
            [&old.1, new]
                .iter()
                .all(|label| best[&(old.0, *label)] == (*likeness, true))
        });
        let labels: AHashMap<_, &Label> = mutual.map(|(_, old, new)| (*old, *new)).collect();
        let moves = in_save.iter().filter_map(|path| {
            Some((
                path.clone(),
                Path::from_parts(
                    path.parent(),
                    (*labels.get(&family(path))?).clone(),
                    path.number(),
                ),
            ))
        });
        moves.collect()
    }
}
