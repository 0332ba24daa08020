//! Reads a level as a person typed it, and says where a mistake is.

use std::fs::File;
use std::io::{self, Read};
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
        let wrong = |_| serde::de::Error::custom(format!("expected two numbers such as (3, 7.5), found {text}"));
        Ok(Self { at: text.into_rust::<(f32, f32)>().map_err(wrong)?.into(), address: text.get_ron().as_ptr().addr() })
    }
}

impl Level {
    /// Reads a UTF-8 level file of at most 64 KiB.
    ///
    /// # Errors
    /// If it cannot be read, is not a level, has no hero, or puts something outside the room.
    pub fn read(path: &Path) -> Result<Self, LevelError> {
        let file = path.display().to_string();
        let error =
            |cause: &dyn ToString| LevelError { file: file.clone(), place: String::new(), cause: cause.to_string() };
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST_FILE + 1)));
        let text = text.map_err(|it| error(&it))?;
        if text.len() as u64 > LARGEST_FILE {
            return Err(error(&format_args!("a level file may have at most {LARGEST_FILE} bytes")));
        }
        let level = Self::parse(&file, text.trim_start_matches('\u{feff}'))?;
        if level.players() == 0 { Err(error(&"the level has no hero")) } else { Ok(level) }
    }

    pub(crate) fn parse(file: &str, text: &str) -> Result<Self, LevelError> {
        let error = |place, cause| LevelError { file: file.to_owned(), place, cause };
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        let level: Self =
            options.from_str(text).map_err(|it| error(format!(":{}", it.span.start), it.code.to_string()))?;
        let line = |point: Point| format!(":{}", text[..point.address - text.as_ptr().addr()].split('\n').count());
        let size = level.size();
        if !size.to_array().iter().all(|side| (1.0..=LONGEST_SIDE).contains(side)) {
            let cause = format!("the room's size is {size}, but each side must be from 1 to {LONGEST_SIDE}");
            return Err(error(line(level.size), cause));
        }
        if let Some((name, point)) = level.places().find(|(_, point)| !level.contains(point.at)) {
            return Err(error(
                line(point),
                format!("{name} at {} is outside the room, whose size is {size}", point.at),
            ));
        }
        Ok(level)
    }
}
