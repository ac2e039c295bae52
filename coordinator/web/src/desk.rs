//! The labelling page's calls: those of the `Labelling` service, in JSON.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use tutti_proto::v1;

use crate::Current;
use crate::guard::Refusal;

pub(crate) async fn describe(
    State(current): State<Current>,
    Path(id): Path<String>,
) -> Result<Json<v1::Desk>, Refusal> {
    Ok(Json(current.get().connection.labelling().get_desk(v1::DeskRef { id }).await?.into_inner()))
}

pub(crate) async fn take(
    State(current): State<Current>,
    Json(hand): Json<v1::Hand>,
) -> Result<Json<v1::Deal>, Refusal> {
    Ok(Json(current.get().connection.labelling().take(hand).await?.into_inner()))
}

pub(crate) async fn give(
    State(current): State<Current>,
    Json(given): Json<v1::Given>,
) -> Result<(), Refusal> {
    Ok(current.get().connection.labelling().give(given).await.map(drop)?)
}

/// The rate, the clip's first sample and its length, in 32 bits each, then the samples. All are little-endian.
pub(crate) async fn listen(
    State(current): State<Current>,
    Path((desk, clip)): Path<(String, String)>,
) -> Result<impl IntoResponse, Refusal> {
    let v1::Excerpt { samples, rate, first, length } =
        current.get().connection.labelling().listen(v1::ClipRef { desk, clip }).await?.into_inner();
    Ok([[rate, first, length].map(u32::to_le_bytes).as_flattened(), &samples].concat())
}
