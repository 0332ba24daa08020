//! Branches, checkpoints, amending, recall, looking and saved history, mixed at random. The model keeps each frame whole.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::{Archive, Capacity, Context, Error, Frame, Timeless, Timeline};

use super::long_play::{play, populate, state};
use super::sheet::Sheet;
use super::{EDITS, Edit, Serial, apply, model_builder, pick};
use crate::common::*;

/// Unregistered. It must always be on the entity whose [`Serial`] it has.
struct Badge(u64);

/// What a frame held.
#[derive(Clone)]
struct Whole {
    before: Option<Frame>,
    /// A hash of the world, with the order of its queries and its freelist.
    state: u64,
    values: BTreeMap<Entity, [Option<String>; 4]>,
    events: Vec<u64>,
}

fn text<T: std::fmt::Debug>(value: Option<T>) -> Option<String> {
    value.map(|it| format!("{it:?}"))
}

fn values(world: &World) -> BTreeMap<Entity, [Option<String>; 4]> {
    let mut query = world
        .query::<(
            Entity,
            Option<&Position>,
            Option<&Health>,
            Option<&Bag>,
            Option<&Sheet>,
        )>()
        .without::<&Timeless>();
    query
        .iter()
        .map(|(entity, a, b, c, d)| (entity, [text(a), text(b), text(c), text(d)]))
        .collect()
}

struct Model {
    game: Game,
    /// The most frames and bytes.
    capacity: (usize, usize),
    random: Rng,
    /// Whether entities have badges, and timeless ones watch them. The order of queries is then not exact.
    has_badges: bool,
    frames: BTreeMap<Frame, Whole>,
    pinned: Vec<Frame>,
    /// Frames that may have been cut off from those that led to them.
    roots: Vec<Frame>,
    saves: Vec<Vec<u8>>,
    /// Frames before a clear or a load know other entities under today's handles.
    has_epochs: bool,
    numbers: std::ops::RangeFrom<u64>,
    pending_events: Vec<u64>,
    open_events: BTreeSet<u64>,
    /// How often each kind of seek has been made: along the line, to a branch, to a checkpoint, and among packed frames.
    seeks: [usize; 4],
}

impl Model {
    fn new(seed: u64, most_frames: usize, most_bytes: usize, has_badges: bool) -> Self {
        let builder = model_builder()
            .supply(move |it, (): &()| it.get::<&Serial>().map(|serial| Badge(serial.0)));
        let (mut game, capacity) = (
            Game::with(if has_badges { builder } else { model_builder() }),
            Capacity::frames(most_frames).and_bytes(most_bytes),
        );
        game.timeline = Timeline::new(&game.registry, capacity);
        game.timeline.keep_branches(!seed.is_multiple_of(4));
        let (frames, pinned, saves, has_epochs, pending_events, open_events, seeks) =
            Default::default();
        let capacity = (most_frames, most_bytes);
        Self {
            game,
            capacity,
            random: Rng::with_seed(seed),
            has_badges,
            frames,
            pinned,
            roots: Vec::new(),
            saves,
            has_epochs,
            numbers: 0..,
            pending_events,
            open_events,
            seeks,
        }
    }

    fn any_frame(&mut self) -> Option<Frame> {
        let timeline = &self.game.timeline;
        let branch = self.random.choice(timeline.branches());
        match self.random.u8(..8) {
            0 => self.random.choice(self.pinned.iter().copied()),
            1 => self.random.choice(self.frames.keys().copied()),
            2 => branch.map(|it| it.last),
            _ => self.random.choice(
                self.frames
                    .keys()
                    .copied()
                    .filter(|it| timeline.is_kept(*it))
                    .collect::<Vec<_>>(),
            ),
        }
    }

    fn edit(&mut self) {
        let edit = Edit(
            self.random.u8(..EDITS),
            self.random.u8(..),
            self.random.u8(..),
        );
        let Game {
            scene,
            world,
            timeline,
            ..
        } = &mut self.game;
        match edit {
            Edit(6, _, 0..20) if !self.has_badges => {
                timeline.clear_world(world);
                self.has_epochs = true;
            }
            // These pick a timeless entity or the root as they would any other, or pass for a clear.
            Edit(6 | 7, ..) => {}
            Edit(_, which, _)
                if pick(world, which).is_some_and(|it| {
                    world.satisfies::<&Timeless>(it) || Some(it) == scene.root(world)
                }) => {}
            _ => _ = apply(scene, world, edit),
        }
        if self.has_badges {
            let root = scene.root(world);
            let new: Vec<Entity> = world
                .query_mut::<Entity>()
                .without::<&Serial>()
                .without::<&Timeless>()
                .into_iter()
                .filter(|it| Some(*it) != root)
                .collect();
            for (entity, number) in new.into_iter().zip(&mut self.numbers) {
                world
                    .insert(entity, (Serial(number), Badge(number)))
                    .unwrap();
                if number % 9 == 0 {
                    world.spawn((Timeless, Target(Some(entity)), number));
                }
            }
        }
    }

