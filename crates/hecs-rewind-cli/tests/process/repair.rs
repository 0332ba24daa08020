//! `set`, `remove` and `salvage`. Each result is loaded as the game would load it.

use hecs_rewind::{Archive, Key, Report};

use super::*;

pub struct Loaded {
    scene: Scene,
    world: World,
    gold: u64,
    report: Report,
}

impl Loaded {
    fn find(&self, path: &str) -> Option<Entity> {
        self.scene.find(&self.world, &path.parse().unwrap())
    }

    pub fn health(&self, path: &str) -> Option<u32> {
        self.world.get::<&u32>(self.find(path)?).ok().map(|it| *it)
    }

    fn enemy_of(&self, path: &str) -> Option<Entity> {
        match self
            .world
            .get::<&Mind>(self.find(path).unwrap())
            .unwrap()
            .mood
        {
            Mood::Angry { at } => at,
            Mood::Calm => None,
        }
    }
}

/// Loads into the level of `Folder::with_saves`, as built.
pub fn load(bytes: &[u8]) -> Loaded {
    let (registry, mut world, mut gold) = (registry(), World::new(), 0_u64);
    let scene = Scene::new(&registry);
    build_yard(&scene, &mut world);
    let report = registry
        .load_with(
            &mut world,
            &Archive::open(bytes).unwrap(),
            &Context::new().with_mut(&mut gold),
        )
        .unwrap();
    Loaded {
        scene,
        world,
        gold,
        report,
    }
}

