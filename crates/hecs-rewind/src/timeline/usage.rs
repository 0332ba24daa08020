//! What a timeline's memory is spent on.

use std::cmp::Reverse;

use super::Timeline;
use crate::snapshot::Target;

/// The parts of [`Timeline::bytes`]. They add up to it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The bytes of each rewound component's current values, changes and keyframes, by registered name, largest first.
    pub components: Vec<(String, usize)>,
    /// The same for each rewound resource.
    pub resources: Vec<(String, usize)>,
    /// The same for the handles of live and free entities.
    pub entities: usize,
    /// Events, working buffers and bookkeeping.
    pub other: usize,
    /// How many of the kept frames are packed.
    pub packed_frames: u64,
}

impl Timeline {
    /// Says which components use the memory. It reads the whole history, so ask for it seldom.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u8>("flag").component::<String>("diary").build()?;
    /// let mut timeline = Timeline::new(&registry, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// world.spawn((1_u8, "Dear diary. ".repeat(100)));
    /// timeline.record(&mut world);
    /// assert_eq!(timeline.usage().components[0].0, "diary");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn usage(&self) -> Usage {
        let (registry, snapshot) = (&self.registry, &self.recorder.snapshot);
        let mut components: Vec<_> = registry
            .components()
            .iter()
            .map(|it| (it.name.clone(), 0))
            .collect();
        let mut resources: Vec<_> = registry
            .resources()
            .iter()
            .map(|it| (it.name.clone(), 0))
            .collect();
        let (mut entities, mut other) = (0, self.bytes());
        let mut add = |target, bytes| {
            *match target {
                Target::Resource(at) if registry.resources()[at as usize].storage.rewound => {
                    &mut resources[at as usize].1
                }
                Target::Column { table, column } => {
                    &mut components
                        [snapshot.tables[table as usize].layout.components[column as usize]]
                        .1
                }
                Target::Free | Target::Handles { .. } => &mut entities,
                Target::Order | Target::Resource(_) => return,
            } += bytes;
            other -= bytes;
        };
        snapshot.shares(&mut add);
        self.ring.shares(&mut add);
        for list in [&mut components, &mut resources] {
            list.retain(|(_, bytes)| *bytes > 0);
            list.sort_by_key(|(_, bytes)| Reverse(*bytes));
        }
        Usage {
            components,
            resources,
            entities,
            other,
            packed_frames: self.ring.packed_frames(),
        }
    }
}
