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

fn named<T>(file: impl std::fmt::Debug, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| io::Error::new(error.kind(), format!("{file:?}: {error}")))
}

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
        named(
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
