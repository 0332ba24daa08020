//! Appends blocks to the file, and keeps it whole and within its cap. It has a thread of its own, so that a slow disk
//! holds up nobody else.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hecs_rewind_format::recording::{Block, FILE_HEADER};

pub(super) struct Disk {
    pub path: PathBuf,
    file: File,
    /// The end of the last whole block.
    len: u64,
    /// Where each group starts.
    groups: Vec<u64>,
    most_bytes: u64,
    /// Whether a block of the current group is missing, so that its later ones cannot be read.
    is_broken: bool,
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn start_file(path: &Path) -> io::Result<File> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)?;
    file.write_all(&FILE_HEADER).map(|()| file)
}

impl Disk {
    pub fn create(path: &Path, most_bytes: u64) -> io::Result<Self> {
        if path.is_file() {
            fs::rename(path, with_ending(path, ".old"))?;
        }
        let file = start_file(path)?;
        // The game may change its working folder.
        Ok(Self {
            path: std::path::absolute(path)?,
            file,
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

    pub fn append(&mut self, block: &Block) -> io::Result<()> {
        if self.is_broken && !block.starts_group {
            return Ok(());
        }
        self.is_broken = true;
        if self.len + block.bytes.len() as u64 > self.most_bytes {
            self.drop_older_half(block)?;
        }
        let written = self
            .file
            .seek(SeekFrom::Start(self.len))
            .and_then(|_| self.file.write_all(&block.bytes));
        written.inspect_err(|_| _ = self.file.set_len(self.len))?;
        self.groups.extend(
            block
                .starts_group
                .then_some(self.len)
                .filter(|_| self.most_bytes != u64::MAX),
        );
        (self.len, self.is_broken) = (self.len + block.bytes.len() as u64, false);
        Ok(())
    }

    /// The newer groups are copied to a file that then takes the old one's place, so that one of the two is always whole.
    fn drop_older_half(&mut self, next: &Block) -> io::Result<()> {
        let room =
            (self.most_bytes / 2).min(self.most_bytes.saturating_sub(next.bytes.len() as u64));
        let needed = self
            .groups
            .len()
            .saturating_sub(usize::from(!next.starts_group));
        let first = self
            .groups
            .partition_point(|start| self.len - start + FILE_HEADER.len() as u64 > room)
            .min(needed);
        if first == 0 {
            return Ok(());
        }
        let (start, unfinished) = (
            self.groups.get(first).copied().unwrap_or(self.len),
            with_ending(&self.path, ".unfinished"),
        );
        let copied = start_file(&unfinished).and_then(|mut copy| {
            self.file.seek(SeekFrom::Start(start))?;
            io::copy(
                &mut Read::by_ref(&mut self.file).take(self.len - start),
                &mut copy,
            )?;
            copy.sync_data()?;
            fs::rename(&unfinished, &self.path).map(|()| copy)
        });
        self.file = copied.inspect_err(|_| _ = fs::remove_file(&unfinished))?;
        let shift = start - FILE_HEADER.len() as u64;
        self.groups = self.groups[first..].iter().map(|it| it - shift).collect();
        self.len -= shift;
        Ok(())
    }
}
