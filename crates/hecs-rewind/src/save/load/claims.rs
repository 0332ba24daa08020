//! Pairs the placed objects of a save, living and destroyed, with those of today's level.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::{Label, Path, PathKey};

use super::Load;
use super::columns::SavedColumns;
use super::paths::{Moves, Paths, is_displaced};
use super::slots::Slots;
use crate::registry::KEY;
use crate::save::Conflict;
use crate::{Error, Key, Report};

/// A placed object of the save.
pub(super) struct Claim {
    pub who: Who,
    /// The object of today's level that it is.
    pub slot: Option<u32>,
}

/// What a claim has to go by besides its path.
#[derive(Clone, Default)]
pub(super) struct Clues<'a> {
    pub key: Option<Arc<str>>,
    /// Under today's name.
    pub prefab: Option<&'a str>,
}

pub(super) struct Claims<'a> {
    pub all: Vec<Claim>,
    /// By object: the level's path of those that were found by it. It is cloned for the report while it is in the cache.
    pub found: Vec<Option<Path>>,
    /// For the claims that have any, by ascending position in `all`.
    clues: Vec<(usize, Clues<'a>)>,
}

impl<'a> Claims<'a> {
    fn push(&mut self, who: Who, clues: Clues<'a>) {
        if clues.key.is_some() || clues.prefab.is_some() {
            self.clues.push((self.all.len(), clues));
        }
        self.all.push(Claim { who, slot: None });
    }

    pub fn clues(&self, claim: usize) -> Clues<'a> {
        let at = self.clues.binary_search_by_key(&claim, |(claim, _)| *claim);
        at.map(|at| self.clues[at].1.clone()).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Who {
    Object(u32),
    /// It has this shared path.
    Destroyed(u32),
}

impl Claim {
    pub fn path(&self, paths: &Paths<'_>) -> Path {
        match self.who {
            Who::Object(object) => paths.object(object),
            Who::Destroyed(path) => paths.shared(path).expect("the archive was checked").clone(),
        }
    }

    #[inline]
    pub fn path_key(&self, paths: &Paths<'_>) -> PathKey {
        if let Who::Object(object) = self.who {
            paths.key(object)
        } else {
            self.path(paths).key()
        }
    }
}

impl<'a> Load<'a> {
    /// Finds each claim's slot: by stable key first, and then by path. Paths are moved to fit on the way.
    pub(super) fn claims<'s>(
        &'s self,
        saved: &'s SavedColumns<'a>,
        paths: &mut Paths<'_>,
        report: &mut Report,
    ) -> Result<Claims<'s>, Error> {
        let mut claims = self.list_claims(saved)?;
        paths.redirect(saved.steps.iter().map(|(_, step)| *step));
        self.match_keys(&mut claims, paths, report);
        let relabelled = self.relabel(&claims.all, saved, paths);
        paths.apply(relabelled);
        self.displace_misfits(&mut claims, paths, report);

