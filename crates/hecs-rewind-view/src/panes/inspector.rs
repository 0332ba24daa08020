//! The selected object's values, and the searches that start from them.

use std::collections::HashSet;

use egui::{Button, RichText, Ui};
use hecs_rewind_format::review::{Direction, Subject};

use super::{list, ready, toggle, tree_indent};
use crate::cursor::{Cursor, Tab};
use crate::jobs::index::Index;
use crate::jobs::search::{Goal, Search};
use crate::jobs::values::{Inspect, ValueLine};
use crate::text;
use crate::worker::{FilePaths, Worker};

/// The pane that shows the selected object's values.
pub struct Inspector {
    worker: Worker<Inspect>,
    /// The fields that the user has opened or closed, against how they start.
    toggled: HashSet<String>,
    /// The objects that references were followed from.
    came_from: Vec<Subject>,
    search_worker: Worker<Search>,
    /// The search that is running.
    search: Option<Search>,
    /// Why the last search led nowhere.
    failure: Option<FailedSearch>,
}

/// A message that is shown until the cursor moves.
struct FailedSearch {
    message: String,
    /// Where the cursor was when the search ended.
    at: usize,
}

impl Inspector {
    pub fn new(paths: &FilePaths) -> Self {
        Self {
            worker: Worker::new(paths),
            toggled: HashSet::new(),
            came_from: Vec::new(),
            search_worker: Worker::new(paths),
            search: None,
            failure: None,
        }
    }

    pub fn stop_searching(&mut self) {
        self.search = None;
        self.search_worker.cancel();
    }

    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        ui.horizontal(|ui| {
            if !self.came_from.is_empty() && ui.button("Return").clicked() {
                cursor.select(self.came_from.pop().unwrap_or_default(), None);
            }
            ui.add(
                egui::Label::new(RichText::new(text::short(&cursor.subject)).strong()).truncate(),
            );
        });
        ui.horizontal_wrapped(|ui| self.show_search_buttons(ui, cursor));
        self.poll_search(ui, cursor);

        let job = Inspect {
            frame: index.key(cursor.at.min(index.last())),
            subject: cursor.subject.clone(),
            toggled: self.toggled.clone(),
            selected: cursor.field.clone(),
        };
        let answer = self.worker.ask(job, ui);
        let Some(inspection) = ready(ui, answer) else {
            return;
        };
        // From now on the cursor means this very object, and not a later one that gets its id.
        cursor.subject = inspection.subject.clone();
        let selected = inspection
            .lines
            .iter()
            .find(|line| Some(&line.field) == cursor.field.as_ref());
        ui.horizontal_wrapped(|ui| {
            show_number_buttons(ui, selected.filter(|line| line.is_number), cursor)
        });
        // The notes keep their one line when there are none, so that the values do not jump during play.
        ui.add(egui::Label::new(RichText::new(inspection.notes.join(" ")).weak()).truncate());
        ui.separator();
        list(ui, &inspection.lines, |ui, line| {
            if tree_indent(ui, line.depth, line.is_open, &text::name(&line.field)) {
                toggle(&mut self.toggled, &line.field);
                cursor.field = Some(line.field.clone());
            }
            if let Some(target) = show_line(ui, line, cursor) {
                self.came_from.push(cursor.subject.clone());
                cursor.select(target, None);
            }
        });
    }

    fn show_search_buttons(&mut self, ui: &mut Ui, cursor: &Cursor) {
        let change = |direction| Goal::Change(cursor.field.clone(), direction);
        // The resources are neither born nor die.
        let is_object = cursor.subject.path.is_some();
        for (label, goal, is_enabled) in [
            ("Birth", Goal::Birth, is_object),
            ("Previous change", change(Direction::Earlier), true),
            ("Next change", change(Direction::Later), true),
            ("Death", Goal::Death, is_object),
        ] {
            if ui.add_enabled(is_enabled, Button::new(label)).clicked() {
                self.search = Some(Search {
                    from: cursor.at,
                    subject: cursor.subject.clone(),
                    goal,
                });
                self.failure = None;
            }
        }
    }

    /// Moves the cursor once the running search has an answer, or shows why it has none.
    fn poll_search(&mut self, ui: &mut Ui, cursor: &mut Cursor) {
        if let Some(search) = self.search.clone() {
            match self.search_worker.ask(search.clone(), ui).cloned() {
                None => {
                    let is_stopped = ui.button("Searching… stop").clicked();
                    if !is_stopped {
                        return;
                    }
                }
                Some(Ok(Some(at))) => cursor.go_to(at),
                Some(Ok(None)) => {
                    self.failure = Some(FailedSearch {
                        message: why_not_found(&search.goal),
                        at: cursor.at,
                    })
                }
                Some(Err(message)) => {
                    self.failure = Some(FailedSearch {
                        message,
                        at: cursor.at,
                    })
                }
            }
            self.stop_searching();
            // The panes that were drawn before this one still show the old position.
            ui.ctx().request_repaint();
        }
        self.failure.take_if(|failure| failure.at != cursor.at);
        if let Some(failure) = &self.failure {
            ui.colored_label(ui.visuals().warn_fg_color, &failure.message);
        }
    }
}

