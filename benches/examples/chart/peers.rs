//! hecs-rewind among its peers: one panel for each thing measured.

use crate::axis::Axis;
use crate::svg::{MARGIN, Svg, WIDTH};
use crate::table::Table;
use crate::units::{size, time, times};

const OURS: &str = "hecs-rewind";
const ROW: f64 = 22.0;
const GAP: f64 = 32.0;
const PANEL_WIDTH: f64 = (WIDTH - 2.0 * MARGIN - GAP) / 2.0;

struct Panel {
    title: &'static str,
    column: &'static str,
    show: fn(f64) -> String,
}

/// In pairs, side by side.
const PANELS: [[Panel; 2]; 3] = [
    [
        Panel {
            title: "Record a frame",
            column: "frame_us",
            show: time,
        },
        Panel {
            title: "Go back 8 frames",
            column: "back8_us",
            show: time,
        },
    ],
    [
        Panel {
            title: "Memory for each frame",
            column: "frame_bytes",
            show: size,
        },
        Panel {
            title: "Size of a save",
            column: "file_bytes",
            show: size,
        },
    ],
    [
        Panel {
            title: "Save into memory",
            column: "save_us",
            show: time,
        },
        Panel {
            title: "Load into an empty world",
            column: "load_us",
            show: time,
        },
    ],
];

impl Panel {
    /// Draws the peers that have this figure, best first, and gives the height at which the panel ends.
    fn draw(&self, svg: &mut Svg, table: &Table<'_>, left: f64, top: f64) -> Result<f64, String> {
        let figures = table.names().zip(table.numbers(self.column)?);
        let mut peers: Vec<(&str, f64)> = figures
            .filter_map(|(name, value)| Some((name, value?)))
            .collect();
        peers.sort_by(|a, b| a.1.total_cmp(&b.1));
        let ours = peers
            .iter()
            .find(|(name, value)| *name == OURS && *value > 0.0)
            .map(|(_, value)| *value);

        let (right, first) = (left + PANEL_WIDTH, top + 26.0);
        let (middle, bottom) = (
            |row: usize| first + (row as f64 + 0.5) * ROW,
            first + peers.len() as f64 * ROW,
        );
        svg.text("bold", left, top + 12.0, self.title);
        (0..peers.len())
            .step_by(2)
            .for_each(|row| svg.band(left - 8.0, middle(row), PANEL_WIDTH + 16.0, ROW));
        let axis = Axis::spanning(
            peers.iter().map(|(_, value)| *value),
            left + 108.0..right - 120.0,
        );
        for tick in axis.ticks(44.0) {
            svg.line("grid", (axis.x(tick), first), (axis.x(tick), bottom));
            svg.text(
                "small middle quiet",
                axis.x(tick),
                bottom + 11.0,
                &(self.show)(tick),
            );
        }
        if let Some(ours) = ours {
            svg.line("good", (axis.x(ours), first), (axis.x(ours), bottom));
        }
        for (row, &(name, value)) in peers.iter().enumerate() {
            let (y, beats_us) = (middle(row), ours.is_some_and(|ours| value < ours));
            let class = match name {
                OURS => "good bold",
                _ if beats_us => "miss",
                _ => "",
            };
            svg.text(class, left, y, name);
            svg.text(
                &format!("end {class}"),
                right - 54.0,
                y,
                &(self.show)(value),
            );
            if let Some(ours) = ours.filter(|_| name != OURS) {
                svg.text(
                    if beats_us { "end miss" } else { "end quiet" },
                    right,
                    y,
                    &times(value / ours),
                );
            }
            (if beats_us { Svg::diamond } else { Svg::dot })(svg, class, axis.x(value), y);
        }
        Ok(bottom + 32.0)
    }
}

/// Times and sizes on logarithmic axes, each with its ratio to ours.
pub fn draw(table: &Table<'_>) -> Result<String, String> {
    let subtitle = "Further left is better; the scales are logarithmic. Ratios are to hecs-rewind, and a diamond beats it.";
    let mut svg = Svg::new("hecs-rewind and its peers on the same world", subtitle);
    let mut top = 68.0;
    for [left, right] in &PANELS {
        let left_bottom = left.draw(&mut svg, table, MARGIN, top)?;
        top = right
            .draw(&mut svg, table, MARGIN + PANEL_WIDTH + GAP, top)?
            .max(left_bottom);
    }
    Ok(svg.finish(top))
}
