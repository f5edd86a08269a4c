//! Streams a job's output by asking for more, so that a lost connection costs nothing but time.

use std::time::Duration;

use inspan_core::jobs::{Job, JobState};
use tokio::time::sleep;

use super::Scheduler;
use crate::error::{Error, Result};
use crate::operator::Operator;

const QUICK: Duration = Duration::from_millis(150);
const SLOW: Duration = Duration::from_secs(2);
const BETWEEN_LOGINS: Duration = Duration::from_secs(60);

/// Hands `output` what the job has printed and, with `to_the_end`, all that it will. `output` returns whether to go on.
pub async fn follow(
    scheduler: &dyn Scheduler,
    id: &str,
    to_the_end: bool,
    operator: &dyn Operator,
    mut output: impl FnMut(&[u8]) -> bool,
) -> Result<Job> {
    let (mut offset, mut pause, mut waits_for, mut is_lost) = (0, QUICK, String::new(), false);
    loop {
        let poll = match scheduler.poll(id, offset).await {
            Ok(poll) => poll,
            Err(Error::Problems(problems)) if to_the_end => {
                if !std::mem::replace(&mut is_lost, true) {
                    problems.iter().for_each(|problem| operator.warn(format!("{}; trying again", problem.cause)));
                }
                // Slower and slower: a server may ban an address that keeps failing to log in.
                pause = (pause * 2).min(BETWEEN_LOGINS);
                sleep(pause).await;
                continue;
            }
            Err(error) => return Err(error),
        };
        if std::mem::take(&mut is_lost) {
            operator.stage("Following again");
        }
        if to_the_end && poll.job.state == JobState::Pending && poll.job.detail != waits_for {
            waits_for.clone_from(&poll.job.detail);
            operator.stage(format!("Job {id} waits: {waits_for}"));
        }
        if to_the_end && poll.job.state == JobState::Pending {
            // Someone who may only read still follows, and is told why it waits.
            let _ = scheduler.stop_if_stuck(id).await;
        }
        offset = poll.offset;
        if !poll.output.is_empty() {
            if !output(&poll.output) {
                return Ok(poll.job);
            }
            pause = QUICK;
        } else if poll.job.state.is_over() || !to_the_end {
            return Ok(poll.job);
        } else {
            sleep(pause).await;
            pause = pause.mul_f32(1.2).min(SLOW);
        }
    }
}
