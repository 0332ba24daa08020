//! Worlds that are cleared, replaced or loaded behind the campaign's back.

use super::*;

#[test]
fn no_seek_crosses_a_change_of_levels() {
    let mut run = Run::new();
    let in_a = run.record();
    run.enter("B");
    assert!(matches!(
        run.game.timeline.seek(&mut run.game.world, in_a),
        Err(Error::LevelChanged)
    ));
    assert_eq!(run.record().number(), 0);
    assert!(matches!(
        run.game.timeline.seek(&mut run.game.world, in_a),
        Err(Error::FrameNotKept { .. })
    ));
}

#[test]
fn a_cleared_world_or_a_failed_build_is_an_error_and_no_death() {
    let mut run = Run::new();
    let (before, frame) = (dump(&run.game.world), run.record());
    let error = run
        .campaign
        .enter(&mut run.game.world, "B", &Context::new(), |_| {
            Err("no file".into())
        })
        .unwrap_err();
    assert_eq!(
        (error.to_string(), dump(&run.game.world)),
        ("level `B` could not be built: no file".to_owned(), before)
    );
    run.game.world.clear();
    assert!(matches!(
        run.campaign
            .leave(&mut run.game.world, "A", &Context::new()),
        Err(CampaignError::WorldCleared(_))
    ));
    assert!(
        run.campaign.roster(&run.game.world).is_err()
            && run
                .campaign
                .save(&mut run.game.world, &Context::new())
                .is_err()
    );
    run.seek(frame);
    assert_eq!(run.go("B").travellers.len(), 3);
}

#[test]
fn no_seek_crosses_a_change_of_levels_that_a_clear_has_hidden() {
    let mut run = Run::new();
    let in_a = run.record();
    run.leave("A");
    run.game.world.clear();
    assert!(matches!(run.try_seek(in_a), Err(Error::LevelChanged)));
    run.record();
    assert!(matches!(
        run.try_seek(in_a),
        Err(Error::FrameNotKept { .. })
    ));
    run.enter("B");
    assert_eq!(run.game.count::<Traveller>(), 3);
}

#[test]
fn a_recruit_spawned_in_a_cleared_world_takes_nobodys_path() {
    let mut run = Run::new();
    run.game.instantiate(None, "cart", ());
    run.leave("A");
    for health in [60_u32, 61] {
        run.game.world.clear();
        let (recruit, cart) = (
            run.game.instantiate(None, "goblin", health),
            run.game.instantiate(None, "cart", ()),
        );
        run.game
            .scene
            .set_parent(&mut run.game.world, cart, Some(recruit))
            .unwrap();
        run.enlist(recruit);
    }
    run.game.world.clear();
    run.game.spawn(None, "Goblin", (Health(62), Traveller));
    assert_eq!(run.campaign.roster(&run.game.world).unwrap().len(), 6);
    run.enter("A");
    assert_eq!(
        ["/0.Goblin", "/1.Goblin", "/2.Goblin"].map(|it| run.recorded_health(it)),
        [60, 61, 62]
    );
    assert_eq!(
        run.paths()
            .iter()
            .filter(|it| it.ends_with("Wheel"))
            .count(),
        8
    );
    assert_eq!(run.game.of("/2.Cart/1.Wheel"), Some(Sprite("wheel")));
}

#[test]
fn a_camera_that_is_made_again_after_a_clear_keeps_its_path() {
    let mut run = Run::new();
    let camera = run.game.spawn(None, "Camera", (Timeless,));
    run.aim(HERO, camera);
    run.leave("A");
    run.game.world.clear();
    let camera = run.game.spawn(None, "Camera", (Timeless,));
    run.enter("B");
    assert_eq!(run.game.of(HERO), Some(Target(Some(camera))));
}

#[test]
fn a_failed_first_enter_leaves_the_world_empty() {
    let builds: [Build; 2] = [
        |_, _, _| Err("no file".into()),
        |_, _, world| {
            world.clear();
            Ok(())
        },
    ];
    for build in builds {
        let mut run = Run::unstarted(builder(), build);
        assert!(matches!(
            run.try_enter("A"),
            Err(CampaignError::Build { .. })
        ));
        assert_eq!(
            (run.game.world.len(), run.campaign.levels().count()),
            (0, 0)
        );
    }
}

#[test]
fn the_world_of_another_run_or_an_earlier_time_is_refused() {
    let mut run = Run::new();
    run.campaign = Campaign::new(&run.game.registry);
    let before = dump(&run.game.world);
    assert!(matches!(run.try_enter("B"), Err(CampaignError::OtherRun)));
    assert_eq!(
        (
            dump(&run.game.world),
            run.campaign.roster(&run.game.world).unwrap()
        ),
        (before, vec![])
    );

    run.game.world.clear();
    run.enter("A");
    run.leave("A");
    let earlier = std::mem::take(&mut run.game.world);
    run.enter("B");
    run.leave("B");
    run.game.world = earlier;
    assert!(matches!(run.try_enter("B"), Err(CampaignError::OtherRun)));
}

#[test]
fn a_campaign_refuses_what_a_plain_load_has_made() {
    let mut run = Run::new();
    let (whole, plain, unrelated) = (run.save(), run.game.save(), Game::new().save());
    assert!(matches!(run.try_load(&plain), Err(CampaignError::NotARun)));
    assert!(matches!(
        run.game.try_load(&whole),
        Err(hecs_rewind::Error::IsARun)
    ));
    assert!(run.campaign.roster(&run.game.world).is_ok());
    for bytes in [&plain, &unrelated] {
        run.game.load(bytes);
        assert!(matches!(
            run.campaign.roster(&run.game.world),
            Err(CampaignError::PlainLoad)
        ));
        run.resume(&whole);
    }
    let mut fresh = Run::unstarted(builder(), build);
    fresh.game.load(&plain);
    assert!(matches!(
        fresh.try_enter("A"),
        Err(CampaignError::PlainLoad)
    ));
}
