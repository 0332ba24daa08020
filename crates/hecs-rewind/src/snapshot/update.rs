//! Brings a snapshot up to a world, and writes the delta between them.

use hecs::{Archetype, World};
use hecs_rewind_delta::prefetch;

use super::agenda::{Agenda, Visit};
use super::moves::{Exchange, Moves, Rearranged};
use super::{Content, Delta, Memo, Section, Snapshot, Survey, Target};
use crate::column::{Column, Footprint, Output, PlainChange, Update};
use crate::registry::UpdateNext;
use crate::rewind::ValueWriter;
use crate::{Context, Registry};

/// A query looks at every archetype, but one look costs about this many times less than borrowing a column.
const QUERY_ADVANTAGE: usize = 12;

/// A column's memory is asked for this many columns before its turn.
const LOOK_AHEAD: usize = 6;

/// The work of one record.
pub(super) struct Updating<'a> {
    pub registry: &'a Registry,
    pub survey: &'a Survey,
    /// The table of each of the world's archetypes.
    pub order: &'a [u32],
    pub snapshot: &'a mut Snapshot,
    pub notes: DeltaNotes<'a>,
}

/// Where the changes go.
pub(super) struct DeltaNotes<'a> {
    pub out: &'a mut Output,
    pub memo: &'a mut Memo,
    pub plain: Vec<(Target, PlainChange)>,
}

impl DeltaNotes<'_> {
    /// Lets `compare` bring one column up to date.
    #[inline]
    fn column(&mut self, target: Target, compare: impl FnOnce(&mut Output) -> Update) {
        self.out.fields.section(Section::Rows(target).key());
        match compare(self.out) {
            Update::Still => {}
            Update::Written => self.memo.forget(target, self.out.fields.has_resized),
            Update::Plain(change) => {
                self.memo.forget(target, change.before != change.after);
                self.plain.push((target, change));
            }
        }
    }
}

