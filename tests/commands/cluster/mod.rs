//! A standing coordinator, its workers and their clients, as processes.
//!
//! `.ci/services` sets the variables that turn on the tests which need MinIO, mounts or Python.

mod batch;
mod buckets;
mod devices;
mod faults;
mod jobs;
mod python;
mod rig;
mod security;
mod sources;
