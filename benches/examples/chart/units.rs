//! Numbers as a reader wants them.

/// Three significant digits, or all of a longer whole part, with no zeros at the end of a fraction.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 {
        (2.0 - value.log10().floor()).max(0.0) as usize
    } else {
        0
    };
    let text = format!("{value:.decimals$}");
    if decimals == 0 {
        text
    } else {
        text.trim_end_matches('0').trim_end_matches('.').into()
    }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    format!("{} {}", number(value), units[unit])
}

/// A time that is given in microseconds.
pub fn time(micros: f64) -> String {
    scaled(micros, &["µs", "ms", "s"])
}

/// A size, in powers of a thousand.
pub fn size(bytes: f64) -> String {
    scaled(bytes, &["B", "KB", "MB", "GB"])
}

/// A ratio.
pub fn times(ratio: f64) -> String {
    format!("{}×", number(ratio))
}
