//! Makes a whole save of what is left of a damaged one. Only bytes that match their checksum go into it.
//!
//! A match does not show that a section is what its name says. If the header is damaged, no checksum covers the names.
//! So a column, a part of a run and a replay are kept only if they can also be read.

use ahash::{AHashMap, AHashSet};
use rkyv::rancor;

use super::{Document, LOST_FRAMES, lost_archives};
use crate::container::{DamagedFile, FoundSection, Layer};
use crate::index::{self, Column, IndexNotes};
use crate::metadata::aligned;
use crate::run::{self, Holder};
use crate::validate::ListedIds;
use crate::values::Decoder;
use crate::{Archive, FormatError, Limits, Metadata, SaveKind, replay};

/// Makes a new file of all that is whole in `bytes`. Its header lists what was lost, which may be nothing.
///
/// # Errors
/// If nothing can be saved, or the file has a newer version or is past a limit.
pub fn salvage(bytes: &[u8], limits: &Limits) -> Result<Vec<u8>, FormatError> {
    let mut salvager = Salvager {
        limits,
        part: None,
        lost: Vec::new(),
    };
    let (mut document, damaged) = salvager.salvage_save(bytes)?;
    salvager.salvage_run(&mut document, &damaged)?;
    salvager.drop_damaged_replay(&mut document, &damaged)?;
    let has_sections = document
        .sections
        .iter()
        .any(|section| section.bytes.is_some());
    if document.index.tables.is_empty() && !has_sections {
        return Err(FormatError::invalid(
            "nothing in it can be salvaged, as its index is damaged",
        ));
    }
    update_metadata(&mut document, salvager.lost);
    document.is_guarded = true;
    let bytes = document.to_bytes()?;
    // The sections were each whole, but that does not show that they fit together.
    Archive::open(&bytes[..], limits)?;
    Ok(bytes)
}

/// Makes the metadata say what the document still holds, and what was `lost`.
fn update_metadata(document: &mut Document, lost: Vec<String>) {
    let is_run = document.section(run::SECTION).is_some();
    let metadata = &mut document.metadata;
    // A save that has been salvaged before keeps its earlier losses.
    metadata
        .extras
        .salvaged
        .get_or_insert_default()
        .extend(lost);
    metadata.has_world = is_run || !document.index.tables.is_empty();
    if !metadata.has_world {
        metadata.extras.kind = Some(SaveKind::Providers);
    } else if metadata.extras.kind == Some(SaveKind::Run) && !is_run {
        metadata.extras.kind = Some(SaveKind::World);
    }
}

/// Salvages one save, and lists what is lost. Each damaged part of a run gets a salvager of its own.
struct Salvager<'a> {
    limits: &'a Limits,
    /// If the save is a part of a run: how messages name it.
    part: Option<String>,
    /// The losses so far, in words for the user.
    lost: Vec<String>,
}

/// What is left of each section that is not whole, by its name.
type DamagedSections = AHashMap<String, Vec<u8>>;

