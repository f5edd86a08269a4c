//! The images of a stack, and the Dockerfiles for custom ones.

use serde_json::{Value, json};

use crate::Problem;
use crate::spec::kubernetes::names::split_tag;
use crate::spec::{Cluster, StackName, Target};
use crate::template::render;

/// The first CUDA that knows the B300. Programs built on an older system run on every newer one.
const CUDA: &str = "docker.io/nvidia/cuda:12.9.1-devel-ubuntu22.04";
const NCCL_TESTS: &str = "v2.19.6";
/// The chart's own release of Slurm, which workers must share with the controller.
const SLURM_TAG: &str = "26.05-ubuntu24.04";
const RDMA: [&str; 9] = [
    "ibverbs-providers",
    "ibverbs-utils",
    "infiniband-diags",
    "iproute2",
    "libibverbs1",
    "libnl-3-200",
    "libnl-route-3-200",
    "librdmacm1",
    "perftest",
];

pub struct Recipe {
    /// As in `slurmd`.
    pub role: &'static str,
    /// What the file calls the result. `None` where it uses the stock image.
    pub image: Option<String>,
    pub dockerfile: String,
}

pub(crate) fn of_ray(cluster: &Cluster) -> String {
    cluster.ray.image.clone().unwrap_or_else(|| stock_ray(cluster, ""))
}

/// `variant` ends the tag, except on GKE: its Blackwell GPUs need CUDA 12.8, and Arm has tags of its own.
fn stock_ray(cluster: &Cluster, variant: &str) -> String {
    let variant = match (&cluster.target, cluster.target.architecture()) {
        (Target::Gke(_), Some("arm64")) => "-py312-cu128-aarch64",
        (Target::Gke(_), _) => "-py312-cu128",
        _ => variant,
    };
    format!("docker.io/rayproject/ray:{}{variant}", cluster.ray.version)
}

/// As Helm charts take an image.
pub(super) fn in_parts(image: &str) -> Value {
    match (image.split_once('@'), split_tag(image)) {
        (Some((name, digest)), _) => json!({ "repository": split_tag(name).0, "digest": digest }),
        (None, (name, tag)) => json!({ "repository": name, "tag": tag.unwrap_or("latest") }),
    }
}

/// What an image's name says that it is built for.
pub fn architecture(image: &str) -> Option<&'static str> {
    let words = [("aarch64", "arm64"), ("arm64", "arm64"), ("x86_64", "amd64"), ("amd64", "amd64")];
    words.into_iter().find(|(word, _)| image.contains(word)).map(|(_, kind)| kind)
}

pub fn recipes(cluster: &Cluster) -> Result<Vec<Recipe>, Problem> {
    let build = &cluster.build;
    let slinky = |role: &str| format!("ghcr.io/slinkyproject/{role}:{SLURM_TAG}");
    let recipe = |role, image: &Option<String>, base: String, is_worker: bool| {
        let has_tests = is_worker && build.nccl_tests;
        let packages =
            RDMA.into_iter().chain(has_tests.then_some("openmpi-bin")).chain(build.packages.iter().map(String::as_str));
        let is_ray = role == "ray";
        let pip = ["python", "-m", "pip", "install", "--no-cache-dir"].map(String::from);
        let values = json!({
            "image": image.as_deref().unwrap_or(role),
            "base": build.base.as_ref().filter(|_| is_worker).unwrap_or(&base),
            "cuda": CUDA,
            "nccl_tests": has_tests.then_some(NCCL_TESTS),
            "packages": packages.collect::<Vec<_>>(),
            // As JSON, so that nothing in a line can become an instruction.
            "run": build.run.iter().map(|line| json!(["sh", "-c", line]).to_string()).collect::<Vec<_>>(),
            "user": (is_ray && build.base.is_none()).then_some("ray"),
            "pip": (is_ray && !cluster.ray.packages.is_empty()).then(|| json!([&pip, &cluster.ray.packages[..]].concat()).to_string()),
        });
        Ok(Recipe { role, image: image.clone(), dockerfile: render(include_str!("templates/Dockerfile.j2"), values)? })
    };
    match cluster.stack {
        StackName::Ray => Ok(vec![recipe("ray", &cluster.ray.image, stock_ray(cluster, "-gpu"), true)?]),
        StackName::Slurm => Ok(vec![
            recipe("slurmd", &cluster.slinky.image, slinky("slurmd"), true)?,
            recipe("login", &cluster.slinky.login_image, slinky("login"), false)?,
        ]),
        StackName::None | StackName::Kubernetes => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_no_tag_and_a_digest_wins() {
        assert_eq!(in_parts("host:5000/slurmd"), json!({"repository": "host:5000/slurmd", "tag": "latest"}));
        assert_eq!(in_parts("a/b:1@sha256:ff"), json!({"repository": "a/b", "digest": "sha256:ff"}));
    }
}
