//! Streams a job's output by asking for more, so that a lost connection costs nothing but time.

use std::time::Duration;

use inspan_core::{Job, JobState, Kind};
use inspan_process::{Backoff, retry};
use tokio::time::sleep;

use crate::{Error, Reporter, Result, Scheduler};

const QUICK: Duration = Duration::from_millis(150);
const SLOW: Duration = Duration::from_secs(2);
/// Slower and slower: a server may ban an address that keeps failing to log in.
const BETWEEN_LOGINS: Backoff = Backoff::millis(300, 60_000);

/// Hands `output` what the job has printed and, with `to_the_end`, all that it will. `output` returns whether to go on.
pub async fn follow(
    scheduler: &dyn Scheduler,
    id: &str,
    to_the_end: bool,
    reporter: &dyn Reporter,
    mut output: impl FnMut(&[u8]) -> bool,
) -> Result<Job> {
    let (mut offset, mut pause, mut told) = (0, QUICK, String::new());
    loop {
        let mut is_lost = false;
        let again = |error: &Error, _| {
            let again = to_the_end && error.is(Kind::Transient);
            if again && !std::mem::replace(&mut is_lost, true) {
                error.problems().iter().for_each(|problem| reporter.warn(format!("{}; trying again", problem.cause)));
            }
            again
        };
        let poll = retry(BETWEEN_LOGINS, || scheduler.poll(id, offset), again).await?;
        if is_lost {
            reporter.stage("Following again");
        }
        if to_the_end && !poll.job.state.is_over() && poll.job.detail != told {
            told.clone_from(&poll.job.detail);
            match poll.job.state {
                // The job's watcher has said so in its log.
                _ if told.is_empty() || told.starts_with("stalled: ") => {}
                JobState::Pending => reporter.stage(format!("Job {id} waits: {told}")),
                _ => reporter.warn(format!("job {id}: {told}")),
            }
        }
        if to_the_end && poll.job.state == JobState::Pending {
            // Someone who may only read still follows, and is told why it waits.
            let _ = scheduler.tend(id).await;
        }
        offset = poll.offset;
        if !poll.output.is_empty() {
            if !output(&poll.output) {
                return Ok(poll.job);
            }
            pause = QUICK;
        } else if poll.job.state.is_over() || !to_the_end {
            if to_the_end {
                let _ = scheduler.tend(id).await;
            }
            return Ok(poll.job);
        } else {
            sleep(pause).await;
            pause = pause.mul_f32(1.2).min(SLOW);
        }
    }
}
