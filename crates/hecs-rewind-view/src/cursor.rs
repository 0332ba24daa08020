//! What the user has chosen. The panes read and change it. It uses no other module, and does no I/O.

use hecs_rewind_format::review::Subject;

/// One pane. Its `Debug` name is its label. A wide panel always shows the first two, and has tabs for the rest.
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

/// The frame, object and field that the user is looking at. The panel owns it, and lends it to each pane in turn.
#[derive(Default)]
pub struct Cursor {
    /// The position of the frame that is shown.
    pub at: usize,
    pub motion: Motion,
    /// The selected object, or the resources.
    pub subject: Subject,
    /// The selected field, as in `bag.items[2]`.
    pub field: Option<String>,
    /// The object and field that the plot shows. They stay when the selection moves on.
    pub plotted: Option<(Subject, String)>,
    /// The fields that are the map's x and y.
    pub axes: [Option<String>; 2],
    pub tab: Tab,
}

/// How the position moves by itself.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Motion {
    /// It stays at the last frame while the file grows.
    #[default]
    Following,
    Playing,
    Paused,
}

impl Cursor {
    /// Goes to a position, and pauses there.
    pub fn go_to(&mut self, at: usize) {
        self.at = at;
        self.motion = Motion::Paused;
    }

    pub fn select(&mut self, subject: Subject, field: Option<String>) {
        self.subject = subject;
        self.field = field;
    }
}
