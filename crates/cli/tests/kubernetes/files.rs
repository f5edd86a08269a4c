//! What needs no cluster: bad files, `render` and `image build`.

use std::process::Command;

use inspan_test_support::bed::fixture;
use inspan_test_support::{Run, User, has, needs_program, repository};

fn file(target: &str, rest: &str) -> String {
    format!("version: 1\nname: train\ntarget:\n  kubernetes:\n    {target}\n{rest}\n")
}

#[test]
fn a_wrong_setting_gets_its_line_cause_and_fix() {
    let on_machines =
        |rest: &str| format!("version: 1\nname: a\ntarget: {{sandbox: {{}}}}\nstack: kubernetes\n{rest}\n");
    let cases = [
        (file("namespace: My_Team", ""), 5, "not a namespace"),
        (file("memory: 512", ""), 5, "with its unit"),
        (file("cpus: many", ""), 5, "as in 64 or 500m"),
        (file("tolerations: [a=b:NoSchedul]", ""), 5, "not the effect"),
        (file("node_selector: {pool: a b}", ""), 5, "not the value"),
        (file("memory: 8Gi\n    shared_memory: 9Gi", ""), 6, "which it is part of"),
        (file("volume: {nfs: server}", ""), 5, "not an NFS export"),
        (file("volume: {nfs: 'a:/b', claim: c}", ""), 5, "one source"),
        (file("fabric: {startup_taint: a}", ""), 5, "need `mtu`"),
        (file("charts: {slurm-operater: {}}", ""), 5, "did you mean `slurm-operator`"),
        (file("registry: {server: a, username: b, password: hunter2}", ""), 5, "{env: NAME}"),
        (file("nodes: 1", "stack: kubernetes"), 6, "none, slurm, ray"),
        (file("nodes: 1", "stack: ray\nslinky: {metrics: true}"), 7, "`stack: slurm`"),
        (file("nodes: 1", "stack: ray\nray: {packages: torch}"), 7, "image build"),
        (
            file("nodes: 1", "stack: ray\nray: {version: 2.55.1, image: 'rayproject/ray:2.59.0-gpu'}"),
            7,
            "has Ray 2.59.0",
        ),
        (on_machines("kubernetes: {version: 1.35}"), 5, "not a release of k3s"),
        (on_machines("kubernetes: {server: {token: x}}"), 5, "set by inspan"),
    ];
    let user = User::new();
    for (text, line, words) in cases {
        user.write("c.yaml", &text);
        user.inspan(&["validate", "c.yaml"]).exits(2).says(&[&format!("c.yaml:{line}:"), words, "fix: "]);
    }
}

#[test]
fn a_missing_kubeconfig_or_context_is_bad_usage() {
    let user = User::new();
    user.write("c.yaml", file("kubeconfig: config\n    context: prodd", ""));
    user.inspan(&["plan", "c.yaml"]).exits(2).says(&["kubeconfig cannot be read"]);
    user.write("config", "contexts: [{name: prod, context: {cluster: a}}]\n");
    user.inspan(&["plan", "c.yaml"]).exits(2).says(&["no context `prodd`", "did you mean `prod`"]);
    user.write("config", "users: [{name: a, user: {token: hunter2, [}}]\n");
    assert!(!user.inspan(&["plan", "c.yaml"]).exits(2).stderr.contains("hunter2"));
    user.write("c.yaml", file("kubeconfig: config", "stack: ray"));
    user.inspan(&["run", "c.yaml", "--image", "a", "--", "true"]).exits(2).says(&["ray.image"]);
}

