//! The game's slots.

use hecs_rewind::slots::{Files, Loaded, Operation, Slot, Slots, Status};
use hecs_rewind::{BoxError, Save};
use rewind_demo::Journey;

use super::thumbnail;

const AUTOSAVES: u8 = 3;

/// How a request ended.
pub enum News {
    Done(String),
    Failed(String),
    Loaded(String, Box<Loaded>),
    Listed(Vec<Slot>),
}

pub struct Saves {
    pub slots: Slots,
}

fn with_thumbnail(journey: &mut Journey) -> Result<Save, BoxError> {
    if journey.squad()?.iter().all(|(_, hero)| hero.is_none()) {
        return Err("Not saved: no hero is alive, so the save could not be played".into());
    }
    let mut save = journey.save()?;
    save.header.thumbnail = thumbnail::of(&journey.game);
    Ok(save)
}

impl Saves {
    pub fn new(files: Files) -> Self {
        Self {
            slots: Slots::new(files),
        }
    }

    pub fn save(&mut self, slot: &str, journey: &mut Journey) -> Result<(), BoxError> {
        self.slots.save(slot, with_thumbnail(journey)?);
        Ok(())
    }

    pub fn autosave(&mut self, journey: &mut Journey) -> Result<(), BoxError> {
        self.slots.autosave(AUTOSAVES, with_thumbnail(journey)?);
        Ok(())
    }

    pub fn poll(&mut self) -> Option<News> {
        let event =
            std::iter::from_fn(|| self.slots.poll()).find(|event| event.status.is_final())?;
        let slot = event.slot.unwrap_or_default();
        Some(match event.status {
            Status::Loaded(loaded) => News::Loaded(slot, loaded),
            Status::Listed(slots) => News::Listed(slots),
            Status::Failed(error) => News::Failed(match event.operation {
                Operation::Save => format!("Could not save: {error}"),
                Operation::Load => format!("Could not load “{slot}”: {error}"),
                Operation::Delete => format!("Could not delete: {error}"),
                _ => format!("Could not list the saves: {error}"),
            }),
            Status::Deleted => News::Done(format!("Deleted “{slot}”")),
            _ => News::Done(format!("Saved to “{slot}”")),
        })
    }
}
