//! The lease loop, and each kind of task.
