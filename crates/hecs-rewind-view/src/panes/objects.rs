//! The tree of objects, with its search.

use std::collections::HashSet;

use egui::Ui;
use hecs_rewind_format::Path;
use hecs_rewind_format::review::Subject;

use super::{branch, list, ready, toggle};
use crate::cursor::{Cursor, Tab};
use crate::jobs::index::Index;
use crate::jobs::tree::ListObjects;
use crate::text;
use crate::worker::{Names, Worker};

pub struct Objects {
    worker: Worker<ListObjects>,
    search: String,
    closed: HashSet<Path>,
}

fn choose(cursor: &mut Cursor, subject: Subject) {
    // The field stays, as it is often wanted on the next object too.
    cursor.subject = subject;
    if cursor.tab == Tab::Objects {
        cursor.tab = Tab::Values;
    }
}

impl Objects {
    pub fn new(names: &Names) -> Self {
        Self {
            worker: Worker::new(names),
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
            place: index.place(cursor.at),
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
            let name = text::short(Path::from_parts(
                None,
                line.path.label().clone(),
                line.path.number(),
            ));
            if branch(
                ui,
                line.depth,
                line.has_children.then(|| !self.closed.contains(&line.path)),
                &name,
            ) {
                toggle(&mut self.closed, &line.path);
            }
            match &line.subject {
                Some(subject)
                    if ui
                        .selectable_label(*subject == cursor.subject, &name)
                        .clicked() =>
                {
                    choose(cursor, subject.clone())
                }
                Some(_) => _ = ui.weak(&line.hint),
                None => _ = ui.add_enabled(false, egui::Button::selectable(false, name)),
            }
        });
    }
}
