//! A horizontal logarithmic scale.

use std::ops::Range;

/// Maps values to pixels.
pub struct Axis {
    powers: Range<f64>,
    pixels: Range<f64>,
}

impl Axis {
    /// Spans the values with a margin. Zeros have no logarithm, and are drawn at the left end.
    pub fn spanning(values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Self {
        let powers = values.filter(|&value| value > 0.0).map(f64::log10);
        let (low, high) = powers
            .map(|it| (it, it))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        Self {
            powers: low - 0.15..high + 0.15,
            pixels,
        }
    }

    /// Where a value lies.
    pub fn x(&self, value: f64) -> f64 {
        let share = (value.log10() - self.powers.start) / (self.powers.end - self.powers.start);
        self.pixels.start + share.clamp(0.0, 1.0) * (self.pixels.end - self.pixels.start)
    }

    /// Round values within the span: powers of ten, and their doubles and halves if labels this wide have room.
    pub fn ticks(&self, label_width: f64) -> Vec<f64> {
        let decade = (self.pixels.end - self.pixels.start) / (self.powers.end - self.powers.start);
        let steps: &[f64] = if decade * 2f64.log10() >= label_width {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        (self.powers.start.floor() as i32..=self.powers.end.ceil() as i32)
            .flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)))
            .filter(|tick| self.powers.contains(&tick.log10()))
            .collect()
    }
}
