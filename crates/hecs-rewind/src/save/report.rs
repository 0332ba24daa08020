use std::fmt;

use hecs::Entity;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use crate::Subject;
use crate::snapshot::restore::Lost;

/// How many items of a list a summary shows.
const MOST: usize = 20;

/// What a load did. It prints as a summary for people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// If the save was [salvaged](crate::Archive::salvage) from a damaged one: what was lost. Tell the player.
    pub salvaged: Option<Vec<String>>,
    /// Placed objects that were alive, and kept their handles and unsaved components.
    pub matched: Vec<Entry>,
    /// Saved objects that had to be made anew.
    pub respawned: Vec<Entry>,
    /// Placed objects, and children of prefabs, that the save knows nothing of. They are as they were built.
    pub added: Vec<Entry>,
    /// Entities that were despawned: destroyed ones, and all that had been spawned during play.
    pub removed: Vec<Entry>,
    /// References whose target is dead or was not saved. Each now holds a handle that is never live.
    pub unresolved: Vec<Unresolved>,
    /// Respawned objects that lack components which they had.
    pub lost: Vec<Lost>,
    /// Kept fields that have their defaults, since no live value, prefab or level had one to give. Save such a field
    /// [as a key](crate::assets::SavedAsKey), or fill it in a hook.
    pub blank: Vec<Blank>,
    /// Each saved handle that could not be reproduced, and the object's handle now.
    pub moved: Vec<(Entity, Entity)>,
    /// Timeless entities that lost their parent. They have none until it returns.
    pub orphaned: Vec<Entity>,
    /// Unnamed entities that something outside the save refers to, such as a timeless camera, and that were known by their
    /// handles alone. In a save from another game that can be another object. A name or a level makes it certain.
    pub assumed: Vec<Entity>,
    /// Resources that are not saved and were not lent mutably, though they hold a handle that had to change. It can now
    /// mean another entity.
    pub stale: Vec<Subject>,
    /// Each saved path that a key, a redirect or a conflict has changed, and the object's path now.
    pub redirected: Vec<(Path, Path)>,
    /// Saved objects that were left out, because they are retired, or their prefab is discarded or no longer builds them.
    pub retired: Vec<Path>,
    /// Places where the save and the level could not be matched cleanly.
    pub conflicts: Vec<Conflict>,
    /// The types that were brought up from an older version.
    pub migrated: Vec<Migrated>,
    /// Saved fields that today's type has no place for. One that was renamed with no `#[serde(alias)]` shows here.
    pub ignored_fields: Vec<(Subject, String)>,
    /// What the save holds and the registry does not know. It will be in the next save too.
    pub unknown: Vec<Subject>,
    /// What is registered and not in the save, because it is new or is never saved. A provider gets its default. A
    /// resource keeps its value, unless it was given a [default](crate::RegistryBuilder::resource_default).
    pub missing: Vec<Subject>,
    /// Components that the player had not changed, and that the level or a prefab now builds otherwise. They are as built
    /// today. One that is listed with no patch in between is random, and needs
    /// [`keep_saved`](crate::RegistryBuilder::keep_saved). Values of a level that hold references or are converted
    /// are not listed, and nor are components that it has gained.
    pub patched: Vec<Subject>,
    /// Prefabs that now build something else, and that were not followed because they use their context. See
    /// [`follow_patches`](crate::RegistryBuilder::follow_patches).
    pub held_back: Vec<Subject>,
    /// Placed objects that today's level no longer builds. They are also among the `respawned`. See
    /// [`retire_removed_objects`](crate::RegistryBuilder::retire_removed_objects).
    pub unplaced: Vec<Entry>,
    /// Redirects that are newer than the save, and match no path in it. A plain save lists those for other levels too.
    pub unused_redirects: Vec<(Path, Path)>,
    /// How many earlier frames the timeline has got back from the save's [history](crate::Timeline::save_history).
    pub restored_frames: usize,
    /// Why some or all of that history is missing, if it is.
    pub lost_history: Option<String>,
    /// Whether the world has the same objects under the same handles as when it was saved, and will go on to hand out
    /// the same new ones. It says nothing of unsaved state; see `lost` and `missing`.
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

/// A type that a load brought up from an older version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Migrated {
    /// The type.
    pub subject: Subject,
    /// The save's version.
    pub from: u32,
    /// The version that it was brought to.
    pub to: u32,
}

/// A place where a save and a level could not be matched cleanly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Conflict {
    /// Several objects of the level, or of the save, have one [`Key`](crate::Key). They were matched by path.
    #[non_exhaustive]
    DuplicateKey {
        /// The key.
        key: String,
        /// The objects that have it.
        paths: Vec<Path>,
    },
    /// The level now builds this object from another prefab, so the saved state was not laid over it.
    #[non_exhaustive]
    OtherPrefab {
        /// The object.
        path: Path,
        /// Its prefab in the save.
        saved: String,
        /// Its prefab in the level.
        now: String,
    },
    /// The level now uses a saved object's path for another object. The saved one was respawned under a new path.
    #[non_exhaustive]
    PathTaken {
        /// The path that the level uses.
        path: Path,
        /// The saved object's new path.
        moved_to: Path,
    },
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DuplicateKey { key, paths } => {
                write!(f, "the key `{}` is shared by", Escaped(key))?;
                paths
                    .iter()
                    .take(MOST)
                    .try_for_each(|path| write!(f, " {}", path.brief()))?;
                if paths.len() > MOST {
                    write!(f, " and {} more", paths.len() - MOST)
                } else {
                    Ok(())
                }
            }
            Self::OtherPrefab { path, saved, now } => {
                write!(
                    f,
                    "{} was a `{}` and is now a `{}`",
                    path.brief(),
                    Escaped(saved),
                    Escaped(now)
                )
            }
            Self::PathTaken { path, moved_to } => {
                write!(
                    f,
                    "{} is now another object, so the saved one is {}",
                    path.brief(),
                    moved_to.brief()
                )
            }
        }
    }
}

