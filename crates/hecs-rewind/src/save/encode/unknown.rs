//! Writes out again what a load found in a save and had no type for, such as the data of a mod that is switched off.
//!
//! The values are still the bytes that were stored. Only their references are numbered anew.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{self, ObjectRange, set_bit};

use super::FileWriter;
use crate::identity::{Carried, CarriedValue, UnknownData};
use crate::registry::CARRIED;

impl FileWriter<'_> {
    /// Gathers the unknown components from their entities, and writes one column for each name.
    pub(super) fn write_carried_components(&mut self) {
        let mut columns: BTreeMap<&str, Vec<(u32, &CarriedValue)>> = BTreeMap::new();
        for (object, carried) in self.save.objects.columns[CARRIED].iter::<Carried>() {
            for value in &carried.0 {
                columns
                    .entry(&value.column.name)
                    .or_default()
                    .push((object, value));
            }
        }
        for mut values in columns.into_values() {
            // A column has one set of shapes. An entity that was timeless during a load may still hold a row from an
            // earlier save, with other shapes. Rows that do not fit the first one's are dropped.
            let first = &values[0].1.column;
            // Comparing shapes is slow, so the answer is kept for each source column.
            let mut fits = AHashMap::new();
            values.retain(|(_, value)| {
                *fits
                    .entry(Arc::as_ptr(&value.column))
                    .or_insert_with(|| value.column.encoding == first.encoding)
            });
            let (removed, present): (Vec<_>, Vec<_>) = values
                .iter()
                .copied()
                .partition(|(_, value)| value.row.is_none());
            let entry = self.write_carried_column(values.iter().map(|(_, value)| *value));
            entry.removed = removed.into_iter().map(|(object, _)| object).collect();
            let ranges = present.chunk_by(|(a, _), (b, _)| a + 1 == *b);
            entry.objects = ranges
                .map(|range| ObjectRange {
                    start: range[0].0,
                    len: range.len() as u32,
                })
                .collect();
        }
    }

    /// Writes the unknown resources, providers and sections, and lists the updates that they already reflect.
    pub(super) fn write_unknown_data(&mut self, unknown_data: &UnknownData) {
        for value in &unknown_data.values {
            self.write_carried_column([value]);
        }
        for (name, bytes) in unknown_data.sections.iter() {
            // A section that the game has written itself takes the place of the carried one.
            if !self.save.sections.contains_key(name) {
                self.writer
                    .section(name, |out| out.extend_from_slice(bytes));
            }
        }
        self.index.updates.extend(&unknown_data.updates);
    }

    /// Writes a column's section, and adds its entry to the index. There must be at least one value, and all of one
    /// column.
    pub(super) fn write_carried_column<'v>(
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
                for value in values {
                    // A value with no row only says that the component was removed.
                    let Some(row) = &*value.row else { continue };
                    let numbers = value
                        .references
                        .iter()
                        .map(|&target| self.references.number(target));
                    row.write(out, numbers, column.encoding.is_raw());
                    if value.untouched {
                        set_bit(&mut entry.untouched, entry.rows as usize);
                    }
                    if value.added {
                        set_bit(&mut entry.added, entry.rows as usize);
                    }
                    entry.rows += 1;
                }
            });
        self.index.columns.push_mut(entry)
    }
}
