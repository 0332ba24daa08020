//! Lists change by element: some are removed or inserted, and the others change in place.
//!
//! A list takes two places. The first has the splices for each direction, with the elements that they insert. The
//! second is a level, with an item for each element that changed in place, numbered as in the new list. Plain elements
//! are written there as blocks of bytes instead.

use std::collections::{BinaryHeap, LinkedList, VecDeque};
use std::mem;
use std::ops::Range;

use hecs_rewind_delta::Level;

use super::list_compare::{TwoSlices, align, byte_view, count_same};
use super::splices::{self, Alignment, Splice};
use super::writer::Element;
use super::{ChangeCodec, ChangeReader, ChangeWriter, Direction, ValueReader, ValueWriter};
use crate::rewind::{Inside, Via};

/// A list takes a place for its splices, and one for the level of its elements.
pub(super) const PLACES: u32 = 2;

/// A list that can become a `VecDeque` and back without a new allocation, and so can be spliced as one.
pub(super) trait List<T>: Default + From<VecDeque<T>> + Into<VecDeque<T>> {
    fn elements(&mut self) -> &mut [T];
}

impl<T> List<T> for Vec<T> {
    fn elements(&mut self) -> &mut [T] {
        self
    }
}

impl<T> List<T> for VecDeque<T> {
    fn elements(&mut self) -> &mut [T] {
        self.make_contiguous()
    }
}

/// Makes the splices in one pass, by turning the list as a ring: what has been dealt with moves from its front to its
/// back. A splice at either end moves no other element. `insert` gives the new elements in order.
fn splice<T>(list: &mut VecDeque<T>, splices: &[Splice], insert: &mut dyn FnMut() -> T) {
    let len = splices.iter().fold(list.len(), |len, splice| {
        len + splice.inserted - splice.removed
    });
    // Doubling, as the list would, wastes too much of a byte budget.
    if len > list.capacity() {
        list.reserve_exact(len + len / 8 - list.len());
    }
    let mut done = 0;
    for splice in splices {
        list.rotate_left(splice.passed);
        done += splice.passed + splice.inserted;
        for _ in 0..splice.removed {
            list.pop_front();
        }
        for _ in 0..splice.inserted {
            list.push_back(insert());
        }
    }
    // Passing the remaining elements brings the first one to the front again.
    list.rotate_left(len - done);
    if list.capacity() > 2 * len + 8 {
        list.shrink_to(len + len / 8);
    }
}

fn splice_list<T>(list: &mut impl List<T>, splices: &[Splice], insert: &mut dyn FnMut() -> T) {
    let mut ring = mem::take(list).into();
    splice(&mut ring, splices, insert);
    *list = ring.into();
}

/// Makes `recorded` equal to `new`, and fills the list's two places.
pub(super) fn write_change<T: Clone + 'static, V: Via<T>>(
    recorded: &mut impl List<T>,
    new: TwoSlices<'_, T>,
    out: &mut ChangeWriter,
) {
    let old = &*recorded.elements();

    let Alignment { splices, middle } = match align::<T, V>(old, &new) {
        Some(alignment) => alignment,
        // The lists are the same but for kept fields, which must still be looked at.
        None if out.has_kept_elements => Alignment {
            splices: Vec::new(),
            middle: 0..0,
        },
        None => return out.script.skip(PLACES),
    };

    // The first place: the splices. Once they are made, the two lists are equally long.
    if splices.is_empty() {
        out.not_replaced();
    } else {
        let undone: Vec<Splice> = splices.iter().map(|splice| splice.undone()).collect();
        // The recorded list gets copies that are read back from the script, just as a seek will make them.
        let mut inserted = Vec::new();
        out.sides(
            &mut |out| {
                splices::write_all(&undone, out, &mut |at, out| V::write_whole(&old[at], out))
            },
            &mut |out| {
                splices::write_all(&splices, out, &mut |at, out| {
                    inserted.push(out.copy(&new.slice_from(at)[0], V::write_whole, V::read_whole))
                })
            },
        );
        let mut inserted = inserted.into_iter();
        splice_list(recorded, &splices, &mut || {
            inserted.next().expect("each was copied")
        });
    }

    // The second place: the elements that changed in place.
    out.script.open();
    let elements = recorded.elements();
    if out.has_kept_elements && byte_view::<T, V>().is_none() {
        for (at, element) in elements.iter_mut().enumerate() {
            let new = &new.slice_from(at)[0];
            let identity = if splices.is_empty() && V::same(element, new) {
                Element::Unchanged
            } else {
                Element::MayBeAnother
            };
            out.element(at, identity, |out| V::write_change(element, new, out));
        }
    } else {
        write_elements::<T, V>(elements, &new, middle, out);
    }
    out.script.close();
}

