//! The containers that iterate over one type of element: lists, sets, arrays and `Option`.
//!
//! A type's spelling here goes into fingerprints, so it must stay as it is.

use std::collections::{BTreeSet, BinaryHeap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::{
    MapEntity, VisitEntity, digest_in_order, fill_if_same, fixed_content, mapped, owned_by,
    rebuild_if_changed,
};
use crate::rewind::strategies::{Own, forward_changes, rewind_via, shared_changes};
use crate::rewind::{
    Blanks, Contents, Digest, Fingerprint, Inside, Plain, Rewind, Via, same_bytes, sizes,
};

/// Plain elements are compared all at once, as bytes.
#[inline]
fn same_slices<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len()
        && match V::plain() {
            Some(plain) => same_bytes((plain.bytes)(a), (plain.bytes)(b)),
            None => a.iter().zip(b).all(|(a, b)| V::same(a, b)),
        }
}

fn same_items<'a, T: Clone + 'a, V: Via<T>>(
    a: impl ExactSizeIterator<Item = &'a T>,
    b: impl ExactSizeIterator<Item = &'a T>,
) -> bool {
    a.len() == b.len() && a.zip(b).all(|(a, b)| V::same(a, b))
}

/// Implements `fill_kept` for a collection whose elements have no keys.
macro_rules! fill_kept_if_same {
    ($ty:ty) => {
        fn fill_kept(value: &mut $ty, base: &$ty, out: &mut Blanks) {
            fill_if_same::<$ty, Self>(value, base, out, |value, out| {
                for item in value.iter() {
                    out.without_base(item, V::fill_kept);
                }
            });
        }
    };
}

/// The further methods of a collection whose changes go by element, and whose elements can come and go.
macro_rules! variable_content {
    ($ty:ty) => {
        forward_changes!($ty => Self as $crate::rewind::change::ChangeCodec<$ty>);

        fn list_contents(out: &mut Contents) {
            out.collection(V::list_contents);
        }

        fill_kept_if_same!($ty);
    };
}

/// Implements [`Via`] and [`Rewind`] for each container of one type of element. An entry has, in this order:
///
/// - the type, the further bounds on `T`, and its further generic parameters
/// - `len N` for an array, or `shared shared` for an `Arc`, whose digest goes through [`Digest::shared`]
/// - the function that adds its elements to a digest
/// - `same`, which compares two of them
/// - `owned`, the size of its own allocation, or `None` if neither that nor its elements count
/// - `map`, which replaces its entities
/// - any further methods, in braces
macro_rules! collections {
    ($(
        $ty:ty, [$($element:tt)*] [$($extra:tt)*] $(len $len:ident)? $(shared $shared:ident)?, $digest:path,
        same |$a:ident, $b:ident| $same:expr,
        owned |$owner:ident| $bytes:expr,
        map |$value:ident, $map:ident| $mapping:expr;
        $({ $($items:tt)* })?
    )*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Clone + $($element)*, V: Via<T>, Rest, $($extra)*> Via<$ty> for Inside<(V, Rest)> {
            #[inline]
            fn same($a: &$ty, $b: &$ty) -> bool {
                $same
            }

            #[inline]
            fn heap_bytes($owner: &$ty) -> usize {
                let own: Option<usize> = $bytes;
                // An `Arc` gives `None`: its content is counted when a clone of it is stored.
                own.map_or(0, |own| own + owned_by::<T, V>($owner.iter()))
            }

            #[inline]
            fn visit_entities(value: &$ty, visit: VisitEntity<'_>) {
                for item in value.iter() {
                    V::visit_entities(item, visit);
                }
            }

            #[inline]
            fn map_entities($value: &mut $ty, $map: MapEntity<'_>) {
                $mapping
            }

            fn digest(value: &$ty, out: &mut Digest) {
                let digest = |out: &mut Digest| $digest(out, value.iter(), V::digest);
                $(let digest = |out: &mut Digest| out.$shared(value, digest);)?
                digest(out);
            }

            fn layout(out: &mut Fingerprint) {
                out.word(stringify!($ty));
                $(out.number($len);)?
                V::layout(out);
            }

            $($($items)*)?
        }

        rewind_via!([T: Rewind + $($element)*, $($extra)*] $ty => Inside<(Own, ())>);
    )*};
}

