use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{self, NO_PATH, Segment};
use hecs_rewind_format::{Label, Path, PathKey};

/// Numbers the labels and the shared paths of a file.
#[derive(Default)]
pub(super) struct PathTable {
    pub labels: Vec<index::Label>,
    pub paths: Vec<Segment>,
    label_numbers: AHashMap<Label, u32>,
    path_numbers: AHashMap<PathKey, u32>,
    /// Neighbouring objects are mostly siblings.
    last: Option<(PathKey, u32)>,
    /// Siblings of one name share its text, so most labels are found by their address.
    recent: [Option<(Label, u32)>; 1 << RECENT_BITS],
}

const RECENT_BITS: u32 = 5;

impl PathTable {
    #[inline]
    pub fn label(&mut self, label: &Label) -> u32 {
        let address = Arc::as_ptr(&label.text).addr() as u64;
        let slot = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        match &self.recent[slot] {
            Some((known, number))
                if Arc::ptr_eq(&known.text, &label.text) && known.generated == label.generated =>
            {
                *number
            }
            _ => {
                let number = self.label_by_text(label);
                self.recent[slot] = Some((label.clone(), number));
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

    #[inline]
    pub fn segment(&mut self, path: &Path) -> Segment {
        Segment {
            parent: self.path(path.parent()),
            label: self.label(path.label()),
            number: path.number(),
        }
    }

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
        for path in new.into_iter().rev() {
            let segment = self.segment(path);
            self.path_numbers
                .insert(path.key(), self.paths.len() as u32);
            self.paths.push(segment);
        }
        self.paths.len() as u32 - 1
    }
}
