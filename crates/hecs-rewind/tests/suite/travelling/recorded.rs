//! Playing on from a frame of a recording.

use hecs_rewind::recording::{FlightRecorder, Recording};

use super::*;

const LEVELS: [&str; 3] = ["A", "B", "C"];

impl Run {
    fn record_with_run(&mut self) -> Frame {
        let Game {
            world, timeline, ..
        } = &mut self.game;
        let context = Context::new().with(&self.quarry);
        self.campaign.record(world, timeline, &context).unwrap()
    }

    fn resumed(bytes: &[u8], build: Build) -> (Self, hecs_rewind::Report) {
        let mut run = Self::unstarted(builder(), build);
        let Game {
            registry,
            scene,
            world,
            ..
        } = &mut run.game;
        let (archive, context) = (Archive::open(bytes).unwrap(), Context::new());
        let build = |level: &str, world: &mut World| build(scene, level, world);
        let (campaign, resumed) =
            Campaign::resume(registry, world, &archive, &context, build).unwrap();
        run.campaign = campaign;
        (run, resumed.report)
    }

    /// All that a player would find here, and then in each level in turn.
    fn tour(&mut self) -> Vec<String> {
        let mut seen = dump(&self.game.world);
        // A frame does not say where in query order the lamps are, which are not saved.
        seen.retain(|entity| entity.contains("Some"));
        seen.push(format!("{:?}", self.campaign.active(&self.game.world)));
        for level in LEVELS {
            self.go(level);
            let Game { scene, world, .. } = &self.game;
            for path in self.paths() {
                let entity = self.at(&path);
                let parent = scene.parent(world, entity);
                seen.push(format!(
                    "{path} in {:?}: {:?}, {:?}, aims at {:?}",
                    parent.and_then(|parent| scene.path(world, parent)),
                    self.game.get::<Health>(entity),
                    self.game.get::<Sprite>(entity),
                    self.health_aimed_at(entity)
                ));
            }
            seen.push(format!("{} have health", self.game.count::<Health>()));
            for member in self.campaign.roster(world).unwrap() {
                let is_here = matches!(member.whereabouts, Whereabouts::Present(_));
                seen.push(format!("{}: {is_here}", member.path));
            }
        }
        seen
    }

    fn do_something(&mut self, random: &mut fastrand::Rng, frames: &[Frame]) {
        let level = LEVELS[random.usize(..LEVELS.len())];
        let is_loaded = self.campaign.loaded().iter().any(|it| it == level);
        let paths = self.paths();
        let Some((one, other)) = random.choice(&paths).zip(random.choice(&paths)) else {
            self.go(level);
            return;
        };
        let (one, other) = (self.at(one), self.at(other));
        let (Game { scene, world, .. }, campaign) = (&mut self.game, &mut self.campaign);
        // Some of these are refused, as a parent loop is, which changes nothing.
        match random.usize(..18) {
            0 => _ = self.go(level),
            1 if !is_loaded => _ = self.enter(level),
            1 if campaign.loaded().len() > 1 => self.leave(level),
            2 => _ = campaign.reset(level),
            3 => _ = campaign.set_active(world, level),
            4 => _ = campaign.assign(world, one, level),
            5 => _ = campaign.bury(world, one),
            6 => _ = scene.despawn(world, &[one]),
            7 => _ = world.despawn(one),
            8 => _ = world.insert_one(one, Traveller),
            9 | 10 => _ = scene.set_parent(world, one, random.bool().then_some(other)),
            11 => _ = self.game.instantiate(None, "cart", ()),
            12 => _ = world.spawn((Health(77), Target(Some(one)))),
            13 => self.game.set(one, Target(Some(other))),
            14 => _ = random.choice(frames).map(|frame| self.try_seek(*frame)),
            _ => self.game.set(one, Health(random.u32(100..999))),
        }
    }
}

#[test]
fn any_frame_plays_on_through_every_level_as_a_save_of_that_frame_does() {
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("run.recording");
        let recorder = FlightRecorder::create(&file).unwrap();
        let (mut run, mut random) = (Run::new(), fastrand::Rng::with_seed(seed));
        run.game.timeline.stream_to(&recorder);
        let (mut frames, mut saves) = (Vec::new(), Vec::new());
        for _ in 0..25 {
            run.do_something(&mut random, &frames);
            recorder.mark("saved");
            frames.push(run.record_with_run());
            saves.push(run.save());
        }
        recorder.flush().unwrap();

        let mut recording = Recording::open(&file).unwrap();
        for (step, save) in saves.iter().enumerate().step_by(2) {
            let frame = recording.save(recording.marks()[step].at).unwrap();
            let (mut from_frame, report) = Run::resumed(&frame, build);
            assert!(report.exact, "seed {seed}, step {step}: {report}");
            let expected = Run::resumed(save, build).0.tour();
            assert_eq!(from_frame.tour(), expected, "seed {seed}, step {step}");
        }
    }
}

