//! Splitting labelled clips into a test set and folds.

use std::collections::BTreeMap;

use tutti_core::Draws;

use super::Labelled;

/// The folds of the cross-validation.
pub(super) const FOLDS: usize = 5;

/// The test set, a third of `labelled`, and the rest in folds. No group is parted, and each part has as nearly its
/// share of each class as that allows.
pub(super) fn split(
    labelled: &[Labelled],
    groups: &[usize],
    classes: usize,
    mut draws: Draws,
) -> (Vec<Labelled>, [Vec<Labelled>; FOLDS]) {
    let (mut members, mut totals) = (BTreeMap::<usize, Vec<Labelled>>::new(), vec![0_usize; classes]);
    for &(row, class) in labelled {
        members.entry(groups[row]).or_default().push((row, class));
        totals[usize::from(class)] += 1;
    }
    let mut members = Vec::from_iter(members.into_values());
    draws.shuffle(&mut members);
    // The rarest class is shared out while no part is full.
    members.sort_by_cached_key(|group| group.iter().map(|&(_, class)| totals[usize::from(class)]).min());

    // The share of each class that each part still lacks. The last part is the test set.
    let mut lacks = vec![vec![2.0 / 3.0 / FOLDS as f64; classes]; FOLDS];
    lacks.push(vec![1.0 / 3.0; classes]);
    let mut parts: [Vec<Labelled>; FOLDS + 1] = Default::default();
    for group in members {
        let shares =
            || group.iter().map(|&(_, class)| (usize::from(class), 1.0 / totals[usize::from(class)] as f64));
        let need = |lacks: &Vec<f64>| shares().map(|(class, share)| share * lacks[class]).sum::<f64>();
        let part = crate::vote::first_largest(lacks.iter().map(need));
        shares().for_each(|(class, share)| lacks[part][class] -= share);
        parts[part].extend(group);
    }
    let [folds @ .., test] = parts;
    (test, folds)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_part_has_its_share_of_a_rare_class() {
        let labelled: Vec<_> = (0..600).map(|row| (row, u16::from(row % 40 == 0))).collect();
        let (test, folds) = split(&labelled, &Vec::from_iter(0..600), 2, Draws::new(0));
        let sizes = |part: &[Labelled]| (part.len(), part.iter().filter(|&&(_, class)| class == 1).count());
        assert_eq!(sizes(&test), (200, 5));
        assert_eq!(folds.map(|fold| sizes(&fold)), [(80, 2); FOLDS]);
    }

    #[test]
    fn no_group_is_parted() {
        let labelled: Vec<_> = (0..300).map(|row| (row, (row % 3) as u16)).collect();
        let groups = Vec::from_iter((0..300_usize).map(usize::isqrt));
        let (test, folds) = split(&labelled, &groups, 3, Draws::new(1));
        let parts = || folds.iter().chain([&test]);
        let within =
            |part: &Vec<Labelled>| BTreeSet::from_iter(part.iter().map(|&(row, _)| groups[row])).len();
        assert_eq!((parts().map(within).sum::<usize>(), parts().map(Vec::len).sum::<usize>()), (18, 300));
    }
}
