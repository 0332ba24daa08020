//! The one way through a load, for plain saves, the frames of replays and the parts of runs.
//!
//! [`Load::prepare`] runs the stages in order: `matching`, `bind`, `decode`, `commit` and `report`. Each reads the
//! results of those before it. None changes the world, so no saved state reaches it unless all succeed.
//!
//! The entry points then apply the result: `whole` for a save or a frame, `part` for a part of a run, and `history` for
//! the frames that go with a save. They change the game's world and resources. A load runs the game's migrations, serde
//! code, conversions, prefabs, providers and hooks. It uses `allocator`, `column`, `identity`, `registry`, `snapshot`
//! and `scene`, and does no I/O.

mod bind;
mod commit;
mod decode;
mod history;
mod level_copies;
mod part;
mod report;
mod whole;

use hecs::{Entity, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Sharing;
use hecs_rewind_format::{Archive, Moves};

pub(crate) use bind::IdPool;
pub(super) use bind::LastShown;
pub(crate) use history::{HistoryLoader, HistoryStart};
pub(crate) use level_copies::LevelCopies;
pub(crate) use part::{LoadedPart, PartLoader};

use self::bind::{Binding, Links, LiveEntities, ShownEntities};
use self::commit::Commit;
use self::decode::Decoder;
use self::part::PartInput;
use super::Report;
use super::columns::{LoadInput, SavedColumns};
use super::matching::{ChildChanges, Matcher};
use crate::identity::Root;
use crate::scene::Level;
use crate::snapshot::Redirection;
use crate::{Context, Error, Registry};

/// What every stage of a load reads.
#[derive(Clone, Copy)]
struct Load<'a> {
    registry: &'a Registry,
    archive: &'a Archive<'a>,
    /// The archive's columns, with the game's updates applied.
    saved: &'a SavedColumns<'a>,
    /// The world as it is before the load.
    world: &'a World,
    /// The level that is built in that world. Its baseline is empty if there is none.
    level: &'a Level,
    mode: Mode<'a>,
}

/// What is being loaded.
#[derive(Clone, Copy)]
enum Mode<'a> {
    /// A save that replaces the world, its resources and its providers.
    Whole,
    /// A level or a traveller of a run.
    Part(&'a PartInput<'a>),
    /// A frame of a replay, a history or a recording. It has no providers. Its objects keep the entities that they had in
    /// the frame shown before, if those are given.
    Frame(Option<&'a ShownEntities>),
}

impl<'a> Mode<'a> {
    fn part(self) -> Option<&'a PartInput<'a>> {
        match self {
            Self::Part(part) => Some(part),
            Self::Whole | Self::Frame(_) => None,
        }
    }
}

/// The results of all stages. The last three are those of a [`LoadedPart`].
struct Prepared {
    commit: Commit,
    binding: Binding,
    report: Report,
    root: Option<Root>,
    tombstones: Vec<(Entity, Entity)>,
    moves: Moves,
}

impl Prepared {
    /// Makes the world match, and runs the game's hooks.
    fn restore(
        mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
    ) -> (Report, Binding) {
        self.commit
            .restore(registry, world, registry.hooks(), context, &mut self.report);
        (self.report, self.binding)
    }
}

impl Registry {
    /// The archive's columns of the given roles, brought up to date.
    fn saved_columns<'a>(
        &'a self,
        archive: &'a Archive<'a>,
        roles: &[Role],
    ) -> Result<SavedColumns<'a>, Error> {
        if roles.contains(&Role::Component) && !archive.metadata.has_world {
            return Err(Error::NoWorld);
        }
        SavedColumns::new(
            LoadInput {
                registry: self,
                archive,
            },
            roles,
        )
    }
}

impl<'a> Load<'a> {
    fn new(
        saved: &'a SavedColumns<'a>,
        world: &'a World,
        level: &'a Level,
        mode: Mode<'a>,
    ) -> Self {
        let LoadInput { registry, archive } = saved.input;
        Self {
            registry,
            archive,
            saved,
            world,
            level,
            mode,
        }
    }

    /// Runs every stage, and changes nothing.
    fn prepare(self, context: &Context<'_>) -> Result<Prepared, Error> {
        // While this lives, equal shared values are read as one `Arc` across all columns.
        let _sharing = Sharing::begin();
        self.prepare_with(None, self.first_report()?, context)
    }

    /// Runs the stages. `children` is nothing on the first attempt.
    ///
    /// Whether a patch has changed an object's children shows only once prefabs have run. In that rare case the stages
    /// start again, once, with those changes.
    fn prepare_with(
        self,
        children: Option<&ChildChanges>,
        mut report: Report,
        context: &Context<'_>,
    ) -> Result<Prepared, Error> {
        let live = LiveEntities::find(self.world, self.level);
        let unchanged = ChildChanges::default();
        // The root holds the unknown data, and a part's counters. A world that has one keeps it.
        let needs_root =
            live.root.is_some() || !report.unknown.is_empty() || self.mode.part().is_some();
        let matcher = Matcher {
            needs_root,
            unsaved_slots: live.unsaved_slots(),
            ..self.matcher(children.unwrap_or(&unchanged))
        };
        let (matching, findings) = matcher.match_objects()?;

        let binding = Binding::new(self, &matching, live);
        let mut links = Links::new(self, &matching, &binding);

        let decoder = Decoder {
            load: self,
            matching: &matching,
            binding: &binding,
            context,
        };
        let origins = decoder.origins(&mut links, &mut report)?;
        if children.is_none()
            && let Some(children) = decoder.child_changes(&origins, &mut report)
        {
            // The second attempt reports everything again, except what only the search for changed children finds.
            let report = Report {
                held_back: report.held_back,
                ..self.first_report()?
            };
            return self.prepare_with(Some(&children), report, context);
        }
        let mut decoded = decoder.values(origins, &mut links, &mut report)?;

        let redirection = match self.mode {
            // A campaign links the references from outside a part by itself.
            Mode::Part(_) => Redirection::default(),
            Mode::Whole | Mode::Frame(_) => {
                self.redirect_outside_references(&matching, &binding, context, &mut report)
            }
        };
        // The root remembers the dead references, so it is completed only once every value is linked.
        let dead = links.finish();
        let root = decoded.add_root(self, matching.root, &dead);
        let commit = Commit::new(self, &matching, &binding, decoded, redirection);

        report.unresolved = dead.unresolved;
        self.list_objects(&matching, findings, &binding, &commit.plan, &mut report);
        Ok(Prepared {
            moves: matching.paths.moves_of_added(),
            commit,
            binding,
            report,
            root,
            tombstones: dead.tombstones,
        })
    }

    /// The report of what is known before any object is looked at. It fails if the registry refuses unknown data.
    fn first_report(self) -> Result<Report, Error> {
        Ok(Report {
            salvaged: self.archive.metadata.extras.salvaged.clone(),
            unknown: self.unknown()?,
            ..self.saved.report.clone()
        })
    }

    /// A matcher that takes no account of the world's entities.
    fn matcher(self, children: &'a ChildChanges) -> Matcher<'a> {
        Matcher {
            saved: self.saved,
            level: self.level,
            elsewhere: self
                .mode
                .part()
                .map(|part| part.elsewhere)
                .unwrap_or_default(),
            children,
            needs_root: false,
            unsaved_slots: Vec::new(),
        }
    }
}