collections! {
    Vec<T>, [] [], digest_in_order,
        same |a, b| same_slices::<T, V>(a, b),
        owned |value| Some(value.capacity() * size_of::<T>()),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    { variable_content!(Vec<T>); }
    Box<[T]>, [] [], digest_in_order,
        same |a, b| same_slices::<T, V>(a, b),
        owned |value| Some(size_of_val(&**value)),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    { variable_content!(Box<[T]>); }
    Arc<[T]>, [] [] shared shared, digest_in_order,
        same |a, b| Arc::ptr_eq(a, b) || same_slices::<T, V>(a, b),
        owned |value| None,
        map |value, map| rebuild_if_changed::<_, Self>(value, map, |value, map| {
            for item in Arc::make_mut(value) {
                V::map_entities(item, map);
            }
        });
    {
        shared_changes!(Arc<[T]>, |elements| owned_by::<T, V>(elements));
        fill_kept_if_same!(Arc<[T]>);

        fn list_contents(out: &mut Contents) {
            out.estimated::<Arc<[T]>>();
            V::list_contents(out);
        }
    }
    VecDeque<T>, [] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(value.capacity() * size_of::<T>()),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    { variable_content!(VecDeque<T>); }
    LinkedList<T>, [] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::linked_nodes(value.len(), size_of::<T>())),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    { variable_content!(LinkedList<T>); }
    BinaryHeap<T>, [Ord] [], Digest::unordered,
        same |a, b| same_slices::<T, V>(a.as_slice(), b.as_slice()),
        owned |value| Some(value.capacity() * size_of::<T>()),
        map |value, map| rebuild_if_changed::<_, Self>(value, map, |value, map| {
            *value = value.drain().map(|item| mapped::<T, V>(item, map)).collect();
        });
    { variable_content!(BinaryHeap<T>); }
    BTreeSet<T>, [Ord] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::ordered_nodes(value.len(), size_of::<T>())),
        map |value, map| rebuild_if_changed::<_, Self>(value, map, |value, map| {
            *value = std::mem::take(value).into_iter().map(|item| mapped::<T, V>(item, map)).collect();
        });
    { variable_content!(BTreeSet<T>); }
    HashSet<T, S>, [Eq + Hash] [S: BuildHasher + Clone], Digest::unordered,
        same |a, b| a.capacity() == b.capacity() && same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::hash_table(value.capacity(), size_of::<T>())),
        map |value, map| rebuild_if_changed::<_, Self>(value, map, |value, map| {
            // Draining and refilling keeps the table's hasher and capacity.
            let items: Vec<T> = value.drain().map(|item| mapped::<T, V>(item, map)).collect();
            value.extend(items);
        });
    {
        // It has no change methods of its own, and is stored as clones: only a clone has its order and capacity.
        fill_kept_if_same!(HashSet<T, S>);

        fn list_contents(out: &mut Contents) {
            V::list_contents(out);
        }
    }
    [T; N], [] [const N: usize] len N, digest_array,
        // With no early exit, a short array can be compared without branches.
        same |a, b| a.iter().zip(b).fold(true, |same, (a, b)| same & V::same(a, b)),
        owned |value| Some(0),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    {
        fn keeps(depth: u8) -> bool {
            V::keeps(depth)
        }

        fixed_content!([T; N], V);

        fn fill_kept(value: &mut [T; N], base: &[T; N], out: &mut Blanks) {
            for (item, base) in value.iter_mut().zip(base) {
                V::fill_kept(item, base, out);
            }
        }

        #[inline]
        fn restore(value: &mut [T; N], from: &[T; N]) {
            for (item, from) in value.iter_mut().zip(from) {
                V::restore(item, from);
            }
        }

        #[inline]
        fn plain() -> Option<Plain<[T; N]>> {
            /// A `Plain` holds function pointers, which cannot capture the element's `Plain`. So each asks for it
            /// again.
            fn element<T: Clone, V: Via<T>>() -> Plain<T> {
                V::plain().expect("only an array of plain elements is plain")
            }
            V::plain().map(|_| Plain {
                bytes: |arrays| (element::<T, V>().bytes)(arrays.as_flattened()),
                bytes_mut: |arrays| (element::<T, V>().bytes_mut)(arrays.as_flattened_mut()),
                zeroed: || std::array::from_fn(|_| (element::<T, V>().zeroed)()),
            })
        }
    }
    Option<T>, [] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(0),
        map |value, map| for item in value.iter_mut() { V::map_entities(item, map) };
    {
        fn keeps(depth: u8) -> bool {
            V::keeps(depth)
        }

        fixed_content!(Option<T>, V);

        fn fill_kept(value: &mut Option<T>, base: &Option<T>, out: &mut Blanks) {
            match (value, base) {
                (Some(value), Some(base)) => V::fill_kept(value, base, out),
                (Some(value), None) => out.without_base(value, V::fill_kept),
                (None, _) => {}
            }
        }

        #[inline]
        fn restore(value: &mut Option<T>, from: &Option<T>) {
            match (value, from) {
                (Some(value), Some(from)) => V::restore(value, from),
                (value, _) => value.clone_from(from),
            }
        }
    }
}

/// Adds each item. An array's length is part of its type, and is left out.
fn digest_array<T>(
    out: &mut Digest,
    items: impl Iterator<Item = T>,
    digest: impl Fn(T, &mut Digest),
) {
    for item in items {
        digest(item, out);
    }
}
