//! Values that many rows share by `Arc`, stored once. These are the functions that a field's serde attribute leads to.
//!
//! The column's shapes hold each such value as a [`Shape::Stored`](super::Shape::Stored), and a row holds only its
//! number. So rows can still be skipped, or copied to another file, one by one.
//!
//! serde has no word for sharing. The value goes through it as a newtype with a name of ours, and all else through the
//! thread-locals in `sharing`.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use super::encode::identity_of;
use super::sharing::{self, NEWTYPE, with_cache};

/// Serializes the content of an `Arc` so that a column stores it once. Other formats see a newtype around it.
///
/// # Errors
/// Those of the content.
pub fn write_shared<T: Serialize + ?Sized + 'static, S: Serializer>(
    value: &Arc<T>,
    to: S,
) -> Result<S::Ok, S::Error> {
    sharing::offer(Some(Rc::new(value.clone())));
    let written = to.serialize_newtype_struct(NEWTYPE, &**value);
    // Another format's serializer does not take the offer, which must not be left for a later value.
    sharing::offer(None);
    written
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

/// Reads the content of the newtype, unless an equal value has been read already.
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
        let Some(identity) = sharing::take_announced() else {
            return read().map(share_by_content);
        };
        let key = (identity, TypeId::of::<T>());
        // The content lies apart from the row, so it can be left unread.
        if let Some(value) = with_cache(|cache| cache.read.get(&key)?.downcast_ref().cloned()) {
            return Ok(value);
        }
        let value = read()?;
        with_cache(|cache| cache.read.insert(key, Rc::new(value.clone())));
        Ok(value)
    }
}

/// Hashes a value that came with no identity, and returns the first `Arc` that was read with an equal value.
///
/// That is for a value that was saved for each owner, or that has come through serde's buffer for `flatten`, `tag` or
/// `untagged`.
fn share_by_content<T: Serialize + ?Sized + 'static>(value: Arc<T>) -> Arc<T> {
    // Each of our decoders holds a `Sharing`, so without one this is another format's reader.
    if !sharing::is_active() {
        return value;
    }
    let Some(identity) = identity_of(&*value) else {
        return value;
    };
    let shared = with_cache(|cache| {
        let first = cache
            .read
            .entry((identity, TypeId::of::<T>()))
            .or_insert_with(|| Rc::new(value.clone()));
        first.downcast_ref().cloned()
    });
    shared.unwrap_or(value)
}
