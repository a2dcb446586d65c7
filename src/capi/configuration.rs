//! Reading one setting.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;

use super::arguments::{Arg, Output};
use super::status::{ClrStatus, status};
use crate::config::{Key, Value};
use crate::embed::abi::ClrThread;
use crate::os::thread::ExitHook;
use crate::report::{Error, Result, check_room};

/// How to read the data of a configuration value.
#[repr(C)]
#[allow(non_camel_case_types)]
pub enum ClrConfigurationType {
    /// A number.
    CLR_CONFIGURATION_INT64 = 0,
    /// A `const char *`, which may be NULL and is good during the call.
    CLR_CONFIGURATION_STRING_UTF8 = 1,
    /// 0 or 1.
    CLR_CONFIGURATION_BOOLEAN = 2,
}

impl Output for ClrConfigurationType {}

thread_local! {
    /// Owns the text that was last given out.
    static LAST_READ: ManuallyDrop<RefCell<Value>> = const { ManuallyDrop::new(RefCell::new(Value::Text(None))) };
}

static EXIT_HOOK: ExitHook = ExitHook::new(free_last_read);

extern "C" fn free_last_read(_: *mut c_void) {
    LAST_READ.with(|last| last.replace(Value::Text(None)));
}

/// The data is good for as long as `value` is.
pub(super) fn type_and_data(value: &Value) -> (ClrConfigurationType, i64) {
    match value {
        Value::Integer(number) => (ClrConfigurationType::CLR_CONFIGURATION_INT64, *number),
        Value::Boolean(truth) => (ClrConfigurationType::CLR_CONFIGURATION_BOOLEAN, i64::from(*truth)),
        Value::Text(text) => {
            let text = text.as_ref().map_or(0, |text| text.as_ptr() as i64);
            (ClrConfigurationType::CLR_CONFIGURATION_STRING_UTF8, text)
        }
    }
}

fn key_named(name: &str) -> Result<&'static Key> {
    let fault = match Key::find(name) {
        Some(key) if key.exists() => return Ok(key),
        Some(_) => "only 32-bit targets have".into(),
        None => format!("is unknown; the nearest is {:?}", Key::nearest(name).name),
    };
    Err(Error::Argument(format!("name is {name:?}, which {fault}")))
}

/// Gives what `EnumerateConfigurationValues` reports for one setting of the thread's heap. `name` is its name,
/// private key or public key, in any letter case. `type` may be NULL. Text is good until the calling thread next
/// calls this. It touches no heap, and never collects.
///
/// Fails with CLR_ARGUMENT for an unknown name.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetConfigurationValue(
    thread: Arg<*mut ClrThread>,
    name: Arg<*const c_char>,
    r#type: Arg<*mut ClrConfigurationType>,
    data: Arg<*mut i64>,
) -> ClrStatus {
    status(|| {
        let (thread, name) = (thread.attached()?, name.text("name")?);
        if data.raw().is_null() {
            return Err(Error::ArgumentNull("data"));
        }
        let value = thread.heap().settings().value(key_named(&name.to_string_lossy())?);
        let (kind, word) = type_and_data(&value);
        if matches!(value, Value::Text(Some(_))) {
            check_room(0)?;
            LAST_READ.with(|last| last.replace(value));
            // If this fails, the thread's last text is never freed.
            EXIT_HOOK.arm();
        }
        data.store(word);
        r#type.store(kind);
        Ok(())
    })
}