/// Writes the changes of the elements in `range`, of two lists that are equally long.
fn write_elements<T: Clone + 'static, V: Via<T>>(
    recorded: &mut [T],
    new: &TwoSlices<'_, T>,
    range: Range<usize>,
    out: &mut ChangeWriter,
) {
    if let Some(plain) = byte_view::<T, V>() {
        let front = (plain.bytes)(new.front);
        let back = (plain.bytes)(new.back);
        let range = range.start * size_of::<T>()..range.end * size_of::<T>();
        let recorded = (plain.bytes_mut)(recorded);
        if back.is_empty() {
            out.script.blocks(recorded, front, range);
        } else {
            // The script takes one slice, so a queue that wraps around is copied.
            out.script.blocks(recorded, &[front, back].concat(), range);
        }
        return;
    }
    let mut at = range.start;
    loop {
        at += count_same::<T, V>(&recorded[at..range.end], new, at);
        if at == range.end {
            return;
        }
        out.script.item(at as u32);
        V::write_change(&mut recorded[at], &new.slice_from(at)[0], out);
        at += 1;
    }
}

/// What has been read of a list's change before the list is touched.
pub(super) struct ListChange<'a> {
    pub splices: Vec<Splice>,
    /// The elements that the splices insert.
    pub inserted: Option<ValueReader<'a>>,
    /// The level of the elements that changed in place, which the reader has gone into.
    pub elements: Option<Level>,
}

impl<'a> ListChange<'a> {
    /// Gives nothing if the list has not changed.
    pub fn read(input: &mut ChangeReader<'a>) -> Option<Self> {
        let mut inserted = input.side();
        let elements = input.script.open();
        let splices = inserted.as_mut().map(splices::read_all).unwrap_or_default();
        (inserted.is_some() || elements.is_some()).then_some(Self {
            splices,
            inserted,
            elements,
        })
    }

    /// Changes the list, in the direction of `input`.
    pub fn apply<T: Clone + 'static, V: Via<T>>(
        mut self,
        list: &mut impl List<T>,
        input: &mut ChangeReader<'_>,
    ) {
        // Elements are numbered as in the new list. So they change before the splices going back, and after them going
        // forward.
        if input.direction == Direction::Back {
            self.apply_to_elements::<T, V>(list, input);
        }
        if let Some(inserted) = &mut self.inserted {
            splice_list(list, &self.splices, &mut || V::read_whole(inserted));
        }
        self.apply_to_elements::<T, V>(list, input);
    }

    /// Applies the changes in place, and leaves their level. A second call does nothing.
    fn apply_to_elements<T: Clone + 'static, V: Via<T>>(
        &mut self,
        list: &mut impl List<T>,
        input: &mut ChangeReader<'_>,
    ) {
        let Some(level) = self.elements.take() else {
            return;
        };
        let elements = list.elements();
        if let Some(plain) = byte_view::<T, V>() {
            input.script.blocks((plain.bytes_mut)(elements));
        }
        while let Some(at) = input.script.next_item() {
            V::apply_change(&mut elements[at as usize], input);
        }
        input.script.close(level);
    }
}

fn write_whole<'a, T: Clone + 'static, V: Via<T>>(
    elements: impl ExactSizeIterator<Item = &'a T>,
    out: &mut ValueWriter,
) {
    out.count(elements.len());
    for element in elements {
        V::write_whole(element, out);
    }
}

fn read_whole<T: Clone + 'static, V: Via<T>>(input: &mut ValueReader<'_>) -> Vec<T> {
    let len = input.count();
    let mut elements = Vec::with_capacity(len);
    for _ in 0..len {
        elements.push(V::read_whole(input));
    }
    elements
}

/// Edits a list that is not a [`List`] itself.
fn edit_as_vec<T, L: Default + Into<Vec<T>> + From<Vec<T>>>(
    list: &mut L,
    edit: impl FnOnce(&mut Vec<T>),
) {
    let mut elements = mem::take(list).into();
    edit(&mut elements);
    *list = elements.into();
}

