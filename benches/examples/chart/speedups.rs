//! Each case of the `ratios` benchmark against its target.

use std::ops::Range;

use hecs_rewind_benches::targets;

use crate::axis::Axis;
use crate::svg::{MARGIN, Svg, WIDTH};
use crate::table::Table;
use crate::units::{size, time, times};

const TOP: f64 = 116.0;
const ROW: f64 = 22.0;
const PLOT: Range<f64> = 160.0..560.0;
/// The right edges of the columns of figures.
const COLUMNS: [(f64, &str); 4] = [
    (640.0, "Measured"),
    (706.0, "Target"),
    (788.0, "Bytes"),
    (WIDTH - MARGIN, "Limit"),
];

struct Case<'a> {
    name: &'a str,
    speedup: Figure,
    micros: Figure,
    bytes: Figure,
}

/// A measurement and its target.
#[derive(Clone, Copy)]
struct Figure {
    measured: Option<f64>,
    target: Option<f64>,
    /// `None` if there is no target. A target with no measurement is missed.
    is_met: Option<bool>,
}

impl Figure {
    fn new(measured: Option<f64>, target: Option<f64>, meets: fn(&f64, &f64) -> bool) -> Self {
        Self {
            measured,
            target,
            is_met: target.map(|target| measured.is_some_and(|it| meets(&it, &target))),
        }
    }

    fn class(self) -> &'static str {
        self.is_met
            .map_or("quiet", |is_met| if is_met { "good" } else { "miss" })
    }

    fn write(self, svg: &mut Svg, columns: &[(f64, &str)], y: f64, show: fn(f64) -> String) {
        if let Some(measured) = self
            .measured
            .map(show)
            .or(self.target.map(|_| "none".into()))
        {
            svg.text(&format!("end {}", self.class()), columns[0].0, y, &measured);
        }
        if let Some(target) = self.target {
            svg.text("end", columns[1].0, y, &show(target));
        }
    }
}

impl Case<'_> {
    fn is_met(&self) -> Option<bool> {
        [self.speedup, self.micros, self.bytes]
            .iter()
            .filter_map(|figure| figure.is_met)
            .reduce(|a, b| a && b)
    }

    fn draw(&self, svg: &mut Svg, axis: &Axis, y: f64) {
        svg.text(
            if self.is_met() == Some(false) {
                "miss"
            } else {
                ""
            },
            MARGIN,
            y,
            self.name,
        );
        self.bytes.write(svg, &COLUMNS[2..], y, size);
        if self.speedup.measured.or(self.speedup.target).is_none() {
            return self.micros.write(svg, &COLUMNS, y, time);
        }
        self.speedup.write(svg, &COLUMNS, y, times);
        let [measured, target] =
            [self.speedup.measured, self.speedup.target].map(|it| it.map(|it| axis.x(it)));
        if let Some((measured, target)) = measured.zip(target) {
            svg.line(
                &format!("wide {}", self.speedup.class()),
                (measured, y),
                (target, y),
            );
        }
        if let Some(x) = target {
            target_mark(svg, x, y);
        }
        match (measured, self.speedup.is_met) {
            (Some(x), Some(false)) => svg.diamond("miss", x, y),
            (Some(x), _) => svg.dot(self.speedup.class(), x, y),
            (None, _) => {}
        }
    }
}

fn target_mark(svg: &mut Svg, x: f64, y: f64) {
    svg.line("wide", (x, y - 8.0), (x, y + 8.0));
}

fn cases<'a>(table: &Table<'a>) -> Result<Vec<Case<'a>>, String> {
    let (speedups, micros, bytes) = (
        table.numbers("speedup")?,
        table.numbers("ours_us")?,
        table.numbers("bytes")?,
    );
    let case = |(row, name): (usize, &'a str)| {
        let target = targets::of(name);
        Case {
            name,
            speedup: Figure::new(speedups[row], target.and_then(|it| it.speedup), f64::ge),
            micros: Figure::new(micros[row], target.and_then(|it| it.micros), f64::le),
            bytes: Figure::new(
                bytes[row],
                target.and_then(|it| it.bytes).map(|it| it as f64),
                f64::le,
            ),
        }
    };
    Ok(table.names().enumerate().map(case).collect())
}

fn legend(svg: &mut Svg, y: f64) {
    let xs = [0.0, 72.0, 132.0, 212.0].map(|x| MARGIN + 6.0 + x);
    target_mark(svg, xs[0], y);
    svg.dot("good", xs[1], y);
    svg.diamond("miss", xs[2], y);
    svg.dot("quiet", xs[3], y);
    xs.iter()
        .zip(["target", "met", "missed", "no target"])
        .for_each(|(x, label)| svg.text("", x + 12.0, y, label));
}

/// One row for each case: its speed-up on a logarithmic axis, and its figures beside their targets.
pub fn draw(table: &Table<'_>) -> Result<String, String> {
    let cases = cases(table)?;
    let verdicts: Vec<bool> = cases.iter().filter_map(Case::is_met).collect();
    let (met, judged) = (
        verdicts.iter().filter(|&&is_met| is_met).count(),
        verdicts.len(),
    );
    let subtitle = format!(
        "{met} of {judged} cases meet their targets. Further right is faster; the scale is logarithmic."
    );
    let mut svg = Svg::new("Speed-up over cloning the world", &subtitle);
    legend(&mut svg, 76.0);

    let middle = |row: usize| TOP + (row as f64 + 0.5) * ROW;
    let bottom = TOP + cases.len() as f64 * ROW;
    (0..cases.len())
        .step_by(2)
        .for_each(|row| svg.band(MARGIN - 8.0, middle(row), WIDTH - 2.0 * MARGIN + 16.0, ROW));
    let speedups = cases
        .iter()
        .flat_map(|case| [case.speedup.measured, case.speedup.target])
        .flatten();
    let axis = Axis::spanning(speedups.chain([1.0]), PLOT);
    for tick in axis.ticks(32.0) {
        svg.line("grid", (axis.x(tick), TOP), (axis.x(tick), bottom));
        svg.text(
            "small middle quiet",
            axis.x(tick),
            bottom + 12.0,
            &times(tick),
        );
    }
    svg.line("", (axis.x(1.0), TOP), (axis.x(1.0), bottom));
    svg.text("middle bold", axis.x(1.0), TOP - 12.0, "one clone");
    COLUMNS
        .iter()
        .for_each(|(x, heading)| svg.text("end bold", *x, TOP - 12.0, heading));
    cases
        .iter()
        .enumerate()
        .for_each(|(row, case)| case.draw(&mut svg, &axis, middle(row)));
    Ok(svg.finish(bottom + 34.0))
}
