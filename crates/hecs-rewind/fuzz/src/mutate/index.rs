//! Changes an index field by field, mostly within its rules, so that the load behind them is reached.

use fastrand::Rng;
use hecs_rewind_format::index::*;
use hecs_rewind_format::values::Shape;

use super::{Error, Sections, aligned, bytes, list, number, shapes, text};

pub fn change(sections: &mut Sections, random: &mut Rng) -> Option<()> {
    let at = sections.iter().position(|(name, _)| name == SECTION)?;
    let mut index = rkyv::from_bytes::<Index, Error>(&aligned(&sections[at].1)).ok()?;
    match random.u8(..8) {
        0..2 => object(&mut index, random),
        2..5 => lists(&mut index, random),
        _ => column(&mut index, sections, random),
    };
    sections[at].1 = rkyv::to_bytes::<Error>(&index).ok()?.to_vec();
    Some(())
}

fn segment(segment: &mut Segment, paths: usize, labels: usize, random: &mut Rng) {
    match random.u8(..4) {
        0 => segment.parent = NO_PATH,
        1 => segment.parent = number(paths, random),
        2 => segment.label = number(labels, random),
        _ => segment.number = number(3, random),
    }
}

fn object(index: &mut Index, random: &mut Rng) -> Option<()> {
    let len = index.ids.len();
    let (at, other) = (random.choice(0..len)?, random.choice(0..len)?);
    let next_id = (len + index.free.len() + index.unsaved.len()) as u32;
    let handle = u64::from(number(3, random).max(1)) << 32 | u64::from(next_id);
    index.generations.resize(len, 1);
    match random.u8(..11) {
        0 => index.ids.swap(at, other),
        1 => index.generations[at] = number(4, random),
        2 => {
            *index.kinds.get_mut(at)? =
                random.choice([Kind::Anonymous, Kind::Spawned, Kind::Placed])?
        }
        3 => (index.kinds.len() == len).then(|| index.kinds.swap(at, other))?,
        4 => *index.segments.get_mut(at)? = *index.segments.get(other)?,
        5 => index.free.insert(random.usize(..=index.free.len()), handle),
        6 => index.unsaved.push(handle),
        7 => {
            index.ids.push(next_id);
            index.generations.push(1);
            index.kinds.push(*index.kinds.get(at)?);
            index.segments.push(*index.segments.get(at)?);
            index.tables.push(Table {
                len: 1,
                ..Table::default()
            });
        }
        _ => segment(
            index.segments.get_mut(at)?,
            index.paths.len(),
            index.labels.len(),
            random,
        ),
    }
    Some(())
}

fn lists(index: &mut Index, random: &mut Rng) -> Option<()> {
    let (objects, paths, labels) = (index.ids.len(), index.paths.len(), index.labels.len());
    let (object, path, label) = (
        number(objects, random),
        number(paths, random),
        number(labels, random),
    );
    let (column, instance) = (
        number(index.columns.len(), random),
        number(index.instances.len(), random),
    );
    let handle = u64::from(number(3, random).max(1)) << 32 | u64::from(number(objects + 4, random));
    match random.u8(..11) {
        0 => list(
            &mut index.labels,
            Label {
                text: String::new(),
                generated: false,
            },
            random,
            |it, random| {
                it.generated = random.bool();
                text(&mut it.text, random);
            },
        ),
        1 => list(
            &mut index.paths,
            Segment {
                parent: path,
                label,
                number: 0,
            },
            random,
            |it, random| {
                segment(it, paths, labels, random);
            },
        ),
        2 => list(
            &mut index.destroyed,
            Destroyed {
                path,
                key: None,
                prefab: None,
            },
            random,
            |it, random| match random.u8(..3) {
                0 => it.path = path,
                1 => text(it.key.get_or_insert_default(), random),
                _ => text(it.prefab.get_or_insert_default(), random),
            },
        ),
        3 => list(
            &mut index.outsiders,
            Outsider { handle, path },
            random,
            |it, random| {
                if random.bool() {
                    it.handle = handle
                } else {
                    it.path = path
                }
            },
        ),
        4 => list(
            &mut index.counters,
            Counter {
                object,
                label,
                next: 0,
            },
            random,
            |it, random| {
                it.next = number(3, random);
            },
        ),
        5 => list(
            &mut index.instances,
            Instance { column, path },
            random,
            |it, _| it.path = path,
        ),
        6 => {
            list(
                &mut index.origins,
                Origin { object, instance },
                random,
                |it, _| it.instance = instance,
            );
            index.origins.sort_by_key(|origin| origin.object);
        }
        7 => list(&mut index.updates, 0, random, |it, random| {
            *it = random.u64(..)
        }),
        8 => {
            let (from, to) = (
                random.choice(0..index.tables.len())?,
                random.choice(0..index.tables.len())?,
            );
            let moved = random.u32(..=index.tables[from].len);
            index.tables[from].len -= moved;
            index.tables[to].len = index.tables[to].len.wrapping_add(moved);
        }
        _ => list(
            &mut index.tables,
            Table::default(),
            random,
            |it, random| match random.u8(..4) {
                0 => it.undeclared = number(3, random),
                1 => list(&mut it.columns, column, random, |it, _| *it = column),
                _ => list(&mut it.unsaved, String::new(), random, text),
            },
        ),
    }
    Some(())
}

fn column(index: &mut Index, sections: &mut Sections, random: &mut Rng) -> Option<()> {
    let (objects, count) = (index.ids.len(), index.columns.len());
    let (at, other) = (
        random.choice(0..count)?,
        index.columns[random.choice(0..count)?].clone(),
    );
    let find = |column: &Column| {
        sections
            .iter()
            .position(|(name, _)| *name == column.role.section(&column.name))
    };
    let (section, theirs, column) = (
        find(&index.columns[at])?,
        find(&other)?,
        &mut index.columns[at],
    );
    match random.u8(..14) {
        0 => bytes(&mut column.untouched, random),
        1 => bytes(&mut column.added, random),
        2 => list(&mut column.removed, 0, random, |it, random| {
            *it = number(objects, random)
        }),
        3 => (column.version, column.fingerprint) = (number(4, random), other.fingerprint),
        4 => {
            text(&mut column.name, random);
            sections[section].0 = column.role.section(&column.name);
        }
        5 => {
            column.role = random.choice(Role::ALL)?;
            sections[section].0 = column.role.section(&column.name);
        }
        6 => {
            *column = Column {
                role: column.role,
                name: column.name.clone(),
                ..other
            };
            sections[section].1 = sections[theirs].1.clone();
        }
        7..10 if column.role == Role::Component && column.rows < 1000 => {
            // The same values, on other objects.
            let mut owners: Vec<u32> = (0..objects as u32).collect();
            random.shuffle(&mut owners);
            owners.truncate(column.rows as usize);
            owners.sort_unstable();
            column.objects = owners
                .into_iter()
                .map(|start| ObjectRange { start, len: 1 })
                .collect();
        }
        10..12
            if column.role == Role::Component
                && sections[section].1.len() as u32 == column.rows =>
        {
            // A marker, or any value of one byte, on one more object.
            column.objects.push(ObjectRange {
                start: number(objects, random),
                len: 1,
            });
            column.objects.sort_by_key(|run| run.start);
            if column.rows == 0 {
                column.encoding = Encoding::Shaped(shapes::of(vec![vec![Shape::Unit]]));
            }
            column.rows += 1;
            sections[section].1.push(0);
        }
        _ => shapes::change(&mut column.encoding, random),
    }
    Some(())
}
