//! `export --lossless` and `import`.

use std::ffi::CString;
use std::sync::Arc;

use hecs_rewind::Archive;
use hecs_rewind::assets::SavedOnce;
use hecs_rewind::rkyv::{self, rancor};
use hecs_rewind_format::index::{Encoding, Role};
use hecs_rewind_format::repair::Document;
use hecs_rewind_format::values::Shape;

use super::*;

/// The bytes of the metadata and of each section.
fn contents(file: Vec<u8>) -> (Vec<u8>, BTreeMap<String, Vec<u8>>) {
    let container = Container::open(file, &Limits::default()).unwrap();
    let sections = container
        .sections()
        .map(|(name, it)| (name.to_owned(), it.bytes().to_vec()));
    (container.metadata().to_vec(), sections.collect())
}

impl Folder {
    /// Exports `file`, edits the JSON, and imports it as `new`.
    fn import(&self, file: &str, edit: impl FnOnce(String) -> Vec<u8>) -> (i32, String) {
        self.write(
            "json",
            edit(self.text(&format!("export --lossless {file}"))),
        );
        _ = fs::remove_file(self.0.path().join("new"));
        self.run("import json -o new")
    }

    /// Equal bytes load to the same world, and so to the same checksum.
    fn assert_round_trip(&self, file: &str, edit: impl FnOnce(String) -> Vec<u8>) {
        assert_eq!(self.import(file, edit), (0, "wrote new\n".to_owned()));
        assert_eq!(self.text(&format!("diff {file} new")), "");
        assert!(
            contents(self.read(file)) == contents(self.read("new")),
            "{file}"
        );
    }
}

