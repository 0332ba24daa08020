//! The game under GGRS.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, UdpSocket};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ggrs::{GgrsEvent, GgrsRequest, Message, PlayerType, SessionBuilder, SessionState};
use hecs_rewind::ggrs::{Rollback, Served};
use hecs_rewind::{Capacity, Frame, Timeline};
use rewind_demo::{Game, Input, Level};

#[derive(Debug)]
struct Setup;

impl ggrs::Config for Setup {
    type Input = Input;
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = Frame;
    type Address = SocketAddr;
}

const WINDOW: usize = 8;

struct Peer {
    game: Game,
    rollback: Rollback,
    rollbacks: usize,
    revivals: usize,
    /// By frame number, up to the current one.
    checksums: Vec<Option<u64>>,
}

impl Peer {
    /// The fight in this level goes on for as long as any test runs.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let level =
            include_str!("../levels/gatehouse.ron").replace("health: 40)", "health: 90000)");
        std::fs::write(
            folder.path().join("level.ron"),
            level.replace("health: 400", "health: 90000"),
        )
        .unwrap();
        let mut game = Game::new(Level::read(&folder.path().join("level.ron")).unwrap()).unwrap();
        game.timeline = Timeline::new(&rewind_demo::registry(), Capacity::frames(WINDOW + 2));
        Self {
            game,
            rollback: Rollback::new(),
            rollbacks: 0,
            revivals: 0,
            checksums: Vec::new(),
        }
    }

    fn serve(&mut self, requests: Vec<GgrsRequest<Setup>>) {
        for request in requests {
            match self
                .game
                .with_timeline(|timeline, world, context| {
                    self.rollback.serve(request, timeline, world, context)
                })
                .unwrap()
            {
                Served::Advance(inputs) => {
                    self.game
                        .advance(&inputs.iter().map(|input| input.0).collect::<Vec<_>>())
                        .unwrap();
                }
                Served::Sought(changes) => {
                    self.rollbacks += 1;
                    self.revivals += changes.revived.len();
                }
                _ => {}
            }
            self.checksums.resize(
                self.game
                    .timeline
                    .current()
                    .map_or(0, |frame| frame.number() as usize),
                None,
            );
            self.checksums.push(self.game.timeline.checksum());
        }
    }
}

fn input(player: usize, frame: i32) -> Input {
    let mut random = fastrand::Rng::with_seed(player as u64 * 1_000_000 + frame as u64 / 9);
    Input {
        walk: [random.i8(-1..=1), random.i8(-1..=1)],
        shoot: random.u8(..4) != 0,
    }
}

fn sync_test(frames: i32, mut meddle: impl FnMut(&mut Game)) -> Result<Peer, ggrs::GgrsError> {
    let mut session = SessionBuilder::<Setup>::new()
        .with_check_distance(7)
        .start_synctest_session()?;
    let mut peer = Peer::new();
    for frame in 0..frames {
        (0..2).try_for_each(|player| session.add_local_input(player, input(player, frame)))?;
        for request in session.advance_frame()? {
            if matches!(request, GgrsRequest::AdvanceFrame { .. }) {
                meddle(&mut peer.game);
            }
            peer.serve(vec![request]);
        }
    }
    Ok(peer)
}

#[test]
fn the_game_passes_the_sync_test_for_ten_thousand_frames() {
    let peer = sync_test(10_000, |_| ()).unwrap();
    assert!(
        peer.rollbacks > 9_900 && peer.revivals > 1_000,
        "{} rollbacks, {} revivals",
        peer.rollbacks,
        peer.revivals
    );
}

#[test]
fn the_sync_test_catches_state_that_does_not_rewind() {
    let mut steps = 0;
    let result = sync_test(100, |game| {
        steps += 1;
        game.purse.0 = steps;
    });
    assert!(matches!(
        result,
        Err(ggrs::GgrsError::MismatchedChecksum { .. })
    ));
}

/// A loopback socket that drops a fifth of what it sends, delays the rest, and now and then stalls.
struct BadLine {
    socket: UdpSocket,
    random: fastrand::Rng,
    delayed: Vec<(Instant, SocketAddr, String)>,
    quiet_until: Instant,
}

