//! The panes of the panel, and the widgets that they share. Each draws its worker's latest answer, and may move the
//! cursor.
//!
//! They use `jobs`, `worker`, `cursor` and `text`. They run on the interface's thread, and do no I/O.

pub mod differences;
pub mod inspector;
pub mod map;
pub mod marks;
pub mod objects;
pub mod plot;
pub mod sizes;
pub mod transport;

use egui::{Color32, Ui};

use crate::jobs::index::MarkerKind;

/// How far each level of a tree is indented, in points.
const INDENT: f32 = 14.0;

/// Deeper lines are not indented further, so that their text stays in sight.
const DEEPEST_INDENT: usize = 12;

/// Gives the answer, or draws why there is none.
pub fn ready<'a, T>(ui: &mut Ui, outcome: Option<&'a Result<T, String>>) -> Option<&'a T> {
    match outcome {
        Some(Ok(answer)) => return Some(answer),
        Some(Err(message)) => ui.colored_label(ui.visuals().error_fg_color, message),
        None => ui.weak("Reading…"),
    };
    None
}

/// A list that draws only the lines in sight, each as one row.
fn list<T>(ui: &mut Ui, lines: &[T], mut show_line: impl FnMut(&mut Ui, &T)) {
    let height = ui.spacing().interact_size.y;
    egui::ScrollArea::both().auto_shrink(false).show_rows(
        ui,
        height,
        lines.len(),
        |ui, visible| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
            for line in &lines[visible] {
                ui.horizontal(|ui| show_line(ui, line));
            }
        },
    );
}

/// Indents a line of a tree, with a triangle if it can be opened. Returns whether that was clicked.
fn tree_indent(ui: &mut Ui, depth: usize, is_open: Option<bool>, name: &str) -> bool {
    ui.spacing_mut().item_spacing.x = 4.0;
    ui.add_space(INDENT * depth.min(DEEPEST_INDENT) as f32);
    // A line with no triangle takes the room too, so that the labels of siblings line up.
    let (_, response) = ui.allocate_exact_size(egui::Vec2::splat(INDENT), egui::Sense::click());
    let Some(is_open) = is_open else {
        return false;
    };
    // The triangle is only painted, so screen readers and tests need a label for it.
    response.widget_info(|| {
        egui::WidgetInfo::labeled(
            egui::Role::Button,
            true,
            format!("{} {name}", if is_open { "Close" } else { "Open" }),
        )
    });
    egui::collapsing_header::paint_default_icon(ui, f32::from(is_open), &response);
    response.clicked()
}

/// Takes an item out of a set, or puts it in if it was not there.
fn toggle<T: std::hash::Hash + Eq + Clone>(set: &mut std::collections::HashSet<T>, item: &T) {
    if !set.remove(item) {
        set.insert(item.clone());
    }
}

fn colour_of(ui: &Ui, kind: MarkerKind) -> Color32 {
    match kind {
        MarkerKind::Event => ui.visuals().text_color(),
        MarkerKind::Jump => ui.visuals().hyperlink_color,
        MarkerKind::Mark => ui.visuals().warn_fg_color,
    }
}
