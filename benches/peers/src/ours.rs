//! hecs-rewind, with its default settings.

use hecs_rewind::{Archive, Capacity, Timeline};
use hecs_rewind_benches::crowd::Crowd;

use crate::measure::{BACK, Rewinder, Saver};
use crate::stage::crowd;

/// A timeline as long as that of the `ratios` benchmark.
pub struct Frames {
    timeline: Timeline,
    capacity: usize,
}

impl Rewinder for Frames {
    type Stage = Crowd;

    fn new(entities: usize) -> (Self, Crowd) {
        let (crowd, capacity) = (
            crowd(entities),
            if entities >= 1_000_000 { 60 } else { 600 },
        );
        (
            Self {
                timeline: Timeline::new(&crowd.registry, Capacity::frames(capacity)),
                capacity,
            },
            crowd,
        )
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.capacity)
    }

    fn record(&mut self, crowd: &mut Crowd) {
        self.timeline.record(&mut crowd.world);
    }

    fn back(&mut self, crowd: &mut Crowd) {
        self.timeline
            .seek_by(&mut crowd.world, -(BACK as i64))
            .expect("the frame is kept");
    }
}

/// Saves straight from the world, with no timeline. A load includes its checks of the bytes.
pub struct Saves;

impl Saver for Saves {
    type Stage = Crowd;

    fn stage(entities: usize) -> Crowd {
        crowd(entities)
    }

    fn empty() -> Crowd {
        crowd(0)
    }

    fn save(crowd: &mut Crowd) -> Vec<u8> {
        crowd
            .registry
            .save(&mut crowd.world)
            .and_then(|save| save.to_bytes())
            .expect("the crowd can be saved")
    }

    fn load(crowd: &mut Crowd, bytes: &[u8]) {
        crowd
            .registry
            .load(
                &mut crowd.world,
                &Archive::open(bytes).expect("it is whole"),
            )
            .expect("it fits");
    }
}
