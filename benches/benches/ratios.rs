//! Prints each case's time as a ratio to cloning the world, timed in the same process.
//!
//! Arguments that are numbers set the size of the Crowd. Others pick the cases whose names contain them.

use hecs_rewind_benches::allocations::Counting;
use hecs_rewind_benches::listing::{self, Setting};
use hecs_rewind_benches::measuring;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() {
    measuring::use_one_thread();
    let arguments = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'));
    let (sizes, filters): (Vec<String>, Vec<String>) =
        arguments.partition(|argument| argument.parse::<usize>().is_ok());
    let crowd = sizes
        .last()
        .and_then(|size| size.parse().ok())
        .unwrap_or(100_000);
    let (mut setting, mut baseline) = (None, None);
    println!("case,ours_us,clone_us,speedup,bytes");
    for listed in listing::all() {
        if !filters.is_empty() && !filters.iter().any(|filter| listed.name.contains(filter)) {
            continue;
        }
        // A Town changes as it plays. The others are alike in every frame, so one baseline serves all their cases.
        if setting.replace(listed.setting) != Some(listed.setting)
            || matches!(listed.setting, Setting::Town(..))
        {
            // Two baselines may not fit into memory.
            drop(baseline.take());
            baseline = listed.setting.baseline(crowd);
        }
        let entities = listed.setting.entities(crowd);
        // A larger world gives a steady figure with fewer samples.
        let samples = (listed.samples / (entities / 250_000).max(1)).max(5);
        let mut case = (listed.prepare)(entities);
        let fields = measuring::in_turn(&mut case, baseline.as_mut(), samples, listed.percentile);
        println!("{},{fields}", listed.name);
    }
}
