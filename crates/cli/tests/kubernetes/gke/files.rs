//! What needs no cloud: bad files, and what `render` writes.

use std::process::Command;

use inspan_test_support::bed::tools;
use inspan_test_support::{Run, User, has, reference_data};
use inspan_testbed::{LightBed, wait_until};

use super::{GUIDE, GUIDES_RAY, PLACE};
use crate::schemas::{defaults, example, render, unknown, validate};

const EXAMPLE: &str = "gke-a4x-ray.yaml";

fn file(target: &str, rest: &str) -> String {
    format!("version: 1\nname: train\ntarget: {{gke: {{{PLACE}, {target}}}}}\n{rest}\n")
}

#[test]
fn a_wrong_setting_is_refused_with_its_line() {
    let (head, stack) = ("    head_machine: c4a-standard-16", "stack: ray\nray: {image:");
    let rdma = "    ranges:\n      rdma:\n        - 10.0.1.0/24\n        - 10.0.2.0/24\n        - 10.0.1.0/25\n        - 10.0.4.0/24";
    let cases = [
        ("my-project", "My_Project", 5, "not a project id"),
        ("us-central1-b", "us-central1", 6, "is a region"),
        ("nodes: 18", "nodes: 0", 8, "cannot be 0"),
        ("my-reservation", "r/reservationBlocks", 9, "reservation"),
        (head, rdma, 14, "overlap"),
        (head, "    namespace: Train", 10, "namespace"),
        (head, "    nodess: 2", 10, "did you mean `nodes`"),
        (head, "    charts: {nvidia-dra-driver-gpu: {}}", 10, "the charts are"),
        (head, "    charts: {dra-driver-nvidia-gpu: {version: 0.5.0}}", 10, "`dra_version`"),
        (head, "    image: debian", 10, "`image` is for `stack: none`"),
        ("aarch64", "amd64", 12, "exec format error"),
        (stack, "stack: slurm\nslinky: {image:", 10, "billed for nothing"),
        ("stack: ray", "stack: kubernetes", 11, "the choices there are none, slurm, ray"),
    ];
    let cpu_head = example(EXAMPLE).replace(head, "").replace("ray: {", "ray: {head: cpu, ");
    let files = cases.map(|(old, new, line, words)| (example(EXAMPLE).replace(old, new), line, words));
    for (text, line, words) in files.into_iter().chain([(cpu_head, 12, "add `head_machine: c4a-standard-16`")]) {
        let user = User::new();
        user.write("c.yaml", text);
        user.inspan(&["validate", "c.yaml"]).exits(2).says(&[&format!("c.yaml:{line}:"), words]);
    }
    let schema = User::new().inspan(&["schema"]).exits(0).stdout;
    has(&schema, &["\"gke\"", "a3-ultragpu-8g"]);
}

#[test]
fn the_rendered_scripts_keep_off_the_users_own_cluster() {
    let user = User::new();
    user.write("c.yaml", file("machine: a4x-highgpu-4g, nodes: 2", "stack: ray"));
    let paths = user.inspan(&["render", "c.yaml", "-o", "out"]).ok();
    has(&paths, &["out/gcloud.sh", "computedomain-train-gpu-0.yaml", "out/dra-driver-nvidia-gpu.values.yaml"]);
    let text = |name: &str| std::fs::read_to_string(user.path("out").join(name)).unwrap();
    has(&text("Dockerfile.ray"), &["FROM docker.io/rayproject/ray:2.59.0-py312-cu128-aarch64", "libnl-route-3-200"]);
    has(
        &text("install.sh"),
        &["/992db81257553607f1477945f1b3219632991829/gpudirect-rdma/nccl-rdma-installer-a4x.yaml"],
    );
    let mut install = Command::new(user.path("out/install.sh"));
    Run::of(install.env_clear().env("PATH", "/usr/bin:/bin")).exits(1).says(&["Run gcloud.sh first"]);
}

#[test]
fn what_this_machine_lacks_is_told_together() {
    let mut user = User::new();
    user.env.push(("PATH", user.path("empty").into()));
    user.write("c.yaml", example(EXAMPLE));
    let lacking = ["gcloud is not on PATH", "install gke-gcloud-auth-plugin", "helm is not installed"];
    user.inspan(&["up", "c.yaml", "--yes"]).exits(1).says(&lacking);
}

#[test]
#[ignore = "run by scripts/test --all, with INSPAN_REFERENCE_DATA"]
fn the_guides_versions_and_the_defaults_pass_strict_validation() {
    let (data, tools) = (reference_data(), tools());
    let bed = LightBed::start(&tools);
    let load = |folders: &[&str]| folders.iter().for_each(|folder| bed.load_crds(data.join("crds").join(folder)));
    load(&["gke-networking", "nvidia-dra-v25.3.0-rc.3", "kuberay-v1.3.1"]);
    let guide =
        file(&format!("machine: a4x-highgpu-4g, nodes: 18, {GUIDE}, head_machine: c4a-standard-72"), GUIDES_RAY);
    assert_eq!(validate(&bed, &guide), (15, 2));

    load(&["nvidia-dra-v0.4.1", "kuberay-v1.7.0"]);
    let current = render(&file("machine: a4-highgpu-8g, nodes: 2", "stack: ray")).0.pop().unwrap().to_string();
    wait_until("the newer CRD is served", || bed.validate(&current).is_ok());
    has(&bed.validate(&current.replace("rayVersion", "rayVersions")).unwrap_err(), &["rayVersions"]);
    let files = [
        example(EXAMPLE),
        file("machine: a4x-highgpu-4g, nodes: 40, filestore: {}", "stack: ray"),
        file("machine: a4-highgpu-8g, nodes: 2", "stack: ray"),
        file("machine: a3-ultragpu-8g, nodes: 2, nfs: {server: nas, path: /a}", "stack: slurm"),
    ];
    assert_eq!(files.map(|file| validate(&bed, &file)), [(15, 2), (19, 4), (20, 2), (22, 3)]);
}

/// Helm ignores a value that its chart does not know.
#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn the_dra_drivers_values_are_keys_of_its_chart() {
    let data = reference_data();
    let (chart, values) = render(&example(EXAMPLE)).1.remove(0);
    assert_eq!(values["resources"]["gpus"]["enabled"], false);
    assert_eq!(unknown(&values, &defaults(&data, &format!("{chart}-0.4.1")), &chart), [""; 0]);
}
