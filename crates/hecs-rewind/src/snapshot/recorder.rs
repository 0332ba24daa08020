use hecs::World;
use hecs_rewind_delta::{Encoder, Kernel};

use super::restore::Shelf;
use super::{Delta, Layout, Memo, Present, Snapshot, Survey, Table, Target};
use crate::column::{Change, Column};
use crate::{Context, Registry};

/// Keeps a snapshot in step with a world.
pub(crate) struct Recorder {
    pub snapshot: Snapshot,
    pub present: Present,
    pub survey: Survey,
    pub shelf: Shelf,
    pub encoder: Encoder,
    /// Whoever else changes the snapshot resets this.
    pub memo: Memo,
}

impl Recorder {
    pub fn new(registry: &Registry, kernel: Kernel) -> Self {
        Self {
            snapshot: Snapshot::new(registry),
            present: Present::new(registry),
            survey: Survey::default(),
            shelf: Shelf::default(),
            encoder: Encoder::new(kernel),
            memo: Memo::default(),
        }
    }

    /// A recorder that holds the world as it is now, and those resources that the context offers.
    pub fn of(registry: &Registry, world: &mut World, context: &Context<'_>) -> Self {
        let mut recorder = Self::new(registry, Kernel::best());
        recorder.survey.take(world);
        recorder.start(registry, world, context);
        recorder
    }

    /// Fills the empty snapshot. Like [`update`](Self::update), it needs a fresh survey.
    pub fn start(&mut self, registry: &Registry, world: &mut World, context: &Context<'_>) {
        let order = self.observe(registry, world, context);
        let snapshot = &mut self.snapshot;
        for (position, (archetype, &table)) in world.archetypes().zip(&order).enumerate() {
            let table = &mut snapshot.tables[table as usize];
            table.handles.extend(self.survey.of(position));
            for (&component, column) in table.layout.components.iter().zip(&mut table.columns) {
                registry.components()[component]
                    .access
                    .write(archetype, &mut **column, 0);
                column.settle();
            }
        }
        snapshot.order.extend(&order);
        snapshot.free.extend(&self.survey.free);
        let resources = registry.resources().iter().zip(&mut snapshot.resources);
        for (resource, column) in resources.filter(|(resource, _)| resource.storage.rewound) {
            resource.access.write(context, &mut **column);
        }
    }

    /// Brings the snapshot up to the world, and returns what changed. `cleared` says that no row holds the entity that
    /// it held before, whatever its handle.
    pub fn update(
        &mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
        cleared: bool,
    ) -> Delta {
        let order = self.observe(registry, world, context);
        let Self {
            snapshot,
            survey,
            encoder,
            ..
        } = self;
        let mut changes = Vec::new();
        let mut note =
            |target, change: Option<Change>| changes.extend(change.map(|change| (target, change)));
        let mut renewed = Vec::new();
        for (position, (archetype, &at)) in world.archetypes().zip(&order).enumerate() {
            let (table, handles) = (&mut snapshot.tables[at as usize], survey.of(position));
            let has_same_rows = !cleared && *table.handles == *handles;
            renewed.clear();
            if !has_same_rows {
                // A plain value is all in its bytes, whoever it belongs to.
                if table
                    .columns
                    .iter()
                    .any(|column| column.as_bytes().is_none())
                {
                    let pairs = (0..).zip(table.handles.iter().zip(handles));
                    renewed.extend(
                        pairs
                            .filter(|(_, (old, new))| cleared || old != new)
                            .map(|(row, _)| row),
                    );
                }
                note(
                    Target::Handles { table: at },
                    table.handles.update(handles, &[], encoder),
                );
            } else if handles.is_empty() {
                continue;
            }
            for (index, (&component, column)) in
                (0..).zip(table.layout.components.iter().zip(&mut table.columns))
            {
                if has_same_rows && registry.declared()[component].info.layout().size() == 0 {
                    continue;
                }
                let change = registry.components()[component].access.update(
                    archetype,
                    &mut **column,
                    &renewed,
                    encoder,
                );
                note(
                    Target::Column {
                        table: at,
                        column: index,
                    },
                    change,
                );
            }
        }
        if !order.starts_with(&snapshot.order) {
            let mut remains = vec![false; snapshot.tables.len()];
            order
                .iter()
                .for_each(|&table| remains[table as usize] = true);
            for &at in snapshot
                .order
                .iter()
                .filter(|&&table| !remains[table as usize])
            {
                let Table {
                    handles, columns, ..
                } = &mut snapshot.tables[at as usize];
                note(
                    Target::Handles { table: at },
                    handles.update_to_empty(encoder),
                );
                for (index, column) in (0..).zip(columns) {
                    note(
                        Target::Column {
                            table: at,
                            column: index,
                        },
                        column.update_to_empty(encoder),
                    );
                }
            }
        }
        note(Target::Order, snapshot.order.update(&order, &[], encoder));
        note(
            Target::Free,
            snapshot.free.update(&survey.free, &[], encoder),
        );
        for (at, (resource, column)) in
            (0..).zip(registry.resources().iter().zip(&mut snapshot.resources))
        {
            if resource.storage.rewound {
                note(
                    Target::Resource(at),
                    resource.access.update(context, &mut **column, encoder),
                );
            }
        }
        let delta = Delta {
            changes: changes.into(),
            patches: encoder.finish(),
        };
        self.memo.forget(&delta, snapshot);
        delta
    }

    /// Refreshes what has no history, and returns the table of each archetype. It needs a fresh survey.
    pub fn observe(
        &mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
    ) -> Vec<u32> {
        let tables = world.archetypes().enumerate().map(|(position, archetype)| {
            let table = self
                .snapshot
                .table_of(position, archetype)
                .unwrap_or_else(|| {
                    self.shelf.look_out_for(
                        archetype
                            .component_types()
                            .filter(|id| registry.position(*id).is_none()),
                    );
                    self.snapshot
                        .add_table(registry, Layout::of_archetype(registry, archetype))
                });
            table as u32
        });
        let order: Vec<u32> = tables.collect();
        self.shelf.learn(world, &self.survey);
        let layouts = order
            .iter()
            .map(|&table| &self.snapshot.tables[table as usize].layout);
        self.present
            .refresh(registry, world, &self.survey, layouts, context);
        order
    }

    /// The size of all but the snapshot.
    pub fn working_bytes(&self) -> usize {
        self.present.bytes() + self.survey.bytes() + self.encoder.heap_bytes() + self.memo.bytes()
    }
}
