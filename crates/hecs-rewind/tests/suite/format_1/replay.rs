//! In each of this replay's 260 frames a runner is in the column of the frame's number, and the gold is twice that. A
//! wolf lives from frame 100 to 149. At frame 200 the world is cleared, and another runner gets the same handle.

use hecs_rewind::{Archive, Replay};

use super::*;

#[test]
fn it_shows_every_frame() {
    let (mut game, mut gold, bytes) = (Game::with(basics()), 0_u64, sample("replay.save"));
    let mut replay = Replay::open(&game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    assert_eq!(replay.frames(), 260);
    for frame in (0..260).chain([120, 3, 257]) {
        replay
            .show(&mut game.world, frame, &Context::new().with_mut(&mut gold))
            .unwrap();
        assert_eq!(
            game.of("/0.Runner"),
            Some(Tile {
                column: frame as i32,
                height: 0.0
            })
        );
        assert_eq!(
            (gold, game.find("/0.Wolf").is_some()),
            (2 * frame as u64, (100..150).contains(&frame))
        );
    }
}

#[test]
fn it_tells_the_runners_on_either_side_of_the_clear_apart() {
    let (mut game, mut gold, bytes) = (Game::with(basics()), 0_u64, sample("replay.save"));
    let mut replay = Replay::open(&game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    let respawned = [198, 199, 200].map(|frame| {
        replay
            .show(&mut game.world, frame, &Context::new().with_mut(&mut gold))
            .unwrap()
            .respawned
            .len()
    });
    assert_eq!(respawned, [1, 0, 1]);
}

#[test]
fn it_loads_as_its_last_frame() {
    let (mut game, mut gold, bytes) = (Game::with(basics()), 0_u64, sample("replay.save"));
    let context = Context::new().with_mut(&mut gold);
    game.registry
        .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context)
        .unwrap();
    assert_eq!(
        (game.of("/0.Runner"), gold),
        (
            Some(Tile {
                column: 259,
                height: 0.0
            }),
            518
        )
    );
}
