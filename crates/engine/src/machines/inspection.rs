//! Checks machines over their own SSH connections, as the login user, so that a broken stack is no obstacle.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::future::join_all;
use inspan_core::health::{self, Complaint, Launcher, Outputs, Round, drain};
use inspan_core::machines::stacks::k3s::NODE_SETTINGS;
use inspan_core::machines::stacks::{self, base};
use inspan_core::machines::{Facts, NodeObservation, file_id};
use inspan_core::{Choice, Code, Host, NodeName, StackName, State, Status, Work, join};

use super::access::Nodes;
use super::{Machines, OwnMachines, status, up};
use crate::check::{self, Inspection, Options};
use crate::schedulers::hold::Hold;
use crate::{Error, Reporter, Result, Scheduler};

pub struct OnMachines {
    target: Machines,
    /// Of the nodes to check.
    observations: Vec<NodeObservation>,
    head: Option<Facts>,
    status: Status,
    has_mpi: bool,
    scheduler: Result<Box<dyn Scheduler>>,
}

impl OnMachines {
    pub async fn take(backend: &OwnMachines<'_>, options: &Options, reporter: &dyn Reporter) -> Result<Self> {
        let nodes = Nodes::of(backend).await?;
        if options.install_probe {
            up::install_probe(backend.definition, &nodes.target, reporter).await?;
        }
        let cluster = &backend.definition.cluster;
        let mut observations = status::observations(&cluster.name, &nodes.target, &nodes.remembered).await?;
        let status = Status::judge(cluster, &observations);
        let head =
            observations.iter().find(|seen| seen.node == NodeName::HEAD).and_then(|seen| seen.facts.clone().ok());
        observations.retain(|observation| observation.member.is_some());
        if observations.is_empty() {
            let cause = format!("there is no node to check: {}", status.stack_detail);
            return Err(Error::new(Code::NotUp, cause, "run `inspan up`"));
        }
        // Only root can keep jobs off nodes in these.
        let holds_as_root = [StackName::Slurm.word(), StackName::Kubernetes.word()].contains(&status.stack);
        if head.as_ref().is_some_and(|head| head.is("unprivileged")) && (options.drain || options.deep && holds_as_root)
        {
            let flag = if options.drain { "--drain" } else { "--deep" };
            let fix = "leave it out, or ask the cluster's administrator";
            return Err(Error::new(Code::Denied, format!("{flag} takes nodes from jobs, which needs sudo"), fix));
        }
        check::check_listed(options, &observations.iter().map(|seen| seen.node.to_string()).collect::<Vec<_>>())?;
        observations.retain(|seen| options.nodelist.is_empty() || options.nodelist.contains(&seen.node.to_string()));
        let has_rdma =
            |seen: &NodeObservation| seen.facts.as_ref().is_ok_and(|facts| facts.owns(&file_id(NODE_SETTINGS)));
        if options.deep && observations.iter().filter(|seen| has_rdma(seen)).count() > 1 {
            reporter
                .warn("this checks the machines; add --image to see whether NCCL uses RDMA in a job's pods".to_owned());
        }
        let scheduler = match StackName::from_word(status.stack).filter(|_| head.is_some()) {
            Some(stack) => backend.scheduler_of(stack).await,
            None => {
                Err(Error::new(Code::Unreachable, &status.stack_detail, "draining needs the head; leave out --drain"))
            }
        };
        Ok(Self { target: nodes.target, observations, head, status, has_mpi: cluster.mpi, scheduler })
    }

    fn host(&self, name: &str) -> Option<&Host> {
        self.observations.iter().find(|seen| seen.node.to_string() == name).map(|seen| &seen.host)
    }

    fn scheduler(&self) -> Result<&dyn Scheduler> {
        self.scheduler.as_deref().map_err(Error::clone)
    }

    /// As the nodes themselves know it.
    fn working(&self) -> BTreeSet<String> {
        let has_work = |observation: &&NodeObservation| {
            let Ok(facts) = &observation.facts else { return false };
            // A Ray job's driver is on the head, and its tasks show when their nodes are held.
            let counts = self.status.stack != StackName::Ray.word() || observation.node == NodeName::HEAD;
            let work = stacks::work(self.head.as_ref().unwrap_or(facts), observation.node, Some(facts));
            (if counts { work } else { base::jobs(facts) }) != Work::Idle
        };
        self.observations.iter().filter(has_work).map(|observation| observation.node.to_string()).collect()
    }
}

#[async_trait(?Send)]
impl Inspection for OnMachines {
    fn cluster(&self) -> health::Cluster {
        let members = self.observations.iter().filter_map(|observation| observation.member.as_ref());
        let nodes = members.map(|member| health::Node {
            name: member.node.to_string(),
            address: member.address,
            gpus: Some(member.gpus as u32),
        });
        let has_shared = self.head.as_ref().is_some_and(|head| head.owns(&file_id("/shared/hostfile")));
        health::Cluster {
            shared: has_shared.then(|| "/shared".to_owned()),
            names_resolve: true,
            imex_by_job: self.status.stack == StackName::Kubernetes.word(),
            launcher: self.has_mpi.then_some(Launcher::Mpirun),
            ..health::Cluster::new(nodes.collect())
        }
    }

    fn complaints(&self) -> Result<Vec<Complaint>, String> {
        if self.head.is_none() || self.status.state == State::Installing {
            return Err(self.status.stack_detail.clone());
        }
        let degraded = self.status.nodes.iter().filter(|node| node.state == State::Degraded);
        let complaints: Vec<_> =
            degraded.map(|node| Complaint { node: Some(node.name.clone()), text: node.detail.clone() }).collect();
        let is_closed = self.head.as_ref().is_some_and(|head| head.is("scheduler_closed"));
        if is_closed && complaints.is_empty() { Err("this login has no right to".to_owned()) } else { Ok(complaints) }
    }

    async fn run(&self, round: &Round) -> Outputs {
        let guest = if self.head.as_ref().is_some_and(|head| head.is("unprivileged")) { "INSPAN_GUEST=1 " } else { "" };
        let runs = round.nodes.iter().filter_map(|name| Some((name, self.host(name)?))).map(async |(name, host)| {
            let line = format!("{guest}INSPAN_NODE={name} exec {}", round.script.command_line());
            let line = format!("exec {}", join(["bash", "-lc", &line]));
            // The limit runs from the node's turn to log in, which may be minutes away behind a bastion.
            let output = check::output_within(round.limit, self.target.ssh.unattended(host, &line));
            (name.clone(), self.target.ssh.paced(output).await)
        });
        join_all(runs).await.into_iter().collect()
    }

    async fn hold(&self) -> Result<Hold> {
        let is_serving =
            self.status.nodes.first().is_some_and(|head| head.state == State::Ready || drain::is_ours(&head.detail));
        let mut hold = match async { self.scheduler()?.hold(&self.cluster().nodes).await }.await {
            // A scheduler that is down starts nothing.
            Err(_) if !is_serving => Hold::default(),
            hold => hold?,
        };
        hold.busy.extend(self.working());
        Ok(hold)
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        self.scheduler()?.drained().await
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        self.scheduler()?.drain(node, reason).await
    }
}
