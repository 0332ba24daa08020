//! Maps and sets change by key.

use std::any::TypeId;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::mem::needs_drop;

use super::{ByParts, ChangeReader, ChangeWriter, Direction, ValueReader, ValueWriter, mend_clone};
use crate::rewind::{Inside, Via};

/// The entries that only the first and only the second of two ordered collections has.
fn unshared<'a, K: Clone + Ord, KeyVia: Via<K>, T>(
    old: impl Iterator<Item = (&'a K, &'a T)>,
    new: impl Iterator<Item = (&'a K, &'a T)>,
) -> [Vec<(&'a K, &'a T)>; 2] {
    let (mut old, mut new) = (old.peekable(), new.peekable());
    let (mut gone, mut come) = (Vec::new(), Vec::new());
    while let (Some((old_key, _)), Some((new_key, _))) = (old.peek(), new.peek()) {
        match old_key.cmp(new_key) {
            Ordering::Less => gone.extend(old.next()),
            Ordering::Greater => come.extend(new.next()),
            Ordering::Equal if KeyVia::same(old_key, new_key) => _ = (old.next(), new.next()),
            // Keys can take the same rank and yet differ, as names that ignore case do.
            Ordering::Equal => {
                gone.extend(old.next());
                come.extend(new.next());
            }
        }
    }
    gone.extend(old);
    come.extend(new);
    [gone, come]
}

/// What has to be done to an ordered collection: keys to remove, and then entries to insert.
struct Edit<K, T> {
    removed: Vec<K>,
    inserted: Vec<(K, T)>,
}

impl<K: Clone + Ord + 'static, T: Clone + 'static> Edit<K, T> {
    /// Writes the entries that came and went, and returns the edit that leads to the new collection.
    fn write<'a, KeyVia: Via<K>, V: Via<T>>(
        old: impl Iterator<Item = (&'a K, &'a T)>,
        new: impl Iterator<Item = (&'a K, &'a T)>,
        out: &mut ChangeWriter,
    ) -> Self {
        let [gone, come] = unshared::<K, KeyVia, T>(old, new);
        if gone.is_empty() && come.is_empty() {
            out.not_replaced();
            return Self {
                removed: Vec::new(),
                inserted: Vec::new(),
            };
        }
        let write = |removed: &[(&K, &T)], inserted: &[(&K, &T)], out: &mut ValueWriter| {
            out.count(removed.len());
            removed
                .iter()
                .for_each(|(key, _)| KeyVia::write_whole(key, out));
            write_entries::<K, KeyVia, T, V>(inserted.iter().copied(), out);
        };
        let mut edit = None;
        out.sides(&mut |out| write(&come, &gone, out), &mut |out| {
            let start = out.bytes.len();
            write(&gone, &come, out);
            edit = Some(Self::read::<KeyVia, V>(out.written_since(start)));
        });
        edit.expect("both sides are written")
    }

    fn read<KeyVia: Via<K>, V: Via<T>>(mut input: ValueReader<'_>) -> Self {
        let count = input.count();
        let removed = (0..count).map(|_| KeyVia::read_whole(&mut input)).collect();
        Self {
            removed,
            inserted: read_entries::<K, KeyVia, T, V>(&mut input),
        }
    }

    fn apply(self, map: &mut BTreeMap<K, T>) {
        self.removed.iter().for_each(|key| _ = map.remove(key));
        // An emptied map would hold on to a node.
        if map.is_empty() {
            map.clear();
        }
        map.extend(self.inserted);
    }
}

impl<K: Ord> Edit<K, ()> {
    fn apply_to_set(self, set: &mut BTreeSet<K>) {
        self.removed.iter().for_each(|key| _ = set.remove(key));
        if set.is_empty() {
            set.clear();
        }
        set.extend(self.inserted.into_iter().map(|(key, ())| key));
    }
}

fn write_entries<'a, K: Clone + 'static, KeyVia: Via<K>, T: Clone + 'static, V: Via<T>>(
    entries: impl ExactSizeIterator<Item = (&'a K, &'a T)>,
    out: &mut ValueWriter,
) {
    out.count(entries.len());
    for (key, value) in entries {
        KeyVia::write_whole(key, out);
        V::write_whole(value, out);
    }
}

