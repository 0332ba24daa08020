//! A Town that keeps its abandoned futures, jumps between them, and streams all of it to a capped recording.

use std::collections::VecDeque;
use std::path::Path;

use fastrand::Rng;
use hecs_rewind::recording::{FlightRecorder, Recording};
use hecs_rewind::{Archive, Capacity, Frame, Timeline};
use hecs_rewind_benches::town::Town;
use hecs_rewind_benches::workload::Workload;

use crate::{FIRST_PERIODS, PERIODS, resident};

const ENTITIES: usize = 500;
const HISTORY_BYTES: usize = 8 << 20;
const FILE_BYTES: u64 = 4 << 20;
/// Seeks go to one of so many frames that were shown last, on whichever branch they are now.
const REMEMBERED_FRAMES: usize = 1000;
/// So many frames of the file are compared with the play at the end of each period.
const FRAMES_READ_BACK: usize = 20;

struct TownSoak {
    town: Town,
    timeline: Timeline,
    random: Rng,
    /// Each frame that was recorded or sought, with the fingerprint of the world. The recording has them in this order.
    shown: VecDeque<(Frame, u64)>,
    seeks: usize,
    seeks_to_a_branch: usize,
}

impl TownSoak {
    fn remember(&mut self, frame: Frame, fingerprint: u64) {
        if self.shown.len() == REMEMBERED_FRAMES {
            self.shown.pop_front();
        }
        self.shown.push_back((frame, fingerprint));
    }

    fn play_frame(&mut self) {
        self.town.step();
        let frame = self.timeline.record(self.town.world());
        self.remember(frame, self.town.fingerprint());
        match self.random.u32(..500) {
            0 => self.seek_within(REMEMBERED_FRAMES),
            1..25 => self.seek_within(16),
            _ => {}
        }
    }

    fn seek_within(&mut self, frames: usize) {
        let earliest = self.shown.len().saturating_sub(frames);
        let (frame, expected) = self.shown[self.random.usize(earliest..self.shown.len())];
        if !self.timeline.is_kept(frame) {
            return;
        }
        let is_on_a_branch = self.timeline.frame(frame.number()) != Some(frame);
        self.timeline
            .seek(self.town.world(), frame)
            .expect("it is kept");
        assert!(
            self.town.fingerprint() == expected,
            "frame {frame} was not restored"
        );
        self.remember(frame, expected);
        self.seeks += 1;
        self.seeks_to_a_branch += usize::from(is_on_a_branch);
    }

    fn compare_with_file(&mut self, file: &Path) {
        let mut recording = Recording::open(file).expect("it was flushed");
        let frames = recording.moments().len();
        let mut reader = Town::new(ENTITIES);
        let registry = reader.registry().clone();
        for _ in 0..FRAMES_READ_BACK {
            let back = self.random.usize(1..=frames.min(self.shown.len()));
            let save = recording.save(frames - back).expect("it is whole");
            let archive = Archive::open(&save).expect("it is a save");
            registry
                .load(reader.world(), &archive)
                .expect("it is of a Town");
            let (frame, expected) = self.shown[self.shown.len() - back];
            assert!(
                reader.fingerprint() == expected,
                "frame {frame} is wrong in the recording"
            );
        }
    }
}

/// Prints a line for each period, and returns whether the process and the file have stopped growing.
///
/// It goes by the resident size, since the counting allocator sees only one thread and the recorder has two more.
pub fn stays_flat(frames: usize) -> bool {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let file = folder.path().join("town.recording");
    let options = FlightRecorder::options().keep_newest(FILE_BYTES);
    let recorder = options.create(&file).expect("the file can be written");
    let town = Town::new(ENTITIES);
    let mut timeline = Timeline::new(town.registry(), Capacity::bytes(HISTORY_BYTES));
    timeline.keep_branches(true);
    timeline.stream_to(&recorder);
    let mut soak = TownSoak {
        town,
        timeline,
        random: Rng::with_seed(1),
        shown: VecDeque::new(),
        seeks: 0,
        seeks_to_a_branch: 0,
    };

    println!(
        "{:>9} {:>8} {:>11} {:>11} {:>9}",
        "frames", "seeks", "to a branch", "resident", "file"
    );
    let (mut level, mut is_flat) = (0, true);
    for period in 0..PERIODS {
        for _ in 0..frames / PERIODS {
            soak.play_frame();
        }
        recorder.flush().expect("nothing has failed");
        soak.compare_with_file(&file);
        let resident = resident();
        let file_bytes = file.metadata().expect("it is there").len();
        println!(
            "{:>9} {:>8} {:>11} {resident:>11} {file_bytes:>9}",
            (period + 1) * (frames / PERIODS),
            soak.seeks,
            soak.seeks_to_a_branch
        );
        if period < FIRST_PERIODS {
            level = resident.max(level);
        }
        is_flat &= resident <= level + level / 5 && file_bytes <= FILE_BYTES;
    }
    is_flat
}