impl Salvager<'_> {
    /// Adds to the list of losses.
    fn lose(&mut self, what: impl std::fmt::Display) {
        self.lost.push(match &self.part {
            Some(part) => format!("{what}, in {part}"),
            None => what.to_string(),
        });
    }

    /// Salvages one save, and none of those within it.
    fn salvage_save(&mut self, bytes: &[u8]) -> Result<(Document, DamagedSections), FormatError> {
        let layer = match self.part {
            Some(_) => Layer::Nested,
            None => Layer::Outermost,
        };
        let mut file = DamagedFile::read(bytes, self.limits, layer)?;
        let mut document = Document::empty(file.version, self.salvage_metadata(file.metadata));
        // If two sections have one name, the first counts.
        let mut names = AHashSet::new();
        file.sections
            .retain(|section| names.insert(section.name.clone()));
        self.salvage_index(&mut document, &file.sections);

        let mut damaged = DamagedSections::default();
        for section in file.sections {
            if section.is_whole {
                document.add_section(&section.name, section.bytes, section.is_packed);
            } else {
                damaged.insert(section.name, section.bytes);
            }
        }
        self.drop_damaged_columns(&mut document);
        self.list_other_losses(&damaged);
        Ok((document, damaged))
    }

    /// The `stored` metadata if it is whole and can be read, and otherwise that of a nameless world.
    fn salvage_metadata(&mut self, stored: Option<&[u8]>) -> Metadata {
        if let Some(metadata) =
            stored.and_then(|bytes| Metadata::from_bytes(bytes, self.limits).ok())
        {
            return metadata;
        }
        // All parts of a run have the same header, so nothing is lost with that of a part.
        if self.part.is_none() {
            self.lose("the header: the level's name, the playthrough, the times, the thumbnail and the details");
        }
        Metadata {
            has_world: true,
            ..Metadata::default()
        }
    }

    /// Gives the document the index and its notes, as far as they are whole. The notes are of no use without the index.
    fn salvage_index(&mut self, document: &mut Document, sections: &[FoundSection]) {
        let find = |name| sections.iter().find(|section| section.name == name);
        let listed = match self.part {
            Some(_) => ListedIds::OwnObjects,
            None => ListedIds::WholeWorld,
        };
        let index = find(index::SECTION)
            .filter(|section| section.is_whole)
            .and_then(|section| Archive::read_index(&section.bytes, self.limits, listed).ok());
        let Some(index) = index else {
            self.lose("the index, and with it every object, resource and provider that it lists");
            return;
        };
        document.index = index;
        // A file need not have notes, so only damaged ones are a loss.
        if let Some(section) = find(index::NOTES) {
            let read = || rkyv::from_bytes::<IndexNotes, rancor::Failure>(&aligned(&section.bytes));
            match section.is_whole.then(read) {
                Some(Ok(notes)) => document.notes = notes,
                _ => self.lose("the notes by which spawned objects follow patches"),
            }
        }
    }

    /// Keeps the columns whose values can all be read, and no section of any other.
    fn drop_damaged_columns(&mut self, document: &mut Document) {
        let mut needed = AHashSet::new();
        let mut is_kept = Vec::new();
        for column in &document.index.columns {
            let is_whole = is_readable(document, column);
            if is_whole {
                needed.insert(column.role.section(&column.name));
                needed.insert(column.role.in_place_section(&column.name));
            } else {
                self.lose(format_args!(
                    "the {} `{}`: {} value{}",
                    column.role.word(),
                    column.name,
                    column.rows,
                    if column.rows == 1 { "" } else { "s" }
                ));
            }
            is_kept.push(is_whole);
        }
        document.remove_columns(&is_kept);
        // This goes by the names, since the index that listed a column may be lost.
        for section in &mut document.sections {
            if index::is_column_section(&section.name) && !needed.contains(&section.name) {
                section.bytes = None;
            }
        }
    }

    /// Lists the damaged sections that no other step accounts for: the rkyv archives of columns, the game's own
    /// sections, and those that this version does not know.
    fn list_other_losses(&mut self, damaged: &DamagedSections) {
        // Both lists are sorted, since a hash map's order varies.
        let mut archives: Vec<String> = damaged
            .keys()
            .filter_map(|name| name.strip_prefix("rkyv/")?.split_once('/'))
            .map(|(_role, column)| lost_archives(column))
            .collect();
        archives.sort_unstable();
        for loss in archives {
            self.lose(loss);
        }

        let mut names: Vec<&String> = damaged
            .keys()
            .filter(|name| !index::is_library_section(name))
            .collect();
        names.sort_unstable();
        for name in names {
            self.lose(format_args!(
                "the section `{}`",
                name.strip_prefix(index::RAW_PREFIX).unwrap_or(name)
            ));
        }
    }

    /// If the save is a run: salvages each part that is not whole, and removes those of which nothing is left.
    fn salvage_run(
        &mut self,
        document: &mut Document,
        damaged: &DamagedSections,
    ) -> Result<(), FormatError> {
        let Some((manifest, notes)) = document.manifest_and_notes() else {
            // Only the manifest says whose objects each part holds.
            let is_of_run = |name: &str| name.starts_with(run::PREFIX) && name != run::BEFORE_FRAME;
            if found_names(document, damaged).any(is_of_run) {
                self.lose("the list of the run's levels and travellers, and with it all of them");
                document.remove_folder(run::PREFIX);
            }
            return Ok(());
        };
        let had_notes = found_names(document, damaged).any(|name| name == run::NOTES);
        if had_notes && document.run_notes().is_none() {
            self.lose(
                "the run's exact order, and any objects that a patch was moving between levels",
            );
        }
        let mut gone = Vec::new();
        for part in manifest.parts(&notes) {
            let whole = document.section(&part.section);
            if let Some(bytes) = whole
                && is_readable_part(bytes, self.limits)?
            {
                continue;
            }
            let title = title_of(part.holder);
            // A part is a save with checksums of its own, so some of its sections may still be whole.
            let salvaged = whole
                .or(damaged.get(&part.section).map(Vec::as_slice))
                .and_then(|bytes| self.salvage_part(bytes, &title));
            match salvaged {
                Some(salvaged) => document.set_section(&part.section, salvaged.to_bytes()?),
                None => {
                    self.lose(title);
                    gone.push(part.section);
                }
            }
        }
        document.remove_parts(&gone)
    }

    /// Salvages a damaged part of a run, and lists its losses. If none of its tables is left, it lists nothing and
    /// returns `None`.
    fn salvage_part(&mut self, bytes: &[u8], title: &str) -> Option<Document> {
        let mut inner = Salvager {
            limits: self.limits,
            part: Some(title.to_owned()),
            lost: Vec::new(),
        };
        let (document, _) = inner.salvage_save(bytes).ok()?;
        if document.index.tables.is_empty() {
            return None;
        }
        self.lost.append(&mut inner.lost);
        Some(document)
    }

    /// Drops all earlier frames if any of their sections is damaged or missing, since a replay is read only if it has
    /// them all.
    fn drop_damaged_replay(
        &mut self,
        document: &mut Document,
        damaged: &DamagedSections,
    ) -> Result<(), FormatError> {
        let is_of_replay = |name: &str| name.starts_with(replay::PREFIX);
        let has_damaged_section = damaged.keys().any(|name| is_of_replay(name));
        // A history in which no frame could be stored has only the section that says why.
        let has_frames = found_names(document, damaged)
            .any(|name| is_of_replay(name) && name != replay::HISTORY);
        if has_damaged_section || (has_frames && !has_readable_replay(document, self.limits)?) {
            document.forget_frames();
            self.lose(LOST_FRAMES);
        }
        Ok(())
    }
}

