use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::Storage;

/// Every write goes through this one name, so a crash leaves at most one stray file, which the next write replaces.
const UNFINISHED: &str = ".unfinished";
const LOCK: &str = ".lock";

/// Storage in a folder, one file for each key. Needs the `files` feature, which is on by default.
///
/// A file is written beside its place, synced, and renamed over the old one, and then the folder is synced. Processes
/// that share the folder take turns to write.
#[derive(Clone, Debug)]
pub struct Files {
    folder: PathBuf,
}

impl Files {
    /// Uses this folder. It is made when the first save needs it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// Uses `saves` within the platform's data folder for this game.
    ///
    /// # Errors
    /// If the user has no home folder.
    pub fn for_game(studio: &str, game: &str) -> io::Result<Self> {
        let folders = directories::ProjectDirs::from("", studio, game);
        let folders = folders.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, "the user has no home folder")
        })?;
        Ok(Self::new(folders.data_dir().join("saves")))
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn named<T>(&self, key: &str, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("{:?}: {error}", self.folder.join(key)),
            )
        })
    }

    /// The system releases the lock when the file is closed, even by the death of the process.
    fn take_turn(&self) -> io::Result<File> {
        let folder = std::path::absolute(&self.folder)?;
        let missing = folder
            .ancestors()
            .take_while(|folder| !folder.exists())
            .count();
        fs::create_dir_all(&folder)?;
        folder
            .ancestors()
            .skip(1)
            .take(missing)
            .try_for_each(sync_folder)?;
        let lock = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(folder.join(LOCK))?;
        lock.lock()?;
        Ok(lock)
    }
}

/// The steps of a write, which the tests can make fail.
pub(super) trait Disk {
    type File;
    fn create(&self, name: &str) -> io::Result<Self::File>;
    fn append(&self, file: &mut Self::File, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self, file: Self::File) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn unlink(&self, name: &str) -> io::Result<()>;
    fn sync_folder(&self) -> io::Result<()>;
}

pub(super) fn replace(disk: &impl Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let written = disk.create(UNFINISHED).and_then(|mut file| {
        disk.append(&mut file, bytes)?;
        disk.sync(file)?;
        disk.rename(UNFINISHED, name)
    });
    // On a full disk the fragment would take the very space that the player then frees.
    written.inspect_err(|_| _ = disk.unlink(UNFINISHED))?;
    disk.sync_folder()
}

/// Windows cannot open a folder as a file, and NTFS journals a rename by itself.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) {
        Ok(())
    } else {
        File::open(folder)?.sync_all()
    }
}

impl Disk for Files {
    type File = File;

    /// After a loss of power the stray name can share its file with a slot, so it is never written through.
    fn create(&self, name: &str) -> io::Result<File> {
        self.unlink(name)?;
        File::create_new(self.folder.join(name))
    }

    fn append(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: File) -> io::Result<()> {
        file.sync_all()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.folder.join(from), self.folder.join(to))
    }

    fn unlink(&self, name: &str) -> io::Result<()> {
        or_default_if_missing(fs::remove_file(self.folder.join(name)))
    }

    fn sync_folder(&self) -> io::Result<()> {
        sync_folder(&self.folder)
    }
}

fn or_default_if_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(T::default())
        } else {
            Err(error)
        }
    })
}

impl Storage for Files {
    async fn keys(&self) -> io::Result<Vec<String>> {
        let entries = or_default_if_missing(
            fs::read_dir(&self.folder).and_then(Iterator::collect::<io::Result<Vec<_>>>),
        );
        let files = self
            .named("", entries)?
            .into_iter()
            .filter(|entry| entry.path().is_file());
        Ok(files
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let read = File::open(self.folder.join(key)).and_then(|file| {
            let len = file.metadata()?.len();
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(usize::try_from(len.min(most)).unwrap_or(usize::MAX))?;
            file.take(most).read_to_end(&mut bytes)?;
            Ok((bytes, len))
        });
        self.named(key, read)
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        self.named(
            key,
            self.take_turn().and_then(|_turn| replace(self, key, bytes)),
        )
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.named(
            key,
            self.unlink(key)
                .and_then(|()| or_default_if_missing(self.sync_folder())),
        )
    }
}
