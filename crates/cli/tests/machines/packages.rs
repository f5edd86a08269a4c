//! Installs that fail, are interrupted or meet another operator, and both ways that packages travel.

use std::process::Stdio;

use inspan_test_support::{Background, Cluster, FILE, Run, User, has, wait_until};

fn define(cluster: &Cluster, config: &str, packages: &str) {
    let target = format!("target:\n  ssh:\n    hosts: {}-[0-1]\n    config: {config}", cluster.name);
    cluster.define(&format!(
        "{target}\ntools: {{mpi: false, pdsh: false, python: false, rsync: false}}\npackages: {packages}"
    ));
}

#[test]
#[ignore = "run by scripts/test"]
fn an_install_from_the_nodes_own_source_can_fail_be_cut_off_and_carry_on() {
    let cluster = Cluster::named("direct");
    let config = cluster.rent(2, 0);
    (0..2).for_each(|machine| drop(cluster.inside(machine, include_str!("scripts/serve-packages.sh"))));
    define(&cluster, &config, "{extra: sample}");

    cluster.inside(1, "touch /run/fail");
    cluster.inside(0, include_str!("scripts/hold-apt.sh"));
    let mut waiting = Background::start(&mut cluster.user.command(&["up", FILE, "--yes"]));
    waiting.wait_for("node-0: waiting for another apt");
    cluster.inside(0, "systemctl is-active holder && systemctl stop holder");
    waiting.finish().exits(1);
    let status = cluster.status().exits(1).json();
    assert_eq!((&status["state"], &status["nodes"][0]["state"]), (&"degraded".into(), &"ready".into()));
    has(status["stack_detail"].as_str().unwrap(), &["node-1: packages failed", "the sample is told to fail"]);

    cluster.inside(1, "mv /run/fail /run/hold");
    let mut first = cluster.user.command(&["up", FILE, "--yes"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the install has begun", || cluster.inside(1, "ls /run").contains("holding"));
    assert_eq!(cluster.status().exits(1).json()["state"], "installing");
    cluster.up(&[]).exits(1).says(&["locked by another `up`"]);
    let (other, file) = (User::new(), cluster.user.path(FILE));
    for command in ["up", "down"] {
        other.inspan(&[command, file.to_str().unwrap(), "--yes"]).exits(1).says(&["is locked by the `up` of"]);
    }

    first.kill().unwrap();
    first.wait().unwrap();
    // The node's lock lingers for as long as the install that the killed `up` began.
    let mut next = Background::start(&mut cluster.user.command(&["up", FILE, "--yes"]));
    next.wait_for("waiting for");
    cluster.inside(1, "rm /run/hold");
    next.finish().exits(0);
    assert!(cluster.changes().is_empty());

    cluster.down(&[]).exits(0);
    assert_eq!(cluster.inside(1, "dpkg-query -W -f '${db:Status-Status} ' sample; ls /var/lib/sample"), "config-files");
    cluster.up(&[]).exits(0);
    cluster.down(&["--delete-data"]).exits(0);
    cluster.inside(1, "test ! -e /var/lib/sample");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn relayed_packages_are_checked_by_the_node_and_fetched_once() {
    let cluster = Cluster::named("relay");
    let config = cluster.rent(2, 0);
    let detail = |run: Run| run.exits(1).json()["stack_detail"].as_str().unwrap().to_owned();
    let up = |proxy: &str| {
        let mut command = cluster.user.command(&["up", FILE, "--yes", "--json"]);
        command.env("INSPAN_CACHE", cluster.user.path("cache"));
        if !proxy.is_empty() {
            command
                .envs(["HTTP_PROXY", "http_proxy"].map(|name| (name, proxy)))
                .env_remove("NO_PROXY")
                .env_remove("no_proxy");
        }
        Run::of(&mut command)
    };
    define(&cluster, &config, "{extra: no-such-package}");
    has(&detail(up("")), &["node-[0-1]: packages failed", "no-such-package"]);

    define(&cluster, &config, "{extra: tree}");
    let keys = "/etc/apt/trusted.gpg.d";
    (0..2).for_each(|machine| drop(cluster.inside(machine, &format!("mv {keys} {keys}.away; mkdir {keys}"))));
    cluster.inside(0, "sed -i 's/\\[signed-by=[^]]*\\]//' /etc/apt/sources.list");
    cluster.inside(1, "sed -i 's/\\[signed-by=[^]]*\\]//' /etc/apt/sources.list");
    has(&detail(up("")), &["is not signed"]);
    (0..2).for_each(|machine| drop(cluster.inside(machine, &format!("rmdir {keys}; mv {keys}.away {keys}"))));
    up("").exits(0).says(&["downloading 1 package"]);
    cluster.on(1, "tree --version");

    cluster.down(&["--delete-data"]).exits(0);
    cluster.inside(1, "! command -v tree");
    // A proxy that answers nothing, so that any download would fail.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    up(&format!("http://{}", silent.local_addr().unwrap())).exits(0);
    assert!(silent.accept().is_err(), "the cache should have had everything");
    cluster.on(1, "tree --version");
}
