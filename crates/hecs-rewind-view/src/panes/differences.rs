//! The fields in which two files first differ, side by side.

use egui::Ui;
use hecs_rewind_format::review::Difference;

use super::{list, ready};
use crate::cursor::Cursor;
use crate::jobs::compare::{Compare, MOST_DIFFERENCES};
use crate::jobs::index::Index;
use crate::text;
use crate::worker::{FilePaths, Worker};

/// The pane that a panel with two files has.
pub struct Differences {
    worker: Worker<Compare>,
    /// Renewed by `go_to_the_first`, which the panel calls before `show`.
    job: Compare,
    has_moved_cursor: bool,
}

/// Goes to a frame, and selects the object and field of a difference.
fn go_to(cursor: &mut Cursor, at: usize, difference: &Difference) {
    cursor.go_to(at);
    cursor.select(
        difference.subject.clone(),
        Some(difference.field.clone()).filter(|field| !field.is_empty()),
    );
}

impl Differences {
    pub fn new(paths: &FilePaths) -> Self {
        Self {
            worker: Worker::new(paths),
            job: Compare(None),
            has_moved_cursor: false,
        }
    }

    /// Moves the cursor once, when the difference has been found.
    pub fn go_to_the_first(&mut self, ui: &Ui, index: &Index, cursor: &mut Cursor) {
        self.job = Compare(Some(index.key(index.last())));
        if let Some(Ok(found)) = self.worker.ask(self.job.clone(), ui)
            && let Some([at, _]) = found.at
            && !self.has_moved_cursor
        {
            self.has_moved_cursor = true;
            go_to(cursor, at, &found.differences[0]);
        }
    }

    pub fn show(&mut self, ui: &mut Ui, paths: &FilePaths, cursor: &mut Cursor) {
        let answer = self.worker.ask(self.job.clone(), ui);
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
        let [ours, theirs] = [Some(&paths.shown), paths.other.as_ref()].map(|path| {
            let name = path.and_then(|path| path.file_name()).unwrap_or_default();
            text::name(&name.to_string_lossy())
        });
        ui.strong(format!("{ours} | {theirs}"));
        list(ui, &found.differences, |ui, difference| {
            let is_selected = cursor.subject == difference.subject
                && cursor.field.as_deref().unwrap_or_default() == difference.field;
            let label = format!(
                "{} {}",
                text::short(&difference.subject),
                text::name(&difference.field)
            );
            if ui.selectable_label(is_selected, label).clicked() {
                go_to(cursor, at, difference);
            }
            let [ours, theirs] = difference
                .values
                .each_ref()
                .map(|value| value.as_ref().map_or("nothing".to_owned(), text::short));
            ui.monospace(format!("{ours} | {theirs}"));
        });
    }
}
