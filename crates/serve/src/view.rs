//! A cluster as the API shows it, from what is saved, the latest operation and what the watchers saw.

use std::sync::Arc;
use std::time::Duration;

use inspan_core::{Choice, NodeStatus, State, Status, spec};
use inspan_engine::check::kept;

use crate::cluster::{self, Cluster, Remembered};
use crate::failure::{Failure, Result};
use crate::model::{self, Kind, Node, Operation, Progress};
use crate::watch::Usage;

/// Waits up to `wait` if nobody has looked at the cluster lately.
pub async fn of(cluster: &Arc<Cluster>, wait: Duration) -> Result<model::Cluster> {
    let is_at_work = cluster.lifecycle.latest()?.is_some_and(|record| record.operation.state == Progress::Running);
    let is_locked = cluster.is_locked()?;
    if !is_at_work && cluster.live()?.is_some() {
        cluster.watch_status().latest(wait).await;
    }
    // Read again, since work may have begun or ended meanwhile.
    let record = cluster.lifecycle.latest()?;
    let (operation, remembered) = (record.as_ref().map(|record| &record.operation), cluster.remembered()?);
    let Some(live) = remembered.as_ref().filter(|known| known.saved.state != State::Terminated) else {
        return match (&record, &remembered) {
            (Some(record), _) => Ok(absent(&record.definition()?.cluster, operation)),
            (None, Some(remembered)) => Ok(absent(&remembered.definition.cluster, None)),
            (None, None) => Err(cluster::unknown()),
        };
    };
    let mut view = from_memory(live, operation);
    view.busy |= is_locked;
    if operation.is_none_or(|operation| operation.state != Progress::Running) {
        let latest = cluster.watch_status().peek();
        view.error = latest.failure.map(|failure| failure.trouble);
        if let Some((status, seen)) = latest.value.filter(|(status, seen)| holds(status, *seen, live)) {
            let usage = cluster.watchers.usage.peek().value.map(|(usage, _)| usage);
            // A check may have ended since that reading.
            let mut nodes = status.nodes.clone();
            kept::mark(&cluster.store, &mut nodes);
            view = model::Cluster {
                stack: status.stack,
                state: status.state,
                stack_detail: status.stack_detail.clone(),
                nodes: nodes.iter().map(|reading| node(reading, usage.as_deref())).collect(),
                gpus: Some(status.gpus),
                // Nodes say so while any operator holds their lock. Elsewhere it may last, and must be open to `down`.
                busy: view.busy || (status.state == State::Installing && live.definition.cluster.target.is_machines()),
                seen: Some(seen),
                ..view
            };
        }
    }
    Ok(view)
}

/// Whether a reading still says more than what was saved.
fn holds(status: &Status, seen: i64, live: &Remembered) -> bool {
    // Machines on which `up` has only begun look as if nothing were there.
    status.state != State::Terminated && (status.state == live.saved.state || seen >= live.saved.seen)
}

fn bare(file: &spec::Cluster, state: State, detail: &str, operation: Option<&Operation>) -> model::Cluster {
    model::Cluster {
        id: file.name.clone(),
        name: file.name.clone(),
        target: file.target.kind(),
        stack: file.stack.word(),
        state,
        stack_detail: detail.to_owned(),
        node_count: file.target.node_count(),
        nodes: Vec::new(),
        gpus: None,
        busy: operation.is_some_and(|operation| operation.state == Progress::Running),
        seen: None,
        error: None,
        operation: operation.cloned(),
    }
}

/// A cluster of which the engine has nothing: not yet, or no longer.
fn absent(file: &spec::Cluster, operation: Option<&Operation>) -> model::Cluster {
    let (state, detail) = match operation.filter(|operation| operation.kind == Kind::Up) {
        Some(Operation { state: Progress::Running, stage, .. }) => {
            (State::Provisioning, stage.as_deref().unwrap_or("starting"))
        }
        Some(Operation { error: Some(error), .. }) => (State::Failed, error.cause.as_str()),
        _ => (State::Terminated, "it was taken down"),
    };
    bare(file, state, detail, operation)
}

fn from_memory(live: &Remembered, operation: Option<&Operation>) -> model::Cluster {
    let saved = live.saved.state;
    let is_unfinished = matches!(saved, State::Provisioning | State::Installing);
    let (state, detail) = match operation {
        Some(Operation { state: Progress::Running, kind: Kind::Down, .. }) => (saved, "it is being taken down"),
        Some(Operation { state: Progress::Running, stage, .. }) => {
            (if is_unfinished { saved } else { State::Installing }, stage.as_deref().unwrap_or("starting"))
        }
        Some(Operation { error: Some(error), .. }) if is_unfinished => (State::Degraded, error.cause.as_str()),
        _ => (saved, "as last seen; the nodes have not answered yet"),
    };
    let mut view = bare(&live.definition.cluster, state, detail, operation);
    if state == State::Installing {
        let member = |member: &inspan_core::machines::fleet::Member| Node {
            name: member.node.to_string(),
            host: Some(member.host.to_string()),
            address: Some(member.address.to_string()),
            gpus: member.gpus,
            simulated: view.target == "sandbox",
            state,
            detail: String::new(),
            gpus_allocated: None,
            gpu_percent: None,
            failed_checks: Vec::new(),
        };
        view.nodes = live.saved.members.iter().map(member).collect();
    }
    view
}

/// So that one damaged file does not hide the other clusters.
pub fn unreadable(cluster: &Cluster, failure: Failure) -> model::Cluster {
    model::Cluster {
        id: cluster.name.clone(),
        name: cluster.name.clone(),
        target: "unknown",
        stack: "unknown",
        state: State::Failed,
        stack_detail: failure.trouble.cause.clone(),
        node_count: 0,
        nodes: Vec::new(),
        gpus: None,
        busy: false,
        seen: None,
        error: Some(failure.trouble),
        operation: None,
    }
}

fn node(status: &NodeStatus, usage: Option<&Usage>) -> Node {
    let usage = usage.filter(|_| status.state != State::Failed);
    Node {
        name: status.name.clone(),
        host: status.host.as_ref().map(ToString::to_string),
        address: status.address.map(|address| address.to_string()),
        gpus: status.gpus,
        simulated: status.simulated,
        state: status.state,
        detail: status.detail.clone(),
        gpus_allocated: usage.and_then(|usage| usage.allocated.get(&status.name).copied()),
        gpu_percent: usage.and_then(|usage| usage.percent.get(&status.name).copied()),
        failed_checks: status.failed_checks.clone(),
    }
}
