use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io};

use hecs_rewind::slots::{
    Files, Loaded, Memory, Operation, Request, Slot, SlotError, Slots, Status, Storage,
};
use hecs_rewind::{Context, Registry, Rule, Save};

use crate::common::*;

pub fn game_at(turn: u32) -> Save {
    builder()
        .build()
        .unwrap()
        .save(&mut std::iter::repeat_n((Health(turn),), 200).collect())
        .unwrap()
}

pub fn ask(slots: &mut Slots, request: impl FnOnce(&mut Slots) -> Request) -> Status {
    let request = request(slots);
    slots.wait(request).unwrap().status
}

pub fn save(slots: &mut Slots, slot: &str, turn: u32) {
    let status = ask(slots, |slots| slots.save(slot, game_at(turn)));
    assert!(matches!(status, Status::Saved), "{status:?}");
}

pub fn turn_of(status: Status) -> (u32, Box<Loaded>) {
    let Status::Loaded(loaded) = status else {
        panic!("{status:?}")
    };
    let mut world = hecs::World::new();
    builder()
        .build()
        .unwrap()
        .load(&mut world, &loaded.archive)
        .unwrap();
    let turns: Vec<u32> = world
        .query_mut::<&Health>()
        .into_iter()
        .map(|health| health.0)
        .collect();
    assert!(turns.len() >= 200 && turns.iter().all(|turn| *turn == turns[0]));
    (turns[0], loaded)
}

pub fn load(slots: &mut Slots, slot: &str) -> u32 {
    let (turn, loaded) = turn_of(ask(slots, |slots| slots.load(slot)));
    assert!(!loaded.is_previous);
    turn
}

pub fn list(slots: &mut Slots) -> Vec<Slot> {
    slots.list_now().unwrap()
}

fn names(slots: &mut Slots) -> Vec<String> {
    list(slots).into_iter().map(|slot| slot.name).collect()
}

fn on_disk() -> (tempfile::TempDir, Slots) {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::new(Files::new(folder.path().join("studio/saves")));
    (folder, slots)
}

fn damage(folder: &tempfile::TempDir, file: &str, at: usize) {
    let file = folder.path().join("studio/saves").join(file);
    let mut bytes = fs::read(&file).unwrap();
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn slots_are_saved_listed_copied_and_deleted() {
    let (folder, files) = on_disk();
    for mut slots in [files, Slots::new(Memory::new())] {
        assert!(
            names(&mut slots).is_empty()
                && matches!(
                    ask(&mut slots, Slots::load_newest),
                    Status::Failed(SlotError::NoSaves)
                )
        );
        [("b", 1), ("a", 2), ("b", 3)]
            .into_iter()
            .for_each(|(slot, turn)| save(&mut slots, slot, turn));
        assert!(matches!(
            ask(&mut slots, |slots| slots.copy("a", "c")),
            Status::Copied
        ));
        assert_eq!(
            (names(&mut slots), load(&mut slots, "c")),
            (["b", "a", "c"].map(String::from).to_vec(), 2)
        );
        let settings = Registry::builder()
            .build()
            .unwrap()
            .save_providers(&Context::new())
            .unwrap();
        slots.save("settings", settings);
        assert_eq!(turn_of(ask(&mut slots, Slots::load_newest)).0, 3);
        assert!(matches!(
            ask(&mut slots, |slots| slots.delete("b")),
            Status::Deleted
        ));
        let Status::Failed(error) = ask(&mut slots, |slots| slots.load("b")) else {
            panic!()
        };
        assert_eq!(error.to_string(), "there is no slot named `b`");
        save(&mut slots, "a", 4);
        fs::write(folder.path().join("studio/saves/notes.txt"), "mine").unwrap();
        assert!(
            matches!(ask(&mut slots, Slots::delete_all), Status::Deleted)
                && names(&mut slots).is_empty()
        );
    }
    let mut left: Vec<_> = fs::read_dir(folder.path().join("studio/saves"))
        .unwrap()
        .map(|it| it.unwrap().file_name())
        .collect();
    left.sort();
    assert_eq!(left, [".lock", "notes.txt"]);
}

#[test]
fn any_text_names_a_slot_and_each_has_a_safe_file_of_its_own() {
    let (folder, mut slots) = on_disk();
    let long = "長".repeat(300);
    let all = [
        "../x",
        "CON",
        "con",
        "com1",
        "Ärger 1",
        "A\u{308}rger 1",
        "Save",
        "save",
        "",
        ".",
        "a.save",
        "%41",
        "A",
        "c:\\*?\0\n ",
        &long,
    ];
    (0..)
        .zip(all)
        .for_each(|(turn, name)| save(&mut slots, name, turn));
    assert!(
        (0..)
            .zip(all)
            .all(|(turn, name)| load(&mut slots, name) == turn)
    );
    assert!(names(&mut slots).iter().rev().eq(all));
    ask(&mut slots, |slots| {
        slots.copy("Save", &(long.clone() + "2"))
    });
    assert!(names(&mut slots).contains(&(long + "2")));

    let files = fs::read_dir(folder.path().join("studio/saves"))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let stems: std::collections::HashSet<String> = files
        .filter_map(|name| Some(name.strip_suffix(".save")?.to_lowercase()))
        .collect();
    assert_eq!(stems.len(), 16);
    let is_safe = |stem: &String| {
        stem.bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"%-_~".contains(&it))
            && (1..200).contains(&stem.len())
    };
    assert!(
        stems
            .iter()
            .all(|stem| is_safe(stem) && stem != "con" && stem != "com1")
    );
}

