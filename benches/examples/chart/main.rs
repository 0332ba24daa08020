//! Draws a benchmark's CSV as an SVG chart. The header says which benchmark it came from.
//!
//! ```sh
//! cargo bench --bench ratios > ratios.csv
//! cargo run --example chart -- ratios.csv ratios.svg
//! ```

mod axis;
mod peers;
mod speedups;
mod svg;
mod table;
mod units;

use std::fs;
use std::process::ExitCode;

use crate::table::Table;

fn draw(csv: &str) -> Result<String, String> {
    let table = Table::parse(csv)?;
    match table.kind() {
        "case" => speedups::draw(&table),
        "peer" => peers::draw(&table),
        other => Err(format!(
            "the first column is `{other}`, but `ratios` prints `case` and the peers print `peer`"
        )),
    }
}

fn run() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output] = arguments.as_slice() else {
        return Err("usage: chart INPUT.csv OUTPUT.svg".into());
    };
    let csv = fs::read_to_string(input).map_err(|error| format!("{input}: {error}"))?;
    let chart = draw(&csv).map_err(|error| format!("{input}: {error}"))?;
    fs::write(output, chart).map_err(|error| format!("{output}: {error}"))
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::draw;

    fn ratios(lines: &str) -> Result<String, String> {
        draw(&format!("case,ours_us,clone_us,speedup,bytes\n{lines}"))
    }

    #[test]
    fn a_case_must_meet_each_of_its_limits() {
        let meets = |line| ratios(line).unwrap().contains("1 of 1 cases");
        assert!(meets("record/1,400,2800,7.00,30000"));
        assert!(!meets("record/1,401,2800,6.98,30000"));
        assert!(!meets("record/1,400,2800,7.00,30001"));
        assert!(!meets("record/1,400,2800,7.00,"));
        assert!(meets("hour,16000,,,40000000"));
        assert!(!meets("hour,16001,,,40000000"));
    }

    #[test]
    fn names_are_escaped() {
        assert!(
            ratios("<a & b>,1,1,1.00,")
                .unwrap()
                .contains("&lt;a &amp; b&gt;")
        );
    }

    #[test]
    fn a_peer_is_left_out_of_what_it_cannot_do() {
        let header = "peer,frame_us,back8_us,frame_bytes,save_us,load_us,file_bytes";
        let chart = draw(&format!(
            "{header}\nhecs-rewind,1,2,3,4,5,6\nother,10,,30,,,"
        ))
        .unwrap();
        assert_eq!(chart.matches(">other<").count(), 2);
    }

    #[test]
    fn bad_input_is_refused() {
        for lines in [
            "",
            "seek/10,1,1",
            "seek/10,1,1,fast,",
            "seek/10,1,1,inf,",
            "seek/10,1,1,-1,",
        ] {
            assert!(ratios(lines).is_err(), "{lines}");
        }
        for csv in ["", "name,time\na,1", "case,time\na,1", "peer,time\na,1"] {
            assert!(draw(csv).is_err(), "{csv}");
        }
    }
}
