//! Random play against a model that knows each object by a number of its own.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;

const LEVELS: [&str; 3] = ["A", "B", "C"];

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize, hecs_rewind::Rewind)]
struct Id(u32);

/// What each level builds: a name, the position of the parent and of the target, and whether it travels.
const PLAN: [(Option<&str>, Option<usize>, usize, bool); 5] = [
    (Some("Chest"), None, 1, false),
    (Some("Sword"), Some(0), 4, false),
    (Some("Hero"), None, 0, true),
    (Some("Hat"), Some(2), 2, false),
    (None, None, 2, false),
];

fn id_in(level: &str, position: usize) -> u32 {
    (10 * LEVELS.iter().position(|it| *it == level).unwrap() + position) as u32
}

fn build(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    let mut built = Vec::new();
    for (at, (name, parent, ..)) in PLAN.into_iter().enumerate() {
        let components = (Id(id_in(level, at)), Health(0));
        built.push(match name {
            Some(name) => scene.spawn(world, parent.map(|at| built[at]), name, components)?,
            None => world.spawn(components),
        });
    }
    for (&entity, (_, _, target, travels)) in built.iter().zip(PLAN) {
        world.insert_one(entity, Target(Some(built[target])))?;
        if travels {
            world.insert_one(entity, Traveller)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Here,
    In(&'static str),
    /// In the record of this traveller.
    With(u32),
}

/// Once its target is destroyed, a reference may lead nowhere or to the target as a reset has rebuilt it.
#[derive(Clone, Copy)]
struct Link {
    to: u32,
    is_cut: bool,
}

#[derive(Clone)]
struct Object {
    place: Place,
    health: u32,
    target: Option<Link>,
}

#[derive(Clone, Default)]
struct Model {
    objects: BTreeMap<u32, Object>,
    /// Whether each member is alive.
    roster: BTreeMap<u32, bool>,
    remembered: Vec<&'static str>,
    quarry: Option<Link>,
}

impl Model {
    fn destroy(&mut self, doomed: impl Fn(u32, Place) -> bool) {
        self.objects.retain(|id, object| !doomed(*id, object.place));
        let ids: Vec<u32> = self.objects.keys().copied().collect();
        let links = self
            .objects
            .values_mut()
            .map(|object| &mut object.target)
            .chain([&mut self.quarry]);
        links
            .flatten()
            .for_each(|link| link.is_cut |= !ids.contains(&link.to));
    }

    fn build(&mut self, level: &'static str) {
        let is_taken = |at| {
            self.objects.contains_key(&id_in(level, at))
                || self.roster.contains_key(&id_in(level, at))
        };
        let new: Vec<usize> = (0..PLAN.len())
            .filter(|&at| !is_taken(at) && !PLAN[at].1.is_some_and(is_taken))
            .collect();
        for at in new {
            let target = Some(Link {
                to: id_in(level, PLAN[at].2),
                is_cut: false,
            });
            self.objects.insert(
                id_in(level, at),
                Object {
                    place: Place::Here,
                    health: 0,
                    target,
                },
            );
            self.roster
                .extend(PLAN[at].3.then_some((id_in(level, at), true)));
        }
        self.destroy(|_, _| false);
        self.remembered.push(level);
    }
}

/// Within a level, a reload must give back each handle and the order of queries.
fn reload_exactly(run: &mut Run, is_new_world: bool) {
    let order = |run: &Run| {
        let mut query = run.game.world.query::<(Entity, &Id)>();
        Vec::from_iter(query.iter().map(|(entity, id)| (entity, id.0)))
    };
    let before = order(run);
    run.reload(is_new_world);
    if !run.campaign.loaded().is_empty() {
        assert_eq!(order(run), before);
    }
}

struct Play {
    run: Run,
    model: Model,
    frames: Vec<(Frame, Model)>,
    next_id: u32,
}

impl Play {
    fn here(&self) -> BTreeMap<u32, Entity> {
        let here: BTreeMap<_, _> = self
            .run
            .game
            .world
            .query::<(&Id, Entity)>()
            .iter()
            .map(|(id, it)| (id.0, it))
            .collect();
        assert_eq!(
            here.len(),
            self.run.game.count::<Id>(),
            "an object is there twice"
        );
        here
    }

    /// Runs something that takes objects out of the world, and notes where they went.
    fn depart(&mut self, level: &'static str, action: impl FnOnce(&mut Run)) {
        let Game { scene, world, .. } = &self.run.game;
        let carrier = |entity| {
            let mut above =
                std::iter::successors(Some(entity), |&it| scene.parent(world, it)).take(100);
            above
                .find(|&it| world.satisfies::<&Traveller>(it))
                .map(|it| world.get::<&Id>(it).unwrap().0)
        };
        let carriers: Vec<_> = self
            .here()
            .into_iter()
            .map(|(id, entity)| (id, carrier(entity)))
            .collect();
        action(&mut self.run);
        let here = self.here();
        for (id, carrier) in carriers
            .into_iter()
            .filter(|(id, _)| !here.contains_key(id))
        {
            self.model.objects.get_mut(&id).unwrap().place =
                carrier.map_or(Place::In(level), Place::With);
        }
        self.end_history();
    }

    fn end_history(&mut self) {
        if let Some((frame, _)) = std::mem::take(&mut self.frames).pop() {
            assert!(self.run.try_seek(frame).is_err());
        }
    }

    fn enter(&mut self, level: &'static str) {
        self.run.enter(level);
        for object in self.model.objects.values_mut() {
            if object.place == Place::In(level) || matches!(object.place, Place::With(_)) {
                object.place = Place::Here;
            }
        }
        if !self.model.remembered.contains(&level) {
            self.model.build(level);
        }
        self.end_history();
    }

    fn is_loaded(&self, level: &str) -> bool {
        self.run.campaign.loaded().iter().any(|it| it == level)
    }

    fn leave_all(&mut self) {
        for level in LEVELS {
            if self.is_loaded(level) {
                self.depart(level, |run| run.leave(level));
            }
        }
    }

    fn record(&mut self) {
        self.frames.push((self.run.record(), self.model.clone()));
    }

    fn change_levels(&mut self, kind: u8, level: &'static str, flag: bool) {
        match kind {
            0 => {
                self.leave_all();
                self.enter(level);
            }
            1 | 2 if self.is_loaded(level) => self.depart(level, |run| run.leave(level)),
            1 | 2 => self.enter(level),
            3 => self.depart("nowhere", |run| reload_exactly(run, flag)),
            4 if self.is_loaded(level) => self
                .run
                .campaign
                .set_active(&mut self.run.game.world, level)
                .unwrap(),
            4 => {
                (if flag {
                    Campaign::reset
                } else {
                    Campaign::forget
                })(&mut self.run.campaign, level)
                .unwrap();
                self.model.remembered.retain(|it| *it != level);
                self.model.destroy(|_, place| place == Place::In(level));
            }
            _ if flag => self.leave_all(),
            _ => {
                self.leave_all();
                let here = self.here();
                self.run.game.world.clear();
                self.model
                    .roster
                    .retain(|id, is_alive| !(*is_alive && here.contains_key(id)));
                self.model.destroy(|_, place| place == Place::Here);
                // The campaign does not see a clear, and so cannot mend a handle that it makes stale.
                if self.model.quarry.is_some_and(|link| link.is_cut) {
                    (self.model.quarry, self.run.quarry.0) = (None, None);
                }
                self.frames.clear();
            }
        }
    }

    fn spawn(&mut self, parent: Option<Entity>, how: usize) {
        self.next_id += 1;
        let (id, game) = (self.next_id, &mut self.run.game);
        let entity = match how % 4 {
            0 => game.world.spawn((Id(id), Health(0))),
            1 => game.spawn(None, "Recruit", (Id(id), Health(0), Traveller)),
            _ => game.instantiate(parent.filter(|_| how % 4 == 2), "goblin", 0_u32),
        };
        game.set(entity, Id(id));
        self.model.objects.insert(
            id,
            Object {
                place: Place::Here,
                health: 0,
                target: None,
            },
        );
        self.model
            .roster
            .extend((how % 4 == 1).then_some((id, true)));
    }

    fn change_member(&mut self, which: usize, dismisses: bool) {
        let roster = self.run.campaign.roster(&self.run.game.world).unwrap();
        let Some(member) = roster.get(which % roster.len().max(1)) else {
            return;
        };
        let id = self.run.recorded::<Id>(&member.path.to_string()).0;
        if dismisses {
            self.run
                .campaign
                .dismiss(&mut self.run.game.world, &member.path)
                .unwrap();
            self.model.roster.remove(&id);
            self.model.destroy(|_, place| place == Place::With(id));
        } else if member.whereabouts == Whereabouts::Resting {
            self.next_id += 1;
            let buy = |world: &mut World, traveller| {
                let goblin = self.run.game.scene.spawn(
                    world,
                    None,
                    "Goblin",
                    (Id(self.next_id), Health(0)),
                )?;
                self.run
                    .game
                    .scene
                    .set_parent(world, goblin, Some(traveller))
            };
            self.run
                .campaign
                .edit(&member.path, &Context::new(), buy)
                .unwrap()
                .unwrap();
            self.model.objects.insert(
                self.next_id,
                Object {
                    place: Place::With(id),
                    health: 0,
                    target: None,
                },
            );
        }
    }

    fn step(&mut self, kind: u8, a: usize, b: usize) {
        let (here, in_level) = (
            Vec::from_iter(self.here()),
            !self.run.campaign.loaded().is_empty(),
        );
        let pick = |which: usize| here.get(which % here.len().max(1)).copied();
        let Game { scene, world, .. } = &mut self.run.game;
        match (kind, pick(a), pick(b)) {
            (0..=5, ..) => self.change_levels(kind, LEVELS[a % 3], b.is_multiple_of(2)),
            (6 | 7, parent, _) => self.spawn(parent.map(|it| it.1), b),
            (8 | 9, ..) => self.change_member(a, kind == 8),
            (10, ..) if in_level => self.record(),
            (11, ..) if !self.frames.is_empty() => {
                self.frames.truncate(a % self.frames.len() + 1);
                let (frame, then) = self.frames.last().unwrap().clone();
                self.run.seek(frame);
                // A reset of a level that is away is no part of the world, and does not rewind.
                let remembered = std::mem::replace(&mut self.model, then).remembered;
                self.model.destroy(
                    |_, place| matches!(place, Place::In(level) if !remembered.contains(&level)),
                );
                self.model.remembered = remembered;
            }
            (12, Some((id, entity)), _) if in_level => {
                world.despawn(entity).unwrap();
                self.model.destroy(|it, _| it == id);
                self.model
                    .roster
                    .entry(id)
                    .and_modify(|is_alive| *is_alive = false);
            }
            (13 | 14, Some((_, item)), Some((_, holder))) => {
                _ = scene.set_parent(world, item, Some(holder).filter(|_| !a.is_multiple_of(4)));
            }
            (15 | 16, Some((id, entity)), Some((to, target))) => {
                world
                    .insert(entity, (Health(b as u32), Target(Some(target))))
                    .unwrap();
                let target = Some(Link { to, is_cut: false });
                self.model.objects.insert(
                    id,
                    Object {
                        place: Place::Here,
                        health: b as u32,
                        target,
                    },
                );
            }
            (17, Some((to, target)), _) => {
                (self.run.quarry.0, self.model.quarry) =
                    (Some(target), Some(Link { to, is_cut: false }));
            }
            (18, Some((id, entity)), _) => {
                self.model.roster.insert(id, true);
                if !in_level {
                    self.run.game.set(entity, Traveller);
                    self.depart("nowhere", |run| drop(run.enlist(entity)));
                } else if b.is_multiple_of(2) {
                    self.run.enlist(entity);
                } else {
                    self.run.game.set(entity, Traveller);
                    self.record();
                }
            }
            (19, Some((id, entity)), _) if in_level && world.satisfies::<&Traveller>(entity) => {
                self.run.campaign.bury(world, entity).unwrap();
                self.model.roster.insert(id, false);
            }
            _ => {}
        }
    }

    fn check(&self) {
        let (here, Self { run, model, .. }) = (self.here(), self);
        let expected = model
            .objects
            .iter()
            .filter(|(_, object)| object.place == Place::Here);
        assert_eq!(
            Vec::from_iter(here.keys()),
            Vec::from_iter(expected.map(|(id, _)| id))
        );
        let check_link = |holder: &str, link: Option<Link>, handle: Option<Entity>| {
            let found = handle.filter(|&it| run.game.world.contains(it));
            let wanted = link.and_then(|link| here.get(&link.to).copied());
            assert!(
                found == wanted || found.is_none() && link.is_some_and(|it| it.is_cut),
                "{holder}: {found:?}, not {wanted:?}"
            );
        };
        check_link("the resource", model.quarry, run.quarry.0);
        for (id, &entity) in &here {
            assert_eq!(run.game.get(entity), Some(Health(model.objects[id].health)));
            check_link(
                &id.to_string(),
                model.objects[id].target,
                run.game.get::<Target>(entity).and_then(|it| it.0),
            );
        }
        let roster = run.campaign.roster(&run.game.world).unwrap().into_iter();
        let mut roster: Vec<_> = roster
            .map(|it| (run.recorded::<Id>(&it.path.to_string()).0, it.whereabouts))
            .collect();
        roster.sort_by_key(|(id, _)| *id);
        let expected = model
            .roster
            .iter()
            .map(|(id, is_alive)| match here.get(id) {
                _ if !is_alive => (*id, Whereabouts::Dead),
                Some(&entity) => (*id, Whereabouts::Present(entity)),
                None => (*id, Whereabouts::Resting),
            });
        assert_eq!(roster, Vec::from_iter(expected));
        run.paths();
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 300, ..proptest_config(60) })]

    #[test]
    fn no_object_reference_or_member_is_ever_doubled_or_lost(
        steps in proptest::collection::vec((0..20_u8, 0..1000_usize, 0..1000_usize), 0..50),
    ) {
        let registry = builder().component::<Id>("id").resource::<Quarry>("quarry").verify_saves(false);
        let mut play = Play { run: Run::unstarted(registry, build), model: Model::default(), frames: Vec::new(), next_id: 100 };
        play.enter("A");
        for (kind, a, b) in steps {
            play.step(kind, a, b);
            play.check();
        }
        play.leave_all();
        LEVELS.into_iter().for_each(|level| play.enter(level));
        play.check();
        prop_assert!(play.model.objects.values().all(|object| object.place == Place::Here));
    }
}