    fn note(&mut self, frame: Frame, before: Option<Frame>, mut events: Vec<u64>) {
        events.append(&mut self.pending_events);
        self.frames.insert(
            frame,
            Whole {
                before,
                state: state(&self.game),
                values: values(&self.game.world),
                events,
            },
        );
        let (timeline, (most_frames, most_bytes)) = (&self.game.timeline, self.capacity);
        let (kept, in_branches) = (
            timeline.kept().unwrap(),
            timeline
                .branches()
                .iter()
                .map(|it| it.last.number() + 1 - it.first.number())
                .sum::<u64>(),
        );
        assert!(
            kept.end().number() + 1 - kept.start().number() + in_branches <= most_frames as u64
        );
        let held = timeline.bytes() - timeline.usage().waiting_events;
        assert!(
            held <= most_bytes || kept.start() == kept.end() && in_branches == 0,
            "{held} bytes"
        );
    }

    fn record(&mut self) {
        let before = self.game.timeline.current();
        let frame = self.game.record();
        self.note(frame, before, Vec::new());
    }

    fn record_if_changed(&mut self) {
        let (before, kept) = (self.game.timeline.current(), self.game.timeline.kept());
        match self
            .game
            .timeline
            .record_if_changed(&mut self.game.world, &Context::new())
            .unwrap()
        {
            Some(frame) => self.note(frame, before, Vec::new()),
            None => assert_eq!(
                (self.game.timeline.kept(), &values(&self.game.world)),
                (kept, &self.frames[&before.unwrap()].values)
            ),
        }
    }

    fn amend(&mut self) {
        let old = self.game.timeline.current().unwrap();
        let frame = self.game.timeline.amend(&mut self.game.world).unwrap();
        assert!(frame != old && frame.number() == old.number());
        let events = std::mem::take(&mut self.frames.get_mut(&old).unwrap().events);
        self.note(frame, self.frames[&old].before, events);
    }

    fn seek(&mut self, frame: Frame) {
        let (timeline, before) = (&self.game.timeline, state(&self.game));
        let kind = match timeline.frame(frame.number()) == Some(frame) {
            true => 3 * usize::from(timeline.usage().packed_frames > 0),
            false => 1 + usize::from(self.pinned.contains(&frame)),
        };
        if !timeline.is_kept(frame) {
            assert!(!self.pinned.contains(&frame));
            assert!(matches!(
                self.game.timeline.seek(&mut self.game.world, frame),
                Err(Error::FrameNotKept { .. })
            ));
            return assert_eq!(state(&self.game), before);
        }
        self.game.seek(frame);
        self.seeks[kind] += 1;
        self.pending_events.clear();
        assert_eq!(
            (self.game.timeline.current(), &values(&self.game.world)),
            (Some(frame), &self.frames[&frame].values)
        );
        assert!(self.has_badges || state(&self.game) == self.frames[&frame].state);
        // The line's events are those of its own frames.
        let events = self.game.timeline.events();
        for (number, event) in events.of::<u64>() {
            assert!(
                self.frames[&self.game.timeline.frame(number).unwrap()]
                    .events
                    .contains(event)
            );
        }
    }

