//! The library's behaviour, through its public API. One program, so that it links once.

mod adapters;
mod assets;
mod change_sizes;
mod changed_levels;
mod changed_prefabs;
mod changed_types;
mod checking;
mod choices;
mod common;
mod damaged_files;
mod damaged_replays;
mod deriving;
mod desyncs;
mod event_costs;
mod events;
mod exactness;
mod foreign_serde;
mod format_1;
mod format_2;
mod hecs_features;
mod hints;
mod hostile_files;
mod kept_fields;
mod large_values;
mod loading;
mod loose_order;
mod messy_components;
mod migrations;
mod model;
mod mods;
mod other_levels;
mod outside_references;
mod outside_time;
mod own_archives;
mod packing;
mod panics;
mod playback;
mod providers;
#[cfg(feature = "files")]
mod quick_saves;
mod recordings;
mod registering;
mod replays;
mod rewinding;
mod salvaging;
#[cfg(feature = "files")]
mod save_folders;
mod saved_history;
mod scaling;
mod scenes;
mod serde_forms;
mod shared_data;
#[cfg(feature = "files")]
mod slot_faults;
#[cfg(feature = "files")]
mod slots;
mod supplying;
mod threads;
mod time_travel;
mod travelling;
mod unusual_values;