#[test]
fn set_changes_a_value_even_one_that_the_level_gave() {
    let folder = Folder::with_saves();
    folder.text("set b /0.Level/0.Hero health 55 -o c");
    folder.text("set c resource gold 18446744073709551615 -o d");
    let mind = r#"{"speed":-0.5,"stock":[[2,[340282366920938463463374607431768211455]]],"mood":{"Angry":{"at":{"reference":"/0.Level"}}}}"#;
    folder.text(&format!("set d /0.Level/0.Hero mind {mind} -o e"));
    let game = load(&folder.read("e"));
    assert_eq!(
        (game.health("/0.Level/0.Hero"), game.gold),
        (Some(55), u64::MAX)
    );
    assert_eq!(game.enemy_of("/0.Level/0.Hero"), game.find("/0.Level"));
    assert!(
        folder
            .text("show e /0.Level/0.Hero")
            .contains(&u128::MAX.to_string())
    );

    folder.text(r#"set b /0.Level/0.Hero mind {"speed":"inf","stock":{},"mood":{"Angry":{"at":null}}} -o f"#);
    assert_eq!(load(&folder.read("f")).enemy_of("/0.Level/0.Hero"), None);
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    let folder = Folder::with_saves();
    let before = folder.read("a");
    for (line, message) in [
        (
            "set b /0.Level/0.Hero health 1.5 -o c",
            "b: /0.Level/0.Hero health: found 1.5",
        ),
        (
            "set b /0.Level/0.Hero health five -o c",
            "the value is not JSON",
        ),
        (
            "set b /0.Level/0.Hero luck 1 -o c",
            "has no component `luck`; it has: ",
        ),
        (
            "set b /0.Level/0.Barrel health 1 -o c",
            "there is no living object /0.Level/0.Barrel",
        ),
        ("set b provider gold 1 -o c", "there is no provider `gold`"),
        (
            r#"set b /0.Level/0.Hero mind {"mood":"Sad","speed":1,"stock":[]} -o c"#,
            r#"mind.mood: found "Sad", where the save has {"Angry": ...}"#,
        ),
        (
            "remove b /0.Level/0.Hero rewind:name -o c",
            "cannot be removed",
        ),
        (
            r#"set b /0.Level/0.Hero rewind:parent {"reference":"/0.Level/0.Hero"} -o c"#,
            "would form a circle",
        ),
        (
            r#"set b /0.Level/0.Hero mind {"mood":{"Angry":{"at":null}},"speed":1,"stock":[[1,[]],[1,[]]]} -o c"#,
            "one key twice",
        ),
        ("set b /0.Level/0.Hero health 1 -o a", "a: it exists"),
    ] {
        let (status, text) = folder.run(line);
        assert!(status == 1 && text.contains(message), "{text}");
    }
    assert!(folder.read("a") == before && !folder.0.path().join("c").exists());
}

#[test]
fn what_is_removed_stays_gone_and_its_references_are_dead() {
    let folder = Folder::with_saves();
    folder.text("remove b /0.Level/0.Goblin -o c");
    folder.text("remove c /0.Level/0.Hero health -o d");
    let mut game = load(&folder.read("d"));
    let enemy = game.enemy_of("/0.Level/0.Hero").unwrap();
    assert_eq!(
        (
            game.find("/0.Level/0.Goblin"),
            game.health("/0.Level/0.Hero")
        ),
        (None, None)
    );
    game.world.extend([(); 9]);
    assert!(!game.world.contains(enemy));

    folder.text("remove b /0.Level -o e");
    assert_eq!(
        load(&folder.read("e"))
            .world
            .query_mut::<&u32>()
            .into_iter()
            .count(),
        0
    );
}

fn build_level(scene: &Scene, level: &str, world: &mut World) -> Result<(), hecs_rewind::BoxError> {
    let mind = |mood| Mind {
        mood,
        speed: 1.0,
        stock: BTreeMap::new(),
    };
    let rat = scene.spawn(
        world,
        None,
        "Rat",
        (1_u32, Key::new(&format!("{level} rat"))),
    )?;
    scene.spawn(world, Some(rat), "Flea", (2_u32,))?;
    if level == "Inn" {
        let ayla = scene.spawn(world, None, "Ayla", (Traveller, 9_u32, mind(Mood::Calm)))?;
        scene.spawn(world, Some(ayla), "Sword", (3_u32,))?;
        scene.spawn(world, None, "Brom", (Traveller, 8_u32))?;
        scene.spawn(world, None, "Host", (mind(Mood::Angry { at: Some(ayla) }),))?;
    }
    Ok(())
}

/// A run that has gone from the inn to the cave.
pub fn run() -> Vec<u8> {
    let (registry, mut world, mut gold) = (registry(), World::new(), 5_u64);
    let (scene, mut campaign, context) = (
        Scene::new(&registry),
        Campaign::new(&registry),
        Context::new().with_mut(&mut gold),
    );
    for level in ["Inn", "Cave"] {
        campaign
            .travel(&mut world, level, &context, |world| {
                build_level(&scene, level, world)
            })
            .unwrap();
    }
    campaign
        .save(&mut world, &context)
        .unwrap()
        .to_bytes()
        .unwrap()
}

/// Resumes, and then enters the inn as well.
fn resume(bytes: &[u8]) -> Loaded {
    let (registry, mut world, mut gold) = (registry(), World::new(), 0_u64);
    let (scene, context) = (Scene::new(&registry), Context::new().with_mut(&mut gold));
    let build = |level: &str, world: &mut World| build_level(&scene, level, world);
    let (mut campaign, resumed) = Campaign::resume(
        &registry,
        &mut world,
        &Archive::open(bytes).unwrap(),
        &context,
        build,
    )
    .unwrap();
    campaign
        .enter(&mut world, "Inn", &context, |world| build("Inn", world))
        .unwrap();
    drop(context);
    Loaded {
        scene,
        world,
        gold,
        report: resumed.report,
    }
}

#[test]
fn a_run_is_repaired_in_each_of_its_parts() {
    let folder = Folder::new();
    folder.write("0", run());
    let edits = [
        "set {} /0.Inn/0.Rat health 11",
        // Only the inn has met this variant, and the target is in a third part.
        r#"set {} /0.Inn/0.Ayla mind {"mood":{"Angry":{"at":{"reference":"/0.Cave/0.Rat"}}},"speed":2,"stock":[]}"#,
        "remove {} /0.Cave/0.Rat/0.Flea",
        "remove {} /0.Inn/0.Ayla/0.Sword",
        "remove {} /0.Inn/0.Brom",
        "remove {} /0.Inn/0.Rat/0.Flea health",
    ];
    for (at, edit) in edits.iter().enumerate() {
        folder.text(&format!(
            "{} -o {}",
            edit.replace("{}", &at.to_string()),
            at + 1
        ));
    }
    let game = resume(&folder.read("6"));
    assert_eq!(
        (
            game.health("/0.Inn/0.Rat"),
            game.health("/0.Inn/0.Ayla"),
            game.gold
        ),
        (Some(11), Some(9), 5)
    );
    assert_eq!(
        game.enemy_of("/0.Inn/0.Ayla"),
        Some(game.find("/0.Cave/0.Rat").unwrap())
    );
    assert_eq!(game.enemy_of("/0.Inn/0.Host"), game.find("/0.Inn/0.Ayla"));
    for gone in [
        "/0.Cave/0.Rat/0.Flea",
        "/0.Inn/0.Ayla/0.Sword",
        "/0.Inn/0.Brom",
    ] {
        assert_eq!(game.find(gone), None, "{gone}");
    }
    assert!(
        game.find("/0.Inn/0.Rat/0.Flea").is_some() && game.health("/0.Inn/0.Rat/0.Flea").is_none()
    );
}

/// Flips a bit in the first bytes of the file that are those of a section.
fn damage(file: &mut [u8], within: &[u8], section: &str) {
    let container = Container::open(within, &Limits::default()).unwrap();
    let content = container.section(section).unwrap().bytes();
    let at = (0..file.len())
        .step_by(64)
        .find(|&at| file[at..].starts_with(content));
    file[at.unwrap()] ^= 1;
}

#[test]
fn salvage_keeps_what_is_whole_and_a_load_says_so() {
    let folder = Folder::with_saves();
    let mut bytes = folder.read("b");
    damage(&mut bytes, &folder.read("b"), "component/mind");
    folder.write("broken", bytes);
    assert_eq!(
        folder.text("salvage broken -o c"),
        "lost: the component `mind`: 1 value\nwrote c\n"
    );
    let game = load(&folder.read("c"));
    assert_eq!(
        (
            game.health("/0.Level/0.Goblin"),
            game.find("/0.Level/0.Barrel"),
            game.gold
        ),
        (Some(30), None, 2)
    );
    assert!(
        game.report.to_string().contains("salvaged") && folder.text("info c").contains("`mind`")
    );

    let mut bytes = run();
    let inn = Container::open(&bytes, &Limits::default())
        .unwrap()
        .section("campaign/level/1")
        .unwrap()
        .bytes()
        .to_vec();
    damage(&mut bytes, &inn, "component/mind");
    folder.write("run", bytes);
    assert_eq!(
        folder.json("salvage run -o d --json")["lost"],
        json!(["the component `mind`: 1 value, in the level `Inn`"])
    );
    let game = resume(&folder.read("d"));
    assert!(game.health("/0.Inn/0.Ayla") == Some(9) && game.report.salvaged.is_some());
}
