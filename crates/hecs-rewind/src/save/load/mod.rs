//! Turns a save into a snapshot that fits the live world, and restores it.

mod claims;
mod columns;
mod fill;
mod handles;
mod identities;
mod links;
mod matching;
mod paths;
mod pieces;
mod providers;
mod runs;
mod shown;
mod slots;
mod tables;
mod unknown;
mod values;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;

pub(crate) use shown::Shown;

use self::columns::SavedColumns;
use self::handles::Handles;
use self::identities::Identities;
use self::links::Links;
use self::matching::Matching;
use self::pieces::Batch;
use super::{Archive, Entry, PartLoad, Report, anonymous};
use crate::column::{Column, Rows, bits, entity};
use crate::identity::{Identity, Root};
use crate::registry::{CARRIED, Hooks, IDENTITY, ROOT, Stage};
use crate::scene::Level;
use crate::snapshot::interrupted::Watch;
use crate::snapshot::restore::{Extras, Lost, Plan, Restore, Scope, Shelf, Strangers};
use crate::snapshot::{Snapshot, Survey};
use crate::{Context, Error, Registry};

/// What every step of a load reads.
#[derive(Clone, Copy)]
struct Load<'a> {
    registry: &'a Registry,
    archive: &'a hecs_rewind_format::Archive<'a>,
    world: &'a World,
    level: &'a Level,
    mode: Mode<'a>,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Whole,
    Part(PartLoad),
    /// A frame of a replay. It has no providers, and keeps the entities of the objects that were shown before it.
    Frame(&'a Shown),
}

impl Mode<'_> {
    fn part(self) -> Option<PartLoad> {
        if let Self::Part(part) = self {
            Some(part)
        } else {
            None
        }
    }

    fn roles(self) -> &'static [Role] {
        match self {
            Self::Whole => &Role::ALL,
            Self::Part(_) => &PartLoad::ROLES,
            Self::Frame(_) => &[Role::Component, Role::Resource, Role::Prefab],
        }
    }
}

/// A load that can no longer fail, and has not touched the world.
struct Prepared {
    survey: Survey,
    snapshot: Snapshot,
    plan: Plan,
    stage: Stage,
    follow: AHashMap<Entity, Entity>,
    providers: Vec<Box<dyn Column>>,
    handles: Handles,
    report: Report,
}

impl Registry {
    /// Refuses a save that a plain load would turn into a wrong world.
    fn check_fit(&self, world: &World, archive: &Archive<'_>) -> Result<(), Error> {
        if archive
            .0
            .container()
            .section(hecs_rewind_format::run::SECTION)
            .is_some()
        {
            return Err(Error::IsARun);
        }
        let saved = &archive.0.metadata;
        match Level::of(self, Root::of(world).as_deref()).built() {
            Some(built) if saved.has_world && saved.level.as_ref() != Some(built) => {
                Err(Error::OtherLevel {
                    saved: saved.level.clone(),
                    built: built.clone(),
                })
            }
            _ => Ok(()),
        }
    }

    /// Makes the world what it was when the save was made. It may be empty, the save's level as freshly built, or a
    /// game that is running in that level. Where the player left a placed object's value alone, today's level supplies it.
    ///
    /// A game that has a timeline calls [`Timeline::load`](crate::Timeline::load) instead.
    ///
    /// # Errors
    /// As for [`load_with`](Self::load_with).
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources, the providers and whatever prefabs, conversions and hooks need.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a saved resource or a provider is not lent mutably, and any error
    /// of [`dry_run`](Self::dry_run).
    pub fn load_with(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_fit(world, archive)?;
        self.load_own(world, archive, context)
    }

    /// Loads what the save itself holds, and none of the saves within it.
    pub(crate) fn load_own(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        self.check_providers(context)?;
        Ok(self.restore_save(world, archive, Mode::Whole, context)?.0)
    }

    pub(crate) fn load_part(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        part: PartLoad,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        Ok(self
            .restore_save(world, archive, Mode::Part(part), context)?
            .0)
    }

