//! The marks, events, seeks and loads as a list.

use egui::{RichText, Ui};

use super::{colour_of, list};
use crate::cursor::Cursor;
use crate::jobs::index::{Index, MarkerKind};
use crate::text;

/// The pane that lists the index's markers. It needs no worker, and a click goes to that frame.
#[derive(Default)]
pub struct Marks {
    hides_events: bool,
}

impl Marks {
    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        ui.checkbox(&mut self.hides_events, "Hide events");
        let markers: Vec<_> = index
            .markers
            .iter()
            .filter(|marker| !self.hides_events || marker.kind != MarkerKind::Event)
            .collect();
        list(ui, &markers, |ui, marker| {
            let colour = if marker.at == cursor.at {
                ui.visuals().strong_text_color()
            } else {
                colour_of(ui, marker.kind)
            };
            let line =
                RichText::new(format!("{}: {}", marker.at, text::name(&marker.text))).color(colour);
            if ui.selectable_label(marker.at == cursor.at, line).clicked() {
                cursor.go_to(marker.at);
            }
        });
    }
}