#[test]
fn rendered_files_hold_no_secret_and_install_in_order() {
    let user = User::new();
    let read = |path: &str| std::fs::read_to_string(user.path(path)).unwrap();
    for (example, folder) in [("kuberay.yaml", "ray"), ("slinky-b300.yaml", "slurm")] {
        let mut render =
            user.command(&["render", repository("examples").join(example).to_str().unwrap(), "-o", folder]);
        let written = Run::of(render.env("NGC_API_KEY", "hunter2").env("HF_TOKEN", "hunter2").env("PATH", "")).ok();
        assert!(written.lines().all(|path| !read(path).contains("hunter2")));
    }
    has(&read("ray/install.sh"), &["${NGC_API_KEY:?", "--from-file=.dockerconfigjson=/dev/stdin"]);
    has(&read("slurm/ray.sub"), &["#SBATCH --job-name=b300"]);
    let script = read("slurm/install.sh");
    let steps = [
        "rollout status",
        "--install cert-manager ",
        "--install slurm-operator-crds ",
        "--install slurm-operator ",
        "--install b300-slurm ",
    ];
    assert!(steps.map(|step| script.find(step).expect(step)).is_sorted(), "{script}");
    has(
        &read("slurm/Dockerfile.slurmd"),
        &["FROM ghcr.io/slinkyproject/slurmd:26.05", "MPI=1", "libnl-3-200", "ibverbs-providers"],
    );
}

#[test]
fn a_ray_with_no_token_is_rendered_closed_unless_the_file_opens_it() {
    let rendered = |more: &str| {
        let user = User::new();
        user.write("c.yaml", file("nodes: 2", &format!("stack: ray\nray: {{image: 'rayproject/ray:2.44.1', {more}}}")));
        let written = user.inspan(&["render", "c.yaml", "-o", "out"]).ok();
        written.lines().map(|path| std::fs::read_to_string(user.path(path)).unwrap()).collect::<String>()
    };
    let (closed, open) = (rendered(""), rendered("auth: false"));
    for word in ["name: RAY_USE_TLS", "name: close-ray", "secretName: train-ray-token"] {
        assert_eq!((closed.matches(word).count(), open.contains(word)), (2, false), "{word}, for head and workers");
    }
    has(&closed, &["dashboard-host: \"127.0.0.1\"", "get secret train-ray-token", "/dev/urandom"]);
}

#[test]
#[ignore = "run by scripts/test"]
fn rendered_scripts_pass_shellcheck() {
    needs_program("shellcheck");
    for example in ["kuberay", "slinky-b300"] {
        let (user, file) = (User::new(), repository(&format!("examples/{example}.yaml")));
        user.inspan(&["render", file.to_str().unwrap(), "-o", "out"]).ok();
        Run::of(Command::new("shellcheck").arg(user.path("out/install.sh"))).ok();
    }
}

#[test]
fn images_are_built_for_the_nodes_and_pushed_on_request() {
    let user = User::new();
    std::fs::create_dir(user.path("bin")).unwrap();
    std::os::unix::fs::symlink(fixture("recording-builder.sh"), user.path("bin/docker")).unwrap();
    let build = |flags: &[&str], refuse: &str| {
        let mut command = user.command(&[&["image", "build", "c.yaml"], flags].concat());
        Run::of(command.env("PATH", user.path("bin")).env("RECORD", user.path("record")).env("REFUSE", refuse))
    };
    let record = || std::fs::read_to_string(user.path("record")).unwrap();
    user.write("c.yaml", file("nodes: 1", "stack: ray"));
    build(&[], "").exits(2).says(&["ray.image"]);

    user.write(
        "c.yaml",
        file("architecture: arm64", "stack: ray\nray: {image: 'registry.invalid/ray:1', packages: 'torch>=2'}"),
    );
    assert_eq!(build(&[], "").ok(), "registry.invalid/ray:1\n");
    has(
        &record(),
        &[
            "docker build --tag registry.invalid/ray:1 --platform=linux/arm64",
            "rayproject/ray:2.59.0-gpu",
            "\"torch>=2\"",
        ],
    );
    assert!(!record().contains("docker push"));
    build(&["--push"], "push").exits(1).says(&["docker login"]);
    has(&record(), &["docker push registry.invalid/ray:1"]);
    build(&["--builder", "podman"], "").exits(1).says(&["install podman"]);
}
