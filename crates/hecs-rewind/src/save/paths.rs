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
}

impl PathTable {
    pub fn label(&mut self, label: &Label) -> u32 {
        self.label_numbers.get(label).copied().unwrap_or_else(|| {
            let number = self.labels.len() as u32;
            self.labels.push(index::Label { text: label.text.to_string(), generated: label.generated });
            self.label_numbers.insert(label.clone(), number);
            number
        })
    }

    pub fn segment(&mut self, path: &Path) -> Segment {
        Segment { parent: self.path(path.parent()), label: self.label(path.label()), number: path.number() }
    }

    pub fn path(&mut self, path: Option<&Path>) -> u32 {
        let Some(path) = path else { return NO_PATH };
        if let Some((_, number)) = self.last.filter(|(key, _)| *key == path.key()) {
            return number;
        }
        let new: Vec<&Path> =
            path.ancestors().take_while(|path| !self.path_numbers.contains_key(&path.key())).collect();
        for path in new.into_iter().rev() {
            let segment = self.segment(path);
            self.path_numbers.insert(path.key(), self.paths.len() as u32);
            self.paths.push(segment);
        }
        let number = self.path_numbers[&path.key()];
        self.last = Some((path.key(), number));
        number
    }
}
