//! How the cells change from one frame to the next.
//!
//! A cell that was moving gets one byte, which mostly says that it has moved as it did before. Any other that changes is
//! listed by its key. Like things go to the same one of five *lanes*, which are compressed apart.

use super::bytes::{Input, put_number};
use super::cells::{Cells, Key, OVERHEAD, stream};
use super::steps::{self, Steps};
use super::{Done, malformed};

/// What becomes of a cell.
const STEADY: u8 = 0;
const STILL: u8 = 1;
const NUDGED: u8 = 2;
const SPLICED: u8 = 3;
const RESIZED: u8 = 4;
const REMOVED: u8 = 5;

/// A cell grows by more only through bytes that the file holds.
const MOST_GROWTH: usize = 64;

/// What finding a cell costs, in bytes touched.
const COST_OF_A_CELL: usize = 48;

#[derive(Clone, Copy, Default)]
pub struct Lanes<T> {
    pub operations: T,
    pub keys: T,
    pub lengths: T,
    pub digits: T,
    pub literals: T,
}

impl<T> Lanes<T> {
    pub fn each(&self) -> [&T; 5] {
        [
            &self.operations,
            &self.keys,
            &self.lengths,
            &self.digits,
            &self.literals,
        ]
    }

    pub fn from([operations, keys, lengths, digits, literals]: [T; 5]) -> Self {
        Self {
            operations,
            keys,
            lengths,
            digits,
            literals,
        }
    }
}

/// The cells that differ, ascending, each with its new bytes unless it is gone.
pub type Changes = Vec<(Key, Option<Vec<u8>>)>;

impl Lanes<Vec<u8>> {
    /// Writes what turns `cells` into the next frame's.
    pub fn write(&mut self, cells: &Cells, changes: &Changes) {
        let (mut changes, mut others) = (changes.iter().peekable(), Vec::new());
        for (key, steps) in &cells.moving {
            others.extend(std::iter::from_fn(|| changes.next_if(|it| it.0 < *key)));
            match changes.next_if(|it| it.0 == *key) {
                Some((_, new)) => self.write_cell(cells.get(*key), new.as_deref(), steps),
                None => self.operations.push(STILL),
            }
        }
        others.extend(changes);
        put_number(&mut self.keys, others.len() as u64);
        let mut last = (0, 0);
        for (key, new) in others {
            put_number(&mut self.keys, key.0 - last.0);
            put_number(
                &mut self.keys,
                if key.0 == last.0 {
                    key.1 - last.1
                } else {
                    key.1
                },
            );
            self.write_cell(cells.get(*key), new.as_deref(), &[]);
            last = *key;
        }
    }

