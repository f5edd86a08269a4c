//! Checks of `run`, `jobs`, `logs` and `cancel` that every stack must pass alike.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use inspan_test_support::{Background, Cluster, Run, User, has, sorted, wait_until};
use serde_json::{Value, json};

pub const SECRET: &str = "s3cret $HOME ${UNSET} 'quoted\"";

/// A cluster as one user submits to it.
pub struct Jobs<'a> {
    pub user: &'a User,
    pub name: &'a str,
}

impl<'a> Jobs<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        Self { user: &cluster.user, name: &cluster.name }
    }

    /// `flags` are split at spaces.
    pub fn command(&self, flags: &str, words: &[&str]) -> Command {
        let flags: Vec<&str> = flags.split_whitespace().collect();
        let mut command = self.user.command(&[&["run", self.name], &flags[..], &["--"], words].concat());
        command.env("MY_SECRET", SECRET);
        command
    }

    pub fn run(&self, flags: &str, words: &[&str]) -> Run {
        Run::of(&mut self.command(flags, words))
    }

    #[track_caller]
    pub fn detach(&self, flags: &str, line: &str) -> String {
        self.run(&format!("--detach --json {flags}"), &[line]).exits(0).json()["id"].as_str().unwrap().to_owned()
    }

    /// One that runs until it is ended, and has begun.
    #[track_caller]
    pub fn sleeper(&self, flags: &str) -> String {
        let id = self.detach(flags, "echo begun; sleep 3000");
        wait_until("the job has begun", || self.log(&id).contains("begun"));
        id
    }

    pub fn log(&self, id: &str) -> String {
        self.user.inspan(&["logs", self.name, id]).ok()
    }

    pub fn all(&self) -> Vec<Value> {
        self.user.inspan(&["jobs", self.name, "--json"]).exits(0).json()["jobs"].as_array().unwrap().clone()
    }

    /// Not by counting, since Slurm forgets jobs that have no record.
    fn since(&self, earlier: &[Value]) -> Vec<Value> {
        self.all().into_iter().filter(|job| !earlier.iter().any(|old| old["id"] == job["id"])).collect()
    }

    /// Its state and exit code.
    #[track_caller]
    pub fn outcome(&self, id: &str) -> Value {
        let job = self.all().into_iter().find(|job| job["id"] == id).unwrap();
        json!([job["state"], job["exit_code"]])
    }

    pub fn cancel(&self, id: &str) {
        self.user.inspan(&["cancel", self.name, id]).ok();
        wait_until("the job is cancelled", || self.outcome(id) == json!(["cancelled", null]));
    }
}

/// `head` is the machine that takes the jobs. Nodes have two GPUs.
pub fn behave_alike(jobs: &Jobs, head: &Cluster) {
    words_files_and_variables_arrive_and_the_exit_code_returns(jobs);
    a_job_outlives_its_follower_and_can_be_cancelled(jobs, head);
    what_cannot_work_never_queues(jobs);
    crate::hangs::a_stalled_job_is_ended_on_request(jobs);
}