fn edit_linked_as_vec<T>(list: &mut LinkedList<T>, edit: impl FnOnce(&mut Vec<T>)) {
    let mut elements = mem::take(list).into_iter().collect();
    edit(&mut elements);
    list.extend(elements);
}

/// Edits a list that is a [`List`] already.
fn edit_in_place<L>(list: &mut L, edit: impl FnOnce(&mut L)) {
    edit(list);
}

/// Implements [`ChangeCodec`] for each list, given the function that lends it as a [`List`], and its [`TwoSlices`].
macro_rules! lists {
    ($($ty:ty, edited $edit:ident, |$new:ident| $slices:expr;)*) => {$(
        impl<T: Clone + 'static, V: Via<T>, Rest> ChangeCodec<$ty> for Inside<(V, Rest)> {
            fn write_change(recorded: &mut $ty, $new: &$ty, out: &mut ChangeWriter) {
                $edit(recorded, |recorded| write_change::<T, V>(recorded, $slices, out));
            }

            fn apply_change(value: &mut $ty, input: &mut ChangeReader<'_>) {
                if let Some(change) = ListChange::read(input) {
                    $edit(value, |list| change.apply::<T, V>(list, input));
                }
            }

            fn write_whole(value: &$ty, out: &mut ValueWriter) {
                write_whole::<T, V>(value.iter(), out);
            }

            fn read_whole(input: &mut ValueReader<'_>) -> $ty {
                read_whole::<T, V>(input).into_iter().collect()
            }
        }
    )*};
}

lists! {
    Vec<T>, edited edit_in_place, |new| TwoSlices { front: new, back: &[] };
    VecDeque<T>, edited edit_in_place, |new| { let (front, back) = new.as_slices(); TwoSlices { front, back } };
    Box<[T]>, edited edit_as_vec, |new| TwoSlices { front: new, back: &[] };
    LinkedList<T>, edited edit_linked_as_vec, |new| TwoSlices { front: &Vec::from_iter(new.iter().cloned()), back: &[] };
}

/// Whether the heap keeps its order when it is turned into a list and back.
///
/// It does if no element is greater than its parent. That can fail where the elements' order contradicts itself, as it
/// does for NaN. Such a heap is stored as clones.
fn survives_as_list<T: Ord>(heap: &BinaryHeap<T>) -> bool {
    let elements = heap.as_slice();
    (1..elements.len()).all(|at| elements[(at - 1) / 2] >= elements[at])
}

/// A heap takes a place for its clones. If that stays empty, the two places of a list follow.
impl<T: Clone + Ord + 'static, V: Via<T>, Rest> ChangeCodec<BinaryHeap<T>> for Inside<(V, Rest)> {
    fn write_change(recorded: &mut BinaryHeap<T>, new: &BinaryHeap<T>, out: &mut ChangeWriter) {
        let are_lists = survives_as_list(recorded) && survives_as_list(new);
        if !are_lists && !Self::same(recorded, new) {
            return out.clones_unless(false, recorded, new, Self::heap_bytes);
        }
        out.not_replaced();
        if are_lists {
            let new = TwoSlices {
                front: new.as_slice(),
                back: &[],
            };
            edit_as_vec(recorded, |recorded| {
                write_change::<T, V>(recorded, new, out)
            });
        } else {
            out.script.skip(PLACES);
        }
    }

    fn apply_change(value: &mut BinaryHeap<T>, input: &mut ChangeReader<'_>) {
        if !input.clones(value)
            && let Some(change) = ListChange::read(input)
        {
            edit_as_vec(value, |list| change.apply::<T, V>(list, input));
        }
    }

    fn write_whole(value: &BinaryHeap<T>, out: &mut ValueWriter) {
        let is_list = survives_as_list(value);
        out.count(is_list.into());
        if is_list {
            write_whole::<T, V>(value.iter(), out);
        } else {
            out.clone_of(value, Self::heap_bytes);
        }
    }

    fn read_whole(input: &mut ValueReader<'_>) -> BinaryHeap<T> {
        match input.count() {
            0 => input.cloned(),
            _ => read_whole::<T, V>(input).into(),
        }
    }
}