/// The last frame of a recording in which the hero is hurt, and then `finish` records.
fn last_frame(finish: impl FnOnce(&mut Run)) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.recording");
    let (mut run, recorder) = (Run::new(), FlightRecorder::create(&file).unwrap());
    run.game.timeline.stream_to(&recorder);
    run.record_with_run();
    run.game.set(run.at(HERO), Health(7));
    finish(&mut run);
    recorder.flush().unwrap();
    let mut recording = Recording::open(&file).unwrap();
    recording.save(recording.moments().len() - 1).unwrap()
}

#[test]
fn a_frame_whose_run_is_outdated_carries_none() {
    let changes: [fn(&mut Run); 4] = [
        |run| {
            // One takes the place of the other, so their number stays the same.
            let (hero, friend) = (run.at(HERO), run.at(FRIEND));
            run.game.world.remove_one::<Traveller>(friend).unwrap();
            run.record_with_run();
            run.game.world.remove_one::<Traveller>(hero).unwrap();
            run.game.set(friend, Traveller);
        },
        |run| run.game.world.despawn(run.at(FRIEND)).unwrap(),
        |run| run.bury(FRIEND),
        |run| run.campaign.reset("B").unwrap(),
    ];
    for change in changes {
        let frame = last_frame(|run| {
            change(run);
            run.record();
        });
        let (registry, archive) = (builder().build().unwrap(), Archive::open(&frame).unwrap());
        let (mut world, context) = (World::new(), Context::new());
        let resumed = Campaign::resume(&registry, &mut world, &archive, &context, |_, _| Ok(()));
        assert!(matches!(resumed, Err(CampaignError::NotARun)));
    }
}

#[test]
fn a_despawned_traveller_has_the_record_that_a_save_would_give_it() {
    let mut expected = 0;
    let frame = last_frame(|run| {
        run.bury(FRIEND);
        run.record_with_run();
        run.game.world.despawn(run.at(HERO)).unwrap();
        run.record_with_run();
        expected = Run::resumed(&run.save(), build).0.recorded_health(HERO);
    });
    assert_eq!(
        (
            Run::resumed(&frame, build).0.recorded_health(HERO),
            expected
        ),
        (30, 30)
    );
}

struct Quests(u8);

impl hecs_rewind::Provider for Quests {
    type Data = u8;

    fn save(&self) -> Result<u8, BoxError> {
        Ok(self.0)
    }

    fn load(&mut self, done: u8) {
        self.0 = done;
    }
}

#[test]
fn providers_are_as_the_run_was_last_saved_and_the_report_lists_them() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.recording");
    let recorder = FlightRecorder::create(&file).unwrap();
    let mut game = Game::with(builder().provider::<Quests>("quests"));
    game.timeline.stream_to(&recorder);
    let (mut campaign, mut quests) = (Campaign::new(&game.registry), Quests(1));
    let context = Context::new().with_mut(&mut quests);
    campaign
        .enter(&mut game.world, "A", &context, |_| Ok(()))
        .unwrap();
    for done in [1, 2] {
        context.get_mut::<Quests>().unwrap().0 = done;
        campaign
            .record(&mut game.world, &mut game.timeline, &context)
            .unwrap();
    }
    recorder.flush().unwrap();

    let frame = Recording::open(&file).unwrap().save(1).unwrap();
    let archive = Archive::open(&frame).unwrap();
    let (_, resumed) = Campaign::resume(
        &game.registry,
        &mut World::new(),
        &archive,
        &context,
        |_, _| Ok(()),
    )
    .unwrap();
    assert_eq!(context.get::<Quests>().unwrap().0, 1);
    assert_eq!(
        Vec::from_iter(resumed.report.missing.iter().map(|it| &it.name)),
        ["quests"]
    );
}

#[test]
fn a_frame_of_a_level_that_was_patched_since_is_reported_as_lost() {
    let frame = last_frame(|run| _ = run.record_with_run());
    let (run, report) = Run::resumed(&frame, build);
    assert_eq!(
        (run.game.of(HERO), report.lost_history),
        (Some(Health(7)), None)
    );

    let (run, report) = Run::resumed(&frame, |scene, level, world| {
        build(scene, level, world)?;
        Ok(scene.spawn(world, None, "Well", ()).map(drop)?)
    });
    assert_eq!(run.game.of(HERO), Some(Health(30)));
    assert!(!report.exact && report.lost_history.unwrap().contains("a patch"));
}
