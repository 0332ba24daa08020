//! Cases that are compared with something else than `clone`, or are not the library's.

use hecs_rewind_delta::Kernel;

use crate::cases::{Case, record};
use crate::crowd::{Crowd, Variant};
use crate::limits;
use crate::listing::{EXPANSE, Setting};
use crate::revival::{Sprites, coins};
use crate::saves::save;
use crate::time_travel;
use crate::town::Town;

/// Two cases to time in turn.
pub struct Pair {
    /// Its name in the output.
    pub name: &'static str,
    /// How many samples give a steady figure.
    pub samples: usize,
    /// Prepares the case, and what it is compared with.
    pub prepare: fn() -> [Case; 2],
}

const CROWD: usize = 100_000;
const LARGE_CROWD: usize = 1_000_000;

fn crowd(entities: usize, percent_moving: usize) -> Crowd {
    Crowd::new(entities, percent_moving, Variant::Plain)
}

fn two_threads_and_one(case: fn() -> Case) -> [Case; 2] {
    [case().on_threads(2), case()]
}

/// Half of the coins come back, in one world and in another ten times as large.
fn one_and_ten_times(sprites: Sprites) -> [Case; 2] {
    [10_000, 100_000].map(|revived| coins(2 * revived as u32, revived, sprites))
}

fn beside_clone(limit: Case, setting: Setting) -> [Case; 2] {
    [limit, setting.baseline(CROWD).expect("the setting has one")]
}

/// Every pair.
pub fn all() -> Vec<Pair> {
    let pair = |name, samples, prepare| Pair {
        name,
        samples,
        prepare,
    };
    vec![
        pair("threads/record/100", 40, || {
            two_threads_and_one(|| record(crowd(LARGE_CROWD, 100), Kernel::best()))
        }),
        pair("threads/save/encode", 12, || {
            two_threads_and_one(|| save(LARGE_CROWD, true, false))
        }),
        pair("threads/town/500", 900, || {
            two_threads_and_one(|| record(Town::new(500), Kernel::best()))
        }),
        pair("revive/one", 300, || {
            [0, 1].map(|taken| coins(20_000, taken, Sprites::Supplied))
        }),
        pair("revive/many", 15, || one_and_ten_times(Sprites::None)),
        pair("revive/many/supplied", 15, || {
            one_and_ten_times(Sprites::Supplied)
        }),
        pair("revive/many/prefabs", 7, || {
            one_and_ten_times(Sprites::FromPrefab)
        }),
        pair("history/stall", 100, || {
            [false, true].map(time_travel::stall)
        }),
        pair("history/encode", 5, || {
            [false, true].map(|it| time_travel::file(it, false))
        }),
        pair("history/load", 5, || {
            [false, true].map(|it| time_travel::file(it, true))
        }),
        pair("look/as-many-move", 100, || {
            [time_travel::look(10_000, 10), time_travel::look(CROWD, 1)]
        }),
        pair("look/more-move", 100, || {
            [time_travel::look(10_000, 10), time_travel::look(CROWD, 10)]
        }),
        pair("limit/crowd", 200, || {
            beside_clone(limits::crowd(CROWD), Setting::Crowd)
        }),
        pair("limit/town/500", 300, || {
            beside_clone(limits::town(500), Setting::Town(500, Default::default()))
        }),
        pair("limit/town/5000", 200, || {
            beside_clone(limits::town(5000), Setting::Town(5000, Default::default()))
        }),
        pair("limit/expanse", 20, || {
            beside_clone(limits::expanse(EXPANSE), Setting::Expanse)
        }),
    ]
}
