//! Reads kept frames without seeking to them.

use std::any::{Any, TypeId, type_name};
use std::ops::RangeInclusive;

use hecs::{Component, Entity};

use super::Timeline;
use crate::column::{bits, entity};
use crate::difference::Difference;
use crate::registry::Typed;
use crate::rewind::Sight;
use crate::snapshot::{Extract, Snapshot};
use crate::{Error, Frame, Subject};

impl Timeline {
    /// An entity's component in a kept frame, if it had one then. The world is not touched.
    ///
    /// A call copies that component of all entities. For many entities use [`values_at`](Self::values_at), and for
    /// many frames [`trail`](Self::trail).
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

    /// Every entity's component in a kept frame, in the order in which the archetypes were first recorded.
    ///
    /// # Errors
    /// As for [`value_at`](Self::value_at).
    pub fn values_at<T: Component>(&self, frame: Frame) -> Result<Vec<(Entity, T)>, Error> {
        let (component, typed) = self.rewound::<T>()?;
        let extract = self.extract(component, self.position_of(frame)?);
        let rows = extract.parts().flat_map(|(handles, values)| {
            handles
                .iter()
                .enumerate()
                .map(move |(row, &handle)| (entity(handle), typed.0.create(values, row)))
        });
        Ok(rows.collect())
    }

    /// An entity's component in each of a range of kept frames in which it had one, oldest first.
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
        let (first, last) = (
            self.position_of(*frames.start())?,
            self.position_of(*frames.end())?,
        );
        let mut extract = self.extract(component, first);
        let (mut trail, mut row) = (Vec::new(), 0);
        for position in first..=last {
            if position > first {
                self.ring.walk(position - 1, position, |deltas, direction| {
                    extract.apply(deltas, direction)
                });
            }
            // An entity seldom changes its row.
            let stayed = extract
                .parts()
                .find(|(handles, _)| handles.get(row) == Some(&bits(entity)))
                .map(|part| (row, part.1));
            let search = || {
                extract.parts().find_map(|(handles, values)| {
                    Some((handles.iter().position(|it| *it == bits(entity))?, values))
                })
            };
            if let Some((found, values)) = stayed
                .or_else(search)
                .filter(|_| self.shares_entities(position))
            {
                row = found;
                trail.extend(
                    self.frame(position)
                        .map(|frame| (frame, typed.0.create(values, row))),
                );
            }
        }
        Ok(trail)
    }

    /// Whether a handle means the same entity in that frame as in the current one, which it does not across a clear.
    pub(super) fn shares_entities(&self, position: u64) -> bool {
        self.ring.frames.epoch(position) == self.ring.frames.epoch(self.position)
    }

    fn rewound<T: Component>(&self) -> Result<(usize, &Typed<T>), Error> {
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

    fn extract(&self, component: usize, position: u64) -> Extract {
        let current = &self.recorder.snapshot;
        let (mut extract, from) = match self.ring.shortcut(self.position, position) {
            Some(keyframe) => (
                Extract::new(current, &|target| keyframe.column(target), component),
                keyframe.number,
            ),
            None => (
                Extract::new(current, &|target| Some(current.column(target)), component),
                self.position,
            ),
        };
        self.ring.walk(from, position, |deltas, direction| {
            extract.apply(deltas, direction)
        });
        extract
    }

    pub(crate) fn copy_of(&self, frame: Frame) -> Result<Snapshot, Error> {
        let position = self.position_of(frame)?;
        let mut copy = self.recorder.snapshot.empty();
        copy.copy_from(&self.recorder.snapshot);
        self.ring.travel(&mut copy, self.position, position);
        Ok(copy)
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
                .checksum(&self.registry, &self.recorder.memo)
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
