//! Disturbs a world as a seek in loose order may, so that a check can find a game that depends on what changes.

use hecs::World;

use crate::allocator;
use crate::column::entity;
use crate::snapshot::WorldScan;

/// Reverses the order of the archetypes, and leaves the world many ids that were never used, or none.
///
/// In loose order a real rollback changes both only now and then, when the replay differs from the first play.
pub(crate) fn perturb_order(world: &mut World, has_spare_ids: bool) {
    const SPARE_IDS: usize = 256;
    let mut scan = WorldScan::default();
    scan.take(world);
    // The new world makes each archetype when its first entity arrives.
    let mut old = std::mem::take(world);
    for &handle in scan
        .archetypes
        .iter()
        .rev()
        .flat_map(|scanned| &scanned.handles)
    {
        allocator::put_back(world, &mut old, entity(handle), entity(handle));
    }

    // Ids that were never used lie at the start of the freelist, highest first. They are replaced by the wanted number.
    let ids = scan.ids();
    let spare = allocator::unused(0..ids)
        .zip(&scan.free)
        .take_while(|(unused, free)| unused == *free)
        .count();
    let used_ids = ids - spare;
    let wanted = if has_spare_ids { SPARE_IDS } else { 0 };
    let free: Vec<u64> = allocator::unused(used_ids..used_ids + wanted)
        .chain(scan.free.split_off(spare))
        .collect();
    allocator::set_free(world, &free);
}
