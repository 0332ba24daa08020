use std::any::type_name;

use xxhash_rust::xxh3::xxh3_64;

use super::Digest;

/// A hash of a type's structure: the names, order and types of its fields and variants, all the way down.
///
/// The names of types are left out, so a type can be renamed or moved.
#[derive(Default)]
pub struct Fingerprint {
    digest: Digest,
    /// The derived types that are being described.
    open: Vec<&'static str>,
    opaque: Option<&'static str>,
}

impl Fingerprint {
    /// Compilers differ in how they space out tokens.
    pub fn word(&mut self, word: &str) {
        self.digest.text(&word.replace(char::is_whitespace, ""));
    }

    pub(crate) fn number(&mut self, number: usize) {
        self.digest.number(number as u64);
    }

    pub(crate) fn hash(&mut self, hash: u64) {
        self.digest.number(hash);
    }

    /// Describes `T` by its parts, unless this is `T` within itself.
    pub fn derived<T>(&mut self, parts: impl FnOnce(&mut Self)) {
        if let Some(depth) = self.open.iter().position(|open| *open == type_name::<T>()) {
            self.word("again");
            return self.number(depth);
        }
        self.open.push(type_name::<T>());
        self.word("{");
        parts(self);
        self.word("}");
        self.open.pop();
    }

    /// `T` could change unseen.
    pub fn opaque<T>(&mut self) {
        self.opaque.get_or_insert(type_name::<T>());
    }

    pub(crate) fn finish(self) -> Result<u64, &'static str> {
        self.opaque
            .map_or_else(|| Ok(xxh3_64(&self.digest.written)), Err)
    }
}