pub fn words_files_and_variables_arrive_and_the_exit_code_returns(jobs: &Jobs) {
    let user = jobs.user;
    user.write("my code/.gitignore", "*.ckpt\n");
    user.write("my code/deep/huge.ckpt", "left behind");
    user.write("my code/deep/kept", "");
    user.write("my code/.git/HEAD", "left behind");
    user.write(
        "my code/go",
        "#!/bin/sh\nall=$(printf '[%s]' \"$@\" \"$MY_SECRET\" \"$PLAIN\" $(find . -type f | sort))\nprintf '%s\\n' \"$all\"\nexit 7\n",
    );
    std::fs::set_permissions(user.path("my code/go"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let odd = ["two words", "it's", "\"$HOME\"", "a\nb", "*", ""];
    let mut command = jobs.command("--nodes 1 --workdir . -e MY_SECRET -e PLAIN=a=b", &[&["./go"], &odd[..]].concat());
    let run = Run::of(command.current_dir(user.path("my code"))).exits(7).says(&["failed with exit code 7"]);
    let expected = [&odd[..], &[SECRET, "a=b", "./.gitignore", "./deep/kept", "./go"]].concat();
    let expected: String = expected.iter().map(|word| format!("[{word}]")).collect();
    has(&run.stdout, &[&expected]);
    assert!(!run.stderr.contains("s3cret") && !run.stdout.contains("ckpt"));

    let job = jobs.all().into_iter().rfind(|job| job["name"] == "go").unwrap();
    assert_eq!((&job["state"], &job["exit_code"]), (&json!("failed"), &json!(7)));
    assert_eq!(jobs.log(job["id"].as_str().unwrap()), run.stdout);
}

fn a_job_outlives_its_follower_and_can_be_cancelled(jobs: &Jobs, head: &Cluster) {
    let before = jobs.all();
    let line = "echo one; until [ -e /shared/go-on ]; do sleep 0.1; done; echo two; sleep 3001";
    let mut follower = Background::start(&mut jobs.command("--nodes 1 -e MY_SECRET", &[line]));
    follower.wait_for("one\n");
    assert_eq!(head.inside(0, "grep -las 's3cre[t]' /proc/[0-9]*/cmdline || true"), "", "a secret in a process list");
    // The connections that come from outside the cluster.
    head.inside(0, "pkill -x nc; touch /shared/go-on");
    follower.wait_for("two\n");
    let run = follower.interrupt().exits(130);
    assert_eq!(run.stdout.matches("one\n").count(), 1);

    let [job] = &jobs.since(&before)[..] else { panic!("not exactly one job was made") };
    assert_eq!(job["state"], "running");
    let id = job["id"].as_str().unwrap();
    run.says(&[&format!("inspan cancel {} {id}", jobs.name)]);
    let mut watcher = Background::start(&mut jobs.user.command(&["logs", jobs.name, id, "-f"]));
    watcher.wait_for("two\n");
    jobs.cancel(id);
    watcher.finish().exits(0).says(&["was cancelled"]);
    let is_left = || head.user.inspan(&["exec", &head.name, "--", "! pgrep -fx 'sleep 3001'"]).code != 0;
    wait_until("its processes are gone", || !is_left());
    head.inside(0, "rm /shared/go-on");
}

fn what_cannot_work_never_queues(jobs: &Jobs) {
    let before = jobs.all();
    let cases = [
        ("--nodes 99", "99 nodes are asked for"),
        ("--gpus-per-node 3", "at most 2 a node"),
        ("-e NOT_SET_ANYWHERE", "NOT_SET_ANYWHERE is not set"),
        ("--workdir nowhere", "is not a folder"),
        ("--time soon", "is not a time"),
    ];
    for (flags, words) in cases {
        jobs.run(flags, &["true"]).exits(2).says(&[words, "fix: "]);
    }
    for (command, id) in [("logs", "987654"), ("cancel", "job-0"), ("logs", "../x")] {
        jobs.user.inspan(&[command, jobs.name, id]).exits(2).says(&["there is no job"]);
    }
    assert!(jobs.since(&before).is_empty());
}

/// On a cluster of three nodes, for a job that leaves out the head.
pub fn each_task_has_its_own_jobs_launcher_variables(jobs: &Jobs, cluster: &Cluster) {
    let first = cluster.inside(1, "hostname -I");
    let show = "echo $NODE_RANK $WORLD_NODES $GPUS_PER_NODE $CUDA_VISIBLE_DEVICES $MASTER_ADDR $MASTER_PORT $GLOO_SOCKET_IFNAME";
    let line = format!("{show}; set -a; . /etc/inspan/cluster.env; {show}");
    let printed = jobs.run("-w node-[1-2] --gpus-per-node 1 -e MASTER_PORT=1234", &[&line]).ok();
    assert_eq!(sorted(&printed), [0, 0, 1, 1].map(|rank| format!("{rank} 2 1 0 {first} 1234 eth0")));
    // The other task would sleep on, and its death must not hide the code.
    jobs.run("--nodes 2", &["[ $NODE_RANK = 1 ] && exit 7; sleep 3000"]).exits(7);
}
