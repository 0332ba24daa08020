//! A run that is saved and resumed goes on as if it had never stopped.

use hecs_rewind::{Capacity, Replay, Timeline};

use super::*;

impl Run {
    /// Saves, and resumes with one call in a new world.
    pub(super) fn twin(&mut self, registry: RegistryBuilder) -> (Self, bool) {
        let (bytes, mut twin) = (self.save(), Self::unstarted(registry, self.build));
        let Game {
            registry,
            scene,
            world,
            ..
        } = &mut twin.game;
        let (archive, context) = (
            Archive::open(&bytes).unwrap(),
            Context::new().with_mut(&mut twin.quarry),
        );
        let build = |level: &str, world: &mut World| (self.build)(scene, level, world);
        let (campaign, resumed) =
            Campaign::resume(registry, world, &archive, &context, build).unwrap();
        drop(context);
        twin.campaign = campaign;
        (twin, resumed.report.exact)
    }

    fn checksum(&mut self) -> Option<u64> {
        self.record();
        self.game.timeline.checksum()
    }
}

/// Two levels are loaded and one is away. Things have been carried, killed and spawned.
fn eventful_run() -> Run {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.aim(FRIEND, run.at(COIN));
    run.go("B");
    run.enter("C");
    run.game.world.despawn(run.at("/0.B/1.Coin")).unwrap();
    let summon = run.game.instantiate(None, "goblin", 9_u32);
    run.game.world.spawn((Health(70), Target(Some(summon))));
    run.game.set(run.at("/0.C/0.Coin"), Burning);
    run
}

#[test]
fn a_resumed_run_has_the_same_handles_order_and_checksums_and_plays_on_alike() {
    let mut run = eventful_run();
    let (mut twin, is_exact) = run.twin(builder());
    assert!(is_exact);
    assert_eq!(twin.campaign.loaded(), ["B", "C"]);
    assert_eq!(dump(&twin.game.world), dump(&run.game.world));
    assert_eq!(twin.checksum(), run.checksum());

    for it in [&mut run, &mut twin] {
        (0..9).for_each(|health| _ = it.game.instantiate(None, "goblin", health as u32));
    }
    assert_eq!(dump(&twin.game.world), dump(&run.game.world));
    assert_eq!(twin.checksum(), run.checksum());
}

#[test]
fn loading_and_then_entering_is_as_exact_as_the_one_call() {
    for is_new_world in [false, true] {
        let mut run = eventful_run();
        let before = (dump(&run.game.world), run.checksum());
        run.reload(is_new_world);
        assert_eq!((dump(&run.game.world), run.checksum()), before);
    }
}

#[test]
fn a_run_whose_level_cannot_be_built_leaves_the_world_as_it_is() {
    let mut run = eventful_run();
    let (bytes, before) = (run.save(), dump(&run.game.world));
    let Game {
        registry,
        scene,
        world,
        ..
    } = &mut run.game;
    let failing = |level: &str, world: &mut World| match level {
        "C" => Err("no such file".into()),
        _ => build(scene, level, world),
    };
    let archive = Archive::open(&bytes).unwrap();
    let error = Campaign::resume(registry, world, &archive, &Context::new(), failing).unwrap_err();
    assert!(matches!(error, CampaignError::Build { .. }), "{error}");
    assert_eq!(dump(&run.game.world), before);
    run.go("A");
    assert_eq!(run.health_aimed_at(run.at(FRIEND)), Some(3));
}

#[test]
fn a_journey_is_one_call_and_a_failed_one_changes_nothing() {
    let mut run = eventful_run();
    let (before, frame) = (dump(&run.game.world), run.record());
    let Game {
        scene,
        world,
        timeline,
        ..
    } = &mut run.game;
    let context = Context::new();
    let failed = run
        .campaign
        .travel(world, "A", &context, |_| Err("no such file".into()));
    assert!(failed.is_err());
    assert_eq!(dump(world), before);
    timeline.seek(world, frame).unwrap();

    let arrival = run
        .campaign
        .travel(world, "A", &context, |world| build(scene, "A", world));
    assert_eq!(arrival.unwrap().travellers.len(), 3);
    let mut by_steps = eventful_run();
    by_steps.go("A");
    assert_eq!(run.campaign.loaded(), ["A"]);
    assert_eq!(run.paths(), by_steps.paths());
    assert_eq!(run.health_aimed_at(run.at(FRIEND)), Some(3));
}

#[test]
fn a_replay_of_a_campaign_has_the_checksums_of_the_play() {
    let mut run = eventful_run();
    let mut checksums = vec![run.checksum()];
    run.game.spawn(None, "Recruit", (Traveller, Health(5)));
    checksums.push(run.checksum());
    run.bury(FRIEND);
    checksums.push(run.checksum());
    let cart = run.at(CART);
    run.game
        .scene
        .despawn(&mut run.game.world, &[cart])
        .unwrap();
    checksums.push(run.checksum());
    let timeline = &run.game.timeline;
    let replay = timeline.save_replay(timeline.kept().unwrap(), &Context::new());
    let bytes = replay.unwrap().to_bytes().unwrap();

    let (registry, mut world) = (builder().build().unwrap(), World::new());
    let mut replay = Replay::open(&registry, &Archive::open(&bytes).unwrap()).unwrap();
    for (frame, checksum) in checksums.into_iter().enumerate() {
        replay.show(&mut world, frame, &Context::new()).unwrap();
        let mut timeline = Timeline::new(&registry, Capacity::frames(1));
        timeline.record(&mut world);
        assert_eq!(timeline.checksum(), checksum, "frame {frame}");
    }
}

/// How much five rooms add to a run that began in a level of so many entities.
fn bytes_of_rooms(overworld: u32) -> usize {
    let mut run = Run::unstarted(builder(), build);
    let crowded = |world: &mut World| {
        world.spawn_batch((0..overworld).map(|it| (Health(it),)));
        Ok(())
    };
    run.campaign
        .enter(&mut run.game.world, "Overworld", &Context::new(), crowded)
        .unwrap();
    run.leave("Overworld");
    let before = run.save().len();
    for room in ["B", "C", "D", "E", "F"] {
        run.enter(room);
        run.leave(room);
    }
    run.save().len() - before
}

#[test]
fn a_level_costs_no_more_after_a_huge_one() {
    let (small, large) = (bytes_of_rooms(20), bytes_of_rooms(10_000));
    assert!(large < small * 11 / 10, "{small} and {large}");
}