/// The names of the sections that are kept so far, and of the damaged ones.
fn found_names<'a>(
    document: &'a Document,
    damaged: &'a DamagedSections,
) -> impl Iterator<Item = &'a str> {
    let kept = document.sections.iter().filter(|it| it.bytes.is_some());
    kept.map(|section| section.name.as_str())
        .chain(damaged.keys().map(String::as_str))
}

/// Turns an error that shows damage into `None`. What is too large or too new is not damaged and must not be dropped,
/// so those errors stay.
fn unless_damaged<T>(read: Result<T, FormatError>) -> Result<Option<T>, FormatError> {
    let error = match read {
        Ok(value) => return Ok(Some(value)),
        Err(error) => error,
    };
    let cause = match &error {
        FormatError::InFrame { cause, .. } => cause,
        other => other,
    };
    match cause {
        FormatError::TooLarge { .. } | FormatError::UnknownVersion { .. } => Err(error),
        _ => Ok(None),
    }
}

/// Whether `bytes` open as a part of a run, and all its values can be read.
fn is_readable_part(bytes: &[u8], limits: &Limits) -> Result<bool, FormatError> {
    let Some(archive) = unless_damaged(Archive::open_part(bytes, limits))? else {
        return Ok(false);
    };
    let part = Document::of(&archive);
    let mut columns = part.index.columns.iter();
    Ok(columns.all(|column| is_readable(&part, column)))
}

/// Whether the document has all frames of its replay, with patches that can be applied.
fn has_readable_replay(document: &Document, limits: &Limits) -> Result<bool, FormatError> {
    let archive = Archive::open(document.to_bytes()?, limits)?;
    Ok(unless_damaged(replay::Reader::open(&archive))?.is_some())
}

/// Whether a column has its section, and that holds exactly its rows, with a target for each reference.
fn is_readable(document: &Document, column: &Column) -> bool {
    let Some(bytes) = document.section(&column.role.section(&column.name)) else {
        return false;
    };
    let targets = document.index.ids.len() + document.index.outsiders.len();
    // The rows are only skipped, so any handle will do.
    let mut decoder = Decoder::new(&column.encoding, bytes, |number| {
        ((number as usize) < targets).then_some(0)
    });
    (0..column.rows).all(|_| decoder.skip().is_ok()) && decoder.finish().is_ok()
}

/// How the list of losses names a part of a run.
fn title_of(holder: Holder<'_>) -> String {
    match holder {
        Holder::Level(name) => format!("the level `{name}`"),
        Holder::Transfer(name) => format!("the objects on their way to the level `{name}`"),
        Holder::Traveller(traveller) => format!("the traveller {}", traveller.path),
    }
}
