//! Whole snapshots of some frames, where a long seek can start.
//!
//! A column that has not changed since the keyframe before is shared with it, and takes no memory.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::AHashSet;

use crate::column::AnyColumn;
use crate::snapshot::{ColumnId, Snapshot};
use crate::timeline::deque::trim;

/// Columns, in ascending order of their ids.
type Columns = Vec<(ColumnId, Arc<dyn AnyColumn>)>;

/// A dropped column is kept for reuse only from this size on, where new memory from the system is slow to get.
const WORTH_REUSING: usize = 32 << 10;

/// The size of a column, with the counts of its `Arc`.
fn size(column: &Arc<dyn AnyColumn>) -> usize {
    2 * size_of::<usize>() + column.bytes()
}

fn find(columns: &Columns, id: ColumnId) -> Option<&Arc<dyn AnyColumn>> {
    let at = columns.binary_search_by_key(&id, |(id, _)| *id).ok()?;
    Some(&columns[at].1)
}

/// A copy of all columns of one frame. Only [`Keyframes`] makes and releases one, so that its count of bytes stays
/// right.
#[derive(Clone)]
pub(in crate::timeline) struct Keyframe {
    pub number: u64,
    /// The columns that have rows.
    columns: Columns,
    /// The size of all its columns, shared or not.
    pub bytes: usize,
}

impl Keyframe {
    /// Gives nothing for a column that had no rows.
    pub fn column(&self, id: ColumnId) -> Option<&dyn AnyColumn> {
        Some(&**find(&self.columns, id)?)
    }
}

/// The size of some keyframes, with each column counted once.
pub(super) fn bytes_of<'a>(keyframes: impl Iterator<Item = &'a Keyframe>) -> usize {
    let mut seen = AHashSet::new();
    let mut bytes = 0;
    for entry @ (_, column) in keyframes.flat_map(|keyframe| &keyframe.columns) {
        bytes += size_of_val(entry);
        if seen.insert(Arc::as_ptr(column).addr()) {
            bytes += size(column);
        }
    }
    bytes
}

/// The line's keyframes. It also counts the memory of the side lines' keyframes, since all of them can share columns.
#[derive(Default)]
pub(super) struct Keyframes {
    /// In order of frames.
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
    pub fn position_from(&self, number: u64) -> usize {
        self.list
            .partition_point(|keyframe| keyframe.number < number)
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.list.capacity() * size_of::<Keyframe>() + self.spare_bytes
    }

    /// Calls `add` with the size of each column, once even if it is shared. `others` are the side lines' keyframes.
    pub fn shares<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Keyframe>,
        mut add: impl FnMut(ColumnId, usize),
    ) {
        let mut seen = AHashSet::new();
        for (id, column) in self
            .list
            .iter()
            .chain(others)
            .flat_map(|keyframe| &keyframe.columns)
        {
            if seen.insert(Arc::as_ptr(column).addr()) {
                add(*id, size(column));
            }
        }
    }

    pub fn push(&mut self, number: u64, snapshot: &Snapshot) {
        let keyframe = self.make(number, snapshot, None);
        self.list.push_back(keyframe);
    }

    /// Makes a keyframe that shares what it can with the last of the list and with `like`. It must be
    /// [released](Self::release) in the end.
    pub fn make(&mut self, number: u64, snapshot: &Snapshot, like: Option<&Keyframe>) -> Keyframe {
        self.spare_bytes = 0;
        let mut spare = std::mem::take(&mut self.spare).into_iter().peekable();
        let others = [self.list.back(), like];
        let mut columns = Columns::new();
        for id in snapshot
            .targets()
            .filter(|&id| snapshot.column(id).len() > 0)
        {
            let current = snapshot.column(id);
            let mut earlier = others
                .iter()
                .flatten()
                .filter_map(|other| find(&other.columns, id));
            // Stamps show that a column is unchanged, so no values are compared.
            if let Some(unchanged) =
                earlier.find(|earlier| earlier.notes().is_copy_of(current.notes()))
            {
                columns.push((id, unchanged.clone()));
                continue;
            }
            // Both lists ascend by id, so a spare column that is passed here will not be needed.
            while spare.next_if(|(spare, _)| *spare < id).is_some() {}
            let reused = spare.next_if(|(spare, _)| *spare == id);
            let mut copy = reused.map_or_else(|| current.empty().into(), |(_, column)| column);
            Arc::get_mut(&mut copy)
                .expect("a spare column is not shared")
                .copy_from(current);
            self.bytes += size(&copy);
            columns.push((id, copy));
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

    /// Takes the keyframes from the frame `number` on out of the list. They still count in [`bytes`](Self::bytes).
    pub fn split_off(&mut self, number: u64) -> Vec<Keyframe> {
        self.list.split_off(self.position_from(number)).into()
    }

    /// Puts keyframes that were split off back at the end of the list.
    pub fn append(&mut self, later: Vec<Keyframe>) {
        self.list.extend(later);
    }

    /// Removes and releases the keyframe at a position of the list, if there is one.
    pub fn retire(&mut self, position: usize) {
        if let Some(keyframe) = self.list.remove(position) {
            self.release(keyframe);
        }
    }

    /// Drops a keyframe, and keeps its memory for the next.
    pub fn release(&mut self, Keyframe { mut columns, .. }: Keyframe) {
        let list_bytes = size_of_val(&*columns);
        // A column that another keyframe shares is neither freed nor reused.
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
        trim(&mut self.list);
    }

    /// Frees the columns that were kept for reuse. Returns false if there were none.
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
