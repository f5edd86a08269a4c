//! `reboot`: drain, wait for the jobs, reboot, check, and return.
//!
//! Invariant: the cluster holds all of its state. A node's reason says that it is on its way, and a file in `/run`, made
//! before the reason, that it has not rebooted yet.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use inspan_core::health::reasons;
use inspan_core::machines::Facts;
use inspan_core::machines::fleet::membership::membership;
use inspan_core::machines::reboot::{self as judge, Phase};
use inspan_core::spec::Target;
use inspan_core::{Action, Change, Choice, Code, Harm, Host, NodeName, Preview, Problem, StackName, Subject, Work};
use inspan_process::{Backoff, poll};
use serde::Serialize;

use super::access::Nodes;
use super::{OwnMachines, Source, reboot};
use crate::lifecycle::NOTHING_CHANGED;
use crate::maintenance::each;
use crate::{Approver, Connection, Definition, Error, Reporter, Result, Scheduler, check};

/// For the units of a node that answers again. Fabric Manager takes minutes.
const START_LIMIT: Duration = Duration::from_secs(300);
/// For a check that fails at first. RDMA ports train for a minute, and NFS takes no write for 90 s after its server's boot.
const SETTLE_LIMIT: Duration = Duration::from_secs(120);
/// After this long with no job, Slurm's order cannot have reached the node.
const SLURM_LIMIT: Duration = Duration::from_secs(60);
const HEAD_NOTE: &str = "The head has /shared and the scheduler, so it waits for the jobs of every node.";

/// One that the user has agreed to.
pub struct Reboot<'a> {
    definition: &'a Definition,
    nodes: Nodes,
    /// The one that runs, whatever the file says by now.
    stack: StackName,
    scheduler: Box<dyn Scheduler>,
    force: bool,
    /// All of the cluster's.
    members: Vec<NodeName>,
    pending: BTreeMap<NodeName, Progress>,
    result: Rebooted,
}

struct Progress {
    host: Host,
    phase: Phase,
    since: Instant,
    /// Whether this run has given the order itself.
    is_ordered: bool,
    /// When it first failed the check after its reboot.
    failing_since: Option<Instant>,
}

#[derive(Debug, Default, Serialize)]
pub struct Rebooted {
    pub returned: Vec<String>,
    /// Those that passed and stay drained, each with the reason that it had.
    pub drained: BTreeMap<String, String>,
    /// Each with the cause.
    pub failed: BTreeMap<String, String>,
}

impl<'a> Reboot<'a> {
    /// Looks and asks, and changes nothing.
    pub async fn plan(definition: &'a Definition, list: &str, force: bool, approver: &dyn Approver) -> Result<Self> {
        let source = match &definition.cluster.target {
            Target::Ssh(target) => Source::Listed(target),
            Target::Sandbox(shape) => Source::Sandbox(shape),
            _ => {
                let fix = "use `inspan drain -w NODES`, have the machines' owner reboot them, then use `undrain`";
                return Err(Error::unsupported("inspan reboots only machines that it set up", fix));
            }
        };
        let backend = OwnMachines { definition, source };
        let nodes = Nodes::of(&backend).await?;
        let all = nodes.members().await?;
        let members = all.iter().map(|member| member.node).collect();
        let listed = nodes.select(all, Some(list))?;
        let head = facts_of(&nodes, NodeName::HEAD, nodes.target.head()).await?;
        let stack = head.roster.as_ref().and_then(|roster| StackName::from_word(&roster.stack));
        let stack = stack.ok_or_else(|| definition.not_up())?;
        let scheduler = backend.scheduler_of(stack).await?;
        let out = scheduler.drained().await?;

        let seen = join_all(listed.iter().map(|member| facts_of(&nodes, member.node, &member.host))).await;
        let (mut changes, mut pending, mut problems) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (member, facts) in listed.into_iter().zip(seen) {
            let (node, host) = (member.node, member.host);
            let has_begun = out.get(&node.to_string()).is_some_and(|reason| reasons::is_reboot(reason));
            let change = |action, detail| Change::new(Subject::Node(node), "machine", action, detail);
            let (phase, change) = match facts {
                Ok(facts) if !facts.is("systemd") => {
                    let fix = format!(
                        "use `inspan drain -w {node}`, restart it at its provider, then run `up` and `undrain`"
                    );
                    problems.push(Problem::new(Code::Unsupported, "has no systemd to reboot it", fix).on(node));
                    continue;
                }
                Ok(facts) if !has_begun || facts.is("rebooting") => {
                    let work = judge::work(stack, &head, node, &facts);
                    let detail = if force { "reboot it now" } else { "reboot it once its jobs have ended" };
                    let harm = Harm::ending(&work).filter(|_| force);
                    (Phase::Busy(Work::Idle), Change { harm, ..change(Action::Restart, detail) })
                }
                Err(problem) if !has_begun => {
                    problems.push(problem);
                    continue;
                }
                _ => (Phase::Away, change(Action::Run, "check it after the reboot that has begun")),
            };
            changes.push(change);
            pending
                .insert(node, Progress { host, phase, since: Instant::now(), is_ordered: false, failing_since: None });
        }
        Error::unless_empty(problems)?;
        let note = (pending.contains_key(&NodeName::HEAD) && !force).then_some(HEAD_NOTE);
        if !approver.approve(&Preview { note, ..Preview::bare(&definition.cluster.name, changes) }) {
            return Err(Error::new(Code::Cancelled, NOTHING_CHANGED, "run the command again and answer `y` to go on"));
        }
        Ok(Self { definition, nodes, stack, scheduler, force, members, pending, result: Rebooted::default() })
    }

