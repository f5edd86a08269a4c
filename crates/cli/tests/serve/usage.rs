//! `usage` and its tunnel against a real Prometheus with an old history, and the marks of failed checks.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_test_support::{Background, Cluster, FILE, NO_TOOLS, Run, has, podman, repository, wait_until};
use serde_json::{Value, json};

use crate::history::{GPUS, History, MARKUP};
use crate::server::{Server, TOKEN, remember, user_without_programs};
use crate::tools::browser;

const PASSWORD: &str = "the-monitoring-password";
const BCRYPT: &str = "$2b$04$uqxzcuXZAZ3UWqiDt1Z3TOt7AYF872KayZTpfZkjS.xGSKDwsCGti";

#[test]
fn without_monitoring_on_machines_the_error_says_what_to_do() {
    let user = user_without_programs();
    remember(&user, "plain", "ready");
    for (file, rest) in
        [("k.yaml", "target: {kubernetes: {}}\nmonitoring: {}"), ("s.yaml", "target: {slurm: {nodes: 1}}\nstack: none")]
    {
        user.write(file, format!("version: 1\nname: a\n{rest}\n"));
    }
    for (name, fix) in [("plain", "`monitoring: {}`"), ("k.yaml", "own Prometheus"), ("s.yaml", "sacct")] {
        user.inspan(&["usage", name]).exits(2).says(&[fix, "unsupported"]);
        user.inspan(&["tunnel", name, "--to", "alertmanager"]).exits(2).says(&[fix]);
    }
    user.inspan(&["usage", "plain", "--since", "7"]).exits(2).says(&["with its unit"]);
    user.inspan(&["tunnel", "plain", "--to", "grafana"]).exits(2).says(&["prometheus, alertmanager"]);

    let server = Server::start(&user, &[]);
    has(&server.ask("GET /clusters/plain/usage").is(422).body, &["`monitoring: {}`"]);
    has(&server.ask("GET /clusters/plain/usage?since=7").is(422).body, &["with its unit"]);
}

/// The test starts the daemons itself, so that they have days behind them.
#[test]
#[ignore = "run by scripts/test --all"]
fn days_of_history_add_up_and_failed_checks_are_marked() {
    let cluster = Cluster::named("usage");
    let packages = "packages: {extra: [prometheus, prometheus-alertmanager]}";
    cluster.define(&format!("target: {{sandbox: {{nodes: 2, gpus: 2}}}}\nstack: none\n{NO_TOOLS}\n{packages}"));
    cluster.up(&[]).exits(0);
    a_failed_check_marks_its_node_until_one_passes(&cluster);

    let path = format!("state/clusters/{}/cluster.json", cluster.name);
    let saved = std::fs::read_to_string(cluster.user.path(&path)).unwrap();
    cluster.user.write(&path, saved.replace("stack: none", "stack: none\\nmonitoring: {}"));
    usage(&cluster, "1h").exits(1).says(&["login-token", "inspan up"]);
    let history = start_prometheus(&cluster);
    the_totals_are_exact(&cluster, &history);
    the_tunnels_work_as_they_say(&cluster);
    the_page_shows_both(&cluster);
    the_password_is_in_no_arguments(&cluster);

    cluster.inside(0, "echo wrong >/etc/inspan/monitoring/login-token");
    usage(&cluster, "1h").exits(1).says(&["refuses the password"]);
    cluster.inside(0, "systemctl stop history");
    usage(&cluster, "1h").exits(1).says(&["nothing listens on 127.0.0.1:6390", "inspan up"]);
}

fn usage(cluster: &Cluster, since: &str) -> Run {
    cluster.user.inspan(&["usage", &cluster.name, "--since", since, "--json"])
}

fn a_failed_check_marks_its_node_until_one_passes(cluster: &Cluster) {
    let inspan = |line: &str| cluster.user.inspan(&line.replace("NAME", &cluster.name).split(' ').collect::<Vec<_>>());
    let marks = || {
        let status = cluster.status().exits(0).json();
        let checks = |node: &Value| {
            node["failed_checks"].as_array().unwrap().iter().map(|own| own["check"].clone()).collect::<Value>()
        };
        status["nodes"].as_array().unwrap().iter().map(checks).collect::<Value>()
    };
    cluster.inside(1, "echo ecc >/run/nvidia0.fault");
    inspan(&format!("check {FILE} -w node-1")).exits(1);
    cluster.inside(1, "rm /run/nvidia0.fault");
    inspan("check NAME -w node-0").exits(0);
    assert_eq!(marks(), json!([[], ["gpu-ecc"]]));
    has(&inspan("status NAME").ok(), &["ready, failed a check\n", "node-1 failed `gpu-ecc` ", "GPU 0"]);
    let mut watch = Background::start(&mut cluster.user.command(&["status", &cluster.name, "--watch"]));
    watch.wait_for(
        "#?\n# ready, 1 node: node-0\n? ready, but failed a check, 1 node: node-1\n\nnode-1 failed `gpu-ecc`",
    );
    drop(watch);
    inspan("check NAME -w node-1").exits(0);
    assert_eq!(marks(), json!([[], []]));
}

fn start_prometheus(cluster: &Cluster) -> History {
    let history = History::until(inspan_engine::now() - 10);
    cluster.user.write("history.txt", &history.open_metrics);
    for file in [cluster.user.path("history.txt"), repository("crates/cli/tests/serve/scripts/old-history.sh")] {
        podman(&["cp", file.to_str().unwrap(), &format!("{}:/tmp/", cluster.machine(0))]);
    }
    cluster.inside(0, &format!("/tmp/old-history.sh {PASSWORD} '{BCRYPT}'"));
    wait_until("Prometheus answers", || usage(cluster, "1h").code == 0);
    history
}

