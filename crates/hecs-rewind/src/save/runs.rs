//! Objects mostly come in the same order in a save, its level and the world. So a load deals in runs of them.

use std::ops::Range;

/// The owner of each row of a column.
#[derive(Default)]
pub(super) struct Owners {
    /// Consecutive owners, and the row of the first.
    runs: Vec<(Range<u32>, usize)>,
}

impl Owners {
    pub fn from_runs(runs: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut owners = Self::default();
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            let row = owners.len();
            match owners.runs.last_mut() {
                Some((last, _)) if last.end == run.start => last.end = run.end,
                _ => owners.runs.push((run, row)),
            }
        }
        owners
    }

    pub fn len(&self) -> usize {
        self.runs
            .last()
            .map_or(0, |(owners, row)| row + owners.len())
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Each with the row of its first owner.
    pub fn runs(&self) -> impl Iterator<Item = (Range<u32>, usize)> {
        self.runs.iter().cloned()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.runs().flat_map(|(owners, _)| owners)
    }

    /// The owners must ascend.
    pub fn row_of(&self, owner: u32) -> Option<usize> {
        let at = self.runs.partition_point(|(owners, _)| owners.end <= owner);
        let (owners, first) = self.runs.get(at).filter(|it| it.0.start <= owner)?;
        Some(first + (owner - owners.start) as usize)
    }

    pub fn of(&self, row: usize) -> u32 {
        let (owners, first) = &self.runs[self.runs.partition_point(|(_, first)| *first <= row) - 1];
        owners.start + (row - first) as u32
    }
}

impl FromIterator<u32> for Owners {
    fn from_iter<I: IntoIterator<Item = u32>>(owners: I) -> Self {
        Self::from_runs(owners.into_iter().map(|owner| owner..owner + 1))
    }
}

/// The items that share numbers with `range`, each with those numbers. The items' ranges ascend and do not overlap.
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

/// The runs of clear bits within `range`. Bits past the end are clear.
pub(super) fn clear_runs(bits: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let next = move |mut at: usize, flip: u8| {
        while at < range.end {
            match (bits.get(at / 8).unwrap_or(&0) ^ flip) >> (at % 8) {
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

pub(super) fn set_bits(bits: &mut [u8], range: Range<u32>) {
    let (start, end) = (range.start as usize, range.end as usize);
    let whole =
        start.next_multiple_of(8).min(end)..(end & !7).max(start.next_multiple_of(8).min(end));
    bits[whole.start / 8..whole.end / 8].fill(u8::MAX);
    (start..whole.start)
        .chain(whole.end..end)
        .for_each(|at| bits[at / 8] |= 1 << (at % 8));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_clear_is_what_was_not_set() {
        for (start, end) in (0..24).flat_map(|start| (start..=24).map(move |end| (start, end))) {
            let mut bits = [0; 3];
            set_bits(&mut bits, start..end);
            let clear: Vec<usize> = clear_runs(&bits, 1..30).flatten().collect();
            assert_eq!(
                clear,
                (1..30)
                    .filter(|&at| !(start..end).contains(&(at as u32)))
                    .collect::<Vec<_>>()
            );
        }
    }
}
