//! The world from above, by two fields that the user has picked. A click selects an object.

use egui::{Mesh, Pos2, Rect, Shape, Stroke, Ui, Vec2};
use egui_plot::{PlotPoint, PlotTransform};

use super::ready;
use crate::cursor::Cursor;
use crate::jobs::index::Index;
use crate::jobs::map::{Dot, Locate};
use crate::text;
use crate::worker::{FilePaths, Worker};

/// How near to a dot the pointer must be to pick it, in points.
const REACH: f32 = 10.0;

/// The pane that draws each object at the cursor's two `axes`.
pub struct Map {
    worker: Worker<Locate>,
    /// Whether y grows downwards, as it does on a screen.
    has_y_down: bool,
}

impl Map {
    pub fn new(paths: &FilePaths) -> Self {
        Self {
            worker: Worker::new(paths),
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
                frame: index.key(cursor.at),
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
        let plot = egui_plot::Plot::new((&title, self.has_y_down))
            .data_aspect(1.0)
            .invert_y(self.has_y_down)
            .show_x(false)
            .show_y(false)
            .set_margin_fraction(Vec2::splat(0.08));
        // So it gets only two points that cannot be seen, at the corners of all there is, and fits its view to those.
        let corners = [f64::min, f64::max].map(|pick| {
            dots.iter()
                .flat_map(|dot| dot.trail.iter().chain([&dot.at]))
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
        if let Some(dot) = dot_at(pointer, dots, &shown.transform)
            && shown
                .response
                .on_hover_text_at_pointer(text::short(&dot.subject))
                .clicked()
        {
            cursor.subject = dot.subject.clone();
        }
    }
}

/// The dot that is nearest to the pointer, if one is within reach.
fn dot_at<'a>(pointer: Pos2, dots: &'a [Dot], transform: &PlotTransform) -> Option<&'a Dot> {
    dots.iter()
        .map(|dot| (on_screen(transform, dot.at).distance(pointer), dot))
        .filter(|(distance, _)| *distance < REACH)
        .min_by(|(a, _), (b, _)| a.total_cmp(b))
        .map(|(_, dot)| dot)
}

fn on_screen(transform: &PlotTransform, [x, y]: [f64; 2]) -> Pos2 {
    transform.position_from_point(&PlotPoint::new(x, y))
}

/// Paints the dots and their trails over the plot.
fn draw(ui: &Ui, dots: &[Dot], transform: &PlotTransform, cursor: &Cursor) {
    let painter = ui.painter_at(*transform.frame());
    let plain = ui.visuals().hyperlink_color;
    let selected = ui.visuals().warn_fg_color;
    // All dots go into one mesh, so that a large world is still one shape.
    let mut squares = Mesh::default();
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
                .map(|point| on_screen(transform, *point))
                .collect(),
            stroke,
        ));
        if is_selected {
            painter.circle_filled(on_screen(transform, dot.at), 5.0, selected);
        }
    }
}
