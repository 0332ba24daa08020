//! The `info` command: the header, and where a file's bytes go.
//!
//! It uses `save`, `object` and `json`, and does no I/O.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::{Duration, SystemTime};

use hecs_rewind_format::Escaped;
use hecs_rewind_format::values::Value;
use serde::Serialize;

use crate::failure::Result;
use crate::json;
use crate::object::State;
use crate::save::{Part, Save};

/// The last second that a date with four digits can name.
const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);

/// What `info` prints. The names and order of the fields are those of its JSON.
#[derive(Serialize)]
pub struct Info<'a> {
    bytes: usize,
    format_version: u32,
    game_version: &'a str,
    level: Option<&'a str>,
    slot: &'a str,
    saved_at: Option<String>,
    play_time_ms: u64,
    thumbnail_bytes: usize,
    #[serde(serialize_with = "json::optional")]
    details: Option<Value>,
    has_world: bool,
    objects: usize,
    destroyed: usize,
    /// The levels and travellers of a run.
    parts: Vec<&'a str>,
    replay_frames: Option<usize>,
    sections: Vec<SectionSize<'a>>,
    /// Summed over all parts, largest first.
    columns: Vec<ColumnSize<'a>>,
    kind: String,
    playthrough: &'a str,
    /// What it lacks, if it was salvaged from a damaged save.
    salvaged: Option<&'a [String]>,
}

/// The size of one section in the file, and unpacked.
#[derive(Serialize)]
struct SectionSize<'a> {
    name: &'a str,
    stored_bytes: usize,
    bytes: usize,
}

/// The size of all values of one type and version.
#[derive(Serialize)]
struct ColumnSize<'a> {
    role: &'static str,
    name: &'a str,
    version: u32,
    rows: usize,
    bytes: usize,
}

/// Sums each type's columns over all parts, and puts the largest first.
fn column_sizes<'a>(save: &'a Save<'_>) -> Vec<ColumnSize<'a>> {
    let mut sums = BTreeMap::new();
    for reader in save.parts().flat_map(Part::columns) {
        let entry = reader.column.entry;
        let role = entry.role.to_native().word();
        let name = reader.name();
        let version = entry.version.to_native();
        let sum = sums.entry((role, name, version)).or_insert(ColumnSize {
            role,
            name,
            version,
            rows: 0,
            bytes: 0,
        });
        sum.rows += entry.rows.to_native() as usize;
        sum.bytes += reader.column.section.bytes().len();
    }
    let mut sizes: Vec<_> = sums.into_values().collect();
    sizes.sort_by_key(|size| std::cmp::Reverse(size.bytes));
    sizes
}

pub fn of<'a>(save: &'a Save<'_>) -> Result<Info<'a>> {
    let header = &save.top.metadata;
    // `humantime` cannot print a later date, and a header can hold any number.
    let saved_at = SystemTime::UNIX_EPOCH + Duration::from_millis(header.saved_at).min(END_OF_9999);
    let sections = save
        .top
        .container()
        .sections()
        .zip(save.top.container().stored_lens());
    let sections = sections.map(|((name, section), stored_bytes)| SectionSize {
        name,
        stored_bytes,
        bytes: section.bytes().len(),
    });
    let (destroyed, objects): (Vec<_>, Vec<_>) = save
        .entries()
        .map(|entry| entry.state)
        .partition(|state| *state == State::Destroyed);
    Ok(Info {
        bytes: save.bytes,
        format_version: save.top.container().version(),
        game_version: &header.game_version,
        level: header.level.as_deref(),
        slot: &header.slot,
        // A save with no date has 0.
        saved_at: (header.saved_at > 0)
            .then(|| humantime::format_rfc3339_seconds(saved_at).to_string()),
        play_time_ms: header.play_time,
        thumbnail_bytes: header.thumbnail.len(),
        details: save.details()?,
        has_world: header.has_world,
        objects: objects.len(),
        destroyed: destroyed.len(),
        parts: save.parts().filter_map(|part| part.title).collect(),
        replay_frames: save.replay()?.map(|replay| replay.frames()),
        sections: sections.collect(),
        columns: column_sizes(save),
        kind: format!("{:?}", save.top.kind()).to_lowercase(),
        playthrough: &header.extras.playthrough,
        salvaged: header.extras.salvaged.as_deref(),
    })
}

impl Display for Info<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_header(f)?;
        self.write_sizes(f)
    }
}

impl Info<'_> {
    /// Writes a line for each fact that the save has.
    fn write_header(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let objects = format!("{}, and {} destroyed", self.objects, self.destroyed);
        let lines = [
            ("size", format!("{} bytes", self.bytes)),
            ("format version", self.format_version.to_string()),
            ("kind", self.kind.clone()),
            ("game version", self.game_version.to_owned()),
            ("level", self.level.unwrap_or_default().to_owned()),
            ("slot", self.slot.to_owned()),
            ("playthrough", self.playthrough.to_owned()),
            ("saved at", self.saved_at.clone().unwrap_or_default()),
            (
                "play time",
                humantime::format_duration(Duration::from_secs(self.play_time_ms / 1000))
                    .to_string(),
            ),
            ("thumbnail", format!("{} bytes", self.thumbnail_bytes)),
            (
                "details",
                self.details
                    .as_ref()
                    .map(Value::to_string)
                    .unwrap_or_default(),
            ),
            (
                "objects",
                if self.has_world {
                    objects
                } else {
                    "none: it holds no world".to_owned()
                },
            ),
            (
                "replay",
                self.replay_frames
                    .map(|frames| format!("{frames} frames"))
                    .unwrap_or_default(),
            ),
        ];
        for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(f, "{label:<16}{}", Escaped(text))?;
        }
        if let Some(lost) = self.salvaged {
            writeln!(f, "{:<16}from a damaged save", "salvaged")?;
            for loss in lost {
                writeln!(f, "{:<16}{}", "lost", Escaped(loss))?;
            }
        }
        for part in &self.parts {
            writeln!(f, "{:<16}{}", "holds", Escaped(part))?;
        }
        Ok(())
    }

    /// Writes the tables of sections and of columns.
    fn write_sizes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{:>12}{:>12}  section", "stored", "unpacked")?;
        for SectionSize {
            name,
            stored_bytes,
            bytes,
        } in &self.sections
        {
            writeln!(f, "{stored_bytes:>12}{bytes:>12}  {}", Escaped(name))?;
        }
        writeln!(f, "\n{:>12}{:>12}{:>9}  values", "bytes", "rows", "version")?;
        for ColumnSize {
            role,
            name,
            version,
            rows,
            bytes,
        } in &self.columns
        {
            writeln!(
                f,
                "{bytes:>12}{rows:>12}{version:>9}  {role} {}",
                Escaped(name)
            )?;
        }
        Ok(())
    }
}
