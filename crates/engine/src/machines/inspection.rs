//! Checks machines over their own SSH connections, as the login user, so that a broken stack is no obstacle.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::future::join_all;
use inspan_core::choice::Choice;
use inspan_core::health::{self, Complaint, Launcher, Outputs, Round, drain};
use inspan_core::machines::facts::Facts;
use inspan_core::machines::resource::file_id;
use inspan_core::machines::stacks::{self, base, slurm};
use inspan_core::machines::status::Sighting;
use inspan_core::node::NodeName;
use inspan_core::problem::Problem;
use inspan_core::script::join;
use inspan_core::spec::{Host, StackName};
use inspan_core::status::{State, Status};
use inspan_core::work::Work;

use super::access::Nodes;
use super::{Machines, OwnMachines, status, up};
use crate::check::hold::{self, Hold};
use crate::check::{self, Inspection, Options};
use crate::error::{Error, Result};
use crate::local;
use crate::operator::Operator;

pub struct Surveyed {
    target: Machines,
    /// Of the nodes to check.
    sightings: Vec<Sighting>,
    head: Option<Facts>,
    status: Status,
    has_mpi: bool,
}

impl Surveyed {
    pub async fn take(own: &OwnMachines<'_>, options: &Options, operator: &dyn Operator) -> Result<Self> {
        let nodes = Nodes::of(own).await?;
        if options.install_probe {
            up::install_probe(own.definition, &nodes.target, operator).await?;
        }
        let cluster = &own.definition.cluster;
        let mut sightings = status::sightings(&cluster.name, &nodes.target, &nodes.remembered).await;
        let status = Status::judge(cluster, &sightings);
        let head = sightings.iter().find(|own| own.node == NodeName::HEAD).and_then(|own| own.facts.clone().ok());
        sightings.retain(|sighting| sighting.member.is_some());
        if sightings.is_empty() {
            return Err(
                Problem::new(format!("there is no node to check: {}", status.stack_detail), "run `inspan up`").into()
            );
        }
        check::check_listed(options, &sightings.iter().map(|own| own.node.to_string()).collect::<Vec<_>>())?;
        sightings.retain(|own| options.nodelist.is_empty() || options.nodelist.contains(&own.node.to_string()));
        Ok(Self { target: nodes.target, sightings, head, status, has_mpi: cluster.mpi })
    }

    fn stack(&self) -> Option<StackName> {
        StackName::from_word(self.status.stack)
    }

    fn host(&self, name: &str) -> Option<&Host> {
        self.sightings.iter().find(|own| own.node.to_string() == name).map(|own| &own.host)
    }

    /// A script and its arguments, as root.
    async fn on_head(&self, words: &[&str]) -> Result<String, Problem> {
        let mut command = self.target.ssh.as_root(self.target.head(), &[&["sh", "-c"], words].concat());
        local::output(&mut command, "see `inspan status`").await
    }

    /// As the nodes themselves know it.
    fn working(&self) -> BTreeSet<String> {
        let has_work = |sighting: &&Sighting| {
            let Ok(facts) = &sighting.facts else { return false };
            // A Ray job's driver is on the head, and its tasks show when their nodes are held.
            let counts = self.stack() != Some(StackName::Ray) || sighting.node == NodeName::HEAD;
            let work = stacks::work(self.head.as_ref().unwrap_or(facts), sighting.node, Some(facts));
            (if counts { work } else { base::jobs(facts) }) != Work::Idle
        };
        self.sightings.iter().filter(has_work).map(|sighting| sighting.node.to_string()).collect()
    }
}

#[async_trait(?Send)]
impl Inspection for Surveyed {
    fn cluster(&self) -> health::Cluster {
        let members = self.sightings.iter().filter_map(|sighting| sighting.member.as_ref());
        let nodes = members.map(|own| health::Node {
            name: own.node.to_string(),
            address: own.address,
            gpus: Some(own.gpus as u32),
        });
        let has_shared = self.head.as_ref().is_some_and(|head| head.owns(&file_id("/shared/hostfile")));
        health::Cluster {
            shared: has_shared.then(|| "/shared".to_owned()),
            names_resolve: true,
            launcher: self.has_mpi.then_some(Launcher::Mpirun),
            ..health::Cluster::new(nodes.collect())
        }
    }

    fn complaints(&self) -> Result<Vec<Complaint>, String> {
        if self.head.is_none() || self.status.state == State::Installing {
            return Err(self.status.stack_detail.clone());
        }
        let degraded = self.status.nodes.iter().filter(|node| node.state == State::Degraded);
        Ok(degraded.map(|node| Complaint { node: Some(node.name.clone()), text: node.detail.clone() }).collect())
    }

    async fn run(&self, round: &Round) -> Outputs {
        let runs = round.nodes.iter().filter_map(|name| Some((name, self.host(name)?))).map(async |(name, host)| {
            let line = format!("INSPAN_NODE={name} exec {}", round.script.command_line());
            let line = format!("exec {}", join(["bash", "-lc", &line]));
            let mut command = check::piped(self.target.ssh.unattended(host, &line));
            (
                name.clone(),
                check::output_within(round.limit, self.target.ssh.paced(async { command.output().await })).await,
            )
        });
        join_all(runs).await.into_iter().collect()
    }

    async fn hold(&self) -> Result<Hold> {
        let (ssh, head, nodes) = (&self.target.ssh, self.target.head(), self.cluster().nodes);
        let is_serving =
            self.status.nodes.first().is_some_and(|head| head.state == State::Ready || drain::is_ours(&head.detail));
        let as_root = |words: Vec<String>| ssh.as_root(head, &words.iter().map(String::as_str).collect::<Vec<_>>());
        let command = match self.stack() {
            Some(StackName::Slurm) => as_root(hold::in_slurm(&nodes)),
            Some(StackName::Kubernetes) => as_root(hold::in_k3s(&nodes)),
            Some(StackName::Ray) => ssh.unattended(head, &join(hold::in_ray("/opt/inspan/ray/bin/python", &nodes))),
            _ => return Ok(Hold::of_nothing(self.working())),
        };
        let mut hold = match Hold::by(command).await {
            // A scheduler that is down starts nothing.
            Err(_) if !is_serving => Hold::of_nothing(BTreeSet::new()),
            hold => hold?,
        };
        hold.busy.extend(self.working());
        Ok(hold)
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        if self.stack() == Some(StackName::Kubernetes) {
            let listed = self.on_head(&[check::CORDON, "inspan", check::DRAINED_ANNOTATION, "list"]).await?;
            let pairs = listed.lines().filter_map(|line| line.split_once('|'));
            return Ok(pairs.map(|(node, reason)| (node.to_owned(), reason.to_owned())).collect());
        }
        if self.stack() != Some(StackName::Slurm) {
            let cause = format!("the stack `{}` cannot take a node out of service", self.status.stack);
            return Err(Error::usage(
                cause,
                "leave out --drain; to remove a node, take it out of the file and run `up`",
            ));
        }
        let unreachable =
            || Problem::new(self.status.stack_detail.clone(), "draining needs the head; leave out --drain");
        Ok(slurm::drained(self.head.as_ref().ok_or_else(unreachable)?))
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let script: &[&str] = match self.stack() {
            Some(StackName::Kubernetes) => &[check::CORDON, "inspan", check::DRAINED_ANNOTATION],
            _ => &[check::DRAIN, "inspan"],
        };
        Ok(self
            .on_head(&[script, &[node, reason.unwrap_or_default()]].concat())
            .await
            .map(drop)
            .map_err(|why| why.on(node))?)
    }
}
