//! Brings a snapshot up to a world, and writes the delta between them.

mod shared;

use hecs::{Archetype, World};

use super::moves::{Exchange, Rearranged, RowMoves};
use super::schedule::{ColumnSchedule, Round, Turn};
use super::{Audit, ColumnCache, ColumnId, ColumnKind, Delta, ScriptSection, Snapshot, WorldScan};
use crate::column::{Column, Output, PlainChange, Update};
use crate::registry::{Errand, NextColumn};
use crate::rewind::ValueWriter;
use crate::{Context, Registry};

/// About how many bytes a record reads for an entity. It only decides whether threads are worth asking for.
const BYTES_OF_AN_ENTITY: usize = 64;

/// The work of one record.
pub(super) struct Updating<'a> {
    pub registry: &'a Registry,
    pub scan: &'a mut WorldScan,
    /// The table of each of the world's archetypes.
    pub order: &'a [u32],
    pub snapshot: &'a mut Snapshot,
    pub column_cache: &'a mut ColumnCache,
    /// With none, nobody is taken to be still.
    pub audit: Option<&'a mut Audit>,
    pub notes: DeltaNotes<'a>,
}

/// Where the changes go.
pub(super) struct DeltaNotes<'a> {
    out: &'a mut Output,
    plain: Vec<(ColumnId, PlainChange)>,
    /// The columns that changed, and whether their size may have.
    changed: Vec<(ColumnId, bool)>,
}

impl<'a> DeltaNotes<'a> {
    pub fn new(out: &'a mut Output) -> Self {
        Self {
            out,
            plain: Vec::new(),
            changed: Vec::new(),
        }
    }

    /// Lets `compare` bring one column up to date.
    #[inline]
    fn column(&mut self, target: ColumnId, compare: impl FnOnce(&mut Output) -> Update) {
        self.out.fields.section(ScriptSection::Rows(target).key());
        match compare(self.out) {
            Update::Still => {}
            Update::Written => self.changed.push((target, self.out.fields.has_resized)),
            Update::Plain(change) => {
                self.changed.push((target, change.before != change.after));
                self.plain.push((target, change));
            }
        }
    }
}

