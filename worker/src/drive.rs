//! Starting and ending the lanes of one device.

use std::sync::Arc;
use std::time::Duration;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at};
use tonic::Status;
use tracing::info;

use crate::crowding::{Change, Crowding};
use crate::lane::{Lane, drained};
use crate::tasks::SharedClips;
use crate::{Device, Worker};

/// Long enough for a gauge's rate to forget the number of lanes before.
const TRIAL: Duration = Duration::from_secs(30);

/// Works on one device until `drain` turns true.
pub(crate) async fn drive(
    worker: &Arc<Worker>,
    device: &Device,
    clips: &Arc<SharedClips>,
    mut drain: watch::Receiver<bool>,
) -> Result<(), Status> {
    let (mut running, failures) = (JoinSet::new(), Arc::new(Notify::new()));
    // A lane drains when its sender is dropped.
    let start = |running: &mut JoinSet<_>, number| {
        let lane =
            Arc::new(Lane::new(worker.clone(), device.clone(), clips.clone(), failures.clone(), number));
        let ((keep, dropped), own) = (watch::channel(false), lane.clone());
        running.spawn(async move { own.run(dropped).await });
        (lane, keep)
    };
    let mut lanes = vec![start(&mut running, 1)];
    let (mut crowding, mut change) = (Crowding::default(), Change::Stay);
    let mut trials = interval_at(Instant::now() + TRIAL, TRIAL);
    // While a GPU's only lane infers, a second one has the next shard ready by the time that the GPU is.
    let (mut inferring, mut second, mut may_have_second) =
        (lanes[0].0.inferring(), None, device.engine.is_gpu());
    loop {
        match change {
            Change::AddLane => lanes.push(start(&mut running, lanes.len() + 1)),
            Change::RemoveLane => {
                lanes.pop();
                info!(device = device.name, "settled on training {} at once", lanes.len());
            }
            Change::Stay => {}
        }
        second = match *inferring.borrow_and_update() && lanes.len() == 1 && may_have_second {
            true => second.or_else(|| Some(start(&mut running, 2))),
            false => None,
        };
        change = tokio::select! {
            () = drained(&mut drain) => break,
            Some(ended) = running.join_next() => {
                ended.map_err(|crash| Status::aborted(crash.to_string()))??;
                Change::Stay
            }
            Ok(()) = inferring.changed() => Change::Stay,
            () = failures.notified() => {
                may_have_second &= second.is_none();
                if lanes.len() > 1 { crowding.on_failure() } else { Change::Stay }
            }
            _ = trials.tick() => match lanes.iter().map(|(lane, _)| lane.training_rate()).sum::<Option<f64>>() {
                Some(rate) => crowding.on_measured(rate, lanes.len() < device.most_lanes && has_room(lanes.len())),
                None => Change::Stay,
            },
        };
    }
    drop((lanes, second));
    running.join_all().await.into_iter().collect()
}

/// Whether the host has twice the memory that a lane has taken so far.
fn has_room(lanes: usize) -> bool {
    let Ok(me) = sysinfo::get_current_pid() else { return false };
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[me]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let free =
        system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.free_memory));
    system.process(me).is_some_and(|process| free > 2 * process.memory() / lanes as u64)
}
