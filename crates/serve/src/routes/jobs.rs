//! The queue, jobs and their logs.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use inspan_core::jobs::Filter;
use inspan_core::{Choice, JobState, duration};
use inspan_engine::{Error, now};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Id, Named, TIMEOUT};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result, Trouble};
use crate::model::{Job, Jobs, Log, recast};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct JobId {
    /// The job's id. Of an array: `3` for all of it, `3_4` for a member, or a waiting range such as `3_[5-9]`.
    job: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Position {
    /// The `offset` of the last answer. Default: 0.
    offset: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    /// Only this login's.
    user: Option<String>,
    /// Only those in these states, with commas between them.
    #[param(example = "pending,running")]
    state: Option<String>,
    /// Only those whose name contains this.
    name: Option<String>,
    /// Leave out those that ended longer ago than this.
    #[param(example = "12h")]
    since: Option<String>,
    /// Only so many of the newest that match.
    last: Option<usize>,
}

impl Selection {
    fn filter(self) -> Result<Filter> {
        let Self { user, state, name, since, last } = self;
        let unknown = || Error::usage("`state` names no job's state", format!("use {}", JobState::words().join(", ")));
        let words = state.iter().flat_map(|states| states.split(','));
        let states = words.map(JobState::from_word).collect::<Option<_>>().ok_or_else(unknown)?;
        let length = since.as_deref().map(duration::parse).transpose();
        let length = length.map_err(|fix| Error::usage("`since` is no length of time", fix))?;
        Ok(Filter { user, states, name, since: length.map(|length| now() - length.as_secs() as i64), last })
    }
}

/// List the jobs that wait or run
#[utoipa::path(get, path = "/clusters/{id}/queue", params(Id, Selection), responses(
    (status = 200, description = "The live queue", body = Jobs),
    (status = 409, description = "The cluster is not up", body = Trouble),
    (status = 422, description = "`state` or `since` cannot be read", body = Trouble),
))]
pub async fn get_queue(Named(cluster): Named, Query(selection): Query<Selection>) -> Result<Json<Jobs>> {
    listed(&cluster, &selection.filter()?, |job| !job.state.is_over()).await.map(Json)
}

/// List all jobs, the finished ones too
#[utoipa::path(get, path = "/clusters/{id}/jobs", params(Id, Selection), responses(
    (status = 200, description = "The jobs", body = Jobs),
    (status = 409, description = "The cluster is not up", body = Trouble),
    (status = 422, description = "`state` or `since` cannot be read", body = Trouble),
))]
pub async fn list_jobs(Named(cluster): Named, Query(selection): Query<Selection>) -> Result<Json<Jobs>> {
    listed(&cluster, &selection.filter()?, |_| true).await.map(Json)
}

async fn listed(cluster: &Arc<Cluster>, filter: &Filter, is_wanted: impl Fn(&Job) -> bool) -> Result<Jobs> {
    cluster.require_live()?;
    let latest = cluster.watch_jobs().latest(TIMEOUT).await;
    let Some((jobs, seen)) = latest.value else { return Err(latest.failure.unwrap_or_else(Failure::unanswered)) };
    let jobs = filter.apply(jobs.iter().filter(|job| is_wanted(job)).cloned().collect());
    Ok(Jobs { jobs, seen, error: latest.failure.map(|failure| failure.trouble) })
}

/// Show one job
#[utoipa::path(get, path = "/clusters/{id}/jobs/{job}", params(Id, JobId), responses(
    (status = 200, description = "The job", body = Job),
    (status = 404, description = "No such job", body = Trouble),
))]
pub async fn get_job(Named(cluster): Named, Path(JobId { job }): Path<JobId>) -> Result<Json<Job>> {
    match listed(&cluster, &Filter::default(), |found| found.id == job).await?.jobs.pop() {
        Some(job) => Ok(Json(job)),
        // The job may be newer than the list.
        None => Ok(Json(log(&cluster, &job, u64::MAX).await?.job)),
    }
}

/// Read a job's log, with the diagnosis of a failed one
///
/// The server keeps the last MiB. To follow, ask again with the `offset` of the answer until it is `complete`.
#[utoipa::path(get, path = "/clusters/{id}/jobs/{job}/logs", params(Id, JobId, Position), responses(
    (status = 200, description = "The log", body = Log),
    (status = 404, description = "No such job", body = Trouble),
))]
pub async fn get_log(
    Named(cluster): Named,
    Path(JobId { job }): Path<JobId>,
    Query(position): Query<Position>,
) -> Result<Json<Log>> {
    log(&cluster, &job, position.offset.unwrap_or_default()).await.map(Json)
}

async fn log(cluster: &Arc<Cluster>, job: &str, offset: u64) -> Result<Log> {
    cluster.require_live()?;
    let latest = cluster.watch_log(job)?.latest(TIMEOUT).await;
    let Some((tail, _)) = latest.value else {
        let failure = latest.failure.unwrap_or_else(Failure::unanswered);
        if failure.status == StatusCode::NOT_FOUND {
            cluster.watchers.forget_log(job);
        }
        return Err(failure);
    };
    let (start, text, offset) = tail.since(offset);
    let (findings, error) = (recast(&tail.findings)?, latest.failure.map(|failure| failure.trouble));
    Ok(Log { job: tail.job.clone(), text, start, offset, complete: tail.is_complete, findings, error })
}

/// Ask a job to end
#[utoipa::path(post, path = "/clusters/{id}/jobs/{job}/cancel", params(Id, JobId), responses(
    (status = 202, description = "The scheduler has been told; the job as it is now", body = Job),
    (status = 404, description = "No such job", body = Trouble),
))]
pub async fn cancel_job(Named(cluster): Named, Path(JobId { job }): Path<JobId>) -> Result<(StatusCode, Json<Job>)> {
    let live = cluster.require_live()?;
    let cancel = async move || {
        let scheduler = live.definition.backend().scheduler().await?;
        let found = scheduler.find(&job).await?;
        if found.state.is_over() {
            return Ok(found);
        }
        scheduler.cancel(&job).await?;
        Ok(scheduler.find(&job).await.unwrap_or(found))
    };
    let job = cluster.workers.run(cancel).await?;
    cluster.watchers.jobs.hurry();
    Ok((StatusCode::ACCEPTED, Json(job)))
}
