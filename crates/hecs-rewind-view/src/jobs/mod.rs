//! The questions that the panes ask. Each runs on a worker's thread, and touches nothing but that worker's files, which
//! it reads.
//!
//! They use `worker`, `text` and the format crate's `review`, and draw nothing.

pub mod compare;
pub mod index;
pub mod map;
pub mod search;
pub mod series;
pub mod sizes;
pub mod tree;
pub mod values;