fn the_totals_are_exact(cluster: &Cluster, history: &History) {
    // Longer than the history; from within a gap; from just before a newcomer; and short ones.
    for length in ["366d", "7d", "55h", "31h", "18h", "6h", "25m"] {
        let got = usage(cluster, length).exits(0).json();
        let (since, until, seconds) = history.counted_from(got["asked"].as_i64().unwrap());
        let hours = |user: Option<&str>, states: &[&str]| {
            let is_meant = |own: &str| user.map_or(!own.is_empty(), |user| user == own);
            let own = seconds.iter().filter(|((user, state), _)| is_meant(user) && states.contains(state));
            own.map(|(_, seconds)| *seconds).sum::<i64>() as f64 / 3600.0
        };
        let is_near = |got: &Value, wanted: f64| (got.as_f64().unwrap() - wanted).abs() < 1e-9;
        assert_eq!((&got["since"], &got["until"]), (&since.into(), &(until + 1).into()), "{length}");
        let users = got["users"].as_array().unwrap();
        assert_eq!(Vec::from_iter(users.iter().map(|own| &own["user"])), ["ann", "bo", MARKUP], "{length}");
        for row in users.iter().chain([&got["total"]]) {
            let states = ["used", "idle", "lost"];
            let is_right = |field: &str, states: &[&str]| is_near(&row[field], hours(row["user"].as_str(), states));
            assert!(
                is_right("held", &states) && states.iter().all(|own| is_right(own, &[own])),
                "{length}: {row} {seconds:?}"
            );
        }
        assert!(
            ["idle", "lost"].iter().all(|own| is_near(&got["unheld"][own], hours(Some(""), &[own]))),
            "{length}: {got}"
        );

        let buckets = got["history"].as_array().unwrap();
        let number = |bucket: &Value, path: &str| bucket.pointer(path).unwrap().as_f64().unwrap();
        assert!(is_near(&got["total"]["held"], buckets.iter().map(|own| number(own, "/held")).sum()), "{length}");
        // No gap is heaped on the bucket after it.
        for bucket in buckets[1..buckets.len() - 1].iter().filter(|_| length != "366d") {
            let all = ["/held", "/unheld/idle", "/unheld/lost"].iter().map(|path| number(bucket, path)).sum::<f64>();
            let gpus = all * 3600.0 / (number(bucket, "/end") - number(bucket, "/start"));
            assert!((gpus / GPUS as f64 - 1.0).abs() < 0.1, "{length}: {bucket}");
        }
    }
    let text = cluster.user.inspan(&["usage", &cluster.name]).ok();
    println!("{text}");
    has(&text, &["The history goes back only 3 days.", "\nann ", MARKUP, "\n(no job) ", "\n(total) ", "\nFROM "]);
    has(&cluster.user.inspan(&["usage", &cluster.name, "--since", "5s"]).ok(), &["Nothing has been recorded"]);
}

fn the_tunnels_work_as_they_say(cluster: &Cluster) {
    for (flags, kind, answer) in
        [(&[][..], "PROMETHEUS", "\"success\""), (&["--to", "alertmanager"], "ALERTMANAGER", "[]")]
    {
        let mut tunnel =
            Background::start(&mut cluster.user.command(&[&["tunnel", &cluster.name, "--port", "0"], flags].concat()));
        tunnel.wait_for("Grafana");
        let said = tunnel.so_far();
        assert!(!format!("{said:?}").contains(PASSWORD));
        let shell = |line: &str| {
            Run::of(Command::new("sh").args(["-c", &format!("{}{line}", said.stdout)]).env("no_proxy", "127.0.0.1"))
                .ok()
        };
        let example = said.stderr.lines().find(|line| line.contains("curl")).unwrap();
        wait_until("it answers", || shell(&format!("{example} || true")).contains(answer));
        assert_eq!(shell(&format!("curl -s \"${kind}_URL/-/ready\"")), "Unauthorized\n");
        let file = shell(&format!("printf %s \"${kind}_PASSWORD_FILE\""));
        assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        tunnel.interrupt().exits(0);
    }
}

fn the_page_shows_both(cluster: &Cluster) {
    cluster.inside(1, "echo ecc >/run/nvidia0.fault");
    cluster.user.inspan(&["check", &cluster.name]).exits(1);
    let server = Server::start(&cluster.user, &[]);
    let path = format!("/clusters/{}/usage?since=4d", cluster.name);
    let (served, printed) = (server.until(&path, |answer| answer["seen"].is_i64()), usage(cluster, "7d").json());
    for field in ["since", "until", "users", "unheld"] {
        assert_eq!(served[field], printed[field]);
    }
    Run::of(browser("usage.cjs").args([&server.url, TOKEN, &cluster.name, MARKUP, "rm /run/nvidia0.fault"])).ok();
}

/// A stopped Prometheus keeps every process of the question alive.
fn the_password_is_in_no_arguments(cluster: &Cluster) {
    let processes = || cluster.inside(0, "ps -eww -o args");
    cluster.inside(0, "systemctl kill --signal STOP history");
    let asking = Background::start(&mut cluster.user.command(&["usage", &cluster.name]));
    wait_until("it waits for an answer", || processes().lines().any(|line| line == "cat"));
    let (all, encoded) = (processes(), BASE64_STANDARD.encode(format!("inspan:{PASSWORD}")));
    assert!(all.contains("/api/v1/query") && !all.contains(PASSWORD) && !all.contains(&encoded), "{all}");
    cluster.inside(0, "systemctl kill --signal CONT history");
    asking.finish().exits(0);
}
