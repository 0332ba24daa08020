//! The selected object's values, and the searches that start from them.

use std::collections::HashSet;

use egui::{Button, RichText, Ui};
use hecs_rewind_format::review::{Direction, Subject};

use super::{branch, list, ready, toggle};
use crate::cursor::{Cursor, Tab};
use crate::jobs::index::Index;
use crate::jobs::search::{Goal, Search};
use crate::jobs::values::{Inspect, Line};
use crate::text;
use crate::worker::{Names, Worker};

pub struct Inspector {
    worker: Worker<Inspect>,
    toggled: HashSet<String>,
    /// The objects that references were followed from.
    came_from: Vec<Subject>,
    searcher: Worker<Search>,
    search: Option<Search>,
    /// Why the last search led nowhere, and the position that it started from.
    failure: Option<(String, usize)>,
}

impl Inspector {
    pub fn new(names: &Names) -> Self {
        Self {
            worker: Worker::new(names),
            toggled: HashSet::new(),
            came_from: Vec::new(),
            searcher: Worker::new(names),
            search: None,
            failure: None,
        }
    }

    pub fn stop_searching(&mut self) {
        self.search = None;
        self.searcher.cancel();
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
        ui.horizontal_wrapped(|ui| self.show_searches(ui, cursor));
        self.follow_search(ui, cursor);

        let job = Inspect {
            place: index.place(cursor.at.min(index.last())),
            subject: cursor.subject.clone(),
            toggled: self.toggled.clone(),
            selected: cursor.field.clone(),
        };
        let answer = self.worker.ask(job, ui);
        let Some(inspection) = ready(ui, answer) else {
            return;
        };
        cursor.subject = inspection.subject.clone();
        let selected = inspection
            .lines
            .iter()
            .find(|it| Some(&it.field) == cursor.field.as_ref());
        ui.horizontal_wrapped(|ui| show_uses(ui, selected.filter(|it| it.is_number), cursor));
        // The notes keep their one line when there are none, so that the values do not jump during play.
        ui.add(egui::Label::new(RichText::new(inspection.notes.join(" ")).weak()).truncate());
        ui.separator();
        list(ui, &inspection.lines, |ui, line| {
            if branch(ui, line.depth, line.is_open, &text::name(&line.field)) {
                toggle(&mut self.toggled, &line.field);
                cursor.field = Some(line.field.clone());
            }
            if let Some(target) = show_line(ui, line, cursor) {
                self.came_from.push(cursor.subject.clone());
                cursor.select(target, None);
            }
        });
    }

    fn show_searches(&mut self, ui: &mut Ui, cursor: &Cursor) {
        let (change, is_object) = (
            |direction| Goal::Change(cursor.field.clone(), direction),
            cursor.subject.path.is_some(),
        );
        for (label, goal, is_enabled) in [
            ("Birth", Goal::Birth, is_object),
            ("Previous change", change(Direction::Earlier), true),
            ("Next change", change(Direction::Later), true),
            ("Death", Goal::Death, is_object),
        ] {
            if ui.add_enabled(is_enabled, Button::new(label)).clicked() {
                (self.search, self.failure) = (
                    Some(Search {
                        from: cursor.at,
                        subject: cursor.subject.clone(),
                        goal,
                    }),
                    None,
                );
            }
        }
    }

    fn follow_search(&mut self, ui: &mut Ui, cursor: &mut Cursor) {
        if let Some(search) = self.search.clone() {
            match self.searcher.ask(search.clone(), ui).cloned() {
                None if !ui.button("Searching… stop").clicked() => return,
                None => {}
                Some(Ok(Some(at))) => cursor.go_to(at),
                Some(Ok(None)) => self.failure = Some((why_not_found(&search.goal), cursor.at)),
                Some(Err(message)) => self.failure = Some((message, cursor.at)),
            }
            self.stop_searching();
            ui.ctx().request_repaint();
        }
        self.failure.take_if(|(_, at)| *at != cursor.at);
        if let Some((message, _)) = &self.failure {
            ui.colored_label(ui.visuals().warn_fg_color, message);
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

/// What can be done with the selected line, if it is a number.
fn show_uses(ui: &mut Ui, number: Option<&Line>, cursor: &mut Cursor) {
    let mut chosen = |label| {
        ui.add_enabled(number.is_some(), Button::new(label))
            .on_disabled_hover_text("Select a number below")
            .clicked()
            .then(|| number.map(|it| it.field.clone()))
            .flatten()
    };
    if let Some(field) = chosen("Plot it") {
        (cursor.plotted, cursor.tab) = (Some((cursor.subject.clone(), field)), Tab::Plot);
    }
    for (axis, label) in ["Use as x", "Use as y"].into_iter().enumerate() {
        if let Some(field) = chosen(label) {
            cursor.axes[axis] = Some(field);
            if cursor.axes.iter().all(Option::is_some) {
                cursor.tab = Tab::Map;
            }
        }
    }
}

/// Returns the target of a reference that was clicked.
fn show_line(ui: &mut Ui, line: &Line, cursor: &mut Cursor) -> Option<Subject> {
    let (changed, differs) = (ui.visuals().warn_fg_color, ui.visuals().error_fg_color);
    let marked = |text: &str| match line.before {
        Some(_) => RichText::new(text).color(changed),
        None => RichText::new(text),
    };
    let is_selected = cursor.field.as_ref() == Some(&line.field);
    if ui
        .selectable_label(is_selected, marked(&line.label))
        .clicked()
    {
        cursor.field = (!is_selected).then(|| line.field.clone());
    }
    if line.is_open == Some(true) {
        return None;
    }
    let is_followed = match line.target {
        Some(_) => ui.link(&line.value).clicked(),
        None => ui.label(marked(&line.value).monospace()).clicked(),
    };
    line.before
        .iter()
        .for_each(|it| _ = ui.weak(format!("was {it}")));
    line.beside
        .iter()
        .for_each(|it| _ = ui.colored_label(differs, format!("other file: {it}")));
    line.target
        .clone()
        .filter(|_| is_followed)
        .map(Subject::from)
}
