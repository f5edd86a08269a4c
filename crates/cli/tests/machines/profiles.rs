//! Rented machines: vendors' images on real kinds of hardware. Each comes up, checks clean and goes down exactly.

use inspan_core::machines::{Content, Kind};
use inspan_test_support::profile::{Hardware, Image, RECORDINGS};
use inspan_test_support::{Cluster, FILE, Replay, Run, has, wait_until};
use serde_json::{Value, json};

use crate::faults::{check, results};
use crate::jobs::Jobs;
use crate::site::Site;

/// The containers of a test may lock only 8 MiB, and share their processors.
pub const SETTINGS: &str = "tools: {pdsh: false}\ncheck: {thresholds: {memlock_mib: 1}, floors: {tcp: 0.01}, deep: {sweeps: 1, collective_seconds: 120, matmul_size: 72, matmul_seconds: 1}}";

fn define(site: &Site, machines: u32, rest: &str) {
    let logins: Vec<String> = (0..machines).map(|machine| format!("ann@{machine}")).collect();
    site.list(&logins.join(", "), &format!("{SETTINGS}\n{rest}"));
}

/// `between` runs on the cluster while it is up and clean.
fn comes_and_goes(site: &Site, machines: u32, rest: &str, between: impl FnOnce(&Cluster)) {
    let cluster = &site.cluster;
    let before: Vec<String> = (0..machines).map(|machine| site.inventory(machine)).collect();
    define(site, machines, rest);
    assert_eq!(cluster.up(&[]).exits(0).json()["nodes"][0]["simulated"], false);
    assert_eq!(cluster.changes(), [""; 0]);
    checks_clean(cluster, "");
    between(cluster);
    cluster.down(&["--force"]).exits(0);
    (0..machines).zip(&before).for_each(|(machine, before)| site.is_as_before(machine, before));
}

#[track_caller]
pub fn checks_clean(cluster: &Cluster, flags: &str) -> Value {
    let report = check(&cluster.user, &cluster.name, flags).json();
    let all = report["results"].as_array().unwrap();
    // The disk is that of the machine that runs the tests.
    let is_clean = |result: &&Value| result["verdict"] == "pass" || result["check"] == "disk";
    assert_eq!(json!(all.iter().filter(|result| !is_clean(result)).collect::<Vec<_>>()), json!([]));
    assert!(!results(&report, "ipc", "pass").is_empty() && !results(&report, "gpu-xid", "pass").is_empty());
    report
}

/// On each GPU, for the login user, at this `place`.
pub fn cuda_has_started(cluster: &Cluster, machines: u32, place: &str, gpus: u32) {
    let expected: Vec<String> = (0..gpus).map(|gpu| format!("{place} 1000 {gpu}")).collect();
    (0..machines)
        .for_each(|machine| assert_eq!(cluster.inside(machine, "sort -u /run/cuda-contexts"), expected.join("\n")));
}

pub fn a_job_keeps_its_shared_memory_after_a_logout(cluster: &Cluster) {
    let manager = "systemctl is-active user@1000.service || true";
    cluster.on(0, "srun -w node-1 touch /dev/shm/of-a-job");
    assert_eq!(cluster.on(1, manager), "active");
    // Otherwise logind waits ten seconds for another login.
    cluster.inside(1, "loginctl terminate-user ann");
    // It fails if the user goes while it lists.
    let users = "loginctl list-users --no-legend || echo unknown";
    wait_until("logind has let the user go", || cluster.inside(1, users).is_empty());
    cluster.inside(1, "rm /dev/shm/of-a-job");
}

pub fn mpirun_needs_no_flag_and_takes_either_list(cluster: &Cluster, mpirun: &str) {
    crate::ray_sub::put(cluster, "/shared/meet.sh", include_str!("scripts/meet.sh"));
    let hosts = format!("{}\n{}", cluster.machine(0), cluster.machine(1));
    // Through a plain `ssh`, which starts no login shell.
    assert_eq!(cluster.on(1, "ssh -n node-0 /shared/meet.sh mpirun"), hosts);
    assert_eq!(cluster.on(0, &format!("/shared/meet.sh {mpirun} --mca btl_tcp_if_exclude lo,docker0")), hosts);
}

