//! Prints how many times as long the second of two cases takes, timed in the same process.
//!
//! Arguments pick the pairs whose names contain them.

use hecs_rewind_benches::{measuring, pairs};

fn main() {
    measuring::use_one_thread();
    let filters: Vec<String> = std::env::args()
        .skip(1)
        .filter(|it| !it.starts_with('-'))
        .collect();
    println!("pair,first_us,second_us,ratio");
    for pair in pairs::all() {
        if filters.is_empty() || filters.iter().any(|filter| pair.name.contains(filter)) {
            let [mut first, mut second] = (pair.prepare)();
            let fields = measuring::in_turn(&mut first, Some(&mut second), pair.samples, 50);
            let (times, _bytes) = fields.rsplit_once(',').expect("it has four fields");
            println!("{},{times}", pair.name);
        }
    }
}
