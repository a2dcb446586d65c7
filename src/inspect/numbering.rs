//! The tables of names that the file formats refer to by number.

use std::hash::Hash;

use crate::os::HashMap;

/// Numbers values from zero, in the order in which they are first seen.
pub struct Numbering<T> {
    numbers: HashMap<T, usize>,
    values: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), values: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}
