//! The connected nodes of one run, each with its latest facts.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use inspan_core::machines::plan::{self, NodeState};
use inspan_core::machines::{Machine, Resource};
use inspan_core::{NodeName, Problem};

use crate::node::{Connection, NodeLock};
use crate::{Error, Result};

/// Both maps have the same keys.
#[derive(Default)]
pub struct Connections {
    pub links: BTreeMap<NodeName, Connection>,
    pub machines: BTreeMap<NodeName, Machine>,
}

impl Connections {
    pub fn add(&mut self, node: NodeName, link: Connection, machine: Machine) {
        self.links.insert(node, link);
        self.machines.insert(node, machine);
    }

    pub fn remove(&mut self, node: NodeName) {
        self.links.remove(&node);
        self.machines.remove(&node);
    }

    /// Looks again too, since another operator may have been changing them until now. The head is first, so that of two
    /// operators one gets every lock and the other none.
    pub async fn lock(&mut self, lock: &NodeLock<'_>) -> Result<()> {
        let mut locks = self.links.values_mut().map(async |link| {
            let arrival = link.arrive(Some(lock), false).await;
            arrival.lock.and(arrival.machine)
        });
        let (first, others) = (all(locks.next()).await?, all(locks).await?);
        self.machines = self.links.keys().copied().zip(first.into_iter().chain(others)).collect();
        Ok(())
    }

    /// A node that does not answer keeps its earlier facts, and is returned with the reason.
    pub async fn gather(&mut self) -> BTreeMap<NodeName, Problem> {
        let looks = self.links.iter_mut().zip(self.machines.values_mut()).map(async |((node, link), machine)| {
            link.gather().await.map(|found| *machine = found).err().map(|problem| (*node, problem))
        });
        join_all(looks).await.into_iter().flatten().collect()
    }

    /// What the planner needs to bring every node to `desired`.
    pub async fn observe(&mut self, desired: &[Resource]) -> Result<BTreeMap<NodeName, NodeState>> {
        let mut by_node = BTreeMap::<NodeName, Vec<&Resource>>::new();
        desired.iter().for_each(|resource| by_node.entry(resource.node).or_default().push(resource));
        let (by_node, head) = (&by_node, self.machines.get(&NodeName::HEAD));
        let looks = self.links.iter_mut().zip(self.machines.values()).map(|((node, link), machine)| async move {
            let queries =
                plan::queries(by_node.get(node).into_iter().flatten().copied(), machine.facts.record.as_deref());
            let observation = link.observe(&queries).await?;
            Ok((*node, NodeState::new(&head.unwrap_or(machine).facts, *node, &machine.facts, observation)))
        });
        Ok(all(looks).await?.into_iter().collect())
    }
}

/// Runs everything to its end, so that all problems are told together.
pub async fn all<T>(work: impl IntoIterator<Item = impl Future<Output = Result<T, Problem>>>) -> Result<Vec<T>> {
    let (values, problems) = split(join_all(work).await);
    Error::unless_empty(problems).map(|()| values)
}

pub fn split<T>(results: impl IntoIterator<Item = Result<T, Problem>>) -> (Vec<T>, Vec<Problem>) {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(problem) => problems.push(problem),
        }
    }
    (values, problems)
}
