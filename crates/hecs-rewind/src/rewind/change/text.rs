//! Strings change as lists of their bytes.

use std::mem;

use super::list_compare::TwoSlices;
use super::lists::{self, ListChange};
use super::{ChangeReader, ChangeWriter, ValueReader, ValueWriter};
use crate::rewind::strategies::Own;

/// Edits a text as a list of bytes. It need not be UTF-8 meanwhile, and is checked at the end.
fn edit_as_bytes(text: &mut String, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = mem::take(text).into_bytes();
    edit(&mut bytes);
    *text = String::from_utf8(bytes).expect("a change leads from one text to another");
}

/// Edits a text of any type that can be had as a `String`.
fn edit_as_string<S: Default + Into<String> + From<String>>(
    text: &mut S,
    edit: impl FnOnce(&mut String),
) {
    let mut string = mem::take(text).into();
    edit(&mut string);
    *text = string.into();
}

pub fn write_change<S>(recorded: &mut S, new: &str, out: &mut ChangeWriter)
where
    S: AsRef<str> + Default + Into<String> + From<String>,
{
    if recorded.as_ref() == new {
        return out.script.skip(lists::PLACES);
    }
    edit_as_string(recorded, |recorded| {
        edit_as_bytes(recorded, |bytes| {
            let new = TwoSlices {
                front: new.as_bytes(),
                back: &[],
            };
            lists::write_change::<u8, Own>(bytes, new, out)
        })
    });
}

pub fn apply_change<S: Default + Into<String> + From<String>>(
    value: &mut S,
    input: &mut ChangeReader<'_>,
) {
    let Some(change) = ListChange::read(input) else {
        return;
    };
    edit_as_string(value, |text| {
        if splice_directly(text, &change).is_none() {
            edit_as_bytes(text, |bytes| change.apply::<u8, Own>(bytes, input));
        }
    });
}

/// Applies a change that is one splice of whole characters. Seeking through a long log then does not check all of its
/// text again for each frame. For any other change it gives `None`, and leaves the text alone.
fn splice_directly(text: &mut String, change: &ListChange<'_>) -> Option<()> {
    let ([splice], None) = (&change.splices[..], &change.elements) else {
        return None;
    };
    let removed = splice.passed..splice.passed + splice.removed;
    // `replace_range` would panic on a range that cuts a character.
    text.get(removed.clone())?;
    text.replace_range(
        removed,
        str::from_utf8(change.inserted.as_ref()?.rest).ok()?,
    );
    // Spare room is given back as it is for a list.
    if text.capacity() > 2 * text.len() + 8 {
        text.shrink_to(text.len() + text.len() / 8);
    }
    Some(())
}

pub fn write_whole(text: &str, out: &mut ValueWriter) {
    out.count(text.len());
    out.bytes(text.as_bytes());
}

pub fn read_whole<'a>(input: &mut ValueReader<'a>) -> &'a str {
    let len = input.count();
    str::from_utf8(input.bytes(len)).expect("it was written from a text")
}
