//! The tool, run as a user runs it.

mod desync;
mod recordings;
mod repair;
mod round_trip;
mod salvage;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use hecs_rewind::campaign::{Campaign, Traveller};
use hecs_rewind::hecs::{Entity, World};
use hecs_rewind::{Capacity, Context, Node, Registry, Rewind, Save, Scene, Timeline};
use hecs_rewind_format::Limits;
use hecs_rewind_format::container::{Container, Writer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Serialize, Deserialize, Rewind)]
enum Mood {
    Calm,
    Angry { at: Option<Entity> },
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Mind {
    mood: Mood,
    speed: f32,
    stock: BTreeMap<u8, Vec<u128>>,
}

fn registry() -> Registry {
    let builder = Registry::builder()
        .component::<u32>("health")
        .component::<Mind>("mind")
        .component::<String>("note");
    let goblin = |health: &u32, _: &Context<'_>| Ok(Node::new("Goblin", (*health,)));
    builder
        .prefab("goblin", goblin)
        .resource::<u64>("gold")
        .build()
        .unwrap()
}

fn save(world: &mut World, gold: u64) -> Save {
    registry()
        .save_with(world, &Context::new().with(&gold))
        .unwrap()
}

/// Returns the level, the hero and the barrel.
fn build_yard(scene: &Scene, world: &mut World) -> (Option<Entity>, Entity, Entity) {
    let level = Some(scene.spawn(world, None, "Level", ()).unwrap());
    let mind = Mind {
        mood: Mood::Calm,
        speed: f32::NAN,
        stock: BTreeMap::from([(1, vec![5, 6])]),
    };
    let hero = scene.spawn(world, level, "Hero", (100_u32, mind)).unwrap();
    let barrel = scene.spawn(world, level, "Barrel", (5_u32,)).unwrap();
    scene.mark_placed(world, "yard");
    (level, hero, barrel)
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds `a`, a level as built, and `b`, the same after some play.
    fn with_saves() -> Self {
        let (folder, scene, mut world) = (Self::new(), Scene::new(&registry()), World::new());
        let (level, hero, barrel) = build_yard(&scene, &mut world);
        folder.write("a", save(&mut world, 1).to_bytes().unwrap());

        world.despawn(barrel).unwrap();
        let goblin = scene
            .instantiate(&mut world, level, "goblin", 30_u32)
            .unwrap();
        let mind = world.query_one_mut::<&mut Mind>(hero).unwrap();
        (mind.mood, mind.stock.get_mut(&1).unwrap()[1]) = (Mood::Angry { at: Some(goblin) }, 7);
        let mut later = save(&mut world, 2);
        later.header.game_version = "1.2".to_owned();
        later.header.set_details(&("chapter", 3)).unwrap();
        later.section("map").write_all(&[0; 3000]).unwrap();
        later.compress(|name| name.contains("map"));
        folder.write("b", later.to_bytes().unwrap());
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rewind-save"));
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace());
        command
    }

    /// The exit status, and all that was printed.
    fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn text(&self, line: &str) -> String {
        let (status, text) = self.run(line);
        assert_eq!(status, 0, "{text}");
        text
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(line)).unwrap()
    }
}

/// A replay of five frames, each with one more object.
fn replay() -> Vec<u8> {
    let mut world = World::new();
    let gold = 0_u64;
    let context = Context::new().with(&gold);
    let mut timeline = Timeline::new(&registry(), Capacity::frames(9));
    for health in 0..5_u32 {
        world.spawn((health,));
        timeline.record_with(&mut world, &context).unwrap();
    }
    let save = timeline.save_replay(timeline.kept().unwrap(), &context);
    save.unwrap().to_bytes().unwrap()
}

