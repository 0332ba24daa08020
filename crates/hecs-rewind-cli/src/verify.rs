//! Whether files are whole.

use std::fmt::{self, Display};
use std::path::PathBuf;

use hecs_rewind_format::{Escaped, Limits};
use serde::Serialize;

use crate::frames::{self, Frames};
use crate::save::{Done, Failure, File, Part, Rows, Save};

#[derive(Serialize)]
struct Verdict {
    file: String,
    whole: bool,
    cause: Option<String>,
}

#[derive(Serialize)]
pub struct Verdicts(Vec<Verdict>);

impl Verdicts {
    pub fn are_whole(&self) -> bool {
        self.0.iter().all(|verdict| verdict.whole)
    }
}

/// Reads every value of a save whose checksums and index have passed.
pub fn values(save: &Save<'_>) -> Done<()> {
    save.details()?;
    save.parts()
        .flat_map(Part::columns)
        .try_for_each(Rows::check)
}

/// Rebuilds each frame of a replay, and checks it as a save.
fn frames(save: &Save<'_>) -> Done<()> {
    let Some(mut replay) = save.replay()? else {
        return Ok(());
    };
    (0..replay.frames()).try_for_each(|frame| {
        let (archive, _) = replay
            .frame(frame)
            .map_err(|error| Failure::new(save.name, error))?;
        let title = format!("frame {frame}");
        let part = Part {
            title: Some(&title),
            archive: &archive,
            ..save.top_part()
        };
        part.columns().try_for_each(Rows::check)
    })
}

pub fn whole(file: &File) -> Done<()> {
    let save = file.open()?;
    values(&save).and_then(|()| frames(&save))
}

pub fn all(files: &[PathBuf], limits: &Limits) -> Verdicts {
    let verdicts = files.iter().map(|path| {
        let checked = match frames::is_recording(path) {
            true => Frames::open(path, limits).and_then(|it| it.verify(limits)),
            false => File::read(path, limits).and_then(|file| whole(&file)),
        };
        let cause = checked.err().map(|it| it.cause);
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
        let line = |it: &Verdict| {
            writeln!(
                f,
                "{}: {}",
                Escaped(&it.file),
                Escaped(it.cause.as_deref().unwrap_or("whole"))
            )
        };
        self.0.iter().try_for_each(line)
    }
}
