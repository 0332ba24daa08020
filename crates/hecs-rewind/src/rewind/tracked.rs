//! A value that knows when it may have changed.
//!
//! Each mutable borrow gives it a new *stamp*, a number that no other borrow gets. A copy has the stamp of its
//! original, so a record or a seek can skip two values whose stamps are equal.

use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hecs::Entity;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::strategies::{Own, rewind_via};
use super::{
    Blanks, ChangeReader, ChangeWriter, Contents, Differences, Digest, Fingerprint, Inside, Rewind,
    ValueReader, ValueWriter, Via,
};

/// A large value that seldom changes, such as a map or an inventory. A record or a seek reads it only if it has been
/// borrowed mutably since.
///
/// It can wrap a field or a whole component, and gives out its value through `Deref` and `DerefMut`. Each mutable
/// borrow takes a new stamp, and a value whose stamp is the recorded one is not read. So a game cannot forget to mark a
/// change, and a borrow that changes nothing costs one comparison. The stamp takes eight bytes.
///
/// It saves as `T` does and has `T`'s checksum, so wrapping a field or unwrapping it needs no migration.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Rewind, Timeline, hints::Tracked};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Map { cells: Tracked<Vec<u8>> }
///
/// let registry = Registry::builder().component::<Map>("map").build()?;
/// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
/// let map = world.spawn((Map { cells: Tracked::new(vec![0; 10_000]) },));
/// let frame = timeline.record(&mut world);
/// world.get::<&mut Map>(map)?.cells[7] = 1;
/// timeline.seek(&mut world, frame)?;
/// assert_eq!(world.get::<&Map>(map)?.cells[7], 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Limits
///
/// It cannot see a change that is made through a shared reference, such as to an atomic in a type whose `Clone` is
/// written by hand.
pub struct Tracked<T> {
    value: T,
    /// Values that have the same stamp are the same. A comparison that finds two equal gives them one stamp, through a
    /// shared reference, which is why this is atomic.
    stamp: AtomicU64,
}

thread_local! {
    /// The next stamp of this thread's block. At a multiple of the block's size, the thread needs a new block.
    static NEXT_STAMP: Cell<u64> = const { Cell::new(0) };
    /// False while a [`DistrustStamps`] lives.
    static TRUSTS_STAMPS: Cell<bool> = const { Cell::new(true) };
}

/// Each thread takes stamps by the block, so that a mutable borrow needs no atomic operation.
#[inline]
fn new_stamp() -> u64 {
    const BLOCK: u64 = 1 << 20;
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
    let stamp = match NEXT_STAMP.get() {
        used_up if used_up.is_multiple_of(BLOCK) => NEXT_BLOCK.fetch_add(BLOCK, Relaxed),
        next => next,
    };
    NEXT_STAMP.set(stamp + 1);
    stamp
}

/// While this lives, the thread compares values whatever their stamps. A clone has the stamp of its original even if a
/// hand-written `Clone` has left something out, which history must then find and put in.
pub(crate) struct DistrustStamps {
    /// What to go back to, since guards can nest.
    trusted_before: bool,
}

impl DistrustStamps {
    pub fn new() -> Self {
        Self {
            trusted_before: TRUSTS_STAMPS.replace(false),
        }
    }
}

impl Drop for DistrustStamps {
    fn drop(&mut self) {
        TRUSTS_STAMPS.set(self.trusted_before);
    }
}

impl<T> Tracked<T> {
    /// Starts to track a value. The [type's example](Tracked) shows it.
    pub fn new(value: T) -> Self {
        Self {
            value,
            stamp: new_stamp().into(),
        }
    }

    /// Gives the value back.
    ///
    /// ```
    /// use hecs_rewind::hints::Tracked;
    ///
    /// let mut cells = Tracked::new(vec![1, 2]);
    /// cells.push(3);
    /// assert_eq!(cells.into_inner(), [1, 2, 3]);
    /// ```
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Whether the stamps show the two values to be the same.
    #[inline]
    fn has_stamp_of(&self, other: &Self) -> bool {
        self.stamp.load(Relaxed) == other.stamp.load(Relaxed) && TRUSTS_STAMPS.get()
    }

