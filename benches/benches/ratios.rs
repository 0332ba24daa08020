//! Prints each case's time as a ratio to cloning the world, timed in the same process.
//!
//! Arguments that are numbers set the size of the Crowd. Others pick the cases whose names contain them.

use std::time::Duration;

use hecs_rewind_benches::allocations::Counting;
use hecs_rewind_benches::cases::Case;
use hecs_rewind_benches::listing::{self, Listed, Setting};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn microseconds_at(percentile: usize, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[(times.len() * percentile / 100).min(times.len() - 1)].as_secs_f64() * 1e6
}

/// Times the case and its baseline in turn, so that both see the same machine, and returns the case's line.
fn measure(listed: &Listed, crowd: usize, mut baseline: Option<&mut Case>) -> String {
    let entities = listed.setting.entities(crowd);
    // A larger world gives a steady figure with fewer samples.
    let samples = (listed.samples / (entities / 250_000).max(1)).max(5);
    let mut case = (listed.prepare)(entities);
    let (mut ours, mut clones, mut bytes) = (Vec::new(), Vec::new(), 0);
    for sample in 0..samples {
        let mut time_clone = || clones.extend(baseline.as_mut().map(|clone| clone.sample().0));
        let is_clone_first = sample % 2 == 0;
        if is_clone_first {
            time_clone();
        }
        let (time, size) = case.sample();
        ours.push(time);
        bytes += size;
        if !is_clone_first {
            time_clone();
        }
    }
    let ours_us = microseconds_at(listed.percentile, ours);
    let ratio = if clones.is_empty() {
        ",".to_owned()
    } else {
        let clone_us = microseconds_at(50, clones);
        format!("{clone_us:.0},{:.2}", clone_us / ours_us)
    };
    let bytes = if bytes == 0 {
        String::new()
    } else {
        (bytes / samples).to_string()
    };
    format!("{},{ours_us:.0},{ratio},{bytes}", listed.name)
}

fn main() {
    let arguments = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'));
    let (sizes, filters): (Vec<String>, Vec<String>) =
        arguments.partition(|argument| argument.parse::<usize>().is_ok());
    let crowd = sizes
        .last()
        .and_then(|size| size.parse().ok())
        .unwrap_or(100_000);
    let mut crowd_baseline = None;
    println!("case,ours_us,clone_us,speedup,bytes");
    for listed in listing::all() {
        if !filters.is_empty() && !filters.iter().any(|filter| listed.name.contains(filter)) {
            continue;
        }
        let line = if listed.setting == Setting::Crowd {
            // The plain Crowd is alike in every frame, so one baseline serves all its cases.
            let baseline = crowd_baseline.get_or_insert_with(|| Setting::Crowd.baseline(crowd));
            measure(&listed, crowd, baseline.as_mut())
        } else {
            measure(&listed, crowd, listed.setting.baseline(crowd).as_mut())
        };
        println!("{line}");
    }
}
