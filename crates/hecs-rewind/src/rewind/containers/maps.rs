//! `BTreeMap` and `HashMap`, given a strategy for their keys and one for their values.
//!
//! A type's spelling here goes into fingerprints, so it must stay as it is.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::{MapEntity, VisitEntity, digest_in_order, mapped, owned_by, rebuild_if_changed};
use crate::rewind::strategies::{Own, forward_changes, rewind_via};
use crate::rewind::{Blanks, Contents, Digest, Fingerprint, Inside, Rewind, Via, sizes};

/// Implements [`Via`] and [`Rewind`] for each map. An entry has the type, the further bounds on `K`, its further
/// generic parameters, the function that adds its entries to a digest, the method that gives its number of slots, and
/// the memory that so many slots take.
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

            fn visit_entities(value: &$ty, visit: VisitEntity<'_>) {
                for (key, item) in value {
                    KeyVia::visit_entities(key, visit);
                    V::visit_entities(item, visit);
                }
            }

            fn map_entities(value: &mut $ty, map: MapEntity<'_>) {
                rebuild_if_changed::<_, Self>(value, map, |value, map| {
                    // A key can hold an entity too, and then belongs elsewhere in the map.
                    let entries = value.iter().map(|(key, item)| (key.clone(), item.clone()));
                    let entries: Vec<_> = entries.map(|entry| mapped::<_, Inside<(KeyVia, V)>>(entry, map)).collect();
                    value.clear();
                    value.extend(entries);
                });
            }

            forward_changes!($ty => Self as $crate::rewind::change::ChangeCodec<$ty>);

            fn list_contents(out: &mut Contents) {
                KeyVia::list_contents(out);
                out.collection(V::list_contents);
            }

            fn fill_kept(value: &mut $ty, base: &$ty, out: &mut Blanks) {
                if !out.may_find::<$ty>(<Self as Via<$ty>>::list_contents) {
                    return;
                }
                for (key, item) in value {
                    // A key cannot be changed in place, so its kept fields stay blank.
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
