//! Settings: read through the runtime's own getters, and reported back to it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;

use super::interface::This;
use super::runtime::Runtime;
use crate::config::{self, Key, LimitChanges, Runtime as _, Value};
use crate::os::lock;
use crate::report::Error;

fn or_null(text: Option<&CStr>) -> *const c_char {
    text.map_or(null(), CStr::as_ptr)
}

impl config::Runtime for Runtime {
    fn boolean(&self, private_key: &CStr, public_key: Option<&CStr>) -> Option<bool> {
        let mut value = false;
        self.boolean_setting(private_key.as_ptr(), or_null(public_key), &mut value).then_some(value)
    }

    fn integer(&self, private_key: &CStr, public_key: Option<&CStr>) -> Option<i64> {
        let mut value = 0;
        self.integer_setting(private_key.as_ptr(), or_null(public_key), &mut value).then_some(value)
    }

    fn text(&self, private_key: &CStr, public_key: Option<&CStr>) -> Option<String> {
        let mut value = null();
        let is_set = self.text_setting(private_key.as_ptr(), or_null(public_key), &mut value);
        (is_set && !value.is_null()).then(|| {
            // SAFETY: the runtime made this string for us, and it is freed only below.
            let text = unsafe { CStr::from_ptr(value) }.to_string_lossy().into_owned();
            self.free_text_setting(value);
            text
        })
    }
}

/// `GC.GetConfigurationVariables`. The callback takes the name, the public key, the type and the value.
pub extern "C" fn enumerate(
    gc: This,
    context: *mut c_void,
    report: extern "C" fn(*mut c_void, *const c_char, *const c_char, i32, i64),
) {
    for (key, value) in gc.heap.settings().values() {
        let (ty, data) = match &value {
            Value::Integer(number) => (0, *number),
            Value::Text(text) => (1, or_null(text.as_deref()) as i64),
            Value::Boolean(truth) => (2, i64::from(*truth)),
        };
        report(context, key.name.as_ptr(), or_null(key.public_key), ty, data);
    }
}

/// What the getters say of the limits. `GC.RefreshMemoryLimit` passes new ones by changing their answers.
#[derive(Clone, Copy)]
pub struct AskedLimits([Option<i64>; 8]);

impl AskedLimits {
    const KEYS: [&CStr; 8] = [
        c"GCHeapHardLimit",
        c"GCHeapHardLimitPercent",
        c"GCHeapHardLimitSOH",
        c"GCHeapHardLimitLOH",
        c"GCHeapHardLimitPOH",
        c"GCHeapHardLimitSOHPercent",
        c"GCHeapHardLimitLOHPercent",
        c"GCHeapHardLimitPOHPercent",
    ];

    pub fn read(runtime: Runtime) -> Self {
        Self(Self::KEYS.map(|name| runtime.integer(name, Key::find(name.to_str().ok()?)?.public_key)))
    }

    /// An answer that has not changed must not override a `CLRHEAP_` variable.
    fn changes_since(self, earlier: Self) -> LimitChanges {
        let change = |index: usize| Some(self.0[index].filter(|&now| Some(now) != earlier.0[index])? as u64);
        LimitChanges {
            hard_limit: change(0),
            hard_limit_percent: change(1),
            account_limits: [2, 3, 4].map(change),
            account_percents: [5, 6, 7].map(change),
        }
    }
}

#[repr(i32)]
pub enum Refresh {
    Succeeded,
    TooLow,
    Invalid,
}

pub extern "C" fn refresh_memory_limit(gc: This) -> Refresh {
    let (asked, accepted) = (AskedLimits::read(gc.runtime), *lock(&gc.accepted_limits));
    match gc.heap.refresh_limits(gc.gc(), &asked.changes_since(accepted)) {
        Ok(()) => {
            *lock(&gc.accepted_limits) = asked;
            Refresh::Succeeded
        }
        Err(Error::OutOfMemory(_)) => Refresh::TooLow,
        Err(_) => Refresh::Invalid,
    }
}

/// The runtime's `EtwGCSettingsInfo`, for the event that begins a trace.
#[repr(C)]
pub struct TracedSettings {
    hard_limit: usize,
    loh_threshold: usize,
    total_physical_memory: u64,
    gen0_size: usize,
    gen0_max_budget: usize,
    high_memory_percent: u32,
    concurrent: bool,
    large_pages: bool,
    frozen_segments: bool,
    has_hard_limit: bool,
    no_affinity: bool,
}

pub extern "C" fn trace_settings(gc: This, traced: &mut MaybeUninit<TracedSettings>) {
    let settings = gc.heap.settings();
    traced.write(TracedSettings {
        hard_limit: settings.hard_limit,
        loh_threshold: settings.loh_threshold,
        total_physical_memory: settings.total_physical_memory,
        gen0_size: settings.gen0_size,
        gen0_max_budget: settings.gen0_max_budget,
        high_memory_percent: settings.high_memory_percent as u32,
        concurrent: settings.concurrent,
        large_pages: settings.large_pages,
        frozen_segments: true,
        has_hard_limit: settings.hard_limit != 0,
        no_affinity: settings.affinity.is_empty(),
    });
}
