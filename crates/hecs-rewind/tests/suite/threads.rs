//! Programs rely on `Send` and `Sync`, and a new private field can take either away unseen.

use std::thread;

use hecs_rewind::campaign::{Campaign, CampaignError};
use hecs_rewind::{
    Archive, Changes, Error, Frame, Path, Playback, Registry, Replay, Report, Save, Scene, Timeline,
};

use crate::common::*;

const fn is_shared<T: Send + Sync>() {}

const _: () = {
    is_shared::<(Registry, Scene, Timeline, Frame, Changes, Playback, Path)>();
    is_shared::<(
        Save,
        Archive<'static>,
        Report,
        Replay,
        Campaign,
        Error,
        CampaignError,
    )>();
    #[cfg(feature = "slots")]
    is_shared::<(
        hecs_rewind::slots::Event,
        std::sync::Mutex<hecs_rewind::slots::Slots>,
    )>();
};

#[test]
fn a_game_can_move_to_another_thread_between_frames() {
    let mut game = Game::new();
    let goblin = game.instantiate(None, "goblin", 3_u32);
    let frame = game.record();
    game.world.despawn(goblin).unwrap();
    assert_eq!(
        thread::spawn(move || game.seek(frame))
            .join()
            .unwrap()
            .revived,
        [goblin]
    );
}
