//! The web pages, built on the coordinator's API. docs/labelling.md describes them.
//!
//! Anyone may fetch the files in `assets/`, which hold no data. Their scripts get everything else from `/api`, with
//! the token in a header. There is no cookie, so a request that another site causes carries no authority.

mod desk;
mod guard;
mod report;
mod views;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{MethodRouter, get, post};
use tokio::sync::watch;
use tutti_proto::{Connection, Token};
use tutti_store::Store;

pub use report::report;

/// The coordinator that the pages show, and its objects.
#[derive(Clone)]
pub struct Upstream {
    /// The way to it.
    pub connection: Connection,
    /// Its store.
    pub store: Store,
}

/// Whichever coordinator has the store now.
#[derive(Clone)]
struct Current(watch::Receiver<Upstream>);

impl Current {
    fn get(&self) -> Upstream {
        self.0.borrow().clone()
    }
}

/// The path of a desk's labelling page.
pub fn desk_path(id: &str) -> String {
    format!("/label/{id}")
}

/// The link that lets a browser into the page at `path`. A fragment is never sent, so no log can have it.
pub fn link(origin: &str, path: &str, token: &Token) -> String {
    format!("{origin}{path}#token={}", token.reveal())
}

/// Every page, for those who have `token`.
pub fn routes(upstream: watch::Receiver<Upstream>, token: Token) -> Router {
    let api = Router::new()
        .route("/view/", get(views::overview))
        .route("/view/jobs/{job}", get(views::job))
        .route("/view/reports/{job}", get(views::report))
        .route("/desks/{desk}", get(desk::describe))
        .route("/desks/{desk}/clips/{clip}", get(desk::listen))
        .route("/take", post(desk::take))
        .route("/give", post(desk::give))
        .route_layer(from_fn_with_state(token, guard::admit))
        .with_state(Current(upstream));
    let (view, script) =
        (asset("html", include_str!("../assets/view.html")), |text| asset("javascript", text));
    Router::new()
        .nest("/api", api)
        .route("/", view.clone())
        .route("/jobs/{job}", view.clone())
        .route("/reports/{job}", view)
        .route(&desk_path("{desk}"), asset("html", include_str!("../assets/label.html")))
        .route("/assets/report.css", asset("css", tutti_report::STYLE))
        .route("/assets/pages.css", asset("css", include_str!("../assets/pages.css")))
        .route("/assets/api.js", script(include_str!("../assets/api.js")))
        .route("/assets/label.js", script(include_str!("../assets/label.js")))
        .route("/assets/seat.js", script(include_str!("../assets/seat.js")))
        .route("/assets/sound.js", script(include_str!("../assets/sound.js")))
        .route("/assets/spectrogram.js", script(include_str!("../assets/spectrogram.js")))
        .route("/assets/view.js", script(include_str!("../assets/view.js")))
        .route_layer(map_response(guard::confine))
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter {
    get(async move || ([(CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], text))
}
