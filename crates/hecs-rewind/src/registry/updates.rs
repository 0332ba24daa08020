//! What a game has changed since its older saves were made.

use std::any::{Any, TypeId};
use std::ops::RangeInclusive;

use ahash::{AHashMap, AHashSet};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::versions::{Chain, Erased, Form, unerase};
use super::{RegistryBuilder, Versions};
use crate::rewind::Digest;
use crate::{RegistryError, Savable, Subject};

/// Something that a save holds under a name.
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
    fn split(self) -> (Role, String) {
        match self {
            Self::Component(name) => (Role::Component, name.to_owned()),
            Self::Resource(name) => (Role::Resource, name.to_owned()),
            Self::Provider(name) => (Role::Provider, name.to_owned()),
            Self::Prefab(name) => (Role::Prefab, name.to_owned()),
        }
    }
}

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
    Combine(Combine),
    Redirect {
        from: Path,
        to: Path,
    },
}

type Make = Box<dyn Fn(Vec<Option<Erased>>) -> Option<Erased> + Send + Sync>;

/// Makes a component from one or two others of the same object.
pub(crate) struct Combine {
    pub inputs: Vec<(String, Form)>,
    pub output: (String, Form),
    pub make: Make,
}

#[derive(Default)]
pub(crate) struct Updates {
    /// In order, each with the hash by which a save says that it already reflects it.
    pub steps: Vec<(u64, Step)>,
    chains: AHashMap<(Role, String), Chain>,
    pub retired: Vec<Path>,
    pub refuses_unknown: bool,
    verifies: Option<bool>,
    mistake: Option<String>,
}

impl Updates {
    /// Whether a save reads each value back.
    pub fn verifies(&self) -> bool {
        self.verifies.unwrap_or(cfg!(debug_assertions))
    }

    fn add(&mut self, words: &[&str], step: Step) {
        let mut digest = Digest::default();
        words.iter().for_each(|word| digest.text(word));
        // The same step can come again, after one that undid it.
        let hashes = (0..).map(|repeats| xxh3_64_with_seed(&digest.written, repeats));
        let hash = hashes
            .into_iter()
            .find(|hash| self.steps.iter().all(|(known, _)| known != hash));
        self.steps.push((hash.expect("the range has no end"), step));
    }

    fn parse(&mut self, path: &str) -> Option<Path> {
        path.parse()
            .inspect_err(|error| _ = self.mistake.get_or_insert(format!("{error}")))
            .ok()
    }

