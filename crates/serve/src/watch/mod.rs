//! What the server asks a cluster while somebody looks at it: its status, its jobs, its GPUs' use, its history and logs.

mod feed;
mod hours;
mod log;
mod usage;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use inspan_core::monitoring;
use inspan_core::spec::{self, Target};
use inspan_core::{Job, State, Status, quote};
use inspan_engine::Scheduler;

use self::feed::{Feed, Source};
use self::hours::Historian;
use self::log::{Follower, Tail};
use self::usage::Meter;
pub use self::usage::Usage;
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::locked;

const LOGS_AT_ONCE: usize = 16;
const HISTORIES_AT_ONCE: usize = 6;

/// The pauses between two questions to one cluster.
pub struct Pace {
    pub status: Duration,
    pub jobs: Duration,
}

impl Pace {
    pub fn of(cluster: &spec::Cluster) -> Self {
        match cluster.target {
            // Others share that scheduler.
            Target::Slurm(_) => Self { status: Duration::from_secs(30), jobs: Duration::from_secs(15) },
            // Each status runs gcloud.
            Target::Gke(_) => Self { status: Duration::from_secs(30), jobs: Duration::from_secs(2) },
            _ => Self {
                status: Duration::from_millis(5000 + 50 * cluster.target.node_count() as u64),
                jobs: Duration::from_secs(2),
            },
        }
    }
}

#[derive(Default)]
pub struct Watchers {
    status: Arc<Feed<Status>>,
    pub jobs: Arc<Feed<Vec<Job>>>,
    pub usage: Arc<Feed<Usage>>,
    logs: Mutex<HashMap<String, Arc<Feed<Tail>>>>,
    hours: Mutex<HashMap<Duration, Arc<Feed<monitoring::usage::Usage>>>>,
}

impl Watchers {
    pub fn reset(&self, status: Option<Status>) {
        self.status.reset(status);
        self.jobs.reset(None);
        self.usage.reset(None);
        locked(&self.logs).drain().for_each(|(_, feed)| feed.reset(None));
        locked(&self.hours).drain().for_each(|(_, feed)| feed.reset(None));
    }

    /// After an `up` or `down` from anywhere, which may have installed the scheduler or moved the jobs' folder.
    pub fn renew(&self) {
        self.status.hurry();
        self.jobs.reset(None);
    }

    pub fn forget_log(&self, job: &str) {
        locked(&self.logs).remove(job).iter().for_each(|feed| feed.reset(None));
    }
}

impl Cluster {
    pub fn watch_status(self: &Arc<Self>) -> Arc<Feed<Status>> {
        let cluster = Arc::clone(self);
        self.watchers.status.want(|| StatusSource(cluster))
    }

    pub fn watch_jobs(self: &Arc<Self>) -> Arc<Feed<Vec<Job>>> {
        let cluster = Arc::clone(self);
        self.watchers.jobs.want(|| Line::to(cluster))
    }

    pub fn watch_usage(self: &Arc<Self>) {
        let cluster = Arc::clone(self);
        self.watchers.usage.want(|| Meter(cluster));
    }

    pub fn watch_hours(self: &Arc<Self>, length: Duration) -> Result<Arc<Feed<monitoring::usage::Usage>>> {
        let mut feeds = locked(&self.watchers.hours);
        feeds.retain(|_, feed| feed.is_wanted());
        if feeds.len() >= HISTORIES_AT_ONCE && !feeds.contains_key(&length) {
            let cause = format!("this cluster's usage is being read for {HISTORIES_AT_ONCE} other lengths of time");
            return Err(Failure::new(
                StatusCode::TOO_MANY_REQUESTS,
                cause,
                "ask again in a minute, or use `inspan usage`",
            ));
        }
        let cluster = Arc::clone(self);
        Ok(feeds.entry(length).or_default().want(move || Historian { cluster, length }))
    }

    pub fn watch_log(self: &Arc<Self>, job: &str) -> Result<Arc<Feed<Tail>>> {
        let mut logs = locked(&self.watchers.logs);
        logs.retain(|_, feed| feed.is_wanted());
        if logs.len() >= LOGS_AT_ONCE && !logs.contains_key(job) {
            let cause = format!("{LOGS_AT_ONCE} other logs of this cluster are being followed");
            let fix = format!("ask again in 30 seconds, or use `inspan logs {} {}`", self.name, quote(job));
            return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, cause, fix));
        }
        let (cluster, id) = (Arc::clone(self), job.to_owned());
        Ok(logs.entry(job.to_owned()).or_default().want(|| Follower::of(Line::to(cluster), id)))
    }
}

struct StatusSource(Arc<Cluster>);

impl Source for StatusSource {
    type Value = Status;

    async fn read(&mut self) -> Result<(Arc<Status>, Duration)> {
        let live = self.0.require_live()?;
        let status = live.definition.backend().status().await?;
        // Fewer logins where they fail.
        let pause = Pace::of(&live.definition.cluster).status * if status.state == State::Failed { 3 } else { 1 };
        Ok((Arc::new(status), pause))
    }
}

/// A cluster's scheduler, kept from one question to the next.
struct Line {
    cluster: Arc<Cluster>,
    /// With the text of the file that it was made from.
    kept: Option<(String, Box<dyn Scheduler>)>,
}

impl Line {
    fn to(cluster: Arc<Cluster>) -> Self {
        Self { cluster, kept: None }
    }

    /// After a failure, or a change of the file, the next question connects anew.
    async fn ask<T>(&mut self, question: impl AsyncFnOnce(&dyn Scheduler) -> Result<T>) -> Result<(T, Duration)> {
        let live = self.cluster.require_live()?;
        let (text, scheduler) = match self.kept.take().filter(|(text, _)| *text == live.definition.text) {
            Some(kept) => kept,
            None => (live.definition.text.clone(), live.definition.backend().scheduler().await?),
        };
        let answer = question(&*scheduler).await?;
        self.kept = Some((text, scheduler));
        Ok((answer, Pace::of(&live.definition.cluster).jobs))
    }
}

impl Source for Line {
    type Value = Vec<Job>;

    async fn read(&mut self) -> Result<(Arc<Vec<Job>>, Duration)> {
        self.ask(async |scheduler| Ok(Arc::new(scheduler.list().await?))).await
    }
}
