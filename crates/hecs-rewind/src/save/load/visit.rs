//! Takes a world that a save has been loaded into through that save's earlier frames, and back.
//!
//! Only the game's own world has its level's unregistered components, and so the archetypes that each frame had. But the
//! present must not suffer for the visit. An entity that no load could make again steps aside while the frames lack it.

use ahash::AHashSet;
use hecs::{Entity, World};
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::replay::Reader;

use super::bind::ShownEntities;
use super::{Mode, Prepared};
use crate::allocator::{self, IdSet};
use crate::column::bits;
use crate::identity::{Identity, IndexCache, Root};
use crate::snapshot::interrupted;
use crate::{Archive, Context, Error, Registry, Report, Scene};

pub(crate) struct HistoryLoader {
    registry: Registry,
    frames: Reader,
    shown: ShownEntities,
    /// That of the frame last shown.
    pub epoch: u64,
    /// The entities that must be there afterwards. Each that has stepped aside is in `aside`, beside its handle there.
    protected: AHashSet<Entity>,
    aside: (World, Vec<(Entity, Entity)>),
    /// Whether the present has its saved handles. References from outside then hold again at the end, and are left alone.
    has_saved_handles: bool,
    /// Whether the scene's root, if the world has one, has only come with one of the frames.
    owns_root: bool,
}

impl HistoryLoader {
    /// Fails if the last frame, which is the way back, could not be shown. `had_root` is whether the world had a scene before
    /// the save was loaded.
    pub fn begin(
        (registry, mut frames): (&Registry, Reader),
        world: &World,
        (protected, has_saved_handles): (AHashSet<Entity>, bool),
        had_root: bool,
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        let (last, epoch) = frames.frame(frames.frames() - 1)?;
        let shown = if has_saved_handles {
            ShownEntities::as_saved(&last)
        } else {
            ShownEntities::default()
        };
        let last = Archive::new(last);
        registry.check_fit(world, &last)?;
        registry.prepare(world, &last, Mode::Frame(&shown), context)?;
        drop(last);
        Ok(Self {
            registry: registry.clone(),
            frames,
            shown,
            epoch,
            protected,
            aside: Default::default(),
            has_saved_handles,
            owns_root: !had_root,
        })
    }

    /// The last is the save's own.
    pub fn frames(&self) -> usize {
        self.frames.frames()
    }

    pub fn show(
        &mut self,
        world: &mut World,
        frame: usize,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let (archive, epoch) = self.frames.frame(frame)?;
        let archive = Archive::new(archive);
        self.registry.check_fit(world, &archive)?;
        world.flush();
        // A load keeps a root that it finds, which would take the handle of another entity.
        let has_root = archive
            .0
            .index()
            .kinds
            .iter()
            .any(|kind| *kind == Kind::Root);
        Root::find(world)
            .filter(|_| self.owns_root && !has_root)
            .inspect(|root| _ = world.despawn(*root));

        let earlier = if epoch == self.epoch {
            &self.shown
        } else {
            &ShownEntities::default()
        };
        let mut prepared = self
            .registry
            .prepare(world, &archive, Mode::Frame(earlier), context)?;
        let leaving: Vec<Entity> = prepared
            .commit
            .plan
            .remove
            .iter()
            .copied()
            .filter(|it| self.protected.remove(it))
            .collect();
        if !leaving.is_empty() {
            let (aside, handles) = &mut self.aside;
            handles.extend(
                leaving
                    .into_iter()
                    .map(|it| (it, allocator::take_out(world, aside, it))),
            );
            prepared = self
                .registry
                .prepare(world, &archive, Mode::Frame(earlier), context)?;
        }
        let Prepared {
            mut commit,
            binding,
            mut report,
            ..
        } = prepared;
        if self.has_saved_handles {
            commit.leave_references();
        }
        commit.restore(
            &self.registry,
            world,
            self.registry.hooks(),
            context,
            &mut report,
        );
        (self.shown, self.epoch) = (ShownEntities::new(binding), epoch);
        Ok(report)
    }

    /// Puts each entity that has stepped aside in the place of whichever has its id or its path now. A load must follow, to
    /// give it its values.
    pub fn bring_back(&mut self, world: &mut World, context: &Context<'_>) {
        let (mut aside, handles) = std::mem::take(&mut self.aside);
        if handles.is_empty() {
            return;
        }
        let (ids, scene): (IdSet, _) = (
            handles.iter().map(|it| bits(it.0)).collect(),
            Scene::new(&self.registry),
        );
        let with_paths = aside
            .query_mut::<&Identity>()
            .into_iter()
            .filter_map(|it| scene.find(world, &it.path));
        let mut doubles: Vec<Entity> = with_paths
            .chain(
                world
                    .iter()
                    .map(|it| it.entity())
                    .filter(|it| ids.contains(bits(*it))),
            )
            .collect();
        doubles.sort_unstable();
        doubles.dedup();
        for hook in &self.registry.hooks().before_remove {
            doubles
                .iter()
                .for_each(|&entity| hook(world, entity, context));
        }
        interrupted::despawn(world, &doubles);
        let (free, id_count): (Vec<u64>, _) = (
            world.freelist().map(bits).collect(),
            world.len() as usize + world.freelist().len(),
        );
        handles
            .into_iter()
            .for_each(|(own, staged)| allocator::put_back(world, &mut aside, staged, own));
        let live: IdSet = world.iter().map(|it| bits(it.entity())).collect();
        allocator::set_free(
            world,
            &allocator::complete_freelist(
                &free,
                &live,
                id_count.max(live.end()),
                std::iter::empty(),
            ),
        );
        IndexCache::forget(world);
    }
}
