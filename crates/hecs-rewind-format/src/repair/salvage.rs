//! Makes a whole save of what is left of a damaged one. Only bytes that match their checksum go into it.

use ahash::{AHashMap, AHashSet};
use rkyv::rancor;

use super::Document;
use crate::container::{Remains, Survivor};
use crate::index::{self, Role};
use crate::metadata::aligned;
use crate::run::{self, Holder};
use crate::values::Decoder;
use crate::{Archive, FormatError, Limits, Metadata, SaveKind, replay};

/// The new file. Its header lists what was lost, which may be nothing.
///
/// # Errors
/// If nothing can be saved, or the file has a newer version or is past a limit.
pub fn salvage(bytes: &[u8], limits: &Limits) -> Result<Vec<u8>, FormatError> {
    let mut salvage = Salvage {
        limits,
        part: None,
        lost: Vec::new(),
    };
    let (mut document, damaged) = salvage.save(bytes)?;
    salvage.run(&mut document, &damaged)?;
    salvage.replay(&mut document, &damaged);
    if document.index.tables.is_empty() && document.sections.iter().all(|it| it.bytes.is_none()) {
        return Err(FormatError::invalid(
            "nothing in it can be salvaged, as its index is damaged",
        ));
    }
    let (is_run, extras) = (
        document.section(run::SECTION).is_some(),
        &mut document.metadata.extras,
    );
    extras
        .salvaged
        .get_or_insert_default()
        .append(&mut salvage.lost);
    document.metadata.has_world = is_run || !document.index.tables.is_empty();
    extras.kind = match extras.kind {
        _ if !document.metadata.has_world => Some(SaveKind::Providers),
        Some(SaveKind::Run) if !is_run => Some(SaveKind::World),
        kind => kind,
    };
    document.is_guarded = true;
    let bytes = document.to_bytes()?;
    Archive::open(&bytes[..], limits)?;
    Ok(bytes)
}

struct Salvage<'a> {
    limits: &'a Limits,
    /// Within a run: the level or traveller at hand.
    part: Option<String>,
    lost: Vec<String>,
}

/// By name: what is there of the sections that are not whole.
type Damaged = AHashMap<String, Vec<u8>>;

