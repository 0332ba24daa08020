//! Writes a [`Save`] as the bytes of a file.
//!
//! The values go into one section for each column, and everything else into the index:
//!
//! - `columns` writes the values of registered types, and `unknown` those that a load carried along.
//! - `references` numbers the entities that those values refer to.
//! - `listing` describes the objects, `marks` compares them with what they were built as, and `paths` numbers their
//!   paths.
//! - `indexing` joins those results, and writes the index.
//!
//! It uses `allocator`, `column`, `identity`, `registry` and `scene`. It reads the `Save` alone, so it can run on any
//! thread. It runs the game's serde code, touches no world, and does no I/O.

mod columns;
mod indexing;
mod listing;
mod marks;
mod paths;
mod references;
mod unknown;

use std::borrow::Cow;

use hecs_rewind_delta::{Job, Threads};
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{self, Index, IndexNotes};
use hecs_rewind_format::replay;

use self::listing::Listing;
use self::marks::Marks;
use self::paths::PathTable;
use self::references::ReferenceNumbers;
use super::header::Content;
use super::{Save, Section};
use crate::allocator::ById;
use crate::column::AnyColumn;
use crate::identity::Root;
use crate::registry::ROOT;
use crate::scene::Level;
use crate::{Error, Limits};

/// A file that is being written. Sections go into `writer` at once. The index, its notes and its paths grow on the
/// side, and are written last.
struct FileWriter<'a> {
    save: &'a Save,
    /// How deeply a value may nest.
    nesting: u32,
    writer: Writer<'a>,
    index: Index,
    notes: IndexNotes,
    references: ReferenceNumbers<'a>,
    paths: PathTable,
}

impl Save {
    /// Encodes the save. [`Archive::open`](crate::Archive::open) reads the result.
    ///
    /// [`Save`] has an example.
    ///
    /// # Errors
    /// [`Error::Encode`] if a value's serde code fails, or the value nests too deeply or fails
    /// [verification](crate::RegistryBuilder::verify_saves). [`Error::Format`] if the save is past its other limits.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.encode(&self.limits, Threads::default(), &|_| ())
    }

    /// Like [`to_bytes`](Self::to_bytes), under other limits. `progress` is told the share of the components that is
    /// done.
    pub(crate) fn encode(
        &self,
        limits: &Limits,
        threads: Threads,
        progress: &dyn Fn(f32),
    ) -> Result<Vec<u8>, Error> {
        // A save within another has no kind in its header.
        let kind = self.content.kind.filter(|_| !self.is_nested);
        let content = Content {
            kind,
            ..self.content.clone()
        };
        let metadata = self.header.clone().with_content(content).to_bytes()?;
        // The game's details were encoded before the limits were known, so they are checked by reading them back.
        hecs_rewind_format::Metadata::from_bytes(&metadata, limits)?;
        let mut writer = Writer::new(&metadata, self.estimate());
        // The frames of a history are compressed whatever the game picks.
        let compress = |name: &str| {
            (self.compress)(name) || self.history.is_some() && name.starts_with(replay::PREFIX)
        };
        writer.compress = &compress;
        // Only a file of its own can lose its end, so one within another needs no spare directory.
        writer.is_guarded = kind.is_some();
        let by_id = ById::new(&self.objects.handles);
        let mut file = FileWriter {
            save: self,
            nesting: limits.nesting,
            writer,
            index: Index::default(),
            notes: IndexNotes::default(),
            paths: PathTable::default(),
            references: ReferenceNumbers::new(&self.objects.handles, &by_id),
        };
        if self.sections.contains_key(index::SECTION) {
            // It is a copy of another file, whose index and columns are among the sections.
            file.write_sections(limits, threads)?;
        } else {
            file.write_contents(limits, threads, progress)?;
            file.write_index(limits)?;
        }
        // A file that could not be opened under these limits is refused now, while the game can still act on it.
        let ids = file.index.ids.len() + file.index.free.len() + file.index.unsaved.len();
        let unpacked = file.writer.unpacked_len();
        let bytes = file.writer.finish();
        limits.check(bytes.len() as u64, unpacked, ids as u64)?;
        Ok(bytes)
    }

    /// A little over the size of most files, in bytes. The buffer starts at this size, since growing would copy it.
    fn estimate(&self) -> usize {
        const INDEX_PER_OBJECT: usize = 24;
        let columns = self.objects.columns.iter().zip(self.registry.components());
        let stored = columns.filter(|(_, component)| component.storage.codec.is_some());
        let values: usize = stored
            .flat_map(|(column, _)| column.pieces())
            .map(AnyColumn::bytes)
            .sum();
        values + INDEX_PER_OBJECT * self.objects.handles.len()
    }
}

