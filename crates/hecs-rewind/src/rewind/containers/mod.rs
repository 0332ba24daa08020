//! The standard containers, given a strategy for what they hold.
//!
//! Collections are compared in iteration order, hashed ones too: a clone iterates as its original does, and a replay
//! depends on that order. A hash table's capacity counts as well, since it decides the order of what is inserted later.
//!
//! A kept field is kept through `Option`, `Box`, arrays and tuples. In a collection no element can be told to be "the
//! same one", so there it rewinds with the rest. A load has only the base to go by. It fills a map's kept fields by
//! key, and a list's only if the list is just like the base's.
//!
//! This file has what the impls share. How their changes are written is in `change`. They use only the rest of
//! `rewind`, touch no world and do no I/O. Of the game's code they run the elements' strategies, their `Clone`, `Ord`
//! and `Hash`, and a table's hasher.

mod collections;
mod maps;
mod wrappers;

use hecs::Entity;

use super::{Blanks, Digest, Via};

/// The callback of `visit_entities`.
type VisitEntity<'a> = &'a mut dyn FnMut(Entity);

/// The callback of `map_entities`.
type MapEntity<'a> = &'a mut dyn FnMut(Entity) -> Entity;

/// Adds the number of items, and then each of them.
fn digest_in_order<T>(
    out: &mut Digest,
    items: impl ExactSizeIterator<Item = T>,
    digest: impl Fn(T, &mut Digest),
) {
    out.number(items.len() as u64);
    for item in items {
        digest(item, out);
    }
}

/// Maps the entities of a container whose content cannot be changed in place. It is rebuilt only if an entity in it
/// changes, so that its order and its sharing are not disturbed for nothing. `map` can be called twice for an entity.
fn rebuild_if_changed<T: Clone, V: Via<T>>(
    value: &mut T,
    map: MapEntity<'_>,
    rebuild: impl FnOnce(&mut T, MapEntity<'_>),
) {
    let mut would_change = false;
    V::visit_entities(value, &mut |entity| would_change |= map(entity) != entity);
    if would_change {
        rebuild(value, map);
    }
}

/// The value with its entities replaced.
fn mapped<T: Clone, V: Via<T>>(mut value: T, map: MapEntity<'_>) -> T {
    V::map_entities(&mut value, map);
    value
}

/// The heap memory of some elements. Those that have nothing to drop own none, and need no visit.
#[inline]
fn owned_by<'a, T: Clone + 'a, V: Via<T>>(elements: impl IntoIterator<Item = &'a T>) -> usize {
    if std::mem::needs_drop::<T>() {
        elements.into_iter().map(V::heap_bytes).sum()
    } else {
        0
    }
}

/// Fills the kept fields in a container whose elements have no keys. Only if it is just like its base can one tell
/// which element is which. Otherwise `note_elements` notes their kept fields as blank.
pub(super) fn fill_if_same<C: Clone, V: Via<C>>(
    value: &mut C,
    base: &C,
    out: &mut Blanks,
    note_elements: impl FnOnce(&C, &mut Blanks),
) {
    if !out.may_find::<C>(V::list_contents) {
        return;
    }
    if out.has_base() && V::same(value, base) {
        // The two differ in nothing but kept fields.
        value.clone_from(base);
    } else {
        note_elements(value, out);
    }
}

/// The change methods and `list_contents` of a container that holds a fixed number of values, each of which stays in
/// its place.
macro_rules! fixed_content {
    ($ty:ty, $($via:ident)*) => {
        forward_changes!($ty => Self as $crate::rewind::change::ChangeCodec<$ty>);

        fn list_contents(out: &mut Contents) {
            $($via::list_contents(out);)*
        }
    };
}
use fixed_content;

/// Calls a macro for each length of tuple, with the position, type and strategy of each member.
macro_rules! each_tuple {
    ($call:ident) => {
        $crate::rewind::each_tuple!($call [] (0 A VA) (1 B VB) (2 C VC) (3 D VD) (4 E VE) (5 F VF) (6 G VG) (7 H VH) (8 I VI) (9 J VJ) (10 K VK) (11 L VL));
    };
    ($call:ident [$($done:tt)*]) => {};
    ($call:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $call!($($done)* $next);
        $crate::rewind::each_tuple!($call [$($done)* $next] $($rest)*);
    };
}
pub(super) use each_tuple;
