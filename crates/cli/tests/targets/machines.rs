//! The targets `ssh` and `sandbox`, as two simulated hosts that `up` has set up.

use inspan_core::spec::StackName;
use serde_json::json;

use crate::dashboard;
use crate::world::{FILE, JOB, Load, SLURM_JOB, World, file};

pub const SSH: &str = "ssh: {hosts: 'demo-[0-1]'}";
pub const SANDBOX: &str = "sandbox: {nodes: 2, gpus: 2, os: debian-12}";

pub fn up(target: &str, stack: StackName, load: Load) -> World {
    let world = World::new(&file(target, stack));
    for name in ["demo-0", "demo-1"] {
        let labels =
            json!({ "inspan.sandbox": "demo", "inspan.shape": "debian-12, 2 simulated GPUs and no route out" });
        let container = json!({ "Id": name, "Names": [name], "State": "running", "Labels": labels });
        world.user.write(&format!("fakes/containers/{name}"), format!("{container}\n"));
    }
    set_load(&world, stack, Load::Idle);
    world.inspan(&format!("up {FILE} --yes")).ok();
    set_load(&world, stack, load);
    world
}

/// What the probes print. The job is on the worker.
fn set_load(world: &World, stack: StackName, load: Load) {
    let ray = |section: &str, path| format!("@@ ray_{section}\n{}", dashboard::printed(path, load));
    let k3s = "@@ k3s_server\n@@ k3s_nodes\nnode-0|True|2\nnode-1|True|2\n@@ k3s_pods\n";
    let head = match (stack, load) {
        (StackName::None, Load::Busy) => format!("@@ bare_logins\nnode-1|{JOB}\n"),
        (StackName::None, _) => String::new(),
        (StackName::Slurm, Load::Idle) => "@@ slurm_jobs\n".to_owned(),
        (StackName::Slurm, Load::Busy) => format!("@@ slurm_jobs\n{SLURM_JOB}|RUNNING|node-1|ann|gpu|1|\n"),
        (StackName::Slurm, Load::Unknown) => "@@ slurm_jobs\n@@ slurm_jobs_failed\n".to_owned(),
        (StackName::Kubernetes, Load::Idle) => k3s.to_owned(),
        (StackName::Kubernetes, Load::Busy) => format!("{k3s}node-1|Job|default/{JOB}\n"),
        (StackName::Kubernetes, Load::Unknown) => format!("{k3s}\n@@ k3s_pods_failed\n"),
        (StackName::Ray, Load::Unknown) => ray("nodes", "/api/v0/nodes") + "@@ ray_jobs\n",
        (StackName::Ray, _) => {
            ray("nodes", "/api/v0/nodes") + &ray("jobs", "/api/jobs/") + &ray("actors", "/api/v0/actors")
        }
    };
    let worker = match (stack, load) {
        (StackName::None, Load::Busy) => format!("@@ bare_jobs\n{JOB}\n"),
        (StackName::Ray, Load::Busy | Load::Unknown) => "@@ ray_traces\nray::train\n".to_owned(),
        _ => String::new(),
    };
    world.user.write("hosts/demo-0.probe", head);
    world.user.write("hosts/demo-1.probe", worker);
}
