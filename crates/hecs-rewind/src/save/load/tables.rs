//! Sorts the objects into tables by their sets of components, keeping the save's order.

use ahash::AHashMap;

use super::Load;
use super::handles::Handles;
use super::matching::Matching;
use super::values::Columns;
use crate::snapshot::restore::Scope;
use crate::snapshot::{Layout, Snapshot};

/// Sets of components as a tree: each is an earlier set and one more component. The first ones are empty, and stand
/// for the save's tables.
struct Sets {
    steps: Vec<Option<(u32, usize)>>,
    by_object: Vec<u32>,
}

impl Sets {
    fn add(&mut self, component: usize, objects: impl Iterator<Item = u32>) {
        let mut successors = AHashMap::new();
        let mut last = (u32::MAX, 0);
        for object in objects {
            let set = &mut self.by_object[object as usize];
            if *set != last.0 {
                let next = *successors.entry(*set).or_insert_with(|| {
                    self.steps.push(Some((*set, component)));
                    self.steps.len() as u32 - 1
                });
                last = (*set, next);
            }
            *set = last.1;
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
    pub(super) fn tables(&self, matching: &Matching<'_>, handles: &Handles, columns: Columns) -> Snapshot {
        let saved = &self.archive.index().tables;
        let groups =
            (0..).zip(saved.iter()).flat_map(|(at, table)| std::iter::repeat_n(at, table.len.to_native() as usize));
        let by_object = groups.chain(std::iter::repeat(saved.len() as u32)).take(matching.objects.len()).collect();
        let mut sets = Sets { steps: vec![None; saved.len() + 1], by_object };
        for (component, batches) in columns.iter().enumerate() {
            sets.add(component, batches.iter().flat_map(|batch| batch.objects.iter().copied()));
        }

        let mut members: Vec<Vec<u64>> = vec![Vec::new(); sets.steps.len()];
        let mut used: Vec<u32> =
            (0..).zip(saved.iter()).filter(|(_, table)| table.len == 0).map(|(at, _)| at).collect();
        for (object, _) in matching.present() {
            let set = sets.by_object[object as usize];
            if members[set as usize].is_empty() {
                used.push(set);
            }
            members[set as usize].push(handles.of[object as usize]);
        }
        used.sort_by_cached_key(|&set| sets.unfold(set).1);

        let declared: AHashMap<&str, usize> =
            self.registry.declared().iter().enumerate().map(|(at, it)| (&*it.name, at)).collect();
        let mut snapshot = Snapshot::default();
        let mut tables = vec![0; sets.steps.len()];
        for set in used {
            let (components, group) = sets.unfold(set);
            let table = snapshot.add_table(self.registry, self.layout(&declared, components, group));
            let rows = &mut snapshot.tables[table];
            rows.handles = std::mem::take(&mut members[set as usize]).into();
            rows.columns.iter_mut().for_each(|column| column.reserve(rows.handles.len()));
            tables[set as usize] = table;
        }
        snapshot.order = (0..snapshot.tables.len() as u32).collect::<Vec<_>>().into();
        snapshot.free = handles.free.clone().into();

        for (component, batches) in columns.into_iter().enumerate() {
            let mut rows: Vec<(u32, u32, u32)> = Vec::with_capacity(batches.iter().map(|it| it.objects.len()).sum());
            for (at, batch) in (0..).zip(&batches) {
                rows.extend((0..).zip(&batch.objects).map(|(row, &object)| (object, at, row)));
            }
            rows.sort_by_key(|row| row.0);
            let set_of = |object: u32| sets.by_object[object as usize] as usize;
            for run in rows.chunk_by(|a, b| (a.1, a.2 + 1) == (b.1, b.2) && set_of(a.0) == set_of(b.0)) {
                let (object, batch, row) = run[0];
                let table = &mut snapshot.tables[tables[set_of(object)]];
                let column = table.layout.components.binary_search(&component).expect("the set has the component");
                table.columns[column]
                    .extend_from(&*batches[batch as usize].values, row as usize..row as usize + run.len());
            }
        }
        snapshot
    }

    fn layout(&self, declared: &AHashMap<&str, usize>, components: Vec<usize>, group: usize) -> Layout {
        let index = self.archive.index();
        let Some(table) = index.tables.get(group) else { return Layout::of_save(self.registry, components, &[], 0) };
        let unsaved = table.unsaved.iter().map(|name| declared.get(name.as_str()).copied());
        let undeclared = table.undeclared.to_native() as usize + unsaved.clone().filter(Option::is_none).count();
        let others: Vec<usize> = if table.len == 0 {
            // It only holds a place in the order of archetypes.
            let saved = table.columns.iter().map(|at| index.columns[at.to_native() as usize].name.as_str());
            unsaved.flatten().chain(saved.filter_map(|name| declared.get(name).copied())).collect()
        } else {
            unsaved.flatten().filter(|&at| !Scope::Load.manages(self.registry, at)).collect()
        };
        Layout::of_save(self.registry, components, &others, undeclared)
    }
}
