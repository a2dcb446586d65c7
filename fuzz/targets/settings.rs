//! `Key=value` strings, as a host passes them. The environment's values go through the same parser.

#![no_main]

use clrheap::config::{KEYS, Sources};

libfuzzer_sys::fuzz_target!(|input: (Option<u32>, Vec<(u8, &str)>)| {
    let (container_pages, settings) = input;
    // Most get a real key, so that their values are looked at.
    let write = |&(key, text): &(u8, &str)| match KEYS.get(usize::from(key) % (KEYS.len() + 1)) {
        Some(key) => format!("{}={text}", key.private_key),
        None => text.into(),
    };
    let sources = Sources { host: settings.iter().map(write).collect(), ..Sources::default() };
    clrheap_fuzz::check_settings(sources, container_pages.map(|pages| (pages as u64 % (2 << 20) + 1) << 12));
});
