use super::*;

#[test]
fn an_item_dropped_in_another_level_exists_only_there_and_a_reference_to_it_survives() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.go("B");
    run.give(SWORD, None);
    run.game.set(run.at(FRIEND), Target(Some(run.at(SWORD))));
    run.go("A");
    assert!(
        run.game.find(SWORD).is_none()
            && !run
                .game
                .world
                .contains(run.game.of::<Target>(FRIEND).unwrap().0.unwrap())
    );
    run.reload(true);
    run.enter("B");
    let sword = Some(Target(Some(run.at(SWORD))));
    assert_eq!(
        (run.game.of(FRIEND), run.game.of("/0.A/0.Chest")),
        (sword, sword)
    );
    run.leave("A");
    run.campaign.reset("A").unwrap();
    run.go("A");
    assert_eq!(
        (run.game.find(SWORD), run.game.count::<Traveller>()),
        (None, 3)
    );
}

#[test]
fn references_to_unnamed_entities_survive_a_save_and_a_journey() {
    let mut run = Run::with(builder().resource::<Quarry>("quarry"), build);
    let [rat, pet, boss] = [60, 61, 62].map(|health| run.game.world.spawn((Health(health),)));
    let hero = run.at(HERO);
    run.game
        .scene
        .set_parent(&mut run.game.world, pet, Some(hero))
        .unwrap();
    run.aim(HERO, rat);
    run.aim(COIN, pet);
    run.quarry.0 = Some(boss);
    let (before, bytes) = (dump(&run.game.world), run.save());
    assert_eq!(
        dump(&run.game.world),
        before,
        "a save must not reorder the world"
    );
    let check = |run: &Run| {
        assert_eq!(
            [HERO, COIN].map(|it| run.health_aimed_at(run.at(it))),
            [Some(60), Some(61)]
        );
        assert_eq!(Vec::from_iter(run.quarry.0), run.with_health(62));
    };
    run.go("B");
    assert_eq!(run.health_aimed_at(run.at(HERO)), None);
    run.go("A");
    check(&run);
    run.resume(&bytes);
    check(&run);
}

#[test]
fn a_reference_to_an_unnamed_entity_that_stays_survives_streaming() {
    let mut run = Run::new();
    run.enter("B");
    let (rat, camera) = (
        run.game.world.spawn((Health(60),)),
        run.game.world.spawn((Health(61), Timeless)),
    );
    run.aim(COIN, rat);
    run.aim(CHEST, camera);
    run.leave("A");
    run.enter("A");
    assert_eq!(
        [COIN, CHEST].map(|it| run.health_aimed_at(run.at(it))),
        [Some(60), Some(61)]
    );
}

#[test]
fn a_reset_level_refers_to_what_was_carried_out_of_it() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.leave("A");
    run.campaign.reset("A").unwrap();
    run.enter("A");
    assert_eq!(run.game.of(CHEST), Some(Target(Some(run.at(SWORD)))));
}

#[test]
fn resuming_keeps_a_parent_that_is_in_another_loaded_level() {
    let mut run = Run::new();
    run.enter("B");
    run.give(HERO, Some("/0.B/0.Coin"));
    run.reload(true);
    assert_eq!(
        run.game
            .scene
            .children(&run.game.world, run.at("/0.B/0.Coin")),
        [run.at(HERO)]
    );
}

#[test]
fn a_timeless_camera_follows_the_hero_through_a_load() {
    let mut run = Run::new();
    let (hero, coin) = (run.at(HERO), run.at(COIN));
    let camera = run
        .game
        .spawn(Some(hero), "Camera", (Timeless, Target(Some(hero))));
    let marker = run.game.world.spawn((Timeless, Target(Some(coin))));
    run.go("B");
    run.reload(false);
    assert_eq!(
        (run.health_aimed_at(camera), run.health_aimed_at(marker)),
        (Some(30), None)
    );
    assert_eq!(
        run.game.scene.parent(&run.game.world, camera),
        Some(run.at(HERO))
    );
    run.go("A");
    assert_eq!(run.health_aimed_at(marker), Some(3));
}

#[test]
fn a_reference_that_no_save_holds_finds_its_unnamed_target_after_a_load() {
    let mut run = Run::new();
    let rat = run.game.world.spawn((Health(60),));
    let camera = run.game.world.spawn((Timeless, Target(Some(rat))));
    run.reload(false);
    assert_eq!(
        (run.with_health(60).len(), run.health_aimed_at(camera)),
        (1, Some(60))
    );
}

#[test]
fn a_levels_own_camera_finds_the_hero_who_comes_back() {
    let mut run = Run::with(builder(), |scene, level, world| {
        build(scene, level, world)?;
        let hero = scene.find(world, &path(HERO));
        scene.spawn(world, None, "Camera", (Timeless, Target(hero)))?;
        Ok(())
    });
    run.go("A");
    assert_eq!(
        run.game.of("/0.A/0.Camera"),
        Some(Target(Some(run.at(HERO))))
    );
}

#[test]
fn entering_another_level_leaves_a_dead_reference_alike_in_a_run_and_its_resumed_twin() {
    let mut run = Run::with(builder(), |scene, level, world| {
        scene.spawn(world, None, "Gem", ())?;
        if level == "A" {
            let hero = scene.spawn(world, None, "Hero", (Traveller,))?;
            scene.spawn(world, Some(hero), "Cape", ())?;
        }
        Ok(())
    });
    let gem = run.at("/0.A/0.Gem");
    run.game.set(run.at("/0.A/0.Hero"), Target(Some(gem)));
    let mut twin = run.twin(builder()).0;
    for run in [&mut run, &mut twin] {
        run.game.world.despawn(gem).unwrap();
        run.enter("B");
        assert_eq!(run.game.of("/0.A/0.Hero"), Some(Target(Some(gem))));
    }
}
