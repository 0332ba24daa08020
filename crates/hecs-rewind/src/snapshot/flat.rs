//! A snapshot laid out by component and not by archetype, which is the form that saves and baselines have.
//!
//! An *object* here is an index into the one list of all entities.

use std::ops::Range;
use std::sync::Arc;

use super::{Layout, PresentValues, Snapshot};
use crate::Registry;
use crate::column::{AnyColumn, Stored};

/// A snapshot's objects in one list, with one column for each component. Saves and baselines have this form.
pub(crate) struct FlatSnapshot {
    /// The handle of each object.
    pub handles: Vec<u64>,
    /// The archetypes, each with its number of objects.
    pub groups: Vec<(Arc<Layout>, usize)>,
    /// One for each registered component.
    pub columns: Vec<FlatColumn>,
}

/// The values of one component, for all objects that have it.
pub(crate) struct FlatColumn {
    pub members: Members,
    /// All the rows, unless the list was made by [`FlatSnapshot::sharing`]: then the shared ones come before these.
    pub values: Box<dyn AnyColumn>,
    /// Columns that are shared with a snapshot, one for each table.
    shared: Vec<Box<dyn AnyColumn>>,
}

/// The objects that have a component, ascending, in the order of its rows.
#[derive(Clone, Default)]
pub(crate) struct Members {
    /// Ranges of consecutive objects, each with the row of its first.
    ranges: Vec<(Range<u32>, usize)>,
}

impl Members {
    /// Adds objects that come after all those so far.
    pub fn push(&mut self, objects: Range<u32>) {
        match self.ranges.last_mut() {
            _ if objects.is_empty() => {}
            Some((last, _)) if last.end == objects.start => last.end = objects.end,
            last => {
                let row = last.map_or(0, |(last, row)| *row + last.len());
                self.ranges.push((objects, row));
            }
        }
    }

    /// The members, as ranges of consecutive objects.
    pub fn runs(&self) -> impl Iterator<Item = Range<u32>> {
        self.ranges.iter().map(|(objects, _)| objects.clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.runs().flatten()
    }

    /// The row of `object` if it is a member, and for how many objects from it on that answer stays the same: members
    /// with consecutive rows, or no members.
    #[inline]
    pub fn span(&self, object: u32) -> (Option<usize>, u32) {
        let next = self
            .ranges
            .partition_point(|(objects, _)| objects.end <= object);
        match self.ranges.get(next) {
            Some((objects, _)) if object < objects.start => (None, objects.start - object),
            Some((objects, row)) => (
                Some(row + (object - objects.start) as usize),
                objects.end - object,
            ),
            None => (None, u32::MAX),
        }
    }

    #[inline]
    pub fn row_of(&self, object: u32) -> Option<usize> {
        self.span(object).0
    }
}

impl FlatColumn {
    fn new(values: Box<dyn AnyColumn>) -> Self {
        Self {
            members: Members::default(),
            values,
            shared: Vec::new(),
        }
    }

    /// The rows, in one or more consecutive pieces.
    pub fn pieces(&self) -> impl Iterator<Item = &dyn AnyColumn> {
        self.shared
            .iter()
            .chain([&self.values])
            .map(|piece| &**piece)
    }

    pub fn len(&self) -> usize {
        self.members
            .ranges
            .last()
            .map_or(0, |(objects, row)| row + objects.len())
    }

    /// Copies some rows of `from`, as the values of the objects from `first_object` on.
    fn push(&mut self, first_object: usize, from: &dyn AnyColumn, rows: Range<usize>) {
        self.members
            .push(first_object as u32..(first_object + rows.len()) as u32);
        self.values.extend_from(from, rows);
    }

    /// An object's value, if it has the component.
    pub fn get<S: Stored>(&self, object: u32) -> Option<&S> {
        let mut row = self.members.row_of(object)?;
        for piece in self.pieces() {
            if let Some(value) = piece.rows().get(row) {
                return Some(value);
            }
            row -= piece.len();
        }
        None
    }

    /// Each member with its value.
    pub fn iter<S: Stored>(&self) -> impl Iterator<Item = (u32, &S)> {
        self.slices()
            .into_iter()
            .flat_map(|(first, values)| (first..).zip(values))
    }

    /// All values, in slices that belong to consecutive objects. Each slice comes with its first object.
    pub fn slices<S: Stored>(&self) -> Vec<(u32, &[S])> {
        let mut slices = Vec::new();
        let mut pieces = self.pieces();
        // What is left of the current piece. A slice ends where that does, or where the range of objects does.
        let mut rest = &[][..];
        for mut objects in self.members.runs() {
            while !objects.is_empty() {
                while rest.is_empty() {
                    rest = &**pieces.next().expect("every member has a row").rows::<S>();
                }
                let (values, later) = rest.split_at(rest.len().min(objects.len()));
                rest = later;
                slices.push((objects.start, values));
                objects.start += values.len() as u32;
            }
        }
        slices
    }
}

impl FlatSnapshot {
    pub fn empty(registry: &Registry) -> Self {
        let columns = registry
            .components()
            .iter()
            .map(|component| FlatColumn::new(component.access.empty()));
        Self {
            handles: Vec::new(),
            groups: Vec::new(),
            columns: columns.collect(),
        }
    }

