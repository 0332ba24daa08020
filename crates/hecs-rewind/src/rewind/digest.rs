//! A value's state as portable bytes, and the names of the fields in which two values differ.
//!
//! Checksums are hashes of these bytes, and peers compare them. So what is written under `ComparisonMode::Checksum` must never
//! change.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::{ComparisonMode, DigestFindings, DigestOptions};

/// A value's state as bytes that are the same on every platform and in every process.
#[derive(Default)]
pub struct Digest {
    pub(crate) written: Vec<u8>,
    pub(crate) view: DigestOptions,
    /// A caller that wants notes sets this beforehand.
    pub(crate) notes: Option<DigestFindings>,
}

impl Digest {
    pub(crate) fn new(view: &DigestOptions) -> Self {
        Self {
            view: view.clone(),
            ..Self::default()
        }
    }

    /// Whether the fields that serde skips are to be added.
    #[inline]
    pub fn sees_skipped(&self) -> bool {
        self.view.mode == ComparisonMode::WithSkipped
    }

    /// Adds the content of an `Arc` through `digest`, and notes its size if notes are wanted.
    pub(crate) fn shared<T: ?Sized>(&mut self, pointer: &Arc<T>, digest: impl FnOnce(&mut Self)) {
        let start = self.written.len();
        digest(self);
        if let Some(notes) = &mut self.notes {
            notes
                .shared
                .insert(Arc::as_ptr(pointer).addr(), self.written.len() - start);
        }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.written.extend_from_slice(bytes);
    }

    #[inline]
    pub(crate) fn number(&mut self, number: u64) {
        self.bytes(&number.to_le_bytes());
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.bytes(text.as_bytes());
    }

    /// Adds the number of an enum's variant.
    #[inline]
    pub fn variant(&mut self, number: usize) {
        self.bytes(&(number as u32).to_le_bytes());
    }

    /// Adds items whose order does not matter, as the sum of their hashes. Under `ComparisonMode::WithOrder` they are added as
    /// they come.
    pub(crate) fn unordered<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        digest: impl Fn(T, &mut Self),
    ) {
        let start = self.written.len();
        let mut sum = 0_u64;
        for item in items {
            digest(item, self);
            if self.view.mode != ComparisonMode::WithOrder {
                sum = sum.wrapping_add(self.take_hash(start));
            }
        }
        self.number(sum);
    }

    /// Removes what was added from `start` on, and gives its hash.
    pub(crate) fn take_hash(&mut self, start: usize) -> u64 {
        let hash = xxh3_64(&self.written[start..]);
        self.written.truncate(start);
        hash
    }
}

/// Collects the names of the fields in which two values differ.
pub struct Differences {
    view: DigestOptions,
    /// The fields that lead to the one being compared, outermost first.
    path: Vec<&'static str>,
    /// The path of each difference, joined by dots. It is empty for the value as a whole.
    pub(crate) found: Vec<String>,
}

impl Differences {
    pub(crate) fn new(view: &DigestOptions) -> Self {
        Self {
            view: view.clone(),
            path: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Whether the fields that serde skips are to be compared.
    #[inline]
    pub fn sees_skipped(&self) -> bool {
        self.view.mode == ComparisonMode::WithSkipped
    }

    /// Runs the comparison of one field.
    pub fn within(&mut self, field: &'static str, compare: impl FnOnce(&mut Self)) {
        self.path.push(field);
        compare(self);
        self.path.pop();
    }

    /// Notes a difference in the current field.
    pub fn here(&mut self) {
        self.found.push(self.path.join("."));
    }

    /// Compares two values by their digests, without naming any field within them.
    pub(crate) fn compare<T>(&mut self, a: &T, b: &T, digest: impl Fn(&T, &mut Digest)) {
        let [a, b] = [a, b].map(|value| {
            let mut out = Digest::new(&self.view);
            digest(value, &mut out);
            out.written
        });
        if a != b {
            self.here();
        }
    }
}
