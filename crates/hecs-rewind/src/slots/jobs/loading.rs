//! Loads a slot, or the one that the player would continue from.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::{RunningJob, SlotResult};
use crate::slots::{AUTOSAVE, Loaded, QUICK, SlotError, Status, Storage, names};
use crate::{Archive, Header, SaveKind};

/// Whether an error is a reason to fall back on the slot's previous save. Damage and a failed read are. A save that is
/// only too new, too large or in use is not.
fn calls_for_previous(error: &SlotError) -> bool {
    error.is_damage() || matches!(error, SlotError::Storage(_)) && !is_busy(error)
}

/// Whether another program holds the file.
fn is_busy(error: &SlotError) -> bool {
    matches!(error, SlotError::Storage(error) if error.kind() == io::ErrorKind::ResourceBusy)
}

/// Which of a slot's two saves is meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    Newest,
    Previous,
}

impl Version {
    /// The key of this save, given that of the slot.
    fn key(self, slot_key: &str) -> String {
        match self {
            Self::Newest => slot_key.to_owned(),
            Self::Previous => names::previous(slot_key),
        }
    }
}

/// A file that Continue may load. The greatest is tried first, so the order of the fields matters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    sequence: u64,
    /// Among equally new files the shortest key wins, since a sync client adds to the name of its copy.
    key_len: Reverse<usize>,
    slot_key: Reverse<String>,
    version: Version,
}

/// The slots whose newest save could not be loaded, and why.
type PassedOver = Vec<(String, SlotError)>;

impl<S: Storage> RunningJob<'_, S> {
    /// Opens a slot's newest save, or if that is damaged or unreadable its previous one.
    pub(super) async fn load(&self, slot: &str) -> SlotResult<Status> {
        let key = self.existing_key(slot).await?;
        self.report(Status::Progress(0.1));
        let (archive, passed_over) = match self.open(&key).await {
            Ok(archive) => (archive, Vec::new()),
            Err(error) if calls_for_previous(&error) => {
                match self.open(&names::previous(&key)).await {
                    Ok(archive) => (archive, vec![(slot.to_owned(), error)]),
                    // The player needs to know what is wrong with the newest save, and not that no other was there.
                    Err(_) => return Err(error),
                }
            }
            Err(error) => return Err(error),
        };
        Ok(Status::Loaded(Box::new(Loaded {
            archive,
            is_previous: !passed_over.is_empty(),
            passed_over,
        })))
    }

    /// Continue: opens the newest save that is whole, holds a world and is of this playthrough.
    pub(super) async fn load_newest(&self) -> SlotResult<Status> {
        let keys = self.slot_keys().await?;
        let mut passed_over = PassedOver::new();
        let mut candidates = self.candidates(&keys, &mut passed_over).await?;
        self.report(Status::Progress(0.1));

        while let Some(candidate) = candidates.pop() {
            let Reverse(key) = candidate.slot_key;
            match self.open_to_continue(&candidate.version.key(&key)).await {
                Ok(Some(archive)) => {
                    self.set_slot(Some(self.describe(&key, &keys).await.name));
                    return Ok(Status::Loaded(Box::new(Loaded {
                        archive,
                        is_previous: candidate.version == Version::Previous,
                        passed_over,
                    })));
                }
                // Damage past the start of a file shows only now.
                Err(error) if candidate.version == Version::Newest => {
                    candidates.extend(self.pass_over(&key, &keys, error, &mut passed_over).await?)
                }
                // It is not a save to continue from, or it is a previous one, whose slot is noted already.
                Ok(None) | Err(_) => {}
            }
        }

        // Nothing loads. If a save was passed over, its error says more than that there are none.
        let (slot, error) = passed_over.into_iter().next().ok_or(SlotError::NoSaves)?;
        self.set_slot(Some(slot));
        Err(error)
    }

    /// For each slot that may be of this playthrough: its newest save, or if even its start is bad, the previous one.
    async fn candidates(
        &self,
        keys: &[String],
        passed_over: &mut PassedOver,
    ) -> SlotResult<BinaryHeap<Candidate>> {
        let mut candidates = BinaryHeap::new();
        for key in keys {
            if self.is_of_another_playthrough(key) {
                continue;
            }
            match self.candidate(key, Version::Newest).await {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => {
                    candidates.extend(self.pass_over(key, keys, error, passed_over).await?)
                }
            }
        }
        Ok(candidates)
    }

    /// Reads just enough of one of a slot's saves to rank it.
    async fn candidate(&self, slot_key: &str, version: Version) -> SlotResult<Candidate> {
        Ok(Candidate {
            sequence: self.sequence(&version.key(slot_key)).await?,
            key_len: Reverse(slot_key.len()),
            slot_key: Reverse(slot_key.to_owned()),
            version,
        })
    }

    /// Notes why a slot's newest save cannot be loaded, and gives its previous one, which competes under its own date.
    async fn pass_over(
        &self,
        key: &str,
        keys: &[String],
        error: SlotError,
        passed_over: &mut PassedOver,
    ) -> SlotResult<Option<Candidate>> {
        // A file that is in use may well be the newest. Going on from an older one would lose the player's progress.
        if is_busy(&error) {
            self.set_slot(names::listed(key, keys));
            return Err(error);
        }
        let previous = if calls_for_previous(&error) {
            self.candidate(key, Version::Previous).await.ok()
        } else {
            None
        };
        passed_over.push((self.describe(key, keys).await.name, error));
        Ok(previous)
    }

    /// Opens a save, unless its header shows that Continue must skip it.
    async fn open_to_continue(&self, key: &str) -> SlotResult<Option<Archive<'static>>> {
        if !self.can_continue_from(&self.header(key).await?) {
            return Ok(None);
        }
        self.open(key).await.map(Some)
    }

    /// Whether the key is that of another playthrough's quick save or autosave. It goes by the name alone, which works
    /// even if the header is damaged.
    fn is_of_another_playthrough(&self, key: &str) -> bool {
        let name = names::name(key)
            .filter(|_| names::is_ours(key) && !self.playthrough.is_empty())
            .unwrap_or_default();
        let slot = name.split_once(" (").map_or(&*name, |(slot, _)| slot);
        let is_automatic = slot == QUICK
            || slot
                .strip_prefix(AUTOSAVE)
                .is_some_and(|number| number.parse::<u8>().is_ok());
        is_automatic && name != names::in_playthrough(&self.playthrough, slot)
    }

    fn can_continue_from(&self, header: &Header) -> bool {
        header.has_world()
            && header.kind() != Some(SaveKind::Clip)
            && (self.playthrough.is_empty() || header.playthrough() == self.playthrough)
    }
}