/// A kept field that a load could not fill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blank {
    /// The value that holds the field.
    pub holder: Subject,
    /// The entity of that value, if it is a component.
    pub entity: Option<Entity>,
    /// The field and the type that it is a field of, as in `Layer.texture`.
    pub field: &'static str,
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
            write!(f, "not exact; changed handles: {}", self.moved.len())
        }?;
        // What may need mending comes first.
        if let Some(lost) = &self.salvaged {
            f.write_str("\nthe save was salvaged from a damaged one")?;
            list(f, "lost in that", lost, |f, what| Escaped(what).fmt(f))?;
        }
        if let Some(cause) = &self.lost_history {
            write!(f, "\nhistory is missing: {}", Escaped(cause))?;
        }
        list(f, "lost components", &self.lost, |f, lost| {
            lost.path
                .as_ref()
                .map_or(Ok(()), |path| write!(f, "{}:", path.brief()))?;
            lost.components
                .iter()
                .try_for_each(|name| write!(f, " `{}`", Escaped(name)))?;
            if lost.undeclared > 0 {
                let and = if lost.components.is_empty() {
                    ""
                } else {
                    ", and"
                };
                write!(
                    f,
                    "{and} {} of a type that needs `component`, `supply` or `ignore`",
                    lost.undeclared
                )
            } else {
                Ok(())
            }
        })?;
        list(f, "kept fields left blank", &self.blank, |f, blank| {
            write!(f, "`{}` in {}", blank.field, blank.holder)
        })?;
        list(
            f,
            "not lent mutably, and holding old handles",
            &self.stale,
            |f, subject| subject.fmt(f),
        )?;
        list(
            f,
            "unnamed, and taken for the targets of references from outside the save",
            &self.assumed,
            |f, entity| write!(f, "{entity:?}"),
        )?;
        list(f, "conflicts", &self.conflicts, |f, conflict| {
            conflict.fmt(f)
        })?;
        list(f, "migrated", &self.migrated, |f, it| {
            write!(f, "{} from version {} to {}", it.subject, it.from, it.to)
        })?;
        list(
            f,
            "ignored fields",
            &self.ignored_fields,
            |f, (subject, field)| write!(f, "`{}` of {subject}", Escaped(field)),
        )?;
        list(
            f,
            "timeless entities that lost their parent",
            &self.orphaned,
            |f, entity| write!(f, "{entity:?}"),
        )?;
        list(
            f,
            "unresolved references",
            &self.unresolved,
            |f, unresolved| match &unresolved.target {
                Some(target) => write!(f, "{} refers to {}", unresolved.holder, target.brief()),
                None => write!(
                    f,
                    "{} refers to a dead or unsaved entity",
                    unresolved.holder
                ),
            },
        )?;
        list(
            f,
            "not registered, and carried along",
            &self.unknown,
            |f, subject| subject.fmt(f),
        )?;
        list(f, "not in the save", &self.missing, |f, subject| {
            subject.fmt(f)
        })?;
        list(
            f,
            "no longer in the level, and respawned",
            &self.unplaced,
            |f, entry| entry.path.brief().fmt(f),
        )?;
        list(
            f,
            "redirects that match nothing",
            &self.unused_redirects,
            |f, (from, to)| write!(f, "{} to {}", from.brief(), to.brief()),
        )?;
        list(
            f,
            "built otherwise today, and kept as saved",
            &self.held_back,
            |f, subject| subject.fmt(f),
        )?;
        list(
            f,
            "untouched, and as built today",
            &self.patched,
            |f, subject| subject.fmt(f),
        )?;
        list(f, "respawned", &self.respawned, |f, entry| {
            entry.path.brief().fmt(f)
        })?;
        list(f, "removed", &self.removed, |f, entry| {
            entry.path.brief().fmt(f)
        })?;
        list(f, "new in the level", &self.added, |f, entry| {
            entry.path.brief().fmt(f)
        })?;
        list(f, "redirected", &self.redirected, |f, (from, to)| {
            write!(f, "{} is now {}", from.brief(), to.brief())
        })?;
        list(f, "retired", &self.retired, |f, path| path.brief().fmt(f))
    }
}

fn list<T>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    items: &[T],
    item: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    if !items.is_empty() {
        write!(f, "\n{title}:")?;
    }
    for shown in items.iter().take(MOST) {
        f.write_str("\n  ")?;
        item(f, shown)?;
    }
    if items.len() > MOST {
        write!(f, "\n  and {} more", items.len() - MOST)
    } else {
        Ok(())
    }
}
