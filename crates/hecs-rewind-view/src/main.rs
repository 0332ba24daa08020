//! `rewind-view` shows one [`Panel`] in a window. The panel does all the reading.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hecs_rewind_format::Escaped;
use hecs_rewind_view::Panel;

/// A time-travel debugger for any game's hecs-rewind recording, replay or save. It never changes a file.
#[derive(Parser)]
#[command(name = "rewind-view", version)]
struct Arguments {
    /// The file, which may still be growing
    file: PathBuf,
    /// A second file to show beside it, from their first difference on
    other: Option<PathBuf>,
}

/// Fills eframe's window with the panel.
struct Window(Panel);

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.0.show(ui);
    }
}

fn main() -> ExitCode {
    let Arguments { file, other } = Arguments::parse();
    let title = format!("{} - rewind-view", Escaped(&file.to_string_lossy()));
    let panel = other.map_or_else(|| Panel::open(&file), |other| Panel::compare(&file, other));
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size([1200.0, 720.0])
        .with_min_inner_size([400.0, 320.0]);
    let options = eframe::NativeOptions {
        viewport,
        ..Default::default()
    };
    match eframe::run_native(&title, options, Box::new(|_| Ok(Box::new(Window(panel))))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!(
                "rewind-view: no window could be opened, but `rewind-save frames FILE` needs none: {error}"
            );
            ExitCode::FAILURE
        }
    }
}
