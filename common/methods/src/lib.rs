//! Votes, estimators and queues.
