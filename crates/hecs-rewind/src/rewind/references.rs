//! Finds the entities in a value that shows its content only to serde.
//!
//! A handle reaches a serializer as a bare `u64`. Mostly it is known by the type that was handed over last. But a wrapper
//! such as `Reverse`, `Arc` or a `#[serde(transparent)]` struct passes its content on unseen. There the value is read
//! back with that number spoilt, and hecs' refusal gives the handle away.

use std::any::TypeId;
use std::cell::RefCell;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::values::{self, Decoder, ValueError};

use super::Savable;
use super::walk::{Shown, visit_words};

thread_local! {
    /// For each wrapper that has been tried, whether its `u64` is a handle.
    static WRAPPERS: RefCell<AHashMap<TypeId, bool>> = RefCell::default();
}

pub(super) fn visit<T: Savable>(value: &T, visit: &mut dyn FnMut(Entity)) {
    let mut wrapped = Vec::new();
    visit_words(value, &mut |word, shown| {
        sort(word, shown, visit, &mut wrapped)
    });
    for (entity, wrapper) in wrapped {
        let known = WRAPPERS.with_borrow(|wrappers| wrappers.get(&wrapper.id()).copied());
        if known.unwrap_or_else(|| is_handle(value, entity, wrapper)) {
            visit(entity);
        }
    }
}

/// Visits a word that is known to be a handle, and sets aside one that may be.
fn sort(
    word: u64,
    shown: Shown,
    visit: &mut dyn FnMut(Entity),
    wrapped: &mut Vec<(Entity, Shown)>,
) {
    let Some(entity) = Entity::from_bits(word) else {
        return;
    };
    let id = shown.id();
    if [
        TypeId::of::<Entity>(),
        TypeId::of::<&Entity>(),
        TypeId::of::<Box<Entity>>(),
    ]
    .contains(&id)
    {
        visit(entity);
    } else if id != TypeId::of::<u64>() && id != TypeId::of::<&u64>() {
        wrapped.push((entity, shown));
    }
}

/// Tries whether `value` holds these bits as a handle, and remembers the answer for the wrapper if it will hold again.
#[cold]
fn is_handle<T: Savable>(value: &T, entity: Entity, wrapper: Shown) -> bool {
    /// No handle has generation 0, and a `NonZeroU64` takes it.
    const NO_HANDLE: u64 = 1;
    let word = entity.to_bits().get();
    // A value that cannot be read back at all shows nothing.
    if replaced(value, &[]).is_err() {
        return false;
    }
    let is_refused = replaced(value, &[[word, NO_HANDLE]]).is_err_and(|error| {
        // An untagged enum drops the errors of its variants.
        ["`Entity`", "untagged enum"]
            .iter()
            .any(|sign| error.to_string().contains(sign))
    });
    // The same bits under another type would have been spoilt too, and may be what was refused.
    let mut is_alone = true;
    visit_words(value, &mut |other, shown| {
        is_alone &= other != word || shown.id() == wrapper.id()
    });
    // A trait object, and serde's buffer for `flatten` and `tag`, can hold anything.
    let is_general = wrapper.name().contains("dyn ") || wrapper.name().ends_with("Content");
    if (is_alone || !is_refused) && !is_general {
        WRAPPERS.with_borrow_mut(|wrappers| wrappers.insert(wrapper.id(), is_refused));
    }
    is_refused
}

pub(super) fn map<T: Savable>(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
    let mut changes = Vec::new();
    visit(value, &mut |old| {
        changes.push([old, map(old)].map(|entity| entity.to_bits().get()))
    });
    changes.retain(|[old, new]| old != new);
    if !changes.is_empty()
        && let Ok(copy) = replaced(value, &changes)
    {
        *value = copy;
    }
}

/// A copy with some words changed. The only way to change what serde shows is to write the value out and read it back.
fn replaced<T: Savable>(value: &T, changes: &[[u64; 2]]) -> Result<T, ValueError> {
    let mut bytes = Vec::new();
    let encoding = values::encode(&mut bytes, u32::MAX, |encoder| {
        encoder.row(value, changes.iter().map(|[old, _]| *old).zip(0..))
    })?;
    Decoder::new(&encoding, &bytes, |at| Some(changes[at as usize][1])).row()
}
