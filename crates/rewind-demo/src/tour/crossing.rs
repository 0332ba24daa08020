//! The tour's second half: a run through the three chambers and back.

use std::fs;
use std::io::Write;
use std::path::Path;

use hecs::Entity;
use hecs_rewind::Archive;
use hecs_rewind::campaign::Whereabouts;
use hecs_rewind::recording::FlightRecorder;
use rewind_demo::{Door, Game, Health, Hero, Input, Journey, Level, Lever, Look, Position, bots};

use super::{Outcome, compare, heroes, in_new_process, map, read_expected, store};

/// The squad with what it carries, or else the rest of the chamber. It goes by paths, since travel changes handles.
fn describe(game: &Game, is_squad: bool) -> Vec<String> {
    let Game { world, scene, .. } = game;
    let mut query = world.query::<(
        Entity,
        &Look,
        Option<&Position>,
        Option<&Health>,
        Option<&Lever>,
    )>();
    let lines = query
        .iter()
        .filter_map(|(entity, look, at, health, lever)| {
            let parent = scene.parent(world, entity);
            let is_hero = |it: Entity| world.satisfies::<&Hero>(it);
            let [path, holder] =
                [Some(entity), parent.filter(|_| at.is_none())].map(|it| scene.path(world, it?));
            let line = format!("{path:?} in {holder:?}: {look:?} {at:?} {health:?} {lever:?}");
            ((is_hero(entity) || parent.is_some_and(is_hero)) == is_squad).then_some(line)
        });
    let mut lines: Vec<_> = lines
        .chain(is_squad.then(|| format!("{:?} {:?}", game.dice, game.purse)))
        .collect();
    lines.sort();
    lines
}

fn play_run(
    journey: &mut Journey,
    bot: fn(&Game) -> Vec<Input>,
    most: usize,
    is_done: impl Fn(&Game) -> bool,
) -> Outcome {
    for _ in 0..most {
        if is_done(&journey.game) {
            break;
        }
        journey.play(&bot(&journey.game))?;
    }
    Ok(())
}

fn until_a_death(journey: &mut Journey, bot: fn(&Game) -> Vec<Input>) -> Outcome {
    play_run(journey, bot, Game::HISTORY - 1, |game| {
        heroes(game).len() < 2
    })
}

fn show_roster(out: &mut impl Write, journey: &Journey, expected: [&str; 2]) -> Outcome {
    let mut found = Vec::new();
    for member in journey.campaign.roster(&journey.game.world)? {
        let state = if member.whereabouts == Whereabouts::Dead {
            "dead"
        } else {
            "alive"
        };
        writeln!(out, "   {} is {state}", member.path)?;
        found.push(state.to_owned());
    }
    compare("in the roster", &expected.map(String::from), &found)
}

pub fn play(out: &mut impl Write, folder: &Path, recorder: Option<&FlightRecorder>) -> Outcome {
    let mut journey = Journey::new(Level::chambers())?;
    recorder.into_iter().for_each(|it| {
        journey
            .game
            .record_to(it, "A run across the chambers begins")
    });
    play_run(&mut journey, bots::careful, 400, |_| false)?;
    writeln!(
        out,
        "\n7. A new run. The squad fights through the Gatehouse.\n{}",
        map::draw(&journey.game)
    )?;
    let mut states = vec![describe(&journey.game, false)];

    journey.go(Door::Exit)?;
    let (safe, state) = (journey.record()?, describe(&journey.game, true));
    until_a_death(&mut journey, bots::curious)?;
    writeln!(
        out,
        "\n8. In the Armoury a lever opens the exit and kills the squad. A rewind saves them."
    )?;
    show_roster(out, &journey, ["dead", "dead"])?;
    journey.game.seek(safe)?;
    compare("after the rewind", &state, &describe(&journey.game, true))?;
    if !journey.game.is_exit_open() {
        return Err("the rewind undid the timeless lever".into());
    }
    writeln!(
        out,
        "   After the rewind the lever, which is timeless, is still pulled:"
    )?;
    show_roster(out, &journey, ["alive", "alive"])?;
    play_run(&mut journey, bots::careful, 400, |_| false)?;
    writeln!(out, "{}", map::draw(&journey.game))?;
    states.push(describe(&journey.game, false));

    journey.go(Door::Exit)?;
    until_a_death(&mut journey, bots::reckless)?;
    writeln!(
        out,
        "\n9. In the Crypt Ayla dies for good, and the run is saved.\n{}",
        map::draw(&journey.game)
    )?;
    states.extend([false, true].map(|is_squad| describe(&journey.game, is_squad)));
    let save = store(folder, "run", journey.save()?)?;
    out.flush()?;
    in_new_process(&[Path::new("--resume-run"), &save], &states)
}

pub fn resume(out: &mut impl Write, save: &Path, expected: &Path) -> Outcome {
    let states = read_expected(expected)?;
    let [left @ .., here, squad] = &states[..] else {
        return Err("the expected states are missing".into());
    };
    let (mut journey, _) = Journey::resume(Level::chambers(), &Archive::open(&fs::read(save)?)?)?;
    compare(
        "in the chamber after the load",
        here,
        &describe(&journey.game, false),
    )?;
    compare(
        "in the squad after the load",
        squad,
        &describe(&journey.game, true),
    )?;
    writeln!(
        out,
        "\n10. A new process resumes the run, and Brom walks back."
    )?;
    for state in left.iter().rev() {
        journey.go(Door::Entrance)?;
        compare("on coming back", state, &describe(&journey.game, false))?;
        writeln!(
            out,
            "   The {} is as it was left.\n{}",
            journey.game.level.name(),
            map::draw(&journey.game)
        )?;
    }
    show_roster(out, &journey, ["dead", "alive"])
}
