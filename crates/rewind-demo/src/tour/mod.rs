//! A scripted game that checks itself.

pub mod crossing;
mod map;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use hecs::Entity;
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::slots::{Files, Slots};
use hecs_rewind::{BoxError, Save};
use rewind_demo::{Arrow, Game, Hero, Input, Level, bots};

pub type Outcome<T = ()> = Result<T, BoxError>;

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
        game.play(&bot(game))?;
    }
    Ok(())
}

pub fn heroes(game: &Game) -> Vec<Entity> {
    game.world
        .query::<Entity>()
        .with::<&Hero>()
        .iter()
        .collect()
}

pub fn compare(what: &str, expected: &[String], found: &[String]) -> Outcome {
    let Some(line) =
        (0..expected.len().max(found.len())).find(|&line| expected.get(line) != found.get(line))
    else {
        return Ok(());
    };
    let [expected, found] =
        [expected, found].map(|lines| lines.get(line).map_or("nothing", String::as_str));
    Err(format!("mismatch {what}\n  expected {expected}\n  found    {found}").into())
}

/// The state now, and the state after playing on.
fn states(game: &mut Game) -> Outcome<[Vec<String>; 2]> {
    let now = game.describe();
    play_frames(game, bots::careful, AFTERWARDS, |_| false)?;
    Ok([now, game.describe()])
}

/// Saves to a slot whose name needs no escaping, and gives its file.
fn store(folder: &Path, slot: &str, save: Save) -> Outcome<PathBuf> {
    Slots::new(Files::new(folder))
        .save_now(slot, save)
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(folder.join(slot).with_extension("save"))
}

/// Runs this program again, to load a save and compare it with the `expected` states.
fn in_new_process(arguments: &[&Path], expected: &[Vec<String>]) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, ron::to_string(expected)?)?;
    let status = Command::new(std::env::current_exe()?)
        .args(arguments)
        .arg("--expect")
        .arg(file.path())
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err("the second process failed".into())
    }
}

fn read_expected(file: &Path) -> Outcome<Vec<Vec<String>>> {
    Ok(ron::from_str(&fs::read_to_string(file)?)?)
}

/// Plays the whole tour, and leaves its saves in `folder`. A level from a file has no other chambers to cross.
pub fn play(
    out: &mut impl Write,
    level: Level,
    level_file: Option<&Path>,
    folder: &Path,
    recorder: Option<&FlightRecorder>,
) -> Outcome {
    let mut game = Game::new(level)?;
    recorder
        .into_iter()
        .for_each(|it| game.record_to(it, "The tour begins"));
    play_chamber(out, game, level_file, folder)?;
    if level_file.is_none() {
        crossing::play(out, folder, recorder)?;
    }
    Ok(writeln!(out, "\nEvery state matched.")?)
}

fn play_chamber(
    out: &mut impl Write,
    mut game: Game,
    level_file: Option<&Path>,
    folder: &Path,
) -> Outcome {
    store(folder, "start", game.timeline.save()?)?;
    writeln!(
        out,
        "1. Play.  @ hero  g enemy  # crate  = chest  - arrow  $ coin  ! lever\n{}",
        map::draw(&game)
    )?;
    die_and_rewind(out, &mut game)?;

    let standing = heroes(&game).len();
    let has_arrows = |game: &Game| game.world.query::<&Arrow>().iter().len() > 0;
    play_frames(&mut game, bots::careful, 100, |_| false)?;
    play_frames(&mut game, bots::careful, 60, has_arrows)?;
    writeln!(
        out,
        "\n4. Play differently: shoot, and keep away. {} of {standing} heroes stand.",
        heroes(&game).len()
    )?;
    writeln!(out, "{}", map::draw(&game))?;

    let save = store(folder, "fight", game.timeline.save()?)?;
    writeln!(
        out,
        "\n5. Save {} bytes to a file.",
        fs::metadata(&save)?.len()
    )?;
    out.flush()?;
    let level = level_file
        .into_iter()
        .flat_map(|file| [Path::new("--level"), file]);
    in_new_process(
        &[Path::new("--resume"), &save]
            .into_iter()
            .chain(level)
            .collect::<Vec<_>>(),
        &states(&mut game)?,
    )
}

fn die_and_rewind(out: &mut impl Write, game: &mut Game) -> Outcome {
    play_frames(game, bots::idle, 10, |_| false)?;
    let (safe, state, squad) = (game.record()?, game.describe(), heroes(game));
    let paths: Vec<_> = squad
        .iter()
        .map(|&hero| game.scene.path(&game.world, hero))
        .collect();
    play_frames(game, bots::reckless, Game::HISTORY - 100, |game| {
        heroes(game).len() < squad.len()
    })?;
    let now = game.timeline.current().ok_or("no frame was recorded")?;
    match squad
        .iter()
        .zip(paths)
        .find(|(hero, _)| !game.world.contains(**hero))
        .and_then(|(_, path)| path)
    {
        Some(path) => writeln!(out, "\n2. A reckless charge. {path} dies in frame {now}.")?,
        None => writeln!(
            out,
            "\n2. A reckless charge, but nothing in this level kills a hero by frame {now}."
        )?,
    }
    writeln!(out, "{}", map::draw(game))?;

    let changes = game.seek(safe)?;
    compare("after the rewind", &state, &game.describe())?;
    writeln!(
        out,
        "\n3. Rewind to frame {safe}. The state is exactly as it was."
    )?;
    for path in changes
        .revived
        .iter()
        .filter_map(|&entity| game.scene.path(&game.world, entity))
    {
        writeln!(out, "   revived {path}")?;
    }
    Ok(())
}

pub fn resume(out: &mut impl Write, level: Level, save: &Path, expected: &Path) -> Outcome {
    let mut game = Game::new(level)?;
    let report = game.load(&fs::read(save)?)?;
    writeln!(
        out,
        "\n6. A new process builds the level afresh and loads the file."
    )?;
    report
        .to_string()
        .lines()
        .try_for_each(|line| writeln!(out, "   {line}"))?;
    writeln!(out, "{}", map::draw(&game))?;

    let [now, later] = &read_expected(expected)?[..] else {
        return Err("the expected states are missing".into());
    };
    let found = states(&mut game)?;
    compare("after the load", now, &found[0])?;
    compare("after playing on", later, &found[1])?;
    Ok(writeln!(
        out,
        "   It equals the game that never stopped, now and {AFTERWARDS} frames later."
    )?)
}
