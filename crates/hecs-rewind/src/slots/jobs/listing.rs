//! Tells the slots from whatever else is in a storage, and reads no more of each than is asked for.

use std::cmp::Reverse;
use std::io;

use hecs_rewind_format::{Metadata, container};

use super::{Done, RunningJob};
use crate::slots::{Slot, SlotError, Storage, names};
use crate::{Archive, Error, FormatError, Header};

/// Says which file an error in the format is about.
pub(super) fn in_file<E: Into<SlotError>>(key: &str) -> impl Fn(E) -> SlotError {
    move |error| match error.into() {
        SlotError::Save(Error::Format(error)) => error.in_file(key).into(),
        other => other,
    }
}

impl<S: Storage> RunningJob<'_, S> {
    /// The keys that hold slots. A file under a name that we would not give is one only if it starts as a save does.
    pub(super) async fn slot_keys(&self) -> Done<Vec<String>> {
        let mut slots = Vec::new();
        for key in self.storage.keys().await? {
            if names::is_ours(&key) || names::name(&key).is_some() && self.may_be_a_save(&key).await
            {
                slots.push(key);
            }
        }
        Ok(slots)
    }

    async fn may_be_a_save(&self, key: &str) -> bool {
        let start = self.storage.read(key, container::SEQUENCE_BYTES).await;
        start.map_or(true, |(start, _)| container::has_signature(&start))
    }

    /// The key of a slot that exists. A file that was renamed by hand has another key than we would give it.
    pub(super) fn find(slot: &str, keys: &[String]) -> Option<String> {
        let ours = names::key(slot);
        let renamed = || {
            keys.iter()
                .find(|key| names::listed(key, keys).as_deref() == Some(slot))
                .cloned()
        };
        if keys.contains(&ours) {
            Some(ours)
        } else {
            renamed()
        }
    }

    pub(super) async fn existing(&self, slot: &str) -> Done<String> {
        Self::find(slot, &self.slot_keys().await?)
            .ok_or_else(|| SlotError::NoSuchSlot(slot.to_owned()))
    }

    /// It leaves the thumbnail unread, except in format version 1.
    pub(super) async fn sequence(&self, key: &str) -> Done<u64> {
        let (start, len) = self.storage.read(key, container::SEQUENCE_BYTES).await?;
        match container::read_sequence(&start, len, &self.limits).map_err(in_file(key))? {
            Some(sequence) => Ok(sequence),
            None => Ok(self.header(key).await?.sequence),
        }
    }

    pub(super) async fn header(&self, key: &str) -> Done<Header> {
        let mut wanted = 512;
        // Another process can replace the file between two reads, so each read is judged by itself.
        loop {
            let (start, len) = self.storage.read(key, wanted).await?;
            match container::read_metadata(&start, len, &self.limits).map_err(in_file(key))? {
                Ok(metadata) => {
                    let metadata = Metadata::from_bytes(metadata, &self.limits)
                        .map_err(in_file::<FormatError>(key))?;
                    return Ok(Header::from_stored(metadata, container::version_of(&start)));
                }
                Err(needed) if needed > wanted => wanted = needed,
                Err(_) => {
                    return Err(io::Error::new(
                        io::ErrorKind::UnexpectedEof,
                        format!("{key:?} ends early"),
                    )
                    .into());
                }
            }
        }
    }

    /// The start is read first, so that a file which is too large or no save at all is never read whole.
    pub(super) async fn open(&self, key: &str) -> Done<Archive<'static>> {
        self.sequence(key).await?;
        let (bytes, _) = self.storage.read(key, self.limits.file_bytes).await?;
        Archive::open_with_limits(bytes, &self.limits).map_err(in_file(key))
    }

    /// `keys` are those of all slots.
    pub(super) async fn slot(&self, key: &str, keys: &[String]) -> Slot {
        let (listed, header) = (
            names::listed(key, keys).unwrap_or_default(),
            self.header(key).await,
        );
        let saved_as = header.as_ref().ok().map(|it| it.slot.clone());
        let spelled_out = saved_as
            .clone()
            .filter(|name| names::is_hash(&listed) && names::key(name) == key);
        let copy_of = saved_as.filter(|name| names::is_copy(key, name));
        Slot {
            name: spelled_out.unwrap_or(listed),
            header,
            file: key.to_owned(),
            copy_of,
        }
    }

    pub(super) async fn list(&self) -> Done<Vec<Slot>> {
        let (mut slots, keys) = (Vec::new(), self.slot_keys().await?);
        for key in &keys {
            slots.push(self.slot(key, &keys).await);
        }
        slots.sort_by_cached_key(|slot| {
            let sequence = slot.header.as_ref().ok().map(|it| it.sequence);
            (Reverse(sequence), slot.copy_of.is_some(), slot.name.clone())
        });
        Ok(slots)
    }
}
