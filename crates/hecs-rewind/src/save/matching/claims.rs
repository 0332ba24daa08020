//! Pairs the placed objects of a save, living and destroyed, with those of today's level.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Path, PathKey};

use super::paths::Paths;
use super::slots::Slots;
use super::{Findings, Matcher};
use crate::registry::KEY;
use crate::save::Conflict;
use crate::{Error, Key};

/// A placed object of the save.
pub(super) struct Claim {
    pub who: Who,
    /// The object of today's level that it is.
    pub slot: Option<u32>,
}

/// What a claim has to go by besides its path.
#[derive(Clone, Default)]
pub(super) struct MatchHints<'a> {
    pub key: Option<Arc<str>>,
    /// Under today's name.
    pub prefab: Option<&'a str>,
}

pub(super) struct Claims<'a> {
    pub all: Vec<Claim>,
    /// For the claims that have any, by ascending position in `all`.
    hints: Vec<(usize, MatchHints<'a>)>,
}

impl<'a> Claims<'a> {
    fn push(&mut self, who: Who, hints: MatchHints<'a>) {
        if hints.key.is_some() || hints.prefab.is_some() {
            self.hints.push((self.all.len(), hints));
        }
        self.all.push(Claim { who, slot: None });
    }

    pub fn hints(&self, claim: usize) -> MatchHints<'a> {
        let at = self.hints.binary_search_by_key(&claim, |(claim, _)| *claim);
        at.map(|at| self.hints[at].1.clone()).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Who {
    Object(u32),
    /// It has this shared path.
    Destroyed(u32),
    /// Likewise. The save says nothing of it, and another part of the run does.
    AbsentObject(u32),
}

impl Claim {
    pub fn path(&self, paths: &Paths<'_>) -> Path {
        match self.who {
            Who::Object(object) => paths.object(object),
            Who::Destroyed(path) | Who::AbsentObject(path) => {
                paths.shared(path).expect("the archive was checked").clone()
            }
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

impl<'a> Matcher<'a> {
    /// Finds each claim's slot: by stable key first, and then by path. Paths are moved to fit on the way.
    pub(super) fn claims(
        &self,
        paths: &mut Paths<'a>,
        findings: &mut Findings,
    ) -> Result<Claims<'a>, Error> {
        let mut claims = self.list_claims()?;
        findings.unused_redirects = paths.redirect(self.saved.steps.iter().map(|(_, step)| *step));
        paths.follow(self.elsewhere.moves);
        let spawned = self.add_absent(&mut claims, paths);
        self.match_keys(&mut claims, paths, findings);
        paths.apply(self.relabel(&claims.all, paths));
        self.displace_misfits(&mut claims, &spawned, paths, findings);

        let placed = self.level.baseline.identities();
        let (mut slots, mut is_claimed) = (Slots::new(self.level), vec![false; placed.len()]);
        findings.found = vec![None; self.saved.input.archive.index().ids.len()];
        let keyed = claims
            .hints
            .iter()
            .filter_map(|(at, _)| claims.all[*at].slot);
        keyed.for_each(|slot| is_claimed[slot as usize] = true);
        for claim in claims.all.iter_mut().filter(|claim| claim.slot.is_none()) {
            let slot = slots.find(claim, paths);
            claim.slot =
                slot.filter(|&slot| !std::mem::replace(&mut is_claimed[slot as usize], true));
            if let (Who::Object(object), Some(slot)) = (claim.who, claim.slot) {
                findings.found[object as usize] = Some(placed[slot as usize].path.clone());
            }
        }
        Ok(claims)
    }

    /// Takes in the absent objects that the save does not list. Those that the level placed become claims. Returns the
    /// shared paths of the others, which were born in play and so are none of the level's.
    fn add_absent(&self, claims: &mut Claims<'a>, paths: &mut Paths<'a>) -> Vec<u32> {
        let (elsewhere, mut spawned) = (self.elsewhere, Vec::new());
        let first = paths.add_shared(elsewhere.paths);
        if elsewhere.objects.is_empty() {
            return spawned;
        }
        let destroyed = claims
            .all
            .iter()
            .filter(|it| matches!(it.who, Who::Destroyed(_)));
        let destroyed = destroyed.map(|claim| claim.path_key(paths));
        let listed: AHashSet<PathKey> = paths.object_keys().chain(destroyed).collect();
        let absent = (first..).zip(elsewhere.objects);
        for (at, absent) in absent.filter(|(_, it)| !listed.contains(&it.path.key())) {
            // A child that a prefab gained while its object was away is the one that it now builds in the level too.
            let is_of_the_level = absent.was_placed
                || absent.prefab.is_some() && self.builds_as_a_child(&absent.path);
            if is_of_the_level && Some(&absent.path) != elsewhere.prefix {
                let (key, prefab) = (absent.key.clone(), absent.prefab.as_deref());
                claims.push(Who::AbsentObject(at), MatchHints { key, prefab });
            } else {
                spawned.push(at);
            }
        }
        spawned
    }

    /// Whether the level has an object at this path that a prefab built below its top node.
    fn builds_as_a_child(&self, path: &Path) -> bool {
        let baseline = &self.level.baseline;
        let slot = baseline.slots.get(&path.key());
        let origin = slot.and_then(|&slot| baseline.identities()[slot as usize].origin.as_ref());
        origin.is_some_and(|instance| instance.path != *path)
    }

    /// A claim is not the level's object at its path if their keys or their prefabs differ. Nor is any of `spawned`.
    fn displace_misfits(
        &self,
        claims: &mut Claims<'_>,
        spawned: &[u32],
        paths: &mut Paths<'_>,
        findings: &mut Findings,
    ) {
        let baseline = &self.level.baseline;
        let mut misfits = Vec::new();
        let mut slots = Slots::new(self.level);
        for (at, hints) in &claims.hints {
            let claim = &mut claims.all[*at];
            let Some(slot) = slots.find(claim, paths) else {
                continue;
            };
            let (identity, key) = (&baseline.identities()[slot as usize], baseline.key(slot));
            if let Some((saved, now)) = hints
                .prefab
                .zip(identity.prefab(self.saved.input.registry))
                .filter(|(saved, now)| saved != now)
            {
                findings.conflicts.push(Conflict::OtherPrefab {
                    path: identity.path.clone(),
                    saved: saved.to_owned(),
                    now: now.to_owned(),
                });
            } else if hints
                .key
                .as_deref()
                .zip(key)
                .is_none_or(|(saved, now)| saved == now)
            {
                continue;
            }
            claim.slot = None;
            misfits.push(identity.path.clone());
        }
        let is_taken = |path: &Path| {
            baseline.slots.contains_key(&path.key()) || Some(path) == self.elsewhere.prefix
        };
        let mut taken: Vec<(u32, Path)> =
            spawned.iter().map(|&at| (at, paths.instance(at))).collect();
        taken.retain(|(_, path)| is_taken(path));
        misfits.extend(taken.iter().map(|(_, path)| path.clone()));
        if misfits.is_empty() {
            return;
        }
        // What was born under a misfit moves with it.
        let keys: AHashSet<PathKey> = misfits.iter().map(Path::key).collect();
        let is_topmost = |path: &Path| path.parent().is_none_or(|it| !keys.contains(&it.key()));
        misfits.retain(is_topmost);
        // What was matched by its own key stays, whatever becomes of its parent.
        let matched = claims
            .all
            .iter()
            .filter_map(|claim| Some(&baseline.identities()[claim.slot? as usize].path));
        paths.apply_and_displace(
            matched.map(|path| (path.clone(), path.clone())).collect(),
            misfits,
        );
        for (at, path) in taken.into_iter().filter(|(_, path)| is_topmost(path)) {
            let moved_to = paths.instance(at);
            findings
                .conflicts
                .push(Conflict::PathTaken { path, moved_to });
        }
    }

    fn list_claims(&self) -> Result<Claims<'a>, Error> {
        let (saved, index) = (self.saved, self.saved.input.archive.index());
        let (mut keys, prefabs) = (saved.keys()?, saved.prefab_names());
        let mut claims = Claims {
            all: Vec::with_capacity(index.kinds.len() + index.destroyed.len()),
            hints: Vec::new(),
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
                claims.push(Who::Object(object), MatchHints { key, prefab });
            }
        }
        for destroyed in index.destroyed.iter() {
            let (key, prefab) = (
                destroyed.key.as_deref().map(Arc::from),
                destroyed.prefab.as_deref().map(|it| saved.prefab_now(it)),
            );
            claims.push(
                Who::Destroyed(destroyed.path.to_native()),
                MatchHints { key, prefab },
            );
        }
        Ok(claims)
    }

    /// A key that either side has twice is reported, and not used.
    fn match_keys(&self, claims: &mut Claims<'_>, paths: &mut Paths<'_>, findings: &mut Findings) {
        let baseline = &self.level.baseline;
        let mut holders: BTreeMap<&str, (Vec<u32>, Vec<usize>)> = BTreeMap::new();
        baseline.objects.columns[KEY]
            .iter::<Key>()
            .for_each(|(slot, key)| holders.entry(key).or_default().0.push(slot));
        for (at, key) in claims
            .hints
            .iter()
            .filter_map(|(at, hints)| Some((*at, hints.key.as_deref()?)))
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
            findings.conflicts.push(Conflict::DuplicateKey {
                key: key.to_owned(),
                paths,
            });
        }
        let moves = pairs
            .iter()
            .map(|&(claim, slot)| (claims.all[claim].path(paths), path_of(slot)))
            .collect();
        paths.apply(moves);
        pairs
            .iter()
            .for_each(|&(claim, slot)| claims.all[claim].slot = Some(slot));
    }
}
