//! Ray before 2.52, which has no token of its own: it works, it is closed, and it comes and goes without a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use inspan_test_support::{
    Cluster, FILE, NO_TOOLS, Run, User, has, needs_program, needs_root, repository, the_tunnel_wants_the_token,
};
use serde_json::json;

use crate::jobs::{self, Jobs};
use crate::ray_sub::put;

const STRANGER: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups env -i HOME=/tmp";
const SCRIPTS: &str = "crates/core/src/machines/stacks/ray/scripts";
const SMALL: &str = "args: [--num-cpus=1, --object-store-memory=100000000]";

#[test]
#[ignore = "run by scripts/test"]
fn the_guard_admits_the_token_and_the_own_user_and_only_in_rays_servers() {
    needs_root();
    needs_program("python3");
    let user = User::new();
    user.write("python/sitecustomize.py", std::fs::read(repository(SCRIPTS).join("guard.py")).unwrap());
    user.write("token", "right\n");
    let answers = |program: &str| {
        user.write(program, include_str!("scripts/guarded-metrics.py"));
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", user.path("python")).env("RAY_AUTH_TOKEN_PATH", user.path("token"));
        Run::of(python.arg(user.path(program))).ok()
    };
    assert_eq!(answers("ray/dashboard/agent.py"), "200 401 401 401 200 200\n");
    assert_eq!(answers("mine/agent.py"), "200 200 200 200 200 200\n");
}

