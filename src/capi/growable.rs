//! The structs that a host fills in or provides. Each begins with its size, which says what version of it the
//! host was compiled with, so that fields can be added at the end.

use std::mem::MaybeUninit;

use super::arguments::{Arg, required};
use crate::object::WORD;
use crate::report::{Error, Result};

/// # Safety
/// The struct must begin with a `usize`, and zero must be a value of each field.
pub unsafe trait Growable {
    /// Its size in the first release. A field that is added later must mean "as before" when it is zero.
    const FIRST_SIZE: usize;
}

/// # Safety
/// `pointer` must be NULL or point to some version of the struct.
unsafe fn declared_size<T: Growable>(pointer: *const T, name: &'static str) -> Result<usize> {
    // SAFETY: the caller's promise.
    let size = *required(unsafe { pointer.cast::<usize>().as_ref() }, name)?;
    let newest = size_of::<T>();
    if (T::FIRST_SIZE..=newest).contains(&size) && size.is_multiple_of(WORD) {
        return Ok(size);
    }
    let hint = if size > newest { "; are the headers newer than the library?" } else { "" };
    Err(Error::Argument(format!("{name}->size is {size}, but must be the struct's sizeof, {newest}{hint}")))
}

impl<T: Growable> Arg<'_, *const T> {
    /// A copy, with zeros in the fields that the host's version lacks.
    pub(super) fn read_struct(&self, name: &'static str) -> Result<T> {
        let mut copy = MaybeUninit::<T>::zeroed();
        // SAFETY: it is NULL or a version of the struct. Both have its size, and zero is a value of each other field.
        unsafe {
            let size = declared_size(self.raw(), name)?;
            copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(self.raw().cast(), size);
            Ok(copy.assume_init())
        }
    }
}

impl<T: Growable> Arg<'_, *mut T> {
    /// Fills in the fields that the host's version has. Its size stays, since the host may pass the struct again.
    pub(super) fn write_struct(&self, name: &'static str, value: T) -> Result<()> {
        // SAFETY: it is NULL or a writable version of the struct, and both have its size.
        unsafe {
            let (size, from) = (declared_size(self.raw(), name)?, (&raw const value).cast::<u8>());
            self.raw().cast::<u8>().add(WORD).copy_from_nonoverlapping(from.add(WORD), size - WORD);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A size, a field of the first release, and two later ones.
    type Grown = [usize; 4];

    // SAFETY: it holds only numbers.
    unsafe impl Growable for Grown {
        const FIRST_SIZE: usize = 2 * WORD;
    }

    fn read(given: Grown) -> Result<Grown> {
        // SAFETY: it is the whole struct.
        unsafe { Arg::new(&raw const given) }.read_struct("given")
    }

    #[test]
    fn what_an_older_host_lacks_reads_as_zero() {
        assert_eq!(read([2 * WORD, 1, 2, 3]), Ok([2 * WORD, 1, 0, 0]));
        assert_eq!(read([3 * WORD, 1, 2, 3]), Ok([3 * WORD, 1, 2, 0]));
        assert_eq!(read([4 * WORD, 1, 2, 3]), Ok([4 * WORD, 1, 2, 3]));
    }

    #[test]
    fn an_older_host_keeps_its_size_and_what_lies_beyond() {
        let mut given: Grown = [2 * WORD, 0, 7, 7];
        // SAFETY: it is the whole struct.
        assert_eq!(unsafe { Arg::new(&raw mut given) }.write_struct("given", [4 * WORD, 1, 2, 3]), Ok(()));
        assert_eq!(given, [2 * WORD, 1, 7, 7]);
    }

    #[test]
    fn a_size_of_no_version_is_refused() {
        for size in [0, WORD, 2 * WORD + 2, 5 * WORD, usize::MAX] {
            let message = read([size, 1, 2, 3]).unwrap_err().to_string();
            assert_eq!(message.contains("newer"), size > 4 * WORD, "{message}");
        }
    }
}
