//! Plans, the scheduler, the journal and the gRPC service.
