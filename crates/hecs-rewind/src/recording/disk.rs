//! Appends blocks to a recording's file, and keeps the file readable and within its size cap. A flight recorder calls
//! it from a thread of its own, so that a slow disk holds up nothing else.
//!
//! Blocks come in *groups*. A group starts with a whole frame, and its other blocks can only be read after those before
//! them. So the file is only ever cut at the start of a group.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hecs_rewind_format::recording::{Block, FILE_HEADER};

/// A recording's file that is open for writing.
pub(super) struct BlockFile {
    pub path: PathBuf,
    /// It is closed while another file takes its place.
    file: Option<File>,
    /// The end of the last whole block.
    len: u64,
    /// The offset at which each group starts. It stays empty if there is no cap.
    groups: Vec<u64>,
    /// The size cap, or `u64::MAX` for none.
    most_bytes: u64,
    /// Whether a block of the current group is missing, so that its later ones cannot be read.
    is_broken: bool,
}

/// Adds to the end of a file's name, and keeps its extension.
fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Creates or empties a file, and writes the header.
fn start_file(path: &Path) -> io::Result<File> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)?;
    file.write_all(&FILE_HEADER).map(|()| file)
}

impl BlockFile {
    /// Starts a file. An existing one is renamed, with `.old` added.
    pub fn create(path: &Path, most_bytes: u64) -> io::Result<Self> {
        if path.is_file() {
            fs::rename(path, with_ending(path, ".old"))?;
        }
        let file = start_file(path)?;
        // The path is used again when the cap is reached, and the game may change its working folder before that.
        Ok(Self {
            path: std::path::absolute(path)?,
            file: Some(file),
            len: FILE_HEADER.len() as u64,
            groups: Vec::new(),
            most_bytes,
            is_broken: false,
        })
    }

    /// Whether the next block should start a group.
    pub fn wants_a_group(&self) -> bool {
        self.is_broken
    }

    fn opened(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::options().read(true).write(true).open(&self.path)?,
        };
        Ok(self.file.insert(file))
    }

    /// Writes a block. After an error, it skips blocks until one starts a new group.
    pub fn append(&mut self, block: &Block) -> io::Result<()> {
        if self.is_broken && !block.starts_group {
            return Ok(());
        }
        // This stays set if any step below fails.
        self.is_broken = true;
        if self.len + block.bytes.len() as u64 > self.most_bytes {
            self.drop_older_half(block)?;
        }
        let end = self.len;
        let file = self.opened()?;
        let written = file
            .seek(SeekFrom::Start(end))
            .and_then(|_| file.write_all(&block.bytes));
        if let Err(error) = written {
            // Cut off what was written of the block. If that fails too, the next block overwrites it.
            _ = file.set_len(end);
            return Err(error);
        }
        if block.starts_group && self.most_bytes != u64::MAX {
            self.groups.push(self.len);
        }
        self.len += block.bytes.len() as u64;
        self.is_broken = false;
        Ok(())
    }

    /// Drops old groups until the file is at most half of its cap and has room for `next`, as far as that is possible.
    fn drop_older_half(&mut self, next: &Block) -> io::Result<()> {
        let room =
            (self.most_bytes / 2).min(self.most_bytes.saturating_sub(next.bytes.len() as u64));
        // The last group must stay if the next block belongs to it.
        let most_droppable = self
            .groups
            .len()
            .saturating_sub(usize::from(!next.starts_group));
        let first = self
            .groups
            .partition_point(|start| self.len - start + FILE_HEADER.len() as u64 > room)
            .min(most_droppable);
        if first == 0 {
            return Ok(());
        }
        let start = self.groups.get(first).copied().unwrap_or(self.len);
        // The newer groups are copied to a file that then takes the old one's place. So a crash leaves a whole file.
        let unfinished = with_ending(&self.path, ".unfinished");
        let copied = start_file(&unfinished).and_then(|mut copy| {
            let kept_bytes = self.len - start;
            let file = self.opened()?;
            file.seek(SeekFrom::Start(start))?;
            io::copy(&mut file.take(kept_bytes), &mut copy)?;
            copy.sync_data()?;
            // Windows can refuse to replace a file that is open.
            self.file = None;
            fs::rename(&unfinished, &self.path).map(|()| copy)
        });
        if copied.is_err() {
            _ = fs::remove_file(&unfinished);
        }
        self.file = Some(copied?);
        let shift = start - FILE_HEADER.len() as u64;
        self.groups = self.groups[first..]
            .iter()
            .map(|start| start - shift)
            .collect();
        self.len -= shift;
        Ok(())
    }
}
