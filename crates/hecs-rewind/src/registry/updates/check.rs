//! Finds the updates that cannot work, when the registry is built.

use ahash::AHashSet;
use hecs_rewind_format::index::Role;

use super::{Combine, Step, Updates};
use crate::registry::Registrations;
use crate::{RegistryError, Subject};

impl Updates {
    /// Checks the updates against each other, and against what is registered.
    pub(in crate::registry) fn check(
        &self,
        registrations: &Registrations,
    ) -> Result<(), RegistryError> {
        if let Some(reason) = &self.first_mistake {
            return fail(reason.clone());
        }
        let checker = Checker::new(self, registrations);
        checker.check_versions()?;
        for (at, step) in self.steps_from(0).enumerate() {
            match step {
                Step::Rename { role, to, .. } => checker.check_result(at, *role, to)?,
                Step::Combine(combine) => {
                    checker.check_result(at, Role::Component, &combine.output.0)?;
                    checker.check_types(at, combine)?;
                }
                Step::Discard { .. } | Step::Redirect { .. } => {}
            }
        }
        Ok(())
    }
}

fn fail(reason: String) -> Result<(), RegistryError> {
    Err(RegistryError::BadUpdate { reason })
}

/// What the checks of one registry's updates share.
struct Checker<'a> {
    updates: &'a Updates,
    registrations: &'a Registrations,
    /// The components that a split or a merge reads. They need not be registered, since that step uses them up.
    inputs: AHashSet<&'a str>,
}

impl<'a> Checker<'a> {
    fn new(updates: &'a Updates, registrations: &'a Registrations) -> Self {
        let mut inputs = AHashSet::new();
        for step in updates.steps_from(0) {
            if let Step::Combine(combine) = step {
                inputs.extend(combine.inputs.iter().map(|(name, _)| name.as_str()));
            }
        }
        Self {
            updates,
            registrations,
            inputs,
        }
    }

    fn is_input(&self, role: Role, name: &str) -> bool {
        role == Role::Component && self.inputs.contains(name)
    }

    /// Each chain of versions must belong to something that is saved, and end in its type.
    fn check_versions(&self) -> Result<(), RegistryError> {
        for ((role, name), chain) in &self.updates.chains {
            let subject = Subject::new(*role, name, None);
            let latest = chain.form(*chain.versions().end());
            match self.registrations.saved_as(*role, name) {
                None if !self.is_input(*role, name) => {
                    return fail(format!(
                        "{subject} has versions, but is not registered to be saved"
                    ));
                }
                Some(saved_as) if !saved_as.accepts(latest.id) => {
                    return fail(format!(
                        "the versions of {subject} end in `{}`, which is not its type",
                        latest.name
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What the step at `at` gives must end up saved, discarded, or read by a split or a merge.
    fn check_result(&self, at: usize, role: Role, result: &str) -> Result<(), RegistryError> {
        let later_steps = self.updates.steps_from(at + 1);
        if let Some(name) = Updates::name_after(later_steps, role, result)
            && self.registrations.saved_as(role, name).is_none()
            && !self.is_input(role, name)
        {
            return fail(format!(
                "an update leads to {}, which is not registered to be saved",
                Subject::new(role, name, None)
            ));
        }
        Ok(())
    }

    /// A split or a merge names no versions, so each of its types must identify one.
    fn check_types(&self, at: usize, combine: &Combine) -> Result<(), RegistryError> {
        for (name, form) in combine.inputs.iter().chain([&combine.output]) {
            if let Some(chain) = self.updates.chain(Role::Component, name, at)
                && chain.version_of(form.id).is_none()
            {
                return fail(format!(
                    "`{}` must be the type of exactly one of the versions of {}",
                    form.name,
                    Subject::new(Role::Component, name, None)
                ));
            }
        }
        Ok(())
    }
}
