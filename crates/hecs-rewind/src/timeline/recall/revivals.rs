//! Remembers the objects that recalls have revived under new handles, so that a later recall finds them and makes no
//! second copy.

use ahash::AHashMap;
use hecs::Entity;

use crate::Frame;
use crate::timeline::ring::Ring;

/// The handles that recalls have replaced. Recalls add to it and read it; records and seeks drop what no longer
/// applies.
#[derive(Default)]
pub(in crate::timeline) struct RevivalLog(Vec<RevivalRecord>);

/// One object that was revived under a new handle.
struct RevivalRecord {
    old: Entity,
    new: Entity,
    /// The frame that it was taken from, if a fork or a load lay between. Only there does `old` mean this object.
    source: Option<Frame>,
    /// The first frame that has it under `new`. It is `None` until that is recorded.
    recorded: Option<Frame>,
    /// Whether that frame was on the line, and not on a branch, at the last record that found it kept.
    is_on_the_line: bool,
}

/// The replacements that hold for one recall, each from the old handle to the new one.
#[derive(Default)]
pub(super) struct ReplacedHandles {
    /// The old handle is one that the object had in this line of play.
    pub on_this_line: AHashMap<Entity, Entity>,
    /// The old handle is that of the recalled frame, which lies across a fork or a load.
    pub from_elsewhere: AHashMap<Entity, Entity>,
}

impl RevivalLog {
    /// Notes a revival. `source` is the recalled frame, if `old` means the object only there.
    pub fn add(&mut self, old: Entity, new: Entity, source: Option<Frame>) {
        self.0.push(RevivalRecord {
            old,
            new,
            source,
            recorded: None,
            is_on_the_line: true,
        });
    }

    /// The replacements that hold in the world, which is at the line's frame `current`, for a recall from `frame`.
    pub(super) fn replaced_handles(
        &self,
        ring: &Ring,
        current: u64,
        frame: Frame,
    ) -> ReplacedHandles {
        // A revival holds if it is not recorded yet, or if its frame, kept or evicted, has led to the current one.
        let has_led_here = |revival: &&RevivalRecord| {
            revival.recorded.is_none_or(|recorded| {
                recorded.number() <= current
                    && (ring.frames.has(recorded)
                        || revival.is_on_the_line && !ring.is_on_any_line(recorded))
            })
        };
        // Two frames agree on their handles if they are in one epoch, and one leads to the other.
        let has_the_same_handles = |source: Frame| {
            let lineages = ring.lineage(source).zip(ring.lineage(frame));
            lineages.is_some_and(|(of_source, of_frame)| {
                of_source.epoch(source.number()) == of_frame.epoch(frame.number())
                    && of_source.last_in_common(&of_frame) == Some(source.min(frame))
            })
        };
        let mut replaced = ReplacedHandles::default();
        for revival in self.0.iter().filter(has_led_here) {
            let map = match revival.source {
                None => &mut replaced.on_this_line,
                Some(source) if has_the_same_handles(source) => &mut replaced.from_elsewhere,
                Some(_) => continue,
            };
            map.insert(revival.old, revival.new);
        }
        replaced
    }

    /// Ties the revivals since the last record to `frame`, the ring's newest, and forgets those that no recall can
    /// need.
    #[inline]
    pub fn recorded(&mut self, frame: Frame, ring: &Ring) {
        self.0.retain_mut(|revival| {
            let recorded = *revival.recorded.get_or_insert(frame);
            if ring.is_on_any_line(recorded) {
                revival.is_on_the_line = ring.frames.has(recorded);
                return true;
            }
            // Once its frame is evicted, only a checkpoint can have the old handle.
            revival.is_on_the_line
                && recorded.number() < ring.frames.oldest()
                && ring.has_checkpoints()
        });
    }

    /// Forgets the revivals that were not recorded, since a seek has undone them.
    pub fn sought(&mut self) {
        self.0.retain(|it| it.recorded.is_some());
    }

    /// The frame is about to be replaced. Its revivals count as not recorded, so that they are tied to the new one.
    pub fn amending(&mut self, frame: Frame) {
        for revival in &mut self.0 {
            if revival.recorded == Some(frame) {
                revival.recorded = None;
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<RevivalRecord>()
    }
}
