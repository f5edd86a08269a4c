//! Collectives within each node, between pairs, and across all the nodes that are left.

mod gauge;

use self::gauge::{Collective, Program};
use super::context::NETWORK_CHECKS;
use super::groups::{Group, Groups};
use super::pairs::Pairs;
use super::{DeepContext, Stage, Test};
use crate::group;
use crate::health::floors::{self, Floor, Network, Setup};
use crate::health::{Finding, Launcher, Report};

/// gloo spends most of its time on the processor, so it reaches only a small part of what TCP does.
const GLOO_SHARE_OF_TCP: f64 = 0.05;
/// Bandwidth tests have covered more links already, and these rounds take far longer.
const MOST_SWEEPS: u32 = 2;

pub fn within_nodes(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    const CHECK: &str = "collective-node";
    let mut nodes = candidates(context, report, &["tools"]);
    // One GPU has nobody to talk to, but a cluster of one node should still show that a collective runs.
    nodes.retain(|node| {
        context.machine(*node).gpus().len() > 1 || context.fleet.cluster.nodes.len() == 1 && !on_gpus(context)
    });
    let (nodes, program) = choose_program(context, report, CHECK, nodes, false)?;
    let collective = Collective { program, all_reduce: true };
    let groups =
        nodes.into_iter().map(|node| Group { floor: floor(context, collective, &[node], 1, false), nodes: vec![node] });
    let fix = "check its NVLinks, clocks and PCIe links, and run `dcgmi diag -r 3`";
    Groups::start(context, collective.test(context, CHECK, "Running all-reduce within nodes", fix), groups.collect())
}

/// All-gather, because in an all-reduce on two nodes NVLink does most of the work and hides a weak port.
pub fn between_pairs(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    const CHECK: &str = "collective-pair";
    let (nodes, program) = choose_program(context, report, CHECK, networked(context, report)?, true)?;
    let collective = Collective { program, all_reduce: false };
    // Any two may meet, so each is held to what it would reach with the least of them.
    let over_network = floor(context, collective, &nodes, 2, false);
    let within_domains = domains(context, &nodes).into_iter().flat_map(|members| {
        let floor = floor(context, collective, &members, 2, true);
        members.into_iter().filter_map(move |node| Some((node, floor.clone()?)))
    });
    let within_domains = within_domains.collect();
    let fix = "check its ports, GPUDirect RDMA and NCCL settings; `inspan diagnose` explains NCCL's errors";
    let test = collective.test(context, CHECK, "Running all-gather between pairs", fix);
    let floors = nodes.into_iter().map(|node| (node, over_network.clone())).collect();
    Pairs::start(context, report, test, context.deep().sweeps.min(MOST_SWEEPS), floors, within_domains)
}

/// Where there are several NVLink domains, the run across all of them is bound by the network and shows nothing of NVLink.
pub fn within_domains(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    const CHECK: &str = "collective-domain";
    let nodes = networked(context, report)?;
    let members = domains(context, &nodes).into_iter().filter(|members| members.len() < nodes.len()).flatten();
    let (nodes, program) = choose_program(context, report, CHECK, members.collect(), true)?;
    let collective = Collective { program, all_reduce: true };
    let group =
        |nodes: Vec<usize>| Group { floor: floor(context, collective, &nodes, nodes.len() as u32, true), nodes };
    let fix = "check IMEX with `nvidia-imex-ctl -N`, and the rack's switch trays";
    let test = collective.test(context, CHECK, "Running all-reduce in each NVLink domain", fix);
    Groups::start(context, test, domains(context, &nodes).into_iter().map(group).collect())
}

/// The NVLink domains that have several of these nodes.
fn domains(context: &DeepContext, nodes: &[usize]) -> Vec<Vec<usize>> {
    let domain = |node: &usize| context.machine(*node).nvlink_domain();
    let members = nodes.iter().copied().filter(|node| domain(node).is_some());
    group::alike(members, |a, b| domain(a) == domain(b)).into_iter().filter(|members| members.len() > 1).collect()
}

pub fn across_all(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    const CHECK: &str = "collective-cluster";
    let mut nodes = networked(context, report)?;
    for (a, b) in context.bad_links(report) {
        if nodes.contains(&a) {
            nodes.retain(|node| *node != b);
        }
    }
    let (nodes, program) = choose_program(context, report, CHECK, nodes, true)?;
    if nodes.len() < 2 {
        let finding = Finding::unknown("too few good nodes are left", "check again once other nodes pass");
        report.add(CHECK, false, [finding.on(context.names(nodes))]);
        return None;
    }
    let collective = Collective { program, all_reduce: true };
    let is_one_domain = domains(context, &nodes).first() == Some(&nodes);
    let group = Group { floor: floor(context, collective, &nodes, nodes.len() as u32, is_one_domain), nodes };
    let fix = "the pairs that were tried pass, so check the links between switches, or raise `deep.sweeps`";
    Groups::start(context, collective.test(context, CHECK, "Running all-reduce across the cluster", fix), vec![group])
}

fn on_gpus(context: &DeepContext) -> bool {
    context.fleet.machines.iter().any(|machine| machine.has_real_gpus())
}

