//! Hour: a thousand entities for an hour at 60 Hz, of which fifty bounce in a box.

use hecs_rewind::{Capacity, Timeline};

use crate::allocations::held;
use crate::cases::{Case, timed};
use crate::crowd::{Crowd, Transform, Variant, Velocity, fingerprint};

/// How many entities there are.
pub const ENTITIES: usize = 1000;

const FRAMES: usize = 216_000;
const BUDGET: usize = 40_000_000;
const STEP: f32 = 1.0 / 60.0;
const WALL: f32 = 50.0;

fn bounce(position: &mut [f32; 3], velocity: &mut [f32; 3], random: &mut fastrand::Rng) {
    if random.u32(..120) == 0 {
        *velocity = [(); 3].map(|()| random.f32() * 10.0 - 5.0);
    }
    velocity[1] -= 9.81 * STEP;
    for (position, velocity) in position.iter_mut().zip(velocity) {
        *position += *velocity * STEP;
        if position.abs() > WALL {
            (*position, *velocity) = (2.0 * WALL * position.signum() - *position, -*velocity);
        }
    }
}

/// `seek` to a random frame of the hour, and all the memory that the timeline then holds.
pub(crate) fn seek() -> Case {
    let (mut crowd, mut random) = (
        Crowd::new(ENTITIES, 0, Variant::Plain),
        fastrand::Rng::with_seed(4),
    );
    random.shuffle(&mut crowd.members);
    let bodies = &crowd.members[..50];
    for &body in bodies {
        let mut transform = crowd
            .world
            .get::<&mut Transform>(body)
            .expect("it is alive");
        transform.position = [(); 3].map(|()| (random.f32() * 2.0 - 1.0) * WALL);
    }
    let mut known = Vec::with_capacity(FRAMES);
    let before = held();
    let mut timeline = Timeline::new(&crowd.registry, Capacity::bytes(BUDGET));
    for number in 0..FRAMES {
        let mut view = crowd.world.view_mut::<(&mut Transform, &mut Velocity)>();
        for &body in bodies {
            let (transform, velocity) = view.get_mut(body).expect("it is alive");
            bounce(&mut transform.position, &mut velocity.0, &mut random);
        }
        drop(view);
        let frame = timeline.record(&mut crowd.world);
        if number == 0 || random.u32(..50) == 0 {
            known.push((frame, fingerprint(&crowd.world)));
        }
    }
    let mut bytes = held() - before;
    assert_eq!(timeline.frame(0), Some(known[0].0), "the hour does not fit");
    Case::new(move || {
        let ((frame, expected), before) = (known[random.usize(..known.len())], held());
        let (sought, time) = timed(|| timeline.seek(&mut crowd.world, frame).is_ok());
        bytes += held() - before;
        assert!(
            sought && fingerprint(&crowd.world) == expected,
            "frame {frame} was not restored"
        );
        (time, bytes.max(0) as usize)
    })
}
