//! Values that many rows share by `Arc`, stored once.
//!
//! The column's shapes hold each such value as a [`Shape::StoredRows`](super::Shape::Stored), and a row holds only its
//! number. So rows can still be skipped, or copied to another file, one by one.
//!
//! serde has no word for sharing. The value goes through it as a newtype with a name of ours, and what else the two
//! sides must tell each other waits in a thread-local.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use ahash::AHashMap;
use serde::de::{Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

pub(super) const NEWTYPE: &str = "rewind:shared";

/// A hash of a shared value, by which equal ones are known in all columns.
pub(super) type Identity = u128;

/// An `Arc` of any type.
type Pointer = Rc<dyn Any>;

#[derive(Default)]
struct Known {
    /// By address. Each keeps its value alive, so that no other can get that address.
    written: AHashMap<usize, (Option<Identity>, Pointer)>,
    read: AHashMap<(Identity, TypeId), Pointer>,
}

thread_local! {
    /// How many [`Sharing`]s are alive.
    static SCOPES: Cell<usize> = const { Cell::new(0) };
    static KNOWN: RefCell<Option<Known>> = const { RefCell::new(None) };
    /// For the encoder: the `Arc` whose content it is being given.
    static OFFERED: Cell<Option<Pointer>> = const { Cell::new(None) };
    /// From the decoder: the value that it is about to give.
    static ANNOUNCED: Cell<Option<Identity>> = const { Cell::new(None) };
}

/// While one of these lives, the thread reads equal shared values as one `Arc`. Each [`Decoder`](super::Decoder) has
/// one, and a load holds one across all its columns.
pub struct Sharing(PhantomData<Pointer>);

impl Sharing {
    /// Starts to remember shared values, unless the thread does so already.
    pub fn begin() -> Self {
        SCOPES.set(SCOPES.get() + 1);
        Self(PhantomData)
    }
}

impl Drop for Sharing {
    fn drop(&mut self) {
        SCOPES.set(SCOPES.get() - 1);
        if SCOPES.get() == 0 {
            drop(KNOWN.take());
        }
    }
}

fn known<R>(access: impl FnOnce(&mut Known) -> R) -> R {
    KNOWN.with_borrow_mut(|known| access(known.get_or_insert_default()))
}

/// Serializes the content of an `Arc` so that a column stores it once. Other formats see a newtype around it.
///
/// # Errors
/// Those of the content.
pub fn write_shared<T: Serialize + ?Sized + 'static, S: Serializer>(
    value: &Arc<T>,
    to: S,
) -> Result<S::Ok, S::Error> {
    OFFERED.set(Some(Rc::new(value.clone())));
    let written = to.serialize_newtype_struct(NEWTYPE, &**value);
    OFFERED.set(None);
    written
}

/// The identity of the value that is being offered, which `identify` is asked for once. It has none if it cannot be
/// shared, or has come through serde's buffer and not from its `Arc`.
pub(super) fn identity<T: ?Sized, E>(
    value: &T,
    identify: impl FnOnce() -> Result<Option<Identity>, E>,
) -> Result<Option<Identity>, E> {
    let Some(pointer) = OFFERED.take() else {
        return Ok(None);
    };
    let address = std::ptr::from_ref(value).addr();
    if let Some(identity) = known(|known| known.written.get(&address).map(|it| it.0)) {
        return Ok(identity);
    }
    let identity = identify()?;
    known(|known| known.written.insert(address, (identity, pointer)));
    Ok(identity)
}

pub(super) fn announce(identity: Identity) {
    ANNOUNCED.set(Some(identity));
}

/// Reads what [`write_shared`] wrote, or the content by itself.
///
/// # Errors
/// Those of the content.
pub fn read_shared<'de, T: Serialize + ?Sized + 'static, D: Deserializer<'de>>(
    from: D,
) -> Result<Arc<T>, D::Error>
where
    Box<T>: Deserialize<'de>,
{
    from.deserialize_newtype_struct(NEWTYPE, SharedVisitor(PhantomData))
}

struct SharedVisitor<T: ?Sized>(PhantomData<T>);

impl<'de, T: Serialize + ?Sized + 'static> Visitor<'de> for SharedVisitor<T>
where
    Box<T>: Deserialize<'de>,
{
    type Value = Arc<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a shared value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, content: D) -> Result<Arc<T>, D::Error> {
        let read = || Box::deserialize(content).map(Arc::from);
        let Some(key) = ANNOUNCED
            .take()
            .map(|identity| (identity, TypeId::of::<T>()))
        else {
            return read().map(share_by_content);
        };
        // The content lies apart from the row, so nothing has to be passed over.
        if let Some(value) = known(|known| known.read.get(&key)?.downcast_ref().cloned()) {
            return Ok(value);
        }
        let value = read()?;
        known(|known| known.read.insert(key, Rc::new(value.clone())));
        Ok(value)
    }
}

/// For a value that was saved for each owner, or that has come through serde's buffer for `flatten`, `tag` or `untagged`.
fn share_by_content<T: Serialize + ?Sized + 'static>(value: Arc<T>) -> Arc<T> {
    // With no scope this is another format's reader.
    if SCOPES.get() == 0 {
        return value;
    }
    let Some(identity) = super::encode::identity_of(&*value) else {
        return value;
    };
    let shared = known(|known| {
        let first = known
            .read
            .entry((identity, TypeId::of::<T>()))
            .or_insert_with(|| Rc::new(value.clone()));
        first.downcast_ref().cloned()
    });
    shared.unwrap_or(value)
}
