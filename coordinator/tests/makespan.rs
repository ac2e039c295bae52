//! Members end together, on a virtual clock.

#[path = "../benches/cluster/makespan.rs"]
mod makespan;

use makespan::{Case, MIXES};

#[test]
fn members_finish_within_3_percent_of_the_best_preemptive_schedule_with_few_hand_overs() {
    for (members, training_seconds) in [(21, 60.0), (21, 600.0), (9, 600.0), (4, 600.0)] {
        for (mix, speeds) in MIXES {
            let ran = Case { members, training_seconds, hand_over_seconds: 0.5 }.run(&speeds);
            let case = format!("{members} members of {training_seconds} s on {mix}");
            assert!((0.0..0.03).contains(&ran.excess), "{case} took {} longer", ran.excess);
            assert!(ran.hand_overs < 60, "{case} were handed over {} times", ran.hand_overs);
        }
    }
}
