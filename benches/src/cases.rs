//! The timed calls. Each case checks what the library gave it, outside the timing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hecs_rewind::{Archive, Capacity, Frame, Scene, Timeline};
use hecs_rewind_delta::Kernel;

use crate::allocations::held;
use crate::crowd::{Crowd, Transform, Variant, fingerprint};

/// A prepared workload.
pub struct Case(Box<dyn FnMut() -> (Duration, usize)>);

impl Case {
    pub(crate) fn new(sample: impl FnMut() -> (Duration, usize) + 'static) -> Self {
        Self(Box::new(sample))
    }

    /// Runs the call once. Gives its time, and the bytes of a frame or a file where the case has such.
    pub fn sample(&mut self) -> (Duration, usize) {
        (self.0)()
    }
}

pub(crate) fn timed<R>(call: impl FnOnce() -> R) -> (R, Duration) {
    let start = Instant::now();
    let result = std::hint::black_box(call());
    (result, start.elapsed())
}

/// A crowd whose ring is full and evicting.
struct Played {
    crowd: Crowd,
    timeline: Timeline,
    /// The fingerprints of some of the kept frames.
    known: VecDeque<(Frame, u64)>,
    /// What the timeline has allocated since its first frame.
    history_bytes: isize,
}

impl Played {
    fn new(crowd: Crowd, kernel: Kernel, check_every: usize) -> Self {
        let frames = if crowd.members.len() >= 1_000_000 {
            60
        } else {
            600
        };
        Self::within(Capacity::frames(frames), frames, crowd, kernel, check_every)
    }

    /// `frames` is about how many the capacity holds.
    fn within(
        capacity: Capacity,
        frames: usize,
        mut crowd: Crowd,
        kernel: Kernel,
        check_every: usize,
    ) -> Self {
        let mut timeline = Timeline::new(&crowd.registry, capacity);
        timeline.use_kernel(kernel);
        timeline.record(&mut crowd.world);
        let mut played = Self {
            crowd,
            timeline,
            known: VecDeque::new(),
            history_bytes: 0,
        };
        for frame in 0..frames + frames / 4 {
            played.play();
            if frame % check_every == 0 {
                played.remember();
            }
        }
        played
    }

    fn play(&mut self) -> Duration {
        self.crowd.step();
        let before = held();
        let (_, time) = timed(|| self.timeline.record(&mut self.crowd.world));
        self.history_bytes += held() - before;
        time
    }

    fn remember(&mut self) -> (Frame, u64) {
        let kept = self.timeline.kept().expect("a frame was recorded");
        self.known
            .retain(|(frame, _)| frame >= kept.start() && frame.number() < kept.end().number());
        self.known
            .push_back((*kept.end(), fingerprint(&self.crowd.world)));
        self.known[self.known.len() - 1]
    }

    fn seek(&mut self, (frame, expected): (Frame, u64)) -> Duration {
        let (changes, time) = timed(|| self.timeline.seek(&mut self.crowd.world, frame));
        changes.expect("the frame is kept");
        assert_eq!(
            fingerprint(&self.crowd.world),
            expected,
            "frame {frame} was not restored"
        );
        time
    }
}

/// `record`, and the mean size of a kept frame, keyframes included.
pub fn record(crowd: Crowd, kernel: Kernel) -> Case {
    recording(Played::new(crowd, kernel, 25))
}

/// `record` under a byte limit that 600 loose frames would overflow, so that every call packs as well.
pub fn record_packing(crowd: Crowd) -> Case {
    let capacity = Capacity::bytes(1000 * crowd.members.len());
    let played = Played::within(capacity, 700, crowd, Kernel::best(), 25);
    assert!(played.timeline.usage().packed_frames > 100 && played.timeline.frame(0).is_none());
    recording(played)
}

fn recording(mut played: Played) -> Case {
    let mut samples = 0_usize;
    Case::new(move || {
        let time = played.play();
        if samples.is_multiple_of(140) {
            let newest = played.remember();
            played.seek(played.known[0]);
            played.seek(newest);
        }
        samples += 1;
        let kept = played.timeline.kept().expect("a frame was recorded");
        (
            time,
            played.history_bytes.max(0) as usize
                / (1 + kept.end().number() - kept.start().number()) as usize,
        )
    })
}

