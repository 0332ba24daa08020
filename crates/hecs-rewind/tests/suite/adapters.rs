//! Fields that the derive takes because serde's does, or through an alias.

use hecs::{Entity, World};
use hecs_rewind::desync::{self, Change};
use hecs_rewind::{Context, Registry, Rewind, Rule};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::{Game, Health, builder};

/// Another crate's type, with no traits but `Clone`.
#[derive(Clone)]
struct Area {
    x: f32,
    owner: Option<Entity>,
}

fn area(x: f32) -> Area {
    Area { x, owner: None }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Area")]
struct AreaDef {
    x: f32,
    owner: Option<Entity>,
}

mod widths {
    use super::*;

    pub fn serialize<S: Serializer>(areas: &[Area], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(areas.iter().map(|it| it.x))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Area>, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().map(area).collect())
    }
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
enum Shape {
    Point,
    #[serde(with = "AreaDef")]
    Box(Area),
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Camera {
    #[serde(with = "AreaDef")]
    view: Area,
    #[serde(default, with = "widths")]
    by_module: Vec<Area>,
    #[serde(
        serialize_with = "widths::serialize",
        deserialize_with = "widths::deserialize"
    )]
    by_functions: Vec<Area>,
    shape: Shape,
}

fn camera(x: f32) -> Camera {
    Camera {
        view: area(x),
        by_module: vec![area(x)],
        by_functions: vec![area(x)],
        shape: Shape::Box(area(x)),
    }
}

fn widths_of(game: &Game, entity: Entity) -> [f32; 4] {
    let camera = game.world.get::<&Camera>(entity).unwrap();
    let Shape::Box(shape) = &camera.shape else {
        panic!("it is a box")
    };
    [
        camera.view.x,
        camera.by_module[0].x,
        camera.by_functions[0].x,
        shape.x,
    ]
}

#[test]
fn a_field_with_an_adapter_rewinds_saves_and_is_seen_by_diff() {
    let mut game = Game::with(builder().component::<Camera>("camera"));
    let entity = game.world.spawn((camera(1.0),));
    let (first, bytes, checksum) = (game.record(), game.save(), game.timeline.checksum());
    game.world.insert_one(entity, camera(2.0)).unwrap();
    let second = game.record();
    assert_ne!(game.timeline.checksum(), checksum);
    let changes: Vec<Change> = game
        .timeline
        .diff(first, second)
        .unwrap()
        .into_iter()
        .map(|it| it.change)
        .collect();
    assert_eq!(
        changes,
        ["view", "by_module", "by_functions", "shape.0"].map(|field| Change::Field(field.into()))
    );
    game.seek(first);
    assert_eq!(widths_of(&game, entity), [1.0; 4]);
    game.seek(second);
    game.load(&bytes);
    assert_eq!(widths_of(&game, entity), [1.0; 4]);
}

#[test]
fn a_field_with_an_adapter_costs_nothing_while_it_stands_still() {
    let mut game = Game::with(builder().component::<Camera>("camera"));
    game.world.spawn((camera(1.0),));
    (0..3).for_each(|_| _ = game.record());
    let bytes = game.timeline.bytes();
    (0..100).for_each(|_| _ = game.record());
    assert_eq!(game.timeline.bytes(), bytes);
}

#[test]
fn an_entity_behind_an_adapter_is_found_and_mapped() {
    let mut world = World::new();
    let [old, new] = [(), ()].map(|()| world.spawn(()));
    let mut camera = Camera {
        view: Area {
            x: 0.0,
            owner: Some(old),
        },
        ..camera(0.0)
    };
    camera.map_entities(&mut |entity| if entity == old { new } else { entity });
    assert_eq!(camera.view.owner, Some(new));
}

