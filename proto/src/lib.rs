//! The tutti.v1 gRPC API.
