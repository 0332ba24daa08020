//! In this run the squire died in the village, and the hero left the sword in the cave and passed through the mine, which
//! was then reset. Two patches renamed the sword and the squire, and the run was saved back in the village.

use hecs::World;
use hecs_rewind::campaign::{Campaign, Traveller, Whereabouts};
use hecs_rewind::{Archive, Key, Scene};

use super::*;

/// As it is after the patches.
fn build(scene: &Scene, world: &mut World, level: &str) -> Result<(), BoxError> {
    scene.spawn(world, None, "Coin", (Life(1),))?;
    if level == "Village" {
        scene.spawn(world, None, "Hero", (Traveller, Life(100)))?;
        scene.spawn(
            world,
            None,
            "Page",
            (Traveller, Life(40), Key::new("squire")),
        )?;
        let sword = scene.spawn(world, None, "Blade", (Life(8), Key::new("sword")))?;
        scene.spawn(world, Some(sword), "Gem", (Life(3),))?;
        scene.spawn(world, None, "Smith", (Watches(sword),))?;
    }
    Ok(())
}

#[test]
fn it_resumes_with_every_level_and_traveller() {
    let (mut game, mut gold, bytes) = (Game::with(basics()), 0_u64, sample("run.save"));
    let context = Context::new().with_mut(&mut gold);
    let (mut campaign, _) = Campaign::load(
        &game.registry,
        &mut game.world,
        &Archive::open(&bytes).unwrap(),
        &context,
    )
    .unwrap();
    assert!(
        campaign.levels().eq(["Cave", "Mine", "Village"])
            && campaign.levels_to_resume() == ["Village"]
    );
    for level in ["Village", "Cave", "Mine"] {
        let build = |world: &mut World| build(&game.scene, world, level);
        campaign
            .enter(&mut game.world, level, &context, build)
            .unwrap();
    }

    let [hero, blade] =
        ["/0.Village/0.Hero", "/0.Village/0.Blade"].map(|it| game.find(it).unwrap());
    let roster = campaign
        .roster(&game.world)
        .unwrap()
        .into_iter()
        .map(|it| (it.path.to_string(), it.whereabouts));
    let expected = [
        ("/0.Village/0.Hero", Whereabouts::Present(hero)),
        ("/0.Village/0.Page", Whereabouts::Dead),
    ];
    assert_eq!(
        Vec::from_iter(roster),
        expected.map(|(path, whereabouts)| (path.to_owned(), whereabouts))
    );
    let last_life = |page: hecs::EntityRef<'_>| *page.get::<&Life>().unwrap();
    assert_eq!(
        campaign
            .inspect(&game.world, &path(expected[1].0), &context, last_life)
            .unwrap(),
        Life(0)
    );

    assert_eq!(
        [game.get(hero), game.get(blade), game.of("/0.Banner")],
        [66, 7, 2].map(|it| Some(Life(it)))
    );
    assert_eq!(
        game.scene
            .parent(&game.world, game.find("/0.Village/0.Blade/0.Gem").unwrap()),
        Some(blade)
    );
    assert_eq!(game.of("/0.Village/0.Smith"), Some(Watches(blade)));
    assert_eq!(
        game.of("/0.Village/0.Hero/0.Wolf/0.Tail"),
        Some(Sprite("tail"))
    );
    let coins =
        ["Village", "Cave", "Mine"].map(|level| game.find(&format!("/0.{level}/0.Coin")).is_some());
    assert_eq!(
        (coins, *context.get::<u64>().unwrap()),
        ([false, false, true], 3)
    );
}
