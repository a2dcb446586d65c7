//! Values as people type them.

use std::collections::BTreeSet;
use std::num::IntErrorKind;

use crate::os::affinity::MAX_CPUS;

const TOO_LARGE: &str = "the number is too large";
const UNDER_A_BYTE: &str = "it is less than a byte";
const LEADING_ZERO: &str =
    "a leading zero means octal to .NET; write decimal without it, or hexadecimal after 0x";
/// Above this, floating point skips whole numbers.
const MAX_EXACT_FLOAT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

type Parsed<T> = Result<T, &'static str>;

/// How a key's value is written. A whole number is decimal, or hexadecimal after `0x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bytes, as a whole number or with a unit. Units are binary.
    Size,
    /// A whole number.
    Count,
    /// A whole number, with or without `%`.
    Percent,
    /// A whole number, with or without `ms`.
    Milliseconds,
    /// A whole number, or a boolean word for 1 or 0.
    Level,
    Boolean,
    /// Numbers and ranges with commas between.
    Cpus,
    Text,
}

/// A value that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Asked {
    Number(u64),
    Cpus(BTreeSet<usize>),
    Text(String),
}

impl Kind {
    /// What `text` stands for, or why it stands for nothing.
    pub(super) fn parse(self, text: &str) -> Parsed<Asked> {
        let text = text.trim();
        match self {
            // What was not UTF-8 has been replaced by now, and as a path it would name another file.
            Self::Text if text.contains(['\0', char::REPLACEMENT_CHARACTER]) => Err(self.expectation()),
            Self::Text => Ok(Asked::Text(text.into())),
            Self::Cpus => cpus(text).map(Asked::Cpus).ok_or(self.expectation()),
            _ => self.number(&text.to_ascii_lowercase()).map(Asked::Number),
        }
    }

    fn number(self, text: &str) -> Parsed<u64> {
        match (self, text) {
            (Self::Level | Self::Boolean, "1" | "true" | "on" | "yes") => Ok(1),
            (Self::Level | Self::Boolean, "0" | "false" | "off" | "no") => Ok(0),
            (Self::Boolean, _) => Err(self.expectation()),
            (Self::Percent, _) => self.whole(text.strip_suffix('%').unwrap_or(text).trim_end()),
            (Self::Milliseconds, _) => self.whole(text.strip_suffix("ms").unwrap_or(text).trim_end()),
            (Self::Size, _) if !text.starts_with("0x") && text.parse::<f64>().is_err() => self.size(text),
            _ => self.whole(text),
        }
    }

    fn whole(self, text: &str) -> Parsed<u64> {
        let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
        match u64::from_str_radix(digits, radix) {
            Ok(8..) if radix == 10 && digits.starts_with('0') => Err(LEADING_ZERO),
            Ok(number) => Ok(number),
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => Err(TOO_LARGE),
            // Some JSON writers give a whole number as 5.0 or 1.2e5.
            Err(_) => match text.parse::<f64>() {
                Ok(number) if number > MAX_EXACT_FLOAT => Err(TOO_LARGE),
                Ok(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
                _ => Err(self.expectation()),
            },
        }
    }

    fn size(self, text: &str) -> Parsed<u64> {
        match parse_size::Config::new().with_binary().parse_size(text) {
            // Zero would lift a limit.
            Ok(0) if text.contains(|digit| matches!(digit, '1'..='9')) => Err(UNDER_A_BYTE),
            Ok(bytes) => Ok(bytes),
            Err(parse_size::Error::PosOverflow) => Err(TOO_LARGE),
            Err(_) => Err(self.expectation()),
        }
    }

    pub(super) fn expectation(self) -> &'static str {
        match self {
            Self::Size => "expected a size such as 268435456, 0x10000000 or 256M",
            Self::Count => "expected a whole number such as 12 or 0xC",
            Self::Milliseconds => "expected whole milliseconds such as 10 or 10ms",
            Self::Percent => "expected a whole percentage such as 75",
            Self::Level => "expected a whole number, true or false",
            Self::Boolean => "expected true or false",
            Self::Cpus => "expected CPUs below 1024, such as 0-3,8",
            Self::Text => "expected UTF-8 text without NUL",
        }
    }
}

