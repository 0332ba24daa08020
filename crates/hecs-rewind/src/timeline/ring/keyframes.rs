//! Whole snapshots of some frames, where a long seek can start.
//!
//! A column that has not changed since the keyframe before is shared with it, and takes no memory.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::AHashSet;

use crate::column::Column;
use crate::snapshot::{ColumnId, Snapshot};

/// Columns by ascending target.
type Columns = Vec<(ColumnId, Arc<dyn Column>)>;

/// Only for a column of this many bytes is it dear to get new memory from the system.
const WORTH_REUSING: usize = 32 << 10;

/// The size of a column, with the counts of its `Arc`.
fn size(column: &Arc<dyn Column>) -> usize {
    2 * size_of::<usize>() + column.bytes()
}

fn position(columns: &Columns, target: ColumnId) -> Option<usize> {
    columns
        .binary_search_by_key(&target, |(target, _)| *target)
        .ok()
}

#[derive(Clone)]
pub(in crate::timeline) struct Keyframe {
    pub number: u64,
    /// Those that have rows.
    columns: Columns,
    /// The size of them all, shared or not.
    pub bytes: usize,
}

impl Keyframe {
    /// Gives nothing for a column that had no rows.
    pub fn column(&self, target: ColumnId) -> Option<&dyn Column> {
        Some(&*self.columns[position(&self.columns, target)?].1)
    }
}

/// The size of some keyframes, with each column counted once.
pub(super) fn bytes_of<'a>(keyframes: impl Iterator<Item = &'a Keyframe>) -> usize {
    let mut seen = AHashSet::new();
    let columns = keyframes.flat_map(|keyframe| &keyframe.columns);
    columns
        .map(|entry| {
            size_of_val(entry)
                + if seen.insert(Arc::as_ptr(&entry.1).addr()) {
                    size(&entry.1)
                } else {
                    0
                }
        })
        .sum()
}

#[derive(Default)]
pub(super) struct Keyframes {
    list: VecDeque<Keyframe>,
    /// The size of all that it has made and not released, in the list or not, with each column counted once.
    bytes: usize,
    /// The large, unshared columns of a dropped keyframe, whose memory the next one reuses.
    spare: Columns,
    spare_bytes: usize,
}

impl Keyframes {
    pub fn list(&self) -> &VecDeque<Keyframe> {
        &self.list
    }

    /// The position of the first keyframe at or after a frame.
    pub fn from(&self, number: u64) -> usize {
        self.list
            .partition_point(|keyframe| keyframe.number < number)
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.list.capacity() * size_of::<Keyframe>() + self.spare_bytes
    }

    /// Tells the size of each column, once. `others` are those that are not in the list.
    pub fn shares<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Keyframe>,
        mut add: impl FnMut(ColumnId, usize),
    ) {
        let mut seen = AHashSet::new();
        for (target, column) in self
            .list
            .iter()
            .chain(others)
            .flat_map(|keyframe| &keyframe.columns)
        {
            if seen.insert(Arc::as_ptr(column).addr()) {
                add(*target, size(column));
            }
        }
    }

    pub fn push(&mut self, number: u64, snapshot: &Snapshot) {
        let keyframe = self.make(number, snapshot, None);
        self.list.push_back(keyframe);
    }

    /// A keyframe that shares what it can with the last of the list and with `like`. It must be
    /// [released](Self::release) in the end.
    pub fn make(&mut self, number: u64, snapshot: &Snapshot, like: Option<&Keyframe>) -> Keyframe {
        self.spare_bytes = 0;
        let mut spare = std::mem::take(&mut self.spare).into_iter().peekable();
        let others = [self.list.back(), like];
        let mut columns = Columns::new();
        for target in snapshot
            .targets()
            .filter(|&target| snapshot.column(target).len() > 0)
        {
            let current = snapshot.column(target);
            let mut earlier = others
                .iter()
                .flatten()
                .filter_map(|it| Some(&it.columns[position(&it.columns, target)?].1));
            if let Some(unchanged) =
                earlier.find(|earlier| earlier.notes().is_copy_of(current.notes()))
            {
                columns.push((target, unchanged.clone()));
                continue;
            }
            while spare.next_if(|(spare, _)| *spare < target).is_some() {}
            let reused = spare.next_if(|(spare, _)| *spare == target);
            let mut copy = reused.map_or_else(|| current.empty().into(), |(_, column)| column);
            Arc::get_mut(&mut copy)
                .expect("a spare column is not shared")
                .copy_from(current);
            self.bytes += size(&copy);
            columns.push((target, copy));
        }
        columns.shrink_to_fit();
        self.bytes += size_of_val(&*columns);
        let bytes = columns.iter().map(|(_, column)| size(column)).sum();
        Keyframe {
            number,
            columns,
            bytes,
        }
    }

    /// Another keyframe with the same columns, which must be released too.
    pub fn duplicate(&mut self, keyframe: &Keyframe) -> Keyframe {
        self.bytes += size_of_val(&*keyframe.columns);
        keyframe.clone()
    }

    /// Takes those from a frame on out of the list.
    pub fn split_off(&mut self, number: u64) -> Vec<Keyframe> {
        self.list.split_off(self.from(number)).into()
    }

    /// They are later than those of the list.
    pub fn append(&mut self, later: Vec<Keyframe>) {
        self.list.extend(later);
    }

    /// Drops one of the list.
    pub fn retire(&mut self, position: usize) {
        if let Some(keyframe) = self.list.remove(position) {
            self.release(keyframe);
        }
    }

    /// Drops a keyframe, and keeps its memory for the next.
    pub fn release(&mut self, Keyframe { mut columns, .. }: Keyframe) {
        let list_bytes = size_of_val(&*columns);
        columns.retain(|(_, column)| Arc::strong_count(column) == 1);
        let total = |columns: &Columns| {
            columns
                .iter()
                .map(|(_, column)| size(column))
                .sum::<usize>()
        };
        self.bytes -= list_bytes + total(&columns);
        columns.retain(|(_, column)| size(column) >= WORTH_REUSING);
        columns.shrink_to_fit();
        self.spare_bytes = size_of_val(&*columns) + total(&columns);
        self.spare = columns;
        super::trim(&mut self.list);
    }

    /// Returns false if there was none.
    pub fn drop_spare(&mut self) -> bool {
        self.spare = Columns::new();
        std::mem::take(&mut self.spare_bytes) > 0
    }

    pub fn drop_after(&mut self, number: u64) {
        while self
            .list
            .back()
            .is_some_and(|keyframe| keyframe.number > number)
        {
            self.retire(self.list.len() - 1);
        }
    }

    pub fn drop_before(&mut self, number: u64) {
        while self
            .list
            .front()
            .is_some_and(|keyframe| keyframe.number < number)
        {
            self.retire(0);
        }
    }
}
