//! Applies one split or merge: makes a component's column from the values of one or two others, object by object.
//!
//! The marks carry over, so that a patch still reaches a value of which the player has changed no input.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use hecs_rewind_format::index::{Role, bit, set_bit};

use super::{SavedColumn, SavedColumns};
use crate::registry::{Combine, Erased, Form};
use crate::save::ranges::Owners;
use crate::{Error, Report, Subject};

/// The values that go into a split or a merge.
#[derive(Default)]
struct Inputs {
    by_object: BTreeMap<u32, ObjectInputs>,
    /// The objects that have lost any of the input components.
    removed: BTreeSet<u32>,
}

/// Those of one object, which has at least one.
struct ObjectInputs {
    /// By input.
    values: Vec<Option<Erased>>,
    /// Whether all that it has are as they were built.
    untouched: bool,
    /// Whether it was built with none of those that it has.
    added: bool,
}

/// The new column before it is encoded. The marks are those of a [`SavedColumn`].
#[derive(Default)]
struct CombinedColumn {
    owners: Vec<u32>,
    values: Vec<Erased>,
    untouched: Vec<u8>,
    added: Vec<u8>,
    removed: BTreeSet<u32>,
}

impl<'a> SavedColumns<'a> {
    /// Applies update number `step`. Returns the names of its inputs, or none if it had nothing to do.
    pub(super) fn combine(
        &mut self,
        step: usize,
        combine: &'a Combine,
        report: &mut Report,
    ) -> Result<Vec<&'a str>, Error> {
        let (name, form) = &combine.output;
        let columns: Vec<_> = combine
            .inputs
            .iter()
            .map(|(name, form)| Some((self.get(Role::Component, name)?, *form)))
            .collect();
        // Data that the save already has under the new name is kept, unless it is one of the inputs.
        let replaces_input = combine.inputs.iter().any(|(input, _)| input == name);
        let exists = !replaces_input
            && self
                .get(Role::Component, name)
                .is_some_and(|column| !column.is_empty());
        if exists || columns.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }

        let output = self.read_inputs(&columns, step, report)?.combine(combine);
        let (encoding, bytes) = form
            .write(&output.values)
            .map_err(|(_, cause)| Error::Decode {
                subject: Subject::new(Role::Component, name, None),
                cause,
            })?;
        self.insert(SavedColumn {
            version: self.input.version_of(name, *form, step),
            encoding: Cow::Owned(encoding),
            bytes: Cow::Owned(bytes),
            owners: Owners::from_iter(output.owners),
            untouched: output.untouched,
            added: output.added,
            removed: output.removed.into_iter().collect(),
            ..SavedColumn::without_rows(name, self.input.archive.index())
        });
        Ok(combine.inputs.iter().map(|(name, _)| &**name).collect())
    }

    /// `columns` has, by input, its column if the save has one, and the type to read that as.
    fn read_inputs(
        &self,
        columns: &[Option<(&SavedColumn<'_>, Form)>],
        step: usize,
        report: &mut Report,
    ) -> Result<Inputs, Error> {
        let mut inputs = Inputs::default();
        for (at, column) in columns.iter().enumerate() {
            let Some((column, form)) = *column else {
                continue;
            };
            let values = self.input.read_as(column, form, step, report)?;
            for (row, (object, value)) in column.owners.iter().zip(values).enumerate() {
                let of_object = inputs
                    .by_object
                    .entry(object)
                    .or_insert_with(|| ObjectInputs {
                        values: columns.iter().map(|_| None).collect(),
                        untouched: true,
                        added: true,
                    });
                of_object.values[at] = Some(value);
                of_object.untouched &= bit(&column.untouched, row);
                of_object.added &= bit(&column.added, row);
            }
            inputs.removed.extend(&column.removed);
        }
        Ok(inputs)
    }
}

impl Inputs {
    /// Calls the game's function for each object, in ascending order.
    fn combine(self, combine: &Combine) -> CombinedColumn {
        // An object that has lost an input and has no other counts as having lost the result.
        let mut output = CombinedColumn {
            removed: self.removed,
            ..CombinedColumn::default()
        };
        for (object, inputs) in self.by_object {
            let lost_an_input = output.removed.remove(&object);
            let Some(value) = (combine.make)(inputs.values) else {
                // If the player's changes led to no result, the level must not give the object one.
                if lost_an_input || !inputs.untouched && !inputs.added {
                    output.removed.insert(object);
                }
                continue;
            };
            // Losing an input is a change, whatever the marks of the other say.
            let row = output.owners.len();
            if inputs.untouched && !lost_an_input {
                set_bit(&mut output.untouched, row);
            }
            if inputs.added && !lost_an_input {
                set_bit(&mut output.added, row);
            }
            output.owners.push(object);
            output.values.push(value);
        }
        output
    }
}
