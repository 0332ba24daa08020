//! Times hecs-rewind beside other ways to rewind and save the same world, and prints one line of CSV for each.
//!
//! The arguments are the workload and the number of entities.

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
use hecs_rewind_benches::crowd::Crowd;
use hecs_rewind_benches::town::Town;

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
        rollback,
        frame_bytes,
        kept,
    } = rewinding;
    let micros = |time: std::time::Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
    let frame = micros(frame);
    let [back, rollback] = [back, rollback].map(|time| time.map(micros).unwrap_or_default());
    let [save, load, file_bytes] = saving
        .map(|it| [micros(it.save), micros(it.load), it.bytes.to_string()])
        .unwrap_or_default();
    println!("{peer},{frame},{back},{rollback},{frame_bytes},{kept},{save},{load},{file_bytes}");
}

// bevy_save comes last, since its millions of small allocations would leave a scattered heap to the others.

fn on_crowd(entities: usize) {
    print(
        "hecs-rewind",
        rewinding::<ours::Frames<Crowd>>(entities),
        Some(saving::<ours::Saves<Crowd>>(entities)),
    );
    print("memcpy", rewinding::<memcpy::Frames>(entities), None);
    print("column ring", rewinding::<columns::Frames>(entities), None);
    print("clone", cloning::rewinding::<Crowd>(entities), None);
    print(
        "hecs + bincode",
        rewinding::<serializer::Frames>(entities),
        Some(saving::<serializer::Saves>(entities)),
    );
    print(
        "bevy_ggrs",
        rewinding::<ggrs::Frames<ggrs::Crowd>>(entities),
        None,
    );
    print(
        "bevy_save",
        rewinding::<save::Frames<save::Crowd>>(entities),
        Some(saving::<save::Saves<save::Crowd>>(entities)),
    );
}

fn on_town(entities: usize) {
    print(
        "hecs-rewind",
        rewinding::<ours::Frames<Town>>(entities),
        Some(saving::<ours::Saves<Town>>(entities)),
    );
    print("clone", cloning::rewinding::<Town>(entities), None);
    print(
        "bevy_ggrs",
        rewinding::<ggrs::Frames<ggrs::Town>>(entities),
        None,
    );
    print(
        "bevy_save",
        rewinding::<save::Frames<save::Town>>(entities),
        Some(saving::<save::Saves<save::Town>>(entities)),
    );
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let (run, usual_size): (fn(usize), _) = match arguments.next_if_eq("town") {
        Some(_) => (on_town, 5_000),
        None => (on_crowd, 100_000),
    };
    let entities = arguments
        .next()
        .map_or(Some(usual_size), |size| size.parse().ok());
    let Some(entities) =
        entities.filter(|&entities| entities >= FEWEST_ENTITIES && arguments.next().is_none())
    else {
        eprintln!(
            "usage: peers [town] [ENTITIES]\nENTITIES is at least {FEWEST_ENTITIES}, and {usual_size} if left out."
        );
        return ExitCode::FAILURE;
    };
    hecs_rewind_benches::measuring::use_one_thread();
    println!(
        "peer,frame_us,back8_us,rollback_us,frame_bytes,frames_kept,save_us,load_us,file_bytes"
    );
    run(entities);
    ExitCode::SUCCESS
}
