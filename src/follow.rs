//! Following a job to its end, with a progress bar and the time left.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use tonic::Status;
use tracing::{Instrument, info, info_span, warn};
use tutti_core::traces;
use tutti_proto::{explain, is_transient, stopped, v1};

use crate::error::{Error, Result};
use crate::print::{self, rough_time};
use crate::session::Session;

/// Without a terminal, progress is logged this often.
const LOG_EVERY: Duration = Duration::from_secs(60);
/// A wait shorter than this is not worth a word.
const NOTABLE_WAIT: Duration = Duration::from_secs(3);
/// Past this many seconds, the user is told what would shorten the job.
const MANY_HOURS: f64 = 3.0 * 3600.0;
const BAR_STEPS: f64 = 1000.0;

/// Waits for a job, whatever becomes of its coordinator meanwhile, and gives what it found.
pub async fn follow(session: &mut Session, id: &str) -> Result<v1::JobResult> {
    await_result(session, id).instrument(traces::in_job(info_span!("job", job = %id), id)).await
}

async fn await_result(session: &mut Session, id: &str) -> Result<v1::JobResult> {
    let job = v1::JobRef { id: id.into() };
    let mut display =
        Display::new(session.devices()?.iter().map(|device| device.engine.to_string()).collect());
    let ended = loop {
        match watch(session, &job, &mut display).await? {
            Ok(ended) => break ended,
            Err(status) if is_transient(&status) => {
                display.waiting(Some(&format!("for the coordinator ({})", explain(&status))));
                session.recover(&status).await?;
            }
            Err(status) => return Err(status.into()),
        }
    };
    drop(display);
    match ended.state() {
        v1::JobState::Finished => session.call(async |mut client| client.get_result(job.clone()).await).await,
        v1::JobState::Failed => {
            Err(Error::failure(format!("{}\n  `tutti status {id}` shows each attempt", ended.error())))
        }
        _ => Err(Error::failure(format!("job {id} was cancelled; `tutti job resume {id}` goes on with it"))),
    }
}

/// The job as it ended, or why the coordinator stopped telling.
async fn watch(
    session: &mut Session,
    job: &v1::JobRef,
    display: &mut Display,
) -> Result<Result<v1::Job, Status>> {
    let mut updates = match session.client().watch(job.clone()).await {
        Ok(updates) => updates.into_inner(),
        Err(status) => return Ok(Err(status)),
    };
    loop {
        let update = tokio::select! {
            update = updates.message() => update,
            error = session.worker_failed() => return Err(error),
        };
        match update {
            Ok(Some(v1::Job { progress: Some(progress), .. })) => {
                session.start_worker()?;
                display.show(&progress);
            }
            Ok(Some(ended)) => return Ok(Ok(ended)),
            Ok(None) => return Ok(Err(stopped())),
            Err(status) => return Ok(Err(status)),
        }
    }
}

struct Display {
    /// This machine's, if they do the work.
    devices: Vec<String>,
    bar: ProgressBar,
    announced: bool,
    logged: Instant,
    /// Since when nothing has run, and whether the user has been told why.
    stalled: Option<(Instant, bool)>,
}

impl Display {
    fn new(devices: Vec<String>) -> Self {
        Self {
            devices,
            bar: print::bar(BAR_STEPS as u64),
            announced: false,
            logged: Instant::now(),
            stalled: None,
        }
    }

    fn show(&mut self, progress: &v1::Progress) {
        let v1::Progress { stage, share, tasks_done, tasks, seconds_left, workers, .. } = progress;
        let left = seconds_left
            .map_or_else(|| "timing it".into(), |seconds| format!("{} left", rough_time(seconds)));
        self.bar.set_prefix(stage.clone());
        self.bar.set_position((share * BAR_STEPS) as u64);
        self.bar.set_message(format!("{tasks_done}/{tasks} done, {left}"));
        self.waiting(progress.waiting.as_deref());

        if let Some(seconds) = seconds_left.filter(|_| !self.announced) {
            self.announced = true;
            let workers = match self.devices.is_empty() {
                true => print::count(*workers as usize, "worker"),
                false => self.devices.join(", "),
            };
            info!("this will take about {} on {workers}", rough_time(seconds));
            if seconds > MANY_HOURS && stage == "retraining" {
                warn!(
                    "time grows with the number of trials, which --rtq-trials sets, or for a study --trials"
                );
            }
            if seconds > MANY_HOURS && stage == "training" {
                warn!(
                    "time grows with --members and --epochs, whose defaults are the paper's 21 and 200; \
                     --members 5 --epochs 12 --batch 32 gives a first look in a seventieth of that time. \
                     GPUs shorten it, and so do more machines: see `tutti coordinator`"
                );
            }
        }
        if self.bar.is_hidden() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            info!("{stage}: {:.0}%, {left}", share * 100.0);
        }
    }

    fn waiting(&mut self, why: Option<&str>) {
        let Some(why) = why else { return self.stalled = None };
        let (since, told) = self.stalled.get_or_insert((Instant::now(), false));
        if since.elapsed() >= NOTABLE_WAIT {
            self.bar.set_message(format!("waiting: {why}"));
            if !std::mem::replace(told, true) {
                info!("waiting: {why}");
            }
        }
    }
}
