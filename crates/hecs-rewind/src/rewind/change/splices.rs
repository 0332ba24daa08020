//! Finds the elements that were removed from a list or inserted into it.
//!
//! Nothing here depends on their type, so it is compiled once. The search is bounded, and need not find the fewest
//! splices: any element that it leaves unmatched is stored as a change in place.

use std::ops::Range;

use super::{ValueReader, ValueWriter};

/// Passes over some elements, and then replaces some with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Splice {
    /// How many elements stay, since the end of the last splice or the start of the list.
    pub passed: usize,
    pub removed: usize,
    pub inserted: usize,
}

impl Splice {
    /// The splice that leads back.
    pub fn undone(self) -> Self {
        Self {
            removed: self.inserted,
            inserted: self.removed,
            ..self
        }
    }
}

/// Writes the splices, and then calls `write` for each element that they insert, with its position in the list that
/// results.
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
        for position in at..at + splice.inserted {
            write(position, out);
        }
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

/// Given a position in the old list, one in the new list and a limit, counts how many elements in a row are the same
/// from there.
pub(super) type CountSame<'a> = &'a dyn Fn(usize, usize, usize) -> usize;

/// How many positions are tried to tell whether most elements have stayed in place.
const SAMPLES: usize = 16;

/// How many elements in a row must be the same for two positions to count as lined up.
const LINED_UP: usize = 8;

/// How far a search for the positions that line up goes, beyond what the lengths explain.
const SEARCH_REACH: usize = 1024;

/// After this many searches have failed, the elements are taken to have changed in place.
const MOST_FAILURES: usize = 3;

/// The way from an old list to a new one.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Alignment {
    pub splices: Vec<Splice>,
    /// Where elements can still differ once the splices are made.
    pub middle: Range<usize>,
}

/// What is known of an old and a new list before they are lined up.
pub(super) struct ListPair {
    pub old_len: usize,
    pub new_len: usize,
    /// How many elements they have in common at their start.
    pub common_start: usize,
    /// How many at their end, without overlapping those at the start.
    pub common_end: usize,
    /// Whether an element takes less room than the note of where it changed.
    pub has_tiny_elements: bool,
}

/// Goes through the middles of two lists from front to back, and collects the splices.
struct Aligner<'a> {
    count_same: CountSame<'a>,
    /// The positions of the old list that have not been dealt with yet.
    old: Range<usize>,
    /// The same for the new list.
    new: Range<usize>,
    splices: Vec<Splice>,
    /// Where the last splice ended, in the old list.
    spliced_to: usize,
}

/// The result of comparing two lists at some evenly spread positions.
struct Sample {
    tried: usize,
    differing: usize,
}

/// Lines two lists up.
pub(super) fn align(lists: ListPair, count_same: CountSame<'_>) -> Alignment {
    let middle_of = |len: usize| lists.common_start..len - lists.common_end;
    let mut aligner = Aligner {
        count_same,
        old: middle_of(lists.old_len),
        new: middle_of(lists.new_len),
        splices: Vec::new(),
        spliced_to: 0,
    };

    // Searching is worth its cost only if over a quarter of the elements seem not to have stayed in place.
    let Sample { tried, differing } = aligner.sample();
    let many_differ = 4 * differing > tried;
    if differing > 1 && many_differ {
        aligner.follow_shifts();
    }

    // What is left changes in place, and a last splice makes up the difference in length. But many tiny elements
    // that differ are cheaper to replace all at once.
    let old_left = aligner.old.len();
    let new_left = aligner.new.len();
    let is_replaced =
        lists.has_tiny_elements && aligner.splices.is_empty() && tried == SAMPLES && many_differ;
    let in_place = if is_replaced {
        0
    } else {
        old_left.min(new_left)
    };
    aligner.pass(in_place);
    aligner.splice(old_left - in_place, new_left - in_place);
    Alignment {
        splices: aligner.splices,
        middle: middle_of(lists.new_len),
    }
}

impl Aligner<'_> {
    /// How many elements are left in the shorter of the two lists.
    fn common_len(&self) -> usize {
        self.old.len().min(self.new.len())
    }

    /// It must come before any splice, while both lists are at the same position.
    fn sample(&self) -> Sample {
        let tried = self.common_len().min(SAMPLES);
        let positions =
            (0..tried).map(|sample| self.old.start + self.common_len() / tried * sample);
        let differing = positions
            .filter(|&at| (self.count_same)(at, at, 1) == 0)
            .count();
        Sample { tried, differing }
    }

    /// Leaves some elements in their places.
    fn pass(&mut self, count: usize) {
        self.old.start += count;
        self.new.start += count;
    }

    /// Adds a splice at the current position, unless it is empty.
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
            && (self.count_same)(self.old.start + from_old, self.new.start + from_new, wanted)
                == wanted
    }

    /// Splices wherever that lines the lists up again, as for a queue that has lost its first and gained a last.
    fn follow_shifts(&mut self) {
        let mut failures = 0;
        while self.common_len() > 0 && failures < MOST_FAILURES {
            if self.lines_up(1, 1) {
                // Just this element has changed, in place.
                self.pass(1);
            } else if let Some((removed, inserted)) = self.nearest_shift() {
                self.splice(removed, inserted);
            } else {
                failures += 1;
                self.pass(1);
            }
            let same = (self.count_same)(self.old.start, self.new.start, self.common_len());
            self.pass(same);
        }
    }

    /// The numbers of elements to remove and to insert here, after which the lists line up. Only removing or only
    /// inserting is tried first, fewest first.
    fn nearest_shift(&self) -> Option<(usize, usize)> {
        let longer = self.old.len().max(self.new.len());
        let reach = longer.min(longer - self.common_len() + SEARCH_REACH);
        let one_sided = (1..reach).flat_map(|count| [(count, 0), (0, count)]);
        // Two changes can lie too close together for the elements between them to line up.
        let most = longer.min(2 * LINED_UP);
        let mixed =
            (1..most).flat_map(|removed| (1..most).map(move |inserted| (removed, inserted)));
        let mut shifts = one_sided.chain(mixed.filter(|_| self.common_len() > 8 * LINED_UP));
        shifts.find(|&(removed, inserted)| self.lines_up(removed, inserted))
    }
}
