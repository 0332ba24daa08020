//! One step of the game: from the controls to play, rewinds, doors, saves and loads.

use std::time::{Duration, Instant};

use hecs::Entity;
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::slots::{Files, Loaded, QUICK};
use hecs_rewind::{BoxError, Path};
use macroquad::prelude::KeyCode;
use rewind_demo::{Ghosts, Hero, Input, Journey, Level, Position, bots};

use super::clock::{Clock, STEPS_PER_SECOND, Time};
use super::controls::Controls;
use super::menu::{Choice, Menu};
use super::saves::{News, Saves};

const STEP: f32 = 1.0 / STEPS_PER_SECOND as f32;

/// A machine that cannot keep up plays more slowly, and does not fall further and further behind.
const MOST_STEPS_AT_ONCE: f32 = 6.0;

/// For how many steps a spell is shown.
pub const SPELL_STEPS: u32 = 45;

pub struct Notice {
    pub text: String,
    pub is_error: bool,
    until: Instant,
}

/// What the game opens with.
#[derive(PartialEq, Eq)]
pub enum Start {
    Intro,
    Slot(String),
    Continue,
}

pub struct Play {
    pub journey: Journey,
    pub clock: Clock,
    pub menu: Option<Menu>,
    pub notices: Vec<Notice>,
    /// What the last load respawned, and for how many more steps of play that is shown.
    pub respawned: (Vec<Path>, u32),
    pub ghosts: Ghosts,
    /// From where to where the last spell sent an enemy, and for how many more steps of play that is shown.
    pub spell: ([glam::Vec2; 2], u32),
    /// Until a key is pressed the game plays itself. This counts the steps since its time stopped.
    pub intro: Option<u32>,
    pub has_quit: bool,
    chambers: Vec<Level>,
    saves: Saves,
    recorder: Option<FlightRecorder>,
    /// The player whose hero is led, while it lives.
    preferred: u32,
    owed: f32,
}

impl Play {
    pub fn new(
        chambers: Vec<Level>,
        files: Files,
        start: Start,
        motes: u32,
        recorder: Option<FlightRecorder>,
    ) -> Result<Self, BoxError> {
        let (mut journey, mut saves, mut clock) = (
            Journey::new(chambers.clone())?,
            Saves::new(files),
            Clock::default(),
        );
        if motes > 0 {
            journey.game.add_motes(motes);
            journey.game.timeline.reset();
            journey.game.record()?;
        }
        match &start {
            Start::Intro => {}
            Start::Slot(slot) => _ = saves.slots.load(slot),
            Start::Continue => _ = saves.slots.load_newest(),
        }
        if start != Start::Intro {
            clock.set(Time::Stopped);
        }
        recorder
            .iter()
            .for_each(|it| journey.game.timeline.stream_to(it));
        Ok(Self {
            recorder,
            journey,
            clock,
            menu: None,
            notices: Vec::new(),
            respawned: (Vec::new(), 0),
            ghosts: Ghosts::default(),
            spell: Default::default(),
            intro: (start == Start::Intro).then_some(0),
            has_quit: false,
            chambers,
            saves,
            preferred: 0,
            owed: 0.0,
        })
    }

    /// Takes as many fixed steps as fit into the time that has passed.
    pub fn update(&mut self, controls: &mut Controls, seconds: f32) {
        self.owed = (self.owed + seconds).min(MOST_STEPS_AT_ONCE * STEP);
        while self.owed >= STEP {
            self.owed -= STEP;
            if let Err(error) = self.step(controls) {
                self.clock.set(Time::Stopped);
                self.tell(error.to_string(), true);
            }
            controls.end_step();
        }
        while let Some(news) = self.saves.poll() {
            self.hear(news);
        }
        if let Some(error) = self.recorder.as_ref().and_then(FlightRecorder::take_error) {
            self.tell(format!("The recording has a gap: {error}"), true);
        }
        self.ghosts.update(&self.journey.game);
        self.notices.retain(|notice| notice.until > Instant::now());
    }

    fn tell(&mut self, text: String, is_error: bool) {
        // Good news does not hide the last error.
        self.notices.retain(|notice| notice.is_error && !is_error);
        let until = Instant::now() + Duration::from_secs(if is_error { 10 } else { 3 });
        self.notices.push(Notice {
            text,
            is_error,
            until,
        });
    }

    /// The hero that the keys steer, and its player.
    pub fn leader(&self) -> Option<(Entity, u32)> {
        let mut heroes = self.journey.game.world.query::<(Entity, &Hero)>();
        heroes
            .iter()
            .map(|(entity, hero)| (entity, hero.player))
            .min_by_key(|it| it.1.wrapping_sub(self.preferred))
    }

    fn step(&mut self, controls: &Controls) -> Result<(), BoxError> {
        let continues = self.intro.is_some() && controls.pressed(KeyCode::C);
        self.intro = self.intro.filter(|_| controls.is_idle());
        if continues {
            self.saves.slots.load_newest();
            self.clock.set(Time::Stopped);
            return Ok(());
        }
        if self.intro.is_some() {
            return self.step_intro();
        }
        if self.menu.is_some() {
            return self.step_menu(controls);
        }
        self.journey.play_time += Duration::from_secs_f32(STEP);
        if controls.pressed(KeyCode::F5) {
            self.saves.save(QUICK, &mut self.journey)?;
        }
        if let Some(recorder) = self
            .recorder
            .as_ref()
            .filter(|_| controls.pressed(KeyCode::M))
        {
            recorder.mark("Marked by the player");
            self.tell("Marked in the recording".to_owned(), false);
        }
        if controls.pressed(KeyCode::F9) {
            self.saves.slots.quick_load();
        }
        if controls.pressed(KeyCode::Escape) {
            self.menu = Some(Menu::new());
            self.saves.slots.list();
            self.clock.set(Time::Stopped);
            return Ok(());
        }
        if controls.pressed(KeyCode::Tab) {
            self.preferred = self.leader().map_or(0, |(_, player)| player + 1);
        }
        match (controls.drag, controls.through_time()) {
            (Some(place), _) => Ok(self.clock.drag(&mut self.journey.game, place)?),
            (None, 0) => self.step_squad(controls),
            (None, direction) => {
                Ok(self
                    .clock
                    .wind(&mut self.journey.game, direction, controls.is_slow())?)
            }
        }
    }

