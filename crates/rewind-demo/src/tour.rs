//! A scripted game that checks itself.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use hecs::Entity;
use rewind_demo::{Arrow, Game, Hero, Input, Level, bots};

use crate::map;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// How long both processes play on after the save.
const AFTERWARDS: usize = 300;

pub fn play_frames(
    game: &mut Game,
    bot: fn(&Game) -> Vec<Input>,
    most: usize,
    is_done: impl Fn(&Game) -> bool,
) -> Outcome {
    for _ in 0..most {
        if is_done(game) {
            break;
        }
        game.advance(&bot(game))?;
        game.record()?;
    }
    Ok(())
}

pub fn heroes(game: &Game) -> Vec<Entity> {
    game.world.query::<Entity>().with::<&Hero>().iter().collect()
}

pub fn compare(what: &str, expected: &[String], found: &[String]) -> Outcome {
    let Some(line) = (0..expected.len().max(found.len())).find(|&line| expected.get(line) != found.get(line)) else {
        return Ok(());
    };
    let [expected, found] = [expected, found].map(|lines| lines.get(line).map_or("nothing", String::as_str));
    Err(format!("mismatch {what}\n  expected {expected}\n  found    {found}").into())
}

/// The state now, and the state after playing on.
fn states(game: &mut Game) -> Outcome<[Vec<String>; 2]> {
    let now = game.describe();
    play_frames(game, bots::careful, AFTERWARDS, |_| false)?;
    Ok([now, game.describe()])
}

pub fn play(out: &mut impl Write, level: Level, level_file: Option<&Path>) -> Outcome {
    let mut game = Game::new(level)?;
    writeln!(out, "1. Play.  @ hero  g enemy  # crate  = chest  - arrow  $ coin\n{}", map::draw(&game))?;
    die_and_rewind(out, &mut game)?;

    let standing = heroes(&game).len();
    let has_arrows = |game: &Game| game.world.query::<&Arrow>().iter().len() > 0;
    play_frames(&mut game, bots::careful, 100, |_| false)?;
    play_frames(&mut game, bots::careful, 60, has_arrows)?;
    writeln!(out, "\n4. Play differently: shoot, and keep away. {} of {standing} heroes stand.", heroes(&game).len())?;
    writeln!(out, "{}", map::draw(&game))?;

    let folder = tempfile::tempdir()?;
    let (save, bytes) = (folder.path().join("tour.save"), game.timeline.save()?.to_bytes()?);
    fs::write(&save, &bytes)?;
    fs::write(save.with_extension("ron"), ron::to_string(&states(&mut game)?)?)?;
    writeln!(out, "\n5. Save {} bytes to a file.", bytes.len())?;
    out.flush()?;

    let mut second = Command::new(std::env::current_exe()?);
    second.arg("--resume").arg(&save).args(level_file.into_iter().flat_map(|file| [Path::new("--level"), file]));
    if !second.status()?.success() {
        return Err("the second process failed".into());
    }
    Ok(())
}

fn die_and_rewind(out: &mut impl Write, game: &mut Game) -> Outcome {
    play_frames(game, bots::idle, 10, |_| false)?;
    let (safe, state, squad) = (game.record()?, game.describe(), heroes(game));
    let paths: Vec<_> = squad.iter().map(|&hero| game.scene.path(&game.world, hero)).collect();
    play_frames(game, bots::reckless, Game::HISTORY - 100, |game| heroes(game).len() < squad.len())?;
    let now = game.timeline.current().ok_or("no frame was recorded")?;
    match squad.iter().zip(paths).find(|(hero, _)| !game.world.contains(**hero)).and_then(|(_, path)| path) {
        Some(path) => writeln!(out, "\n2. A reckless charge. {path} dies in frame {now}.")?,
        None => writeln!(out, "\n2. A reckless charge, but nothing in this level kills a hero by frame {now}.")?,
    }
    writeln!(out, "{}", map::draw(game))?;

    let changes = game.seek(safe)?;
    compare("after the rewind", &state, &game.describe())?;
    writeln!(out, "\n3. Rewind to frame {safe}. The state is exactly as it was.")?;
    for path in changes.revived.iter().filter_map(|&entity| game.scene.path(&game.world, entity)) {
        writeln!(out, "   revived {path}")?;
    }
    Ok(())
}

pub fn resume(out: &mut impl Write, level: Level, save: &Path) -> Outcome {
    let mut game = Game::new(level)?;
    let report = game.load(&fs::read(save)?)?;
    writeln!(out, "\n6. A new process builds the level afresh and loads the file.")?;
    report.to_string().lines().try_for_each(|line| writeln!(out, "   {line}"))?;
    writeln!(out, "{}", map::draw(&game))?;

    let expected: [Vec<String>; 2] = ron::from_str(&fs::read_to_string(save.with_extension("ron"))?)?;
    let found = states(&mut game)?;
    compare("after the load", &expected[0], &found[0])?;
    compare("after playing on", &expected[1], &found[1])?;
    Ok(writeln!(out, "   It equals the game that never stopped, now and {AFTERWARDS} frames later.")?)
}
