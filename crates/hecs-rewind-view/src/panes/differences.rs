//! The fields in which two files first differ, side by side.

use egui::Ui;
use hecs_rewind_format::review::Difference;

use super::{list, ready};
use crate::cursor::Cursor;
use crate::jobs::compare::{Compare, MOST_DIFFERENCES};
use crate::jobs::index::Index;
use crate::text;
use crate::worker::{Names, Worker};

pub struct Differences {
    worker: Worker<Compare>,
    question: Compare,
    has_gone_there: bool,
}

fn go_to(cursor: &mut Cursor, at: usize, difference: &Difference) {
    cursor.go_to(at);
    cursor.select(
        difference.subject.clone(),
        Some(difference.field.clone()).filter(|it| !it.is_empty()),
    );
}

impl Differences {
    pub fn new(names: &Names) -> Self {
        Self {
            worker: Worker::new(names),
            question: Compare(None),
            has_gone_there: false,
        }
    }

    /// Moves the cursor once, when the difference has been found.
    pub fn go_to_the_first(&mut self, ui: &Ui, index: &Index, cursor: &mut Cursor) {
        self.question = Compare(Some(index.place(index.last())));
        if let Some(Ok(found)) = self.worker.ask(self.question.clone(), ui)
            && let Some([at, _]) = found.at
            && !std::mem::replace(&mut self.has_gone_there, true)
        {
            go_to(cursor, at, &found.differences[0]);
        }
    }

    pub fn show(&mut self, ui: &mut Ui, names: &Names, cursor: &mut Cursor) {
        let answer = self.worker.ask(self.question.clone(), ui);
        let Some(found) = ready(ui, answer) else {
            return;
        };
        ui.label(match (found.at, found.equal_frames) {
            (None, 0) => "The files have no frame in common.".to_owned(),
            (None, equal) => format!("The {equal} frames that both files have are equal."),
            (Some([at, _]), 0) => {
                format!("The files differ at {at}, in the first frame that both have.")
            }
            (Some([at, _]), equal) => {
                format!("The files first differ at {at}, after {equal} equal frames.")
            }
        });
        let Some([at, _]) = found.at else { return };
        if found.differences.len() == MOST_DIFFERENCES {
            ui.weak(format!("These are the first {MOST_DIFFERENCES} fields."));
        }
        let [ours, theirs] = [Some(&names.0), names.1.as_ref()].map(|file| {
            text::name(
                &file
                    .and_then(|it| it.file_name())
                    .unwrap_or_default()
                    .to_string_lossy(),
            )
        });
        ui.strong(format!("{ours} | {theirs}"));
        list(ui, &found.differences, |ui, it| {
            let is_selected = cursor.subject == it.subject
                && cursor.field.as_deref().unwrap_or_default() == it.field;
            if ui
                .selectable_label(
                    is_selected,
                    format!("{} {}", text::short(&it.subject), text::name(&it.field)),
                )
                .clicked()
            {
                go_to(cursor, at, it);
            }
            let [ours, theirs] = it
                .values
                .each_ref()
                .map(|value| value.as_ref().map_or("nothing".to_owned(), text::short));
            ui.monospace(format!("{ours} | {theirs}"));
        });
    }
}
