use std::collections::BTreeMap;

use hecs::{Entity, World};
use hecs_rewind::campaign::{Arrival, Campaign, CampaignError, Traveller, Whereabouts};
use hecs_rewind::{Archive, BoxError, Context, Error, Scene, Timeless};
use proptest::prelude::*;

use crate::common::*;

const HERO: &str = "/0.A/0.Squad/0.Goblin";
const FRIEND: &str = "/0.A/0.Squad/1.Goblin";
const SWORD: &str = "/0.A/0.Chest/0.Sword";

/// Each level has a chest with a sword, two coins and a lamp. A also has the squad: two goblins and a cart.
fn build(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    let chest = scene.spawn(world, None, "Chest", (Health(1), Sprite("chest")))?;
    let sword = scene.spawn(world, Some(chest), "Sword", (Health(2),))?;
    world.insert_one(chest, Target(Some(sword)))?;
    (3..5).try_for_each(|value| scene.spawn(world, None, "Coin", (Health(value),)).map(drop))?;
    world.spawn((Timeless, Sprite("lamp")));
    if level == "A" {
        let squad = Some(scene.spawn(world, None, "Squad", ())?);
        let members = [
            scene.instantiate(world, squad, "goblin", 30_u32)?,
            scene.instantiate(world, squad, "goblin", 40_u32)?,
            scene.instantiate(world, squad, "cart", ())?,
        ];
        (0..3).try_for_each(|at| world.insert(members[at], (Traveller, Target(Some(members[(at + 1) % 3])))))?;
    }
    Ok(())
}

struct Run {
    game: Game,
    campaign: Campaign,
}

impl Run {
    fn new() -> Self {
        let game = Game::new();
        let mut run = Self { campaign: Campaign::new(&game.registry), game };
        run.enter("A");
        run
    }

    fn enter(&mut self, level: &str) -> Arrival {
        let Game { scene, world, .. } = &mut self.game;
        self.campaign.enter(world, level, &Context::new(), |world| build(scene, level, world)).unwrap()
    }

    fn leave(&mut self, level: &str) {
        self.campaign.leave(&mut self.game.world, level, &Context::new()).unwrap();
    }

    fn go(&mut self, level: &str) -> Arrival {
        self.campaign.loaded().to_vec().iter().for_each(|level| self.leave(level));
        self.enter(level)
    }

    fn save(&mut self) -> Vec<u8> {
        self.campaign.save(&mut self.game.world, &Context::new()).unwrap().to_bytes().unwrap()
    }

    /// Saves, and resumes in the same world or in a new game.
    fn reload(&mut self, is_new_game: bool) {
        let bytes = self.save();
        is_new_game.then(|| self.game = Game::new());
        self.campaign =
            Campaign::load(&self.game.registry, &mut self.game.world, &Archive::open(&bytes).unwrap(), &Context::new())
                .unwrap()
                .0;
        self.campaign.interrupted().to_vec().iter().for_each(|level| drop(self.enter(level)));
    }

    fn at(&self, path: &str) -> Entity {
        self.game.find(path).unwrap_or_else(|| panic!("{path} is not here"))
    }

    fn give(&mut self, item: &str, holder: Option<&str>) {
        let (item, holder) = (self.at(item), holder.map(|holder| self.at(holder)));
        self.game.scene.set_parent(&mut self.game.world, item, holder).unwrap();
    }

    fn whereabouts(&self, of: &str) -> Option<Whereabouts> {
        self.campaign
            .roster(&self.game.world)
            .unwrap()
            .into_iter()
            .find(|member| member.path == path(of))
            .map(|member| member.whereabouts)
    }

    fn recorded_health(&self, of: &str) -> u32 {
        self.campaign.inspect(&path(of), &Context::new(), |record| record.get::<&Health>().unwrap().0).unwrap()
    }
}

