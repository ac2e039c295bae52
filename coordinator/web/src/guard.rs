//! Who is answered, what a browser may do with the answer, and how a refusal reads.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tonic::{Code, Status};
use tutti_proto::{Token, explain, is_transient};

/// A page runs only our own scripts, talks only to us, and cannot be framed. A report brings its style inline.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) async fn admit(State(token): State<Token>, request: Request, next: Next) -> Response {
    match request.headers().get(header::AUTHORIZATION).is_some_and(|given| token.admits(given.as_bytes())) {
        true => next.run(request).await,
        false => {
            let why =
                "This page needs its token. Open the whole link that `tutti label` or `tutti pages` printed.";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response()
        }
    }
}

pub(crate) async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ];
    (headers, response)
}

/// The coordinator's refusal, as plain text. A page tries again only after 503.
pub(crate) struct Refusal(Status);

impl<E: Into<Status>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            _ if is_transient(&self.0) => StatusCode::SERVICE_UNAVAILABLE,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Aborted | Code::FailedPrecondition => StatusCode::CONFLICT,
            _ => StatusCode::BAD_GATEWAY,
        };
        (code, explain(&self.0)).into_response()
    }
}
