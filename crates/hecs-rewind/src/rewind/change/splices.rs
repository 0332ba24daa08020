//! Finds the elements that were removed from a list or inserted into it. Nothing here depends on their type.

use std::ops::Range;

use super::{ValueReader, ValueWriter};

/// Passes over some elements, and then replaces some with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Splice {
    pub passed: usize,
    pub removed: usize,
    pub inserted: usize,
}

impl Splice {
    pub fn undone(self) -> Self {
        Self {
            removed: self.inserted,
            inserted: self.removed,
            ..self
        }
    }
}

/// Writes splices, each followed by what `write` makes of the positions that it inserts, in the list that results.
pub(super) fn write_all(
    splices: &[Splice],
    out: &mut ValueWriter,
    write: &mut dyn FnMut(usize, &mut ValueWriter),
) {
    out.count(splices.len());
    for splice in splices {
        out.count(splice.passed);
        out.count(splice.removed);
        out.count(splice.inserted);
    }
    let mut at = 0;
    for splice in splices {
        at += splice.passed;
        (at..at + splice.inserted).for_each(|position| write(position, out));
        at += splice.inserted;
    }
}

/// Reads the splices, and leaves `input` at the first element that they insert.
pub(super) fn read_all(input: &mut ValueReader<'_>) -> Vec<Splice> {
    let count = input.count();
    let read = |_| Splice {
        passed: input.count(),
        removed: input.count(),
        inserted: input.count(),
    };
    (0..count).map(read).collect()
}

/// How many elements in a row are the same, from a position of the old list and one of the new, up to a limit.
pub(super) type Run<'a> = &'a dyn Fn(usize, usize, usize) -> usize;

/// How many positions are tried to tell whether most elements have stayed in place.
const SAMPLES: usize = 16;

/// How many elements in a row must be the same for two positions to count as lined up.
const LINED_UP: usize = 8;

/// How far a search for the positions that line up goes, beyond what the lengths explain.
const REACH: usize = 1024;

/// After this many searches have failed, the elements are taken to have changed in place.
const FAILURES: usize = 3;

/// The way from an old list to a new one.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Alignment {
    pub splices: Vec<Splice>,
    /// Where elements can still differ once the splices are made.
    pub middle: Range<usize>,
}

/// Two lists, less their common start and end.
struct Middles<'a> {
    run: Run<'a>,
    old: Range<usize>,
    new: Range<usize>,
    splices: Vec<Splice>,
    /// Where the last splice ended, in the old list.
    spliced_to: usize,
}

/// Lines two lists up. `start` and `end` count the elements that they have in common there, without overlap.
/// `is_tiny` says that an element takes less room than the note of where it changed.
pub(super) fn align(
    lengths: [usize; 2],
    start: usize,
    end: usize,
    is_tiny: bool,
    run: Run<'_>,
) -> Alignment {
    let [old, new] = lengths.map(|len| start..len - end);
    let mut middles = Middles {
        run,
        old,
        new: new.clone(),
        splices: Vec::new(),
        spliced_to: 0,
    };
    let (differing, sampled) = middles.sample();
    if differing > 1 && 4 * differing > sampled {
        middles.follow_shifts();
    }
    let (old_left, new_left) = (middles.old.len(), middles.new.len());
    let is_replaced =
        is_tiny && middles.splices.is_empty() && sampled == SAMPLES && 4 * differing > sampled;
    let in_place = if is_replaced {
        0
    } else {
        old_left.min(new_left)
    };
    middles.pass(in_place);
    middles.splice(old_left - in_place, new_left - in_place);
    Alignment {
        splices: middles.splices,
        middle: new,
    }
}

impl Middles<'_> {
    fn common_len(&self) -> usize {
        self.old.len().min(self.new.len())
    }

    /// How many of some evenly spread positions differ, and how many were tried.
    fn sample(&self) -> (usize, usize) {
        let count = self.common_len().min(SAMPLES);
        let positions =
            (0..count).map(|sample| self.old.start + self.common_len() / count * sample);
        (
            positions.filter(|&at| (self.run)(at, at, 1) == 0).count(),
            count,
        )
    }

    fn pass(&mut self, count: usize) {
        self.old.start += count;
        self.new.start += count;
    }

    fn splice(&mut self, removed: usize, inserted: usize) {
        if removed + inserted > 0 {
            self.splices.push(Splice {
                passed: self.old.start - self.spliced_to,
                removed,
                inserted,
            });
            self.old.start += removed;
            self.new.start += inserted;
            self.spliced_to = self.old.start;
        }
    }

    /// Whether the lists go on alike once some elements of each are left out.
    fn lines_up(&self, from_old: usize, from_new: usize) -> bool {
        let left = self
            .old
            .len()
            .saturating_sub(from_old)
            .min(self.new.len().saturating_sub(from_new));
        let wanted = left.min(LINED_UP);
        wanted > 0
            && (self.run)(self.old.start + from_old, self.new.start + from_new, wanted) == wanted
    }

    /// Splices wherever that lines the lists up again, as for a queue that has lost its first and gained a last.
    fn follow_shifts(&mut self) {
        let mut failures = 0;
        while self.common_len() > 0 && failures < FAILURES {
            if self.lines_up(1, 1) {
                self.pass(1);
            } else if let Some((removed, inserted)) = self.nearest_shift() {
                self.splice(removed, inserted);
            } else {
                failures += 1;
                self.pass(1);
            }
            self.pass((self.run)(
                self.old.start,
                self.new.start,
                self.common_len(),
            ));
        }
    }

    /// Elements that went or came, or some of each, after which the lists line up.
    fn nearest_shift(&self) -> Option<(usize, usize)> {
        let longer = self.old.len().max(self.new.len());
        let reach = longer.min(longer - self.common_len() + REACH);
        let one_sided = (1..reach).flat_map(|count| [(count, 0), (0, count)]);
        // Two changes can lie too close together for the elements between them to line up.
        let most = longer.min(2 * LINED_UP);
        let mixed =
            (1..most).flat_map(|removed| (1..most).map(move |inserted| (removed, inserted)));
        let mut shifts = one_sided.chain(mixed.filter(|_| self.common_len() > 8 * LINED_UP));
        shifts.find(|&(removed, inserted)| self.lines_up(removed, inserted))
    }
}
