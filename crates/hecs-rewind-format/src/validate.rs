//! The rules that tie the lists of an index together. Once they hold, every number in it is a valid position, so other
//! modules index with those numbers and do not check again.
//!
//! It reads the types of `index`, after rkyv has checked their structure. It runs none of the game's code and does no
//! I/O.

use crate::error::ensure;
use crate::index::{ArchivedColumn, ArchivedIndex, ArchivedSegment, Kind, NO_PATH, Role};
use crate::{FormatError, LONGEST_NAME, Limits};

/// Which of its world's ids an index must list.
#[derive(Clone, Copy)]
pub(crate) enum ListedIds {
    /// Every id from 0 up, each once: as an object, in the freelist or as an unsaved entity.
    WholeWorld,
    /// Only those of its own objects, as in a part of a run. They may have any values.
    OwnObjects,
}

/// Checks every rule, and reports the first that is broken.
pub(crate) fn check_index(
    index: &ArchivedIndex,
    limits: &Limits,
    listed: ListedIds,
) -> Result<(), FormatError> {
    let objects = index.ids.len();
    ensure(
        index.kinds.len() == objects && index.segments.len() == objects,
        "its object lists differ in length",
    )?;
    ensure(
        index.generations.is_empty() || index.generations.len() == objects,
        "its object lists differ in length",
    )?;
    ensure(
        index
            .kinds
            .iter()
            .filter(|kind| **kind == Kind::Root)
            .count()
            <= 1,
        "it has two scene roots",
    )?;
    check_handles(index, listed)?;
    check_paths(index)?;
    // This relies on `check_paths`, which has shown that each label that is used exists.
    check_labels(index, limits)?;
    check_spawn_metadata(index)?;
    check_tables(index)?;
    for column in index.columns.iter() {
        check_column(column, objects)?;
    }
    Ok(())
}

/// Checks that the ids are all different and below `count`. If there are `count` of them, none is then missing.
///
/// hecs allocates up to the highest id that it is given, and misbehaves on an id that is neither live nor free.
pub(crate) fn each_id_once(
    mut ids: impl Iterator<Item = u32>,
    count: usize,
) -> Result<(), FormatError> {
    let mut seen = vec![false; count];
    ids.try_for_each(|id| {
        let Some(was_seen) = seen.get_mut(id as usize) else {
            return Err(FormatError::invalid(format!(
                "entity id {id} is out of range in a world of {count} ids"
            )));
        };
        if std::mem::replace(was_seen, true) {
            return Err(FormatError::invalid(format!(
                "entity id {id} is used twice"
            )));
        }
        Ok(())
    })
}

/// Checks that no id is used twice, and that no generation is 0, which hecs never gives out.
fn check_handles(index: &ArchivedIndex, listed: ListedIds) -> Result<(), FormatError> {
    let objects = index.ids.iter().map(|id| id.to_native());
    let others = index
        .free
        .iter()
        .chain(index.unsaved.iter())
        .map(|handle| handle.to_native());
    match listed {
        ListedIds::WholeWorld => {
            let count = index.ids.len() + index.free.len() + index.unsaved.len();
            each_id_once(
                objects.chain(others.clone().map(|handle| handle as u32)),
                count,
            )?;
        }
        ListedIds::OwnObjects => {
            // These ids have no upper bound, so they are sorted instead of being used as positions.
            let mut ids: Vec<u32> = objects.collect();
            ids.sort_unstable();
            ensure(ids.is_sorted_by(|a, b| a < b), "an entity id is used twice")?;
        }
    }
    let mut others = others.chain(
        index
            .outsiders
            .iter()
            .map(|outsider| outsider.handle.to_native()),
    );
    let are_nonzero = others.all(|handle| handle >> 32 != 0)
        && index.generations.iter().all(|generation| *generation != 0);
    ensure(are_nonzero, "an entity has generation 0")
}

