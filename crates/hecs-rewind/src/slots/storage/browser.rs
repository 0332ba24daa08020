use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use js_sys::{Array, Object, Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::{Closure, JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, DomException, IdbDatabase, IdbFactory, IdbObjectStore, IdbRequest, IdbTransaction,
};

use super::{Storage, start_of};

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
        let text = Self::items()?
            .get_item(&format!("{}{key}", self.prefix))
            .map_err(io_error)?
            .ok_or(io::ErrorKind::NotFound)?;
        // Text that is no longer Base64 is a damaged save, not a failure of the storage.
        Ok(start_of(
            &STANDARD.decode(&text).unwrap_or_else(|_| text.into_bytes()),
            most,
        ))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        Self::items()?
            .set_item(&format!("{}{key}", self.prefix), &STANDARD.encode(bytes))
            .map_err(io_error)
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        Self::items()?
            .remove_item(&format!("{}{key}", self.prefix))
            .map_err(io_error)
    }
}

/// Storage in the browser's IndexedDB.
#[derive(Clone, Debug)]
pub struct IndexedDb {
    database: String,
}

const STORE: &str = "slots";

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

    /// Makes one request in a transaction of its own, and gives its result once that has been committed.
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
            let request = make(transaction.object_store(STORE)?)?;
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
}

// A save is stored as a blob, because a part of one can be read without the rest.
impl Storage for IndexedDb {
    async fn keys(&self) -> io::Result<Vec<String>> {
        let keys: Array = self
            .transact("readonly", |store| store.get_all_keys())
            .await?
            .unchecked_into();
        Ok(keys.iter().filter_map(|key| key.as_string()).collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let blob: Blob = self
            .transact("readonly", |store| store.get(&key.into()))
            .await?
            .dyn_into()
            .map_err(|_| io::ErrorKind::NotFound)?;
        let start = blob
            .slice_with_f64_and_f64(0.0, blob.size().min(most as f64))
            .map_err(io_error)?;
        let buffer = JsFuture::from(start.array_buffer())
            .await
            .map_err(io_error)?;
        Ok((Uint8Array::new(&buffer).to_vec(), blob.size() as u64))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let blob = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes)))
            .map_err(io_error)?;
        self.transact("readwrite", |store| store.put_with_key(&blob, &key.into()))
            .await
            .map(drop)
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.transact("readwrite", |store| store.delete(&key.into()))
            .await
            .map(drop)
    }
}
