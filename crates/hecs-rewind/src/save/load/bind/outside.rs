//! Finds where the references from outside a save must point after it is loaded.
//!
//! A timeless camera, or a resource that is not saved, keeps its references through a load. But their targets may come
//! back under other handles, and the old handles may go to other objects.

use std::cell::LazyCell;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::index::{Kind, Role};

use super::Binding;
use crate::allocator::{self, ById, IdSet};
use crate::column::bits;
use crate::identity::OutsideTargetPaths;
use crate::registry::FIRST_OF_GAME;
use crate::save::load::Load;
use crate::save::matching::Matching;
use crate::snapshot::restore::Scope;
use crate::snapshot::{OutsideReferences, Redirection};
use crate::{Context, Report};

impl Load<'_> {
    /// The new handle for each such reference that needs one.
    ///
    /// A reference follows its target by path, or by handle if the target has no path. If the target will not be in the
    /// world, the reference ends up with a handle that is never live.
    pub(in crate::save::load) fn redirect_outside_references(
        self,
        matching: &Matching<'_>,
        binding: &Binding,
        context: &Context<'_>,
        report: &mut Report,
    ) -> Redirection {
        let world = self.world;
        let outside =
            OutsideReferences::find(self.registry, self.world, context, Scope::Load, None);
        let left_alone: IdSet = binding.outside.iter().copied().collect();
        let stays = |entity: Entity| {
            let handle = bits(entity);
            world.contains(entity) && (binding.kept.contains(handle) || left_alone.contains(handle))
        };
        // Most loads have no such reference, so these tables are built only on demand.
        let by_path = LazyCell::new(|| {
            let named = matching
                .remaining()
                .filter(|(_, object)| matches!(object.kind, Kind::Placed | Kind::Spawned));
            named
                .filter_map(|(at, _)| Some((matching.path(at)?.key(), at)))
                .collect::<AHashMap<_, _>>()
        });
        let saved = LazyCell::new(|| ById::new(&binding.saved));
        let placed = LazyCell::new(|| ById::new(&self.level.baseline.objects.handles));
        let future = LazyCell::new(|| binding.future());
        let targets = OutsideTargetPaths::of(world);
        let mut follow = AHashMap::default();
        for &old in outside.handles.iter().filter(|&&target| !stays(target)) {
            // Nothing need have been noted of a dead object that still had the handle which the level gave it.
            let as_placed = || {
                let slot = placed.get(bits(old)).filter(|_| !world.contains(old))?;
                let object = matching.by_slot[slot as usize]?;
                (binding.handles[object as usize] == bits(old)).then_some(object)
            };
            // Failing that, the object that was saved under this handle is a guess, and is reported as one.
            let as_unnamed = || {
                let object = saved.get(bits(old));
                let object =
                    object.filter(|&object| self.may_be(old, object, matching, binding))?;
                report
                    .assumed
                    .extend(Entity::from_bits(binding.handles[object as usize]));
                Some(object)
            };
            let object = match targets.path(world, old) {
                Some(path) => by_path.get(&path.key()).copied(),
                None => as_placed().or_else(as_unnamed),
            };
            let new = match object
                .and_then(|object| Entity::from_bits(binding.handles[object as usize]))
            {
                Some(new) => new,
                // The old handle can stay if hecs will never give it out again.
                None if allocator::is_never_live(old) || future.has_moved_on(bits(old)) => old,
                None => allocator::placeholder(),
            };
            if new != old {
                follow.insert(old, new);
            }
        }
        let mut redirection = outside.redirect(self.registry, world, follow);
        report.stale = std::mem::take(&mut redirection.stale);
        redirection
    }

    /// Whether the saved object that had an unnamed entity's handle may be that entity. Nothing can prove it. But if
    /// both have components of the game's and share none, they are taken to be different.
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
        // A dead entity has no components to compare.
        let Ok(entity) = self.world.entity(entity) else {
            return true;
        };
        let mut in_world = false;
        let mut in_save = false;
        let mut in_both = false;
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
