//! What a tool with no world can do with a run.

use super::*;

fn saved_run() -> Vec<u8> {
    let mut run = Run::unstarted(builder().resource::<Quarry>("quarry"), build);
    run.quarry.0 = Some(run.game.spawn(None, "Stash", (Health(99),)));
    run.enter("A");
    run.game.world.despawn(run.at(COIN)).unwrap();
    let friend = run.at(FRIEND);
    run.game
        .scene
        .despawn(&mut run.game.world, &[friend])
        .unwrap();
    run.go("B");
    run.game.set(run.at("/0.B/0.Coin"), Health(50));
    run.save()
}

#[test]
fn an_archive_shows_every_level_and_traveller_of_a_run() {
    let bytes = saved_run();
    let archive = Archive::open(&bytes).unwrap();
    let place = |of: &str| archive.find(&path(of)).map(|it| (it.level(), it.is_dead()));
    assert_eq!(place(CHEST), Some((Some("A"), false)));
    assert_eq!(place("/0.B/0.Coin"), Some((Some("B"), false)));
    assert_eq!(place("/0.Stash"), Some((None, false)));
    assert_eq!(
        (place(HERO), place(FRIEND)),
        (Some((None, false)), Some((None, true)))
    );
    assert_eq!(place(COIN), None);
    assert!(archive.objects().any(|it| it.path() == path(SWORD)));
    assert!(archive.destroyed().any(|it| *it == path(COIN)));

    let columns = archive.columns().filter(|it| it.subject().name == "health");
    let owners: Vec<_> = columns
        .flat_map(|it| it.values())
        .filter_map(|it| it.unwrap().0)
        .collect();
    for owner in [CHEST, HERO, "/0.B/0.Coin", "/0.Stash"] {
        assert!(owners.contains(&path(owner)), "{owner}");
    }
}

#[test]
fn a_run_that_is_opened_changed_and_saved_loses_nothing_else() {
    let registry = || builder().resource::<Quarry>("quarry");
    let (bytes, mut tool) = (saved_run(), Run::unstarted(registry(), build));
    tool.campaign = Campaign::open(&tool.game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    tool.campaign.reset("A").unwrap();
    let heal = |world: &mut World, hero| world.insert_one(hero, Health(77)).unwrap();
    tool.campaign
        .edit(&path(HERO), &Context::new(), heal)
        .unwrap();

    let mut run = Run::unstarted(registry(), build);
    run.resume(&tool.save());
    assert_eq!(run.quarry.0, Some(run.at("/0.Stash")));
    assert_eq!(
        (run.game.of(HERO), run.game.of("/0.B/0.Coin")),
        (Some(Health(77)), Some(Health(50)))
    );
    run.go("A");
    assert_eq!(
        (run.game.of(COIN), run.game.find(FRIEND)),
        (Some(Health(3)), None)
    );
}

#[test]
fn an_opened_run_is_not_saved_over_a_world_that_would_replace_its_own_objects() {
    let mut tool = Run::unstarted(builder().resource::<Quarry>("quarry"), build);
    let bytes = saved_run();
    let campaign = Campaign::open(&tool.game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    tool.game.world.spawn((Health(1),));
    let saved = campaign.save(&mut tool.game.world, &Context::new().with(&tool.quarry));
    assert!(matches!(saved, Err(CampaignError::OnlyOpened)));
}

#[test]
fn an_archive_shows_a_level_that_is_away_under_redirected_paths_even_after_a_tool() {
    let mut run = Run::new();
    run.go("B");
    run.patch(builder().redirect("/0.A", "/0.Z"), build);
    let (bytes, mut tool) = (run.save(), Run::unstarted(builder(), build));
    tool.campaign = Campaign::open(&tool.game.registry, &Archive::open(&bytes).unwrap()).unwrap();
    for bytes in [tool.save(), bytes] {
        let archive = Archive::open(&bytes).unwrap();
        assert_eq!(
            archive.find(&path("/0.Z/0.Chest")).unwrap().level(),
            Some("Z")
        );
        assert_eq!(archive.destroyed().count(), 0);
    }
}
