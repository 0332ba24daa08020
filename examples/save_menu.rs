//! A save menu's whole life: saves of each kind, a listing, Continue, a damaged slot, copying and deleting.

use std::io::{Read, Write};
use std::time::Duration;

use hecs::{Entity, World};
use hecs_rewind::slots::{Files, Loaded, Slots, Status};
use hecs_rewind::{BoxError, Context, Provider, Registry, Rewind, Save, Scene};
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Quest {
    title: String,
    giver: Entity,
}

#[derive(Default)]
struct Journal {
    quests: Vec<Quest>,
    /// Not saved.
    open_page: usize,
}

impl Provider for Journal {
    type Data = Vec<Quest>;

    fn save(&self) -> Result<Vec<Quest>, BoxError> {
        Ok(self.quests.clone())
    }

    fn load(&mut self, quests: Vec<Quest>) {
        (self.quests, self.open_page) = (quests, 0);
    }
}

/// What the menu shows besides the times.
#[derive(Serialize, Deserialize)]
struct Summary {
    quests: usize,
}

struct Game {
    registry: Registry,
    /// Which cells of the map have been seen. Bulk data like this can have a raw section.
    fog: Vec<u8>,
    world: World,
    elder: Entity,
    journal: Journal,
    play_time: Duration,
}

impl Game {
    fn new(level: &str) -> Outcome<Self> {
        let registry = Registry::builder()
            .provider::<Journal>("journal")
            .section("fog")
            .build()?;
        let (scene, mut world) = (Scene::new(&registry), World::new());
        let place = scene.spawn(&mut world, None, level, ())?;
        let elder = scene.spawn(&mut world, Some(place), "Elder", ())?;
        scene.mark_placed(&mut world, level);
        Ok(Self {
            registry,
            fog: vec![0; 4096],
            world,
            elder,
            journal: Journal::default(),
            play_time: Duration::ZERO,
        })
    }

    fn accept(&mut self, title: &str) {
        self.journal.quests.push(Quest {
            title: title.to_owned(),
            giver: self.elder,
        });
        self.play_time += Duration::from_secs(600);
    }

    fn save(&mut self) -> Outcome<Save> {
        let mut save = self
            .registry
            .save_with(&mut self.world, &Context::new().with(&self.journal))?;
        (save.header.game_version, save.header.play_time) = ("1.0".to_owned(), self.play_time);
        save.header.thumbnail = b"the bytes of a PNG".to_vec();
        save.header.set_details(&Summary {
            quests: self.journal.quests.len(),
        })?;
        save.section("fog").write_all(&self.fog)?;
        save.compress(|_| true);
        Ok(save)
    }

    /// Learns from the save which level to build, builds it, and lays the save over it.
    fn resume(loaded: &Loaded) -> Outcome<Self> {
        let header = loaded.archive.header();
        let mut game = Self {
            play_time: header.play_time,
            ..Self::new(header.level().ok_or("it has no level")?)?
        };
        loaded
            .archive
            .section("fog")
            .ok_or("it has no map")?
            .read_exact(&mut game.fog)?;
        game.registry.load_with(
            &mut game.world,
            &loaded.archive,
            &Context::new().with_mut(&mut game.journal),
        )?;
        Ok(game)
    }
}

/// Stands in for the game loop, which would poll once a frame. Returns the game that was loaded, if any.
fn run_frames(slots: &mut Slots) -> Outcome<Option<Game>> {
    let mut resumed = None;
    slots.flush();
    while let Some(event) = slots.poll() {
        let slot = event.slot.unwrap_or_default();
        match event.status {
            Status::Saved => println!("Saved {slot:?}."),
            Status::Copied => println!("Copied to {slot:?}."),
            Status::Deleted if slot.is_empty() => println!("Deleted all saves."),
            Status::Deleted => println!("Deleted {slot:?}."),
            Status::Failed(error) => println!("Failed: {error}."),
            Status::Loaded(loaded) => {
                loaded
                    .passed_over
                    .iter()
                    .for_each(|(slot, error)| println!("Passed over {slot:?}: {error}."));
                println!(
                    "Loaded {}{slot:?}.",
                    if loaded.is_previous {
                        "the previous save of "
                    } else {
                        ""
                    }
                );
                resumed = Some(Game::resume(&loaded)?);
            }
            Status::Listed(listed) => {
                for slot in listed {
                    let Ok(header) = slot.header else {
                        println!("  {:<20} cannot be read", format!("{:?}", slot.name));
                        continue;
                    };
                    let quests = header
                        .details::<Summary>()?
                        .map_or(0, |summary| summary.quests);
                    println!(
                        "  {:<20} {:>3} min, quests: {quests}",
                        format!("{:?}", slot.name),
                        header.play_time.as_secs() / 60
                    );
                }
            }
            _ => {}
        }
    }
    Ok(resumed)
}

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let files = Files::new(folder.path()); // a real game uses `Files::for_game("Studio", "Game")?`
    let (mut slots, mut game) = (Slots::new(files.clone()), Game::new("Harbour")?);
    game.accept("Find the cat");
    slots.save("Before the storm", game.save()?);
    for title in ["Mend the net", "Light the beacon", "Row out"] {
        game.accept(title);
        slots.autosave(2, game.save()?);
    }
    slots.quick_save(game.save()?);
    game.accept("Meet the kraken");
    slots.quick_save(game.save()?);
    run_frames(&mut slots)?;

    println!("\nThe next day:");
    let mut slots = Slots::new(files);
    slots.list();
    slots.load_newest();
    let resumed = run_frames(&mut slots)?.ok_or("nothing was loaded")?;
    assert_eq!(
        (&resumed.journal.quests, resumed.journal.quests[0].giver),
        (&game.journal.quests, resumed.elder)
    );

    println!("\nSomething eats a file:");
    std::fs::write(folder.path().join("quicksave.save"), "crumbs")?;
    slots.list();
    slots.quick_load();
    assert_eq!(
        run_frames(&mut slots)?
            .ok_or("nothing was loaded")?
            .journal
            .quests
            .len(),
        4
    );

    println!("\nTidying up:");
    slots.copy("Before the storm", "Keep forever");
    slots.delete("Before the storm");
    slots.list();
    slots.delete_all();
    slots.load_newest();
    assert!(run_frames(&mut slots)?.is_none());
    Ok(())
}
