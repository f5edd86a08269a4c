//! Ray on machines, from nothing to ready, through an upgrade, and back.

use std::process::Command;

use inspan_test_support::{Background, Cluster, NO_TOOLS, Run, User, has, needs_program, repository, wait_until};
use serde_json::json;

use crate::faults::{check, results};
use crate::jobs::{self, Jobs};

#[test]
#[ignore = "run by scripts/test --all"]
fn the_example_runs_jobs_and_takes_another_ray_and_python() {
    needs_program("micromamba");
    let cluster = Cluster::named("ray");
    let example = std::fs::read_to_string(repository("examples/sandbox-ray.yaml")).unwrap();
    let example = format!("{}{NO_TOOLS}", example.split_once("name: demo-ray\n").unwrap().1);
    cluster.define(&example);
    assert_eq!(cluster.up(&[]).exits(0).json()["stack_detail"], "Ray 2.59.0: 3 nodes alive, 6 GPUs");
    assert!(cluster.changes().is_empty());
    has(&cluster.on(2, "ray status"), &["/6.0 GPU"]);
    it_is_closed_to_others(&cluster);

    let jobs = Jobs::on(&cluster);
    jobs::behave_alike(&jobs, &cluster);
    a_shipped_module_reaches_tasks_on_every_node(&jobs);
    the_stock_client_works_through_the_tunnel(&cluster.user, &cluster.name, &cluster, "ray");
    let report = check(&cluster.user, &cluster.name, "--deep").exits(3).json();
    assert_eq!(
        (results(&report, "tcp", "pass").len(), results(&report, "deep", "unknown").len()),
        (1, 0),
        "{report:#}"
    );
    assert_eq!(cluster.user.inspan(&["diagnose", &cluster.name, "--json"]).exits(0).json()["findings"], json!([]));
    a_job_runs_again_when_ray_loses_a_node(&jobs, &cluster);
    a_dead_raylet_comes_back_and_a_stopped_one_shows(&cluster);

    let job = jobs.sleeper("");
    cluster.define(&example.replace("nodes: 3", "nodes: 4"));
    assert_eq!(cluster.up(&[]).exits(0).json()["stack_detail"], "Ray 2.59.0: 4 nodes alive, 8 GPUs");
    assert_eq!(jobs.outcome(&job)[0], "running");

    let smaller = example.replace("nodes: 3", "nodes: 2");
    cluster.define(&format!("{smaller}\nray: {{version: 2.61, python: 3.12, packages: [iniconfig]}}"));
    cluster.up(&[]).exits(2).says(&[&job, "--force"]);
    assert_eq!(cluster.up(&["--force"]).exits(0).json()["stack_detail"], "Ray 2.61.0: 2 nodes alive, 4 GPUs");
    assert!(cluster.changes().is_empty());
    has(&jobs.run("", &["python", "-c", "import iniconfig, sys; print(sys.version)"]).ok(), &["3.12."]);
    assert_eq!(jobs.outcome(&job)[0], "failed");
    let earlier = jobs.all().into_iter().find(|job| job["name"] == "go").unwrap();
    assert_eq!(earlier["exit_code"], 7, "a record outlives Ray");
}

fn it_is_closed_to_others(cluster: &Cluster) {
    let stranger = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    let readable = format!("{stranger} find /etc/inspan/ray/token /var/lib/inspan-ray -readable 2>/dev/null || true");
    assert_eq!(cluster.inside(0, &readable), "");
    let listeners = cluster.inside(0, "ss -Hltn | awk '{ print $4 }'");
    assert_eq!(listeners.lines().filter(|own| own.ends_with(":8265")).collect::<Vec<_>>(), ["127.0.0.1:8265"]);
    let port = |listener: &str| listener.rsplit(':').next().unwrap().parse::<u16>().unwrap();
    assert!(listeners.lines().all(|listener| port(listener) < 9000), "{listeners}");

    // Its metrics take no token, so only the private network may reach them.
    (0..2).for_each(|node| drop(cluster.inside(node, &format!("ip address add 203.0.113.1{node}/24 dev eth0"))));
    let open = |address: &str| {
        cluster.inside(
            1,
            &format!("for p in 22 6386 6387 6388; do if nc -z -w 2 {address} $p 2>&-; then echo $p; fi; done"),
        )
    };
    wait_until("Ray serves its metrics", || open("node-0").lines().count() > 1);
    assert_eq!(open("203.0.113.10"), "22");
    (0..2).for_each(|node| drop(cluster.inside(node, &format!("ip address del 203.0.113.1{node}/24 dev eth0"))));
}

