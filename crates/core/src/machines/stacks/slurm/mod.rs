//! Slurm with munge: `slurmctld` on the head and `slurmd` on every node.

mod accounting;
mod associations;
mod build;
mod config;
mod containers;
mod installation;
mod job_ids;
mod logins;
mod queue;
mod recovery;
mod view;

use std::collections::BTreeSet;

use serde_json::json;

pub use self::accounting::packages_with_data;
pub use self::build::is_program;
use self::config::SlurmConfig;
pub use self::view::drained;
use super::Stack;
use super::base::{GPUS_ANSWER, HOSTS, SYSTEMD_UNITS, cuda_program, ready_for_cuda, service, unit_file};
use crate::health::periodic_script;
use crate::jobs::{LAUNCHERS, free};
use crate::machines::plan::{Nodes, Step};
use crate::machines::{
    Facts, File, Fleet, Machine, Node, PACKAGES, Ref, Resource, Unit, block_id, command_id, file_id, unit_id,
};
use crate::secret::{Secret, Shape};
use crate::template::render;
use crate::text::Text;
use crate::{Choice, Cluster, Harm, NodeName, Problem, Script, Status, Work};

const MUNGE_KEY: Secret = Secret { name: "munge_key", shape: Shape::Random(64) };
const MUNGE_KEY_PATH: &str = "/etc/munge/munge.key";
const SLURM_CONF: &str = "/etc/slurm/slurm.conf";
const GRES_CONF: &str = "/etc/slurm/gres.conf";
const CGROUP_CONF: &str = "/etc/slurm/cgroup.conf";
const TOPOLOGY_CONF: &str = "/etc/slurm/topology.conf";
const TASK_PROLOG: &str = "/etc/inspan/task-prolog";
const HEALTH_CHECK: &str = "/etc/inspan/health-check";
const SLURMD_DROP_IN: &str = "slurmd.service.d/inspan.conf";
const SLURMCTLD_DROP_IN: &str = "slurmctld.service.d/inspan.conf";
const MUNGE: &str = "munge.service";
const SLURMD: &str = "slurmd.service";
const SLURMCTLD: &str = "slurmctld.service";
const CONTROLLER_ANSWERS: &str = "proof:slurmctld";
const PIN: &str = "/etc/apt/preferences.d/inspan-slurm";
const SPOOL: &str = "slurm-spool";
const PMIX_LINK: &str = "pmix-link";

pub struct Slurm;

