//! The [`Storage`] trait, and its back ends: memory, files and the two of a browser.
//!
//! All the I/O of slots happens here. A storage knows only keys and bytes: it sees no world and runs none of the game's
//! code. Of the rest of the crate it uses only the list of device names in `slots::names`.

#[cfg(target_arch = "wasm32")]
mod browser;
#[cfg(all(feature = "files", not(target_arch = "wasm32")))]
mod files;
#[cfg(all(test, feature = "files"))]
mod power_loss_tests;
#[cfg(all(feature = "files", not(target_arch = "wasm32")))]
mod system;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[cfg(target_arch = "wasm32")]
pub use browser::{IndexedDb, LocalStorage};
#[cfg(all(feature = "files", not(target_arch = "wasm32")))]
pub use files::Files;

/// A place that keeps bytes under keys.
///
/// The library's keys are short, and are valid file names everywhere. The methods are `async` for the sake of browsers;
/// elsewhere they run on the worker's thread and may simply block.
///
/// Report a full disk or quota as [`io::ErrorKind::StorageFull`] or [`io::ErrorKind::QuotaExceeded`], and a key that
/// another program holds as [`io::ErrorKind::ResourceBusy`]. Each error should name its key.
///
/// ```
/// use std::io;
///
/// use hecs_rewind::Registry;
/// use hecs_rewind::slots::{Memory, SlotError, Slots, Storage};
///
/// struct FullDisk(Memory);
///
/// impl Storage for FullDisk {
///     async fn keys(&self) -> io::Result<Vec<String>> {
///         self.0.keys().await
///     }
///     async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
///         self.0.read(key, most).await
///     }
///     async fn write(&self, key: &str, _bytes: &[u8]) -> io::Result<()> {
///         Err(io::Error::new(io::ErrorKind::StorageFull, key))
///     }
///     async fn remove(&self, key: &str) -> io::Result<()> {
///         self.0.remove(key).await
///     }
/// }
///
/// let save = Registry::builder().build()?.save(&mut hecs::World::new())?;
/// let result = Slots::new(FullDisk(Memory::new())).save_now("Chapter 1", save);
/// assert!(matches!(result, Err(SlotError::Full(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[expect(
    async_fn_in_trait,
    reason = "each future stays on the thread that made it"
)]
pub trait Storage {
    /// All keys, in any order.
    async fn keys(&self) -> io::Result<Vec<String>>;

    /// The first `most` bytes or fewer under a key, and how many there are in all. A missing key is
    /// [`io::ErrorKind::NotFound`].
    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)>;

    /// Replaces what is under a key. Whatever happens, the key must be left with all the old bytes or all the new, and
    /// once this has succeeded the new should outlast a loss of power.
    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()>;

    /// Removes a key. It is no error if there is none.
    async fn remove(&self, key: &str) -> io::Result<()>;
}

/// Storage in memory, for tests. Clones share their content.
///
/// The example of the [module](crate::slots) uses it.
#[derive(Clone, Debug, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl Memory {
    /// Empty storage.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Puts the name of a file or key in front of an error, and keeps its kind.
fn with_name<T>(file: impl std::fmt::Debug, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| io::Error::new(error.kind(), format!("{file:?}: {error}")))
}

/// What [`Storage::read`] gives for these bytes: at most so many of them, and their whole length.
fn start_of(bytes: &[u8], most: u64) -> (Vec<u8>, u64) {
    (
        bytes[..most.min(bytes.len() as u64) as usize].to_vec(),
        bytes.len() as u64,
    )
}

impl Storage for Memory {
    async fn keys(&self) -> io::Result<Vec<String>> {
        Ok(self.lock().keys().cloned().collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        with_name(
            key,
            self.lock()
                .get(key)
                .map(|bytes| start_of(bytes, most))
                .ok_or(io::ErrorKind::NotFound.into()),
        )
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        self.lock().insert(key.to_owned(), bytes.to_vec());
        Ok(())
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.lock().remove(key);
        Ok(())
    }
}
