//! `status --watch`.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use inspan_core::{Choice, Job, NodeStatus, State, Status, counted, hostlist, printable};
use inspan_engine::{Definition, Result};
use inspan_serve::Pace;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::output::{Format, print, table};
use crate::subject::completed;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const NODES_A_ROW: usize = 50;
const JOBS_SHOWN: usize = 15;

pub async fn run(name: &str, format: Format) -> Result<u8> {
    // Set up before the first look, so that an early Ctrl-C ends it the same way.
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Ok(crate::INTERRUPTED),
        ended = watch(name, format) => ended,
    }
}

/// Redraws a terminal. Anything else gets a view, or a line of JSON, for each change.
async fn watch(name: &str, format: Format) -> Result<u8> {
    let redraws = format == Format::Text && std::io::stdout().is_terminal();
    let mut shown = String::new();
    loop {
        // Found anew, since an `up` elsewhere may resize the cluster or change its stack.
        let definition = Definition::find(name)?;
        let (backend, pace) = (definition.backend(), Pace::of(&definition.cluster));
        let status = match backend.status().await {
            Err(error) if shown.is_empty() => return Err(error),
            Err(error) => Status::bare(&definition.cluster, State::Failed, &error.to_string()),
            Ok(status) => status,
        };
        let next_look = Instant::now() + pace.status;
        let has_queue = matches!(status.state, State::Ready | State::Degraded);
        let scheduler = if has_queue { Some(backend.scheduler().await) } else { None };
        while Instant::now() < next_look || shown.is_empty() {
            let mut queue = match &scheduler {
                Some(Ok(scheduler)) => scheduler.list().await.map_err(|error| error.causes()),
                Some(Err(error)) => Err(error.causes()),
                None => Err(format!("the cluster is {}", status.state.word())),
            };
            queue.iter_mut().for_each(|jobs| jobs.retain(|job| !job.state.is_over()));
            let view =
                if format == Format::Json { line(&status, &queue) } else { completed(describe(&status, &queue)) };
            if view != shown {
                print(if redraws { format!("{CLEAR_SCREEN}{view}\nCtrl-C ends this.\n") } else { format!("{view}\n") });
                shown = view;
            }
            sleep(pace.jobs).await;
        }
        if status.state == State::Terminated {
            return Ok(crate::PROBLEM);
        }
        sleep(next_look.saturating_duration_since(Instant::now())).await;
    }
}

fn line(status: &Status, queue: &Result<Vec<Job>, String>) -> String {
    let mut line = crate::output::json(status);
    line["queue"] = json!(queue.as_ref().ok());
    line.to_string()
}

fn describe(status: &Status, queue: &Result<Vec<Job>, String>) -> String {
    let mut text = super::lifecycle::heading(status) + "\n";
    for row in status.nodes.chunks(NODES_A_ROW) {
        text.extend(row.iter().map(|node| look(node).0).chain(['\n']));
    }
    let mut by_state: BTreeMap<(char, &str), Vec<&str>> = BTreeMap::new();
    for node in &status.nodes {
        by_state.entry(look(node)).or_default().push(&node.name);
    }
    for ((mark, word), names) in by_state {
        text.push_str(&format!("{mark} {word}, {}: {}\n", counted(names.len(), "node"), hostlist::fold(names)));
    }
    text.push_str(&super::lifecycle::failed_checks(status));
    text.push('\n');
    match queue {
        Err(why) => text.push_str(&format!("The queue is unknown: {why}\n")),
        Ok(jobs) if jobs.is_empty() => text.push_str("The queue is empty.\n"),
        Ok(jobs) => {
            let row = |job: &Job| [&job.id, &job.name, job.state.word(), &job.detail].map(str::to_owned);
            text.push_str(&table(["JOB", "NAME", "STATE", "DETAIL"], jobs.iter().take(JOBS_SHOWN).map(row)));
            text.extend((jobs.len() > JOBS_SHOWN).then(|| format!("and {} more\n", jobs.len() - JOBS_SHOWN)));
        }
    }
    printable(&text)
}

/// Any other state says more than a failed check.
fn look(node: &NodeStatus) -> (char, &'static str) {
    match node.state {
        State::Ready if !node.failed_checks.is_empty() => ('?', "ready, but failed a check"),
        state => (mark(state), state.word()),
    }
}

fn mark(state: State) -> char {
    match state {
        State::Ready => '#',
        State::Provisioning | State::Installing => '.',
        State::Degraded => '!',
        State::Failed => 'X',
        State::Terminated => '-',
    }
}
