//! A worker that makes a real one's calls, on a connection of its own, and computes nothing.

use tutti_core::{Digest, Precision};
use tutti_proto::v1::leases_client::LeasesClient;
use tutti_proto::v1::outcome::Kind;
use tutti_proto::{Connection, Join, Transport, v1};

use crate::Result;

pub struct StandIn {
    leases: LeasesClient<Transport>,
    info: v1::Worker,
}

impl StandIn {
    pub fn new(join: &Join, number: usize) -> Result<Self> {
        let info = v1::Worker {
            id: format!("host{number}/cuda:0/{number:08x}"),
            place: format!("host{number}/cuda:0"),
            device: "a stand-in".into(),
            embedded: false,
            numerics: 1,
            precisions: vec![v1::Precision::field(Precision::F32)],
        };
        Ok(Self { leases: Connection::new(join)?.leases(), info })
    }

    /// Asks once.
    pub async fn ask(&self) -> Result<Option<v1::LeaseRef>> {
        let grant = self.leases.clone().acquire(self.info.clone()).await?.into_inner();
        Ok(grant.lease.and_then(|lease| lease.id))
    }

    pub async fn acquire(&self) -> Result<v1::LeaseRef> {
        loop {
            if let Some(lease) = self.ask().await? {
                return Ok(lease);
            }
        }
    }

    /// Beats until the lease is over.
    pub async fn beat(&self, lease: &v1::LeaseRef) -> Result<()> {
        let beat =
            v1::Beat { worker: Some(self.info.clone()), lease: Some(lease.clone()), ..v1::Beat::default() };
        while self.leases.clone().heartbeat(beat.clone()).await?.into_inner().verdict() != v1::Verdict::Stop {
        }
        Ok(())
    }

    /// Beats while `work` stores a result, and reports it. Returns once the coordinator has acknowledged it.
    pub async fn complete(
        &self,
        lease: &v1::LeaseRef,
        work: impl Future<Output = Result<Digest>>,
    ) -> Result<()> {
        let reported = async {
            let kind = Some(Kind::Finished(work.await?.to_string()));
            let outcome = v1::Outcome { worker: Some(self.info.clone()), lease: Some(lease.clone()), kind };
            Ok(self.leases.clone().report(outcome).await.map(drop)?)
        };
        let beating = async {
            self.beat(lease).await?;
            std::future::pending().await
        };
        tokio::select! {
            reported = reported => reported,
            failed = beating => failed,
        }
    }
}
