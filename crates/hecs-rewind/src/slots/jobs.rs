//! What the worker does for each request. It is `async` for the sake of browsers, and the same on every platform.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::io;
use std::sync::mpsc::Sender;
use std::time::{Duration, SystemTime};

use hecs_rewind_format::{Metadata, container};

use super::{Event, Loaded, Operation, Request, Slot, SlotError, Status, Storage, names};
use crate::{Archive, Header, Limits, Save};

type Done<T> = Result<T, SlotError>;

pub(super) struct Job {
    pub request: Request,
    pub task: Task,
    pub limits: Limits,
}

pub(super) enum Task {
    Save(String, Box<Save>),
    Autosave(u8, Box<Save>),
    Load(String),
    LoadNewest,
    List,
    Copy(String, String),
    Delete(String),
    DeleteAll,
}

/// One request being carried out.
pub(super) struct Run<'a, S> {
    storage: &'a S,
    events: &'a Sender<Event>,
    request: Request,
    operation: Operation,
    slot: RefCell<Option<String>>,
    limits: Limits,
}

impl<'a, S: Storage> Run<'a, S> {
    pub fn start(storage: &'a S, events: &'a Sender<Event>, job: &Job) -> Self {
        let (operation, slot) = match &job.task {
            Task::Save(slot, _) => (Operation::Save, Some(slot)),
            Task::Autosave(..) => (Operation::Save, None),
            Task::Load(slot) => (Operation::Load, Some(slot)),
            Task::LoadNewest => (Operation::Load, None),
            Task::List => (Operation::List, None),
            Task::Copy(_, to) => (Operation::Copy, Some(to)),
            Task::Delete(slot) => (Operation::Delete, Some(slot)),
            Task::DeleteAll => (Operation::Delete, None),
        };
        let run = Self {
            storage,
            events,
            request: job.request,
            operation,
            slot: slot.cloned().into(),
            limits: job.limits,
        };
        run.report(Status::Started);
        run
    }

    /// The work goes on even if nobody is listening any more.
    pub fn report(&self, status: Status) {
        _ = self.events.send(Event {
            request: self.request,
            operation: self.operation,
            slot: self.slot.borrow().clone(),
            status,
        });
    }

    pub async fn carry_out(&self, task: Task) -> Status {
        let done = match task {
            Task::Save(slot, save) => self.save(|_| slot, *save).await,
            Task::Autosave(count, save) => {
                self.save(|slots| next_autosave(count, slots), *save).await
            }
            Task::Load(slot) => self.load(&slot).await,
            Task::LoadNewest => self.load_newest().await,
            Task::List => self
                .list()
                .await
                .map(|slots| Status::Listed(slots.into_iter().map(|(_, slot)| slot).collect())),
            Task::Copy(from, to) => self.copy(&from, &to).await,
            Task::Delete(slot) => self.delete(&slot).await,
            Task::DeleteAll => self.delete_all().await,
        };
        done.unwrap_or_else(Status::Failed)
    }

    /// The key of a slot that exists. A file that was renamed by hand has another key than we would give it.
    async fn find(&self, slot: &str) -> Done<Option<String>> {
        let (keys, ours) = (self.storage.keys().await?, names::key(slot));
        Ok(if keys.contains(&ours) {
            Some(ours)
        } else {
            keys.iter()
                .find(|key| names::listed(key, &keys).as_deref() == Some(slot))
                .cloned()
        })
    }

    async fn existing(&self, slot: &str) -> Done<String> {
        self.find(slot)
            .await?
            .ok_or_else(|| SlotError::NoSuchSlot(slot.to_owned()))
    }

    async fn header(&self, key: &str) -> Done<Header> {
        let mut wanted = 4096;
        // Another process can replace the file between two reads, so each read is judged by itself.
        loop {
            let (start, len) = self.storage.read(key, wanted).await?;
            match container::read_metadata(&start, len, &self.limits)? {
                Ok(metadata) => {
                    let metadata = Metadata::from_bytes(metadata, &self.limits)?;
                    return Ok(Header::from_stored(metadata, container::version_of(&start)));
                }
                Err(needed) if needed > wanted => wanted = needed,
                Err(_) => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            }
        }
    }