    fn write_cell(&mut self, old: Option<&[u8]>, new: Option<&[u8]>, last_steps: &[(u32, i8)]) {
        let Some(new) = new else {
            return self.operations.push(REMOVED);
        };
        let Some(old) = old else {
            return self.write_splice([0, 0], new);
        };
        let steps = (new.len() <= old.len() + MOST_GROWTH).then(|| steps::between(old, new));
        let is_same_length = old.len() == new.len();
        if is_same_length && steps.as_deref() == Some(last_steps) {
            return self.operations.push(STEADY);
        }
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let end = old[start..]
            .iter()
            .rev()
            .zip(new[start..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let middle = &new[start..new.len() - end];
        // A cell that is nudged may go on steadily, which is worth a few bytes.
        match steps.filter(|it| 2 * it.len() <= middle.len() + if is_same_length { 32 } else { 0 })
        {
            Some(steps) if is_same_length => {
                self.operations.push(NUDGED);
                self.write_steps(&steps::sum(&steps, -1, last_steps, new.len()));
            }
            Some(steps) => {
                self.operations.push(RESIZED);
                put_number(&mut self.lengths, new.len() as u64);
                self.write_steps(&steps);
            }
            None => self.write_splice([start, end], middle),
        }
    }

    fn write_splice(&mut self, [start, end]: [usize; 2], middle: &[u8]) {
        self.operations.push(SPLICED);
        [start, end, middle.len()]
            .into_iter()
            .for_each(|it| put_number(&mut self.lengths, it as u64));
        self.literals.extend_from_slice(middle);
    }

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
    /// Reads one frame. After an error the cells are of no use.
    pub fn apply(&mut self, cells: &mut Cells, most_size: usize) -> Done<()> {
        cells.version += 1;
        let mut moving = std::mem::take(&mut cells.moving);
        for (key, steps) in &mut moving {
            self.apply_to_cell(cells, *key, steps, most_size)?;
        }
        moving.retain(|(_, steps)| !steps.is_empty());
        let mut key: Key = (0, 0);
        for _ in 0..self.keys.number::<u32>()? {
            let (streams, number): (u32, u64) = (self.keys.number()?, self.keys.number()?);
            key = (
                key.0.saturating_add(streams),
                if streams == 0 {
                    key.1.wrapping_add(number)
                } else {
                    number
                },
            );
            if key.0 >= stream::END {
                return Err(malformed());
            }
            let mut steps = Steps::new();
            self.apply_to_cell(cells, key, &mut steps, most_size)?;
            moving.extend((!steps.is_empty()).then_some((key, steps)));
        }
        moving.sort_by_key(|it| it.0);
        cells.moving = moving;
        Ok(())
    }

    /// `steps` are those of the frame before, and become this one's.
    #[inline]
    fn apply_to_cell(
        &mut self,
        cells: &mut Cells,
        (stream, number): Key,
        steps: &mut Steps,
        most_size: usize,
    ) -> Done<()> {
        let operation = self.operations.byte()?;
        if operation > NUDGED || operation == STILL {
            steps.clear();
        }
        let touched = match operation {
            STILL => 0,
            STEADY | NUDGED => {
                let cell = cells
                    .stream_mut(stream)
                    .get_mut(&number)
                    .ok_or_else(malformed)?;
                if operation == NUDGED {
                    *steps = steps::sum(steps, 1, &self.read_steps()?, cell.len());
                }
                steps::add(cell, steps)
            }
            _ => self.reshape(cells, (stream, number), operation)?,
        };
        cells.work += COST_OF_A_CELL + touched;
        // A writer ends its group long before this, and so no small file describes endless work.
        match cells.size <= most_size
            && cells.work <= cells.peak_size.saturating_mul(16).saturating_add(1 << 26)
        {
            true => Ok(()),
            false => Err(crate::FormatError::bad_recording(
                "a frame in it is past the limit on `unpacked_bytes`, or too far from one that is stored whole",
            )),
        }
    }

    /// Returns how many bytes it has touched.
    fn reshape(&mut self, cells: &mut Cells, (stream, number): Key, operation: u8) -> Done<usize> {
        let old = cells.stream_mut(stream).remove(&number);
        cells.size -= old.as_ref().map_or(0, |it| OVERHEAD + it.len());
        let (mut cell, mut touched) = (old.unwrap_or_default(), 0);
        match operation {
            SPLICED => {
                let (start, end, len): (usize, usize, usize) = (
                    self.lengths.number()?,
                    self.lengths.number()?,
                    self.lengths.number()?,
                );
                let end = cell
                    .len()
                    .checked_sub(end)
                    .filter(|end| start <= *end)
                    .ok_or_else(malformed)?;
                cell.splice(start..end, self.literals.take(len)?.iter().copied());
            }
            RESIZED => {
                let len =
                    Some(self.lengths.number()?).filter(|len| *len <= cell.len() + MOST_GROWTH);
                cell.resize(len.ok_or_else(malformed)?, 0);
                touched = steps::add(&mut cell, &self.read_steps()?);
            }
            REMOVED => return Ok(0),
            _ => return Err(malformed()),
        }
        cells.size += OVERHEAD + cell.len();
        cells.peak_size = cells.peak_size.max(cells.size);
        // Moving bytes is much quicker than adding to them.
        touched += cell.len() / 16;
        cells.stream_mut(stream).insert(number, cell);
        Ok(touched)
    }

    fn read_steps(&mut self) -> Done<Steps> {
        let (digits, mut next) = (&mut self.digits, 0_u32);
        self.lengths.list(|lengths| {
            let offset = next
                .checked_add(lengths.number()?)
                .filter(|it| *it < u32::MAX)
                .ok_or_else(malformed)?;
            next = offset + 1;
            Ok((offset, digits.byte()? as i8))
        })
    }
}

impl Cells {
    /// Makes the changes at once, where no file is written.
    pub fn replace(&mut self, changes: Changes) {
        self.version += 1;
        for ((stream, number), bytes) in changes {
            match bytes {
                Some(bytes) => self.stream_mut(stream).insert(number, bytes),
                None => self.stream_mut(stream).remove(&number),
            };
        }
    }
}
