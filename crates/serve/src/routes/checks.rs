//! Health checks.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use inspan_engine::check::{self, Options, kept};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Id, Named};
use crate::failure::{Result, Trouble};
use crate::model::{Check, Checks, Kind, Operation};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Depth {
    /// Also load the links and run collectives, on the nodes that have no job.
    deep: Option<bool>,
}

/// Show the latest checks, from the API or the command line
#[utoipa::path(get, path = "/clusters/{id}/checks", params(Id), responses((status = 200, description = "The checks", body = Checks)))]
pub async fn list_checks(Named(cluster): Named) -> Result<Json<Checks>> {
    // In this order, so that an operation that has succeeded never comes without its report.
    let operation = cluster.checking.latest()?.map(|record| record.operation);
    let shown = |kept::Check { deep, time, report }| Check { deep, time, report };
    let lists = [kept::whole(&cluster.store)?, kept::partial(&cluster.store)?];
    let [checks, partial] = lists.map(|list| list.into_iter().map(shown).collect());
    Ok(Json(Checks { checks, partial, operation }))
}

/// Start a check
#[utoipa::path(post, path = "/clusters/{id}/checks", params(Id, Depth), responses(
    (status = 202, description = "It has begun", body = Operation),
    (status = 409, description = "The cluster is not up, or other work is running", body = Trouble),
))]
pub async fn start_check(Named(cluster): Named, Query(depth): Query<Depth>) -> Result<(StatusCode, Json<Operation>)> {
    let (live, deep) = (cluster.require_live()?, depth.deep.unwrap_or_default());
    cluster.require_idle().await?;
    let operation =
        cluster.checking.start(Kind::Check, live.definition.clone(), async move |definition, reporter| {
            Ok(check::check(definition, &Options { deep, ..Options::default() }, reporter).await.map(drop)?)
        })?;
    Ok((StatusCode::ACCEPTED, Json(operation)))
}
