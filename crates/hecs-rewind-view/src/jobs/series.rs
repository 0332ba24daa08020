//! One number over time.

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::Cause;
use hecs_rewind_format::review::{Subject, fields};

use super::index::Place;
use crate::worker::{Job, OpenFiles};

/// A longer series is thinned to about twice as many points.
const MOST_BUCKETS: usize = 2000;

#[derive(Clone, PartialEq)]
pub struct Series {
    pub subject: Subject,
    pub field: String,
    pub first: Place,
    /// How many frames to read, as far as the file has them.
    pub span: usize,
    pub last: usize,
}

pub struct Curve {
    /// Those in which the field is a finite number.
    pub stretches: Vec<Vec<[f64; 2]>>,
    /// The frame in which play changed it most. Seeks and loads do not count.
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
        .map(|it| *it.unwrap_or(&points[0]));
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
        films: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self::Answer, FormatError> {
        let (mut subject, mut points) = (self.subject.clone(), Vec::new());
        for at in (self.first.at..=self.last).take_while(|_| is_wanted()) {
            let number = films
                .shown
                .frame(at)?
                .field(&mut subject, &self.field)?
                .as_ref()
                .and_then(fields::number);
            points.extend(number.filter(|it| it.is_finite()).map(|it| [at as f64, it]));
        }
        let bucket = points.len().div_ceil(MOST_BUCKETS).max(1);
        let is_a_step = |a: &[f64; 2], b: &[f64; 2]| a[0] + 1.0 == b[0];
        let steps = points
            .windows(2)
            .filter(|it| is_a_step(&it[0], &it[1]))
            .map(|it| (it[1][0] as usize, (it[1][1] - it[0][1]).abs()));
        let jumps = steps
            .filter(|(at, size)| *size > 0.0 && films.shown.moments()[*at].cause == Cause::Record);
        Ok(Curve {
            stretches: points
                .chunk_by(is_a_step)
                .map(|stretch| thinned(stretch, bucket))
                .collect(),
            largest_jump: jumps.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0),
        })
    }

    fn outdates(&self, earlier: &Self) -> bool {
        (&self.subject, &self.field, self.span) != (&earlier.subject, &earlier.field, earlier.span)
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
