//! Prints each case's time as a ratio to cloning the world, timed in the same process.
//!
//! Arguments that are numbers set the number of entities. Others pick the cases whose names contain them.

use hecs_rewind_benches::allocations::Counting;
use hecs_rewind_benches::baseline;
use hecs_rewind_benches::cases::{self, Case};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A percentile of the times in microseconds, and the mean of the bytes.
fn measure(case: &mut Case, samples: usize, percentile: usize) -> (f64, usize) {
    let (mut times, bytes): (Vec<_>, Vec<_>) = (0..samples).map(|_| case.sample()).unzip();
    times.sort_unstable();
    (
        times[(samples * percentile / 100).min(samples - 1)].as_secs_f64() * 1e6,
        bytes.iter().sum::<usize>() / samples,
    )
}

fn main() {
    let arguments = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'));
    let (sizes, filters): (Vec<String>, Vec<String>) =
        arguments.partition(|argument| argument.parse::<usize>().is_ok());
    let entities = sizes
        .last()
        .and_then(|size| size.parse().ok())
        .unwrap_or(100_000);
    // A larger world gives a steady figure with fewer samples.
    let fewer = (entities / 250_000).max(1);
    // One baseline for all cases, sampled again beside each so that both see the same machine.
    let mut clone = baseline::clone(entities);
    // Its first few hundred frames are slowed by the allocator asking the system for fresh pages.
    measure(&mut clone, 600 / fewer, 50);
    println!("case,ours_us,clone_us,speedup,bytes");
    for listed in cases::all() {
        if !filters.is_empty() && !filters.iter().any(|filter| listed.name.contains(filter)) {
            continue;
        }
        let (clone_us, _) = measure(&mut clone, 120 / fewer, 50);
        let mut case = (listed.prepare)(entities);
        let (ours_us, bytes) = measure(
            &mut case,
            (listed.samples / fewer).max(5),
            listed.percentile,
        );
        let bytes = if bytes == 0 {
            String::new()
        } else {
            bytes.to_string()
        };
        let ratio = if listed.name == cases::HOUR {
            ",".into()
        } else {
            format!("{clone_us:.0},{:.2}", clone_us / ours_us)
        };
        println!("{},{ours_us:.0},{ratio},{bytes}", listed.name);
    }
}
