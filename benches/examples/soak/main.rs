//! Plays a million frames with churn and seeks under each kind of limit, and then a Town. It fails unless memory stays flat.
//!
//! `cargo run --release -p hecs-rewind-benches --example soak [FRAMES]`

mod arena;
mod town;

use std::process::ExitCode;

use fastrand::Rng;
use hecs_rewind::{Archive, Capacity, Frame, Timeline};
use hecs_rewind_benches::allocations::{Counting, held};

use self::arena::Arena;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const PERIODS: usize = 10;
/// These set the level that the others must keep to.
const FIRST_PERIODS: usize = 2;
/// A load starts a new history, which could hide a leak.
const PERIODS_WITHOUT_LOADS: std::ops::Range<usize> = 2..9;

struct Soak {
    arena: Arena,
    timeline: Timeline,
    random: Rng,
    /// By frame number, around and around. It is longer than any history here.
    checksums: Vec<u64>,
    seeks: usize,
}

impl Soak {
    fn new(population: usize, capacity: Capacity) -> Self {
        let arena = Arena::new(population);
        hecs_rewind_benches::measuring::use_one_thread();
        let timeline = Timeline::new(&arena.registry, capacity);
        Self {
            arena,
            timeline,
            random: Rng::with_seed(1),
            checksums: vec![0; 1 << 14],
            seeks: 0,
        }
    }

    fn note(&mut self, frame: Frame) {
        let at = frame.number() as usize % self.checksums.len();
        self.checksums[at] = self.arena.checksum();
    }

    fn seek_by(&mut self, frames: i64) {
        let changes = self
            .timeline
            .seek_by(&mut self.arena.world, frames)
            .expect("there is a frame");
        let expected = self.checksums[changes.frame.number() as usize % self.checksums.len()];
        assert!(
            self.arena.checksum() == expected,
            "frame {} was not restored",
            changes.frame
        );
        self.arena.follow(&changes);
        self.seeks += 1;
    }

    fn play_frame(&mut self) {
        self.arena.step(&mut self.random);
        // Nobody takes the cancelled events, and the confirmed ones only now and then.
        self.timeline.emit("bang".repeat(self.random.usize(..3)));
        let frame = self.timeline.record(&mut self.arena.world);
        self.note(frame);
        let kept = self
            .timeline
            .kept()
            .map_or(0, |kept| kept.end().number() - kept.start().number());
        let (near, far) = (self.random.i64(1..=8), self.random.i64(0..=kept as i64));
        match self.random.u32(..20_000) {
            0 => self.seek_by(-far),
            1..100 => [-far, far / 2, i64::MAX]
                .into_iter()
                .for_each(|frames| self.seek_by(frames)),
            100..120 => drop(self.timeline.take_confirmed()),
            120..2000 => self.seek_by(-near),
            _ => {}
        }
    }

    fn save_and_load(&mut self) {
        let bytes = self
            .timeline
            .save()
            .and_then(|save| save.to_bytes())
            .expect("all of it can be saved");
        (0..20).for_each(|_| self.arena.step(&mut self.random));
        let archive = Archive::open(&bytes).expect("it was just saved");
        self.timeline
            .load(&mut self.arena.world, &archive)
            .expect("it was just saved");
        self.arena.find_sparks();
        self.note(self.timeline.current().expect("a load records"));
    }

    /// Prints the peak of the heap and the resident size for each period, and returns whether both are flat.
    fn stays_flat(mut self, frames: usize, mut each_frame: impl FnMut()) -> bool {
        println!(
            "{:>9} {:>8} {:>11} {:>11} {:>6}",
            "frames", "seeks", "peak heap", "resident", "ids"
        );
        let (length, mut rows) = (frames / PERIODS, Vec::with_capacity(PERIODS));
        for period in 0..PERIODS {
            let mut peak = 0;
            for frame in 1..=length {
                self.play_frame();
                each_frame();
                peak = peak.max(held() as usize);
                if frame % length.div_ceil(4) == 0 && !PERIODS_WITHOUT_LOADS.contains(&period) {
                    self.save_and_load();
                }
            }
            let (resident, ids) = (
                resident(),
                self.arena.world.len() as usize + self.arena.world.freelist().len(),
            );
            println!(
                "{:>9} {:>8} {peak:>11} {resident:>11} {ids:>6}",
                (period + 1) * length,
                self.seeks
            );
            rows.push([peak, resident, ids]);
        }
        // A byte limit would make up for more ids with fewer frames, so they are judged by themselves.
        [10, 5, 5].into_iter().enumerate().all(|(column, part)| {
            let most = |rows: &[[usize; 3]]| rows.iter().map(|row| row[column]).max().unwrap_or(0);
            let level = most(&rows[..FIRST_PERIODS]);
            most(&rows) <= level + level / part
        })
    }
}

/// In bytes, or 0 where there is no `/proc`.
fn resident() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    1024 * kib.unwrap_or(0)
}

fn main() -> ExitCode {
    let frames = std::env::args()
        .nth(1)
        .map_or(1_000_000, |it| it.parse().expect("give a number of frames"));
    let mut code = ExitCode::SUCCESS;
    for (name, capacity) in [
        ("2 MiB", Capacity::bytes(2 << 20)),
        ("3,000 frames", Capacity::frames(3000)),
    ] {
        println!("With a limit of {name}:");
        if !Soak::new(250, capacity).stays_flat(frames, || ()) {
            println!("Memory grew.");
            code = ExitCode::FAILURE;
        }
    }
    // Each of its frames is encoded, which takes far longer than to play one.
    println!("A Town, with branches and a recording:");
    if !town::stays_flat(frames / 20) {
        println!("Memory or the file grew.");
        code = ExitCode::FAILURE;
    }
    code
}

#[test]
fn a_short_soak_is_flat_unless_something_leaks() {
    let warmed_up = || {
        let mut soak = Soak::new(12, Capacity::frames(40));
        (0..4000).for_each(|_| soak.play_frame());
        soak
    };
    assert!(warmed_up().stays_flat(4000, || ()));
    assert!(!warmed_up().stays_flat(4000, || std::mem::forget(vec![1_u8; 64])));
}
