//! `tutti status`.

use serde_json::{Value, json};
use tutti_proto::v1;
use tutti_proto::words::progress;

use crate::error::Result;
use crate::print::{self, count, table};
use crate::session::Session;

/// A table shows only the latest jobs that finished.
const FINISHED_SHOWN: usize = 10;

pub async fn status(session: &mut Session, job: Option<String>) -> Result<()> {
    let job = v1::JobRef { id: job.unwrap_or_default() };
    let status = session.call(async |mut client| client.get_status(job.clone()).await).await?;
    print::result(&session.settings, &as_json(&status), &as_text(&status))
}

fn as_text(status: &v1::Status) -> String {
    let finished = |job: &&v1::Job| job.state() == v1::JobState::Finished;
    let older = status.jobs.iter().filter(finished).count().saturating_sub(FINISHED_SHOWN);
    let shown = status
        .jobs
        .iter()
        .filter(finished)
        .skip(older)
        .chain(status.jobs.iter().filter(|job| !finished(job)));
    let jobs = shown.map(|job| [job.id.clone(), job.state().word(), job.title.clone(), progress(job)]);
    let mut text =
        if status.jobs.is_empty() { "no jobs\n".into() } else { table(["job", "state", "what", ""], jobs) };
    if older > 0 {
        text += &format!("and {} that finished before; --json lists all\n", count(older, "job"));
    }

    let workers = status.workers.iter().map(|worker| {
        let rate = worker.clips_per_second.map_or_else(|| "-".into(), |rate| format!("{rate:.0}"));
        [worker.id.clone(), worker.device.clone(), rate, worker.state.clone()]
    });
    text += "\n";
    text += &if status.workers.is_empty() {
        "no workers\n".into()
    } else {
        table(["worker", "device", "clips/s", "state"], workers)
    };

    if !status.tasks.is_empty() {
        let row = |task: &v1::TaskStatus| {
            [
                task.key.clone(),
                task.title.clone(),
                format!("{}/{}", task.steps_done, task.steps),
                task.state.clone(),
            ]
        };
        text += &format!("\n{}", table(["task", "what", "steps", "state"], status.tasks.iter().map(row)));
    }
    for v1::FailedAttempt { title, attempt, worker, error, log } in &status.failures {
        text += &format!("\nattempt {attempt} to {title} failed on {worker}: {error}\n");
        text.extend(log.iter().map(|line| format!("  | {line}\n")));
    }
    text
}

fn as_json(status: &v1::Status) -> Value {
    /// An object with these fields of a message.
    macro_rules! fields {
        ($message:expr => $($field:ident),*) => { json!({ $(stringify!($field): $message.$field),* }) };
    }
    let job = |job: &v1::Job| {
        let mut json = fields!(job => id, title, priority, submitted, error);
        json["state"] = job.state().word().into();
        let progress = job.progress.as_ref();
        json["progress"] =
            progress.map(|it| fields!(it => stage, share, tasks_done, tasks, seconds_left, waiting)).into();
        json
    };
    json!({
        "jobs": Value::from_iter(status.jobs.iter().map(job)),
        "workers": Value::from_iter(status.workers.iter().map(|it| fields!(it => id, device, state, clips_per_second))),
        "tasks": Value::from_iter(status.tasks.iter().map(|it| fields!(it => key, title, steps_done, steps, state))),
        "failures": Value::from_iter(status.failures.iter().map(|it| fields!(it => title, attempt, worker, error, log))),
    })
}
