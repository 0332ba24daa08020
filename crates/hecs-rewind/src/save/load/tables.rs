//! Sorts the objects into tables by their sets of components, keeping the save's order.

use std::ops::Range;

use ahash::AHashMap;

use super::Load;
use super::handles::Handles;
use super::matching::Matching;
use super::pieces::Pieces;
use super::runs::{Owners, overlaps};
use crate::snapshot::restore::Scope;
use crate::snapshot::{Layout, Snapshot};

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
    /// A snapshot whose columns are still empty, and the objects of each of its tables. It sorts each component's
    /// pieces by object.
    pub(super) fn tables(
        &self,
        matching: &Matching<'_>,
        handles: &Handles,
        components: &mut [Pieces<'_>],
    ) -> (Snapshot, Vec<Vec<Range<u32>>>) {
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
        let (mut snapshot, mut tables) = (Snapshot::default(), Vec::new());
        // One of the save's tables can fall into many, which come together.
        let mut rest = None;
        for set in used {
            let (components, group) = sets.unfold(set);
            rest.take_if(|(of, _)| *of != group);
            let (_, (others, undeclared)) =
                rest.get_or_insert_with(|| (group, self.other_types(&declared, group)));
            let layout = Layout::of_save(self.registry, components, others, *undeclared);
            let table = snapshot.add_table(self.registry, layout);
            let runs = tables.push_mut(std::mem::take(&mut members[set as usize]));
            let of: Vec<&[u64]> = runs
                .iter()
                .map(|run| &handles.of[run.start as usize..run.end as usize])
                .collect();
            snapshot.tables[table].handles = of.concat().into();
        }
        snapshot.order = (0..snapshot.tables.len() as u32).collect::<Vec<_>>().into();
        snapshot.free = handles.free.clone().into();
        (snapshot, tables)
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