/// In a cluster with GPUs, only the nodes on which NCCL can use them.
fn candidates(context: &DeepContext, report: &Report, checks: &[&str]) -> Vec<usize> {
    let mut nodes =
        context.standing(report, &[checks, &["gpu-", "cuda", "dcgm", "matmul", "shm", "collective-"]].concat());
    if on_gpus(context) {
        nodes.retain(|node| context.machine(*node).has_whole_gpus());
    }
    nodes
}

/// The candidates for tests across nodes, if this cluster has any use for those.
fn networked(context: &DeepContext, report: &Report) -> Option<Vec<usize>> {
    let takes_part = |node: &&crate::health::cluster::Node| !on_gpus(context) || node.gpus != Some(0);
    let applies = context.fleet.cluster.nodes.iter().filter(takes_part).count() > 1;
    applies.then(|| candidates(context, report, &[&NETWORK_CHECKS[..], &["rdma-", "memlock"]].concat()))
}

/// The program that most of the nodes can run, and those nodes. The others are reported as not checked.
fn choose_program(
    context: &DeepContext,
    report: &mut Report,
    check: &'static str,
    nodes: Vec<usize>,
    across_nodes: bool,
) -> Option<(Vec<usize>, Program)> {
    let on_gpus = on_gpus(context);
    let can_run = |program: Program, node: &usize| {
        let has = |tool| context.tools[*node].has(tool);
        match (program, context.fleet.cluster.launcher) {
            (Program::Gloo, _) => has("torch_gloo"),
            (Program::Nccl, _) => has("torch_nccl"),
            (Program::NcclTests, _) if !across_nodes => has("nccl_tests"),
            (Program::NcclTests, Some(Launcher::Mpirun)) => has("nccl_tests_mpi") && has("mpirun"),
            (Program::NcclTests, Some(Launcher::Srun)) => has("nccl_tests_mpi") && has("srun"),
            (Program::NcclTests, None) => false,
        }
    };
    // Of equals, the last wins.
    let programs: &[Program] = if on_gpus { &[Program::Nccl, Program::NcclTests] } else { &[Program::Gloo] };
    let program =
        *programs.iter().max_by_key(|program| nodes.iter().filter(|node| can_run(**program, node)).count())?;
    let (having, lacking): (Vec<usize>, Vec<usize>) = nodes.iter().partition(|node| can_run(program, node));
    if !lacking.is_empty() {
        let detail = match (on_gpus, across_nodes) {
            (true, true) => "neither nccl-tests with MPI and a launcher nor PyTorch with CUDA is installed",
            (true, false) => "neither nccl-tests nor PyTorch with CUDA is installed",
            (false, _) => "PyTorch is not installed",
        };
        let trouble = lacking.iter().find_map(|node| context.tools[*node].nccl_tests_trouble()).filter(|_| on_gpus);
        let detail = trouble.map_or(detail.to_owned(), |why| format!("nccl-tests does not start ({why})"));
        let detail = format!("{detail}; `--install-probe` sets up the probe");
        let finding = Finding::unknown(detail, "run `inspan check --deep --install-probe`");
        report.add(check, context.fleet.has_simulated_gpus(), [finding.on(context.names(lacking))]);
    }
    (!having.is_empty()).then_some((having, program))
}

/// The floor for `count` of these nodes.
fn floor(
    context: &DeepContext,
    collective: Collective,
    nodes: &[usize],
    count: u32,
    one_nvlink_domain: bool,
) -> Option<Floor> {
    let machines = || nodes.iter().map(|node| context.machine(*node));
    let tcp_of = |node: &usize| floors::tcp(context.floors(), context.tools[*node].port_gigabits()).value / 8.0;
    let tcp = nodes.iter().map(tcp_of).fold(f64::MAX, f64::min);
    let gigabits = machines().map(|machine| machine.certain_fabric().map_or(0, |fabric| fabric.gigabits)).min()?;
    let network = Network { gigabits: gigabits as f64, one_nvlink_domain };
    floors::chosen(context.floors(), count).or_else(|| match collective.program {
        Program::Gloo => Some(Floor::new(tcp * GLOO_SHARE_OF_TCP, "for gloo, from that of TCP")),
        _ if count > 1 && network.gigabits == 0.0 && !network.one_nvlink_domain => {
            Some(Floor::new(tcp, "that of TCP, with no RDMA"))
        }
        _ => {
            let gpus_per_node = machines().map(|machine| machine.gpus().len() as u32).min()?;
            let all_reduce = collective.all_reduce;
            let setup = |gpu| Setup { gpu, nodes: count, gpus_per_node, all_reduce, network: Some(network) };
            let floors: Option<Vec<Floor>> =
                machines().map(|machine| floors::derived(setup(machine.model()?))).collect();
            floors?.into_iter().min_by(|a, b| a.value.total_cmp(&b.value))
        }
    })
}

impl Collective {
    fn test(self, context: &DeepContext, check: &'static str, title: &'static str, fix: &'static str) -> Test {
        let on_cpus = self.program == Program::Gloo;
        let simulated = on_cpus && context.fleet.has_simulated_gpus();
        let peer_share = if on_cpus { context.cpu_peer_share() } else { context.floors().peer_share };
        Test { check, title, unit: "GB/s", fix, simulated, peer_share, excuse: None, gauge: Box::new(self) }
    }
}
