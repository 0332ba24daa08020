//! Counts how far the inputs get, to show that they pass the checksums.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

thread_local! {
    static INPUTS: Cell<u64> = const { Cell::new(0) };
    static STAGES: RefCell<BTreeMap<&'static str, u64>> = const { RefCell::new(BTreeMap::new()) };
}

/// Call it at most once for each input and stage.
pub fn reached(stage: &'static str) {
    STAGES.with_borrow_mut(|stages| *stages.entry(stage).or_default() += 1);
}

pub fn finish_input() {
    let inputs = INPUTS.get() + 1;
    INPUTS.set(inputs);
    if inputs.is_multiple_of(1000) {
        STAGES.with_borrow(|stages| {
            let shares: Vec<_> = stages
                .iter()
                .map(|(stage, count)| format!("{stage} {}%", 100 * count / inputs))
                .collect();
            eprintln!("reached: {}", shares.join(", "));
        });
    }
}