    pub(super) fn load_frame(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        earlier: &Shown,
        context: &Context<'_>,
    ) -> Result<(Report, Shown), Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        self.check_fit(world, archive)?;
        let (report, handles) = self.restore_save(world, archive, Mode::Frame(earlier), context)?;
        Ok((report, Shown::new(handles)))
    }

    fn restore_save(
        &self,
        world: &mut World,
        archive: &Archive<'_>,
        mode: Mode<'_>,
        context: &Context<'_>,
    ) -> Result<(Report, Handles), Error> {
        world.flush();
        Root::keep_in_time(world);
        // Declared first, so that it also sees a panic in dropping what was prepared.
        let watch;
        let Prepared {
            mut survey,
            snapshot,
            mut plan,
            mut stage,
            follow,
            providers,
            handles,
            mut report,
        } = prepare(self, world, archive, mode, context)?;
        watch = Watch::over(world);
        self.count_load();
        let restore = Restore {
            registry: self,
            snapshot: &snapshot,
            scope: Scope::Load,
            shelf: &Shelf::default(),
            context,
        };
        let hooks = if mode.part().is_some() {
            &Hooks::default()
        } else {
            self.hooks()
        };
        let extras = Extras {
            follow,
            aliases: AHashMap::default(),
            hooks,
            before_hooks: &|| self.give_to_providers(context, &providers),
            agenda: None,
        };
        let outcome = restore.run(
            watch.world,
            &mut survey,
            &mut plan,
            &mut stage.world,
            extras,
        );
        report.orphaned = outcome.orphaned;
        report.add_lost(outcome.lost);
        Ok((report, handles))
    }

    /// Gives the report that a load would give, and touches nothing. Use it to try old saves on each new build.
    ///
    /// It runs migrations, conversions and prefabs, but no hooks. So a component that a hook would bring back is listed
    /// as lost.
    ///
    /// # Errors
    /// [`Error::Decode`] if a saved value does not fit its type or a migration or a lent provider fails,
    /// [`Error::NoWorld`] if the save has only providers, [`Error::IsARun`] if it is a campaign's,
    /// [`Error::OtherLevel`] if the world holds another level, [`Error::UnknownVersion`] and
    /// [`Error::LayoutChanged`] if a type cannot be read, [`Error::Unknown`] if the registry refuses what it does not
    /// know, and [`Error::Prefab`] if a prefab fails.
    pub fn dry_run(
        &self,
        world: &World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.check_fit(world, archive)?;
        self.dry_run_own(world, archive, context)
    }

    pub(crate) fn dry_run_own(
        &self,
        world: &World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let Prepared {
            snapshot,
            plan,
            stage,
            follow,
            mut report,
            ..
        } = prepare(self, world, archive, Mode::Whole, context)?;
        let restore = Restore {
            registry: self,
            snapshot: &snapshot,
            scope: Scope::Load,
            shelf: &Shelf::default(),
            context,
        };
        report.add_lost(restore.lost(&plan, |revival| {
            Some(
                revival
                    .staged
                    .and_then(|part| stage.world.entity(part).ok()),
            )
        }));
        let objects = snapshot
            .tables
            .iter()
            .flat_map(|table| table.handles.iter());
        let alive: AHashSet<Entity> = objects.chain(&plan.outside).copied().map(entity).collect();
        report.orphaned = restore.orphans(world, &plan, |parent| {
            !alive.contains(follow.get(&parent).unwrap_or(&parent))
        });
        Ok(report)
    }
}

fn prepare(
    registry: &Registry,
    world: &World,
    archive: &Archive<'_>,
    mode: Mode<'_>,
    context: &Context<'_>,
) -> Result<Prepared, Error> {
    if !archive.0.metadata.has_world {
        return Err(Error::NoWorld);
    }
    let level = Level::of(registry, Root::of(world).as_deref());
    let load = Load {
        registry,
        archive: &archive.0,
        world,
        level: &level,
        mode,
    };
    let part = mode.part();
    let mut report = Report::default();
    let saved = SavedColumns::new(load, mode.roles(), &mut report)?;
    report.unknown = load.unknown(&saved)?;
    let mut matching = Matching::new(load, &saved, !report.unknown.is_empty(), &mut report)?;
    let found = std::mem::take(&mut matching.found);
    let handles = Handles::assign(load, &matching);
    let mut links = Links::new(load, &matching, &handles);

    let instances = load.instances(&saved, &matching, &mut links, context, &mut report)?;
    let identities = load.identities(&matching, &instances, &mut links);
    let mut stage = Stage::default();
    let staged = load.stage(&matching, &identities, &mut stage, &mut links, context)?;
    let sources = values::Sources {
        context,
        load,
        saved: &saved,
        matching: &matching,
        handles: &handles,
        stage: &stage.world,
        staged: &staged,
    };
    let mut columns = sources.components(&mut links, &mut report)?;
    let resources = if part.is_none() {
        sources.resources(&mut links, &mut report)?
    } else {
        Vec::new()
    };
    columns[CARRIED].add_batch(load.carried_components(
        &saved,
        &matching,
        &handles.of,
        &mut links,
    )?);
    let providers = if matches!(mode, Mode::Whole) {
        load.providers(&saved, &mut links, context, &mut report)?
    } else {
        Vec::new()
    };
    let leftovers = load.leftovers(&saved, &mut links)?;

    load.list_objects(&matching, &handles, &identities, found, &mut report);
    let mut survey = Survey::default();
    survey.read(world);
    let kept = &handles.kept;
    let follow = if part.is_none() {
        links.successors(&survey, kept, &identities)
    } else {
        AHashMap::default()
    };
    let root = load.root(
        &saved,
        &matching,
        &identities,
        leftovers,
        links.finish(&mut report),
    );
    columns[IDENTITY] = identities.into_pieces(&level, &matching);
    columns[ROOT].add_batch(Batch {
        objects: Vec::from_iter(matching.root),
        values: Rows::boxed(Vec::from_iter(root)),
    });
    let (mut snapshot, members) = load.tables(&matching, &handles, &mut columns);
    snapshot.resources = resources;

    let is_stranger = |handle| !kept.contains(handle);
    let strangers: Strangers<'_> = survey.live().any(is_stranger).then_some(&is_stranger);
    survey.find_tables(&snapshot);
    let mut plan = Plan::new(registry, world, &survey, &snapshot, Scope::Load, strangers);
    load.fill(
        &mut snapshot,
        &matching,
        (&members, &handles.of),
        &columns,
        (&plan, &survey),
    );
    // Filling can take components out of a table.
    survey.forget_tables();
    survey.find_tables(&snapshot);
    let staged: AHashMap<u64, Entity> = staged
        .into_iter()
        .map(|(object, part)| (handles.of[object as usize], part))
        .collect();
    plan.revive
        .iter_mut()
        .for_each(|revival| revival.staged = staged.get(&bits(revival.entity)).copied());
    let removed = plan
        .remove
        .iter()
        .filter(|&&entity| !world.satisfies::<&Root>(entity));
    report.removed = removed
        .map(|&entity| Entry {
            entity,
            path: path_in(world, entity),
        })
        .collect();
    Ok(Prepared {
        survey,
        snapshot,
        plan,
        stage,
        follow,
        providers,
        handles,
        report,
    })
}