    fn look(&mut self, last: Frame) {
        let timeline = &self.game.timeline;
        let way = std::iter::successors(Some(last), |it| self.frames[it].before);
        let mut way: Vec<Frame> = way
            .take(self.random.usize(1..40))
            .take_while(|it| timeline.is_kept(*it))
            .collect();
        way.truncate(
            way.iter()
                .position(|it| self.roots.contains(it))
                .map_or(usize::MAX, |at| at + 1),
        );
        way.reverse();
        let Some(entity) = self
            .random
            .choice(&way)
            .and_then(|it| self.random.choice(self.frames[it].values.keys().copied()))
        else {
            return;
        };
        fn trail<T: hecs::Component + std::fmt::Debug>(
            timeline: &Timeline,
            entity: Entity,
            way: &[Frame],
        ) -> Vec<(Frame, String)> {
            let trail = timeline
                .trail::<T>(entity, way[0]..=way[way.len() - 1])
                .unwrap();
            trail
                .into_iter()
                .map(|(frame, value)| (frame, format!("{value:?}")))
                .collect()
        }
        for (at, trail) in [
            trail::<Position>,
            trail::<Health>,
            trail::<Bag>,
            trail::<Sheet>,
        ]
        .into_iter()
        .enumerate()
        {
            let expected: Vec<_> = way
                .iter()
                .filter_map(|frame| {
                    Some((*frame, self.frames[frame].values.get(&entity)?[at].clone()?))
                })
                .collect();
            let found = trail(timeline, entity, &way);
            match self.has_epochs {
                true => assert!(
                    found
                        .iter()
                        .all(|it| expected.contains(it) || !way.contains(&it.0))
                ),
                false => assert_eq!(
                    found
                        .into_iter()
                        .filter(|it| way.contains(&it.0))
                        .collect::<Vec<_>>(),
                    expected
                ),
            }
        }
    }

    fn recall(&mut self, frame: Frame) {
        let (then, before) = (&self.frames[&frame].values, values(&self.game.world));
        let chosen = Vec::from_iter(self.random.choice(then.keys().copied()));
        let Ok(recalled) = self
            .game
            .timeline
            .recall(&mut self.game.world, &chosen, frame)
        else {
            return assert_eq!(values(&self.game.world), before);
        };
        let now = values(&self.game.world);
        let is_touched =
            |it: &Entity| recalled.restored.contains(it) || recalled.removed.contains(it);
        // A sheet can hold a reference, which follows a revived entity.
        assert!(
            before
                .iter()
                .all(|(entity, values)| is_touched(entity) || now[entity][..3] == values[..3])
        );
        assert!(
            recalled.revived.iter().all(|it| !before.contains_key(it))
                && now.len() + recalled.removed.len() == before.len() + recalled.revived.len()
        );
        for entity in recalled.revived.iter().chain(&recalled.restored) {
            assert!(then.values().any(|it| it[..3] == now[entity][..3]));
        }
    }

    fn load_as_step(&mut self) {
        let Some(bytes) = self.random.choice(&self.saves) else {
            return;
        };
        let before = self.game.timeline.current();
        self.game
            .timeline
            .load_as_step(
                &mut self.game.world,
                &Archive::open(bytes).unwrap(),
                &Context::new(),
            )
            .unwrap();
        self.has_epochs = true;
        self.note(self.game.timeline.current().unwrap(), before, Vec::new());
    }

    /// Loads the history in another game, and rewinds through it there.
    fn restart(&mut self) {
        let (most, timeline) = (self.random.usize(..30), &self.game.timeline);
        let bytes = timeline
            .save_recent_history(most, &Context::new())
            .unwrap()
            .to_bytes()
            .unwrap();
        let mut other = Game::with(model_builder());
        let (report, current) = (other.load(&bytes), timeline.current().unwrap().number());
        let expected = most.min((current - timeline.kept().unwrap().start().number()) as usize);
        assert_eq!(
            (report.restored_frames, report.lost_history),
            (expected, None)
        );
        for back in 0..=expected as u64 {
            let plain = |values: &BTreeMap<Entity, [Option<String>; 4]>| {
                values
                    .iter()
                    .map(|(entity, it)| (*entity, it[..3].to_vec()))
                    .collect::<Vec<_>>()
            };
            if !self.has_badges {
                assert_eq!(
                    plain(&values(&other.world)),
                    plain(&self.frames[&timeline.frame(current - back).unwrap()].values),
                    "{back} of {expected}"
                );
            }
            other.timeline.seek_by(&mut other.world, -1).unwrap();
        }
        self.saves.push(bytes);
    }

    fn take_events(&mut self) {
        for events in [
            self.game.timeline.take_confirmed(),
            self.game.timeline.take_cancelled(),
        ] {
            events.of::<u64>().for_each(|(_, event)| {
                assert!(self.open_events.remove(event), "{event} ends twice")
            });
        }
    }

