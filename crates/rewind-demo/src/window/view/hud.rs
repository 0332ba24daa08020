//! The words around the room.

use macroquad::prelude::{Color, Rect, get_time, vec2};
use rewind_demo::{Health, Lever};

use super::palette::{DEATH, DIM, GOLD, GRID, INK, LIFE, NIGHT, TIME, TIMELESS};
use super::text::{CENTRE, LEFT, RIGHT, Style, Text, style};
use super::{MARGIN, WIDTH, fill};
use crate::window::Play;
use crate::window::clock::{STEPS_PER_SECOND, Time};

const KEYS: [(&str, &str); 11] = [
    ("WASD", "move"),
    ("Space", "shoot"),
    ("Tab", "next hero"),
    ("R", "rewind"),
    ("F", "forward"),
    ("Shift", "slowly"),
    ("P", "pause"),
    ("E", "send back"),
    ("F5", "save"),
    ("F9", "load"),
    ("Esc", "slots"),
];

/// The figures in the corner. They change only a few times a second, so that they can be read.
#[derive(Default)]
pub struct Overlay {
    line: String,
    until: f64,
}

pub fn draw(play: &Play, overlay: &mut Overlay, text: &mut Text) {
    let game = &play.journey.game;
    let title = Style {
        width: 300.0,
        ..style(24.0, INK, LEFT)
    };
    let mut x = text
        .draw(game.level.name(), vec2(MARGIN, 14.0), title)
        .right()
        + 24.0;
    for (name, hero) in play.journey.squad().unwrap_or_default().into_iter().take(3) {
        let (state, colour) = match hero.and_then(|hero| game.world.get::<&Health>(hero).ok()) {
            Some(health) => (health.0.to_string(), LIFE),
            None => ("dead".to_owned(), DEATH),
        };
        x = text
            .draw(
                &name,
                vec2(x, 22.0),
                Style {
                    width: 90.0,
                    ..style(16.0, colour, LEFT)
                },
            )
            .right()
            + 4.0;
        x = text
            .draw(&state, vec2(x, 22.0), style(16.0, colour, LEFT))
            .right()
            + 16.0;
    }
    text.draw(
        &format!("{} gold", game.purse.0),
        vec2(x, 22.0),
        style(16.0, GOLD, LEFT),
    );

    if get_time() >= overlay.until {
        let frames = game
            .timeline
            .kept()
            .map_or(0, |kept| kept.end().number() - kept.start().number());
        let line = format!(
            "{} entities  ·  record {} µs  ·  history {:.1} s  ·  {:.2} MB",
            game.world.len(),
            game.record_time.as_micros(),
            frames as f64 / STEPS_PER_SECOND,
            game.timeline.bytes() as f64 / 1e6,
        );
        *overlay = Overlay {
            line,
            until: get_time() + 0.25,
        };
    }
    text.draw(
        &overlay.line,
        vec2(WIDTH - MARGIN, 24.0),
        style(14.0, DIM, RIGHT),
    );

    let (advice, colour) = advice(play);
    text.draw(
        &advice,
        vec2(WIDTH / 2.0, 68.0),
        Style {
            width: WIDTH - 2.0 * MARGIN,
            ..style(21.0, colour, CENTRE)
        },
    );
    draw_keys(&KEYS, text);
}

/// One line on what to do now.
fn advice(play: &Play) -> (String, Color) {
    let game = &play.journey.game;
    let is_alone = play.leader().is_none();
    let has_lever = game.world.query::<&Lever>().iter().len() > 0;
    let (advice, colour) = match (game.fallen(), play.clock.time) {
        (Some(_), Time::Stopped) if is_alone && has_lever && game.is_exit_open() => (
            "The squad is dead, but the lever is timeless. Hold R to rewind.",
            TIMELESS,
        ),
        (Some((name, _)), Time::Stopped) => {
            let other = if is_alone || play.intro.is_some() {
                ""
            } else {
                ", or press Enter to go on"
            };
            return (
                format!("{name} has fallen. Hold R to rewind{other}."),
                DEATH,
            );
        }
        (_, Time::Winding(_)) if play.intro.is_some() => {
            ("Every wound, arrow and crate goes back, exactly.", TIME)
        }
        _ if play.intro.is_some() => (
            "Watch this charge go wrong. Any key takes over, and C continues your last game.",
            INK,
        ),
        (_, Time::Winding(_)) => ("The longer you hold, the faster it goes.", TIME),
        _ if is_alone => (
            "No hero is left. Hold R to rewind, or press Esc to load a save.",
            DEATH,
        ),
        _ if play.respawned.1 > 0 => (
            "The ringed objects were respawned from their prefabs. Move to play on.",
            GOLD,
        ),
        (_, Time::Stopped) => (
            "Time stands still. Move to play on from here, or drag the bar.",
            TIME,
        ),
        _ if play.journey.is_won() => ("The last enemy is gone. You have won!", GOLD),
        _ if !game.is_exit_open() => (
            "The lever unbars the door, and kills the whole squad. It is timeless.",
            TIMELESS,
        ),
        _ if has_lever => ("The lever stays pulled, however far you rewind.", TIMELESS),
        _ if play
            .journey
            .doors()
            .any(|door| door.0 == rewind_demo::Door::Exit) =>
        {
            (
                "Reach the door. Chests hold stronger bows, and crates hold gold.",
                DIM,
            )
        }
        _ => ("Defeat every enemy.", DIM),
    };
    (advice.to_owned(), colour)
}

/// A row of keys along the bottom.
pub fn draw_keys(keys: &[(&str, &str)], text: &mut Text) {
    let (key_style, word_style) = (style(14.0, INK, LEFT), style(14.0, DIM, LEFT));
    let mut width = |words, style| text.measure(words, vec2(0.0, 0.0), style).w;
    let total: f32 = keys
        .iter()
        .map(|(key, word)| width(key, key_style) + width(word, word_style) + 38.0)
        .sum();
    let mut x = (WIDTH - total + 30.0) / 2.0;
    for (key, word) in keys {
        let cap = text.measure(key, vec2(x, 680.0), key_style);
        fill(
            Rect::new(cap.x - 6.0, cap.y - 2.0, cap.w + 10.0, cap.h + 4.0),
            GRID,
        );
        text.draw(key, vec2(x, 680.0), key_style);
        x = text
            .draw(word, vec2(cap.right() + 10.0, 680.0), word_style)
            .right()
            + 28.0;
    }
}

/// An error covers the advice, and good news has a line of its own. Neither hides the room.
pub fn draw_notices(play: &Play, text: &mut Text) {
    for notice in &play.notices {
        let colour = if notice.is_error { DEATH } else { LIFE };
        let top = match (&play.menu, notice.is_error) {
            (None, true) => 58.0,
            (None, false) => 613.0,
            (Some(_), true) => 634.0,
            (Some(_), false) => 22.0,
        };
        let style = Style {
            width: WIDTH - 2.0 * MARGIN,
            lines: 2,
            ..style(15.0, colour, CENTRE)
        };
        if notice.is_error {
            fill(Rect::new(0.0, top - 2.0, WIDTH, 43.0), NIGHT);
        }
        if play
            .menu
            .as_ref()
            .is_none_or(|menu| notice.is_error || menu.to_confirm.is_none())
        {
            text.draw(&notice.text, vec2(WIDTH / 2.0, top), style);
        }
    }
}