    /// Whether the cluster finishes it by itself, once it has begun.
    pub fn is_unattended(&self) -> bool {
        self.stack == StackName::Slurm && !self.force
    }

    pub async fn run(mut self, reporter: &dyn Reporter) -> Result<Rebooted> {
        self.drain(reporter).await?;
        let mut heard = Instant::now();
        let look = async || {
            match self.advance(reporter).await {
                Ok(()) => heard = Instant::now(),
                Err(error) if heard.elapsed() > reboot::TIMEOUT => return Err(error),
                // The head may be the one that reboots.
                Err(error) => {
                    let cluster = Subject::Other(self.nodes.name.clone());
                    reporter.note(cluster, format!("trying again, since {}", error.first_line()));
                }
            }
            Ok(self.pending.is_empty().then_some(()))
        };
        poll(Backoff::millis(2000, 30_000), Duration::MAX, look).await?;
        Ok(self.result)
    }

    async fn drain(&self, reporter: &dyn Reporter) -> Result<()> {
        let out = self.scheduler.drained().await?;
        let due: Vec<NodeName> = self.those(|progress| progress.phase != Phase::Away);
        if !due.is_empty() {
            reporter.stage(format!("Draining {}", NodeName::list(due.iter().copied())));
        }
        let drain = async |node: &NodeName| {
            let reason = reason_for(&out, *node);
            self.open(*node).await?.ask("prepare its reboot", "expect_reboot").await?;
            match self.stack {
                StackName::Slurm => self.tell_slurm(if self.force { "take" } else { "ask" }, *node, &reason).await,
                _ => self.scheduler.drain(&node.to_string(), Some(&reason)).await,
            }
        };
        // Slurm's head would reboot at once if no other node had a reboot ahead.
        let (head, workers) = due.split_at(usize::from(due.first() == Some(&NodeName::HEAD)));
        each(workers, &drain).await?;
        each(head, &drain).await
    }

