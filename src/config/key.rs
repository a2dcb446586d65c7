//! What one entry of the table says, and how to find one.

use std::ffi::{CStr, CString};
use std::ops::RangeInclusive;

use super::{KEYS, Kind, Settings};
use crate::os::address_space;

/// What every public key starts with.
pub(super) const PUBLIC_PREFIX: &str = "System.GC.";

/// A value in use, in one of the three types that .NET reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(i64),
    Text(Option<CString>),
    Boolean(bool),
}

impl Value {
    /// Keeps all 64 bits, as a mask needs.
    pub fn of_bits(number: u64) -> Self {
        Self::Integer(number.cast_signed())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::of_bits(number as u64)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Boolean(truth)
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.and_then(|text| CString::new(text).ok()))
    }
}

/// How what is asked of a key reaches the settings.
#[derive(Clone, Copy, Debug)]
pub(super) enum Effect {
    /// Called with the number asked for, or else the default. A boolean is 0 or 1. The key's range must fit.
    Number(fn(&mut Settings, usize)),
    /// Called only if the key is set.
    Text(fn(&mut Settings, String)),
    /// The key is weighed against others, in `limits` or `threads`.
    Joint,
    /// The key has no meaning here.
    None,
}

#[derive(Debug)]
pub struct Key {
    /// The name that enumeration reports.
    pub name: &'static CStr,
    /// The name after `DOTNET_` in the environment, and the one that messages suggest.
    pub private_key: &'static str,
    /// The name in a runtimeconfig.json. Internal keys have none.
    pub public_key: Option<&'static CStr>,
    pub kind: Kind,
    /// Applies when the key is unset, or is a number set to zero that has no meaning for zero.
    pub default: u64,
    /// Any other number is moved to the nearer end, with a warning.
    pub range: RangeInclusive<u64>,
    pub description: &'static str,
    /// Other targets warn of it, and do not report it.
    pub is_for_32_bits: bool,
    /// The private key of another way to say the same thing, which wins if one source sets both.
    pub(super) yields_to: Option<&'static str>,
    pub(super) inside_dotnet: InsideDotnet,
    /// It can change while the heap runs.
    pub(super) is_diagnostic: bool,
    pub(super) get: fn(&Settings) -> Value,
    pub(super) set: Effect,
}

/// Whether the .NET runtime's own value for a key counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InsideDotnet {
    Also,
    /// The runtime acts on the key itself, so no other source can.
    Only,
    /// The runtime means something else by the name.
    Never,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Key {
    /// The key with this name, private key or public key, in any letter case.
    pub fn find(name: &str) -> Option<&'static Key> {
        KEYS.iter().find(|key| key.spellings().any(|spelling| spelling.eq_ignore_ascii_case(name)))
    }

    /// The key that `name` was most likely meant to be.
    pub fn nearest(name: &str) -> &'static Key {
        // No key is this long, and the comparison takes time in step with the length.
        let typed: String = stem(name).chars().take(64).collect();
        let distance = |spelling| strsim::osa_distance(&typed, &stem(spelling));
        KEYS.iter().min_by_key(|key| key.spellings().map(distance).min()).expect("the table is not empty")
    }

    pub fn public_name(&self) -> Option<&'static str> {
        self.public_key.and_then(|key| key.to_str().ok())
    }

    /// Whether this target has the setting.
    pub fn exists(&self) -> bool {
        !self.is_for_32_bits || address_space::IS_SMALL
    }

    /// Whether setting it outside .NET changes anything.
    pub fn acts(&self) -> bool {
        self.exists() && !matches!(self.set, Effect::None) && self.inside_dotnet != InsideDotnet::Only
    }

    /// Whether zero is a value of its own, and does not stand for the default.
    pub(super) fn takes_zero(&self) -> bool {
        self.kind == Kind::Boolean || self.default != 0 && self.range.contains(&0)
    }

    pub(super) fn is_rival_of(&self, other: &Key) -> bool {
        self.yields_to == Some(other.private_key) || other.yields_to == Some(self.private_key)
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name.to_str().ok(), Some(self.private_key), self.public_name()].into_iter().flatten()
    }
}

/// A name without what most names share.
fn stem(name: &str) -> String {
    name.to_ascii_lowercase()
        .replace(['_', '.'], "")
        .trim_start_matches("system")
        .trim_start_matches("gc")
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_finds_its_own_key() {
        for key in KEYS {
            for spelling in key.spellings() {
                assert_eq!(Key::find(&spelling.to_uppercase()), Some(key));
                assert_eq!(Key::nearest(spelling), key);
            }
            assert!(key.yields_to.is_none_or(|rival| Key::find(rival).is_some()));
        }
    }

    #[test]
    fn a_slip_leads_to_the_key_meant() {
        for (typed, meant) in [
            ("GCHeapHardLimt", "GCHeapHardLimit"),
            ("HEAP_HARD_LIMIT", "GCHeapHardLimit"),
            ("HardLimit", "GCHeapHardLimit"),
            ("System.GC.HighMemPercent", "GCHighMemPercent"),
            ("System.GC.Sever", "gcServer"),
            ("SYSTEM__GC__SERVER", "gcServer"),
            ("System_GC_Gen0Size", "GCgen0size"),
            ("System.GC.Gen0Size", "GCgen0size"),
        ] {
            assert_eq!(Key::nearest(typed).private_key, meant);
        }
    }
}
