//! What the user has chosen. The panes read and change it.

use hecs_rewind_format::review::Subject;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    Objects,
    Values,
    #[default]
    Marks,
    Plot,
    Map,
    Sizes,
    Differences,
}

#[derive(Default)]
pub struct Cursor {
    /// The position of the frame that is shown.
    pub at: usize,
    pub motion: Motion,
    pub subject: Subject,
    /// As in `bag.items[2]`.
    pub field: Option<String>,
    pub plotted: Option<(Subject, String)>,
    /// The fields that are the map's x and y.
    pub axes: [Option<String>; 2],
    pub tab: Tab,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Motion {
    /// It stays at the last frame while the file grows.
    #[default]
    Following,
    Playing,
    Paused,
}

impl Cursor {
    pub fn go_to(&mut self, at: usize) {
        (self.at, self.motion) = (at, Motion::Paused);
    }

    pub fn select(&mut self, subject: Subject, field: Option<String>) {
        (self.subject, self.field) = (subject, field);
    }
}
