//! Jobs that hang in pods, and the monitoring of k3s.

use inspan_test_support::bed::{tools_for_kubelets, two_kubelets};
use inspan_test_support::{Cluster, has};
use inspan_testbed::{Image, wait_until};

use crate::k3s::Hosts;
use crate::{jobs, ray};

const STOPS: &str = "import os, time\ndef stops(): os.kill(os.getpid(), 19)\nprint('begun')\n\
                     stops() if os.environ['NODE_RANK'] == '1' else time.sleep(3000)";

#[test]
#[ignore = "run by scripts/test --all"]
fn stacks_are_sampled_in_a_job_s_pods_and_in_ray_s() {
    let tools = tools_for_kubelets();
    let bed = two_kubelets(&tools);
    bed.load_image(Image::Ray);
    let cluster = Cluster::at(&bed, "train");
    cluster.describe("nodes: 2, cpus: 1, memory: 3Gi", "");
    cluster.up(&[]).exits(0);
    let ended = jobs::run(&cluster, &["--stall-timeout", "10s", "--restarts", "1", "--", "echo attempt; sleep 3000"]);
    let log = ended.exits(124).says(&["job-hung"]).stdout;
    assert_eq!((log.matches("attempt\n").count(), log.matches("inspan: | @@ stacks").count()), (4, 2), "{log}");
    // One pod that prints, or that computes, keeps the whole job.
    let work = "[ $NODE_RANK = 0 ] && exec sleep 50; for step in $(seq 25); do echo on; sleep 1; done; timeout 25 sh -c 'while :; do :; done'; true";
    jobs::run(&cluster, &["--stall-timeout", "10s", "--", work]).exits(0);
    let id = cluster.ask("run", &["--image", Image::Ray.name(), "--detach", "--", "python3", "-c", STOPS]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\nbegun\n");
    let said = cluster.ask("diagnose", &["--job", id.trim()]).exits(1).stdout;
    has(
        &said,
        &["Root cause (job-hung)", "Now rank 1 on gpu-", "is stopped by a signal in stops (<string>:2), while rank 0"],
    );
    cluster.ask("cancel", &[id.trim()]).ok();
    cluster.down(&["--force"]).exits(0);

    let stack = format!("stack: ray\nray: {{args: [--object-store-memory=100000000], env: {{{}}}}}", ray::PATIENCE);
    cluster.describe("nodes: 2, cpus: 1, memory: 3Gi", &stack);
    cluster.up(&[]).exits(0);
    let task = |body: &str| {
        format!(
            "import os, ray, time\ndef naps(): print('begun', flush=True); {body}\nray.get(ray.remote(num_gpus=1)(naps).remote())"
        )
    };
    let id =
        cluster.ask("run", &["--detach", "--", "python3", "-c", &task("time.sleep(3); os.kill(os.getpid(), 19)")]).ok();
    wait_until("it has stopped", || {
        cluster.ask("diagnose", &["--job", id.trim()]).stdout.contains("by a signal in naps (<string>:2)")
    });
    has(&cluster.ask("diagnose", &["--job", id.trim()]).exits(1).stdout, &["Nodes: gpu-"]);
    cluster.ask("cancel", &[id.trim()]).ok();
    // The image has no py-spy, and the watcher finds the one that `diagnose` brought.
    let task = task("time.sleep(3000)");
    let run =
        cluster.ask("run", &["--stall-timeout", "20s", "--", "python3", "-c", &task]).exits(124).says(&["job-hung"]);
    has(&run.stdout, &["is in naps (<string>:2)"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn k3s_carries_the_monitoring() {
    let hosts = Hosts::rent(&tools_for_kubelets(), "watched", 2);
    let cluster = &hosts.cluster;
    hosts.define_k3s(1, "");
    let file = std::fs::read_to_string(cluster.user.path("cluster.yaml")).unwrap();
    cluster.user.write("cluster.yaml", file + "monitoring: {}\n");
    cluster.up(&[]).exits(0);
    cluster.inside(0, "systemctl set-environment INSPAN_STALL_SECONDS=10");
    let id = jobs::sleeper(cluster);
    let failed =
        jobs::run(cluster, &["-N1", "--json", "--", "echo 'OSError: [Errno 28] No space left on device'; exit 3"]);
    let failed = failed.exits(3).json()["id"].as_str().unwrap().to_owned();
    let lines = |metric: &str, id: &str| {
        let all = cluster.inside(0, "cat /run/inspan-monitoring/jobs.prom");
        Vec::from_iter(all.lines().filter(|line| line.starts_with(metric) && line.contains(id)).map(str::to_owned))
    };
    wait_until("it holds its GPUs", || lines("inspan_gpu_holder", &id).len() == 2);
    wait_until("the failure is told", || lines("inspan_job_failed", &failed).concat().contains("(disk-full)"));
    wait_until("the stall is told", || !lines("inspan_job_stalled", &id).is_empty());
}
