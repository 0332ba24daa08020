//! Takes a snapshot of a world, and keeps it up to date from frame to frame.

use super::ScannedWorld;
use hecs::World;
use hecs_rewind_delta::Kernel;

use super::moves::EqualHandles;
use super::restore::KnownTypes;
use super::update::{DeltaBuilder, Updater};
use super::{
    Audit, ColumnCache, ColumnSchedule, Delta, Layout, PresentValues, Snapshot, WorldScan,
};
use crate::column::{Output, Update};
use crate::registry::StoragePolicy;
use crate::rewind::DistrustStamps;
use crate::{Context, Registry};

/// What has happened to a world since it was last recorded or restored.
#[derive(Clone, Copy)]
pub(crate) struct WorldEvents {
    /// Whether it was cleared, so that no row holds the entity that it held before, whatever its handle.
    pub was_cleared: bool,
    /// Whether the library itself may have left values in it that are not the snapshot's. Still entities are then
    /// compared like any others.
    pub is_off_frame: bool,
}

/// Keeps a snapshot in step with a world. A timeline has one for its whole life, and a save makes one to use once.
pub(crate) struct Recorder {
    pub snapshot: Snapshot,
    pub present: PresentValues,
    pub scan: WorldScan,
    pub known_types: KnownTypes,
    /// The buffers that each delta is written into. They are kept for their memory.
    pub out: Output,
    pub schedule: ColumnSchedule,
    pub audit: Audit,
    /// Any code that changes the snapshot, other than [`update`](Self::update), must reset this.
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
        let mut world = recorder.scan.take(world);
        recorder.start(registry, &mut world, context);
        recorder
    }

    /// Fills the empty snapshot.
    pub fn start(
        &mut self,
        registry: &Registry,
        world: &mut ScannedWorld<'_>,
        context: &Context<'_>,
    ) {
        let order = self.observe(registry, world, context);
        let snapshot = &mut self.snapshot;
        for (position, (archetype, &table)) in world.archetypes().zip(&order).enumerate() {
            let table = &mut snapshot.tables[table as usize];
            table.handles.extend(self.scan.of(position));
            for (&component, column) in table.layout.components.iter().zip(&mut table.columns) {
                let component = &registry.components()[component];
                component.access.write(archetype, &mut **column, 0);
                complete_stamped_clones(&component.storage, |out| {
                    component.access.update(archetype, &mut **column, out)
                });
                // This lets a save share the column without a copy, until it first changes.
                column.settle();
            }
        }
        snapshot.order.extend(&order);
        snapshot.free.extend(&self.scan.free);
        let resources = registry.resources().iter().zip(&mut snapshot.resources);
        for (resource, column) in resources.filter(|(resource, _)| resource.storage.rewound) {
            resource.access.write(context, &mut **column);
            complete_stamped_clones(&resource.storage, |out| {
                resource.access.update(context, &mut **column, out)
            });
        }
    }

    /// Brings the snapshot up to the world, and returns what changed.
    pub fn update(
        &mut self,
        registry: &Registry,
        world: &mut ScannedWorld<'_>,
        context: &Context<'_>,
        since: WorldEvents,
    ) -> Delta {
        let order = self.observe(registry, world, context);
        self.schedule.renew(registry, &self.snapshot, &self.scan);
        let equal_handles = if since.was_cleared {
            EqualHandles::Reused
        } else {
            EqualHandles::SameEntity
        };
        let updater = Updater {
            registry,
            scan: &mut self.scan,
            order: &order,
            snapshot: &mut self.snapshot,
            column_cache: &mut self.column_cache,
            audit: (!since.is_off_frame).then_some(&mut self.audit),
            delta: DeltaBuilder::new(&mut self.out),
        };
        updater.update(
            &mut self.schedule,
            world.keeping_scan_fresh(),
            context,
            equal_handles,
        )
    }

    /// Gives each archetype a table, refreshes the values that have no history, and returns the tables in the world's
    /// order.
    pub fn observe(
        &mut self,
        registry: &Registry,
        world: &mut ScannedWorld<'_>,
        context: &Context<'_>,
    ) -> Vec<u32> {
        let world = world.keeping_scan_fresh();
        self.scan.find_tables(&self.snapshot);
        let mut order = Vec::with_capacity(self.scan.archetypes.len());
        for (scanned, archetype) in self.scan.archetypes.iter_mut().zip(world.archetypes()) {
            let table = *scanned.table.get_or_insert_with(|| {
                // A later seek may have to make this archetype again, when no entity has its types.
                let undeclared = archetype
                    .component_types()
                    .filter(|id| registry.position(*id).is_none());
                self.known_types.look_out_for(undeclared);
                let layout = Layout::of_archetype(registry, archetype);
                self.snapshot.add_table(registry, layout) as u32
            });
            order.push(table);
        }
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

/// Completes a column that has just been filled with clones.
///
/// A hand-written `Clone` may leave something out. The next record would find that, but not in a value with a stamp,
/// which the clone shares. So such a column is compared once now, with stamps ignored, and the delta is thrown away.
fn complete_stamped_clones(storage: &StoragePolicy, compare: impl FnOnce(&mut Output) -> Update) {
    if storage.contents.has_stamps {
        let _distrust = DistrustStamps::new();
        _ = compare(&mut Output::new(Kernel::best()));
    }
}
