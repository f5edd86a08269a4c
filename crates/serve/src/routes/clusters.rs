//! Looking at clusters, retrying them and taking them down.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderName, StatusCode, header};
use futures_util::future::join_all;
use inspan_engine::{Consent, Definition};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Id, Named, Shared, TIMEOUT};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result, Trouble};
use crate::model::{self, ClusterList, Plan, recast};
use crate::view;
use crate::worker::Unattended;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Include those that were taken down.
    all: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Leave {
    /// Allow changes that end running work.
    force: Option<bool>,
    /// Allow changes that delete data.
    delete_data: Option<bool>,
    /// Forget nodes that should be cleaned but cannot be reached.
    skip_unreachable: Option<bool>,
}

impl From<Leave> for Consent {
    fn from(leave: Leave) -> Self {
        let [end_work, delete_data, skip_unreachable] =
            [leave.force, leave.delete_data, leave.skip_unreachable].map(Option::unwrap_or_default);
        Self { end_work, delete_data, skip_unreachable }
    }
}

pub type Accepted = (StatusCode, [(HeaderName, String); 1], Json<model::Cluster>);

pub async fn accepted(cluster: &Arc<Cluster>) -> Result<Accepted> {
    let location = [(header::LOCATION, format!("/clusters/{}", cluster.name))];
    Ok((StatusCode::ACCEPTED, location, Json(view::of(cluster, Duration::ZERO).await?)))
}

pub async fn views(app: &App, wait: Duration) -> Result<Vec<(Arc<Cluster>, model::Cluster)>> {
    let views = app.clusters.all()?.into_iter().map(|cluster| async move {
        let view = view::of(&cluster, wait).await.unwrap_or_else(|failure| view::unreadable(&cluster, failure));
        (cluster, view)
    });
    Ok(join_all(views).await)
}

/// List the clusters
///
/// It waits for none of them: one that has not answered yet is shown as last seen.
#[utoipa::path(get, path = "/clusters", params(Listing), responses((status = 200, description = "By name", body = ClusterList)))]
pub async fn list_clusters(State(app): Shared, Query(listing): Query<Listing>) -> Result<Json<ClusterList>> {
    let views = views(&app, Duration::ZERO).await?.into_iter().map(|(_, view)| view);
    let clusters = views.filter(|view| listing.all == Some(true) || view.state != model::State::Terminated).collect();
    Ok(Json(ClusterList { clusters }))
}

/// Show a cluster's live state
#[utoipa::path(get, path = "/clusters/{id}", params(Id), responses(
    (status = 200, description = "The cluster", body = model::Cluster),
    (status = 404, description = "No such cluster", body = Trouble),
))]
pub async fn get_cluster(Named(cluster): Named) -> Result<Json<model::Cluster>> {
    let view = view::of(&cluster, TIMEOUT).await?;
    if view.seen.is_some() && view.state != model::State::Failed && view.nodes.iter().any(|node| node.gpus > 0) {
        cluster.watch_usage();
    }
    Ok(Json(view))
}

/// Take a cluster down
///
/// It undoes what inspan did, and nothing else. Send it again if it failed or was interrupted.
#[utoipa::path(delete, path = "/clusters/{id}", params(Id, Leave), responses(
    (status = 202, description = "It is being taken down, or was already", body = model::Cluster),
    (status = 409, description = "Other work is running", body = Trouble),
))]
pub async fn terminate_cluster(Named(cluster): Named, Query(leave): Query<Leave>) -> Result<Accepted> {
    cluster.require_idle().await?;
    if let Some(definition) = cluster.standing_file()? {
        cluster.start_down(definition, leave.into())?;
    }
    accepted(&cluster).await
}

/// Run `up` again, to resume or repair
#[utoipa::path(post, path = "/clusters/{id}/retry", params(Id, Leave), responses(
    (status = 202, description = "It has begun", body = model::Cluster),
    (status = 409, description = "Other work is running, or the cluster was taken down", body = Trouble),
))]
pub async fn retry_cluster(Named(cluster): Named, Query(leave): Query<Leave>) -> Result<Accepted> {
    cluster.require_idle().await?;
    cluster.start_up(standing_file(&cluster)?, leave.into())?;
    accepted(&cluster).await
}

/// Show what a retry would change
#[utoipa::path(get, path = "/clusters/{id}/plan", params(Id), responses(
    (status = 200, description = "The changes", body = Plan),
    (status = 409, description = "The cluster was taken down", body = Trouble),
))]
pub async fn plan_cluster(Named(cluster): Named) -> Result<Json<Plan>> {
    let definition = standing_file(&cluster)?;
    cluster.workers.run(async move || plan(&definition).await).await
}

pub async fn plan(definition: &Definition) -> Result<Json<Plan>> {
    Ok(Json(recast(&definition.backend().plan(Consent::default(), &Unattended(drop)).await?)?))
}

fn standing_file(cluster: &Cluster) -> Result<Definition> {
    let gone =
        || Failure::conflict(format!("the cluster `{}` was taken down", cluster.name), "post its file to /clusters");
    cluster.standing_file()?.ok_or_else(gone)
}
