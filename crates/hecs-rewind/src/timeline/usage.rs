//! Reports what a timeline's memory is spent on.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Timeline;
use crate::registry::FIRST_OF_GAME;
use crate::rewind::Contents;
use crate::snapshot::{ColumnId, ColumnKind, ScriptSection};

/// What [`Timeline::bytes`] is spent on. The figures add up to it. See [`Timeline::usage`] for an example.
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
    /// The part of `other` that is events which wait to be taken. They are outside the byte limit.
    pub waiting_events: usize,
    /// How many of the kept frames are packed.
    pub packed_frames: u64,
    /// The types whose heap memory is missing from these figures, since they can only be cloned. Each comes after
    /// the registered name of the component or resource that holds it.
    ///
    /// Give their size with `#[rewind(size = …)]` or [`Rule::cloned_sized`](crate::Rule::cloned_sized), or bound the
    /// timeline by frames too.
    pub uncounted: Vec<(String, String)>,
    /// The same for the types whose memory can be seen only in part. One that only serde can read counts with all that
    /// it shows, but not with what it skips or with a hash table's spare room. The content of an `Arc` counts only if
    /// the recorded value is its one owner. If the rest is much, use `#[rewind(size = …)]` or
    /// [`Rule::serde_sized`](crate::Rule::serde_sized).
    pub estimated: Vec<(String, String)>,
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
        let registry = &self.registry;
        let snapshot = &self.recorder.snapshot;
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
        let mut entities = 0;
        // All starts as `other`, and what can be attributed is moved out of it. So the figures add up.
        let mut other = self.bytes();
        let mut add = |section, bytes| {
            let content = match section {
                ScriptSection::RowMoves => Some(ColumnKind::Handles),
                ScriptSection::Whole(content) => Some(content),
                ScriptSection::Rows(id) => snapshot.content_of(id),
            };
            let total = match (section, content) {
                (_, Some(ColumnKind::Component(at))) => &mut components[at as usize].1,
                (_, Some(ColumnKind::Handles)) | (ScriptSection::Rows(ColumnId::Free), _) => {
                    &mut entities
                }
                (ScriptSection::Rows(ColumnId::Resource(at)), _)
                    if registry.resources()[at as usize].storage.rewound =>
                {
                    &mut resources[at as usize].1
                }
                _ => return,
            };
            *total += bytes;
            other -= bytes;
        };
        for id in snapshot.targets() {
            add(ScriptSection::Rows(id), snapshot.column(id).bytes());
        }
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
            waiting_events: self.events.waiting_bytes(),
            packed_frames: self.ring.packed_frames(),
            uncounted: self.named_types(|contents| &contents.uncounted),
            estimated: self.named_types(|contents| &contents.estimated),
        }
    }

    /// For each rewound component and resource, its registered name with each of the inner types that `types` picks.
    fn named_types(
        &self,
        types: fn(&Contents) -> &BTreeSet<&'static str>,
    ) -> Vec<(String, String)> {
        let components = self.registry.components()[FIRST_OF_GAME..]
            .iter()
            .map(|it| (&it.name, &it.storage));
        let resources = self
            .registry
            .resources()
            .iter()
            .map(|it| (&it.name, &it.storage));
        let rewound = components
            .chain(resources)
            .filter(|(_, storage)| storage.rewound);
        rewound
            .flat_map(|(name, storage)| {
                types(&storage.contents)
                    .iter()
                    .map(move |&ty| (name.clone(), ty.to_owned()))
            })
            .collect()
    }
}
