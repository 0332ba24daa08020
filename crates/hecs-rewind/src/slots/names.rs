//! Turns slot names into storage keys that are file names on any system, and back.
//!
//! Only lower-case letters, digits, `-` and `_` stand for themselves. So no two names share a file where case or
//! Unicode forms are ignored, and no name can leave the folder.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_128;

const ENDING: &str = ".save";
const PREVIOUS_ENDING: &str = ".save.old";
/// Leaves room for the folder within the 260 characters of a classic Windows path.
const LONGEST: usize = 120;

const ESCAPED: &AsciiSet = &{
    let (mut set, mut letter) = (NON_ALPHANUMERIC.remove(b'-').remove(b'_'), b'A');
    while letter <= b'Z' {
        (set, letter) = (set.add(letter), letter + 1);
    }
    set
};

fn is_device(stem: &str) -> bool {
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    matches!(stem, "con" | "prn" | "aux" | "nul") || port.is_some_and(|digit| digit.len() == 1)
}

/// Whether this is the hash that stands for an empty or very long name. The slot's header then has the name.
pub(super) fn is_hash(name: &str) -> bool {
    name.strip_prefix('~').is_some_and(|hex| {
        hex.len() == 32
            && hex
                .bytes()
                .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    })
}

pub(super) fn key(name: &str) -> String {
    let stem = utf8_percent_encode(name, ESCAPED).to_string();
    match stem.len() {
        // A slot whose header is damaged is listed under its hash, and must be reachable by it.
        _ if is_hash(name) => format!("{name}{ENDING}"),
        1..=LONGEST if is_device(&stem) => {
            format!("%{:02X}{}{ENDING}", stem.as_bytes()[0], &stem[1..])
        }
        1..=LONGEST => stem + ENDING,
        _ => format!("~{:032x}{ENDING}", xxh3_128(name.as_bytes())),
    }
}

/// The name of the slot that has this key, if it is a slot's.
pub(super) fn name(key: &str) -> Option<String> {
    Some(
        percent_decode_str(key.strip_suffix(ENDING)?)
            .decode_utf8_lossy()
            .into_owned(),
    )
}

/// Like [`name`], but a renamed file goes by its whole key if another of `keys` has the same name.
pub(super) fn listed(of: &str, keys: &[String]) -> Option<String> {
    let own = name(of)?;
    let is_shared = key(&own) != of
        && keys
            .iter()
            .any(|other| other != of && name(other).as_ref() == Some(&own));
    Some(if is_shared { of.to_owned() } else { own })
}

pub(super) fn previous(key: &str) -> String {
    format!(
        "{}{PREVIOUS_ENDING}",
        key.strip_suffix(ENDING).unwrap_or(key)
    )
}

pub(super) fn is_previous(key: &str) -> bool {
    key.ends_with(PREVIOUS_ENDING)
}
