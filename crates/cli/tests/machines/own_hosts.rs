//! The `ssh` target, through sudo, on machines that outlive the cluster.

use inspan_test_support::{Cluster, FILE, User, has, podman, wait_until};

use crate::jobs::{self, Jobs};
use crate::site::Site;
use crate::{base, slurm};

#[test]
#[ignore = "run by scripts/test --all"]
fn unfit_hosts_are_listed_together_before_anything_changes() {
    let site = Site::new("unfit", 4);
    let cluster = &site.cluster;
    podman(&["kill", &cluster.machine(1)]);
    cluster.inside(3, "mkdir /etc/slurm; echo ClusterName=theirs >/etc/slurm/slurm.conf");
    let before = site.inventory(0);
    site.list("ann@0, ann@1, bob@2, ann@3", "stack: slurm");
    let run =
        cluster.up(&[]).exits(1).says(&["-1: cannot be reached", "-2: has no sudo", "-3: has a Slurm that is not"]);
    assert_eq!(run.json()["errors"].as_array().unwrap().len(), 3);
    site.is_as_before(0, &before);

    cluster.inside(2, &format!("ip route add blackhole {}", cluster.inside(0, "hostname -I")));
    site.list("ann@0, ann@2", "");
    cluster.up(&[]).exits(1).says(&["does not reach"]);
    site.is_as_before(0, &before);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn slurm_comes_and_goes_through_sudo_and_leaves_the_machines_as_they_were() {
    let site = Site::new("sudo", 3);
    let cluster = &site.cluster;
    let before = [0, 1, 2].map(|machine| site.inventory(machine));
    let rest = "stack: slurm\nlink: /etc/provider";
    site.list("ann@0, ann@1, ann@2", rest);
    cluster.up(&[]).exits(0);
    base::is_on_every_node(cluster, "eth0");
    base::launchers_need_no_flags(cluster, 3);
    base::keys_are_private_and_hosts_pinned(cluster);
    cluster.try_on(0, "ssh -n -o BatchMode=yes root@node-1 true").exits(255).says(&["Permission denied"]);
    slurm::runs_jobs(cluster, 3);
    assert_eq!(cluster.on(1, "srun -w node-2 id -un; grep RANK /etc/provider/cluster.env"), "ann\nNODE_RANK=1");

    site.list("ann@0, ann@2, ann@1", rest);
    assert!(cluster.changes().is_empty(), "a node keeps its name in any order");
    site.list("ann@1, ann@0, ann@2", rest);
    cluster.up(&[]).exits(1).says(&["cannot be changed"]);

    site.list("ann@0, ann@2", rest);
    let job = start_job(cluster, 1);
    has(&cluster.changes().join("\n"), &["node-1 stop unit:slurmd.service!"]);
    cluster.up(&[]).exits(2).says(&[&format!("ends 1 job ({job})"), "--force"]);
    assert_eq!(cluster.on(0, "squeue -h -o %T"), "RUNNING");
    cluster.up(&["--force"]).exits(0);
    site.is_as_before(1, &before[1]);
    assert_eq!(cluster.on(2, "echo $NODE_RANK/$WORLD_NODES"), "1/2");

    start_job(cluster, 2);
    cluster.down(&[]).exits(2).says(&["--force"]);
    let (other, file) = (User::new(), cluster.user.path(FILE));
    other.inspan(&["down", file.to_str().unwrap(), "--yes", "--force"]).exits(0);
    (0..3).for_each(|machine| site.is_as_before(machine, &before[machine as usize]));
    assert_eq!(cluster.inside(2, "pgrep -c -f '^sleep 3000' || true; cat /shared/note"), "0\nfrom-head");
    assert_eq!(cluster.status().exits(1).json()["state"], "terminated");
}

fn start_job(cluster: &Cluster, node: u32) -> String {
    let job = cluster.on(0, &format!("sbatch --parsable -w node-{node} -o /dev/null --wrap 'sleep 3000'"));
    wait_until("the job runs", || cluster.try_on(node, "pgrep -f '^sleep 3000'").code == 0);
    job
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_base_alone_tells_of_a_dead_driver_and_a_lost_node() {
    let site = Site::new("base", 3);
    let cluster = &site.cluster;
    cluster.inside(1, "mv /usr/bin/nvidia-smi /tmp/");
    let rest = "tools: {mpi: false, pdsh: false}";
    site.list("ann@0, ann@1, ann@2", rest);
    let status = cluster.up(&[]).exits(1).says(&["node-1: 2 GPUs present, but no NVIDIA driver answers"]).json();
    has(status["stack_detail"].as_str().unwrap(), &["node-1: proof:gpus failed"]);
    cluster.inside(1, "mv /tmp/nvidia-smi /usr/bin/");
    cluster.up(&[]).exits(0);
    base::is_on_every_node(cluster, "eth0");
    cluster.try_on(0, "command -v mpirun pdsh slurmd").exits(1);
    let jobs = Jobs::on(cluster);
    jobs::behave_alike(&jobs, cluster);
    jobs::each_task_has_its_own_jobs_launcher_variables(&jobs, cluster);
    assert_eq!(jobs.run("", &["id", "-un"]).ok(), "ann\nann\nann\n");
    jobs.run("--partition gpu", &["true"]).exits(2).says(&["are for Slurm"]);

    let rival = User::new();
    rival.write(FILE, std::fs::read_to_string(cluster.user.path(FILE)).unwrap().replacen(&cluster.name, "rival", 1));
    rival.inspan(&["up", FILE, "--yes"]).exits(1).says(&["is node-0 of the cluster"]);
    rival.inspan(&["down", FILE, "--yes"]).exits(0).says(&["left as it is"]);
    cluster.status().exits(0);

    podman(&["kill", &cluster.machine(2)]);
    cluster.down(&[]).exits(1).says(&["--skip-unreachable"]);
    site.list("ann@0, ann@1", rest);
    cluster.up(&[]).exits(1).says(&["node-2 left the file but cannot be cleaned"]);
    assert_eq!(cluster.up(&["--skip-unreachable"]).exits(0).json()["nodes"].as_array().unwrap().len(), 2);

    site.list("ann@0, ann@1", &format!("{rest}\nshared: none"));
    cluster.up(&[]).exits(0);
    cluster.user.write("code/note", "shipped\n");
    assert_eq!(jobs.run("--workdir code", &["cat", "note"]).ok(), "shipped\nshipped\n", "with no shared folder");
    let job = jobs.sleeper("");
    cluster.down(&[]).exits(2).says(&[&job, "--force"]);
    cluster.down(&["--force"]).exits(0);
    (0..2).for_each(|machine| drop(cluster.inside(machine, "! pgrep -fx 'sleep 3000'")));
}
