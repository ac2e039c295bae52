//! MCQ's error against k and against the number of members.

use serde::{Deserialize, Serialize};

use super::{Fit, Method, Role, Sweep};
use crate::estimator::default_k;

/// What k and the number of members do to MCQ's error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Every k, with all the members.
    pub by_k: Vec<Setting>,
    /// The first two members, the first three, and so on, each at its default k.
    pub by_members: Vec<Setting>,
    /// The `(members, k)` with the least error on the training splits, of all that there are. That takes
    /// three training splits besides the ensemble's own.
    pub chosen: Option<(usize, usize)>,
}

/// MCQ's mean absolute errors with one k and one number of members.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// The first so many members vote.
    pub members: usize,
    /// The bins that count.
    pub k: usize,
    /// Leaving out each training split in turn.
    pub train_leave_one_out: Option<f64>,
    /// Leaving out each test split in turn.
    pub leave_one_out: Option<f64>,
    /// On the test splits, by the one set.
    pub one_set: Option<f64>,
}

impl Choice {
    pub(super) fn new(roles: &[Role], tests: &[Sweep], trains: &[Sweep]) -> Self {
        let fit = |roles: &[Role], sweeps: &[Sweep], (members, k)| {
            Fit::new(Method::Mcq, roles, &Vec::from_iter(sweeps.iter().map(|sweep| sweep.point(members, k))))
        };
        let others = vec![Role::Other; trains.len()];
        let on_trains = |pair| fit(&others, trains, pair).leave_one_out;
        let setting = |(members, k)| {
            let Fit { leave_one_out, one_set, .. } = fit(roles, tests, (members, k));
            Setting { members, k, train_leave_one_out: on_trains((members, k)), leave_one_out, one_set }
        };
        let (all, any) = (tests[0].members(), &tests[0]);
        let pairs = (2..=all).flat_map(|members| any.ks(members).map(move |k| (members, k)));
        let best = pairs.filter_map(|pair| Some((on_trains(pair)?, pair))).min_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            by_k: any.ks(all).map(|k| setting((all, k))).collect(),
            by_members: (2..=all).map(|members| setting((members, default_k(members)))).collect(),
            chosen: best.map(|(_, pair)| pair),
        }
    }
}
