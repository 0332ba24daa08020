//! The yard was played for 40 frames. In each the hero lost one life and gained half a unit of speed, and in every tenth she
//! wrote in her diary. She took the coin in frame 5. A wolf came in frame 10, and in frame 20 it was wounded and began to watch her.

use hecs_rewind::Replay;
use hecs_rewind::recording::{Cause, Recording};

use super::*;

fn assert_is_frame(game: &Game, frame: u32) {
    assert_eq!(game.of("/0.Hero"), Some(Life(100 - frame)));
    assert_eq!(game.of("/0.Hero"), Some(Speed(frame as f32 / 2.0)));
    let days = (1..=frame / 10).map(|day| format!("Day {day}"));
    assert_eq!(
        *game.of::<Diary>("/0.Hero").unwrap().0,
        Vec::from_iter(days)
    );
    assert_eq!(game.find("/0.Coin").is_some(), frame < 5);
    assert_eq!(game.find("/0.Wolf").is_some(), frame >= 10);
    if frame >= 20 {
        assert_eq!(game.of("/0.Wolf"), Some(Life(12)));
        assert_eq!(game.of("/0.Wolf"), game.find("/0.Hero").map(Watches));
        assert_eq!(game.of("/0.Wolf"), Some(Sprite("wolf")));
    }
}

#[test]
fn a_slot_loads_with_its_playthrough_hints_assets_and_shared_values() {
    let bytes = sample("world.save");
    assert_eq!(
        Archive::open(&bytes).unwrap().header().playthrough(),
        "Ayla"
    );
    // With no level, every value comes from the file.
    let mut game = Game::with(game());
    assert!(game.load(&bytes).exact);
    assert_is_frame(&game, 40);
    let [rock, tree] = ["/0.Rock", "/0.Tree"].map(|path| game.of::<Look>(path).unwrap());
    assert!(Arc::ptr_eq(&rock.clip, &tree.clip));
    assert_eq!([rock, tree], [look("rock.png"), look("tree.png")]);
    assert_eq!(game.count::<Still>(), 1);
}

#[test]
fn what_the_player_left_alone_follows_a_patched_prefab() {
    let mut game = yard(game_with_wolves(50, 2.0));
    game.load(&sample("world.save"));
    assert_eq!(game.of("/0.Wolf"), Some(Life(12)));
    assert_eq!(game.of("/0.Wolf"), Some(Speed(2.0)));
}

#[test]
fn a_salvaged_save_says_what_it_lost() {
    let mut game = yard(game());
    let report = game.load(&sample("salvaged.save"));
    assert_eq!(report.salvaged.unwrap(), ["the component `diary`: 1 value"]);
    assert_eq!(game.of("/0.Hero"), Some(Life(60)));
}

#[test]
fn a_history_rewinds_to_its_first_frame() {
    let mut game = yard(game());
    assert_eq!(game.load(&sample("history.save")).restored_frames, 40);
    for frame in (0..=40).rev() {
        assert_is_frame(&game, frame);
        game.timeline.seek_by(&mut game.world, -1).unwrap();
    }
}

#[test]
fn a_replay_and_a_clip_show_every_frame() {
    for name in ["replay.save", "clip.save"] {
        let (bytes, mut game) = (sample(name), yard(game()));
        let mut replay = Replay::open(&game.registry, &Archive::open(&bytes).unwrap()).unwrap();
        assert_eq!(replay.frames(), 41);
        for frame in 0..=40 {
            replay
                .show(&mut game.world, frame as usize, &Context::new())
                .unwrap();
            assert_is_frame(&game, frame);
        }
    }
}

/// After the 40 frames the game went back to frame 3, and the tester added a mark.
#[test]
fn a_recording_gives_every_frame_with_its_checksum_and_its_marks() {
    let mut recording = Recording::open(file("play.recording")).unwrap();
    let moments = recording.moments().to_vec();
    let causes = [0, 1, 41, 42].map(|at| moments[at].cause);
    assert_eq!(
        causes,
        [Cause::Start, Cause::Record, Cause::Seek, Cause::Wait]
    );
    let marks = recording.marks().iter().map(|mark| (mark.at, &*mark.text));
    assert_eq!(Vec::from_iter(marks), [(10, "\"howl\""), (42, "Here")]);

    for (at, frame) in (0..=40).chain([3, 3]).enumerate() {
        let mut game = yard(game());
        game.load(&recording.save(at).unwrap());
        assert_is_frame(&game, frame);
        assert_eq!(moments[at].number, u64::from(frame));
        assert_eq!(game.timeline.checksum(), moments[at].checksum);
    }
}
