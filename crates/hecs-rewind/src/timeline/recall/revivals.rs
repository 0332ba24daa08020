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
    /// The frame that it was taken from, if a fork or a load lay between. Only there does `old` mean this object.
    source: Option<Frame>,
    /// The first frame that has it. Nothing until that is recorded.
    recorded: Option<Frame>,
    /// Whether that frame was on the line when it was last seen.
    is_on_the_line: bool,
}

/// By old handle: the new one.
#[derive(Default)]
pub(super) struct InForce {
    pub on_this_line: AHashMap<Entity, Entity>,
    /// For the entities of the frame that is recalled from.
    pub from_elsewhere: AHashMap<Entity, Entity>,
}

impl Revivals {
    pub fn add(&mut self, old: Entity, new: Entity, source: Option<Frame>) {
        self.0.push(Revival {
            old,
            new,
            source,
            recorded: None,
            is_on_the_line: true,
        });
    }

    /// Those that have led to the line's frame `current` or come since, for a recall from `frame`.
    pub(super) fn in_force(&self, ring: &Ring, current: u64, frame: Frame) -> InForce {
        let has_led_here = |it: &&Revival| {
            it.recorded.is_none_or(|own| {
                own.number() <= current
                    && (ring.frames.has(own) || it.is_on_the_line && !ring.is_on_any_line(own))
            })
        };
        let is_in_one_life = |source: Frame| {
            let [a, b] = [source, frame].map(|it| ring.lineage(it));
            a.zip(b).is_some_and(|(a, b)| {
                a.epoch(source.number()) == b.epoch(frame.number())
                    && a.last_in_common(&b) == Some(source.min(frame))
            })
        };
        let mut in_force = InForce::default();
        for revival in self.0.iter().filter(has_led_here) {
            match revival.source {
                None => in_force.on_this_line.insert(revival.old, revival.new),
                Some(source) if is_in_one_life(source) => {
                    in_force.from_elsewhere.insert(revival.old, revival.new)
                }
                Some(_) => None,
            };
        }
        in_force
    }

    /// `frame` is the ring's newest.
    #[inline]
    pub fn recorded(&mut self, frame: Frame, ring: &Ring) {
        self.0.retain_mut(|it| {
            let own = *it.recorded.get_or_insert(frame);
            if ring.is_on_any_line(own) {
                it.is_on_the_line = ring.frames.has(own);
                return true;
            }
            // Once its frame is evicted, only a checkpoint can have the old handle.
            it.is_on_the_line && own.number() < ring.frames.oldest() && ring.has_checkpoints()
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
