//! The peers that run on bevy. Each needs another version of it, so each compiles the mirrors for itself.

#![allow(clippy::duplicate_mod)]

pub mod ggrs;
pub mod save;
