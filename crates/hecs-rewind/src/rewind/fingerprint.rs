//! A hash of a type's structure, by which a save tells whether a stored rkyv archive still fits its type.

use std::any::type_name;

use xxhash_rust::xxh3::xxh3_64;

use super::Digest;

/// A hash of a type's structure: the names, order and types of its fields and variants, all the way down.
///
/// The names of types are left out, so a type can be renamed or moved.
#[derive(Default)]
pub struct Fingerprint {
    digest: Digest,
    /// The derived types that are being described, outermost first.
    in_progress: Vec<&'static str>,
    /// The first type that was met whose structure cannot be seen.
    opaque: Option<&'static str>,
}

impl Fingerprint {
    /// Adds a name or some source text. Its whitespace is left out, since compilers differ in how they space out
    /// tokens.
    pub fn word(&mut self, word: &str) {
        self.digest.text(&word.replace(char::is_whitespace, ""));
    }

    pub(crate) fn number(&mut self, number: usize) {
        self.digest.number(number as u64);
    }

    pub(crate) fn hash(&mut self, hash: u64) {
        self.digest.number(hash);
    }

    /// Describes `T` by its fields. Where `T` lies within itself, it is described by its depth instead.
    pub fn derived<T>(&mut self, describe_fields: impl FnOnce(&mut Self)) {
        if let Some(depth) = self
            .in_progress
            .iter()
            .position(|name| *name == type_name::<T>())
        {
            self.word("again");
            return self.number(depth);
        }
        self.in_progress.push(type_name::<T>());
        self.word("{");
        describe_fields(self);
        self.word("}");
        self.in_progress.pop();
    }

    /// Notes that `T`'s structure could change unseen, so that there can be no fingerprint.
    pub fn opaque<T>(&mut self) {
        self.opaque.get_or_insert(type_name::<T>());
    }

    /// The hash, or else the name of the first opaque type.
    pub(crate) fn finish(self) -> Result<u64, &'static str> {
        self.opaque
            .map_or_else(|| Ok(xxh3_64(&self.digest.written)), Err)
    }
}
