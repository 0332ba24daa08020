use std::cell::Cell;

use hecs_rewind::slots::{Memory, SlotError, Slots, Status};

use super::fuse::{at_every_call, turn};
use super::game::{Game, REGISTRY, context};

#[test]
fn a_panic_on_the_worker_is_reported_and_loses_no_save() {
    let _turn = turn();
    let save = |step| {
        let mut game = Game::new(&REGISTRY);
        game.play(step);
        (
            REGISTRY.save_with(&mut game.world, context!(game)).unwrap(),
            game.state(),
        )
    };
    let fresh = || {
        let mut slots = Slots::new(Memory::new());
        slots.quick_save(save(1).0);
        slots.flush();
        (slots, Some(save(2).0))
    };
    let (old, new, request) = (save(1).1, save(2).1, Cell::new(None));
    let operation = |(slots, save): &mut (Slots, Option<_>)| {
        request.set(Some(slots.quick_save(save.take().unwrap())));
        slots.flush();
    };
    let stored = |slots: &mut Slots| {
        let (request, mut game) = (slots.quick_load(), Game::new(&REGISTRY));
        let Status::Loaded(loaded) = slots.wait(request).unwrap().status else {
            panic!("the slot is lost")
        };
        REGISTRY
            .load_with(&mut game.world, &loaded.archive, context!(game))
            .unwrap();
        game.state()
    };
    at_every_call(
        "serialize drop",
        fresh,
        operation,
        |(mut slots, _), _, site| {
            let status = slots.wait(request.get().unwrap()).unwrap().status;
            assert!(matches!(status, Status::Failed(SlotError::Panicked(text)) if text == site));
            assert_eq!(stored(&mut slots), old);
            slots.quick_save(save(2).0);
            assert_eq!(stored(&mut slots), new);
        },
    );
}
