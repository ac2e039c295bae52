//! Measuring an ensemble's accuracy by the labels of an audit.

use std::collections::HashMap;

use tutti_store::Audited;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>, draw: u32) -> Result<(), Failure> {
    let Voted { training, dataset, .. } = voted;
    let draw =
        dataset.audits.draws.get(draw as usize).ok_or(Failure::Inconsistent("there is no such draw"))?;
    let mut heard: HashMap<_, _> = draw.clips.iter().map(|&clip| (clip, Vec::new())).collect();
    let keep = |clip: Heard| {
        heard
            .entry(dataset.id(&dataset.clips[clip.index]))
            .and_modify(|kept| *kept = clip.probabilities.into());
    };
    voted.each_clip(lease, keep).await?;
    if heard.values().any(Vec::is_empty) {
        return Err(Failure::Inconsistent("the audit was drawn from other clips"));
    }
    let classes = tutti_dataset::audit_classes(dataset, draw, training);
    let answers: Vec<_> = draw.clips.iter().map(|clip| heard[clip].as_slice()).zip(classes).collect();
    lease.finish(&Audited(draw.design.measure(&answers, training.classes.len()))).await
}
