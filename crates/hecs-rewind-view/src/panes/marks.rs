//! The marks, events, seeks and loads as a list.

use egui::{RichText, Ui};

use super::{colour_of, list};
use crate::cursor::Cursor;
use crate::jobs::index::{Index, Kind};
use crate::text;

#[derive(Default)]
pub struct Marks {
    hides_events: bool,
}

impl Marks {
    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        ui.checkbox(&mut self.hides_events, "Hide events");
        let signs: Vec<_> = index
            .signs
            .iter()
            .filter(|it| !self.hides_events || it.kind != Kind::Event)
            .collect();
        list(ui, &signs, |ui, sign| {
            let colour = if sign.at == cursor.at {
                ui.visuals().strong_text_color()
            } else {
                colour_of(ui, sign.kind)
            };
            let line =
                RichText::new(format!("{}: {}", sign.at, text::name(&sign.text))).color(colour);
            if ui.selectable_label(sign.at == cursor.at, line).clicked() {
                cursor.go_to(sign.at);
            }
        });
    }
}
