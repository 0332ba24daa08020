//! A patch: the steps that make one frame's bytes out of those of the frame before.

use std::ops::Range;

use crate::primitive::{self, Width};

/// One step of a patch. It appends new bytes, and then a range of the frame before.
struct Step<'a> {
    new: &'a [u8],
    copy: Range<usize>,
}

/// Appends a step of these `new` bytes and `copy` old ones. `jump` moves the position that is copied from, which
/// otherwise advances as the output does.
pub(super) fn write_step(out: &mut Vec<u8>, new: &[u8], jump: i64, copy: usize) {
    // The lowest bit says whether a jump follows, so a step without one spends no byte on it.
    primitive::write(
        out,
        (new.len() as u64) << 1 | u64::from(jump != 0),
        Width::Varint,
    );
    out.extend_from_slice(new);
    if jump != 0 {
        primitive::write(out, jump, Width::Varint);
    }
    primitive::write(out, copy, Width::Varint);
}

/// Reads the next step, and advances `source`, the position in the frame before. `None` if the step is malformed.
#[inline]
fn read_step<'a>(patch: &mut &'a [u8], source: &mut usize) -> Option<Step<'a>> {
    let head: u64 = primitive::read(patch, Width::Varint).ok()?;
    let new = patch.split_off(..usize::try_from(head >> 1).ok()?)?;
    let jump = if head & 1 == 1 {
        primitive::read(patch, Width::Varint).ok()?
    } else {
        0
    };
    let start = source.checked_add(new.len())?.checked_add_signed(jump)?;
    *source = start.checked_add(primitive::read(patch, Width::Varint).ok()?)?;
    Some(Step {
        new,
        copy: start..*source,
    })
}

/// What [`check`] learns about a patch's result without building it.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    /// The length of the new frame.
    pub len: usize,
    /// Whether every byte that is copied stays where it was.
    pub in_place: bool,
}

/// Checks a patch for a frame that follows one of `old_len` bytes. The error is the rule that it breaks.
pub(super) fn check(mut patch: &[u8], old_len: usize) -> Result<Outline, &'static str> {
    let mut outline = Outline {
        len: 0,
        in_place: true,
    };
    let mut source = 0;
    while !patch.is_empty() {
        let Step { new, copy } =
            read_step(&mut patch, &mut source).ok_or("a step of its patch is malformed")?;
        outline.len = outline.len.saturating_add(new.len());
        if !copy.is_empty() {
            if copy.end > old_len {
                return Err("its patch copies from past the end of the frame before");
            }
            outline.in_place &= copy.start == outline.len;
            outline.len = outline.len.saturating_add(copy.len());
        }
    }
    Ok(outline)
}

/// Turns `frame` into the next one. The patch has passed [`check`], and `spare` is working memory.
pub(super) fn apply(mut patch: &[u8], outline: Outline, frame: &mut Vec<u8>, spare: &mut Vec<u8>) {
    let mut source = 0;
    let steps = std::iter::from_fn(|| read_step(&mut patch, &mut source));
    if outline.in_place {
        // The copied bytes are already where they belong, so only the new ones are written.
        frame.resize(outline.len, 0);
        let mut at = 0;
        for Step { new, copy } in steps {
            frame[at..at + new.len()].copy_from_slice(new);
            at += new.len() + copy.len();
        }
    } else {
        spare.clear();
        spare.reserve(outline.len);
        for Step { new, copy } in steps {
            spare.extend_from_slice(new);
            // An empty range may lie past the end of the frame before.
            spare.extend_from_slice(frame.get(copy).unwrap_or_default());
        }
        std::mem::swap(frame, spare);
    }
}