impl Updating<'_> {
    /// `cleared` says that no row holds the entity that it held before, whatever its handle.
    pub fn run(
        mut self,
        agenda: &mut Agenda,
        world: &mut World,
        context: &Context<'_>,
        cleared: bool,
    ) -> Delta {
        self.follow_rows(world, cleared);
        self.compare_components(agenda, world);
        self.compare_the_rest(context);
        let DeltaNotes { out, plain, .. } = self.notes;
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

    /// Puts each entity's values into the row that it has in the world.
    fn follow_rows(&mut self, world: &World, cleared: bool) {
        let survey = self.survey;
        let present = self
            .order
            .iter()
            .enumerate()
            .map(|(position, &table)| (table, survey.of(position)));
        let dropped = self
            .dropped_tables()
            .into_iter()
            .map(|table| (table, &[][..]));
        let rearranged = |(table, handles)| Rearranged::of(self.snapshot, table, handles, cleared);
        let mut tables: Vec<Rearranged<'_>> =
            present.chain(dropped).filter_map(rearranged).collect();
        if tables.is_empty() {
            return;
        }
        let moves = Moves::find(self.snapshot, &mut tables, cleared);
        if !moves.is_empty() {
            self.record_moves(&moves, &Vec::from_iter(world.archetypes()));
        }
        for Rearranged {
            table,
            handles,
            moves_plain,
            rows,
            ..
        } in tables
        {
            self.notes.memo.forget_table(table, self.snapshot);
            if !moves_plain {
                let kept = &mut self.snapshot.tables[table as usize].handles;
                self.notes.column(Target::Handles { table }, |out| {
                    kept.update_at(handles, &rows, out)
                });
            }
        }
    }

    fn record_moves(&mut self, moves: &Moves, archetypes: &[&Archetype]) {
        let (registry, survey, out) = (self.registry, self.survey, &mut self.notes.out.fields);
        let mut position_of = vec![0; self.snapshot.tables.len()];
        self.order
            .iter()
            .enumerate()
            .for_each(|(position, &table)| position_of[table as usize] = position);

        out.section(Section::Moves.key());
        out.data(&mut |out| moves.write(out));
        let mut write_values = |Exchange {
                                    content,
                                    transit,
                                    gone,
                                    new,
                                }: Exchange<'_>| {
            out.section(Section::Whole(content).key());
            out.data(&mut |out| transit.write_whole(gone, out));
            transit.reserve(new.len());
            out.data(&mut |out: &mut ValueWriter| {
                for of_table in new.chunk_by(|a, b| a.0 == b.0) {
                    let position = position_of[of_table[0].0 as usize];
                    let rows: Vec<u32> = of_table.iter().map(|&(_, row)| row).collect();
                    match content {
                        Content::Handles => {
                            transit.rows_mut().take_in(survey.of(position), &rows, out)
                        }
                        Content::Component(at) => {
                            let access = &registry.components()[at as usize].access;
                            access.take_in(archetypes[position], &rows, transit, out);
                        }
                    }
                }
            });
        };
        moves.carry_out(self.snapshot, &|_| true, &mut write_values);
    }

    fn compare_components(&mut self, agenda: &mut Agenda, world: &mut World) {
        let components = self.registry.components();
        let mut borrowed = vec![&mut agenda.by_archetype];
        for (component, visits) in components.iter().zip(&mut agenda.by_component) {
            if visits.len() * QUERY_ADVANTAGE > self.order.len() {
                let mut drive = |update_next: UpdateNext<'_>| {
                    self.visit(visits, |_, column| update_next(column))
                };
                component.access.update_by_query(world, &mut drive);
            } else if !visits.is_empty() {
                borrowed.push(visits);
            }
        }
        let archetypes: Vec<&Archetype> = world.archetypes().collect();
        for visits in borrowed {
            self.visit(visits, |visit, column| {
                let (access, archetype) = (
                    &components[visit.component as usize].access,
                    archetypes[visit.position as usize],
                );
                column.map_or(Update::Still, |(column, out)| {
                    access.update(archetype, column, out)
                })
            });
        }
    }

    /// Calls `update` for each visit to an archetype that has rows, with its column.
    fn visit(
        &mut self,
        visits: &mut [Visit],
        mut update: impl FnMut(&Visit, Option<(&mut dyn Column, &mut Output)>) -> Update,
    ) {
        for at in 0..visits.len() {
            if let Some(later) = visits.get(at + LOOK_AHEAD) {
                later.footprint.prefetch();
                let columns = self.snapshot.tables[later.table as usize].columns.as_ptr();
                prefetch(
                    columns
                        .wrapping_add(later.column.unwrap_or(0) as usize)
                        .addr(),
                );
            }
            let visit = &mut visits[at];
            if self.survey.of(visit.position as usize).is_empty() {
                visit.footprint = Footprint::default();
            } else if let (table, Some(column)) = (visit.table, visit.column) {
                let contents = &self.registry.components()[visit.component as usize]
                    .storage
                    .contents;
                self.notes.out.fields.has_kept_elements = contents.has_kept_elements;
                let values = &mut *self.snapshot.tables[table as usize].columns[column as usize];
                self.notes.column(Target::Column { table, column }, |out| {
                    update(visit, Some((values, out)))
                });
                visit.footprint = self.notes.out.footprint;
            } else {
                _ = update(visit, None);
            }
        }
    }

    fn compare_the_rest(&mut self, context: &Context<'_>) {
        let Snapshot {
            order,
            free,
            resources,
            ..
        } = self.snapshot;
        self.notes
            .column(Target::Order, |out| order.update(self.order, out));
        self.notes
            .column(Target::Free, |out| free.update(&self.survey.free, out));
        for (at, (resource, values)) in (0..).zip(self.registry.resources().iter().zip(resources)) {
            if resource.storage.rewound {
                self.notes.column(Target::Resource(at), |out| {
                    out.fields.has_kept_elements = resource.storage.contents.has_kept_elements;
                    resource.access.update(context, &mut **values, out)
                });
            }
        }
    }
}
