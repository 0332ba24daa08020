//! A time-travel debugger for any game's recordings, replays and saves. It needs no game code.
//!
//! The program `rewind-view` is a window around one [`Panel`]. A game can show the same panel in its own egui:
//!
//! ```
//! # use hecs_rewind::{Capacity, Registry, Timeline};
//! # let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(600));
//! let mut debugger = hecs_rewind_view::Panel::live(&mut timeline)?;
//! assert!(debugger.recorder().is_some());
//!
//! // In each frame of the game's interface:
//! # egui::__run_test_ui(|ui| {
//! egui::Window::new("Rewind").default_size([900.0, 600.0]).show(ui.ctx(), |ui| debugger.show(ui));
//! # });
//! # Ok::<(), hecs_rewind::BoxError>(())
//! ```
//!
//! Drawing never reads a file. Each module of `panes` draws the latest answer to a question of `jobs`, which a `worker` works
//! out on a thread of its own. The panes know of each other only through the `cursor`.
//!
//! It reads files through `hecs-rewind-format`, and never sees a game's world. Only [`Panel::live`] uses `hecs-rewind`, and the
//! temporary recording that it makes is the only file that is written.

mod cursor;
mod jobs;
mod panel;
mod panes;
mod text;
mod worker;

pub use panel::Panel;
