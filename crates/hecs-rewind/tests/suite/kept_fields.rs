//! What a load gives the kept fields that no save holds.

use std::collections::HashMap;

use hecs::Entity;
use hecs_rewind::{Node, Report, Rewind};
use serde::{Deserialize, Serialize};

use crate::common::{Game, builder};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Texture(u32);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Layer {
    #[rewind(keep)]
    #[serde(skip)]
    texture: Texture,
    frame: u32,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Look {
    by_name: HashMap<String, Layer>,
    in_order: Vec<Layer>,
    hat: Option<Layer>,
    timer: u32,
}

/// It has no serde derive.
#[derive(Clone, Rewind)]
struct Icon {
    #[rewind(keep)]
    texture: Texture,
}

fn layer(texture: u32) -> Layer {
    Layer {
        texture: Texture(texture),
        frame: 0,
    }
}

fn look() -> Look {
    let by_name = [("body".to_owned(), layer(1)), ("head".to_owned(), layer(2))].into();
    Look {
        by_name,
        in_order: vec![layer(3)],
        hat: Some(layer(4)),
        timer: 0,
    }
}

fn game() -> Game {
    let builder = builder()
        .component::<Look>("look")
        .component::<Icon>("icon");
    Game::with(builder.prefab("knight", |(): &(), _| Ok(Node::new("Knight", (look(),)))))
}

fn textures(game: &Game, entity: Entity) -> [u32; 4] {
    let look = game.world.get::<&Look>(entity).unwrap();
    [
        &look.by_name["body"],
        &look.by_name["head"],
        &look.in_order[0],
        look.hat.as_ref().unwrap(),
    ]
    .map(|it| it.texture.0)
}

fn blank(report: &Report) -> Vec<(Entity, &str, &str)> {
    report
        .blank
        .iter()
        .map(|it| (it.entity.unwrap(), &*it.holder.name, it.field))
        .collect()
}

fn play(game: &mut Game, entity: Entity) {
    let mut look = game.world.get::<&mut Look>(entity).unwrap();
    look.timer += 1;
    look.by_name.values_mut().for_each(|layer| layer.frame += 1);
}

#[test]
fn they_come_from_the_live_value_the_level_or_the_prefab() {
    let mut game = game();
    let [alive, dead] = ["Alive", "Dead"].map(|name| game.spawn(None, name, (look(),)));
    game.scene.mark_placed(&mut game.world, "level");
    let all = [alive, dead, game.instantiate(None, "knight", ())];
    all.iter().for_each(|&it| play(&mut game, it));
    let bytes = game.save();
    play(&mut game, alive);
    game.world.despawn(dead).unwrap();
    assert_eq!(blank(&game.load(&bytes)), []);
    assert_eq!(all.map(|it| textures(&game, it)), [[1, 2, 3, 4]; 3]);
}

#[test]
fn each_that_has_no_source_is_reported() {
    let edits: [fn(&mut Look); 3] = [
        |look| _ = look.by_name.remove("head"),
        |look| look.in_order[0].frame = 9,
        |look| look.hat = None,
    ];
    for (edit, after) in edits
        .into_iter()
        .zip([[1, 0, 3, 4], [1, 2, 0, 4], [1, 2, 3, 0]])
    {
        let mut game = game();
        let hero = game.spawn(None, "Hero", (look(),));
        game.scene.mark_placed(&mut game.world, "level");
        play(&mut game, hero);
        let bytes = game.save();
        edit(&mut game.world.get::<&mut Look>(hero).unwrap());
        let report = game.load(&bytes);
        assert_eq!(
            (blank(&report), textures(&game, hero)),
            (vec![(hero, "look", "Layer.texture")], after)
        );
        assert!(
            report
                .to_string()
                .contains("`Layer.texture` in component `look` of /0.Hero"),
            "{report}"
        );
    }
}

#[test]
fn an_object_with_no_prefab_is_reported_with_or_without_a_serde_derive() {
    let mut game = game();
    let hero = game.world.spawn((
        look(),
        Icon {
            texture: Texture(5),
        },
    ));
    let bytes = game.save();
    assert_eq!(
        blank(&game.load(&bytes)),
        [
            (hero, "look", "Layer.texture"),
            (hero, "icon", "Icon.texture")
        ]
    );
    assert_eq!(game.world.get::<&Icon>(hero).unwrap().texture, Texture(0));
}

#[test]
fn they_are_filled_or_reported_within_a_foreign_container_and_behind_a_conversion() {
    #[derive(Clone, Serialize, Deserialize)]
    struct ForeignMap<K, V>(Vec<(K, V)>);

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Layers(ForeignMap<String, Layer>, u32);

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    #[serde(from = "u32", into = "u32")]
    struct Converted(#[rewind(keep)] Texture, u32);

    impl From<u32> for Converted {
        fn from(frame: u32) -> Self {
            Self(Texture::default(), frame)
        }
    }

    impl From<Converted> for u32 {
        fn from(value: Converted) -> Self {
            value.1
        }
    }

    let mut game = Game::with(
        builder()
            .component::<Layers>("layers")
            .component::<Converted>("converted"),
    );
    let layers = |frame| Layers(ForeignMap(vec![("body".into(), layer(2))]), frame);
    let placed = game.spawn(None, "Placed", (layers(0),));
    game.mark_placed();
    game.set(placed, layers(1));
    let spawned = game.world.spawn((layers(0), Converted(Texture(3), 1)));
    game.world.spawn((Layers(ForeignMap(vec![]), 0),));
    let bytes = game.save();
    game.set(placed, layers(2));
    assert_eq!(
        blank(&game.load(&bytes)),
        [
            (spawned, "layers", "Layer.texture"),
            (spawned, "converted", "Converted.0")
        ]
    );
    assert_eq!(
        game.get::<Layers>(placed).unwrap().0.0[0].1.texture,
        Texture(2)
    );
}
