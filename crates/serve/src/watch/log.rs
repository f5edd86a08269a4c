//! The end of a job's log, and the diagnosis of a job that failed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use inspan_core::{Job, JobState};
use inspan_diagnose::{Finding, Role};
use inspan_engine::Scheduler;
use inspan_engine::diagnose::{self, Excerpt};

use super::Line;
use super::feed::Source;
use crate::failure::Result;

const KEPT_BYTES: usize = 1 << 20;
/// A long log is shown as it arrives.
const LONGEST_READ: Duration = Duration::from_secs(3);
const FINDINGS_KEPT: usize = 3;

pub struct Tail {
    pub job: Job,
    bytes: Vec<u8>,
    /// The offset after `bytes`.
    end: u64,
    /// The job is over, and all that it printed was read.
    pub is_complete: bool,
    pub findings: Vec<Finding>,
}

impl Tail {
    /// Where the text starts, the text, and where to go on.
    pub fn since(&self, offset: u64) -> (u64, String, u64) {
        let first = self.end.saturating_sub(self.bytes.len() as u64);
        let start = offset.clamp(first, self.end);
        let bytes = self.bytes.get((start - first) as usize..).unwrap_or_default();
        // A character may be cut in two by the end of what was read so far.
        let torn = bytes.utf8_chunks().last().filter(|_| !self.is_complete).map_or(0, |chunk| chunk.invalid().len());
        (start, String::from_utf8_lossy(&bytes[..bytes.len() - torn]).into_owned(), self.end - torn as u64)
    }
}

pub struct Follower {
    line: Line,
    id: String,
    offset: u64,
    bytes: Vec<u8>,
    excerpt: Excerpt,
    complete: Option<Arc<Tail>>,
}

impl Follower {
    pub(super) fn of(line: Line, id: String) -> Self {
        Self { line, id, offset: 0, bytes: Vec::new(), excerpt: Excerpt::default(), complete: None }
    }

    async fn diagnose(&mut self, job: &Job) -> Result<Vec<Finding>> {
        let (live, text) = (self.line.cluster.require_live()?, self.excerpt.text());
        let of_job = async |scheduler: &dyn Scheduler| {
            Ok(diagnose::of_job(&live.definition.cluster, scheduler, job, &text).await)
        };
        let (findings, _) = self.line.ask(of_job).await?;
        self.excerpt = Excerpt::default();
        // Echoes are worth showing only when nothing explains them.
        let weakest = if findings.iter().any(|finding| finding.role < Role::Echo) { Role::General } else { Role::Echo };
        Ok(findings.into_iter().filter(|finding| finding.role <= weakest).take(FINDINGS_KEPT).collect())
    }
}

impl Source for Follower {
    type Value = Tail;

    async fn read(&mut self) -> Result<(Arc<Tail>, Duration)> {
        if let Some(tail) = &self.complete {
            return Ok((Arc::clone(tail), Duration::from_secs(5)));
        }
        let start = Instant::now();
        loop {
            let (id, offset) = (&self.id, self.offset);
            let (poll, pause) = self.line.ask(async |scheduler| Ok(scheduler.poll(id, offset).await?)).await?;
            self.offset = poll.offset;
            self.excerpt.add(&poll.output);
            self.bytes.extend(&poll.output);
            self.bytes.drain(..self.bytes.len().saturating_sub(KEPT_BYTES));
            let has_more = !poll.output.is_empty();
            // A running job that prints all the time never gives an empty answer, and must not be asked without pause.
            let is_behind = has_more && (poll.job.state.is_over() || poll.output.len() >= 64 << 10);
            if is_behind && start.elapsed() < LONGEST_READ {
                continue;
            }
            let is_complete = poll.job.state.is_over() && !has_more;
            let findings = if is_complete && poll.job.state == JobState::Failed {
                self.diagnose(&poll.job).await?
            } else {
                Vec::new()
            };
            let tail =
                Arc::new(Tail { job: poll.job, bytes: self.bytes.clone(), end: self.offset, is_complete, findings });
            self.complete = is_complete.then(|| Arc::clone(&tail));
            return Ok((tail, if is_behind { Duration::ZERO } else { pause }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_resumes_between_characters() {
        let job = Job {
            id: "1".into(),
            name: "a".into(),
            state: JobState::Running,
            exit_code: None,
            detail: String::new(),
            submitted: None,
            ended: None,
            ..Job::default()
        };
        let tail = Tail { job, bytes: b"ab\xc3".to_vec(), end: 13, is_complete: false, findings: Vec::new() };
        assert_eq!(tail.since(0), (10, "ab".to_owned(), 12));
        assert_eq!(tail.since(12), (12, String::new(), 12));
        assert_eq!(tail.since(u64::MAX), (13, String::new(), 13));
    }
}
