//! The game in a window. `play` and what it uses hold all the calls that change time or saves; `view` only draws.

mod clock;
mod controls;
mod menu;
mod play;
mod saves;
mod thumbnail;
mod view;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use macroquad::prelude::{Conf, get_frame_time, is_quit_requested, next_frame, prevent_quit};

use self::controls::Controls;
pub use self::play::{Play, Start};
use self::view::View;

/// A window could not be opened.
pub struct NoDisplay;

/// Runs until the window is closed.
pub fn open(play: Play) -> Result<(), NoDisplay> {
    static IS_OPEN: AtomicBool = AtomicBool::new(false);
    let (window_width, window_height) = (view::WIDTH as i32, view::HEIGHT as i32);
    let window_title = "hecs-rewind".to_owned();
    let config = Conf {
        window_title,
        window_width,
        window_height,
        high_dpi: true,
        sample_count: 4,
        ..Conf::default()
    };
    // macroquad's only way to report that there is no display is to panic.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if IS_OPEN.load(Ordering::Relaxed) {
            report(panic);
        }
    }));
    let game = async {
        IS_OPEN.store(true, Ordering::Relaxed);
        run(play).await;
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        macroquad::Window::from_config(config, game)
    }));
    match (outcome, IS_OPEN.swap(true, Ordering::Relaxed)) {
        (Ok(()), _) => Ok(()),
        (Err(panic), true) => panic::resume_unwind(panic),
        (Err(_), false) => Err(NoDisplay),
    }
}

async fn run(mut play: Play) {
    let (mut view, mut controls) = (View::new(), Controls::default());
    // Leaving this function drops the slots, which waits for any save that is under way.
    prevent_quit();
    while !is_quit_requested() && !play.has_quit {
        controls.read();
        play.update(&mut controls, get_frame_time());
        view.draw(&play);
        next_frame().await;
    }
}
