use super::*;

#[test]
fn a_squad_travels_with_its_state_its_children_and_its_references() {
    let mut run = Run::new();
    let old = run.at(HERO);
    run.game.set(old, Health(7));
    run.give(SWORD, Some(HERO));
    run.leave("A");
    assert_eq!(
        (
            run.game.world.len(),
            run.whereabouts(HERO),
            run.recorded_health(HERO)
        ),
        (1, Some(Whereabouts::Resting), 7)
    );
    run.campaign
        .edit(&path(HERO), &Context::new(), |world, hero| {
            world.insert_one(hero, Health(30)).unwrap()
        })
        .unwrap();
    run.game.world.clear();

    let arrival = run.enter("B");
    let [hero, friend, cart] = [HERO, FRIEND, "/0.A/0.Squad/0.Cart"].map(|path| run.at(path));
    assert!(
        arrival.travellers == [hero, friend, cart]
            && run.whereabouts(HERO) == Some(Whereabouts::Present(hero))
    );
    assert_eq!(
        [hero, friend, cart].map(|it| run.game.get(it)),
        [friend, cart, hero].map(|it| Some(Target(Some(it))))
    );
    assert_eq!(
        (run.game.get(hero), run.game.get(hero), run.game.get(friend)),
        (Some(Health(30)), Some(Sprite("goblin")), Some(Health(40)))
    );
    assert_eq!(
        (
            run.game.scene.children(&run.game.world, hero),
            run.game.scene.children(&run.game.world, cart).len()
        ),
        (vec![run.at(SWORD)], 2)
    );
    assert!(matches!(
        run.campaign.edit(&path(HERO), &Context::new(), |_, _| ()),
        Err(CampaignError::NotResting(_))
    ));
    run.go("A");
    assert!(!run.game.world.contains(hero));
    assert_eq!(
        (run.game.count::<Traveller>(), run.game.of("/0.A/0.Chest")),
        (3, Some(Target(Some(run.at(SWORD)))))
    );
}

#[test]
fn the_dead_keep_their_record_and_a_rewind_brings_them_back() {
    let mut run = Run::new();
    let (hero, alive) = (run.at(HERO), run.record());
    run.game.world.despawn(hero).unwrap();
    assert_eq!(run.whereabouts(HERO), Some(Whereabouts::Dead));
    run.seek(alive);
    assert_eq!(run.whereabouts(HERO), Some(Whereabouts::Present(hero)));
    run.game.world.despawn(hero).unwrap();
    run.game.set(run.at(FRIEND), Health(0));
    run.bury(FRIEND);
    assert_eq!(run.go("B").travellers.len(), 1);

    let finished = Campaign::open(
        &run.game.registry.clone(),
        &Archive::open(&run.save()).unwrap(),
    )
    .unwrap();
    let states: Vec<_> = finished
        .roster(&World::new())
        .unwrap()
        .into_iter()
        .map(|member| member.whereabouts)
        .collect();
    assert_eq!(
        (
            states,
            run.recorded_health(HERO),
            run.recorded_health(FRIEND)
        ),
        (
            vec![Whereabouts::Dead, Whereabouts::Dead, Whereabouts::Resting],
            30,
            0
        )
    );
    run.go("A");
    assert_eq!(
        (
            run.game.find(HERO),
            run.game.of(FRIEND),
            run.whereabouts(FRIEND)
        ),
        (None, Some(Health(0)), Some(Whereabouts::Dead))
    );
}

#[test]
fn members_join_and_leave_and_that_rewinds_too() {
    let mut run = Run::new();
    let (coin, before) = (run.at("/0.A/0.Coin"), run.record());
    for rewinds in [true, false] {
        run.enlist(coin);
        run.campaign
            .dismiss(&mut run.game.world, &path(FRIEND))
            .unwrap();
        rewinds.then(|| run.seek(before));
        assert_eq!(
            (
                run.whereabouts("/0.A/0.Coin").is_some(),
                run.whereabouts(FRIEND).is_some()
            ),
            (!rewinds, rewinds)
        );
    }
    run.leave("A");
    let recruit = run.game.instantiate(None, "goblin", 9_u32);
    run.enlist(recruit);
    assert_eq!(
        (
            run.enter("B").travellers.len(),
            run.game.find(FRIEND),
            run.game.of("/0.Goblin")
        ),
        (4, None, Some(Health(9)))
    );
    run.go("A");
    assert_eq!(
        (run.game.of(FRIEND), run.game.of::<Traveller>(FRIEND)),
        (Some(Health(40)), None)
    );
}

#[test]
fn one_who_joined_by_its_marker_stays_on_the_roster_when_it_dies() {
    let mut run = Run::new();
    let (coin, unnamed, before) = (
        run.at(COIN),
        run.game.world.spawn((Health(61), Traveller)),
        run.record(),
    );
    let unnamed_path = run.game.path(unnamed);
    run.game.set(coin, Traveller);
    run.record();
    let spawned = run.game.spawn(None, "Recruit", (Health(60), Traveller));
    [coin, spawned, unnamed]
        .into_iter()
        .for_each(|entity| run.game.world.despawn(entity).unwrap());
    let (dead, members) = (run.record(), [COIN, "/0.Recruit", &unnamed_path]);
    run.seek(before);
    assert_eq!(
        members.map(|it| run.whereabouts(it)),
        [None, None, Some(Whereabouts::Present(unnamed))]
    );
    run.seek(dead);
    run.go("B");
    run.reload(true);
    assert_eq!(
        members.map(|it| run.whereabouts(it)),
        [Some(Whereabouts::Dead); 3]
    );
    assert_eq!(members.map(|it| run.recorded_health(it)), [3, 60, 61]);
}

