//! Sorts the objects into tables by their sets of components, keeping the save's order.

use std::ops::Range;

use ahash::AHashMap;
use hecs_rewind_format::index::bit;

use crate::registry::LEVEL_TAG;
use crate::save::load::Load;
use crate::save::load::decode::Pieces;
use crate::save::matching::Matching;
use crate::save::runs::{Owners, overlaps};
use crate::snapshot::restore::Scope;

/// The objects that will share an archetype.
pub(super) struct Group {
    pub objects: Vec<Range<u32>>,
    /// Those that the load has values for.
    pub components: Vec<usize>,
    /// The declared types that they had besides.
    pub others: Vec<usize>,
    pub undeclared: usize,
}

/// Consecutive objects that have one set of components.
struct Stretch {
    objects: Range<u32>,
    set: u32,
}

/// Sets of components as a tree: each is an earlier set and one more component. The first ones are empty, and stand
/// for the save's tables.
struct Sets {
    steps: Vec<Option<(u32, usize)>>,
    /// Ascending. Dropped objects are in none.
    stretches: Vec<Stretch>,
}

impl Sets {
    /// `owners` ascend.
    fn add(&mut self, component: usize, owners: &Owners) {
        let runs: Vec<Range<u32>> = owners.runs().map(|(objects, _)| objects).collect();
        let mut successors = AHashMap::new();
        for Stretch { mut objects, set } in std::mem::take(&mut self.stretches) {
            for (_, within) in overlaps(&runs, Range::clone, objects.clone()) {
                let next = *successors.entry(set).or_insert_with(|| {
                    self.steps.push(Some((set, component)));
                    self.steps.len() as u32 - 1
                });
                self.push(
                    std::mem::replace(&mut objects.start, within.end)..within.start,
                    set,
                );
                self.push(within, next);
            }
            self.push(objects, set);
        }
    }

    fn push(&mut self, objects: Range<u32>, set: u32) {
        self.stretches
            .extend((!objects.is_empty()).then_some(Stretch { objects, set }));
    }

    /// The components of a set, and the save's table that it grew from.
    fn unfold(&self, mut set: u32) -> (Vec<usize>, usize) {
        let mut components = Vec::new();
        while let Some((earlier, component)) = self.steps[set as usize] {
            components.push(component);
            set = earlier;
        }
        (components, set as usize)
    }
}

impl Load<'_> {
    /// The groups in the order of their archetypes. It sorts each component's pieces by object.
    pub(super) fn groups(
        &self,
        matching: &Matching<'_>,
        components: &mut [Pieces<'_>],
    ) -> Vec<Group> {
        let saved = &self.archive.index().tables;
        let mut sets = Sets {
            steps: vec![None; saved.len() + 1],
            stretches: Vec::new(),
        };
        let present = Owners::from_runs(matching.spans.iter().map(|span| span.objects.clone()));
        let present: Vec<Range<u32>> = present.runs().map(|(objects, _)| objects).collect();
        let mut start = 0_u32;
        for (group, len) in (0..).zip(
            saved
                .iter()
                .map(|table| table.len.to_native())
                .chain([u32::MAX]),
        ) {
            let objects = start..start.saturating_add(len);
            start = objects.end;
            overlaps(&present, Range::clone, objects)
                .for_each(|(_, objects)| sets.push(objects, group));
        }
        for (component, values) in components
            .iter_mut()
            .enumerate()
            .filter(|(_, it)| !it.pieces.is_empty())
        {
            values.pieces.sort_by_key(|piece| piece.objects.start);
            sets.add(
                component,
                &Owners::from_runs(values.pieces.iter().map(|piece| piece.objects.clone())),
            );
        }

        let mut members: Vec<Vec<Range<u32>>> = vec![Vec::new(); sets.steps.len()];
        let mut used: Vec<u32> = (0..)
            .zip(saved.iter())
            .filter(|(_, table)| table.len == 0)
            .map(|(at, _)| at)
            .collect();
        for Stretch { objects, set } in &sets.stretches {
            if members[*set as usize].is_empty() {
                used.push(*set);
            }
            members[*set as usize].push(objects.clone());
        }
        used.sort_by_cached_key(|&set| sets.unfold(set).1);

        let declared: AHashMap<&str, usize> = self
            .registry
            .declared()
            .iter()
            .enumerate()
            .map(|(at, it)| (&*it.name, at))
            .collect();
        // One of the save's tables can fall into many, which come together.
        let mut rest = None;
        let groups = used.into_iter().map(|set| {
            let (components, table) = sets.unfold(set);
            rest.take_if(|(of, _)| *of != table);
            let (_, (others, undeclared)) =
                rest.get_or_insert_with(|| (table, self.other_types(&declared, table)));
            Group {
                objects: std::mem::take(&mut members[set as usize]),
                components,
                others: others.clone(),
                undeclared: *undeclared,
            }
        });
        groups.collect()
    }

    /// The declared types that one of the save's tables has no values for, and the number of the undeclared.
    fn other_types(&self, declared: &AHashMap<&str, usize>, group: usize) -> (Vec<usize>, usize) {
        let index = self.archive.index();
        let Some(table) = index.tables.get(group) else {
            return Default::default();
        };
        let unsaved = table
            .unsaved
            .iter()
            .map(|name| declared.get(name.as_str()).copied());
        let strange = unsaved.clone().filter(Option::is_none).count();
        // Other counts are added to it, which must not overflow where `usize` has 32 bits.
        let undeclared = (table.undeclared.to_native() as usize)
            .saturating_add(strange)
            .min(u16::MAX.into());
        let mut others: Vec<usize> = if table.len == 0 {
            // It only holds a place in the order of archetypes.
            let saved = table
                .columns
                .iter()
                .map(|at| index.columns[at.to_native() as usize].name.as_str());
            unsaved
                .flatten()
                .chain(saved.filter_map(|name| declared.get(name).copied()))
                .chain(bit(&self.archive.notes.assigned, group).then_some(LEVEL_TAG))
                .collect()
        } else {
            unsaved
                .flatten()
                .filter(|&at| !Scope::Load.manages(self.registry, at))
                .collect()
        };
        others.sort_unstable();
        others.dedup();
        (others, undeclared)
    }
}
