//! The same cases under criterion, with throughput in entities, and for Crowd in bytes of component data.

use std::time::Duration;

use criterion::{
    BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use hecs_rewind_benches::listing::{self, Listed, Setting};

/// 60 bytes of plain components, and a tenth of an inventory's 44.
const BYTES_PER_TEN_ENTITIES: u64 = 644;

fn throughput(criterion: &mut Criterion) {
    hecs_rewind_benches::measuring::use_one_thread();
    let clone = Listed {
        name: "clone",
        setting: Setting::Crowd,
        prepare: |entities| Setting::Crowd.baseline(entities).expect("a Crowd has one"),
        samples: 0,
        percentile: 50,
    };
    // criterion quotes no percentile. The calls of that case are those of `record/10/packing`.
    let cases = listing::all()
        .into_iter()
        .filter(|listed| listed.percentile != 99);
    for listed in cases.chain([clone]) {
        let mut group = criterion.benchmark_group(listed.name);
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        group
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_millis(500));
        let mut sizes = [10_000, 100_000, 1_000_000]
            .map(|crowd| listed.setting.entities(crowd))
            .to_vec();
        sizes.dedup();
        for entities in sizes {
            let elements = entities as u64;
            group.throughput(match listed.setting {
                Setting::Crowd => Throughput::ElementsAndBytes {
                    elements,
                    bytes: elements * BYTES_PER_TEN_ENTITIES / 10,
                },
                Setting::Town(..) | Setting::Expanse | Setting::Alone(_) => {
                    Throughput::Elements(elements)
                }
            });
            // Prepared only if criterion's filter picks the case.
            let mut case = None;
            group.bench_function(BenchmarkId::from_parameter(entities), |bencher| {
                let case = case.get_or_insert_with(|| (listed.prepare)(entities));
                bencher.iter_custom(|count| (0..count).map(|_| case.sample().0).sum());
            });
        }
    }
}

criterion_group!(benches, throughput);
criterion_main!(benches);
