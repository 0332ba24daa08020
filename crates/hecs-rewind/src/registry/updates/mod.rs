//! What a game has changed since its older saves were made.
//!
//! `declare` has the builder's methods that list the updates, and `check` finds those that cannot work. This module
//! only keeps the list: `save` and `campaign` apply it. It uses `rewind` and the format crate, and sees no world.

mod check;
mod declare;

use std::ops::RangeInclusive;

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::versions::{Erased, Form, VersionChain};
use crate::rewind::Digest;

/// Something that a save holds under a name.
///
/// [`RegistryBuilder::rename`](crate::RegistryBuilder::rename) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Item<'a> {
    /// A component.
    Component(&'a str),
    /// A resource.
    Resource(&'a str),
    /// A prefab, with its parameters.
    Prefab(&'a str),
    /// A provider's data.
    Provider(&'a str),
}

impl Item<'_> {
    fn role_and_name(self) -> (Role, String) {
        match self {
            Self::Component(name) => (Role::Component, name.to_owned()),
            Self::Resource(name) => (Role::Resource, name.to_owned()),
            Self::Provider(name) => (Role::Provider, name.to_owned()),
            Self::Prefab(name) => (Role::Prefab, name.to_owned()),
        }
    }
}

/// One update to the names, components or paths of a save. A load applies those that the save does not reflect yet, in
/// order.
pub(crate) enum Step {
    Rename {
        role: Role,
        from: String,
        to: String,
    },
    Discard {
        role: Role,
        name: String,
    },
    /// A split or a merge.
    Combine(Combine),
    Redirect {
        from: Path,
        to: Path,
    },
}

/// The game's function. It takes one object's value for each input, where the object has one.
type MakeComponent = Box<dyn Fn(Vec<Option<Erased>>) -> Option<Erased> + Send + Sync>;

/// Makes a component from one or two others of the same object.
pub(crate) struct Combine {
    /// The name and type of each component that it reads.
    pub inputs: Vec<(String, Form)>,
    pub output: (String, Form),
    pub make: MakeComponent,
}

/// All that a game has said about its old saves.
#[derive(Default)]
pub(crate) struct Updates {
    /// In order, each with the hash by which a save says that it already reflects it.
    pub steps: Vec<(u64, Step)>,
    /// The versions of each type that has several, by its name after all steps.
    chains: AHashMap<(Role, String), VersionChain>,
    /// The placed objects that a load must not respawn.
    pub retired: Vec<Path>,
    pub refuses_unknown: bool,
    /// `None` until the game says.
    verifies: Option<bool>,
    /// The builder's methods cannot fail, so an error in one waits here for `build`.
    first_mistake: Option<String>,
}

impl Updates {
    /// Whether a save reads each value back.
    pub fn verifies(&self) -> bool {
        self.verifies.unwrap_or(cfg!(debug_assertions))
    }

    /// Appends a step. `words` must tell it from other steps. Saves store their hash, so they must never change.
    fn add(&mut self, words: &[&str], step: Step) {
        let mut digest = Digest::default();
        for word in words {
            digest.text(word);
        }
        // The same step can come again, after one that undid it. Each repeat takes the next seed.
        let hash = (0..)
            .map(|repeats| xxh3_64_with_seed(&digest.written, repeats))
            .find(|hash| self.steps.iter().all(|(known, _)| known != hash));
        self.steps.push((hash.expect("the range has no end"), step));
    }

    /// Parses a path that the game gave. If it is none, `build` will fail.
    fn parse(&mut self, path: &str) -> Option<Path> {
        match path.parse::<Path>() {
            Ok(path) => Some(path),
            Err(error) => {
                self.first_mistake.get_or_insert(error.to_string());
                None
            }
        }
    }

    /// The steps that are not among the `reflected` hashes, each with its position among all.
    pub fn pending(&self, reflected: impl Iterator<Item = u64>) -> Vec<(usize, &Step)> {
        let reflected: AHashSet<u64> = reflected.collect();
        let steps = self.steps.iter().enumerate();
        let pending = steps.filter(|(_, (hash, _))| !reflected.contains(hash));
        pending.map(|(at, (_, step))| (at, step)).collect()
    }

    /// The hashes of all steps, which a new save stores to say that it reflects them.
    pub fn hashes(&self) -> Vec<u64> {
        self.steps.iter().map(|(hash, _)| *hash).collect()
    }

    /// The name that something has after the steps in `steps`, or nothing if they discard it.
    pub fn name_after<'a>(
        steps: impl IntoIterator<Item = &'a Step>,
        role: Role,
        mut name: &'a str,
    ) -> Option<&'a str> {
        for step in steps {
            match step {
                Step::Rename {
                    role: step_role,
                    from,
                    to,
                } if *step_role == role && from == name => name = to,
                Step::Discard {
                    role: step_role,
                    name: gone,
                } if *step_role == role && gone == name => return None,
                _ => {}
            }
        }
        Some(name)
    }

    fn steps_from(&self, first: usize) -> impl Iterator<Item = &Step> + Clone {
        self.steps[first..].iter().map(|(_, step)| step)
    }

    /// The versions of what is called `name` once the steps before `step` have run.
    pub fn chain(&self, role: Role, name: &str, step: usize) -> Option<&VersionChain> {
        // The game gives versions under the last name. What a later step discards has none, and goes by this one.
        let name = Self::name_after(self.steps_from(step.min(self.steps.len())), role, name)
            .unwrap_or(name);
        self.chains.get(&(role, name.to_owned()))
    }

    /// The versions that this build reads of something that is registered. It writes the last.
    pub fn versions(&self, role: Role, name: &str) -> RangeInclusive<u32> {
        // A registered name is the name after all steps. A type with no versions is at version 1.
        self.chain(role, name, usize::MAX)
            .map_or(1..=1, VersionChain::versions)
    }
}
