//! Slots in a browser: in `localStorage`, or in IndexedDB.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use js_sys::{Array, Object, Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::{Closure, JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, DomException, IdbDatabase, IdbFactory, IdbObjectStore, IdbRequest, IdbTransaction,
};

use super::{Storage, start_of, with_name};

/// Turns a JavaScript exception into the error that [`Storage`] asks for.
fn io_error(error: JsValue) -> io::Error {
    match error.dyn_ref::<DomException>() {
        Some(error) if error.name() == "QuotaExceededError" => io::Error::new(
            io::ErrorKind::QuotaExceeded,
            "the browser's quota is used up",
        ),
        Some(error) => io::Error::other(format!("{}: {}", error.name(), error.message())),
        None => io::Error::other(format!("{error:?}")),
    }
}

/// A property of the global object, which may be a window or a web worker.
fn global<T: JsCast>(name: &str) -> io::Result<T> {
    let value = Reflect::get(&js_sys::global(), &name.into()).map_err(io_error)?;
    value.dyn_into().map_err(|_| {
        io::Error::new(
            io::ErrorKind::Unsupported,
            format!("this page has no {name}"),
        )
    })
}

/// Storage in the browser's `localStorage`, which holds only about 3 MB of saves for a whole site.
///
/// The browser writes it to disk when it likes. If the browser is killed soon after a save, the slot can still hold the
/// old one. [`IndexedDb`] has neither limit.
///
/// ```
/// use hecs_rewind::slots::{LocalStorage, Slots};
///
/// let mut slots = Slots::new(LocalStorage::new("my-game"));
/// slots.list();
/// assert!(slots.is_busy()); // it starts once this callback has returned
/// ```
#[derive(Clone, Debug)]
pub struct LocalStorage {
    /// What the names of this game's items start with.
    prefix: String,
}

impl LocalStorage {
    /// `game` keeps these saves apart from those of other games on the same site.
    pub fn new(game: &str) -> Self {
        Self {
            // With the length in it, the prefix of the game `a` is not the start of that of the game `a/b`.
            prefix: format!("hecs-rewind/{}/{game}/", game.len()),
        }
    }

    fn items() -> io::Result<web_sys::Storage> {
        global("localStorage")
    }

    /// Calls `call` with the browser's storage and the name of the item for a key.
    fn with_item<T>(
        &self,
        key: &str,
        call: impl FnOnce(web_sys::Storage, &str) -> Result<T, JsValue>,
    ) -> io::Result<T> {
        let name = format!("{}{key}", self.prefix);
        with_name(
            key,
            Self::items().and_then(|items| call(items, &name).map_err(io_error)),
        )
    }
}

impl Storage for LocalStorage {
    async fn keys(&self) -> io::Result<Vec<String>> {
        let items = Self::items()?;
        let keys = (0..items.length().map_err(io_error)?).filter_map(|at| items.key(at).ok()?);
        Ok(keys
            .filter_map(|key| key.strip_prefix(&self.prefix).map(str::to_owned))
            .collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let text = self.with_item(key, |items, name| items.get_item(name))?;
        let text = with_name(key, text.ok_or(io::ErrorKind::NotFound.into()))?;
        // Text that is no longer Base64 is a damaged save, not a failure of the storage.
        Ok(start_of(
            &STANDARD.decode(&text).unwrap_or_else(|_| text.into_bytes()),
            most,
        ))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        // An item can hold only text.
        self.with_item(key, |items, name| {
            items.set_item(name, &STANDARD.encode(bytes))
        })
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.with_item(key, |items, name| items.remove_item(name))
    }
}

/// Storage in the browser's IndexedDB.
///
/// ```
/// use hecs_rewind::slots::{IndexedDb, Slots};
///
/// let mut slots = Slots::new(IndexedDb::new("my-game"));
/// slots.list();
/// assert!(slots.is_busy()); // it starts once this callback has returned
/// ```
#[derive(Clone, Debug)]
pub struct IndexedDb {
    database: String,
}

/// The database's one object store.
const STORE: &str = "slots";

/// IndexedDB can only read a value whole. So a value of at least this size has a second record, with its length and
/// this many of its first bytes. A listing reads that one.
const START_BYTES: usize = 128 << 10;

/// The key of that second record. It is an array, so it equals no slot's key, and `keys` skips it.
fn start_key(key: &str) -> JsValue {
    Array::of1(&key.into()).into()
}

/// Copies bytes into an `ArrayBuffer`. Safari's private mode refuses a blob, and takes this.
fn buffer_of(bytes: &[u8]) -> JsValue {
    Uint8Array::from(bytes).buffer().into()
}

/// Like [`start_of`], for an `ArrayBuffer`.
fn start_of_buffer(buffer: &JsValue, most: u64) -> (Vec<u8>, u64) {
    let bytes = Uint8Array::new(buffer);
    let len = u64::from(bytes.length());
    (bytes.subarray(0, len.min(most) as u32).to_vec(), len)
}

impl IndexedDb {
    /// `game` keeps these saves apart from those of other games on the same site.
    pub fn new(game: &str) -> Self {
        Self {
            database: format!("hecs-rewind/{game}"),
        }
    }

