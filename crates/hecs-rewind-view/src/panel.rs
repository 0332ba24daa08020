//! The whole debugger: it keeps up with the file, and lays out the panes.
//!
//! It uses `panes`, `jobs`, `worker` and `cursor`. Its only I/O is to create a live panel's recording.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use egui::Ui;
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::{BoxError, Timeline};

use crate::cursor::{Cursor, Tab};
use crate::jobs::index::{Index, ReadIndex};
use crate::panes::{self, differences, inspector, map, marks, objects, plot, sizes, transport};
use crate::worker::{FilePaths, Worker};

/// How often the file is looked at for new frames.
const POLL_TIME: Duration = Duration::from_millis(250);

/// The size cap of a live panel's recording.
const LIVE_BYTES: u64 = 256 << 20;

/// A narrower panel shows one pane at a time.
const WIDTH_FOR_THREE_PANES: f32 = 820.0;

/// The debugger, as a part of any egui interface. See the [crate](crate) for an example.
pub struct Panel {
    paths: FilePaths,
    index_worker: Worker<ReadIndex>,
    /// The latest index that had a frame.
    index: Arc<Index>,
    cursor: Cursor,
    transport: transport::Transport,
    objects: objects::Objects,
    inspector: inspector::Inspector,
    marks: marks::Marks,
    plot: plot::Plot,
    map: map::Map,
    sizes: sizes::Sizes,
    differences: differences::Differences,
    /// A live panel's recorder, and the folder of its file. The folder is removed after the recorder is dropped.
    live: Option<(FlightRecorder, tempfile::TempDir)>,
}

impl Panel {
    /// Shows a recording, a replay or a save, and follows it if it grows. The panel itself tells if the file cannot be read.
    pub fn open(file: impl AsRef<Path>) -> Self {
        Self::new(FilePaths {
            shown: file.as_ref().to_owned(),
            other: None,
        })
    }

    /// Shows two files side by side, and goes to their first difference.
    pub fn compare(file: impl AsRef<Path>, other: impl AsRef<Path>) -> Self {
        let mut panel = Self::new(FilePaths {
            shown: file.as_ref().to_owned(),
            other: Some(other.as_ref().to_owned()),
        });
        panel.cursor.tab = Tab::Differences;
        panel
    }

