//! Limits in bytes and percent, containers, and changes while running.

use clrheap::config::LimitChanges;

use super::*;

const ACCOUNTS: &str = "GCHeapHardLimitSOH=128M GCHeapHardLimitLOH=64M GCHeapHardLimitPOH=32M";

fn container(bytes: usize) -> Machine {
    Machine { container_memory: Some(bytes as u64), ..machine() }
}

#[test]
fn a_container_gives_three_quarters_and_at_least_20_mib() {
    let settings = load_on(&container(GIB), "");
    assert_eq!((settings.hard_limit, settings.total_physical_memory), (768 * MIB, 1 << 30));
    assert_eq!(load_on(&container(24 * MIB), "").hard_limit, 20 * MIB);
    assert_eq!(load_on(&container(GIB), "GCTotalPhysicalMemory=400M").hard_limit, 300 * MIB);
}

#[test]
fn a_percentage_is_of_the_container_or_the_machine() {
    assert_eq!(load("GCHeapHardLimitPercent=25").hard_limit, at_most(2 << 30));
    assert_eq!(load_on(&container(GIB), "GCHeapHardLimitPercent=25%").hard_limit, 256 * MIB);
    assert_eq!(load_on(&container(50 * MIB), "GCHeapHardLimitPercent=1").hard_limit, 2 * MIB);
}

#[test]
fn a_limit_above_the_container_warns() {
    assert_eq!(load_on(&container(GIB), "GCHeapHardLimit=2G").hard_limit, at_most(2 << 30));
    assert_contains(&warnings(), &["more than the container's 1073741824"]);
}

#[test]
fn bytes_beat_a_percentage_unless_its_source_is_stronger() {
    let settings = load("GCHeapHardLimit=256M GCHeapHardLimitPercent=25");
    assert_eq!((settings.hard_limit, value(&settings, "GCHeapHardLimitPercent")), (256 * MIB, 0.into()));
    assert_contains(&warnings(), &["GCHeapHardLimitPercent=\"25\" from the host is ignored"]);
    let file = r#"{"configProperties": {"System.GC.HeapHardLimit": "256M"}}"#;
    assert_eq!(with_file(file, host("GCHeapHardLimitPercent=25")).unwrap().hard_limit, at_most(2 << 30));
}

#[test]
fn the_limit_is_the_sum_of_the_three_accounts() {
    let settings = load(ACCOUNTS);
    assert_eq!((settings.hard_limit, settings.account_limits), (224 * MIB, [128 * MIB, 64 * MIB, 32 * MIB]));
    assert_eq!(load(&format!("{ACCOUNTS} GCHeapHardLimit=1G")).hard_limit, 224 * MIB);
    assert_contains(&warnings(), &["GCHeapHardLimit=\"1G\" from the host is ignored"]);
    let mixed = load("GCHeapHardLimitSOHPercent=25 GCHeapHardLimitLOH=64M GCHeapHardLimitPOH=32M");
    assert_eq!(mixed.account_limits, [at_most(2 << 30), 64 * MIB, 32 * MIB]);
}

#[test]
fn contradictions_are_refused_by_key_value_and_source() {
    let refused = |settings: &str, parts| assert_refused(try_load(&host(settings), &machine()), parts);
    refused("GCHeapHardLimitLOH=64M", &["LOH=\"64M\" from the host", "LimitSOH and GCHeapHardLimitPOH"]);
    refused(&format!("{ACCOUNTS} GCHeapHardLimit=200M"), &["Limit=\"200M\"", "SOH=\"128M\"", "234881024"]);
    refused(
        "GCHeapHardLimitSOHPercent=50 GCHeapHardLimitLOHPercent=40 GCHeapHardLimitPOHPercent=10",
        &["LOHPercent=\"40\" from the host", "100%"],
    );
}

