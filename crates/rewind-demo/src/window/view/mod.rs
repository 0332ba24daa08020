//! Draws the game on a canvas of fixed size, scaled to fit the window.

mod bar;
mod cards;
mod figures;
mod hud;
mod motes;
pub mod palette;
mod room;
mod text;

use macroquad::prelude::{
    Camera2D, Rect, Vec2, clear_background, draw_rectangle, mouse_position, set_camera, vec2,
};
use macroquad::window::{screen_dpi_scale, screen_height, screen_width};

use self::hud::Overlay;
use self::motes::Motes;
use self::text::Text;
use super::Play;

pub const WIDTH: f32 = 1280.0;
pub const HEIGHT: f32 = 720.0;
const MARGIN: f32 = 32.0;

fn scale() -> f32 {
    (screen_width() / WIDTH)
        .min(screen_height() / HEIGHT)
        .max(0.1)
}

fn mouse() -> Vec2 {
    (Vec2::from(mouse_position()) - vec2(screen_width(), screen_height()) / 2.0) / scale()
        + vec2(WIDTH, HEIGHT) / 2.0
}

pub fn is_mouse_on_bar() -> bool {
    grown(bar::PLACE, 14.0).contains(mouse())
}

pub fn mouse_along_bar() -> f32 {
    ((mouse().x - bar::PLACE.x) / bar::PLACE.w).clamp(0.0, 1.0)
}

fn grown(rect: Rect, by: f32) -> Rect {
    Rect::new(
        rect.x - by,
        rect.y - by,
        rect.w + 2.0 * by,
        rect.h + 2.0 * by,
    )
}

fn fill(rect: Rect, colour: macroquad::prelude::Color) {
    draw_rectangle(rect.x, rect.y, rect.w, rect.h, colour);
}

pub struct View {
    text: Text,
    motes: Motes,
    overlay: Overlay,
}

impl View {
    pub fn new() -> Self {
        Self {
            text: Text::new(),
            motes: Motes::new(),
            overlay: Overlay::default(),
        }
    }

    pub fn draw(&mut self, play: &Play) {
        let zoom = 2.0 * scale() / vec2(screen_width(), screen_height());
        set_camera(&Camera2D {
            target: vec2(WIDTH, HEIGHT) / 2.0,
            zoom,
            ..Camera2D::default()
        });
        clear_background(palette::NIGHT);
        let text = &mut self.text;
        text.begin_frame(scale() * screen_dpi_scale());
        if let Some(menu) = &play.menu {
            cards::draw(menu, text);
        } else {
            room::draw(play, &mut self.motes, text);
            bar::draw(play, text);
            hud::draw(play, &mut self.overlay, text);
        }
        hud::draw_notices(play, text);
    }
}
