//! What the stages know: the nodes, what they have installed, and which of them are still worth testing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::{Script, Sections};

use super::SLACK;
use crate::health::parse::{Ran, quantity, short};
use crate::health::quick::{Fleet, Machine};
use crate::health::round::{Outputs, Round, probe_script, sections};
use crate::health::{Deep, Finding, Floors, Report, Scope, Verdict};

/// After these failures a node would only hold up its partners in any test across nodes.
pub const NETWORK_CHECKS: [&str; 4] = ["tools", "link", "mtu", "tcp"];

/// Containers on one machine take processor time from each other, so their speeds differ widely.
const SHARED_KERNEL_SHARE: f64 = 0.1;
/// Each round has ports of its own, so that a process left from an earlier one cannot fail it.
const PORTS_A_ROUND: u16 = 32;

pub struct Tools(Result<Sections, String>);

impl Tools {
    pub fn round(fleet: &Fleet) -> Option<Round> {
        let deep = &fleet.settings.deep;
        let script = probe_script!("programs.sh", "tools.sh")
            .args([deep.nccl_tests.as_deref().unwrap_or_default(), &deep.probe, &fleet.limits().fenced_ports()])
            .arg(super::matmul::SIMULATION)
            .args(fleet.machines.iter().map(|machine| machine.node.entry()));
        let context = DeepContext { fleet, tools: &[], rounds: 0 };
        (!fleet.machines.is_empty())
            .then(|| context.round("Looking for test programs".into(), context.nodes(), script, 60))
    }

    pub fn read(machine: &Machine, outputs: &Outputs) -> Self {
        let whole = |said: Sections| if said.has("tools") { Ok(said) } else { Err("its output was cut short".into()) };
        Self(sections(outputs, machine.name()).and_then(whole))
    }

    pub fn has(&self, tool: &str) -> bool {
        self.0.as_ref().is_ok_and(|said| said.flag("tools", tool))
    }

    /// Why an nccl-tests that is installed does not start.
    pub fn nccl_tests_trouble(&self) -> Option<String> {
        self.0.as_ref().ok()?.value("tools", "nccl_tests_trouble").filter(|why| !why.is_empty()).map(short)
    }

    /// The rate of the port on the private network, where that is a real one.
    pub fn port_gigabits(&self) -> Option<f64> {
        let megabits = quantity(self.0.as_ref().ok()?.value("tools", "megabits")?)?;
        (megabits > 0.0).then_some(megabits / 1000.0)
    }
}

pub struct DeepContext<'a> {
    pub fleet: &'a Fleet,
    pub tools: &'a [Tools],
    pub rounds: u16,
}

impl DeepContext<'_> {
    pub fn nodes(&self) -> std::ops::Range<usize> {
        0..self.fleet.machines.len()
    }

    pub fn machine(&self, node: usize) -> &Machine {
        &self.fleet.machines[node]
    }

    pub fn names(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<String> {
        nodes.into_iter().map(|node| self.machine(node).name().to_owned()).collect()
    }

    pub fn deep(&self) -> &Deep {
        &self.fleet.settings.deep
    }

    pub fn floors(&self) -> &Floors {
        &self.fleet.settings.floors
    }

    pub fn cpu_peer_share(&self) -> f64 {
        let share = self.floors().cpu_peer_share;
        if self.fleet.shares_one_kernel() { share.min(SHARED_KERNEL_SHARE) } else { share }
    }

    pub fn port(&self) -> u16 {
        self.fleet.limits().port + self.rounds % 16 * PORTS_A_ROUND
    }

    pub fn round(&self, title: String, nodes: impl IntoIterator<Item = usize>, script: Script, seconds: u32) -> Round {
        Round { title, nodes: self.names(nodes), script, limit: Duration::from_secs(seconds.into()) + SLACK }
    }

    /// A group as a script takes it. `more` follows each node's name and address.
    pub fn argument(&self, group: &[usize], more: &str) -> String {
        group.iter().map(|node| self.machine(*node).node.entry() + more).collect::<Vec<_>>().join(",")
    }

    /// The command that a node ran as `section`, or why it ran none.
    pub fn ran(&self, node: usize, outputs: &Outputs, section: &str) -> Result<Ran, String> {
        let name = self.machine(node).name();
        match sections(outputs, name) {
            Ok(said) if said.has(section) => Ok(Ran::of(&said, section)),
            Ok(_) => Err(format!("{name} gave no result")),
            Err(why) => Err(format!("{name}: {why}")),
        }
    }

    /// The nodes that have failed none of the checks whose names start like these.
    pub fn standing(&self, report: &Report, checks: &[&str]) -> Vec<usize> {
        let failures =
            report.results.iter().filter(|finding| finding.verdict == Verdict::Fail && finding.scope != Scope::Link);
        let failures = failures.filter(|finding| checks.iter().any(|check| finding.check.starts_with(check)));
        let fallen: BTreeSet<&str> = failures.flat_map(|finding| &finding.nodes).map(String::as_str).collect();
        let is_free = |name: &str| !fallen.contains(name) && !self.fleet.cluster.busy.contains(name);
        self.nodes().filter(|node| is_free(self.machine(*node).name())).collect()
    }

    pub fn bad_links(&self, report: &Report) -> BTreeSet<(usize, usize)> {
        let places: BTreeMap<&str, usize> = self.nodes().map(|node| (self.machine(node).name(), node)).collect();
        let link = |finding: &Finding| {
            let [a, b] = [finding.nodes.first()?, finding.nodes.get(1)?].map(|name| places.get(name.as_str()));
            Some((*a?.min(b?), *a?.max(b?)))
        };
        report.failures(Scope::Link).filter_map(link).collect()
    }

    /// Keeps the nodes that have `tool`, and reports the others as not checked.
    pub fn equipped(
        &self,
        nodes: Vec<usize>,
        tool: &str,
        report: &mut Report,
        check: &'static str,
        lack: Finding,
    ) -> Vec<usize> {
        let (having, lacking): (Vec<usize>, Vec<usize>) = nodes.iter().partition(|node| self.tools[**node].has(tool));
        if !lacking.is_empty() {
            report.add(check, false, [lack.on(self.names(lacking))]);
        }
        having
    }

    /// Reports the nodes that stopped answering, and those that are busy.
    pub fn report_left_out(&self, report: &mut Report) {
        let silent = self.nodes().filter_map(|node| {
            let detail = format!("it stopped answering: {}", self.tools[node].0.as_ref().err()?);
            Some(Finding::fail(detail, "check that the node is up").on(self.names([node])))
        });
        report.add("tools", false, silent);
        let busy = Finding::unknown("busy with a job, so left out of the deep check", "check it when it is idle");
        report.add("deep", false, self.fleet.cluster.busy.iter().map(|name| busy.clone().on([name])));
    }
}