#[test]
fn every_sample_of_version_1_comes_back_byte_for_byte() {
    let folder = Folder::new();
    let samples = fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../hecs-rewind/tests/format-1"
    ))
    .unwrap();
    let count = samples.map(|sample| {
        let sample = sample.unwrap();
        folder.write(
            sample.file_name().to_str().unwrap(),
            fs::read(sample.path()).unwrap(),
        );
        folder.assert_round_trip(sample.file_name().to_str().unwrap(), String::into_bytes);
    });
    assert_eq!(count.count(), 4);
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
#[serde(untagged)]
enum Vague {
    Small(u8),
    Large(u64),
    Text(String),
    Float(f32),
    Forwards {
        a: u8,
        b: u8,
    },
    Backwards {
        b: u8,
        a: u8,
    },
    Tricky {
        #[serde(rename = "$shape")]
        shape: u8,
        #[serde(rename = "$value")]
        value: u8,
    },
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Odd {
    floats: (f32, f32, f32, f64, f64),
    wide: (u64, i64, u128, i128),
    bytes: CString,
    maybe: Vec<Option<Option<()>>>,
    vague: Vec<Option<Vague>>,
    dead: [Entity; 3],
    #[serde(with = "SavedOnce")]
    clip: Arc<Vec<u16>>,
}

fn odd_save() -> Vec<u8> {
    let (mut world, clip) = (World::new(), Arc::new(vec![1, 2]));
    let dead = [world.spawn(()), world.spawn(()), Entity::DANGLING];
    dead.iter().for_each(|it| _ = world.despawn(*it));
    let vague = [
        Vague::Small(1),
        Vague::Large(1),
        Vague::Large(u64::MAX),
        Vague::Text(u64::MAX.to_string()),
        Vague::Text("NaN \" 1 \\".into()),
        Vague::Float(1.0),
        Vague::Forwards { a: 1, b: 2 },
        Vague::Backwards { a: 1, b: 2 },
        Vague::Tricky { shape: 0, value: 0 },
    ];
    let odd = Odd {
        // The second is rounded wrongly if it passes through 64 bits.
        floats: (
            f32::from_bits(0xffc0_0123),
            7.038531e-26,
            -0.0,
            f64::NAN,
            5e-324,
        ),
        wide: (u64::MAX, i64::MIN, u128::MAX, i128::MIN),
        bytes: c"\xff\x01".into(),
        maybe: vec![None, Some(None), Some(Some(()))],
        vague: vague.map(Some).to_vec(),
        dead,
        clip,
    };
    world.extend([(odd.clone(),), (odd,)]);
    let registry = Registry::builder()
        .component::<Odd>("odd")
        .verify_saves(false)
        .build()
        .unwrap();
    let bytes = registry.save(&mut world).unwrap().to_bytes().unwrap();
    assert!(Archive::open(&bytes).is_ok());
    bytes
}

#[test]
fn values_that_json_lacks_survive_however_an_editor_saves_them() {
    let folder = Folder::with_saves();
    folder.write("odd", odd_save());
    // This sorts the keys, and takes each number for a 64-bit one.
    let respaced = |json: String| {
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(&json).unwrap()).unwrap()
    };
    folder.assert_round_trip("odd", String::into_bytes);
    for file in ["b", "odd"] {
        folder.assert_round_trip(file, |json| {
            format!("\u{feff}{}\n\n", respaced(json))
                .replace('\n', "\r\n")
                .into()
        });
        folder.assert_round_trip(file, |json| {
            format!("\u{feff}{json}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        });
    }
}

#[test]
fn an_edit_changes_that_value_alone() {
    let folder = Folder::with_saves();
    let edited = folder.import("b", |json| {
        json.replace(r#""health":100"#, r#""health":7"#).into()
    });
    assert_eq!(edited.0, 0);
    assert_eq!(
        folder.text("diff b new"),
        "~ /0.Level/0.Hero health: 100 => 7\n"
    );
    assert_eq!(
        repair::load(&folder.read("new")).health("/0.Level/0.Hero"),
        Some(7)
    );
}

#[test]
fn a_wrong_edit_is_refused_by_its_path_and_field() {
    let folder = Folder::with_saves();
    let deep = format!(r#""health":{}{}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (from, to, message) in [
        (
            r#""health":100"#,
            r#""health":-1"#,
            "/0.Level/0.Hero health: found -1, where the save has a whole number from 0 to 4294967295",
        ),
        (
            "[5,7]",
            r#"[5,"x"]"#,
            "/0.Level/0.Hero mind.stock[1][1]: found \"x\"",
        ),
        (
            r#""speed""#,
            r#""sped""#,
            "mind: there is no field `sped`; the fields are mood, speed, stock",
        ),
        (
            r#""speed":"NaN","#,
            "",
            "mind: the field `speed` is missing",
        ),
        (
            r#""speed":"NaN","#,
            r#""speed":1,"speed":2,"#,
            "the key `speed` stands twice",
        ),
        (
            r#""speed":"NaN""#,
            r#""speed":1e39"#,
            "mind.speed: found 1e39",
        ),
        (r#""health":100"#, r#""health":1,"health":2"#, "duplicate"),
        (
            r#""health":100"#,
            r#""health":1,"luck":2"#,
            "/0.Level/0.Hero luck: the save does not have it",
        ),
        (
            r#""health":100"#,
            r#""life":100"#,
            "/0.Level/0.Hero health: it is missing",
        ),
        (r#""health":100"#, &deep, "nests more than 800 levels"),
        (
            r#""reference":"/0.Level/0.Goblin""#,
            r#""reference":"/0.Ghost""#,
            "mind.mood.Angry.at: there is no object /0.Ghost",
        ),
        (
            r#""path":"/0.Level/0.Hero""#,
            r#""path":"/0.Level/1.Hero""#,
            "/0.Level/0.Hero is not where it was exported",
        ),
        (
            r#""structure":"i"#,
            r#""structure":"j"#,
            "its `structure` has been changed",
        ),
        (
            r#""lossless":1,"#,
            "",
            "does not come from `export --lossless`",
        ),
    ] {
        let (status, text) = folder.import("b", |json| json.replace(from, to).into());
        assert!(
            status == 1 && text.starts_with("rewind-save: json: ") && text.contains(message),
            "{message}\n{text}"
        );
        assert!(!folder.0.path().join("new").exists());
    }
    fs::File::create(folder.0.path().join("huge"))
        .unwrap()
        .set_len((1 << 30) + 1)
        .unwrap();
    assert!(folder.run("import huge -o new").1.contains("1073741824"));
}

/// An empty tuple has no places, so a file may give it any number as its first.
#[test]
fn an_empty_tuple_at_the_last_place_is_exported_imported_and_set() {
    let (folder, mut world) = (Folder::new(), World::new());
    Scene::new(&registry())
        .spawn(&mut world, None, "Hero", (7_u32,))
        .unwrap();
    let bytes = save(&mut world, 1).to_bytes().unwrap();
    let archive = hecs_rewind_format::Archive::open(bytes, &Limits::default()).unwrap();

    // Shapes have no public constructor, but they are archived as their list of places is.
    let places = vec![
        vec![Shape::Tuple(1, 2)],
        vec![Shape::U8],
        vec![Shape::Tuple(u32::MAX, 0)],
    ];
    let archived = rkyv::to_bytes::<rancor::Error>(&places).unwrap();
    let shapes = rkyv::from_bytes::<_, rancor::Error>(&archived).unwrap();
    let health = archive.find_column(Role::Component, "health").unwrap();
    let mut document = Document::of(&archive);
    // The empty tuple takes one byte, the number of its shape.
    document.set_rows(health, (Encoding::Shaped(shapes), vec![7, 0]), &[0]);
    folder.write("odd", document.to_bytes().unwrap());

    folder.assert_round_trip("odd", String::into_bytes);
    folder.text("set odd /0.Hero health [8,[]] -o changed");
    let exported = folder.text("export --lossless changed");
    assert!(exported.contains("[8,[]]"), "{exported}");
}
