//! Loads the parts of a run, for a campaign. A part has no resources or providers, runs no hooks, and takes its handles
//! from those that the game's world has free.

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

/// The only columns that a part has.
const ROLES: [Role; 2] = [Role::Component, Role::Prefab];

/// What the stages need to know of a part. A [`PartLoader`] makes it from its own fields.
#[derive(Clone, Copy)]
pub(super) struct PartInput<'a> {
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
    /// Whether respawned objects get what their prefabs build. Without that they have only their saved components.
    pub runs_prefabs: bool,
}

/// What a campaign needs to know of a part once it is loaded.
pub(crate) struct LoadedPart {
    pub report: Report,
    /// It holds the part's counters, and the paths behind its dead references.
    pub root: Root,
    /// Each handle that was made up for a dead reference, and the handle that the reference had.
    pub tombstones: Vec<(Entity, Entity)>,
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
        // The part replaces nothing, so it is prepared against an empty world.
        let mut prepared = self.prepare(&saved, &World::new(), elsewhere)?;
        self.id_pool.spend(prepared.binding.given_handles());
        let mut loaded = self.take_outcome(&mut prepared);
        prepared
            .commit
            .add_to(self.registry, world, self.context, &mut loaded.report);
        Ok(loaded)
    }

    /// Lays a level's saved state over the level, which has just been built in a world of its own. The caller then
    /// brings the id pool up to date from that world.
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
        // Building the level has used ids, and taking the level copies out has freed some.
        self.id_pool.free = level.freelist().map(bits).collect();
        self.id_pool.ids = level.len() as usize + self.id_pool.free.len();

        let mut prepared = self.prepare(&saved, level, elsewhere)?;
        let mut loaded = self.take_outcome(&mut prepared);
        // The level is not in the game's world yet, so none of the game's hooks may run.
        let hooks = Hooks::default();
        let report = &mut loaded.report;
        prepared
            .commit
            .restore(self.registry, level, &hooks, self.context, report);
        // The level copies left the world before the plan was made, so the plan does not list them.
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
        let part = PartInput {
            elsewhere,
            id_pool: &self.id_pool,
            level_copies: self.level_copies,
            runs_prefabs: self.runs_prefabs,
        };
        let level = Level::of(self.registry, Root::of(world).as_deref());
        Load::new(saved, world, &level, Mode::Part(&part)).prepare(self.context)
    }

    /// Moves the campaign's share of the results out of `prepared`, and gives its commit the level copies that it
    /// needs.
    fn take_outcome(&mut self, prepared: &mut Prepared) -> LoadedPart {
        prepared.commit.take_level_copies(self.level_copies);
        let root = prepared.root.take().expect("a part always gets a root");
        // The next part's tombstones must start below this one's.
        self.id_pool.last_tombstone = root.last_tombstone;
        LoadedPart {
            report: std::mem::take(&mut prepared.report),
            root,
            tombstones: std::mem::take(&mut prepared.tombstones),
            moves: std::mem::take(&mut prepared.moves),
        }
    }
}

/// The entities of a freshly built level that become [`LevelCopies`], in the order of their slots. They are those that
/// stand for absent objects which follow the level, and the new ones below objects that are gone.
fn find_level_copies(
    saved: &SavedColumns<'_>,
    world: &World,
    elsewhere: Elsewhere<'_>,
) -> Result<Vec<(Entity, Path)>, Error> {
    if !elsewhere.objects.iter().any(|it| it.follows_level) {
        return Ok(Vec::new());
    }
    let level = Level::of(saved.input.registry, Root::of(world).as_deref());
    let load = Load::new(saved, world, &level, Mode::Whole);
    let children = ChildChanges::default();
    // Only a matching can tell which slot an absent object has today. This one is made for that alone.
    let mut matcher = load.matcher(&children);
    matcher.elsewhere = elsewhere;
    let (matching, _) = matcher.match_objects()?;

    let baseline = &level.baseline;
    let moves = matching.paths.moves_of_added();
    let followers = elsewhere
        .objects
        .iter()
        .filter(|absent| absent.follows_level);
    let mut moved = moves.mover();
    let slots =
        followers.filter_map(|absent| baseline.slots.get(&moved(&absent.path).key()).copied());
    let mut slots: Vec<u32> = slots
        .filter(|&slot| matching.by_slot[slot as usize].is_none())
        .collect();
    slots.extend(&matching.new_under_gone);
    // The level copies are wanted in the level's own order, each once.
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