#[test]
#[ignore = "run by scripts/test"]
fn nodes_trust_each_others_certificates_only_if_they_share_the_token() {
    let user = User::new();
    for (node, token, address) in [("a", "ours", "10.0.0.1"), ("b", "ours", "10.0.0.2"), ("c", "theirs", "10.0.0.2")] {
        user.write("token", token);
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!(". \"$0\"; certify \"$1\" \"$2\" IP:{address}")]);
        Run::of(bash.args([repository(SCRIPTS).join("certify.sh"), user.path("token"), user.path(node)])).ok();
    }
    let trusts = |node: &str, address: &str| {
        // As a node whose clock is years behind.
        let line =
            format!("verify -attime 1600000000 -CAfile a/authority.pem -verify_ip {address} {node}/certificate.pem");
        Run::of(Command::new("openssl").args(line.split(' ')).current_dir(user.path(""))).code == 0
    };
    assert_eq!([trusts("b", "10.0.0.2"), trusts("b", "10.0.0.3"), trusts("c", "10.0.0.2")], [true, false, false]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn machines_run_it_closed_and_change_release_both_ways() {
    let cluster = Cluster::named("old-ray");
    let change_to = |version: &str, more: &str| {
        let target = "target: {sandbox: {nodes: 2, gpus: 2}}";
        cluster.define(&format!("{target}\n{NO_TOOLS}\nstack: ray\nray: {{version: {version}, {SMALL}{more}}}"));
        let up = cluster.up(&[]).exits(0);
        assert_eq!(up.json()["stack_detail"], format!("Ray {version}: 2 nodes alive, 4 GPUs"));
        cluster.inside(0, "! grep -h 'Check failed' /var/lib/inspan-ray/ray/session_2*/logs/gcs_server.*");
        assert_eq!(cluster.changes(), [""; 0]);
        up
    };
    change_to("2.59.0", "");
    // With no TLS between them, nothing else keeps the old raylet from the new head.
    change_to("2.49.2", ", auth: false").says(&["`ray.auth` is false"]);
    let open = knock(&cluster, 1, 0);
    assert_eq!([&open[&6379], &open[&6383], &open[&6385]], ["plain-grpc", "open", "open"], "{open:?}");

    let jobs = Jobs::on(&cluster);
    for version in ["2.49.2", "2.44.1"] {
        assert!(!change_to(version, "").stderr.contains("warning"));
        jobs_run_and_can_be_cancelled(&jobs);
        strangers_are_refused(&cluster, [0, 1]);
        only_a_client_with_the_certificate_is_served(&cluster);
        let far =
            "ray job submit --entrypoint-resources \"{\\\"node:$(getent hosts node-1 | cut -d' ' -f1)\\\": 0.01}\"";
        has(&cluster.on(0, &format!("{far} -- hostname")), &[&format!("\n{}\n", cluster.machine(1)), "succeeded"]);
        the_tunnel_wants_the_token(&cluster.user, &cluster.name);
    }
    cluster.inside(0, "pkill -KILL -f 'dashboard/dashboar[d].py'");
    cluster.up(&[]).exits(0);
    assert_eq!(knock(&cluster, 0, 0)[&8265], "wants-token", "the dashboard that `up` brought back");

    change_to("2.59.0", "");
    jobs.run("", &["exit 7"]).exits(7);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn an_allocation_runs_it_closed_or_refuses_it() {
    let site = Cluster::named("old-sub");
    let define = |nodes: u32, rest: &str| {
        let common = format!("{NO_TOOLS}\npackages: {{extra: [python3, openssl]}}");
        site.define(&format!("target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}\n{common}\n{rest}"));
        site.up(&[]).exits(0);
    };
    for version in ["2.59.0", "2.49.2"] {
        define(1, &format!("stack: ray\nray: {{version: {version}, {SMALL}}}"));
        site.inside(0, &format!("cp -a /opt/inspan/ray /shared/{version}"));
        // As a user's own environment, with nothing of inspan's in it.
        site.inside(
            0,
            &format!(
                "cd /shared/{version}; rm lib/*/site-packages/inspan*; sed -i \"1s|/opt/inspan/ray|$PWD|\" bin/ray"
            ),
        );
    }
    define(3, "stack: slurm");
    site.inside(0, "chmod 1777 /shared");
    let guest = crate::existing_slurm::Guest::of(&site);
    let with = |setup: &str, more: &str| {
        guest.define(
            "nodes: 2, sbatch: [--exclude=node-0]",
            &format!("stack: ray\nray: {{setup: '{setup}', {SMALL}{more}}}"),
        );
    };
    let (old, jobs) = ("PATH=/shared/2.49.2/bin:$PATH", guest.jobs("borrowed"));

    with(old, "");
    assert!(!guest.inspan("up cluster.yaml --yes").exits(0).stderr.contains("warning"));
    jobs_run_and_can_be_cancelled(&jobs);
    strangers_are_refused(&site, [1, 2]);
    has(&guest.inspan("ssh borrowed -- ray job list").ok(), &["STOPPED"]);
    the_tunnel_wants_the_token(&guest.user, "borrowed");

    with("PATH=/shared/2.59.0/bin:$PATH", "");
    guest.inspan("up cluster.yaml --yes").exits(0);
    for machine in [1, 2] {
        let verdicts = knock(&site, 0, machine);
        let pages: Vec<_> = verdicts.iter().filter(|(_, verdict)| *verdict == "open").collect();
        // The dashboard's own page, which asks for the token.
        assert_eq!(pages.len(), usize::from(machine == 1), "metrics are open: {verdicts:?}");
    }
    guest.inspan("down borrowed --yes").exits(0);

    put(&site, "/shared/unfit-ray.sh", include_str!("scripts/unfit-ray.sh"));
    let unfit = |fault: &str| format!("{old}; . /shared/unfit-ray.sh {fault}");
    for (fault, why) in [("ancient", "use 2.44 or later"), ("isolated", "ignores PYTHONPATH"), ("bare", "no openssl")] {
        with(&unfit(fault), "");
        let run = guest.jobs(FILE).run("", &["echo it-ran"]).exits(1);
        has(&run.stdout, &["has no token and cannot be closed", why, "ray.auth: false"]);
        assert!(!run.stdout.contains("it-ran"));
    }
    with(&unfit("bare"), ", auth: false");
    has(&guest.jobs(FILE).run("", &["echo it-ran"]).ok(), &["warning: Ray is open as you asked", "it-ran"]);
}

fn jobs_run_and_can_be_cancelled(jobs: &Jobs) {
    jobs::words_files_and_variables_arrive_and_the_exit_code_returns(jobs);
    jobs.user.write("project/mine.py", "WORD = 'shipped'\n");
    jobs.user.write("project/spread.py", include_str!("scripts/spread.py"));
    has(&jobs.run("--workdir project -e PLAIN=set", &["python", "spread.py"]).ok(), &["2 nodes said shipped set"]);
    let job = jobs.sleeper("");
    assert_eq!(jobs.outcome(&job), json!(["running", null]));
    jobs.cancel(&job);
}

/// How each port of the Ray on the machine `to` meets another user of the machine `from`.
pub fn knock(cluster: &Cluster, from: u32, to: u32) -> BTreeMap<u16, String> {
    let address = cluster.inside(to, "hostname -I | cut -d' ' -f1");
    let listeners = cluster.inside(to, "ss -Hltnp | grep -E '\"(ray|gcs_server|python)' | awk '{ print $4 }'");
    let place = |listener: &str| {
        let is_local = listener.contains("127.0.0.1") || listener.contains("[::1]");
        let host = if is_local { "127.0.0.1" } else { &address };
        (!is_local || from == to).then(|| format!("{host}:{}", listener.rsplit(':').next().unwrap()))
    };
    let places = Vec::from_iter(listeners.lines().filter_map(place).collect::<BTreeSet<_>>()).join(" ");
    let said = cluster
        .inside(from, &format!("{STRANGER} python3 - {places} <<'END'\n{}END", include_str!("scripts/knock.py")));
    let lines = said.lines().map(|line| line.split_once(':').unwrap().1.split_once(' ').unwrap());
    // An idle worker may end at any time.
    let answered = lines.filter(|(_, verdict)| *verdict != "unreachable");
    answered.map(|(port, verdict)| (port.parse().unwrap(), verdict.to_owned())).collect()
}

/// On every port, from the other machine and from Ray's own.
fn strangers_are_refused(cluster: &Cluster, [head, worker]: [u32; 2]) {
    for (from, to) in [(worker, head), (head, head), (head, worker), (worker, worker)] {
        let verdicts = knock(cluster, from, to);
        let count = |wanted: &str| verdicts.values().filter(|verdict| *verdict == wanted).count();
        let (http, grpc) = (count("wants-token"), count("wants-certificate"));
        // Every node has two agents and metrics, and a raylet with two servers.
        assert!(http >= 3 && grpc >= 3 && http + grpc == verdicts.len(), "from {from} to {to}: {verdicts:?}");
    }
}

fn only_a_client_with_the_certificate_is_served(cluster: &Cluster) {
    let check = "/opt/inspan/ray/bin/ray health-check --address node-0:6379 --skip-version-check";
    let check = check.replace("node-0", &cluster.inside(0, "hostname -I | cut -d' ' -f1"));
    cluster.on(1, &check);
    cluster.inside(1, &format!("! {STRANGER} {check}"));
    // Nor is another cluster's certificate of any use, even to a client that trusts this one.
    let certify = std::fs::read_to_string(repository(SCRIPTS).join("certify.sh")).unwrap();
    put(
        cluster,
        "/shared/certify.sh",
        &format!("{certify}\necho other >/tmp/other && certify /tmp/other /tmp/theirs IP:127.0.0.2"),
    );
    let theirs = "RAY_TLS_SERVER_KEY=/tmp/theirs/key.pem RAY_TLS_SERVER_CERT=/tmp/theirs/certificate.pem";
    cluster.on(1, &format!("/shared/certify.sh && ! {theirs} {check}"));
}
