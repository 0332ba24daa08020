//! Saves through the real steps onto a simulated disk, which fails or loses power at each of them in turn.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use super::files::{Disk, replace};
use super::{Storage, start_of};
use crate::slots::{SlotError, Slots, Status};
use crate::{Registry, Save};

/// How the disk fails, once it has reached a chosen step.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// This step fails, and later ones work.
    Once,
    /// This step and all later ones fail.
    PowerLoss,
}

/// What becomes of file content that was not synced when the power went.
#[derive(Clone, Copy, Debug)]
enum Fate {
    Kept,
    Dropped,
    Garbled,
}

/// One step that changed the folder's names. A rename has both halves, and they last or are lost together.
#[derive(Clone)]
struct FolderEdit {
    removed: Option<String>,
    /// A name, and its position in `State::files`.
    added: Option<(String, usize)>,
}

impl FolderEdit {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }
}

/// The content of the simulated disk, which has one folder.
#[derive(Clone, Default)]
struct State {
    /// Each file's content, and whether that is synced.
    files: Vec<(Vec<u8>, bool)>,
    /// The folder as programs see it: each name, and its position in `files`.
    names: BTreeMap<String, usize>,
    /// The folder as it was last synced.
    synced_names: BTreeMap<String, usize>,
    /// The edits to the folder since then.
    unsynced: Vec<FolderEdit>,
    /// How many steps have been tried.
    steps: usize,
    /// The step at which it fails, and how.
    fault: Option<(usize, Fault)>,
    /// A disk that only pretends, to show that the test would notice.
    ignores_sync: bool,
}

/// A disk that the test and the worker share.
#[derive(Clone, Default)]
struct Simulated(Arc<Mutex<State>>);

impl Simulated {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Counts a step, and fails it if the fault says so.
    fn step(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.steps += 1;
        match state.fault {
            Some((at, Fault::Once)) if state.steps == at => Err(io::ErrorKind::StorageFull.into()),
            Some((at, Fault::PowerLoss)) if state.steps >= at => Err(io::ErrorKind::Other.into()),
            _ => Ok(state),
        }
    }

    /// The disk when the power is back. `lasting` has a bit for each unsynced edit to the folder.
    fn after_restart(&self, fate: Fate, lasting: usize) -> Self {
        let State {
            mut files,
            synced_names: mut names,
            unsynced,
            ..
        } = self.state().clone();
        for (content, _) in files.iter_mut().filter(|(_, is_synced)| !is_synced) {
            match fate {
                Fate::Kept => {}
                Fate::Dropped => content.clear(),
                Fate::Garbled => {
                    for byte in content.iter_mut().rev().step_by(97) {
                        *byte ^= 0x5a;
                    }
                }
            }
        }
        for (at, edit) in unsynced.iter().enumerate() {
            if lasting >> at & 1 == 1 {
                edit.apply(&mut names);
            }
        }
        for (_, is_synced) in &mut files {
            *is_synced = true;
        }
        Self(Arc::new(Mutex::new(State {
            files,
            synced_names: names.clone(),
            names,
            ..State::default()
        })))
    }
}

impl State {
    fn edit_folder(&mut self, removed: Option<&str>, added: Option<(&str, usize)>) {
        let edit = FolderEdit {
            removed: removed.map(str::to_owned),
            added: added.map(|(name, file)| (name.to_owned(), file)),
        };
        edit.apply(&mut self.names);
        self.unsynced.push(edit);
    }
}

impl Disk for Simulated {
    type File = usize;

    fn create(&self, name: &str) -> io::Result<usize> {
        let mut state = self.step()?;
        let file = state.files.len();
        state.files.push((Vec::new(), false));
        state.edit_folder(None, Some((name, file)));
        Ok(file)
    }

    fn append(&self, file: &mut usize, bytes: &[u8]) -> io::Result<()> {
        // It takes three steps, so that a fault can leave half a file.
        for chunk in bytes.chunks(bytes.len().div_ceil(3)) {
            self.step()?.files[*file].0.extend(chunk);
        }
        Ok(())
    }