/// `seek` a few frames back, as rollback does.
pub fn back(crowd: Crowd, frames: usize) -> Case {
    let mut played = Played::new(crowd, Kernel::best(), usize::MAX);
    Case::new(move || {
        played.play();
        let target = played.remember();
        (0..frames).for_each(|_| _ = played.play());
        let time = played.seek(target);
        played.crowd.recount();
        (time, 0)
    })
}

/// `seek` to a random frame of the ring.
pub fn seek(crowd: Crowd) -> Case {
    let mut played = Played::new(crowd, Kernel::best(), 1);
    let mut random = fastrand::Rng::with_seed(2);
    Case::new(move || {
        (
            played.seek(played.known[random.usize(..played.known.len())]),
            0,
        )
    })
}

/// `checksum` of a frame that has just been recorded.
pub fn checksum(crowd: Crowd) -> Case {
    let mut played = Played::new(crowd, Kernel::best(), usize::MAX);
    let mut last = None;
    Case::new(move || {
        played.play();
        let (checksum, time) = timed(|| played.timeline.checksum());
        let mut afresh = Timeline::new(&played.crowd.registry, Capacity::frames(1));
        afresh.record(&mut played.crowd.world);
        assert!(
            checksum == afresh.checksum() && std::mem::replace(&mut last, checksum) != checksum
        );
        (time, 0)
    })
}

/// A named crowd in which all have moved since it was placed, its timeline, and its save.
///
/// If it is `busy`, objects have just gone, so that the save can share no column with the timeline.
fn saved(entities: usize, busy: bool) -> (Crowd, Timeline, Vec<u8>) {
    let mut crowd = Crowd::new(entities, 100, Variant::Named);
    let mut timeline = Timeline::new(&crowd.registry, Capacity::frames(2));
    crowd.step();
    timeline.record(&mut crowd.world);
    if busy {
        // One of each archetype that has many.
        [2, 5, 10]
            .into_iter()
            .for_each(|at| crowd.world.despawn(crowd.members[at]).expect("it is alive"));
        timeline.record(&mut crowd.world);
    }
    let bytes = timeline
        .save()
        .and_then(|save| save.to_bytes())
        .expect("the crowd can be saved");
    (crowd, timeline, bytes)
}

/// The game thread's share of a save, or with `encode` all of it.
pub fn save(entities: usize, encode: bool, busy: bool) -> Case {
    let (crowd, timeline, expected) = saved(entities, busy);
    let mut loaded = hecs::World::new();
    crowd
        .registry
        .load(&mut loaded, &Archive::open(&expected).expect("it is whole"))
        .expect("it fits");
    assert_eq!(fingerprint(&loaded), fingerprint(&crowd.world));
    Case::new(move || {
        let (save, stall) = timed(|| timeline.save().expect("a frame was recorded"));
        let (bytes, rest) = timed(move || save.to_bytes().expect("the crowd can be saved"));
        assert!(bytes == expected);
        if encode {
            (stall + rest, bytes.len())
        } else {
            (stall, 0)
        }
    })
}

/// Checking a save and loading it into the built level.
pub fn load(entities: usize) -> Case {
    let (played, _, bytes) = saved(entities, false);
    let expected = fingerprint(&played.world);
    Case::new(move || {
        let mut level = Crowd::new(entities, 100, Variant::Named);
        let mut timeline = Timeline::new(&level.registry, Capacity::frames(2));
        let (report, time) = timed(|| timeline.load(&mut level.world, &Archive::open(&bytes)?));
        assert_eq!(
            (
                report.expect("it fits").matched.len(),
                fingerprint(&level.world)
            ),
            (entities, expected)
        );
        (time, bytes.len())
    })
}

