//! Runs the game's hooks, for a restore and for a recall.

use ahash::AHashMap;
use hecs::{Entity, World};

use super::{Plan, Restore, Revival, Scope};
use crate::registry::Hooks;

/// When the game's suppliers see a revived entity that had more components than its table holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SupplyTime {
    /// Before it enters the world, so that it passes through no archetype that the game never made.
    BeforeEntering,
    /// Once the world is complete, just before the other hooks.
    WithHooks,
}

impl Restore<'_, '_> {
    pub(super) fn supply_time(
        &self,
        hooks: &Hooks,
        aliases: &AHashMap<Entity, Entity>,
    ) -> SupplyTime {
        // A supplier must see final values. A load's providers, and aliased references, are final only later.
        if self.scope == Scope::Seek && aliases.is_empty() && !hooks.suppliers.is_empty() {
            SupplyTime::BeforeEntering
        } else {
            SupplyTime::WithHooks
        }
    }

    /// Shows the game each entity that is about to be removed.
    pub(super) fn run_remove_hooks(&self, world: &World, hooks: &Hooks, plan: &Plan) {
        for hook in &hooks.before_remove {
            for &entity in &plan.remove {
                hook(world, entity, self.context);
            }
        }
    }

    /// Shows the game each revived entity, and lets its change trackers catch up. Returns whether the world may have
    /// changed.
    pub(super) fn run_revive_hooks(
        &self,
        world: &mut World,
        hooks: &Hooks,
        revivals: &[Revival],
        supply_time: SupplyTime,
    ) -> bool {
        let was_supplied = |revival: &Revival| {
            supply_time == SupplyTime::BeforeEntering
                && self.snapshot.tables[revival.table_row.table as usize]
                    .layout
                    .lacks_some()
        };
        let mut has_changed = false;
        // The suppliers come first, so that the other hooks see whole entities.
        for supply in &hooks.suppliers {
            for revival in revivals.iter().filter(|revival| !was_supplied(revival)) {
                has_changed |= supply(world, revival.entity, self.context);
            }
        }
        for hook in &hooks.after_revive {
            for revival in revivals {
                // An earlier call may have despawned it.
                if world.contains(revival.entity) {
                    hook(world, revival.entity, self.context);
                    has_changed = true;
                }
            }
        }
        for catch_up in &hooks.trackers {
            catch_up(world);
        }
        has_changed || !hooks.trackers.is_empty()
    }

    /// Runs the hooks that come last of all.
    pub(super) fn run_restore_hooks(&self, world: &mut World, hooks: &Hooks) {
        for hook in &hooks.after_restore {
            hook(world, self.context);
        }
    }
}
