//! For a system where AddressSanitizer leaves local variables on the real stack, unless it is asked to find uses after a return.

#[derive(Clone, Copy)]
pub enum FakeStack {}

impl FakeStack {
    pub fn current() -> Option<Self> {
        None
    }

    /// # Safety
    /// It asks nothing here.
    pub unsafe fn frame_at(self, _word: usize) -> Option<std::ops::Range<usize>> {
        match self {}
    }
}