pub fn a_report_replays_and_holds_no_secret(site: &Site) {
    let (cluster, file) = (&site.cluster, std::fs::read_to_string(site.cluster.user.path(FILE)).unwrap());
    let secrets = ["plain-in-the-file", "in-a-comment", "from a variable", "hf_0123456789abcdefghijklmnopqrstuvwxyz"];
    let [plain, comment, named, shaped] = secrets;
    let variables = format!("env: {{DATABASE: {plain}, MINE: {{env: MINE}}, NCCL_IB_HCA: ^=mlx5_7}} # {comment}");
    cluster.user.write("secret.yaml", format!("{file}{variables}\n"));
    let lines = format!("[199000.1] NVRM: Xid (PCI:0000:1a:00): 94, name={shaped} {named}");
    cluster.inside(1, &format!("cp {RECORDINGS}/dmesg /run/dmesg; echo '{lines}' >>{RECORDINGS}/dmesg"));
    Run::of(cluster.user.command(&["report", "secret.yaml", "-o", "report.tar.gz"]).env("MINE", named)).ok();
    cluster.inside(1, &format!("cp /run/dmesg {RECORDINGS}/dmesg"));

    let replay = Replay::open(&cluster.user.path("report.tar.gz"));
    let keys = cluster.inside(0, "cat /var/lib/inspan/secrets/*_key | grep -aE '^[A-Za-z0-9+/]{60,}$'");
    for (name, text) in &replay.files {
        assert_eq!(secrets.into_iter().chain(keys.lines()).find(|secret| text.contains(secret)), None, "in {name}");
    }
    assert_eq!(replay.json("about.json")["missing"], json!([]));
    has(&replay.files["nodes/node-1/probe.txt"], &["94, name=*** ***"]);
    has(&replay.files["nodes/node-0/logs.txt"], &["slurmctld 22.05", "_job_complete", "slurmd version"]);
    let report = replay.check();
    assert_eq!(json!(report), replay.json("check.json")["result"]);
    has(&report.to_string(), &["Xid 94", "7 x 400 Gb/s"]);
    let conf = replay.plan().unwrap().into_iter().find_map(|resource| match resource.kind {
        Kind::File(file) if file.path == "/etc/slurm/slurm.conf" => Some(file.content),
        _ => None,
    });
    assert_eq!(conf, Some(Content::Text(format!("{}\n", cluster.on(0, "cat /etc/slurm/slurm.conf")).into())));
}

