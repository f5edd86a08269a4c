//! The scripts that write what the node exporter cannot see: each node's GPUs, and on the head the scheduler's jobs.

use std::collections::BTreeSet;

use serde_json::json;

use super::path;
use super::services::FOLDERS;
use crate::health::monitored_fault_script;
use crate::jobs::hang;
use crate::machines::stacks::base::{Timer, install};
use crate::machines::stacks::ray;
use crate::machines::{Artifact, Command, File, Fleet, Node, Resource, command_id, file_id};
use crate::monitoring::{PROMETHEUS, USER};
use crate::{Choice, Problem, Script, StackName};

const KNOWN_FAILURES: &str = "known-failures";

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("collector/", $name)))),*] };
}

const MODULES: [(&str, &str); 10] = modules![
    "collect_jobs.py",
    "job_view.py",
    "slurm_view.py",
    "ray_view.py",
    "pod_view.py",
    "base_view.py",
    "local_access.py",
    "gpu_time.py",
    "job_troubles.py",
    "known_failures.py"
];

pub(super) fn of_gpus(fleet: &Fleet, node: &Node) -> Result<Vec<Resource>, Problem> {
    if node.shape.gpus.is_empty() {
        return Ok(Vec::new());
    }
    let judge =
        File::program(path("gpu-fault.sh"), monitored_fault_script(node.shape.gpus.len() as u32, &fleet.cluster.check));
    // Slurm says which GPUs a job has. The others say only how many.
    let text = include_str!("scripts/collect-gpus.pl")
        .replace("{address}", &node.address.to_string())
        .replace("{lists_processes}", if fleet.cluster.stack == StackName::Slurm { "0" } else { "1" });
    let (program, needs) =
        (File::program(path("collect-gpus.pl"), text), vec![file_id(&judge.path), command_id(FOLDERS)]);
    let timer = Timer { name: "inspan-collect-gpus", purpose: "Measures the GPUs", seconds: 28, program, needs };
    Ok(timer.resources(node)?.into_iter().chain([Resource::file(node.name, judge)]).collect())
}

pub(super) fn of_jobs(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let (cluster, head) = (&fleet.cluster, fleet.head());
    let nodes: Vec<_> = fleet
        .nodes()
        .iter()
        .map(|node| json!({ "name": node.name, "address": node.address, "gpus": node.shape.gpus }))
        .collect();
    let (login, name) = (&head.facts.login, &cluster.name);
    let owners: BTreeSet<&String> = cluster.users.iter().map(|user| &user.name).chain([&login.name]).collect();
    let settings = json!({
        "stack": cluster.stack.word(),
        "nodes": nodes,
        "login": login.name,
        "job_owners": owners,
        "job_folders": [format!("/shared/inspan-USER/{name}/jobs"), format!("~USER/inspan/{name}/jobs")],
        "prometheus": PROMETHEUS,
        "user": USER,
        "ray": ray::DASHBOARD,
        "ray_token": ray::TOKEN_PATH,
    });
    let modules = MODULES.map(|(name, text)| File::program(path(&format!("collector/{name}")), text));
    let others =
        [File::public(path("cluster.json"), format!("{settings:#}\n")), File::program(path("hang.sh"), hang::script())];
    let mut resources: Vec<Resource> =
        modules.into_iter().chain(others).map(|file| Resource::file(head.name, file)).collect();

    let script = Script::new(include_str!("scripts/install-known-failures.sh")).arg(Artifact::KnownFailures.label());
    let summary = "copy the known failures, for the diagnosis in an alert".to_owned();
    resources.push(install(
        fleet,
        head,
        KNOWN_FAILURES,
        Command { summary, script, artifacts: vec![Artifact::KnownFailures] },
    ));

    let needs = resources.iter().map(|resource| resource.id.clone()).chain([command_id(FOLDERS)]).collect();
    let program = File::program(path("collect-jobs.sh"), include_str!("scripts/collect-jobs.sh"));
    let timer =
        Timer { name: "inspan-collect-jobs", purpose: "Records the jobs and their GPUs", seconds: 28, program, needs };
    resources.extend(timer.resources(head)?);
    Ok(resources)
}
