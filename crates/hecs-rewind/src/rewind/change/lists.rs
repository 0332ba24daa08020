//! Lists change by element: some are removed or inserted, and the others change in place.

use std::collections::{BinaryHeap, LinkedList, VecDeque};
use std::mem;
use std::ops::Range;

use hecs_rewind_delta::Level;

use super::splices::{self, Alignment, Splice};
use super::{ByParts, ChangeReader, ChangeWriter, Direction, ValueReader, ValueWriter};
use crate::rewind::{Inside, Plain, Via};

/// A list takes a place for its splices, and one for the level of its elements.
pub(super) const PLACES: u32 = 2;

/// A list that can be edited through a `VecDeque`, at no cost for getting there.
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

/// The new list, in the two parts that a `VecDeque` has.
struct Parts<'a, T>(&'a [T], &'a [T]);

impl<'a, T> Parts<'a, T> {
    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    /// The elements from a position on, as far as they lie together.
    fn from(&self, at: usize) -> &'a [T] {
        if at < self.0.len() {
            &self.0[at..]
        } else {
            &self.1[at - self.0.len()..]
        }
    }
}

/// How to view elements as bytes, if they are plain and have any.
#[inline]
fn as_bytes<T: Clone, V: Via<T>>() -> Option<Plain<T>> {
    V::plain().filter(|_| size_of::<T>() > 0)
}

/// `memcmp` is fast, but does not say where. So bytes are compared in pieces of this size first.
const PIECE: usize = 1024;

fn same_bytes_at_start(a: &[u8], b: &[u8]) -> usize {
    let pieces = a
        .chunks_exact(PIECE)
        .zip(b.chunks_exact(PIECE))
        .take_while(|(a, b)| a == b);
    let done = pieces.count() * PIECE;
    done + a[done..]
        .iter()
        .zip(&b[done..])
        .take_while(|(a, b)| a == b)
        .count()
}

fn same_bytes_at_end(a: &[u8], b: &[u8]) -> usize {
    let pieces = a
        .rchunks_exact(PIECE)
        .zip(b.rchunks_exact(PIECE))
        .take_while(|(a, b)| a == b);
    let done = pieces.count() * PIECE;
    let (a, b) = (&a[..a.len() - done], &b[..b.len() - done]);
    done + a
        .iter()
        .rev()
        .zip(b.iter().rev())
        .take_while(|(a, b)| a == b)
        .count()
}

fn same_at_start<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> usize {
    match as_bytes::<T, V>() {
        Some(plain) => same_bytes_at_start((plain.bytes)(a), (plain.bytes)(b)) / size_of::<T>(),
        None => a.iter().zip(b).take_while(|(a, b)| V::same(a, b)).count(),
    }
}

fn same_at_end<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> usize {
    match as_bytes::<T, V>() {
        Some(plain) => same_bytes_at_end((plain.bytes)(a), (plain.bytes)(b)) / size_of::<T>(),
        None => a
            .iter()
            .rev()
            .zip(b.iter().rev())
            .take_while(|(a, b)| V::same(a, b))
            .count(),
    }
}

/// How many of `old`'s elements are the same as `new`'s from `at` on.
fn run<T: Clone, V: Via<T>>(old: &[T], new: &Parts<'_, T>, at: usize) -> usize {
    let part = new.from(at);
    match same_at_start::<T, V>(old, part) {
        run if run == part.len() => run + same_at_start::<T, V>(&old[run..], new.from(at + run)),
        run => run,
    }
}

/// Gives nothing if the lists are the same.
fn align<T: Clone, V: Via<T>>(old: &[T], new: &Parts<'_, T>) -> Option<Alignment> {
    let start = run::<T, V>(old, new, 0);
    if start == old.len() && start == new.len() {
        return None;
    }
    let (rest, most) = (&old[start..], old.len().min(new.len()) - start);
    let mut end = same_at_end::<T, V>(rest, new.1);
    if end == new.1.len() {
        end += same_at_end::<T, V>(&rest[..rest.len() - end], new.0);
    }
    let is_tiny = size_of::<T>() < 4 && V::plain().is_none();
    let run = |from: usize, at, limit: usize| run::<T, V>(&old[from..from + limit], new, at);
    Some(splices::align(
        [old.len(), new.len()],
        start,
        end.min(most),
        is_tiny,
        &run,
    ))
}

