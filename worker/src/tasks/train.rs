//! Training a member, for one time slice or to its end.

use std::time::Instant;

use tracing::{debug, warn};
use tutti_core::{Digest, MemberSpec};
use tutti_nets::{Examples, Trainer};
use tutti_proto::v1::{self, outcome::Kind};
use tutti_store::{Checkpoint, Error, Member, Saved};

use super::{Failure, Kept, compute};
use crate::held::Held;

/// A member whose slice ended, still on its device, in the state that `checkpoint` holds.
pub(super) struct Paused {
    checkpoint: Digest,
    trainer: Trainer,
}

pub(super) async fn run(
    lease: &Held<'_>,
    training: Digest,
    spec: MemberSpec,
    from: Option<Digest>,
    kept: &mut Kept,
) -> Result<(), Failure> {
    let paused = kept.member.take().filter(|paused| Some(paused.checkpoint) == lease.checkpoint);
    kept.ensemble = None;
    let clips = lease.lane.clips.load(lease, training, &mut kept.clips).await?;
    let (engine, classes, count) = (lease.lane.engine.clone(), clips.classes(), clips.count() as u64);
    let mut trainer = match (paused, lease.checkpoint) {
        (Some(paused), _) => paused.trainer,
        (None, None) => match from {
            Some(old) => {
                let old: Member = lease.lane.worker.store.get(old).await?;
                compute(move || Trainer::warm(&engine, spec, old.weights)).await?
            }
            None => compute(move || Trainer::new(&engine, spec, classes)).await?,
        },
        (None, Some(digest)) => match lease.lane.worker.store.get::<Saved>(digest).await {
            Err(error @ Error::Damaged { .. }) => {
                warn!(%error, "cannot go on from this checkpoint");
                return Ok(lease.report(Kind::DamagedCheckpoint(v1::Empty {})).await?);
            }
            saved => {
                let checkpoint = saved?.checkpoint;
                compute(move || Trainer::resume(&engine, spec, &checkpoint)).await?
            }
        },
    };
    lease.gauge.start_training(trainer.position(), spec.recipe.batch_of(count));

    let (steps, interval) = (spec.recipe.steps(count), lease.lane.worker.checkpoint_every);
    let mut unsaved = None;
    while trainer.position() < steps && !lease.gauge.read().yielding {
        let (clips, gauge) = (clips.clone(), lease.gauge.clone());
        let stretch = compute(move || {
            let began = Instant::now();
            loop {
                let step_began = Instant::now();
                trainer.step(&*clips)?;
                gauge.advance(1, step_began.elapsed());
                gauge.show_losses(trainer.losses());
                if trainer.position() == steps {
                    return Ok((trainer, None));
                } else if began.elapsed() >= interval || gauge.read().yielding {
                    return trainer.checkpoint().map(|checkpoint| (trainer, Some(checkpoint)));
                }
            }
        });
        // One stretch's checkpoint is stored while the next stretch runs.
        ((trainer, unsaved), _) = tokio::try_join!(stretch, save(lease, unsaved.take()))?;
    }

    if trainer.position() == steps {
        return lease.finish(&compute(|| trainer.finish()).await?).await;
    }
    let checkpoint = save(lease, unsaved).await?.or(lease.checkpoint);
    kept.member = checkpoint.map(|checkpoint| Paused { checkpoint, trainer });
    lease.release().await
}

async fn save(lease: &Held<'_>, checkpoint: Option<Checkpoint>) -> Result<Option<Digest>, Failure> {
    let Some(checkpoint) = checkpoint else { return Ok(None) };
    let (step, loss) = (checkpoint.step, checkpoint.losses.last().copied());
    let saved = Saved { task: lease.id.task, checkpoint };
    let digest = lease.deliver(&saved, |digest| Kind::Checkpointed(v1::Checkpoint { step, digest })).await?;
    debug!(step, loss, "checkpointed");
    Ok(Some(digest))
}
