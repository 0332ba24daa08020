//! Works out what must happen to a world's entities, without touching it.

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};

use super::Scope;
use crate::column::{bits, entity};
use crate::snapshot::allocator::IdSet;
use crate::snapshot::{Layout, Snapshot, Survey};
use crate::{AlwaysSaved, Registry, Timeless};

/// Tells the live entities that are not the snapshot's entity of the same handle, where there may be any.
pub(crate) type Strangers<'a> = Option<&'a dyn Fn(u64) -> bool>;

#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub table: u32,
    pub row: u32,
}

pub(crate) struct Revival {
    pub spot: Spot,
    pub entity: Entity,
    /// An entity of the stage that has the components from the prefab.
    pub staged: Option<Entity>,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// For each table, the archetype that already holds exactly its entities, in order.
    pub whole: Vec<Option<u32>>,
    pub remove: Vec<Entity>,
    /// Survivors whose set of components changes.
    pub reshape: Vec<Spot>,
    /// By ascending spot.
    pub revive: Vec<Revival>,
    /// Live entities that the restore leaves alone.
    pub outside: Vec<u64>,
    /// Those of `outside` whose id a revived entity needs.
    pub displace: Vec<Entity>,
    /// The snapshot's entities that are not revived, because they are alive under other handles.
    pub elsewhere: Vec<u64>,
    /// Whether an entity is timeless in only one of the world and the snapshot.
    pub changed_sides: bool,
    /// Whether `outside` is just the snapshot's timeless entities.
    pub same_outside: bool,
    /// Whether any entity must come, go or move.
    pub is_structural: bool,
}

impl Plan {
    pub fn new(
        registry: &Registry,
        world: &World,
        survey: &Survey,
        snapshot: &Snapshot,
        scope: Scope,
        strangers: Strangers<'_>,
    ) -> Self {
        let is_stranger = |handle| strangers.is_some_and(|is_stranger| is_stranger(handle));
        let mut plan = Self { whole: vec![None; snapshot.tables.len()], ..Self::default() };
        let mut rows_now: Vec<&[u64]> = vec![&[]; snapshot.tables.len()];
        let mut loose = Vec::new();
        for (position, archetype) in world.archetypes().enumerate().filter(|(_, archetype)| !archetype.is_empty()) {
            let live = survey.of(position);
            let timeless = archetype.has::<Timeless>();
            if timeless && scope == Scope::Seek {
                plan.outside.extend_from_slice(live);
                continue;
            }
            let table = snapshot.table_of(position, archetype);
            let wanted = table.map_or(&[][..], |table| &snapshot.tables[table].handles);
            table.inspect(|&table| rows_now[table] = live);
            if live == wanted && strangers.is_none_or(|is_stranger| !live.iter().copied().any(is_stranger)) {
                table.inspect(|&table| plan.whole[table] = Some(position as u32));
                continue;
            }
            let unsaved = timeless && !archetype.has::<AlwaysSaved>();
            for (row, &handle) in live.iter().enumerate() {
                match is_stranger(handle) {
                    true if unsaved => plan.outside.push(handle),
                    false if wanted.get(row) == Some(&handle) => {}
                    _ => loose.push(handle),
                }
            }
        }

        let outside: IdSet = plan.outside.iter().copied().collect();
        let (mut claimed, mut needed) = (IdSet::default(), IdSet::default());
        let (mut timeless_then, mut still_timeless) = (0, 0);
        for (at, table) in snapshot.tables.iter().enumerate().filter(|(at, _)| plan.whole[*at].is_none()) {
            for (row, &handle) in table.handles.iter().enumerate() {
                if rows_now[at].get(row) == Some(&handle) && !is_stranger(handle) {
                    continue;
                }
                let spot = Spot { table: at as u32, row: row as u32 };
                let survivor = world.entity(entity(handle)).ok().filter(|_| !is_stranger(handle));
                timeless_then += usize::from(table.layout.timeless);
                match (survivor, table.layout.timeless, outside.contains(handle)) {
                    (None, true, _) => {}
                    (Some(_), true, true) => still_timeless += 1,
                    (Some(_), false, true) => plan.changed_sides = true,
                    // It has no recorded values for this frame, so all that can be done is to leave it.
                    (Some(_), true, false) => {
                        plan.changed_sides = true;
                        claimed.insert(handle);
                        plan.outside.push(handle);
                    }
                    (Some(survivor), false, false) => {
                        claimed.insert(handle);
                        if !has_components_of(registry, survivor, &table.layout, scope) {
                            plan.reshape.push(spot);
                        }
                    }
                    (None, false, _) => {
                        needed.insert(handle);
                        plan.revive.push(Revival { spot, entity: entity(handle), staged: None });
                    }
                }
            }
        }
        plan.is_structural = !loose.is_empty() || !plan.revive.is_empty() || plan.changed_sides;
        plan.same_outside = timeless_then == still_timeless && still_timeless == plan.outside.len();
        plan.remove = loose.into_iter().filter(|handle| !claimed.contains(*handle)).map(entity).collect();
        plan.displace = plan.outside.iter().copied().filter(|handle| needed.contains(*handle)).map(entity).collect();
        plan
    }

    /// Keeps timeless entities that have moved from coming back a second time under their old handles.
    pub fn leave_out(&mut self, moved: &AHashMap<Entity, Entity>) {
        if moved.is_empty() {
            return;
        }
        self.elsewhere =
            self.revive.extract_if(.., |it| moved.contains_key(&it.entity)).map(|it| bits(it.entity)).collect();
        let unneeded: IdSet = self.elsewhere.iter().copied().collect();
        self.displace.retain(|&entity| !unneeded.contains(bits(entity)));
    }
}

fn has_components_of(registry: &Registry, entity: EntityRef<'_>, layout: &Layout, scope: Scope) -> bool {
    if entity.component_types().eq(layout.types.iter().copied()) {
        return true;
    }
    let mut count = 0;
    let mut managed = scope.managed(registry, entity.component_types());
    managed.all(|component| {
        count += 1;
        layout.components.contains(&component)
    }) && count == layout.components.len()
}
