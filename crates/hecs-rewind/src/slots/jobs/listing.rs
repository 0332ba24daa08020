//! Tells the slots from whatever else is in a storage, and reads no more of each than is asked for.

use std::cmp::Reverse;
use std::io;

use hecs_rewind_format::{Metadata, container};

use super::{RunningJob, SlotResult};
use crate::slots::{Slot, SlotError, Storage, names};
use crate::{Archive, Error, FormatError, Header};

/// Makes a function that adds the file's name to a format error, and leaves other errors as they are.
pub(super) fn in_file<E: Into<SlotError>>(key: &str) -> impl Fn(E) -> SlotError {
    move |error| match error.into() {
        SlotError::Save(Error::Format(error)) => error.in_file(key).into(),
        other => other,
    }
}

impl<S: Storage> RunningJob<'_, S> {
    /// The keys that hold slots. A file under a name that we would not give is one only if it starts as a save does.
    pub(super) async fn slot_keys(&self) -> SlotResult<Vec<String>> {
        let mut slots = Vec::new();
        for key in self.storage.keys().await? {
            if names::is_ours(&key) || names::name(&key).is_some() && self.may_be_a_save(&key).await
            {
                slots.push(key);
            }
        }
        Ok(slots)
    }

    /// A file that cannot be read gets the benefit of the doubt, so that a listing shows it with its error.
    async fn may_be_a_save(&self, key: &str) -> bool {
        let start = self.storage.read(key, container::SEQUENCE_BYTES).await;
        start.map_or(true, |(start, _)| container::has_signature(&start))
    }

    /// The key of a slot among `keys`. A file that was renamed by hand has another key than we would give it.
    pub(super) fn find_key(slot: &str, keys: &[String]) -> Option<String> {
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

    /// The key of a slot that must exist.
    pub(super) async fn existing_key(&self, slot: &str) -> SlotResult<String> {
        Self::find_key(slot, &self.slot_keys().await?)
            .ok_or_else(|| SlotError::NoSuchSlot(slot.to_owned()))
    }

    /// Reads a save's sequence number, which is greater for a newer save. It leaves the thumbnail unread, except in
    /// format version 1.
    pub(super) async fn sequence(&self, key: &str) -> SlotResult<u64> {
        let (start, len) = self.storage.read(key, container::SEQUENCE_BYTES).await?;
        match container::read_sequence(&start, len, &self.limits).map_err(in_file(key))? {
            Some(sequence) => Ok(sequence),
            None => Ok(self.header(key).await?.sequence),
        }
    }

    /// Reads a save's header, and little more of the file.
    pub(super) async fn header(&self, key: &str) -> SlotResult<Header> {
        // A first guess. A longer header, as with a thumbnail, says how many bytes it needs.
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

    /// Reads and checks a whole save.
    pub(super) async fn open(&self, key: &str) -> SlotResult<Archive<'static>> {
        // The start is read first, so that a file which is too large or no save at all is never read whole.
        self.sequence(key).await?;
        let (bytes, _) = self.storage.read(key, self.limits.file_bytes).await?;
        Archive::open_with_limits(bytes, &self.limits).map_err(in_file(key))
    }

    /// The line of a listing for one key. `keys` are those of all slots.
    pub(super) async fn describe(&self, key: &str, keys: &[String]) -> Slot {
        let listed = names::listed(key, keys).unwrap_or_default();
        let header = self.header(key).await;
        let saved_as = header.as_ref().ok().map(|header| header.slot.clone());
        // A key that is a hash does not hold the name, but the header does.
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

    pub(super) async fn list(&self) -> SlotResult<Vec<Slot>> {
        let keys = self.slot_keys().await?;
        let mut slots = Vec::new();
        for key in &keys {
            slots.push(self.describe(key, &keys).await);
        }
        // Newest first. A damaged header gives `None`, and so comes last. An original comes before its copies.
        slots.sort_by_cached_key(|slot| {
            let sequence = slot.header.as_ref().ok().map(|header| header.sequence);
            (Reverse(sequence), slot.copy_of.is_some(), slot.name.clone())
        });
        Ok(slots)
    }
}
