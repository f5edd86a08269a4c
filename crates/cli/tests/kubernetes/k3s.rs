//! `stack: kubernetes` on machines with no route out, with the stand-in k3s or the binary in INSPAN_TEST_K3S.

use std::os::unix::fs::PermissionsExt;

use inspan_core::digest;
use inspan_test_support::bed::tools_for_kubelets;
use inspan_test_support::{Background, Cluster, NO_TOOLS, Run, has, sign_repository};
use inspan_testbed::{Image, K3sRelease, Tools, wait_until};
use serde_json::json;

use crate::{checks, jobs};

/// Not the default, whose checksums no stand-in has.
const VERSION: &str = "v1.35.1+k3s1";
const PINNED: &str = "v1.35.9+k3s1";
const SLEEP: &str = "trap exit TERM; sleep 600 & wait";

/// Bare machines, and mirrors of k3s and NVIDIA's toolkit for them.
pub struct Hosts {
    pub cluster: Cluster,
    config: String,
    release: K3sRelease,
}

impl Hosts {
    pub fn rent(tools: &Tools, tag: &str, machines: u32) -> Self {
        let (release, cluster) = (tools.k3s_release(VERSION), Cluster::named(tag));
        let package = std::fs::read(&release.toolkit_package).unwrap();
        let index = format!(
            "Package: nvidia-container-toolkit\nVersion: 1.20.0-1\nFilename: ./a.deb\nSHA256: {}\n",
            digest::of(&package)
        );
        cluster.user.write("toolkit/amd64/Packages", index);
        cluster.user.write("toolkit/amd64/a.deb", package);
        sign_repository(&cluster.user.path("toolkit/amd64"), &cluster.user.path("toolkit/gpgkey"));
        Self { config: cluster.rent(machines, 2), cluster, release }
    }

    /// With the machines up to `last`.
    pub fn define(&self, last: u32, rest: &str) {
        let hosts = format!("config: {:?}, hosts: ['{}-[0-{last}]']", self.config, self.cluster.name);
        self.cluster.define(&format!("target: {{ssh: {{{hosts}}}}}\n{NO_TOOLS}\n{rest}"));
    }

    pub fn define_k3s(&self, last: u32, more: &str) {
        let (mirror, key) = (&self.release.folder, self.cluster.user.path("toolkit/gpgkey"));
        self.define_mirrored(last, &format!("version: {VERSION}, mirror: {mirror:?}, toolkit_key: {key:?}, {more}"));
    }