    /// Shows a timeline's frames from now on, within a second of their being played. It never changes the game.
    ///
    /// They go through a temporary recording of at most 256 MiB. A game that has a recording can [`open`](Self::open) that.
    ///
    /// # Errors
    /// If the temporary file cannot be written.
    pub fn live(timeline: &mut Timeline) -> Result<Self, BoxError> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("live.recording");
        let recorder = FlightRecorder::options()
            .keep_newest(LIVE_BYTES)
            .create(&file)?;
        timeline.stream_to(&recorder);
        Ok(Self {
            live: Some((recorder, folder)),
            ..Self::open(file)
        })
    }

    /// The recorder of a [`live`](Self::live) panel. Use it for marks and errors, for a new timeline, and to [stop
    /// streaming](Timeline::stop_streaming) before the panel is dropped.
    pub fn recorder(&self) -> Option<&FlightRecorder> {
        self.live.as_ref().map(|(recorder, _)| recorder)
    }

    fn new(paths: FilePaths) -> Self {
        Self {
            index_worker: Worker::new(&paths),
            index: Arc::default(),
            cursor: Cursor::default(),
            transport: transport::Transport::default(),
            objects: objects::Objects::new(&paths),
            inspector: inspector::Inspector::new(&paths),
            marks: marks::Marks::default(),
            plot: plot::Plot::new(&paths),
            map: map::Map::new(&paths),
            sizes: sizes::Sizes::new(&paths),
            differences: differences::Differences::new(&paths),
            live: None,
            paths,
        }
    }

    /// Draws it into all the room that is left. It never waits for the file.
    pub fn show(&mut self, ui: &mut Ui) {
        ui.style_mut().interaction.selectable_labels = false;
        // The number changes once in each `POLL_TIME`, which makes the job a new one.
        let poll = ReadIndex((ui.input(|it| it.time) / POLL_TIME.as_secs_f64()) as u64);
        // egui draws only on input, and the file must be polled without any.
        ui.ctx().request_repaint_after(POLL_TIME);
        match self.index_worker.ask(poll, ui) {
            Some(Ok(index)) if !index.moments.is_empty() => {
                // The answer borrows the worker, and the calls below need all of `self`.
                let index = index.clone();
                self.set_index(index);
                self.show_panes(ui);
            }
            other => {
                egui::CentralPanel::default_margins().show(ui, |ui| {
                    if panes::ready(ui, other).is_some() {
                        ui.label("The file has no whole frame yet.");
                    }
                });
            }
        }
    }

    /// Takes a newer index, and keeps the cursor in step if the file was capped or replaced.
    fn set_index(&mut self, index: Arc<Index>) {
        if index.reopenings != self.index.reopenings {
            // Positions now mean other frames. The cursor stays with its frame, if that is still there.
            let shift = index.dropped.saturating_sub(self.index.dropped);
            self.cursor.at = self.cursor.at.saturating_sub(shift as usize);
            self.inspector.stop_searching();
        }
        self.index = index;
    }

    /// Lays out the panes. The index must have a frame.
    fn show_panes(&mut self, ui: &mut Ui) {
        let id = ui.scope_id();
        // This runs whichever tab is open, so that the cursor goes to the first difference once that is found.
        if self.paths.other.is_some() {
            self.differences
                .go_to_the_first(ui, &self.index, &mut self.cursor);
        }
        egui::Panel::top(id.with("transport")).show(ui, |ui| {
            self.transport.show(ui, &self.index, &mut self.cursor)
        });
        let mut tabs = vec![Tab::Marks, Tab::Plot, Tab::Map, Tab::Sizes];
        if self.paths.other.is_some() {
            tabs.push(Tab::Differences);
        }
        let width = ui.available_width();
        if width < WIDTH_FOR_THREE_PANES {
            tabs.splice(..0, [Tab::Objects, Tab::Values]);
        } else {
            egui::Panel::left(id.with("objects"))
                .resizable(true)
                .default_size(width * 0.2)
                .show(ui, |ui| self.show_tab(ui, Tab::Objects));
            egui::Panel::left(id.with("values"))
                .resizable(true)
                .default_size(width * 0.34)
                .show(ui, |ui| self.show_tab(ui, Tab::Values));
        }
        // When the panel grows wide, the objects and the values stop being tabs.
        if !tabs.contains(&self.cursor.tab) {
            self.cursor.tab = Tab::Marks;
        }
        egui::CentralPanel::default_margins().show(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                for tab in tabs {
                    ui.selectable_value(&mut self.cursor.tab, tab, format!("{tab:?}"));
                }
            });
            ui.separator();
            self.show_tab(ui, self.cursor.tab);
        });
    }

    fn show_tab(&mut self, ui: &mut Ui, tab: Tab) {
        // Otherwise a pane would shrink while it waits for its first answer, and stay so.
        ui.set_min_width(ui.available_width());
        let index = &self.index;
        let cursor = &mut self.cursor;
        cursor.at = cursor.at.min(index.last());
        ui.push_id(tab as u8, |ui| match tab {
            Tab::Objects => self.objects.show(ui, index, cursor),
            Tab::Values => self.inspector.show(ui, index, cursor),
            Tab::Marks => self.marks.show(ui, index, cursor),
            Tab::Plot => self.plot.show(ui, index, cursor),
            Tab::Map => self.map.show(ui, index, cursor),
            Tab::Sizes => self.sizes.show(ui, index, cursor),
            Tab::Differences => self.differences.show(ui, &self.paths, cursor),
        });
    }
}

impl fmt::Debug for Panel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panel")
            .field("files", &self.paths)
            .field("at", &self.cursor.at)
            .finish_non_exhaustive()
    }
}