fn read_entries<K: Clone + 'static, KeyVia: Via<K>, T: Clone + 'static, V: Via<T>>(
    input: &mut ValueReader<'_>,
) -> Vec<(K, T)> {
    let count = input.count();
    (0..count)
        .map(|_| (KeyVia::read_whole(input), V::read_whole(input)))
        .collect()
}

/// Writes the level of the values that changed, for two maps with the same keys. Each item starts with its key, so
/// that applying it needs no walk through the map.
fn write_values<'a, K: Clone + 'static, KeyVia: Via<K>, T: Clone + 'static, V: Via<T>>(
    kept: impl Iterator<Item = (&'a K, &'a mut T)>,
    new: impl Iterator<Item = &'a T>,
    out: &mut ChangeWriter,
) {
    out.script.open();
    for (rank, ((key, kept), new)) in kept.zip(new).enumerate() {
        if out.is_doubtful || !V::same(kept, new) {
            out.element(rank, true, |out| {
                out.data(&mut |out| KeyVia::write_whole(key, out));
                V::write_change(kept, new, out);
            });
        } else if out.has_kept_elements {
            out.unrecorded(&mut |out| V::write_change(kept, new, out));
        }
    }
    out.script.close();
}

fn apply_values<K: Clone + 'static, KeyVia: Via<K>, T: Clone + 'static, V: Via<T>, Map>(
    map: &mut Map,
    find: impl for<'m> Fn(&'m mut Map, &K) -> Option<&'m mut T>,
    input: &mut ChangeReader<'_>,
) {
    let Some(level) = input.script.open() else {
        return;
    };
    while input.script.next_item().is_some() {
        let key = KeyVia::read_whole(&mut input.data());
        let value = find(map, &key).expect("a map finds its own keys");
        V::apply_change(value, input);
    }
    input.script.close(level);
}