fn a_shipped_module_reaches_tasks_on_every_node(jobs: &Jobs) {
    jobs.user.write("project/mine.py", "WORD = 'shipped'\n");
    jobs.user.write("project/spread.py", include_str!("scripts/spread.py"));
    has(&jobs.run("--workdir project -e PLAIN=set", &["python", "spread.py"]).ok(), &["3 nodes said shipped set"]);

    std::fs::File::create(jobs.user.path("project/weights")).unwrap().set_len(101 << 20).unwrap();
    jobs.run("--workdir project", &["true"]).exits(2).says(&["over Ray's limit", "the largest is weights"]);
}

/// The client runs on `machines`' last node, since Ray must have no route out, and reaches the tunnel by `ssh -R`.
pub fn the_stock_client_works_through_the_tunnel(user: &User, name: &str, machines: &Cluster, ray: &str) {
    let mut tunnel = Background::start(&mut user.command(&["tunnel", name, "--port", "0", "--json"]));
    tunnel.wait_for("ray job submit");
    let env = tunnel.so_far().json()["env"].clone();
    let port = env["RAY_ADDRESS"].as_str().unwrap().strip_prefix("http://127.0.0.1:").unwrap();
    user.inspan(&["tunnel", name, "--port", port]).exits(1).says(&[&format!("port {port} "), "it is in use"]);
    let token = std::fs::read_to_string(env["RAY_AUTH_TOKEN_PATH"].as_str().unwrap()).unwrap();
    assert!(!format!("{:?}", tunnel.so_far()).contains(&token));

    let config = machines.user.path(&format!("state/sandboxes/{}/ssh_config", machines.name));
    let submit = |settings: &str| {
        let line =
            format!("env RAY_ADDRESS=http://127.0.0.1:5265 {settings} {ray} job submit -- echo through-$((1+1))");
        let forward = format!("5265:127.0.0.1:{port}");
        Run::of(Command::new("ssh").arg("-nF").arg(&config).args(["-R", &forward, &machines.machine(2), &line]))
    };
    let refused = submit("RAY_AUTH_MODE=disabled");
    assert_ne!(refused.code, 0);
    has(&format!("{}{}", refused.stdout, refused.stderr).to_lowercase(), &["unauthorized"]);
    // The tunnel must log in again.
    machines.inside(0, "pkill -x nc");
    has(&submit(&format!("RAY_AUTH_MODE=token RAY_AUTH_TOKEN={token}")).ok(), &["\nthrough-2\n", "succeeded"]);
    tunnel.interrupt().exits(0);

    let jobs = Jobs { user, name };
    let foreign = jobs.all().into_iter().find(|job| job["id"].as_str().unwrap().starts_with("raysubmit")).unwrap();
    let id = foreign["id"].as_str().unwrap();
    assert_eq!(jobs.outcome(id), json!(["succeeded", 0]));
    has(&jobs.log(id), &["through-2"]);
}

/// Leaves node-2 stopped.
fn a_job_runs_again_when_ray_loses_a_node(jobs: &Jobs, cluster: &Cluster) {
    let line =
        "mkdir /shared/first 2>/dev/null || exit 0; echo begun; until [ -e /shared/lost ]; do sleep 0.1; done; exit 1";
    let mut run = Background::start(&mut jobs.command("--restarts 1", &[line]));
    run.wait_for("begun");
    cluster.inside(2, "systemctl stop inspan-ray");
    wait_until("Ray has noticed", || cluster.on(0, "ray list nodes -f state=DEAD").contains("node-2"));
    cluster.inside(0, "touch /shared/lost");
    has(&run.finish().ok(), &["Ray lost node-2"]);
}

fn a_dead_raylet_comes_back_and_a_stopped_one_shows(cluster: &Cluster) {
    assert_eq!(cluster.status().exits(1).json()["stack_detail"], "node-2: inspan-ray.service is inactive");
    assert_eq!(cluster.changes(), ["node-2 start unit:inspan-ray.service"]);
    // Later than the raylet would wait for by itself.
    let late_agent = r#"import sys, time; "dashboard/agent.py" in " ".join(sys.orig_argv) and time.sleep(20)"#;
    cluster.inside(2, &format!("cd /opt/inspan/ray/lib/python*/site-packages; echo '{late_agent}' >late.pth"));
    // The head's own, which takes the other worker's connection with it.
    cluster.inside(0, "pkill -KILL -x raylet");
    let restarts = || cluster.inside(0, "systemctl show --value -p NRestarts -p SubState inspan-ray | xargs");
    wait_until(
        "systemd has started it again",
        || matches!(restarts().split_once(' '), Some((n, "running")) if n != "0"),
    );
    cluster.up(&[]).exits(0);
}