impl ggrs::NonBlockingSocket<SocketAddr> for BadLine {
    fn send_to(&mut self, message: &Message, address: &SocketAddr) {
        if self.random.u8(..150) == 0 {
            self.quiet_until = Instant::now() + Duration::from_millis(120);
        }
        if self.random.u8(..5) != 0 {
            let due = (Instant::now() + Duration::from_millis(self.random.u64(5..25)))
                .max(self.quiet_until);
            self.delayed
                .push((due, *address, ron::to_string(message).unwrap()));
        }
    }

    fn receive_all_messages(&mut self) -> Vec<(SocketAddr, Message)> {
        for (_, address, text) in self
            .delayed
            .extract_if(.., |(due, ..)| *due <= Instant::now())
        {
            _ = self.socket.send_to(text.as_bytes(), address);
        }
        let mut buffer = [0; 16_384];
        let receive = || {
            self.socket
                .recv_from(&mut buffer)
                .ok()
                .map(|(len, from)| (from, ron::de::from_bytes(&buffer[..len]).unwrap()))
        };
        std::iter::from_fn(receive).collect()
    }
}

const PLAYER: &str = "REWIND_DEMO_TEST_PLAYER";
const LAST_FRAME: i32 = 600;

/// One of the two processes. It tells its port, is told the other's, reports, and plays on until its input closes.
fn play_as(player: usize) {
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
    let line = BadLine {
        socket,
        random: fastrand::Rng::with_seed(player as u64),
        delayed: Vec::new(),
        quiet_until: Instant::now(),
    };
    let builder = SessionBuilder::<Setup>::new()
        .with_max_prediction_window(WINDOW)
        .with_sparse_saving_mode(player == 1)
        .with_disconnect_timeout(Duration::from_secs(60))
        .with_desync_detection_mode(ggrs::DesyncDetection::On { interval: 10 });
    let builder = builder.add_player(PlayerType::Local, player).unwrap();
    let mut session = builder
        .add_player(PlayerType::Remote(other), 1 - player)
        .unwrap()
        .start_p2p_session(line)
        .unwrap();

    let (mut peer, mut has_reported, start) = (Peer::new(), false, Instant::now());
    while !dismissed.is_finished() && start.elapsed() < Duration::from_secs(120) {
        std::thread::sleep(Duration::from_millis(3));
        session.poll_remote_clients();
        assert!(
            !session
                .events()
                .any(|event| matches!(event, GgrsEvent::DesyncDetected { .. }))
        );
        if session.current_state() != SessionState::Running {
            continue;
        }
        session
            .add_local_input(player, input(player, session.current_frame()))
            .unwrap();
        peer.serve(session.advance_frame().unwrap());
        if session.confirmed_frame() > LAST_FRAME + WINDOW as i32
            && !std::mem::replace(&mut has_reported, true)
        {
            println!(
                "result {} {}",
                peer.checksums[LAST_FRAME as usize].unwrap(),
                peer.rollbacks
            );
        }
    }
}

#[test]
fn two_processes_roll_back_over_a_bad_line_and_agree() {
    if let Ok(player) = std::env::var(PLAYER) {
        return play_as(player.parse().unwrap());
    }
    let mut children = ["0", "1"].map(|player| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["two_processes", "--nocapture"])
            .env(PLAYER, player)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command.spawn().unwrap()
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
    let ports = read("port ");
    (0..2).for_each(|at| {
        writeln!(children[at].stdin.as_ref().unwrap(), "{}", ports[1 - at]).unwrap()
    });
    let results = read("result ").map(|line| {
        line.split(' ')
            .map(|word| word.parse().unwrap())
            .collect::<Vec<u64>>()
    });
    assert!(
        children
            .iter_mut()
            .all(|child| child.wait().unwrap().success())
    );

    let mut alone = Peer::new().game;
    (0..LAST_FRAME)
        .for_each(|frame| _ = alone.advance(&[input(0, frame), input(1, frame)]).unwrap());
    alone.record().unwrap();
    for result in results {
        assert_eq!(Some(result[0]), alone.timeline.checksum());
        assert!(result[1] > 20, "only {} rollbacks", result[1]);
    }
}
