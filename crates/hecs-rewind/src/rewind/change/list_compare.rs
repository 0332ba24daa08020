//! Compares the elements of a recorded list with those of a new one.
//!
//! This is the half of lining two lists up that needs their type. `splices` does the search.

use super::splices::{self, Alignment, ListPair};
use crate::rewind::{Plain, Via};

/// The new list, as the two slices that a `VecDeque` has. Any other list is all in `front`.
pub(super) struct TwoSlices<'a, T> {
    pub front: &'a [T],
    pub back: &'a [T],
}

impl<'a, T> TwoSlices<'a, T> {
    fn len(&self) -> usize {
        self.front.len() + self.back.len()
    }

    /// The elements from a position on, as far as they lie together.
    pub fn slice_from(&self, at: usize) -> &'a [T] {
        if at < self.front.len() {
            &self.front[at..]
        } else {
            &self.back[at - self.front.len()..]
        }
    }
}

/// How to view elements as bytes, if they are plain and have any.
#[inline]
pub(super) fn byte_view<T: Clone, V: Via<T>>() -> Option<Plain<T>> {
    V::plain().filter(|_| size_of::<T>() > 0)
}

/// `memcmp` is fast, but does not say where two slices differ. So they are compared in chunks of this many bytes first.
const CHUNK: usize = 1024;

fn same_bytes_at_start(a: &[u8], b: &[u8]) -> usize {
    let chunks = a
        .chunks_exact(CHUNK)
        .zip(b.chunks_exact(CHUNK))
        .take_while(|(a, b)| a == b);
    let done = chunks.count() * CHUNK;
    done + a[done..]
        .iter()
        .zip(&b[done..])
        .take_while(|(a, b)| a == b)
        .count()
}

fn same_bytes_at_end(a: &[u8], b: &[u8]) -> usize {
    let chunks = a
        .rchunks_exact(CHUNK)
        .zip(b.rchunks_exact(CHUNK))
        .take_while(|(a, b)| a == b);
    let done = chunks.count() * CHUNK;
    let (a, b) = (&a[..a.len() - done], &b[..b.len() - done]);
    done + a
        .iter()
        .rev()
        .zip(b.iter().rev())
        .take_while(|(a, b)| a == b)
        .count()
}

/// How many elements the two slices have in common at their start.
fn same_at_start<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> usize {
    match byte_view::<T, V>() {
        Some(plain) => same_bytes_at_start((plain.bytes)(a), (plain.bytes)(b)) / size_of::<T>(),
        None => a.iter().zip(b).take_while(|(a, b)| V::same(a, b)).count(),
    }
}

/// How many elements the two slices have in common at their end.
fn same_at_end<T: Clone, V: Via<T>>(a: &[T], b: &[T]) -> usize {
    match byte_view::<T, V>() {
        Some(plain) => same_bytes_at_end((plain.bytes)(a), (plain.bytes)(b)) / size_of::<T>(),
        None => a
            .iter()
            .rev()
            .zip(b.iter().rev())
            .take_while(|(a, b)| V::same(a, b))
            .count(),
    }
}

/// How many of `old`'s first elements are the same as `new`'s from `at` on.
pub(super) fn count_same<T: Clone, V: Via<T>>(
    old: &[T],
    new: &TwoSlices<'_, T>,
    at: usize,
) -> usize {
    let slice = new.slice_from(at);
    let same = same_at_start::<T, V>(old, slice);
    if same < slice.len() {
        return same;
    }
    // The match may go on in the second slice.
    same + same_at_start::<T, V>(&old[same..], new.slice_from(at + same))
}

/// Finds the splices that lead from `old` to `new`. Gives nothing if the lists are the same.
pub(super) fn align<T: Clone, V: Via<T>>(old: &[T], new: &TwoSlices<'_, T>) -> Option<Alignment> {
    let start = count_same::<T, V>(old, new, 0);
    if start == old.len() && start == new.len() {
        return None;
    }
    let rest = &old[start..];
    let mut end = same_at_end::<T, V>(rest, new.back);
    if end == new.back.len() {
        end += same_at_end::<T, V>(&rest[..rest.len() - end], new.front);
    }
    let lists = ListPair {
        old_len: old.len(),
        new_len: new.len(),
        common_start: start,
        // Where elements repeat, the common start and end can overlap in the shorter list.
        common_end: end.min(old.len().min(new.len()) - start),
        has_tiny_elements: size_of::<T>() < 4 && V::plain().is_none(),
    };
    Some(splices::align(lists, &|old_at, new_at, limit| {
        count_same::<T, V>(&old[old_at..old_at + limit], new, new_at)
    }))
}
