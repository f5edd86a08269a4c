//! The planner: from what nodes should have, have, and remember, to the steps that close the gap.
//!
//! `up`, `plan` and `down` all come here. A node that leaves, and every node in `down`, simply should have nothing.

mod apply;
mod guard;
mod observation;
mod revert;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::observation::{FileState, Observation, Query, UnitState, queries};
pub use self::schedule::Schedule;
use super::stacks;
use crate::machines::{Artifact, Facts, File, Packages, Ref, Resource, Roster, file_id};
use crate::record::{Claim, Entry, Record};
use crate::secret::Fingerprints;
use crate::{Action, Change, Diff, Harm, NodeName, Problem, Script, Subject, Work};

/// Those that answer.
pub type Nodes = BTreeMap<NodeName, NodeState>;

/// What the planner knows about one node.
#[derive(Debug, Clone, Default)]
pub struct NodeState {
    pub record: Option<Arc<Record>>,
    pub observation: Observation,
    pub facts: Option<Facts>,
    /// What would end with it.
    pub work: Work,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// A node runs its steps in this order, as far as `needs` allows.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub node: NodeName,
    pub resource: String,
    pub op: Op,
    /// Recorded before the change, unless the node has it already.
    pub claim: Option<Claim>,
    /// Recorded after it.
    pub receipt: Option<Entry>,
    /// Positions of the steps that must succeed first.
    pub needs: BTreeSet<usize>,
    /// What the user is told. Proofs change nothing, and have none.
    pub change: Option<Change>,
}

#[derive(Debug, Clone)]
pub enum Op {
    Install(Packages),
    /// Removes those of `added` that nothing needs once `dropped` are no longer wanted.
    Uninstall {
        dropped: Vec<String>,
        added: Vec<String>,
        kept: Vec<String>,
        purge: bool,
    },
    /// `keep_copy` is set when someone else has edited the file since we wrote it.
    Write {
        file: File,
        keep_copy: bool,
    },
    /// Replaces someone else's file, or with no `content` deletes it, if it still has the digest `expected`.
    Edit {
        path: String,
        owner: String,
        mode: u32,
        expected: Option<String>,
        content: Option<Vec<u8>>,
        before: String,
    },
    Start {
        unit: String,
        restart: bool,
    },
    Apply(Script),
    /// As [`Op::Apply`], once the artifacts are on the node.
    Provision {
        script: Script,
        artifacts: Vec<Artifact>,
    },
    Prove(Script),
    Restore {
        path: String,
        owner: String,
        before: String,
        reload: Option<Script>,
        keep_copy: bool,
    },
    Stop {
        unit: String,
        before: String,
        end_work: Option<Script>,
    },
    Undo {
        script: Script,
        before: String,
    },
    /// Deletes the node's record.
    Forget,
}

impl Step {
    fn new(node: NodeName, resource: &str, op: Op) -> Self {
        Self {
            node,
            resource: resource.to_owned(),
            op,
            claim: None,
            receipt: None,
            needs: BTreeSet::new(),
            change: None,
        }
    }

    fn shown_as(self, action: Action, detail: impl Into<String>) -> Self {
        let change = Change::new(Subject::Node(self.node), &self.resource, action, detail);
        Self { change: Some(change), ..self }
    }

    fn with_diff(mut self, diff: Option<Diff>) -> Self {
        self.change = self.change.map(|change| Change { diff, ..change });
        self
    }

    fn with_harm(mut self, harm: Option<Harm>) -> Self {
        self.change = self.change.map(|change| Change { harm, ..change });
        self
    }

    /// Whether it stops, restarts or takes back this resource.
    pub(crate) fn interrupts(&self, id: &str) -> bool {
        let is_restart = self.change.as_ref().is_some_and(|change| change.action == Action::Restart);
        self.resource == id && (is_restart || matches!(self.op, Op::Stop { .. } | Op::Undo { .. }))
    }
}

impl NodeState {
    pub fn new(head: &Facts, node: NodeName, facts: &Facts, observation: Observation) -> Self {
        let work = stacks::work(head, node, Some(facts));
        Self { record: facts.record.clone(), observation, facts: Some(facts.clone()), work }
    }

