//! Doors, the lever and deaths, as the window uses them.

use glam::Vec2;
use hecs_rewind::Archive;
use rewind_demo::{Door, Game, Journey, Level, Mark, Summary, bots};

fn play_until_a_death(game: &mut Game) {
    for _ in 0..600 {
        game.play(&bots::curious(game)).unwrap();
        if game.fallen().is_some() {
            return;
        }
    }
    panic!("nobody died");
}

#[test]
fn the_exit_opens_only_once_the_lever_is_pulled_and_stays_open_through_a_rewind_and_a_save() {
    let mut journey = Journey::new(Level::chambers()).unwrap();
    assert_eq!(journey.door_at(Vec2::new(24.0, 11.0)), Some(Door::Exit));
    journey.go(Door::Exit).unwrap();
    let (start, exit) = (
        journey.game.timeline.current().unwrap(),
        Vec2::new(24.0, 5.0),
    );
    assert_eq!(journey.door_at(exit), None);

    play_until_a_death(&mut journey.game);
    assert!(
        journey
            .game
            .timeline
            .events()
            .of::<Mark>()
            .any(|(_, mark)| matches!(mark, Mark::Death(..)))
    );
    let summary: Summary = journey.save().unwrap().header.details().unwrap().unwrap();
    assert_eq!(
        (&*summary.chamber, &summary.squad[0]),
        ("Armoury", &("Ayla".to_owned(), 0))
    );
    journey.game.seek(start).unwrap();
    assert!(
        journey.game.fallen().is_none()
            && journey
                .squad()
                .unwrap()
                .iter()
                .all(|(_, hero)| hero.is_some())
    );

    let bytes = journey.save().unwrap().to_bytes().unwrap();
    let (resumed, respawned) =
        Journey::resume(Level::chambers(), &Archive::open(&bytes).unwrap()).unwrap();
    assert_eq!(resumed.door_at(exit), Some(Door::Exit));
    assert!(
        respawned.iter().any(|path| path.name() == Some("Ayla")),
        "{respawned:?}"
    );
    let elsewhere = Journey::resume(vec![Level::gatehouse()], &Archive::open(&bytes).unwrap());
    assert!(elsewhere.is_err_and(|error| error.to_string().contains("no such chamber")));
}

#[test]
fn motes_stay_in_the_room_and_rewind() {
    let mut game = Game::new(Level::gatehouse()).unwrap();
    game.add_motes(500);
    let (start, checksum) = (game.record().unwrap(), game.timeline.checksum());
    (0..400).for_each(|_| game.play(&[]).unwrap());
    let size = game.level.size();
    assert!(
        game.world
            .query_mut::<&rewind_demo::Mote>()
            .into_iter()
            .all(|it| it.at.clamp(Vec2::ZERO, size) == it.at)
    );
    assert_ne!(game.timeline.checksum(), checksum);
    game.seek(start).unwrap();
    assert_eq!(game.timeline.checksum(), checksum);
}