fn why_not_found(goal: &Goal) -> String {
    match goal {
        Goal::Change(field, direction) => {
            let when = if *direction == Direction::Earlier {
                "earlier"
            } else {
                "later"
            };
            format!(
                "{} has no {when} change.",
                field.as_deref().map_or("It".to_owned(), text::name)
            )
        }
        Goal::Birth => "It is there from the start of the file.".to_owned(),
        Goal::Death => "It lives to the end of the file.".to_owned(),
    }
}

/// Draws the buttons that plot or map the selected line. They are disabled unless that is a number.
fn show_number_buttons(ui: &mut Ui, number: Option<&ValueLine>, cursor: &mut Cursor) {
    let mut chosen = |label| {
        let button = ui
            .add_enabled(number.is_some(), Button::new(label))
            .on_disabled_hover_text("Select a number below");
        number
            .filter(|_| button.clicked())
            .map(|line| line.field.clone())
    };
    if let Some(field) = chosen("Plot it") {
        cursor.plotted = Some((cursor.subject.clone(), field));
        cursor.tab = Tab::Plot;
    }
    for (axis, label) in ["Use as x", "Use as y"].into_iter().enumerate() {
        if let Some(field) = chosen(label) {
            cursor.axes[axis] = Some(field);
            // The map has nothing to show until both axes are chosen.
            if cursor.axes.iter().all(Option::is_some) {
                cursor.tab = Tab::Map;
            }
        }
    }
}

/// Draws a field's label and value. Returns the target of a reference that was clicked.
fn show_line(ui: &mut Ui, line: &ValueLine, cursor: &mut Cursor) -> Option<Subject> {
    let changed_colour = ui.visuals().warn_fg_color;
    let other_file_colour = ui.visuals().error_fg_color;
    let marked = |text: &str| match line.before {
        Some(_) => RichText::new(text).color(changed_colour),
        None => RichText::new(text),
    };
    let is_selected = cursor.field.as_ref() == Some(&line.field);
    if ui
        .selectable_label(is_selected, marked(&line.label))
        .clicked()
    {
        // A second click clears the selection, and the searches then look at the whole object.
        cursor.field = (!is_selected).then(|| line.field.clone());
    }
    // Its value is shown by the lines below it.
    if line.is_open == Some(true) {
        return None;
    }
    let is_followed = match line.target {
        Some(_) => ui.link(&line.value).clicked(),
        None => ui.label(marked(&line.value).monospace()).clicked(),
    };
    if let Some(before) = &line.before {
        ui.weak(format!("was {before}"));
    }
    if let Some(beside) = &line.beside {
        ui.colored_label(other_file_colour, format!("other file: {beside}"));
    }
    line.target
        .clone()
        .filter(|_| is_followed)
        .map(Subject::from)
}
