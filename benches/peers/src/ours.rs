//! hecs-rewind, with its default settings.

use std::marker::PhantomData;

use hecs_rewind::{Archive, Capacity, Timeline};

use crate::measure::{BACK, Rewinder, Saver};
use crate::stage::Original;

/// A timeline as long as that of the `ratios` benchmark.
pub struct Frames<W> {
    timeline: Timeline,
    capacity: usize,
    workload: PhantomData<W>,
}

impl<W: Original> Rewinder for Frames<W> {
    type Stage = W;

    fn new(entities: usize) -> (Self, W) {
        let (stage, capacity) = (
            W::build(entities),
            if entities >= 1_000_000 { 60 } else { 600 },
        );
        let timeline = Timeline::new(stage.registry(), Capacity::frames(capacity));
        (
            Self {
                timeline,
                capacity,
                workload: PhantomData,
            },
            stage,
        )
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.capacity)
    }

    fn record(&mut self, stage: &mut W) {
        self.timeline.record(stage.world());
    }

    fn back(&mut self, stage: &mut W) {
        self.timeline
            .seek_by(stage.world(), -(BACK as i64))
            .expect("the frame is kept");
    }
}

/// Saves straight from the world, with no timeline. A load includes its checks of the bytes.
pub struct Saves<W>(PhantomData<W>);

impl<W: Original> Saver for Saves<W> {
    type Stage = W;

    fn stage(entities: usize) -> W {
        W::build(entities)
    }

    fn empty() -> W {
        let mut stage = W::build(0);
        *stage.world() = hecs::World::new();
        stage
    }

    fn save(stage: &mut W) -> Vec<u8> {
        let save = stage.registry().clone().save(stage.world());
        save.and_then(|save| save.to_bytes())
            .expect("the world can be saved")
    }

    fn load(stage: &mut W, bytes: &[u8]) {
        let archive = Archive::open(bytes).expect("it is whole");
        stage
            .registry()
            .clone()
            .load(stage.world(), &archive)
            .expect("it fits");
    }
}
