//! The tour's second half: a run through the three chambers and back.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use hecs::Entity;
use hecs_rewind::campaign::Whereabouts;
use rewind_demo::{Game, Health, Hero, Journey, Level, Look, Position, bots};

use crate::map;
use crate::tour::{Outcome, compare, heroes, play_frames};

/// The squad with what it carries, or else the rest of the chamber. It goes by paths, since travel changes handles.
fn describe(game: &Game, is_squad: bool) -> Vec<String> {
    let Game { world, scene, .. } = game;
    let mut query = world.query::<(Entity, &Look, Option<&Position>, Option<&Health>)>();
    let lines = query.iter().filter_map(|(entity, look, at, health)| {
        let parent = scene.parent(world, entity);
        let is_hero = |it: Entity| world.satisfies::<&Hero>(it);
        let [path, holder] = [Some(entity), parent.filter(|_| at.is_none())].map(|it| scene.path(world, it?));
        let line = format!("{path:?} in {holder:?}: {look:?} {at:?} {health:?}");
        ((is_hero(entity) || parent.is_some_and(is_hero)) == is_squad).then_some(line)
    });
    let mut lines: Vec<_> = lines.chain(is_squad.then(|| format!("{:?} {:?}", game.dice, game.purse))).collect();
    lines.sort();
    lines
}

fn charge(game: &mut Game) -> Outcome {
    play_frames(game, bots::reckless, Game::HISTORY - 1, |game| heroes(game).len() < 2)
}

fn show_roster(out: &mut impl Write, journey: &Journey, expected: [&str; 2]) -> Outcome {
    let mut found = Vec::new();
    for member in journey.campaign.roster(&journey.game.world)? {
        let state = if member.whereabouts == Whereabouts::Dead { "dead" } else { "alive" };
        writeln!(out, "   {} is {state}", member.path)?;
        found.push(state.to_owned());
    }
    compare("in the roster", &expected.map(String::from), &found)
}

pub fn play(out: &mut impl Write) -> Outcome {
    let ([_, armoury, crypt], mut journey) = (Level::chambers(), Journey::new(None)?);
    play_frames(&mut journey.game, bots::careful, 400, |_| false)?;
    writeln!(out, "\n7. A new run. The squad fights through the Gatehouse.\n{}", map::draw(&journey.game))?;
    let mut states = vec![describe(&journey.game, false)];

    journey.go(armoury)?;
    let (safe, state) = (journey.game.record()?, journey.game.describe());
    charge(&mut journey.game)?;
    writeln!(out, "\n8. In the Armoury Ayla dies, and a rewind brings her back.")?;
    show_roster(out, &journey, ["dead", "alive"])?;
    journey.game.seek(safe)?;
    compare("after the rewind", &state, &journey.game.describe())?;
    writeln!(out, "   After the rewind:")?;
    show_roster(out, &journey, ["alive", "alive"])?;
    play_frames(&mut journey.game, bots::careful, 400, |_| false)?;
    writeln!(out, "{}", map::draw(&journey.game))?;
    states.push(describe(&journey.game, false));

    journey.go(crypt)?;
    charge(&mut journey.game)?;
    writeln!(out, "\n9. In the Crypt she dies for good, and the run is saved.\n{}", map::draw(&journey.game))?;
    states.extend([false, true].map(|is_squad| describe(&journey.game, is_squad)));
    let folder = tempfile::tempdir()?;
    let save = folder.path().join("run.save");
    fs::write(&save, journey.save()?)?;
    fs::write(save.with_extension("ron"), ron::to_string(&states)?)?;
    out.flush()?;
    let second = Command::new(std::env::current_exe()?).arg("--resume-run").arg(&save).status()?;
    if second.success() { Ok(()) } else { Err("the second process failed".into()) }
}

pub fn resume(out: &mut impl Write, save: &Path) -> Outcome {
    let states: Vec<Vec<String>> = ron::from_str(&fs::read_to_string(save.with_extension("ron"))?)?;
    let [left @ .., here, squad] = &states[..] else { return Err("the expected states are missing".into()) };
    let mut journey = Journey::new(Some(&fs::read(save)?))?;
    compare("in the chamber after the load", here, &describe(&journey.game, false))?;
    compare("in the squad after the load", squad, &describe(&journey.game, true))?;
    writeln!(out, "\n10. A new process resumes the run, and Brom walks back.")?;
    for (level, state) in Level::chambers().into_iter().zip(left).rev() {
        journey.go(level)?;
        compare("on coming back", state, &describe(&journey.game, false))?;
        writeln!(out, "   The {} is as it was left.\n{}", journey.game.level.name(), map::draw(&journey.game))?;
    }
    show_roster(out, &journey, ["dead", "alive"])
}
