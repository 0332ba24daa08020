//! Times a case beside another.

use std::time::Duration;

use crate::cases::Case;

/// Keeps the library to one thread, unless a case asks for more. Allocations are counted for one thread alone.
pub fn use_one_thread() {
    // It fails only if it has been done before.
    _ = rayon_core::ThreadPoolBuilder::new()
        .num_threads(1)
        .build_global();
}

fn microseconds_at(percentile: usize, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[(times.len() * percentile / 100).min(times.len() - 1)].as_secs_f64() * 1e6
}

/// Times the case and its baseline in turn, so that both see the same machine.
///
/// Returns four fields of CSV: the case's time at `percentile`, the baseline's median, their ratio and the case's bytes.
pub fn in_turn(
    case: &mut Case,
    mut baseline: Option<&mut Case>,
    samples: usize,
    percentile: usize,
) -> String {
    let (mut ours, mut theirs, mut bytes) = (Vec::new(), Vec::new(), 0);
    for sample in 0..samples {
        let mut time_baseline = || theirs.extend(baseline.as_mut().map(|it| it.sample().0));
        let is_baseline_first = sample % 2 == 0;
        if is_baseline_first {
            time_baseline();
        }
        let (time, size) = case.sample();
        ours.push(time);
        bytes += size;
        if !is_baseline_first {
            time_baseline();
        }
    }
    let ours_us = microseconds_at(percentile, ours);
    let ratio = if theirs.is_empty() {
        ",".to_owned()
    } else {
        let theirs_us = microseconds_at(50, theirs);
        format!("{theirs_us:.0},{:.2}", theirs_us / ours_us)
    };
    let bytes = if bytes == 0 {
        String::new()
    } else {
        (bytes / samples).to_string()
    };
    format!("{ours_us:.0},{ratio},{bytes}")
}