impl Salvage<'_> {
    fn lose(&mut self, what: impl std::fmt::Display) {
        self.lost.push(match &self.part {
            Some(part) => format!("{what}, in {part}"),
            None => what.to_string(),
        });
    }

    /// Salvages one save, and none of those within it.
    fn save(&mut self, bytes: &[u8]) -> Result<(Document, Damaged), FormatError> {
        let Remains {
            version,
            metadata,
            mut sections,
        } = Remains::find(bytes, self.limits, self.part.is_some())?;
        let metadata = metadata.and_then(|bytes| Metadata::from_bytes(bytes, self.limits).ok());
        // A part's header says nothing that is not so of every part.
        if metadata.is_none() && self.part.is_none() {
            self.lose("the header: the level's name, the playthrough, the times, the thumbnail and the details");
        }
        let metadata = metadata.unwrap_or_else(|| Metadata {
            has_world: true,
            ..Metadata::default()
        });
        let mut names = AHashSet::new();
        sections.retain(|it| names.insert(it.name.clone()));

        let mut document = self
            .with_index(version, &sections)
            .unwrap_or_else(|| Document::empty(version, Metadata::default()));
        document.metadata = metadata;
        let mut damaged = Damaged::default();
        for Survivor {
            name,
            bytes,
            is_whole,
            is_packed,
        } in sections
        {
            match is_whole {
                true => document.add_section(&name, bytes, is_packed),
                false => _ = damaged.insert(name, bytes),
            }
        }
        self.columns(&mut document);
        self.own_sections(&damaged);
        Ok((document, damaged))
    }

    /// A document with the index and its notes, and no sections.
    fn with_index(&mut self, version: u32, sections: &[Survivor]) -> Option<Document> {
        let find = |name| sections.iter().find(|it| it.name == name);
        let index = find(index::SECTION).filter(|it| it.is_whole);
        let index = index
            .and_then(|it| Archive::check_index(&it.bytes, self.limits, self.part.is_some()).ok());
        let Some(index) = index else {
            self.lose("the index, and with it every object, resource and provider that it lists");
            return None;
        };
        let notes = find(index::NOTES).map(|it| {
            it.is_whole
                .then(|| rkyv::from_bytes::<_, rancor::Failure>(&aligned(&it.bytes)).ok())
                .flatten()
        });
        if let Some(None) = notes {
            self.lose("the notes by which spawned objects follow patches");
        }
        Some(Document {
            index,
            notes: notes.flatten().unwrap_or_default(),
            ..Document::empty(version, Metadata::default())
        })
    }

    /// Keeps the columns whose values can all be read, and no section of any other.
    fn columns(&mut self, document: &mut Document) {
        let mut needed = AHashSet::new();
        let targets = document.index.ids.len() + document.index.outsiders.len();
        let is_kept = document.index.columns.iter().map(|column| {
            let section = column.role.section(&column.name);
            let is_kept = document.section(&section).is_some_and(|bytes| {
                let mut decoder = Decoder::new(&column.encoding, bytes, |it| {
                    ((it as usize) < targets).then_some(0)
                });
                (0..column.rows)
                    .try_for_each(|_| decoder.skip())
                    .and_then(|()| decoder.finish())
                    .is_ok()
            });
            match is_kept {
                true => needed.extend([section, column.role.in_place_section(&column.name)]),
                false => self.lose(format_args!(
                    "the {} `{}`: {} value{}",
                    column.role.word(),
                    column.name,
                    column.rows,
                    if column.rows == 1 { "" } else { "s" }
                )),
            }
            is_kept
        });
        let is_kept: Vec<bool> = is_kept.collect();
        document.remove_columns(&is_kept);
        let is_of_column = |name: &str| {
            let folder = name.split('/').next();
            folder == Some("rkyv") || Role::ALL.iter().any(|role| folder == Some(role.word()))
        };
        for section in document
            .sections
            .iter_mut()
            .filter(|it| is_of_column(&it.name) && !needed.contains(&it.name))
        {
            section.bytes = None;
        }
    }

    /// The game's own sections, and those that this version does not know.
    fn own_sections(&mut self, damaged: &Damaged) {
        let is_listed_elsewhere = |name: &str| {
            let folder = name.split('/').next().unwrap_or(name);
            ["world", "rkyv", "campaign", "replay"].contains(&folder)
                || Role::ALL.iter().any(|role| folder == role.word())
        };
        let mut names: Vec<&String> = damaged
            .keys()
            .filter(|name| !is_listed_elsewhere(name))
            .collect();
        names.sort_unstable();
        let archives = damaged
            .keys()
            .filter_map(|name| name.strip_prefix("rkyv/")?.split_once('/'));
        let mut archives: Vec<String> =
            archives.map(|(_, name)| super::archives_of(name)).collect();
        archives.sort_unstable();
        archives.into_iter().for_each(|it| self.lose(it));
        for name in names {
            self.lose(format_args!(
                "the section `{}`",
                name.strip_prefix(index::RAW_PREFIX).unwrap_or(name)
            ));
        }
    }

    fn run(&mut self, document: &mut Document, damaged: &Damaged) -> Result<(), FormatError> {
        let Some((manifest, notes)) = document.lists() else {
            if damaged.contains_key(run::SECTION) || document.section(run::SECTION).is_some() {
                self.lose("the list of the run's levels and travellers, and with it all of them");
                document.remove_folder(run::PREFIX);
            }
            return Ok(());
        };
        if damaged.contains_key(run::NOTES) {
            self.lose(
                "the run's exact order, and any objects that a patch was moving between levels",
            );
        }
        let mut gone = Vec::new();
        for part in manifest
            .parts(&notes)
            .filter(|part| document.section(&part.section).is_none())
            .collect::<Vec<_>>()
        {
            let title = match part.holder {
                Holder::Level(name) => format!("the level `{name}`"),
                Holder::Transfer(name) => format!("the objects on their way to the level `{name}`"),
                Holder::Traveller(traveller) => format!("the traveller {}", traveller.path),
            };
            let mut inner = Salvage {
                limits: self.limits,
                part: Some(title.clone()),
                lost: Vec::new(),
            };
            let remains = damaged
                .get(&part.section)
                .and_then(|bytes| inner.save(bytes).ok());
            match remains.filter(|(part, _)| !part.index.tables.is_empty()) {
                Some((remains, _)) => {
                    document.set_section(&part.section, remains.to_bytes()?);
                    self.lost.append(&mut inner.lost);
                }
                None => {
                    self.lose(title);
                    gone.push(part.section);
                }
            }
        }
        document.remove_parts(&gone)
    }

    /// Each frame is built on those before it.
    fn replay(&mut self, document: &mut Document, damaged: &Damaged) {
        if damaged.keys().any(|name| name.starts_with(replay::PREFIX)) {
            document.forget_frames();
            self.lose(super::FRAMES);
        }
    }
}
