//! The least that any exact record has to do. Beside `clone`, that is the best speed-up which the machine allows.

use hecs::Entity;

use crate::cases::{Case, TOWN_WARM_UP, timed};
use crate::crowd::{Crowd, Variant};
use crate::town::{Style, Town};
use crate::workload::Workload;

/// Compares two equal arrays, each as long as a Crowd's values and handles.
pub(crate) fn crowd(entities: usize) -> Case {
    // 60 plain bytes, a handle, and a tenth of an inventory of 48 with the 44 that it owns.
    let (live, twin) = (
        vec![1_u8; entities * 772 / 10],
        vec![1_u8; entities * 772 / 10],
    );
    Case::new(move || {
        let (is_same, time) = timed(|| std::hint::black_box(&live) == &twin);
        assert!(is_same);
        (time, 0)
    })
}

/// Compares each value of a Town with its twin in one list for each type, and does nothing about a difference.
pub(crate) fn town(entities: usize) -> Case {
    let mut town = Town::with(entities, Style::Plain);
    (0..TOWN_WARM_UP).for_each(|_| town.step());
    let mut is_unchanged = town.twin();
    Case::new(move || {
        let (is_same, time) = timed(|| is_unchanged(town.world()));
        assert!(is_same);
        (time, 0)
    })
}

/// Reads each handle of an Expanse, which is the only way to see that none was replaced.
pub(crate) fn expanse(entities: usize) -> Case {
    let mut crowd = Crowd::new(entities, 100, Variant::Expanse);
    Case::new(move || {
        let handles = crowd.world.query_mut::<Entity>().into_iter();
        let (all, time) = timed(|| handles.fold(0, |all, entity| all | entity.to_bits().get()));
        assert_eq!(all >> 32, 1);
        (time, 0)
    })
}
