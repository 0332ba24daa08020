//! The library's behaviour, through its public API. One program, so that it links once.

mod common;
mod damaged_files;
mod deriving;
mod desyncs;
mod events;
mod exactness;
mod loading;
mod messy_components;
mod model;
mod outside_time;
mod playback;
mod registering;
mod rewinding;
mod scaling;
mod scenes;
