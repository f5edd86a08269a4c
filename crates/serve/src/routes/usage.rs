//! GPU-hours by user, and their history.

use axum::Json;
use axum::extract::Query;
use inspan_core::duration;
use inspan_engine::{Error, monitoring};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Id, Named, TIMEOUT};
use crate::failure::{Failure, Result, Trouble};
use crate::model::Hours;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Window {
    /// How far back to look, from a second to a year. Default: `7d`.
    #[param(example = "12h")]
    since: Option<String>,
}

/// Show GPU-hours by user, and their history
///
/// The server asks the cluster's Prometheus once a minute for each `since` that is being asked for.
#[utoipa::path(get, path = "/clusters/{id}/usage", params(Id, Window), responses(
    (status = 200, description = "As `usage --json` prints them", body = Hours),
    (status = 409, description = "The cluster is not up", body = Trouble),
    (status = 422, description = "The cluster has no monitoring, or `since` is no length of time", body = Trouble),
))]
pub async fn get_usage(Named(cluster): Named, Query(window): Query<Window>) -> Result<Json<Hours>> {
    let length = duration::parse(window.since.as_deref().unwrap_or("7d"));
    let length = length.map_err(|fix| Error::usage("`since` is no length of time", fix))?;
    monitoring::require(&cluster.require_live()?.definition.cluster)?;
    let latest = cluster.watch_hours(length)?.latest(TIMEOUT).await;
    let Some((usage, seen)) = latest.value else { return Err(latest.failure.unwrap_or_else(Failure::unanswered)) };
    Ok(Json(Hours { usage: (*usage).clone(), seen, error: latest.failure.map(|failure| failure.trouble) }))
}
