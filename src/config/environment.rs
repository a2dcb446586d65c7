//! `CLRHEAP_` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Key;
use super::requests::Request;
use crate::report::{Error, Result, log};

pub(super) const PREFIX: &str = "CLRHEAP_";
const FILE_VARIABLE: &str = "CONFIG";

#[derive(Debug, Default)]
pub(super) struct Environment {
    /// What `CLRHEAP_CONFIG` names.
    pub file: Option<PathBuf>,
    pub requests: Vec<Request>,
}

impl Environment {
    pub fn read(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let mut environment = Self::default();
        for (variable, value) in variables {
            let (variable, text) = (variable.to_string_lossy(), value.to_string_lossy());
            let Some((prefix, name)) = variable.split_at_checked(PREFIX.len()) else { continue };
            // Emptying a variable is the shell's way to switch it off for one command.
            if !prefix.eq_ignore_ascii_case(PREFIX) || text.trim().is_empty() {
                continue;
            }
            let origin = format!("the environment variable {variable}");
            if name.eq_ignore_ascii_case(FILE_VARIABLE) {
                environment.set_file(value.into(), &origin)?;
            } else if let Some(key) = key_of(name) {
                environment.add(Request::parse(key, key.private_key, &text, &origin)?)?;
            } else {
                log::warn(&format!(
                    "{origin} is unknown and is ignored; the nearest is {PREFIX}{}",
                    nearest(name)
                ));
            }
        }
        Ok(environment)
    }

    // The environment has no order, so in these two neither spelling of a variable can be said to win.

    fn set_file(&mut self, path: PathBuf, origin: &str) -> Result<()> {
        match self.file.replace(path.clone()).filter(|other| *other != path) {
            Some(other) => Err(Error::Configuration(format!(
                "{path:?} from {origin} contradicts {other:?} from the same name in another letter case"
            ))),
            None => Ok(()),
        }
    }

    fn add(&mut self, request: Request) -> Result<()> {
        if let Some(other) = self.requests.iter().find(|r| r.key == request.key && r.value != request.value) {
            return Err(Error::Configuration(format!("{request} contradicts {other}")));
        }
        self.requests.push(request);
        Ok(())
    }
}

/// A shell takes no dot in the name of a variable, so an underscore stands for one.
fn key_of(name: &str) -> Option<&'static Key> {
    Key::find(&name.replace('_', "."))
}

fn nearest(name: &str) -> &'static str {
    let key = Key::nearest(name).private_key;
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_uppercase(), &other.to_uppercase());
    if likeness(FILE_VARIABLE) > likeness(key).max(0.8) { FILE_VARIABLE } else { key }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::KEYS;

    fn read(variables: &[(&str, &str)]) -> Result<Vec<(&'static str, u64)>> {
        let environment =
            Environment::read(variables.iter().map(|&(name, text)| (name.into(), text.into())))?;
        Ok(environment.requests.iter().map(|request| (request.key.private_key, request.number())).collect())
    }

    #[test]
    fn variables_match_in_any_letter_case() {
        let found = read(&[("CLRHEAP_GCGEN0SIZE", "1M"), ("clrheap_heapverify", " on\r")]);
        assert_eq!(found, Ok(vec![("GCgen0size", 1 << 20), ("HeapVerify", 1)]));
    }

    #[test]
    fn each_name_of_a_key_is_a_variable() {
        for key in KEYS {
            for name in key.spellings().flat_map(|name| [name.to_owned(), name.replace('.', "_")]) {
                let found = read(&[(&format!("{PREFIX}{name}"), "1")]).unwrap();
                assert_eq!(found.iter().map(|it| it.0).collect::<Vec<_>>(), [key.private_key], "{name}");
            }
        }
    }

    #[test]
    fn two_names_of_a_key_must_agree() {
        assert!(read(&[("CLRHEAP_Gen0Size", "1M"), ("CLRHEAP_GCgen0size", "0x100000")]).is_ok());
        let message = "gcConcurrent=\"1\" from the environment variable CLRHEAP_System_GC_Concurrent \
                       contradicts gcConcurrent=\"0\" from the environment variable CLRHEAP_ConcurrentGC";
        let found = read(&[("CLRHEAP_ConcurrentGC", "0"), ("CLRHEAP_System_GC_Concurrent", "1")]);
        assert_eq!(found, Err(Error::Configuration(message.into())));
    }

    #[test]
    fn foreign_unknown_and_empty_variables_set_nothing() {
        let variables =
            [("DOTNET_GCStress", "1"), ("CLRHEAPé", "1"), ("CLRHEAP_Nothing", "1"), ("CLRHEAP_GCStress", "")];
        assert_eq!(read(&variables), Ok(vec![]));
    }

    #[test]
    fn a_bad_variable_is_named_with_its_key_and_value() {
        let message = "GCStress=\"often\" from the environment variable CLRHEAP_GCSTRESS: \
                       expected a whole number, true or false";
        assert_eq!(read(&[("CLRHEAP_GCSTRESS", "often")]), Err(Error::Configuration(message.into())));
    }

    #[test]
    fn two_spellings_of_a_variable_must_agree() {
        assert!(read(&[("CLRHEAP_GCStress", "1"), ("CLRHEAP_GCSTRESS", "on")]).is_ok());
        let message = read(&[("CLRHEAP_GCStress", "1"), ("CLRHEAP_GCSTRESS", "2")]).unwrap_err().to_string();
        assert!(message.contains("CLRHEAP_GCStress") && message.contains("CLRHEAP_GCSTRESS"), "{message}");
        assert!(read(&[("CLRHEAP_CONFIG", "a"), ("CLRHEAP_Config", "a")]).is_ok());
        assert!(read(&[("CLRHEAP_CONFIG", "a"), ("CLRHEAP_Config", "b")]).is_err());
    }

    #[test]
    fn the_file_variable_is_suggested_too() {
        assert_eq!(["CONFIG_FILE", "confg", "Concurrent"].map(nearest), ["CONFIG", "CONFIG", "gcConcurrent"]);
    }
}
