//! Clusters on Kubernetes: what a file asks for as objects and Helm releases, and judgements of what the API reports.
//!
//! [`blueprint::desired_objects`] is the one description that `plan`, `up` and `render` share.

pub mod blueprint;
pub mod charts;
mod closed_ray;
pub mod fabric;
pub mod health;
pub mod images;
pub mod job;
mod kuberay;
pub mod monitoring;
pub mod nodes;
pub mod plan;
pub mod planner;
pub mod pod;
pub mod preflight;
pub mod record;
pub mod render;
pub mod shape;
pub mod slinky;
pub mod status;
pub mod storage;

pub use self::blueprint::{Blueprint, Group};
pub use self::kuberay::TOKEN_FILE as RAY_TOKEN_FILE;
pub use self::nodes::Node;
pub use self::planner::{KubePlan, Teardown};
pub use self::record::{Entry, Record};
pub use self::shape::{Shape, Shapes, USUAL_GPUS};
use crate::objects::OWNER;

pub const GPU: &str = "nvidia.com/gpu";
pub const SHARED: &str = "/shared";
pub const PROVE_RAY: &str = include_str!("scripts/prove-ray.sh");
pub const SEE_CUDA: &str = include_str!("scripts/see_cuda.py");
pub const PROVE_SHARED: &str = include_str!("scripts/prove-shared.sh");
pub const PROVE_SLURM: &str = include_str!("scripts/prove-slurm.sh");

/// Python that makes a CUDA context on each GPU of a pod.
pub fn cuda_program() -> String {
    [include_str!("scripts/only_real_gpus.py"), crate::health::CUDA_PROGRAM].concat()
}

/// The label selector for what a cluster owns.
pub fn owned_by(cluster: &str) -> String {
    format!("{OWNER}={cluster}")
}

/// The values of each key, in the order in which the keys first come.
fn grouped<K: PartialEq, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}
