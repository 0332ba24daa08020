//! What is left of a damaged save.

use std::io::Write;

use hecs_rewind::Archive;

use crate::common::*;

fn build() -> Game {
    let mut game = Game::new();
    game.spawn(None, "Hero", (Health(1), at(0.0)));
    game.mark_placed();
    game
}

fn played() -> Vec<u8> {
    let mut game = build();
    game.set(game.find("/0.Hero").unwrap(), Health(70));
    game.spawn(None, "Chest", (Bag(vec!["gem".into()]), at(5.0)));
    let mut save = game.registry.save(&mut game.world).unwrap();
    save.section("map").write_all(&[7; 300]).unwrap();
    save.to_bytes().unwrap()
}

/// Each value is either the one that was saved, or is listed as lost. Returns how many losses there are.
fn check(damaged: &[u8]) -> Option<usize> {
    let bytes = Archive::salvage(damaged, &Default::default()).ok()?;
    let archive = Archive::open(&bytes).unwrap();
    let lost = archive.header().salvaged().unwrap().to_vec();
    let is_lost = |name: &str| lost.iter().any(|it| it.contains(name));
    assert_eq!(
        archive.section("map"),
        (!is_lost("`map`")).then_some(&[7; 300][..]),
        "{lost:?}"
    );
    if !archive.header().has_world() {
        assert!(is_lost("the index"));
        return Some(lost.len());
    }
    let mut game = build();
    let report = game
        .try_load(&bytes)
        .unwrap_or_else(|error| panic!("{error} after {lost:?}"));
    assert_eq!(report.salvaged.as_ref(), Some(&lost));
    assert_eq!(
        game.of("/0.Hero"),
        Some(Health(if is_lost("`health`") { 1 } else { 70 })),
        "{lost:?}"
    );
    assert_eq!(
        game.of("/0.Chest"),
        (!is_lost("`bag`")).then(|| Bag(vec!["gem".into()])),
        "{lost:?}"
    );
    Some(lost.len())
}

#[test]
fn a_flipped_byte_costs_one_section_at_most() {
    let whole = played();
    for at in (0..whole.len()).step_by(3) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        assert!(check(&bytes).is_some_and(|losses| losses <= 1), "{at}");
    }
}

#[test]
fn a_file_that_was_cut_short_keeps_its_start() {
    let whole = played();
    let losses: Vec<_> = (0..whole.len())
        .step_by(16)
        .map(|len| check(&whole[..len]))
        .collect();
    assert!(losses[0].is_none() && losses.last() == Some(&Some(0)));
    assert!(
        losses.iter().flatten().is_sorted_by(|a, b| a >= b) && losses.contains(&Some(2)),
        "{losses:?}"
    );
}
