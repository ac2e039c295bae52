//! `tutti report`.

use serde_json::json;
use tutti_proto::v1;

use super::work;
use crate::args::{self, Detach};
use crate::error::Result;
use crate::follow::follow;
use crate::outputs::Folder;
use crate::session::Session;
use crate::{datasets, print};

pub async fn report(session: &mut Session, arguments: args::Report) -> Result<()> {
    let request = work::using(session, &arguments.name, Detach::default()).await?;
    let (folder, file) = Folder::of_file(&session.settings, &arguments.out).await?;
    let estimate = datasets::resolve_all(session, &arguments.datasets).await?;
    let (estimate_as_before, rtq_trials) = (estimate.is_empty(), arguments.rtq.trials());
    let id =
        work::submit(session, v1::JobRequest { estimate, estimate_as_before, rtq_trials, ..request }).await?;
    let result = follow(session, &id).await?;
    folder.write(&file, tutti_web::report(&session.store, &result, None).await?.into()).await?;
    let out = format!("{}/{file}", folder.location);
    let text = format!("wrote the report on {} to {out}", print::count(result.datasets.len(), "dataset"));
    print::result(&session.settings, &json!({ "out": out, "datasets": result.datasets.len() }), &text)
}
