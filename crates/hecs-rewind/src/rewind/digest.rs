use xxhash_rust::xxh3::xxh3_64;

/// A value's state as bytes that are the same on every platform and in every process.
#[derive(Default)]
pub struct Digest(pub(crate) Vec<u8>);

impl Digest {
    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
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

    #[inline]
    pub fn variant(&mut self, number: usize) {
        self.bytes(&(number as u32).to_le_bytes());
    }

    /// Adds items whose order does not matter.
    pub(crate) fn unordered<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        digest: impl Fn(T, &mut Self),
    ) {
        let start = self.0.len();
        let sum = items.into_iter().fold(0, |sum: u64, item| {
            digest(item, self);
            sum.wrapping_add(self.take_hash(start))
        });
        self.number(sum);
    }

    /// Removes what was added from `start` on, and gives its hash.
    pub(crate) fn take_hash(&mut self, start: usize) -> u64 {
        let hash = xxh3_64(&self.0[start..]);
        self.0.truncate(start);
        hash
    }
}

/// Collects the names of the fields in which two values differ.
#[derive(Default)]
pub struct Differences {
    path: Vec<&'static str>,
    pub(crate) found: Vec<String>,
}

impl Differences {
    pub fn within(&mut self, field: &'static str, compare: impl FnOnce(&mut Self)) {
        self.path.push(field);
        compare(self);
        self.path.pop();
    }

    pub fn here(&mut self) {
        self.found.push(self.path.join("."));
    }

    pub(crate) fn compare<T>(&mut self, a: &T, b: &T, digest: impl Fn(&T, &mut Digest)) {
        let [a, b] = [a, b].map(|value| {
            let mut out = Digest::default();
            digest(value, &mut out);
            out.0
        });
        if a != b {
            self.here();
        }
    }
}
