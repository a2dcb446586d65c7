//! Encoding a type's references as the CLR does.

use std::ops::Range;

use super::descriptor::Descriptor;
use crate::object::{Form, SlotRun, WORD};

/// The words of the GCDesc, nearest the type first: none if there are no references, and `None` if a GCDesc
/// cannot describe them.
pub(super) fn of(descriptor: &Descriptor, base_size: usize) -> Option<Vec<usize>> {
    let (fields, elements) = (merged(&descriptor.fields)?, merged(&descriptor.element_slots)?);
    let (first_element, element_size) = (descriptor.instance_size, descriptor.element_size);
    // A run's length is stored less the size of the whole object.
    let run = |offset: usize, length: usize| [offset, length.wrapping_sub(base_size)];
    match (&fields[..], &elements[..]) {
        ([], []) => Some(vec![]),
        (_, []) if element_size == 0 => Some(
            [fields.len()].into_iter().chain(fields.iter().flat_map(|it| run(it.start, it.len()))).collect(),
        ),
        ([], [whole]) if whole.len() == element_size => {
            Some([1].into_iter().chain(run(first_element, 0)).collect())
        }
        // A head that ends in references, before a tail of them.
        ([last], [whole]) if whole.len() == element_size && last.end == first_element => {
            Some([1].into_iter().chain(run(last.start, last.len())).collect())
        }
        ([], [first, ..]) => {
            let next_starts =
                elements.iter().skip(1).map(|next| next.start).chain([element_size + first.start]);
            let steps =
                elements.iter().zip(next_starts).map(|(it, next)| (it.len() / WORD) | (next - it.end) << 32);
            Some(
                [elements.len().wrapping_neg(), first_element + first.start]
                    .into_iter()
                    .chain(steps)
                    .collect(),
            )
        }
        _ => None,
    }
}

/// The stretches of adjacent slots, in order, if all are plain references.
fn merged(runs: &[SlotRun]) -> Option<Vec<Range<usize>>> {
    if !runs.iter().all(|run| run.is_just(Form::Plain)) {
        return None;
    }
    let mut offsets: Vec<usize> = runs.iter().flat_map(SlotRun::offsets).collect();
    offsets.sort_unstable();
    let stretches = offsets.chunk_by(|before, after| before + WORD == *after);
    Some(stretches.map(|stretch| stretch[0]..stretch[0] + stretch.len() * WORD).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(instance_size: usize, element_size: usize, offsets: &[usize]) -> Vec<isize> {
        let slots: Vec<_> = offsets.iter().map(|&offset| SlotRun::references(offset, 1)).collect();
        let mut descriptor = Descriptor::array(c"T".into(), 1, vec![]).unwrap();
        (descriptor.instance_size, descriptor.element_size) = (instance_size, element_size);
        *if element_size == 0 { &mut descriptor.fields } else { &mut descriptor.element_slots } = slots;
        of(&descriptor, instance_size + WORD).unwrap().into_iter().map(|word| word as isize).collect()
    }

    /// The words that .NET 10 has for the same shapes.
    #[test]
    fn descriptors_match_the_clr() {
        assert_eq!(encode(40, 0, &[8, 16]), [1, 8, -32]);
        assert_eq!(encode(40, 0, &[24, 8]), [2, 8, -40, 24, -40]);
        assert_eq!(encode(16, 8, &[0]), [1, 16, -24]);
        assert_eq!(encode(16, 24, &[0]), [-1, 16, 1 | 16 << 32]);
        assert_eq!(encode(16, 40, &[8, 24, 32]), [-2, 24, 1 | 8 << 32, 2 | 8 << 32]);
    }
}
