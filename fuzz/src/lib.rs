//! What the targets for settings have in common.

use std::sync::Arc;

use clrheap::config::{Machine, Settings, Sources};
use clrheap::report::log;

/// A message is one line, whatever it quotes.
pub fn check_message(message: &str) {
    assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
}

/// The sources give either an error or settings that a heap can run with.
pub fn check_settings(sources: Sources, container_memory: Option<u64>) {
    let machine = Machine {
        physical_memory: 8 << 30,
        container_memory,
        addresses: 1 << 47,
        address_share: 256 << 30,
        cpus: (0..16).collect(),
        cpu_quota: None,
    };
    log::set_sink(Some(Arc::new(check_message)));
    let settings = match Settings::load(&Sources { environment: false, ..sources }, &machine) {
        Ok(settings) => settings,
        Err(error) => return check_message(&error.to_string()),
    };
    assert!((1..=machine.cpus.len()).contains(&settings.collector_threads));
    assert!(settings.affinity.iter().all(|cpu| machine.cpus.contains(cpu)));
    assert!(settings.hard_limit <= settings.region_range && settings.gen0_size <= settings.gen0_max_budget);
    assert!(
        settings.pause_goal_ms != 0 && settings.conserve_memory <= 9 && settings.high_memory_percent <= 100
    );
    settings.values().for_each(drop);
}
