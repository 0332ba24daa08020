//! The thread-local state behind shared values.
//!
//! serde passes no context, so what `shared`, the encoder and the decoder must tell each other waits here:
//!
//! - To write, `write_shared` [offers](offer) its `Arc`, and the encoder takes that to find the value's [`identity`].
//! - To read, the decoder [announces](announce) the stored identity, and `read_shared` takes that to find an `Arc` that
//!   it has already made.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

use ahash::AHashMap;

/// The name of the newtype as which a shared value goes through serde. The encoder and the decoder watch for it.
pub(super) const NEWTYPE: &str = "rewind:shared";

/// A hash of a shared value, by which equal ones are recognized in all columns.
pub(super) type Identity = u128;

/// An `Arc` of any type. The `Arc` itself is what is erased, since its content may be unsized.
type AnyArc = Rc<dyn Any>;

/// The shared values that this thread has met since its outermost [`Sharing`] began.
#[derive(Default)]
pub(super) struct SharedCache {
    /// The identity of each value that has been written, by its address. The `Arc` keeps the value alive, so that no
    /// other can get that address.
    written: AHashMap<usize, (Option<Identity>, AnyArc)>,
    /// Each value that has been read. One stored value may be read as several types.
    pub read: AHashMap<(Identity, TypeId), AnyArc>,
}

thread_local! {
    /// How many [`Sharing`]s are alive.
    static SCOPES: Cell<usize> = const { Cell::new(0) };
    static CACHE: RefCell<Option<SharedCache>> = const { RefCell::new(None) };
    /// For the encoder: the `Arc` whose content it is being given.
    static OFFERED: Cell<Option<AnyArc>> = const { Cell::new(None) };
    /// From the decoder: the identity of the value that it is about to give.
    static ANNOUNCED: Cell<Option<Identity>> = const { Cell::new(None) };
}

/// While one of these lives, the thread reads equal shared values as one `Arc`. Each [`Decoder`](super::Decoder) has
/// one, and a load holds one across all its columns.
// It counts in a thread-local, so the marker keeps it from being sent to another thread.
pub struct Sharing(PhantomData<AnyArc>);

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
            drop(CACHE.take());
        }
    }
}

/// Whether a [`Sharing`] is alive on this thread.
#[inline]
pub(super) fn is_active() -> bool {
    SCOPES.get() > 0
}

/// Lends out the thread's cache. `access` must not read or write a value, which could need the cache again.
pub(super) fn with_cache<R>(access: impl FnOnce(&mut SharedCache) -> R) -> R {
    CACHE.with_borrow_mut(|cache| access(cache.get_or_insert_default()))
}

/// Tells the encoder which `Arc` the next shared value comes from, or with `None` withdraws that.
#[inline]
pub(super) fn offer(arc: Option<AnyArc>) {
    OFFERED.set(arc);
}

/// The identity of the value that is on offer. `identify` computes it, once for each `Arc`.
///
/// A value has none if it cannot be shared, or if it has come through serde's buffer and not from its `Arc`.
pub(super) fn identity<T: ?Sized, E>(
    value: &T,
    identify: impl FnOnce() -> Result<Option<Identity>, E>,
) -> Result<Option<Identity>, E> {
    let Some(arc) = OFFERED.take() else {
        return Ok(None);
    };
    let address = std::ptr::from_ref(value).addr();
    if let Some(identity) =
        with_cache(|cache| cache.written.get(&address).map(|(identity, _)| *identity))
    {
        return Ok(identity);
    }
    // The cache is not borrowed during this call, since the value may hold other shared values.
    let identity = identify()?;
    with_cache(|cache| cache.written.insert(address, (identity, arc)));
    Ok(identity)
}

/// Tells `read_shared` the identity of the value that the decoder is about to give it.
pub(super) fn announce(identity: Identity) {
    ANNOUNCED.set(Some(identity));
}

/// Takes what [`announce`] has left. There is nothing if the value does not come straight from a stored shared value.
#[inline]
pub(super) fn take_announced() -> Option<Identity> {
    ANNOUNCED.take()
}
