//! What holds for every key.

use clrheap::config::{KEYS, Kind};
use clrheap::object::HAS_SHORT_WORDS;

use super::*;

/// The three limits by object heap come only together.
fn beside(key: &Key) -> &'static str {
    if key.private_key.starts_with("GCHeapHardLimit") && key.private_key.contains("OH") {
        "GCHeapHardLimitSOH=1M GCHeapHardLimitLOH=1M GCHeapHardLimitPOH=1M"
    } else {
        ""
    }
}

#[test]
fn defaults() {
    let settings = load("");
    assert_eq!((settings.hard_limit, settings.account_limits), (0, [0; 3]));
    assert_eq!((settings.total_physical_memory, settings.region_range), (8 << 30, at_most(16 << 30)));
    assert_eq!((settings.loh_threshold, settings.gen0_size, settings.high_memory_percent), (85_000, 0, 90));
    assert!(settings.concurrent && !settings.server && !settings.retain_vm && !settings.large_pages);
    assert_eq!(warnings(), "");
}

#[test]
fn each_number_reports_both_ends_of_its_range_and_nothing_beyond() {
    let large = Machine { cpus: (0..1024).collect(), ..machine() };
    for key in KEYS.iter().filter(|key| key.acts() && *key.range.end() != u64::MAX) {
        let (least, most) = ((*key.range.start()).max(1), *key.range.end());
        for (asked, used) in [(1, least), (least, least), (most, most), (u64::MAX, most)] {
            let setting = format!("{}={asked}", key.private_key);
            let mut sources = host(beside(key));
            if let Some(bytes_key) =
                key.private_key.strip_suffix("Percent").filter(|name| name.ends_with("OH"))
            {
                sources.host.push(format!("{bytes_key}=0"));
            }
            sources.host.push(setting.clone());
            let result = try_load(&sources, &large);
            assert_eq!(warnings().contains("is outside"), asked != used, "{setting}");
            if key.private_key.ends_with("OHPercent") && used == 100 {
                assert_refused(result, &["under 100%"]);
            } else {
                assert_eq!(result.unwrap().value(key), Value::of_bits(used), "{setting}");
            }
        }
    }
}

#[test]
fn each_boolean_changes_itself_alone() {
    for key in KEYS.iter().filter(|key| key.acts() && key.kind == Kind::Boolean) {
        let [off, on] = ["off", "on"].map(|word| load(&format!("GCHeapCount=2 {}={word}", key.private_key)));
        let changed: Vec<_> = values(&on).into_iter().filter(|pair| !values(&off).contains(pair)).collect();
        assert_eq!(changed, [(key.private_key, true.into())]);
    }
}

#[test]
fn a_key_with_no_meaning_warns_and_changes_nothing() {
    let defaults = values(&load(""));
    for key in KEYS.iter().filter(|key| !key.acts()) {
        assert_eq!(values(&load(&format!("{}=1", key.private_key))), defaults);
        assert_contains(&warnings(), &[key.private_key, "no meaning here", key.description]);
    }
}

#[test]
fn the_last_setting_wins_and_zero_restores_the_default() {
    assert_eq!(load("GCStress=5 GCStress=9").stress, 9);
    assert_eq!(values(&load("GCGen0MaxBudget=1M GCGen0MaxBudget=0")), values(&load("")));
}

#[test]
fn only_32_bit_targets_have_a_threshold_for_doubles_and_zero_is_one() {
    for (asked, length) in [("", 1000), ("=50", 50), ("=0", 0)] {
        let name = "DoubleArrayToLargeObjectHeap";
        let settings = load(&if asked.is_empty() { String::new() } else { format!("{name}{asked}") });
        let reported = values(&settings).into_iter().find(|pair| pair.0 == name);
        assert_eq!(reported, HAS_SHORT_WORDS.then_some((name, Value::Integer(length))));
        assert_eq!(warnings().contains("Only on 32-bit targets"), !HAS_SHORT_WORDS && !asked.is_empty());
    }
}

#[test]
fn the_maximum_budget_covers_a_fixed_one() {
    assert_eq!(load("GCgen0size=1G").gen0_max_budget, GIB);
}
