//! Colours and sizes.

use macroquad::prelude::Color;
use rewind_demo::Look;

pub const NIGHT: Color = Color::from_hex(0x10131a);
pub const FLOOR: Color = Color::from_hex(0x1c212c);
pub const GRID: Color = Color::from_hex(0x262d3b);
pub const WALL: Color = Color::from_hex(0x465069);
pub const DIM: Color = Color::from_hex(0x97a1b7);
pub const INK: Color = Color::from_hex(0xeef1f7);
pub const TIME: Color = Color::from_hex(0x5cc8ff);
pub const TIMELESS: Color = Color::from_hex(0xc792ff);
pub const LIFE: Color = Color::from_hex(0x62dc96);
pub const HIT: Color = Color::from_hex(0xffa94d);
pub const DEATH: Color = Color::from_hex(0xff5c6c);
pub const GOLD: Color = Color::from_hex(0xffd75e);
pub const WOOD: Color = Color::from_hex(0xa87c52);

pub fn of(look: Look) -> Color {
    match look {
        Look::Hero(_) => LIFE,
        Look::Enemy(_) => DEATH,
        Look::Crate => WOOD,
        Look::Chest | Look::Item | Look::Coin => GOLD,
        Look::Arrow => INK,
        Look::Lever => TIMELESS,
    }
}

/// In metres.
pub fn radius(look: Look) -> f32 {
    match look {
        Look::Enemy(health) => 0.45 + 0.4 * (health as f32 / 900.0).min(1.0),
        Look::Hero(_) | Look::Crate | Look::Chest | Look::Lever => 0.42,
        Look::Item | Look::Coin => 0.2,
        Look::Arrow => 0.08,
    }
}
