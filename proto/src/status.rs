//! How a call fails: the statuses that are given, and what a caller can tell from one.

use tonic::{Code, Status};

/// Whether a call may work if it is made again. A broken connection shows as any of these codes, depending
/// on when it broke, so a coordinator gives none of them for a refusal.
pub fn is_transient(status: &Status) -> bool {
    use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
    matches!(status.code(), Unavailable | Unknown | Cancelled | Internal | DeadlineExceeded)
}

/// The metadata that marks a [`dismissal`].
const DISMISSED: &str = "tutti-dismissed";

/// The answer to every call once a batch run has ended.
pub fn dismissal() -> Status {
    let mut status = Status::failed_precondition("the coordinator's batch run has ended");
    status.metadata_mut().insert(DISMISSED, 1.into());
    status
}

/// Whether it is a [`dismissal`].
pub fn is_dismissal(status: &Status) -> bool {
    status.metadata().contains_key(DISMISSED)
}

/// What went wrong, in the words of its root cause.
pub fn explain(status: &Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |error| error.source());
    causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

/// The end of a stream that only a coordinator's going would end.
pub fn stopped() -> Status {
    Status::unavailable("it stopped")
}

/// The refusal of a change that rests on an old version of a dataset.
pub fn changed_meanwhile(dataset: &str) -> Status {
    Status::aborted(format!("another command changed the dataset {dataset} meanwhile"))
}

/// The refusal of a name that no `kind` of thing has, with some of the names that there are.
pub fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Status {
    let known: Vec<_> = known.take(20).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Status::not_found(format!("there is no {kind} named {name:?}; the store has {known}"))
}

/// A failure of the store, as a caller is told of it.
pub fn store_status(error: tutti_store::Error) -> Status {
    match error {
        tutti_store::Error::Unavailable(_) => Status::unavailable(error.to_string()),
        _ => Status::data_loss(error.to_string()),
    }
}

/// The refusal of what only an ensemble of networks can do.
pub fn is_a_forest(name: &str) -> Status {
    Status::failed_precondition(format!(
        "{name} is a forest, and this needs networks\n  \
         a forest can learn, predict, queue, label and audit, and estimate by its audit"
    ))
}

/// The refusal of a name that the other `kind` of ensemble has.
pub fn name_is_taken(name: &str, kind: &str) -> Status {
    Status::invalid_argument(format!(
        "the name {name} belongs to {kind}; choose another, or free it with `tutti ensemble remove`"
    ))
}