    fn define_mirrored(&self, last: u32, settings: &str) {
        let settings = format!("toolkit_mirror: {:?}, {settings}", self.cluster.user.path("toolkit"));
        self.define(last, &format!("stack: kubernetes\nkubernetes: {{{settings}}}"));
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_mirror_cannot_vouch_for_its_own_files() {
    let hosts = Hosts::rent(&tools_for_kubelets(), "mirror", 1);
    let (cluster, user) = (&hosts.cluster, &hosts.cluster.user);
    let files = ["k3s", "k3s-airgap-images-amd64.tar.zst"];
    files.iter().for_each(|file| user.write(&format!("k3s/{PINNED}/{file}"), "forged"));
    let list = files.map(|file| format!("{}  {file}\n", digest::of("forged"))).concat();
    user.write(&format!("k3s/{PINNED}/sha256sum-amd64.txt"), list);
    let mirror = format!("version: {PINNED}, mirror: {:?}", user.path("k3s"));

    hosts.define_mirrored(0, &mirror);
    cluster.up(&[]).exits(1).says(&["k3s has the checksum", "not 897acb21", "not NVIDIA's C95B321B"]);
    cluster.inside(0, "test ! -e /usr/local/bin/k3s && test ! -e /usr/bin/nvidia-container-runtime");
    // The file vouches for the program and for the mirror's key, but the list has changed since.
    user.write(
        "toolkit/amd64/Packages",
        std::fs::read_to_string(user.path("toolkit/amd64/Packages")).unwrap() + "A: b\n",
    );
    let key = user.path("toolkit/gpgkey");
    hosts.define_mirrored(0, &format!("{mirror}, sha256: '{}', toolkit_key: {key:?}", digest::of("forged")));
    cluster.up(&[]).exits(1).says(&["tar.zst has the checksum", "not 7f1cbfea", "not the list that was signed"]);
    cluster.inside(0, "test ! -e /var/lib/rancher/k3s/agent/images && test ! -e /usr/bin/nvidia-container-runtime");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_reboot_waits_for_pods_and_keeps_a_cordon() {
    let hosts = Hosts::rent(&tools_for_kubelets(), "k3s-reboot", 2);
    let cluster = &hosts.cluster;
    hosts.define_k3s(1, "");
    cluster.up(&[]).exits(0);
    let flags = ["--detach", "--nodelist", "node-1", "--image", Image::Shell.name(), "--", SLEEP];
    let job = cluster.ask("run", &flags).ok();
    wait_until("the job runs", || cluster.job_state(job.trim()) == "running");
    cluster.ask("drain", &["-w", "node-0", "--reason", "fans"]).ok();
    let words = ["reboot", &cluster.name, "-w", "node-[0-1]", "--yes", "--json"];
    let mut reboot = Background::start(&mut cluster.user.command(&words));
    reboot.wait_for(&format!("node-1 waits for default/{}", job.trim()));
    cluster.ask("cancel", &[job.trim()]).ok();
    let expected = json!({ "returned": ["node-1"], "drained": { "node-0": "inspan-drain: fans" }, "failed": {} });
    assert_eq!(reboot.finish().exits(0).json(), expected);
    assert_eq!(cluster.on(0, "kubectl get nodes --field-selector=spec.unschedulable=true -o name"), "node/node-0");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn two_machines_become_a_cluster_that_the_stock_kubectl_reaches() {
    let tools = tools_for_kubelets();
    let hosts = Hosts::rent(&tools, "k3s", 2);
    let (cluster, define) = (&hosts.cluster, |last, more: &str| hosts.define_k3s(last, more));

    define(0, &format!("sha256: '{}'", "0".repeat(64)));
    cluster.up(&[]).exits(1).says(&[&format!("has the checksum {}", hosts.release.sha256)]);
    cluster.inside(0, "test ! -e /usr/local/bin/k3s");
    define(0, "");
    cluster.up(&[]).exits(0);
    let early = cluster.ask("run", &["--detach", "--image", Image::Shell.name(), "--", SLEEP]).ok();
    wait_until("the job runs", || cluster.job_state(early.trim()) == "running");
    define(1, "");
    has(cluster.up(&[]).exits(0).json()["stack_detail"].as_str().unwrap(), &["2 nodes ready, 4 GPUs allocatable"]);
    assert_eq!(cluster.changes(), [""; 0]);
    assert_eq!(cluster.job_state(early.trim()), "running", "a job survives a new node");
    assert_eq!(cluster.status().json()["gpus"], serde_json::json!({ "total": 4, "free": 2 }));
    cluster.ask("cancel", &[early.trim()]).ok();
    assert_eq!(cluster.on(0, "kubectl get nodes -o name"), "node/node-0\nnode/node-1");
    assert_eq!(cluster.inside(0, "ss -Hltn 'sport = 6443' | grep -cE '(\\*|0\\.0\\.0\\.0):6443' || true"), "0");
    cluster.inside(1, "test ! -e /etc/inspan/k3s/server-token");
    kubectl_works_through_the_tunnel(&tools, cluster);
    jobs::run_as_indexed_pods(cluster);
    wait_until("no job is left", || !cluster.on(0, "kubectl get pods").contains("Terminating"));
    checks::find_no_fault(cluster, &["--deep"], &["gpu-count", "stack", "tcp"]);
    checks::cordon_a_faulty_node_and_return_it(cluster, "node-1", |line| cluster.on(0, &format!("kubectl {line}")));
    checks::a_job_runs_again_only_when_its_node_is_taken_away(cluster);

    let id = cluster.ask("run", &["--detach", "-w", "node-1", "--image", Image::Shell.name(), "--", SLEEP]).ok();
    wait_until("the job runs", || cluster.job_state(id.trim()) == "running");
    define(0, "");
    cluster.up(&[]).exits(2).says(&[id.trim(), "--force"]);
    has(&cluster.on(0, "kubectl get node node-1"), &["SchedulingDisabled"]);
    has(cluster.up(&["--force"]).exits(0).json()["stack_detail"].as_str().unwrap(), &["1 node ready"]);

    cluster.inside(0, "mkdir -p /var/lib/rancher/k3s/storage && echo mine >/var/lib/rancher/k3s/storage/volume");
    cluster.down(&[]).exits(0);
    let left = "ls -d /usr/local/bin/* /etc/rancher /var/lib/rancher/k3s/* /usr/bin/nvidia-container-runtime 2>/dev/null | grep -v nvidia-smi; \
        ip route show default; pgrep -a 'kube|containerd|etcd|sleep' || true";
    assert_eq!(
        [0, 1].map(|machine| cluster.inside(machine, &format!("set +e; {left}"))),
        ["/var/lib/rancher/k3s/storage", ""]
    );
}

fn kubectl_works_through_the_tunnel(tools: &Tools, cluster: &Cluster) {
    cluster.user.write("theirs", "kind: Config\n");
    cluster.ask("kubeconfig", &["-o", "theirs"]).exits(2).says(&["exists"]);
    cluster.ask("kubeconfig", &["-o", "config"]).ok();
    let path = cluster.user.path("config");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    has(&std::fs::read_to_string(&path).unwrap(), &["https://127.0.0.1:6443"]);

    // Any free port, since this machine's own 6443 may be taken.
    let mut tunnel = Background::start(&mut cluster.user.command(&["tunnel", &cluster.name, "--port", "0", "--json"]));
    tunnel.wait_for("leads to the cluster");
    let said = tunnel.so_far().json();
    let (url, own) = (said["url"].as_str().unwrap(), said["env"]["KUBECONFIG"].as_str().unwrap());
    for flags in [&["--kubeconfig", path.to_str().unwrap(), "--server", url][..], &["--kubeconfig", own]] {
        let mut kubectl = tools.command("kubectl", &cluster.user.path(""));
        let gpus = r"--output=jsonpath={.items[*].status.allocatable.nvidia\.com/gpu}";
        assert_eq!(Run::of(kubectl.args(flags).args(["get", "nodes", gpus])).ok(), "2 2");
    }
}
