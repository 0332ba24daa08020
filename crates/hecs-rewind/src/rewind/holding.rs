//! For a foreign container, such as an `IndexMap`, of a type that derives `Rewind`.
//!
//! Only serde can reach the elements. But their type tells whether they have assets, or kept fields that a load leaves
//! blank.

use std::marker::PhantomData;

use hecs::Entity;

use super::{Blanks, BySerde, Contents, Digest, Rewind, Savable, Via, walk};

/// `Held` is a type that the container may hold, or a pair of such.
pub struct Holding<Held>(PhantomData<Held>);

impl BySerde {
    /// Comes before the method of this name that every other strategy has.
    #[inline(always)]
    pub fn holding<Held>(self, _: PhantomData<Held>) -> Holding<Held> {
        Holding(PhantomData)
    }
}

impl<Held> Holding<Held> {
    #[inline(always)]
    pub fn holding<More>(self, _: PhantomData<More>) -> Holding<(Held, More)> {
        Holding(PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Savable, Held: Rewind> Via<T> for Holding<Held> {
    fn same(a: &T, b: &T) -> bool {
        BySerde::same(a, b)
    }

    fn heap_bytes(value: &T) -> usize {
        BySerde::heap_bytes(value)
    }

    fn list_contents(out: &mut Contents) {
        out.serde_only::<T>();
        out.cloned_whole(Held::list_contents);
    }

    fn visit_entities(value: &T, visit: &mut dyn FnMut(Entity)) {
        BySerde::visit_entities(value, visit);
    }

    fn map_entities(value: &mut T, map: &mut dyn FnMut(Entity) -> Entity) {
        BySerde::map_entities(value, map);
    }

    fn fill_kept(value: &mut T, base: &T, out: &mut Blanks) {
        out.fill_if_same::<T, Self>(value, base, |value, out| {
            let fields = Contents::of::<Held>().unsaved_fields;
            walk::visit_types(value, &mut |shown| {
                let of_type = fields
                    .iter()
                    .filter(|(owner, _)| shown.name().trim_start_matches('&') == *owner);
                of_type.for_each(|(_, name)| out.note(name));
            });
        });
    }

    fn digest(value: &T, out: &mut Digest) {
        BySerde::digest(value, out);
    }
}
