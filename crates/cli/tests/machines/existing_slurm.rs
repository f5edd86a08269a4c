//! `target: slurm`, against a sandbox Slurm that inspan treats as someone else's.

use std::os::unix::fs::PermissionsExt;

use inspan_test_support::{
    Background, Cluster, FILE, NO_TOOLS, Run, User, has, needs_program, podman, program, wait_until,
};
use serde_json::json;

use crate::faults::{check, results};
use crate::jobs::{self, Jobs};
use crate::ray;
use crate::ray_sub::{self, DESCRIBE, SETUP, seen};

pub const NAME: &str = "borrowed";

/// A user with no root, whose login asks for a code.
pub struct Guest<'a> {
    pub user: User,
    site: &'a Cluster,
}

impl<'a> Guest<'a> {
    pub fn of(site: &'a Cluster) -> Self {
        (0..3).for_each(|machine| drop(site.inside(machine, include_str!("scripts/add-guest.sh"))));
        let mut user = User::new();
        user.write("askpass", "#!/bin/sh\necho asked >>\"$(dirname \"$0\")/prompts\"\necho 123456\n");
        std::fs::set_permissions(user.path("askpass"), std::fs::Permissions::from_mode(0o755)).unwrap();
        user.env = vec![("SSH_ASKPASS", user.path("askpass").into()), ("SSH_ASKPASS_REQUIRE", "force".into())];
        Self { user, site }
    }

    pub fn define(&self, settings: &str, rest: &str) {
        let config = self.site.user.path(&format!("state/sandboxes/{}/ssh_config", self.site.name));
        let login = format!("login: guest@{}, config: '{}'", self.site.machine(0), config.display());
        self.user
            .write(FILE, format!("version: 1\nname: {NAME}\ntarget: {{slurm: {{{login}, {settings}}}}}\n{rest}\n"));
    }

