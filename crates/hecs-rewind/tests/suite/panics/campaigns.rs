use hecs_rewind::Archive;
use hecs_rewind::campaign::{Campaign, CampaignError, Traveller};

use super::fuse::{at_every_call, tick, turn};
use super::game::{Game, Note, REGISTRY, State, build_hero, context};

struct Run {
    game: Game,
    campaign: Campaign,
}

impl Run {
    fn new() -> Self {
        Self {
            game: Game::empty(&REGISTRY),
            campaign: Campaign::new(&REGISTRY),
        }
    }

    fn in_the_village() -> Self {
        let mut run = Self::new();
        run.enter();
        run.game.play(1);
        run.game.die();
        run
    }

    fn on_the_road() -> Self {
        let mut run = Self::in_the_village();
        run.leave();
        run
    }

    fn enter(&mut self) {
        let Self { game, campaign } = self;
        let entered = campaign.enter(&mut game.world, "Village", context!(game), |world| {
            tick("build");
            let hero = build_hero(&game.scene, world);
            Ok(world.insert_one(hero, Traveller)?)
        });
        entered.unwrap();
    }

    fn leave(&mut self) {
        self.campaign
            .leave(&mut self.game.world, "Village", context!(self.game))
            .unwrap();
    }

    fn save(&mut self) -> Result<Vec<u8>, CampaignError> {
        Ok(self
            .campaign
            .save(&mut self.game.world, context!(self.game))?
            .to_bytes()?)
    }

    fn load(&mut self, bytes: &[u8]) {
        let archive = Archive::open(bytes).unwrap();
        self.campaign = Campaign::load(
            &REGISTRY,
            &mut self.game.world,
            &archive,
            context!(self.game),
        )
        .unwrap()
        .0;
    }

    /// All of a saved run, as it shows in the village.
    fn resume(&mut self, bytes: &[u8]) -> State {
        self.load(bytes);
        self.enter();
        self.game.assert_sound_world();
        self.game.state()
    }
}

fn survives(sites: &str, fresh: impl Fn() -> Run, operation: impl Fn(&mut Run)) {
    let _turn = turn();
    let mut run = fresh();
    let before = run.save().unwrap();
    operation(&mut run);
    let whole = [&before, &run.save().unwrap()].map(|bytes| Run::new().resume(bytes));
    at_every_call(sites, fresh, operation, |mut run, _, _| {
        run.game.assert_sound_world();
        match run.save() {
            Ok(bytes) => assert!(
                whole.contains(&run.resume(&bytes)),
                "{:#?}",
                run.game.state()
            ),
            Err(CampaignError::Other(hecs_rewind::Error::Interrupted)) => {
                assert_eq!(run.resume(&before), whole[0])
            }
            Err(error) => panic!("{error}"),
        }
    });
}

#[test]
fn in_leaving() {
    survives(
        "clone drop serialize map provider before_remove after_restore",
        Run::in_the_village,
        Run::leave,
    );
}

#[test]
fn in_entering() {
    survives(
        "build deserialize prefab map provider after_revive after_restore",
        Run::on_the_road,
        Run::enter,
    );
}

#[test]
fn in_enlisting_between_levels() {
    let fresh = || {
        let mut run = Run::on_the_road();
        run.game
            .scene
            .spawn(&mut run.game.world, None, "Dog", (Note(0),))
            .unwrap();
        run
    };
    survives(
        "serialize before_remove",
        fresh,
        |Run { game, campaign }| {
            let dog = game
                .scene
                .find(&game.world, &"/0.Dog".parse().unwrap())
                .unwrap();
            campaign
                .enlist(&mut game.world, dog, context!(game))
                .unwrap();
        },
    );
}

#[test]
fn in_loading_a_run() {
    let bytes = (turn(), Run::on_the_road().save().unwrap()).1;
    let fresh = || {
        let mut run = Run::in_the_village();
        run.game.play(2);
        run.game.die();
        run
    };
    survives(
        "deserialize provider before_remove after_restore",
        fresh,
        |run| run.load(&bytes),
    );
}