    /// Copies the entities that are saved, with the components that `wanted` picks.
    pub fn new(
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let mut flat = Self::empty(registry);
        // The rows are counted first, so that a column need not grow table by table.
        let mut rows = vec![0; flat.columns.len()];
        for table in snapshot.ordered() {
            for &component in &table.layout.components {
                rows[component] += table.handles.len();
            }
        }
        for (component, rows) in rows.into_iter().enumerate() {
            if wanted(component) {
                flat.columns[component].values.reserve(rows);
            }
        }
        flat.add(snapshot, present, wanted, |column, from| {
            column.values.extend_from(from, 0..from.len())
        });
        flat
    }

    /// Like [`new`](Self::new), but it shares the columns that have settled. Such a list is only for reading.
    pub fn sharing(
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let mut flat = Self::empty(registry);
        flat.add(snapshot, present, wanted, |column, from| {
            column.shared.push(from.share())
        });
        flat
    }

    /// Adds the recorded entities, and then the timeless ones that are saved. `add_rows` copies or shares a table's
    /// column.
    fn add(
        &mut self,
        snapshot: &Snapshot,
        present: &PresentValues,
        wanted: impl Fn(usize) -> bool,
        add_rows: impl Fn(&mut FlatColumn, &dyn AnyColumn),
    ) {
        self.handles.reserve(snapshot.ids() - snapshot.free.len());
        for table in snapshot.ordered().filter(|table| !table.layout.timeless) {
            let objects =
                self.handles.len() as u32..(self.handles.len() + table.handles.len()) as u32;
            for (&component, column) in table.layout.components.iter().zip(&table.columns) {
                if !objects.is_empty() && wanted(component) {
                    self.columns[component].members.push(objects.clone());
                    add_rows(&mut self.columns[component], &**column);
                }
            }
            // An empty table gets a group too, which keeps its archetype's place in the order.
            self.add_group(&table.layout, &table.handles);
        }
        for (layout, handles) in present.timeless.iter().filter(|(layout, _)| layout.saved) {
            self.add_group(layout, handles);
        }
        self.add_present(present, wanted);
    }

    fn add_group(&mut self, layout: &Arc<Layout>, handles: &[u64]) {
        self.groups.push((layout.clone(), handles.len()));
        self.handles.extend_from_slice(handles);
    }

    /// Adds the values that have no history.
    ///
    /// A rewound component has such values only on timeless entities, which come last. So its members stay ascending.
    fn add_present(&mut self, present: &PresentValues, wanted: impl Fn(usize) -> bool) {
        // The index by handle is built only if there are any such values.
        let mut objects = None;
        for (component, (handles, values)) in present.components.iter().enumerate() {
            if handles.is_empty() || !wanted(component) {
                continue;
            }
            let objects = objects.get_or_insert_with(|| crate::allocator::ById::new(&self.handles));
            let rows = handles
                .iter()
                .enumerate()
                .filter_map(|(row, &handle)| Some((objects.get(handle)?, row)));
            let mut rows: Vec<(u32, usize)> = rows.collect();
            // The values are in the world's order, but members must ascend, and timeless entities have moved to the
            // end.
            rows.sort();
            for (object, row) in rows {
                self.columns[component].push(object as usize, &**values, row..row + 1);
            }
        }
    }

    /// A copy of some objects, which are ascending.
    pub fn select(&self, objects: &[u32]) -> Self {
        let mut end = 0;
        let groups = self.groups.iter().map(|(layout, len)| {
            let start = end;
            end += *len as u32;
            let selected_before = |limit: u32| objects.partition_point(|&object| object < limit);
            (
                layout.clone(),
                selected_before(end) - selected_before(start),
            )
        });
        let columns = self.columns.iter().map(|from| {
            let mut column = FlatColumn::new(from.values.empty());
            // A component that was not copied, or that no object has, needs no search.
            if from.values.len() == 0 {
                return column;
            }
            for (position, &object) in objects.iter().enumerate() {
                if let Some(row) = from.members.row_of(object) {
                    column.push(position, &*from.values, row..row + 1);
                }
            }
            column
        });
        let handles = objects
            .iter()
            .map(|&object| self.handles[object as usize])
            .collect();
        Self {
            handles,
            groups: groups.filter(|(_, len)| *len > 0).collect(),
            columns: columns.collect(),
        }
    }

    /// Copies the objects of `other` that `wanted` picks to the end of this list. Groups are not kept.
    pub fn append(&mut self, other: &Self, wanted: impl Fn(u32) -> bool) {
        // For each object of `other`, what it becomes here.
        let mut positions = vec![None; other.handles.len()];
        for (object, &handle) in (0..).zip(&other.handles) {
            if wanted(object) {
                positions[object as usize] = Some(self.handles.len());
                self.handles.push(handle);
            }
        }
        for (column, from) in self.columns.iter_mut().zip(&other.columns) {
            column.values.reserve(from.values.len());
            for (row, object) in from.members.iter().enumerate() {
                if let Some(position) = positions[object as usize] {
                    column.push(position, &*from.values, row..row + 1);
                }
            }
        }
    }
}
