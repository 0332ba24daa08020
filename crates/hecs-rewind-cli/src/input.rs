//! Reads files from disk. It uses only `failure`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hecs_rewind_format::Limits;
use hecs_rewind_format::recording::is_a_recording;

use crate::failure::{Failure, Result};

/// Reads a whole file, unless it has more than `most` bytes.
pub fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut limits = Limits::default();
    limits.file_bytes = most;
    let check_len = |len| limits.check(len, 0, 0).map_err(io::Error::other);
    let read = || -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        check_len(file.metadata()?.len())?;
        // A pipe has no length and a file can grow, so the reading is limited as well.
        let mut bytes = Vec::new();
        let len = file.take(most.saturating_add(1)).read_to_end(&mut bytes)?;
        check_len(len as u64)?;
        Ok(bytes)
    };
    read().map_err(|error| Failure::new(path.display(), error))
}

/// Whether a file starts as a recording does. It is false if the file cannot be read, which whoever opens it next will tell.
pub fn is_recording(path: &Path) -> bool {
    let mut start = [0; 8];
    // Only a regular file is looked at, since a pipe would lose the bytes that are read here.
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && is_a_recording(&start)
}