fn cpus(text: &str) -> Option<BTreeSet<usize>> {
    let cpu = |text: &str| text.trim().parse().ok().filter(|&cpu| cpu < MAX_CPUS);
    let mut listed = [false; MAX_CPUS];
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        listed.get_mut(cpu(first)?..=cpu(last)?).filter(|range| !range.is_empty())?.fill(true);
    }
    Some((0..MAX_CPUS).filter(|&cpu| listed[cpu]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(kind: Kind, texts: &[&str], expected: Parsed<u64>) {
        for text in texts {
            assert_eq!(kind.parse(text), expected.map(Asked::Number), "{kind:?} {text}");
        }
    }

    #[test]
    fn every_spelling_of_a_size_is_the_same() {
        let plain = ["268435456", "0x10000000", "0X10000000", "268435456.0", "2.68435456E+8", "268_435_456"];
        assert_all(Kind::Size, &plain, Ok(256 << 20));
        assert_all(
            Kind::Size,
            &["256M", "256m", "256MB", "256 MiB", "256Mi", "0.25G", " 256M\r"],
            Ok(256 << 20),
        );
    }

    #[test]
    fn every_spelling_of_a_boolean_is_the_same() {
        for kind in [Kind::Boolean, Kind::Level] {
            assert_all(kind, &["true", "True", "1", "on", "YES"], Ok(1));
            assert_all(kind, &["false", "FALSE", "0", "Off", "no"], Ok(0));
        }
    }

    #[test]
    fn every_spelling_of_a_whole_number_is_the_same() {
        for kind in [Kind::Count, Kind::Level, Kind::Percent] {
            assert_all(kind, &["75", "0x4B", "0x04b", "75.0", "7.5e1"], Ok(75));
        }
        assert_all(Kind::Milliseconds, &["75", "75ms", "75 MS"], Ok(75));
        assert_all(Kind::Percent, &["75%", "75 %"], Ok(75));
    }

    #[test]
    fn garbage_is_refused() {
        for kind in [Kind::Size, Kind::Count, Kind::Percent, Kind::Level, Kind::Boolean, Kind::Cpus] {
            let texts = ["", "lots", "-1", "0x", "0x1M", "1,5G", "C800000", "12 parsecs", "M", "0.5", "NaN"];
            assert_all(kind, &texts, Err(kind.expectation()));
        }
        for (kind, text) in
            [(Kind::Size, "true"), (Kind::Size, "50%"), (Kind::Count, "4K"), (Kind::Boolean, "2")]
        {
            assert_all(kind, &[text], Err(kind.expectation()));
        }
        assert_all(Kind::Text, &["a\0b", "caf\u{FFFD}"], Err(Kind::Text.expectation()));
    }

    #[test]
    fn a_leading_zero_is_refused_where_it_matters() {
        assert_all(Kind::Size, &["0400000", "010"], Err(LEADING_ZERO));
        assert_all(Kind::Count, &["07"], Ok(7));
    }

    #[test]
    fn a_size_is_not_rounded_to_zero() {
        assert_all(Kind::Size, &["0.4B", "0.0001K"], Err(UNDER_A_BYTE));
        assert_all(Kind::Size, &["0M", "0.0 GB"], Ok(0));
    }

    #[test]
    fn overflow_is_named() {
        let texts = ["18446744073709551616", "0x10000000000000000", "1e400"];
        assert_all(Kind::Size, &texts, Err(TOO_LARGE));
        assert_all(Kind::Level, &texts, Err(TOO_LARGE));
        assert_all(Kind::Size, &["99999999999T"], Err(TOO_LARGE));
    }

    #[test]
    fn cpus_are_numbers_and_ranges() {
        assert_eq!(cpus("8, 0 - 2,1,1023"), Some([0, 1, 2, 8, 1023].into()));
        for text in ["3-2", "3-1", "0-1024", "1,", "0:1-3", "1-2-3"] {
            assert_eq!(cpus(text), None, "{text}");
        }
    }
}
