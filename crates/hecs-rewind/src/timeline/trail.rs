//! Reads one entity's values in kept frames.
//!
//! It first moves that one value through the deltas. Where a delta cannot be read without other entities' values, it
//! goes on with a copy of the component for all entities.

use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;
use hecs::{Component, Entity};

use super::Timeline;
use super::ring::Lineage;
use crate::column::{AnyColumn, bits};
use crate::snapshot::restore::TableRow;
use crate::snapshot::{ColumnId, ValueTracker};
use crate::{Error, Frame};

/// By handle: the table and row in which an entity was last found. A snapshot has no index of its entities, and they
/// seldom move. The lock lets `trail` take `&self`.
#[derive(Default)]
pub(super) struct RowCache(Mutex<AHashMap<u64, TableRow>>);

impl RowCache {
    /// The cache is emptied when it has this many entries.
    const MOST_ENTRIES: usize = 1024;

    fn lock(&self) -> MutexGuard<'_, AHashMap<u64, TableRow>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bytes(&self) -> usize {
        self.lock().capacity() * (size_of::<(u64, TableRow)>() + 4)
    }

    /// Finds an entity among the first `tables` tables of the frame whose `columns` these are.
    fn find<'a>(
        &self,
        handle: u64,
        tables: usize,
        columns: &dyn Fn(ColumnId) -> Option<&'a dyn AnyColumn>,
    ) -> Option<TableRow> {
        let handles =
            |table| columns(ColumnId::Handles { table }).map_or(&[][..], |it| &**it.rows::<u64>());
        let mut known = self.lock();
        // The entry may be from another frame, so it is only a guess until it is checked.
        if let Some(&table_row) = known.get(&handle).filter(|table_row| {
            handles(table_row.table).get(table_row.row as usize) == Some(&handle)
        }) {
            return Some(table_row);
        }
        let table_row = (0..tables as u32).find_map(|table| {
            Some(TableRow {
                table,
                row: handles(table).iter().position(|it| *it == handle)? as u32,
            })
        })?;
        if known.len() == Self::MOST_ENTRIES {
            known.clear();
        }
        known.insert(handle, table_row);
        Some(table_row)
    }
}

/// Is called for each frame in which the entity has the component, with the frame's number and the value's column and
/// row.
type ValueVisitor<'a> = &'a mut dyn FnMut(u64, &dyn AnyColumn, usize);

impl Timeline {
    /// An entity's component in a kept frame, if it had one then. The world is not touched.
    ///
    /// It copies that one value, and skims the changes on the way to the frame. For most entities of a frame use
    /// [`values_at`](Self::values_at), and for many frames [`trail`](Self::trail).
    ///
    /// On a [branch](Self::keep_branches), a handle means the entity that has it there.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let runner = world.spawn((1_u8,));
    /// let start = timeline.record(&mut world);
    /// world.insert_one(runner, 9_u8)?;
    /// timeline.record(&mut world);
    /// assert_eq!(timeline.value_at::<u8>(runner, start)?, Some(1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Cost
    ///
    /// A value that stands still costs this method and `trail` nothing. Both fall back to copying the component of all
    /// entities where the way passes a birth or death in an archetype of 256 entities or more, if that may concern the
    /// entity. To show a ghost, read the trail once and keep it.
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have the frame, and
    /// [`Error::NotRegistered`] if `T` is not a component that rewinds.
    pub fn value_at<T: Component>(&self, entity: Entity, frame: Frame) -> Result<Option<T>, Error> {
        Ok(self
            .trail(entity, frame..=frame)?
            .pop()
            .map(|(_, value)| value))
    }

    /// An entity's component in each of a range of kept frames in which it had one, oldest first.
    ///
    /// The range follows the way to its last frame, which may be on a [branch](Self::keep_branches). The world is not
    /// touched, and the cost is as for [`value_at`](Self::value_at).
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let runner = world.spawn(());
    /// for x in 0..3_u8 {
    ///     world.insert_one(runner, x)?;
    ///     timeline.record(&mut world);
    /// }
    /// let trail = timeline.trail::<u8>(runner, timeline.kept().unwrap())?;
    /// assert!(trail.iter().map(|(_, x)| *x).eq(0..3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`value_at`](Self::value_at), for either end of the range.
    pub fn trail<T: Component>(
        &self,
        entity: Entity,
        frames: RangeInclusive<Frame>,
    ) -> Result<Vec<(Frame, T)>, Error> {
        let (component, typed) = self.rewound::<T>()?;
        self.lineage(*frames.start())?;
        let lineage = self.lineage(*frames.end())?;
        let first = frames.start().number().max(lineage.oldest());
        let last = frames.end().number();
        let epoch = self.ring.frames.epoch(self.position);
        let mut trail = Vec::new();
        let visit = &mut |number, values: &dyn AnyColumn, row| {
            // Across a clear or a load, the handle may be another entity's.
            if self
                .ring
                .survivors(epoch, lineage.epoch(number))
                .include(bits(entity))
            {
                trail.push((lineage.frame(number), typed.0.create(values, row)));
            }
        };
        if first <= last
            && let Some(rest) =
                self.follow_alone(bits(entity), component, &lineage, first..=last, visit)
        {
            self.follow_among_all(bits(entity), component, &lineage, rest..=last, visit);
        }
        Ok(trail)
    }

    /// Moves only this entity's value through the frames. If it loses track, it returns the first frame that it has not
    /// visited.
    fn follow_alone(
        &self,
        handle: u64,
        component: usize,
        lineage: &Lineage<'_>,
        frames: RangeInclusive<u64>,
        visit: ValueVisitor<'_>,
    ) -> Option<u64> {
        let first = *frames.start();
        let layouts = &self.recorder.snapshot;
        let (from, columns) = self.start_for(lineage, first);
        let table_row = self.row_cache.find(handle, layouts.tables.len(), &columns);
        let empty = self.registry.components()[component].access.empty();
        let mut follower =
            ValueTracker::new(layouts, &columns, (handle, table_row), (component, empty));
        lineage.approach(from, first, |deltas, direction| {
            follower.apply(deltas, direction)
        });
        for number in frames {
            // One frame forward, except in the first round, which is at its frame already.
            lineage.advance(
                number.saturating_sub(1).max(first),
                number,
                |deltas, direction| follower.apply(deltas, direction),
            );
            match follower.value() {
                Some(value) if value.len() == 1 => visit(number, value, 0),
                // The entity is not alive in this frame, or lacks the component.
                Some(_) => {}
                None => return Some(number),
            }
        }
        None
    }

    /// Moves the component of all entities through the frames, and looks for this entity in each.
    fn follow_among_all(
        &self,
        handle: u64,
        component: usize,
        lineage: &Lineage<'_>,
        frames: RangeInclusive<u64>,
        visit: ValueVisitor<'_>,
    ) {
        let first = *frames.start();
        let mut copy = self.copy_component(component, lineage, first);
        let mut row = 0;
        for number in frames {
            lineage.advance(
                number.saturating_sub(1).max(first),
                number,
                |deltas, direction| copy.apply(deltas, direction),
            );
            // An entity mostly keeps its row, so that is tried before a search.
            let stayed = copy
                .parts()
                .find(|(handles, _)| handles.get(row) == Some(&handle))
                .map(|(_, values)| (row, values));
            let search = || {
                copy.parts().find_map(|(handles, values)| {
                    Some((handles.iter().position(|it| *it == handle)?, values))
                })
            };
            if let Some((found, values)) = stayed.or_else(search) {
                row = found;
                visit(number, values, row);
            }
        }
    }
}