    #[inline]
    fn take_stamp_of(&self, other: &Self) {
        self.stamp.store(other.stamp.load(Relaxed), Relaxed);
    }
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Tracked<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        *self.stamp.get_mut() = new_stamp();
        &mut self.value
    }
}

impl<T: Clone> Clone for Tracked<T> {
    fn clone(&self) -> Self {
        Self {
            value: self.value.clone(),
            stamp: self.stamp.load(Relaxed).into(),
        }
    }
}

impl<T> From<T> for Tracked<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Tracked<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Tracked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: PartialEq> PartialEq for Tracked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Tracked<T> {}

impl<T: Serialize> Serialize for Tracked<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Tracked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::new)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone, V: Via<T>, Rest> Via<Tracked<T>> for Inside<(V, Rest)> {
    #[inline]
    fn same(a: &Tracked<T>, b: &Tracked<T>) -> bool {
        if a.has_stamp_of(b) {
            return true;
        }
        let is_same = V::same(a, b);
        // A borrow that changed nothing must not cost a comparison in every later frame.
        if is_same {
            a.take_stamp_of(b);
        }
        is_same
    }

    fn heap_bytes(value: &Tracked<T>) -> usize {
        V::heap_bytes(value)
    }

    fn visit_entities(value: &Tracked<T>, visit: &mut dyn FnMut(Entity)) {
        V::visit_entities(value, visit);
    }

    fn map_entities(value: &mut Tracked<T>, map: &mut dyn FnMut(Entity) -> Entity) {
        V::map_entities(value, map);
    }

    fn restore(value: &mut Tracked<T>, from: &Tracked<T>) {
        if !value.has_stamp_of(from) {
            V::restore(value, from);
            // The restore has borrowed it mutably, which gave it a new stamp.
            value.take_stamp_of(from);
        }
    }

    /// The value takes a level, so that it can be passed over however many places it has.
    fn write_change(recorded: &mut Tracked<T>, new: &Tracked<T>, out: &mut ChangeWriter)
    where
        Tracked<T>: 'static,
    {
        if recorded.has_stamp_of(new) && !out.has_kept_elements {
            return out.script.skip(1);
        }
        out.script.open();
        V::write_change(recorded, new, out);
        out.script.close();
        recorded.take_stamp_of(new);
    }

    fn apply_change(value: &mut Tracked<T>, input: &mut ChangeReader<'_>)
    where
        Tracked<T>: 'static,
    {
        if let Some(level) = input.script.open() {
            // The level has one item, which is the value.
            input.script.next_item();
            V::apply_change(value, input);
            input.script.close(level);
        }
    }

    fn write_whole(value: &Tracked<T>, out: &mut ValueWriter)
    where
        Tracked<T>: 'static,
    {
        V::write_whole(value, out);
    }

    fn read_whole(input: &mut ValueReader<'_>) -> Tracked<T>
    where
        Tracked<T>: 'static,
    {
        Tracked::new(V::read_whole(input))
    }

    fn list_contents(out: &mut Contents) {
        out.has_stamps = true;
        V::list_contents(out);
    }

    fn fill_kept(value: &mut Tracked<T>, base: &Tracked<T>, out: &mut Blanks) {
        V::fill_kept(value, base, out);
    }

    fn digest(value: &Tracked<T>, out: &mut Digest) {
        V::digest(value, out);
    }

    fn differences(a: &Tracked<T>, b: &Tracked<T>, out: &mut Differences) {
        V::differences(a, b, out);
    }

    fn layout(out: &mut Fingerprint) {
        V::layout(out);
    }

    fn keeps(depth: u8) -> bool {
        V::keeps(depth)
    }
}

rewind_via!([T: Rewind] Tracked<T> => Inside<(Own, ())>);
