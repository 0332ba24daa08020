//! Pairs the placed objects of a save, living and destroyed, with those of today's level.

use std::collections::BTreeMap;

use ahash::AHashSet;
use hecs_rewind_format::{Path, PathKey};

use super::claims::{Claimant, Claims, MatchHints};
use super::paths::SavedPaths;
use super::slots::SlotFinder;
use super::{Findings, Matcher};
use crate::registry::KEY;
use crate::save::Conflict;
use crate::{Error, Key};

/// Everything that has one stable key.
#[derive(Default)]
struct KeyHolders {
    slots: Vec<u32>,
    /// Positions among the claims.
    saved: Vec<usize>,
}

impl<'a> Matcher<'a> {
    /// Lists the claims and finds the slot of each: by stable key first, and then by path. Paths are moved to fit on the way.
    pub(super) fn pair_claims(
        &self,
        paths: &mut SavedPaths<'a>,
        findings: &mut Findings,
    ) -> Result<Claims<'a>, Error> {
        let mut claims = Claims::list(self.saved)?;
        findings.unused_redirects = paths.redirect(self.saved.steps.iter().map(|(_, step)| *step));
        paths.follow(self.elsewhere.moves);
        // The absent objects have today's paths already, so they join only after those moves.
        let spawned = self.add_absent(&mut claims, paths);
        // A key moves its object's children too, which the steps after it then find by path.
        self.match_keys(&mut claims, paths, findings);
        paths.apply(self.relabel(&claims.all, paths));
        self.displace_mismatches(&mut claims, &spawned, paths, findings);
        self.match_paths(&mut claims, paths, findings);
        Ok(claims)
    }

    /// Gives each claim that has no slot yet the one at its path, unless another claim has that.
    fn match_paths(
        &self,
        claims: &mut Claims<'_>,
        paths: &SavedPaths<'_>,
        findings: &mut Findings,
    ) {
        let placed = self.level.baseline.identities();
        let mut slots = SlotFinder::new(self.level);
        let mut is_claimed = vec![false; placed.len()];
        findings.found = vec![None; self.saved.input.archive.index().ids.len()];
        // So far only keys have given slots, and a claim with a key has hints.
        for (at, _) in &claims.hints {
            if let Some(slot) = claims.all[*at].slot {
                is_claimed[slot as usize] = true;
            }
        }
        for claim in claims.all.iter_mut().filter(|claim| claim.slot.is_none()) {
            let slot = slots.find(claim, paths);
            let Some(slot) = slot.filter(|&slot| !is_claimed[slot as usize]) else {
                continue;
            };
            is_claimed[slot as usize] = true;
            claim.slot = Some(slot);
            if let Claimant::Object(object) = claim.claimant {
                findings.found[object as usize] = Some(placed[slot as usize].path.clone());
            }
        }
    }

    /// Takes in the absent objects that the save does not list. Those that the level placed become claims. Returns the
    /// shared paths of the others, which were born in play and so are none of the level's.
    fn add_absent(&self, claims: &mut Claims<'a>, paths: &mut SavedPaths<'a>) -> Vec<u32> {
        let elsewhere = self.elsewhere;
        let mut spawned = Vec::new();
        let first = paths.add_shared(elsewhere.paths);
        if elsewhere.objects.is_empty() {
            return spawned;
        }
        let destroyed = claims
            .all
            .iter()
            .filter(|claim| matches!(claim.claimant, Claimant::Destroyed(_)));
        let destroyed = destroyed.map(|claim| claim.path_key(paths));
        let listed: AHashSet<PathKey> = paths.object_keys().chain(destroyed).collect();
        // `elsewhere.paths` starts with the paths of these objects, in the same order.
        let absent = (first..).zip(elsewhere.objects);
        for (at, absent) in absent.filter(|(_, absent)| !listed.contains(&absent.path.key())) {
            // A child that a prefab gained while its object was away is the one that it now builds in the level too.
            let is_of_the_level = absent.was_placed
                || absent.prefab.is_some() && self.builds_as_a_child(&absent.path);
            if is_of_the_level && Some(&absent.path) != elsewhere.prefix {
                let key = absent.key.clone();
                let prefab = absent.prefab.as_deref();
                claims.push(Claimant::Absent(at), MatchHints { key, prefab });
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

    /// Finds the claims that are not the level's object at their path, because the prefabs or the keys differ. Takes
    /// their slots away, and returns their paths.
    fn find_mismatches(
        &self,
        claims: &mut Claims<'_>,
        paths: &SavedPaths<'_>,
        findings: &mut Findings,
    ) -> Vec<Path> {
        let baseline = &self.level.baseline;
        let mut mismatches = Vec::new();
        let mut slots = SlotFinder::new(self.level);
        for (at, hints) in &claims.hints {
            let claim = &mut claims.all[*at];
            let Some(slot) = slots.find(claim, paths) else {
                continue;
            };
            let identity = &baseline.identities()[slot as usize];
            // A prefab or a key that only one side has proves nothing.
            let prefabs = hints.prefab.zip(identity.prefab(self.saved.input.registry));
            let keys = hints.key.as_deref().zip(baseline.key(slot));
            if let Some((saved, now)) = prefabs.filter(|(saved, now)| saved != now) {
                findings.conflicts.push(Conflict::OtherPrefab {
                    path: identity.path.clone(),
                    saved: saved.to_owned(),
                    now: now.to_owned(),
                });
            } else if keys.is_none_or(|(saved, now)| saved == now) {
                continue;
            }
            claim.slot = None;
            mismatches.push(identity.path.clone());
        }
        mismatches
    }

    /// Moves out of the way whatever has the path of a level's object and is another object. That is a claim with
    /// another prefab or key, or one of the absent objects that were `spawned` in play.
    fn displace_mismatches(
        &self,
        claims: &mut Claims<'_>,
        spawned: &[u32],
        paths: &mut SavedPaths<'_>,
        findings: &mut Findings,
    ) {
        let baseline = &self.level.baseline;
        let mut mismatches = self.find_mismatches(claims, paths, findings);
        // The prefix is the level's own path, which no object may have.
        let is_taken = |path: &Path| {
            baseline.slots.contains_key(&path.key()) || Some(path) == self.elsewhere.prefix
        };
        let mut taken: Vec<(u32, Path)> =
            spawned.iter().map(|&at| (at, paths.instance(at))).collect();
        taken.retain(|(_, path)| is_taken(path));
        mismatches.extend(taken.iter().map(|(_, path)| path.clone()));
        if mismatches.is_empty() {
            return;
        }
        // What was born under a displaced object moves with it, so only the topmost need moves of their own.
        let keys: AHashSet<PathKey> = mismatches.iter().map(Path::key).collect();
        let is_topmost = |path: &Path| {
            path.parent()
                .is_none_or(|parent| !keys.contains(&parent.key()))
        };
        mismatches.retain(is_topmost);
        // What was matched by its own key stays, whatever becomes of its parent.
        let matched = claims
            .all
            .iter()
            .filter_map(|claim| Some(&baseline.identities()[claim.slot? as usize].path));
        paths.apply_and_displace(
            matched.map(|path| (path.clone(), path.clone())).collect(),
            mismatches,
        );
        for (at, path) in taken.into_iter().filter(|(_, path)| is_topmost(path)) {
            let moved_to = paths.instance(at);
            findings
                .conflicts
                .push(Conflict::PathTaken { path, moved_to });
        }
    }

    /// Pairs the claims and the slots that have the same key, and moves those claims to the level's paths. A key that
    /// either side has twice is reported, and not used.
    fn match_keys(
        &self,
        claims: &mut Claims<'_>,
        paths: &mut SavedPaths<'_>,
        findings: &mut Findings,
    ) {
        let baseline = &self.level.baseline;
        // The map is ordered, so that conflicts are reported in one order.
        let mut holders: BTreeMap<&str, KeyHolders> = BTreeMap::new();
        for (slot, key) in baseline.objects.columns[KEY].iter::<Key>() {
            holders.entry(key).or_default().slots.push(slot);
        }
        for (at, hints) in &claims.hints {
            if let Some(key) = hints.key.as_deref() {
                holders.entry(key).or_default().saved.push(*at);
            }
        }
        let path_of = |slot: u32| baseline.identities()[slot as usize].path.clone();
        let mut pairs = Vec::new();
        for (key, KeyHolders { slots, saved }) in holders {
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
                // Only one side has the key.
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
        // All move at once, so that two keyed objects can swap their paths.
        paths.apply(moves);
        for (claim, slot) in pairs {
            claims.all[claim].slot = Some(slot);
        }
    }
}
