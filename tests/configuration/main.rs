//! From sources and a described machine to settings. The C tests show what the settings do to a heap.

mod cgroups;
mod dotnet;
mod files;
mod keys;
mod limits;
mod page;
mod threads;

use std::cell::RefCell;
use std::sync::Arc;

use clrheap::config::{Key, Machine, Settings, Sources, Value};
use clrheap::report::{Result, log};

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

thread_local! {
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The most that a heap of this target can have.
fn greatest_size() -> u64 {
    *Key::find("GCRegionRange").unwrap().range.end()
}

/// So many bytes, or that.
fn at_most(bytes: u64) -> usize {
    bytes.min(greatest_size()) as usize
}

fn machine() -> Machine {
    Machine {
        physical_memory: 8 << 30,
        container_memory: None,
        addresses: usize::MAX,
        address_share: at_most(256 << 30),
        cpus: (0..16).collect(),
        cpu_quota: None,
    }
}

/// `settings` is like "GCStress=1 HeapVerify=1".
fn host(settings: &str) -> Sources {
    Sources {
        environment: false,
        host: settings.split_whitespace().map(Into::into).collect(),
        ..Sources::default()
    }
}

fn try_load(sources: &Sources, machine: &Machine) -> Result<Settings> {
    log::set_sink(Some(Arc::new(|message| WARNINGS.with_borrow_mut(|all| all.push(message.into())))));
    WARNINGS.take();
    Settings::load(sources, machine)
}

fn load_on(machine: &Machine, settings: &str) -> Settings {
    try_load(&host(settings), machine).unwrap()
}

fn load(settings: &str) -> Settings {
    load_on(&machine(), settings)
}

fn with_file(contents: impl AsRef<[u8]>, sources: Sources) -> Result<Settings> {
    let file = tempfile::NamedTempFile::with_suffix(".runtimeconfig.json").unwrap();
    std::fs::write(&file, contents).unwrap();
    try_load(&Sources { file: Some(file.path().into()), ..sources }, &machine())
}

fn value(settings: &Settings, name: &str) -> Value {
    settings.value(Key::find(name).unwrap())
}

fn values(settings: &Settings) -> Vec<(&'static str, Value)> {
    settings.values().map(|(key, value)| (key.private_key, value)).collect()
}

/// Those of this thread since it last loaded settings.
fn warnings() -> String {
    WARNINGS.with_borrow(|all| all.join("\n"))
}

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{text:?} lacks {part:?}");
    }
}

#[track_caller]
fn assert_refused(result: Result<Settings>, parts: &[&str]) {
    assert_contains(&result.unwrap_err().to_string(), parts);
}
