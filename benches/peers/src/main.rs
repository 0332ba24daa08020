//! Times hecs-rewind beside other ways to rewind and save the same Crowd, and prints one line of CSV for each.
//!
//! The one argument is the number of entities.

mod cloning;
mod columns;
mod measure;
mod memcpy;
mod on_bevy;
mod ours;
mod ring;
mod serializer;
mod stage;

use std::process::ExitCode;

use hecs_rewind_benches::allocations::Counting;

use crate::measure::{Rewinding, Saving, rewinding, saving};
use crate::on_bevy::{ggrs, save};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// With fewer, nobody moves, and a restore that did nothing would pass.
const FEWEST_ENTITIES: usize = 10;

fn print(peer: &str, rewinding: Rewinding, saving: Option<Saving>) {
    let Rewinding {
        frame,
        back,
        frame_bytes,
        kept,
    } = rewinding;
    let micros = |time: std::time::Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
    let (frame, back) = (micros(frame), back.map(micros).unwrap_or_default());
    let [save, load, file_bytes] = saving
        .map(|it| [micros(it.save), micros(it.load), it.bytes.to_string()])
        .unwrap_or_default();
    println!("{peer},{frame},{back},{frame_bytes},{kept},{save},{load},{file_bytes}");
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let entities = match arguments.as_slice() {
        [] => Some(100_000),
        [size] => size.parse().ok(),
        _ => None,
    };
    let Some(entities) = entities.filter(|&entities| entities >= FEWEST_ENTITIES) else {
        eprintln!(
            "usage: peers [ENTITIES]\nENTITIES is at least {FEWEST_ENTITIES}, and 100000 if left out."
        );
        return ExitCode::FAILURE;
    };
    println!("peer,frame_us,back8_us,frame_bytes,frames_kept,save_us,load_us,file_bytes");
    print(
        "hecs-rewind",
        rewinding::<ours::Frames>(entities),
        Some(saving::<ours::Saves>(entities)),
    );
    print("memcpy", rewinding::<memcpy::Frames>(entities), None);
    print("column ring", rewinding::<columns::Frames>(entities), None);
    print("clone", cloning::rewinding(entities), None);
    print(
        "hecs + bincode",
        rewinding::<serializer::Frames>(entities),
        Some(saving::<serializer::Saves>(entities)),
    );
    print("bevy_ggrs", rewinding::<ggrs::Frames>(entities), None);
    // Last, since its millions of small allocations would leave a scattered heap to the others.
    print(
        "bevy_save",
        rewinding::<save::Frames>(entities),
        Some(saving::<save::Saves>(entities)),
    );
    ExitCode::SUCCESS
}
