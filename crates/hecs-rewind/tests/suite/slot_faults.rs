//! Real processes that are killed, that race, or that meet a hostile file with little memory.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use hecs_rewind::slots::{Files, Memory, SlotError, Slots, Status};
use hecs_rewind::{Archive, Error, FormatError, Limits, Registry, Rewind};
#[cfg(target_os = "linux")]
use hecs_rewind_format::container::{Container, Writer};

use crate::slots::{ask, game_at, load, save, turn_of};

const FOLDER: &str = "HECS_REWIND_TEST_FOLDER";

/// In a child process: saves ever later turns to one slot, and prints each once it is saved.
fn is_child_that_saves() -> bool {
    let Some(folder) = std::env::var_os(FOLDER) else {
        return false;
    };
    let first: u32 = std::env::var("FIRST_TURN").unwrap().parse().unwrap();
    let mut slots = Slots::new(Files::new(folder));
    for turn in first..first + 500 {
        let mut save = game_at(turn);
        save.section("bulk")
            .write_all(&[turn as u8; 100_000])
            .unwrap();
        assert!(matches!(
            ask(&mut slots, |slots| slots.save("slot", save)),
            Status::Saved
        ));
        println!("\nsaved {turn}");
    }
    true
}

fn start(
    test: &str,
    folder: &tempfile::TempDir,
    first_turn: u32,
) -> (Child, impl Iterator<Item = u32> + use<>) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([test, "--nocapture"])
        .env(FOLDER, folder.path())
        .env("FIRST_TURN", first_turn.to_string());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (
        child,
        lines.filter_map(|line| line.ok()?.strip_prefix("saved ")?.parse().ok()),
    )
}

#[test]
fn a_process_killed_while_saving_leaves_the_old_save_or_the_new() {
    if is_child_that_saves() {
        return;
    }
    let (folder, mut random, mut mid_write) =
        (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1), 0);
    let mut slots = Slots::new(Files::new(folder.path()));
    for round in 0..200 {
        let (mut child, mut saved) = start("a_process_killed_while_saving", &folder, round * 1000);
        let first = saved.next().unwrap();
        // Every other kill waits until a file is being written.
        let unfinished = folder.path().join(".unfinished");
        match round % 2 {
            0 => std::thread::sleep(Duration::from_micros(random.u64(..8000))),
            _ => _ = (0..1_000_000).find(|_| unfinished.exists()),
        }
        child.kill().unwrap();
        child.wait().unwrap();
        mid_write += usize::from(unfinished.exists());
        let (last, turn) = (saved.last().unwrap_or(first), load(&mut slots, "slot"));
        assert!(turn == last || turn == last + 1, "{turn} after {last}");
    }
    assert!(mid_write > 0 && folder.path().read_dir().unwrap().count() <= 4);
}

