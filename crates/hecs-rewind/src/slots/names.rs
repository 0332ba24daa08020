//! Turns slot names into storage keys that are file names on any system, and back.
//!
//! Only lower-case letters, digits, `-` and `_` stand for themselves. So no two names share a file where case or
//! Unicode forms are ignored, and no name can leave the folder.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_128;

// The fuzz crate includes this file by its path, so it must use nothing else of this crate.

const ENDING: &str = ".save";
const PREVIOUS_ENDING: &str = ".save.old";
/// The longest escaped name that is not replaced by a hash. It leaves room for the folder within the 260 characters of
/// a classic Windows path.
const LONGEST: usize = 120;

/// The ASCII characters that are percent-encoded: all but lower-case letters, digits, `-` and `_`.
const ESCAPED: &AsciiSet = &{
    let mut set = NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let mut letter = b'A';
    while letter <= b'Z' {
        set = set.add(letter);
        letter += 1;
    }
    set
};

/// Whether Windows may take a file of this lower-case stem for a device, whatever its ending.
pub(super) fn is_device(stem: &str) -> bool {
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    matches!(stem, "con" | "prn" | "aux" | "nul") || port.is_some_and(|digit| digit.len() == 1)
}

/// Whether this is the hash that stands for an empty or very long name. The slot's header then has the name.
pub(super) fn is_hash(name: &str) -> bool {
    name.strip_prefix('~').is_some_and(|hex| {
        hex.len() == 32
            && hex
                .bytes()
                .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// The key that this library gives a slot of this name.
pub(super) fn key(name: &str) -> String {
    let stem = utf8_percent_encode(name, ESCAPED).to_string();
    match stem.len() {
        // A slot whose header is damaged is listed under its hash, and must be reachable by it.
        _ if is_hash(name) => format!("{name}{ENDING}"),
        1..=LONGEST if is_device(&stem) => {
            // Escaping the first letter is enough for Windows, and it decodes like any other escape.
            format!("%{:02X}{}{ENDING}", stem.as_bytes()[0], &stem[1..])
        }
        1..=LONGEST => stem + ENDING,
        _ => format!("~{:032x}{ENDING}", xxh3_128(name.as_bytes())),
    }
}

/// Whether it is the key that this library gives some slot. Such a file is a slot even if it is damaged.
pub(super) fn is_ours(file: &str) -> bool {
    name(file).is_some_and(|name| key(&name) == file)
}

/// The key without its ending, which may be in any case. Nothing if it ends otherwise.
fn stem(key: &str) -> Option<&str> {
    let (stem, ending) = key.split_at_checked(key.len().checked_sub(ENDING.len())?)?;
    ending.eq_ignore_ascii_case(ENDING).then_some(stem)
}

/// The name of the slot that has this key, if it could be a slot's.
pub(super) fn name(key: &str) -> Option<String> {
    // Other programs hide their own files so, such as `._a.save`, and a copy that is still being downloaded.
    if key.starts_with('.') || key.starts_with("~$") {
        return None;
    }
    // Most sync clients mark a conflicted copy before the ending, and a few after it.
    let is_conflicted = || {
        key.rsplit_once(ENDING).is_some_and(|(_, mark)| {
            mark.contains("conflict") && !mark.contains(".old") && !mark.ends_with(".tmp")
        })
    };
    let stem = stem(key).or_else(|| is_conflicted().then_some(key))?;
    Some(percent_decode_str(stem).decode_utf8_lossy().into_owned())
}

/// Whether a file that was saved to `slot` now has the name of a copy of that, such as `a (conflicted copy).save`.
pub(super) fn is_copy(file: &str, slot: &str) -> bool {
    let original = key(slot);
    // The mark is what follows the original's stem. A file such as `a-2.save` is a slot of its own, and no copy.
    let mark = file.strip_prefix(stem(&original).unwrap_or(&original));
    let mark = mark.filter(|_| !is_ours(file));
    mark.is_some_and(|mark| {
        !mark.eq_ignore_ascii_case(ENDING) && mark.starts_with([' ', '-', '_', '.', '('])
    })
}

/// The name of a quick save or autosave within a playthrough.
pub(super) fn in_playthrough(playthrough: &str, slot: &str) -> String {
    match playthrough {
        "" => slot.to_owned(),
        _ => format!("{slot} ({playthrough})"),
    }
}

/// The name that a listing shows for a file. It is that of [`name`], but a file that was renamed by hand goes by its
/// whole key if another of `keys` has the same name.
pub(super) fn listed(file: &str, keys: &[String]) -> Option<String> {
    let own = name(file)?;
    let is_shared = key(&own) != file
        && keys
            .iter()
            .any(|other| other != file && name(other).as_ref() == Some(&own));
    Some(if is_shared { file.to_owned() } else { own })
}

/// The key under which a slot's previous save is kept.
pub(super) fn previous(key: &str) -> String {
    format!("{}{PREVIOUS_ENDING}", stem(key).unwrap_or(key))
}

/// Whether it holds the previous save of a key that [is ours](is_ours).
pub(super) fn is_our_previous(key: &str) -> bool {
    key.strip_suffix(PREVIOUS_ENDING)
        .is_some_and(|stem| is_ours(&format!("{stem}{ENDING}")))
}
