//! Draws a room as text.

use rewind_demo::{Game, Look, Position};

/// The room in characters, scaled to fit a terminal.
pub fn draw(game: &Game) -> String {
    let size = game.level.size();
    let scale = glam::vec2(2.0, 0.75) * (36.0 / size.max_element()).min(1.0);
    let cell = |at: glam::Vec2| (at * scale).round().to_array().map(|axis| axis as usize);
    let [right, bottom] = cell(size);
    let mut rows = vec![vec![' '; right + 1]; bottom + 1];
    let mut query = game.world.query::<(&Position, &Look)>();
    let mut shown: Vec<_> = query.iter().collect();
    shown.sort_by_key(|(_, look)| **look);
    for (at, look) in shown {
        let [x, y] = cell(at.0);
        rows[y.min(bottom)][x.min(right)] = match look {
            Look::Hero(_) => '@',
            Look::Enemy(_) => 'g',
            Look::Crate => '#',
            Look::Chest => '=',
            Look::Item => '/',
            Look::Coin => '$',
            Look::Arrow => '-',
            Look::Lever => '!',
        };
    }
    let edge = format!("   +{}+", "-".repeat(right + 1));
    let rows: String = rows
        .into_iter()
        .map(|row| format!("   |{}|\n", String::from_iter(row)))
        .collect();
    format!("{edge}\n{rows}{edge}")
}
