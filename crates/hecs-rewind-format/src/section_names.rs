//! The names of the sections that several modules must know.
//!
//! `index`, `run` and `replay` publish and describe their own names. They are defined here so that `container` and
//! `archive` can use them without depending on those modules. It uses no other module and does no I/O.

pub(crate) const INDEX: &str = "world";
pub(crate) const INDEX_NOTES: &str = "world/notes";
pub(crate) const RUN_PREFIX: &str = "campaign/";
pub(crate) const RUN_MANIFEST: &str = "campaign/run";
pub(crate) const RUN_NOTES: &str = "campaign/notes";
pub(crate) const REPLAY_PREFIX: &str = "replay/";

/// A section's name up to its first slash, such as `component` for `component/health`.
pub(crate) fn folder(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}
