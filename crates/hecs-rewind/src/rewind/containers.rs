//! The standard containers, given a strategy for what they hold.
//!
//! Collections are compared in iteration order, hashed ones too: a clone iterates as its original does, and a replay
//! depends on that order. A hash table's capacity counts as well, since it decides the order of what is inserted later.
//!
//! A kept field is kept through `Option`, `Box`, arrays and tuples. In a collection no element
//! can be told to be "the same one", so there it rewinds with the rest. A load has only the base to go by. It fills a
//! map's kept fields by key, and a list's only if the list is just like the base's.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::sync::Arc;

use hecs::Entity;

use super::strategies::{Own, forward_changes, rewind_via, shared_changes};
use super::{Blanks, Contents, Digest, Fingerprint, Plain, Rewind, Via, sizes};

/// Treats a container through the strategies of its type arguments.
pub struct Inside<Inner>(pub(super) PhantomData<Inner>);

type Visit<'a> = &'a mut dyn FnMut(Entity);
type Map<'a> = &'a mut dyn FnMut(Entity) -> Entity;

#[inline]
fn same_slices<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len()
        && match V::plain() {
            Some(plain) => super::same_bytes((plain.bytes)(a), (plain.bytes)(b)),
            None => a.iter().zip(b).all(|(a, b)| V::same(a, b)),
        }
}

fn same_items<'a, T: Clone + 'a, V: Via<T>>(
    a: impl ExactSizeIterator<Item = &'a T>,
    b: impl ExactSizeIterator<Item = &'a T>,
) -> bool {
    a.len() == b.len() && a.zip(b).all(|(a, b)| V::same(a, b))
}

fn digest_in_order<T>(
    out: &mut Digest,
    items: impl ExactSizeIterator<Item = T>,
    digest: impl Fn(T, &mut Digest),
) {
    out.number(items.len() as u64);
    items.for_each(|item| digest(item, out));
}

