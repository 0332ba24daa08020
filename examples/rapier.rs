//! Rewinds, saves and loads a rapier2d world in which balls come and go, and checks each replay bit for bit.
//!
//! The engine is one resource. Entities hold handles into it, and both rewind together, so no body is ever rebuilt.

use hecs::{Entity, World};
use hecs_rewind::{Archive, Capacity, Capture, Context, Registry, Rewind, Rule, Timeline};
use rapier2d::prelude::*;
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Ball {
    body: RigidBodyHandle,
    frames_left: u32,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Clock(u32);

/// `PhysicsWorld` is not `Clone`, because of its scratch space. These are the parts that this game's state is in.
#[derive(Clone, Serialize, Deserialize, Rewind)]
struct PhysicsState {
    islands: IslandManager,
    broad_phase: BroadPhaseBvh,
    narrow_phase: NarrowPhase,
    bodies: RigidBodySet,
    colliders: ColliderSet,
}

impl Capture<PhysicsWorld> for PhysicsState {
    fn capture(physics: &PhysicsWorld) -> Self {
        Self {
            islands: physics.islands.clone(),
            broad_phase: physics.broad_phase.clone(),
            narrow_phase: physics.narrow_phase.clone(),
            bodies: physics.bodies.clone(),
            colliders: physics.colliders.clone(),
        }
    }

    fn create(&self) -> PhysicsWorld {
        let Self {
            islands,
            broad_phase,
            narrow_phase,
            bodies,
            colliders,
        } = self.clone();
        PhysicsWorld {
            islands,
            broad_phase,
            narrow_phase,
            bodies,
            colliders,
            ..PhysicsWorld::new()
        }
    }
}

struct Game {
    world: World,
    physics: PhysicsWorld,
    clock: Clock,
    timeline: Timeline,
}

/// Every ball's handle, and the bits of its position and velocity.
type Picture = Vec<(Entity, [u32; 5])>;

impl Game {
    fn new() -> Outcome<Self> {
        let registry = Registry::builder()
            .component::<Ball>("ball")
            .resource::<Clock>("clock")
            .resource_with("physics", Rule::foreign::<PhysicsState>())
            .build()?;
        let mut physics = PhysicsWorld::new();
        for (x, y, width, height) in [
            (0.0, 0.0, 2.0, 0.1),
            (-2.0, 5.0, 0.1, 5.0),
            (2.0, 5.0, 0.1, 5.0),
        ] {
            physics.insert(
                RigidBodyBuilder::fixed().translation(Vector::new(x, y)),
                ColliderBuilder::cuboid(width, height),
            );
        }
        Ok(Self {
            world: World::new(),
            physics,
            clock: Clock(0),
            timeline: Timeline::new(&registry, Capacity::frames(300)),
        })
    }

    fn lend<R>(&mut self, call: impl FnOnce(&mut Timeline, &mut World, &Context<'_>) -> R) -> R {
        call(
            &mut self.timeline,
            &mut self.world,
            &Context::new()
                .with_mut(&mut self.physics)
                .with_mut(&mut self.clock),
        )
    }

    fn step(&mut self) {
        self.clock.0 += 1;
        if self.clock.0.is_multiple_of(6) {
            let at = Vector::new((self.clock.0 % 17) as f32 / 10.0 - 0.8, 4.0);
            let (body, _) = self.physics.insert(
                RigidBodyBuilder::dynamic().translation(at),
                ColliderBuilder::ball(0.4).restitution(0.5),
            );
            self.world.spawn((Ball {
                body,
                frames_left: 70 + self.clock.0 % 50,
            },));
        }
        let mut expired = Vec::new();
        for (entity, ball) in self.world.query_mut::<(Entity, &mut Ball)>() {
            ball.frames_left -= 1;
            if ball.frames_left == 0 {
                self.physics.remove_body(ball.body);
                expired.push(entity);
            }
        }
        expired
            .into_iter()
            .for_each(|entity| _ = self.world.despawn(entity));
        self.physics.step();
    }

    fn play(&mut self, frames: usize) -> Outcome<Vec<Picture>> {
        let mut pictures = Vec::new();
        for _ in 0..frames {
            self.step();
            self.lend(|timeline, world, context| timeline.record_with(world, context))?;
            let balls =
                self.world
                    .query_mut::<(Entity, &Ball)>()
                    .into_iter()
                    .map(|(entity, ball)| {
                        let body = &self.physics.bodies[ball.body];
                        let (at, speed) = (body.translation(), body.linvel());
                        (
                            entity,
                            [at.x, at.y, speed.x, speed.y, body.angvel()].map(f32::to_bits),
                        )
                    });
            pictures.push(balls.collect());
        }
        Ok(pictures)
    }
}

fn main() -> Outcome<()> {
    let mut game = Game::new()?;
    game.play(120)?;
    let bytes = game.timeline.save()?.to_bytes()?;
    let original = game.play(120)?;
    let checksum = game.timeline.checksum();

    let changes =
        game.lend(|timeline, world, context| timeline.seek_by_with(world, -120, context))?;
    println!(
        "Rewound two seconds: {} balls came back and {} went.",
        changes.revived.len(),
        changes.removed.len()
    );
    assert!(!changes.revived.is_empty() && !changes.removed.is_empty());
    assert!(game.play(120)? == original && game.timeline.checksum() == checksum);
    println!("The replay matches bit for bit.");

    let (mut fresh, archive) = (Game::new()?, Archive::open(&bytes)?);
    fresh.lend(|timeline, world, context| timeline.load_with(world, &archive, context))?;
    assert!(fresh.play(120)? == original && fresh.timeline.checksum() == checksum);
    println!(
        "So does a new game that loads the save of {} bytes.",
        bytes.len()
    );
    Ok(())
}

#[test]
fn replays_match() -> Outcome<()> {
    main()
}
