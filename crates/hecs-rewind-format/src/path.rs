//! Paths, which identify objects from one save to the next, and their written form.
//!
//! A path is a linked list from an object up to the top of its tree, and siblings share their parent's links. Each link
//! holds a hash of the whole path, the [`PathKey`], so that comparing two paths never walks the list.
//!
//! It uses only `text`, runs none of the game's code and does no I/O.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use xxhash_rust::xxh3::xxh3_128;

use crate::text::write_char;

/// The identity of an object: where it was born, as in `/0.Level/0.Props/2.Crate`.
///
/// The number tells siblings of one name apart. A name is any text; in the written form `\` comes before a `/` or `\`
/// within it, and control characters appear as `\u{1b}`. An object with no name has `#` in place of the dot, followed
/// by a generated label. Cloning, comparing and hashing take constant time.
///
/// ```
/// # use hecs_rewind_format::Path;
/// let path: Path = r"/0.Level/2.Salt\/Pepper".parse()?;
/// assert_eq!((path.name(), path.number()), (Some("Salt/Pepper"), 2));
/// assert_eq!(path.parent().unwrap().to_string(), "/0.Level");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Path(Repr);

/// How a [`Path`] is held. Every path that can be `Bare` is, so paths of different variants are never equal.
#[derive(Clone)]
enum Repr {
    /// The last segment, which leads to the others.
    Segment(Arc<Segment>),
    /// The path of an entity that has no identity, as in `/17#`. A report lists each such entity, so this variant
    /// allocates nothing.
    Bare(u32),
}

/// The label of a bare path, and its hash.
static BARE_LABEL: LazyLock<(Label, u128)> = LazyLock::new(|| {
    let label = Label {
        generated: true,
        text: "".into(),
    };
    (label, PathKey::of_label(true, ""))
});

/// One link of a path.
struct Segment {
    /// The hash of the whole path that ends here.
    key: PathKey,
    parent: Option<Path>,
    label: Label,
    number: u32,
}

/// The name in one segment of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    /// Whether the library made it up. Such a label equals no name that a game can give.
    pub generated: bool,
    /// The text.
    pub text: Arc<str>,
}

/// A 128-bit hash of a whole path, which stands for it in comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathKey([u64; 2]);

impl PathKey {
    /// The hash of a label, for [`PathKey::new`].
    pub fn of_label(generated: bool, text: &str) -> u128 {
        // A generated label must not hash as the name that has the same text.
        xxh3_128(text.as_bytes()) ^ u128::from(generated)
    }

    /// The key of the path that continues `parent` with one segment.
    pub fn new(parent: Option<Self>, label: u128, number: u32) -> Self {
        let mut bytes = [0; 36];
        bytes[..16].copy_from_slice(&parent.map_or([0; 16], Self::to_bytes));
        bytes[16..32].copy_from_slice(&label.to_le_bytes());
        bytes[32..].copy_from_slice(&number.to_le_bytes());
        let hash = xxh3_128(&bytes);
        Self([hash as u64, (hash >> 64) as u64])
    }

    /// The same bytes on every platform.
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0[1]) << 64 | u128::from(self.0[0])).to_le_bytes()
    }
}

impl Path {
    /// The path that continues `parent` with one segment.
    #[doc(hidden)]
    pub fn from_parts(parent: Option<&Path>, label: Label, number: u32) -> Self {
        let hash = PathKey::of_label(label.generated, &label.text);
        Self::from_hashed_parts(parent, &label, hash, number)
    }

    /// As `from_parts`, for a caller that already has the label's [`PathKey::of_label`].
    #[inline]
    pub(crate) fn from_hashed_parts(
        parent: Option<&Path>,
        label: &Label,
        hash: u128,
        number: u32,
    ) -> Self {
        // This is the only place where a path is made, so no `Segment` can ever equal a `Bare` path.
        if parent.is_none() && label.generated && label.text.is_empty() {
            return Self(Repr::Bare(number));
        }
        Self(Repr::Segment(Arc::new(Segment {
            key: PathKey::new(parent.map(Path::key), hash, number),
            parent: parent.cloned(),
            label: label.clone(),
            number,
        })))
    }

