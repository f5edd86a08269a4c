//! One real Slurm sandbox, from its creation to its end, as the page, the API and the command line see it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::process::Command;

use inspan_test_support::{Cluster, FILE, Run, has, wait_until};
use serde_json::{Value, json};

use crate::server::{Process, Server, TOKEN};
use crate::tools::browser;

const KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";

#[test]
#[ignore = "run by scripts/test --all"]
fn a_sandbox_lives_its_life_on_the_page() {
    let cluster = Cluster::named("page");
    cluster.define("target: {sandbox: {nodes: 2, gpus: 2}}\nstack: slurm\ntools: {mpi: false, pdsh: false}");
    let server = Server::start(&cluster.user, &[]);
    let in_browser = |server: &Server, script: &str| {
        let mut command = browser(script);
        let inspan = cluster.user.command(&[]);
        command.envs(inspan.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args([&server.url, TOKEN, &cluster.name]).arg(inspan.get_program()).arg(cluster.user.path(FILE));
        Run::of(&mut command).ok();
    };
    in_browser(&server, "life.cjs");
    has(&cluster.user.inspan(&["list"]).ok(), &[&cluster.name, "ready"]);
    the_api_agrees(&cluster, &server);
    the_terminal_watches(&cluster);
    // Its watchers would save the cluster while the next step edits it.
    drop(server);
    the_kubeconfig_comes_with_a_working_tunnel(&cluster);
    a_retry_would_end_a_job(&cluster);
    in_browser(&Server::start(&cluster.user, &[]), "terminate.cjs");
    assert_eq!(cluster.status().json()["state"], "terminated");
}

fn the_api_agrees(cluster: &Cluster, server: &Server) {
    let (name, path) = (&cluster.name, format!("/clusters/{}", cluster.name));
    assert_eq!(server.ask(&format!("GET {path}/plan")).is(200).json()["changes"], json!([]));
    server.ask(&format!("GET {path}/kubeconfig")).is(422);
    server.ask(&format!("POST {path}/jobs/999/cancel")).is(404);
    server.until(&format!("{path}/jobs/999/logs"), |answer| answer["cause"] == "there is no job `999`");
    let names = |query: &str| -> Vec<Value> {
        let listed = server.ask(&format!("GET {path}/jobs?{query}")).is(200).json();
        listed["jobs"].as_array().unwrap().iter().map(|job| job["name"].clone()).collect()
    };
    assert_eq!(names("user=root&state=failed,succeeded&since=1h"), ["hungry", "bar"]);
    assert_eq!([names("last=1"), names("name=ung"), names("user=ana")], [vec!["bar"], vec!["hungry"], vec![]]);
    let job = &server.ask(&format!("GET {path}/jobs?name=bar")).json()["jobs"][0];
    assert_eq!([&job["nodes"], &job["gpus"]], [1, 2]);
    assert!(["submitted", "started", "ended"].map(|key| job[key].as_i64().unwrap()).is_sorted(), "{job}");
    let metrics = server.ask("GET /metrics").is(200).body;
    has(&metrics, &[&format!("inspan_node_gpus{{cluster=\"{name}\",node=\"node-1\"}} 2\n")]);

    let checked = cluster.user.inspan(&["check", name, "--json"]).json();
    let kept = server.ask(&format!("GET {path}/checks")).is(200).json();
    assert_eq!((&kept["checks"][0]["deep"], &kept["checks"][0]["report"]), (&false.into(), &checked));
}

fn the_terminal_watches(cluster: &Cluster) {
    let watch = |flags: &[&str], file: &str| {
        let mut command = cluster.user.command(&[&["status", &cluster.name, "--watch"], flags].concat());
        Process(command.stdout(File::create(cluster.user.path(file)).unwrap()).spawn().unwrap())
    };
    let shows = |file: &str, text: &str| {
        wait_until(text, || std::fs::read_to_string(cluster.user.path(file)).unwrap().contains(text));
    };
    let _watchers = [watch(&[], "text"), watch(&["--json"], "json")];
    shows("text", "# ready, 2 nodes: node-[0-1]\n\nThe queue is empty.");
    shows("json", "\"queue\":[]");
    cluster
        .user
        .inspan(&["run", &cluster.name, "--detach", "--job-name", "watched", "-w", "node-0", "--", "sleep 600"])
        .ok();
    shows("text", "watched");
    shows("json", "\"name\":\"watched\"");
}

/// As after an `up` that was to drop a node, and was interrupted.
fn a_retry_would_end_a_job(cluster: &Cluster) {
    let job = ["run", &cluster.name, "--detach", "--job-name", "in the way", "-w", "node-1", "--", "sleep 600"];
    cluster.user.inspan(&job).ok();
    wait_until("it runs", || cluster.on(0, "squeue --noheader --states=R --nodelist=node-1").contains("node-1"));
    let path = format!("state/clusters/{}/cluster.json", cluster.name);
    let saved = std::fs::read_to_string(cluster.user.path(&path)).unwrap();
    cluster.user.write(&path, saved.replace("nodes: 2", "nodes: 1"));
}

/// No k3s runs here: the head gets a kubeconfig, and the saved file says Kubernetes.
fn the_kubeconfig_comes_with_a_working_tunnel(cluster: &Cluster) {
    let address = cluster.status().json()["nodes"][0]["address"].as_str().unwrap().to_owned();
    let user = json!({ "client-certificate-data": "YQ==", "client-key-data": "c2VjcmV0" });
    let api = json!({ "server": format!("https://{address}:6443"), "certificate-authority-data": "Yg==" });
    let config = json!({ "clusters": [{ "cluster": api }], "users": [{ "user": user }] });
    cluster.inside(0, &format!("mkdir -p $(dirname {KUBECONFIG}); echo '{config}' >{KUBECONFIG}"));
    let path = format!("state/clusters/{}/cluster.json", cluster.name);
    let saved = std::fs::read_to_string(cluster.user.path(&path)).unwrap();
    cluster.user.write(&path, saved.replace("stack: slurm", "stack: kubernetes"));
    let reply = Server::start(&cluster.user, &[]).ask(&format!("GET /clusters/{}/kubeconfig", cluster.name)).is(200);
    cluster.user.write(&path, saved);
    has(&reply.body, &["https://127.0.0.1:6443", "c2VjcmV0"]);

    // Only the two ports change: this machine's 6443 may be taken, and the head's sshd is there to answer.
    let (command, forward) = (reply.header("x-inspan-tunnel"), format!("ssh -N -L 6443:{address}:6443 "));
    let rest = command.strip_prefix(&forward).unwrap_or_else(|| panic!("{command}"));
    let line = format!("exec ssh -N -L ./tunnel:{address}:22 {rest}");
    let _tunnel = Process(Command::new("sh").args(["-c", &line]).current_dir(cluster.user.path("")).spawn().unwrap());
    wait_until("the tunnel is open", || UnixStream::connect(cluster.user.path("tunnel")).is_ok());
    let mut through = BufReader::new(UnixStream::connect(cluster.user.path("tunnel")).unwrap()).lines();
    has(&through.next().unwrap().unwrap(), &["SSH-2.0"]);
}
