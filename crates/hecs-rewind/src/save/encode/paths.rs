//! Numbers the labels and paths of a file, so that each is stored once.

use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{self, NO_PATH, Segment};
use hecs_rewind_format::{Label, Path, PathKey};

/// The labels and the *shared paths* of a file, which are those that the index refers to by number: parents, instances,
/// destroyed objects and outsiders. An object's own path is stored as a segment below one of them.
#[derive(Default)]
pub(super) struct PathTable {
    pub labels: Vec<index::Label>,
    pub paths: Vec<Segment>,
    label_numbers: AHashMap<Label, u32>,
    path_numbers: AHashMap<PathKey, u32>,
    /// The path that was last found again. Neighbouring objects are mostly siblings, and so ask for the same parent.
    last: Option<(PathKey, u32)>,
    /// A cache by the address of a label's text. Siblings of one name share that text, so most are found without
    /// hashing it.
    recent: [Option<(Label, u32)>; 1 << RECENT_BITS],
}

const RECENT_BITS: u32 = 5;

impl PathTable {
    /// The number of a label, which is added if it is new.
    #[inline]
    pub fn label(&mut self, label: &Label) -> u32 {
        let address = Arc::as_ptr(&label.text).addr() as u64;
        // Multiplying spreads aligned addresses over the top bits.
        let bucket = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        match &self.recent[bucket] {
            Some((known, number))
                if Arc::ptr_eq(&known.text, &label.text) && known.generated == label.generated =>
            {
                *number
            }
            _ => {
                let number = self.label_by_text(label);
                // The clone keeps the text alive, so that no other label can get its address.
                self.recent[bucket] = Some((label.clone(), number));
                number
            }
        }
    }

    pub fn has_label(&self, label: &Label) -> bool {
        self.label_numbers.contains_key(label)
    }

    fn label_by_text(&mut self, label: &Label) -> u32 {
        self.label_numbers.get(label).copied().unwrap_or_else(|| {
            let number = self.labels.len() as u32;
            self.labels.push(index::Label {
                text: label.text.to_string(),
                generated: label.generated,
            });
            self.label_numbers.insert(label.clone(), number);
            number
        })
    }

    /// The stored form of a path. Its parent and its label are added if they are new.
    #[inline]
    pub fn segment(&mut self, path: &Path) -> Segment {
        Segment {
            parent: self.path(path.parent()),
            label: self.label(path.label()),
            number: path.number(),
        }
    }

    /// The number of a shared path, which is added if it is new.
    #[inline]
    pub fn path(&mut self, path: Option<&Path>) -> u32 {
        match (path, self.last) {
            (None, _) => NO_PATH,
            (Some(path), Some((key, number))) if key == path.key() => number,
            (Some(path), _) => self.path_by_key(path),
        }
    }

    fn path_by_key(&mut self, path: &Path) -> u32 {
        if let Some(&number) = self.path_numbers.get(&path.key()) {
            self.last = Some((path.key(), number));
            return number;
        }
        let new: Vec<&Path> = path
            .ancestors()
            .take_while(|path| !self.path_numbers.contains_key(&path.key()))
            .collect();
        // A parent must come before its children, so the path itself is added last.
        for path in new.into_iter().rev() {
            let segment = self.segment(path);
            self.path_numbers
                .insert(path.key(), self.paths.len() as u32);
            self.paths.push(segment);
        }
        self.paths.len() as u32 - 1
    }
}
