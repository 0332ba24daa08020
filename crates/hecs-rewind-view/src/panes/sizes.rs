//! What each type takes in a save of the frame.

use egui::{Ui, vec2};

use super::{list, ready};
use crate::cursor::Cursor;
use crate::jobs::index::Index;
use crate::jobs::sizes::Measure;
use crate::text;
use crate::worker::{FilePaths, Worker};

/// The pane with a bar for each type's share of the frame.
pub struct Sizes(Worker<Measure>);

impl Sizes {
    pub fn new(paths: &FilePaths) -> Self {
        Self(Worker::new(paths))
    }

    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &Cursor) {
        let answer = self.0.ask(Measure(index.key(cursor.at)), ui);
        let Some(costs) = ready(ui, answer) else {
            return;
        };
        let total: usize = costs.iter().map(|it| it.bytes).sum();
        ui.label(format!(
            "This frame's values take {total} bytes before compression."
        ));
        list(ui, costs, |ui, cost| {
            // The whole bar is drawn as a background, and then this type's share over it.
            let (mut bar, _) = ui.allocate_exact_size(vec2(80.0, 10.0), egui::Sense::hover());
            ui.painter()
                .rect_filled(bar, 2.0, ui.visuals().extreme_bg_color);
            bar.set_width(bar.width() * cost.bytes as f32 / total.max(1) as f32);
            ui.painter()
                .rect_filled(bar, 2.0, ui.visuals().hyperlink_color);
            ui.label(format!("{}: {} B", text::name(&cost.name), cost.bytes));
            ui.weak(format!("count {}", cost.values));
        });
    }
}