#[test]
fn two_processes_save_to_one_slot() {
    if is_child_that_saves() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut slots = Slots::new(Files::new(folder.path()));
    let mut children =
        [0, 1000].map(|first| start("two_processes_save_to_one_slot", &folder, first));
    for _ in 0..60 {
        children
            .iter_mut()
            .for_each(|(_, saved)| assert!(saved.next().is_some()));
        let (turn, loaded) = turn_of(ask(&mut slots, |slots| slots.load("slot")));
        assert!(
            !loaded.is_previous && loaded.archive.section("bulk") == Some(&[turn as u8; 100_000])
        );
    }
    for (mut child, _output) in children {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    load(&mut slots, "slot");
}

fn limit_passed(result: Result<Archive<'_>, Error>) -> &'static str {
    match result {
        Err(Error::Format(FormatError::TooLarge { limit, .. })) => limit,
        other => panic!("{other:?}"),
    }
}

/// A whole save with one more section, which claims to unpack to `claimed` bytes and really unpacks to `real`.
#[cfg(target_os = "linux")]
fn bomb(real: usize, claimed: u64) -> Vec<u8> {
    let bytes = game_at(1).to_bytes().unwrap();
    let container = Container::open(&bytes, &Limits::default()).unwrap();
    let mut writer = Writer::new(container.metadata(), 0);
    container
        .sections()
        .for_each(|(name, section)| writer.section(name, |out| out.extend(section.bytes())));
    // One literal, a match that repeats it, and the five literals that end a block.
    let repeats = real - 25;
    let block = [
        &[0x1f, 0, 1, 0][..],
        &vec![255; repeats / 255],
        &[(repeats % 255) as u8, 0x50, 0, 0, 0, 0, 0],
    ]
    .concat();
    writer.packed_section("raw/bomb", &block, claimed);
    writer.finish()
}

#[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
struct Chain(Option<Box<Chain>>);

fn deep_save(links: usize, limits: Limits) -> Result<Vec<u8>, Error> {
    let registry = Registry::builder()
        .component::<Chain>("chain")
        .verify_saves(false)
        .build()
        .unwrap();
    let chain = (1..links).fold(Chain(None), |next, _| Chain(Some(next.into())));
    let mut save = registry.save(&mut [(chain,)].into_iter().collect())?;
    save.limits = limits;
    save.to_bytes()
}

#[test]
#[cfg(target_os = "linux")]
fn a_size_bomb_and_a_deep_value_are_refused_under_a_memory_cap() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        let read = |name| std::fs::read(std::path::Path::new(&folder).join(name)).unwrap();
        assert!(
            Vec::<u8>::new().try_reserve(900 << 20).is_err(),
            "the cap is in force"
        );
        assert_eq!(limit_passed(Archive::open(&read("bomb"))), "unpacked_bytes");
        assert_eq!(limit_passed(Archive::open(&read("deep"))), "nesting");
        assert!(
            Archive::open(&read("bluff"))
                .unwrap_err()
                .to_string()
                .contains("cannot be unpacked")
        );
        assert!(
            Archive::open(&read("large"))
                .unwrap_err()
                .to_string()
                .contains("not enough memory")
        );
        let Status::Failed(error) = ask(&mut Slots::new(Files::new(folder)), |slots| {
            slots.load("huge")
        }) else {
            panic!()
        };
        return assert!(error.is_damage());
    }
    assert_eq!(
        Archive::open(&bomb(5000, 5000)).unwrap().section("bomb"),
        Some(&[0; 5000][..])
    );
    let mut unlimited = Limits::default();
    unlimited.nesting = u32::MAX;
    let deep = std::thread::Builder::new()
        .stack_size(512 << 20)
        .spawn(move || deep_save(50_000, unlimited).unwrap());
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in [
        ("bomb", bomb(2 << 30, 2 << 30)),
        ("bluff", bomb(5000, 900 << 20)),
        ("deep", deep.unwrap().join().unwrap()),
    ] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    std::fs::write(folder.path().join("large"), bomb(900 << 20, 900 << 20)).unwrap();
    std::fs::File::create(folder.path().join("huge.save"))
        .unwrap()
        .set_len(900 << 20)
        .unwrap();
    let mut capped = Command::new("sh");
    capped
        .args(["-c", r#"ulimit -v 400000 && exec "$0" a_size_bomb"#])
        .arg(std::env::current_exe().unwrap());
    let output = capped.env(FOLDER, folder.path()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && text.contains("1 passed"),
        "{text}"
    );
}

#[test]
fn each_limit_is_adjustable_and_a_save_past_one_is_not_written() {
    let bytes = game_at(1).to_bytes().unwrap();
    type Case = (fn(&mut Limits), &'static str);
    let cases: [Case; 3] = [
        (|it| it.file_bytes = 1000, "file_bytes"),
        (|it| it.unpacked_bytes = 1000, "unpacked_bytes"),
        (|it| it.objects = 199, "objects"),
    ];
    for (lower, name) in cases {
        let (mut slots, mut limits) = (Slots::new(Memory::new()), Limits::default());
        save(&mut slots, "a", 1);
        lower(&mut limits);
        assert_eq!(
            limit_passed(Archive::open_with_limits(&bytes, &limits)),
            name
        );
        slots.set_limits(limits);
        for status in [
            ask(&mut slots, |slots| slots.save("a", game_at(2))),
            ask(&mut slots, |slots| slots.load("a")),
        ] {
            assert!(
                matches!(status, Status::Failed(SlotError::Save(error)) if error.to_string().contains(name))
            );
        }
        slots.set_limits(Limits::default());
        assert_eq!(load(&mut slots, "a"), 1);
    }
    let mut raised = Limits::default();
    assert!(deep_save(140, raised).is_err());
    raised.nesting = 280;
    let deep = deep_save(140, raised).unwrap();
    assert_eq!(limit_passed(Archive::open(&deep)), "nesting");
    let registry = Registry::builder()
        .component::<Chain>("chain")
        .build()
        .unwrap();
    assert!(
        registry
            .load(
                &mut hecs::World::new(),
                &Archive::open_with_limits(&deep, &raised).unwrap()
            )
            .unwrap()
            .exact
    );
}
