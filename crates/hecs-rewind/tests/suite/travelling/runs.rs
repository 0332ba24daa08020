//! Saved runs that today's game may not be able to play.

use hecs_rewind::{Key, Limits, Node, Registry};

use super::*;

/// A build that cannot read a saved bag.
fn broken() -> RegistryBuilder {
    Registry::builder()
        .component::<Health>("health")
        .component::<Position>("bag")
}

#[test]
fn a_run_that_cannot_be_read_is_refused_before_the_world_is_touched() {
    for (holder, part) in [
        (COIN, "in level `A`"),
        (HERO, "in the record of /0.A/0.Squad/0.Goblin"),
    ] {
        let mut run = Run::new();
        run.game.set(run.at(holder), Bag(vec!["rope".into()]));
        run.go("B");
        let bytes = run.save();

        let mut later = Run::with(broken(), |scene, _, world| {
            Ok(scene.spawn(world, None, "Menu", ()).map(drop)?)
        });
        let before = dump(&later.game.world);
        let error = later.try_load(&bytes).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("{part}: component `bag` of {holder}")),
            "{error}"
        );
        assert_eq!(dump(&later.game.world), before);
        later.leave("A");
    }
}

#[test]
fn a_traveller_whose_prefab_fails_stops_the_load() {
    let bytes = Run::new().save();
    let registry =
        Registry::builder().prefab("goblin", |_: &u32, _| Err::<Node, _>("no sprite".into()));
    let mut later = Run::unstarted(registry, build);
    assert!(
        matches!(later.try_load(&bytes), Err(CampaignError::BadRecord { traveller, .. }) if traveller == path(HERO))
    );
    assert_eq!(later.game.world.len(), 0);
}

#[test]
fn a_dry_run_tries_each_level_and_traveller() {
    let mut run = Run::new();
    run.go("B");
    let (
        bytes,
        Game {
            registry, scene, ..
        },
    ) = (run.save(), Game::new());
    let (archive, context) = (Archive::open(&bytes).unwrap(), Context::new());
    let with_a_well = |level: &str, world: &mut World| {
        scene.spawn(world, None, "Well", ())?;
        build(&scene, level, world)
    };
    let report = Campaign::dry_run(&registry, &archive, &context, with_a_well).unwrap();
    let added: Vec<_> = report
        .levels
        .iter()
        .flat_map(|(_, report)| paths(&report.added))
        .collect();
    assert_eq!(
        (added, report.travellers.len()),
        (vec!["/0.A/0.Well".to_owned(), "/0.B/0.Well".to_owned()], 3)
    );
    let error =
        Campaign::dry_run(&registry, &archive, &context, |_, _| Err("no file".into())).unwrap_err();
    assert_eq!(error.to_string(), "level `A` could not be built: no file");
}

#[test]
fn a_load_that_fails_on_the_runs_own_objects_leaves_a_cameras_reference_alone() {
    let mut run = Run::unstarted(builder(), build);
    run.game.spawn(None, "Ledger", (Bag(vec!["debt".into()]),));
    let bytes = run.save();

    let mut later = Run::with(broken().component::<Target>("target"), |_, _, _| Ok(()));
    let hero = later.game.spawn(None, "Hero", (Health(30),));
    let camera = later.game.world.spawn((Timeless, Target(Some(hero))));
    assert!(matches!(
        later.try_load(&bytes),
        Err(CampaignError::Other(Error::Decode { .. }))
    ));
    assert_eq!(later.health_aimed_at(camera), Some(30));
}

#[test]
fn a_root_that_the_game_marks_as_timeless_is_saved_all_the_same() {
    let mut run = Run::new();
    run.game
        .set(run.game.scene.root(&run.game.world).unwrap(), Timeless);
    let before = run.paths();
    run.reload(true);
    assert_eq!(run.paths(), before);
}

#[test]
fn a_record_whose_path_changes_on_every_visit_does_not_grow() {
    fn shuffled(scene: &Scene, _: &str, world: &mut World) -> Result<(), BoxError> {
        static VISITS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let first = VISITS.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 2;
        for health in [first, 1 - first] {
            let npc = scene.spawn(
                world,
                None,
                "Npc",
                (Health(health), Key::new(&health.to_string())),
            )?;
            if health == 0 {
                world.insert_one(npc, Traveller)?;
            }
        }
        Ok(())
    }
    let mut run = Run::with(builder(), shuffled);
    run.bury("/0.A/0.Npc");
    let mut size_after = |visits| {
        (0..visits).for_each(|_| drop(run.go("A")));
        run.save().len()
    };
    assert_eq!(size_after(4), size_after(40));
    run.reload(true);
    let [dead] = &run.campaign.roster(&run.game.world).unwrap()[..] else {
        panic!("the roster has changed")
    };
    assert_eq!(
        (
            run.recorded_health(&dead.path.to_string()),
            run.with_health(1).len()
        ),
        (0, 1)
    );
}

#[test]
fn limits_reach_the_levels_and_travellers_within_a_run() {
    #[derive(Clone, serde::Serialize, serde::Deserialize, hecs_rewind::Rewind)]
    struct Chain(Option<Box<Chain>>);
    let mut raised = Limits::default();
    raised.nesting = 400;
    for holder in [COIN, HERO] {
        let mut run = Run::with(builder().component::<Chain>("chain"), build);
        run.game.set(
            run.at(holder),
            (0..140).fold(Chain(None), |chain, _| Chain(Some(chain.into()))),
        );
        assert!(
            run.campaign
                .leave(&mut run.game.world, "A", &Context::new())
                .is_err()
        );
        run.campaign.set_limits(raised);
        let within = run.save();
        run.leave("A");
        for bytes in [within, run.save()] {
            let error = run.try_load(&bytes).unwrap_err().to_string();
            assert!(error.contains("nesting"), "{error}");
            let archive = Archive::open_with_limits(&bytes, &raised).unwrap();
            run.campaign = Campaign::load(
                &run.game.registry,
                &mut run.game.world,
                &archive,
                &Context::new(),
            )
            .unwrap()
            .0;
            run.go("A");
            assert_eq!(run.game.count::<Chain>(), 1);
            run.leave("A");
        }
    }
}
