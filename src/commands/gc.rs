//! `tutti gc`.

use serde_json::json;
use tutti_proto::v1;

use crate::error::Result;
use crate::print::{self, count};
use crate::session::Session;

pub async fn gc(session: &mut Session) -> Result<()> {
    let v1::Collected { objects, bytes } =
        session.call(async |mut client| client.collect(v1::Empty {}).await).await?;
    let status = session.call(async |mut client| client.get_status(v1::JobRef::default()).await).await?;
    for job in status
        .jobs
        .iter()
        .filter(|job| matches!(job.state(), v1::JobState::Interrupted | v1::JobState::Failed))
    {
        let (id, state) = (&job.id, job.state().word());
        tracing::info!("the {state} job {id} keeps its data and checkpoints, until `tutti job cancel {id}`");
    }
    let text = format!("deleted {}, {}", count(objects as usize, "object"), indicatif::DecimalBytes(bytes));
    print::result(&session.settings, &json!({ "objects": objects, "bytes": bytes }), &text)
}
