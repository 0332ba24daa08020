//! Loads the parts of a run: with no resources, providers or hooks, and under handles from the game's world.

use hecs::{Entity, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Archive, Moves, Path};

use super::bind::IdPool;
use super::{LevelCopies, Load, Mode, Prepared};
use crate::column::{bits, entity};
use crate::identity::Root;
use crate::registry::Hooks;
use crate::save::Entry;
use crate::save::columns::SavedColumns;
use crate::save::matching::{ChildChanges, Elsewhere};
use crate::scene::Level;
use crate::{Context, Error, Registry, Report};

const ROLES: [Role; 2] = [Role::Component, Role::Prefab];

/// What the stages need to know of a part.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub elsewhere: Elsewhere<'a>,
    pub id_pool: &'a IdPool,
    pub level_copies: &'a LevelCopies,
    pub runs_prefabs: bool,
}

/// Loads one part after another on their way into a world.
pub(crate) struct PartLoader<'a, 'loans> {
    pub registry: &'a Registry,
    pub context: &'a Context<'loans>,
    pub id_pool: IdPool,
    pub level_copies: &'a mut LevelCopies,
    pub runs_prefabs: bool,
}

pub(crate) struct LoadedPart {
    pub report: Report,
    /// It holds the part's counters, and the paths behind its dead references.
    pub root: Root,
    /// Each handle that was made up for a dead reference, and the handle that the reference had.
    pub stand_ins: Vec<(Entity, Entity)>,
    /// What the rest of the run must do to its paths, so that one path means one object everywhere.
    pub moves: Moves,
}

impl PartLoader<'_, '_> {
    /// Adds a part's objects to a world, and leaves its freelist as it happens to be.
    pub fn add(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        moves: &[Moves],
    ) -> Result<LoadedPart, Error> {
        let saved = self.registry.saved_columns(archive, &ROLES)?;
        let elsewhere = Elsewhere {
            moves,
            ..Elsewhere::default()
        };
        let mut prepared = self.prepare(&saved, &World::new(), elsewhere)?;
        self.id_pool
            .spend(prepared.binding.of.iter().copied().filter(|it| *it != 0));
        let mut loaded = self.take_outcome(&mut prepared);
        prepared
            .commit
            .add_to(self.registry, world, self.context, &mut loaded.report);
        Ok(loaded)
    }

    /// Lays a level's saved state over the level, which has just been built in a world of its own. The caller then
    /// brings the supply up to date from that world.
    pub fn lay_over(
        &mut self,
        level: &mut World,
        archive: &Archive<'_>,
        elsewhere: Elsewhere<'_>,
    ) -> Result<LoadedPart, Error> {
        let saved = self.registry.saved_columns(archive, &ROLES)?;
        let level_copies = find_level_copies(&saved, level, elsewhere)?;
        self.level_copies
            .take_in(self.registry, level, &level_copies);
        self.id_pool.free = level.freelist().map(bits).collect();
        self.id_pool.ids = level.len() as usize + self.id_pool.free.len();

        let mut prepared = self.prepare(&saved, level, elsewhere)?;
        let mut loaded = self.take_outcome(&mut prepared);
        let (hooks, report) = (Hooks::default(), &mut loaded.report);
        prepared
            .commit
            .restore(self.registry, level, &hooks, self.context, report);
        report.removed.extend(
            level_copies
                .into_iter()
                .map(|(entity, path)| Entry { entity, path }),
        );
        Ok(loaded)
    }

    fn prepare(
        &self,
        saved: &SavedColumns<'_>,
        world: &World,
        elsewhere: Elsewhere<'_>,
    ) -> Result<Prepared, Error> {
        let part = Part {
            elsewhere,
            id_pool: &self.id_pool,
            level_copies: self.level_copies,
            runs_prefabs: self.runs_prefabs,
        };
        let level = Level::of(self.registry, Root::of(world).as_deref());
        Load::new(saved, world, &level, Mode::Part(&part)).prepare(self.context)
    }

    fn take_outcome(&mut self, prepared: &mut Prepared) -> LoadedPart {
        prepared.commit.take_level_copies(self.level_copies);
        let root = prepared.root.take().expect("a part always gets a root");
        self.id_pool.last_tombstone = root.last_tombstone;
        LoadedPart {
            report: std::mem::take(&mut prepared.report),
            root,
            stand_ins: std::mem::take(&mut prepared.stand_ins),
            moves: std::mem::take(&mut prepared.moves),
        }
    }
}

/// The level's entities that stand for objects elsewhere which follow it, and the new ones below those.
fn find_level_copies(
    saved: &SavedColumns<'_>,
    world: &World,
    elsewhere: Elsewhere<'_>,
) -> Result<Vec<(Entity, Path)>, Error> {
    if !elsewhere.objects.iter().any(|it| it.follows_level) {
        return Ok(Vec::new());
    }
    let level = Level::of(saved.input.registry, Root::of(world).as_deref());
    let (load, children) = (
        Load::new(saved, world, &level, Mode::Whole),
        ChildChanges::default(),
    );
    let mut matcher = load.matcher(&children);
    matcher.elsewhere = elsewhere;
    let (matching, _) = matcher.run()?;

    let (baseline, moves) = (&level.baseline, matching.paths.moves_of_added());
    let (followers, mut moved) = (
        elsewhere.objects.iter().filter(|it| it.follows_level),
        moves.mover(),
    );
    let slots = followers.filter_map(|it| baseline.slots.get(&moved(&it.path).key()).copied());
    let mut slots: Vec<u32> = slots
        .filter(|&it| matching.by_slot[it as usize].is_none())
        .collect();
    slots.extend(&matching.stillborn);
    slots.sort_unstable();
    slots.dedup();
    let level_copies = slots.into_iter().map(|slot| {
        let handle = entity(baseline.objects.handles[slot as usize]);
        (handle, baseline.identities()[slot as usize].path.clone())
    });
    Ok(level_copies
        .filter(|(handle, _)| world.contains(*handle))
        .collect())
}
