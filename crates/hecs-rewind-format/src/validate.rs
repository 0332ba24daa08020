//! The rules that tie the parts of an index together. Once they hold, every number in it is a valid position.

use crate::error::ensure;
use crate::index::{ArchivedColumn, ArchivedIndex, ArchivedSegment, Kind, NO_PATH, Role};
use crate::{FormatError, LONGEST_NAME, Limits};

type Checked = Result<(), FormatError>;

/// How many of its world's ids an index lists.
#[derive(Clone, Copy)]
pub(crate) enum Ids {
    All,
    Some,
}

pub(crate) fn index(index: &ArchivedIndex, limits: &Limits, ids: Ids) -> Checked {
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
    handles(index, ids)?;
    paths(index)?;
    labels(index, limits)?;
    spawn_metadata(index)?;
    tables(index)?;
    index
        .columns
        .iter()
        .try_for_each(|entry| column(entry, objects))
}

/// hecs allocates up to the highest id that it is given, and misbehaves on an id that is neither live nor free.
pub(crate) fn each_id_once(mut ids: impl Iterator<Item = u32>, count: usize) -> Checked {
    let mut seen = vec![false; count];
    ids.try_for_each(|id| {
        match seen
            .get_mut(id as usize)
            .map(|seen| std::mem::replace(seen, true))
        {
            Some(false) => Ok(()),
            Some(true) => Err(FormatError::invalid(format!(
                "entity id {id} is used twice"
            ))),
            None => Err(FormatError::invalid(format!(
                "entity id {id} is out of range in a world of {count} ids"
            ))),
        }
    })
}

fn handles(index: &ArchivedIndex, listed: Ids) -> Checked {
    let objects = index.ids.iter().map(|id| id.to_native());
    let others = index
        .free
        .iter()
        .chain(index.unsaved.iter())
        .map(|handle| handle.to_native());
    match listed {
        Ids::All => {
            let count = index.ids.len() + index.free.len() + index.unsaved.len();
            each_id_once(objects.chain(others.clone().map(|it| it as u32)), count)?;
        }
        Ids::Some => {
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
    let all_counted =
        others.all(|handle| handle >> 32 != 0) && index.generations.iter().all(|count| *count != 0);
    ensure(all_counted, "an entity has generation 0")
}

fn paths(index: &ArchivedIndex) -> Checked {
    let (labels, paths) = (index.labels.len(), index.paths.len());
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
        .filter(|path| *path != NO_PATH);
    let mut used = destroyed
        .chain(outsiders)
        .chain(index.instances.iter().map(|instance| instance.path));
    ensure(
        used.all(|path| (path.to_native() as usize) < paths),
        "it refers to a path that it lacks",
    )?;
    let counted = index.counters.iter().all(|counter| {
        (counter.object.to_native() as usize) < index.ids.len()
            && (counter.label.to_native() as usize) < labels
    });
    ensure(counted, "a sibling counter is malformed")
}

fn labels(index: &ArchivedIndex, limits: &Limits) -> Checked {
    let lens: Vec<usize> = index.labels.iter().map(|label| label.text.len()).collect();
    let segments = index
        .segments
        .iter()
        .chain(index.paths.iter())
        .map(|segment| segment.label);
    let uses = segments.chain(index.counters.iter().map(|counter| counter.label));
    limits.check_labels(&lens, uses.map(|label| label.to_native()))
}

fn spawn_metadata(index: &ArchivedIndex) -> Checked {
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
    let ascending = index.origins.is_sorted_by(|a, b| a.object < b.object);
    ensure(in_range && ascending, "its spawn metadata is malformed")
}

fn tables(index: &ArchivedIndex) -> Checked {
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

fn column(column: &ArchivedColumn, objects: usize) -> Checked {
    if column.name.len() > LONGEST_NAME {
        return Err(FormatError::invalid(format!(
            "a column's name is longer than {LONGEST_NAME} bytes"
        )));
    }
    let (mut end, mut rows) = (0, 0);
    let mut sound = column
        .removed
        .iter()
        .all(|object| (object.to_native() as usize) < objects);
    for run in column.objects.iter() {
        let (start, len) = (
            u64::from(run.start.to_native()),
            u64::from(run.len.to_native()),
        );
        sound &= start >= end;
        end = start + len;
        rows += len;
    }
    sound &= end <= objects as u64;
    sound &= match column.role.to_native() {
        Role::Component => rows == u64::from(column.rows.to_native()),
        Role::Resource | Role::Provider => rows == 0 && column.rows == 1,
        Role::Prefab => rows == 0,
    };
    if sound {
        Ok(())
    } else {
        Err(FormatError::invalid(format!(
            "the rows of `{}` fit no objects",
            column.name
        )))
    }
}