impl Stack for Slurm {
    fn probe(&self) -> Option<&'static str> {
        Some(concat!(
            "gpus_in_use() {\n",
            include_str!("../../../jobs/scripts/gpus-in-use.sh"),
            "}\n",
            include_str!("scripts/probe.sh"),
            include_str!("scripts/probe-ids.sh")
        ))
    }

    fn conflict(&self, facts: &Facts) -> Option<Problem> {
        installation::conflict(facts)
    }

    fn disagreements(&self, cluster: &Cluster, machines: &[Machine]) -> Vec<Problem> {
        installation::disagreements(cluster, machines)
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        let conf = SlurmConfig::of(fleet);
        let unconfined = conf.unconfined_because.as_ref();
        let unconfined = unconfined.map(|why| format!("jobs will not be confined to their GPUs and memory: {why}"));
        unconfined.or_else(|| logins::warning(fleet)).into_iter().collect()
    }

    fn secrets(&self) -> &'static [Secret] {
        &[MUNGE_KEY]
    }

    fn packages(&self, fleet: &Fleet, node: &Node) -> BTreeSet<String> {
        let programs = [("slurmctld", "slurmctld"), ("slurmd", "slurmd"), ("srun", "slurm-client")];
        let mut packages = packaged(fleet, node, &programs[usize::from(!node.is_head())..]);
        packages.extend(node.facts.missing(&[("munged", "munge")]));
        packages.extend(build::libraries(&node.facts).filter(|_| installation::built(fleet).is_some()));
        packages.extend(installation::pmix_package(fleet, node));
        packages.extend(containers::packages(fleet, node));
        packages.extend(accounting::packages(fleet, node));
        packages.extend(logins::package(fleet, node));
        packages
    }

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
        let conf = SlurmConfig::of(fleet);
        fleet.cluster.slurm.layout.check(&conf.members())?;
        let topology = conf.topology().map(|(_, text)| File::public(TOPOLOGY_CONF, text));
        let slurm_conf = Text::from(conf.slurm_conf()?);
        let [drop_in, controller, answers] = controller();
        let controller = controller.after_own(associations::before_controller(fleet));
        let mut resources = associations::resources(fleet)?;
        resources.extend(logins::resources(fleet)?);
        for node in fleet.nodes() {
            resources.extend(pin(node)?);
            resources.extend(build::resources(fleet, node)?);
            resources.extend(groundwork(&conf, node, &slurm_conf)?);
            let check = periodic_script(&node.name.to_string(), node.shape.gpus.len() as u32, &fleet.cluster.check);
            resources.push(Resource::file(node.name, File::program(HEALTH_CHECK, check)));
            resources.extend(topology.clone().map(|file| Resource::file(node.name, file).after_own(installed())));
            resources.extend(without_systemd(node));
            resources.extend(accounting::resources(fleet, node)?);
            resources.extend(containers::resources(fleet, node)?);
            if node.is_head() {
                resources.extend([job_ids::keeper(), drop_in.clone(), controller.clone(), answers.clone()]);
                resources.extend(recovery::resources(node)?);
            }
            resources.extend(worker(fleet, node, &conf, answers.reference()));
        }
        Ok(resources)
    }

    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        queue::work(head, node, facts)
    }

    fn running(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        queue::running(head, node, facts)
    }

    fn harm(&self, step: &Step, head: &Facts, nodes: &Nodes) -> Option<Harm> {
        Harm::ending(&queue::broken_by(step, head, nodes))
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        view::trouble(head, node)
    }

    fn absence(&self, head: &Facts, node: NodeName) -> Option<String> {
        view::trouble(head, node).filter(|_| !view::is_only_drained(head, node))
    }

    fn drain(&self, nodes: &[NodeName]) -> Option<Script> {
        Some(Script::new(include_str!("scripts/drain.sh")).arg(NodeName::list(nodes.iter().copied())))
    }

    fn count_free_gpus(&self, head: &Facts, status: &mut Status) {
        status.count_free(free::in_slurm(head.sections.text("slurm_gpus")));
    }

    fn summary(&self, head: &Facts) -> String {
        view::summary(head)
    }

    fn examples(&self, gpus: &[usize]) -> Vec<String> {
        let job = match gpus.iter().min() {
            None | Some(0) => "hostname".to_owned(),
            Some(each) => format!("--gres=gpu:{each} nvidia-smi -L"),
        };
        vec!["sinfo".to_owned(), format!("srun -N{} {job}", gpus.len())]
    }
}

/// The distribution's packages for these pairs of program and package. Beside a built Slurm, only those that the
/// cluster ran before stay, for the jobs that began under them.
fn packaged(fleet: &Fleet, node: &Node, programs: &[(&str, &str)]) -> BTreeSet<String> {
    if installation::built(fleet).is_none() {
        return node.facts.missing(programs);
    }
    let earlier = programs.iter().map(|(_, package)| *package).filter(|package| node.facts.was_given(package));
    earlier.map(str::to_owned).collect()
}

pub(super) fn before_packages() -> String {
    file_id(PIN)
}

fn pin(node: &Node) -> Result<Option<Resource>, Problem> {
    if !node.facts.sections.flag("slurm", "pinned") {
        return Ok(None);
    }
    let origin = if node.facts.os_name.starts_with("ubuntu") { "Ubuntu" } else { "Debian" };
    let text = render(include_str!("templates/slurm-pin.j2"), json!({ "origin": origin }))?;
    Ok(Some(Resource::file(node.name, File::public(PIN, text))))
}

/// Configuration comes after the programs: an older Slurm stops at what it does not know.
fn installed() -> [String; 2] {
    [PACKAGES.to_owned(), build::links_id()]
}

