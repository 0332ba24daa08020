//! Finds where each reference that the load does not replace must point afterwards.

use std::cell::LazyCell;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::index::{Kind, Role};

use super::Binding;
use crate::allocator::{self, ById, IdSet};
use crate::column::bits;
use crate::identity::Targets;
use crate::registry::FIRST_OF_GAME;
use crate::save::load::Load;
use crate::save::matching::Matching;
use crate::snapshot::restore::Scope;
use crate::snapshot::{OutsideReferences, Redirection};
use crate::{Context, Report};

impl Load<'_> {
    /// Each follows its object: by path, or if it has none by its handle. If the object does not come, it gets a
    /// placeholder.
    pub(in crate::save::load) fn successors(
        self,
        matching: &Matching<'_>,
        binding: &Binding,
        context: &Context<'_>,
        report: &mut Report,
    ) -> Redirection {
        let (world, outside) = (
            self.world,
            OutsideReferences::find(self.registry, self.world, context, Scope::Load, None),
        );
        let left_alone: IdSet = binding.outside.iter().copied().collect();
        let stays = |it: Entity| {
            world.contains(it) && (binding.kept.contains(bits(it)) || left_alone.contains(bits(it)))
        };
        let by_path = LazyCell::new(|| {
            let named = matching
                .present()
                .filter(|(_, it)| matches!(it.kind, Kind::Placed | Kind::Spawned));
            named
                .filter_map(|(at, _)| Some((matching.path(at)?.key(), at)))
                .collect::<AHashMap<_, _>>()
        });
        let saved = LazyCell::new(|| ById::new(&binding.saved));
        let placed = LazyCell::new(|| ById::new(&self.level.baseline.objects.handles));
        let future = LazyCell::new(|| binding.future());
        let (targets, mut follow) = (Targets::of(world), AHashMap::default());
        for &old in outside.handles.iter().filter(|&&it| !stays(it)) {
            let path = targets.path(world, old);
            let mut unnamed = || {
                let object = saved
                    .get(bits(old))
                    .filter(|&it| self.may_be(old, it, matching, binding))?;
                report
                    .assumed
                    .extend(Entity::from_bits(binding.of[object as usize]));
                Some(object)
            };
            // Nothing need have been noted of a dead object that still had the handle which the level gave it.
            let as_placed = || {
                matching.by_slot[placed.get(bits(old)).filter(|_| !world.contains(old))? as usize]
            };
            let object = match path {
                Some(path) => by_path.get(&path.key()).copied(),
                None => as_placed()
                    .filter(|&it| binding.of[it as usize] == bits(old))
                    .or_else(&mut unnamed),
            };
            let new = match object.and_then(|it| Entity::from_bits(binding.of[it as usize])) {
                Some(new) => new,
                None if allocator::is_never_live(old) || future.has_moved_on(bits(old)) => old,
                None => allocator::placeholder(),
            };
            follow.extend((new != old).then_some((old, new)));
        }
        let mut redirection = outside.redirect(self.registry, world, follow);
        report.stale = std::mem::take(&mut redirection.stale);
        redirection
    }

    /// Whether the saved object that had an unnamed entity's handle may be that entity. Nothing can prove it. But one
    /// that has none of its components is taken for another.
    fn may_be(
        self,
        entity: Entity,
        object: u32,
        matching: &Matching<'_>,
        binding: &Binding,
    ) -> bool {
        let is_named = matches!(
            matching.objects[object as usize].kind,
            Kind::Placed | Kind::Spawned
        );
        if is_named || binding.live[object as usize].is_some() {
            return false;
        }
        let Ok(entity) = self.world.entity(entity) else {
            return true;
        };
        let (mut in_world, mut in_save, mut in_both) = (false, false, false);
        for component in &self.registry.components()[FIRST_OF_GAME..] {
            let Some(column) = self.saved.get(Role::Component, &component.name) else {
                continue;
            };
            let is_in_world = entity.component_types().any(|id| id == component.live.0);
            let is_in_save = column.owners.row_of(object).is_some();
            in_world |= is_in_world;
            in_save |= is_in_save;
            in_both |= is_in_world && is_in_save;
        }
        in_both || !in_world || !in_save
    }
}
