//! Writes a command's result to standard output. It uses `json` and `failure`.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::json;

/// Prints results in the form that the user has chosen.
pub struct Output {
    /// Whether `--json` was given.
    pub json: bool,
}

impl Output {
    /// Always prints JSON. Without `--json` it is broken into lines, so that a person can edit it.
    pub fn print_for_editing(&self, result: &impl Serialize) -> Result<()> {
        if self.json {
            print_json(result)
        } else {
            write(|out| json::write_in_lines(out, result))
        }
    }

    /// Prints text for people, or one line of JSON.
    pub fn print(&self, result: &(impl Display + Serialize)) -> Result<()> {
        if self.json {
            print_json(result)
        } else {
            write(|out| write!(out, "{result}"))
        }
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    write(|out| json::write(out, result))
}

/// Lets `content` write to standard output. It is no failure if the reader closes the pipe early, as `head` does.
fn write(content: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new("standard output", error))
        }
        _ => Ok(()),
    }
}