/// Opening a save, finding one path and reading its transform in place.
pub fn peek(entities: usize) -> Case {
    let (crowd, _, bytes) = saved(entities, false);
    let mut random = fastrand::Rng::with_seed(3);
    Case::new(move || {
        let entity = crowd.members[random.usize(..entities)];
        let path = Scene::new(&crowd.registry)
            .path(&crowd.world, entity)
            .expect("it is placed");
        let (transform, time) = timed(|| {
            let archive = Archive::open(&bytes).ok()?;
            archive
                .find(&path)?
                .get::<Transform>("transform")
                .ok()?
                .copied()
        });
        assert_eq!(
            transform.as_ref(),
            crowd.world.get::<&Transform>(entity).ok().as_deref()
        );
        (time, bytes.len())
    })
}

/// The case that has its own size, and no ratio.
pub const HOUR: &str = "hour";

/// A case by name, with the number of samples to take and the percentile to quote.
pub struct Listed {
    /// Its name in the output.
    pub name: &'static str,
    /// Prepares it for a number of entities.
    pub prepare: fn(usize) -> Case,
    /// How many samples give a steady figure.
    pub samples: usize,
    /// 50 for the median.
    pub percentile: usize,
}

/// Every case that this processor can run.
pub fn all() -> Vec<Listed> {
    use Variant::*;
    fn on_best(entities: usize, percent: usize, variant: Variant) -> Case {
        record(Crowd::new(entities, percent, variant), Kernel::best())
    }
    fn kernel(name: &str) -> Option<Kernel> {
        Kernel::available().find(|kernel| kernel.name() == name)
    }
    fn with_kernel(entities: usize, name: &str) -> Case {
        record(
            Crowd::new(entities, 10, Plain),
            kernel(name).expect("the case is listed only if it can run"),
        )
    }
    let case = |name, samples, prepare| Listed {
        name,
        prepare,
        samples,
        percentile: 50,
    };
    let mut all = vec![
        case("record/1", 900, |n| on_best(n, 1, Plain)),
        case("record/10", 600, |n| on_best(n, 10, Plain)),
        case("record/100", 300, |n| on_best(n, 100, Plain)),
        case("record/10/avx2", 300, |n| with_kernel(n, "avx2")),
        case("record/10/portable", 300, |n| with_kernel(n, "portable")),
        case("record/10/value", 300, |n| on_best(n, 10, Value)),
        case("record/churn", 300, |n| on_best(n, 10, Churn)),
        case("record/fragmented", 300, |n| on_best(n, 10, Fragmented)),
        case("record/map", 900, |n| on_best(n, 1, Map)),
        case("record/10/packing", 600, |n| {
            record_packing(Crowd::new(n, 10, Plain))
        }),
        Listed {
            percentile: 99,
            ..case("record/10/p99", 3000, |n| {
                record_packing(Crowd::new(n, 10, Plain))
            })
        },
        case("back8/1", 100, |n| back(Crowd::new(n, 1, Plain), 8)),
        case("back8/10", 100, |n| back(Crowd::new(n, 10, Plain), 8)),
        case("back8/100", 60, |n| back(Crowd::new(n, 100, Plain), 8)),
        case("back8/churn", 60, |n| back(Crowd::new(n, 10, Churn), 8)),
        case("back1/growing", 60, |n| back(Crowd::new(n, 10, Growing), 1)),
        case("seek/10", 200, |n| seek(Crowd::new(n, 10, Plain))),
        case("checksum/10", 100, |n| checksum(Crowd::new(n, 10, Plain))),
        case("save/stall", 60, |n| save(n, false, false)),
        case("save/stall/busy", 60, |n| save(n, false, true)),
        case("save/encode", 60, |n| save(n, true, false)),
        case("save/run/0", 60, |n| crate::run::save(n / 10, 0)),
        case("save/run/50", 60, |n| crate::run::save(n / 10, 50)),
        case("load/named", 20, load),
        case("peek/named", 200, peek),
        Listed {
            percentile: 100,
            ..case(HOUR, 1000, |_| crate::hour::seek())
        },
    ];
    all.retain(|listed| !listed.name.ends_with("avx2") || kernel("avx2").is_some());
    all
}
