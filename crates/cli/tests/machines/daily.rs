//! Sweeps, shells, live output, who has the GPUs and pruning, which every stack must do alike.

use std::process::Command;

use inspan_test_support::{
    Background, Cluster, FILE, NO_TOOLS, Run, has, needs_program, program, repository, sorted, wait_until,
};
use serde_json::{Value, json};

use crate::existing_slurm::{self, Guest};
use crate::jobs::{Jobs, SECRET};
use crate::ray_sub::share_torch;

#[test]
#[ignore = "run by scripts/test --all"]
fn on_the_base() {
    let cluster = up("daily-base", "stack: none");
    work_alike(&Jobs::on(&cluster), &cluster);
    a_drained_node_takes_no_member_and_down_ends_the_rest(&cluster);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn on_ray() {
    let cluster = up("daily-ray", "stack: ray");
    let jobs = Jobs::on(&cluster);
    work_alike(&jobs, &cluster);
    a_drivers_gpus_are_counted_and_its_results_kept(&jobs);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn on_slurm() {
    let cluster = up("daily-slurm", "stack: slurm\nslurm: {accounting: true, conf: {MinJobAge: 2}}");
    let jobs = Jobs::on(&cluster);
    work_alike(&jobs, &cluster);
    jobs.run("--image ubuntu", &["true"]).exits(2).says(&["Pyxis or Apptainer", "containers: enroot"]);
    only_the_last_member_runs_again(&jobs, &cluster);
    let array = an_array_of_plain_sbatch_is_read_and_cancelled(&jobs, &cluster);
    wait_until("Slurm has forgotten it", || cluster.on(0, "squeue -h -t all").is_empty());
    let first = listed(&jobs, &format!("{array}_0"));
    assert_eq!([&first["state"], &first["exit_code"], &first["gpus"]], [&json!("failed"), &json!(3), &json!(2)]);
    assert_eq!([&first["user"], &first["nodes"]], [&json!(cluster.on(0, "id -un")), &json!(1)]);
    has(&jobs.log(&format!("{array}_0")), &["member 0"]);
    has(&jobs.log(&array), &["[0] member 0", "[1] member 1"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn on_a_slurm_that_is_not_ours() {
    needs_program("micromamba");
    let site = Cluster::named("daily-site");
    existing_slurm::build(&site);
    let guest = Guest::of(&site);
    guest.define("time: '30'", "");
    guest.inspan("up cluster.yaml --yes").ok();
    let jobs = guest.jobs(existing_slurm::NAME);
    tasks_run_in_an_image(&jobs, &site);
    work_alike(&jobs, &site);

    let ray = format!("stack: ray\nray: {{setup: '{}'}}", crate::ray_sub::SETUP);
    guest.define("nodes: 2, time: '30'", &ray);
    let each = guest.jobs(FILE).run("--array 3-4", &["ray status >/dev/null && echo Ray for $INSPAN_ARRAY_INDEX"]).ok();
    assert_eq!(sorted(&each), ["[3] Ray for 3", "[4] Ray for 4"]);
    guest.user.write("ranks/show", "#!/bin/sh\necho rank $RANK of $WORLD_SIZE\n");
    let torchrun = "--torchrun --gpus-per-node 1 --workdir ranks -e PATH=/usr/bin:/bin:/usr/sbin:/shared/torch/bin";
    has(&guest.jobs(FILE).run(torchrun, &["sh", "show"]).ok(), &["rank 0 of 2", "rank 1 of 2"]);

    guest.inspan("up cluster.yaml --yes").ok();
    lines_and_progress_bars_show_at_once(&jobs, &site);
    a_sweep_shares_the_gpus(&jobs, &site);
    a_shell_has_the_jobs_gpus(&jobs, &site);
}

/// Apptainer is real. Pyxis is an `srun` that writes down its flags.
fn tasks_run_in_an_image(jobs: &Jobs, site: &Cluster) {
    jobs.user.write("desk/notes", "");
    let line =
        "echo $NODE_RANK $WORLD_NODES $CUDA_VISIBLE_DEVICES $MINE $(ls /in-container /data/image/in-container notes)";
    let flags = "--image /shared/image --workdir desk -e MINE=kept -e MOUNTS=/shared:/data:ro";
    let inside = "2 0,1 kept /data/image/in-container /in-container notes";
    assert_eq!(
        sorted(&jobs.run(&format!("-N2 {flags}"), &[line]).ok()),
        [format!("0 {inside}"), format!("1 {inside}")]
    );
    has(&jobs.run(&format!("--interactive {flags}"), &[line]).ok(), &[&inside[1..]]);
    has(&jobs.run("--image /shared/none.sif", &["true"]).exits(1).stdout, &["/shared/none.sif does not exist"]);
    jobs.run("--image /shared/image --requirements desk/notes", &["true"]).exits(2).says(&["give one of them"]);

    site.inside(0, "mkdir -pm 777 /shared/pyxis");
    crate::ray_sub::put(site, "/shared/pyxis/srun", include_str!("scripts/recording-srun.sh"));
    let path = "-e PATH=/shared/pyxis:/usr/bin:/bin -e MINE=kept";
    assert_eq!(jobs.run(&format!("--image nvcr.io#nvidia/pytorch:26.01 {path}"), &["echo $MINE"]).ok(), "kept\n");
    let given = site.inside(0, "cat /shared/pyxis/flags");
    has(&given, &["--container-image=nvcr.io#nvidia/pytorch:26.01\n", "/shared:/shared", ",MINE,"]);
}

fn up(tag: &str, rest: &str) -> Cluster {
    let cluster = Cluster::named(tag);
    let tools = NO_TOOLS.replace(", python: false", "");
    cluster.define(&format!("target: {{sandbox: {{nodes: 2, gpus: 2}}}}\n{tools}\n{rest}"));
    cluster.up(&[]).exits(0);
    cluster
}

/// `site` has `python3` and `/shared`, and nodes with two GPUs.
pub fn work_alike(jobs: &Jobs, site: &Cluster) {
    lines_and_progress_bars_show_at_once(jobs, site);
    a_sweep_shares_the_gpus(jobs, site);
    a_shell_has_the_jobs_gpus(jobs, site);
    a_shell_that_is_cut_off_ends_its_job(jobs, site);
    torchrun_finds_its_peers(jobs, site);
    only_old_jobs_are_pruned(jobs, site);
}

#[track_caller]
fn listed(jobs: &Jobs, id: &str) -> Value {
    let all = jobs.all();
    all.iter().find(|job| job["id"] == id).unwrap_or_else(|| panic!("no {id} in {all:#?}")).clone()
}

fn inspan(jobs: &Jobs, command: &str, rest: &str) -> Run {
    jobs.user.inspan(&[command, jobs.name].into_iter().chain(rest.split_whitespace()).collect::<Vec<_>>())
}

pub fn lines_and_progress_bars_show_at_once(jobs: &Jobs, site: &Cluster) {
    let program = "import os, sys, time
def await_file(name):
    while not os.path.exists(name): time.sleep(0.05)
print('a line')
await_file('/shared/saw-line')
sys.stderr.write('\\r 10%')
await_file('/shared/saw-bar')
sys.stderr.write('\\r100%\\n')";
    let mut follower = Background::start(&mut jobs.command("--nodes 1", &["python3", "-c", program]));
    follower.wait_for("a line\n");
    site.inside(0, "touch /shared/saw-line");
    follower.wait_for("\r 10%");
    site.inside(0, "touch /shared/saw-bar");
    has(&follower.finish().ok(), &["a line\n\r 10%\r100%\n"]);
    site.inside(0, "rm /shared/saw-*");
}

pub fn a_sweep_shares_the_gpus(jobs: &Jobs, site: &Cluster) {
    jobs.run("--array 3-1", &["true"]).exits(2).says(&["0-15"]);
    jobs.user.write("sweep/member", include_str!("scripts/member.sh"));
    let id = jobs.detach("--array 0-8%3 --gpus-per-node 1 --workdir sweep --job-name lr-sweep", "sh member");
    let member = |index: u32| format!("{id}_{index}");
    wait_until("three members have begun", || jobs.log(&id).matches(" has ").count() == 3);
    let log = jobs.log(&id);
    let mut places: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once(" has ")?.1)).collect();
    places.sort_unstable();
    places.dedup();
    assert_eq!(places.len(), 3, "two members share a GPU: {log}");
    has(&log, &["[0] 0 has ", "[2] 2 has "]);

    let running = listed(jobs, &member(1));
    assert_eq!([&running["state"], &running["nodes"], &running["gpus"]], [&json!("running"), &json!(1), &json!(1)]);
    assert!(running["started"].as_i64() >= running["submitted"].as_i64() && running["ended"].is_null(), "{running}");
    assert_eq!(running["nodelist"].as_array().unwrap().len(), 1);
    let waiting = inspan(jobs, "jobs", "--state pending --name lr-sweep").ok();
    has(&waiting, &[&format!("{id}_[3-8]"), running["user"].as_str().unwrap()]);
    assert_eq!(waiting.lines().count(), 2, "{waiting}");
    assert_eq!(inspan(jobs, "jobs", "--user nobody --json").json()["jobs"], json!([]));

    assert_eq!(jobs.log(&format!("{id}_[3-6]")), "");
    let cancelled = inspan(jobs, "cancel", &format!("{} {id}_[3-6] --json", member(2))).exits(0).json();
    assert_eq!([&cancelled["jobs"][0]["state"], &cancelled["jobs"][1]["state"]], ["cancelled", "cancelled"]);
    inspan(jobs, "cancel", &format!("{} {}", member(0), member(9))).exits(2).says(&["there is no job"]);
    let mut follower = Background::start(&mut jobs.user.command(&["logs", jobs.name, &id, "-f"]));
    follower.wait_for("[7] 7 has ");
    site.inside(0, "touch /shared/sweep-on");
    let followed = follower.finish().exits(0).says(&[&format!("1 of 9 failed ({})", member(1)), "5 of 9 cancelled"]);
    has(&followed.stdout, &["[0] 0 ends\n", "[1] 1 ends", "[7] 7 ends\n", "[8] 8 ends\n"]);
    assert_eq!(followed.stdout.matches(" ends").count(), 4);
    assert_eq!(
        [1, 4, 8].map(|index| jobs.outcome(&member(index))).map(|ended| ended.to_string()),
        [r#"["failed",5]"#, r#"["cancelled",null]"#, r#"["succeeded",0]"#]
    );
    let two = inspan(jobs, "logs", &format!("{} {}", member(8), member(0))).ok();
    has(&two, &[&format!("[{}] 8 ends\n[{}] 0 has", member(8), member(0))]);
    jobs.user.inspan(&["cp", &format!("{}:{id}/result-7", jobs.name), "fetched"]).ok();
    assert_eq!(std::fs::read_to_string(jobs.user.path("fetched")).unwrap(), "7\n");
    jobs.run("--array 1,7 --gpus-per-node 1 --workdir sweep", &["sh member"]).exits(5).says(&["1 of 2 failed"]);
    site.inside(0, "rm /shared/sweep-on");
}

/// With a terminal, on which `typed` is typed.
fn on_a_terminal(jobs: &Jobs, flags: &str, typed: &str) -> Command {
    let plain = jobs.command("", &[]);
    jobs.user.write("typed", typed);
    let mut command = Command::new("sh");
    // The end of its input would be typed too.
    command.args([
        "-c",
        "exec env --default-signal script -qec \"exec '$0' run $1 --interactive -e 'PROMPT_COMMAND=echo awaits' $2\" /dev/null 0<>typing",
    ]);
    command.arg(program()).args([jobs.name, flags]).current_dir(plain.get_current_dir().unwrap());
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(Command::new("sh").args(["-c", "rm -f typing; mkfifo typing"]).current_dir(jobs.user.path(""))).ok();
    command
}

fn type_in(jobs: &Jobs) {
    std::fs::write(jobs.user.path("typing"), std::fs::read(jobs.user.path("typed")).unwrap()).unwrap();
}

pub fn a_shell_has_the_jobs_gpus(jobs: &Jobs, site: &Cluster) {
    jobs.user.write("desk/notes", "");
    let typed = "echo \"<$(tty | cut -d/ -f3)|$CUDA_VISIBLE_DEVICES|$(ls)|$MY_SECRET>\"; nohup sleep 3002 >/dev/null & exit 4\n";
    let mut shell = Background::start(&mut on_a_terminal(jobs, "--gpus-per-node 2 --workdir desk -e MY_SECRET", typed));
    shell.wait_for("awaits");
    let job = jobs.all().pop().unwrap();
    assert_eq!([&job["name"], &job["state"], &job["gpus"]], [&json!("shell"), &json!("running"), &json!(2)]);
    type_in(jobs);
    let said = shell.finish().exits(4).stdout.replace("1,0", "0,1");
    has(&said, &[&format!("<pts|0,1|notes|{SECRET}>")]);
    wait_until("the job has ended", || jobs.outcome(job["id"].as_str().unwrap()) == json!(["failed", 4]));
    nothing_is_left(site, "sleep 3002");
    has(&jobs.run("--interactive --gpus-per-node 1", &["echo $GPUS_PER_NODE GPU"]).ok(), &["1 GPU\n"]);
}

fn nothing_is_left(site: &Cluster, command: &str) {
    let line = format!("! pgrep -fx '{command}' && ! ls /dev/shm/inspan-shell-*");
    wait_until("nothing of it is left", || site.user.inspan(&["exec", &site.name, "--", &line]).code == 0);
}

fn a_shell_that_is_cut_off_ends_its_job(jobs: &Jobs, site: &Cluster) {
    let start = || {
        let mut shell = Background::start(&mut on_a_terminal(jobs, "", "echo it$((1 + 1)); sleep 3003\n"));
        shell.wait_for("awaits");
        type_in(jobs);
        shell.wait_for("it2");
        (shell, jobs.all().pop().unwrap()["id"].as_str().unwrap().to_owned())
    };
    let (shell, id) = start();
    drop(shell);
    wait_until("the job has ended", || jobs.outcome(&id)[0] != "running");
    nothing_is_left(site, "sleep 3003");

    let (shell, id) = start();
    jobs.cancel(&id);
    assert_ne!(shell.finish().code, 0);
    nothing_is_left(site, "sleep 3003");
}

pub fn torchrun_finds_its_peers(jobs: &Jobs, site: &Cluster) {
    jobs.run("--torchrun -N1", &["train.py"]).exits(127);
    share_torch(site);
    jobs.user.write("ranks/all_reduce.py", include_str!("scripts/all_reduce.py"));
    let path = "PATH=/opt/inspan/ray/bin:/shared/ray/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/shared/torch/bin";
    let said = jobs.run(&format!("--torchrun -N2 --workdir ranks -e {path}"), &["python", "-u", "all_reduce.py"]).ok();
    has(&said, &["4 ranks sum to 10"]);
    let job = jobs.all().pop().unwrap();
    assert_eq!([&job["name"], &job["nodes"], &job["gpus"]], [&json!("all_reduce.py"), &json!(2), &json!(4)]);
}

fn only_old_jobs_are_pruned(jobs: &Jobs, site: &Cluster) {
    let run = |flags: &str| jobs.run(&format!("--json --workdir desk {flags}"), &["echo kept >result"]).exits(0).json();
    let [old, array, in_use, new] = ["-N1", "--array 0-1", "-N1", "-N1"].map(run);
    let running = listed(jobs, &jobs.sleeper("-N1 --workdir desk"));
    let record = |job: &Value| site.inside(0, &format!("realpath {}/..", job["folder"].as_str().unwrap()));
    let records = [&old, &array, &in_use, &running, &new].map(record);
    // A scheduler that remembers a job says when it ended.
    let now = || std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    wait_until("they are old", || now() > in_use["ended"].as_i64().unwrap() + 3);
    site.inside(0, &format!("touch -d '+1 hour' {}/work/result {}/log", records[2], records[4]));
    let exist = || records.each_ref().map(|record| site.inside(0, &format!("ls -d {record}* 2>/dev/null | wc -l")));

    assert_eq!(inspan(jobs, "prune", "--json").exits(0).json()["jobs"], json!([]));
    let listing = inspan(jobs, "prune", "--older-than 1s").exits(0).says(&["--older-than 1s --delete-data"]);
    has(&listing.stdout, &[old["id"].as_str().unwrap(), "KiB"]);
    assert_eq!(exist(), ["1", "3", "1", "1", "1"]);
    inspan(jobs, "prune", "--older-than 1s --delete-data").ok();
    assert_eq!(exist(), ["0", "0", "1", "1", "1"]);
    assert_eq!(site.inside(0, &format!("find $(dirname {}) -maxdepth 1 -xtype l", records[0])), "");
    jobs.cancel(running["id"].as_str().unwrap());
}

fn a_drained_node_takes_no_member_and_down_ends_the_rest(cluster: &Cluster) {
    let jobs = Jobs::on(cluster);
    let line = "echo $(uname -n) >>/shared/ran; until [ -e /shared/on-$INSPAN_ARRAY_INDEX ]; do sleep 0.1; done";
    let id = jobs.detach("--array 0-5", line);
    let ran = || cluster.inside(0, "cat /shared/ran 2>/dev/null || true");
    wait_until("both nodes have a member", || ran().lines().count() == 2);
    cluster.user.inspan(&["drain", &cluster.name, "-w", "node-1"]).ok();
    cluster.inside(0, "touch /shared/on-0 /shared/on-1 /shared/on-2");
    wait_until("two more have begun", || ran().lines().count() == 4);
    assert_eq!(ran().matches(&cluster.machine(1)).count(), 1);
    assert_eq!(jobs.outcome(&format!("{id}_[4-5]"))[0], "pending");
    assert_eq!(cluster.status().json()["gpus"]["free"], 0);
    // What `down` runs on machines that it cannot just delete.
    let scripts =
        ["find-tasks", "end-jobs"].map(|name| format!("crates/core/src/machines/stacks/base/scripts/{name}.sh"));
    let scripts = scripts.map(|path| std::fs::read_to_string(repository(&path)).unwrap()).concat();
    cluster.inside(0, &format!("set +e\n{scripts}"));
    wait_until("no member waits", || {
        jobs.all().iter().all(|job| job["state"] != "pending" && job["state"] != "running")
    });
    assert_eq!(ran().lines().count(), 4);
}

fn a_drivers_gpus_are_counted_and_its_results_kept(jobs: &Jobs) {
    let program = "import ray, time
actor = ray.remote(num_gpus=2)(type('Holder', (), {'ready': lambda self: 1})).remote()
ray.get([actor.ready.remote(), ray.util.placement_group([{'GPU': 1}]).ready()])
open('checkpoint', 'w').write('weights')
print('holding')
time.sleep(3000)";
    jobs.user.write("desk/hold.py", program);
    let id = jobs.detach("--workdir desk", "python hold.py");
    wait_until("it holds its GPUs", || jobs.log(&id).contains("holding"));
    let job = listed(jobs, &id);
    assert_eq!([&job["gpus"], &job["nodes"], &job["nodelist"]], [&json!(3), &json!(2), &json!(["node-0"])]);
    jobs.cancel(&id);
    jobs.user.inspan(&["cp", &format!("{}:{id}/checkpoint", jobs.name), "."]).ok();
    assert_eq!(std::fs::read_to_string(jobs.user.path("checkpoint")).unwrap(), "weights");
}

/// Slurm gives it the number of the array itself.
fn only_the_last_member_runs_again(jobs: &Jobs, cluster: &Cluster) {
    let line = "echo begun; [ $INSPAN_ARRAY_INDEX = 1 ] && exec sleep 3000; while sleep 0.5; do echo busy; done";
    let id = jobs.detach("--array 0-1 --gpus-per-node 1 --restarts 1 --stall-timeout 4s", line);
    let restarts = || cluster.on(0, &format!("squeue -h -r -t all -j {id} -O JobArrayID:=,RestartCnt: | sort | xargs"));
    wait_until("the member that stalled is queued again", || restarts().contains("_1=1"));
    assert_eq!(restarts(), format!("{id}_0=0 {id}_1=1"));
    inspan(jobs, "cancel", &id).ok();
    wait_until("both are cancelled", || {
        ["_0", "_1"].iter().all(|end| jobs.outcome(&format!("{id}{end}"))[0] == "cancelled")
    });
}

pub fn an_array_of_plain_sbatch_is_read_and_cancelled(jobs: &Jobs, cluster: &Cluster) -> String {
    let line = "echo member $SLURM_ARRAY_TASK_ID; until [ -e /shared/plain-on ]; do sleep 0.1; done; exit 3";
    let id = cluster.on(0, &format!("cd /shared && sbatch --parsable --array=0-6%2 --gres=gpu:2 --wrap '{line}'"));
    wait_until("two members have begun", || sorted(&jobs.log(&id)) == ["[0] member 0", "[1] member 1"]);
    assert_eq!(listed(jobs, &format!("{id}_[2-6]"))["gpus"], 2);
    assert_eq!(jobs.log(&format!("{id}_[1-4]")), "[1] member 1\n");
    has(&inspan(jobs, "cancel", &format!("{id}_[3-6%2]")).ok(), &["was cancelled"]);
    assert_eq!(cluster.on(0, &format!("squeue -h -r -j {id} -o %K | sort | xargs")), "0 1 2");
    inspan(jobs, "cancel", &format!("{id}_1 {id}_2")).ok();
    cluster.inside(0, "touch /shared/plain-on");
    id
}
