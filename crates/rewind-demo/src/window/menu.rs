//! The slot menu.

use hecs_rewind::Header;
use hecs_rewind::slots::{QUICK, Slot};
use macroquad::prelude::{KeyCode, Texture2D};
use rewind_demo::Summary;

use super::controls::Controls;
use super::thumbnail;

pub const COLUMNS: usize = 4;

/// These are shown even while they are empty.
const FIXED: [&str; 4] = ["slot-1", "slot-2", "slot-3", QUICK];

pub enum Content {
    Empty,
    Damaged(String),
    Saved {
        header: Box<Header>,
        summary: Option<Summary>,
        picture: Option<Texture2D>,
    },
}

pub enum Choice {
    Load(String),
    Save(String),
    Delete(String),
    Close,
    Quit,
}

pub struct Menu {
    pub cards: Vec<(String, Content)>,
    pub chosen: usize,
    /// The key that must be pressed again, since it would destroy a save.
    pub to_confirm: Option<KeyCode>,
}

fn content(header: Header) -> Content {
    let [width, height] = thumbnail::SIZE;
    let fits = header.thumbnail.len() == 4 * usize::from(width) * usize::from(height);
    let picture = fits.then(|| Texture2D::from_rgba8(width, height, &header.thumbnail));
    Content::Saved {
        summary: header.details().ok().flatten(),
        picture,
        header: Box::new(header),
    }
}

impl Menu {
    pub fn new() -> Self {
        Self {
            cards: Vec::new(),
            chosen: 0,
            to_confirm: None,
        }
    }

    pub fn show(&mut self, mut slots: Vec<Slot>) {
        self.cards = FIXED.map(|name| (name.to_owned(), Content::Empty)).into();
        slots.sort_by(|a, b| a.name.cmp(&b.name));
        for slot in slots {
            let content = slot
                .header
                .map_or_else(|error| Content::Damaged(error.to_string()), content);
            match FIXED.iter().position(|name| *name == slot.name) {
                Some(at) => self.cards[at].1 = content,
                None => self.cards.push((slot.name, content)),
            }
        }
        self.chosen = self.chosen.min(self.cards.len() - 1);
    }

    pub fn update(&mut self, controls: &Controls) -> Option<Choice> {
        use KeyCode::{A, D, Delete, Down, Enter, Escape, F5, Left, Q, Right, S, Up, W};
        let key = [
            Escape, Q, Enter, F5, Delete, Left, Right, Up, Down, A, D, W, S,
        ]
        .into_iter()
        .find(|key| controls.pressed(*key))?;
        let is_confirmed = self.to_confirm.take() == Some(key);
        let card = self
            .cards
            .get(self.chosen)
            .map(|(name, content)| (name.clone(), matches!(content, Content::Empty)));
        let step = match (key, card) {
            (Escape, _) => return Some(Choice::Close),
            (Q, _) => return Some(Choice::Quit),
            (Enter, Some((name, false))) => return Some(Choice::Load(name)),
            (F5, Some((name, is_empty))) if is_empty || is_confirmed => {
                return Some(Choice::Save(name));
            }
            (Delete, Some((name, false))) if is_confirmed => return Some(Choice::Delete(name)),
            (F5 | Delete, Some((_, false))) => {
                self.to_confirm = Some(key);
                0
            }
            (Left | A, _) => -1,
            (Right | D, _) => 1,
            (Up | W, _) => -(COLUMNS as isize),
            (Down | S, _) => COLUMNS as isize,
            _ => 0,
        };
        self.chosen = self
            .chosen
            .saturating_add_signed(step)
            .min(self.cards.len().saturating_sub(1));
        None
    }
}