    fn step_squad(&mut self, controls: &Controls) -> Result<(), BoxError> {
        let (input, toggles) = (controls.input(), controls.pressed(KeyCode::P));
        let casts = controls.pressed(KeyCode::E);
        let runs = match self.clock.time {
            Time::Running => !toggles,
            // Keys that are still held from the fight must not accept a death.
            _ if self.journey.game.fallen().is_some() => controls.pressed(KeyCode::Enter),
            _ => toggles || casts || input != Input::default() || controls.pressed(KeyCode::Enter),
        };
        let Some((leader, player)) = self.leader().filter(|_| runs) else {
            self.clock.set(Time::Stopped);
            return Ok(());
        };
        if casts && let Some(way) = self.journey.game.send_back(leader)? {
            self.spell = (way, SPELL_STEPS);
        }
        self.play(&bots::following(&self.journey.game, player, input))?;
        let at = self
            .journey
            .game
            .world
            .get::<&Position>(leader)
            .map(|at| at.0);
        if let Some(door) = at
            .ok()
            .and_then(|at| self.journey.door_at(at))
            .filter(|_| self.clock.time == Time::Running)
        {
            self.journey.go(door)?;
            self.saves.autosave(&mut self.journey)?;
        }
        Ok(())
    }

    /// Plays a frame, and stops time if a hero dies in it.
    fn play(&mut self, inputs: &[Input]) -> Result<(), BoxError> {
        self.journey.play(inputs)?;
        self.respawned.1 = self.respawned.1.saturating_sub(1);
        self.spell.1 = self.spell.1.saturating_sub(1);
        self.clock.set(if self.journey.game.fallen().is_some() {
            Time::Stopped
        } else {
            Time::Running
        });
        Ok(())
    }

    /// The first hero charges to her death, and time runs back to the start, over and over.
    fn step_intro(&mut self) -> Result<(), BoxError> {
        let (game, waited) = (&mut self.journey.game, self.intro.unwrap_or(0));
        let is_at_start = game
            .timeline
            .kept()
            .is_some_and(|kept| Some(*kept.start()) == game.timeline.current());
        let is_over = game
            .timeline
            .current()
            .is_some_and(|frame| frame.number() >= 300);
        self.intro = Some(if self.clock.time == Time::Stopped {
            waited + 1
        } else {
            0
        });
        match self.clock.time {
            Time::Stopped if waited < 60 => {}
            Time::Running if is_over => self.clock.set(Time::Stopped),
            Time::Stopped if is_at_start => self.clock.set(Time::Running),
            Time::Stopped | Time::Winding(_) => self.clock.wind(game, -1, false)?,
            Time::Running => {
                let mut inputs = bots::reckless(game);
                inputs
                    .iter_mut()
                    .skip(1)
                    .for_each(|input| input.shoot = true);
                self.play(&inputs)?;
            }
        }
        Ok(())
    }

    fn step_menu(&mut self, controls: &Controls) -> Result<(), BoxError> {
        match self.menu.as_mut().and_then(|menu| menu.update(controls)) {
            Some(Choice::Save(slot)) => self.saves.save(&slot, &mut self.journey)?,
            Some(Choice::Load(slot)) => _ = self.saves.slots.load(&slot),
            Some(Choice::Delete(slot)) => _ = self.saves.slots.delete(&slot),
            Some(Choice::Close) => self.menu = None,
            Some(Choice::Quit) => {
                // With no hero alive there is nothing to continue, and the game quits all the same.
                self.has_quit = true;
                self.saves.autosave(&mut self.journey)?;
            }
            None => {}
        }
        Ok(())
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Done(text) => {
                self.tell(text, false);
                self.menu.iter().for_each(|_| _ = self.saves.slots.list());
            }
            News::Failed(text) => self.tell(text, true),
            News::Listed(slots) => self
                .menu
                .iter_mut()
                .zip([slots])
                .for_each(|(menu, slots)| menu.show(slots)),
            News::Loaded(slot, loaded) => self.resume(&slot, &loaded),
        }
    }

    /// The run that is being played is only replaced once the saved one is whole.
    fn resume(&mut self, slot: &str, loaded: &Loaded) {
        match Journey::resume(self.chambers.clone(), &loaded.archive) {
            Ok((journey, respawned)) => {
                let steps = if respawned.iter().any(|path| path.name().is_some()) {
                    90
                } else {
                    0
                };
                (self.journey, self.respawned, self.menu) = (journey, (respawned, steps), None);
                self.recorder
                    .iter()
                    .for_each(|it| self.journey.game.record_to(it, &format!("Loaded {slot}")));
                self.clock.set(Time::Stopped);
                let previous = if loaded.is_previous {
                    ": it is damaged, so this is the save before"
                } else {
                    ""
                };
                self.tell(format!("Loaded “{slot}”{previous}"), loaded.is_previous);
            }
            Err(error) => self.tell(format!("Could not load “{slot}”: {error}"), true),
        }
    }
}
