//! Writes, copies and deletes slots, and keeps each one's previous save.

use std::time::{Duration, SystemTime};

use super::listing::in_file;
use super::{RunningJob, SlotResult};
use crate::slots::{AUTOSAVE, SlotError, Status, Storage, names};
use crate::{Archive, Save};

/// The time since 1970.
fn now() -> Duration {
    // `SystemTime` has no clock in a browser, and would panic.
    #[cfg(target_arch = "wasm32")]
    return Duration::from_millis(js_sys::Date::now() as u64);
    #[cfg(not(target_arch = "wasm32"))]
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl<S: Storage> RunningJob<'_, S> {
    /// Saves to the next slot of the rotation. The choice rests on what is stored and on nothing else, so a failed
    /// autosave does not move the rotation.
    pub(super) async fn autosave(&self, count: u8, save: Save) -> SlotResult<Status> {
        let keys = self.slot_keys().await?;
        let mut slots = Vec::new();
        for number in 1..=count {
            let name = names::in_playthrough(&self.playthrough, &format!("{AUTOSAVE}{number}"));
            // The least is used: an empty slot first, then a damaged one, then the oldest, and last one that cannot be
            // read just now.
            let sequence = match Self::find_key(&name, &keys) {
                Some(key) => Some(match self.header(&key).await {
                    Ok(header) => header.sequence,
                    Err(error) if error.is_damage() => 0,
                    Err(_) => u64::MAX,
                }),
                None => None,
            };
            slots.push((sequence, number, name));
        }
        let (.., oldest) = slots.into_iter().min().expect("there is at least one");
        self.save(oldest, save).await
    }

    /// Fills in the save's header, encodes it and writes it.
    pub(super) async fn save(&self, slot: String, mut save: Save) -> SlotResult<Status> {
        self.set_slot(Some(slot.clone()));
        let keys = self.slot_keys().await?;
        let now = now();
        let header = &mut save.header;
        header.sequence = self.next_sequence(&keys, now).await;
        header.saved_at = SystemTime::UNIX_EPOCH + now;
        header.slot = slot.clone();
        header.extras.playthrough.clone_from(&self.playthrough);
        // It is encoded on this thread alone. In the game's pool, a long job would keep a frame's short ones waiting.
        let bytes = save.encode(&self.limits, hecs_rewind_delta::Threads::ONE, &|done| {
            self.report(Status::Progress(0.6 * done))
        });
        // Free the copy of the world before the old save is read into memory.
        drop(save);
        let bytes = bytes.map_err(in_file(&names::key(&slot)))?;
        self.report(Status::Progress(0.7));
        self.replace(&slot, &bytes).await.map(|()| Status::Saved)
    }

    /// The sequence number for a new save: the time in milliseconds, but above that of every slot. So saves stay in
    /// order if the clock is set back.
    async fn next_sequence(&self, keys: &[String], now: Duration) -> u64 {
        let mut sequence = now.as_millis() as u64;
        for key in keys {
            if let Ok(other) = self.sequence(key).await {
                sequence = sequence.max(other.saturating_add(1));
            }
        }
        sequence
    }

    /// Writes a slot, and keeps what it held as its previous save.
    async fn replace(&self, slot: &str, bytes: &[u8]) -> SlotResult<()> {
        let keys = self.slot_keys().await?;
        let Some(key) = Self::find_key(slot, &keys) else {
            return self.create(&names::key(slot), bytes, &keys).await;
        };
        let old = self.read_if_worth_keeping(&key).await;
        // The new save goes first, so that a failure changes nothing at all. If the old one then cannot be kept, the
        // one before it still is.
        self.storage.write(&key, bytes).await?;
        if let Some(old) = old {
            _ = self.storage.write(&names::previous(&key), &old).await;
        }
        Ok(())
    }

    /// Writes a slot that does not exist yet. `slots` are the keys of those that do.
    async fn create(&self, key: &str, bytes: &[u8], slots: &[String]) -> SlotResult<()> {
        let keys = self.storage.keys().await?;
        // Where case is ignored, a slot that was renamed by hand can be this very file. It gets a key of ours first.
        for renamed in slots.iter().filter(|other| other.eq_ignore_ascii_case(key)) {
            let ours = names::key(&names::listed(renamed, slots).expect("it is a slot"));
            for (from, to) in [
                (names::previous(renamed), names::previous(&ours)),
                (renamed.clone(), ours),
            ] {
                if keys.contains(&from) {
                    let (content, len) = self.storage.read(&from, self.limits.file_bytes).await?;
                    self.limits.check(len, 0, 0).map_err(in_file(&from))?;
                    self.storage.write(&to, &content).await?;
                    self.storage.remove(&from).await?;
                }
            }
        }
        // What is left of a slot that was removed by hand must not become the fallback of another game.
        if keys.contains(&names::previous(key)) {
            self.storage.remove(&names::previous(key)).await?;
        }
        Ok(self.storage.write(key, bytes).await?)
    }

    /// The bytes under a key, if they should become the slot's previous save.
    ///
    /// A damaged or unreadable save must not push out the whole one before it. One from a newer game is kept.
    async fn read_if_worth_keeping(&self, key: &str) -> Option<Vec<u8>> {
        // The start shows a file that is no save, without reading it whole.
        if self
            .sequence(key)
            .await
            .is_err_and(|error| error.is_damage())
        {
            return None;
        }
        let (bytes, len) = self.storage.read(key, self.limits.file_bytes).await.ok()?;
        let is_damaged = Archive::open_with_limits(&bytes, &self.limits)
            .is_err_and(|error| SlotError::from(error).is_damage());
        // A file that is past the limit was read only in part.
        let is_complete = bytes.len() as u64 == len;
        (!is_damaged && is_complete).then_some(bytes)
    }

    /// Checks a slot's save, and writes it to another under a header that names that one.
    pub(super) async fn copy(&self, from: &str, to: &str) -> SlotResult<Status> {
        let archive = self.open(&self.existing_key(from).await?).await?;
        self.report(Status::Progress(0.5));
        let mut header = archive.header();
        to.clone_into(&mut header.slot);
        // The original stays the newest, so that continuing a game does not lead to its backup.
        header.sequence = header.sequence.saturating_sub(1);
        if from != to {
            let bytes = archive.0.container().with_metadata(&header.to_bytes()?);
            self.limits
                .check(bytes.len() as u64, 0, 0)
                .map_err(in_file(&names::key(to)))?;
            self.replace(to, &bytes).await?;
        }
        Ok(Status::Copied)
    }

    pub(super) async fn delete(&self, slot: &str) -> SlotResult<Status> {
        self.remove(&self.existing_key(slot).await?)
            .await
            .map(|()| Status::Deleted)
    }

    /// Removes both saves of a slot.
    async fn remove(&self, key: &str) -> SlotResult<()> {
        // The previous save goes first. Left alone, it would come back as the fallback of a new slot of this name.
        self.storage.remove(&names::previous(key)).await?;
        Ok(self.storage.remove(key).await?)
    }

    pub(super) async fn delete_all(&self) -> SlotResult<Status> {
        let keys = self.slot_keys().await?;
        // This also finds a previous save whose slot was removed by hand.
        for key in self.storage.keys().await? {
            if names::is_our_previous(&key) {
                self.storage.remove(&key).await?;
            }
        }
        for key in &keys {
            // Under a name that is not ours, only a whole save that the player has renamed is known to be a slot's own.
            let slot = self.describe(key, &keys).await;
            let is_renamed = slot.header.is_ok()
                && slot.copy_of.is_none()
                && !key.to_lowercase().contains("conflict");
            if names::is_ours(key) || is_renamed {
                self.remove(key).await?;
            }
        }
        Ok(Status::Deleted)
    }
}
