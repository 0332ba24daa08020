//! A panic in a game's own code, at any call, leaves right state or a clear error, and a way to go on.

mod campaigns;
mod fuse;
mod game;
mod timelines;
#[cfg(feature = "slots")]
mod worker;
