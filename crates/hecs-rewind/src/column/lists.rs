//! Changes to a value that holds large lists of plain data, such as a tile map. The lists are patched and not copied.

use std::mem;

use hecs_rewind_delta::{Encoder, Kernel, Patches, Span};

use super::{Direction, Stored};
use crate::rewind::keeps;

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
    /// The value before and after with its lists emptied, unless only their content can differ.
    shells: Option<[S; 2]>,
}

/// A value whose lists have been taken out, so that many patches in a row copy them only once.
pub(super) struct Opened<'a, S> {
    lists: Vec<Vec<u8>>,
    shell: &'a S,
}

impl<S: Stored> Opened<'_, S> {
    pub fn close(self, value: &mut S) {
        let mut lists = self.lists.into_iter();
        *value = self.shell.clone();
        value.edit_lists(&mut |_| lists.next());
    }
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
        if new_lists.iter().map(|list| list.len()).sum::<usize>() < LARGE
            || lists(kept).len() != new_lists.len()
        {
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
            changed.extend(
                (lengths[0] != lengths[1] || !span.is_empty()).then_some(List {
                    position,
                    lengths,
                    span,
                }),
            );
            position += 1;
            None
        });
        let shells = (keeps::<S>() || !kept.same(new))
            .then(|| [shell(mem::replace(kept, new.clone())), shell(new.clone())]);
        Some(Self {
            lists: changed.into(),
            patches: encoder.finish(),
            shells,
        })
    }

    /// Patches `opened` if there is one, and otherwise `value`. If it returns one, `value` is stale until that is closed.
    pub fn apply<'a>(
        &'a self,
        value: &mut S,
        opened: Option<Opened<'a, S>>,
        direction: Direction,
    ) -> Option<Opened<'a, S>> {
        let side = usize::from(direction == Direction::Forward);
        let Some(shell) = self
            .shells
            .as_ref()
            .map(|shells| &shells[side])
            .or(opened.as_ref().map(|it| it.shell))
        else {
            let (mut changed, mut positions) = (self.lists.iter().peekable(), 0..);
            value.edit_lists(&mut |bytes| {
                let position = positions.next();
                let list = changed.next_if(|list| Some(list.position) == position)?;
                self.patches.apply(list.span, bytes);
                None
            });
            return None;
        };
        let mut lists = opened.map_or_else(
            || lists(value).into_iter().map(<[u8]>::to_vec).collect(),
            |it| it.lists,
        );
        for List {
            position,
            lengths,
            span,
        } in &self.lists
        {
            let bytes = &mut lists[*position];
            bytes.resize(lengths[0].max(lengths[1]), 0);
            self.patches.apply(*span, bytes);
            bytes.truncate(lengths[side]);
        }
        Some(Opened { lists, shell })
    }

    pub fn heap_bytes(&self) -> usize {
        let shells: usize = self.shells.iter().flatten().map(S::heap_bytes).sum();
        size_of_val(&*self.lists) + self.patches.heap_bytes() + shells
    }
}