#[test]
fn a_refresh_follows_the_container_unless_the_limit_is_in_bytes() {
    for (asked, limit) in
        [("", 384 * MIB), ("GCHeapHardLimitPercent=50", 256 * MIB), ("GCHeapHardLimit=9M", 9 * MIB)]
    {
        let before = load_on(&container(GIB), asked);
        let after = before.refreshed_on(&container(512 * MIB), &LimitChanges::default()).unwrap();
        assert_eq!((after.hard_limit, after.total_physical_memory), (limit, 512 << 20));
        assert_eq!(after.region_range, before.region_range);
    }
}

#[test]
fn a_container_that_outgrows_the_reservation_gets_the_reservation() {
    let before = load_on(&container(128 * MIB), "");
    let after = before.refreshed_on(&container(3 * GIB), &LimitChanges::default()).unwrap();
    assert_eq!(after.hard_limit, 480 * MIB);
    assert_contains(&warnings(), &["GCRegionRange"]);
}

#[test]
fn a_limit_above_the_reservation_reports_the_reservation() {
    let limited = Machine { addresses: 128 * MIB, ..machine() };
    let raised = LimitChanges { hard_limit: Some(1 << 30), ..LimitChanges::default() };
    let ways: [&dyn Fn() -> _; 3] = [
        &|| load("GCHeapHardLimit=1G GCRegionRange=64M"),
        &|| load_on(&limited, "GCHeapHardLimit=1G"),
        &|| load("GCRegionRange=64M").refreshed_on(&machine(), &raised).unwrap(),
    ];
    for settings in ways {
        assert_eq!(settings().hard_limit, 64 * MIB);
        assert_contains(&warnings(), &["1073741824", "GCRegionRange"]);
    }
    assert_eq!(load_on(&container(GIB), "GCRegionRange=64M").hard_limit, 64 * MIB);
    assert!(warnings().is_empty());
}

#[test]
fn a_change_lasts_until_the_next_and_zero_restores_the_default() {
    let mut settings = load_on(&container(GIB), "GCHeapHardLimit=400M");
    let none = LimitChanges::default();
    for (changes, limit) in [
        (LimitChanges { hard_limit_percent: Some(50), ..none }, 512 * MIB),
        (none, 512 * MIB),
        (LimitChanges { hard_limit: Some(0), ..none }, 768 * MIB),
        (LimitChanges { account_limits: [Some(8 << 20); 3], ..none }, 24 * MIB),
        (LimitChanges { account_percents: [Some(25), None, None], ..none }, 272 * MIB),
        (LimitChanges { account_limits: [Some(0); 3], hard_limit: Some(1), ..none }, 2 * MIB),
    ] {
        settings = settings.refreshed_on(&container(GIB), &changes).unwrap();
        assert_eq!(settings.hard_limit, limit, "{changes:?}");
    }
}

#[test]
fn a_change_is_checked_like_a_setting() {
    let changes = LimitChanges { hard_limit: Some(8 << 20), ..LimitChanges::default() };
    assert_refused(load(ACCOUNTS).refreshed(&changes), &["GCHeapHardLimit=\"8388608\"", "which is more"]);
}

#[test]
fn the_range_follows_the_limit_or_the_machine() {
    assert_eq!(load("GCHeapHardLimit=100M").region_range, 500 * MIB);
    assert_eq!(load("GCHeapHardLimit=3M").region_range, 16 * MIB);
    assert_eq!(
        load_on(&Machine { physical_memory: 1 << 40, ..machine() }, "").region_range,
        at_most(256 << 30)
    );
}

#[test]
fn the_range_leaves_half_of_a_limited_address_space() {
    let limited = |bytes| Machine { addresses: bytes, ..machine() };
    assert_eq!(load_on(&limited(1002 * MIB), "GCRegionRange=4G").region_range, 500 * MIB);
    assert_eq!(load_on(&limited(MIB), "").region_range, 8 * MIB);
}

#[test]
fn the_memory_in_use_counts_what_this_process_has_touched() {
    let touched = std::hint::black_box(vec![1u8; 64 * MIB]);
    for settings in [load(""), load("GCTotalPhysicalMemory=1G")] {
        let bounds = touched.len() as u64..Machine::detect().physical_memory;
        assert!(bounds.contains(&settings.memory_use().unwrap().in_use));
    }
}
