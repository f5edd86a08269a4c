//! Slurm's running and queued jobs, on the user's own machines and in the sandbox.

use inspan_test_support::profile::{Hardware, Image};
use inspan_test_support::{Cluster, NO_TOOLS, podman, wait_until};

use crate::jobs::Jobs;
use crate::site::Site;
use crate::{base, daily, diagnosis, existing_slurm, faults, profiles, slurm};

/// Job ids are long, so that no other number in a message is taken for one.
const SETTINGS: &str = "conf: {FirstJobId: 70001, MinJobAge: 2}";
const LATER: &str = "--begin=now+1day";

#[test]
#[ignore = "run by scripts/test"]
fn slurm_on_hosts_runs_jobs_and_ends_none_unasked() {
    let site = Site::rented("queue", Image::Azure, &[Hardware::h100(), Hardware::h100()], "");
    let cluster = &site.cluster;
    define(&site, "ann@0, ann@1", "{name: cleo}");
    cluster.up(&[]).exits(0);
    base::is_on_every_node(cluster, "eth0");
    slurm::runs_jobs(cluster, 2);
    profiles::cuda_has_started(cluster, 2, "slurm", 8);
    profiles::a_job_keeps_its_shared_memory_after_a_logout(cluster);
    profiles::mpirun_needs_no_flag_and_takes_either_list(cluster, "mpirun");
    profiles::a_report_replays_and_holds_no_secret(&site);
    daily::lines_and_progress_bars_show_at_once(&Jobs::on(cluster), cluster);
    faults::a_healthy_node_that_a_check_drained_returns(cluster);

    a_stopped_controller_with_no_work_is_started_again(cluster);
    a_queue_that_cannot_be_listed_stops_down(cluster);
    a_user_with_a_running_job_is_not_dropped(&site);
    a_node_that_a_queued_job_needs_is_not_removed(&site);
    the_queue_of_a_stopped_controller_stops_down(cluster);
}

#[test]
#[ignore = "run by scripts/test"]
fn slurm_in_the_sandbox_serves_a_guest_and_keeps_a_paused_worker() {
    let cluster = Cluster::named("paused");
    define_sandbox(&cluster, 3);
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.changes(), [""; 0]);
    existing_slurm::a_guest_runs_plain_jobs(&cluster);
    daily::a_shell_has_the_jobs_gpus(&Jobs::on(&cluster), &cluster);
    daily::a_sweep_shares_the_gpus(&Jobs::on(&cluster), &cluster);
    diagnosis::inspan_does_not_misread_itself(&cluster);
    a_paused_worker_with_a_job_is_not_deleted(&cluster);
    cluster.down(&[]).exits(0);
}

fn define(site: &Site, logins: &str, users: &str) {
    site.list(logins, &format!("{}\nstack: slurm\nslurm: {{users: [{users}], {SETTINGS}}}", profiles::SETTINGS));
}

fn define_sandbox(cluster: &Cluster, nodes: u32) {
    let target = format!("target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}");
    cluster.define(&format!("{target}\n{NO_TOOLS}\nstack: slurm\nslurm: {{{SETTINGS}}}"));
}

fn submit(cluster: &Cluster, user: &str, flags: &str) -> String {
    cluster
        .inside(0, &format!("runuser -u {user} -- sbatch --parsable -D /tmp -o /dev/null {flags} --wrap 'sleep 3000'"))
}

fn start(cluster: &Cluster, user: &str, machine: u32) -> String {
    let job = submit(cluster, user, &format!("-w node-{machine}"));
    wait_until("the job runs", || sleeps(cluster, machine));
    job
}

fn sleeps(cluster: &Cluster, machine: u32) -> bool {
    cluster.inside(machine, "pgrep -cfx 'sleep 3000' || true") != "0"
}

fn state(cluster: &Cluster, job: &str) -> String {
    cluster.inside(0, &format!("squeue -h -j {job} -o %T"))
}

fn empty_the_queue(cluster: &Cluster) {
    cluster.inside(0, "scancel --partition=gpu");
    wait_until("the queue is empty", || cluster.inside(0, "squeue -h").is_empty());
}

fn a_stopped_controller_with_no_work_is_started_again(cluster: &Cluster) {
    empty_the_queue(cluster);
    cluster.inside(0, "systemctl stop slurmctld");
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
    cluster.on(0, "srun -N2 true");
}

fn a_queue_that_cannot_be_listed_stops_down(cluster: &Cluster) {
    let job = start(cluster, "ann", 1);
    cluster.inside(0, include_str!("../scripts/failing-squeue.sh"));
    cluster.down(&[]).needs_flag("--force", &["squeue"]);
    cluster.inside(0, "mv /usr/bin/squeue.real /usr/bin/squeue");
    assert_eq!((state(cluster, &job).as_str(), sleeps(cluster, 1)), ("RUNNING", true));
    empty_the_queue(cluster);
}

fn a_user_with_a_running_job_is_not_dropped(site: &Site) {
    let cluster = &site.cluster;
    let job = start(cluster, "cleo", 1);
    define(site, "ann@0, ann@1", "");
    cluster.up(&[]).needs_flag("--force", &[&job]);
    (0..2).for_each(|machine| drop(cluster.inside(machine, "id cleo")));
    assert_eq!((state(cluster, &job).as_str(), sleeps(cluster, 1)), ("RUNNING", true));

    cluster.up(&["--force"]).exits(0);
    (0..2).for_each(|machine| drop(cluster.inside(machine, "! id cleo")));
    empty_the_queue(cluster);
}

fn a_node_that_a_queued_job_needs_is_not_removed(site: &Site) {
    let cluster = &site.cluster;
    let jobs = ["-N2", "-w node-1"].map(|needs| submit(cluster, "ann", &format!("{needs} {LATER}")));
    define(site, "ann@0", "");
    cluster.up(&[]).needs_flag("--force", &[&jobs[0], &jobs[1]]);
    assert_eq!(jobs.map(|job| state(cluster, &job)), ["PENDING"; 2]);
    cluster.inside(1, "systemctl is-active slurmd");

    assert_eq!(cluster.up(&["--force"]).exits(0).json()["nodes"].as_array().unwrap().len(), 1);
    empty_the_queue(cluster);
}

fn the_queue_of_a_stopped_controller_stops_down(cluster: &Cluster) {
    let job = submit(cluster, "ann", LATER);
    cluster.inside(0, "systemctl stop slurmctld");
    cluster.down(&[]).needs_flag("--force", &[&job]);
    cluster.up(&[]).exits(0);
    assert_eq!(state(cluster, &job), "PENDING");

    cluster.inside(0, "systemctl stop slurmctld");
    cluster.down(&["--force"]).exits(0);
}

fn a_paused_worker_with_a_job_is_not_deleted(cluster: &Cluster) {
    let (job, worker) = (start(cluster, "root", 2), cluster.machine(2));
    podman(&["pause", &worker]);
    define_sandbox(cluster, 2);
    cluster.up(&[]).needs_flag("--force", &[&job]);
    podman(&["unpause", &worker]);
    assert_eq!((state(cluster, &job).as_str(), sleeps(cluster, 2)), ("RUNNING", true));

    podman(&["pause", &worker]);
    cluster.up(&["--force"]).exits(0);
    assert_eq!(podman(&["ps", "--all", "--quiet", &format!("--filter=name={worker}")]), "");
}
