//! Reads kept frames without seeking to them.

use super::ring::Lineage;
use std::any::{Any, TypeId, type_name};

use hecs::{Component, Entity};

use super::Timeline;
use crate::column::{Column, entity};
use crate::difference::Difference;
use crate::registry::Typed;
use crate::rewind::Sight;
use crate::snapshot::{ColumnId, ComponentCopy, Snapshot};
use crate::{Error, Frame, Subject};

impl Timeline {
    /// Every entity's component in a kept frame, in the order in which the archetypes were first recorded.
    ///
    /// # Errors
    /// As for [`value_at`](Self::value_at).
    pub fn values_at<T: Component>(&self, frame: Frame) -> Result<Vec<(Entity, T)>, Error> {
        let (component, typed) = self.rewound::<T>()?;
        let extract = self.extract(component, &self.lineage(frame)?, frame.number());
        let rows = extract.parts().flat_map(|(handles, values)| {
            handles
                .iter()
                .enumerate()
                .map(move |(row, &handle)| (entity(handle), typed.0.create(values, row)))
        });
        Ok(rows.collect())
    }

    /// Whether a handle means the same entity in that frame as in the current one, which it does not across a clear.
    pub(super) fn shares_entities(&self, position: u64) -> bool {
        self.ring.frames.epoch(position) == self.ring.frames.epoch(self.position)
    }

    pub(super) fn rewound<T: Component>(&self) -> Result<(usize, &Typed<T>), Error> {
        let component = self
            .registry
            .component_of(TypeId::of::<T>())
            .filter(|(_, it)| it.storage.rewound);
        let typed =
            component.and_then(|(at, it)| Some((at, (&*it.access as &dyn Any).downcast_ref()?)));
        typed.ok_or_else(|| Error::NotRegistered {
            subject: Subject {
                kind: "rewound component",
                name: type_name::<T>().to_owned(),
                path: None,
            },
        })
    }

    /// Where to start on the way to a frame of a lineage: the number of that frame, and its columns.
    pub(super) fn start_for<'a>(
        &'a self,
        lineage: &Lineage<'a>,
        number: u64,
    ) -> (u64, impl Fn(ColumnId) -> Option<&'a dyn Column> + use<'a>) {
        let keyframe = lineage.keyframe_for(self.position, number);
        let columns = move |target| match keyframe {
            Some(keyframe) => keyframe.column(target),
            None => Some(self.recorder.snapshot.column(target)),
        };
        (keyframe.map_or(self.position, |it| it.number), columns)
    }

    pub(super) fn extract(
        &self,
        component: usize,
        lineage: &Lineage<'_>,
        number: u64,
    ) -> ComponentCopy {
        let (from, columns) = self.start_for(lineage, number);
        let mut extract = ComponentCopy::new(&self.recorder.snapshot, &columns, component);
        lineage.approach(from, number, |deltas, direction| {
            extract.apply(deltas, direction)
        });
        extract
    }

    pub(crate) fn copy_of(&self, frame: Frame) -> Result<Snapshot, Error> {
        Ok(self.copy_along(&self.lineage(frame)?, frame.number()))
    }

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
    pub fn checksum(&self) -> Option<u64> {
        self.current().map(|_| {
            self.recorder
                .snapshot
                .checksum(&self.registry, &self.recorder.column_cache)
        })
    }

    /// The ways in which two kept frames differ, among all that [`checksum`](Self::checksum) covers and in the
    /// `#[rewind(clone)]` fields that serde or `Rewind` can look into.
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have one of them.
    pub fn diff(&self, first: Frame, second: Frame) -> Result<Vec<Difference>, Error> {
        Ok(self.copy_of(first)?.differences(
            &self.registry,
            &self.copy_of(second)?,
            Sight::Difference,
        ))
    }
}
