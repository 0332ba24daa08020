//! The cases by name, and what each is compared with.

use hecs_rewind_delta::Kernel;

use crate::cases::{self, Case, back, checksum, record, record_packing, seek};
use crate::crowd::{Crowd, Variant};
use crate::saves::{load, load_town, peek, save, save_town};
use crate::town::{Style, Town};
use crate::{baseline, dungeon, hour, rollback, run};

/// How many entities an Expanse has.
pub(crate) const EXPANSE: usize = 1_000_000;

/// The world that a case runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// A Crowd of the size that the benchmark is given. Its baseline clones the plain Crowd.
    Crowd,
    /// A Town of this size. Its baseline clones a Town that plays the same frames.
    Town(usize, Style),
    /// The Expanse. Its baseline clones another.
    Expanse,
    /// A world of this many entities, with no baseline.
    Alone(usize),
}

impl Setting {
    /// How many entities it has, if a Crowd has `crowd`.
    pub fn entities(self, crowd: usize) -> usize {
        match self {
            Self::Crowd => crowd,
            Self::Town(entities, _) | Self::Alone(entities) => entities,
            Self::Expanse => EXPANSE,
        }
    }

    /// What its cases are compared with, if a Crowd has `crowd` entities.
    pub fn baseline(self, crowd: usize) -> Option<Case> {
        match self {
            Self::Crowd => {
                let frames = 600 / (crowd / 250_000).max(1);
                Some(baseline::clone(
                    Crowd::new(crowd, 10, Variant::Plain),
                    frames,
                ))
            }
            Self::Town(entities, style) => Some(baseline::clone(
                Town::with(entities, style),
                cases::TOWN_WARM_UP,
            )),
            Self::Expanse => Some(baseline::clone(
                Crowd::new(EXPANSE, 100, Variant::Expanse),
                60,
            )),
            Self::Alone(_) => None,
        }
    }
}

/// A case by name, with the number of samples to take and the percentile to quote.
pub struct Listed {
    /// Its name in the output.
    pub name: &'static str,
    /// Its world.
    pub setting: Setting,
    /// Prepares it for a number of entities.
    pub prepare: fn(usize) -> Case,
    /// How many samples give a steady figure.
    pub samples: usize,
    /// 50 for the median.
    pub percentile: usize,
}

fn kernel(name: &str) -> Option<Kernel> {
    Kernel::available().find(|kernel| kernel.name() == name)
}

/// Every case that this processor can run.
pub fn all() -> Vec<Listed> {
    use Variant::*;
    fn on_best(entities: usize, percent: usize, variant: Variant) -> Case {
        record(Crowd::new(entities, percent, variant), Kernel::best())
    }
    fn rewind(entities: usize, percent: usize, variant: Variant, frames: usize) -> Case {
        back(Crowd::new(entities, percent, variant), frames)
    }
    fn with_kernel(entities: usize, name: &str) -> Case {
        record(
            Crowd::new(entities, 10, Plain),
            kernel(name).expect("the case is listed only if it can run"),
        )
    }
    let case = |name, samples, prepare| Listed {
        name,
        setting: Setting::Crowd,
        prepare,
        samples,
        percentile: 50,
    };
    let town = |name, entities, samples, prepare| Listed {
        setting: Setting::Town(entities, Style::Plain),
        ..case(name, samples, prepare)
    };
    let styled = |name, style, samples, prepare| Listed {
        setting: Setting::Town(5_000, style),
        ..case(name, samples, prepare)
    };
    let expanse = |name, samples, prepare| Listed {
        setting: Setting::Expanse,
        ..case(name, samples, prepare)
    };
    let alone = |name, entities, samples, prepare| Listed {
        setting: Setting::Alone(entities),
        ..case(name, samples, prepare)
    };
    let record_town = |n| record(Town::new(n), Kernel::best());
    let mut all = vec![
        town("town/record/500", 500, 900, record_town),
        town("town/record/5000", 5_000, 300, record_town),
        town("town/record/50000", 50_000, 100, record_town),
        styled("town/record/tracked", Style::Tracked, 300, |n| {
            record(Town::with(n, Style::Tracked), Kernel::best())
        }),
        town("town/back8", 5_000, 100, |n| rollback::town(Town::new(n))),
        styled("town/back8/sprites", Style::Sprites, 100, |n| {
            rollback::town(Town::with(n, Style::Sprites))
        }),
        styled("town/back8/loose", Style::Loose, 100, |n| {
            rollback::town(Town::with(n, Style::Loose))
        }),
        town("town/save", 5_000, 100, save_town),
        town("town/load", 5_000, 60, load_town),
        expanse("expanse/record", 120, |n| on_best(n, 100, Expanse)),
        expanse("expanse/back8", 60, |n| rewind(n, 100, Expanse, 8)),
        alone("town/length", 1_000, 50, cases::town_length),
        alone("dungeon", 31, 300, |_| dungeon::seek()),
        alone("travel", run::PROPS, 40, |_| run::travel(50, 100)),
        alone("travel/levels", run::PROPS, 40, |_| run::travel(500, 100)),
        alone("travel/party", run::PROPS, 20, |_| run::travel(50, 1_000)),
        alone("travel/both", run::PROPS, 20, |_| run::travel(500, 1_000)),
        case("record/1", 300, |n| on_best(n, 1, Plain)),
        case("record/10", 300, |n| on_best(n, 10, Plain)),
        case("record/100", 300, |n| on_best(n, 100, Plain)),
        case("record/10/avx2", 300, |n| with_kernel(n, "avx2")),
        case("record/10/portable", 300, |n| with_kernel(n, "portable")),
        case("record/10/value", 300, |n| on_best(n, 10, Value)),
        case("record/churn", 300, |n| on_best(n, 10, Churn)),
        case("record/fragmented", 300, |n| on_best(n, 10, Fragmented)),
        case("record/map", 300, |n| on_best(n, 1, Map)),
        case("record/10/packing", 300, |n| {
            record_packing(Crowd::new(n, 10, Plain))
        }),
        Listed {
            percentile: 99,
            ..case("record/10/p99", 1500, |n| {
                record_packing(Crowd::new(n, 10, Plain))
            })
        },
        case("back8/1", 100, |n| rewind(n, 1, Plain, 8)),
        case("back8/10", 100, |n| rewind(n, 10, Plain, 8)),
        case("back8/100", 60, |n| rewind(n, 100, Plain, 8)),
        case("back8/churn", 60, |n| rewind(n, 10, Churn, 8)),
        case("back1/growing", 60, |n| rewind(n, 10, Growing, 1)),
        case("seek/10", 200, |n| seek(Crowd::new(n, 10, Plain))),
        case("checksum/10", 100, |n| checksum(Crowd::new(n, 10, Plain))),
        case("save/stall", 60, |n| save(n, false, false)),
        case("save/stall/busy", 60, |n| save(n, false, true)),
        case("save/encode", 60, |n| save(n, true, false)),
        case("save/run/0", 60, |n| run::save(n / 10, 0)),
        case("save/run/50", 60, |n| run::save(n / 10, 50)),
        case("load/named", 20, load),
        case("peek/named", 200, peek),
        Listed {
            percentile: 100,
            ..alone("hour", hour::ENTITIES, 1000, |_| crate::hour::seek())
        },
    ];
    all.retain(|listed| !listed.name.ends_with("avx2") || kernel("avx2").is_some());
    all
}
