//! Reads kept frames without seeking to them. It applies deltas to copies, so the snapshot and the world stay as they
//! are.

use std::any::{Any, TypeId, type_name};

use hecs::{Component, Entity};

use super::Timeline;
use super::ring::Lineage;
use crate::column::{AnyColumn, entity};
use crate::difference::Difference;
use crate::registry::Typed;
use crate::rewind::ComparisonMode;
use crate::snapshot::{ColumnId, ComponentCopy, Snapshot};
use crate::{Error, Frame, Subject};

impl Timeline {
    /// Every entity's component in a kept frame, in the order in which the archetypes were first recorded. The world is
    /// not touched.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let ghost = world.spawn((3_u8,));
    /// let alive = timeline.record(&mut world);
    /// world.despawn(ghost)?;
    /// timeline.record(&mut world);
    /// assert_eq!(timeline.values_at::<u8>(alive)?, [(ghost, 3)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`value_at`](Self::value_at).
    pub fn values_at<T: Component>(&self, frame: Frame) -> Result<Vec<(Entity, T)>, Error> {
        let (component, typed) = self.rewound::<T>()?;
        let copy = self.copy_component(component, &self.lineage(frame)?, frame.number());
        let rows = copy.parts().flat_map(|(handles, values)| {
            handles
                .iter()
                .enumerate()
                .map(move |(row, &handle)| (entity(handle), typed.0.create(values, row)))
        });
        Ok(rows.collect())
    }

    /// Whether no clear or load lies between this frame of the line and the current one.
    pub(super) fn is_in_current_epoch(&self, position: u64) -> bool {
        self.ring.frames.epoch(position) == self.ring.frames.epoch(self.position)
    }

    /// The position in the registry of a component that rewinds, and the access that makes a `T` from a column's row.
    pub(super) fn rewound<T: Component>(&self) -> Result<(usize, &Typed<T>), Error> {
        let component = self
            .registry
            .component_of(TypeId::of::<T>())
            .filter(|(_, component)| component.storage.rewound);
        let typed = component.and_then(|(at, component)| {
            Some((at, (&*component.access as &dyn Any).downcast_ref()?))
        });
        typed.ok_or_else(|| Error::NotRegistered {
            subject: Subject {
                kind: "rewound component",
                name: type_name::<T>().to_owned(),
                path: None,
            },
        })
    }

    /// Picks the cheapest start for the way to a frame of a lineage: a keyframe, or the current frame. Returns the
    /// start's number, and a function that gives its columns.
    pub(super) fn start_for<'a>(
        &'a self,
        lineage: &Lineage<'a>,
        number: u64,
    ) -> (
        u64,
        impl Fn(ColumnId) -> Option<&'a dyn AnyColumn> + use<'a>,
    ) {
        let keyframe = lineage.keyframe_for(self.position, number);
        let columns = move |id| match keyframe {
            Some(keyframe) => keyframe.column(id),
            None => Some(self.recorder.snapshot.column(id)),
        };
        (keyframe.map_or(self.position, |it| it.number), columns)
    }

    /// One component of all entities in a frame of a lineage.
    pub(super) fn copy_component(
        &self,
        component: usize,
        lineage: &Lineage<'_>,
        number: u64,
    ) -> ComponentCopy {
        let (from, columns) = self.start_for(lineage, number);
        let mut copy = ComponentCopy::new(&self.recorder.snapshot, &columns, component);
        lineage.approach(from, number, |deltas, direction| {
            copy.apply(deltas, direction)
        });
        copy
    }

    /// A snapshot of any kept frame.
    pub(crate) fn copy_of(&self, frame: Frame) -> Result<Snapshot, Error> {
        Ok(self.copy_along(&self.lineage(frame)?, frame.number()))
    }

    /// A snapshot of one frame of a lineage.
    pub(super) fn copy_along(&self, lineage: &Lineage<'_>, number: u64) -> Snapshot {
        let (from, columns) = self.start_for(lineage, number);
        let mut copy = self.recorder.snapshot.empty();
        copy.copy_columns(&columns);
        lineage.approach(from, number, |deltas, direction| {
            copy.apply(deltas, direction, None)
        });
        copy
    }

    /// A hash of the frame that was last recorded or sought, for comparing with another peer's.
    ///
    /// It covers the handles and all that rewinds, resources included. It is the same in every process and on every
    /// platform, whatever the order of registration, of rows or of a hash map. It leaves out timeless entities, kept
    /// and `#[serde(skip)]` fields, clocks, and what can only be cloned.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("x").build()?;
    /// let checksum_with = |x: u32| {
    ///     let mut timeline = Timeline::new(&registry, Capacity::frames(60));
    ///     let mut world = hecs::World::new();
    ///     world.spawn((x,));
    ///     timeline.record(&mut world);
    ///     timeline.checksum()
    /// };
    /// assert_eq!(checksum_with(1), checksum_with(1));
    /// assert_ne!(checksum_with(1), checksum_with(2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn checksum(&self) -> Option<u64> {
        self.current().map(|_| {
            self.recorder
                .snapshot
                .checksum(&self.registry, &self.recorder.column_cache)
        })
    }

    /// The ways in which two kept frames differ. It covers all that [`checksum`](Self::checksum) does.
    ///
    /// ```
    /// use hecs_rewind::desync::Change;
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("gold").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let purse = world.spawn((1_u32,));
    /// let first = timeline.record(&mut world);
    /// world.insert_one(purse, 2_u32)?;
    /// let second = timeline.record(&mut world);
    ///
    /// let difference = timeline.diff(first, second)?.remove(0);
    /// assert_eq!((difference.entity, difference.name.as_deref()), (Some(purse), Some("gold")));
    /// assert!(matches!(difference.change, Change::Field(_)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # What a difference and a checksum cover
    ///
    /// | In both | In neither |
    /// |---|---|
    /// | Handles, paths and sibling counters | Timeless entities, and the freelist |
    /// | Every component and resource that rewinds, by its registered name | The order of registration, rows, archetypes, hash maps and hash sets |
    /// | Floats by their bits; `usize` as 64 bits | Kept and `#[serde(skip)]` fields, assets, clocks, function pointers, and what can only be cloned |
    ///
    /// A `#[rewind(clone)]` field is in no checksum, but is in a difference if serde or `Rewind` can see into it.
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have one of them.
    pub fn diff(&self, first: Frame, second: Frame) -> Result<Vec<Difference>, Error> {
        Ok(self.copy_of(first)?.differences(
            &self.registry,
            &self.copy_of(second)?,
            ComparisonMode::Difference,
        ))
    }
}
