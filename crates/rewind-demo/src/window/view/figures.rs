//! The shape of each kind of object.

use std::f32::consts::TAU;

use hecs::Entity;
use macroquad::prelude::{
    Rect, Vec2, draw_line, draw_poly, draw_poly_lines, draw_rectangle_lines, get_time, vec2,
};
use rewind_demo::{Arrow, Game, Health, Lever, Look};

use super::palette::{self, GOLD, GRID, INK, NIGHT, WOOD};
use super::{fill, grown};

const ROUND: u8 = 32;

/// `at` is on the canvas, where a metre has the length `metre`.
pub fn draw(game: &Game, entity: Entity, look: Look, at: Vec2, metre: f32) {
    let (colour, radius) = (palette::of(look), palette::radius(look) * metre);
    let square = grown(Rect::new(at.x, at.y, 0.0, 0.0), radius);
    let held = || game.scene.children(&game.world, entity).len();
    match look {
        Look::Hero(most) => {
            draw_poly(at.x, at.y, ROUND, radius, 0.0, colour);
            for item in 0..held() {
                let item = at + vec2(radius * (1.5 + 0.8 * item as f32), 0.0);
                draw_poly(
                    item.x,
                    item.y,
                    4,
                    palette::radius(Look::Item) * metre,
                    0.0,
                    GOLD,
                );
            }
            health(game, entity, most, square, look);
        }
        Look::Enemy(most) => {
            [0.0, 45.0]
                .into_iter()
                .for_each(|turn| draw_poly(at.x, at.y, 4, radius, turn, colour));
            draw_poly(at.x, at.y, ROUND, radius * 0.3, 0.0, NIGHT);
            health(game, entity, most, square, look);
        }
        Look::Crate => {
            fill(square, colour.with_alpha(0.35));
            draw_rectangle_lines(square.x, square.y, square.w, square.h, 6.0, colour);
            draw_line(
                square.x + 2.0,
                square.y + 2.0,
                square.right() - 2.0,
                square.bottom() - 2.0,
                3.0,
                colour,
            );
        }
        Look::Chest => {
            let lid = if held() > 0 { colour } else { GRID };
            fill(
                Rect::new(square.x, at.y - 0.7 * radius, square.w, 1.4 * radius),
                WOOD,
            );
            fill(
                Rect::new(
                    square.x + 3.0,
                    at.y - 0.7 * radius + 3.0,
                    square.w - 6.0,
                    0.5 * radius,
                ),
                lid,
            );
        }
        Look::Coin | Look::Item => draw_poly(at.x, at.y, ROUND, radius, 0.0, colour),
        Look::Arrow => {
            let velocity = game
                .world
                .get::<&Arrow>(entity)
                .map(|arrow| arrow.velocity)
                .unwrap_or_default();
            let way = Vec2::from(velocity.normalize_or_zero().to_array());
            let tail = at - way * 0.6 * metre;
            draw_line(tail.x, tail.y, at.x, at.y, 2.0, colour);
            draw_poly(
                at.x,
                at.y,
                3,
                2.0 * radius,
                way.y.atan2(way.x).to_degrees(),
                colour,
            );
        }
        Look::Lever => {
            let is_pulled = game
                .world
                .get::<&Lever>(entity)
                .is_ok_and(|lever| lever.is_pulled);
            // It shimmers by the wall clock, even while time stands still or runs back.
            let pulse = 1.7 + 0.15 * (get_time() as f32 * TAU / 1.5).sin();
            draw_poly(
                at.x,
                at.y,
                ROUND,
                radius * pulse,
                0.0,
                colour.with_alpha(0.2),
            );
            draw_poly_lines(at.x, at.y, ROUND, radius * pulse, 0.0, 2.0, colour);
            let (foot, knob) = (
                at + vec2(0.0, 0.6 * radius),
                at + vec2(if is_pulled { 0.8 } else { -0.8 }, -0.6) * radius,
            );
            draw_line(foot.x, foot.y, knob.x, knob.y, 3.0, INK);
            draw_poly(knob.x, knob.y, ROUND, 0.35 * radius, 0.0, colour);
            fill(
                Rect::new(foot.x - 0.6 * radius, foot.y - 2.0, 1.2 * radius, 5.0),
                colour,
            );
        }
    }
}

fn health(game: &Game, entity: Entity, most: u32, body: Rect, look: Look) {
    let left = game
        .world
        .get::<&Health>(entity)
        .map_or(0.0, |health| health.0 as f32 / most as f32)
        .min(1.0);
    let bar = Rect::new(body.x, body.y - 9.0, body.w, 4.0);
    fill(bar, NIGHT);
    fill(
        Rect {
            w: bar.w * left,
            ..bar
        },
        palette::of(look),
    );
}
