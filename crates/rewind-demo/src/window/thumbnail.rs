//! A small picture of the room for a save's header, as rows of RGBA pixels.

use glam::Vec2;
use macroquad::prelude::Color;
use rewind_demo::{Game, Look, Position};

use super::view::palette;

pub const SIZE: [u16; 2] = [192, 108];

/// It is made from the world and not from the screen, which a menu may cover.
pub fn of(game: &Game) -> Vec<u8> {
    let (size, room) = (Vec2::from(SIZE.map(f32::from)), game.level.size());
    let scale = (size / (room + 2.0)).min_element();
    let mut shapes: Vec<_> = game
        .world
        .query::<(&Look, &Position)>()
        .iter()
        .map(|(look, at)| (*look, at.0))
        .collect();
    shapes.sort_by_key(|shape| shape.0);
    let place = |pixel: Vec2| (pixel + 0.5 - size / 2.0) / scale + room / 2.0;
    let pixels =
        (0..SIZE[1]).flat_map(|y| (0..SIZE[0]).map(move |x| place(Vec2::new(x.into(), y.into()))));
    let colours = pixels.map(|at| {
        let is_inside = at.cmpge(Vec2::splat(-0.6)).all() && at.cmple(room + 0.6).all();
        let shape = shapes
            .iter()
            .rfind(|(look, centre)| centre.distance(at) < 0.15 + palette::radius(*look));
        let floor: Color = if is_inside {
            palette::GRID
        } else {
            palette::NIGHT
        };
        shape.map_or(floor, |(look, _)| palette::of(*look))
    });
    colours.flat_map(<[u8; 4]>::from).collect()
}
