//! The bodies of a stress test. There are too many to draw one by one, so they are plotted into a picture.

use macroquad::color::hsl_to_rgb;
use macroquad::prelude::{DrawTextureParams, Rect, Texture2D, WHITE, draw_texture_ex};
use rewind_demo::{Game, Mote};

const SIZE: [usize; 2] = [600, 350];

pub struct Motes {
    pixels: Vec<[u8; 4]>,
    texture: Texture2D,
}

impl Motes {
    pub fn new() -> Self {
        let pixels = vec![[0; 4]; SIZE[0] * SIZE[1]];
        Self {
            texture: Texture2D::from_rgba8(SIZE[0] as u16, SIZE[1] as u16, pixels.as_flattened()),
            pixels,
        }
    }

    pub fn draw(&mut self, game: &Game, floor: Rect) {
        let mut motes = game.world.query::<&Mote>();
        let motes = motes.iter();
        if motes.len() == 0 {
            return;
        }
        let colours =
            [0.5, 0.58, 0.68, 0.8, 0.1].map(|hue| <[u8; 4]>::from(hsl_to_rgb(hue, 0.8, 0.6)));
        let scale = glam::Vec2::from(SIZE.map(|side| side as f32 - 1.0)) / game.level.size();
        self.pixels.fill([0; 4]);
        for (row, mote) in motes.enumerate() {
            let [x, y] = (mote.at * scale).to_array().map(|axis| axis as usize);
            self.pixels[y.min(SIZE[1] - 1) * SIZE[0] + x.min(SIZE[0] - 1)] =
                colours[row % colours.len()];
        }
        self.texture
            .update_from_bytes(SIZE[0] as u32, SIZE[1] as u32, self.pixels.as_flattened());
        let params = DrawTextureParams {
            dest_size: Some(floor.size()),
            ..DrawTextureParams::default()
        };
        draw_texture_ex(
            &self.texture,
            floor.x,
            floor.y,
            WHITE.with_alpha(0.7),
            params,
        );
    }
}