    /// The steps that are not among the `reflected` hashes, each with its position among all.
    pub fn pending(&self, reflected: impl Iterator<Item = u64>) -> Vec<(usize, &Step)> {
        let reflected: AHashSet<u64> = reflected.collect();
        let steps = self.steps.iter().enumerate();
        let pending = steps.filter(|(_, (hash, _))| !reflected.contains(hash));
        pending.map(|(at, (_, step))| (at, step)).collect()
    }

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
                    role: theirs,
                    from,
                    to,
                } if *theirs == role && from == name => name = to,
                Step::Discard {
                    role: theirs,
                    name: gone,
                } if *theirs == role && gone == name => return None,
                _ => {}
            }
        }
        Some(name)
    }

    fn steps_from(&self, first: usize) -> impl Iterator<Item = &Step> + Clone {
        self.steps[first..].iter().map(|(_, step)| step)
    }

    /// The versions of what is called `name` once the steps before `step` have run.
    pub fn chain(&self, role: Role, name: &str, step: usize) -> Option<&Chain> {
        let name = Self::name_after(self.steps_from(step.min(self.steps.len())), role, name)
            .unwrap_or(name);
        self.chains.get(&(role, name.to_owned()))
    }

    /// The versions that this build reads of something that is registered. It writes the last.
    pub fn versions(&self, role: Role, name: &str) -> RangeInclusive<u32> {
        self.chain(role, name, usize::MAX)
            .map_or(1..=1, Chain::versions)
    }

    /// `saved_as` tells whether a name is registered and saved, and if so whether values of a type fit it.
    pub(super) fn check(
        &self,
        saved_as: impl Fn(Role, &str, Option<TypeId>) -> Option<bool>,
    ) -> Result<(), RegistryError> {
        let fail = |reason: String| Err(RegistryError::BadUpdate { reason });
        if let Some(reason) = &self.mistake {
            return fail(reason.clone());
        }
        let combines = |first| {
            self.steps_from(first).filter_map(|step| {
                if let Step::Combine(it) = step {
                    Some(it)
                } else {
                    None
                }
            })
        };
        let inputs: AHashSet<&str> = combines(0)
            .flat_map(|it| &it.inputs)
            .map(|(name, _)| &**name)
            .collect();
        let is_input = |role, name: &str| role == Role::Component && inputs.contains(name);
        for ((role, name), chain) in &self.chains {
            let (subject, latest) = (
                Subject::new(*role, name, None),
                chain.form(*chain.versions().end()),
            );
            match saved_as(*role, name, Some(latest.id)) {
                None if !is_input(*role, name) => {
                    return fail(format!(
                        "{subject} has versions, but is not registered to be saved"
                    ));
                }
                Some(false) => {
                    return fail(format!(
                        "the versions of {subject} end in `{}`, which is not its type",
                        latest.name
                    ));
                }
                _ => {}
            }
        }
        for (at, step) in self.steps_from(0).enumerate() {
            let (role, result) = match step {
                Step::Rename { role, to, .. } => (*role, to),
                Step::Combine(combine) => (Role::Component, &combine.output.0),
                _ => continue,
            };
            let last = Self::name_after(self.steps_from(at + 1), role, result);
            if let Some(name) =
                last.filter(|name| saved_as(role, name, None).is_none() && !is_input(role, name))
            {
                return fail(format!(
                    "an update leads to {}, which is not registered to be saved",
                    Subject::new(role, name, None)
                ));
            }
            let Step::Combine(combine) = step else {
                continue;
            };
            for (name, form) in combine.inputs.iter().chain([&combine.output]) {
                if self
                    .chain(role, name, at)
                    .is_some_and(|chain| chain.version_of(form.id).is_none())
                {
                    return fail(format!(
                        "`{}` must be the type of exactly one of the versions of {}",
                        form.name,
                        Subject::new(role, name, None)
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Changes that old saves must be brought through.
///
/// Renames, discards, splits, merges and redirects run in the order of these calls, so add new ones at the end. A save
/// remembers which of them its game had, and is spared those. So an old name or path can be used again later.
impl RegistryBuilder {
    /// Gives something a new version, because the meaning of its values has changed.
    ///
    /// ```
    /// use hecs_rewind::updates::{Item, Versions};
    /// use hecs_rewind::{Registry, Rewind};
    /// use serde::{Deserialize, Serialize};
    ///
    /// #[derive(Serialize, Deserialize)]
    /// struct HealthV1 { percent: u8 }
    ///
    /// #[derive(Clone, Serialize, Deserialize, Rewind)]
    /// struct Health { points: u32 }
    ///
    /// let versions = Versions::<HealthV1>::first().then(|old| Health { points: u32::from(old.percent) * 5 });
    /// let registry = Registry::builder().component::<Health>("health").versions(Item::Component("health"), versions);
    /// assert!(registry.build().is_ok());
    /// ```
    ///
    /// The last version is the type that is saved. For a type with a kept field and no serde derive, it is any serde
    /// type that has the other fields.
    pub fn versions<T>(mut self, item: Item<'_>, versions: Versions<T>) -> Self {
        let (updates, (role, name)) = (&mut self.contents.updates, item.split());
        if updates
            .chains
            .insert((role, name.clone()), versions.chain)
            .is_some()
        {
            updates.mistake.get_or_insert(format!(
                "{} is given versions twice",
                Subject::new(role, &name, None)
            ));
        }
        self
    }

    /// Loads what was saved as `item` under a new name.
    pub fn rename(mut self, item: Item<'_>, to: &str) -> Self {
        let (role, from) = item.split();
        self.contents.updates.add(
            &["rename", role.word(), &from, to],
            Step::Rename {
                role,
                from: from.clone(),
                to: to.to_owned(),
            },
        );
        self
    }

    /// Drops `item` from old saves, which would otherwise carry it along as unknown. Discarding a prefab drops the
    /// objects that it built, unless the level still has them.
    pub fn discard(mut self, item: Item<'_>) -> Self {
        let (role, name) = item.split();
        self.contents.updates.add(
            &["discard", role.word(), &name],
            Step::Discard {
                role,
                name: name.clone(),
            },
        );
        self
    }

    /// Makes the component `to` from the saved component `from`. Call it once for each part.
    ///
    /// `from` is loaded as well if it is still registered, and is otherwise used up. If either has
    /// [versions](Self::versions), `Old` or `New` must be the type of exactly one of them.
    pub fn split<Old: Savable + Any, New: Savable + Any>(
        self,
        from: &str,
        to: &str,
        part: impl Fn(Old) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        self.combine(
            vec![(from.to_owned(), Form::of::<Old>())],
            to,
            move |mut old| part(unerase(old.pop()??)),
        )
    }

    /// Makes the component `to` from two saved components, for each object that has either. It may be one of the two.
    ///
    /// Otherwise it is like [`split`](Self::split).
    pub fn merge<A: Savable + Any, B: Savable + Any, New: Savable + Any>(
        self,
        [a, b]: [&str; 2],
        to: &str,
        whole: impl Fn(Option<A>, Option<B>) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        let inputs = vec![
            (a.to_owned(), Form::of::<A>()),
            (b.to_owned(), Form::of::<B>()),
        ];
        self.combine(inputs, to, move |mut old| {
            whole(old[0].take().map(unerase), old[1].take().map(unerase))
        })
    }

    fn combine<New: Savable + Any>(
        mut self,
        inputs: Vec<(String, Form)>,
        to: &str,
        make: impl Fn(Vec<Option<Erased>>) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        let names: Vec<String> = inputs.iter().map(|(name, _)| name.clone()).collect();
        let words: Vec<&str> = ["combine", to]
            .into_iter()
            .chain(names.iter().map(String::as_str))
            .collect();
        let make: Make = Box::new(move |old| Some(Box::new(make(old)?)));
        self.contents.updates.add(
            &words,
            Step::Combine(Combine {
                inputs,
                output: (to.to_owned(), Form::of::<New>()),
                make,
            }),
        );
        self
    }

    /// Says that the object saved at the path `from`, and all that was born under it, is now at `to`.
    pub fn redirect(mut self, from: &str, to: &str) -> Self {
        let updates = &mut self.contents.updates;
        if let Some((from, to)) = updates.parse(from).zip(updates.parse(to)) {
            updates.add(
                &["redirect", &from.to_string(), &to.to_string()],
                Step::Redirect { from, to },
            );
        }
        self
    }

    /// Says that the placed object at `path`, and those placed under it, are gone from the level on purpose. A load
    /// then does not respawn them. Give the path as it is after all redirects.
    pub fn retire(mut self, path: &str) -> Self {
        let path = self.contents.updates.parse(path);
        self.contents.updates.retired.extend(path);
        self
    }

    /// Makes a load fail if the save holds anything that is not registered.
    /// Otherwise those are reported, and carried into the next save.
    pub fn refuse_unknown(mut self, refuse: bool) -> Self {
        self.contents.updates.refuses_unknown = refuse;
        self
    }

    /// Whether encoding a save also reads each value back, and fails if serde cannot. It is on in debug builds.
    pub fn verify_saves(mut self, verify: bool) -> Self {
        self.contents.updates.verifies = Some(verify);
        self
    }
}
