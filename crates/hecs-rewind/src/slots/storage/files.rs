use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::system::{self, patiently, sync_folder};
use super::{Storage, named};

/// Every write goes through this one name, so a crash leaves at most one stray file, which the next write replaces.
const UNFINISHED: &str = ".unfinished";
const LOCK: &str = ".lock";
/// Added to a name that something of another program's has taken, such as a folder.
const BESIDE: &str = ".beside";

/// Storage in a folder, one file for each key. Needs the `files` feature, which is on by default.
///
/// A file is written beside its place, synced, and renamed over the old one, and then the folder is synced. Processes
/// that share the folder take turns to write, where the system has locks.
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

    /// Uses `saves` within the platform's data folder for this game. On Windows, what a folder's name cannot hold is escaped.
    ///
    /// # Errors
    /// If the user has no home folder.
    pub fn for_game(studio: &str, game: &str) -> io::Result<Self> {
        let [studio, game] = [studio, game].map(|it| {
            if cfg!(windows) {
                system::as_windows_folder(it)
            } else {
                it.to_owned()
            }
        });
        let folders = directories::ProjectDirs::from("", &studio, &game);
        let folders = folders.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, "the user has no home folder")
        })?;
        Ok(Self::new(folders.data_dir().join("saves")))
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn names(&self) -> io::Result<Vec<fs::DirEntry>> {
        or_default_if_missing(fs::read_dir(&self.folder).and_then(Iterator::collect))
    }

    /// Where the file of this name is, or is to be.
    fn place(&self, name: &str) -> PathBuf {
        let (usual, beside) = (
            self.folder.join(name),
            self.folder.join(format!("{name}{BESIDE}")),
        );
        if usual.is_dir() || beside.is_file() {
            beside
        } else {
            usual
        }
    }

    /// Like [`place`](Self::place). Where case is ignored, it also leaves alone a file that only seems to have the name.
    fn place_to_write(&self, name: &str) -> io::Result<PathBuf> {
        let place = self.place(name);
        let is_anothers = place.exists()
            && self
                .names()?
                .iter()
                .all(|it| Some(&*it.file_name()) != place.file_name());
        Ok(if is_anothers {
            self.folder.join(format!("{name}{BESIDE}"))
        } else {
            place
        })
    }

    /// The system releases the lock when the file is closed, even by the death of the process. Android and some network
    /// shares have no such locks, and there only the threads of one process take turns.
    fn take_turn(&self) -> io::Result<(File, Option<MutexGuard<'static, ()>>)> {
        static WITHOUT_LOCKS: Mutex<()> = Mutex::new(());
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
        let place = self.place(LOCK);
        let lock = named(
            &place,
            patiently(|| {
                let writable = File::options()
                    .create(true)
                    .write(true)
                    .truncate(false)
                    .open(&place);
                // An archiver may have made it read-only, which is enough to lock it.
                writable.or_else(|error| File::open(&place).map_err(|_| error))
            }),
        )?;
        match lock.lock() {
            Err(error) if system::is_unsupported(&error) => Ok((
                lock,
                Some(WITHOUT_LOCKS.lock().unwrap_or_else(PoisonError::into_inner)),
            )),
            locked => locked.map(|()| (lock, None)),
        }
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
    /// Makes the rename to this name last.
    fn sync_renamed(&self, name: &str) -> io::Result<()>;
}

pub(super) fn replace(disk: &impl Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let written = disk.create(UNFINISHED).and_then(|mut file| {
        disk.append(&mut file, bytes)?;
        disk.sync(file)?;
        disk.rename(UNFINISHED, name)
    });
    // On a full disk the fragment would take the very space that the player then frees.
    written.inspect_err(|_| _ = disk.unlink(UNFINISHED))?;
    disk.sync_renamed(name)
}

impl Disk for Files {
    type File = File;

    /// After a loss of power the stray name can share its file with a slot, so it is never written through.
    fn create(&self, name: &str) -> io::Result<File> {
        self.unlink(name)?;
        patiently(|| File::create_new(self.place(name)))
    }

    fn append(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: File) -> io::Result<()> {
        system::sync(&file)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.place(from), self.place_to_write(to)?);
        system::make_replaceable(&to);
        patiently(|| fs::rename(&from, &to))
    }

    fn unlink(&self, name: &str) -> io::Result<()> {
        let place = self.place_to_write(name)?;
        system::make_replaceable(&place);
        or_default_if_missing(patiently(|| fs::remove_file(&place)))
    }

    fn sync_renamed(&self, name: &str) -> io::Result<()> {
        system::sync_renamed(&self.folder, &self.place(name))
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
        let files = named(&self.folder, self.names())?
            .into_iter()
            .filter(|entry| entry.path().is_file());
        let names = files.filter_map(|entry| entry.file_name().into_string().ok());
        let keys: BTreeSet<String> = names
            .map(|name| name.strip_suffix(BESIDE).unwrap_or(&name).to_owned())
            .collect();
        Ok(keys.into_iter().collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let place = self.place(key);
        let read = patiently(|| {
            let file = File::open(&place)?;
            let len = file.metadata()?.len();
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(usize::try_from(len.min(most)).unwrap_or(usize::MAX))?;
            file.take(most).read_to_end(&mut bytes)?;
            Ok((bytes, len))
        });
        named(place, read)
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        named(
            self.place(key),
            self.take_turn().and_then(|_turn| replace(self, key, bytes)),
        )
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        named(
            self.place(key),
            self.unlink(key)
                .and_then(|()| or_default_if_missing(sync_folder(&self.folder))),
        )
    }
}
