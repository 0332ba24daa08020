//! How the cells change from one frame to the next.
//!
//! A cell that was moving in the last frame gets an operation with no key, which mostly says that it has moved as it
//! did before. Any other cell that changes is listed by its key. Like things go to the same one of five *lanes*, which
//! are compressed apart.

use super::bytes::{Input, put_number};
use super::cells::{Cells, Key, OVERHEAD, stream};
use super::steps::{self, Steps};
use super::{FormatResult, malformed};
use crate::FormatError;

// The operations, which say what becomes of a cell. Their values are part of the file format.
/// Its steps of the frame before are added again.
const REPEATED: u8 = 0;
/// It stays as it is, and so stops moving.
const UNCHANGED: u8 = 1;
/// Its steps of the frame before, if it had any, are corrected and then added.
const ADJUSTED: u8 = 2;
/// Its middle is replaced by literal bytes. A new cell is made in this way.
const SPLICED: u8 = 3;
/// It is cut or filled with zeros to a new length, and then steps are added.
const RESIZED: u8 = 4;
const REMOVED: u8 = 5;

/// The most that [`RESIZED`] may add to a cell. More takes literals, so a small file cannot ask for much memory.
const MOST_GROWTH: usize = 64;

/// What finding a cell costs, in bytes touched.
const COST_OF_A_CELL: usize = 48;

/// The patches of a block's frames, sorted into five lists of bytes. `T` is a buffer when writing, and an [`Input`]
/// when reading.
#[derive(Clone, Copy, Default)]
pub struct Lanes<T> {
    /// One byte for each cell that is moving or listed.
    pub operations: T,
    /// For each frame: how many cells are listed, and their keys.
    pub keys: T,
    /// The lengths of splices and of resized cells, and the counts and offsets of digits.
    pub lengths: T,
    /// The digits of steps.
    pub digits: T,
    /// The new bytes of splices.
    pub literals: T,
}

impl<T> Lanes<T> {
    /// The lanes in the order in which a block stores them.
    pub fn each_ref(&self) -> [&T; 5] {
        [
            &self.operations,
            &self.keys,
            &self.lengths,
            &self.digits,
            &self.literals,
        ]
    }

    /// Takes the lanes in that same order.
    pub fn from_array(lanes: [T; 5]) -> Self {
        let [operations, keys, lengths, digits, literals] = lanes;
        Self {
            operations,
            keys,
            lengths,
            digits,
            literals,
        }
    }
}

/// The cells that differ between two frames, by ascending key, each with its new bytes unless it is gone.
pub type CellChanges = Vec<(Key, Option<Vec<u8>>)>;

impl Lanes<Vec<u8>> {
    /// Writes the patch that makes these changes to `cells`.
    pub fn write(&mut self, cells: &Cells, changes: &CellChanges) {
        // The moving cells come first. Both lists ascend, so one pass pairs them and sets the other changes aside.
        let mut changes = changes.iter().peekable();
        let mut listed = Vec::new();
        for (moving, steps) in &cells.moving {
            while let Some(change) = changes.next_if(|(key, _)| key < moving) {
                listed.push(change);
            }
            match changes.next_if(|(key, _)| key == moving) {
                Some((key, new)) => {
                    self.write_cell(cells.get(key.stream, key.number), new.as_deref(), steps)
                }
                None => self.operations.push(UNCHANGED),
            }
        }
        listed.extend(changes);

        put_number(&mut self.keys, listed.len() as u64);
        let mut last = Key::default();
        for (key, new) in listed {
            self.write_key(*key, last);
            self.write_cell(cells.get(key.stream, key.number), new.as_deref(), &[]);
            last = *key;
        }
    }

    /// Writes a key as its distance from the `last` one. In a new stream, numbers count from 0 again.
    fn write_key(&mut self, key: Key, last: Key) {
        let base = if key.stream == last.stream {
            last.number
        } else {
            0
        };
        put_number(&mut self.keys, key.stream - last.stream);
        put_number(&mut self.keys, key.number - base);
    }

