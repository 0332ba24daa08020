//! Two processes play under GGRS on loopback, and the tool compares their reports.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use ggrs::{DesyncDetection, GgrsEvent, Message, PlayerType, SessionBuilder, SessionState};
use hecs_rewind::ggrs::{Rollback, Served};
use hecs_rewind::{Archive, Frame};

use super::*;

const PLAYER: &str = "REWIND_TEST_PLAYER";
const HOST: usize = 0;
const WINDOW: usize = 8;
const INTERVAL: u32 = 10;

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Runner {
    steps: u32,
    x: u32,
}

struct Setup;

impl ggrs::Config for Setup {
    type Input = u8;
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = Frame;
    type Address = SocketAddr;
}

struct Loopback(UdpSocket);

impl ggrs::NonBlockingSocket<SocketAddr> for Loopback {
    fn send_to(&mut self, message: &Message, address: &SocketAddr) {
        _ = self
            .0
            .send_to(&serde_json::to_vec(message).unwrap(), address);
    }

    fn receive_all_messages(&mut self) -> Vec<(SocketAddr, Message)> {
        let mut buffer = [0; 16_384];
        let receive = || {
            self.0
                .recv_from(&mut buffer)
                .ok()
                .map(|(len, from)| (from, serde_json::from_slice(&buffer[..len]).unwrap()))
        };
        std::iter::from_fn(receive).collect()
    }
}

/// The runner leaves dust that comes and goes, so handles and query order matter too.
fn advance(world: &mut World, push: u32, is_faulty: bool) {
    let oldest = world
        .query_mut::<Entity>()
        .with::<&u32>()
        .into_iter()
        .nth(3);
    oldest.into_iter().for_each(|it| world.despawn(it).unwrap());
    let runner = world.query_mut::<&mut Runner>().into_iter().next().unwrap();
    runner.steps += 1;
    runner.x += push + u32::from(is_faulty && runner.steps == 63);
    let dust = (runner.steps,);
    world.spawn(dust);
}

/// One of the processes. It tells its port and is told the other's, and plays until its input closes.
fn play_as(player: usize, rejoins: bool) {
    let registry = Registry::builder()
        .component::<Runner>("runner")
        .component::<u32>("dust")
        .component::<HashSet<u8>>("visited")
        .build()
        .unwrap();
    let (mut world, context) = (World::new(), &Context::new());
    let mut timeline = Timeline::new(&registry, Rollback::capacity(WINDOW, INTERVAL as usize));
    Scene::new(&registry)
        .spawn(
            &mut world,
            None,
            "Runner",
            (Runner { steps: 0, x: 0 }, HashSet::<u8>::from_iter(0..20)),
        )
        .unwrap();
    if rejoins && player == HOST {
        for _ in 0..200 {
            advance(&mut world, 1, false);
            timeline.record(&mut world);
        }
        fs::write("host.save", timeline.save().unwrap().to_bytes().unwrap()).unwrap();
    }

    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    println!("\nport {}", socket.local_addr().unwrap().port());
    let other = SocketAddr::from((
        [127, 0, 0, 1],
        std::io::stdin()
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap(),
    ));
    let dismissed = std::thread::spawn(|| std::io::stdin().lines().count());
    if rejoins {
        timeline
            .load(
                &mut world,
                &Archive::open(&fs::read("host.save").unwrap()).unwrap(),
            )
            .unwrap();
    }
    let builder = SessionBuilder::<Setup>::new()
        .with_max_prediction_window(WINDOW)
        .with_disconnect_timeout(Duration::from_secs(60))
        .with_desync_detection_mode(DesyncDetection::On { interval: INTERVAL });
    let builder = builder
        .add_player(PlayerType::Local, player)
        .unwrap()
        .add_player(PlayerType::Remote(other), 1 - player)
        .unwrap();
    let (mut session, mut rollback) = (
        builder.start_p2p_session(Loopback(socket)).unwrap(),
        Rollback::new(),
    );

    let (mut has_reported, mut has_desynced, start) = (false, false, Instant::now());
    while !dismissed.is_finished() && start.elapsed() < Duration::from_secs(120) {
        std::thread::sleep(Duration::from_millis(2));
        session.poll_remote_clients();
        if session.current_state() != SessionState::Running {
            continue;
        }
        session
            .add_local_input(player, (session.current_frame() / 5 % 3) as u8)
            .unwrap();
        for request in session.advance_frame().unwrap() {
            if let Served::Advance(inputs) = rollback
                .serve(request, &mut timeline, &mut world, context)
                .unwrap()
            {
                advance(
                    &mut world,
                    (inputs[0].0 + inputs[1].0).into(),
                    player != HOST && !rejoins,
                );
            }
        }
        let is_desynced = session
            .events()
            .any(|event| matches!(event, GgrsEvent::DesyncDetected { .. }));
        if is_desynced || rejoins && session.confirmed_frame() > 300 {
            rollback
                .write_report(&timeline, player.to_string(), context)
                .unwrap();
        }
        has_desynced |= is_desynced;
        if session.confirmed_frame() > 300 && !std::mem::replace(&mut has_reported, true) {
            println!("desynced {has_desynced}");
        }
    }
}

/// Runs a test again as each player. Returns the folder with their reports, and whether each saw a desync.
fn play_both(test: &str) -> (Folder, [String; 2]) {
    let folder = Folder::new();
    let mut children = ["0", "1"].map(|player| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args([test, "--nocapture"])
            .current_dir(folder.0.path())
            .env(PLAYER, player);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let mut outputs = children
        .each_mut()
        .map(|child| BufReader::new(child.stdout.take().unwrap()).lines());
    let mut read = |prefix| {
        outputs.each_mut().map(|lines| {
            lines
                .find_map(|line| line.unwrap().strip_prefix(prefix).map(str::to_owned))
                .unwrap()
        })
    };
    for (child, port) in children.iter().zip(read("port ").iter().rev()) {
        writeln!(child.stdin.as_ref().unwrap(), "{port}").unwrap();
    }
    let desynced = read("desynced ");
    assert!(
        children
            .iter_mut()
            .all(|child| child.wait().unwrap().success())
    );
    (folder, desynced)
}

#[test]
fn the_tool_names_the_field_of_a_planted_desync() {
    if let Ok(player) = std::env::var(PLAYER) {
        return play_as(player.parse().unwrap(), false);
    }
    let (folder, desynced) = play_both("the_tool_names_the_field");
    let found: Value = serde_json::from_str(&folder.run("first-difference 0 1 --json").1).unwrap();
    assert!(
        desynced == ["true"; 2] && found["a"]["frame"] == 63 && found["equal_frames"] != 0,
        "{found}"
    );
    let [only] = &found["differences"].as_array().unwrap()[..] else {
        panic!("{found}")
    };
    assert!(
        only["path"] == "/0.Runner" && only["field"] == "runner.x",
        "{found}"
    );
}

#[test]
fn a_player_who_rejoins_from_the_hosts_save_stays_in_step() {
    if let Ok(player) = std::env::var(PLAYER) {
        return play_as(player.parse().unwrap(), true);
    }
    let (folder, desynced) = play_both("a_player_who_rejoins");
    let last = folder
        .json("history 1 /0.Runner runner.steps --json")
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .clone();
    assert_eq!(
        (desynced, last["value"].as_u64()),
        (
            ["false"; 2].map(String::from),
            last["frame"].as_u64().map(|it| it + 200)
        )
    );
}
