//! Every target, with every stack that it takes: work that runs, or may run, ends only with `--force`.

use inspan_core::Choice;
use inspan_core::spec::{self, StackName};
use inspan_test_support::has;
use libtest_mimic::Trial;
use serde_json::Value;

use crate::world::{FILE, JOB, Load, SLURM_JOB, STATE, World, file};
use crate::{existing_slurm, kubernetes, machines, trial};

const TARGETS: [&str; 5] =
    [machines::SSH, machines::SANDBOX, existing_slurm::TARGET, kubernetes::EXISTING, kubernetes::GKE];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial("guard::slurm::none::down_leaves_batch_jobs_alone", down_leaves_batch_jobs_alone)];
    for target in TARGETS {
        let parsed = spec::parse("", file(target, StackName::None).as_bytes()).unwrap().target;
        for &stack in parsed.stacks() {
            let (kind, loads) = (parsed.kind(), [Load::Idle, Load::Busy, Load::Unknown]);
            let loads = match (kind, stack) {
                // It holds no allocation, so `down` has nothing to end.
                ("slurm", StackName::None) => &[],
                // Each node tells of its own processes, so there is no scheduler to be silent.
                ("ssh" | "sandbox", StackName::None) => &loads[..2],
                _ => &loads[..],
            };
            for &load in loads {
                let name = format!("guard::{kind}::{}::{load:?}", stack.word()).to_lowercase();
                trials.push(trial(name, move || cell(target, stack, load)));
            }
        }
    }
    trials
}

fn cell(target: &str, stack: StackName, load: Load) {
    // With the change that ends the work.
    let (world, ending) = match (target, stack) {
        (machines::SSH, _) => (machines::up(target, stack, load), "demo-1 forget"),
        (machines::SANDBOX, _) => (machines::up(target, stack, load), "podman rm demo-1"),
        (existing_slurm::TARGET, _) => (existing_slurm::with_ray(load, |_| None), "scancel 41"),
        (kubernetes::GKE, _) => (kubernetes::up(target, stack, load), "gcloud container clusters delete demo"),
        (_, StackName::Ray) => (kubernetes::up(target, stack, load), "DELETE RayCluster"),
        (_, StackName::Slurm) => (kubernetes::up(target, stack, load), "helm uninstall demo-slurm"),
        _ => (kubernetes::up(target, stack, load), "DELETE ConfigMap"),
    };
    // A sandbox is there to be thrown away, so only a shrink is guarded.
    let is_shrink = target == machines::SANDBOX;
    if is_shrink {
        world.user.write(FILE, file(&target.replace("nodes: 2", "nodes: 1"), stack));
    }
    let command = if is_shrink { format!("up {FILE} --yes --json") } else { "down demo --yes --json".to_owned() };
    world.take_changes();

    if load != Load::Idle {
        let before = world.local_state();
        let error = world.inspan(&command).exits(2).json()["errors"][0].take();
        assert_eq!(error["code"], "needs_force", "{error}");
        let job = if stack == StackName::Slurm { SLURM_JOB } else { JOB };
        let reason = if load == Load::Busy { &["ends 1 job", job][..] } else { &["may end jobs"] };
        has(error["cause"].as_str().unwrap(), reason);
        // A node that leaves is drained first, by a script on the head, so that its jobs can end.
        let is_drained = is_shrink && matches!(stack, StackName::Slurm | StackName::Kubernetes);
        assert_eq!(world.take_changes(), Vec::from_iter(is_drained.then_some("demo-0 sh")));
        assert_eq!(world.local_state(), before);
        assert_eq!(steps(&world, "started"), Vec::<String>::new());
    }

    let force = if load == Load::Idle { "" } else { "--force" };
    let state = if is_shrink { "ready" } else { "terminated" };
    assert_eq!(world.inspan(&format!("{command} {force}")).exits(0).json()["state"], state);
    let changes = world.take_changes();
    assert!(changes.iter().any(|change| change == ending), "`{ending}` is not in {changes:?}");
    assert_eq!(world.inspan("list --all --json").json()["clusters"][0]["state"], state);
    assert!(!steps(&world, "started").is_empty());
    assert_eq!(steps(&world, "started"), steps(&world, "finished"));
}

/// Those that have this event in the history of the last run, sorted.
fn steps(world: &World, event: &str) -> Vec<String> {
    let history = world.read(&format!("{STATE}/history.jsonl"));
    let lines = history.lines().rev().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let own = lines.take_while(|line| line["event"] != "began").filter(|line| line["event"] == event);
    let mut steps: Vec<String> = own.map(|line| format!("{} {}", line["node"], line["resource"])).collect();
    steps.sort();
    steps
}

fn down_leaves_batch_jobs_alone() {
    let world = World::new(&file(existing_slurm::TARGET, StackName::None));
    world.inspan(&format!("run {FILE} --detach -- true")).ok();
    assert_eq!(world.take_changes(), ["sbatch"]);
    assert_eq!(world.inspan("down demo --yes --json").exits(0).json()["state"], "terminated");
    assert_eq!(world.take_changes(), Vec::<String>::new());
}
