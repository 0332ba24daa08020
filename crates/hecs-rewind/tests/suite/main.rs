//! The library's behaviour, through its public API. One program, so that it links once.

mod change_sizes;
mod changed_levels;
mod changed_prefabs;
mod changed_types;
mod choices;
mod common;
mod damaged_files;
mod damaged_replays;
mod deriving;
mod desyncs;
mod event_costs;
mod events;
mod exactness;
mod format_1;
mod hints;
mod hostile_files;
mod large_values;
mod loading;
mod loose_order;
mod messy_components;
mod model;
mod mods;
mod other_levels;
mod outside_time;
mod own_archives;
mod packing;
mod panics;
mod playback;
mod providers;
mod registering;
mod replays;
mod rewinding;
mod scaling;
mod scenes;
mod serde_forms;
#[cfg(feature = "files")]
mod slot_faults;
#[cfg(feature = "files")]
mod slots;
mod supplying;
mod threads;
mod travelling;
mod unusual_values;
