//! The one way through a load, for plain saves, the frames of replays and the parts of runs.
//!
//! [`Load::prepare`] runs the stages in order. Each reads the results of those before it, and none touches the world.

mod bind;
mod commit;
mod decode;
mod level_copies;
mod part;
mod report;
mod visit;
mod whole;

use hecs::{Entity, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Sharing;
use hecs_rewind_format::{Archive, Moves};

pub(crate) use bind::{IdPool, ShownEntities};
pub(crate) use level_copies::LevelCopies;
pub(crate) use part::{LoadedPart, PartLoader};
pub(crate) use visit::HistoryLoader;

use self::bind::{Binding, Links, Live};
use self::commit::Commit;
use self::decode::Decoder;
use self::part::Part;
use super::Report;
use super::columns::{Input, SavedColumns};
use super::matching::{ChildChanges, Matcher};
use crate::identity::Root;
use crate::scene::Level;
use crate::snapshot::{Redirection, WorldScan};
use crate::{Context, Error, Registry};

/// What every stage of a load reads.
#[derive(Clone, Copy)]
struct Load<'a> {
    registry: &'a Registry,
    archive: &'a Archive<'a>,
    saved: &'a SavedColumns<'a>,
    world: &'a World,
    level: &'a Level,
    mode: Mode<'a>,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Whole,
    /// A level or a traveller of a run.
    Part(&'a Part<'a>),
    /// A frame of a replay. It has no providers, and keeps the entities of the objects that were shown before it.
    Frame(&'a ShownEntities),
}

impl<'a> Mode<'a> {
    fn part(self) -> Option<&'a Part<'a>> {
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
    stand_ins: Vec<(Entity, Entity)>,
    moves: Moves,
}

impl Registry {
    fn saved_columns<'a>(
        &'a self,
        archive: &'a Archive<'a>,
        roles: &[Role],
    ) -> Result<SavedColumns<'a>, Error> {
        if roles.contains(&Role::Component) && !archive.metadata.has_world {
            return Err(Error::NoWorld);
        }
        SavedColumns::new(
            Input {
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
        let Input { registry, archive } = saved.input;
        Self {
            registry,
            archive,
            saved,
            world,
            level,
            mode,
        }
    }

    fn prepare(self, context: &Context<'_>) -> Result<Prepared, Error> {
        let _sharing = Sharing::begin();
        self.prepare_with(None, self.first_report()?, context)
    }

    /// What a patch has done to objects' `children` shows only halfway. In that rare case the stages start again.
    fn prepare_with(
        self,
        children: Option<&ChildChanges>,
        mut report: Report,
        context: &Context<'_>,
    ) -> Result<Prepared, Error> {
        let (live, unchanged) = (Live::find(self.world, self.level), ChildChanges::default());
        let needs_root =
            live.root.is_some() || !report.unknown.is_empty() || self.mode.part().is_some();
        let matcher = Matcher {
            needs_root,
            unsaved_slots: live.unsaved_slots(),
            ..self.matcher(children.unwrap_or(&unchanged))
        };
        let (matching, findings) = matcher.run()?;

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
            let report = Report {
                held_back: report.held_back,
                ..self.first_report()?
            };
            return self.prepare_with(Some(&children), report, context);
        }
        let mut decoded = decoder.values(origins, &mut links, &mut report)?;

        let mut scan = WorldScan::default();
        scan.read(self.world);
        let successors = match self.mode {
            Mode::Part(_) => Redirection::default(),
            Mode::Whole | Mode::Frame(_) => {
                self.successors(&matching, &binding, context, &mut report)
            }
        };
        let dead = links.finish();
        let root = decoded.add_root(self, matching.root, &dead);
        let commit = Commit::new(self, (&matching, &binding), decoded, scan, successors);

        report.unresolved = dead.unresolved;
        self.list_objects((&matching, findings), &binding, &commit.plan, &mut report);
        Ok(Prepared {
            moves: matching.paths.moves_of_added(),
            commit,
            binding,
            report,
            root,
            stand_ins: dead.stand_ins,
        })
    }

    /// What is known before any object is looked at.
    fn first_report(self) -> Result<Report, Error> {
        Ok(Report {
            salvaged: self.archive.metadata.extras.salvaged.clone(),
            unknown: self.unknown()?,
            ..self.saved.report.clone()
        })
    }

    fn matcher(self, children: &'a ChildChanges) -> Matcher<'a> {
        Matcher {
            saved: self.saved,
            level: self.level,
            elsewhere: self.mode.part().map(|it| it.elsewhere).unwrap_or_default(),
            children,
            needs_root: false,
            unsaved_slots: Vec::new(),
        }
    }
}
