//! Finds the entities in a value that shows its content only to serde.
//!
//! A handle reaches a serializer as a bare `u64`. Mostly it is known by the type that was handed over last. But a wrapper
//! such as `Reverse`, `Arc` or a `#[serde(transparent)]` struct passes its content on unseen. There the value is read
//! back with that number replaced by one that is no valid handle. If hecs refuses it, the number was a handle.

use std::any::TypeId;
use std::cell::RefCell;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::values::{self, Decoder, ValueError};

use super::Savable;
use super::walk::{SerdeType, visit_words};

thread_local! {
    /// For each wrapper that has been tried, whether its `u64` is a handle.
    static WRAPPERS: RefCell<AHashMap<TypeId, bool>> = RefCell::default();
}

/// One `u64` that is to become another, wherever a value holds it.
struct Replacement {
    old: u64,
    new: u64,
}

/// Calls `visit` with each entity in `value`. Those behind a wrapper come last.
pub(super) fn visit<T: Savable>(value: &T, visit: &mut dyn FnMut(Entity)) {
    let mut candidates = Vec::new();
    visit_words(value, &mut |word, holder| {
        classify_word(word, holder, visit, &mut candidates)
    });
    for (entity, wrapper) in candidates {
        let known = WRAPPERS.with_borrow(|wrappers| wrappers.get(&wrapper.id()).copied());
        if known.unwrap_or_else(|| try_as_handle(value, entity, wrapper)) {
            visit(entity);
        }
    }
}

/// Visits a word that is known to be a handle, and adds one that may be to `candidates`. `holder` is the innermost type
/// around the word that serde shows.
fn classify_word(
    word: u64,
    holder: SerdeType,
    visit: &mut dyn FnMut(Entity),
    candidates: &mut Vec<(Entity, SerdeType)>,
) {
    let Some(entity) = Entity::from_bits(word) else {
        return;
    };
    let id = holder.id();
    let entity_types = [
        TypeId::of::<Entity>(),
        TypeId::of::<&Entity>(),
        TypeId::of::<Box<Entity>>(),
    ];
    if entity_types.contains(&id) {
        visit(entity);
    } else if id != TypeId::of::<u64>() && id != TypeId::of::<&u64>() {
        candidates.push((entity, holder));
    }
}

/// Tries whether `value` holds these bits as a handle. The answer is remembered for the wrapper's type, if it is sure
/// to be the same for other values of that type.
#[cold]
fn try_as_handle<T: Savable>(value: &T, entity: Entity, wrapper: SerdeType) -> bool {
    /// No handle has generation 0, so hecs refuses this. It is not 0, which a `NonZeroU64` would refuse too.
    const NO_HANDLE: u64 = 1;
    let word = entity.to_bits().get();
    // A value that cannot be read back at all shows nothing.
    if with_words_replaced(value, &[]).is_err() {
        return false;
    }
    let spoilt = Replacement {
        old: word,
        new: NO_HANDLE,
    };
    let is_refused = with_words_replaced(value, &[spoilt]).is_err_and(|error| {
        // hecs' message names `Entity`. An untagged enum drops the errors of its variants, and gives its own.
        ["`Entity`", "untagged enum"]
            .iter()
            .any(|sign| error.to_string().contains(sign))
    });
    // The same bits under another type would have been spoilt too, and may be what was refused.
    let mut is_alone = true;
    visit_words(value, &mut |other, holder| {
        is_alone &= other != word || holder.id() == wrapper.id()
    });
    // A trait object, and serde's buffer for `flatten` and `tag`, can hold anything.
    let is_general = wrapper.name().contains("dyn ") || wrapper.name().ends_with("Content");
    if (is_alone || !is_refused) && !is_general {
        WRAPPERS.with_borrow_mut(|wrappers| wrappers.insert(wrapper.id(), is_refused));
    }
    is_refused
}

/// Replaces each entity in `value`. A value that cannot be written out and read back stays as it is.
pub(super) fn map<T: Savable>(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
    let mut replacements = Vec::new();
    visit(value, &mut |old| {
        replacements.push(Replacement {
            old: old.to_bits().get(),
            new: map(old).to_bits().get(),
        })
    });
    replacements.retain(|Replacement { old, new }| old != new);
    if !replacements.is_empty()
        && let Ok(copy) = with_words_replaced(value, &replacements)
    {
        *value = copy;
    }
}

/// A copy with some words changed. The only way to change what serde shows is to write the value out and read it back.
fn with_words_replaced<T: Savable>(
    value: &T,
    replacements: &[Replacement],
) -> Result<T, ValueError> {
    let mut bytes = Vec::new();
    // The encoder stores each old word as its position in the list, and the decoder asks what to put in its place.
    let encoding = values::encode(&mut bytes, u32::MAX, |encoder| {
        encoder.row(
            value,
            replacements
                .iter()
                .map(|replacement| replacement.old)
                .zip(0..),
        )
    })?;
    Decoder::new(&encoding, &bytes, |at| Some(replacements[at as usize].new)).row()
}