/// Makes the splices in one pass, by turning the list as a ring. That costs nothing at either end.
fn splice<T>(list: &mut VecDeque<T>, splices: &[Splice], insert: &mut dyn FnMut() -> T) {
    let len = splices
        .iter()
        .fold(list.len(), |len, it| len + it.inserted - it.removed);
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

/// `front` and `back` together are the new list.
pub(super) fn write_change<T: Clone + 'static, V: Via<T>>(
    kept: &mut impl List<T>,
    (front, back): (&[T], &[T]),
    out: &mut ChangeWriter,
) {
    let (old, new) = (&*kept.elements(), Parts(front, back));

    let Alignment { splices, middle } = match align::<T, V>(old, &new) {
        Some(alignment) => alignment,
        None if out.has_kept_elements => Alignment {
            splices: Vec::new(),
            middle: 0..0,
        },
        None => return out.script.skip(PLACES),
    };
    if splices.is_empty() {
        out.not_replaced();
    } else {
        let undone: Vec<Splice> = splices.iter().map(|splice| splice.undone()).collect();
        let mut inserted = Vec::new();
        out.sides(
            &mut |out| {
                splices::write_all(&undone, out, &mut |at, out| V::write_whole(&old[at], out))
            },
            &mut |out| {
                splices::write_all(&splices, out, &mut |at, out| {
                    inserted.push(out.copy(&new.from(at)[0], V::write_whole, V::read_whole))
                })
            },
        );
        let mut inserted = inserted.into_iter();
        splice_list(kept, &splices, &mut || {
            inserted.next().expect("each was copied")
        });
    }
    out.script.open();
    let elements = kept.elements();
    if out.has_kept_elements && as_bytes::<T, V>().is_none() {
        for (at, element) in elements.iter_mut().enumerate() {
            let new = &new.from(at)[0];
            let may_be_another = !splices.is_empty() || !V::same(element, new);
            out.element(at, may_be_another, |out| V::write_change(element, new, out));
        }
    } else {
        write_elements::<T, V>(elements, &new, middle, out);
    }
    out.script.close();
}

/// Writes the changes of the elements in `range`, of two lists that are equally long.
fn write_elements<T: Clone + 'static, V: Via<T>>(
    kept: &mut [T],
    new: &Parts<'_, T>,
    range: Range<usize>,
    out: &mut ChangeWriter,
) {
    if let Some(plain) = as_bytes::<T, V>() {
        let (front, back) = ((plain.bytes)(new.0), (plain.bytes)(new.1));
        let range = range.start * size_of::<T>()..range.end * size_of::<T>();
        return match back.is_empty() {
            true => out.script.blocks((plain.bytes_mut)(kept), front, range),
            false => out
                .script
                .blocks((plain.bytes_mut)(kept), &[front, back].concat(), range),
        };
    }
    let mut at = range.start;
    loop {
        at += run::<T, V>(&kept[at..range.end], new, at);
        if at == range.end {
            return;
        }
        out.script.item(at as u32);
        V::write_change(&mut kept[at], &new.from(at)[0], out);
        at += 1;
    }
}

/// What has been read of a list's change before the list is touched.
pub(super) struct ListChange<'a> {
    pub splices: Vec<Splice>,
    /// The elements that the splices insert.
    pub inserted: Option<ValueReader<'a>>,
    pub elements: Option<Level>,
}

impl<'a> ListChange<'a> {
    /// Gives nothing if the list has not changed.
    pub fn read(input: &mut ChangeReader<'a>) -> Option<Self> {
        let (mut inserted, elements) = (input.side(), input.script.open());
        let splices = inserted.as_mut().map(splices::read_all).unwrap_or_default();
        (inserted.is_some() || elements.is_some()).then_some(Self {
            splices,
            inserted,
            elements,
        })
    }