    fn sync(&self, file: usize) -> io::Result<()> {
        self.step()
            .map(|mut state| state.files[file].1 = !state.ignores_sync)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.step()?;
        let file = state.names[from];
        state.edit_folder(Some(from), Some((to, file)));
        Ok(())
    }

    fn unlink(&self, name: &str) -> io::Result<()> {
        self.step()
            .map(|mut state| state.edit_folder(Some(name), None))
    }

    fn sync_renamed(&self, _: &str) -> io::Result<()> {
        let mut state = self.step()?;
        state.synced_names = state.names.clone();
        state.unsynced.clear();
        Ok(())
    }
}

impl Storage for Simulated {
    async fn keys(&self) -> io::Result<Vec<String>> {
        Ok(self.step()?.names.keys().cloned().collect())
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let state = self.step()?;
        Ok(start_of(
            &state.files[*state.names.get(key).ok_or(io::ErrorKind::NotFound)?].0,
            most,
        ))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        replace(self, key, bytes)
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.unlink(key)
    }
}

fn registry() -> Registry {
    Registry::builder()
        .component::<u32>("turn")
        .build()
        .unwrap()
}

/// A save of 50 entities that all hold this turn.
fn game_at(turn: u32) -> Save {
    registry()
        .save(&mut std::iter::repeat_n((turn,), 50).collect())
        .unwrap()
}

/// Makes a quick save, and returns whether it was reported as saved.
fn save(disk: &Simulated, turn: u32) -> bool {
    let mut slots = Slots::new(disk.clone());
    let request = slots.quick_save(game_at(turn));
    matches!(slots.wait(request).unwrap().status, Status::Saved)
}

/// The turn in the slot's newest save, or 0 if there is no slot.
fn load(disk: &Simulated) -> Result<u32, String> {
    let mut slots = Slots::new(disk.clone());
    let mut world = hecs::World::new();
    let request = slots.quick_load();
    match slots.wait(request).unwrap().status {
        Status::Loaded(loaded) if !loaded.is_previous => {
            registry().load(&mut world, &loaded.archive).unwrap()
        }
        Status::Failed(SlotError::NoSuchSlot(_)) => return Ok(0),
        other => return Err(format!("{other:?}")),
    };
    let turns: Vec<u32> = world.query_mut::<&u32>().into_iter().copied().collect();
    assert_eq!(turns, [turns[0]; 50]);
    Ok(turns[0])
}

/// Tries every fault at every step of a save that follows `old` others. Gives the number of outcomes tried.
fn try_every_fault(old: u32, ignores_sync: bool) -> Result<usize, String> {
    let mut outcomes = 0;
    for step in 1.. {
        for fault in [Fault::Once, Fault::PowerLoss] {
            let disk = Simulated::default();
            for turn in 1..=old {
                assert!(save(&disk, turn));
            }
            let at = disk.state().steps + step;
            disk.state().fault = Some((at, fault));
            disk.state().ignores_sync = ignores_sync;
            let has_succeeded = save(&disk, old + 1);
            let was_reached = disk.state().steps >= at;
            // Any subset of the unsynced edits may have reached the disk.
            let choices = 1 << disk.state().unsynced.len();
            for (fate, lasting) in [Fate::Kept, Fate::Dropped, Fate::Garbled]
                .into_iter()
                .flat_map(|fate| (0..choices).map(move |lasting| (fate, lasting)))
            {
                let restarted = disk.after_restart(fate, lasting);
                let turn = load(&restarted)?;
                // The new save is always right. The old one is right only if the game was told of a failure.
                if turn != old + 1 && (turn != old || has_succeeded) {
                    return Err(format!(
                        "turn {turn} after {fault:?} at step {step}, {fate:?}"
                    ));
                }
                assert!(save(&restarted, 9) && load(&restarted) == Ok(9));
                outcomes += 1;
            }
            if !was_reached {
                return Ok(outcomes);
            }
        }
    }
    unreachable!("a save has only so many steps")
}

#[test]
fn the_slot_is_the_whole_old_save_or_the_whole_new_one() {
    for old in 0..3 {
        assert!(try_every_fault(old, false).unwrap() > 80);
    }
}

#[test]
fn a_disk_that_ignores_sync_is_caught() {
    assert!(try_every_fault(1, true).is_err());
}
