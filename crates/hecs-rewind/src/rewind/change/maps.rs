//! Maps and sets change by key.
//!
//! An ordered map takes a place for the entries that came and went, and a level for the values that changed. An ordered
//! set takes only the first. A hash map is stored as clones, unless nothing but its values has changed.

use std::any::TypeId;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::mem::needs_drop;

use super::writer::Element;
use super::{ChangeCodec, ChangeReader, ChangeWriter, Direction, ValueReader, ValueWriter};
use crate::rewind::mend::mend_clone;
use crate::rewind::{Inside, Via};

/// An ordered map takes a place for the entries that came and went, and one for the level of its values.
const ORDERED_MAP_PLACES: u32 = 2;

/// The entries whose keys only `old` has, and those whose keys only `new` has. Both must be in ascending order.
fn gone_and_come<'a, K: Clone + Ord, KeyVia: Via<K>, T>(
    old: impl Iterator<Item = (&'a K, &'a T)>,
    new: impl Iterator<Item = (&'a K, &'a T)>,
) -> [Vec<(&'a K, &'a T)>; 2] {
    let mut old = old.peekable();
    let mut new = new.peekable();
    let mut gone = Vec::new();
    let mut come = Vec::new();
    while let (Some((old_key, _)), Some((new_key, _))) = (old.peek(), new.peek()) {
        match old_key.cmp(new_key) {
            Ordering::Less => gone.extend(old.next()),
            Ordering::Greater => come.extend(new.next()),
            Ordering::Equal if KeyVia::same(old_key, new_key) => {
                old.next();
                new.next();
            }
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
struct KeyEdit<K, T> {
    removed: Vec<K>,
    inserted: Vec<(K, T)>,
}

impl<K: Clone + Ord + 'static, T: Clone + 'static> KeyEdit<K, T> {
    /// Writes the entries that came and went, and returns the edit that leads to the new collection.
    fn write<'a, KeyVia: Via<K>, V: Via<T>>(
        old: impl Iterator<Item = (&'a K, &'a T)>,
        new: impl Iterator<Item = (&'a K, &'a T)>,
        out: &mut ChangeWriter,
    ) -> Self {
        let [gone, come] = gone_and_come::<K, KeyVia, T>(old, new);
        if gone.is_empty() && come.is_empty() {
            out.not_replaced();
            return Self {
                removed: Vec::new(),
                inserted: Vec::new(),
            };
        }
        let write = |removed: &[(&K, &T)], inserted: &[(&K, &T)], out: &mut ValueWriter| {
            out.count(removed.len());
            for (key, _) in removed {
                KeyVia::write_whole(key, out);
            }
            write_entries::<K, KeyVia, T, V>(inserted.iter().copied(), out);
        };
        // The edit is read back from the script, so that the recorded map gets the very entries that a seek will build.
        let mut edit = None;
        out.sides(&mut |out| write(&come, &gone, out), &mut |out| {
            let start = out.bytes.len();
            write(&gone, &come, out);
            edit = Some(Self::read::<KeyVia, V>(out.written_since(start)));
        });
        edit.expect("both sides are written")
    }

    /// Reads one side of what [`write`](Self::write) wrote.
    fn read<KeyVia: Via<K>, V: Via<T>>(mut input: ValueReader<'_>) -> Self {
        let count = input.count();
        let removed = (0..count).map(|_| KeyVia::read_whole(&mut input)).collect();
        Self {
            removed,
            inserted: read_entries::<K, KeyVia, T, V>(&mut input),
        }
    }

    fn apply(self, map: &mut BTreeMap<K, T>) {
        for key in &self.removed {
            map.remove(key);
        }
        // An emptied map would hold on to a node.
        if map.is_empty() {
            map.clear();
        }
        map.extend(self.inserted);
    }
}

impl<K: Ord> KeyEdit<K, ()> {
    fn apply_to_set(self, set: &mut BTreeSet<K>) {
        for key in &self.removed {
            set.remove(key);
        }
        // An emptied set would hold on to a node.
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
    recorded: impl Iterator<Item = (&'a K, &'a mut T)>,
    new: impl Iterator<Item = &'a T>,
    out: &mut ChangeWriter,
) {
    out.script.open();
    for (rank, ((key, recorded), new)) in recorded.zip(new).enumerate() {
        if out.may_be_another || !V::same(recorded, new) {
            out.element(rank, Element::MayBeAnother, |out| {
                out.data(&mut |out| KeyVia::write_whole(key, out));
                V::write_change(recorded, new, out);
            });
        } else if out.has_kept_elements {
            // Only kept fields can differ. They are brought up to date, and need no history.
            out.unrecorded(&mut |out| V::write_change(recorded, new, out));
        }
    }
    out.script.close();
}

/// Applies what [`write_values`] wrote. `find` looks a key up in the map.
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

impl<K, T, KeyVia, V> ChangeCodec<BTreeMap<K, T>> for Inside<(KeyVia, V)>
where
    K: Clone + Ord + 'static,
    T: Clone + 'static,
    KeyVia: Via<K>,
    V: Via<T>,
{
    fn write_change(recorded: &mut BTreeMap<K, T>, new: &BTreeMap<K, T>, out: &mut ChangeWriter) {
        if !out.has_kept_elements && Self::same(recorded, new) {
            return out.script.skip(ORDERED_MAP_PLACES);
        }
        KeyEdit::write::<KeyVia, V>(recorded.iter(), new.iter(), out).apply(recorded);
        write_values::<K, KeyVia, T, V>(recorded.iter_mut(), new.values(), out);
    }

    fn apply_change(map: &mut BTreeMap<K, T>, input: &mut ChangeReader<'_>) {
        // Values are looked up by the keys of the new map. So the keys change first going forward, and last going back.
        let mut edit = input.side().map(KeyEdit::read::<KeyVia, V>);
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

/// A set is treated as a map whose values are `()`. This is their strategy.
type UnitVia = crate::rewind::strategies::Own;

fn entries<K>(set: &BTreeSet<K>) -> impl ExactSizeIterator<Item = (&K, &())> {
    set.iter().map(|key| (key, &()))
}

impl<K: Clone + Ord + 'static, KeyVia: Via<K>, Rest> ChangeCodec<BTreeSet<K>>
    for Inside<(KeyVia, Rest)>
{
    fn write_change(recorded: &mut BTreeSet<K>, new: &BTreeSet<K>, out: &mut ChangeWriter) {
        KeyEdit::write::<KeyVia, UnitVia>(entries(recorded), entries(new), out)
            .apply_to_set(recorded);
    }

    fn apply_change(set: &mut BTreeSet<K>, input: &mut ChangeReader<'_>) {
        if let Some(side) = input.side() {
            KeyEdit::read::<KeyVia, UnitVia>(side).apply_to_set(set);
        }
    }

    fn write_whole(set: &BTreeSet<K>, out: &mut ValueWriter) {
        write_entries::<K, KeyVia, (), UnitVia>(entries(set), out);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> BTreeSet<K> {
        let mut set = BTreeSet::new();
        set.extend(
            read_entries::<K, KeyVia, (), UnitVia>(input)
                .into_iter()
                .map(|(key, ())| key),
        );
        set
    }
}

/// A hash map whose table has changed is stored as clones. Only a clone has the order and the capacity of its original,
/// and those must rewind too.
impl<K, T, S, KeyVia, V> ChangeCodec<HashMap<K, T, S>> for Inside<(KeyVia, V)>
where
    K: Clone + Eq + Hash + 'static,
    T: Clone + 'static,
    S: BuildHasher + Clone + 'static,
    KeyVia: Via<K>,
    V: Via<T>,
{
    fn write_change(
        recorded: &mut HashMap<K, T, S>,
        new: &HashMap<K, T, S>,
        out: &mut ChangeWriter,
    ) {
        let has_same_table = (recorded.len(), recorded.capacity()) == (new.len(), new.capacity())
            && hashes_alike(recorded, new)
            && recorded
                .keys()
                .zip(new.keys())
                .all(|(old, new)| KeyVia::same(old, new));
        if !has_same_table {
            return out.replace(
                recorded,
                new,
                <Self as ChangeCodec<_>>::write_whole,
                <Self as ChangeCodec<_>>::read_whole,
            );
        }
        out.not_replaced();
        if !out.has_kept_elements && Self::same(recorded, new) {
            // The level of its values stays empty.
            return out.script.skip(1);
        }
        write_values::<K, KeyVia, T, V>(recorded.iter_mut(), new.values(), out);
    }

    fn apply_change(map: &mut HashMap<K, T, S>, input: &mut ChangeReader<'_>) {
        match input.side() {
            Some(mut side) => *map = <Self as ChangeCodec<_>>::read_whole(&mut side),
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

/// A clone whose values have been mended. It iterates in its original's order, so the two can be zipped.
fn exact_copy<K: Clone, T: Clone + 'static, S: Clone, V: Via<T>>(
    map: &HashMap<K, T, S>,
) -> HashMap<K, T, S> {
    let mut copy = map.clone();
    for (clone, original) in copy.values_mut().zip(map.values()) {
        mend_clone::<T, V>(clone, original);
    }
    copy
}

/// Whether two maps would put further keys into the same order. Hashers cannot be compared, so both are tried on a key.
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
        // There is no key to try. A game's own hasher may refuse any other type, so it is taken to be alike.
        None => !takes_any_type || a.hasher().hash_one(0) == b.hasher().hash_one(0),
    }
}
