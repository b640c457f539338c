//! What turns one version of a function's text into the next.

use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

use super::changes::DIFF_PATIENCE;

/// Lines to keep, lines to drop after them, and lines to add there.
#[derive(Serialize)]
pub(super) struct Part(usize, usize, Lines);

/// Held as one string, and written as a list.
struct Lines(String);

impl Serialize for Lines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.lines())
    }
}

pub(super) fn patch(old: &str, new: &str) -> Vec<Part> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut parts: Vec<Part> = Vec::new();
    let (mut kept, mut next_old, mut next_new) = (0, 0, 0);
    for (at_old, at_new) in common_lines(&old, &new).into_iter().chain([(old.len(), new.len())]) {
        if (at_old, at_new) != (next_old, next_new) || at_old == old.len() {
            parts.push(Part(std::mem::take(&mut kept), at_old - next_old, Lines(new[next_new..at_new].concat())));
        }
        (kept, next_old, next_new) = (kept + 1, at_old + 1, at_new + 1);
    }
    parts
}

/// The places in both texts of the lines that stay.
fn common_lines(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    // The search is quadratic in the differences, so it gets only lines that both texts have, and those as numbers.
    let numbers: FxHashMap<&str, usize> = old.iter().copied().zip(0..).collect();
    let (new_places, new_numbers): (Vec<usize>, Vec<usize>) =
        new.iter().enumerate().filter_map(|(at, line)| Some((at, *numbers.get(line)?))).unzip();
    let mut is_in_new = vec![false; old.len()];
    new_numbers.iter().for_each(|&number| is_in_new[number] = true);
    let (old_places, old_numbers): (Vec<usize>, Vec<usize>) =
        old.iter().map(|line| numbers[line]).enumerate().filter(|&(_, number)| is_in_new[number]).unzip();

    let deadline = Some(Instant::now() + DIFF_PATIENCE);
    let mut pairs = Vec::new();
    for op in capture_diff_slices_deadline(Algorithm::Myers, &old_numbers, &new_numbers, deadline) {
        if let DiffOp::Equal { old_index, new_index, len } = op {
            pairs.extend((0..len).map(|step| (old_places[old_index + step], new_places[new_index + step])));
        }
    }
    pairs
}

#[test]
fn a_patch_gives_the_new_text_and_changes_as_few_lines_as_can_be() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut text = || (0..random.usize(..12)).map(|_| format!("{}\n", random.u8(..9))).collect::<String>();
        let (old, new) = (text(), text());
        let (mut rest, mut patched, mut all_kept) = (old.split_inclusive('\n'), String::new(), 0);
        for Part(kept, dropped, Lines(added)) in patch(&old, &new) {
            patched.extend(rest.by_ref().take(kept));
            assert_eq!(rest.by_ref().take(dropped).count(), dropped);
            patched += &added;
            all_kept += kept;
        }
        assert_eq!((patched, rest.next()), (new.clone(), None));
        let shortest = similar::TextDiff::from_lines(&old, &new);
        assert_eq!(all_kept, shortest.iter_all_changes().filter(|it| it.tag() == similar::ChangeTag::Equal).count());
    }
}