impl<K, T, KeyVia, V> ByParts<BTreeMap<K, T>> for Inside<(KeyVia, V)>
where
    K: Clone + Ord + 'static,
    T: Clone + 'static,
    KeyVia: Via<K>,
    V: Via<T>,
{
    fn write_change(kept: &mut BTreeMap<K, T>, new: &BTreeMap<K, T>, out: &mut ChangeWriter) {
        if !out.has_kept_elements && Self::same(kept, new) {
            return out.script.skip(2);
        }
        Edit::write::<KeyVia, V>(kept.iter(), new.iter(), out).apply(kept);
        write_values::<K, KeyVia, T, V>(kept.iter_mut(), new.values(), out);
    }

    fn apply_change(map: &mut BTreeMap<K, T>, input: &mut ChangeReader<'_>) {
        // Values are looked up by the keys of the new map.
        let mut edit = input.side().map(Edit::read::<KeyVia, V>);
        if let Some(edit) = edit.take_if(|_| input.direction == Direction::Forward) {
            edit.apply(map);
        }
        apply_values::<K, KeyVia, T, V, _>(map, |map, key| map.get_mut(key), input);
        if let Some(edit) = edit {
            edit.apply(map);
        }
    }

    fn write_whole(map: &BTreeMap<K, T>, out: &mut ValueWriter) {
        write_entries::<K, KeyVia, T, V>(map.iter(), out);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> BTreeMap<K, T> {
        let mut map = BTreeMap::new();
        map.extend(read_entries::<K, KeyVia, T, V>(input));
        map
    }
}

/// A set is treated as a map whose values are `()`.
type Nothing = crate::rewind::strategies::Own;

fn entries<K>(set: &BTreeSet<K>) -> impl ExactSizeIterator<Item = (&K, &())> {
    set.iter().map(|key| (key, &()))
}

impl<K: Clone + Ord + 'static, KeyVia: Via<K>, Rest> ByParts<BTreeSet<K>>
    for Inside<(KeyVia, Rest)>
{
    fn write_change(kept: &mut BTreeSet<K>, new: &BTreeSet<K>, out: &mut ChangeWriter) {
        Edit::write::<KeyVia, Nothing>(entries(kept), entries(new), out).apply_to_set(kept);
    }

    fn apply_change(set: &mut BTreeSet<K>, input: &mut ChangeReader<'_>) {
        if let Some(side) = input.side() {
            Edit::read::<KeyVia, Nothing>(side).apply_to_set(set);
        }
    }

    fn write_whole(set: &BTreeSet<K>, out: &mut ValueWriter) {
        write_entries::<K, KeyVia, (), Nothing>(entries(set), out);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> BTreeSet<K> {
        let mut set = BTreeSet::new();
        set.extend(
            read_entries::<K, KeyVia, (), Nothing>(input)
                .into_iter()
                .map(|(key, ())| key),
        );
        set
    }
}

/// Only a clone has the order and the capacity of its original, and those must rewind too.
impl<K, T, S, KeyVia, V> ByParts<HashMap<K, T, S>> for Inside<(KeyVia, V)>
where
    K: Clone + Eq + Hash + 'static,
    T: Clone + 'static,
    S: BuildHasher + Clone + 'static,
    KeyVia: Via<K>,
    V: Via<T>,
{
    fn write_change(kept: &mut HashMap<K, T, S>, new: &HashMap<K, T, S>, out: &mut ChangeWriter) {
        let has_same_table = (kept.len(), kept.capacity()) == (new.len(), new.capacity())
            && hashes_alike(kept, new)
            && kept
                .keys()
                .zip(new.keys())
                .all(|(old, new)| KeyVia::same(old, new));
        if !has_same_table {
            return out.replace(
                kept,
                new,
                <Self as ByParts<_>>::write_whole,
                <Self as ByParts<_>>::read_whole,
            );
        }
        out.not_replaced();
        match !out.has_kept_elements && Self::same(kept, new) {
            true => out.script.skip(1),
            false => write_values::<K, KeyVia, T, V>(kept.iter_mut(), new.values(), out),
        }
    }

    fn apply_change(map: &mut HashMap<K, T, S>, input: &mut ChangeReader<'_>) {
        match input.side() {
            Some(mut side) => *map = <Self as ByParts<_>>::read_whole(&mut side),
            None => apply_values::<K, KeyVia, T, V, _>(map, |map, key| map.get_mut(key), input),
        }
    }

    fn write_whole(map: &HashMap<K, T, S>, out: &mut ValueWriter) {
        // The clone will keep alive the content of each `Arc` that only the map holds now. Writing the entries finds those.
        let mut entries = ValueWriter::default();
        if needs_drop::<(K, T)>() {
            write_entries::<K, KeyVia, T, V>(map.iter(), &mut entries);
        }
        let private_bytes = entries.private_bytes;
        drop(entries);
        let copy = exact_copy::<K, T, S, V>(map);
        let heap_bytes = Self::heap_bytes(&copy) + private_bytes;
        out.private_bytes += private_bytes;
        out.hold_boxed(Box::new(copy), heap_bytes);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> HashMap<K, T, S> {
        exact_copy::<K, T, S, V>(input.held())
    }
}

fn exact_copy<K: Clone, T: Clone + 'static, S: Clone, V: Via<T>>(
    map: &HashMap<K, T, S>,
) -> HashMap<K, T, S> {
    let mut copy = map.clone();
    copy.values_mut()
        .zip(map.values())
        .for_each(|(copy, original)| mend_clone::<T, V>(copy, original));
    copy
}

/// Whether two maps would put further keys into the same order. A hasher may take no other type than its map's keys.
fn hashes_alike<K: Hash, T, S: BuildHasher + 'static>(
    a: &HashMap<K, T, S>,
    b: &HashMap<K, T, S>,
) -> bool {
    let takes_any_type = [
        TypeId::of::<RandomState>(),
        TypeId::of::<ahash::RandomState>(),
    ]
    .contains(&TypeId::of::<S>());
    match a.keys().next() {
        Some(key) => a.hasher().hash_one(key) == b.hasher().hash_one(key),
        None => !takes_any_type || a.hasher().hash_one(0) == b.hasher().hash_one(0),
    }
}
