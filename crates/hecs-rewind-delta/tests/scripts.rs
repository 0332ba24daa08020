//! A script gives back what was written, loose or packed.

use hecs_rewind_delta::{Script, ScriptPacker, ScriptReader, ScriptWriter};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// What one place holds.
#[derive(Clone, Debug)]
enum Place {
    Word(u32, u32),
    Data(Vec<u8>),
    Level(Items),
}

type Items = std::collections::BTreeMap<u32, Vec<Place>>;
type Sections = Vec<(u64, Items)>;

fn items(place: impl Strategy<Value = Place> + 'static) -> impl Strategy<Value = Items> {
    let number = prop_oneof![4 => 0..4_u32, 1 => 8190..8200_u32, 1 => any::<u32>()];
    btree_map(
        number,
        prop_oneof![4 => vec(place.boxed(), 0..4), 1 => vec(word(), 0..40)],
        0..4,
    )
}

fn word() -> impl Strategy<Value = Place> {
    let value = || {
        prop_oneof![
            0..3_u32,
            any::<u32>(),
            (0..9_u8).prop_map(|it| f32::from(it).to_bits())
        ]
    };
    (value(), value()).prop_map(|(old, new)| Place::Word(old, new))
}

fn sections() -> impl Strategy<Value = Sections> {
    let leaf = prop_oneof![3 => word(), 1 => vec(0..3_u8, 0..9).prop_map(Place::Data)];
    let place = leaf.prop_recursive(2, 8, 2, |place| items(place).prop_map(Place::Level));
    vec(
        (prop_oneof![3 => 0..3_u64, 1 => any::<u64>()], items(place)),
        0..3,
    )
}

fn has_change(place: &Place) -> bool {
    match place {
        Place::Word(old, new) => old != new,
        Place::Data(data) => !data.is_empty(),
        Place::Level(items) => items.values().flatten().any(has_change),
    }
}

fn write(items: &Items, writer: &mut ScriptWriter) {
    for (&number, places) in items {
        writer.item(number);
        for place in places {
            match place {
                Place::Word(old, new) => writer.word(*old, *new),
                Place::Data(data) => writer.data(data),
                Place::Level(items) => {
                    writer.open();
                    write(items, writer);
                    writer.close();
                }
            }
        }
    }
}

fn check(items: &Items, reader: &mut ScriptReader<'_>) {
    for (&number, places) in items
        .iter()
        .filter(|(_, places)| places.iter().any(has_change))
    {
        assert_eq!(reader.next_item(), Some(number));
        for place in places {
            match place {
                Place::Word(old, new) => assert_eq!(reader.word(*old), *new),
                Place::Data(data) => assert_eq!(reader.data().unwrap_or_default(), data),
                Place::Level(items) => match reader.open() {
                    Some(level) => {
                        check(items, reader);
                        reader.close(level);
                    }
                    None => assert!(!has_change(place)),
                },
            }
        }
    }
    assert_eq!(reader.next_item(), None);
}

/// Writes and reads a script, and returns it with the values of its words.
fn round_trip(sections: &Sections, writer: &mut ScriptWriter) -> (Script, Vec<u32>) {
    for (key, items) in sections {
        writer.section(*key);
        write(items, writer);
    }
    let script = writer.finish();
    let mut reader = script.reader();
    reader.note_values();
    for (key, items) in sections
        .iter()
        .filter(|(_, items)| items.values().flatten().any(has_change))
    {
        assert_eq!(reader.next_section(), Some(*key));
        check(items, &mut reader);
    }
    assert_eq!(reader.next_section(), None);
    let values = reader.into_values();
    let mut shared_out = 0;
    script.shares(|_, bytes| shared_out += bytes);
    assert_eq!(shared_out, script.heap_bytes());
    (script, values)
}

/// Packs and unpacks the steps, and gives their packed size.
fn pack(steps: impl Iterator<Item = Sections>) -> usize {
    let (mut writer, mut packer, mut scripts) =
        (ScriptWriter::default(), ScriptPacker::default(), Vec::new());
    for sections in steps {
        let (script, values) = round_trip(&sections, &mut writer);
        packer.push(&script, &values);
        scripts.push(script);
    }
    let packed = packer.finish(|_| 0);
    assert_eq!(packed.unpack().collect::<Vec<_>>(), scripts);
    packed.heap_bytes()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_scripts_come_back(kinds in vec(sections(), 1..5), order in vec(0..4_usize, 0..20)) {
        pack(order.into_iter().map(|at| kinds[at % kinds.len()].clone()));
    }
}

#[test]
fn a_timer_that_wraps_costs_a_few_bits_a_step() {
    let mut timer = 0.0_f32;
    let steps = (0..1000).map(|_| {
        let old = timer;
        timer = (timer + 1.0 / 60.0) % 1.3;
        vec![(
            0,
            Items::from([(0, vec![Place::Word(old.to_bits(), timer.to_bits())])]),
        )]
    });
    let bytes = pack(steps);
    assert!(bytes < 1000 * 4 / 8, "{bytes}");
}

#[test]
fn the_bytes_of_a_script_do_not_depend_on_the_platform() {
    let mut writer = ScriptWriter::default();
    writer.section(2);
    writer.item(1);
    writer.word(0, 0x0403_0201);
    writer.data(b"ab");
    let bytes = [
        0x16, 0, 0, 0, 8, 0, 3, 0, 1, 2, 3, 4, 0x0a, 0, 0, 0, 0x13, 0, 0, 0, b'a', b'b',
    ];
    assert_eq!(writer.finish().as_bytes(), bytes);
}
