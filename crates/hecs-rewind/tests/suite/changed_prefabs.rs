//! A patch to a prefab reaches what it built, whether that was placed or spawned.

use hecs_rewind::{Archive, Context, Node, RegistryBuilder, Report};

use crate::common::*;

#[derive(Clone, Copy)]
struct Wolf {
    health: u32,
    burns: bool,
    children: &'static [&'static str],
}

const OLD: Wolf = Wolf {
    health: 30,
    burns: false,
    children: &["Tail"],
};
const NEW: Wolf = Wolf {
    health: 45,
    burns: true,
    children: &["Tail", "Collar"],
};

impl Wolf {
    fn node(self) -> Node {
        let mut wolf = Node::new("Wolf", (Health(self.health), Sprite("wolf")));
        if self.burns {
            wolf = wolf.with((Burning,));
        }
        let children = self
            .children
            .iter()
            .map(|name| Node::new(name, (at(1.0), Sprite(name))));
        children.fold(wolf, Node::child)
    }

    fn registry(self) -> RegistryBuilder {
        builder().prefab("wolf", move |(): &(), _| Ok(self.node()))
    }

    /// A level with wolves 0 and 1.
    fn level(self) -> Game {
        let mut game = Game::with(self.registry());
        (0..2).for_each(|_| _ = game.instantiate(None, "wolf", ()));
        game.mark_placed();
        game
    }

    /// The level, with wolves 2 and 3 spawned in play.
    fn pack(self) -> Game {
        let mut game = self.level();
        (0..2).for_each(|_| _ = game.instantiate(None, "wolf", ()));
        game
    }

    fn load(self, from: &mut Game) -> Game {
        let mut game = self.level();
        game.load(&from.save());
        game
    }
}

fn of_each<T>(look: impl Fn(&str) -> T) -> [T; 4] {
    [0, 1, 2, 3].map(|number| look(&format!("/{number}.Wolf")))
}

fn have(game: &Game, child: &str) -> [bool; 4] {
    of_each(|wolf| game.find(&format!("{wolf}/0.{child}")).is_some())
}

fn healths(game: &Game) -> [u32; 4] {
    of_each(|wolf| game.of::<Health>(wolf).unwrap().0)
}

fn burning(game: &Game) -> [bool; 4] {
    of_each(|wolf| game.of::<Burning>(wolf).is_some())
}

#[test]
fn a_value_follows_the_prefab_until_the_player_changes_it() {
    let mut game = OLD.pack();
    for wolf in ["/1.Wolf", "/3.Wolf"] {
        game.set(game.find(wolf).unwrap(), Health(7));
    }
    let mut game = NEW.load(&mut game);
    assert_eq!(healths(&game), [45, 7, 45, 7]);
    assert_eq!(healths(&OLD.load(&mut game)), [30, 7, 30, 7]);
}

#[test]
fn a_gained_component_arrives_and_stays_off_once_the_player_has_removed_it() {
    let mut game = NEW.load(&mut OLD.pack());
    assert_eq!(burning(&game), [true; 4]);
    for wolf in ["/1.Wolf", "/3.Wolf"] {
        game.world
            .remove_one::<Burning>(game.find(wolf).unwrap())
            .unwrap();
    }
    let mut game = NEW.load(&mut game);
    assert_eq!(burning(&NEW.load(&mut game)), [true, false, true, false]);
}

#[test]
fn a_lost_component_goes_but_not_one_that_the_player_added() {
    let mut game = NEW.pack();
    game.set(game.find("/2.Wolf").unwrap(), at(3.0));
    let game = OLD.load(&mut game);
    assert_eq!(
        (burning(&game), game.of("/2.Wolf")),
        ([false; 4], Some(at(3.0)))
    );
}

#[test]
fn a_gained_child_arrives_whole_under_the_living_and_stays_destroyed() {
    let mut game = OLD.pack();
    let dead = ["/0.Wolf", "/3.Wolf"].map(|it| game.find(it).unwrap());
    game.scene.despawn(&mut game.world, &dead).unwrap();
    let mut game = NEW.load(&mut game);
    assert_eq!(have(&game, "Collar"), [false, true, true, false]);
    let collar = game.find("/2.Wolf/0.Collar").unwrap();
    assert_eq!(game.scene.parent(&game.world, collar), game.find("/2.Wolf"));
    assert_eq!(
        (game.get(collar), game.get(collar)),
        (Some(at(1.0)), Some(Sprite("Collar")))
    );

    game.scene.despawn(&mut game.world, &[collar]).unwrap();
    assert_eq!(
        have(&NEW.load(&mut game), "Collar"),
        [false, true, false, false]
    );
}

#[test]
fn a_lost_child_goes_unless_the_player_has_changed_it() {
    let mut game = NEW.pack();
    for collar in ["/1.Wolf/0.Collar", "/3.Wolf/0.Collar"] {
        game.set(game.find(collar).unwrap(), at(9.0));
    }
    let game = OLD.load(&mut game);
    assert_eq!(have(&game, "Collar"), [false, true, false, true]);
    assert_eq!(have(&game, "Tail"), [true; 4]);
}

/// A prefab that rolls dice, and so may build something else with no patch at all.
fn rolled(wolf: Wolf) -> RegistryBuilder {
    builder().prefab("wolf", move |(): &(), context| {
        *context.get_mut::<u64>()? += 1;
        Ok(wolf.node())
    })
}

fn load_rolled_wolf(registry: RegistryBuilder) -> (Game, Report) {
    let (mut old, mut game, mut dice) = (Game::with(rolled(OLD)), Game::with(registry), 0_u64);
    let context = Context::new().with_mut(&mut dice);
    old.scene
        .instantiate_with(&mut old.world, None, "wolf", (), &context)
        .unwrap();
    let bytes = old.save();
    let report =
        game.registry
            .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context);
    (game, report.unwrap())
}

#[test]
fn a_prefab_that_rolls_dice_is_held_back_until_the_game_vouches_for_it() {
    let (game, report) = load_rolled_wolf(rolled(NEW));
    assert_eq!(
        (game.of("/0.Wolf"), game.find("/0.Wolf/0.Collar")),
        (Some(Health(30)), None)
    );
    assert_eq!(report.held_back[0].name, "wolf");

    let (game, report) = load_rolled_wolf(rolled(NEW).follow_patches("wolf"));
    assert_eq!(
        (game.of("/0.Wolf"), report.held_back),
        (Some(Health(45)), vec![])
    );
    assert!(game.find("/0.Wolf/0.Collar").is_some());
}

#[test]
fn a_prefab_that_reads_a_clock_is_not_taken_for_a_patched_one() {
    let registry = builder().prefab("wolf", |(): &(), context| {
        let is_night = *context.get::<bool>()?;
        Ok(if is_night { NEW } else { OLD }.node())
    });
    let Game {
        registry,
        scene,
        mut world,
        ..
    } = Game::with(registry);
    scene
        .instantiate_with(&mut world, None, "wolf", (), &Context::new().with(&true))
        .unwrap();
    let bytes = registry.save(&mut world).unwrap().to_bytes().unwrap();
    let by_day = Context::new().with(&false);
    let report = registry
        .load_with(&mut world, &Archive::open(&bytes).unwrap(), &by_day)
        .unwrap();
    assert!(
        report.exact && report.patched.is_empty() && report.retired.is_empty(),
        "{report}"
    );
    assert_eq!(report.held_back[0].name, "wolf");
}
