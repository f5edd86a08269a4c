//! What every node has, whatever the stack: names, SSH between nodes, launcher settings and `/shared`.

pub mod driver;
mod firewall;
mod gpus;
mod imex;
mod launch;
pub mod mesh;
pub mod mpi;
mod names;
pub mod probe;
mod py_spy;
mod quiet;
mod shared;
mod ssh;
pub(super) mod team;
mod timer;
pub(super) mod toolkit;
mod uv;

use std::collections::BTreeSet;

pub(super) use self::gpus::{GPUS_ANSWER, cuda_program, ready_for_cuda};
pub use self::names::HOSTS;
pub use self::ssh::route as ssh_route;
pub(super) use self::timer::Timer;
use super::Stack;
use crate::machines::plan::{Nodes, Op, Step};
use crate::machines::{Command, Facts, File, Fleet, Node, PACKAGES, Resource, Roster, unit_id};
use crate::secret::{self, Secret};
use crate::text::Text;
use crate::{Harm, NodeName, NodeStatus, Problem, Script, State, Status, Work, counted, quote, tail};

pub const LIST_DRAINS: &str = include_str!("scripts/list-drains.sh");

pub struct Base;

impl Stack for Base {
    fn probe(&self) -> Option<&'static str> {
        Some(concat!(
            include_str!("scripts/find-tasks.sh"),
            include_str!("scripts/probe.sh"),
            "echo '@@ drained'\n",
            include_str!("scripts/list-drains.sh"),
            include_str!("scripts/probe-mpi.sh")
        ))
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        mpi::warning(fleet).into_iter().chain(team::warning(fleet)).collect()
    }

    fn secrets(&self) -> &'static [Secret] {
        &[ssh::ROOT_KEY, ssh::LOGIN_KEY]
    }

    fn packages(&self, fleet: &Fleet, node: &Node) -> BTreeSet<String> {
        let can_have =
            |(_, name): &(&str, &str)| !fleet.cluster.not_bundled.contains(name) || node.facts.was_given(name);
        let [python, rsync] =
            [uv::program(fleet), fleet.cluster.rsync.then_some(("rsync", "rsync"))].map(|tool| tool.filter(can_have));
        let tools = [gpus::python(node), python, fleet.cluster.pdsh.then_some(launch::PDSH), rsync];
        let needed = [
            shared::program(fleet, node),
            firewall::program(fleet, node),
            mesh::program(node),
            team::sudo_program(fleet),
        ];
        let programs: Vec<_> = tools.into_iter().chain(needed).flatten().collect();
        let others =
            probe::package(fleet, node).into_iter().chain(mesh::fallback(node)).chain(driver::packages(fleet, node));
        let others = others.chain(mpi::package(fleet, node)).chain(imex::package(fleet, node));
        node.facts.missing(&programs).into_iter().chain(others).collect()
    }

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
        let parts = [
            names::resources(fleet),
            ssh::resources(fleet)?,
            launch::resources(fleet)?,
            firewall::resources(fleet),
            mesh::resources(fleet)?,
            driver::resources(fleet)?,
            shared::resources(fleet)?,
            probe::resources(fleet),
            py_spy::resources(fleet),
            uv::resources(fleet),
            mpi::resources(fleet),
            quiet::resources(fleet),
            gpus::resources(fleet),
            imex::resources(fleet),
            team::resources(fleet)?,
        ];
        Ok(parts.into_iter().flatten().collect())
    }

    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        let logins = head.sections.rows("bare_logins").filter(|[to, _]| NodeName::parse(to) == Some(node));
        facts.map_or_else(|| Work::of(logins.map(|[_, job]| job.to_owned())), jobs)
    }

    /// Any job may have files open in `/shared`, connections over the mesh, and the driver's libraries loaded.
    fn harm(&self, step: &Step, _head: &Facts, nodes: &Nodes) -> Option<Harm> {
        // Jobs with no scheduler do not say whose they are.
        if matches!(step.op, Op::Undo { .. }) && step.resource.starts_with(team::ACCOUNTS) {
            return Harm::ending(&jobs(nodes[&step.node].facts.as_ref()?));
        }
        let units = [shared::MOUNT_UNIT, mesh::UNIT, driver::FABRIC, imex::UNIT];
        let is_used = units.iter().any(|unit| step.interrupts(&unit_id(unit)))
            || matches!(&step.op, Op::Uninstall { dropped, .. } if dropped.iter().any(|name| name == driver::PACKAGE));
        is_used.then(|| Harm::ending(&nodes[&step.node].work))?
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        drain_of(head, node).map(|reason| format!("it is drained: {}", tail(reason, 1)))
    }

    fn absence(&self, _head: &Facts, _node: NodeName) -> Option<String> {
        None
    }

    /// Nothing keeps jobs apart, so this is what their requests leave.
    fn count_free_gpus(&self, head: &Facts, status: &mut Status) {
        let free = |node: &NodeStatus| {
            let jobs =
                head.sections.rows("bare_gpus").filter(|[_, nodes]| nodes.split(' ').any(|name| name == node.name));
            let left = jobs.filter_map(|[gpus, _]| gpus.parse().ok()).fold(node.gpus, usize::saturating_sub);
            (node.name.clone(), if node.state == State::Ready { left } else { 0 })
        };
        status.count_free(Some(status.nodes.iter().map(free).collect()));
    }

    fn summary(&self, head: &Facts) -> String {
        format!("the base is on {}", counted(head.roster.as_ref().map_or(0, |roster| roster.members.len()), "node"))
    }

    fn examples(&self, _gpus: &[usize]) -> Vec<String> {
        vec!["cat /etc/inspan/hostfile /etc/inspan/cluster.env".to_owned()]
    }
}

