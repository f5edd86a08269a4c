//! `ray.sub`: one self-contained batch script, which `render` writes and `run` and `up` submit.

use serde_json::json;

use crate::health::CUDA_PROGRAM;
use crate::jobs::{CONTAINER, MEMBER, Placement, RAY_HTTP};
use crate::machines::stacks::ray::{LAUNCH, PROOF, closing};
use crate::spec::existing_slurm::SlurmTarget;
use crate::spec::{Cluster, Setting};
use crate::template::render;
use crate::{Problem, quote};

const PARTS: [&str; 12] = [
    include_str!("../../jobs/scripts/address.sh"),
    RAY_HTTP,
    LAUNCH,
    closing::CERTIFY,
    include_str!("survey.sh"),
    CONTAINER,
    MEMBER,
    include_str!("close.sh"),
    include_str!("nemo.sh"),
    include_str!("node.sh"),
    include_str!("attach.sh"),
    include_str!("main.sh"),
];

/// For plain `sbatch`: the file's settings are its defaults.
pub fn standalone(cluster: &Cluster, target: &SlurmTarget) -> Result<String, Problem> {
    let name = target.job_name.as_deref().unwrap_or(&cluster.name);
    let mut directives = target.placement.arguments(name, target.nodes, target.gpus_per_node.unwrap_or(0));
    // Jobs of one name take turns, which is how a long training is chained.
    directives.insert(0, "--dependency=singleton".to_owned());
    directives.extend(exclusive(target, &target.placement));
    script(cluster, target, &directives)
}

/// As [`standalone`], for a Slurm that inspan sets up. One whole node of the default partition, unless `sbatch` is told more.
pub fn for_own_slurm(cluster: &Cluster) -> Result<String, Problem> {
    standalone(cluster, &SlurmTarget { nodes: 1, exclusive: true, ..SlurmTarget::default() })
}

/// For inspan's own submissions, which give `sbatch` everything as arguments.
pub fn submitted(cluster: &Cluster, target: &SlurmTarget) -> Result<String, Problem> {
    script(cluster, target, &[])
}

pub fn exclusive(target: &SlurmTarget, placement: &Placement) -> Option<String> {
    (target.exclusive && !placement.shares_nodes()).then(|| "--exclusive".to_owned())
}

fn script(cluster: &Cluster, target: &SlurmTarget, directives: &[String]) -> Result<String, Problem> {
    let ray = &cluster.ray;
    let settings = [
        ("CONTAINER", ray.container.clone()),
        ("MOUNTS", Some(ray.mounts.join(",")).filter(|mounts| !mounts.is_empty())),
        ("SETUP_COMMAND", ray.setup.clone()),
        ("RAY_START_ARGS", Some(ray.args.join("\n")).filter(|args| !args.is_empty())),
        ("RAY_IDLE_TIMEOUT", target.idle_seconds.map(|seconds| seconds.to_string())),
        ("RAY_SUB_OPEN", (!ray.auth).then(|| "1".to_owned())),
    ];
    let settings = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let plain = cluster.env.iter().filter_map(|(name, setting)| match setting {
        Setting::Value(value) => Some((name.as_str(), value.clone())),
        Setting::Env(_) | Setting::File(_) => None,
    });
    let defaults = settings.chain(ray.env.iter().map(|(name, value)| (name.as_str(), value.clone()))).chain(plain);
    let secrets = cluster.env.iter().filter_map(|(name, setting)| match setting {
        Setting::Value(_) => None,
        Setting::Env(source) => Some((name, source)),
        Setting::File(_) => Some((name, name)),
    });
    let values = json!({
        "directives": directives.iter().map(|argument| directive(argument)).collect::<Vec<_>>(),
        "defaults": defaults.map(|(name, value)| (name, quote(&value).into_owned())).collect::<Vec<_>>(),
        "secrets": secrets.collect::<Vec<_>>(),
        "names": cluster.env.keys().chain(ray.env.keys()).collect::<Vec<_>>(),
        "proof": PROOF,
        "cuda": CUDA_PROGRAM,
        "guard": closing::GUARD,
        "closing": closing::variables("$RAY_TMPDIR/tls"),
        "held_ray": include_str!("held_ray.py"),
    });
    let parts = PARTS.iter().map(|part| part.split_once('\n').map_or("", |(_interpreter, rest)| rest));
    Ok(parts.fold(render(include_str!("header.j2"), values)?, |script, part| format!("{script}\n{part}")))
}

/// sbatch splits its lines at spaces, and ends them at `#`.
fn directive(argument: &str) -> String {
    if argument.contains([' ', '#', '\'']) { format!("\"{argument}\"") } else { argument.to_owned() }
}