impl FileWriter<'_> {
    /// Writes every section but the index, and fills the index in.
    fn write_contents(
        &mut self,
        limits: &Limits,
        threads: Threads,
        progress: &dyn Fn(f32),
    ) -> Result<(), Error> {
        let save = self.save;
        let by_id = self.references.by_id;
        let root_object = save.objects.columns[ROOT].iter::<Root>().next();
        let root = root_object.map(|(_, root)| root);
        let level = Level::of(&save.registry, root);
        let (written, unused) = save.choose_components(&level);

        // Listing, marking and encoding the components need nothing of each other, and take about equally long.
        let mut listing = None;
        let mut marked = None;
        let jobs: [Job<'_>; 2] = [
            Box::new(|| listing = Some(Listing::new(save, root_object))),
            Box::new(|| {
                let marks = Marks::new(save, by_id, &level);
                let column_marks = written
                    .iter()
                    .map(|(at, codec)| marks.of_column(*at, *codec));
                let column_marks = column_marks.collect();
                marked = Some((marks, column_marks));
            }),
        ];
        let positions = threads.run(save.estimate(), jobs, || {
            self.write_components(&written, progress)
        })?;
        let (listing, (mut marks, column_marks)) = listing.zip(marked).expect("both jobs have run");
        let (instances, parents) = self.join_results(listing, column_marks);
        // The components are the first columns of the file, so these hashes line up with them.
        let hashes = written
            .iter()
            .filter_map(|(at, _)| level.baseline.hashes.get(*at));
        self.notes = IndexNotes {
            level_hashes: hashes.copied().collect(),
            unused,
            ..std::mem::take(&mut marks.notes)
        };

        if save.content.has_world {
            self.list_tables(&positions);
            self.write_carried_components();
            self.write_prefabs(&instances)?;
            self.write_resources()?;
        }
        self.write_providers()?;
        self.write_sections(limits, threads)?;
        self.index.updates = save.registry.updates().hashes();
        if let Some(root) = root {
            self.write_unknown_data(&root.unknown_data);
        }

        // The outsiders are all known only once every value is written, and the counters depend on every path.
        self.list_destroyed(&marks);
        self.list_outsiders(&marks, root);
        self.list_counters(&parents);
        Ok(())
    }

    /// Writes the sections that hold no column, and then the history.
    fn write_sections(&mut self, limits: &Limits, threads: Threads) -> Result<(), Error> {
        for (name, section) in &self.save.sections {
            let bytes: Cow<'_, [u8]> = match section {
                Section::Bytes(bytes) => bytes.into(),
                Section::Shared(bytes) => (**bytes).into(),
                Section::Save(save) => save.encode(limits, threads, &|_| ())?.into(),
            };
            self.writer
                .section(name, |out| out.extend_from_slice(&bytes));
        }
        if let Some(history) = &self.save.history {
            // The index is still to come, and the estimate keeps room for it.
            let used = self.writer.unpacked_len() + self.save.estimate() as u64;
            for (name, bytes) in history.sections(&self.save.registry, limits, used) {
                self.writer.section(&name, |out| out.extend(bytes));
            }
        }
        Ok(())
    }
}
