//! A Town that is streamed to a flight recorder.

use std::path::Path;
use std::time::Duration;

use hecs_rewind::recording::{FlightRecorder, Recording};
use hecs_rewind::{Archive, Capacity, Timeline};
use hecs_rewind_delta::Kernel;

use crate::cases::{Played, timed};
use crate::town::Town;
use crate::workload::Workload;

const FRAME_TIME: Duration = Duration::from_micros(16_667);

fn median_and_worst(mut times: Vec<Duration>) -> [Duration; 2] {
    times.sort();
    [times[times.len() / 2], times[times.len() - 1]]
}

/// `record` with and without a recorder, in turns of a second, at sixty frames a second.
pub fn print_cost(entities: usize, file: &Path) {
    let mut towns = [(); 2].map(|()| {
        (
            Played::new(Town::new(entities), Kernel::best(), usize::MAX),
            Vec::new(),
        )
    });
    let recorder = FlightRecorder::create(file).expect("the file can be written");
    towns[1].0.timeline.stream_to(&recorder);
    for _ in 0..10 {
        for (town, times) in &mut towns {
            for _ in 0..60 {
                let (time, whole) = timed(|| town.play());
                times.push(time);
                std::thread::sleep(FRAME_TIME.saturating_sub(whole));
            }
            recorder.flush().expect("nothing has failed");
        }
    }
    let [[plain, plain_worst], [streamed, worst]] = towns.map(|(_, times)| median_and_worst(times));
    println!("record of {entities}: median {plain:.2?}, worst {plain_worst:.2?}");
    println!(
        "with a recorder: median {streamed:.2?}, worst {worst:.2?}, {:.2} times the median",
        streamed.div_duration_f64(plain)
    );
}

/// Records as fast as the encoder goes, and then reads frames all over the file and compares them with the play.
pub fn print_file(entities: usize, frames: usize, file: &Path) {
    let (mut town, recorder) = (
        Town::new(entities),
        FlightRecorder::create(file).expect("the file can be written"),
    );
    let mut timeline = Timeline::new(town.registry(), Capacity::frames(600));
    timeline.stream_to(&recorder);
    let ((), time) = timed(|| {
        for _ in 0..frames {
            town.step();
            timeline.record(town.world());
        }
        recorder.flush().expect("nothing has failed");
    });
    let megabytes = file.metadata().expect("it is there").len() as f64 / 1e6;
    println!(
        "{frames} frames of {entities}: {:.2} MB a minute, {:.2?} for each on the encoder's thread",
        megabytes * 3600.0 / frames as f64,
        time / frames as u32
    );

    let (mut recording, opening) = timed(|| Recording::open(file).expect("it is whole"));
    let mut random = fastrand::Rng::with_seed(1);
    let [median, worst] = median_and_worst(
        (0..200)
            .map(|_| timed(|| recording.save(random.usize(..frames)).expect("it is whole")).1)
            .collect(),
    );
    println!(
        "open: {opening:.1?}; any frame as a save: median {median:.1?}, worst of 200 {worst:.1?}"
    );

    let (last, mut world) = (
        recording.save(frames - 1).expect("it is whole"),
        hecs::World::new(),
    );
    town.registry()
        .load(&mut world, &Archive::open(&last).expect("it is a save"))
        .expect("it fits");
    assert!(
        town.is_same_as(&world),
        "the last frame is not what was played"
    );
}
