//! Which way time goes.

use hecs_rewind::{Error, Playback};
use rewind_demo::Game;

pub const STEPS_PER_SECOND: f64 = 60.0;

const SLOW: f64 = 0.25;
const FASTEST: f64 = 8.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Time {
    #[default]
    Running,
    Stopped,
    /// Through recorded frames, at this many a step. It is negative for a rewind.
    Winding(f64),
}

#[derive(Default)]
pub struct Clock {
    pub time: Time,
    pub playback: Playback,
    /// For how many steps time has been wound the same way, with the sign of that way.
    wound: f64,
}

impl Clock {
    pub fn set(&mut self, time: Time) {
        *self = Self {
            time,
            ..Self::default()
        };
    }

    /// Moves through the recorded frames, faster the longer it goes on.
    pub fn wind(&mut self, game: &mut Game, direction: i8, is_slow: bool) -> Result<(), Error> {
        let direction = f64::from(direction);
        self.wound = if is_slow || self.wound * direction < 0.0 {
            0.0
        } else {
            self.wound + direction
        };
        let seconds = self.wound / STEPS_PER_SECOND;
        let speed = direction
            * if is_slow {
                SLOW
            } else {
                (0.7 + seconds * seconds).min(FASTEST)
            };
        let changes = game.with_timeline(|timeline, world, context| {
            self.playback.advance_with(timeline, world, speed, context)
        })?;
        self.time = if changes.stopped_at.is_some() {
            Time::Stopped
        } else {
            Time::Winding(speed)
        };
        Ok(())
    }

    /// Goes to a place between the oldest frame, at 0, and the newest, at 1.
    pub fn drag(&mut self, game: &mut Game, place: f32) -> Result<(), Error> {
        self.set(Time::Stopped);
        let kept = game.timeline.kept().ok_or(Error::NothingRecorded)?;
        let (oldest, newest) = (kept.start().number(), kept.end().number());
        let frame = game
            .timeline
            .frame(oldest + ((newest - oldest) as f32 * place).round() as u64);
        frame.map_or(Ok(()), |frame| game.seek(frame).map(drop))
    }
}
