//! Having a source's audio decoded: by a cluster's workers if it lies in a bucket, and otherwise here.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use tokio::sync::watch;
use tutti_core::Name;
use tutti_dataset::{Listed, Progress};
use tutti_proto::{digests, v1};
use tutti_store::{Batch, Packed};

use crate::commands::submit;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::follow::follow;
use crate::session::Session;
use crate::{print, wiring};

pub async fn decode(
    session: &mut Session,
    name: &Name,
    listed: &Listed<'_>,
    draft: &Draft,
) -> Result<Packed> {
    let scratch = wiring::scratch_folder(&session.settings);
    if let Some(free) = session.free_bytes() {
        listed.check_space(free, &scratch).await?;
    }
    let batches = if session.is_standing() { listed.batches() } else { Vec::new() };
    if !batches.is_empty() {
        let packed = on_workers(session, name, batches).await?;
        return listed.gather(packed).ok_or_else(|| Error::failure("the workers left out some files"));
    }

    let interval = Duration::from_secs(session.settings.checkpoint_seconds.into());
    let (save, saved) = watch::channel(Vec::new());
    let bar = print::bar(0).with_prefix("reading").with_message(name.to_string());
    let last_save = Mutex::new(Instant::now());
    let progress = move |Progress { done, of, stored }: Progress| {
        bar.set_length(of);
        bar.set_position(done);
        if let Some(mut last) = last_save.lock().ok().filter(|last| last.elapsed() >= interval) {
            *last = Instant::now();
            save.send_replace(stored());
        }
    };
    let store = &session.store;
    // It owns `progress`, so that the draft stops following when it ends.
    let decoding = async move { listed.decode(store, &scratch, &progress).await };
    Ok(tokio::join!(decoding, draft.follow(saved)).0?)
}

async fn on_workers(session: &mut Session, name: &Name, batches: Vec<Batch>) -> Result<Vec<Packed>> {
    let stored = futures::stream::iter(&batches).map(async |batch| {
        let (files, bytes) = (batch.orders.len() as u64, batch.orders.iter().map(|order| order.bytes).sum());
        session.store.put(batch).await.map(|digest| v1::Batch { digest: digest.to_string(), files, bytes })
    });
    let prepare =
        v1::Preparation { dataset: name.to_string(), batches: stored.buffered(16).try_collect().await? };
    let id = submit(session, v1::JobRequest { prepare: Some(prepare), ..Default::default() }).await?;
    let packed = digests(&follow(session, &id).await?.packed)?;
    Ok(session.store.get_each(&packed).try_collect().await?)
}
