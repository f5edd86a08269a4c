//! Long work, streams and hung clusters, with a stand-in for `ssh`.

use std::io::{BufRead, BufReader, Write};

use inspan_test_support::{Background, User, has, repository};
use serde_json::{Value, json};

use crate::server::{FULL, Server, remember, user_without_programs};

const FILE: &str = "version: 1\nname: slow\ntarget: {ssh: {hosts: a.invalid, config: ssh_config}}\n";
const FLAGS: [&str; 2] = ["--allow-ssh-config", "ssh_config"];

fn user_whose_hosts_hang() -> User {
    let user = user_without_programs();
    std::os::unix::fs::symlink(repository("crates/cli/tests/serve/scripts/stuck-ssh.sh"), user.path("bin/ssh"))
        .unwrap();
    user.write("bin/hang", "");
    user.write("ssh_config", "");
    user
}

#[test]
fn work_that_a_restart_cut_short_shows_as_interrupted_and_can_be_retried() {
    let user = user_whose_hosts_hang();
    let server = Server::start(&user, &FLAGS);
    let post = |server: &Server, key: &str, file: &str| {
        server.send("POST /clusters", &[FULL, &format!("Idempotency-Key: {key}")], file)
    };
    let accepted = post(&server, "one", FILE).is(202);
    assert_eq!(accepted.header("location"), "/clusters/slow");
    assert_eq!(accepted.json()["state"], "provisioning");
    post(&server, "one", FILE).is(202);
    post(&server, "one", &FILE.replace("slow", "other")).is(409);
    post(&server, "two", FILE).is(409);
    server.ask("POST /clusters/slow/retry").is(409);
    server.ask("DELETE /clusters/slow").is(409);
    let second = Server::start(&user, &FLAGS);
    assert_eq!(second.ask("GET /clusters/slow").json()["operation"]["state"], "running");

    drop((server, second));
    let server = Server::start(&user, &FLAGS);
    let cluster = post(&server, "one", FILE).is(202).json();
    assert_eq!([&cluster["state"], &cluster["operation"]["state"]], ["failed", "interrupted"]);
    std::fs::remove_file(user.path("bin/hang")).unwrap();
    server.ask("POST /clusters/slow/retry").is(202);
    let cluster = server.until("/clusters/slow", |cluster| cluster["operation"]["state"] == "failed");
    has(cluster["stack_detail"].as_str().unwrap(), &["a.invalid", "refused"]);

    server.ask("DELETE /clusters/slow").is(202);
    server.until("/clusters/slow", |cluster| cluster["operation"]["state"] == "succeeded");
    assert_eq!(server.ask("GET /clusters").json(), json!({ "clusters": [] }));
    assert_eq!(server.ask("GET /clusters?all=true").json()["clusters"][0]["state"], "terminated");
    server.ask("POST /clusters/slow/retry").is(409);
}

#[test]
fn a_hung_cluster_and_stalled_clients_hold_up_nobody() {
    let user = user_whose_hosts_hang();
    remember(&user, "hung", "ready");
    remember(&user, "old", "terminated");
    let long_event = json!({ "event": "stage", "text": "x".repeat(1000) });
    user.write("state/clusters/old/history.jsonl", format!("{long_event}\n").repeat(20_000));
    let server = Server::start(&user, &[]);
    let never_read = ["old/events?after=0", "hung/queue", "hung/plan"].repeat(4);
    let mut stalled: Vec<_> =
        never_read.iter().map(|path| server.open(&format!("GET /clusters/{path}"), &[FULL], "")).collect();
    stalled.push(server.connect());
    stalled.last().unwrap().write_all(b"GET /clusters HT").unwrap();

    let listed = server.ask("GET /clusters").is(200).json();
    assert_eq!((&listed["clusters"][0]["name"], &listed["clusters"][0]["seen"]), (&json!("hung"), &json!(null)));
    server.ask("GET /clusters/old").is(200);
    has(&server.ask("GET /metrics").is(200).body, &["inspan_clusters 1\n"]);
    server.ask("GET /clusters/hung/queue").is(504);
}

#[test]
fn an_up_on_the_command_line_makes_the_cluster_busy_until_it_ends() {
    let user = user_whose_hosts_hang();
    remember(&user, "slow", "ready");
    user.write("c.yaml", FILE);
    let server = Server::start(&user, &[]);
    let is_busy = |answer: &Value| answer["clusters"][0]["busy"].as_bool().unwrap();
    assert!(!is_busy(&server.ask("GET /clusters").json()));
    let up = Background::start(&mut user.command(&["up", "c.yaml", "--yes"]));
    server.until("/clusters", is_busy);
    // Killed, so that its history has no end.
    drop(up);
    server.until("/clusters", |answer| !is_busy(answer));
}

#[test]
fn a_filter_of_jobs_that_cannot_be_read_is_refused() {
    let user = user_without_programs();
    remember(&user, "old", "terminated");
    let server = Server::start(&user, &[]);
    has(&server.ask("GET /clusters/old/jobs?state=running,done").is(422).body, &["pending, running, succeeded"]);
    has(&server.ask("GET /clusters/old/queue?since=soon").is(422).body, &["`since`"]);
    server.ask("GET /clusters/old/jobs?last=-1").is(400);
}

#[test]
fn a_suggested_command_names_its_cluster() {
    let user = user_without_programs();
    remember(&user, "lab", "ready");
    user.write("state/clusters/lab/history.jsonl", "{\"event\":\"warning\",\"text\":\"see `inspan status`\"}\n");
    let server = Server::start(&user, &[]);
    has(&server.ask("GET /clusters/lab/events?follow=false").body, &["`inspan status lab`"]);
    // It was saved with no path, as a posted cluster is.
    has(&server.ask("GET /clusters/lab/usage").is(422).body, &["`inspan up FILE`"]);
}

#[test]
fn events_resume_where_the_client_left_off() {
    let user = user_without_programs();
    remember(&user, "old", "terminated");
    let path = "state/clusters/old/history.jsonl";
    let stage = |text: &str| format!("{}\n", json!({ "event": "stage", "text": text }));
    let began = "{\"event\":\"began\"}\n";
    user.write(
        path,
        [began, &stage("earlier"), "{torn\n", began, &stage("one"), &stage("two"), "{\"event\":"].concat(),
    );
    let server = Server::start(&user, &[]);
    let field = |text: &str, name: &str| -> Vec<String> {
        text.lines().filter_map(|line| line.strip_prefix(name)).map(str::to_owned).collect()
    };
    assert_eq!(field(&server.ask("GET /clusters/old/events?follow=false&after=0").is(200).body, "data: ").len(), 5);
    let ids = field(&server.ask("GET /clusters/old/events?follow=false").body, "id: ");
    assert_eq!(ids.len(), 3);
    server.ask("GET /clusters/old/events?after=99999").is(400);

    let stream = server.open("GET /clusters/old/events", &[FULL, &format!("Last-Event-ID: {}", ids[1])], "");
    let mut data = BufReader::new(stream).lines().map(Result::unwrap).filter(|line| line.starts_with("data: "));
    has(&data.next().unwrap(), &["two"]);
    std::fs::File::options().append(true).open(user.path(path)).unwrap().write_all(b"\"ended\"}\n").unwrap();
    has(&data.next().unwrap(), &["ended"]);
}