        let placed = self.level.baseline.identities();
        let (mut slots, mut is_claimed) = (Slots::new(self.level), vec![false; placed.len()]);
        claims.found.resize(self.archive.index().ids.len(), None);
        let keyed = claims
            .clues
            .iter()
            .filter_map(|(at, _)| claims.all[*at].slot);
        keyed.for_each(|slot| is_claimed[slot as usize] = true);
        for claim in claims.all.iter_mut().filter(|claim| claim.slot.is_none()) {
            let slot = slots.find(claim, paths);
            claim.slot =
                slot.filter(|&slot| !std::mem::replace(&mut is_claimed[slot as usize], true));
            if let (Who::Object(object), Some(slot)) = (claim.who, claim.slot) {
                claims.found[object as usize] = Some(placed[slot as usize].path.clone());
            }
        }
        Ok(claims)
    }

    /// A claim is not the level's object at its path if their keys or their prefabs differ.
    fn displace_misfits(
        &self,
        claims: &mut Claims<'_>,
        paths: &mut Paths<'_>,
        report: &mut Report,
    ) {
        let baseline = &self.level.baseline;
        let mut misfits = Vec::new();
        let mut slots = Slots::new(self.level);
        for (at, clues) in &claims.clues {
            let claim = &mut claims.all[*at];
            let Some(slot) = slots.find(claim, paths) else {
                continue;
            };
            let (identity, key) = (
                &baseline.identities()[slot as usize],
                baseline.objects.columns[KEY].get::<Key>(slot),
            );
            if let Some((saved, now)) = clues
                .prefab
                .zip(identity.prefab(self.registry))
                .filter(|(saved, now)| saved != now)
            {
                report.conflicts.push(Conflict::OtherPrefab {
                    path: identity.path.clone(),
                    saved: saved.to_owned(),
                    now: now.to_owned(),
                });
            } else if clues
                .key
                .as_deref()
                .zip(key)
                .is_none_or(|(saved, now)| saved == &**now)
            {
                continue;
            }
            claim.slot = None;
            misfits.push(identity.path.clone());
        }
        if misfits.is_empty() {
            return;
        }
        let keys: AHashSet<PathKey> = misfits.iter().map(Path::key).collect();
        misfits.retain(|path| {
            path.parent()
                .is_none_or(|parent| !keys.contains(&parent.key()))
        });
        // What was matched by its own key stays, whatever becomes of its parent.
        let matched = claims
            .all
            .iter()
            .filter_map(|claim| Some(&baseline.identities()[claim.slot? as usize].path));
        paths.apply_and_displace(
            matched.map(|path| (path.key(), path.clone())).collect(),
            misfits,
        );
    }

    fn list_claims<'s>(&'s self, saved: &'s SavedColumns<'a>) -> Result<Claims<'s>, Error> {
        let index = self.archive.index();
        let mut keys: AHashMap<u32, Arc<str>> = AHashMap::default();
        if let Some(column) = saved.get(Role::Component, &self.registry.components()[KEY].name) {
            let mut decoder = column.stored().decoder();
            for (row, object) in column.owners.iter().enumerate() {
                keys.insert(
                    object,
                    decoder
                        .row()
                        .map_err(|error| self.decode_error(column, (Some(row), error.into())))?,
                );
            }
        }
        // A discarded prefab keeps its name here, so that it is not taken for whatever the level has in its place.
        let prefab = |name: &'s str| saved.name_now(Role::Prefab, name).unwrap_or(name);
        let prefabs: Vec<&str> = index
            .columns
            .iter()
            .map(|column| prefab(&column.name))
            .collect();
        let mut claims = Claims {
            all: Vec::with_capacity(index.kinds.len() + index.destroyed.len()),
            found: Vec::new(),
            clues: Vec::new(),
        };
        let mut origins = index.origins.iter().peekable();
        for (object, kind) in (0..).zip(index.kinds.iter()) {
            let origin = origins.next_if(|origin| origin.object == object);
            if *kind == Kind::Placed && origin.is_none() && keys.is_empty() {
                claims.all.push(Claim {
                    who: Who::Object(object),
                    slot: None,
                });
            } else if *kind == Kind::Placed {
                let instance =
                    origin.map(|origin| &index.instances[origin.instance.to_native() as usize]);
                let key = keys.remove(&object);
                let prefab = instance.map(|instance| prefabs[instance.column.to_native() as usize]);
                claims.push(Who::Object(object), Clues { key, prefab });
            }
        }
        for destroyed in index.destroyed.iter() {
            let (key, prefab) = (
                destroyed.key.as_deref().map(Arc::from),
                destroyed.prefab.as_deref().map(prefab),
            );
            claims.push(
                Who::Destroyed(destroyed.path.to_native()),
                Clues { key, prefab },
            );
        }
        Ok(claims)
    }

    /// A key that either side has twice is reported, and not used.
    fn match_keys(&self, claims: &mut Claims<'_>, paths: &mut Paths<'_>, report: &mut Report) {
        let baseline = &self.level.baseline;
        let mut holders: BTreeMap<&str, (Vec<u32>, Vec<usize>)> = BTreeMap::new();
        baseline.objects.columns[KEY]
            .iter::<Key>()
            .for_each(|(slot, key)| holders.entry(key).or_default().0.push(slot));
        for (at, key) in claims
            .clues
            .iter()
            .filter_map(|(at, clues)| Some((*at, clues.key.as_deref()?)))
        {
            holders.entry(key).or_default().1.push(at);
        }
        let path_of = |slot: u32| baseline.identities()[slot as usize].path.clone();
        let mut pairs = Vec::new();
        for (key, (slots, saved)) in holders {
            let paths = match (&slots[..], &saved[..]) {
                (&[slot], &[claim]) => {
                    pairs.push((claim, slot));
                    continue;
                }
                ([_, _, ..], _) => slots.into_iter().map(path_of).collect(),
                (_, [_, _, ..]) => saved
                    .into_iter()
                    .map(|at| claims.all[at].path(paths))
                    .collect(),
                _ => continue,
            };
            report.conflicts.push(Conflict::DuplicateKey {
                key: key.to_owned(),
                paths,
            });
        }
        let moves = pairs
            .iter()
            .map(|&(claim, slot)| (claims.all[claim].path_key(paths), path_of(slot)))
            .collect();
        paths.apply(moves);
        pairs
            .iter()
            .for_each(|&(claim, slot)| claims.all[claim].slot = Some(slot));
    }

    /// An object with no name is labelled by its components, so a patch or a mod that changes those changes its
    /// path. A label that only the save has is taken for the likest one that only the level has, if one is likest.
    fn relabel(&self, claims: &[Claim], saved: &SavedColumns<'_>, paths: &Paths<'_>) -> Moves {
        let is_unnamed = |path: &Path| path.name().is_none() && !is_displaced(path.label());
        let (segments, labels) = (
            &self.archive.index().segments[..],
            &self.archive.index().labels[..],
        );
        let has_name = |claim: &Claim| match claim.who {
            Who::Object(at) => !labels[segments[at as usize].label.to_native() as usize].generated,
            Who::Destroyed(_) => !is_unnamed(&claim.path(paths)),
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
                path.key(),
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
