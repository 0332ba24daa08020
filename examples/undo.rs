//! Undo, redo along branches, and saves that keep their undo, in a turn-based game that clears the world between maps.

use hecs::{Entity, World};
use hecs_rewind::slots::{Files, Slots};
use hecs_rewind::{Capacity, Context, Registry, Rewind, Timeline};
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Label(String);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct HeldBy(Entity);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Progress {
    map: usize,
    hero: Entity,
}

#[derive(Clone, Copy, Debug)]
enum Command {
    Take(&'static str),
    Descend,
    Undo,
    Redo,
    /// Redoes the turn that was played from here before the one that `Redo` gives.
    RedoOther,
    Save(&'static str),
    Load(&'static str),
}

const MAPS: [[&str; 2]; 2] = [["sword", "lamp"], ["key", "ring"]];

/// Returns the hero.
fn build_map(world: &mut World, map: usize) -> Entity {
    MAPS[map]
        .into_iter()
        .for_each(|item| _ = world.spawn((Label(item.to_owned()),)));
    world.spawn(())
}

struct Game {
    world: World,
    progress: Progress,
    timeline: Timeline,
    slots: Slots,
}

impl Game {
    fn new(saves: Files) -> Outcome<Self> {
        let mut world = World::new();
        let progress = Progress {
            map: 0,
            hero: build_map(&mut world, 0),
        };
        let registry = Registry::builder()
            .component::<Label>("label")
            .component::<HeldBy>("held by")
            .resource::<Progress>("progress")
            .build()?;
        let mut timeline = Timeline::new(&registry, Capacity::frames(1000));
        timeline.keep_branches(true);
        timeline.record_with(&mut world, &Context::new().with(&progress))?;
        Ok(Self {
            world,
            progress,
            timeline,
            slots: Slots::new(saves),
        })
    }

    fn obey(&mut self, command: Command) -> Outcome<String> {
        self.play_turn(command)?;
        let Self {
            world,
            progress,
            timeline,
            slots,
        } = self;
        let context = Context::new().with_mut(progress);
        match command {
            Command::Take(_) | Command::Descend => _ = timeline.record_with(world, &context)?,
            Command::Undo => _ = timeline.seek_by_with(world, -1, &context)?,
            Command::Redo => _ = timeline.seek_by_with(world, 1, &context)?,
            Command::RedoOther => {
                let from_here = timeline
                    .branches()
                    .into_iter()
                    .find(|it| it.fork == timeline.current());
                timeline.seek_with(
                    world,
                    from_here.ok_or("no other turn was played from here")?.first,
                    &context,
                )?;
            }
            Command::Save(slot) => slots.save_now(slot, timeline.save_history(&context)?)?,
            Command::Load(slot) => {
                _ = timeline.load_with(world, &slots.load_now(slot)?.archive, &context)?
            }
        }
        let view = format!(
            "map {}, holding {:?}, near {:?}",
            self.progress.map,
            self.items(true),
            self.items(false)
        );
        println!("{:<20}{view}", format!("{command:?}"));
        Ok(view)
    }

    fn play_turn(&mut self, command: Command) -> Outcome<()> {
        if let Command::Take(wanted) = command {
            let mut items = self.world.query_mut::<(Entity, &Label)>().into_iter();
            let (item, _) = items
                .find(|(_, label)| label.0 == wanted)
                .ok_or("it is not here")?;
            self.world.insert_one(item, HeldBy(self.progress.hero))?;
        } else if let Command::Descend = command {
            let (held, map) = (self.items(true), self.progress.map + 1);
            self.world.clear();
            self.progress = Progress {
                map,
                hero: build_map(&mut self.world, map),
            };
            held.into_iter()
                .for_each(|item| _ = self.world.spawn((Label(item), HeldBy(self.progress.hero))));
        }
        Ok(())
    }

    fn items(&self, are_held: bool) -> Vec<String> {
        let mut items = self.world.query::<(&Label, Option<&HeldBy>)>();
        let picked = items
            .iter()
            .filter(|(_, by)| by.is_some_and(|by| by.0 == self.progress.hero) == are_held);
        picked.map(|(label, _)| label.0.clone()).collect()
    }
}

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let mut game = Game::new(Files::new(folder.path()))?;
    let upstairs = game.obey(Command::Take("sword"))?;
    let downstairs = game.obey(Command::Descend)?;
    assert_eq!(game.obey(Command::Undo)?, upstairs);
    let with_lamp = game.obey(Command::Take("lamp"))?;
    game.obey(Command::Undo)?;
    assert_eq!(game.obey(Command::Redo)?, with_lamp);
    game.obey(Command::Undo)?;
    assert_eq!(game.obey(Command::RedoOther)?, downstairs);
    let with_key = game.obey(Command::Take("key"))?;
    game.obey(Command::Save("Got the key"))?;

    let mut game = Game::new(Files::new(folder.path()))?;
    assert_eq!(game.slots.list_now()?[0].name, "Got the key");
    assert_eq!(game.obey(Command::Load("Got the key"))?, with_key);
    game.obey(Command::Take("ring"))?;
    for earlier in [with_key, downstairs, upstairs] {
        assert_eq!(game.obey(Command::Undo)?, earlier);
    }
    Ok(())
}
