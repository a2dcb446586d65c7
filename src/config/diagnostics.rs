//! The settings that show the inside of a heap. Unlike the others, they can change while it runs.

use super::key::Effect;
use super::parse::Asked;
use super::requests::{Request, quoted};
use super::{Key, Kind, Settings};
use crate::report::{Destination, Error, Result};

const DEFAULT_SAMPLE_INTERVAL: usize = 512 << 10;

/// Each text is the path of a file or the name of a standard stream, and `None` is off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    pub log: Option<String>,
    pub timeline: Option<String>,
    pub profile: Option<String>,
    pub snapshot: Option<String>,
    pub census: Option<String>,
    pub(super) asked_interval: usize,
}

impl Diagnostics {
    /// The mean bytes between samples. Zero is off.
    pub fn sample_interval(&self) -> usize {
        if self.asked_interval == 0 && self.profile.is_some() {
            return DEFAULT_SAMPLE_INTERVAL;
        }
        self.asked_interval
    }
}

/// People switch things with a boolean word, and do not mean a file of that name.
pub(super) fn path(text: String, when_on: &str) -> Option<String> {
    match Kind::Boolean.parse(&text) {
        Ok(on) => (on != Asked::Number(0)).then(|| when_on.into()),
        Err(_) => Some(text).filter(|text| !text.is_empty()),
    }
}

pub(super) fn log_path(text: String) -> Option<String> {
    path(text, Destination::STDERR)
}

impl Settings {
    /// The diagnostics as they would be with one key changed. `None` switches it off.
    pub fn diagnostics_with(&self, name: &str, text: Option<&str>) -> Result<Diagnostics> {
        let key = Key::find(name).filter(|key| key.is_diagnostic).ok_or_else(|| {
            let keys = super::KEYS.iter().filter(|key| key.is_diagnostic).map(|key| key.private_key);
            let keys = keys.collect::<Vec<_>>().join(", ");
            Error::Argument(format!("name is {}, which is none of {keys}", quoted(name)))
        })?;
        let text = text.filter(|text| !text.trim().is_empty()).unwrap_or("0");
        let mut request = Request::parse(key, name, text, "the host")?;
        if request.number() != 0 {
            request.move_into_range();
        }
        let mut changed = self.clone();
        match (key.set, request.value) {
            (Effect::Number(set), Asked::Number(number)) => set(&mut changed, number as usize),
            (Effect::Text(set), Asked::Text(text)) => set(&mut changed, text),
            _ => unreachable!("each diagnostic is a number or a text"),
        }
        Ok(changed.diagnostics)
    }
}
