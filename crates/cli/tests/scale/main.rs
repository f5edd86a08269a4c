//! A thousand simulated hosts, through the real planner and executor. Times are for the benchmarks to judge.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use inspan_test_support::{Run, User, has, simulated_ssh};
use libtest_mimic::{Arguments, Trial};

const PACKAGE_BYTES: usize = 8 << 20;
/// Two screens or so, whatever the size of the cluster.
const READABLE_LINES: usize = 100;

/// This program is also the hosts' `ssh`, so that the tests need no other to be built first.
fn main() {
    if simulated_ssh::is_called() {
        return simulated_ssh::main();
    }
    let trial = |name, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = vec![
        trial("a_thousand_hosts_come_up", a_thousand_hosts_come_up_with_bounded_logins_files_transfers_and_output),
        trial("a_hundred_failures_are_told", a_hundred_failures_are_told_in_a_few_lines),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// The user of a cluster of that many hosts, and the requests that reach its package source.
fn cluster(hosts: u32) -> (User, mpsc::Receiver<String>) {
    let mut user = User::new();
    let package = vec![7; PACKAGE_BYTES];
    user.write("hosts/package.sha256", inspan_core::digest::of(&package));
    user.write(
        "c.yaml",
        format!("version: 1\nname: big\nstack: slurm\ntarget: {{ssh: {{hosts: 'sim-[0-{}]'}}}}", hosts - 1),
    );
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), user.path("hosts/ssh")).unwrap();

    // A proxy, since inspan takes no source on this machine's own address.
    let (proxy, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    user.env = vec![
        ("PATH", format!("{}:{}", user.path("hosts").display(), std::env::var("PATH").unwrap()).into()),
        ("SIMULATED_HOSTS", user.path("hosts").into()),
        ("INSPAN_CACHE", user.path("cache").into()),
        ("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()).into()),
    ];
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let request: String = lines.collect();
            let body = if request.contains(".deb") { &package[..] } else { b"" };
            sender.send(request).unwrap();
            write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            client.write_all(body).unwrap();
        }
    });
    (user, requests)
}

fn logged(user: &User, kind: &str) -> Vec<i64> {
    let log = std::fs::read_to_string(user.path("hosts/log")).unwrap();
    log.lines().filter_map(|line| line.strip_prefix(kind)?.trim().parse().ok()).collect()
}

fn with_open_files(user: &User, limit: u32, args: &[&str]) -> Run {
    let (inspan, mut shell) = (user.command(args), Command::new("sh"));
    shell.args(["-c", &format!("ulimit -n {limit} && exec \"$@\""), "sh"]).arg(inspan.get_program()).args(args);
    Run::of(shell.current_dir(user.path("")).envs(inspan.get_envs().map(|(name, value)| (name, value.unwrap()))))
}

#[track_caller]
fn readable(run: Run) -> Run {
    let text = format!("{}{}", run.stdout, run.stderr);
    assert!(text.lines().count() <= READABLE_LINES && text.lines().all(|line| line.len() < 500), "{text}");
    run
}

fn a_thousand_hosts_come_up_with_bounded_logins_files_transfers_and_output() {
    let (user, requests) = cluster(1000);
    with_open_files(&user, 1024, &["plan", "c.yaml"]).exits(1).says(&["1000 hosts take 4064 open files"]);
    let up = readable(with_open_files(&user, 4064, &["up", "c.yaml", "--yes"]).exits(0));
    has(&up.stdout, &["big is ready", "1000 nodes idle", "node-[0-999]"]);

    let at_once = logged(&user, "login").into_iter().scan(0, |count, change| {
        *count += change;
        Some(*count)
    });
    assert!((2..=8).contains(&at_once.max().unwrap()));
    assert_eq!(requests.try_iter().filter(|request| request.contains(".deb")).count(), 1);
    assert_eq!(logged(&user, "upload").iter().sum::<i64>() as usize / PACKAGE_BYTES, 1);
    has(&readable(user.inspan(&["plan", "c.yaml"])).ok(), &["node-[0-999] are alike", "Nothing to change."]);
}

fn a_hundred_failures_are_told_in_a_few_lines() {
    let (user, _requests) = cluster(100);
    user.write("hosts/refuse", "");
    readable(user.inspan(&["plan", "c.yaml"])).exits(1).says(&["sim-0: ", "97 more of that kind, on sim-[3-99]"]);
    assert_eq!(user.inspan(&["plan", "c.yaml", "--json"]).json()["errors"].as_array().unwrap().len(), 100);

    std::fs::rename(user.path("hosts/refuse"), user.path("hosts/break")).unwrap();
    let run = user.inspan(&["up", "c.yaml", "--yes"]).exits(1).says(&["is broken", "] too"]);
    assert!(run.stderr.matches("FAILED").count() == 4 && run.stdout.lines().count() < 30, "{run:?}");
    has(&run.stdout, &["big is degraded", "node-[1-99]"]);
}
