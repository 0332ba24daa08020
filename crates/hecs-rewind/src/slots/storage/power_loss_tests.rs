//! Saves through the real steps onto a simulated disk, which fails or loses power at each of them in turn.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use super::files::{Disk, replace};
use super::{Storage, start_of};
use crate::slots::{SlotError, Slots, Status};
use crate::{Registry, Save};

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

/// A name that went, and one that came with its file.
type Change = (Option<String>, Option<(String, usize)>);

#[derive(Clone, Default)]
struct State {
    /// Each file's content, and whether that is synced.
    files: Vec<(Vec<u8>, bool)>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Changes to the folder since it was synced.
    unsynced: Vec<Change>,
    steps: usize,
    fault: Option<(usize, Fault)>,
    /// A disk that only pretends, to show that the test would notice.
    ignores_sync: bool,
}

#[derive(Clone, Default)]
struct Simulated(Arc<Mutex<State>>);

impl Simulated {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn step(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.steps += 1;
        match state.fault {
            Some((at, Fault::Once)) if state.steps == at => Err(io::ErrorKind::StorageFull.into()),
            Some((at, Fault::PowerLoss)) if state.steps >= at => Err(io::ErrorKind::Other.into()),
            _ => Ok(state),
        }
    }

    /// The disk when the power is back. `lasting` has a bit for each unsynced change to the folder.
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
                Fate::Garbled => content
                    .iter_mut()
                    .rev()
                    .step_by(97)
                    .for_each(|byte| *byte ^= 0x5a),
            }
        }
        for (_, (gone, came)) in unsynced
            .into_iter()
            .enumerate()
            .filter(|(at, _)| lasting >> at & 1 == 1)
        {
            gone.map(|name| names.remove(&name));
            names.extend(came);
        }
        files.iter_mut().for_each(|file| file.1 = true);
        Self(Arc::new(Mutex::new(State {
            files,
            synced_names: names.clone(),
            names,
            ..State::default()
        })))
    }
}

impl State {
    fn change(&mut self, gone: Option<&str>, came: Option<(&str, usize)>) {
        let (gone, came) = (
            gone.map(str::to_owned),
            came.map(|(name, file)| (name.to_owned(), file)),
        );
        gone.as_ref().map(|name| self.names.remove(name));
        self.names.extend(came.clone());
        self.unsynced.push((gone, came));
    }
}

impl Disk for Simulated {
    type File = usize;

    fn create(&self, name: &str) -> io::Result<usize> {
        let mut state = self.step()?;
        let file = state.files.len();
        state.files.push((Vec::new(), false));
        state.change(None, Some((name, file)));
        Ok(file)
    }

    fn append(&self, file: &mut usize, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(bytes.len().div_ceil(3)).try_for_each(|part| {
            self.step()
                .map(|mut state| state.files[*file].0.extend(part))
        })
    }

    fn sync(&self, file: usize) -> io::Result<()> {
        self.step()
            .map(|mut state| state.files[file].1 = !state.ignores_sync)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.step()?;
        let file = state.names[from];
        state.change(Some(from), Some((to, file)));
        Ok(())
    }

    fn unlink(&self, name: &str) -> io::Result<()> {
        self.step().map(|mut state| state.change(Some(name), None))
    }

    fn sync_renamed(&self, _: &str) -> io::Result<()> {
        self.step().map(|mut state| {
            (state.synced_names, state.unsynced) = (state.names.clone(), Vec::new())
        })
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

fn game_at(turn: u32) -> Save {
    registry()
        .save(&mut std::iter::repeat_n((turn,), 50).collect())
        .unwrap()
}

fn save(disk: &Simulated, turn: u32) -> bool {
    let mut slots = Slots::new(disk.clone());
    let request = slots.quick_save(game_at(turn));
    matches!(slots.wait(request).unwrap().status, Status::Saved)
}

/// The turn in the slot's newest save, or 0 if there is no slot.
fn load(disk: &Simulated) -> Result<u32, String> {
    let (mut slots, mut world) = (Slots::new(disk.clone()), hecs::World::new());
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
            (1..=old).for_each(|turn| assert!(save(&disk, turn)));
            let at = disk.state().steps + step;
            (disk.state().fault, disk.state().ignores_sync) = (Some((at, fault)), ignores_sync);
            let (has_succeeded, was_reached) = (save(&disk, old + 1), disk.state().steps >= at);
            let choices = 1 << disk.state().unsynced.len();
            for (fate, lasting) in [Fate::Kept, Fate::Dropped, Fate::Garbled]
                .into_iter()
                .flat_map(|fate| (0..choices).map(move |it| (fate, it)))
            {
                let restarted = disk.after_restart(fate, lasting);
                let turn = load(&restarted)?;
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