#[test]
fn a_squad_travels_with_its_state_its_children_and_its_references() {
    let mut run = Run::new();
    let old = run.at(HERO);
    run.game.set(old, Health(7));
    run.give(SWORD, Some(HERO));
    run.leave("A");
    assert_eq!(
        (run.game.world.len(), run.whereabouts(HERO), run.recorded_health(HERO)),
        (1, Some(Whereabouts::Resting), 7)
    );
    run.campaign.edit(&path(HERO), &Context::new(), |world, hero| world.insert_one(hero, Health(30)).unwrap()).unwrap();
    run.game.world.clear();

    let arrival = run.enter("B");
    let [hero, friend, cart] = [HERO, FRIEND, "/0.A/0.Squad/0.Cart"].map(|path| run.at(path));
    assert!(arrival.travellers == [hero, friend, cart] && run.whereabouts(HERO) == Some(Whereabouts::Present(hero)));
    assert_eq!([hero, friend, cart].map(|it| run.game.get(it)), [friend, cart, hero].map(|it| Some(Target(Some(it)))));
    assert_eq!(
        (run.game.get(hero), run.game.get(hero), run.game.get(friend)),
        (Some(Health(30)), Some(Sprite("goblin")), Some(Health(40)))
    );
    assert_eq!(
        (run.game.scene.children(&run.game.world, hero), run.game.scene.children(&run.game.world, cart).len()),
        (vec![run.at(SWORD)], 2)
    );
    assert!(matches!(run.campaign.edit(&path(HERO), &Context::new(), |_, _| ()), Err(CampaignError::NotResting(_))));
    run.go("A");
    assert!(!run.game.world.contains(hero));
    assert_eq!((run.game.count::<Traveller>(), run.game.of("/0.A/0.Chest")), (3, Some(Target(Some(run.at(SWORD))))));
}

#[test]
fn a_collected_coin_stays_gone_and_leaving_destroys_nothing() {
    let mut run = Run::new();
    run.game.world.despawn(run.at("/0.A/0.Coin")).unwrap();
    run.game.world.spawn((at(5.0),));
    run.go("B");
    run.reload(true);
    assert!(run.go("A").report.unwrap().lost.is_empty());
    assert_eq!(
        (run.game.find("/0.A/0.Coin"), run.game.of("/0.A/1.Coin"), run.game.of("/0.A/0.Chest")),
        (None, Some(Health(4)), Some(Sprite("chest")))
    );
    assert_eq!((run.game.count::<Position>(), run.game.count::<Timeless>()), (2, 1));
}

#[test]
fn an_item_dropped_in_another_level_exists_only_there_and_a_reference_to_it_survives() {
    let mut run = Run::new();
    run.give(SWORD, Some(HERO));
    run.go("B");
    run.give(SWORD, None);
    run.game.set(run.at(FRIEND), Target(Some(run.at(SWORD))));
    run.go("A");
    assert!(
        run.game.find(SWORD).is_none() && !run.game.world.contains(run.game.of::<Target>(FRIEND).unwrap().0.unwrap())
    );
    run.reload(true);
    run.enter("B");
    let sword = Some(Target(Some(run.at(SWORD))));
    assert_eq!((run.game.of(FRIEND), run.game.of("/0.A/0.Chest")), (sword, sword));
    run.leave("A");
    run.campaign.reset("A").unwrap();
    run.go("A");
    assert_eq!((run.game.find(SWORD), run.game.count::<Traveller>()), (None, 3));
}

#[test]
fn the_dead_keep_their_record_and_a_rewind_brings_them_back() {
    let mut run = Run::new();
    let (hero, alive) = (run.at(HERO), run.game.record());
    run.game.world.despawn(hero).unwrap();
    assert_eq!(run.whereabouts(HERO), Some(Whereabouts::Dead));
    run.game.seek(alive);
    assert_eq!(run.whereabouts(HERO), Some(Whereabouts::Present(hero)));
    run.game.world.despawn(hero).unwrap();
    run.game.set(run.at(FRIEND), Health(0));
    let friend = run.at(FRIEND);
    run.campaign.bury(&mut run.game.world, friend, &Context::new()).unwrap();
    assert_eq!(run.go("B").travellers.len(), 1);

    let finished = Campaign::open(&run.game.registry.clone(), &Archive::open(&run.save()).unwrap()).unwrap();
    let states: Vec<_> = finished.roster(&World::new()).unwrap().into_iter().map(|member| member.whereabouts).collect();
    assert_eq!(
        (states, run.recorded_health(HERO), run.recorded_health(FRIEND)),
        (vec![Whereabouts::Dead, Whereabouts::Dead, Whereabouts::Resting], 30, 0)
    );
    run.go("A");
    assert_eq!(
        (run.game.find(HERO), run.game.of(FRIEND), run.whereabouts(FRIEND)),
        (None, Some(Health(0)), Some(Whereabouts::Dead))
    );
}

