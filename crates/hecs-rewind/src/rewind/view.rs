//! How much of a value a digest or a comparison sees.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Sight {
    /// What peers compare, and so what no release may change.
    #[default]
    Checksum,
    /// Also the fields that are stored as clones, as far as they can be looked into.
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

/// What a game has said of its foreign collections.
#[derive(Clone, Default)]
pub(crate) struct Orders(Option<Arc<AHashMap<TypeId, Order>>>);

impl Orders {
    /// serde hides references and pointers, so the collection is known behind those too.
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

#[derive(Clone, Default)]
pub(crate) struct View {
    pub sight: Sight,
    pub orders: Orders,
}

impl View {
    pub(super) fn sees_clones(&self) -> bool {
        self.sight != Sight::Checksum
    }
}

/// What a digest can note on its way through a value, for the check of a game.
#[derive(Default)]
pub(crate) struct Notes {
    /// By address: the size of the digest of each `Arc`'s content.
    pub shared: AHashMap<usize, usize>,
    /// The foreign maps whose order was taken not to matter, with nothing to tell by.
    pub guessed: BTreeSet<&'static str>,
}
