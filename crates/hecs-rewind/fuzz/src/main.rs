//! One libFuzzer program for all targets, so that it is built once. `FUZZ_TARGET` picks the target.
//!
//! If `FUZZ_SEEDS` names a folder, it writes the target's first inputs there and ends.

#![no_main]

mod forms;
mod game;
mod memory;
mod mutate;
mod tally;
mod targets;
mod tool;

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
// The tool's modules expect each other at the root of the crate.
use tool::source::*;

use crate::targets::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    targets::ALL
        .iter()
        .find(|target| target.name == name)
        .expect("FUZZ_TARGET must name a target")
});

fn write_seeds() {
    let Some(folder) = std::env::var_os("FUZZ_SEEDS").map(std::path::PathBuf::from) else {
        return;
    };
    for (at, seed) in (TARGET.seeds)().into_iter().enumerate() {
        std::fs::write(folder.join(format!("seed-{at}")), seed).unwrap();
    }
    std::process::exit(0);
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.check)(input);
    tally::finish_input();
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let random = &mut fastrand::Rng::with_seed(seed.into());
    let changed = if TARGET.takes_saves {
        mutate::save(&data[..size], random)
    } else {
        let mut input = data[..size].to_vec();
        mutate::bytes(&mut input, random);
        Some(input)
    };
    match changed.filter(|input| input.len() <= most) {
        Some(input) => {
            data[..input.len()].copy_from_slice(&input);
            input.len()
        }
        None => size,
    }
});
