//! The strategies for what can only be stored as clones.

use std::sync::Arc;

use hecs::Entity;

use super::strategies::{forward_changes, shared_changes};
use super::{Blanks, Contents, Differences, Digest, Via};

/// For a type that can only be cloned. It cannot be compared, so it counts as changed in every frame.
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

/// For an `Arc` whose content cannot be seen. It is compared by address.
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

/// For a field that is marked `#[rewind(clone)]`, or a boxed trait object. The strategy `Recording` compares and stores
/// it. `Inspecting` looks into it for entities, kept fields and differences.
pub struct Cloned<Recording, Inspecting>(pub Recording, pub Inspecting);

#[diagnostic::do_not_recommend]
impl<T: Clone, Recording: Via<T>, Inspecting: Via<T>> Via<T> for Cloned<Recording, Inspecting> {
    #[inline]
    fn same(a: &T, b: &T) -> bool {
        Recording::same(a, b)
    }

    forward_changes!(T => Recording as Via<T>);

    fn list_contents(out: &mut Contents) {
        Recording::list_contents(out);
        out.cloned_whole(Inspecting::list_contents);
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        Inspecting::visit_entities(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        Inspecting::map_entities(value, map);
    }

    fn fill_kept(value: &mut T, base: &T, out: &mut Blanks) {
        Inspecting::fill_kept(value, base, out);
    }

    fn digest(value: &T, out: &mut Digest) {
        if out.view.sees_clones() {
            Inspecting::digest(value, out);
        }
    }

    fn differences(a: &T, b: &T, out: &mut Differences) {
        Inspecting::differences(a, b, out);
    }
}