    pub fn jobs(&self, name: &'a str) -> Jobs<'_> {
        Jobs { user: &self.user, name }
    }

    pub fn inspan(&self, line: &str) -> Run {
        self.user.inspan(&line.split(' ').collect::<Vec<_>>())
    }

    fn status(&self) -> (String, String) {
        let status = self.inspan(&format!("status {NAME} --json")).json();
        (status["state"].as_str().unwrap().to_owned(), status["stack_detail"].as_str().unwrap().to_owned())
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn ray_and_plain_jobs_run_on_a_cluster_that_is_not_ours() {
    needs_program("micromamba");
    let site = Cluster::named("site");
    build(&site);
    ray_sub::it_is_a_drop_in(&site);
    ray_sub::torchrun_meets_without_the_head(&site);

    let guest = Guest::of(&site);
    plain_jobs(&guest);
    batch_ray(&guest);
    interactive_ray(&guest);
    inspan_on_the_login_host_itself(&site);
    a_lost_worker_is_named(&guest);
}

/// `site` has three nodes, and forgets a job soon after its end.
pub fn a_guest_runs_plain_jobs(site: &Cluster) {
    site.inside(0, "chmod 1777 /shared");
    plain_jobs(&Guest::of(site));
}

/// Ray is installed first, only to be kept for the jobs; then the stack is switched.
pub fn build(site: &Cluster) {
    let define = |nodes: u32, rest: &str| {
        let common = format!("{NO_TOOLS}\nlink: /etc/provider\npackages: {{extra: python3}}");
        site.define(&format!("target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}\n{common}\n{rest}"));
    };
    define(1, "stack: ray");
    site.up(&[]).exits(0);
    site.inside(0, include_str!("scripts/share-ray.sh"));
    define(3, "stack: slurm\nslurm: {containers: apptainer, conf: {MinJobAge: 2}}");
    site.up(&[]).exits(0);
    assert!(site.changes().is_empty());
    site.inside(0, "! pgrep -x raylet && ! ls /opt/inspan/ray && ! command -v ray && ! ls /var/lib/inspan-ray");
    ray_sub::put(site, "/shared/describe.py", include_str!("scripts/describe.py"));
}

fn plain_jobs(guest: &Guest) {
    guest.define("partition: gpus", "");
    guest.inspan("up cluster.yaml --yes").exits(2).says(&["no partition `gpus`", "did you mean `gpu`?"]);
    guest.define("folder: ~/private", "");
    guest.jobs(FILE).run("", &["true"]).exits(2).says(&["do not share /home/guest/private", "assume_shared"]);

    guest.define("account: lab, time: '20', sbatch: [--comment=a b]", "");
    assert_eq!(guest.inspan("up cluster.yaml --yes --json").exits(0).json()["nodes"][2]["gpus"], 2);
    wait_until("every GPU is free", || guest.inspan("status cluster.yaml --json").json()["gpus"]["free"] == 6);
    let jobs = guest.jobs(NAME);
    let asked = jobs.run("--time 9 --job-name mine", &["id -un; squeue -h -j $SLURM_JOB_ID -o '%a %l %k %j'"]);
    assert_eq!(asked.ok(), "guest\nlab 9:00 a b mine\n");
    jobs.run("--sbatch=--mem=9999G", &["true"]).exits(2).says(&["Slurm refuses the job"]);
    assert_eq!(std::fs::read_to_string(guest.user.path("prompts")).unwrap(), "asked\n", "one code for all of that");

    jobs::behave_alike(&jobs, guest.site);
    let id = jobs.detach("", "echo kept; exit 7");
    wait_until("Slurm has forgotten it", || guest.site.try_on(0, &format!("scontrol show job {id}")).code != 0);
    assert_eq!((jobs.outcome(&id), jobs.log(&id).starts_with("kept\n")), (json!(["failed", 7]), true));
    let report = check(&guest.user, NAME, "-w node-[1-2]").exits(0).json();
    assert_eq!(results(&report, "link", "pass")[0]["nodes"], json!(["node-1", "node-2"]));
    wait_until("the check's allocation has ended", || guest.site.on(0, "squeue -h").is_empty());
    check(&guest.user, NAME, "--drain").exits(2).says(&["-w NODELIST"]);
    guest.inspan("exec borrowed -- true").exits(2).says(&["your own allocation"]);
    guest.inspan("down borrowed --yes").exits(0);
}

fn batch_ray(guest: &Guest) {
    guest.define("nodes: 2", &format!("stack: ray\nray: {{setup: '{SETUP}'}}\nenv: {{HF_TOKEN: {{env: MY_SECRET}}}}"));
    let jobs = guest.jobs(FILE);
    jobs.run("-e MOUNTS=/a:b", &["true"]).exits(2).says(&["`/a:b` is not a mount"]);
    jobs.run("-e BASE_LOG_DIR=/tmp", &["true"]).exits(2).says(&["do not share /tmp"]);
    guest.inspan("run cluster.yaml -- true").exits(2).says(&["MY_SECRET is not set"]);

    let run = jobs.run("", &[&format!("{DESCRIBE}; exit 7")]).exits(7);
    let seen = seen(&run.stdout);
    assert_eq!((&seen["resources"]["GPU"], &seen["tasks"][1]["HF_TOKEN"]), (&json!(4.0), &json!(jobs::SECRET)));
    assert_eq!((&seen["tasks"][1]["FROM_SETUP"], &seen["driver"]["contained"]), (&json!("yes"), &json!(false)));
    let id = jobs.all().pop().unwrap()["id"].as_str().unwrap().to_owned();
    let log = format!("/shared/inspan-guest/{NAME}/{id}-logs/ray-driver.log");
    assert_eq!(guest.site.inside(0, &format!("cat {log}")), run.stdout.trim_end());
    jobs::words_files_and_variables_arrive_and_the_exit_code_returns(&guest.jobs(NAME));
}

fn interactive_ray(guest: &Guest) {
    let ray =
        "stack: ray\nray: {container: /shared/image, mounts: /shared:/shared, setup: 'PATH=/opt/inspan/ray/bin:$PATH'}";
    guest.define("nodes: 2, time: '30'", ray);
    let blocker = guest.site.on(0, "sbatch --parsable -N2 --exclusive -o /dev/null --wrap 'sleep 3000'");
    let mut up = Background::start(&mut guest.user.command(&["up", FILE, "--yes"]));
    up.wait_for("waits in the queue");
    wait_until("Slurm's reason shows", || guest.status().1.ends_with("queue: Resources"));
    assert_eq!(guest.status().0, "provisioning");
    guest.site.on(0, &format!("scancel {blocker}"));
    has(&up.finish().ok(), &["2 nodes, 4 GPUs; time left: 2"]);
    has(&guest.inspan("plan cluster.yaml").ok(), &["Nothing to change"]);

    let (jobs, queue) = (guest.jobs(NAME), || guest.site.on(0, "squeue -h -o %i"));
    let allocation = queue();
    assert_eq!(seen(&jobs.run("", &[DESCRIBE]).ok())["tasks"][1]["contained"], true);
    jobs::words_files_and_variables_arrive_and_the_exit_code_returns(&jobs);
    jobs.run("--nodes 3", &["true"]).exits(2).says(&["the Ray cluster has 2"]);
    has(&guest.inspan("ssh borrowed -- ray status").ok(), &["/4.0 GPU"]);
    has(&guest.inspan("exec borrowed -- ls /in-container").ok(), &["--- node-[", "/in-container"]);
    ray::the_stock_client_works_through_the_tunnel(&guest.user, NAME, guest.site, "/shared/ray/bin/ray");
    assert_eq!(results(&check(&guest.user, NAME, "--deep").exits(3).json(), "tcp", "pass").len(), 1);
    assert_eq!(queue(), allocation, "none of that queued again");

    let job = jobs.sleeper("");
    guest.inspan("down borrowed --yes").exits(2).says(&[&job, "--force"]);
    guest.inspan("down borrowed --yes --force").exits(0);
    wait_until("the nodes are free", || queue().is_empty());
    assert_eq!((guest.status().0, jobs.log(&job).starts_with("begun\n")), ("terminated".into(), true));

    guest.define("idle_timeout: '0:05'", ray);
    guest.inspan("up cluster.yaml --yes").says(&["has its nodes"]);
    wait_until("it has released itself", || guest.status().1.contains("it was idle for 5 seconds"));
}

fn inspan_on_the_login_host_itself(site: &Cluster) {
    podman(&["cp", program().to_str().unwrap(), &format!("{}:/usr/local/bin/inspan", site.machine(0))]);
    ray_sub::put(site, "/shared/here.yaml", "version: 1\nname: here\ntarget: {slurm: {nodes: 2}}\n");
    let run =
        site.try_on(0, "cd /shared/plain && MINE=kept inspan run ../here.yaml -- 'echo $PWD $MINE; exit 7'").exits(7);
    has(&run.stdout, &["/shared/plain kept\n"]);
    has(&site.on(0, "inspan jobs here"), &["failed"]);
}

fn a_lost_worker_is_named(guest: &Guest) {
    guest.define("nodes: 2", &format!("stack: ray\nray: {{setup: '{SETUP}'}}"));
    let mut run = Background::start(&mut guest.jobs(FILE).command("-w node-[1-2]", &["echo begun; sleep 3000"]));
    run.wait_for("begun");
    guest.site.inside(2, "ip link set eth0 down");
    has(&run.finish().exits(1).stdout, &["node-2 failed: it has been silent"]);
}
