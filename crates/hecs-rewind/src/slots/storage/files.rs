//! Slots as files in a folder, written so that a crash leaves the whole old file or the whole new one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::system::{self, retry_if_held, sync_folder};
use super::{Storage, with_name};

/// Every write goes through this one name, so a crash leaves at most one stray file, which the next write replaces.
const UNFINISHED: &str = ".unfinished";
/// The file that processes lock while they write.
const LOCK: &str = ".lock";
/// Added to a name that something of another program's has taken, such as a folder.
const BESIDE: &str = ".beside";

/// Storage in a folder, one file for each key. Needs the `files` feature, which is on by default.
///
/// A file is written beside its place, synced, and renamed over the old one, and then the folder is synced.
///
/// ```
/// use hecs_rewind::Registry;
/// use hecs_rewind::slots::{Files, Slots};
///
/// # let folder = tempfile::tempdir()?;
/// let mut slots = Slots::new(Files::new(folder.path())); // a game uses `Files::for_game(…)?`
/// slots.save_now("castle", Registry::builder().build()?.save(&mut hecs::World::new())?)?;
/// assert!(folder.path().join("castle.save").is_file());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Platforms
///
/// - Processes that share the folder take turns to write, and the last wins. Where the file system has no locks, only
///   the threads of one process take turns.
/// - On Windows, a file that another program holds is tried for two seconds. It then fails as busy, and never as
///   damaged.
/// - On a macOS network share, a save is as safe as the server's plain sync makes it.
/// - A full disk or quota is [`SlotError::Full`](crate::slots::SlotError::Full).
///
/// # The folder
///
/// A slot's file is `NAME.save`, and its previous save `NAME.save.old`. Everything in the name but lower-case letters,
/// digits, `-` and `_` is percent-encoded, as is the first letter of a Windows device name. So any text is safe, and
/// names that differ only in case get different files. An empty or very long name is replaced by its hash. A save that
/// the player has renamed is still a slot. If another slot has its name, it is listed under its whole file name.
///
/// Nothing else in the folder is listed or deleted: no hidden file, no folder, and no file under a name that the
/// library would not give, unless it starts as a save does. If such a thing has a name that the library needs,
/// `.beside` is added to the name of the library's file. A file that has just the name of a slot, such as `notes.save`,
/// is that slot, and is listed as damaged if it is no save.
///
/// A sync client's conflicted copy, such as `a (conflicted copy).save`, is listed as a slot whose
/// [`copy_of`](crate::slots::Slot::copy_of) is `a`. It loads as any other, Continue picks it if it is the newest, and
/// `delete_all` leaves it, as it does any damaged file under a name that the library would not give.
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
        let [studio, game] = [studio, game].map(|title| {
            if cfg!(windows) {
                system::as_windows_folder(title)
            } else {
                title.to_owned()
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

    /// All that is in the folder. One that has not been made yet counts as empty.
    fn entries(&self) -> io::Result<Vec<fs::DirEntry>> {
        or_default_if_missing(fs::read_dir(&self.folder).and_then(Iterator::collect))
    }

    /// Where the file of this name is, or is to be.
    fn path_of(&self, name: &str) -> PathBuf {
        let usual = self.folder.join(name);
        let beside = self.path_beside(name);
        // A file that has gone beside stays there, even once its usual name is free again.
        if usual.is_dir() || beside.is_file() {
            beside
        } else {
            usual
        }
    }

    fn path_beside(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{BESIDE}"))
    }

    /// Like [`path_of`](Self::path_of), for a file that is about to be replaced or removed.
    fn path_to_write(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.path_of(name);
        // Where case is ignored, a path can exist though no entry is spelled like it. That file is not ours to touch.
        let is_foreign = path.exists()
            && self
                .entries()?
                .iter()
                .all(|entry| Some(&*entry.file_name()) != path.file_name());
        Ok(if is_foreign {
            self.path_beside(name)
        } else {
            path
        })
    }

    /// Makes the folder and any that are missing above it, such that they outlast a loss of power.
    fn create_folder(&self) -> io::Result<()> {
        let folder = std::path::absolute(&self.folder)?;
        let missing = folder
            .ancestors()
            .take_while(|folder| !folder.exists())
            .count();
        fs::create_dir_all(&folder)?;
        // A new folder's name is in its parent, so the parents are what is synced.
        folder
            .ancestors()
            .skip(1)
            .take(missing)
            .try_for_each(sync_folder)
    }

    /// Makes the folder if need be, and waits until no other writer is at work in it.
    fn lock_folder(&self) -> io::Result<FolderLock> {
        static WITHOUT_FILE_LOCKS: Mutex<()> = Mutex::new(());
        self.create_folder()?;
        let path = self.path_of(LOCK);
        let opened = retry_if_held(|| {
            let writable = File::options()
                .create(true)
                .write(true)
                .truncate(false)
                .open(&path);
            // An archiver may have made it read-only, which is enough to lock it.
            writable.or_else(|error| File::open(&path).map_err(|_| error))
        });
        let file = with_name(&path, opened)?;
        let guard = match file.lock() {
            Ok(()) => None,
            Err(error) if system::is_unsupported(&error) => Some(
                WITHOUT_FILE_LOCKS
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner),
            ),
            Err(error) => return Err(error),
        };
        Ok(FolderLock {
            _file: file,
            _guard: guard,
        })
    }
}

/// Keeps other writers out of the folder until it is dropped.
struct FolderLock {
    /// The system releases its lock when it is closed, even by the death of the process.
    _file: File,
    /// Android and some network shares have no file locks. There only the threads of one process take turns.
    _guard: Option<MutexGuard<'static, ()>>,
}

/// The steps of a write. [`Files`] takes them on the real disk, and the power loss tests on a simulated one.
pub(super) trait Disk {
    type File;
    /// Makes an empty file, in place of any that has the name.
    fn create(&self, name: &str) -> io::Result<Self::File>;
    fn append(&self, file: &mut Self::File, bytes: &[u8]) -> io::Result<()>;
    /// Makes the file's content last, and closes it.
    fn sync(&self, file: Self::File) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn unlink(&self, name: &str) -> io::Result<()>;
    /// Makes the rename to this name last.
    fn sync_renamed(&self, name: &str) -> io::Result<()>;
}

/// Replaces a file atomically.
pub(super) fn replace(disk: &impl Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let written = disk.create(UNFINISHED).and_then(|mut file| {
        disk.append(&mut file, bytes)?;
        // Without this, the rename could reach the disk before the content does.
        disk.sync(file)?;
        disk.rename(UNFINISHED, name)
    });
    // On a full disk the fragment would take the very space that the player then frees.
    written.inspect_err(|_| _ = disk.unlink(UNFINISHED))?;
    disk.sync_renamed(name)
}

impl Disk for Files {
    type File = File;

    fn create(&self, name: &str) -> io::Result<File> {
        // After a loss of power the stray name can share its file with a slot, so it is never written through.
        self.unlink(name)?;
        retry_if_held(|| File::create_new(self.path_of(name)))
    }

    fn append(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: File) -> io::Result<()> {
        system::sync(&file)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let from = self.path_of(from);
        let to = self.path_to_write(to)?;
        system::make_replaceable(&to);
        retry_if_held(|| fs::rename(&from, &to))
    }

    fn unlink(&self, name: &str) -> io::Result<()> {
        let path = self.path_to_write(name)?;
        system::make_replaceable(&path);
        or_default_if_missing(retry_if_held(|| fs::remove_file(&path)))
    }

    fn sync_renamed(&self, name: &str) -> io::Result<()> {
        system::sync_renamed(&self.folder, &self.path_of(name))
    }
}

/// Turns "not found" into a success.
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
        let files = with_name(&self.folder, self.entries())?
            .into_iter()
            .filter(|entry| entry.path().is_file());
        let names = files.filter_map(|entry| entry.file_name().into_string().ok());
        // A file that has gone beside is listed under its usual key. The set lists that once if both names are files.
        let keys: BTreeSet<String> = names
            .map(|name| name.strip_suffix(BESIDE).unwrap_or(&name).to_owned())
            .collect();
        Ok(keys.into_iter().collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let path = self.path_of(key);
        let read = retry_if_held(|| {
            let file = File::open(&path)?;
            let len = file.metadata()?.len();
            let mut bytes = Vec::new();
            // A file that does not fit into memory must be an error, and not an abort.
            bytes.try_reserve_exact(usize::try_from(len.min(most)).unwrap_or(usize::MAX))?;
            file.take(most).read_to_end(&mut bytes)?;
            Ok((bytes, len))
        });
        with_name(path, read)
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        with_name(
            self.path_of(key),
            self.lock_folder()
                .and_then(|_lock| replace(self, key, bytes)),
        )
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        with_name(
            self.path_of(key),
            self.unlink(key)
                .and_then(|()| or_default_if_missing(sync_folder(&self.folder))),
        )
    }
}