    /// One look at the cluster, and the steps that it allows.
    async fn advance(&mut self, reporter: &dyn Reporter) -> Result<()> {
        let out = self.look(reporter).await?;
        let is_late = |progress: &Progress, limit| progress.since.elapsed() > limit;
        let is_settled = |progress: &Progress| match progress.phase {
            Phase::Busy(_) | Phase::Free => progress.is_ordered && is_late(progress, reboot::TIMEOUT),
            Phase::Away => is_late(progress, reboot::TIMEOUT),
            Phase::Starting(_) => is_late(progress, START_LIMIT),
            Phase::Back => true,
        };
        // With two looks, a job that was being started at the first one shows.
        let patience = if self.is_unattended() { SLURM_LIMIT } else { Duration::from_secs(1) };
        let mut due = self.those(|progress| match progress.phase {
            _ if progress.is_ordered => false,
            Phase::Busy(_) => self.force,
            Phase::Free => self.force || is_late(progress, patience),
            _ => false,
        });
        // The others need the head to start and to be checked, so it reboots last, and all are checked after that.
        let is_heads_turn = self.those(|progress| !is_settled(progress)) == [NodeName::HEAD];
        due.retain(|node| *node != NodeName::HEAD || is_heads_turn);
        if !due.is_empty() {
            return self.order(&due, &out, reporter).await;
        }
        if self.pending.get(&NodeName::HEAD).is_none_or(is_settled) {
            self.conclude(&self.those(is_settled), reporter).await?;
        }
        Ok(())
    }

    /// Renews each node's phase, and returns the reasons.
    async fn look(&mut self, reporter: &dyn Reporter) -> Result<BTreeMap<String, String>> {
        let head = facts_of(&self.nodes, NodeName::HEAD, self.nodes.target.head()).await?;
        // Ahead of the nodes' facts: a reason that is lifted after a reboot must not look like one that was called off.
        let out = self.scheduler.drained().await?;
        let looks = self.pending.iter().map(async |(node, progress)| match *node {
            NodeName::HEAD => Some(head.clone()),
            _ => facts_of(&self.nodes, *node, &progress.host).await.ok(),
        });
        let seen = join_all(looks).await;
        for (node, facts) in self.those(|_| true).into_iter().zip(seen) {
            let phase = judge::phase(self.stack, &head, node, facts.as_ref());
            let is_wanted = out.get(&node.to_string()).is_some_and(|reason| reasons::is_reboot(reason));
            let Some(progress) = self.pending.get_mut(&node) else { continue };
            if matches!(phase, Phase::Busy(_) | Phase::Free) && !is_wanted && !progress.is_ordered {
                self.pending.remove(&node);
                self.result.failed.insert(node.to_string(), "its reboot was called off".to_owned());
                continue;
            }
            let is_cut_short = self.force && matches!(phase, Phase::Busy(_));
            if let Some(news) = news(node, &phase).filter(|_| phase != progress.phase && !is_cut_short) {
                reporter.stage(news);
            }
            if std::mem::discriminant(&phase) != std::mem::discriminant(&progress.phase) {
                progress.since = Instant::now();
            }
            progress.phase = phase;
        }
        Ok(out)
    }

    async fn order(&mut self, due: &[NodeName], out: &BTreeMap<String, String>, reporter: &dyn Reporter) -> Result<()> {
        reporter.stage(format!("Rebooting {}", NodeName::list(due.iter().copied())));
        let order = async |node: &NodeName| {
            if self.stack == StackName::Slurm {
                self.tell_slurm(if self.force { "evict" } else { "take" }, *node, &reason_for(out, *node)).await?;
            }
            let mut link = self.open(*node).await?;
            // Slurm's own order may have got through by now.
            if link.shell.run("has_rebooted").await.is_err() {
                reboot::begin(&mut link).await?;
            }
            Ok(())
        };
        each(due, order).await?;
        for (_, progress) in self.pending.iter_mut().filter(|(node, _)| due.contains(node)) {
            (progress.is_ordered, progress.since) = (true, Instant::now());
        }
        Ok(())
    }

