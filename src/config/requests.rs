//! What the sources ask for, and which of it counts.

use std::fmt;

use super::Key;
use super::key::InsideDotnet;
use super::parse::Asked;
use crate::report::{Error, Result, log};

/// Messages cut what was typed to this length.
const MAX_QUOTED_CHARS: usize = 200;

/// A value that one source asks for. It displays as its key, text and origin, for messages.
#[derive(Clone, Debug)]
pub(super) struct Request {
    pub key: &'static Key,
    pub value: Asked,
    /// The .NET runtime gave it, so the app would start with the stock collector and must with this one.
    pub from_runtime: bool,
    label: String,
}

impl Request {
    /// `name` is the key as the source spells it.
    pub fn parse(key: &'static Key, name: &str, text: &str, origin: &str) -> Result<Self> {
        let label = format!("{name}={} from {origin}", quoted(text));
        match key.kind.parse(text) {
            Ok(value) => Ok(Self { key, value, from_runtime: false, label }),
            Err(reason) => Err(Error::Configuration(format!("{label}: {reason}"))),
        }
    }

    /// Zero if the value is of another kind.
    pub fn number(&self) -> u64 {
        if let Asked::Number(number) = self.value { number } else { 0 }
    }

    /// Fails, unless that would stop a .NET app. Then the caller goes on without the request.
    pub fn refuse(&self, reason: &str) -> Result<()> {
        if !self.from_runtime {
            return Err(Error::Configuration(format!("{self}: {reason}")));
        }
        self.warn_ignored(reason);
        Ok(())
    }

    pub fn warn_ignored(&self, reason: &str) {
        log::warn(&format!("{self} is ignored: {reason}"));
    }

    fn restores_default(&self) -> bool {
        self.value == Asked::Number(0) && !self.key.takes_zero()
    }

    fn acts(&self) -> bool {
        self.key.acts() || self.from_runtime && self.key.inside_dotnet == InsideDotnet::Only
    }

    pub fn move_into_range(&mut self) {
        let (least, most) = self.key.range.clone().into_inner();
        if matches!(self.value, Asked::Number(number) if !self.key.range.contains(&number)) {
            let number = self.number().clamp(least, most);
            log::warn(&format!("{self} is outside {least} to {most}; using {number}"));
            self.value = Asked::Number(number);
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.label)
    }
}

/// Users' text for a message, on one line and not too long.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The requests that count: at most one for a key, and each within its range.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests(Vec<Request>);

impl Requests {
    pub fn get(&self, private_key: &str) -> Option<&Request> {
        self.0.iter().find(|request| request.key.private_key == private_key)
    }

    /// Puts one source's requests over those so far. Among its own, the last for a key wins.
    pub fn overlay(&mut self, source: Vec<Request>) {
        let mut own = Self::default();
        for request in source {
            own.0.retain(|earlier| earlier.key != request.key);
            own.0.push(request);
        }
        for request in &own.0 {
            self.0.retain(|weaker| weaker.key != request.key);
            let winner = request.key.yields_to.and_then(|rival| own.get(rival));
            if !request.acts() {
                request.warn_ignored(&format!("it has no meaning here. {}", request.key.description));
            } else if request.restores_default() {
                continue;
            } else if let Some(winner) = winner.filter(|winner| !winner.restores_default()) {
                request.warn_ignored(&format!("{winner} takes its place"));
            } else {
                let mut request = request.clone();
                request.move_into_range();
                self.0.retain(|weaker| !weaker.key.is_rival_of(request.key));
                self.0.push(request);
            }
        }
    }
}
