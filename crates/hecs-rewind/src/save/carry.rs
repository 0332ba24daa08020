//! Writes out again what a load could not make sense of.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{self, ObjectRange, set_bit};

use super::encode::File;
use crate::identity::{Carried, CarriedValue, UnknownData};
use crate::registry::CARRIED;

impl File<'_> {
    pub(super) fn carried_components(&mut self) {
        let mut columns: BTreeMap<&str, Vec<(u32, &CarriedValue)>> = BTreeMap::new();
        for (object, carried) in self.save.objects.columns[CARRIED].iter::<Carried>() {
            carried.0.iter().for_each(|value| {
                columns
                    .entry(&value.column.name)
                    .or_default()
                    .push((object, value))
            });
        }
        for mut values in columns.into_values() {
            // An entity that sat out a load while it was timeless may hold a row of another save's shapes.
            let first = &values[0].1.column;
            let mut fits = AHashMap::new();
            values.retain(|(_, it)| {
                *fits
                    .entry(Arc::as_ptr(&it.column))
                    .or_insert_with(|| it.column.encoding == first.encoding)
            });
            let (removed, present): (Vec<_>, Vec<_>) = values
                .iter()
                .copied()
                .partition(|(_, value)| value.row.is_none());
            let entry = self.carried_column(values.iter().map(|(_, value)| *value));
            entry.removed = removed.into_iter().map(|(object, _)| object).collect();
            let runs = present.chunk_by(|a, b| a.0 + 1 == b.0);
            entry.objects = runs
                .map(|run| ObjectRange {
                    start: run[0].0,
                    len: run.len() as u32,
                })
                .collect();
        }
    }

    pub(super) fn unknown_data(&mut self, unknown_data: &UnknownData) {
        unknown_data
            .values
            .iter()
            .for_each(|value| _ = self.carried_column([value]));
        for (name, bytes) in unknown_data
            .sections
            .iter()
            .filter(|(name, _)| !self.save.sections.contains_key(name))
        {
            self.writer
                .section(name, |out| out.extend_from_slice(bytes));
        }
        self.index.updates.extend(&unknown_data.updates);
    }

    /// There is at least one value, and all are of one column.
    pub(super) fn carried_column<'v>(
        &mut self,
        values: impl IntoIterator<Item = &'v CarriedValue>,
    ) -> &mut index::Column {
        let mut values = values.into_iter().peekable();
        let column = &values.peek().expect("there is a value").column;
        let mut entry = index::Column::new(
            column.role,
            &column.name,
            column.version,
            column.encoding.clone(),
            0,
        );
        entry.fingerprint = column.fingerprint;
        self.writer
            .section(&column.role.section(&column.name), |out| {
                for (value, row) in
                    values.filter_map(|value| Some((value, Option::as_ref(&value.row)?)))
                {
                    let numbers = value
                        .references
                        .iter()
                        .map(|&target| self.references.number(target));
                    row.write(out, numbers, column.encoding.is_raw());
                    for (_, bits) in [
                        (value.untouched, &mut entry.untouched),
                        (value.added, &mut entry.added),
                    ]
                    .into_iter()
                    .filter(|it| it.0)
                    {
                        set_bit(bits, entry.rows as usize);
                    }
                    entry.rows += 1;
                }
            });
        self.index.columns.push_mut(entry)
    }
}
