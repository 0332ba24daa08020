//! What the check reports, and the faults that both a seek and a load can show.

use std::fmt;

use hecs::World;
use hecs_rewind_format::Escaped;

use super::Check;
use crate::desync::Difference;
use crate::report::Lost;
use crate::{Error, Subject};

/// The kind of a [`Fault`]. See [`Check`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A component type is neither registered, supplied nor ignored.
    ForgottenType,
    /// Play depends on something that does not rewind or load.
    OutsideState,
    /// Play depends on something that rewinds, and that a save does not hold.
    UnsavedState,
    /// A load left a kept field with nothing but its default.
    BlankField,
    /// An entity came back without components that are not recorded or saved.
    LostComponents,
    /// Play or a checksum depends on an order that does not hold, such as a hash set's.
    Order,
    /// A load makes a copy of shared data for each of its owners.
    LostSharing,
    /// A [`Still`](crate::hints::Still) entity was changed.
    BrokenPromise,
    /// A record, seek, save or load gave an error.
    Failed,
}

/// What a [`Check`] has found. It prints for people with `{:?}` too, so a test can simply unwrap it. See [`Check`] for
/// an example.
#[derive(Clone)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub cause: Cause,
    /// How the first frame that came out wrong differs. It is empty if the fault showed before any did.
    pub differences: Vec<Difference>,
    /// What went wrong. It is printed first.
    pub(super) finding: String,
    /// What the game can do about it. It may be empty.
    pub(super) remedy: String,
}

impl Fault {
    pub(super) fn new(cause: Cause, finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause,
            differences: Vec::new(),
            finding: finding.into(),
            remedy: remedy.into(),
        }
    }
}

/// Puts each of the first few items on an indented line of its own, and counts the rest. With no items it is empty.
pub(super) fn lines<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 12;
    let mut items = items.into_iter();
    let shown: String = items
        .by_ref()
        .take(MOST)
        .map(|item| format!("\n  {item}"))
        .collect();
    match items.count() {
        0 => shown,
        more => format!("{shown}\n  and {more} more"),
    }
}

impl Check {
    /// Fails if an entity has lost a component that the game cannot do without.
    ///
    /// `when` says what brought the entities back, and `hint` goes before the usual remedy.
    pub(super) fn refuse_lost(
        &self,
        lost: &[Lost],
        world: &World,
        when: &str,
        hint: &str,
    ) -> Result<(), Fault> {
        let described = lost.iter().filter_map(|lost| {
            let missed = lost
                .components
                .iter()
                .filter(|name| !self.can_do_without(name));
            let names: Vec<String> = missed.map(|name| format!("`{}`", Escaped(name))).collect();
            let path = lost
                .path
                .as_ref()
                .map(|path| format!(" {}", path.brief()))
                .unwrap_or_default();
            let is_empty = world
                .entity(lost.entity)
                .is_ok_and(|entity| entity.is_empty());
            let rest = if is_empty {
                ", and has nothing left"
            } else {
                ""
            };
            (!names.is_empty()).then(|| {
                format!(
                    "entity {:?}{path} lost {}{rest}",
                    lost.entity,
                    names.join(", ")
                )
            })
        });
        let described = lines(described);
        if described.is_empty() {
            return Ok(());
        }
        let remedy = format!(
            "{hint}Register the component, or make it again with `RegistryBuilder::supply` or a prefab. If the entity is no part of play, as \
             an audio store is not, give it `Timeless`. If the game does without, say so with `Check::may_lose`."
        );
        Err(Fault::new(
            Cause::LostComponents,
            format!("{when}, entities came back without components:{described}"),
            remedy,
        ))
    }
}

/// Fails if a seek or load could not update the handles in some resources.
pub(super) fn refuse_stale(stale: &[Subject], when: &str) -> Result<(), Fault> {
    if stale.is_empty() {
        return Ok(());
    }
    let finding = format!(
        "{when}, these hold handles that can come to mean other entities:{}",
        lines(stale)
    );
    Err(Fault::new(
        Cause::OutsideState,
        finding,
        "Lend them with `Context::with_mut`.",
    ))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(Cause::Failed, error.to_string(), "")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.finding)?;
        if !self.remedy.is_empty() {
            write!(f, "\n{}", self.remedy)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Fault {}