/// The jobs that `inspan run` has on this machine with no scheduler.
pub fn jobs(facts: &Facts) -> Work {
    Work::of(facts.sections.lines("bare_jobs"))
}

/// The reason that the head keeps for a drained node, where no scheduler keeps one.
pub(super) fn drain_of(head: &Facts, node: NodeName) -> Option<&str> {
    head.sections.rows("drained").find(|[name, _]| NodeName::parse(name) == Some(node)).map(|[_, reason]| reason)
}

pub(crate) fn end_jobs() -> Script {
    Script::new(concat!(include_str!("scripts/find-tasks.sh"), include_str!("scripts/end-jobs.sh")))
}

/// What the head keeps for the next operator.
pub(super) fn head_store(fleet: &Fleet, secrets: impl Iterator<Item = Secret>) -> Vec<Resource> {
    let secrets =
        secrets.map(|secret| File::secret(format!("{}/{}", secret::DIRECTORY, secret.label()), secret, "root"));
    let roster = File::public(Roster::PATH, Roster::of(fleet).to_json());
    secrets.chain([roster]).map(|file| Resource::file(NodeName::HEAD, file)).collect()
}

/// On a machine with no systemd, the line of shell that is the unit `name`. It must stay in the foreground.
pub(super) fn service(node: &Node, name: &str, user: &str, line: &str) -> Option<Resource> {
    let text = include_str!("templates/service.sh").replace("{user}", &quote(user)).replace("{line}", &quote(line));
    (!node.facts.is("systemd")).then(|| Resource::file(node.name, File::program(format!("{SERVICES}/{name}"), text)))
}

pub(crate) const SERVICES: &str = "/etc/inspan/services";
pub(super) const SYSTEMD_UNITS: &str = "/etc/systemd/system";

/// A file in systemd's folder of units. A change to it makes systemd read its unit files again.
pub(super) fn unit_file(name: &str, text: impl Into<Text>) -> File {
    let reload = Script::new(include_str!("scripts/daemon-reload.sh"));
    File::public(format!("{SYSTEMD_UNITS}/{name}"), text).reloaded_by(reload)
}

/// A command whose artifacts may come by way of the head.
pub(super) fn install(fleet: &Fleet, node: &Node, name: &str, command: Command) -> Resource {
    Resource::supplied(node.name, name, command).after_own([PACKAGES]).after(ssh_route(node, fleet.head()))
}
