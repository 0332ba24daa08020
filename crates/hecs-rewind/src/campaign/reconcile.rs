//! Fits a level that has just been built to the objects that were born in it and are elsewhere.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::{Path, PathMemo};

use super::moves::{Moves, Patches};
use super::scratch::Part;
use super::stored::{self, Guest};
use super::{
    Campaign, CampaignError, Done, LevelState, Stored, Tops, all_steps, base_of, generated, links,
};
use crate::identity::{Identity, Party, Root};
use crate::registry::KEY;
use crate::save::Conflict;
use crate::save::PartLoad;
use crate::scene::Level;
use crate::{Context, Error, Key};

/// What the rest of the run knows of one level's paths.
#[derive(Default)]
pub(super) struct Abroad {
    /// The objects that were born there.
    guests: Vec<Guest>,
    /// The paths that references lead to.
    targets: Vec<Path>,
}

/// Paths, each with the key that its object had.
type Keyed = Vec<(Path, Arc<str>)>;

impl Campaign {
    /// `renumbering` is what is about to happen to the world's paths.
    pub(super) fn abroad(&self, world: &World, renumbering: &Moves, level: &str) -> Done<Abroad> {
        let (mut is_native, mut renumber, mut abroad) =
            (born_in(level), renumbering.mover(), Abroad::default());
        for contents in self.stored_contents()? {
            abroad.guests.extend(
                contents
                    .guests
                    .iter()
                    .filter(|it| is_native(&it.path))
                    .cloned(),
            );
            abroad
                .targets
                .extend(contents.targets.iter().filter(|it| is_native(it)).cloned());
        }
        for (identity, key) in &mut world.query::<(&Identity, Option<&Key>)>() {
            let path = renumber(&identity.path);
            if is_native(&path) {
                let (key, prefab) = (
                    key.map(|key| Arc::from(&**key)),
                    identity.prefab(&self.registry).map(str::to_owned),
                );
                abroad.guests.push(Guest {
                    path,
                    key,
                    prefab,
                    is_dead: false,
                });
            }
        }
        // The world's roster overrules the records: it has the newly dead, and lacks the dismissed.
        if let Some(party) = Party::of(world) {
            let seated: AHashSet<&Path> = party.seats.iter().map(|seat| &seat.path).collect();
            abroad
                .guests
                .retain(|guest| !guest.is_dead || seated.contains(&guest.path));
            for seat in party.seats.iter().filter(|seat| is_native(&seat.path)) {
                let key = seat
                    .keepsake
                    .iter()
                    .flat_map(|rows| rows.iter())
                    .find(|(at, _)| *at == KEY);
                let key = key.map(|(_, row)| Arc::from(&*row.rows::<Key>()[0]));
                abroad.guests.push(Guest {
                    path: seat.path.clone(),
                    key,
                    prefab: None,
                    is_dead: true,
                });
            }
        }
        let remembered = self.root.remembered.iter().flat_map(|paths| paths.values());
        abroad
            .targets
            .extend(remembered.filter(|it| is_native(it)).cloned());
        Ok(abroad)
    }

    /// Lays the level's remembered state over it, or else takes out of it what exists elsewhere. Returns the moves that
    /// the rest of the run must make, so that one path means one object everywhere.
    pub(super) fn reconcile(
        &self,
        part: &mut Part,
        level: &str,
        abroad: Abroad,
        context: &Context<'_>,
    ) -> Done<Moves> {
        let (
            base,
            mut is_native,
            Abroad {
                mut guests,
                targets,
            },
        ) = (base_of(level), born_in(level), abroad);
        let mut keyed: Keyed = guests
            .iter()
            .filter_map(|it| Some((it.path.clone(), it.key.clone()?)))
            .collect();
        let mut moves = Moves::default();
        if let Some(LevelState::Away(stored)) = self.levels.get(level) {
            moves = self
                .lay_over(part, stored, &mut keyed, context)
                .map_err(CampaignError::in_level(level))?;
            moves.0.retain(|from, _| is_native(from));
        }
        keyed.retain(|(path, _)| is_native(path));
        let matched = self.match_keys(&part.world, keyed);
        moves.0.extend(
            matched
                .0
                .iter()
                .map(|(from, to)| (from.clone(), to.clone())),
        );

        let claimed: AHashSet<&Path> = matched.0.values().collect();
        let known: AHashSet<Path> = guests
            .iter()
            .map(|it| &it.path)
            .chain(&targets)
            .cloned()
            .collect();
        let mut doubles = Vec::new();
        let (mut depths, mut moved) = (PathMemo::default(), PathMemo::default());
        guests.sort_by_cached_key(|guest| {
            depths.get(&guest.path, |_, above| above.map_or(0_usize, |it| it + 1))
        });
        // In this order a path's move is settled before it is remembered as an ancestor.
        for guest in &guests {
            let path = moves.apply(&guest.path, &mut moved);
            let built = self.scene.find(&part.world, &path);
            // A remembered level has already dropped what left it. So what it has at the path is new, or a corpse.
            let is_another = match built {
                Some(_) if part.report.is_some() => !guest.is_dead,
                Some(built) => !self.may_be(guest, &part.world, built),
                None => path == base,
            };
            if is_another || claimed.contains(&path) && !matched.0.contains_key(&guest.path) {
                let is_free =
                    |it: &Path| !known.contains(it) && self.scene.find(&part.world, it).is_none();
                let moved_to = displaced(&path, is_free);
                moves.0.insert(guest.path.clone(), moved_to.clone());
                if let Some(report) = &mut part.report {
                    report
                        .conflicts
                        .push(Conflict::PathTaken { path, moved_to });
                }
            } else if part.report.is_none() {
                doubles.extend(built);
            }
        }
        self.reserve(
            &part.world,
            &known.iter().map(moves.mover()).collect::<Vec<_>>(),
        );
        if !doubles.is_empty() {
            let doubles = self.scene.subtrees(&part.world, &doubles);
            links::depart(
                &self.registry,
                &mut part.world,
                part.root,
                &doubles,
                &Context::new(),
            );
        }
        Ok(moves)
    }

