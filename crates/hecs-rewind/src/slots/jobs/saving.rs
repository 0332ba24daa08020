//! Writes, copies and deletes slots, and keeps each one's previous save.

use std::time::{Duration, SystemTime};

use super::listing::in_file;
use super::{Done, RunningJob};
use crate::slots::{AUTOSAVE, SlotError, Status, Storage, names};
use crate::{Archive, Save};

/// The time since 1970.
fn now() -> Duration {
    #[cfg(target_arch = "wasm32")]
    return Duration::from_millis(js_sys::Date::now() as u64);
    #[cfg(not(target_arch = "wasm32"))]
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl<S: Storage> RunningJob<'_, S> {
    /// The choice rests on what is stored and on nothing else, so a failed autosave does not move the rotation.
    pub(super) async fn autosave(&self, count: u8, save: Save) -> Done<Status> {
        let (keys, mut by_age) = (self.slot_keys().await?, Vec::new());
        for number in 1..=count {
            let name = names::within(&self.playthrough, &format!("{AUTOSAVE}{number}"));
            // An empty slot is used first, then a damaged one, and last one that cannot be read just now.
            let age = match Self::find(&name, &keys) {
                Some(key) => Some(match self.header(&key).await {
                    Ok(header) => header.sequence,
                    Err(error) if error.is_damage() => 0,
                    Err(_) => u64::MAX,
                }),
                None => None,
            };
            by_age.push((age, number, name));
        }
        let (.., oldest) = by_age.into_iter().min().expect("there is at least one");
        self.save(oldest, save).await
    }

    pub(super) async fn save(&self, slot: String, mut save: Save) -> Done<Status> {
        *self.slot.borrow_mut() = Some(slot.clone());
        let (keys, now) = (self.slot_keys().await?, now());
        let mut sequence = now.as_millis() as u64;
        for key in &keys {
            sequence = self
                .sequence(key)
                .await
                .map_or(sequence, |other| sequence.max(other.saturating_add(1)));
        }
        let header = &mut save.header;
        (header.saved_at, header.sequence, header.slot) =
            (SystemTime::UNIX_EPOCH + now, sequence, slot.clone());
        header.extras.playthrough.clone_from(&self.playthrough);
        // In the game's pool, a long job would keep a frame's short ones waiting.
        let bytes = save.encode(&self.limits, hecs_rewind_delta::Threads::ONE, &|done| {
            self.report(Status::Progress(0.6 * done))
        });
        drop(save);
        let bytes = bytes.map_err(in_file(&names::key(&slot)))?;
        self.report(Status::Progress(0.7));
        self.replace(&slot, &bytes).await.map(|()| Status::Saved)
    }

    async fn replace(&self, slot: &str, bytes: &[u8]) -> Done<()> {
        let keys = self.slot_keys().await?;
        let Some(key) = Self::find(slot, &keys) else {
            return self.create(&names::key(slot), bytes, &keys).await;
        };
        let old = self.worth_keeping(&key).await;
        // The new save goes first, so that a failure changes nothing at all. If the old one then cannot be kept, the
        // one before it still is.
        self.storage.write(&key, bytes).await?;
        if let Some(old) = old {
            _ = self.storage.write(&names::previous(&key), &old).await;
        }
        Ok(())
    }

    async fn create(&self, key: &str, bytes: &[u8], slots: &[String]) -> Done<()> {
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

    /// A damaged or unreadable save must not push out the whole one before it. One from a newer game is kept.
    async fn worth_keeping(&self, key: &str) -> Option<Vec<u8>> {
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
        (!is_damaged && bytes.len() as u64 == len).then_some(bytes)
    }

    pub(super) async fn copy(&self, from: &str, to: &str) -> Done<Status> {
        let archive = self.open(&self.existing(from).await?).await?;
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

    pub(super) async fn delete(&self, slot: &str) -> Done<Status> {
        self.remove(&self.existing(slot).await?)
            .await
            .map(|()| Status::Deleted)
    }

    /// The previous save goes first. Left alone, it would come back as the fallback of a new slot of this name.
    async fn remove(&self, key: &str) -> Done<()> {
        self.storage.remove(&names::previous(key)).await?;
        Ok(self.storage.remove(key).await?)
    }

    pub(super) async fn delete_all(&self) -> Done<Status> {
        let keys = self.slot_keys().await?;
        for key in self
            .storage
            .keys()
            .await?
            .iter()
            .filter(|key| names::is_our_previous(key))
        {
            self.storage.remove(key).await?;
        }
        for key in &keys {
            // Under a name that is not ours, only a whole save that the player has renamed is known to be a slot's own.
            let slot = self.slot(key, &keys).await;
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
