//! The database's migrations, gathered from every crate. A database records how many of them it has had.

use std::collections::BTreeMap;

use rockpool_supervisor::{receipts, store};
use rockpool_tools::Features;
use rockpool_tools::feature::Migration;

use crate::{imported, links, tokens};

/// The numbers that are missing here belong to features. A released migration never changes.
const CORE: &[Migration] = &[
    (1, store::SCHEMA),
    (2, store::TRUST_SCHEMA),
    (3, receipts::SCHEMA),
    (4, store::CHAT_LIFE_SCHEMA),
    (6, rockpool_proxy::USAGE_SCHEMA),
    (7, store::JOB_TURNS_SCHEMA),
    (10, tokens::SCHEMA),
    (11, links::SCHEMA),
    (12, store::PRUNED_SCHEMA),
    (14, imported::SCHEMA),
    (15, store::THREAD_SCHEMA),
    (16, store::GROWTH_SCHEMA),
    (17, store::RECOVERY_SCHEMA),
    (19, rockpool_proxy::JOB_USAGE_SCHEMA),
    (21, store::RUNS_SCHEMA),
    (22, store::PEOPLE_SCHEMA),
    (23, store::PREVIEWS_SCHEMA),
    (24, store::STANDING_SCHEMA),
    (25, store::EXPOSURE_SCHEMA),
    (25, receipts::GROUNDS_SCHEMA),
    (26, rockpool_supervisor::jobs::acknowledging::SCHEMA),
    (26, receipts::PRUNING_SCHEMA),
];

/// Each one's SQL, by number. Those that share a number run as one.
pub fn all() -> BTreeMap<u32, String> {
    let (features, mut all) = (Features::default().all, BTreeMap::<u32, String>::new());
    for (number, sql) in CORE.iter().chain(features.iter().flat_map(|it| it.migrations())) {
        all.entry(*number).or_default().push_str(sql);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A database that had passed a number would never get a migration that was added under it.
    #[test]
    fn no_number_is_skipped_and_only_the_known_ones_are_shared() {
        let features = Features::default().all;
        let listed = CORE.iter().chain(features.iter().flat_map(|it| it.migrations()));
        let mut numbers = Vec::from_iter(listed.map(|it| it.0));
        numbers.sort_unstable();
        let last = *numbers.last().unwrap();
        numbers.dedup_by(|a, b| a == b && [20, 22, 24, 25, 26].contains(a));
        assert_eq!(numbers, Vec::from_iter(1..=last));
    }
}
