//! The strategies for what can only be stored as clones.

use std::sync::Arc;

use hecs::Entity;

use super::strategies::{forward_changes, shared_changes};
use super::{Blanks, Contents, Differences, Digest, Via};

/// For a type that can only be cloned.
pub struct ByClone;

#[diagnostic::do_not_recommend]
impl<T: Clone> Via<T> for ByClone {
    fn same(_: &T, _: &T) -> bool {
        false
    }

    fn list_contents(out: &mut Contents) {
        out.uncounted::<T>();
    }
}

/// For an `Arc` whose content cannot be seen.
pub struct ByPointer;

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Via<Arc<T>> for ByPointer {
    #[inline]
    fn same(a: &Arc<T>, b: &Arc<T>) -> bool {
        Arc::ptr_eq(a, b)
    }

    shared_changes!(Arc<T>, |_| 0);

    fn list_contents(out: &mut Contents) {
        out.uncounted::<Arc<T>>();
    }
}

/// For a function pointer or an asset's handle. One function can have two addresses, which costs no more than a
/// needless copy.
pub struct ByEquality;

#[diagnostic::do_not_recommend]
impl<T: Clone + PartialEq> Via<T> for ByEquality {
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }

    fn list_contents(out: &mut Contents) {
        out.uncounted::<T>();
    }
}

/// For a field that the game wants cloned. It is recorded by `Stored`, and looked into by `ScannedArchetype`.
pub struct Cloned<Stored, ScannedArchetype>(pub Stored, pub ScannedArchetype);

#[diagnostic::do_not_recommend]
impl<T: Clone, Stored: Via<T>, ScannedArchetype: Via<T>> Via<T>
    for Cloned<Stored, ScannedArchetype>
{
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        Stored::same(a, b)
    }

    forward_changes!(T => Stored as Via<T>);

    fn list_contents(out: &mut Contents) {
        Stored::list_contents(out);
        out.cloned_whole(ScannedArchetype::list_contents);
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        ScannedArchetype::visit_entities(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        ScannedArchetype::map_entities(value, map);
    }

    fn fill_kept(value: &mut T, base: &T, out: &mut Blanks) {
        ScannedArchetype::fill_kept(value, base, out);
    }

    fn digest(value: &T, out: &mut Digest) {
        if out.view.sees_clones() {
            ScannedArchetype::digest(value, out);
        }
    }

    fn differences(a: &T, b: &T, out: &mut Differences) {
        ScannedArchetype::differences(a, b, out);
    }
}
