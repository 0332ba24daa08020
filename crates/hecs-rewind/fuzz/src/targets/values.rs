//! Shapes and values: read as each type, as generic values, as opaque rows, in place, and by the tool.

use std::fmt::Debug;
use std::sync::LazyLock;

use hecs_rewind::hecs::{Entity, World};
use hecs_rewind::{Archive, Limits, Registry, Rule, Savable};
use hecs_rewind_format::values::{self, Decoder, StoredRows};

use crate::forms::*;
use crate::tally::reached;

static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    fn save<T: Send + Sync + 'static>(rule: Rule<T>, values: Vec<T>) -> Vec<u8> {
        let mut world: World = values.into_iter().map(|value| (value,)).collect();
        let save = Registry::builder()
            .component_with("it", rule)
            .build()
            .unwrap()
            .save(&mut world)
            .unwrap();
        without_empty_columns(&crate::game::finish(save))
    }
    let first = World::new().spawn(());
    vec![
        save(Rule::serde(), trees(first)),
        save(Rule::serde(), numbers()),
        save(Rule::serde(), chains()),
        save(Rule::serde(), tagged()),
        save(Rule::serde(), untagged()),
        save(Rule::new(), vec![Position { x: 1.0, y: 2 }; 2]),
        save(
            Rule::archived(),
            vec![chart(first), chart(Entity::DANGLING)],
        ),
    ]
});

/// The library's own columns would take most of the mutations.
fn without_empty_columns(save: &[u8]) -> Vec<u8> {
    use hecs_rewind_format::{container::Writer, index};
    let archive = hecs_rewind_format::Archive::open(save, &Limits::default()).unwrap();
    let mut index =
        rkyv::deserialize::<index::Index, rkyv::rancor::Error>(archive.index()).unwrap();
    index.columns.retain(|column| column.rows > 0);
    index
        .tables
        .iter_mut()
        .for_each(|table| table.columns.clear());
    let mut writer = Writer::new(archive.container().metadata(), 0);
    for (name, section) in archive
        .container()
        .sections()
        .filter(|(name, _)| name.ends_with("/it"))
    {
        writer.section(name, |out| out.extend_from_slice(section.bytes()));
    }
    index.write(&mut writer).unwrap();
    writer.finish()
}

pub fn seeds() -> Vec<Vec<u8>> {
    SEEDS.clone()
}

pub fn check(input: &[u8]) {
    let Ok(archive) = Archive::open(input) else {
        return;
    };
    reached("opened");
    drop(archive.header().details::<Vec<Tagged>>());
    for object in archive.objects() {
        drop(format!(
            "{:?}",
            (
                object.get::<Position>("it"),
                object.archived::<Chart>("it"),
                object.prefab()
            )
        ));
        assert!(archive.find(&object.path()).is_some());
    }
    archive
        .columns()
        .flat_map(|column| column.values())
        .for_each(drop);
    crate::tool::run(input, &SEEDS[0]);

    let archive = hecs_rewind_format::Archive::open(input, &Limits::default()).unwrap();
    let mut fits = false;
    for stored in (0..archive.index().columns.len()).map(|at| archive.column(at).stored()) {
        let readers = [
            typed::<Tree>,
            typed::<Numbers>,
            typed::<Chain>,
            typed::<Tagged>,
            typed::<Untagged>,
            typed::<Position>,
            typed::<Chart>,
        ];
        fits |= readers.iter().filter(|read| read(stored)).count() > 0;
        untyped(stored);
    }
    if fits {
        reached("read as a type");
    }
}

/// What was read must come back the same from a save of its own.
fn typed<T: Savable + Debug>(stored: StoredRows<'_>) -> bool {
    let mut decoder = stored.decoder();
    let read: Result<Vec<T>, _> = (0..stored.rows).map(|_| decoder.row()).collect();
    let Ok(read) = read.inspect_err(|error| drop(error.to_string())) else {
        return false;
    };
    let mut bytes = Vec::new();
    let encoding = values::encode(&mut bytes, u32::MAX, |encoder| {
        read.iter().try_for_each(|it| encoder.row(it, []))
    })
    .unwrap();
    let mut decoder = Decoder::new(&encoding, &bytes, |_| None);
    let again: Vec<T> = read.iter().map(|_| decoder.row().unwrap()).collect();
    decoder.finish().unwrap();
    assert_eq!(format!("{again:?}"), format!("{read:?}"));
    !read.is_empty()
}

/// A row that can be carried has a generic value, and the same one once it is written again.
fn untyped(stored: StoredRows<'_>) {
    let (mut opaque, mut generic) = (stored.decoder(), stored.decoder());
    for _ in 0..stored.rows {
        let Ok((row, references)) = opaque.opaque_row() else {
            return;
        };
        let value = match generic.value(&|_| None) {
            Ok(value) => value,
            // A shared value lies in the shapes, so carrying a row never reads it.
            Err(_) if has_shared_values(stored) => return,
            Err(error) => panic!("a row that can be carried cannot be read: {error}"),
        };
        let mut bytes = Vec::new();
        row.write(
            &mut bytes,
            references.iter().map(|_| 300),
            stored.encoding.is_raw(),
        );
        let mut decoder = Decoder::new(stored.encoding, &bytes, |_| None);
        assert_eq!(
            decoder.value(&|_| None).unwrap().to_string(),
            value.to_string()
        );
        decoder.finish().unwrap();
    }
}

fn has_shared_values(stored: StoredRows<'_>) -> bool {
    let places = crate::mutate::shapes::places_of(stored.encoding.shapes());
    let mut shapes = places.iter().flatten();
    shapes.any(|shape| matches!(shape, values::Shape::Shared(..)))
}
