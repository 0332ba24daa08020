//! Resources, providers and hooks across a change of levels.

use hecs_rewind::Provider;

use super::*;

#[derive(Default)]
struct Quests {
    givers: Vec<Entity>,
    is_busy: bool,
}

impl Provider for Quests {
    type Data = Vec<Entity>;

    fn save(&self) -> Result<Vec<Entity>, BoxError> {
        if self.is_busy {
            Err("a script is running".into())
        } else {
            Ok(self.givers.clone())
        }
    }

    fn load(&mut self, givers: Vec<Entity>) {
        self.givers = givers;
    }
}

/// Leaves the loaded level, if there is one, and enters another.
fn go(run: &mut Run, level: &str, context: &Context<'_>) -> Result<(), CampaignError> {
    let Run {
        game: Game { scene, world, .. },
        campaign,
        ..
    } = run;
    campaign
        .loaded()
        .to_vec()
        .iter()
        .try_for_each(|level| campaign.leave(world, level, context))?;
    campaign
        .enter(world, level, context, |world| build(scene, level, world))
        .map(drop)
}

#[test]
fn a_providers_references_are_linked_again_after_a_journey_and_a_load() {
    let (mut run, mut quests) = (
        Run::unstarted(builder().provider::<Quests>("quests"), build),
        Quests::default(),
    );
    let context = Context::new().with_mut(&mut quests);
    go(&mut run, "A", &context).unwrap();
    context.get_mut::<Quests>().unwrap().givers = vec![
        run.at(HERO),
        run.at(COIN),
        run.game.world.spawn((Health(60),)),
    ];
    let healths = |run: &Run| -> Vec<_> {
        context
            .get::<Quests>()
            .unwrap()
            .givers
            .iter()
            .map(|&it| run.game.get::<Health>(it).map(|it| it.0))
            .collect()
    };
    go(&mut run, "B", &context).unwrap();
    assert_eq!(healths(&run), [Some(30), None, None]);
    let bytes = run
        .campaign
        .save(&mut run.game.world, &context)
        .unwrap()
        .to_bytes()
        .unwrap();
    run.game.world.clear();
    let archive = Archive::open(&bytes).unwrap();
    run.campaign = Campaign::load(&run.game.registry, &mut run.game.world, &archive, &context)
        .unwrap()
        .0;
    go(&mut run, "A", &context).unwrap();
    assert_eq!(healths(&run), [Some(30), Some(3), Some(60)]);
}

#[test]
fn a_provider_that_is_busy_or_not_lent_stops_a_change_of_levels() {
    let (mut run, mut quests) = (
        Run::unstarted(builder().provider::<Quests>("quests"), build),
        Quests::default(),
    );
    go(&mut run, "A", &Context::new().with_mut(&mut quests)).unwrap();
    let before = dump(&run.game.world);
    let unlent = go(&mut run, "B", &Context::new().with(&quests));
    assert!(matches!(
        unlent,
        Err(CampaignError::Other(Error::MissingContext { .. }))
    ));
    quests.is_busy = true;
    let error = go(&mut run, "B", &Context::new().with_mut(&mut quests)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "provider `quests` could not be saved: a script is running"
    );
    assert_eq!(
        (dump(&run.game.world), run.campaign.loaded()),
        (before, &["A".to_owned()][..])
    );
}

#[test]
fn a_resources_reference_to_the_dead_does_not_come_alive_after_a_clear() {
    let mut run = Run::with(builder().resource::<Quarry>("quarry"), build);
    run.quarry.0 = Some(run.at(COIN));
    run.game.world.despawn(run.at(COIN)).unwrap();
    run.leave("A");
    run.game.world.clear();
    run.game.world.spawn_batch([(); 20]).for_each(drop);
    assert!(!run.game.world.contains(run.quarry.0.unwrap()));
}

#[test]
fn hooks_see_who_leaves_and_who_is_rebuilt() {
    fn note(context: &Context<'_>, line: String) {
        context.get_mut::<Vec<String>>().unwrap().push(line);
    }
    fn note_goblin(world: &World, entity: Entity, context: &Context<'_>, verb: &str) {
        if let Some(health) = world.get::<&Health>(entity).ok().filter(|it| it.0 >= 30) {
            let target = world.get::<&Target>(entity).unwrap().0.unwrap();
            note(
                context,
                format!("{verb} {} {}", health.0, world.contains(target)),
            );
        }
    }
    let registry = builder()
        .before_remove(|world, entity, context| note_goblin(world, entity, context, "remove"))
        .after_revive(|world, entity, context| note_goblin(world, entity, context, "revive"))
        .after_restore(|_, context| note(context, "restore".into()));
    let (mut run, mut log) = (Run::unstarted(registry, build), Vec::<String>::new());
    // On the return the level builds both goblins again and drops them, which no hook sees.
    ["A", "A"]
        .iter()
        .for_each(|level| go(&mut run, level, &Context::new().with_mut(&mut log)).unwrap());
    let expected = [
        "restore",
        "remove 30 true",
        "remove 40 true",
        "restore",
        "revive 30 true",
        "revive 40 true",
        "restore",
    ];
    assert_eq!(log, expected);
}

#[test]
fn a_provider_that_is_busy_on_arrival_is_linked_at_the_next() {
    let (mut run, mut quests) = (
        Run::unstarted(builder().provider::<Quests>("quests"), build),
        Quests::default(),
    );
    go(&mut run, "A", &Context::new().with_mut(&mut quests)).unwrap();
    quests.givers.push(run.at(HERO));
    run.campaign
        .leave(
            &mut run.game.world,
            "A",
            &Context::new().with_mut(&mut quests),
        )
        .unwrap();
    for (level, is_busy) in [("B", true), ("C", false)] {
        quests.is_busy = is_busy;
        go(&mut run, level, &Context::new().with_mut(&mut quests)).unwrap();
        assert_eq!(quests.givers == [run.at(HERO)], !is_busy);
    }
}
