//! A worker that makes up predictions, so that commands can be timed on more clips than could be inferred.
//!
//! It ends at the first task that is not inference, and leaves that to a real worker.

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use tutti_core::{Draws, EMBEDDING_LEN, Precision, Task};
use tutti_proto::v1::outcome::Kind;
use tutti_proto::{Connection, required, v1};
use tutti_store::{Part, Predictions};

#[derive(Parser)]
struct Arguments {
    /// A file that has the coordinator's join string
    join_file: PathBuf,
    /// How many classes the members have
    classes: usize,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { join_file, classes } = Arguments::parse();
    let connection = Connection::new(&std::fs::read_to_string(join_file)?.parse()?)?;
    let (mut leases, store, mut draws) = (connection.leases(), connection.relay(), Draws::new(0));
    let worker = v1::Worker {
        id: "stand-in/cpu/0".into(),
        place: "stand-in/cpu".into(),
        device: "a stand-in".into(),
        embedded: false,
        numerics: tutti_nets::NUMERICS_VERSION,
        precisions: [Precision::Bf16, Precision::F32].map(v1::Precision::field).into(),
    };
    while let Some(lease) = leases.acquire(worker.clone()).await?.into_inner().lease {
        let Task::Infer { members, part, .. } = required(lease.task, "task")?.try_into()? else { break };
        let (clips, members) = (store.get::<Part>(part).await?.spans.len(), members.len());
        let mut probabilities: Vec<_> =
            (0..clips * members * classes).map(|_| 1.0 + draws.below(999) as f32).collect();
        for row in probabilities.chunks_mut(classes) {
            let sum: f32 = row.iter().sum();
            row.iter_mut().for_each(|probability| *probability /= sum);
        }
        let (embeddings, calls) = (vec![0.0; clips * EMBEDDING_LEN], vec![0; clips]);
        let stored = store.put(&Predictions { members, classes, probabilities, embeddings, calls }).await?;
        let kind = Some(Kind::Finished(stored.to_string()));
        leases.report(v1::Outcome { worker: Some(worker.clone()), lease: lease.id, kind }).await?;
    }
    leases.leave(worker).await?;
    Ok(())
}
