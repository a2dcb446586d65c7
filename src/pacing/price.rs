//! Times that are measured on a machine that may stall at any moment.

/// The nanoseconds that a byte of some work takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Price {
    value: f64,
    bounds: (f64, f64),
    /// In bytes: a measurement of this size counts as much as all before it.
    memory: f64,
    measured: f64,
}

/// One measurement raises a price by this factor at most. A stall never shortens one, but a price that is too low makes long
/// pauses, so only a first guess may fall by more than the next.
const MAX_RISE: f64 = 1.5;
const MAX_FALL: f64 = 2.0;

impl Price {
    /// It stays within `bounds`, whatever the clock says.
    pub const fn new(first: f64, bounds: (f64, f64), memory: usize) -> Self {
        Self { value: first, bounds, memory: memory as f64, measured: 0.0 }
    }

    pub fn get(self) -> f64 {
        self.value
    }

    pub fn is_guess(self) -> bool {
        self.measured < self.memory
    }

    pub fn observe(&mut self, bytes: usize, nanoseconds: f64) {
        self.observe_expecting(0.0, bytes, nanoseconds);
    }

    /// The same, but it may rise at once to a price that other measurements have made `likely`.
    pub fn observe_expecting(&mut self, likely: f64, bytes: usize, nanoseconds: f64) {
        let bytes = bytes as f64;
        let least = if self.is_guess() { 0.0 } else { self.value / MAX_FALL };
        self.measured += bytes;
        let measured = (nanoseconds / bytes.max(1.0))
            .clamp(least, likely.max(MAX_RISE * self.value))
            .clamp(self.bounds.0, self.bounds.1);
        self.value += (measured - self.value) * bytes / (bytes + self.memory);
    }
}

/// In nanoseconds: a time is believed at once up to here, and this much more for each byte of work. Beyond that, it may
/// double with each measurement.
const CREDIBLE: (f64, f64) = (4e5, 4.0);

/// The middle of the last three times, which ignores one stall and follows a change after two.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Median([f64; 3]);

impl Median {
    pub fn get(self) -> f64 {
        let [first, second, third] = self.0;
        first.min(second).max(first.max(second).min(third))
    }

    pub fn observe(&mut self, work: usize, nanoseconds: f64) {
        let most = (CREDIBLE.0 + CREDIBLE.1 * work as f64).max(2.0 * self.0[2]);
        self.0 = [self.0[1], self.0[2], nanoseconds.min(most)];
    }
}
