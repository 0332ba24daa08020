//! Where each object is, and where it has been.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::Cause;
use hecs_rewind_format::review::Subject;

use super::index::FrameKey;
use crate::worker::{Job, OpenFiles};

/// How many frames a trail reaches back.
const TRAIL_FRAMES: usize = 120;

/// With more objects than this, only the selected one and its nearest neighbours get a trail.
const MOST_TRAILS: usize = 200;

/// Finds a [`Dot`] for each object that has both of the fields.
#[derive(Clone, PartialEq)]
pub struct Locate {
    pub frame: FrameKey,
    /// The fields that are x and y.
    pub axes: [String; 2],
    pub selected: Subject,
}

/// One object on the map.
pub struct Dot {
    pub subject: Subject,
    pub at: [f64; 2],
    /// Its positions up to this frame, oldest first. It is empty if the object gets no trail.
    pub trail: Vec<[f64; 2]>,
}

impl Locate {
    /// Moves the dots that get a trail to the front: the selected one, and those nearest to it.
    fn put_nearest_first(&self, dots: &mut [Dot]) {
        if dots.len() <= MOST_TRAILS {
            return;
        }
        let centre = dots
            .iter()
            .find(|dot| dot.subject == self.selected)
            .map_or([0.0; 2], |dot| dot.at);
        let distance = |dot: &Dot| {
            // The selected one must come before any others that are at the same spot.
            if dot.subject == self.selected {
                -1.0
            } else {
                (dot.at[0] - centre[0]).hypot(dot.at[1] - centre[1])
            }
        };
        dots.select_nth_unstable_by(MOST_TRAILS, |a, b| distance(a).total_cmp(&distance(b)));
    }
}

impl Job for Locate {
    type Answer = Vec<Dot>;

    fn run(
        &self,
        OpenFiles { shown, .. }: &mut OpenFiles,
        _: &dyn Fn() -> bool,
    ) -> Result<Vec<Dot>, FormatError> {
        let now = self.frame.at;
        let axes = self.axes.each_ref().map(String::as_str);
        let frame = shown.frame(now)?;
        let mut dots = Vec::new();
        for mut subject in frame.objects() {
            if let Some(at) = frame.point(&mut subject, axes)? {
                dots.push(Dot {
                    subject,
                    at,
                    trail: Vec::new(),
                });
            }
        }
        self.put_nearest_first(&mut dots);

        // A load moves everything at once, so a trail starts no earlier than the last one.
        let oldest = now.saturating_sub(TRAIL_FRAMES);
        let first = (oldest..=now)
            .rfind(|at| shown.moments()[*at].cause == Cause::Start)
            .unwrap_or(oldest);
        for at in first..=now {
            let frame = shown.frame(at)?;
            for dot in dots.iter_mut().take(MOST_TRAILS) {
                dot.trail.extend(frame.point(&mut dot.subject, axes)?);
            }
        }
        for dot in &mut dots {
            dot.trail.dedup();
        }
        Ok(dots)
    }

    fn outdates(&self, earlier: &Self) -> bool {
        self.axes != earlier.axes
    }
}
