use hecs::World;
use hecs_rewind_delta::Kernel;

use super::restore::KnownTypes;
use super::update::{DeltaNotes, Updating};
use super::{
    Audit, ColumnCache, ColumnSchedule, Delta, Layout, PresentValues, Snapshot, WorldScan,
};
use crate::column::{Output, Update};
use crate::registry::StoragePolicy;
use crate::rewind::DistrustStamps;
use crate::{Context, Registry};

/// What has happened to a world since it was last recorded or restored.
#[derive(Clone, Copy)]
pub(crate) struct Since {
    /// No row holds the entity that it held before, whatever its handle.
    pub was_cleared: bool,
    /// The library may have left it other values than the snapshot's, which no promise of a game's covers.
    pub is_off_frame: bool,
}

/// Keeps a snapshot in step with a world.
pub(crate) struct Recorder {
    pub snapshot: Snapshot,
    pub present: PresentValues,
    pub scan: WorldScan,
    pub known_types: KnownTypes,
    pub out: Output,
    pub schedule: ColumnSchedule,
    pub audit: Audit,
    /// Whoever else changes the snapshot resets this.
    pub column_cache: ColumnCache,
}

impl Recorder {
    pub fn new(registry: &Registry, kernel: Kernel) -> Self {
        Self {
            snapshot: Snapshot::new(registry),
            present: PresentValues::new(registry),
            scan: WorldScan::default(),
            known_types: KnownTypes::default(),
            out: Output::new(kernel),
            schedule: ColumnSchedule::default(),
            audit: Audit::default(),
            column_cache: ColumnCache::default(),
        }
    }

    /// A recorder that holds the world as it is now, and those resources that the context offers.
    pub fn of(registry: &Registry, world: &mut World, context: &Context<'_>) -> Self {
        let mut recorder = Self::new(registry, Kernel::best());
        recorder.scan.take(world);
        recorder.start(registry, world, context);
        recorder
    }

    /// Fills the empty snapshot. Like [`update`](Self::update), it needs a fresh survey.
    pub fn start(&mut self, registry: &Registry, world: &mut World, context: &Context<'_>) {
        let order = self.observe(registry, world, context);
        let snapshot = &mut self.snapshot;
        for (position, (archetype, &table)) in world.archetypes().zip(&order).enumerate() {
            let table = &mut snapshot.tables[table as usize];
            table.handles.extend(self.scan.of(position));
            for (&component, column) in table.layout.components.iter().zip(&mut table.columns) {
                let component = &registry.components()[component];
                component.access.write(archetype, &mut **column, 0);
                mend_stamped(&component.storage, |out| {
                    component.access.update(archetype, &mut **column, out)
                });
                column.settle();
            }
        }
        snapshot.order.extend(&order);
        snapshot.free.extend(&self.scan.free);
        let resources = registry.resources().iter().zip(&mut snapshot.resources);
        for (resource, column) in resources.filter(|(resource, _)| resource.storage.rewound) {
            resource.access.write(context, &mut **column);
            mend_stamped(&resource.storage, |out| {
                resource.access.update(context, &mut **column, out)
            });
        }
    }

    /// Brings the snapshot up to the world, and returns what changed.
    pub fn update(
        &mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
        since: Since,
    ) -> Delta {
        let order = self.observe(registry, world, context);
        let Self {
            snapshot,
            scan,
            out,
            column_cache,
            schedule,
            audit,
            ..
        } = self;
        schedule.renew(registry, snapshot, scan);
        let updating = Updating {
            registry,
            scan,
            order: &order,
            snapshot,
            column_cache,
            audit: (!since.is_off_frame).then_some(audit),
            notes: DeltaNotes::new(out),
        };
        updating.run(schedule, world, context, since.was_cleared)
    }

    /// Refreshes what has no history, and returns the table of each archetype. It needs a fresh survey.
    pub fn observe(
        &mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
    ) -> Vec<u32> {
        self.scan.find_tables(&self.snapshot);
        let tables =
            self.scan
                .archetypes
                .iter_mut()
                .zip(world.archetypes())
                .map(|(seen, archetype)| {
                    *seen.table.get_or_insert_with(|| {
                        let undeclared = archetype
                            .component_types()
                            .filter(|id| registry.position(*id).is_none());
                        self.known_types.look_out_for(undeclared);
                        self.snapshot
                            .add_table(registry, Layout::of_archetype(registry, archetype))
                            as u32
                    })
                });
        let order: Vec<u32> = tables.collect();
        self.known_types.learn(world, &self.scan);
        let layouts = order
            .iter()
            .map(|&table| &self.snapshot.tables[table as usize].layout);
        self.present
            .refresh(registry, world, &self.scan, layouts, context);
        order
    }

    /// The size of all but the snapshot.
    pub fn working_bytes(&self) -> usize {
        self.present.bytes()
            + self.scan.bytes()
            + self.out.heap_bytes()
            + self.schedule.bytes()
            + self.column_cache.bytes()
    }
}

/// What a hand-written `Clone` has left out of the first frame is found by the next record, unless a stamp hides it.
fn mend_stamped(storage: &StoragePolicy, compare: impl FnOnce(&mut Output) -> Update) {
    if storage.contents.has_stamps {
        let _distrust = DistrustStamps::new();
        _ = compare(&mut Output::new(Kernel::best()));
    }
}
