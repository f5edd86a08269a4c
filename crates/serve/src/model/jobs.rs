//! Jobs and their logs.

use inspan_core::Choice;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::failure::Trouble;

#[derive(Serialize, ToSchema)]
pub struct Jobs {
    /// Oldest first.
    pub jobs: Vec<Job>,
    /// When the scheduler said this.
    pub seen: i64,
    /// Why there is no newer answer.
    pub error: Option<Trouble>,
}

#[derive(Serialize, ToSchema)]
pub struct Job {
    id: String,
    name: String,
    /// pending, running, succeeded, failed or cancelled.
    state: &'static str,
    exit_code: Option<i32>,
    /// Why it waits, or why it ended other than by itself.
    detail: String,
}

impl From<&inspan_core::jobs::Job> for Job {
    fn from(job: &inspan_core::jobs::Job) -> Self {
        let (id, name, detail) = (job.id.clone(), job.name.clone(), job.detail.clone());
        Self { id, name, state: job.state.word(), exit_code: job.exit_code, detail }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Log {
    pub job: Job,
    pub text: String,
    /// Where `text` starts. It is past the offset asked for when that lies before the last MiB.
    pub start: u64,
    /// The offset to ask for next.
    pub offset: u64,
    /// The job is over, and nothing follows.
    pub complete: bool,
    /// Why a failed job failed, the likeliest root cause first.
    pub findings: Vec<Finding>,
    /// Why there is no newer answer.
    pub error: Option<Trouble>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Finding {
    id: String,
    cause: String,
    fix: String,
    nodes: Vec<String>,
    evidence: Vec<Evidence>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Evidence {
    file: String,
    line: u64,
    text: String,
}
