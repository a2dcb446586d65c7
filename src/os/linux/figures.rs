//! Numbers from the kernel's small text files. Reading them does not allocate, so a pause may.

use std::fs::File;
use std::io::Cursor;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

/// Several times the longest such file.
const BUFFER_BYTES: usize = 8 << 10;

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut buffer = [0; BUFFER_BYTES];
    let mut file = File::open(path).ok()?.take(BUFFER_BYTES as u64);
    let length = std::io::copy(&mut file, &mut Cursor::new(&mut buffer[..])).ok()?;
    parse(std::str::from_utf8(&buffer[..length as usize]).ok()?)
}

/// The word at `index`. `None` if it is no number, as with the "max" and "-1" that mean no limit.
pub fn word<T: FromStr>(path: &Path, index: usize) -> Option<T> {
    read(path, |text| text.split_whitespace().nth(index)?.parse().ok())
}

/// The sum of the numbers after `names`, which must all be there.
pub fn sum_of_fields(path: &Path, names: &[&str]) -> Option<u64> {
    read(path, |text| {
        let field =
            |name| text.split_whitespace().skip_while(|word| word != name).nth(1)?.parse::<u64>().ok();
        names.iter().map(field).sum()
    })
}