#[test]
fn an_adapter_may_have_only_the_half_that_its_type_derives() {
    mod read_only {
        pub fn deserialize<'de, D: serde::Deserializer<'de>>(
            from: D,
        ) -> Result<crate::common::Health, D::Error> {
            serde::Deserialize::deserialize(from)
        }
    }

    #[derive(Serialize)]
    #[serde(remote = "Area")]
    struct WriteOnly {
        x: f32,
        owner: Option<Entity>,
    }

    #[derive(Clone, Deserialize, Rewind)]
    struct Setting(#[serde(with = "read_only")] Health);

    #[derive(Clone, Serialize, Rewind)]
    struct Logged(#[serde(with = "WriteOnly")] Area);

    /// It cannot be parsed.
    #[derive(Clone)]
    struct Mood(u8);

    impl std::fmt::Display for Mood {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.0.fmt(f)
        }
    }

    #[derive(Clone, Serialize, Rewind)]
    struct Shown(#[serde(with = "::serde_with::As::<serde_with::DisplayFromStr>")] Mood);

    assert!(Shown(Mood(1)).same(&Shown(Mood(1))) && !Shown(Mood(1)).same(&Shown(Mood(2))));
    assert!(
        Setting(Health(1)).same(&Setting(Health(1)))
            && !Setting(Health(1)).same(&Setting(Health(2)))
    );
    assert!(
        Logged(area(1.0)).same(&Logged(area(1.0))) && !Logged(area(1.0)).same(&Logged(area(2.0)))
    );
}

#[test]
fn a_cloned_field_hides_no_desync_and_stays_out_of_the_checksum() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Hitbox {
        #[rewind(clone)]
        #[serde(with = "AreaDef")]
        area: Area,
    }

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Hitboxes(Vec<Hitbox>);

    let mut game = Game::with(builder().component::<Hitboxes>("hitboxes"));
    let hitboxes = |x| Hitboxes(vec![Hitbox { area: area(x) }]);
    let (entity, mut forgotten) = (game.world.spawn((hitboxes(0.0),)), 0.0);
    game.record();
    let checksum = game.timeline.checksum();
    let result = desync::check(
        &game.registry,
        &mut game.world,
        &Context::new(),
        9,
        3,
        |world, _, _| {
            forgotten += 1.0;
            world.insert_one(entity, hitboxes(forgotten)).unwrap();
        },
    );
    assert!(
        result
            .unwrap_err()
            .to_string()
            .contains("`hitboxes` differs")
    );
    game.record();
    assert_eq!(game.timeline.checksum(), checksum);
}

#[test]
fn function_pointers_rewind_behind_an_alias() {
    type Callback = fn(&mut World, Entity);
    type MaybeCallback = Option<fn(&mut World, Entity)>;
    type Callbacks = Vec<fn(&mut World, Entity)>;

    #[derive(Clone, Rewind)]
    struct Trigger(Callback, Option<Callback>, MaybeCallback, Callbacks);

    let trigger = |call: Callback| Trigger(call, Some(call), Some(call), vec![call]);
    let mut game =
        Game::with(Registry::builder().component_with("trigger", Rule::<Trigger>::unsaved()));
    let entity = game.world.spawn((
        Health(0),
        trigger(|world, it| world.get::<&mut Health>(it).unwrap().0 += 1),
    ));
    let frame = game.record();
    game.world.insert_one(entity, trigger(|_, _| ())).unwrap();
    game.record();
    game.seek(frame);
    let Trigger(a, b, c, d) = (*game.world.get::<&Trigger>(entity).unwrap()).clone();
    [a, b.unwrap(), c.unwrap(), d[0]]
        .into_iter()
        .for_each(|call| call(&mut game.world, entity));
    assert_eq!(game.world.get::<&Health>(entity).unwrap().0, 4);
}

#[test]
fn a_type_with_a_kept_field_may_name_its_own_serde() {
    use serde as renamed;

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    #[serde(crate = "renamed")]
    struct Look(u32, #[rewind(keep)] u32);

    let mut game = Game::with(builder().component::<Look>("look"));
    let entity = game.world.spawn((Look(5, 6),));
    let bytes = game.save();
    game.load(&bytes);
    assert_eq!(game.world.get::<&Look>(entity).unwrap().0, 5);
}
