//! What a flight recorder costs on a Town.
//!
//! Arguments: `cost`, or `file ENTITIES MINUTES [FILE]`. With none it measures the cost, and a minute of 1,000 entities.

use hecs_rewind_benches::{measuring, recording};

fn main() {
    measuring::use_one_thread();
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|it| !it.starts_with('-'))
        .collect();
    let number = |at: usize, default: f64| {
        arguments
            .get(at)
            .map_or(default, |it| it.parse().expect("a number"))
    };
    let (folder, part) = (
        tempfile::tempdir().expect("there is a temporary folder"),
        arguments.first().map(String::as_str),
    );
    let file = arguments
        .get(3)
        .map_or(folder.path().join("town.recording"), Into::into);
    if part != Some("file") {
        recording::print_cost(5000, &file);
    }
    if part != Some("cost") {
        recording::print_file(
            number(1, 1000.0) as usize,
            (number(2, 1.0) * 3600.0) as usize,
            &file,
        );
    }
}
