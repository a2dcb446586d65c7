//! Encoding a type's references as the CLR does.

use std::ops::Range;

use super::descriptor::Descriptor;
use crate::object::{Form, HALF_BITS, SlotRun, WORD};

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
            let steps = elements
                .iter()
                .zip(next_starts)
                .map(|(it, next)| (it.len() / WORD) | (next - it.end) << HALF_BITS);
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
        let (instance_size, element_size) = (instance_size * WORD, element_size * WORD);
        let slots: Vec<_> = offsets.iter().map(|&offset| SlotRun::references(offset * WORD, 1)).collect();
        let mut descriptor = Descriptor::array(c"T".into(), 1, vec![]).unwrap();
        (descriptor.instance_size, descriptor.element_size) = (instance_size, element_size);
        *if element_size == 0 { &mut descriptor.fields } else { &mut descriptor.element_slots } = slots;
        of(&descriptor, instance_size + WORD).unwrap().into_iter().map(|word| word as isize).collect()
    }

    /// The words that .NET 10 has for the same shapes, with sizes in words.
    #[test]
    fn descriptors_match_the_clr() {
        let word = WORD as isize;
        assert_eq!(encode(5, 0, &[1, 2]), [1, word, -4 * word]);
        assert_eq!(encode(5, 0, &[3, 1]), [2, word, -5 * word, 3 * word, -5 * word]);
        assert_eq!(encode(2, 1, &[0]), [1, 2 * word, -3 * word]);
        assert_eq!(encode(2, 3, &[0]), [-1, 2 * word, 1 | (2 * word) << HALF_BITS]);
        assert_eq!(encode(2, 5, &[1, 3, 4]), [-2, 3 * word, 1 | word << HALF_BITS, 2 | word << HALF_BITS]);
    }
}
