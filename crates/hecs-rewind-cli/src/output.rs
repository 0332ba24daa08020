//! Writes a result to standard output.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use serde::Serialize;

use crate::json;
use crate::save::{Done, Failure};

pub struct Output {
    pub json: bool,
}

impl Output {
    /// As JSON either way, but in lines unless that was asked for.
    pub fn print_for_editing(&self, result: &impl Serialize) -> Done<()> {
        if self.json {
            print_json(result)
        } else {
            write(|out| json::write_in_lines(out, result))
        }
    }

    pub fn print(&self, result: &(impl Display + Serialize)) -> Done<()> {
        if self.json {
            print_json(result)
        } else {
            write(|out| write!(out, "{result}"))
        }
    }
}

pub fn print_json(result: &impl Serialize) -> Done<()> {
    write(|out| json::write(out, result))
}

/// A reader that has had enough, as `head` does, is no failure.
fn write(content: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> io::Result<()>) -> Done<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new("standard output", error))
        }
        _ => Ok(()),
    }
}
