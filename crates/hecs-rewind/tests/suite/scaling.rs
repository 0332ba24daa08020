//! Sizes at which anything quadratic would stall the suite for minutes. Nothing here is timed.

use hecs::Entity;

use crate::common::*;

const MANY: usize = 40_000;

#[test]
fn many_siblings_are_spawned_found_moved_despawned_revived_and_loaded() {
    let mut game = Game::new();
    let (left, right) = (game.spawn(None, "Left", ()), game.spawn(None, "Right", ()));
    let name = |at: usize| {
        if at.is_multiple_of(2) {
            "Same".to_owned()
        } else {
            format!("Own {at}")
        }
    };
    let all: Vec<Entity> = (0..MANY)
        .map(|at| game.spawn(Some(left), &name(at), (Health(at as u32),)))
        .collect();
    game.mark_placed();
    let (bytes, frame) = (game.save(), game.record());
    for &entity in &all {
        assert_eq!(
            game.scene
                .find(&game.world, &game.scene.path(&game.world, entity).unwrap()),
            Some(entity)
        );
        game.scene
            .set_parent(&mut game.world, entity, Some(right))
            .unwrap();
    }
    all.iter()
        .for_each(|&entity| game.scene.despawn(&mut game.world, &[entity]).unwrap());
    let emptied = game.record();
    assert_eq!(game.seek(frame).revived.len(), MANY);
    game.seek(emptied);
    assert_eq!(game.load(&bytes).respawned.len(), MANY);
    assert_eq!(game.scene.children(&game.world, left).len(), MANY);
}

#[test]
fn a_very_deep_chain_overflows_no_stack() {
    let mut game = Game::new();
    let top = game.spawn(None, "Link", ());
    let bottom = (1..MANY).fold(top, |parent, _| game.spawn(Some(parent), "Link", ()));
    let mut later = Game::new();
    later.load(&game.save());
    assert_eq!(later.find(&game.path(bottom)), Some(bottom));
    later.scene.despawn(&mut later.world, &[top]).unwrap();
    assert_eq!(later.count::<hecs_rewind::Name>(), 0);
}
