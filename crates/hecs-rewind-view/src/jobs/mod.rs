//! The questions that the panes ask. Each runs on a worker's thread, and touches nothing but that worker's files.

pub mod compare;
pub mod index;
pub mod map;
pub mod search;
pub mod series;
pub mod sizes;
pub mod tree;
pub mod values;
