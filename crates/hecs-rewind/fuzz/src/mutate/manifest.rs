//! Changes the list of a run's levels and travellers.

use fastrand::Rng;
use hecs_rewind_format::run::{Manifest, Rounds};

use super::{Error, aligned, list, text};

pub fn change(stored: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut run = rkyv::from_bytes::<Manifest, Error>(&aligned(stored)).ok()?;
    let (level, traveller) = (
        random.choice(&mut run.levels),
        random.choice(&mut run.travellers),
    );
    match random.u8(..8) {
        0 => list(&mut run.loaded, String::new(), random, text),
        1 => text(&mut level?.name, random),
        2 => level?.moves = random.bool().then(Vec::new),
        3 => moves(level?.moves.as_mut()?, random),
        4 => traveller?.is_dead ^= true,
        5 => path(&mut traveller?.path, random),
        _ => moves(&mut traveller?.moves, random),
    }
    run.to_bytes().ok()
}

pub fn moves(rounds: &mut Rounds, random: &mut Rng) {
    list(rounds, Vec::new(), random, |round, random| {
        let mut pair = [String::new(), String::new()];
        pair.iter_mut().for_each(|end| path(end, random));
        list(round, pair, random, |pair, random| {
            path(&mut pair[random.usize(..2)], random)
        });
    });
}

fn path(path: &mut String, random: &mut Rng) {
    if random.u8(..8) == 0 {
        return text(path, random);
    }
    let steps = [
        ["/0.Room", "/0.Cave", "/0.Mine"],
        ["/0.Hero", "/0.Cart", "/0.Chest"],
        ["/0.Map", "/0.Imp", "/1.Wheel"],
    ];
    *path = steps[..random.usize(1..=3)]
        .iter()
        .map(|names| names[random.usize(..3)])
        .collect();
}
