//! Placed code must do for each lane what the selected code does for that lane alone.

mod compiled;
mod machine;
mod programs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_lane_follows_its_own_path(choices in prop::collection::vec(any::<u8>(), 0..120), exec in 1u32.., schedule: bool, most_exits in 0..3usize) {
        let target = Target::GFX1100;
        let selected = programs::from_choices(&choices);
        selected.validate(&target).unwrap();
        let linear = run(selected.clone(), most_exits, &target, 64, &mut PassManager::at_level(schedule.into()));
        let listings = || format!("{selected}\n{linear}");
        linear.validate(&target).unwrap_or_else(|error| panic!("{error}\n{}", listings()));
        prop_assert_eq!(machine::run_wave(&linear, exec), machine::run_each_lane(&selected, exec), "{}", listings());
    }
}
