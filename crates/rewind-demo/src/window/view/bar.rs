//! The timeline bar, from the oldest kept frame to the newest.

use macroquad::prelude::{Rect, draw_poly, vec2};
use rewind_demo::Mark;

use super::palette::{DEATH, DIM, HIT, INK, TIME, WALL};
use super::text::{LEFT, RIGHT, Text, style};
use super::{MARGIN, WIDTH, fill};
use crate::window::Play;
use crate::window::clock::{STEPS_PER_SECOND, Time};

pub const PLACE: Rect = Rect::new(MARGIN + 110.0, 640.0, WIDTH - 2.0 * MARGIN - 220.0, 8.0);

pub fn draw(play: &Play, text: &mut Text) {
    let timeline = &play.journey.game.timeline;
    let Some((now, kept)) = timeline.current().zip(timeline.kept()) else {
        return;
    };
    let (oldest, newest) = (kept.start().number(), kept.end().number());
    let x = |number: u64| {
        PLACE.right() - PLACE.w * (newest - number) as f32 / (newest - oldest).max(1) as f32
    };
    let middle = PLACE.center().y;
    fill(PLACE, WALL);
    fill(
        Rect {
            w: x(now.number()) - PLACE.x,
            ..PLACE
        },
        TIME,
    );
    for (number, mark) in timeline.events().of::<Mark>() {
        match mark {
            Mark::Hit => fill(Rect::new(x(number) - 1.0, middle - 9.0, 3.0, 18.0), HIT),
            Mark::Death(..) => draw_poly(x(number), middle - 14.0, 3, 9.0, 90.0, DEATH),
        }
    }
    draw_poly(x(now.number()), middle, 24, 9.0, 0.0, INK);

    let (label, colour) = match play.clock.time {
        Time::Running => ("▶ playing".to_owned(), DIM),
        Time::Stopped => ("■ stopped".to_owned(), INK),
        Time::Winding(speed) => (
            format!(
                "{} {:.1}×",
                if speed < 0.0 { "◀◀" } else { "▶▶" },
                speed.abs()
            ),
            TIME,
        ),
    };
    text.draw(
        &label,
        vec2(MARGIN, middle - 11.0),
        style(16.0, colour, LEFT),
    );
    let behind = (newest - now.number()) as f64 / STEPS_PER_SECOND;
    let label = if behind > 0.0 {
        format!("−{behind:.1} s")
    } else {
        "now".to_owned()
    };
    text.draw(
        &label,
        vec2(WIDTH - MARGIN, middle - 11.0),
        style(16.0, colour, RIGHT),
    );
}
