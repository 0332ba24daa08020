//! The slot menu, a card for each slot.

use std::time::{Duration, UNIX_EPOCH};

use macroquad::prelude::{DrawTextureParams, KeyCode, Rect, WHITE, draw_texture_ex, vec2};

use super::palette::{DEATH, DIM, FLOOR, GRID, HIT, INK, LIFE, NIGHT, TIME};
use super::text::{CENTRE, LEFT, RIGHT, Style, Text, style};
use super::{MARGIN, WIDTH, fill, grown, hud};
use crate::window::menu::{COLUMNS, Content, Menu};

const PAGE: usize = 2 * COLUMNS;
const GAP: f32 = 20.0;
const CARD: [f32; 2] = [(WIDTH - 2.0 * MARGIN + GAP) / COLUMNS as f32 - GAP, 272.0];

pub fn draw(menu: &Menu, text: &mut Text) {
    let (page, pages) = (menu.chosen / PAGE, menu.cards.len().div_ceil(PAGE));
    text.draw("Saved games", vec2(MARGIN, 14.0), style(24.0, INK, LEFT));
    if pages > 1 {
        text.draw(
            &format!("page {} of {pages}", page + 1),
            vec2(WIDTH - MARGIN, 24.0),
            style(14.0, DIM, RIGHT),
        );
    }
    if let Some(key) = menu.to_confirm {
        let words = if key == KeyCode::F5 {
            "Press F5 again to save over it."
        } else {
            "Press Del again to delete it."
        };
        text.draw(words, vec2(WIDTH / 2.0, 18.0), style(21.0, HIT, CENTRE));
    }
    for (at, (name, content)) in menu.cards.iter().skip(page * PAGE).take(PAGE).enumerate() {
        let (column, row) = ((at % COLUMNS) as f32, (at / COLUMNS) as f32);
        let card = Rect::new(
            MARGIN + column * (CARD[0] + GAP),
            64.0 + row * (CARD[1] + GAP),
            CARD[0],
            CARD[1],
        );
        fill(
            grown(card, 2.0),
            if at == menu.chosen % PAGE { TIME } else { GRID },
        );
        fill(card, FLOOR);
        draw_card(name, content, grown(card, -10.0), text);
    }
    let keys = [
        ("Arrows", "choose"),
        ("Enter", "load"),
        ("F5", "save"),
        ("Del", "delete"),
        ("Esc", "back"),
        ("Q", "quit"),
    ];
    hud::draw_keys(&keys, text);
}

fn draw_card(name: &str, content: &Content, inside: Rect, text: &mut Text) {
    let frame = Rect {
        h: inside.w * 9.0 / 16.0,
        ..inside
    };
    let line = |size, colour| Style {
        width: inside.w,
        ..style(size, colour, LEFT)
    };
    let row = |number: f32| vec2(inside.x, frame.bottom() + 10.0 + 22.0 * number);
    fill(frame, NIGHT);
    text.draw(name, row(0.0) - vec2(0.0, 4.0), line(18.0, INK));
    match content {
        Content::Empty => {
            _ = text.draw(
                "empty",
                frame.center() - vec2(0.0, 11.0),
                style(16.0, DIM, CENTRE),
            )
        }
        Content::Damaged(cause) => {
            text.draw(
                "cannot be read",
                frame.center() - vec2(0.0, 11.0),
                style(16.0, DEATH, CENTRE),
            );
            text.draw(
                cause,
                row(1.0),
                Style {
                    lines: 4,
                    ..line(12.0, DEATH)
                },
            );
        }
        Content::Saved {
            header,
            summary,
            picture,
        } => {
            let params = DrawTextureParams {
                dest_size: Some(frame.size()),
                ..DrawTextureParams::default()
            };
            picture
                .iter()
                .for_each(|it| draw_texture_ex(it, frame.x, frame.y, WHITE, params.clone()));
            let age = header
                .saved_at
                .elapsed()
                .ok()
                .filter(|_| header.saved_at > UNIX_EPOCH);
            let age = age.map_or_else(String::new, |age| format!("{}  ·  ", ago(age)));
            let played = header.play_time.as_secs();
            text.draw(
                &format!("{age}played {}:{:02}", played / 60, played % 60),
                row(1.0),
                line(14.0, DIM),
            );
            let Some(summary) = summary else { return };
            text.draw(&summary.chamber, row(2.0), line(14.0, INK));
            let heroes = summary.squad.iter().map(|(name, health)| match health {
                0 => format!("{name} (dead)"),
                _ => format!("{name} {health}"),
            });
            text.draw(
                &heroes.collect::<Vec<_>>().join(",  "),
                row(3.0),
                line(14.0, LIFE),
            );
        }
    }
}

fn ago(age: Duration) -> String {
    match age.as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
