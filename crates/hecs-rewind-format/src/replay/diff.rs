//! Finds a short patch from one frame's bytes to the next's.
//!
//! Most bytes stay where they were within their section. When entities come or go, the rest of a column shifts, and is
//! found again by its hash.

use std::cell::OnceCell;

use xxhash_rust::xxh3::xxh3_64;

use super::patch::write_step;

/// A step takes two or three bytes, so a shorter copy saves nothing.
const SHORTEST_COPY: usize = 4;

/// A match of this length is taken as proof of the right place. Shorter ones occur by chance among similar rows.
const WINDOW: usize = 32;

/// The old frame is hashed at multiples of this.
const STRIDE: usize = 16;

/// How many bytes may differ before they are looked for elsewhere. A value that has changed in place has fewer.
const PATIENCE: usize = 16;

/// A position in the new frame, and the position in the old one that probably has the same bytes. The writer makes one
/// for the start of each section.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub new: usize,
    pub old: usize,
}

/// The state of one call of [`diff`]. A *shift* is a position in the old frame minus that in the new one.
struct Differ<'a> {
    old: &'a [u8],
    new: &'a [u8],
    /// The patch so far.
    out: Vec<u8>,
    /// How much of the new frame the steps so far make.
    done: usize,
    /// The shift at which the last step copied.
    shift: isize,
    /// A hash table of the old frame's windows, which holds their positions divided by [`STRIDE`]. It is built only if
    /// some bytes have to be searched for.
    windows: OnceCell<Vec<u32>>,
}

/// A patch that makes `new` out of `old`. The anchors must ascend in the new frame, from 0.
pub(super) fn diff(old: &[u8], new: &[u8], anchors: &[Anchor]) -> Vec<u8> {
    let mut differ = Differ {
        old,
        new,
        out: Vec::new(),
        done: 0,
        shift: 0,
        windows: OnceCell::new(),
    };
    let ends = anchors
        .iter()
        .skip(1)
        .map(|anchor| anchor.new)
        .chain([new.len()]);
    for (&anchor, end) in anchors.iter().zip(ends) {
        differ.cover(anchor, end);
    }
    // What follows the last copy is stored as new bytes.
    if differ.done < new.len() {
        write_step(&mut differ.out, &new[differ.done..], 0, 0);
    }
    differ.out
}

impl Differ<'_> {
    /// Writes a step for each match that starts between `anchor` and `end`. The last one may reach past `end`.
    fn cover(&mut self, anchor: Anchor, end: usize) {
        let anchor_shift = anchor.old as isize - anchor.new as isize;
        let mut shift = anchor_shift;
        // A copy from before the anchor may already have passed it.
        let mut at = anchor.new.max(self.done);
        // How many bytes have failed to match since the last long copy.
        let mut misses = 0;
        while at < end {
            let mut len = self.matching(at, shift);
            if len < SHORTEST_COPY && misses >= PATIENCE {
                // The bytes have probably moved. The anchor's shift is preferred to the one that the hash suggests.
                let mut shifts = [Some(anchor_shift), self.look_up(at)].into_iter().flatten();
                if let Some(found) = shifts.find(|&shift| self.matching(at, shift) >= WINDOW) {
                    // The match may start among the bytes that have been passed over.
                    let was_there = |&at: &usize| {
                        self.old.get(at.wrapping_add_signed(found)) == Some(&self.new[at])
                    };
                    at -= (self.done..at).rev().take_while(was_there).count();
                    shift = found;
                    len = self.matching(at, found);
                }
            }
            if len < SHORTEST_COPY {
                at += 1;
                misses += 1;
                continue;
            }
            let jump = (shift - self.shift) as i64;
            write_step(&mut self.out, &self.new[self.done..at], jump, len);
            at += len;
            self.done = at;
            self.shift = shift;
            // A short match may be chance, and does not confirm the shift.
            if len >= WINDOW {
                misses = 0;
            }
        }
    }

    /// How many bytes from `at` on are in the old frame at this shift.
    #[inline]
    fn matching(&self, at: usize, shift: isize) -> usize {
        let old = self
            .old
            .get(at.wrapping_add_signed(shift)..)
            .unwrap_or_default();
        let new = &self.new[at..];
        // It compares 16 bytes at a time, and then the rest one by one.
        let blocks = old.as_chunks::<16>().0.iter().zip(new.as_chunks::<16>().0);
        let whole = 16 * blocks.take_while(|(old, new)| old == new).count();
        whole
            + old[whole..]
                .iter()
                .zip(&new[whole..])
                .take_while(|(old, new)| old == new)
                .count()
    }

    /// The shift at which the old frame may have the window that starts at `at`. The caller must compare the bytes.
    fn look_up(&self, at: usize) -> Option<isize> {
        let slot = |window: &[u8], slots: usize| xxh3_64(window) as usize & (slots - 1);
        let windows = self.windows.get_or_init(|| {
            // A power of two, so that a mask picks the slot.
            let slots = (self.old.len() / STRIDE).next_power_of_two();
            let mut windows = vec![0; slots];
            // The first of equal windows is kept, since the longest copy starts there.
            let all = self.old.windows(WINDOW).step_by(STRIDE).enumerate().rev();
            for (position, window) in all {
                windows[slot(window, slots)] = position as u32;
            }
            windows
        });
        let position = windows[slot(self.new.get(at..at + WINDOW)?, windows.len())];
        Some((position as usize * STRIDE) as isize - at as isize)
    }
}

#[cfg(test)]
mod tests {
    use super::super::patch;
    use super::*;

    fn noise(len: usize, seed: u64) -> Vec<u8> {
        (0..len as u64)
            .map(|at| xxh3_64(&(at ^ seed << 32).to_le_bytes()) as u8)
            .collect()
    }

    /// Checks that the patch makes `new`, and gives its length.
    fn patch_len(old: &[u8], new: &[u8]) -> usize {
        let patch = diff(old, new, &[Anchor { new: 0, old: 0 }]);
        let mut frame = old.to_vec();
        patch::apply(
            &patch,
            patch::check(&patch, old.len()).unwrap(),
            &mut frame,
            &mut Vec::new(),
        );
        assert_eq!(frame, new);
        patch.len()
    }

    #[test]
    fn any_splice_costs_little_more_than_its_new_bytes() {
        let old = noise(3000, 0);
        for start in [0, 1, 15, 700, 2600] {
            for (removed, added) in [
                (0, 0),
                (0, 1),
                (1, 0),
                (5, 5),
                (40, 0),
                (0, 40),
                (100, 33),
                (3000 - start, 9),
            ] {
                let new = [&old[..start], &noise(added, 1), &old[start + removed..]].concat();
                assert!(
                    patch_len(&old, &new) <= added + 16,
                    "{removed} for {added} at {start}"
                );
            }
        }
    }

    #[test]
    fn empty_and_unrelated_frames_are_stored_whole() {
        assert_eq!(patch_len(&noise(100, 0), &[]), 0);
        assert_eq!(patch_len(&[], &noise(100, 0)), 102);
        assert_eq!(patch_len(&noise(7, 1), &noise(100, 0)), 102);
    }
}
