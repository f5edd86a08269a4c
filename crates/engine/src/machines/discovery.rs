//! Everything that `plan` and `up` learn before they decide: who answers, who is which node, and on which network.

use std::collections::BTreeMap;

use inspan_core::machines::fleet::network::{self, Candidate};
use inspan_core::machines::fleet::{Fleet, Machine, Member, membership};
use inspan_core::machines::stacks;
use inspan_core::machines::stacks::base::mesh;
use inspan_core::record::{FORMAT, Membership};
use inspan_core::{Cluster, Code, NodeName, Problem, counted, group};

use super::Machines;
use super::admission::{admit, prove_network};
use crate::connections::{self, Connections};
use crate::node::{Connection, NodeLock};
use crate::{Definition, Reporter, Result, Secrets, local};

pub struct Discovery {
    pub cluster: Cluster,
    /// The listed machines, and those that must be cleaned because they no longer are.
    pub nodes: Connections,
    /// Of the listed machines, in the file's order.
    pub names: Vec<NodeName>,
    /// Members that do not answer, each as it last was and with the reason.
    pub away: BTreeMap<NodeName, (Machine, Problem)>,
    network: Candidate,
    pub secrets: Secrets,
}

#[derive(Clone, Copy)]
pub struct DiscoveryOptions<'a> {
    pub definition: &'a Definition,
    /// Set if changes will follow.
    pub lock: Option<&'a NodeLock<'a>>,
    pub skip_unreachable: bool,
}

impl Discovery {
    pub async fn take(
        cluster: &Cluster,
        target: &Machines,
        options: DiscoveryOptions<'_>,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        reporter.stage(format!("Looking at {}", counted(target.hosts.len(), "host")));
        let (mut links, machines, stored) = admit(cluster, target, options).await?;
        let assignment = membership::assign(&machines)?;
        let network = match cluster.wireguard {
            true => network::mesh(&machines, &assignment.names, cluster.subnet)?,
            false => prove_network(cluster, &mut links, &machines).await?,
        };
        let mesh_keys = assignment.names.iter().filter(|_| cluster.wireguard).map(|name| mesh::key_of(*name));
        let secrets =
            Secrets::obtain(&stored, stacks::secrets(cluster).chain(mesh_keys).collect(), options.definition, reporter)
                .await?;
        let (mut connections, mut away) = (Connections::default(), BTreeMap::new());
        for ((name, link), machine) in assignment.names.iter().zip(links).zip(machines) {
            match link {
                Ok(link) => connections.add(*name, link, machine),
                Err(problem) => drop(away.insert(*name, (machine, problem))),
            }
        }
        for crowd in group::crowds(&away, |(_, a), (_, b)| a.1.fix == b.1.fix) {
            let (names, cause) = (NodeName::list(crowd.iter().map(|(name, _)| **name)), &crowd[0].1.1.cause);
            reporter.warn(format!("{names} is skipped until an `up` reaches it: {cause}"));
        }
        let mut discovery =
            Self { cluster: cluster.clone(), nodes: connections, names: assignment.names, away, network, secrets };
        discovery.add_departing(&assignment.departing, target, options, reporter).await?;
        Ok(discovery)
    }

    /// From the latest facts.
    pub fn fleet(&self) -> Result<Fleet, Problem> {
        let machine = |name| self.nodes.machines.get(name).unwrap_or_else(|| &self.away[name].0).clone();
        let machines: Vec<Machine> = self.names.iter().map(machine).collect();
        Fleet::assemble(&self.cluster, &machines, &self.names, &self.network, self.secrets.fingerprints.clone())
    }

    pub fn cluster_id(&self) -> Option<&str> {
        membership::membership(&self.nodes.machines[&NodeName::HEAD]).map(|head| head.cluster_id.as_str())
    }

    /// Gives a record to each machine that has none. The head is first, since the others' records refer to its.
    pub async fn enrol(&mut self) -> Result<()> {
        let cluster_id = self.cluster_id().map_or_else(|| local::random_hex(8), |id| Ok(id.to_owned()))?;
        let Connections { links, machines } = &mut self.nodes;
        let mut new = links.iter_mut().filter(|(node, _)| machines[node].facts.record.is_none()).map(|(node, link)| {
            let cluster = self.cluster.name.clone();
            let membership = Membership { format: FORMAT, cluster, cluster_id: cluster_id.clone(), node: *node };
            async move { link.enrol(&membership).await }
        });
        connections::all(new.next()).await?;
        connections::all(new).await.map(drop)
    }

    async fn add_departing(
        &mut self,
        members: &[Member],
        target: &Machines,
        options: DiscoveryOptions<'_>,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let cluster_id = self.cluster_id();
        let visits = members.iter().map(async |member| {
            let mut link = match Connection::open(&target.ssh, &member.host).await {
                Ok(link) => link,
                Err(problem) if options.skip_unreachable => {
                    reporter.warn(format!("{} is left as it is: {}", member.node, problem.cause));
                    return Ok(None);
                }
                Err(problem) => {
                    let cause = format!("{} left the file but cannot be cleaned: {}", member.node, problem.cause);
                    let fix = "bring it back; if it is gone for good, add --skip-unreachable";
                    return Err(Problem::new(Code::NeedsSkipUnreachable, cause, fix));
                }
            };
            let machine = link.gather().await?;
            // The member's address may have gone to another machine since.
            let is_ours = |theirs: &Membership| Some(&*theirs.cluster_id) == cluster_id && theirs.node == member.node;
            if !membership::membership(&machine).is_some_and(is_ours) {
                return Ok(None);
            }
            if options.lock.is_some() {
                link.arrive(options.lock, false).await.lock?;
            }
            Ok(Some((member.node, link, machine)))
        });
        for (node, link, machine) in connections::all(visits).await?.into_iter().flatten() {
            self.nodes.add(node, link, machine);
        }
        Ok(())
    }
}
