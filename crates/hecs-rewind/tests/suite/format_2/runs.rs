//! The squad took the coin and drew from the well in the village, where a wolf came and stayed behind, and went to the cave. There the page died, and the
//! hero then lost one life in each of three frames. `run.save` is from after a patch that moved the well to the mine.

use hecs_rewind::campaign::{Campaign, Whereabouts};
use hecs_rewind::recording::Recording;

use super::*;

const HERO: &str = "/0.Village/0.Hero";

fn resume(registry: RegistryBuilder, bytes: &[u8]) -> (Game, Campaign) {
    let mut game = Game::with(registry);
    let (campaign, resumed) = Campaign::resume_history(
        &mut game.timeline,
        &mut game.world,
        &Archive::open(bytes).unwrap(),
        &Context::new(),
        |level, world| build(&game.scene, level, world),
    )
    .unwrap();
    assert_eq!(resumed.report.lost_history, None);
    assert!(resumed.report.exact);
    assert_eq!(campaign.loaded(), ["Cave"]);
    let roster = campaign.roster(&game.world).unwrap();
    let dead = roster
        .iter()
        .map(|member| member.whereabouts == Whereabouts::Dead);
    assert_eq!(Vec::from_iter(dead), [false, true]);
    (game, campaign)
}

fn travel(game: &mut Game, campaign: &mut Campaign, level: &str) {
    let build = |world: &mut World| build(&game.scene, level, world);
    campaign
        .travel(&mut game.world, level, &Context::new(), build)
        .unwrap();
}

#[test]
fn a_run_resumes_with_its_history_and_its_transfer() {
    let patched = game().redirect("/0.Village/0.Well", "/0.Mine/0.Well");
    let (mut game, mut campaign) = resume(patched, &sample("run.save"));
    assert_eq!(game.of(HERO), Some(Life(97)));
    game.timeline.seek_by(&mut game.world, -2).unwrap();
    assert_eq!(game.of(HERO), Some(Life(99)));

    travel(&mut game, &mut campaign, "Mine");
    assert_eq!(game.of("/0.Mine/0.Well"), Some(Life(4)));
}

#[test]
fn a_run_resumes_from_a_frame_of_its_recording() {
    let mut recording = Recording::open(file("run.recording")).unwrap();
    let last_but_one = recording.moments().len() - 2;
    let (mut game, mut campaign) = resume(game(), &recording.save(last_but_one).unwrap());
    assert_eq!(game.of(HERO), Some(Life(98)));

    travel(&mut game, &mut campaign, "Village");
    assert_eq!(game.find("/0.Village/0.Coin"), None);
    assert_eq!(game.of("/0.Wolf"), Some(Life(30)));
}