    /// The header is read first, so that a file which is too large or no save at all is never read whole.
    async fn bytes(&self, key: &str) -> Done<Vec<u8>> {
        self.header(key).await?;
        Ok(self.storage.read(key, self.limits.file_bytes).await?.0)
    }

    async fn open(&self, key: &str) -> Done<Archive<'static>> {
        let bytes = self.bytes(key).await?;
        self.report(Status::Progress(0.5));
        Ok(Archive::open_with_limits(bytes, &self.limits)?)
    }

    /// With each slot's key.
    async fn list(&self) -> Done<Vec<(String, Slot)>> {
        let (mut slots, keys) = (Vec::new(), self.storage.keys().await?);
        for key in keys.iter().cloned() {
            let Some(name) = names::listed(&key, &keys) else {
                continue;
            };
            let header = self.header(&key).await;
            let stored_name = header
                .as_ref()
                .ok()
                .filter(|it| names::is_hash(&name) && names::key(&it.slot) == key);
            slots.push((
                key.clone(),
                Slot {
                    name: stored_name.map_or(name, |header| header.slot.clone()),
                    header,
                },
            ));
        }
        slots.sort_by_cached_key(|(_, slot)| {
            (
                Reverse(slot.header.as_ref().ok().map(|it| it.sequence)),
                slot.name.clone(),
            )
        });
        Ok(slots)
    }

    async fn save(
        &self,
        choose: impl FnOnce(&[(String, Slot)]) -> String,
        mut save: Save,
    ) -> Done<Status> {
        let slots = self.list().await?;
        let slot = choose(&slots);
        *self.slot.borrow_mut() = Some(slot.clone());
        let latest = slots
            .iter()
            .filter_map(|(_, slot)| slot.header.as_ref().ok())
            .map(|header| header.sequence)
            .max();
        let now = now();
        save.header.saved_at = SystemTime::UNIX_EPOCH + now;
        save.header.sequence =
            (now.as_millis() as u64).max(latest.map_or(0, |latest| latest.saturating_add(1)));
        save.header.slot = slot.clone();
        // In the game's pool, a long job would keep a frame's short ones waiting.
        let bytes = save.encode(&self.limits, hecs_rewind_delta::Threads::ONE, &|done| {
            self.report(Status::Progress(0.6 * done))
        })?;
        drop(save);
        self.report(Status::Progress(0.7));
        self.replace(&slot, &bytes).await.map(|()| Status::Saved)
    }

    async fn replace(&self, slot: &str, bytes: &[u8]) -> Done<()> {
        let Some(key) = self.find(slot).await? else {
            return self.create(&names::key(slot), bytes).await;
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

    async fn create(&self, key: &str, bytes: &[u8]) -> Done<()> {
        let keys = self.storage.keys().await?;
        // Where case is ignored, a file that was renamed by hand can be this very file. It gets a key of ours first.
        for renamed in keys.iter().filter(|other| other.eq_ignore_ascii_case(key)) {
            let taken = || {
                io::Error::new(
                    io::ErrorKind::AlreadyExists,
                    format!("`{renamed}` is in the way"),
                )
            };
            let ours = names::key(&names::listed(renamed, &keys).ok_or_else(taken)?);
            for (from, to) in [
                (names::previous(renamed), names::previous(&ours)),
                (renamed.clone(), ours),
            ] {
                if keys.contains(&from) {
                    let (content, len) = self.storage.read(&from, self.limits.file_bytes).await?;
                    self.limits.check(len, 0, 0)?;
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
        let (bytes, len) = self.storage.read(key, self.limits.file_bytes).await.ok()?;
        let is_damaged = Archive::open_with_limits(&bytes, &self.limits)
            .is_err_and(|error| SlotError::from(error).is_damage());
        (!is_damaged && bytes.len() as u64 == len).then_some(bytes)
    }

    async fn load(&self, slot: &str) -> Done<Status> {
        let key = self.existing(slot).await?;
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

    async fn load_newest(&self) -> Done<Status> {
        // Each candidate has its slot's name, its key and its header. A previous save competes under its own date.
        let (mut candidates, mut passed_over) = (Vec::new(), Vec::new());
        for (key, Slot { name, header }) in self.list().await? {
            match header {
                Ok(header) => candidates.push((name, key, header)),
                Err(error) => {
                    candidates.extend(self.fallback(&name, &key, &error).await);
                    passed_over.push((name, error));
                }
            }
        }
        candidates.retain(|(.., header)| header.has_world());
        while let Some(at) = (0..candidates.len())
            .rev()
            .max_by_key(|&at| candidates[at].2.sequence)
        {
            let (name, key, _) = candidates.remove(at);
            match self.open(&key).await {
                Ok(archive) => {
                    *self.slot.borrow_mut() = Some(name);
                    return Ok(Status::Loaded(Box::new(Loaded {
                        archive,
                        is_previous: names::is_previous(&key),
                        passed_over,
                    })));
                }
                Err(_) if names::is_previous(&key) => {}
                Err(error) => {
                    candidates.extend(
                        self.fallback(&name, &key, &error)
                            .await
                            .filter(|(.., header)| header.has_world()),
                    );
                    passed_over.push((name, error));
                }
            }
        }
        let (slot, error) = passed_over.into_iter().next().ok_or(SlotError::NoSaves)?;
        *self.slot.borrow_mut() = Some(slot);
        Err(error)
    }

    async fn fallback(
        &self,
        slot: &str,
        key: &str,
        error: &SlotError,
    ) -> Option<(String, String, Header)> {
        let key = calls_for_previous(error).then(|| names::previous(key))?;
        let header = self.header(&key).await.ok()?;
        Some((slot.to_owned(), key, header))
    }

    async fn copy(&self, from: &str, to: &str) -> Done<Status> {
        let archive = self.open(&self.existing(from).await?).await?;
        let mut header = archive.header();
        to.clone_into(&mut header.slot);
        // The original stays the newest, so that continuing a game does not lead to its backup.
        header.sequence = header.sequence.saturating_sub(1);
        if from != to {
            let bytes = archive.0.container().with_metadata(&header.to_bytes()?);
            self.limits.check(bytes.len() as u64, 0, 0)?;
            self.replace(to, &bytes).await?;
        }
        Ok(Status::Copied)
    }

    /// The previous save goes first. Left alone, it would come back as the fallback of a new slot of this name.
    async fn delete(&self, slot: &str) -> Done<Status> {
        let key = self.existing(slot).await?;
        self.storage.remove(&names::previous(&key)).await?;
        self.storage.remove(&key).await?;
        Ok(Status::Deleted)
    }

    async fn delete_all(&self) -> Done<Status> {
        let keys = self.storage.keys().await?;
        let previous = keys.iter().filter(|key| names::is_previous(key));
        for key in previous.chain(keys.iter().filter(|key| names::name(key).is_some())) {
            self.storage.remove(key).await?;
        }
        Ok(Status::Deleted)
    }
}

/// A save that is only too new or too large is no reason to go back to an older one.
fn calls_for_previous(error: &SlotError) -> bool {
    error.is_damage() || matches!(error, SlotError::Storage(_))
}

/// The choice rests on what is stored and on nothing else, so a failed autosave does not move the rotation.
fn next_autosave(count: u8, slots: &[(String, Slot)]) -> String {
    let age = |name: &String| {
        let slot = slots.iter().find(|(_, slot)| slot.name == *name);
        slot.map(|(_, slot)| {
            slot.header.as_ref().map_or_else(
                |error| if error.is_damage() { 0 } else { u64::MAX },
                |it| it.sequence,
            )
        })
    };
    (1..=count)
        .map(|number| format!("autosave {number}"))
        .min_by_key(age)
        .expect("there is at least one")
}

/// The time since 1970.
fn now() -> Duration {
    #[cfg(target_arch = "wasm32")]
    return Duration::from_millis(js_sys::Date::now() as u64);
    #[cfg(not(target_arch = "wasm32"))]
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
