//! A standing coordinator, its workers and their clients, each a process of its own.
//!
//! `.ci/services` sets the variables that turn on the tests which need MinIO, mounts or Python.

mod buckets;
mod faults;
mod jobs;
mod python;
mod rig;
mod security;
