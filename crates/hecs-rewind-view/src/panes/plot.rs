//! One number over time. A click goes to that frame.

use egui::Ui;
use egui_plot::{Line, Points, VLine};

use super::ready;
use crate::cursor::Cursor;
use crate::jobs::index::Index;
use crate::jobs::series::{Curve, Series};
use crate::text;
use crate::worker::{Names, Worker};

const SPANS: [(usize, &str); 4] = [
    (600, "600 frames"),
    (3600, "3,600"),
    (36_000, "36,000"),
    (usize::MAX, "All"),
];

pub struct Plot {
    worker: Worker<Series>,
    span: usize,
}

impl Plot {
    pub fn new(names: &Names) -> Self {
        Self {
            worker: Worker::new(names),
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
            SPANS
                .into_iter()
                .for_each(|(span, label)| _ = ui.selectable_value(&mut self.span, span, label))
        });
        // The range moves in steps, so that it is not read anew for each frame.
        let (span, step) = (self.span, self.span / 4);
        let first = (cursor.at / step).saturating_sub(2) * step;
        let job = Series {
            subject,
            field,
            span,
            first: index.place(first),
            last: first.saturating_add(span).min(index.last()),
        };
        let answer = self.worker.ask(job, ui);
        let Some(Curve {
            stretches,
            largest_jump,
        }) = ready(ui, answer)
        else {
            return;
        };
        let numbers = || stretches.iter().flatten().map(|point| point[1]);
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
        let (colour, now) = (ui.visuals().warn_fg_color, ui.visuals().strong_text_color());
        let plot = egui_plot::Plot::new(&title)
            .show_x(false)
            .show_y(false)
            .show(ui, |plot| {
                for stretch in stretches {
                    match stretch.len() {
                        1 => {
                            plot.points(Points::new("", stretch.clone()).color(colour).radius(2.0))
                        }
                        _ => plot.line(Line::new("", stretch.clone()).color(colour)),
                    }
                }
                plot.vline(VLine::new("", cursor.at as f64).color(now));
                plot.pointer_coordinate()
            });
        let Some(pointer) = plot.inner else { return };
        let distance = |point: &&[f64; 2]| (point[0] - pointer.x).abs();
        let nearest = stretches
            .iter()
            .flatten()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)));
        if let Some([at, value]) = nearest
            && plot
                .response
                .on_hover_text_at_pointer(format!("at {at}: {}", *value as f32))
                .clicked()
        {
            cursor.go_to(*at as usize);
        }
    }
}
