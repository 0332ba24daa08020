//! What each case of the `ratios` benchmark should reach. A Crowd has 100,000 entities.

/// The limits of one case. Any of them may be absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// The case's name in the benchmark's output.
    pub case: &'static str,
    /// The least speed-up over `clone`. One under 1 allows more time than a clone takes.
    pub speedup: Option<f64>,
    /// The most microseconds, for a case that has no ratio.
    pub micros: Option<f64>,
    /// The most bytes: of a frame, of a save or of the whole history, as the case reports them.
    pub bytes: Option<usize>,
}

const KB: usize = 1_000;
const MB: usize = 1_000_000;

const fn ratio(case: &'static str, speedup: f64, bytes: Option<usize>) -> Target {
    Target {
        case,
        speedup: Some(speedup),
        micros: None,
        bytes,
    }
}

const fn size(case: &'static str, bytes: usize) -> Target {
    Target {
        case,
        speedup: None,
        micros: None,
        bytes: Some(bytes),
    }
}

/// Every target.
pub const TARGETS: &[Target] = &[
    ratio("town/record/500", 6.0, Some(5 * KB)),
    ratio("town/record/5000", 2.5, Some(35 * KB)),
    ratio("town/record/50000", 1.5, Some(350 * KB)),
    ratio("town/record/tracked", 4.0, None),
    ratio("town/back8", 1.0, None),
    ratio("town/back8/sprites", 0.8, None),
    ratio("town/back8/loose", 2.5, None),
    ratio("town/save", 1.0, None),
    ratio("town/load", 0.5, None),
    ratio("expanse/record", 50.0, None),
    ratio("expanse/back8", 20.0, None),
    size("town/length", 40 * MB),
    size("dungeon", MB),
    ratio("record/1", 7.0, Some(30 * KB)),
    ratio("record/10", 6.0, Some(260 * KB)),
    ratio("record/100", 5.0, Some(2_400 * KB)),
    ratio("record/10/avx2", 4.5, None),
    ratio("record/10/portable", 2.0, None),
    ratio("record/10/value", 4.0, Some(300 * KB)),
    ratio("record/churn", 4.0, Some(320 * KB)),
    ratio("record/fragmented", 4.0, None),
    ratio("record/map", 6.0, Some(32 * KB)),
    ratio("record/10/p99", 1.0, None),
    ratio("back8/1", 6.0, None),
    ratio("back8/10", 4.0, None),
    ratio("back8/100", 2.0, None),
    ratio("back8/churn", 1.0, None),
    ratio("back1/growing", 0.8, None),
    ratio("seek/10", 0.5, None),
    ratio("checksum/10", 4.0, None),
    ratio("save/stall", 2.0, None),
    ratio("save/stall/busy", 2.0, None),
    ratio("save/encode", 0.6, Some(10 * MB)),
    ratio("load/named", 0.45, None),
    ratio("peek/named", 2.0, None),
    Target {
        case: "hour",
        speedup: None,
        micros: Some(16_000.0),
        bytes: Some(40 * MB),
    },
];

/// The target of a case, if it has one.
pub fn of(case: &str) -> Option<Target> {
    TARGETS.iter().find(|target| target.case == case).copied()
}