fn passes_deep(cluster: &Cluster, stages: &[&str]) {
    let report = checks_clean(cluster, "--deep");
    for stage in ["cuda", "matmul", "collective-node", "collective-pair", "collective-cluster"].iter().chain(stages) {
        assert!(!results(&report, stage, "pass").is_empty(), "{stage}: {report:#}");
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn h100_on_azures_image() {
    let site = Site::rented("h100", Image::Azure, &[Hardware::h100(), Hardware::h100()], "");
    comes_and_goes(&site, 2, "stack: slurm", |cluster| {
        passes_deep(cluster, &["rdma-bandwidth"]);
        let line = "mpi=$(echo /opt/hpcx-*/ompi); export OPAL_PREFIX=$mpi LD_LIBRARY_PATH=$mpi/lib; srun -N2 -t2";
        has(&cluster.on(0, &format!("{line} /opt/nccl-tests/build/all_reduce_perf")), &["Rank  1 "]);
        the_deep_check_works_from_inside_an_allocation(&site);
        a_gpu_that_cannot_work_is_not_ready(cluster);
        a_lost_gpu_can_be_done_without(&site);
    });
}

/// As on a cluster that inspan did not build.
fn the_deep_check_works_from_inside_an_allocation(site: &Site) {
    let target = format!(
        "{{slurm: {{login: ann@{}, config: {}, nodes: 2, assume_shared: true}}}}",
        site.cluster.machine(0),
        site.config
    );
    let settings = SETTINGS.lines().last().unwrap();
    site.cluster.user.write("guest.yaml", format!("version: 1\nname: guest\ntarget: {target}\n{settings}\n"));
    let report = check(&site.cluster.user, "guest.yaml", "--deep").json();
    for stage in ["cuda", "matmul", "collective-node", "collective-pair"] {
        assert!(!results(&report, stage, "pass").is_empty(), "{stage}: {report:#}");
    }
    wait_until("the allocation has ended", || site.cluster.on(0, "squeue -h").is_empty());
}

fn a_gpu_that_cannot_work_is_not_ready(cluster: &Cluster) {
    let refusal = || cluster.up(&[]).exits(1).json()["stack_detail"].as_str().unwrap().to_owned();
    cluster.inside(1, &format!("echo 0 999 >{RECORDINGS}/cuda"));
    has(&refusal(), &["node-1: proof:job failed", "CUDA makes no context on GPU 7, with error 999"]);
    cluster.inside(1, &format!("cd {RECORDINGS}; rm cuda; sed -i.healthy 's/: Completed/: In Progress/' query"));
    has(&refusal(), &["node-1: proof:gpus failed", "has not joined the NVLink fabric"]);
    cluster.inside(1, "/etc/inspan/health-check");
    has(&cluster.on(0, "sinfo -h -n node-1 -o %E"), &["has not joined the NVLink fabric"]);
    cluster.inside(1, &format!("cd {RECORDINGS}; mv query.healthy query"));
    cluster.up(&[]).exits(0);
}

fn a_lost_gpu_can_be_done_without(site: &Site) {
    let cluster = &site.cluster;
    cluster.inside(1, &format!("echo 3 >{RECORDINGS}/lost"));
    cluster.up(&[]).exits(1).says(&["answers for 7 of 8 GPUs"]);
    define(site, 2, "stack: slurm\nhardware: [{nodes: node-1, gpus: 7}]");
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.on(1, "grep -o 'nvidia[0-9]' /etc/slurm/gres.conf | tr -dc 0-9"), "0124567");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn b200_on_oracles_image() {
    let site = Site::rented("b200", Image::Oracle, &[Hardware::b200(), Hardware::b200()], "");
    comes_and_goes(&site, 2, "stack: none", |cluster| {
        cuda_has_started(cluster, 2, "outside", 8);
        mpirun_needs_no_flag_and_takes_either_list(cluster, "mpirun");
        passes_deep(cluster, &["rdma-bandwidth"]);
    });
}

#[test]
#[ignore = "run by scripts/test --all"]
fn efa_on_awss_image_under_ray() {
    let site = Site::rented("efa", Image::Aws, &[Hardware::efa(), Hardware::efa()], "needrestart");
    comes_and_goes(&site, 2, "stack: ray", |cluster| {
        cuda_has_started(cluster, 2, "ray", 8);
        mpirun_needs_no_flag_and_takes_either_list(
            cluster,
            "env LD_LIBRARY_PATH=/opt/amazon/openmpi/lib /opt/amazon/openmpi/bin/mpirun",
        );
        let task = "import os, ray; print(ray.get(ray.remote(lambda: [os.environ.get(name) for name in ('FI_PROVIDER', 'WORLD_NODES')]).remote()))";
        has(&Jobs::on(cluster).run("", &["python", "-c", task]).ok(), &["['efa', "]);
        passes_deep(cluster, &[]);
        an_update_restarts_other_services_and_not_ray(cluster);
        cluster.inside(1, &format!("echo 802 0 >{RECORDINGS}/cuda"));
        cluster.up(&[]).exits(1).says(&["in a task: CUDA does not start, with error 802"]);
    });
}

fn an_update_restarts_other_services_and_not_ray(cluster: &Cluster) {
    let runs =
        || ["ssh", "inspan-ray"].map(|unit| cluster.inside(1, &format!("systemctl show -p InvocationID {unit}")));
    let before = runs();
    cluster.inside(1, "cd /usr/lib/*-linux-gnu; cp -p libc.so.6 new; mv new libc.so.6; needrestart -l -r a");
    let after = runs();
    assert_eq!([before[0] == after[0], before[1] == after[1]], [false, true]);
    has(&cluster.inside(1, "apt-config dump Unattended-Upgrade::Package-Blacklist"), &["libnvidia-"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn gb200_in_racks_of_18_and_6() {
    let racks: Vec<Hardware> = (0..24).map(|node| Hardware::gb200(u32::from(node % 4 == 3))).collect();
    let site = Site::rented("racks", Image::Plain, &racks, "");
    comes_and_goes(&site, 24, "stack: none", |cluster| {
        let listed = |machine| cluster.inside(machine, "wc -l </etc/nvidia-imex/nodes_config.cfg");
        assert_eq!([listed(0), listed(3)], ["18", "6"]);
    });
}

#[test]
#[ignore = "run by scripts/test --all"]
fn gb200_under_slurm() {
    let site = Site::rented("gb200", Image::Azure, &[0, 0, 1, 1].map(Hardware::gb200), "");
    comes_and_goes(&site, 4, "stack: slurm", |cluster| {
        assert_eq!(cluster.on(0, "sinfo -h -o %m"), "5824");
        assert_eq!(cluster.inside(2, "ss -Hltn 'sport = 50005' | awk '{ print $4 }'"), site.address(2) + ":50005");
        passes_deep(cluster, &["collective-domain"]);
        cluster.inside(3, "systemctl stop nvidia-imex; rm -r /dev/nvidia-caps-imex-channels");
        assert_eq!(check(&cluster.user, &cluster.name, "").exits(1).json()["suspects"], json!(["node-3"]));
        cluster.up(&[]).exits(0);
        checks_clean(cluster, "");
        cluster.inside(3, "pkill -x nc; systemctl stop nvidia-imex; sed -i s/50005/50006/ /usr/bin/nvidia-imex");
        cluster.up(&[]).exits(1).says(&["IMEX is not connected to node-3"]);
    });
}

/// With a public address, Docker, and an `nvidia-smi` that takes as long as eight GPUs' do outside persistence mode.
#[test]
#[ignore = "run by scripts/test --all"]
fn a_lone_pcie_box_runs_slurm_and_ray_on_loopback() {
    let site = Site::rented("lone", Image::Plain, &[Hardware::pcie()], "");
    site.cluster.inside(0, "ip address flush dev eth0; ip address add 203.0.113.10/24 dev eth0");
    site.cluster.inside(0, &format!("echo 32 >{RECORDINGS}/delay"));
    for stack in ["slurm", "ray"] {
        comes_and_goes(&site, 1, &format!("stack: {stack}"), |cluster| {
            site.cluster.inside(0, &format!("echo 1 >{RECORDINGS}/delay"));
            assert_eq!(Jobs::on(cluster).run("", &["printenv", "NCCL_SOCKET_IFNAME"]).ok(), "lo\n");
            assert_eq!(cluster.inside(0, "ss -Hltn | grep -c 172.17.0.1 || true"), "0");
        });
        assert_eq!(site.cluster.inside(0, &format!("cat {RECORDINGS}/persistence")), "Disabled");
    }
}

/// The wheels are those that real GPUs get. Their collective runs on CPUs, as the installer's proof.
#[test]
#[ignore = "run by scripts/test --all"]
fn the_probe_from_pypi_suits_the_driver_and_runs() {
    let site = Site::rented("wheels", Image::Plain, &[Hardware::pcie()], "");
    let cluster = &site.cluster;
    define(&site, 1, "stack: none");
    cluster.up(&[]).exits(0);
    for (driver, torch, cuda) in [("570.86.15", "2.10.0", "12."), ("580.95.05", "2.14.1", "13.")] {
        cluster.inside(0, &format!("sed -i 's/ 5[0-9.]* / {driver} /' /proc/driver/nvidia/version"));
        let report = check(&cluster.user, &cluster.name, "--deep --install-probe").exits(3).json();
        has(
            &cluster.inside(0, "cat /var/log/inspan-packages.log"),
            &[&format!("PyTorch {torch}"), "Out of bounds values : 0 OK"],
        );
        has(&cluster.inside(0, "grep ^cuda /opt/inspan/probe/lib/*/site-packages/torch/version.py"), &[cuda]);
        // The stand-in is no driver that PyTorch could use.
        has(
            results(&report, "collective-node", "unknown")[0]["detail"].as_str().unwrap(),
            &["did not start", "driver"],
        );
        assert_eq!(cluster.changes(), [""; 0]);
    }
}
