//! The calls of workers.

use std::time::Duration;

use tonic::{Request, Response, Status};
use tutti_core::LeaseId;
use tutti_proto::v1::leases_server::Leases;
use tutti_proto::{Malformed, parse, required, v1};

use super::{Answer, Service};
use crate::ledger::{Checkpoint, WorkerId};
use crate::scheduler::{Beat, Fault, Lease, Outcome, Verdict, WorkerInfo};

/// Failures are journalled with their logs, so what a worker may send is kept small.
pub(super) const MAX_MESSAGE: usize = 64 << 10;
/// How long a call waits for news. Workers call again at once, so this is also the time between beats.
const BEAT: Duration = Duration::from_secs(1);

#[tonic::async_trait]
impl Leases for Service {
    async fn acquire(&self, request: Request<v1::Worker>) -> Answer<v1::Grant> {
        let worker = worker(Some(request.into_inner()))?;
        self.shell.await_news(&worker.id, BEAT, |scheduler, now| scheduler.on_acquire(&worker, now)).await;
        let lease = self.shell.read(|scheduler| scheduler.lease_of(&worker.id)).await?;
        Ok(Response::new(v1::Grant { lease: lease.map(Into::into) }))
    }

    async fn heartbeat(&self, request: Request<v1::Beat>) -> Answer<v1::Ruling> {
        let v1::Beat { worker: sender, lease, steps_done, steps_per_second, pulse, yielding, losses } =
            request.into_inner();
        let (worker, lease) = (worker(sender)?, lease_id(lease)?);
        self.curves.hear(lease.task, losses);
        let beat = Beat { steps_done, steps_per_second, pulse };
        let known = if yielding { Verdict::Yield } else { Verdict::Continue };
        let news = self.shell.await_news(&worker.id, BEAT, |scheduler, now| {
            scheduler.on_heartbeat(&worker, lease, beat, now) != known
        });
        news.await;
        let verdict = self.shell.peek(|scheduler, _| scheduler.verdict(&worker.id, lease));
        if verdict == Verdict::Stop {
            // The worker will drop its work, and with it a report that a crash could still lose.
            self.shell.flush().await?;
        }
        Ok(ruling(verdict))
    }

    async fn report(&self, request: Request<v1::Outcome>) -> Answer<v1::Ruling> {
        let v1::Outcome { worker: sender, lease, kind } = request.into_inner();
        let (worker, lease, outcome) = (worker(sender)?, lease_id(lease)?, outcome(required(kind, "kind")?)?);
        let permit = self.collector.permit().await;
        if let Outcome::Checkpointed(Checkpoint { digest, .. }) | Outcome::Finished(digest) = outcome
            && self.shell.peek(|scheduler, now| scheduler.on_delivery(&worker, lease, now))
            && !permit.can_name(vec![digest]).await?
        {
            return Err(Status::not_found(format!("the coordinator's store has no object {digest}")));
        }
        let verdict = self.shell.commit(move |scheduler, now| {
            let verdict = scheduler.on_report(&worker, lease, outcome, now);
            drop(permit);
            verdict
        });
        verdict.await.map(ruling)
    }

    async fn leave(&self, request: Request<v1::Worker>) -> Answer<v1::Empty> {
        let worker = worker(Some(request.into_inner()))?;
        self.shell.commit(|scheduler, now| scheduler.on_leave(&worker.id, now)).await?;
        Ok(Response::new(v1::Empty {}))
    }
}

fn worker(worker: Option<v1::Worker>) -> Result<WorkerInfo, Malformed> {
    let worker = required(worker.filter(|worker| !worker.id.is_empty()), "a worker's id")?;
    let precisions = worker.precisions().filter_map(v1::Precision::fixed).collect();
    let v1::Worker { id, place, device, embedded, numerics, .. } = worker;
    Ok(WorkerInfo { id: WorkerId(id), place, device, embedded, numerics, precisions })
}

fn lease_id(lease: Option<v1::LeaseRef>) -> Result<LeaseId, Malformed> {
    required(lease, "lease")?.try_into()
}

fn outcome(kind: v1::outcome::Kind) -> Result<Outcome, Malformed> {
    use v1::outcome::Kind;
    Ok(match kind {
        Kind::Checkpointed(saved) => {
            Outcome::Checkpointed(Checkpoint { step: saved.step, digest: parse(&saved.digest)? })
        }
        Kind::Finished(result) => Outcome::Finished(parse(&result)?),
        Kind::Released(_) => Outcome::Released,
        Kind::DamagedCheckpoint(_) => Outcome::DamagedCheckpoint,
        Kind::Failed(failure) => {
            let fault = match failure.fault() {
                v1::Fault::Attempt => Fault::Attempt,
                v1::Fault::Task => Fault::Task,
                v1::Fault::Store => Fault::Store,
            };
            Outcome::Failed(fault, failure.error, failure.log)
        }
    })
}

fn ruling(verdict: Verdict) -> Response<v1::Ruling> {
    let verdict = match verdict {
        Verdict::Continue => v1::Verdict::Continue,
        Verdict::Yield => v1::Verdict::Yield,
        Verdict::Stop => v1::Verdict::Stop,
    };
    Response::new(v1::Ruling { verdict: verdict.into() })
}

impl From<Lease> for v1::Lease {
    fn from(lease: Lease) -> Self {
        Self {
            id: Some(lease.id.into()),
            job: lease.job.to_string(),
            checkpoint: lease
                .checkpoint
                .map(|saved| v1::Checkpoint { step: saved.step, digest: saved.digest.to_string() }),
            task: Some((&lease.task).into()),
        }
    }
}