    pub fn apply<T: Clone + 'static, V: Via<T>>(
        mut self,
        list: &mut impl List<T>,
        input: &mut ChangeReader<'_>,
    ) {
        // Elements are numbered as in the new list.
        if input.direction == Direction::Back {
            self.apply_to_elements::<T, V>(list, input);
        }
        if let Some(inserted) = &mut self.inserted {
            splice_list(list, &self.splices, &mut || V::read_whole(inserted));
        }
        self.apply_to_elements::<T, V>(list, input);
    }

    /// Does nothing the second time.
    fn apply_to_elements<T: Clone + 'static, V: Via<T>>(
        &mut self,
        list: &mut impl List<T>,
        input: &mut ChangeReader<'_>,
    ) {
        let Some(level) = self.elements.take() else {
            return;
        };
        let elements = list.elements();
        if let Some(plain) = as_bytes::<T, V>() {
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
fn as_vec<T, L: Default + Into<Vec<T>> + From<Vec<T>>>(
    list: &mut L,
    edit: impl FnOnce(&mut Vec<T>),
) {
    let mut elements = mem::take(list).into();
    edit(&mut elements);
    *list = elements.into();
}

fn as_vec_of_linked<T>(list: &mut LinkedList<T>, edit: impl FnOnce(&mut Vec<T>)) {
    let mut elements = mem::take(list).into_iter().collect();
    edit(&mut elements);
    list.extend(elements);
}

fn in_place<L>(list: &mut L, edit: impl FnOnce(&mut L)) {
    edit(list);
}

macro_rules! lists {
    ($($ty:ty, edited $edit:ident, |$new:ident| $parts:expr;)*) => {$(
        impl<T: Clone + 'static, V: Via<T>, Rest> ByParts<$ty> for Inside<(V, Rest)> {
            fn write_change(kept: &mut $ty, $new: &$ty, out: &mut ChangeWriter) {
                $edit(kept, |kept| write_change::<T, V>(kept, $parts, out));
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
    Vec<T>, edited in_place, |new| (new, &[]);
    VecDeque<T>, edited in_place, |new| new.as_slices();
    Box<[T]>, edited as_vec, |new| (new, &[]);
    LinkedList<T>, edited as_vec_of_linked, |new| (&Vec::from_iter(new.iter().cloned()), &[]);
}

/// A heap that is made from a list keeps the list's order only if that is a heap's. It is not if the elements' order
/// contradicts itself, as it does for NaN. Such a heap is cloned.
fn survives_as_list<T: Ord>(heap: &BinaryHeap<T>) -> bool {
    let elements = heap.as_slice();
    (1..elements.len()).all(|at| elements[(at - 1) / 2] >= elements[at])
}

impl<T: Clone + Ord + 'static, V: Via<T>, Rest> ByParts<BinaryHeap<T>> for Inside<(V, Rest)> {
    fn write_change(kept: &mut BinaryHeap<T>, new: &BinaryHeap<T>, out: &mut ChangeWriter) {
        let are_lists = survives_as_list(kept) && survives_as_list(new);
        if !are_lists && !Self::same(kept, new) {
            return out.clones_unless(false, kept, new, Self::heap_bytes);
        }
        out.not_replaced();
        match are_lists {
            true => as_vec(kept, |kept| {
                write_change::<T, V>(kept, (new.as_slice(), &[]), out)
            }),
            false => out.script.skip(PLACES),
        }
    }

    fn apply_change(value: &mut BinaryHeap<T>, input: &mut ChangeReader<'_>) {
        if !input.clones(value)
            && let Some(change) = ListChange::read(input)
        {
            as_vec(value, |list| change.apply::<T, V>(list, input));
        }
    }

    fn write_whole(value: &BinaryHeap<T>, out: &mut ValueWriter) {
        let is_list = survives_as_list(value);
        out.count(is_list.into());
        match is_list {
            true => write_whole::<T, V>(value.iter(), out),
            false => out.clone_of(value, Self::heap_bytes),
        }
    }

    fn read_whole(input: &mut ValueReader<'_>) -> BinaryHeap<T> {
        match input.count() {
            0 => input.cloned(),
            _ => read_whole::<T, V>(input).into(),
        }
    }
}