#[test]
fn a_file_that_the_player_renamed_is_a_slot() {
    let (folder, mut slots) = on_disk();
    save(&mut slots, "a", 1);
    let saves = folder.path().join("studio/saves");
    fs::rename(saves.join("a.save"), saves.join("Before the Boss.save")).unwrap();
    assert_eq!(load(&mut slots, "Before the Boss"), 1);
    save(&mut slots, "Before the Boss", 2);
    assert_eq!(names(&mut slots), ["Before the Boss"]);
}

/// Storage that counts the bytes read, and can be full, fail to read or panic.
#[derive(Clone, Default)]
pub struct Watched {
    memory: Memory,
    read: Arc<AtomicU64>,
    is_worn: Arc<std::sync::atomic::AtomicBool>,
    pub is_full: Arc<std::sync::atomic::AtomicBool>,
}

impl Storage for Watched {
    async fn keys(&self) -> io::Result<Vec<String>> {
        self.memory.keys().await
    }

    async fn read(&self, key: &str, most: u64) -> io::Result<(Vec<u8>, u64)> {
        if key == "a.save" && self.is_worn.load(Ordering::Relaxed) {
            return Err(io::Error::other("bad sector"));
        }
        self.memory
            .read(key, most)
            .await
            .inspect(|(bytes, _)| _ = self.read.fetch_add(bytes.len() as u64, Ordering::Relaxed))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        assert_ne!(key, "cursed.save", "the storage broke");
        if self.is_full.load(Ordering::Relaxed) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            self.memory.write(key, bytes).await
        }
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        self.memory.remove(key).await
    }
}

#[test]
fn a_listing_has_the_headers_and_reads_nothing_else() {
    let storage = Watched::default();
    let (mut slots, mut save, before) = (
        Slots::new(storage.clone()),
        game_at(1),
        std::time::SystemTime::now(),
    );
    io::Write::write_all(&mut save.section("bulk"), &[1; 1_000_000]).unwrap();
    (
        save.header.game_version,
        save.header.play_time,
        save.header.thumbnail,
    ) = ("1.2".into(), Duration::from_secs(90), vec![9; 10_000]);
    save.header.set_details(&Bag(vec!["Crypt".into()])).unwrap();
    slots.save("a", save);
    let header = list(&mut slots).remove(0).header.unwrap();
    assert!(storage.read.load(Ordering::Relaxed) < 20_000);
    assert_eq!(
        (
            &*header.game_version,
            header.play_time.as_secs(),
            header.thumbnail.len(),
            header.format_version()
        ),
        ("1.2", 90, 10_000, 2)
    );
    assert!(header.has_world() && header.saved_at + Duration::from_secs(1) > before);
    assert_eq!(
        (header.details().unwrap(), header.details::<bool>().is_err()),
        (Some(Bag(vec!["Crypt".into()])), true)
    );
}

