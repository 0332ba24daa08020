//! Remembers the objects that a recall has revived under new handles, so that another finds them and makes no copy.

use ahash::AHashMap;
use hecs::Entity;

use crate::Frame;
use crate::timeline::ring::Ring;

#[derive(Default)]
pub(in crate::timeline) struct Revivals(Vec<Revival>);

struct Revival {
    old: Entity,
    new: Entity,
    /// The first frame that has it. Nothing until that is recorded.
    recorded: Option<Frame>,
}

impl Revivals {
    pub fn add(&mut self, moved: impl Iterator<Item = (Entity, Entity)>) {
        self.0.extend(moved.map(|(old, new)| Revival {
            old,
            new,
            recorded: None,
        }));
    }

    /// By old handle: the new one, for each revival that has led to the line's frame `current` or come since.
    pub fn in_force(&self, ring: &Ring, current: u64) -> AHashMap<Entity, Entity> {
        let has_led_here = |frame: Frame| {
            frame.number() <= current
                && (ring.frames.has(frame) || frame.number() < ring.frames.oldest())
        };
        self.0
            .iter()
            .filter(|it| it.recorded.is_none_or(has_led_here))
            .map(|it| (it.old, it.new))
            .collect()
    }

    /// `frame` is the ring's newest.
    #[inline]
    pub fn recorded(&mut self, frame: Frame, ring: &Ring) {
        // Once its frame is evicted, only a checkpoint can have the old handle.
        self.0.retain_mut(|it| {
            let own = *it.recorded.get_or_insert(frame);
            ring.lineage(own).is_some()
                || own.number() < ring.frames.oldest() && ring.has_checkpoints()
        });
    }

    /// What was not recorded is lost.
    pub fn sought(&mut self) {
        self.0.retain(|it| it.recorded.is_some());
    }

    /// The frame is about to be recorded again.
    pub fn amending(&mut self, frame: Frame) {
        self.0
            .iter_mut()
            .for_each(|it| _ = it.recorded.take_if(|own| *own == frame));
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Revival>()
    }
}
