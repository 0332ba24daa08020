//! Reads a level as a person typed it, and says where a mistake is.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use glam::Vec2;
use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::{Deserialize, Deserializer};

use crate::Level;

const LONGEST_SIDE: f32 = 200.0;
const LARGEST_FILE: u64 = 64 << 10;

/// A level file that cannot be used. It prints as the file, the line if it has one, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}", format!("{file}{place}: {cause}").replace(char::is_control, "\u{fffd}"))]
pub struct LevelError {
    file: String,
    place: String,
    cause: String,
}

/// Two numbers, and where they stood in the text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub at: Vec2,
    address: usize,
}

impl<'de> Deserialize<'de> for Point {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.trim();
        let wrong = |_| {
            serde::de::Error::custom(format!(
                "expected two numbers such as (3, 7.5), found {text}"
            ))
        };
        Ok(Self {
            at: text.into_rust::<(f32, f32)>().map_err(wrong)?.into(),
            address: text.get_ron().as_ptr().addr(),
        })
    }
}

fn line_after(start: &[u8]) -> String {
    format!(":{}", start.split(|byte| *byte == b'\n').count())
}

/// The place and cause of a syntax error. ron notices a missing comma or quote only at the next thing that it reads.
fn explain(text: &str, error: &ron::error::SpannedError) -> (String, String) {
    let ron::error::Position { line, col } = error.span.start;
    let code = (1..)
        .zip(text.lines())
        .take(line)
        .filter(|(_, it)| !it.trim().is_empty() && !it.trim().starts_with("//"));
    let code: Vec<(usize, &str)> = code.collect();
    let is_quote_open = |it: &str| {
        it.split("//")
            .next()
            .is_some_and(|it| it.replace(r#"\""#, "").matches('"').count() % 2 == 1)
    };
    if let Some((line, _)) = code
        .iter()
        .find(|(_, it)| is_quote_open(it))
        .filter(|it| it.0 < line)
    {
        return (format!(":{line}"), "a quote is not closed".to_owned());
    }
    match (&error.code, &code[..]) {
        (ron::Error::ExpectedComma, [.., (before, _), (_, last)])
            if last
                .chars()
                .take(col.saturating_sub(1))
                .all(char::is_whitespace) =>
        {
            (
                format!(":{before}"),
                "a comma is missing at the end of this line".to_owned(),
            )
        }
        (cause, _) => (format!(":{}", error.span.start), cause.to_string()),
    }
}

impl Level {
    /// Reads a UTF-8 level file of at most 64 KiB.
    ///
    /// # Errors
    /// If it cannot be read, is not a level, has no hero, or puts something outside the room.
    pub fn read(path: &Path) -> Result<Self, LevelError> {
        let (file, mut bytes) = (path.display().to_string(), Vec::new());
        let error = |place, cause| LevelError {
            file: file.clone(),
            place,
            cause,
        };
        let read =
            File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if read.map_err(|it| error(String::new(), it.to_string()))? as u64 > LARGEST_FILE {
            return Err(error(
                String::new(),
                format!("a level file may have at most {LARGEST_FILE} bytes"),
            ));
        }
        let text = str::from_utf8(&bytes).map_err(|it| {
            error(
                line_after(&bytes[..it.valid_up_to()]),
                "this is not UTF-8; save the file as UTF-8".into(),
            )
        })?;
        let level = Self::parse(&file, text.trim_start_matches('\u{feff}'))?;
        if level.players() == 0 {
            Err(error(String::new(), "the level has no hero".into()))
        } else {
            Ok(level)
        }
    }

    pub(crate) fn parse(file: &str, text: &str) -> Result<Self, LevelError> {
        let error = |place, cause| LevelError {
            file: file.to_owned(),
            place,
            cause,
        };
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        let level: Self = options.from_str(text).map_err(|it| {
            let (place, cause) = explain(text, &it);
            error(place, cause)
        })?;
        let line =
            |point: Point| line_after(&text.as_bytes()[..point.address - text.as_ptr().addr()]);
        let size = level.size();
        if !size
            .to_array()
            .iter()
            .all(|side| (1.0..=LONGEST_SIDE).contains(side))
        {
            let cause = format!(
                "the room's size is {size}, but each side must be from 1 to {LONGEST_SIDE}"
            );
            return Err(error(line(level.size), cause));
        }
        if let Some((name, point)) = level.places().find(|(_, point)| !level.contains(point.at)) {
            return Err(error(
                line(point),
                format!(
                    "{name} at {} is outside the room, whose size is {size}",
                    point.at
                ),
            ));
        }
        Ok(level)
    }
}