    fn applied(&self, id: &str) -> Option<&str> {
        self.record.as_ref()?.applied.get(id).map(String::as_str)
    }

    /// Whether a file that we wrote no longer has what we wrote.
    fn was_edited(&self, path: &str) -> bool {
        let written = self.applied(&file_id(path));
        written.zip(self.observation.files.get(path)).is_some_and(|(written, found)| written != found.digest)
    }
}

/// Nodes of `nodes` that have no resource in `desired` leave the cluster.
///
/// `delete_data` also purges packages that the user chose, which deletes what those packages stored.
pub fn plan(desired: &[Resource], nodes: &Nodes, secrets: &Fingerprints, delete_data: bool) -> Result<Plan, Problem> {
    let by_reference: BTreeMap<Ref, &Resource> =
        desired.iter().map(|resource| (resource.reference(), resource)).collect();
    let mut wanted: BTreeMap<NodeName, Vec<&Resource>> = nodes.keys().map(|node| (*node, Vec::new())).collect();
    desired.iter().for_each(|resource| wanted.entry(resource.node).or_default().push(resource));

    let mut steps: Vec<Step> = Vec::new();
    let mut positions: BTreeMap<Ref, usize> = BTreeMap::new();
    // The last removal on each worker. The head comes after them all, since they use its services while they leave.
    let mut removals = BTreeSet::new();
    for (node, state) in nodes.iter().rev() {
        let mut needs = if *node == NodeName::HEAD { removals.clone() } else { BTreeSet::new() };
        for step in revert::steps(*node, state, &wanted[node], delete_data).map_err(|problem| problem.on(node))? {
            steps.push(Step { needs, ..step });
            needs = BTreeSet::from([steps.len() - 1]);
        }
        if *node != NodeName::HEAD {
            removals.extend(needs);
        }
        for step in apply::steps(state, &wanted[node], secrets).map_err(|problem| problem.on(node))? {
            positions.insert(Ref { node: *node, id: step.resource.clone() }, steps.len());
            steps.push(step);
        }
    }
    for (reference, position) in &positions {
        steps[*position].needs = prerequisites(by_reference[reference], &by_reference, &positions);
    }
    // Until a node is clean, the roster is the only way to find it again.
    if let Some(position) = positions.get(&Ref { node: NodeName::HEAD, id: file_id(Roster::PATH) }) {
        steps[*position].needs.extend(removals);
    }
    for step in &mut steps {
        let harm = guard::harm(step, !wanted[&step.node].is_empty(), nodes);
        step.change = step.change.take().map(|change| Change { harm: change.harm.or(harm), ..change });
    }
    Ok(Plan { steps })
}

/// The nearest steps that `resource` comes after, looking through resources that need none.
fn prerequisites(resource: &Resource, all: &BTreeMap<Ref, &Resource>, index: &BTreeMap<Ref, usize>) -> BTreeSet<usize> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending: Vec<&Ref> = resource.after.iter().collect();
    while let Some(reference) = pending.pop() {
        match (index.get(reference), all.get(reference)) {
            (Some(position), _) => drop(found.insert(*position)),
            (None, Some(settled)) if seen.insert(reference) => pending.extend(&settled.after),
            _ => {}
        }
    }
    found
}

impl Plan {
    /// The steps that pass `keep`, as if all others were done.
    pub fn only(&self, keep: impl Fn(&Step) -> bool) -> Self {
        let kept = || self.steps.iter().enumerate().filter(|(_, step)| keep(step));
        let places: BTreeMap<usize, usize> = kept().enumerate().map(|(new, (old, _))| (old, new)).collect();
        let moved = |step: &Step| step.needs.iter().filter_map(|need| places.get(need).copied()).collect();
        Self { steps: kept().map(|(_, step)| Step { needs: moved(step), ..step.clone() }).collect() }
    }

    /// In the order of the nodes.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes: Vec<Change> = self.steps.iter().filter_map(|step| step.change.clone()).collect();
        changes.sort_by(|one, other| one.target.cmp(&other.target));
        changes
    }
}
