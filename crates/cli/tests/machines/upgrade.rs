//! What the release of format 1 left behind, made here by that very program.

use inspan_test_support::{FILE, has, wait_until};
use serde_json::json;

use crate::colleague::Colleague;
use crate::jobs::Jobs;
use crate::site::Site;

/// A file as that release read it.
const TEAM: &str = "tools: {mpi: false, pdsh: false}
stack: slurm
slurm: {users: [USERS], accounting: true, conf: {MinJobAge: 2}}";

#[test]
#[ignore = "run by scripts/test --all"]
fn a_released_slurm_is_taken_over_with_its_users_jobs_and_bundle() {
    let site = Site::bare("upgrade", 2, 2);
    let (cluster, name) = (&site.cluster, &*site.cluster.name);
    let define = |users: &str| site.list("root@0, root@1", &TEAM.replace("USERS", users));
    let cleo = Colleague::of(cluster, "cleo");
    define(&cleo.entry(""));
    cluster.user.released(&["bundle", FILE, "-o", "old.tar", "--os", "debian-12", "--arch", "x86_64"]).ok();
    cluster.user.released(&["up", FILE, "--yes", "--bundle", "old.tar"]).ok();
    define(&format!("{{name: anna}}, {}", cleo.entry("")));
    // That release fails about one change of users in four.
    wait_until("it has added anna", || cluster.user.released(&["up", FILE, "--yes"]).code == 0);
    cluster.user.released(&["check", name]).ok();
    let submit = |line: &str| cluster.user.released(&["run", name, "--detach", "-w", "node-1", "--", line]).ok();
    let ended = submit("echo before; exit 7").trim().to_owned();
    let running = submit("echo begun; until [ -e /shared/end ]; do sleep 1; done; echo finished").trim().to_owned();
    let jobs = Jobs::on(cluster);
    wait_until("the job has begun", || jobs.log(&running).contains("begun"));
    let daemons = || cluster.user.inspan(&["exec", name, "--", "systemctl show -p InvocationID slurmd slurmctld"]).ok();
    let before = daemons();

    assert_eq!(cluster.status().exits(0).json()["state"], "ready");
    cleo.receive(cluster, 2, "stack: slurm");
    cleo.user.inspan(&["status", FILE]).exits(1).says(&["only to root", "run `up` again"]);
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
    has(&cleo.user.inspan(&["status", FILE]).ok(), &["is ready"]);
    // slurm.conf has gained `RebootProgram`, so the job must outlive a restart of the daemons.
    assert_ne!(daemons(), before);
    assert_eq!(cluster.changes(), [""; 0]);
    assert_eq!(cluster.on(0, &format!("squeue -h -j {running} -O State,RestartCnt | xargs")), "RUNNING 0");
    cluster.on(0, "touch /shared/end");
    assert_eq!(cluster.user.inspan(&["logs", name, &running, "-f"]).ok(), "begun\nfinished\n");
    assert_eq!([&ended, &running].map(|id| jobs.outcome(id)), [json!(["failed", 7]), json!(["succeeded", 0])]);
    assert!(cluster.user.path(&format!("state/clusters/{name}/check-quick.json")).exists());

    wait_until("the queue is empty", || cluster.on(0, "squeue -h").is_empty());
    cluster.down(&[]).exits(0);
    cluster.up(&["--bundle", "old.tar"]).exits(0);
    assert_eq!(cluster.on(1, "stat -c %U:%u /home/anna /home/cleo | xargs"), "anna:2001 cleo:2000");
    has(&jobs.log(&ended), &["before"]);
    assert!(jobs.detach("", "true").parse::<u32>().unwrap() > running.parse().unwrap());
}