/// Checks each segment and sibling counter, and each number that stands for a path.
fn check_paths(index: &ArchivedIndex) -> Result<(), FormatError> {
    let labels = index.labels.len();
    let paths = index.paths.len();
    // A parent must come before its child in `paths`, which rules out a cycle.
    let is_sound = |segment: &ArchivedSegment, before: usize| {
        let parent = segment.parent.to_native();
        ((segment.label.to_native() as usize) < labels)
            & ((parent == NO_PATH) | ((parent as usize) < before))
    };
    ensure(
        index
            .paths
            .iter()
            .enumerate()
            .all(|(at, segment)| is_sound(segment, at)),
        "a path is malformed",
    )?;
    ensure(
        index
            .segments
            .iter()
            .all(|segment| is_sound(segment, paths)),
        "an object's path is malformed",
    )?;
    let destroyed = index.destroyed.iter().map(|destroyed| destroyed.path);
    let outsiders = index
        .outsiders
        .iter()
        .map(|outsider| outsider.path)
        // Only an outsider may have no path.
        .filter(|path| *path != NO_PATH);
    let mut used = destroyed
        .chain(outsiders)
        .chain(index.instances.iter().map(|instance| instance.path));
    ensure(
        used.all(|path| (path.to_native() as usize) < paths),
        "it refers to a path that it lacks",
    )?;
    let are_counters_sound = index.counters.iter().all(|counter| {
        (counter.object.to_native() as usize) < index.ids.len()
            && (counter.label.to_native() as usize) < labels
    });
    ensure(are_counters_sound, "a sibling counter is malformed")
}

/// Checks the total length of the labels, each counted as often as it is used.
fn check_labels(index: &ArchivedIndex, limits: &Limits) -> Result<(), FormatError> {
    let lens: Vec<usize> = index.labels.iter().map(|label| label.text.len()).collect();
    let segments = index
        .segments
        .iter()
        .chain(index.paths.iter())
        .map(|segment| segment.label);
    let uses = segments.chain(index.counters.iter().map(|counter| counter.label));
    limits.check_labels(&lens, uses.map(|label| label.to_native()))
}

/// Checks that each prefab's column has one row for each of its instances, and that the origins are in order.
fn check_spawn_metadata(index: &ArchivedIndex) -> Result<(), FormatError> {
    let mut uses = vec![0; index.columns.len()];
    for instance in index.instances.iter() {
        let column = instance.column.to_native() as usize;
        let is_prefab = index
            .columns
            .get(column)
            .is_some_and(|column| column.role == Role::Prefab);
        ensure(is_prefab, "an instance names no prefab")?;
        uses[column] += 1;
    }
    let mut prefabs = index
        .columns
        .iter()
        .zip(uses)
        .filter(|(column, _)| column.role == Role::Prefab);
    ensure(
        prefabs.all(|(column, uses)| column.rows == uses),
        "a prefab's parameters do not match its instances",
    )?;
    let in_range = index.origins.iter().all(|origin| {
        (origin.object.to_native() as usize) < index.ids.len()
            && (origin.instance.to_native() as usize) < index.instances.len()
    });
    // Readers find an object's origin by binary search.
    let ascending = index.origins.is_sorted_by(|a, b| a.object < b.object);
    ensure(in_range && ascending, "its spawn metadata is malformed")
}

/// Checks that the tables hold all objects between them, and list only components.
fn check_tables(index: &ArchivedIndex) -> Result<(), FormatError> {
    let rows: u64 = index
        .tables
        .iter()
        .map(|table| u64::from(table.len.to_native()))
        .sum();
    ensure(
        rows == index.ids.len() as u64,
        "its tables do not add up to its objects",
    )?;
    let mut columns = index.tables.iter().flat_map(|table| table.columns.iter());
    let is_component = |at: usize| {
        index
            .columns
            .get(at)
            .is_some_and(|column| column.role == Role::Component)
    };
    ensure(
        columns.all(|column| is_component(column.to_native() as usize)),
        "a table names no component",
    )
}

/// Checks a column's name, and that its rows fit its role and the index's number of `objects`.
fn check_column(column: &ArchivedColumn, objects: usize) -> Result<(), FormatError> {
    if column.name.len() > LONGEST_NAME {
        return Err(FormatError::invalid(format!(
            "a column's name is longer than {LONGEST_NAME} bytes"
        )));
    }
    let mut is_sound = column
        .removed
        .iter()
        .all(|object| (object.to_native() as usize) < objects);
    // The ranges must ascend without overlap, so only the last one's end has to be compared with `objects`.
    let mut end = 0;
    let mut rows = 0;
    for range in column.objects.iter() {
        let start = u64::from(range.start.to_native());
        let len = u64::from(range.len.to_native());
        is_sound &= start >= end;
        end = start + len;
        rows += len;
    }
    is_sound &= end <= objects as u64;
    // Only a component's rows belong to objects. A prefab's count has been checked against its instances.
    is_sound &= match column.role.to_native() {
        Role::Component => rows == u64::from(column.rows.to_native()),
        Role::Resource | Role::Provider => rows == 0 && column.rows == 1,
        Role::Prefab => rows == 0,
    };
    if is_sound {
        Ok(())
    } else {
        Err(FormatError::invalid(format!(
            "the rows of `{}` fit no objects",
            column.name
        )))
    }
}
