//! Sorts the objects into tables by their sets of components, keeping the save's order.
//!
//! The save's own tables cannot be used as they are, since updates and patches give some objects other components.

use std::ops::Range;

use ahash::AHashMap;
use hecs_rewind_format::index::{ArchivedTable, bit};

use crate::registry::LEVEL_TAG;
use crate::save::load::Load;
use crate::save::load::decode::ComponentValues;
use crate::save::matching::Matching;
use crate::save::ranges::{Owners, overlaps};
use crate::snapshot::restore::Scope;

/// The objects that will share an archetype. Each group becomes one table of the snapshot.
pub(super) struct Group {
    pub objects: Vec<Range<u32>>,
    /// The components that the load has values for.
    pub components: Vec<usize>,
    /// The declared types that the objects had besides, when they were saved.
    pub others: Vec<usize>,
    /// How many more types they had.
    pub undeclared: usize,
}

impl Group {
    /// Its objects, as ranges into a list that is by object.
    pub fn object_indices(&self) -> impl Iterator<Item = Range<usize>> {
        self.objects
            .iter()
            .map(|range| range.start as usize..range.end as usize)
    }
}

/// Consecutive objects that have one set of components.
struct SetRange {
    objects: Range<u32>,
    set: u32,
}

/// Which set of components each object has, found by adding one component at a time.
///
/// The sets form a tree: each is an earlier set and one more component. The first ones are empty. There is one of those
/// for each of the save's tables, so that objects from different tables stay apart, and one for the objects that are new.
struct ComponentSets {
    /// By set: the set that it grew from, and the component that it added.
    steps: Vec<Option<(u32, usize)>>,
    /// Ascending. Dropped objects are in none.
    ranges: Vec<SetRange>,
}

impl ComponentSets {
    /// Puts each object that is not dropped into the empty set of its saved table.
    fn new(tables: &[ArchivedTable], matching: &Matching<'_>) -> Self {
        let mut sets = Self {
            steps: vec![None; tables.len() + 1],
            ranges: Vec::new(),
        };
        // `Owners` joins the spans that touch.
        let remaining = Owners::from_ranges(matching.spans.iter().map(|span| span.objects.clone()));
        let remaining: Vec<Range<u32>> = remaining.ranges().map(|(objects, _)| objects).collect();
        // The last set takes all objects after the save's own.
        let lens = tables
            .iter()
            .map(|table| table.len.to_native())
            .chain([u32::MAX]);
        let mut start = 0_u32;
        for (set, len) in (0..).zip(lens) {
            let of_table = start..start.saturating_add(len);
            start = of_table.end;
            for (_, objects) in overlaps(&remaining, Range::clone, of_table) {
                sets.push(objects, set);
            }
        }
        sets
    }

    /// Adds a component to the sets of its `owners`, which must ascend.
    fn add(&mut self, component: usize, owners: &Owners) {
        let owned: Vec<Range<u32>> = owners.ranges().map(|(objects, _)| objects).collect();
        // By set: the one that has this component as well.
        let mut grown = AHashMap::new();
        for SetRange { mut objects, set } in std::mem::take(&mut self.ranges) {
            for (_, within) in overlaps(&owned, Range::clone, objects.clone()) {
                let next = *grown.entry(set).or_insert_with(|| {
                    self.steps.push(Some((set, component)));
                    self.steps.len() as u32 - 1
                });
                // The objects before the overlap lack the component, and stay in their set.
                self.push(objects.start..within.start, set);
                objects.start = within.end;
                self.push(within, next);
            }
            self.push(objects, set);
        }
    }

    fn push(&mut self, objects: Range<u32>, set: u32) {
        if !objects.is_empty() {
            self.ranges.push(SetRange { objects, set });
        }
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
    /// The groups in the order of their archetypes. On the way it sorts each component's ranges by object, which
    /// copying the values relies on.
    pub(super) fn groups(
        &self,
        matching: &Matching<'_>,
        components: &mut [ComponentValues<'_>],
    ) -> Vec<Group> {
        let saved = &self.archive.index().tables;
        let mut sets = ComponentSets::new(saved, matching);
        for (component, values) in components.iter_mut().enumerate() {
            if values.ranges.is_empty() {
                continue;
            }
            values.ranges.sort_by_key(|range| range.objects.start);
            sets.add(
                component,
                &Owners::from_ranges(values.ranges.iter().map(|range| range.objects.clone())),
            );
        }

        // By set: its objects.
        let mut members: Vec<Vec<Range<u32>>> = vec![Vec::new(); sets.steps.len()];
        // An empty table gets a group too, since the order of archetypes decides the order of later queries.
        let mut used: Vec<u32> = (0..)
            .zip(saved.iter())
            .filter(|(_, table)| table.len == 0)
            .map(|(at, _)| at)
            .collect();
        for SetRange { objects, set } in &sets.ranges {
            if members[*set as usize].is_empty() {
                used.push(*set);
            }
            members[*set as usize].push(objects.clone());
        }
        // The sort is stable, so the sets from one table stay in the order of their first objects.
        used.sort_by_cached_key(|&set| sets.unfold(set).1);

        let declared: AHashMap<&str, usize> = self
            .registry
            .declared()
            .iter()
            .enumerate()
            .map(|(at, declared)| (&*declared.name, at))
            .collect();
        // One of the save's tables can fall into many groups. They come one after another, so its other types are found
        // once.
        let mut last_table = None;
        let groups = used.into_iter().map(|set| {
            let (components, table) = sets.unfold(set);
            last_table.take_if(|(of, _)| *of != table);
            let (_, (others, undeclared)) =
                last_table.get_or_insert_with(|| (table, self.other_types(&declared, table)));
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
    fn other_types(
        &self,
        declared: &AHashMap<&str, usize>,
        position: usize,
    ) -> (Vec<usize>, usize) {
        let index = self.archive.index();
        let Some(table) = index.tables.get(position) else {
            // The objects that are new since the save come from no table.
            return Default::default();
        };
        let unsaved = table
            .unsaved
            .iter()
            .map(|name| declared.get(name.as_str()).copied());
        // A type that today's game no longer declares counts as undeclared.
        let no_longer_declared = unsaved.clone().filter(Option::is_none).count();
        // Other counts are added to it, which must not overflow where `usize` has 32 bits.
        let undeclared = (table.undeclared.to_native() as usize)
            .saturating_add(no_longer_declared)
            .min(u16::MAX.into());
        let mut others: Vec<usize> = if table.len == 0 {
            // It only holds a place in the order of archetypes. No object brings values, so all its types are listed
            // here.
            let saved = table
                .columns
                .iter()
                .map(|at| index.columns[at.to_native() as usize].name.as_str());
            unsaved
                .flatten()
                .chain(saved.filter_map(|name| declared.get(name).copied()))
                .chain(bit(&self.archive.notes.assigned, position).then_some(LEVEL_TAG))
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
