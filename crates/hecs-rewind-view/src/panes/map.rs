//! The world from above, by two fields that the user has picked. A click selects an object.

use egui::{Mesh, Pos2, Rect, Shape, Stroke, Ui, Vec2};
use egui_plot::{PlotPoint, PlotTransform};

use super::ready;
use crate::cursor::Cursor;
use crate::jobs::index::Index;
use crate::jobs::map::{Dot, Locate};
use crate::text;
use crate::worker::{Names, Worker};

/// How near to a dot the pointer must be.
const REACH: f32 = 10.0;

pub struct Map {
    worker: Worker<Locate>,
    has_y_down: bool,
}

impl Map {
    pub fn new(names: &Names) -> Self {
        Self {
            worker: Worker::new(names),
            has_y_down: false,
        }
    }

    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        let [Some(x), Some(y)] = cursor.axes.clone() else {
            ui.label("Select a number among an object's values and press “Use as x”, then another for y.");
            return;
        };
        let title = format!("{} and {}", text::name(&x), text::name(&y));
        let answer = self.worker.ask(
            Locate {
                place: index.place(cursor.at),
                axes: [x, y],
                selected: cursor.subject.clone(),
            },
            ui,
        );
        let Some(dots) = ready(ui, answer) else {
            return;
        };
        ui.horizontal_wrapped(|ui| {
            ui.label(format!("{} objects by {title}", dots.len()));
            ui.checkbox(&mut self.has_y_down, "y points down");
        });
        // The plot gives the axes, and dragging and zooming. Its own points would be too slow for a large world.
        let mut plot = egui_plot::Plot::new((&title, self.has_y_down))
            .data_aspect(1.0)
            .invert_y(self.has_y_down)
            .show_x(false)
            .show_y(false);
        plot = plot.set_margin_fraction(Vec2::splat(0.08));
        let corners = [f64::min, f64::max].map(|pick| {
            dots.iter()
                .flat_map(|it| it.trail.iter().chain([&it.at]))
                .copied()
                .reduce(|a, b| [pick(a[0], b[0]), pick(a[1], b[1])])
        });
        let shown = plot.show(ui, |plot| {
            plot.points(
                egui_plot::Points::new("", corners.into_iter().flatten().collect::<Vec<_>>())
                    .color(egui::Color32::from_black_alpha(1))
                    .radius(0.0),
            )
        });
        draw(ui, dots, &shown.transform, cursor);

        let Some(pointer) = shown.response.hover_pos() else {
            return;
        };
        let distances = dots
            .iter()
            .map(|dot| (on_screen(&shown.transform, dot.at).distance(pointer), dot));
        if let Some((_, dot)) = distances
            .filter(|it| it.0 < REACH)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            && shown
                .response
                .on_hover_text_at_pointer(text::short(&dot.subject))
                .clicked()
        {
            cursor.subject = dot.subject.clone();
        }
    }
}

fn on_screen(transform: &PlotTransform, [x, y]: [f64; 2]) -> Pos2 {
    transform.position_from_point(&PlotPoint::new(x, y))
}

fn draw(ui: &Ui, dots: &[Dot], transform: &PlotTransform, cursor: &Cursor) {
    let (painter, mut squares) = (ui.painter_at(*transform.frame()), Mesh::default());
    let (plain, selected) = (ui.visuals().hyperlink_color, ui.visuals().warn_fg_color);
    let size = Vec2::splat(if dots.len() > 2000 { 2.0 } else { 6.0 });
    for dot in dots {
        squares.add_colored_rect(
            Rect::from_center_size(on_screen(transform, dot.at), size),
            plain,
        );
    }
    painter.add(squares);
    for dot in dots.iter().filter(|it| !it.trail.is_empty()) {
        let is_selected = dot.subject == cursor.subject;
        let stroke = if is_selected {
            Stroke::new(2.0, selected)
        } else {
            Stroke::new(1.0, plain.gamma_multiply(0.6))
        };
        painter.add(Shape::line(
            dot.trail
                .iter()
                .map(|it| on_screen(transform, *it))
                .collect(),
            stroke,
        ));
        if is_selected {
            painter.circle_filled(on_screen(transform, dot.at), 5.0, selected);
        }
    }
}
