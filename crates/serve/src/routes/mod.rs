//! The routes, each declared together with its part of the OpenAPI document.

mod checks;
mod clusters;
mod create;
mod document;
mod events;
mod jobs;
mod kubeconfig;
mod metrics;
mod session;
mod suggestions;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, Path};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::cluster::{self, Cluster, Clusters};
use crate::failure::{Failure, Result};
use crate::guard::{self, Guard};
use crate::page;
use crate::policy::Allowed;
use crate::worker::RequestWorkers;

/// How long a request waits for the first answer of a cluster that nobody was watching.
const TIMEOUT: Duration = Duration::from_secs(8);

struct App {
    guard: Arc<Guard>,
    allowed: Allowed,
    clusters: Clusters,
    /// For files that belong to no cluster yet.
    workers: RequestWorkers,
    /// Held from looking for an idempotency key until it is stored.
    creating: tokio::sync::Mutex<()>,
}

type Shared = axum::extract::State<Arc<App>>;

pub fn router(guard: Guard, allowed: Allowed) -> Router {
    let guard = Arc::new(guard);
    let (clusters, workers, creating) = Default::default();
    let app = Arc::new(App { guard: Arc::clone(&guard), allowed, clusters, workers, creating });
    let (api, described) = OpenApiRouter::new()
        .routes(routes!(clusters::list_clusters, create::create_cluster))
        .routes(routes!(clusters::get_cluster, clusters::terminate_cluster))
        .routes(routes!(clusters::retry_cluster))
        .routes(routes!(clusters::plan_cluster))
        .routes(routes!(create::plan_file))
        .routes(routes!(events::stream_events))
        .routes(routes!(jobs::get_queue))
        .routes(routes!(jobs::list_jobs))
        .routes(routes!(jobs::get_job))
        .routes(routes!(jobs::get_log))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(checks::list_checks, checks::start_check))
        .routes(routes!(usage::get_usage))
        .routes(routes!(kubeconfig::get_kubeconfig))
        .routes(routes!(metrics::get_metrics))
        .routes(routes!(session::get_session, session::open_session, session::close_session))
        .split_for_parts();
    let document = axum::body::Bytes::from(document::complete(&described).to_string());
    api.route_layer(from_fn_with_state(Arc::clone(&app), suggestions::complete))
        .route_layer(from_fn_with_state(Arc::clone(&guard), guard::with_token))
        .with_state(app)
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .merge(page::router())
        .layer(from_fn_with_state(guard, guard::at_the_door))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Id {
    /// The cluster's name.
    #[param(example = "demo")]
    id: String,
}

/// The cluster that the path names.
struct Named(Arc<Cluster>);

impl FromRequestParts<Arc<App>> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Path(Id { id }) = Path::from_request_parts(parts, app).await.map_err(|_| cluster::unknown())?;
        app.clusters.find(&id).map(Self)
    }
}