#[test]
fn members_join_and_leave_and_that_rewinds_too() {
    let mut run = Run::new();
    let (coin, before) = (run.at("/0.A/0.Coin"), run.game.record());
    for rewinds in [true, false] {
        run.campaign.enlist(&mut run.game.world, coin, &Context::new()).unwrap();
        run.campaign.dismiss(&mut run.game.world, &path(FRIEND)).unwrap();
        rewinds.then(|| run.game.seek(before));
        assert_eq!((run.whereabouts("/0.A/0.Coin").is_some(), run.whereabouts(FRIEND).is_some()), (!rewinds, rewinds));
    }
    run.leave("A");
    let recruit = run.game.instantiate(None, "goblin", 9_u32);
    run.campaign.enlist(&mut run.game.world, recruit, &Context::new()).unwrap();
    assert_eq!(
        (run.enter("B").travellers.len(), run.game.find(FRIEND), run.game.of("/0.Goblin")),
        (4, None, Some(Health(9)))
    );
    run.go("A");
    assert_eq!((run.game.of(FRIEND), run.game.of::<Traveller>(FRIEND)), (Some(Health(40)), None));
}

#[test]
fn streamed_levels_keep_what_is_theirs_and_link_again() {
    let mut run = Run::new();
    let hero = run.at(HERO);
    assert_eq!(run.enter("B").travellers, []);
    run.game.set(run.at("/0.B/0.Coin"), Target(run.game.find("/0.A/0.Coin")));
    run.campaign.set_active(&mut run.game.world, "A").unwrap();
    let (crossing, arrow) = (run.at("/0.A/1.Coin"), run.game.spawn(None, "Arrow", ()));
    run.campaign.assign(&mut run.game.world, crossing, "B").unwrap();
    run.leave("A");
    assert_eq!([hero, crossing, arrow].map(|it| run.game.world.contains(it)), [true, true, false]);
    run.enter("A");
    assert_eq!(
        (run.game.of("/0.B/0.Coin"), run.at("/0.A/1.Coin"), run.game.find("/0.Arrow").is_some()),
        (Some(Target(run.game.find("/0.A/0.Coin"))), crossing, true)
    );
    assert!(matches!(run.campaign.forget("A"), Err(CampaignError::Loaded(_))));
    run.leave("B");
    run.campaign.forget("B").unwrap();
    assert!(run.campaign.levels().eq(["A"]));
}

#[test]
fn a_level_that_was_patched_while_away_follows_the_rules_of_any_load() {
    let mut run = Run::new();
    run.go("B");
    run.game.set(run.at("/0.B/0.Coin"), Health(50));
    run.go("A");
    let Game { scene, world, .. } = &mut run.game;
    let patched = |world: &mut World| {
        Ok([7, 8].into_iter().try_for_each(|value| scene.spawn(world, None, "Coin", (Health(value),)).map(drop))?)
    };
    let report = run.campaign.enter(world, "B", &Context::new(), patched).unwrap().report.unwrap();
    assert_eq!(
        (run.game.of("/0.B/0.Coin"), run.game.of("/0.B/1.Coin"), report.respawned.len()),
        (Some(Health(50)), Some(Health(8)), 2)
    );
}

#[test]
fn no_seek_crosses_a_change_of_levels() {
    let mut run = Run::new();
    let in_a = run.game.record();
    run.enter("B");
    assert!(matches!(run.game.timeline.seek(&mut run.game.world, in_a), Err(Error::LevelChanged)));
    assert_eq!(run.game.record().number(), 0);
    assert!(matches!(run.game.timeline.seek(&mut run.game.world, in_a), Err(Error::FrameNotKept { .. })));
}