    /// Returns the moves that the load made besides redirects, and adds the keys that the stored level has.
    fn lay_over(
        &self,
        part: &mut Part,
        stored: &Stored,
        keyed: &mut Keyed,
        context: &Context<'_>,
    ) -> Result<Moves, Error> {
        self.load_stored(part, stored, PartLoad { runs_prefabs: true }, context)?;
        let archive = stored.open(&self.limits)?;
        let (index, patches) = (archive.0.index(), Patches::since(&self.registry, &archive));
        let alive = stored::keys(&self.registry, &archive)?.into_iter();
        let alive =
            alive.map(|(object, key)| (archive.0.path(&index.segments[object as usize]), key));
        let destroyed = index.destroyed.iter().filter_map(|gone| {
            Some((
                archive.0.shared_path(gone.path.to_native())?.clone(),
                Arc::from(gone.key.as_deref()?),
            ))
        });
        keyed.extend(
            alive
                .chain(destroyed)
                .map(|(path, key)| (patches.redirect(path), key)),
        );
        let moved = part.report.iter().flat_map(|report| &report.redirected);
        Ok(Moves(
            moved
                .map(|(from, to)| (patches.redirect(from.clone()), to.clone()))
                .collect(),
        ))
    }

    /// Pairs each path with the one that the level now gives its key. A key that either side has twice is not used.
    fn match_keys(&self, level: &World, keyed: Keyed) -> Moves {
        fn by_key<'a>(
            pairs: impl Iterator<Item = (&'a Path, &'a str)>,
        ) -> AHashMap<&'a str, Option<&'a Path>> {
            let mut paths = AHashMap::new();
            for (path, key) in pairs {
                let known = paths.entry(key).or_insert(Some(path));
                *known = known.filter(|known| *known == path);
            }
            paths
        }
        let baseline = &Level::of(&self.registry, Root::of(level).as_deref()).baseline;
        let built = baseline.objects.columns[KEY].iter::<Key>();
        let now =
            by_key(built.map(|(slot, key)| (&baseline.identities()[slot as usize].path, &**key)));
        let then = by_key(keyed.iter().map(|(path, key)| (path, &**key)));
        Moves(
            then.into_iter()
                .filter_map(|(key, path)| Some((path?.clone(), (*now.get(key)?)?.clone())))
                .collect(),
        )
    }

    /// As in any load, two objects of one path are the same unless their keys or their prefabs differ.
    fn may_be(&self, guest: &Guest, level: &World, built: Entity) -> bool {
        let key = level.get::<&Key>(built).ok();
        guest
            .key
            .as_deref()
            .zip(key.as_deref())
            .is_none_or(|(theirs, ours)| theirs == &**ours)
            && guest
                .prefab
                .as_deref()
                .zip(self.scene.prefab(level, built))
                .is_none_or(|(theirs, ours)| theirs == ours)
    }

    /// Makes sure that no object is born with one of these paths, or with one that leads to them.
    pub(super) fn reserve<'a>(&self, world: &World, paths: impl IntoIterator<Item = &'a Path>) {
        for step in all_steps(paths) {
            let parent = step
                .parent()
                .and_then(|parent| self.scene.find(world, parent));
            if let Some(mut parent) =
                parent.and_then(|parent| world.get::<&mut Identity>(parent).ok())
            {
                parent.counters.pass(step);
            }
        }
    }
}

/// A test for the paths of a level.
fn born_in(level: &str) -> impl FnMut(&Path) -> bool + use<> {
    let (base, mut tops) = (base_of(level), Tops::default());
    move |path| tops.of(path) == base
}

/// A path like `/0#displaced.Crate`, which no level builds and no counter gives.
fn displaced(path: &Path, is_free: impl Fn(&Path) -> bool) -> Path {
    let displace = |path: &Path| {
        let text = format!(
            "displaced{}{}",
            if path.label().generated { '#' } else { '.' },
            path.label().text
        );
        Path::from_parts(path.parent(), generated(&text), path.number())
    };
    std::iter::successors(Some(displace(path)), |it| Some(displace(it)))
        .find(is_free)
        .expect("paths never run out")
}