impl Updating<'_> {
    /// `cleared` says that no row holds the entity that it held before, whatever its handle.
    pub fn run(
        mut self,
        schedule: &mut ColumnSchedule,
        world: &mut World,
        context: &Context<'_>,
        cleared: bool,
    ) -> Delta {
        let mut turns = self.follow_rows(world, cleared);
        if let Some(audit) = &mut self.audit {
            audit.run(
                (self.registry, world),
                (self.scan, self.snapshot),
                &mut turns,
            );
        }
        let bytes = BYTES_OF_AN_ENTITY * self.scan.entities();
        match self.notes.out.encoder.threads.parts(bytes) {
            1 => self.compare_components(schedule, world, &turns),
            _ => self.compare_on_threads(schedule, world, &turns),
        }
        self.compare_the_rest(context);
        let DeltaNotes {
            out,
            plain,
            changed,
        } = self.notes;
        for (target, has_resized) in changed {
            self.column_cache.forget(target, has_resized);
        }
        let (script, clones) = out.fields.finish();
        Delta {
            script,
            clones,
            plain: plain.into(),
            patches: out.encoder.finish(),
        }
    }

    /// The tables of archetypes that the world no longer has, as after it was replaced by another.
    fn dropped_tables(&self) -> Vec<u32> {
        if self.order.starts_with(&self.snapshot.order) {
            return Vec::new();
        }
        let mut remains = vec![false; self.snapshot.tables.len()];
        self.order
            .iter()
            .for_each(|&table| remains[table as usize] = true);
        self.snapshot
            .order
            .iter()
            .copied()
            .filter(|&table| !remains[table as usize])
            .collect()
    }

    /// Puts each entity's values into the row that it has in the world. Returns what is left to do for each archetype.
    fn follow_rows(&mut self, world: &World, cleared: bool) -> Vec<Turn> {
        let (mut tables, mut turns) = (Vec::new(), Vec::with_capacity(self.order.len()));
        for (seen, &at) in self.scan.archetypes.iter().zip(self.order) {
            let table = &self.snapshot.tables[at as usize];
            let rearranged = Rearranged::of(at, &table.handles, Some(seen), cleared);
            let may_rest = table.is_still && rearranged.is_none() && self.audit.is_some();
            turns.push(match () {
                () if seen.handles.is_empty() => Turn::Empty,
                () if may_rest => Turn::UnchangedTables,
                () => Turn::Due,
            });
            tables.extend(rearranged);
        }
        for at in self.dropped_tables() {
            tables.extend(Rearranged::of(
                at,
                &self.snapshot.tables[at as usize].handles,
                None,
                cleared,
            ));
        }
        let moves = RowMoves::find(self.snapshot, &mut tables, cleared);
        if !moves.is_empty() {
            let live = Live {
                registry: self.registry,
                scan: self.scan,
                order: self.order,
                archetypes: world.archetypes().collect(),
            };
            live.record_moves(&moves, self.snapshot, self.notes.out);
        }
        for Rearranged {
            table,
            handles,
            moves_plain,
            rows,
            ..
        } in tables
        {
            self.column_cache.forget_table(table, self.snapshot);
            if !moves_plain {
                let kept = &mut self.snapshot.tables[table as usize].handles;
                self.notes.column(ColumnId::Handles { table }, |out| {
                    kept.update_at(handles, &rows, out)
                });
            }
        }
        for (seen, &table) in self.scan.archetypes.iter_mut().zip(self.order) {
            seen.note_twin(&self.snapshot.tables[table as usize].handles);
        }
        turns
    }

    fn compare_components(
        &mut self,
        schedule: &mut ColumnSchedule,
        world: &mut World,
        turns: &[Turn],
    ) {
        self.compare_borrowed(&mut schedule.by_archetype, world, turns);
        for (component, round) in self
            .registry
            .components()
            .iter()
            .zip(&mut schedule.by_component)
        {
            if round.is_worth_a_query(turns.len()) {
                let mut drive =
                    |next: NextColumn<'_>| self.compare(round, turns, |_, errand| next(errand));
                component.access.by_query(world, &mut drive);
            } else if !round.visits.is_empty() {
                self.compare_borrowed(round, world, turns);
            }
        }
    }

    fn compare_borrowed(&mut self, round: &mut Round, world: &World, turns: &[Turn]) {
        let components = self.registry.components();
        self.compare(round, turns, |(position, component), errand| {
            let Errand::Record(column, out) = errand else {
                return Update::Still;
            };
            let archetype = world
                .archetypes()
                .nth(position)
                .expect("the survey is fresh");
            components[component].access.update(archetype, column, out)
        });
    }

    /// Calls `update` for each of the round's archetypes that has rows, with its position and the component.
    fn compare(
        &mut self,
        round: &mut Round,
        turns: &[Turn],
        mut update: impl FnMut((usize, usize), Errand<'_>) -> Update,
    ) {
        let components = self.registry.components();
        round.walk(turns, |due| {
            let Some((visit, footprint)) = due else {
                _ = update((0, 0), Errand::Pass);
                return;
            };
            let (table, column) = (visit.table, visit.column);
            let place = (visit.position as usize, visit.component as usize);
            self.notes.out.fields.has_kept_elements =
                components[place.1].storage.contents.has_kept_elements;
            let values = &mut self.snapshot.tables[table as usize].columns[column as usize];
            self.notes
                .column(ColumnId::Column { table, column }, |out| {
                    update(place, Errand::Record(&mut **values, out))
                });
            *footprint = self.notes.out.footprint.reached_through(values);
        });
    }

    fn compare_the_rest(&mut self, context: &Context<'_>) {
        let Snapshot {
            order,
            free,
            resources,
            ..
        } = self.snapshot;
        self.notes
            .column(ColumnId::Order, |out| order.update(self.order, out));
        self.notes
            .column(ColumnId::Free, |out| free.update(&self.scan.free, out));
        for (at, (resource, values)) in (0..).zip(self.registry.resources().iter().zip(resources)) {
            if resource.storage.rewound {
                self.notes.column(ColumnId::Resource(at), |out| {
                    out.fields.has_kept_elements = resource.storage.contents.has_kept_elements;
                    resource.access.update(context, &mut **values, out)
                });
            }
        }
    }
}

/// Where the values of new rows come from.
struct Live<'a> {
    registry: &'a Registry,
    scan: &'a WorldScan,
    order: &'a [u32],
    archetypes: Vec<&'a Archetype>,
}

impl Live<'_> {
    fn record_moves(&self, moves: &RowMoves, snapshot: &mut Snapshot, out: &mut Output) {
        let out = &mut out.fields;
        let mut position_of = vec![0; snapshot.tables.len()];
        for (position, &table) in self.order.iter().enumerate() {
            position_of[table as usize] = position;
        }
        out.section(ScriptSection::RowMoves.key());
        out.data(&mut |out| moves.write(out));
        let mut write_values = |exchange: Exchange<'_>| {
            let Exchange {
                content,
                transit,
                gone,
                new,
            } = exchange;
            out.section(ScriptSection::Whole(content).key());
            out.data(&mut |out| transit.write_whole(gone, out));
            transit.reserve(new.len());
            out.data(&mut |out| {
                for of_table in new.chunk_by(|a, b| a.0 == b.0) {
                    let rows: Vec<u32> = of_table.iter().map(|&(_, row)| row).collect();
                    self.take_in(
                        content,
                        position_of[of_table[0].0 as usize],
                        &rows,
                        transit,
                        out,
                    );
                }
            });
        };
        moves.carry_out(snapshot, &|_| true, &mut write_values);
    }

    fn take_in(
        &self,
        content: ColumnKind,
        position: usize,
        rows: &[u32],
        transit: &mut dyn Column,
        out: &mut ValueWriter,
    ) {
        match content {
            ColumnKind::Handles => transit
                .rows_mut()
                .take_in(self.scan.of(position), rows, out),
            ColumnKind::Component(at) => {
                let access = &self.registry.components()[at as usize].access;
                access.take_in(self.archetypes[position], rows, transit, out);
            }
        }
    }
}
