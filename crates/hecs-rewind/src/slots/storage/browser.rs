use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use js_sys::{Array, Object, Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::{Closure, JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, DomException, IdbDatabase, IdbFactory, IdbObjectStore, IdbRequest, IdbTransaction,
};

use super::{Storage, named, start_of};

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
#[derive(Clone, Debug)]
pub struct LocalStorage {
    prefix: String,
}

impl LocalStorage {
    /// `game` keeps these saves apart from those of other games on the same site.
    pub fn new(game: &str) -> Self {
        Self {
            prefix: format!("hecs-rewind/{}/{game}/", game.len()),
        }
    }

    fn items() -> io::Result<web_sys::Storage> {
        global("localStorage")
    }

    fn with_item<T>(
        &self,
        key: &str,
        call: impl FnOnce(web_sys::Storage, &str) -> Result<T, JsValue>,
    ) -> io::Result<T> {
        let name = format!("{}{key}", self.prefix);
        named(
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
        let text = named(key, text.ok_or(io::ErrorKind::NotFound.into()))?;
        // Text that is no longer Base64 is a damaged save, not a failure of the storage.
        Ok(start_of(
            &STANDARD.decode(&text).unwrap_or_else(|_| text.into_bytes()),
            most,
        ))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        self.with_item(key, |items, name| {
            items.set_item(name, &STANDARD.encode(bytes))
        })
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.with_item(key, |items, name| items.remove_item(name))
    }
}

/// Storage in the browser's IndexedDB.
#[derive(Clone, Debug)]
pub struct IndexedDb {
    database: String,
}

const STORE: &str = "slots";

/// A value can only be read whole. So a larger one has a second record, of its length and this many bytes of its start,
/// which serves a listing.
const START: usize = 128 << 10;

/// The key of that record. It is a list, and so is no key of ours.
fn start_key(key: &str) -> JsValue {
    Array::of1(&key.into()).into()
}

/// Safari's private mode refuses a blob, and takes this.
fn buffer_of(bytes: &[u8]) -> JsValue {
    Uint8Array::from(bytes).buffer().into()
}

fn at_most(buffer: &JsValue, most: u64) -> (Vec<u8>, u64) {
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

    async fn open(&self) -> io::Result<IdbDatabase> {
        let request = global::<IdbFactory>("indexedDB")?
            .open_with_u32(&self.database, 1)
            .map_err(io_error)?;
        let opening = request.clone();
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
        let outcome = outcome.await;
        database.close();
        outcome.map_err(io_error)
    }

    async fn read_start(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        if most <= START as u64
            && let Ok(record) = self
                .transact("readonly", |store| store.get(&start_key(key)))
                .await?
                .dyn_into::<Array>()
        {
            return Ok((
                at_most(&record.get(1), most).0,
                record.get(0).as_f64().unwrap_or(0.0) as u64,
            ));
        }
        match self
            .transact("readonly", |store| store.get(&key.into()))
            .await?
            .dyn_into::<Blob>()
        {
            // Format version 1 was stored so.
            Ok(blob) => {
                let start = blob
                    .slice_with_f64_and_f64(0.0, blob.size().min(most as f64))
                    .map_err(io_error)?;
                let buffer = JsFuture::from(start.array_buffer())
                    .await
                    .map_err(io_error)?;
                Ok((at_most(&buffer, most).0, blob.size() as u64))
            }
            Err(value) if value.is_undefined() => Err(io::ErrorKind::NotFound.into()),
            Err(buffer) => Ok(at_most(&buffer, most)),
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
        named(key, self.read_start(key, most).await)
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let written = self.transact("readwrite", |store| {
            match bytes.get(..START) {
                Some(start) => store.put_with_key(
                    &Array::of2(&(bytes.len() as f64).into(), &buffer_of(start)),
                    &start_key(key),
                ),
                None => store.delete(&start_key(key)),
            }?;
            store.put_with_key(&buffer_of(bytes), &key.into())
        });
        named(key, written.await.map(drop))
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        let removed = self.transact("readwrite", |store| {
            store
                .delete(&start_key(key))
                .and_then(|_| store.delete(&key.into()))
        });
        named(key, removed.await.map(drop))
    }
}
