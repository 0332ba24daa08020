//! The `verify` command: whether files are whole. Exports and repairs use its checks too.
//!
//! It uses `save`, `frames` and `input`, and reads the files that it is given.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use hecs_rewind_format::{Escaped, Limits};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::frames::Frames;
use crate::input::is_recording;
use crate::save::{ColumnReader, File, Part, Save};

/// Whether one file is whole, and if not, why.
#[derive(Serialize)]
struct Verdict {
    file: String,
    whole: bool,
    cause: Option<String>,
}

/// What `verify` prints: a verdict for each file.
#[derive(Serialize)]
pub struct Verdicts(Vec<Verdict>);

impl Verdicts {
    pub fn are_whole(&self) -> bool {
        self.0.iter().all(|verdict| verdict.whole)
    }
}

/// Reads every value of a save whose checksums and index have passed.
pub fn values(save: &Save<'_>) -> Result<()> {
    save.details()?;
    save.parts()
        .flat_map(Part::columns)
        .try_for_each(ColumnReader::check)
}

/// Rebuilds each frame of a replay, and checks it as a save.
fn replay_frames(save: &Save<'_>) -> Result<()> {
    let Some(mut replay) = save.replay()? else {
        return Ok(());
    };
    for frame in 0..replay.frames() {
        let (archive, _) = replay
            .frame(frame)
            .map_err(|error| Failure::new(save.name, error))?;
        // Posing as a part puts the frame's number into any error.
        let title = format!("frame {frame}");
        let part = Part {
            title: Some(&title),
            archive: &archive,
            ..save.top_part()
        };
        part.columns().try_for_each(ColumnReader::check)?;
    }
    Ok(())
}

/// Checks all of a save, a run or a replay.
pub fn whole(file: &File) -> Result<()> {
    let save = file.open()?;
    values(&save)?;
    replay_frames(&save)
}

/// Rebuilds each frame of a recording, and checks the last of each group as a save.
fn recording(path: &Path, limits: &Limits) -> Result<()> {
    let mut frames = Frames::open(path, limits)?;
    let count = frames.count();
    for at in 0..count {
        frames.read(at, |_| Ok(()))?;
        if frames.is_last_of_group(at) {
            let bytes = frames.save(at, limits)?;
            whole(&File::new(path.display().to_string(), bytes, limits)?)?;
        }
    }
    let unread = frames.unread_bytes();
    if unread > 0 {
        return Err(frames.failure(format_args!(
            "{count} frames are whole, and the {unread} bytes after them are cut short or damaged"
        )));
    }
    Ok(())
}

/// Checks each file, and goes on after one that is damaged.
pub fn all(files: &[PathBuf], limits: &Limits) -> Verdicts {
    let verdicts = files.iter().map(|path| {
        let checked = if is_recording(path) {
            recording(path, limits)
        } else {
            File::read(path, limits).and_then(|file| whole(&file))
        };
        let cause = checked.err().map(|failure| failure.cause);
        Verdict {
            file: path.display().to_string(),
            whole: cause.is_none(),
            cause,
        }
    });
    Verdicts(verdicts.collect())
}

impl Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for verdict in &self.0 {
            let cause = verdict.cause.as_deref().unwrap_or("whole");
            writeln!(f, "{}: {}", Escaped(&verdict.file), Escaped(cause))?;
        }
        Ok(())
    }
}
