//! One number over time.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::Cause;
use hecs_rewind_format::review::{Subject, fields};

use super::index::FrameKey;
use crate::worker::{Job, OpenFiles};

/// A longer series is thinned to about twice as many points.
const MOST_BUCKETS: usize = 2000;

/// Reads one field in each frame from `first` to `last`, for the plot.
#[derive(Clone, PartialEq)]
pub struct Series {
    pub subject: Subject,
    pub field: String,
    pub first: FrameKey,
    /// How many frames the user has asked for. The job only compares it, to drop the old curve when it changes.
    pub span: usize,
    pub last: usize,
}

/// A field's values, as points of position and value.
pub struct Curve {
    /// The points of each range of consecutive frames in which the field is a finite number.
    pub segments: Vec<Vec<[f64; 2]>>,
    /// The position at which play changed it most. Seeks and loads do not count.
    pub largest_jump: Option<usize>,
}

/// Keeps the lowest and the highest of each bucket, so that a spike of one frame stays in sight.
fn thinned(points: &[[f64; 2]], bucket: usize) -> Vec<[f64; 2]> {
    let extremes = points.chunks(bucket).flat_map(|points| {
        let by_value = |a: &&[f64; 2], b: &&[f64; 2]| a[1].total_cmp(&b[1]);
        let mut pair = [
            points.iter().min_by(by_value),
            points.iter().max_by(by_value),
        ]
        .map(|point| *point.unwrap_or(&points[0]));
        // The line must still run forwards in time.
        pair.sort_by(|a, b| a[0].total_cmp(&b[0]));
        pair
    });
    let mut kept: Vec<_> = extremes.collect();
    kept.dedup();
    kept
}

impl Job for Series {
    type Answer = Curve;

    fn run(
        &self,
        files: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self::Answer, FormatError> {
        let mut subject = self.subject.clone();
        let mut points = Vec::new();
        for at in (self.first.at..=self.last).take_while(|_| is_wanted()) {
            let number = files
                .shown
                .frame(at)?
                .field(&mut subject, &self.field)?
                .as_ref()
                .and_then(fields::number);
            if let Some(number) = number
                && number.is_finite()
            {
                points.push([at as f64, number]);
            }
        }
        let bucket = points.len().div_ceil(MOST_BUCKETS).max(1);
        let are_consecutive = |a: &[f64; 2], b: &[f64; 2]| a[0] + 1.0 == b[0];
        // Jumps are measured before thinning, which drops most neighbours.
        let largest_jump = points
            .windows(2)
            .filter(|pair| are_consecutive(&pair[0], &pair[1]))
            .map(|pair| (pair[1][0] as usize, (pair[1][1] - pair[0][1]).abs()))
            .filter(|(at, size)| *size > 0.0 && files.shown.moments()[*at].cause == Cause::Record)
            .max_by(|(_, a), (_, b)| a.total_cmp(b))
            .map(|(at, _)| at);
        Ok(Curve {
            segments: points
                .chunk_by(are_consecutive)
                .map(|segment| thinned(segment, bucket))
                .collect(),
            largest_jump,
        })
    }

    fn outdates(&self, earlier: &Self) -> bool {
        self.subject != earlier.subject || self.field != earlier.field || self.span != earlier.span
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_a_spike_of_one_frame() {
        let points: Vec<_> = (0..1000)
            .map(|at| [f64::from(at), f64::from(at == 517)])
            .collect();
        let kept = super::thinned(&points, 100);
        assert!(kept.len() <= 20 && kept.contains(&[517.0, 1.0]));
    }
}
