use super::*;

#[test]
fn a_collected_coin_stays_gone_and_leaving_destroys_nothing() {
    let mut run = Run::new();
    run.game.world.despawn(run.at("/0.A/0.Coin")).unwrap();
    run.game.world.spawn((at(5.0),));
    run.go("B");
    run.reload(true);
    assert!(run.go("A").report.unwrap().lost.is_empty());
    assert_eq!(
        (
            run.game.find("/0.A/0.Coin"),
            run.game.of("/0.A/1.Coin"),
            run.game.of("/0.A/0.Chest")
        ),
        (None, Some(Health(4)), Some(Sprite("chest")))
    );
    assert_eq!(
        (run.game.count::<Position>(), run.game.count::<Timeless>()),
        (2, 1)
    );
}

#[test]
fn streamed_levels_keep_what_is_theirs_and_link_again() {
    let mut run = Run::new();
    let hero = run.at(HERO);
    assert_eq!(run.enter("B").travellers, []);
    run.game
        .set(run.at("/0.B/0.Coin"), Target(run.game.find("/0.A/0.Coin")));
    run.campaign.set_active(&mut run.game.world, "A").unwrap();
    let (crossing, arrow) = (run.at("/0.A/1.Coin"), run.game.spawn(None, "Arrow", ()));
    run.campaign
        .assign(&mut run.game.world, crossing, "B")
        .unwrap();
    run.leave("A");
    assert_eq!(
        [hero, crossing, arrow].map(|it| run.game.world.contains(it)),
        [true, true, false]
    );
    run.enter("A");
    assert_eq!(
        (
            run.game.of("/0.B/0.Coin"),
            run.at("/0.A/1.Coin"),
            run.game.find("/0.Arrow").is_some()
        ),
        (Some(Target(run.game.find("/0.A/0.Coin"))), crossing, true)
    );
    assert!(matches!(
        run.campaign.forget("A"),
        Err(CampaignError::Loaded(_))
    ));
    run.leave("B");
    run.campaign.forget("B").unwrap();
    assert!(run.campaign.levels().eq(["A"]));
}

#[test]
fn what_was_spawned_in_a_level_stays_there_when_the_next_streams_in() {
    let mut run = Run::new();
    let before = run.game.world.spawn((Health(77),));
    run.enter("B");
    let after = run.game.world.spawn((Health(78),));
    run.leave("A");
    assert_eq!(
        [before, after].map(|it| run.game.world.contains(it)),
        [false, true]
    );
    run.enter("A");
    assert_eq!(
        run.game
            .world
            .query_mut::<&Health>()
            .into_iter()
            .filter(|it| it.0 == 77)
            .count(),
        1
    );
}

#[test]
fn the_choice_of_the_active_level_rewinds() {
    let mut run = Run::new();
    run.enter("B");
    let frame = run.record();
    run.campaign.set_active(&mut run.game.world, "A").unwrap();
    run.seek(frame);
    let arrow = run.game.spawn(None, "Arrow", ());
    run.leave("A");
    assert!(run.game.world.contains(arrow));
}

#[test]
fn the_active_level_is_saved() {
    let mut run = Run::new();
    run.enter("B");
    run.campaign.set_active(&mut run.game.world, "A").unwrap();
    run.reload(true);
    assert_eq!(run.campaign.active(&run.game.world), Some("A"));
}

#[test]
fn what_exists_before_a_level_is_entered_belongs_to_the_run() {
    let mut run = Run::unstarted(builder(), build);
    let director = run.game.spawn(None, "Director", (Health(60),));
    run.enter("A");
    run.aim(HERO, director);
    run.go("B");
    assert!(run.game.world.contains(director));
    for is_new_world in [true, false] {
        run.reload(is_new_world);
        run.go("A");
        assert_eq!(
            (run.with_health(60).len(), run.health_aimed_at(run.at(HERO))),
            (1, Some(60))
        );
    }
}

#[test]
fn a_reset_does_not_rebuild_a_travellers_destroyed_child() {
    let mut run = Run::new();
    run.game
        .world
        .despawn(run.at("/0.A/0.Squad/0.Cart/0.Wheel"))
        .unwrap();
    run.leave("A");
    run.campaign.reset("A").unwrap();
    run.enter("A");
    assert_eq!(
        run.with_health(10),
        run.game.scene.children(&run.game.world, run.at(CART))
    );
    assert_eq!(run.with_health(10).len(), 1);
}

#[test]
fn a_reset_brings_back_what_was_lost_with_a_dead_traveller() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.go("B");
    let hero = run.at(HERO);
    run.game
        .scene
        .despawn(&mut run.game.world, &[hero])
        .unwrap();
    run.campaign.reset("A").unwrap();
    run.go("A");
    assert_eq!(
        (run.game.of(SWORD), run.game.find(HERO)),
        (Some(Health(2)), None)
    );
}

#[test]
fn a_reset_level_gives_no_path_that_the_run_still_knows() {
    let mut run = Run::new();
    let imp = run.game.spawn(Some(run.at(CHEST)), "Imp", (Health(60),));
    run.aim(HERO, imp);
    run.go("B");
    run.campaign.forget("A").unwrap();
    run.go("A");
    run.game.spawn(Some(run.at(CHEST)), "Imp", (Health(61),));
    run.go("A");
    assert_eq!(run.health_aimed_at(run.at(HERO)), None);
}

#[test]
fn an_object_with_a_levels_name_is_not_taken_for_that_level() {
    let mut run = Run::new();
    let sign = run.game.spawn(None, "B", ());
    run.game.spawn(Some(sign), "Coin", (Health(60),));
    run.enter("B");
    assert_eq!(
        (run.game.of("/0.B/0.Coin"), run.with_health(60).len()),
        (Some(Health(3)), 1)
    );
    assert!(run.paths().contains(&"/0#displaced.B/0.Coin".to_owned()));
}

#[test]
fn a_traveller_and_a_respawned_object_are_supplied_when_they_arrive() {
    struct Shadow(u32);
    let registry = builder().supply(|entity, (): &()| Some(Shadow(entity.get::<&Health>()?.0)));
    let mut run = Run::with(registry, build);
    run.game.spawn(None, "Rat", (Health(77),));
    run.go("A");
    let shadow = |path| run.game.world.get::<&Shadow>(run.at(path)).unwrap().0;
    assert_eq!([HERO, "/0.Rat"].map(shadow), [30, 77]);
}