/// What both daemons need.
fn groundwork(conf: &SlurmConfig, node: &Node, slurm_conf: &Text) -> Result<Vec<Resource>, Problem> {
    let values = json!({ "node": node.name, "container": node.facts.is("container") });
    let drop_in = render(include_str!("templates/slurmd.service.j2"), values)?;
    let files = [
        File::secret(MUNGE_KEY_PATH, MUNGE_KEY, "munge")
            .reloaded_by(Script::new(include_str!("scripts/reload-munge.sh"))),
        File::program(TASK_PROLOG, LAUNCHERS),
        File::public(SLURM_CONF, slurm_conf),
        File::public(GRES_CONF, conf.gres_conf(node)?),
        File::public(CGROUP_CONF, conf.cgroup_conf(node)?),
        unit_file(SLURMD_DROP_IN, drop_in),
    ];
    let resource = |file: File| {
        let is_slurms = file.path.starts_with("/etc/slurm/");
        Resource::file(node.name, file).after_own(installed().into_iter().filter(|_| is_slurms))
    };
    let mut resources = Vec::from(files.map(resource));
    let spool = Script::new(include_str!("scripts/spool.sh"));
    resources.push(Resource::command(node.name, SPOOL, "make folders for Slurm's state", spool));
    if conf.needs_pmix_link() {
        let script = Script::new(include_str!("scripts/pmix-link.sh"));
        let summary = "link the PMIx library where Slurm looks for it";
        resources.push(Resource::command(node.name, PMIX_LINK, summary, script));
    }
    resources.push(Resource::unit(node.name, Unit::new(MUNGE, [file_id(MUNGE_KEY_PATH)])));
    Ok(resources.into_iter().map(|resource| resource.after_own([PACKAGES])).collect())
}

fn without_systemd(node: &Node) -> impl Iterator<Item = Resource> {
    let as_munge = "setpriv --reuid=munge --regid=munge --clear-groups";
    let munge = format!("install -d -o munge /run/munge && exec {as_munge} munged --foreground");
    let controller = "install -d -o slurm /run/slurmctld && exec slurmctld -D".to_owned();
    let worker = format!("ulimit -l unlimited; exec slurmd -D -N {}", node.name);
    let lines = [(MUNGE, munge), (SLURMD, worker)].into_iter().chain(node.is_head().then_some((SLURMCTLD, controller)));
    lines.filter_map(|(unit, line)| service(node, unit, "root", &line))
}

fn daemon(node: NodeName, unit: Unit) -> Resource {
    let files = [block_id(HOSTS), file_id(TASK_PROLOG), file_id(HEALTH_CHECK), file_id(logins::HOOK)];
    Resource::unit(node, unit).after_own(files).after_own([command_id(SPOOL), command_id(PMIX_LINK), unit_id(MUNGE)])
}

fn controller() -> [Resource; 3] {
    let head = NodeName::HEAD;
    let drop_in = unit_file(SLURMCTLD_DROP_IN, include_str!("templates/slurmctld.service"));
    let inputs = [SLURM_CONF, GRES_CONF, CGROUP_CONF, TOPOLOGY_CONF, &drop_in.path].map(file_id);
    let inputs = inputs.into_iter().chain([build::definition(SLURMCTLD)]);
    let answers = Resource::proof(head, "slurmctld", Script::new(include_str!("scripts/prove-controller.sh")));
    [
        Resource::file(head, drop_in).after_own([PACKAGES]),
        daemon(head, Unit::new(SLURMCTLD, inputs)).after_own([accounting::READY, &command_id(job_ids::KEEPER)]),
        answers.after_own([unit_id(SLURMCTLD)]),
    ]
}

/// `slurmd` starts once the controller answers; if it started earlier it would wait out a long retry.
fn worker(fleet: &Fleet, node: &Node, conf: &SlurmConfig, controller: Ref) -> [Resource; 2] {
    let drop_in = format!("{SYSTEMD_UNITS}/{SLURMD_DROP_IN}");
    let inputs = [SLURM_CONF, GRES_CONF, CGROUP_CONF, TOPOLOGY_CONF, &drop_in].map(file_id);
    let inputs = inputs.into_iter().chain([build::definition(SLURMD)]);
    let end_work = Some(Script::new(include_str!("scripts/end-work.sh")).arg(node.name));
    let job = Script::new(concat!(include_str!("scripts/proof-image.sh"), include_str!("scripts/prove-job.sh")));
    let job = job.arg(node.name).arg(node.shape.gpus.len()).arg(&node.facts.login.name).arg(conf.partition());
    let job = job.args([cuda_program(node), fleet.cluster.slurm.containers.word()]);
    let containers = containers::needed(fleet);
    [
        daemon(node.name, Unit { end_work, ..Unit::new(SLURMD, inputs) })
            .after([controller])
            .after_own([GPUS_ANSWER])
            .after_own(containers.clone()),
        Resource::proof(node.name, "job", job)
            .after_own([unit_id(SLURMD)])
            .after_own(ready_for_cuda())
            .after_own(containers),
    ]
}