#[test]
fn a_damaged_slot_is_listed_as_such_and_gives_its_previous_save() {
    let (folder, mut slots) = on_disk();
    [("a", 1), ("b", 2), ("a", 3), ("a", 4)]
        .into_iter()
        .for_each(|(slot, turn)| save(&mut slots, slot, turn));
    fs::write(folder.path().join("studio/saves/junk.save"), "hello").unwrap();
    for (at, is_listed_as_damaged) in [(2000, false), (70, true)] {
        damage(&folder, "a.save", at);
        let damaged: Vec<_> = list(&mut slots)
            .into_iter()
            .filter(|slot| slot.header.as_ref().is_err_and(SlotError::is_damage))
            .collect();
        assert_eq!(
            (damaged.len(), load(&mut slots, "b")),
            (1 + usize::from(is_listed_as_damaged), 2)
        );
        for status in [
            ask(&mut slots, |slots| slots.load("a")),
            ask(&mut slots, Slots::load_newest),
        ] {
            let (turn, loaded) = turn_of(status);
            assert!(
                turn == 3
                    && loaded.is_previous
                    && loaded
                        .passed_over
                        .iter()
                        .any(|(slot, error)| slot == "a" && error.is_damage())
            );
        }
    }
    assert!(
        matches!(ask(&mut slots, |slots| slots.copy("a", "b")), Status::Failed(error) if error.is_damage())
    );

    save(&mut slots, "a", 5);
    damage(&folder, "a.save", 2000);
    assert_eq!(
        turn_of(ask(&mut slots, |slots| slots.load("a"))).0,
        3,
        "the damaged save did not push out the whole one"
    );
    damage(&folder, "a.save.old", 2000);
    assert!(
        matches!(ask(&mut slots, |slots| slots.load("a")), Status::Failed(error) if error.is_damage())
    );
    assert_eq!(turn_of(ask(&mut slots, Slots::load_newest)).0, 2);
}

#[test]
fn autosaves_rotate_and_a_full_disk_neither_harms_them_nor_moves_the_rotation() {
    let storage = Watched::default();
    let mut slots = Slots::new(storage.clone());
    let autosave = |slots: &mut Slots, turn| {
        let request = slots.autosave(3, game_at(turn));
        slots
            .wait(request)
            .map(|event| (event.slot.unwrap(), event.status))
            .unwrap()
    };
    let written: Vec<String> = (1..=4).map(|turn| autosave(&mut slots, turn).0).collect();
    assert_eq!(
        written,
        ["autosave 1", "autosave 2", "autosave 3", "autosave 1"]
    );
    storage.is_full.store(true, Ordering::Relaxed);
    for turn in 5..8 {
        assert!(
            matches!(autosave(&mut slots, turn), (slot, Status::Failed(SlotError::Full(_))) if slot == "autosave 2")
        );
    }
    assert_eq!(
        [1, 2, 3].map(|number| load(&mut slots, &format!("autosave {number}"))),
        [4, 2, 3]
    );
    storage.is_full.store(false, Ordering::Relaxed);
    assert_eq!(autosave(&mut slots, 8).0, "autosave 2");
}

#[test]
fn events_come_in_order_and_quitting_waits_for_saves() {
    let memory = Memory::new();
    let mut slots = Slots::new(memory.clone());
    let requests = [slots.quick_save(game_at(1)), slots.quick_load()];
    slots.flush();
    assert!(!slots.is_busy());
    let events: Vec<_> = std::iter::from_fn(|| slots.poll()).collect();
    for (events, (request, operation)) in events
        .chunk_by(|a, b| a.request == b.request)
        .zip(requests.into_iter().zip([Operation::Save, Operation::Load]))
    {
        assert!(
            events
                .iter()
                .all(|it| (it.request, it.operation, it.slot.as_deref())
                    == (request, operation, Some("quicksave")))
        );
        let [first, between @ .., last] = events else {
            panic!()
        };
        let progress: Vec<f32> = between
            .iter()
            .map(|it| {
                if let Status::Progress(done) = it.status {
                    done
                } else {
                    panic!()
                }
            })
            .collect();
        assert!(
            !progress.is_empty()
                && progress.is_sorted()
                && progress.iter().all(|done| (0.0..1.0).contains(done))
        );
        assert!(matches!(
            (&first.status, &last.status),
            (Status::Started, Status::Saved | Status::Loaded(_))
        ));
    }
    (2..50).for_each(|turn| _ = slots.quick_save(game_at(turn)));
    drop(slots);
    assert_eq!(load(&mut Slots::new(memory), "quicksave"), 49);
}