    fn travel(&mut self) {
        self.roots.extend(
            self.pinned
                .last()
                .into_iter()
                .chain(self.game.timeline.kept().as_ref().map(|it| it.start())),
        );
        let frame = self.any_frame();
        match (self.random.u8(..32), frame) {
            (0..10, Some(frame)) => self.seek(frame),
            (10..16, Some(frame)) => self.look(frame),
            (16..19, Some(frame)) => self.recall(frame),
            (19..21, Some(frame)) if self.pinned.len() < 3 && !self.pinned.contains(&frame) => self
                .pinned
                .extend(self.game.timeline.pin(frame).ok().map(|()| frame)),
            (21, _) => self
                .pinned
                .pop()
                .into_iter()
                .for_each(|it| assert!(self.game.timeline.unpin(it))),
            (22, Some(frame)) => assert!(
                !self.game.timeline.drop_branch(frame)
                    || self.pinned.contains(&frame)
                    || !self.game.timeline.is_kept(frame)
            ),
            (23..26, _) => self.amend(),
            (26..28, _) => self.record_if_changed(),
            (28, _) if self.random.bool() => self.load_as_step(),
            (29, _) => self.restart(),
            _ => {
                let event = self.numbers.next().unwrap();
                self.game.timeline.emit(event);
                self.pending_events.push(event);
                self.open_events.insert(event);
            }
        }
        self.take_events();
        self.check_who_is_who();
    }

    fn check_who_is_who(&mut self) {
        let Game { world, scene, .. } = &self.game;
        let mut ids: Vec<u32> = world
            .iter()
            .map(|it| it.entity())
            .chain(world.freelist())
            .map(Entity::id)
            .collect();
        ids.sort_unstable();
        assert!(
            ids.iter().copied().eq(0..ids.len() as u32),
            "each id is live or free, once"
        );
        let mut paths = BTreeSet::new();
        assert!(
            world
                .iter()
                .filter_map(|it| scene.path(world, it.entity()))
                .all(|path| paths.insert(path.to_string()))
        );
        // A load and a recall go by path, which another line of play gives to another.
        for (serial, badge) in &mut world
            .query::<(&Serial, &Badge)>()
            .without::<&hecs_rewind::Name>()
        {
            assert!(
                self.has_epochs || serial.0 == badge.0,
                "a stranger has a badge"
            );
        }
        for (Target(target), number) in &mut world.query::<(&Target, &u64)>().with::<&Timeless>() {
            let target = world
                .entity(target.unwrap())
                .ok()
                .filter(|it| !self.has_epochs && scene.path(world, it.entity()).is_none());
            assert!(
                target.is_none_or(|it| it.get::<&Serial>().is_some_and(|it| it.0 == *number)),
                "a stranger is watched"
            );
        }
    }

    fn finish(mut self) -> [usize; 4] {
        self.game.timeline.reset();
        self.take_events();
        assert_eq!(self.open_events, BTreeSet::new());
        self.seeks
    }
}

fn add(total: &mut [usize; 4], seeks: [usize; 4]) {
    total
        .iter_mut()
        .zip(seeks)
        .for_each(|(total, count)| *total += count);
}

#[test]
fn every_kept_frame_is_what_the_model_has() {
    let mut seeks = [0; 4];
    for seed in 0..240 {
        let (frames, bytes) = [
            (6, usize::MAX),
            (25, usize::MAX),
            (600, usize::MAX),
            (usize::MAX, 90_000),
            (40, 150_000),
        ][seed as usize % 5];
        let mut model = Model::new(seed, frames, bytes, seed % 3 == 0);
        println!("seed {seed}");
        model.record();
        for _ in 0..200 {
            match model.random.u8(..10) {
                0..4 => model.edit(),
                4..7 => model.record(),
                _ => model.travel(),
            }
        }
        add(&mut seeks, model.finish());
    }
    assert!(seeks[..3].iter().all(|count| *count > 100), "{seeks:?}");
}

#[test]
fn so_is_each_among_packed_frames_and_in_a_large_table() {
    let mut seeks = [0; 4];
    for (seed, crowd, bytes) in [(1, 0, 500_000), (2, 300, 900_000), (4, 300, 900_000)] {
        let mut model = Model::new(seed, usize::MAX, bytes, false);
        populate(&mut model.game.world, crowd, &mut model.random);
        for step in 0..1400 {
            play(&mut model.game, &mut model.random);
            model.record();
            (0..12)
                .filter(|_| step % 100 == 99 && step > 500)
                .for_each(|_| model.travel());
        }
        add(&mut seeks, model.finish());
    }
    assert!(seeks[1] > 3 && seeks[3] > 3, "{seeks:?}");
}
