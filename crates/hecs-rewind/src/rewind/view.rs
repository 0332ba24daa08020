//! How much of a value a digest or a comparison sees.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;

/// Which of a value's state goes into a digest. A check compares under several of these to find the cause of a desync.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ComparisonMode {
    /// What peers compare, and so what no release may change. It leaves out boxed trait objects, and the fields that
    /// are marked `#[rewind(clone)]`.
    #[default]
    Checksum,
    /// As `Checksum`, and those objects and fields, as far as they can be looked into.
    Difference,
    /// As `Difference`, and the order of hash tables.
    WithOrder,
    /// As `Difference`, without the order of any collection that only serde shows.
    WithoutOrder,
    /// As `Difference`, and the fields that serde skips.
    WithSkipped,
}

/// Whether a collection's order is part of its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Matters,
    DoesNotMatter,
}

/// The [`Order`] that a game has declared for each of its foreign collections, by type. The registry's builder fills
/// it, and a walk through serde reads it.
#[derive(Clone, Default)]
pub(crate) struct Orders(Option<Arc<AHashMap<TypeId, Order>>>);

impl Orders {
    /// Declares the order of `T`. A serializer may be handed a reference or a pointer in its place, so those types are
    /// entered too.
    pub fn insert<T: 'static>(&mut self, order: Order) {
        let forms = [
            TypeId::of::<T>(),
            TypeId::of::<&T>(),
            TypeId::of::<Box<T>>(),
            TypeId::of::<&Box<T>>(),
            TypeId::of::<Arc<T>>(),
            TypeId::of::<&Arc<T>>(),
        ];
        Arc::make_mut(self.0.get_or_insert_default()).extend(forms.map(|form| (form, order)));
    }

    #[inline]
    pub(super) fn of(&self, id: TypeId) -> Option<Order> {
        self.0.as_ref()?.get(&id).copied()
    }
}

/// All that decides what a digest sees. The registry makes one for a [`ComparisonMode`].
#[derive(Clone, Default)]
pub(crate) struct DigestOptions {
    pub mode: ComparisonMode,
    pub orders: Orders,
}

impl DigestOptions {
    /// Whether boxed trait objects and `#[rewind(clone)]` fields go into a digest.
    pub(super) fn sees_clones(&self) -> bool {
        self.mode != ComparisonMode::Checksum
    }
}

/// What a digest notes on its way through a value. Only the `check` module asks for it.
#[derive(Default)]
pub(crate) struct DigestFindings {
    /// By address: the size of the digest of each `Arc`'s content.
    pub shared: AHashMap<usize, usize>,
    /// The names of the foreign map types whose order the game has not declared, and which was guessed not to matter.
    pub guessed: BTreeSet<&'static str>,
}
