//! Prints a [`Report`] as a summary for people.
//!
//! Names and paths can come from a file, so they are escaped or shortened, and each list shows only its first items.

use std::fmt::{self, Display};

use hecs_rewind_format::Escaped;

use super::{Conflict, Report};
use crate::snapshot::restore::Lost;

/// How many items of a list a summary shows.
const MOST_SHOWN: usize = 20;

impl Display for Report {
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
        self.write_losses(f)?;
        self.write_warnings(f)?;
        self.write_objects(f)
    }
}

impl Report {
    /// Lists the data that the load could not bring back.
    fn write_losses(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(lost) = &self.salvaged {
            f.write_str("\nthe save was salvaged from a damaged one")?;
            list(f, "lost in that", lost, |f, what| Escaped(what).fmt(f))?;
        }
        if let Some(cause) = &self.lost_history {
            write!(f, "\nhistory is missing: {}", Escaped(cause))?;
        }
        list(f, "lost components", &self.lost, write_lost)?;
        list(f, "kept fields left blank", &self.blank, |f, blank| {
            write!(f, "`{}` in {}", blank.field, blank.holder)
        })
    }

    /// Lists where the load had to guess, or where the save and today's game differ.
    fn write_warnings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        list(f, "migrated", &self.migrated, |f, migrated| {
            write!(
                f,
                "{} from version {} to {}",
                migrated.subject, migrated.from, migrated.to
            )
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
        )
    }

    /// Lists the objects that came, went or got another path.
    fn write_objects(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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

fn write_lost(f: &mut fmt::Formatter<'_>, lost: &Lost) -> fmt::Result {
    if let Some(path) = &lost.path {
        write!(f, "{}:", path.brief())?;
    }
    for name in &lost.components {
        write!(f, " `{}`", Escaped(name))?;
    }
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
        )?;
    }
    Ok(())
}

/// Writes a title and the first few items, one on each line. An empty list writes nothing.
fn list<T>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    items: &[T],
    item: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    if !items.is_empty() {
        write!(f, "\n{title}:")?;
    }
    for shown in items.iter().take(MOST_SHOWN) {
        f.write_str("\n  ")?;
        item(f, shown)?;
    }
    if items.len() > MOST_SHOWN {
        write!(f, "\n  and {} more", items.len() - MOST_SHOWN)
    } else {
        Ok(())
    }
}

impl Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DuplicateKey { key, paths } => {
                write!(f, "the key `{}` is shared by", Escaped(key))?;
                for path in paths.iter().take(MOST_SHOWN) {
                    write!(f, " {}", path.brief())?;
                }
                if paths.len() > MOST_SHOWN {
                    write!(f, " and {} more", paths.len() - MOST_SHOWN)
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