#[test]
fn a_cleared_world_or_a_failed_build_is_an_error_and_no_death() {
    let mut run = Run::new();
    let (before, frame) = (dump(&run.game.world), run.game.record());
    let error = run.campaign.enter(&mut run.game.world, "B", &Context::new(), |_| Err("no file".into())).unwrap_err();
    assert_eq!(
        (error.to_string(), dump(&run.game.world)),
        ("level `B` could not be built: no file".to_owned(), before)
    );
    run.game.world.clear();
    assert!(matches!(
        run.campaign.leave(&mut run.game.world, "A", &Context::new()),
        Err(CampaignError::WorldCleared(_))
    ));
    assert!(
        run.campaign.roster(&run.game.world).is_err()
            && run.campaign.save(&mut run.game.world, &Context::new()).is_err()
    );
    run.game.seek(frame);
    assert_eq!(run.go("B").travellers.len(), 3);
}

proptest! {
    #![proptest_config(proptest_config(120))]

    #[test]
    fn no_object_is_ever_doubled_or_lost(steps in proptest::collection::vec((0..12_u8, any::<usize>(), any::<usize>()), 0..50)) {
        const LEVELS: [&str; 3] = ["A", "B", "C"];
        let objects = |run: &Run| {
            let mut query = run.game.world.query::<(Entity, &Health)>();
            let mut all: Vec<(String, Entity, u32)> = query.iter().map(|(entity, health)| (run.game.path(entity), entity, health.0)).collect();
            all.sort();
            all
        };
        let mut run = Run::new();
        LEVELS[1..].iter().for_each(|level| drop(run.enter(level)));
        let mut model: BTreeMap<String, u32> = objects(&run).into_iter().map(|(path, _, health)| (path, health)).collect();
        for (kind, a, b) in steps {
            let (here, level) = (objects(&run), LEVELS[a % 3]);
            let pick = |which: usize| here.get(which % here.len().max(1));
            let is_loaded = run.campaign.loaded().iter().any(|loaded| loaded == level);
            match (kind, pick(a), pick(b)) {
                (0 | 1, ..) => drop(run.go(level)),
                (2, ..) if is_loaded => run.leave(level),
                (2, ..) => drop(run.enter(level)),
                (3, ..) => run.reload(b % 2 == 0),
                (4, Some((path, entity, _)), _) => {
                    run.game.world.despawn(*entity).unwrap();
                    model.remove(path);
                }
                (5..=7, Some(item), Some(holder)) => _ = run.game.scene.set_parent(&mut run.game.world, item.1, Some(holder.1).filter(|_| kind != 7)),
                (8, Some((_, parent, _)), _) => {
                    let loot = run.game.instantiate(Some(*parent).filter(|_| b % 2 == 0), "goblin", 5_u32);
                    prop_assert_eq!(model.insert(run.game.path(loot), 5), None);
                }
                (9, Some((path, entity, _)), _) => {
                    run.game.set(*entity, Health(b as u32));
                    model.insert(path.clone(), b as u32);
                }
                (10, Some((_, entity, _)), _) => _ = run.campaign.enlist(&mut run.game.world, *entity, &Context::new()).unwrap(),
                (11, Some((_, entity, _)), _) => _ = run.campaign.bury(&mut run.game.world, *entity, &Context::new()),
                _ => {}
            }
        }
        run.go("A");
        LEVELS[1..].iter().for_each(|level| drop(run.enter(level)));
        prop_assert_eq!(objects(&run).into_iter().map(|(path, _, health)| (path, health)).collect::<Vec<_>>(), Vec::from_iter(model));
    }
}

#[test]
fn what_was_spawned_in_a_level_stays_there_when_the_next_streams_in() {
    let mut run = Run::new();
    let before = run.game.world.spawn((Health(77),));
    run.enter("B");
    let after = run.game.world.spawn((Health(78),));
    run.leave("A");
    assert_eq!([before, after].map(|it| run.game.world.contains(it)), [false, true]);
    run.enter("A");
    assert_eq!(run.game.world.query_mut::<&Health>().into_iter().filter(|it| it.0 == 77).count(), 1);
}
