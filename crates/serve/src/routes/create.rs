//! The routes that take a cluster file.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use inspan_core::record::FORMAT;
use inspan_core::{Code, Problem, digest};
use inspan_engine::{Consent, Definition};
use serde::{Deserialize, Serialize};

use super::clusters::{Accepted, accepted, plan};
use super::{App, Shared};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result, Trouble};
use crate::model::{self, Plan};

const REQUEST: &str = "request.json";

/// Digests of the request that made a cluster. A stored format.
#[derive(Serialize, Deserialize)]
struct Request {
    format: u32,
    key: Option<String>,
    body: String,
}

/// Create a cluster
///
/// The body is a cluster file. The work goes on without the client; follow the cluster's `operation` or its events.
#[utoipa::path(post, path = "/clusters", request_body = String,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "Sending the same key and body again starts nothing")),
    responses(
        (status = 202, description = "It has begun, now or on an earlier request with this key", body = model::Cluster),
        (status = 409, description = "The name is taken, or the key was used for another body", body = Trouble),
        (status = 413, description = "The body is larger than 1 MiB", body = Trouble),
        (status = 422, description = "The file has a mistake", body = Trouble),
    ),
)]
pub async fn create_cluster(State(app): Shared, headers: HeaderMap, body: Bytes) -> Result<Accepted> {
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty()).map(|key| digest::of(key.as_bytes()));
    let request = Request { format: FORMAT, key, body: digest::of(&body) };
    let definition = admit(&app, body).await?;
    let _one_at_a_time = app.creating.lock().await;
    if let Some(cluster) = made_earlier(&app, &request)? {
        return accepted(&cluster).await;
    }
    let cluster = app.clusters.named(&definition.cluster.name)?;
    if cluster.live()?.is_some() {
        let fix = "choose another name, retry that cluster, or take it down first";
        return Err(Failure::conflict(format!("a cluster called `{}` exists", cluster.name), fix));
    }
    cluster.require_idle().await?;
    cluster.store.forget_checks();
    cluster.start_up(definition, Consent::default())?;
    cluster.store.write(REQUEST, &request)?;
    accepted(&cluster).await
}

/// Show what a cluster file would change
#[utoipa::path(post, path = "/plan", request_body = String, responses(
    (status = 200, description = "The changes", body = Plan),
    (status = 422, description = "The file has a mistake", body = Trouble),
))]
pub async fn plan_file(State(app): Shared, body: Bytes) -> Result<Json<Plan>> {
    let definition = admit(&app, body).await?;
    app.workers.run(async move || plan(&definition).await).await
}

/// A MiB of YAML takes long enough to be felt by other requests.
async fn admit(app: &Arc<App>, body: Bytes) -> Result<Definition> {
    let app = Arc::clone(app);
    let admitted = tokio::task::spawn_blocking(move || app.allowed.admit(&body)).await;
    admitted.map_err(|_| {
        Problem::new(Code::LocalFailure, "reading the file stopped unexpectedly", "see the server's output")
    })?
}

fn made_earlier(app: &App, request: &Request) -> Result<Option<Arc<Cluster>>> {
    let with_this_key = |cluster: Arc<Cluster>| {
        let earlier: Request = cluster.store.read(REQUEST).ok()??;
        (earlier.key.is_some() && earlier.key == request.key).then_some((cluster, earlier))
    };
    match app.clusters.all()?.into_iter().find_map(with_this_key) {
        Some((cluster, earlier)) if earlier.body != request.body => {
            let cause = format!("this Idempotency-Key made `{}`, from another body", cluster.name);
            Err(Failure::conflict(cause, "use a new key for each new cluster"))
        }
        found => Ok(found.map(|(cluster, _)| cluster)),
    }
}
