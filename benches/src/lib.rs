//! The workloads, the baseline and the timed cases that both benchmarks use.

#[allow(unsafe_code)]
pub mod allocations;
pub mod baseline;
pub mod cases;
pub mod crowd;
pub mod hour;
mod run;
pub mod targets;
