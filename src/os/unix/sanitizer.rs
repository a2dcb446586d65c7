//! AddressSanitizer's fake stack, to which it moves a host's local variables.

use std::ffi::c_void;
use std::ops::Range;

use once_cell::race::OnceBox;

type Current = unsafe extern "C" fn() -> usize;
type FrameOf = unsafe extern "C" fn(usize, usize, *mut usize, *mut usize) -> usize;

fn interface() -> Option<(Current, FrameOf)> {
    static INTERFACE: OnceBox<Option<(Current, FrameOf)>> = OnceBox::new();
    *INTERFACE.get_or_init(|| {
        // SAFETY: the names are terminated, and have these types in the sanitizer's public interface.
        Box::new(unsafe {
            let current = libc::dlsym(libc::RTLD_DEFAULT, c"__asan_get_current_fake_stack".as_ptr());
            let frame_of = libc::dlsym(libc::RTLD_DEFAULT, c"__asan_addr_is_in_fake_stack".as_ptr());
            // Or the host's next dlerror would report these lookups.
            libc::dlerror();
            let current = std::mem::transmute::<*mut c_void, Option<Current>>(current);
            current.zip(std::mem::transmute::<*mut c_void, Option<FrameOf>>(frame_of))
        })
    })
}

#[derive(Clone, Copy)]
pub struct FakeStack(usize);

impl FakeStack {
    /// The calling thread's, if the sanitizer has given it one.
    pub fn current() -> Option<Self> {
        // SAFETY: the call has no preconditions.
        interface().map(|(current, _)| Self(unsafe { current() })).filter(|stack| stack.0 != 0)
    }

    /// The live frame that `word` points into.
    ///
    /// # Safety
    /// The stack must still exist: it ends with its thread or fiber.
    pub unsafe fn frame_at(self, word: usize) -> Option<Range<usize>> {
        let ((_, frame_of), mut frame) = (interface()?, 0..0);
        // SAFETY: any word may be asked about, and the bounds are valid places to write to.
        (unsafe { frame_of(self.0, word, &mut frame.start, &mut frame.end) } != 0).then_some(frame)
    }
}
