//! Real Ray in real pods on two kubelets.

use inspan_test_support::bed::{fixture, names, tools_for_kubelets, two_kubelets};
use inspan_test_support::{Cluster, Run, has, sorted, the_tunnel_wants_the_token};
use inspan_testbed::{FullBed, Image, wait_until};

use crate::{changes, checks};

/// Both pods share this machine's few cores with the kubelets.
pub const PATIENCE: &str =
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S: '150', RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT: '150'";

#[test]
#[ignore = "run by scripts/test"]
fn a_job_runs_across_pods_on_two_kubelets() {
    let tools = tools_for_kubelets();
    let bed = two_kubelets(&tools);
    bed.load_image(Image::Ray);
    let cluster = Cluster::at(&bed, "train");
    let ray = format!("stack: ray\nray: {{args: [--object-store-memory=100000000], env: {{{PATIENCE}}}}}");
    let describe = |nodes, cpus: &str| cluster.describe(&format!("nodes: {nodes}, cpus: {cpus}, memory: 3Gi"), &ray);
    let before = changes::contents(&bed);
    describe(2, "1100m");
    let status = cluster.up(&[]).exits(0).json();
    assert_eq!((&status["state"], &status["nodes"][1]["gpus"]), (&"ready".into(), &2.into()));
    assert_eq!(cluster.changes(), [""; 0]);
    wait_until("Ray reports its GPUs free", || cluster.status().json()["gpus"]["free"] == 4);

    cluster.user.write("code/spread.py", std::fs::read(fixture("spread.py")).unwrap());
    let output = cluster.ask("run", &["--workdir", "code", "-e", "WORD=hello", "--", "python3", "spread.py"]).ok();
    has(&output, &["2 nodes said hello /shared/huggingface"]);
    assert_eq!(cluster.ask("ssh", &["--", "ls /shared | grep -c from-"]).ok(), "2\n");
    cluster.ask("run", &["--", "exit 7"]).exits(7);
    let swept = cluster.ask("run", &["--array", "0-1", "--", "echo $INSPAN_ARRAY_INDEX $GPUS_PER_NODE"]).ok();
    assert_eq!(sorted(&swept), ["[0] 0 2", "[1] 1 2"]);
    has(
        &cluster.ask("run", &["--interactive", "--workdir", "code", "--", "echo $(ls) $GPUS_PER_NODE"]).ok(),
        &["spread.py 2\n"],
    );
    let actor = include_str!("../machines/scripts/failing_actor.py");
    cluster.ask("run", &["--", "python3", "-c", actor, "raises"]).exits(1).says(&["Nodes: gpu-"]);
    has(&cluster.ask("diagnose", &[]).exits(1).stdout, &["Likely cause (python-exception", "Nodes: gpu-"]);
    shells_and_commands_reach_the_pods(&cluster);
    crate::results::come_back(&cluster);
    checks::ready_means_a_cuda_context(&cluster, "gpu-1");
    the_tunnel_wants_the_token(&cluster.user, &cluster.name);
    checks::find_no_fault(&cluster, &["--deep"], &["gpu-count", "stack", "tcp"]);
    checks::cordon_a_faulty_node_and_return_it(&cluster, "gpu-1", |line| bed.kubectl(&Vec::from_iter(line.split(' '))));

    cluster.user.write("code/hold.py", std::fs::read(fixture("hold.py")).unwrap());
    changes::resize_and_shrink(&cluster, describe, &["--workdir", "code", "--", "python3", "hold.py"]);

    let id = cluster.ask("run", &["--detach", "--", "echo begun; sleep 600"]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\n");
    cluster.down(&[]).exits(2).says(&[id.trim(), "--force"]);
    has(&cluster.ask("cancel", &[id.trim()]).ok(), &["was cancelled"]);
    cluster.user.inspan(&["cp", "code", "train:/shared/"]).ok();
    has(&cluster.down(&[]).ok(), &["train-shared stays"]);
    the_volume_outlives_the_cluster(&bed, &cluster);
    changes::down_leaves_nothing(&bed, &cluster, &before);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_release_with_no_token_runs_closed() {
    let tools = tools_for_kubelets();
    let bed = two_kubelets(&tools);
    bed.load_image(Image::OldRay);
    let cluster = Cluster::at(&bed, "train");
    let more = format!("args: [--object-store-memory=100000000], env: {{PYTHONPATH: /mine, {PATIENCE}}}");
    cluster.describe("nodes: 2, cpus: 1, memory: 3Gi", &format!("stack: ray\nray: {{version: 2.49.2, {more}}}"));
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
    assert_eq!(cluster.changes(), [""; 0], "the token stays as it is");

    cluster.user.write("code/spread.py", std::fs::read(fixture("spread.py")).unwrap());
    let output = cluster.ask("run", &["--workdir", "code", "-e", "WORD=hello", "--", "python3", "spread.py"]).ok();
    has(&output, &["2 nodes said hello"]);
    has(&cluster.ask("run", &["--", "printenv", "PYTHONPATH"]).ok(), &[":/mine"]);
    tasks_have_a_wheel_of_this_machine(&cluster);
    the_tunnel_wants_the_token(&cluster.user, &cluster.name);

    // Each pod stands for a stranger's to the other, since the program uses neither token nor certificate.
    let on = |node: &str, line: &str| cluster.ask("ssh", &["--node", node, "--", line]).ok();
    for (from, to) in [("gpu-0", "gpu-1"), ("gpu-1", "gpu-0")] {
        let ports = "ss -Hltn | awk '$4 !~ /127.0.0.1/ { sub(/.*:/, \"\", $4); print $4 }' | sort -u";
        let places = on(to, &format!("{ports} | sed \"s/^/$(hostname -i):/\" | xargs"));
        let knock = include_str!("../machines/scripts/knock.py");
        let said = on(from, &format!("python3 - {} <<'END'\n{knock}END", places.trim()));
        has(&said, &[":52365 wants-token", ":8080 wants-token", "wants-certificate"]);
        assert!(!said.contains("open") && !said.contains("plain-grpc") && !said.contains(":8265"), "{said}");
    }

    let id = cluster.ask("run", &["--detach", "--", "echo begun; sleep 600"]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\n");
    has(&cluster.ask("cancel", &[id.trim()]).ok(), &["was cancelled"]);
    cluster.down(&[]).exits(0);
    assert_eq!(names(&bed.get(&["secrets", "-n", "train"])), [""; 0]);
}

fn shells_and_commands_reach_the_pods(cluster: &Cluster) {
    let each =
        cluster.ask("exec", &["--", "nvidia-smi -L | grep -c GPU; findmnt -no FSTYPE /dev/shm | tail -n 1"]).ok();
    assert_eq!(each, "--- gpu-[0-1]\n2\ntmpfs\n");
    cluster.ask("ssh", &["--node", "gpu-1", "--", "echo aside >&2; exit 3"]).exits(3).says(&["aside"]);
    cluster.ask("exec", &["-w", "gpu-7", "--", "true"]).exits(2).says(&["its nodes are gpu-[0-1]"]);
    cluster.user.write("large", vec![7; 3 << 20]);
    let mut piped = cluster.user.command(&["ssh", "train", "--", "wc -c"]);
    assert_eq!(
        Run::of(piped.stdin(std::fs::File::open(cluster.user.path("large")).unwrap())).ok().trim(),
        (3 << 20).to_string()
    );
}

fn the_volume_outlives_the_cluster(bed: &FullBed, cluster: &Cluster) {
    cluster.user.inspan(&["cp", "large", "train:code/"]).ok();
    assert_eq!(cluster.ask("ssh", &["--volume", "--", "ls code"]).ok(), "hold.py\nlarge\nspread.py\n");
    cluster.user.inspan(&["cp", "train:/shared/code", "back"]).ok();
    assert_eq!(std::fs::read(cluster.user.path("back/large")).unwrap().len(), 3 << 20);
    wait_until("the helpers are gone", || names(&bed.get(&["pods", "-n", "train"])).is_empty());
}

fn tasks_have_a_wheel_of_this_machine(cluster: &Cluster) {
    let user = &cluster.user;
    user.write("yoke.py", "WORD = 'harnessed'");
    user.write("yoke-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: yoke\nVersion: 1\n");
    user.write("yoke-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    user.write("yoke-1.dist-info/RECORD", "");
    let zip = ["-m", "zipfile", "-c", "yoke-1-py3-none-any.whl", "yoke.py", "yoke-1.dist-info"];
    Run::of(std::process::Command::new("python3").args(zip).current_dir(user.path(""))).ok();
    user.write("requirements.txt", "yoke-1-py3-none-any.whl");
    let task = "import ray; print(ray.get(ray.remote(lambda: __import__('yoke').WORD).options(num_gpus=1).remote()))";
    has(&cluster.ask("run", &["--requirements", "requirements.txt", "--", "python", "-c", task]).ok(), &["harnessed"]);
}