/// The same file with one section changed, under valid checksums.
fn forge(bytes: &[u8], section: &str, change: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let container = Container::open(bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    for (name, content) in container.sections() {
        let mut content = content.bytes().to_vec();
        if name == section {
            change(&mut content);
        }
        writer.section(name, |out| out.extend(content));
    }
    writer.finish()
}

#[test]
fn info_gives_the_header_and_the_sizes() {
    let folder = Folder::with_saves();
    let info = folder.json("info b --json");
    assert_eq!(
        (&info["game_version"], &info["details"]),
        (&json!("1.2"), &json!(["chapter", 3]))
    );
    assert_eq!(
        [&info["objects"], &info["destroyed"], &info["bytes"]],
        [3, 1, folder.read("b").len()]
    );
    let named = |list: &str, name| {
        info[list]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    };
    let map = named("sections", "raw/map");
    assert!(
        map["bytes"] == 3000 && map["stored_bytes"].as_u64() < Some(100),
        "{map}"
    );
    assert_eq!(named("columns", "health")["rows"], 2);
    assert!(folder.text("info b").contains("game version    1.2\n"));
}

#[test]
fn tree_lists_prefabs_and_the_destroyed() {
    let folder = Folder::with_saves();
    let expected = "/0.Level  (placed)\n  /0.Barrel  (destroyed)\n  /0.Goblin  (spawned, prefab goblin)\n  /0.Hero  (placed)\n";
    assert_eq!(folder.text("tree b"), expected);
    let goblin =
        json!({"path": "/0.Level/0.Goblin", "state": "spawned", "prefab": "goblin", "part": null});
    assert_eq!(folder.json("--json tree b")[2], goblin);
}

#[test]
fn show_gives_values_with_references_as_paths() {
    let folder = Folder::with_saves();
    let text = folder.text("show b /0.Level/0.Hero");
    assert!(
        text.contains("  health: 100\n")
            && text.contains("Angry({at: Some(-> /0.Level/0.Goblin)})"),
        "{text}"
    );
    let mind = json!({"mood": {"Angry": {"at": {"reference": "/0.Level/0.Goblin"}}}, "speed": "NaN", "stock": [[1, [5, 7]]]});
    assert_eq!(
        folder.json("show b /0.Level/0.Hero --json")["components"]["mind"],
        mind
    );
    assert_eq!(
        folder.json("show b /0.Level/0.Goblin --json")["parameters"],
        30
    );
    assert_eq!(
        folder.text("show b /0.Level/0.Barrel"),
        "/0.Level/0.Barrel  (destroyed)\n"
    );
    let (status, text) = folder.run("show b /1.Level");
    assert!(
        status == 1 && text.contains("b: there is no object /1.Level"),
        "{text}"
    );
}

#[test]
fn diff_names_each_field() {
    let folder = Folder::with_saves();
    let expected = "\
~ /0.Level/0.Barrel: placed => destroyed
+ /0.Level/0.Goblin: spawned, prefab goblin
~ /0.Level/0.Hero mind.mood: Calm => Angry({at: Some(-> /0.Level/0.Goblin)})
~ /0.Level/0.Hero mind.stock[1][1]: 6 => 7
~ resource gold: 1 => 2
+ section raw/map: 3000 bytes
";
    assert_eq!(folder.text("diff a b"), expected);
    let gold = json!({"subject": "resource", "field": "gold", "change": "changed", "before": 2, "after": 1});
    assert_eq!(folder.json("diff b a --json")[4], gold);
    assert_eq!(folder.text("diff b b"), "");
}

#[test]
fn export_holds_everything() {
    let all = Folder::with_saves().json("export b");
    assert_eq!(
        (&all["resources"], &all["info"]["game_version"]),
        (&json!({"gold": 2}), &json!("1.2"))
    );
    assert_eq!(all["sections"]["raw/map"], "A".repeat(4000));
    let objects = all["objects"].as_array().unwrap();
    let goblin = objects.iter().find(|it| it["prefab"] == "goblin").unwrap();
    assert!(
        objects.len() == 4 && goblin["components"]["health"] == 30 && goblin["parameters"] == 30,
        "{objects:?}"
    );
}

#[test]
fn a_file_that_is_not_whole_is_refused_with_the_cause() {
    let folder = Folder::with_saves();
    let (whole, mut flipped) = (folder.read("b"), folder.read("b"));
    flipped[70] ^= 1;
    folder.write("cut", &whole[..whole.len() - 9]);
    folder.write("flipped", flipped);
    folder.write(
        "text",
        "This is no save, though it is long enough to have the header of one, and then some more.",
    );
    folder.write(
        "forged",
        forge(&whole, "component/mind", |bytes| bytes.push(0)),
    );
    fs::File::create(folder.0.path().join("huge"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    assert_eq!(folder.text("verify a b"), "a: whole\nb: whole\n");
    let causes = [
        ("cut", "cut short"),
        ("flipped", "damaged"),
        ("text", "not a hecs-rewind save"),
        ("huge", "file_bytes"),
    ];
    for (file, cause) in causes
        .into_iter()
        .chain([("forged", "component `mind`"), ("absent", "os error")])
    {
        let (status, text) = folder.run(&format!("verify {file} a"));
        assert!(
            status == 1 && text.contains(cause) && text.ends_with("a: whole\n"),
            "{text}"
        );
        let (status, text) = folder.run(&format!("export {file}"));
        assert!(
            status == 1
                && text.starts_with(&format!("rewind-save: {file}: "))
                && text.contains(cause),
            "{text}"
        );
    }
    assert_eq!(
        serde_json::from_str::<Value>(&folder.run("verify cut --json").1).unwrap()[0]["whole"],
        false
    );
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with_saves();
    for line in [
        "",
        "open a",
        "verify",
        "diff a",
        "show a Hero",
        "info a --yaml",
    ] {
        assert_eq!(folder.run(line).0, 2, "{line}");
    }
    assert!(folder.text("--help").contains("verify"));
}

#[test]
fn no_control_character_from_a_file_reaches_the_terminal() {
    const EVIL: &str = "\u{1b}[2J\u{9b}\u{7f}\u{202e}\r";
    let builder = Registry::builder()
        .component::<String>(EVIL)
        .prefab(EVIL, |text: &String, _| {
            Ok(Node::new(text, (text.clone(),)))
        });
    let (folder, registry, mut world) =
        (Folder::with_saves(), builder.build().unwrap(), World::new());
    let scene = Scene::new(&registry);
    let object = scene
        .instantiate(&mut world, None, EVIL, EVIL.to_owned())
        .unwrap();
    let mut save = registry.save(&mut world).unwrap();
    save.header.game_version = EVIL.to_owned();
    save.section(EVIL).write_all(b"x").unwrap();
    folder.write("evil", save.to_bytes().unwrap());
    let show = format!("show evil {}", scene.path(&world, object).unwrap());
    for line in [
        "info evil",
        "tree evil",
        &show,
        "diff a evil",
        "export evil",
    ] {
        for text in [folder.text(line), folder.text(&format!("{line} --json"))] {
            let is_harmless = |c: char| c == '\n' || !c.is_control() && c != '\u{202e}';
            assert!(
                text.contains("[2J") && text.chars().all(is_harmless),
                "{line}: {text:?}"
            );
        }
    }
    assert_eq!(
        folder.json("export evil")["objects"][0]["components"][EVIL],
        EVIL
    );
}

#[test]
fn a_run_shows_its_levels_and_travellers_as_one_tree() {
    let (folder, registry, mut world, mut gold) = (Folder::new(), registry(), World::new(), 0_u64);
    let (scene, mut campaign, context) = (
        Scene::new(&registry),
        Campaign::new(&registry),
        Context::new().with_mut(&mut gold),
    );
    let build = |world: &mut World| {
        Ok(["Ayla", "Brom"]
            .into_iter()
            .try_for_each(|it| scene.spawn(world, None, it, (Traveller, 9_u32)).map(drop))?)
    };
    campaign.enter(&mut world, "Inn", &context, build).unwrap();
    campaign.leave(&mut world, "Inn", &context).unwrap();
    let rat = |world: &mut World| Ok(scene.spawn(world, None, "Rat", (1_u32,)).map(drop)?);
    let arrival = campaign.enter(&mut world, "Cave", &context, rat).unwrap();
    world.despawn(arrival.travellers[1]).unwrap();
    let bytes = campaign
        .save(&mut world, &context)
        .unwrap()
        .to_bytes()
        .unwrap();
    folder.write("run", &bytes);
    assert_eq!(
        folder.text("tree run"),
        "/0.Cave\n  /0.Rat  (placed)\n/0.Inn\n  /0.Ayla  (spawned)\n  /0.Brom  (dead)\n"
    );
    assert_eq!(
        folder.json("show run /0.Inn/0.Ayla --json")["components"]["health"],
        9
    );
    folder.write(
        "forged",
        forge(&bytes, "campaign/level/1", |bytes| bytes[70] ^= 1),
    );
    let (status, text) = folder.run("verify forged");
    assert!(
        status == 1 && text.contains("in the level ") && text.contains("damaged"),
        "{text}"
    );
}

#[test]
fn every_frame_of_a_replay_is_verified() {
    let folder = Folder::new();
    let bytes = replay();
    folder.write("replay", &bytes);
    assert!(
        folder.text("info replay").contains("5 frames")
            && folder.text("verify replay").contains("whole")
    );
    folder.write("forged", forge(&bytes, "replay/0", |bytes| bytes[40] ^= 1));
    let (status, text) = folder.run("verify forged");
    assert!(status == 1 && text.contains("frame 0"), "{text}");
}

#[test]
fn a_hundred_thousand_objects_are_read_and_a_closed_pipe_is_quiet() {
    let (folder, scene, mut world) = (Folder::new(), Scene::new(&registry()), World::new());
    let props =
        (0..100_000_u32).map(|health| scene.spawn(&mut world, None, "Prop", (health,)).unwrap());
    let last = props.last().unwrap();
    folder.write("a", save(&mut world, 0).to_bytes().unwrap());
    world.insert_one(last, 0_u32).unwrap();
    folder.write("b", save(&mut world, 0).to_bytes().unwrap());
    assert_eq!(folder.text("tree a").lines().count(), 100_000);
    assert_eq!(
        folder.text("diff a b"),
        "~ /99999.Prop health: 99999 => 0\n"
    );
    assert!(folder.text("show a /77777.Prop").contains("health: 77777"));
    assert_eq!(
        folder.text("export a").matches("\"health\":").count(),
        100_000
    );
    for line in ["tree a", "export a"] {
        let mut tool = folder
            .command(line)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        tool.stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 10])
            .unwrap();
        let output = tool.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

#[test]
fn diff_starts_to_print_a_deep_chain_without_spelling_out_all_of_it() {
    let (folder, scene, mut world) = (Folder::new(), Scene::new(&registry()), World::new());
    folder.write("a", save(&mut world, 0).to_bytes().unwrap());
    // The paths of all these would take 20 GB.
    (0..20_000).fold(None, |parent, _| {
        scene.spawn(&mut world, parent, &"n".repeat(100), ()).ok()
    });
    folder.write("b", save(&mut world, 0).to_bytes().unwrap());
    let mut tool = folder
        .command("diff a b")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    tool.stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    assert!(tool.wait().unwrap().success());
}
