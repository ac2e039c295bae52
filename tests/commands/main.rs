//! The `tutti` binary, run as a user runs it.
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod alone;
#[cfg(unix)]
mod cluster;
mod estimating;
mod labelling;
mod learning;
mod machine;
mod operating;
mod predictions;
mod retraining;
mod sources;
mod stores;
mod studies;
mod support;
