//! The last stage of a load: lists in the report what becomes of each object.

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Kind;

use super::Load;
use super::bind::Binding;
use crate::Report;
use crate::column::{bits, entity};
use crate::identity::{Identity, Root};
use crate::save::matching::{Findings, Matching};
use crate::save::{Entry, anonymous_path};
use crate::snapshot::restore::{Lost, Plan};

impl Load<'_> {
    /// Fills in the report's lists of objects. The world must not have been restored yet.
    pub(super) fn list_objects(
        self,
        matching: &Matching<'_>,
        mut findings: Findings,
        binding: &Binding,
        plan: &Plan,
        report: &mut Report,
    ) {
        let segments = &self.archive.index().segments[..];
        let have_moved = matching.paths.have_moved();
        let has_level = self.level.built().is_some();
        report
            .matched
            .reserve(matching.objects.len().min(self.world.len() as usize));
        for (at, object) in matching
            .remaining()
            .filter(|(at, _)| Some(*at) != matching.root)
        {
            let found = findings.found.get_mut(at as usize).and_then(Option::take);
            let entry = Entry {
                entity: entity(binding.handles[at as usize]),
                path: found.or_else(|| matching.path(at)).expect("it is no root"),
            };
            // Only the save's own objects have segments. Any other is a gained child, or new in the level.
            let Some(segment) = segments.get(at as usize) else {
                report.added.push(entry);
                continue;
            };
            // Making a path's key is not free, and no path can differ unless some have moved.
            if have_moved && self.archive.key(segment) != entry.path.key() {
                report
                    .redirected
                    .push((self.archive.path(segment), entry.path.clone()));
            }
            if binding.saved[at as usize] != bits(entry.entity) {
                report
                    .moved
                    .push((entity(binding.saved[at as usize]), entry.entity));
            }
            if has_level && object.kind == Kind::Placed && object.slot.is_none() {
                report.unplaced.push(entry.clone());
            }
            match binding.live[at as usize] {
                Some(_) => report.matched.push(entry),
                None => report.respawned.push(entry),
            }
        }
        // The root is the library's own, and is never reported.
        let removed = plan
            .remove
            .iter()
            .filter(|&&entity| !self.world.satisfies::<&Root>(entity));
        report.removed = removed.map(|&entity| self.entry(entity)).collect();
        report.exact = binding.exact;
        report.conflicts = findings.conflicts;
        report.retired = findings.retired;
        report.unused_redirects = findings.unused_redirects;
    }

    /// The entry for an entity of the world.
    fn entry(self, entity: Entity) -> Entry {
        let path = match self.world.get::<&Identity>(entity) {
            Ok(identity) => identity.path.clone(),
            Err(_) => anonymous_path(entity.id()),
        };
        Entry { entity, path }
    }
}

impl Report {
    /// Adds what the restore found lost to what decoding did, with one item for each entity.
    pub(super) fn add_lost(&mut self, more: Vec<Lost>) {
        self.lost.extend(more);
        self.lost.sort_by_key(|lost| lost.entity);
        // One entity can be in both lists, or have lost several components in decoding.
        self.lost.dedup_by(|next, lost| {
            let same = next.entity == lost.entity;
            if same {
                lost.components.append(&mut next.components);
                lost.undeclared += next.undeclared;
            }
            same
        });
        // An entity with no identity gets the path under which it is listed as respawned.
        if self.lost.iter().any(|lost| lost.path.is_none()) {
            let paths: AHashMap<Entity, &Path> = self
                .respawned
                .iter()
                .map(|entry| (entry.entity, &entry.path))
                .collect();
            for lost in self.lost.iter_mut().filter(|lost| lost.path.is_none()) {
                lost.path = paths.get(&lost.entity).copied().cloned();
            }
        }
    }
}
