//! Loads a slot, or the one that the player would continue from.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::{Done, RunningJob};
use crate::slots::{AUTOSAVE, Loaded, QUICK, SlotError, Status, Storage, names};
use crate::{Archive, Header, SaveKind};

/// A save that is only too new or too large is no reason to go back to an older one. Nor is one that is in use.
fn calls_for_previous(error: &SlotError) -> bool {
    error.is_damage() || matches!(error, SlotError::Storage(_)) && !is_busy(error)
}

fn is_busy(error: &SlotError) -> bool {
    matches!(error, SlotError::Storage(error) if error.kind() == io::ErrorKind::ResourceBusy)
}

/// A file that Continue may load. The newest is the greatest, and among equals the one that no sync client has renamed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    sequence: u64,
    rank: Reverse<(usize, String)>,
    /// Whether it is the previous save under that key.
    is_previous: bool,
}

impl<S: Storage> RunningJob<'_, S> {
    pub(super) async fn load(&self, slot: &str) -> Done<Status> {
        let key = self.existing(slot).await?;
        self.report(Status::Progress(0.1));
        let (archive, passed_over) = match self.open(&key).await {
            Ok(archive) => (archive, Vec::new()),
            Err(error) if calls_for_previous(&error) => {
                match self.open(&names::previous(&key)).await {
                    Ok(archive) => (archive, vec![(slot.to_owned(), error)]),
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

    pub(super) async fn load_newest(&self) -> Done<Status> {
        let keys = self.slot_keys().await?;
        let (mut candidates, mut passed_over) = (BinaryHeap::new(), Vec::new());
        for key in keys
            .iter()
            .filter(|key| !self.is_of_another_playthrough(key))
        {
            match self.candidate(key, false).await {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => {
                    candidates.extend(self.pass_over(key, &keys, error, &mut passed_over).await?)
                }
            }
        }
        self.report(Status::Progress(0.1));
        while let Some(Candidate {
            rank: Reverse((_, key)),
            is_previous,
            ..
        }) = candidates.pop()
        {
            match self
                .open_to_continue(&if is_previous {
                    names::previous(&key)
                } else {
                    key.clone()
                })
                .await
            {
                Ok(Some(archive)) => {
                    let name = self.slot(&key, &keys).await.name;
                    *self.slot.borrow_mut() = Some(name);
                    return Ok(Status::Loaded(Box::new(Loaded {
                        archive,
                        is_previous,
                        passed_over,
                    })));
                }
                Err(error) if !is_previous => {
                    candidates.extend(self.pass_over(&key, &keys, error, &mut passed_over).await?)
                }
                Ok(None) | Err(_) => {}
            }
        }
        let (slot, error) = passed_over.into_iter().next().ok_or(SlotError::NoSaves)?;
        *self.slot.borrow_mut() = Some(slot);
        Err(error)
    }

    async fn candidate(&self, key: &str, is_previous: bool) -> Done<Candidate> {
        let sequence = self
            .sequence(&if is_previous {
                names::previous(key)
            } else {
                key.to_owned()
            })
            .await?;
        Ok(Candidate {
            sequence,
            rank: Reverse((key.len(), key.to_owned())),
            is_previous,
        })
    }

    /// Notes why a slot's newest save cannot be loaded, and gives its previous one, which competes under its own date.
    ///
    /// A file that is in use may well be the newest. Going on from an older one would lose the player's progress.
    async fn pass_over(
        &self,
        key: &str,
        keys: &[String],
        error: SlotError,
        passed_over: &mut Vec<(String, SlotError)>,
    ) -> Done<Option<Candidate>> {
        if is_busy(&error) {
            *self.slot.borrow_mut() = names::listed(key, keys);
            return Err(error);
        }
        let previous = if calls_for_previous(&error) {
            self.candidate(key, true).await.ok()
        } else {
            None
        };
        passed_over.push((self.slot(key, keys).await.name, error));
        Ok(previous)
    }

    async fn open_to_continue(&self, key: &str) -> Done<Option<Archive<'static>>> {
        match self.can_continue_from(&self.header(key).await?) {
            true => self.open(key).await.map(Some),
            false => Ok(None),
        }
    }

    /// Whether its name alone shows that, as it must if its header is damaged.
    fn is_of_another_playthrough(&self, key: &str) -> bool {
        let name = names::name(key)
            .filter(|_| names::is_ours(key) && !self.playthrough.is_empty())
            .unwrap_or_default();
        let slot = name.split_once(" (").map_or(&*name, |(slot, _)| slot);
        let is_automatic = slot == QUICK
            || slot
                .strip_prefix(AUTOSAVE)
                .is_some_and(|it| it.parse::<u8>().is_ok());
        is_automatic && name != names::within(&self.playthrough, slot)
    }

    fn can_continue_from(&self, header: &Header) -> bool {
        header.has_world()
            && header.kind() != Some(SaveKind::Clip)
            && (self.playthrough.is_empty() || header.playthrough() == self.playthrough)
    }
}
