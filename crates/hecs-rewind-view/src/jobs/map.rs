//! Where each object is, and where it has been.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::Cause;
use hecs_rewind_format::review::Subject;

use super::index::Place;
use crate::worker::{Job, OpenFiles};

const TRAIL_FRAMES: usize = 120;

/// With more objects than this, only the selected one and its nearest neighbours get a trail.
const MOST_TRAILS: usize = 200;

#[derive(Clone, PartialEq)]
pub struct Locate {
    pub place: Place,
    pub axes: [String; 2],
    pub selected: Subject,
}

pub struct Dot {
    pub subject: Subject,
    pub at: [f64; 2],
    /// Oldest first.
    pub trail: Vec<[f64; 2]>,
}

impl Job for Locate {
    type Answer = Vec<Dot>;

    fn run(
        &self,
        OpenFiles { shown, .. }: &mut OpenFiles,
        _: &dyn Fn() -> bool,
    ) -> Result<Vec<Dot>, FormatError> {
        let (now, axes, mut dots) = (
            self.place.at,
            self.axes.each_ref().map(String::as_str),
            Vec::new(),
        );
        let frame = shown.frame(now)?;
        for mut subject in frame.objects() {
            dots.extend(frame.point(&mut subject, axes)?.map(|at| Dot {
                subject,
                at,
                trail: Vec::new(),
            }));
        }
        let centre = dots
            .iter()
            .find(|it| it.subject == self.selected)
            .map_or([0.0; 2], |it| it.at);
        let distance = |dot: &Dot| {
            if dot.subject == self.selected {
                -1.0
            } else {
                (dot.at[0] - centre[0]).hypot(dot.at[1] - centre[1])
            }
        };
        if dots.len() > MOST_TRAILS {
            dots.select_nth_unstable_by(MOST_TRAILS, |a, b| distance(a).total_cmp(&distance(b)));
        }
        // A load moves everything at once, which is no way that anything has walked.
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
        dots.iter_mut().for_each(|it| it.trail.dedup());
        Ok(dots)
    }

    fn outdates(&self, earlier: &Self) -> bool {
        self.axes != earlier.axes
    }
}