#[test]
fn encoding_runs_on_the_worker_and_a_panic_there_is_a_failed_event() {
    #[derive(Clone, serde::Deserialize, hecs_rewind::Rewind)]
    struct Explosive;
    impl serde::Serialize for Explosive {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("boom on {}", std::thread::current().name().unwrap())
        }
    }
    let registry = Registry::builder()
        .component_with("it", Rule::<Explosive>::new())
        .build()
        .unwrap();
    let mut slots = Slots::new(Watched::default());
    save(&mut slots, "a", 1);
    let explosive = registry
        .save(&mut [(Explosive,)].into_iter().collect())
        .unwrap();
    assert!(
        matches!(ask(&mut slots, |slots| slots.save("a", explosive)), Status::Failed(SlotError::Panicked(text)) if text == "boom on hecs-rewind slots")
    );
    assert!(matches!(
        ask(&mut slots, |slots| slots.save("cursed", game_at(2))),
        Status::Failed(SlotError::Panicked(_))
    ));
    assert_eq!(load(&mut slots, "a"), 1);
}

#[test]
fn a_renamed_file_is_neither_overwritten_nor_confused_with_another_slot() {
    let (folder, mut slots) = on_disk();
    let file = |name: &str| folder.path().join("studio/saves").join(name);
    [("Boss", 1), ("x", 2), ("x", 3)]
        .into_iter()
        .for_each(|(slot, turn)| save(&mut slots, slot, turn));
    fs::rename(file("x.save"), file("Boss.save")).unwrap();
    assert_eq!(names(&mut slots), ["Boss.save", "Boss"]);
    save(&mut slots, "boss", 4);
    assert_eq!(
        ["Boss", "Boss.save", "boss"].map(|slot| load(&mut slots, slot)),
        [1, 3, 4]
    );
    assert!(file("%42oss%2Esave.save").exists());
    save(&mut slots, "x", 5);
    assert!(!file("x.save.old").exists());
}

#[test]
fn a_copy_is_not_continued_from_and_is_held_to_the_limits() {
    let (folder, mut slots) = on_disk();
    save(&mut slots, "main", 1);
    slots.copy("main", "backup");
    let request = slots.load_newest();
    assert_eq!(slots.wait(request).unwrap().slot.as_deref(), Some("main"));
    let mut limits = hecs_rewind::Limits::default();
    (limits.file_bytes, limits.nesting) = (
        fs::metadata(folder.path().join("studio/saves/main.save"))
            .unwrap()
            .len(),
        3,
    );
    slots.set_limits(limits);
    assert!(matches!(
        ask(&mut slots, |slots| slots.copy("main", &"long".repeat(25))),
        Status::Failed(_)
    ));
    let mut deep = Registry::builder()
        .build()
        .unwrap()
        .save_providers(&Context::new())
        .unwrap();
    deep.header
        .set_details(&vec![vec![vec![vec![vec![1]]]]])
        .unwrap();
    assert!(matches!(
        ask(&mut slots, |slots| slots.save("main", deep)),
        Status::Failed(_)
    ));
}

#[test]
fn an_unreadable_slot_gives_its_previous_save_and_can_be_saved_over() {
    let storage = Watched::default();
    let mut slots = Slots::new(storage.clone());
    (1..=2).for_each(|turn| save(&mut slots, "a", turn));
    storage.is_worn.store(true, Ordering::Relaxed);
    let (turn, loaded) = turn_of(ask(&mut slots, |slots| slots.load("a")));
    assert!(turn == 1 && loaded.is_previous);
    save(&mut slots, "a", 3);
    storage.is_worn.store(false, Ordering::Relaxed);
    assert_eq!(load(&mut slots, "a"), 3);
}

#[test]
fn blocking_calls_give_their_own_results_and_leave_other_events_to_be_polled() {
    let storage = Watched::default();
    let mut slots = Slots::new(storage.clone());
    let earlier = slots.save("earlier", game_at(1));
    slots.save_now("a", game_at(2)).unwrap();
    assert_eq!(
        turn_of(Status::Loaded(slots.load_now("a").unwrap().into())).0,
        2
    );
    assert!(matches!(slots.load_now("b"), Err(SlotError::NoSuchSlot(_))));
    storage.is_full.store(true, Ordering::Relaxed);
    assert!(matches!(
        slots.save_now("a", game_at(3)),
        Err(SlotError::Full(_))
    ));
    let events: Vec<_> = std::iter::from_fn(|| slots.poll()).collect();
    assert!(
        events.iter().all(|event| event.request == earlier)
            && events.last().unwrap().status.is_final()
    );
}