    /// Opens the database, and makes its object store the first time.
    async fn open(&self) -> io::Result<IdbDatabase> {
        let request = global::<IdbFactory>("indexedDB")?
            .open_with_u32(&self.database, 1)
            .map_err(io_error)?;
        let opening = request.clone();
        // The browser can call this closure only while it lives, so it is held until the request has ended.
        let create = Closure::<dyn Fn()>::new(move || {
            _ = opening.result().and_then(|database| {
                database
                    .unchecked_into::<IdbDatabase>()
                    .create_object_store(STORE)
            });
        });
        request.set_onupgradeneeded(Some(create.as_ref().unchecked_ref()));
        let opened = Promise::new(&mut |resolve, reject| {
            request.set_onsuccess(Some(&resolve));
            request.set_onerror(Some(&reject));
        });
        JsFuture::from(opened)
            .await
            .map_err(|event| io_error(request.error().ok().flatten().map_or(event, Into::into)))?;
        Ok(request.result().map_err(io_error)?.unchecked_into())
    }

    /// Makes requests in a transaction of their own, and gives the result of the last once that has been committed.
    async fn transact(
        &self,
        mode: &str,
        make: impl FnOnce(IdbObjectStore) -> Result<IdbRequest, JsValue>,
    ) -> io::Result<JsValue> {
        let database = self.open().await?;
        let outcome = async {
            // Only a strict transaction reaches the disk before it completes. web-sys has no stable way to ask for one.
            let options = Object::new();
            Reflect::set(&options, &"durability".into(), &"strict".into())?;
            let begin: js_sys::Function =
                Reflect::get(&database, &"transaction".into())?.unchecked_into();
            let transaction: IdbTransaction = begin
                .call3(&database, &STORE.into(), &mode.into(), &options)?
                .unchecked_into();
            let request =
                make(transaction.object_store(STORE)?).inspect_err(|_| _ = transaction.abort())?;
            let ended = Promise::new(&mut |resolve, reject| {
                transaction.set_oncomplete(Some(&resolve));
                transaction.set_onabort(Some(&reject));
            });
            JsFuture::from(ended)
                .await
                .map_err(|event| transaction.error().map_or(event, Into::into))?;
            request.result()
        };
        // The steps are a block of their own, so that the database is closed even if one fails.
        let outcome = outcome.await;
        database.close();
        outcome.map_err(io_error)
    }

    /// Does [`Storage::read`]: from the record of the start if there is one and it is long enough, and else from the
    /// value.
    async fn read_start(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        if most <= START_BYTES as u64
            && let Ok(record) = self
                .transact("readonly", |store| store.get(&start_key(key)))
                .await?
                .dyn_into::<Array>()
        {
            return Ok((
                start_of_buffer(&record.get(1), most).0,
                record.get(0).as_f64().unwrap_or(0.0) as u64,
            ));
        }
        match self
            .transact("readonly", |store| store.get(&key.into()))
            .await?
            .dyn_into::<Blob>()
        {
            // Format version 1 stored each save as a blob.
            Ok(blob) => {
                let start = blob
                    .slice_with_f64_and_f64(0.0, blob.size().min(most as f64))
                    .map_err(io_error)?;
                let buffer = JsFuture::from(start.array_buffer())
                    .await
                    .map_err(io_error)?;
                Ok((start_of_buffer(&buffer, most).0, blob.size() as u64))
            }
            Err(value) if value.is_undefined() => Err(io::ErrorKind::NotFound.into()),
            Err(buffer) => Ok(start_of_buffer(&buffer, most)),
        }
    }
}

impl Storage for IndexedDb {
    async fn keys(&self) -> io::Result<Vec<String>> {
        let keys: Array = self
            .transact("readonly", |store| store.get_all_keys())
            .await?
            .unchecked_into();
        Ok(keys.iter().filter_map(|key| key.as_string()).collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        with_name(key, self.read_start(key, most).await)
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let written = self.transact("readwrite", |store| {
            // Both records change in one transaction, so they cannot disagree.
            match bytes.get(..START_BYTES) {
                Some(start) => store.put_with_key(
                    &Array::of2(&(bytes.len() as f64).into(), &buffer_of(start)),
                    &start_key(key),
                ),
                None => store.delete(&start_key(key)),
            }?;
            store.put_with_key(&buffer_of(bytes), &key.into())
        });
        with_name(key, written.await.map(drop))
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        let removed = self.transact("readwrite", |store| {
            store
                .delete(&start_key(key))
                .and_then(|_| store.delete(&key.into()))
        });
        with_name(key, removed.await.map(drop))
    }
}
