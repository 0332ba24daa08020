//! The workloads, the baseline and the timed cases that both benchmarks use.

#[allow(unsafe_code)]
pub mod allocations;
pub mod baseline;
pub mod cases;
pub mod crowd;
mod dungeon;
mod hour;
mod limits;
pub mod listing;
pub mod measuring;
pub mod pairs;
pub mod recording;
mod revival;
mod rollback;
mod run;
mod saves;
pub mod targets;
mod time_travel;
pub mod town;
pub mod workload;
