//! The tree of objects, with its search.

use std::collections::HashSet;

use egui::Ui;
use hecs_rewind_format::Path;
use hecs_rewind_format::review::Subject;

use super::{list, ready, toggle, tree_indent};
use crate::cursor::{Cursor, Tab};
use crate::jobs::index::Index;
use crate::jobs::tree::ListObjects;
use crate::text;
use crate::worker::{FilePaths, Worker};

/// The pane in which an object is selected.
pub struct Objects {
    worker: Worker<ListObjects>,
    search: String,
    /// The paths whose children the user has hidden.
    closed: HashSet<Path>,
}

/// Selects an object. A narrow panel, which shows one pane at a time, turns to its values.
fn choose(cursor: &mut Cursor, subject: Subject) {
    // The field stays, as it is often wanted on the next object too.
    cursor.subject = subject;
    if cursor.tab == Tab::Objects {
        cursor.tab = Tab::Values;
    }
}

impl Objects {
    pub fn new(paths: &FilePaths) -> Self {
        Self {
            worker: Worker::new(paths),
            search: String::new(),
            closed: HashSet::new(),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        let label = ui.weak("Find a path, prefab or component");
        ui.add(
            egui::TextEdit::singleline(&mut self.search).desired_width(ui.available_width() - 8.0),
        )
        .labelled_by(label.id);
        if ui
            .selectable_label(cursor.subject.path.is_none(), "Resources")
            .clicked()
        {
            choose(cursor, Subject::default());
        }
        let job = ListObjects {
            frame: index.key(cursor.at),
            search: self.search.clone(),
            closed: self.closed.clone(),
        };
        let answer = self.worker.ask(job, ui);
        let Some(lines) = ready(ui, answer) else {
            return;
        };
        if lines.is_empty() {
            ui.weak("No such object is in this frame.");
        }
        list(ui, lines, |ui, line| {
            // The indent shows the parents, so only the path's last segment is printed.
            let name = text::short(Path::from_parts(
                None,
                line.path.label().clone(),
                line.path.number(),
            ));
            let is_open = line.has_children.then(|| !self.closed.contains(&line.path));
            if tree_indent(ui, line.depth, is_open, &name) {
                toggle(&mut self.closed, &line.path);
            }
            let Some(subject) = &line.subject else {
                // The path only leads to other objects, so there is nothing to select.
                ui.add_enabled(false, egui::Button::selectable(false, name));
                return;
            };
            if ui
                .selectable_label(*subject == cursor.subject, &name)
                .clicked()
            {
                choose(cursor, subject.clone());
            } else {
                ui.weak(&line.hint);
            }
        });
    }
}
