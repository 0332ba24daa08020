//! The strategy for a foreign container, such as an `IndexMap`, of a type that derives `Rewind`.
//!
//! Only serde can reach the elements. But their type tells whether they have assets, or kept fields that a load leaves
//! blank.

use std::marker::PhantomData;

use hecs::Entity;

use super::containers::fill_if_same;
use super::{Blanks, BySerde, Contents, Digest, Rewind, Savable, Via, walk};

/// [`BySerde`], with knowledge of the elements. `Element` is a type that the container may hold, or a pair of such. The
/// derive calls `holding` once for each type argument of the container.
pub struct Holding<Element>(PhantomData<Element>);

impl BySerde {
    /// An inherent method is found before the one of `tiers::__Refine`, which leaves every other strategy as it is.
    #[inline(always)]
    pub fn holding<Element>(self, _: PhantomData<Element>) -> Holding<Element> {
        Holding(PhantomData)
    }
}

impl<Element> Holding<Element> {
    /// Adds a further type argument.
    #[inline(always)]
    pub fn holding<More>(self, _: PhantomData<More>) -> Holding<(Element, More)> {
        Holding(PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Savable, Element: Rewind> Via<T> for Holding<Element> {
    fn same(a: &T, b: &T) -> bool {
        BySerde::same(a, b)
    }

    fn heap_bytes(value: &T) -> usize {
        BySerde::heap_bytes(value)
    }

    fn list_contents(out: &mut Contents) {
        out.serde_only::<T>();
        out.cloned_whole(Element::list_contents);
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        BySerde::visit_entities(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        BySerde::map_entities(value, map);
    }

    fn fill_kept(value: &mut T, base: &T, out: &mut Blanks) {
        fill_if_same::<T, Self>(value, base, out, |value, out| {
            let fields = Contents::of::<Element>().unsaved_fields;
            // Only the types that this very value holds count, so that an empty container reports nothing.
            walk::visit_types(value, &mut |met| {
                for (owner, field) in &fields {
                    if met.name().trim_start_matches('&') == *owner {
                        out.note(field);
                    }
                }
            });
        });
    }

    fn digest(value: &T, out: &mut Digest) {
        BySerde::digest(value, out);
    }
}
