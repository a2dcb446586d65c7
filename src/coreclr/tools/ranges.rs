//! Where each generation lies, as ranges of addresses.

use std::ffi::c_void;
use std::ops::Range;

use super::events::MOVEMENT;
use crate::coreclr::Gc;
use crate::coreclr::interface::This;
use crate::object::{Address, ObjectRef, WORD};
use crate::space::Region;

/// With 3 and 4 for the large and the pinned heap. An old region that has new objects in its holes is young, as those may die.
fn generation_of(region: Region) -> usize {
    [region.generation().number(), 3, 4][region.account() as usize]
}

/// Tools take an object to begin at its reference, which is a word past its header.
fn range_of(region: Region) -> Range<Address> {
    region.whole_range().start + WORD..region.whole_range().end + WORD
}

impl Gc {
    /// Neighbours of one kind make one range. Beside a running program, some may be out of date.
    fn for_each_range(&self, kind_of: fn(Region) -> usize, mut visit: impl FnMut(usize, Range<Address>)) {
        let mut regions = self.heap.space.regions_in_use().map(|it| (kind_of(it), range_of(it))).peekable();
        while let Some((kind, mut range)) = regions.next() {
            while let Some((_, next)) = regions.next_if(|(its, next)| (*its, next.start) == (kind, range.end))
            {
                range.end = next.end;
            }
            visit(kind, range);
        }
    }

    pub(super) fn announce_ranges(&self) {
        if MOVEMENT.is_shown() {
            self.for_each_range(generation_of, |generation, Range { start, end }| {
                self.runtime.events().generation_range(generation as u8, start, end - start, end - start);
            });
        }
    }
}

/// The callback takes a generation, a start, the end of what is used and the end.
pub extern "C" fn describe(
    gc: This,
    report: extern "C" fn(*mut c_void, i32, Address, Address, Address),
    context: *mut c_void,
) {
    gc.for_each_range(generation_of, |generation, it| {
        report(context, generation as i32, it.start, it.end, it.end)
    });
}

/// For the start of a trace. The kinds are small, large, frozen and pinned.
pub extern "C" fn announce_segments(gc: This) {
    gc.for_each_range(
        |it| [0, 1, 3][it.account() as usize],
        |kind, Range { start, end }| {
            gc.runtime.events().segment_created(start, end - start, kind as u32);
        },
    );
}

/// The generation of `object`, with 3 and 4 for the large and the pinned heap, and a range that holds it.
pub extern "C" fn of_object(
    gc: This,
    object: ObjectRef,
    start: &mut Address,
    used: &mut Address,
    end: &mut Address,
) -> u32 {
    let (space, address) = (&gc.heap.space, object.address());
    // A profiler asks about a new object too, so its size is not read.
    let region = space.contains(address).then(|| space.region_of(address));
    let range = region.map_or(address..address, range_of);
    (*start, *used, *end) = (range.start, range.end, range.end);
    region.map_or(i32::MAX as u32, |it| [space.age_of(object).number(), 3, 4][it.account() as usize] as u32)
}