    /// The path of the object that this one was born under.
    ///
    /// ```
    /// # use hecs_rewind_format::Path;
    /// let path: Path = "/0.Level/2.Crate".parse()?;
    /// let level = path.parent().unwrap();
    /// assert_eq!(level.to_string(), "/0.Level");
    /// assert_eq!(level.parent(), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn parent(&self) -> Option<&Path> {
        match &self.0 {
            Repr::Segment(segment) => segment.parent.as_ref(),
            Repr::Bare(_) => None,
        }
    }

    /// The name that the object was born with, if it had one.
    ///
    /// ```
    /// # use hecs_rewind_format::Path;
    /// assert_eq!("/0.Level/2.Crate".parse::<Path>()?.name(), Some("Crate"));
    /// assert_eq!("/0.Level/0#entity".parse::<Path>()?.name(), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn name(&self) -> Option<&str> {
        let label = self.label();
        (!label.generated).then_some(&label.text)
    }

    /// The object's number among siblings of its name.
    ///
    /// ```
    /// # use hecs_rewind_format::Path;
    /// assert_eq!("/0.Level/2.Crate".parse::<Path>()?.number(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn number(&self) -> u32 {
        match &self.0 {
            Repr::Segment(segment) => segment.number,
            Repr::Bare(number) => *number,
        }
    }

    /// The label of the last segment.
    #[doc(hidden)]
    #[inline]
    pub fn label(&self) -> &Label {
        match &self.0 {
            Repr::Segment(segment) => &segment.label,
            Repr::Bare(_) => &BARE_LABEL.0,
        }
    }

    /// The hash that stands for the whole path.
    #[doc(hidden)]
    #[inline]
    pub fn key(&self) -> PathKey {
        match &self.0 {
            Repr::Segment(segment) => segment.key,
            Repr::Bare(number) => PathKey::new(None, BARE_LABEL.1, *number),
        }
    }

    /// This path, then its parent, and so on up.
    ///
    /// ```
    /// # use hecs_rewind_format::Path;
    /// let path: Path = "/0.Level/0.Props/2.Crate".parse()?;
    /// let names: Vec<&str> = path.ancestors().filter_map(Path::name).collect();
    /// assert_eq!(names, ["Crate", "Props", "Level"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn ancestors(&self) -> impl Iterator<Item = &Path> {
        std::iter::successors(Some(self), |path| path.parent())
    }

    /// The text for a message, with `…` for most of a very long name or chain. A small file can hold a path whose text
    /// takes a gigabyte.
    #[doc(hidden)]
    pub fn brief(&self) -> impl fmt::Display {
        const AT_EACH_END: usize = 12;
        const MOST_CHARS: usize = 200;
        fmt::from_fn(|f| {
            let chain: Vec<&Path> = self.ancestors().collect();
            let middle = AT_EACH_END..chain.len().saturating_sub(AT_EACH_END);
            for (at, path) in chain.into_iter().rev().enumerate() {
                if !middle.contains(&at) {
                    write_segment(f, path, MOST_CHARS)?;
                } else if at == middle.start {
                    f.write_str("/…")?;
                }
            }
            Ok(())
        })
    }
}

impl Drop for Segment {
    // A long chain would overflow the stack if each link dropped the next.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        // It stops at the first link that another path still holds.
        while let Some(Path(Repr::Segment(shared))) = next
            && let Some(mut segment) = Arc::into_inner(shared)
        {
            next = segment.parent.take();
        }
    }
}

impl PartialEq for Path {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            // Clones of one path are equal without a look at the memory that they share.
            (Repr::Segment(a), Repr::Segment(b)) => Arc::ptr_eq(a, b) || a.key == b.key,
            (Repr::Bare(a), Repr::Bare(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Path {}

impl Hash for Path {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chain: Vec<&Path> = self.ancestors().collect();
        chain
            .into_iter()
            .rev()
            .try_for_each(|path| write_segment(f, path, usize::MAX))
    }
}

/// Writes the last segment of `path`, with its label cut off after `most_chars` characters.
fn write_segment(f: &mut fmt::Formatter<'_>, path: &Path, most_chars: usize) -> fmt::Result {
    write!(
        f,
        "/{}{}",
        path.number(),
        if path.label().generated { '#' } else { '.' }
    )?;
    let mut chars = path.label().text.chars();
    for c in chars.by_ref().take(most_chars) {
        if matches!(c, '/' | '\\') {
            f.write_char('\\')?;
        }
        write_char(f, c)?;
    }
    chars.next().map_or(Ok(()), |_| f.write_char('…'))
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Path {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Path {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

/// Text that is not a [`Path`].
///
/// ```
/// # use hecs_rewind_format::{ParsePathError, Path};
/// let error: ParsePathError = "/Level/Crate".parse::<Path>().unwrap_err();
/// assert!(error.to_string().contains("each name needs a number"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a path: {reason}; a path looks like /0.Level/2.Crate")]
pub struct ParsePathError {
    text: String,
    reason: &'static str,
}

impl FromStr for Path {
    type Err = ParsePathError;

    fn from_str(text: &str) -> Result<Self, ParsePathError> {
        parse(text).map_err(|reason| ParsePathError {
            text: text.to_owned(),
            reason,
        })
    }
}

/// Reads the written form of a path. The error is the rule that the text breaks.
fn parse(text: &str) -> Result<Path, &'static str> {
    const NO_NUMBER: &str = "each name needs a number and a dot before it";
    let mut rest = text;
    let mut path = None;
    while let Some(segment) = rest.strip_prefix('/') {
        let digits = segment
            .find(|c: char| !c.is_ascii_digit())
            .ok_or(NO_NUMBER)?;
        let (number, tail) = segment.split_at(digits);
        let number = number.parse().map_err(|_| NO_NUMBER)?;
        rest = tail.strip_prefix(['.', '#']).ok_or(NO_NUMBER)?;
        let label = Label {
            generated: tail.starts_with('#'),
            text: take_name(&mut rest)?.into(),
        };
        path = Some(Path::from_parts(path.as_ref(), label, number));
    }
    path.ok_or("it must start with a slash")
}

/// Reads a name up to the next unescaped slash or the end, resolves its escapes, and advances `rest` past it.
fn take_name(rest: &mut &str) -> Result<String, &'static str> {
    const BAD_ESCAPE: &str = r"a backslash must be followed by /, \ or u{…}";
    let mut name = String::new();
    loop {
        let (plain, tail) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
        name.push_str(plain);
        *rest = tail;
        let Some(escape) = tail.strip_prefix('\\') else {
            return Ok(name);
        };
        if let Some(tail) = escape.strip_prefix(['/', '\\']) {
            name.push_str(&escape[..1]);
            *rest = tail;
        } else {
            let (digits, tail) = escape
                .strip_prefix("u{")
                .and_then(|code| code.split_once('}'))
                .ok_or(BAD_ESCAPE)?;
            name.push(
                u32::from_str_radix(digits, 16)
                    .ok()
                    .and_then(char::from_u32)
                    .ok_or(BAD_ESCAPE)?,
            );
            *rest = tail;
        }
    }
}