fn path_in(world: &World, entity: Entity) -> Path {
    match world.get::<&Identity>(entity) {
        Ok(identity) => identity.path.clone(),
        Err(_) => Path::from_parts(None, anonymous(), entity.id()),
    }
}

impl Load<'_> {
    /// The path that an object will have. A root that the save lacks has none.
    fn path(&self, matching: &Matching<'_>, object: u32) -> Option<Path> {
        match matching.objects[object as usize].slot {
            Some(slot) => Some(self.level.baseline.identities()[slot as usize].path.clone()),
            None => ((object as usize) < self.archive.index().ids.len())
                .then(|| matching.paths.object(object)),
        }
    }

    fn list_objects(
        &self,
        matching: &Matching<'_>,
        handles: &Handles,
        identities: &Identities<'_>,
        mut found: Vec<Option<Path>>,
        report: &mut Report,
    ) {
        let index = self.archive.index();
        let (segments, have_moved) = (&index.segments[..], matching.paths.have_moved());
        report
            .matched
            .reserve(matching.objects.len().min(self.world.len() as usize));
        for (at, object) in matching
            .present()
            .filter(|(at, _)| Some(*at) != matching.root)
        {
            let handle = entity(handles.of[at as usize]);
            let path = found
                .get_mut(at as usize)
                .and_then(Option::take)
                .unwrap_or_else(|| {
                    identities.get(at).map_or_else(
                        || matching.paths.object(at),
                        |identity| identity.path.clone(),
                    )
                });
            let Some(segment) = segments.get(at as usize) else {
                report.added.push(Entry {
                    entity: handle,
                    path,
                });
                continue;
            };
            if have_moved && self.archive.key(segment) != path.key() {
                report
                    .redirected
                    .push((self.archive.path(segment), path.clone()));
            }
            if object.live.is_some() {
                &mut report.matched
            } else {
                &mut report.respawned
            }
            .push(Entry {
                entity: handle,
                path,
            });
            if handles.saved[at as usize] != bits(handle) {
                report
                    .moved
                    .push((entity(handles.saved[at as usize]), handle));
            }
        }
        report.exact = handles.exact;
    }
}

impl Report {
    fn add_lost(&mut self, more: Vec<Lost>) {
        self.lost.extend(more);
        self.lost.sort_by_key(|lost| lost.entity);
        self.lost.dedup_by(|next, lost| {
            let same = next.entity == lost.entity;
            if same {
                lost.components.append(&mut next.components);
                lost.undeclared += next.undeclared;
            }
            same
        });
        if self.lost.iter().any(|lost| lost.path.is_none()) {
            let paths: AHashMap<Entity, &Path> = self
                .respawned
                .iter()
                .map(|entry| (entry.entity, &entry.path))
                .collect();
            for lost in self.lost.iter_mut().filter(|lost| lost.path.is_none()) {
                lost.path = paths.get(&lost.entity).copied().cloned();
            }
        }
    }
}
