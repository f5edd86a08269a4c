//! Which steps a node can run now. There are no phases: a step waits for what it needs, and for nothing else.

use std::collections::BTreeMap;

use super::{Op, Plan};
use crate::NodeName;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Progress {
    Waiting,
    Done,
    /// Failed, or needs a step that did.
    Lost,
}

/// In which order a node takes the steps that are ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Quick,
    /// They take several exchanges and much time, so each goes alone.
    Packages,
    AwaitedProof,
    /// It may wait a long time, and holds up nothing.
    Proof,
}

#[derive(Debug)]
pub struct Schedule<'a> {
    plan: &'a Plan,
    progress: Vec<Progress>,
    by_node: BTreeMap<NodeName, Vec<usize>>,
    dependants: Vec<Vec<usize>>,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut by_node = BTreeMap::<NodeName, Vec<usize>>::new();
        let mut dependants = vec![Vec::new(); plan.steps.len()];
        for (position, step) in plan.steps.iter().enumerate() {
            by_node.entry(step.node).or_default().push(position);
            step.needs.iter().for_each(|need| dependants[*need].push(position));
        }
        Self { plan, progress: vec![Progress::Waiting; plan.steps.len()], by_node, dependants }
    }

    /// The node's steps that have no result yet.
    pub fn waiting(&self, node: NodeName) -> impl Iterator<Item = usize> {
        let positions = self.by_node.get(&node).into_iter().flatten().copied();
        positions.filter(|position| self.progress[*position] == Progress::Waiting)
    }

    /// Steps that can be sent together and run in order until one fails. Empty while the node must wait for another.
    pub fn batch(&self, node: NodeName) -> Vec<usize> {
        let mut left: Vec<usize> = self.waiting(node).collect();
        left.sort_by_key(|position| self.urgency(*position));
        let mut batch = Vec::new();
        loop {
            let met = |need: &usize| self.progress[*need] == Progress::Done || batch.contains(need);
            let is_ready = |position: &usize| self.plan.steps[*position].needs.iter().all(met);
            let Some(next) = left.iter().position(is_ready).map(|place| left.remove(place)) else { return batch };
            if self.urgency(next) == Urgency::Packages {
                return if batch.is_empty() { vec![next] } else { batch };
            }
            batch.push(next);
        }
    }

    fn urgency(&self, position: usize) -> Urgency {
        match self.plan.steps[position].op {
            Op::Install(_) | Op::Uninstall { .. } | Op::Provision { .. } => Urgency::Packages,
            Op::Prove(_) if self.dependants[position].is_empty() => Urgency::Proof,
            Op::Prove(_) => Urgency::AwaitedProof,
            _ => Urgency::Quick,
        }
    }

    /// Returns the nodes that may have waited for it.
    pub fn succeed(&mut self, position: usize) -> Vec<NodeName> {
        self.progress[position] = Progress::Done;
        self.dependants[position].iter().map(|next| self.plan.steps[*next].node).collect()
    }

    /// Returns the steps that now will not run.
    pub fn fail(&mut self, position: usize) -> Vec<usize> {
        self.progress[position] = Progress::Lost;
        let (mut skipped, mut pending) = (Vec::new(), self.dependants[position].clone());
        while let Some(next) = pending.pop() {
            if self.progress[next] == Progress::Waiting {
                self.progress[next] = Progress::Lost;
                skipped.push(next);
                pending.extend(&self.dependants[next]);
            }
        }
        skipped
    }

    /// Whether every step of the node succeeded.
    pub fn is_complete(&self, node: NodeName) -> bool {
        self.by_node.get(&node).into_iter().flatten().all(|position| self.progress[*position] == Progress::Done)
    }
}
