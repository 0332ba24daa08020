//! One number over time. A click goes to that frame.

use egui::Ui;
use egui_plot::{Line, Points, VLine};

use super::ready;
use crate::cursor::Cursor;
use crate::jobs::index::Index;
use crate::jobs::series::{Curve, Series};
use crate::text;
use crate::worker::{FilePaths, Worker};

/// The numbers of frames that the plot can show, each with its label.
const SPANS: [(usize, &str); 4] = [
    (600, "600 frames"),
    (3600, "3,600"),
    (36_000, "36,000"),
    (usize::MAX, "All"),
];

/// The pane that plots the cursor's `plotted` field.
pub struct Plot {
    worker: Worker<Series>,
    /// The one of `SPANS` that the user has chosen.
    span: usize,
}

impl Plot {
    pub fn new(paths: &FilePaths) -> Self {
        Self {
            worker: Worker::new(paths),
            span: SPANS[1].0,
        }
    }

    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        let Some((subject, field)) = cursor.plotted.clone() else {
            ui.label("Select a number among an object's values, and press “Plot it”.");
            return;
        };
        let title = format!("{} {}", text::short(&subject), text::name(&field));
        ui.horizontal_wrapped(|ui| {
            for (span, label) in SPANS {
                ui.selectable_value(&mut self.span, span, label);
            }
        });
        // The range starts about half a span before the cursor. It moves in steps, so that it is not read anew for each frame.
        let span = self.span;
        let step = span / 4;
        let first = (cursor.at / step).saturating_sub(2) * step;
        let job = Series {
            subject,
            field,
            span,
            first: index.key(first),
            last: first.saturating_add(span).min(index.last()),
        };
        let answer = self.worker.ask(job, ui);
        let Some(Curve {
            segments,
            largest_jump,
        }) = ready(ui, answer)
        else {
            return;
        };
        let numbers = || segments.iter().flatten().map(|point| point[1]);
        ui.label(
            match numbers().reduce(f64::min).zip(numbers().reduce(f64::max)) {
                Some((least, most)) => format!("{title}: from {} to {}", least as f32, most as f32),
                None => format!("{title} is no finite number in these frames."),
            },
        );
        if let Some(at) = largest_jump
            && ui.button("Largest jump").clicked()
        {
            cursor.go_to(*at);
        }
        if let Some(at) = show_curve(ui, &title, segments, cursor.at) {
            cursor.go_to(at);
        }
    }
}

/// Draws the curve, with an upright line at the position `now`. Returns the position of a point that was clicked.
fn show_curve(ui: &mut Ui, title: &str, segments: &[Vec<[f64; 2]>], now: usize) -> Option<usize> {
    let curve_colour = ui.visuals().warn_fg_color;
    let cursor_colour = ui.visuals().strong_text_color();
    let plot = egui_plot::Plot::new(title)
        .show_x(false)
        .show_y(false)
        .show(ui, |plot| {
            for segment in segments {
                // A line through one point would not be seen.
                if segment.len() == 1 {
                    plot.points(
                        Points::new("", segment.clone())
                            .color(curve_colour)
                            .radius(2.0),
                    );
                } else {
                    plot.line(Line::new("", segment.clone()).color(curve_colour));
                }
            }
            plot.vline(VLine::new("", now as f64).color(cursor_colour));
            plot.pointer_coordinate()
        });
    let pointer = plot.inner?;
    let distance = |point: &&[f64; 2]| (point[0] - pointer.x).abs();
    let [at, value] = segments
        .iter()
        .flatten()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let response = plot
        .response
        .on_hover_text_at_pointer(format!("at {at}: {}", *value as f32));
    response.clicked().then_some(*at as usize)
}
