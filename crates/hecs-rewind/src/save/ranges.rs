//! Helpers for ranges of consecutive objects, rows and bits.
//!
//! Objects mostly come in the same order in a save, its level and the world. So a load works on ranges of them, and not
//! on each by itself.

use std::ops::Range;

/// The owner of each row of a column, stored as ranges. An owner is an object, or for a prefab an instance.
#[derive(Default)]
pub(super) struct Owners {
    /// Consecutive owners, and the row of the first.
    ranges: Vec<(Range<u32>, usize)>,
}

impl Owners {
    /// The rows are numbered in the order given. Ranges that touch are joined.
    pub fn from_ranges(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut owners = Self::default();
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let row = owners.len();
            match owners.ranges.last_mut() {
                Some((last, _)) if last.end == range.start => last.end = range.end,
                _ => owners.ranges.push((range, row)),
            }
        }
        owners
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ranges
            .last()
            .map_or(0, |(owners, row)| row + owners.len())
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Each range of owners, with the row of its first.
    pub fn ranges(&self) -> impl Iterator<Item = (Range<u32>, usize)> {
        self.ranges.iter().cloned()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.ranges().flat_map(|(owners, _)| owners)
    }

    /// The row of an owner, if it has one. The owners must ascend, as a component's do.
    pub fn row_of(&self, owner: u32) -> Option<usize> {
        let at = self
            .ranges
            .partition_point(|(owners, _)| owners.end <= owner);
        let (owners, first) = self
            .ranges
            .get(at)
            .filter(|(owners, _)| owners.start <= owner)?;
        Some(first + (owner - owners.start) as usize)
    }

    /// The owner of a row, which must exist.
    pub fn of(&self, row: usize) -> u32 {
        let (owners, first) =
            &self.ranges[self.ranges.partition_point(|(_, first)| *first <= row) - 1];
        owners.start + (row - first) as u32
    }
}

impl FromIterator<u32> for Owners {
    fn from_iter<I: IntoIterator<Item = u32>>(owners: I) -> Self {
        Self::from_ranges(owners.into_iter().map(|owner| owner..owner + 1))
    }
}

/// The items whose ranges overlap `range`, each with the overlap. The items' ranges must ascend and be disjoint.
pub(super) fn overlaps<T>(
    items: &[T],
    range_of: impl Fn(&T) -> Range<u32>,
    range: Range<u32>,
) -> impl Iterator<Item = (&T, Range<u32>)> {
    let first = items.partition_point(|item| range_of(item).end <= range.start);
    items[first..].iter().map_while(move |item| {
        let Range { start, end } = range_of(item);
        (start < range.end).then(|| (item, start.max(range.start)..end.min(range.end)))
    })
}

/// The ranges of clear bits within `range`. Bits past the end of `bits` are clear.
pub(super) fn clear_ranges(bits: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    // Finds the next set bit from `at` on, or with all of `flip` set the next clear one.
    let next = move |mut at: usize, flip: u8| {
        while at < range.end {
            match (bits.get(at / 8).unwrap_or(&0) ^ flip) >> (at % 8) {
                // The rest of this byte has none.
                0 => at = (at | 7) + 1,
                byte => return range.end.min(at + byte.trailing_zeros() as usize),
            }
        }
        range.end
    };
    let mut end = range.start;
    std::iter::from_fn(move || {
        let start = next(end, u8::MAX);
        end = next(start, 0);
        (start < end).then_some(start..end)
    })
}

/// Sets a range of bits, which must all exist.
pub(super) fn set_bits(bits: &mut [u8], range: Range<u32>) {
    let start = range.start as usize;
    let end = range.end as usize;
    // The whole bytes in the middle are filled at once, and the bits on either side are set one by one.
    let middle_start = start.next_multiple_of(8).min(end);
    let middle_end = (end & !7).max(middle_start);
    bits[middle_start / 8..middle_end / 8].fill(u8::MAX);
    for at in (start..middle_start).chain(middle_end..end) {
        bits[at / 8] |= 1 << (at % 8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_clear_is_what_was_not_set() {
        for (start, end) in (0..24).flat_map(|start| (start..=24).map(move |end| (start, end))) {
            let mut bits = [0; 3];
            set_bits(&mut bits, start..end);
            let clear: Vec<usize> = clear_ranges(&bits, 1..30).flatten().collect();
            assert_eq!(
                clear,
                (1..30)
                    .filter(|&at| !(start..end).contains(&(at as u32)))
                    .collect::<Vec<_>>()
            );
        }
    }
}
