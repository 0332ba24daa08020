//! Turns a save into a snapshot that fits the live world, and restores it.

mod handles;
mod identities;
mod links;
mod matching;
mod tables;
mod values;

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use self::handles::Handles;
use self::links::Links;
use self::matching::{Matching, Object};
use super::{Archive, Entry, Report, anonymous};
use crate::column::{bits, entity};
use crate::identity::{Identity, Root};
use crate::registry::Stage;
use crate::scene::Level;
use crate::snapshot::allocator::IdSet;
use crate::snapshot::restore::{Plan, Restore, Scope, Shelf};
use crate::snapshot::{Snapshot, Survey};
use crate::{Context, Error, Registry};

/// What every step of a load reads.
#[derive(Clone, Copy)]
struct Load<'a> {
    registry: &'a Registry,
    archive: &'a hecs_rewind_format::Archive<'a>,
    world: &'a World,
    level: &'a Level,
}

/// A load that can no longer fail, and has not touched the world.
struct Prepared {
    snapshot: Snapshot,
    plan: Plan,
    stage: Stage,
    follow: AHashMap<Entity, Entity>,
    report: Report,
}

impl Registry {
    /// Makes the world what it was when the save was made. It may be empty, a freshly built level, or a running game.
    ///
    /// A game that has a timeline calls [`Timeline::load`](crate::Timeline::load) instead.
    ///
    /// # Errors
    /// As for [`load_with`](Self::load_with).
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources and whatever prefabs, conversions and hooks need.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a saved resource is not lent mutably, [`Error::Decode`] if a saved value does not
    /// fit its type, and [`Error::Prefab`] if a prefab fails.
    pub fn load_with(&self, world: &mut World, archive: &Archive<'_>, context: &Context<'_>) -> Result<Report, Error> {
        self.check_resources(context, true, |storage| storage.codec.is_some())?;
        let (mut survey, shelf) = (Survey::default(), Shelf::default());
        survey.take(world);
        let Prepared { snapshot, plan, mut stage, follow, mut report } =
            prepare(self, world, &survey, archive, context)?;
        let restore = Restore { registry: self, snapshot: &snapshot, scope: Scope::Load, shelf: &shelf, context };
        let outcome = restore.run(world, &mut survey, plan, &mut stage.world, follow, &AHashMap::default());
        report.orphaned = outcome.orphaned;
        report.add_lost(outcome.lost);
        Ok(report)
    }
}

fn prepare(
    registry: &Registry,
    world: &World,
    survey: &Survey,
    archive: &Archive<'_>,
    context: &Context<'_>,
) -> Result<Prepared, Error> {
    let level: Arc<Level> = Level::of(registry, Root::of(world).as_deref());
    let load = Load { registry, archive: &archive.0, world, level: &level };
    let matching = Matching::new(load);
    let handles = Handles::assign(load, &matching);
    let mut links = Links::new(load, &matching, &handles);
    let mut report = Report { unknown: load.unknown(), ..Report::default() };

    let identities = load.identities(&matching, &mut links, context)?;
    let mut stage = Stage::default();
    let staged = load.stage(&matching, &identities, &mut stage, &mut links, context)?;
    let sources =
        values::Sources { load, matching: &matching, handles: &handles, stage: &stage.world, staged: &staged, context };
    let mut columns = sources.components(&mut links, &mut report)?;
    let resources = sources.resources(&mut links, &mut report)?;

    load.list_objects(&matching, &handles, &identities, &mut report);
    let kept: IdSet = matching.objects.iter().filter_map(|object| object.live).map(bits).collect();
    let follow = links.successors(survey, &kept, &identities);
    let root = load.root(&matching, links.finish(&mut report));
    values::add_identities(&mut columns, &matching, identities, root);
    let mut snapshot = load.tables(&matching, &handles, columns);
    snapshot.resources = resources;

    let mut plan = Plan::new(registry, world, survey, &snapshot, Scope::Load, Some(&|handle| !kept.contains(handle)));
    let staged: AHashMap<u64, Entity> =
        staged.into_iter().map(|(object, part)| (handles.of[object as usize], part)).collect();
    plan.revive.iter_mut().for_each(|revival| revival.staged = staged.get(&bits(revival.entity)).copied());
    let removed = plan.remove.iter().filter(|&&entity| !world.satisfies::<&Root>(entity));
    report.removed = removed.map(|&entity| Entry { entity, path: path_in(world, entity) }).collect();
    Ok(Prepared { snapshot, plan, stage, follow, report })
}

fn path_in(world: &World, entity: Entity) -> Path {
    match world.get::<&Identity>(entity) {
        Ok(identity) => identity.path.clone(),
        Err(_) => Path::from_parts(None, anonymous(), entity.id()),
    }
}

impl Load<'_> {
    /// The path for messages about an object.
    fn path(&self, matching: &Matching, object: u32) -> Option<Path> {
        match matching.objects[object as usize].slot {
            Some(slot) => Some(self.level.baseline.identities()[slot as usize].path.clone()),
            None => self.archive.index().segments.get(object as usize).map(|segment| self.archive.path(segment)),
        }
    }

    fn list_objects(
        &self,
        matching: &Matching,
        handles: &Handles,
        identities: &[Option<Identity>],
        report: &mut Report,
    ) {
        let index = self.archive.index();
        for (at, Object { live, .. }) in matching.present().filter(|(at, _)| Some(*at) != matching.root) {
            let handle = entity(handles.of[at as usize]);
            let path = identities[at as usize].as_ref().map(|identity| identity.path.clone());
            let entry = Entry {
                entity: handle,
                path: path.or_else(|| self.path(matching, at)).expect("it is saved or placed"),
            };
            if at as usize >= index.ids.len() {
                report.added.push(entry);
                continue;
            }
            if live.is_some() { &mut report.matched } else { &mut report.respawned }.push(entry);
            if index.handle(at as usize) != bits(handle) {
                report.moved.push((entity(index.handle(at as usize)), handle));
            }
        }
        report.exact = handles.exact;
    }
}

impl Report {
    fn add_lost(&mut self, more: Vec<crate::Lost>) {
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
            let paths: AHashMap<Entity, &Path> =
                self.respawned.iter().map(|entry| (entry.entity, &entry.path)).collect();
            for lost in self.lost.iter_mut().filter(|lost| lost.path.is_none()) {
                lost.path = paths.get(&lost.entity).copied().cloned();
            }
        }
    }
}
