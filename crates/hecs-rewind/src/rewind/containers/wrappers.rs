//! `Box`, `Arc`, `Result` and tuples, which pass each call on to their content.

use std::sync::Arc;

use super::{MapEntity, VisitEntity, each_tuple, fill_if_same, fixed_content, rebuild_if_changed};
use crate::rewind::strategies::{Own, forward_changes, rewind_via, shared_changes};
use crate::rewind::{Blanks, Contents, Digest, Fingerprint, Inside, Rewind, Via};

#[diagnostic::do_not_recommend]
impl<T: Clone, V: Via<T>, Rest> Via<Box<T>> for Inside<(V, Rest)> {
    fn same(a: &Box<T>, b: &Box<T>) -> bool {
        V::same(a, b)
    }

    fn heap_bytes(value: &Box<T>) -> usize {
        size_of::<T>() + V::heap_bytes(value)
    }

    fn visit_entities(value: &Box<T>, visit: VisitEntity<'_>) {
        V::visit_entities(value, visit);
    }

    fn map_entities(value: &mut Box<T>, map: MapEntity<'_>) {
        V::map_entities(value, map);
    }

    fn keeps(depth: u8) -> bool {
        V::keeps(depth)
    }

    fixed_content!(Box<T>, V);

    fn fill_kept(value: &mut Box<T>, base: &Box<T>, out: &mut Blanks) {
        V::fill_kept(value, base, out);
    }

    fn restore(value: &mut Box<T>, from: &Box<T>) {
        V::restore(value, from);
    }

    fn layout(out: &mut Fingerprint) {
        out.word("Box");
        V::layout(out);
    }

    fn digest(value: &Box<T>, out: &mut Digest) {
        V::digest(value, out);
    }
}

rewind_via!([T: Rewind] Box<T> => Inside<(Own, ())>);

#[diagnostic::do_not_recommend]
impl<T: Clone, V: Via<T>, Rest> Via<Arc<T>> for Inside<(V, Rest)> {
    #[inline]
    fn same(a: &Arc<T>, b: &Arc<T>) -> bool {
        Arc::ptr_eq(a, b) || V::same(a, b)
    }

    shared_changes!(Arc<T>, V::heap_bytes);

    fn fill_kept(value: &mut Arc<T>, base: &Arc<T>, out: &mut Blanks) {
        fill_if_same::<_, Self>(value, base, out, |value, out| {
            out.without_base(&**value, V::fill_kept)
        });
    }

    fn list_contents(out: &mut Contents) {
        out.estimated::<Arc<T>>();
        V::list_contents(out);
    }

    fn visit_entities(value: &Arc<T>, visit: VisitEntity<'_>) {
        V::visit_entities(value, visit);
    }

    fn map_entities(value: &mut Arc<T>, map: MapEntity<'_>) {
        rebuild_if_changed::<_, Self>(value, map, |value, map| {
            V::map_entities(Arc::make_mut(value), map)
        });
    }

    fn layout(out: &mut Fingerprint) {
        out.word("Arc");
        V::layout(out);
    }

    fn digest(value: &Arc<T>, out: &mut Digest) {
        out.shared(value, |out| V::digest(value, out));
    }
}

rewind_via!([T: Rewind] Arc<T> => Inside<(Own, ())>);

#[diagnostic::do_not_recommend]
impl<T: Clone, E: Clone, V: Via<T>, ErrVia: Via<E>> Via<Result<T, E>> for Inside<(V, ErrVia)> {
    fn same(a: &Result<T, E>, b: &Result<T, E>) -> bool {
        match (a, b) {
            (Ok(a), Ok(b)) => V::same(a, b),
            (Err(a), Err(b)) => ErrVia::same(a, b),
            _ => false,
        }
    }

    fixed_content!(Result<T, E>, V ErrVia);

    fn fill_kept(value: &mut Result<T, E>, base: &Result<T, E>, out: &mut Blanks) {
        match (value, base) {
            (Ok(value), Ok(base)) => V::fill_kept(value, base, out),
            (Err(error), Err(base)) => ErrVia::fill_kept(error, base, out),
            (Ok(value), Err(_)) => out.without_base(value, V::fill_kept),
            (Err(error), Ok(_)) => out.without_base(error, ErrVia::fill_kept),
        }
    }

    fn heap_bytes(value: &Result<T, E>) -> usize {
        value
            .as_ref()
            .map_or_else(ErrVia::heap_bytes, V::heap_bytes)
    }

    fn visit_entities(value: &Result<T, E>, visit: VisitEntity<'_>) {
        match value {
            Ok(value) => V::visit_entities(value, visit),
            Err(error) => ErrVia::visit_entities(error, visit),
        }
    }

    fn map_entities(value: &mut Result<T, E>, map: MapEntity<'_>) {
        match value {
            Ok(value) => V::map_entities(value, map),
            Err(error) => ErrVia::map_entities(error, map),
        }
    }

    fn layout(out: &mut Fingerprint) {
        out.word("Result");
        V::layout(out);
        ErrVia::layout(out);
    }

    fn digest(value: &Result<T, E>, out: &mut Digest) {
        out.variant(usize::from(value.is_err()));
        match value {
            Ok(value) => V::digest(value, out),
            Err(error) => ErrVia::digest(error, out),
        }
    }
}

rewind_via!([T: Rewind, E: Rewind] Result<T, E> => Inside<(Own, Own)>);

/// Gives `Own` for any name, so that a repetition can write it once for each member of a tuple.
macro_rules! own {
    ($ignored:ident) => {
        Own
    };
}

/// Implements [`Via`] and [`Rewind`] for the tuple of these members.
macro_rules! tuple {
    ($(($at:tt $ty:ident $via:ident))*) => {
        #[diagnostic::do_not_recommend]
        impl<$($ty: Clone, $via: Via<$ty>),*> Via<($($ty,)*)> for Inside<($($via,)*)> {
            #[inline]
            fn same(a: &($($ty,)*), b: &($($ty,)*)) -> bool {
                $($via::same(&a.$at, &b.$at))&&*
            }

            fn heap_bytes(value: &($($ty,)*)) -> usize {
                0 $(+ $via::heap_bytes(&value.$at))*
            }

            fn visit_entities(value: &($($ty,)*), visit: VisitEntity<'_>) {
                $($via::visit_entities(&value.$at, visit);)*
            }

            fn map_entities(value: &mut ($($ty,)*), map: MapEntity<'_>) {
                $($via::map_entities(&mut value.$at, map);)*
            }

            fn keeps(depth: u8) -> bool {
                $($via::keeps(depth))||*
            }

            fixed_content!(($($ty,)*), $($via)*);

            fn fill_kept(value: &mut ($($ty,)*), base: &($($ty,)*), out: &mut Blanks) {
                $($via::fill_kept(&mut value.$at, &base.$at, out);)*
            }

            fn restore(value: &mut ($($ty,)*), from: &($($ty,)*)) {
                $($via::restore(&mut value.$at, &from.$at);)*
            }

            fn layout(out: &mut Fingerprint) {
                out.word(stringify!($($at)*));
                $($via::layout(out);)*
            }

            fn digest(value: &($($ty,)*), out: &mut Digest) {
                $($via::digest(&value.$at, out);)*
            }
        }

        rewind_via!([$($ty: Rewind),*] ($($ty,)*) => Inside<($(own!($ty),)*)>);
    };
}

each_tuple!(tuple);
