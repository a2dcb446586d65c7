//! What must stay the same when an object changes its type: all that a collection which is under way relies on.

use super::descriptor::{Descriptor, Finalizer};
use crate::object::{Alignment, Form, SlotRun, TagSet, WORD};

/// Where a run of slots lies, and how it is read. How firmly it holds does not matter, since a cycle looks at each weak slot
/// again before it ends.
type Column = ([usize; 3], Form, Option<(isize, TagSet)>);

#[derive(Default, PartialEq)]
pub(in crate::embed) struct Layout {
    sizes: [usize; 2],
    slots: [Vec<Column>; 2],
    used_offset: Option<usize>,
    alignment: Option<Alignment>,
    has_doubles: bool,
    finalizer: Finalizer,
    is_traced: bool,
    traces_concurrently: bool,
    has_release: bool,
}

fn columns(runs: &[SlotRun]) -> Vec<Column> {
    let column = |SlotRun { offset, count, stride, kind, .. }| {
        let stride = if count == 1 { WORD } else { stride };
        ([offset, count, stride], kind.form, kind.tag.map(|tag| (tag.offset, tag.references)))
    };
    let mut columns: Vec<_> = runs.iter().flat_map(SlotRun::columns).map(column).collect();
    columns.sort_unstable();
    columns
}

impl Layout {
    pub fn of(descriptor: &Descriptor) -> Self {
        Self {
            sizes: [descriptor.instance_size, descriptor.element_size],
            slots: [columns(&descriptor.fields), columns(&descriptor.element_slots)],
            used_offset: descriptor.used_offset,
            alignment: descriptor.alignment(),
            has_doubles: descriptor.has_doubles,
            finalizer: descriptor.finalizer,
            is_traced: descriptor.trace.is_some(),
            traces_concurrently: descriptor.traces_concurrently,
            has_release: descriptor.release.is_some(),
        }
    }

    /// Names the first thing in which the two differ.
    #[inline]
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        Some(match () {
            () if self == other => return None,
            () if self.sizes != other.sizes => "sizes",
            () if self.slots != other.slots || self.used_offset != other.used_offset => "slots",
            () if self.alignment != other.alignment => "alignment",
            () => "flags or callbacks",
        })
    }
}