#[test]
fn one_who_is_marked_and_despawned_within_a_frame_never_joined() {
    let mut run = Run::new();
    run.game.set(run.at(COIN), Traveller);
    run.game.world.despawn(run.at(COIN)).unwrap();
    run.record();
    assert_eq!(run.whereabouts(COIN), None);
}

#[test]
fn a_traveller_spawned_between_levels_is_in_the_save() {
    let mut run = Run::new();
    run.leave("A");
    let recruit = run.game.spawn(None, "Recruit", (Health(60), Traveller));
    run.game.spawn(Some(recruit), "Hat", (Health(61),));
    assert_eq!(
        run.whereabouts("/0.Recruit"),
        Some(Whereabouts::Present(recruit))
    );
    run.reload(true);
    assert_eq!(
        (
            run.whereabouts("/0.Recruit"),
            run.enter("B").travellers.len()
        ),
        (Some(Whereabouts::Resting), 4)
    );
    assert_eq!(
        run.game
            .scene
            .children(&run.game.world, run.at("/0.Recruit")),
        run.with_health(61)
    );
}

#[test]
fn a_timeless_traveller_travels_with_what_it_carries() {
    let mut run = Run::with(builder(), |scene, level, world| {
        build(scene, level, world)?;
        if level == "A" {
            scene.spawn(world, None, "Ghost", (Health(60), Traveller, Timeless))?;
        }
        Ok(())
    });
    run.game.set(run.at(HERO), Timeless);
    run.give(SWORD, Some(HERO));
    assert_eq!(run.go("B").travellers.len(), 4);
    run.reload(false);
    run.go("A");
    assert_eq!(
        (run.game.of(HERO), run.with_health(60)),
        (Some(Timeless), vec![run.at("/0.A/0.Ghost")])
    );
    assert_eq!(
        run.game.scene.children(&run.game.world, run.at(HERO)),
        run.with_health(2)
    );
    assert_eq!(run.paths().iter().filter(|it| *it == HERO).count(), 1);
}

#[test]
fn burying_and_raising_the_dead_rewind() {
    let mut run = Run::new();
    let alive = run.record();
    run.game.set(run.at(HERO), Health(0));
    run.bury(HERO);
    run.seek(alive);
    run.game.world.despawn(run.at(HERO)).unwrap();
    assert_eq!(run.recorded_health(HERO), 30);

    run.game.set(run.at(FRIEND), Health(0));
    run.bury(FRIEND);
    run.go("A");
    let dead = run.record();
    run.game.set(run.at(FRIEND), Health(5));
    run.enlist(run.at(FRIEND));
    run.campaign
        .dismiss(&mut run.game.world, &path(HERO))
        .unwrap();
    assert_eq!(
        [HERO, FRIEND].map(|it| run.whereabouts(it)),
        [None, Some(Whereabouts::Present(run.at(FRIEND)))]
    );
    run.seek(dead);
    run.go("B");
    assert_eq!(
        [HERO, FRIEND].map(|it| run.whereabouts(it)),
        [Some(Whereabouts::Dead); 2]
    );
    assert_eq!(run.recorded_health(FRIEND), 0);
}

#[test]
fn inspecting_reads_the_living_as_they_are_and_the_dead_as_last_noted() {
    let mut run = Run::new();
    let [hero, friend] = [HERO, FRIEND].map(|it| run.at(it));
    [hero, friend]
        .into_iter()
        .for_each(|it| run.game.set(it, Health(7)));
    assert_eq!(run.recorded_health(HERO), 7);
    run.game
        .scene
        .despawn(&mut run.game.world, &[hero])
        .unwrap();
    run.game.world.despawn(friend).unwrap();
    assert_eq!([HERO, FRIEND].map(|it| run.recorded_health(it)), [7, 40]);
    run.leave("A");
    assert_eq!([HERO, FRIEND].map(|it| run.recorded_health(it)), [7, 40]);
    assert!(matches!(
        run.campaign.edit(&path(HERO), &Context::new(), |_, _| ()),
        Err(CampaignError::NotResting(_))
    ));
}

#[test]
fn what_an_edit_spawns_gets_paths_of_its_own() {
    let mut run = Run::new();
    run.game.spawn(None, "Potion", (Health(60),));
    run.leave("A");
    for member in [HERO, HERO, FRIEND] {
        let buy = |world: &mut World, traveller| {
            let potion = run.game.scene.spawn(world, None, "Potion", (Health(60),))?;
            run.game.scene.set_parent(world, potion, Some(traveller))
        };
        run.campaign
            .edit(&path(member), &Context::new(), buy)
            .unwrap()
            .unwrap();
    }
    run.enter("A");
    assert_eq!(
        run.paths()
            .iter()
            .filter(|it| it.ends_with("Potion"))
            .count(),
        4
    );
}

#[test]
fn an_edit_that_despawns_the_traveller_changes_nothing() {
    let mut run = Run::new();
    run.leave("A");
    let result = run
        .campaign
        .edit(&path(HERO), &Context::new(), |world, _| world.clear());
    assert!(matches!(
        result,
        Err(CampaignError::Other(Error::NoSuchEntity(_)))
    ));
    assert_eq!(run.recorded_health(HERO), 30);
}

#[test]
fn no_seek_undoes_the_death_of_a_timeless_traveller() {
    let mut run = Run::new();
    run.game.set(run.at(HERO), Timeless);
    let alive = run.record();
    run.bury(HERO);
    run.seek(alive);
    assert_eq!(run.whereabouts(HERO), Some(Whereabouts::Dead));
}
