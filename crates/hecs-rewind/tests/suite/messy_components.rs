use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hecs::{Entity, World};
use hecs_rewind::{
    Archive, Capture, Context, Node, Registry, RegistryBuilder, Rewind, Rule, Timeless,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Has neither serde nor `Default`.
#[derive(Clone, Debug, PartialEq)]
struct Texture(u32);

#[derive(Clone, Debug, PartialEq, Rewind)]
struct Animated {
    #[rewind(keep)]
    texture: Texture,
    #[serde(rename = "n")]
    frame: u32,
}

fn animated(texture: u32, frame: u32) -> Animated {
    Animated {
        texture: Texture(texture),
        frame,
    }
}

fn with_textures(first: u32) -> Game {
    let builder = Registry::builder().component::<Animated>("animated");
    let mut game = Game::with(builder.prefab("bat", move |(): &(), _| {
        Ok(Node::new("Bat", (animated(first + 1, 0),)))
    }));
    game.spawn(None, "Torch", (animated(first, 0),));
    game.mark_placed();
    game
}

#[test]
fn a_texture_keeps_its_live_or_prefab_value_while_the_frame_rewinds_and_loads() {
    let mut game = with_textures(10);
    let (torch, bat) = (
        game.find("/0.Torch").unwrap(),
        game.instantiate(None, "bat", ()),
    );
    game.set(torch, animated(10, 3));
    game.set(bat, animated(55, 4));
    let (bytes, frame) = (game.save(), game.record());
    game.set(torch, animated(77, 9));
    game.world.despawn(bat).unwrap();
    game.record();
    game.seek(frame);
    assert_eq!(
        (game.get(torch), game.get(bat)),
        (Some(animated(77, 3)), Some(animated(11, 4)))
    );

    let mut without_torch = with_textures(30);
    without_torch.world.despawn(torch).unwrap();
    for (mut game, textures) in [
        (game, [77, 11]),
        (with_textures(20), [20, 21]),
        (without_torch, [30, 31]),
    ] {
        assert!(game.load(&bytes).lost.is_empty());
        assert_eq!(
            (game.of("/0.Torch"), game.of("/0.Bat")),
            (
                Some(animated(textures[0], 3)),
                Some(animated(textures[1], 4))
            )
        );
    }
}

#[test]
fn a_revived_entity_does_not_get_its_neighbours_texture() {
    let mut game = with_textures(0);
    let [first, second] = [1, 2].map(|texture| game.world.spawn((animated(texture, 0),)));
    game.record();
    game.world.despawn(first).unwrap();
    let frame = game.record();
    game.world.despawn(second).unwrap();
    game.seek(frame);
    assert_eq!(game.get(second), Some(animated(2, 0)));
}

#[test]
fn a_kept_field_with_no_source_is_a_reported_loss_unless_it_has_a_default() {
    #[derive(Clone, Debug, PartialEq, Rewind)]
    enum Voice<T> {
        Silent,
        Playing(#[rewind(keep)] Option<Texture>, T),
    }
    let builder = || {
        Registry::builder()
            .component::<Animated>("animated")
            .component::<Voice<u8>>("voice")
    };
    let mut game = Game::with(builder());
    let entity = game
        .world
        .spawn((animated(1, 2), Voice::Playing(Some(Texture(1)), 7_u8)));
    let silent = game.world.spawn((Voice::<u8>::Silent,));
    let mut later = Game::with(builder());
    let report = later.load(&game.save());
    assert_eq!(
        (report.lost[0].entity, &report.lost[0].components[..]),
        (entity, &["animated".to_owned()][..])
    );
    assert_eq!(
        (later.get(entity), later.get(silent)),
        (Some(Voice::Playing(None, 7_u8)), Some(Voice::<u8>::Silent))
    );
}

#[test]
fn a_handle_can_be_saved_as_an_asset_key() {
    #[derive(Clone, Debug, PartialEq, Rewind)]
    struct Skin(usize);
    struct Assets([&'static str; 2]);
    let builder = || {
        let to_key =
            |skin: &Skin, context: &Context<'_>| Ok(context.get::<Assets>()?.0[skin.0].to_owned());
        let from_key = |key: String, context: &Context<'_>| {
            Ok(Skin(
                context
                    .get::<Assets>()?
                    .0
                    .iter()
                    .position(|name| *name == key)
                    .ok_or("no such asset")?,
            ))
        };
        Registry::builder()
            .component_with("skin", Rule::converted(to_key, from_key))
            .build()
            .unwrap()
    };
    let mut world = World::new();
    let entity = world.spawn((Skin(0),));
    let bytes = builder()
        .save_with(&mut world, &Context::new().with(&Assets(["orc", "elf"])))
        .unwrap()
        .to_bytes()
        .unwrap();
    let mut load = |names| {
        builder().load_with(
            &mut world,
            &Archive::open(&bytes).unwrap(),
            &Context::new().with(&Assets(names)),
        )
    };
    assert_eq!(
        load(["elf", "ent"]).unwrap_err().to_string(),
        "component `skin` of /0# could not be loaded: no such asset"
    );
    load(["elf", "orc"]).unwrap();
    assert_eq!(*world.get::<&Skin>(entity).unwrap(), Skin(1));
}

/// Changes `before` to `after`, and checks that a seek undoes it and, if `saved`, that a load into a new game does.
fn round_trip<T: hecs::Component + Clone + PartialEq>(
    builder: impl Fn() -> RegistryBuilder,
    before: T,
    after: T,
    saved: bool,
) {
    let mut game = Game::with(builder());
    let entity = game.world.spawn((before.clone(),));
    let (bytes, first) = (game.save(), game.record());
    game.set(entity, after.clone());
    let second = game.record();
    game.seek(first);
    assert!(game.get(entity) == Some(before.clone()));
    game.seek(second);
    assert!(game.get(entity) == Some(after));
    let mut later = Game::with(builder());
    later.load(&bytes);
    assert!(later.get(entity) == saved.then_some(before));
}

#[test]
fn two_versions_of_glam_work_with_no_wrapper() {
    #[derive(Clone, PartialEq, Serialize, Deserialize, Rewind)]
    struct Mixed {
        pod: glam::Vec3,
        only_serde: glam_old::Quat,
        trail: Vec<glam_old::Vec3>,
        padded: Option<glam::Vec3A>,
    }
    let before = Mixed {
        pod: glam::Vec3::X,
        only_serde: glam_old::Quat::IDENTITY,
        trail: vec![glam_old::Vec3::Y],
        padded: Some(glam::Vec3A::Z),
    };
    let changes: [fn(&mut Mixed); 4] = [
        |it| it.pod.y = 2.0,
        |it| it.only_serde = -it.only_serde,
        |it| it.trail[0].z = 3.0,
        |it| it.padded = None,
    ];
    for change in changes {
        let mut after = before.clone();
        change(&mut after);
        round_trip(
            || Registry::builder().component::<Mixed>("mixed"),
            before.clone(),
            after,
            true,
        );
    }
    round_trip(
        || Registry::builder().component_with("new", Rule::<glam::Vec3>::plain()),
        glam::Vec3::X,
        glam::Vec3::Y,
        true,
    );
    round_trip(
        || Registry::builder().component_with("old", Rule::<glam_old::Vec3>::serde()),
        glam_old::Vec3::X,
        glam_old::Vec3::Y,
        true,
    );
}

#[test]
fn durations_borrowed_text_and_shared_constants_work() {
    #[derive(Clone, PartialEq, Serialize, Deserialize, Rewind)]
    struct Spell(
        Duration,
        Cow<'static, str>,
        Arc<[u16]>,
        Arc<str>,
        Arc<glam_old::Vec2>,
    );
    let before = Spell(
        Duration::from_millis(1500),
        "fire".into(),
        [1, 2].into(),
        "ignis".into(),
        glam_old::Vec2::X.into(),
    );
    let after = Spell(
        Duration::ZERO,
        String::from("ice").into(),
        [3].into(),
        "glacies".into(),
        glam_old::Vec2::Y.into(),
    );
    round_trip(
        || Registry::builder().component::<Spell>("spell"),
        before,
        after,
        true,
    );
}

#[test]
fn clocks_static_text_functions_and_trait_objects_rewind() {
    trait Brain: Send + Sync {
        fn mood(&self) -> u8;
        fn copy(&self) -> Box<dyn Brain>;
    }
    impl Brain for u8 {
        fn mood(&self) -> u8 {
            *self
        }
        fn copy(&self) -> Box<dyn Brain> {
            Box::new(*self)
        }
    }
    impl Clone for Box<dyn Brain> {
        fn clone(&self) -> Self {
            self.copy()
        }
    }
    #[derive(Clone, Rewind)]
    struct Script {
        since: Instant,
        label: &'static str,
        step: Option<fn(&u8) -> u8>,
        brains: Vec<Box<dyn Brain>>,
        #[rewind(keep)]
        texture: Texture,
    }
    impl PartialEq for Script {
        fn eq(&self, other: &Self) -> bool {
            let view = |it: &Self| {
                (
                    it.since,
                    it.label,
                    it.step.map(|step| step(&1)),
                    it.brains[0].mood(),
                    it.texture.0,
                )
            };
            view(self) == view(other)
        }
    }
    let before = Script {
        since: Instant::now(),
        label: "a",
        step: Some(|x| x + 1),
        brains: vec![Box::new(1)],
        texture: Texture(0),
    };
    let changes: [fn(&mut Script); 4] = [
        |it| it.since += Duration::from_secs(1),
        |it| it.label = "b",
        |it| it.step = Some(|x| x + 2),
        |it| it.brains[0] = Box::new(2),
    ];
    for change in changes {
        let mut after = before.clone();
        change(&mut after);
        round_trip(
            || Registry::builder().component_with("script", Rule::<Script>::unsaved()),
            before.clone(),
            after,
            false,
        );
    }
}

#[test]
fn static_text_is_saved_through_the_games_conversion() {
    #[derive(Clone, PartialEq, Rewind)]
    struct State(&'static str);
    let from_saved =
        |awake: bool, _: &Context<'_>| Ok(State(if awake { "awake" } else { "asleep" }));
    let rule = || Rule::converted(|state: &State, _| Ok(state.0 == "awake"), from_saved);
    round_trip(
        || Registry::builder().component_with("state", rule()),
        State("awake"),
        State("asleep"),
        true,
    );
}

#[test]
fn shared_mutable_state_compiles_once_the_game_has_chosen() {
    #[derive(Clone, Rewind)]
    struct Mixer {
        #[rewind(keep)]
        output: Arc<Mutex<u8>>,
        #[rewind(clone)]
        track: Arc<Mutex<u8>>,
    }
    let shared = |value| Arc::new(Mutex::new(value));
    let mut game =
        Game::with(Registry::builder().component_with("mixer", Rule::<Mixer>::unsaved()));
    let entity = game.world.spawn((Mixer {
        output: shared(1),
        track: shared(1),
    },));
    let frame = game.record();
    game.set(
        entity,
        Mixer {
            output: shared(2),
            track: shared(2),
        },
    );
    game.seek(frame);
    let Mixer { output, track } = game.get(entity).unwrap();
    assert_eq!((*output.lock().unwrap(), *track.lock().unwrap()), (2, 1));
}

#[test]
fn a_foreign_type_that_is_only_clone_rewinds() {
    round_trip(
        || Registry::builder().component_with("texture", Rule::<Texture>::cloned()),
        Texture(1),
        Texture(2),
        false,
    );
}

#[test]
fn a_foreign_component_that_is_not_clone_and_hides_a_reference_is_captured() {
    struct Joint {
        user_data: u64,
        solver_cache: Mutex<u8>,
    }
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct JointState(Entity);
    impl Capture<Joint> for JointState {
        fn capture(joint: &Joint) -> Self {
            Self(Entity::from_bits(joint.user_data).unwrap())
        }
        fn create(&self) -> Joint {
            Joint {
                user_data: self.0.to_bits().get(),
                solver_cache: 0.into(),
            }
        }
        fn restore(&self, joint: &mut Joint) {
            joint.user_data = self.0.to_bits().get();
        }
    }
    let anchor = |game: &Game| {
        JointState::capture(
            &game
                .world
                .get::<&Joint>(game.find("/0.Hinge").unwrap())
                .unwrap(),
        )
        .0
    };
    let builder = || Registry::builder().component_with("joint", Rule::foreign::<JointState>());
    let mut game = Game::with(builder());
    let wall = game.spawn(None, "Wall", ());
    let hinge = game.spawn(
        None,
        "Hinge",
        (Joint {
            solver_cache: 5.into(),
            ..JointState(wall).create()
        },),
    );
    let (bytes, frame) = (game.save(), game.record());
    Capture::restore(
        &JointState(hinge),
        &mut game.world.get::<&mut Joint>(hinge).unwrap(),
    );
    game.world.spawn((1_u8,));
    game.seek(frame);
    assert_eq!(
        (
            anchor(&game),
            *game
                .world
                .get::<&Joint>(hinge)
                .unwrap()
                .solver_cache
                .lock()
                .unwrap()
        ),
        (wall, 5)
    );

    let mut later = Game::with(builder());
    later.world.spawn_batch([(Timeless,); 5]);
    later.load(&bytes);
    assert_eq!(Some(anchor(&later)), later.find("/0.Wall"));
}

#[test]
fn a_kept_field_within_another_type_comes_from_the_level() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
    struct Layer(
        #[rewind(keep)]
        #[serde(skip)]
        u32,
        u32,
    );
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
    struct Look(Option<Box<Layer>>, Option<Box<Look>>);
    let look = |texture, frame| Look(Some(Box::new(Layer(texture, frame))), None);
    let mut game = Game::with(Registry::builder().component::<Look>("look"));
    let entity = game.world.spawn((look(7, 0),));
    game.mark_placed();
    game.set(entity, look(7, 1));
    let bytes = game.save();
    game.world.despawn(entity).unwrap();
    game.load(&bytes);
    assert_eq!(game.get(entity), Some(look(7, 1)));
}
