//! Runs a plan's steps, each as soon as those before it have succeeded.

use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use inspan_core::event::Event;
use inspan_core::gke::Problems;
use inspan_core::gke::command::Command;
use inspan_core::gke::failure::{Cause, Failure};
use inspan_core::gke::observation::Found;
use inspan_core::gke::plan::{Step, Verb, conflict};
use inspan_core::problem::Problem;

use super::{Cloud, Report};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Started,
    Succeeded,
}

impl Cloud<'_> {
    pub(super) async fn execute(&self, steps: &[Step], report: Report<'_>) -> Result<(), Problems> {
        let mut states = vec![State::Waiting; steps.len()];
        let (mut running, mut problems) = (FuturesUnordered::new(), Problems::default());
        loop {
            for (position, step) in steps.iter().enumerate() {
                let is_free = step.after.iter().all(|&earlier| states[earlier] == State::Succeeded);
                if is_free && states[position] == State::Waiting {
                    states[position] = State::Started;
                    report(Event::Stage { text: format!("{} {}", step.verb.forms()[1], step.id) });
                    running.push(async move { (position, self.perform(step, report).await) });
                }
            }
            let Some((position, outcome)) = running.next().await else { break };
            let Step { id, verb, .. } = &steps[position];
            match outcome {
                Ok(()) => {
                    states[position] = State::Succeeded;
                    report(Event::Stage { text: format!("{} {id}", verb.forms()[2]) });
                }
                Err(problem) => {
                    report(Event::Warning { text: format!("could not {} {id}", verb.forms()[0]) });
                    problems.add(problem);
                }
            }
        }
        for (step, _) in steps.iter().zip(states).filter(|(_, state)| *state == State::Waiting) {
            let text = format!("did not {} {}, because a step before it failed", step.verb.forms()[0], step.id);
            report(Event::Warning { text });
        }
        problems.or(())
    }

    /// Trying again is safe: a name exists only once, and a resize states the size that it should end with.
    async fn perform(&self, step: &Step, report: Report<'_>) -> Result<(), Problem> {
        let (pace, start) = (self.gcloud.pace, Instant::now());
        let mut failures: Vec<Cause> = Vec::new();
        loop {
            let Err(failure) = self.gcloud.change(&step.command).await else { return Ok(()) };
            let earlier = failures.iter().filter(|cause| **cause == failure.cause).count() as u32;
            match (failure.cause, step.verb) {
                (Cause::Missing, Verb::Delete) if self.is_gone(step).await => return Ok(()),
                (Cause::Exists, Verb::Create) => return self.confirm(step).await,
                (Cause::Transient, _) if earlier + 1 < pace.attempts => {}
                (Cause::Busy, _) if start.elapsed() < pace.patience => {}
                _ => return Err(self.explain(step, &failure)),
            }
            if earlier == 0 {
                report(Event::Stage { text: format!("Will try {} again: {}", step.id, failure.message) });
            }
            pace.pause(earlier).await;
            failures.push(failure.cause);
        }
    }

    /// What a deletion did not find may be something else that it needed.
    async fn is_gone(&self, step: &Step) -> bool {
        let described = self.gcloud.read(&Command::describe(self.settings, &step.id)).await;
        described.is_err_and(|failure| failure.cause == Cause::Missing)
    }

    /// The name is taken: by an attempt of ours whose answer was lost, or by someone who came in between.
    async fn confirm(&self, step: &Step) -> Result<(), Problem> {
        let (pace, start) = (self.gcloud.pace, Instant::now());
        let describe = Command::describe(self.settings, &step.id);
        let mut pauses = 0;
        loop {
            let body = self.gcloud.read(&describe).await.map_err(|failure| self.explain(step, &failure))?;
            let found = Found { id: step.id.clone(), body: &body };
            conflict(self.settings, &found).map_or(Ok(()), Err)?;
            if found.state() == "ERROR" {
                return Err(self.explain(step, &Failure::read(&found.complaint())));
            }
            if !found.is_coming_or_going() {
                return Ok(());
            }
            if start.elapsed() > pace.patience {
                return Err(Problem::new(
                    format!("{} is still {}", step.id, found.state()),
                    "run this again to go on waiting",
                ));
            }
            pace.pause(pauses).await;
            pauses += 1;
        }
    }

    fn explain(&self, step: &Step, failure: &Failure) -> Problem {
        failure.explain(self.settings, &format!("{} {}", step.verb.forms()[0], step.id))
    }
}
