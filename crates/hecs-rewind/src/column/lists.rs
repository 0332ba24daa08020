//! Changes to a value that holds large lists of plain data, such as a tile map. The lists are patched and not copied.

use std::mem;

use hecs_rewind_delta::{Encoder, Kernel, Patches, Span};

use super::{Direction, Stored};

/// A value with fewer bytes than this in its lists is as cheap to copy.
const LARGE: usize = 2048;

struct List {
    /// Among the value's lists.
    position: usize,
    /// In bytes, before and after.
    lengths: [usize; 2],
    span: Span,
}

/// How one value differs between two frames.
pub(super) struct Patched<S> {
    /// Those that differ, ascending.
    lists: Box<[List]>,
    patches: Patches,
    /// The value before and after with its lists emptied, unless only their content differs.
    shells: Option<[S; 2]>,
}

fn lists<S: Stored>(value: &S) -> Vec<&[u8]> {
    let mut lists = Vec::new();
    value.visit_lists(&mut |list| lists.push(list));
    lists
}

fn shell<S: Stored>(mut value: S) -> S {
    value.edit_lists(&mut |_| Some(Vec::new()));
    value
}

impl<S: Stored> Patched<S> {
    /// A quick test that rules out most values.
    #[inline]
    pub fn may_suit(value: &S) -> bool {
        value.heap_bytes() >= LARGE
    }

    /// Makes `kept` equal to `new`, unless they are small or do not have the same number of lists.
    pub fn update(kept: &mut S, new: &S, kernel: Kernel) -> Option<Self> {
        let new_lists = lists(new);
        if new_lists.iter().map(|list| list.len()).sum::<usize>() < LARGE || lists(kept).len() != new_lists.len() {
            return None;
        }
        let (mut encoder, mut changed, mut position) = (Encoder::new(kernel), Vec::new(), 0);
        kept.edit_lists(&mut |old| {
            let new = new_lists[position];
            let lengths = [old.len(), new.len()];
            let span = match new.len().checked_sub(old.len()) {
                Some(more @ 1..) => encoder.update(&mut [old, &vec![0; more][..]].concat(), new),
                _ => encoder.update(old, new),
            };
            changed.extend((lengths[0] != lengths[1] || !span.is_empty()).then_some(List { position, lengths, span }));
            position += 1;
            None
        });
        let shells = (!kept.same(new)).then(|| [shell(mem::replace(kept, new.clone())), shell(new.clone())]);
        Some(Self { lists: changed.into(), patches: encoder.finish(), shells })
    }

    pub fn apply(&self, value: &mut S, direction: Direction) {
        let side = usize::from(direction == Direction::Forward);
        let Some(shells) = &self.shells else {
            let (mut changed, mut positions) = (self.lists.iter().peekable(), 0..);
            return value.edit_lists(&mut |bytes| {
                let position = positions.next();
                let list = changed.next_if(|list| Some(list.position) == position)?;
                self.patches.apply(list.span, bytes);
                None
            });
        };
        let mut contents: Vec<Vec<u8>> = lists(value).into_iter().map(<[u8]>::to_vec).collect();
        for List { position, lengths, span } in &self.lists {
            let bytes = &mut contents[*position];
            bytes.resize(lengths[0].max(lengths[1]), 0);
            self.patches.apply(*span, bytes);
            bytes.truncate(lengths[side]);
        }
        let mut contents = contents.into_iter();
        *value = shells[side].clone();
        value.edit_lists(&mut |_| contents.next());
    }

    pub fn heap_bytes(&self) -> usize {
        let shells: usize = self.shells.iter().flatten().map(S::heap_bytes).sum();
        size_of_val(&*self.lists) + self.patches.heap_bytes() + shells
    }
}
