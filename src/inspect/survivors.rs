//! Which objects have survived a pause, and where they have gone.
//!
//! One pause may move an object more than once: in a prelude, in the trace, and by defragmenting. Whoever follows objects by
//! their addresses needs all of that as one step.

use std::ops::Range;

use crate::host::Stopped;
use crate::object::{Address, ObjectRef, WORD};
use crate::space::{Action, Kind, Region, Space};

/// Objects that lay side by side, and still do. The addresses are those of the first one's reference.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub from: Address,
    pub to: Address,
    pub size: usize,
}

/// By where they are now. No stretch of small objects leaves its region.
pub struct Survivors(Vec<Stretch>);

fn whole(region: Region) -> Stretch {
    let (start, size) = match region.kind() {
        Kind::Run => (region.run_object().address(), region.used()),
        _ => (region.start() + WORD, region.extent()),
    };
    Stretch { from: start, to: start, size }
}

impl Survivors {
    /// Comes before the collection. One that is skipped looks at nothing, and then all that is young survives.
    pub fn new(space: &Space, stopped: Stopped, condemned: usize) -> Self {
        let young = space.young_regions(stopped).iter().filter(|it| it.generation().number() <= condemned);
        let mut stretches: Vec<_> = young.map(whole).collect();
        stretches.sort_unstable_by_key(|it| it.to);
        Self(stretches)
    }

    pub fn all(space: &Space) -> Self {
        Self(space.regions_in_use().map(whole).collect())
    }

    /// What a cycle has left in the regions at `indices`, from the bitmaps alone. The program may run, but no sweep.
    pub fn of_cycle(space: &Space, indices: Range<usize>) -> Self {
        let mut stretches = Vec::new();
        for region in space.regions_in_use_at(indices) {
            if region.kind() == Kind::Run {
                stretches.extend(region.occupant().map(|_| whole(region)));
            } else if region.reported_generation() < 2 {
                stretches.push(whole(region));
            } else {
                let Range { mut start, end } = region.room();
                for hole in region.objects().holes(start..end).chain([end..end]) {
                    let (from, size) = (start + WORD, hole.start - start);
                    stretches.extend((size != 0).then_some(Stretch { from, to: from, size }));
                    start = hole.end;
                }
            }
        }
        Self(stretches)
    }

    /// Takes in a step of the collection, as `Host::follow_objects` sees it.
    pub fn follow(
        &mut self,
        space: &Space,
        stopped: Stopped,
        survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>,
    ) {
        let is_judged = |it: Region| !it.fate().is(Action::Stay);
        let mut found = Self(Vec::new());
        for region in space.regions_in_use().filter(|&region| is_judged(region)) {
            region.for_each_extent(stopped, |object, size| {
                if let Some(now) = survivor(object) {
                    found.add(
                        Stretch { from: self.origin_of(object.address()), to: now.address(), size },
                        space,
                    );
                }
            });
        }
        self.0.retain(|stretch| !is_judged(space.region_of(stretch.to)));
        self.0.append(&mut found.0);
        self.0.sort_unstable_by_key(|it| it.to);
    }

    /// Where the object at `address` was when the pause began.
    fn origin_of(&self, address: Address) -> Address {
        let before = self.0[..self.0.partition_point(|it| it.to <= address)].last();
        before.filter(|it| address < it.to + it.size).map_or(address, |it| it.from + (address - it.to))
    }

    fn add(&mut self, next: Stretch, space: &Space) {
        let is_continued = |last: &&mut Stretch| {
            (last.from + last.size, last.to + last.size) == (next.from, next.to)
                && space.region_of(last.to).index() == space.region_of(next.to).index()
        };
        match self.0.last_mut().filter(is_continued) {
            Some(last) => last.size += next.size,
            None => self.0.push(next),
        }
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.0
    }
}
