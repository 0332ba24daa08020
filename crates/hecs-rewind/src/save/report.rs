use std::fmt;

use hecs::Entity;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use crate::{Lost, Subject};

/// What a load did. It prints as a summary for people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Placed objects that were alive, and kept their handles and unsaved components.
    pub matched: Vec<Entry>,
    /// Saved objects that had to be made anew.
    pub respawned: Vec<Entry>,
    /// Placed objects that the save knows nothing of. They are as the level built them.
    pub added: Vec<Entry>,
    /// Entities that were despawned: destroyed ones, and all that had been spawned during play.
    pub removed: Vec<Entry>,
    /// References whose target is dead or was not saved. Each now holds a handle that is never live.
    pub unresolved: Vec<Unresolved>,
    /// Respawned objects that lack components which they had.
    pub lost: Vec<Lost>,
    /// Each saved handle that could not be reproduced, and the object's handle now.
    pub moved: Vec<(Entity, Entity)>,
    /// Timeless entities that lost their parent.
    pub orphaned: Vec<Entity>,
    /// What the save holds and the registry does not know.
    pub unknown: Vec<Subject>,
    /// Registered resources that the save does not hold. They keep their values.
    pub missing: Vec<Subject>,
    /// Whether the world has the same objects under the same handles as when it was saved, and will go on to hand out
    /// the same new ones.
    pub exact: bool,
}

/// An object in a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its handle in the world.
    pub entity: Entity,
    /// Its path. For an entity that has none it is made from the id, as in `/17#`.
    pub path: Path,
}

/// A reference that a load could not follow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unresolved {
    /// The value that holds the reference.
    pub holder: Subject,
    /// The entity of that value, if it is a component.
    pub entity: Option<Entity>,
    /// The path of the target, if it is known.
    pub target: Option<Path>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} matched, {} respawned, {} removed; ",
            self.matched.len(),
            self.respawned.len(),
            self.removed.len()
        )?;
        if self.exact {
            write!(f, "handles are as saved")
        } else {
            write!(f, "not exact, {} handles changed", self.moved.len())
        }?;
        list(f, "respawned", &self.respawned, |f, entry| entry.path.fmt(f))?;
        list(f, "removed", &self.removed, |f, entry| entry.path.fmt(f))?;
        list(f, "new in the level", &self.added, |f, entry| entry.path.fmt(f))?;
        list(f, "unresolved references", &self.unresolved, |f, unresolved| match &unresolved.target {
            Some(target) => write!(f, "{} refers to {target}", unresolved.holder),
            None => write!(f, "{} refers to a dead or unsaved entity", unresolved.holder),
        })?;
        list(f, "lost components", &self.lost, |f, lost| {
            lost.path.as_ref().map_or(Ok(()), |path| write!(f, "{path}:"))?;
            lost.components.iter().try_for_each(|name| write!(f, " `{}`", Escaped(name)))?;
            if lost.undeclared > 0 { write!(f, " {} undeclared", lost.undeclared) } else { Ok(()) }
        })?;
        list(f, "not registered", &self.unknown, |f, subject| subject.fmt(f))?;
        list(f, "not in the save", &self.missing, |f, subject| subject.fmt(f))
    }
}

fn list<T>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    items: &[T],
    item: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    const MOST: usize = 20;
    if !items.is_empty() {
        write!(f, "\n{title}:")?;
    }
    for shown in items.iter().take(MOST) {
        f.write_str("\n  ")?;
        item(f, shown)?;
    }
    if items.len() > MOST { write!(f, "\n  and {} more", items.len() - MOST) } else { Ok(()) }
}
