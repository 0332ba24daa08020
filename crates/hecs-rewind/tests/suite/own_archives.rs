use hecs::Entity;
use hecs_rewind::inspect::EntityAsBits;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Archive, Registry, RegistryBuilder, Rewind, Rule};
use serde::{Deserialize, Serialize};

use crate::common::*;

macro_rules! chart {
    ($name:ident, $mark:ident { $($fields:tt)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
        #[serde(default)]
        struct $mark { $($fields)* }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
        struct $name {
            title: String,
            marks: Vec<$mark>,
            #[rkyv(with = EntityAsBits)]
            owner: Entity,
        }
    };
}

chart!(Chart, Mark { x: u32, y: u32 });
chart!(Renamed, RenamedMark { x: u32, y: u32 });
chart!(Swapped, SwappedMark { y: u32, x: u32 });
chart!(Signed, SignedMark { x: i32, y: u32 });

macro_rules! registry {
    ($chart:ty) => {
        Registry::builder().component_with("chart", Rule::<$chart>::archived())
    };
}

fn save() -> Vec<u8> {
    let mut game = Game::with(registry!(Chart));
    let owner = game.spawn(None, "Pirate", ());
    for (x, title) in [(1, "A title too long to be stored inline"), (5, "Short")] {
        game.spawn(
            None,
            "Chart",
            (Chart {
                title: title.into(),
                marks: vec![Mark { x, y: 2 }; 3],
                owner,
            },),
        );
    }
    game.save()
}

#[test]
fn a_component_is_read_in_place_with_its_heap_data() {
    let bytes = save();
    let archive = Archive::open(&bytes).unwrap();
    let chart = |text| {
        archive
            .find(&path(text))
            .unwrap()
            .archived::<Renamed>("chart")
            .unwrap()
    };
    let (first, second) = (chart("/0.Chart").unwrap(), chart("/1.Chart").unwrap());
    assert!(
        first.title.starts_with("A title") && bytes.as_ptr_range().contains(&first.title.as_ptr())
    );
    assert_eq!(
        (second.marks[2].x.to_native(), chart("/0.Pirate").is_none()),
        (5, true)
    );
    assert_eq!(
        second.owner,
        archive
            .find(&path("/0.Pirate"))
            .unwrap()
            .entity()
            .to_bits()
            .get()
    );
    assert!(
        archive
            .find(&path("/0.Chart"))
            .unwrap()
            .archived::<Swapped>("chart")
            .is_err()
    );

    let mut later = Game::with(registry!(Renamed));
    assert_eq!(later.load(&bytes).unknown, []);
    assert_eq!(
        later.of::<Renamed>("/1.Chart").map(|chart| chart.owner),
        later.find("/0.Pirate")
    );
}

#[test]
fn a_changed_layout_is_refused_by_name_until_it_has_a_new_version() {
    for builder in [registry!(Swapped), registry!(Signed)] {
        let error = Game::with(builder)
            .try_load(&save())
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("the layout of component `chart` has changed"),
            "{error}"
        );
    }
    let mut later = Game::with(registry!(Swapped).versions(
        Item::Component("chart"),
        Versions::<Swapped>::first().then(|same| same),
    ));
    later.load(&save());
    assert_eq!(
        later.of::<Swapped>("/1.Chart").unwrap().marks[0],
        SwappedMark { x: 5, y: 2 }
    );
}

#[test]
fn a_garbled_archive_is_an_error() {
    let bytes = crate::damaged_files::forge(&save(), |name, content| {
        if name.starts_with("rkyv/") {
            content[16..].fill(0x7f);
        }
    });
    assert!(
        Archive::open(&bytes)
            .unwrap()
            .find(&path("/0.Chart"))
            .unwrap()
            .archived::<Chart>("chart")
            .is_err()
    );
}

#[test]
fn a_part_whose_layout_cannot_be_seen_is_refused() {
    #[derive(Clone, Serialize, Deserialize, rkyv::Archive, rkyv::Serialize)]
    struct Hidden(u8);
    #[derive(Clone, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
    struct Outer(Vec<Hidden>);
    let builder: RegistryBuilder = registry!(Outer);
    assert!(
        builder
            .build()
            .unwrap_err()
            .to_string()
            .contains("Hidden` within it cannot be seen")
    );
}