/// Maps what cannot be changed in place. It is rebuilt only if an entity in it changes, so its order is not disturbed.
fn map_copy<T: Clone, V: Via<T>>(
    value: &mut T,
    map: Map<'_>,
    rebuild: impl FnOnce(&mut T, Map<'_>),
) {
    let mut changes = false;
    V::visit_entities(value, &mut |entity| changes |= map(entity) != entity);
    if changes {
        rebuild(value, map);
    }
}

fn mapped<T: Clone, V: Via<T>>(mut value: T, map: Map<'_>) -> T {
    V::map_entities(&mut value, map);
    value
}

/// For a collection whose elements have no keys.
macro_rules! fill_if_same {
    ($ty:ty) => {
        fn fill_kept(value: &mut $ty, base: &$ty, out: &mut Blanks) {
            out.fill_if_same::<$ty, Self>(value, base, |value, out| {
                value
                    .iter()
                    .for_each(|item| out.without_base(item, V::fill_kept));
            });
        }
    };
}

/// For a container whose changes go by element.
macro_rules! by_element {
    ($ty:ty) => {
        forward_changes!($ty => Self as super::change::ByParts<$ty>);

        fn list_contents(out: &mut Contents) {
            out.collection(V::list_contents);
        }

        fill_if_same!($ty);
    };
}

/// For a container that holds a fixed number of values, each of which stays in its place.
macro_rules! by_content {
    ($ty:ty, $($via:ident)*) => {
        forward_changes!($ty => Self as super::change::ByParts<$ty>);

        fn list_contents(out: &mut Contents) {
            $($via::list_contents(out);)*
        }
    };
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
                own.map_or(0, |own| own + owned_by::<T, V>($owner.iter()))

            }

            #[inline]
            fn visit_entities(value: &$ty, visit: Visit<'_>) {
                value.iter().for_each(|item| V::visit_entities(item, visit));
            }

            #[inline]
            fn map_entities($value: &mut $ty, $map: Map<'_>) {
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
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    { by_element!(Vec<T>); }
    Box<[T]>, [] [], digest_in_order,
        same |a, b| same_slices::<T, V>(a, b),
        owned |value| Some(size_of_val(&**value)),
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    { by_element!(Box<[T]>); }
    Arc<[T]>, [] [] shared shared, digest_in_order,
        same |a, b| Arc::ptr_eq(a, b) || same_slices::<T, V>(a, b),
        owned |value| None,
        map |value, map| map_copy::<_, Self>(value, map, |value, map| {
            Arc::make_mut(value).iter_mut().for_each(|item| V::map_entities(item, map));
        });
    {
        shared_changes!(Arc<[T]>, |elements| owned_by::<T, V>(elements));
        fill_if_same!(Arc<[T]>);

        fn list_contents(out: &mut Contents) {
            out.estimated::<Arc<[T]>>();
            V::list_contents(out);
        }
    }
    VecDeque<T>, [] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(value.capacity() * size_of::<T>()),
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    { by_element!(VecDeque<T>); }
    LinkedList<T>, [] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::linked_nodes(value.len(), size_of::<T>())),
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    { by_element!(LinkedList<T>); }
    BinaryHeap<T>, [Ord] [], Digest::unordered,
        same |a, b| same_slices::<T, V>(a.as_slice(), b.as_slice()),
        owned |value| Some(value.capacity() * size_of::<T>()),
        map |value, map| map_copy::<_, Self>(value, map, |value, map| {
            *value = value.drain().map(|item| mapped::<T, V>(item, map)).collect();
        });
    { by_element!(BinaryHeap<T>); }
    BTreeSet<T>, [Ord] [], digest_in_order,
        same |a, b| same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::ordered_nodes(value.len(), size_of::<T>())),
        map |value, map| map_copy::<_, Self>(value, map, |value, map| {
            *value = std::mem::take(value).into_iter().map(|item| mapped::<T, V>(item, map)).collect();
        });
    { by_element!(BTreeSet<T>); }
    HashSet<T, S>, [Eq + Hash] [S: BuildHasher + Clone], Digest::unordered,
        same |a, b| a.capacity() == b.capacity() && same_items::<T, V>(a.iter(), b.iter()),
        owned |value| Some(sizes::hash_table(value.capacity(), size_of::<T>())),
        map |value, map| map_copy::<_, Self>(value, map, |value, map| {
            let items: Vec<T> = value.drain().map(|item| mapped::<T, V>(item, map)).collect();
            value.extend(items);
        });
    {
        fill_if_same!(HashSet<T, S>);

        fn list_contents(out: &mut Contents) {
            V::list_contents(out);
        }
    }
    [T; N], [] [const N: usize] len N, digest_array,
        same |a, b| a.iter().zip(b).fold(true, |same, (a, b)| same & V::same(a, b)),
        owned |value| Some(0),
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    {
        fn keeps(depth: u8) -> bool {
            V::keeps(depth)
        }

        by_content!([T; N], V);

        fn fill_kept(value: &mut [T; N], base: &[T; N], out: &mut Blanks) {
            value.iter_mut().zip(base).for_each(|(item, base)| V::fill_kept(item, base, out));
        }

        #[inline]
        fn restore(value: &mut [T; N], from: &[T; N]) {
            value.iter_mut().zip(from).for_each(|(item, from)| V::restore(item, from));
        }

        #[inline]
        fn plain() -> Option<Plain<[T; N]>> {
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
        map |value, map| value.iter_mut().for_each(|item| V::map_entities(item, map));
    {
        fn keeps(depth: u8) -> bool {
            V::keeps(depth)
        }

        by_content!(Option<T>, V);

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

fn digest_array<T>(
    out: &mut Digest,
    items: impl Iterator<Item = T>,
    digest: impl Fn(T, &mut Digest),
) {
    items.for_each(|item| digest(item, out));
}

macro_rules! maps {
    ($($ty:ty, [$($key:tt)*] [$($extra:tt)*], $digest:path, $slots:ident, $table:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<K: Clone + $($key)*, T: Clone, KeyVia: Via<K>, V: Via<T>, $($extra)*> Via<$ty> for Inside<(KeyVia, V)> {
            fn same(a: &$ty, b: &$ty) -> bool {
                (a.len(), a.$slots()) == (b.len(), b.$slots())
                    && a.iter().zip(b).all(|(a, b)| KeyVia::same(a.0, b.0) && V::same(a.1, b.1))
            }

            fn heap_bytes(value: &$ty) -> usize {
                $table(value.$slots()) + owned_by::<K, KeyVia>(value.keys()) + owned_by::<T, V>(value.values())

            }

            fn visit_entities(value: &$ty, visit: Visit<'_>) {
                for (key, item) in value {
                    KeyVia::visit_entities(key, visit);
                    V::visit_entities(item, visit);
                }
            }

            fn map_entities(value: &mut $ty, map: Map<'_>) {
                map_copy::<_, Self>(value, map, |value, map| {
                    let entries = value.iter().map(|(key, item)| (key.clone(), item.clone()));
                    let entries: Vec<_> = entries.map(|entry| mapped::<_, Inside<(KeyVia, V)>>(entry, map)).collect();
                    value.clear();
                    value.extend(entries);
                });
            }

            forward_changes!($ty => Self as super::change::ByParts<$ty>);

            fn list_contents(out: &mut Contents) {
                KeyVia::list_contents(out);
                out.collection(V::list_contents);
            }

            fn fill_kept(value: &mut $ty, base: &$ty, out: &mut Blanks) {
                if !out.may_find::<$ty, Self>() {
                    return;
                }
                for (key, item) in value {
                    out.without_base(key, KeyVia::fill_kept);
                    match base.get(key) {
                        Some(base) => V::fill_kept(item, base, out),
                        None => out.without_base(item, V::fill_kept),
                    }
                }
            }

            fn layout(out: &mut Fingerprint) {
                out.word(stringify!($ty));
                KeyVia::layout(out);
                V::layout(out);
            }

            fn digest(value: &$ty, out: &mut Digest) {
                $digest(out, value.iter(), |(key, item), out| {
                    KeyVia::digest(key, out);
                    V::digest(item, out);
                });
            }
        }

        rewind_via!([K: Rewind + $($key)*, T: Rewind, $($extra)*] $ty => Inside<(Own, Own)>);
    )*};
}

maps! {
    BTreeMap<K, T>, [Ord] [], digest_in_order, len,
        |len| sizes::ordered_nodes(len, size_of::<K>() + size_of::<T>());
    HashMap<K, T, S>, [Eq + Hash] [S: BuildHasher + Clone], Digest::unordered, capacity,
        |capacity| sizes::hash_table(capacity, size_of::<(K, T)>());
}

#[diagnostic::do_not_recommend]
impl<T: Clone, V: Via<T>, Rest> Via<Box<T>> for Inside<(V, Rest)> {
    fn same(a: &Box<T>, b: &Box<T>) -> bool {
        V::same(a, b)
    }

    fn heap_bytes(value: &Box<T>) -> usize {
        size_of::<T>() + V::heap_bytes(value)
    }

    fn visit_entities(value: &Box<T>, visit: Visit<'_>) {
        V::visit_entities(value, visit);
    }

    fn map_entities(value: &mut Box<T>, map: Map<'_>) {
        V::map_entities(value, map);
    }

    fn keeps(depth: u8) -> bool {
        V::keeps(depth)
    }

    by_content!(Box<T>, V);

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
        out.fill_if_same::<_, Self>(value, base, |value, out| {
            out.without_base(&**value, V::fill_kept)
        });
    }

    fn list_contents(out: &mut Contents) {
        out.estimated::<Arc<T>>();
        V::list_contents(out);
    }

    fn visit_entities(value: &Arc<T>, visit: Visit<'_>) {
        V::visit_entities(value, visit);
    }

    fn map_entities(value: &mut Arc<T>, map: Map<'_>) {
        map_copy::<_, Self>(value, map, |value, map| {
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

    by_content!(Result<T, E>, V ErrVia);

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

    fn visit_entities(value: &Result<T, E>, visit: Visit<'_>) {
        match value {
            Ok(value) => V::visit_entities(value, visit),
            Err(error) => ErrVia::visit_entities(error, visit),
        }
    }

    fn map_entities(value: &mut Result<T, E>, map: Map<'_>) {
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

macro_rules! own {
    ($ignored:ident) => {
        Own
    };
}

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

            fn visit_entities(value: &($($ty,)*), visit: Visit<'_>) {
                $($via::visit_entities(&value.$at, visit);)*
            }

            fn map_entities(value: &mut ($($ty,)*), map: Map<'_>) {
                $($via::map_entities(&mut value.$at, map);)*
            }

            fn keeps(depth: u8) -> bool {
                $($via::keeps(depth))||*
            }

            by_content!(($($ty,)*), $($via)*);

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