    async fn conclude(&mut self, nodes: &[NodeName], reporter: &dyn Reporter) -> Result<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        let nodelist = nodes.iter().chain(&self.peers().await?).map(ToString::to_string).collect();
        let options = check::Options { nodelist, ..Default::default() };
        let report = check::check(self.definition, &options, reporter).await?.report;
        // Someone may have drained it meanwhile.
        let out = self.scheduler.drained().await?;
        for (node, name) in nodes.iter().zip(options.nodelist) {
            let Some(progress) = self.pending.get_mut(node) else { continue };
            let mut fault = match &progress.phase {
                Phase::Busy(_) | Phase::Free => Some("stack: it did not reboot when it was told to".to_owned()),
                Phase::Away => Some(format!("probe: it {}", reboot::NOT_BACK)),
                Phase::Starting(lacking) => reasons::fault(&report, &name).or(Some(format!("stack: {lacking}"))),
                Phase::Back => reasons::fault(&report, &name),
            };
            let now = out.get(&name).map(String::as_str);
            if reasons::after_reboot(now, fault.as_deref()).is_none() {
                fault = self.scheduler.resume(&name).await.err().map(|error| format!("stack: {}", error.first_line()));
            }
            if let Some(fault) = fault.as_ref().filter(|_| progress.phase == Phase::Back)
                && progress.failing_since.get_or_insert_with(Instant::now).elapsed() < SETTLE_LIMIT
            {
                // A return that failed halfway has lifted the drain.
                self.scheduler.drain(&name, Some(&reason_for(&out, *node))).await?;
                reporter.stage(format!("{node} has not passed yet: {fault}"));
                continue;
            }
            let reason = reasons::after_reboot(now, fault.as_deref());
            if reason.is_some() {
                self.scheduler.drain(&name, reason.as_deref()).await?;
            }
            match (fault, reason) {
                (Some(fault), _) => _ = self.result.failed.insert(name, fault),
                (None, Some(reason)) => _ = self.result.drained.insert(name, reason),
                (None, None) => {
                    reporter.stage(format!("{node} is returned"));
                    self.result.returned.push(name);
                }
            }
            self.pending.remove(node);
        }
        Ok(())
    }

    /// Nodes in service to check beside the others: a link, an MTU or a clock cannot be judged on one node.
    async fn peers(&self) -> Result<Vec<NodeName>> {
        let out = self.scheduler.drained().await?;
        let is_serving = |node: &&NodeName| !self.pending.contains_key(node) && !out.contains_key(&node.to_string());
        // With two, a fault between them shows whose it is.
        Ok(self.members.iter().filter(is_serving).take(2).copied().collect())
    }

    fn those(&self, is_meant: impl Fn(&Progress) -> bool) -> Vec<NodeName> {
        self.pending.iter().filter(|(_, progress)| is_meant(progress)).map(|(node, _)| *node).collect()
    }

    async fn open(&self, node: NodeName) -> Result<Connection, Problem> {
        Connection::open(&self.nodes.target.ssh, &self.pending[&node].host).await
    }

    async fn tell_slurm(&self, action: &str, node: NodeName, reason: &str) -> Result<()> {
        let args = [action, &node.to_string(), reason, include_str!("scripts/slurm-reboot-head.sh"), reasons::REBOOT];
        let done = self.nodes.transport().await?.run_as_root(include_str!("scripts/slurm-reboot.sh"), &args).await;
        Ok(done.map(drop).map_err(|problem| problem.on(node))?)
    }
}

fn reason_for(out: &BTreeMap<String, String>, node: NodeName) -> String {
    reasons::rebooting(out.get(&node.to_string()).and_then(|now| reasons::lasting(now)).as_deref())
}

/// An address may lead to another machine by now, which must not be rebooted.
async fn facts_of(nodes: &Nodes, node: NodeName, host: &Host) -> Result<Facts, Problem> {
    let machine = Connection::open(&nodes.target.ssh, host).await?.gather().await?;
    if membership(&machine).is_some_and(|own| own.cluster == nodes.name && own.node == node) {
        return Ok(machine.facts);
    }
    Err(Problem::new(Code::NotOurs, format!("is not {node} of `{}`", nodes.name), "see `inspan status`").on(host))
}

fn news(node: NodeName, phase: &Phase) -> Option<String> {
    match phase {
        Phase::Busy(Work::Running(jobs)) => {
            let more = if jobs.len() > 5 { ", ..." } else { "" };
            Some(format!("{node} waits for {}{more}", jobs[..jobs.len().min(5)].join(", ")))
        }
        Phase::Busy(Work::Unknown(why)) => Some(format!("{node} waits, since {why}")),
        Phase::Busy(Work::Idle) | Phase::Free => None,
        Phase::Away => Some(format!("{node} does not answer yet")),
        Phase::Starting(lacking) => Some(format!("{node} has rebooted, and is starting: {lacking}")),
        Phase::Back => Some(format!("{node} is back")),
    }
}
