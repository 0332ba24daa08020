//! Text in any script. macroquad's own has no shaping, and no fallback to the system's fonts.

use std::collections::HashMap;
use std::sync::Arc;

use cosmic_text::{Attrs, Buffer, Family, FontSystem, Metrics, Shaping, SwashCache, fontdb};
use macroquad::prelude::{Color, DrawTextureParams, Rect, Texture2D, Vec2, draw_texture_ex, vec2};

use super::WIDTH;

/// Where a text lies from its point: 0 starts there, 0.5 is centred on it, and 1 ends there.
pub const LEFT: f32 = 0.0;
pub const CENTRE: f32 = 0.5;
pub const RIGHT: f32 = 1.0;

const MOST_LETTERS: usize = 300;

#[derive(Clone, Copy)]
pub struct Style {
    pub size: f32,
    pub colour: Color,
    pub align: f32,
    /// Longer text wraps, and is cut off after `lines`.
    pub width: f32,
    pub lines: u8,
}

pub fn style(size: f32, colour: Color, align: f32) -> Style {
    Style {
        size,
        colour,
        align,
        width: WIDTH,
        lines: 1,
    }
}

pub struct Text {
    fonts: FontSystem,
    glyphs: SwashCache,
    /// By text, and size, width and lines in pixels. Each says whether it was used since the last frame began.
    pictures: HashMap<(String, [u32; 3]), (Texture2D, bool)>,
    scale: f32,
}

impl Text {
    pub fn new() -> Self {
        let fonts =
            FontSystem::new_with_fonts([fontdb::Source::Binary(Arc::new(dejavu::sans::regular()))]);
        Self {
            fonts,
            glyphs: SwashCache::new(),
            pictures: HashMap::new(),
            scale: 1.0,
        }
    }

    /// `scale` is the pixels in one unit of the canvas.
    pub fn begin_frame(&mut self, scale: f32) {
        self.pictures
            .retain(|_, (_, is_used)| std::mem::take(is_used));
        self.scale = scale;
    }

    fn picture(&mut self, text: &str, style: Style) -> Texture2D {
        let text: String = text
            .chars()
            .take(MOST_LETTERS)
            .map(|it| if it.is_control() { '\u{fffd}' } else { it })
            .collect();
        let key = (
            text,
            [
                style.size * self.scale,
                style.width * self.scale,
                style.lines.into(),
            ]
            .map(|it| it as u32),
        );
        let Self {
            fonts,
            glyphs,
            pictures,
            ..
        } = self;
        let entry = pictures
            .entry(key)
            .or_insert_with_key(|(text, key)| (render(fonts, glyphs, text, *key), true));
        entry.1 = true;
        entry.0.clone()
    }

    /// The place that [`draw`](Self::draw) would fill. `at` is on its top edge.
    pub fn measure(&mut self, text: &str, at: Vec2, style: Style) -> Rect {
        let size = self.picture(text, style).size() / self.scale;
        let corner = ((at - vec2(size.x * style.align, 0.0)) * self.scale).round() / self.scale;
        Rect::new(corner.x, corner.y, size.x, size.y)
    }

    pub fn draw(&mut self, text: &str, at: Vec2, style: Style) -> Rect {
        let place = self.measure(text, at, style);
        let params = DrawTextureParams {
            dest_size: Some(place.size()),
            ..DrawTextureParams::default()
        };
        draw_texture_ex(
            &self.picture(text, style),
            place.x,
            place.y,
            style.colour,
            params,
        );
        place
    }
}

fn render(
    fonts: &mut FontSystem,
    glyphs: &mut SwashCache,
    text: &str,
    [size, width, lines]: [u32; 3],
) -> Texture2D {
    let line = (size.max(1) as f32 * 1.35).ceil();
    let mut buffer = Buffer::new_empty(Metrics::new(size.max(1) as f32, line));
    buffer.set_size(Some(width as f32), Some(line * lines as f32 - 1.0));
    let attributes = Attrs::new().family(Family::Name("DejaVu Sans"));
    buffer.set_text(
        text,
        &attributes,
        Shaping::Advanced,
        Some(cosmic_text::Align::Left),
    );
    buffer.shape_until_scroll(fonts, false);
    let runs = buffer.layout_runs().take(lines as usize);
    let extent = runs.fold(Vec2::ONE, |extent, run| {
        extent.max(vec2(run.line_w + 2.0, run.line_top + line))
    });
    let (width, height) = (extent.x.ceil() as i32, extent.y as i32);
    let mut pixels = vec![[255, 255, 255, 0]; (width * height) as usize];
    buffer.draw(
        fonts,
        glyphs,
        cosmic_text::Color::rgb(255, 255, 255),
        |x, y, _, _, colour| {
            if (0..width).contains(&x)
                && (0..height).contains(&y)
                && colour.a() > pixels[(y * width + x) as usize][3]
            {
                pixels[(y * width + x) as usize] = colour.as_rgba();
            }
        },
    );
    Texture2D::from_rgba8(width as u16, height as u16, pixels.as_flattened())
}