    /// Picks and writes the operation for one cell. `last_steps` is empty unless the cell is moving.
    fn write_cell(&mut self, old: Option<&[u8]>, new: Option<&[u8]>, last_steps: &[(u32, i8)]) {
        let Some(new) = new else {
            return self.operations.push(REMOVED);
        };
        let Some(old) = old else {
            return self.write_splice(0, 0, new);
        };
        let steps = (new.len() <= old.len() + MOST_GROWTH).then(|| steps::between(old, new));
        let is_same_length = old.len() == new.len();
        if is_same_length && steps.as_deref() == Some(last_steps) {
            return self.operations.push(REPEATED);
        }
        let kept_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let kept_end = old[kept_start..]
            .iter()
            .rev()
            .zip(new[kept_start..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let middle = &new[kept_start..new.len() - kept_end];
        // A digit costs about two bytes, and a literal one. A cell that keeps its length may go on to move steadily,
        // which is worth a few bytes more.
        let budget = middle.len() + if is_same_length { 32 } else { 0 };
        match steps.filter(|steps| 2 * steps.len() <= budget) {
            Some(steps) if is_same_length => {
                self.operations.push(ADJUSTED);
                self.write_steps(&steps::sum(&steps, -1, last_steps, new.len()));
            }
            Some(steps) => {
                self.operations.push(RESIZED);
                put_number(&mut self.lengths, new.len() as u64);
                self.write_steps(&steps);
            }
            None => self.write_splice(kept_start, kept_end, middle),
        }
    }

    /// Writes a splice that keeps so many bytes at the cell's start and end, and puts `middle` between them.
    fn write_splice(&mut self, kept_start: usize, kept_end: usize, middle: &[u8]) {
        self.operations.push(SPLICED);
        for len in [kept_start, kept_end, middle.len()] {
            put_number(&mut self.lengths, len as u64);
        }
        self.literals.extend_from_slice(middle);
    }

    /// Writes the count of digits, and each digit with the gap before it.
    fn write_steps(&mut self, steps: &[(u32, i8)]) {
        put_number(&mut self.lengths, steps.len() as u64);
        let mut next = 0;
        for &(offset, digit) in steps {
            put_number(&mut self.lengths, offset - next);
            self.digits.push(digit as u8);
            next = offset + 1;
        }
    }
}

impl Lanes<Input<'_>> {
    /// Reads one frame's patch and applies it. The cells may take at most `most_size` bytes. After an error they are of
    /// no use.
    pub fn apply(&mut self, cells: &mut Cells, most_size: usize) -> FormatResult<()> {
        cells.version += 1;
        let mut moving = std::mem::take(&mut cells.moving);
        for (key, steps) in &mut moving {
            self.apply_to_cell(cells, *key, steps, most_size)?;
        }
        moving.retain(|(_, steps)| !steps.is_empty());

        let mut key = Key::default();
        for _ in 0..self.keys.number::<u32>()? {
            key = self.read_key(key)?;
            let mut steps = Steps::new();
            self.apply_to_cell(cells, key, &mut steps, most_size)?;
            if !steps.is_empty() {
                moving.push((key, steps));
            }
        }
        // The cells that have just begun to move belong among the others.
        moving.sort_by_key(|(key, _)| *key);
        cells.moving = moving;
        Ok(())
    }

    /// Reads the key that follows the `last` one.
    fn read_key(&mut self, last: Key) -> FormatResult<Key> {
        let stream_distance: u32 = self.keys.number()?;
        let distance: u64 = self.keys.number()?;
        let base = if stream_distance == 0 { last.number } else { 0 };
        let key = Key {
            stream: last.stream.saturating_add(stream_distance),
            number: base.wrapping_add(distance),
        };
        // `Cells` allocates every stream up to the highest that is used.
        if key.stream >= stream::END {
            return Err(malformed());
        }
        Ok(key)
    }

    /// Reads and applies one operation. `steps` are the cell's steps of the frame before, and become this frame's.
    #[inline]
    fn apply_to_cell(
        &mut self,
        cells: &mut Cells,
        key: Key,
        steps: &mut Steps,
        most_size: usize,
    ) -> FormatResult<()> {
        let operation = self.operations.byte()?;
        // Only these two keep a cell moving.
        if !matches!(operation, REPEATED | ADJUSTED) {
            steps.clear();
        }
        let touched = match operation {
            UNCHANGED => 0,
            REPEATED | ADJUSTED => {
                let cell = cells
                    .stream_mut(key.stream)
                    .get_mut(&key.number)
                    .ok_or_else(malformed)?;
                if operation == ADJUSTED {
                    *steps = steps::sum(steps, 1, &self.read_steps()?, cell.len());
                }
                steps::add(cell, steps)
            }
            _ => self.reshape(cells, key, operation)?,
        };
        cells.work += COST_OF_A_CELL + touched;
        // A writer ends its group long before this, and so no small file describes endless work.
        let most_work = cells.peak_size.saturating_mul(16).saturating_add(1 << 26);
        if cells.size <= most_size && cells.work <= most_work {
            Ok(())
        } else {
            Err(FormatError::bad_recording(
                "a frame in it is past the limit on `unpacked_bytes`, or too far from one that is stored whole",
            ))
        }
    }

    /// Applies an operation that may change a cell's length, add the cell or remove it. Returns how many bytes it has
    /// touched.
    fn reshape(&mut self, cells: &mut Cells, key: Key, operation: u8) -> FormatResult<usize> {
        let old = cells.stream_mut(key.stream).remove(&key.number);
        cells.size -= old.as_ref().map_or(0, |old| OVERHEAD + old.len());
        let mut cell = old.unwrap_or_default();
        let mut touched = 0;
        match operation {
            SPLICED => {
                let kept_start: usize = self.lengths.number()?;
                let kept_end: usize = self.lengths.number()?;
                let len: usize = self.lengths.number()?;
                let end = cell
                    .len()
                    .checked_sub(kept_end)
                    .filter(|end| kept_start <= *end)
                    .ok_or_else(malformed)?;
                cell.splice(kept_start..end, self.literals.take(len)?.iter().copied());
            }
            RESIZED => {
                let len: usize = self.lengths.number()?;
                if len > cell.len() + MOST_GROWTH {
                    return Err(malformed());
                }
                cell.resize(len, 0);
                touched = steps::add(&mut cell, &self.read_steps()?);
            }
            REMOVED => return Ok(0),
            _ => return Err(malformed()),
        }
        cells.size += OVERHEAD + cell.len();
        cells.peak_size = cells.peak_size.max(cells.size);
        // Moving bytes is much quicker than adding to them.
        touched += cell.len() / 16;
        cells.stream_mut(key.stream).insert(key.number, cell);
        Ok(touched)
    }

    /// Reads what `write_steps` wrote.
    fn read_steps(&mut self) -> FormatResult<Steps> {
        let digits = &mut self.digits;
        let mut next = 0_u32;
        self.lengths.list(|lengths| {
            // The highest offset is refused, so that the one after it cannot overflow.
            let offset = next
                .checked_add(lengths.number()?)
                .filter(|offset| *offset < u32::MAX)
                .ok_or_else(malformed)?;
            next = offset + 1;
            Ok((offset, digits.byte()? as i8))
        })
    }
}

impl Cells {
    /// Makes the changes directly, with no patch, for a frame that comes from a save and not from a recording.
    pub fn replace(&mut self, changes: CellChanges) {
        self.version += 1;
        for (key, bytes) in changes {
            let stream = self.stream_mut(key.stream);
            match bytes {
                Some(bytes) => stream.insert(key.number, bytes),
                None => stream.remove(&key.number),
            };
        }
    }
}
