//! The controller's queue, from the head's facts, and which of its jobs a change would end.

use std::collections::{BTreeMap, BTreeSet};

use super::{GRES_CONF, SLURM_CONF};
use crate::machines::plan::{Nodes, Op, Step};
use crate::machines::{Content, Facts, File};
use crate::spec::MAX_NODES;
use crate::{NodeName, Work, hostlist};

const SILENT: &str = "slurmctld does not answer";

struct Job<'a> {
    /// Empty while it waits.
    nodes: &'a str,
    user: &'a str,
    partitions: &'a str,
    node_count: usize,
    /// As with `--nodelist`.
    required: &'a str,
}

/// `None` if the controller does not answer at all, and the nodes' own traces must tell.
fn jobs(head: &Facts, is_hit: impl Fn(&Job) -> bool) -> Option<Work> {
    if head.sections.has("slurm_jobs_failed") {
        return Some(Work::Unknown("squeue failed".to_owned()));
    }
    let hit = head.sections.rows("slurm_jobs").filter_map(|[id, state, nodes, user, partitions, count, required]| {
        let node_count = count.split('-').next()?.parse().unwrap_or(1);
        (state != "COMPLETING" && is_hit(&Job { nodes, user, partitions, node_count, required })).then(|| id.to_owned())
    });
    head.sections.has("slurm_jobs").then(|| Work::of(hit))
}

fn names(list: &str) -> BTreeSet<String> {
    hostlist::expand(list, MAX_NODES).unwrap_or_default().into_iter().collect()
}

/// Jobs that wait would end with the head.
pub(super) fn work(head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
    let name = node.to_string();
    let is_there =
        |job: &Job| if job.nodes.is_empty() { node == NodeName::HEAD } else { names(job.nodes).contains(&name) };
    jobs(head, is_there).unwrap_or_else(|| match facts {
        Some(facts) => Work::unheard(SILENT, facts.sections.lines("slurm_traces")),
        None if head.sections.has("slurm_nodes") => Work::Unknown(format!("{SILENT}, and neither does {node}")),
        None => Work::Idle,
    })
}

/// One that is completing counts, since it may be writing its checkpoint.
pub(super) fn running(head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
    if !head.sections.has("slurm_jobs") || head.sections.has("slurm_jobs_failed") {
        return work(head, node, facts);
    }
    let there = head.sections.rows("slurm_jobs").filter(|[_, _, nodes, _]| names(nodes).contains(&node.to_string()));
    Work::of(there.map(|[id, ..]| id.to_owned()))
}

/// The jobs that lose their GPUs, their user, their container runtime, their partition, or nodes that they wait for.
pub(super) fn broken_by(step: &Step, head: &Facts, nodes: &Nodes) -> Work {
    let state = &nodes[&step.node];
    let heard = match (&step.op, step.resource.strip_prefix("command:user:")) {
        (Op::Undo { .. }, Some(user)) => jobs(head, |job| job.user == user),
        _ if step.interrupts("command:apptainer") || step.interrupts("command:enroot") => Some(state.work.clone()),
        (Op::Write { file: File { path, content: Content::Text(new), .. }, .. }, _) if path == GRES_CONF => {
            let old = state.observation.files.get(GRES_CONF).and_then(|found| found.content.as_deref());
            let is_changed = old.is_some_and(|old| devices(&String::from_utf8_lossy(old)) != devices(new));
            return if is_changed { state.work.clone() } else { Work::Idle };
        }
        (Op::Write { file, .. }, _) if step.node == NodeName::HEAD && file.path == SLURM_CONF => {
            let old = state.observation.files.get(SLURM_CONF).and_then(|found| found.content.as_deref());
            let (Some(old), Content::Text(new)) = (old, &file.content) else { return Work::Idle };
            let (old, new) = (partitions(&String::from_utf8_lossy(old)), partitions(new));
            if old.iter().all(|(name, members)| new.get(name).is_some_and(|now| now.is_superset(members))) {
                return Work::Idle;
            }
            jobs(head, |job| job.fits(&old) && !job.fits(&new))
        }
        _ => return Work::Idle,
    };
    heard.unwrap_or_else(|| nodes.values().map(|state| state.work.clone()).collect())
}

fn devices(gres_conf: &str) -> Vec<&str> {
    gres_conf.split_whitespace().filter(|word| word.starts_with("File=")).collect()
}

/// The nodes of each partition in a `slurm.conf` of ours.
fn partitions(conf: &str) -> BTreeMap<String, BTreeSet<String>> {
    let lines = |key| conf.lines().filter_map(move |line| line.strip_prefix(key)?.split_once(' '));
    let all: BTreeSet<String> = lines("NodeName=").map(|(name, _)| name.to_owned()).collect();
    let members = |rest: &str| match rest.split(' ').find_map(|word| word.strip_prefix("Nodes=")) {
        None | Some("ALL") => all.clone(),
        Some(list) => names(list),
    };
    lines("PartitionName=").map(|(name, rest)| (name.to_owned(), members(rest))).collect()
}

impl Job<'_> {
    /// One that runs needs only its partition: the loss of a node is counted against that node.
    fn fits(&self, partitions: &BTreeMap<String, BTreeSet<String>>) -> bool {
        let has_room =
            |members: &BTreeSet<String>| members.len() >= self.node_count && members.is_superset(&names(self.required));
        let mut asked_for = self.partitions.split(',').filter_map(|name| partitions.get(name));
        asked_for.any(|members| !self.nodes.is_empty() || has_room(members))
    }
}
