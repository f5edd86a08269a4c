//! Checks of `ssh`, `exec`, `cp` and `ssh-config` on a cluster of three nodes.

use std::process::Command;

use inspan_test_support::{Cluster, Run};

pub fn commands_arrive_unchanged(cluster: &Cluster) {
    let (user, name) = (&cluster.user, cluster.name.as_str());
    let odd = ["two words", "it's", "\"$HOME\"", "a\nb", "*", ""];
    let printed = user.inspan(&[&["ssh", name, "--", "printf", "[%s]"], &odd[..]].concat()).ok();
    assert_eq!(printed, odd.map(|word| format!("[{word}]")).concat());
    cluster.try_on(2, "exit 7").exits(7);
    cluster.try_on(9, "true").exits(2).says(&["no node `node-9`", "node-[0-2]"]);

    assert_eq!(user.inspan(&["exec", name, "--", "echo", "same"]).ok(), "--- node-[0-2]\nsame\n");
    let failed = user.inspan(&["exec", name, "-w", "node-[0,2]", "--", "echo $NODE_RANK; exit $NODE_RANK"]).exits(1);
    assert_eq!(failed.stdout, "--- node-0\n0\n--- node-2 (exit status 2)\n2\n");
    exec_goes_by_the_head_and_not_by_memory(cluster);
}

fn exec_goes_by_the_head_and_not_by_memory(cluster: &Cluster) {
    let roster = "/var/lib/inspan/roster.json";
    let mut fewer: serde_json::Value = serde_json::from_str(&cluster.inside(0, &format!("cat {roster}"))).unwrap();
    fewer["members"].as_array_mut().unwrap().pop();
    cluster.inside(0, &format!("mv {roster} /tmp/roster && echo '{fewer}' >{roster}"));
    let ran = cluster.user.inspan(&["exec", &cluster.name, "--", "touch /tmp/ran"]);
    cluster.inside(0, &format!("mv /tmp/roster {roster}"));
    assert_eq!(ran.ok(), "--- node-[0-1]\n");
    cluster.inside(2, "[ ! -e /tmp/ran ]");
}

pub fn files_go_both_ways(cluster: &Cluster) {
    let user = &cluster.user;
    let there = |path: &str| format!("{}:{path}", cluster.name);
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    user.write("my data/deep/it's $binary", &bytes);
    user.write("one", "1");
    user.inspan(&["cp", "my data", &there("/shared")]).ok();
    user.inspan(&["cp", "my data", &there("/shared/renamed")]).ok();
    user.inspan(&["cp", "one", &there("~/-one"), "--node", "node-1"]).ok();
    assert_eq!(cluster.on(1, "cat ./-one; ls '/shared/my data' | cat"), "1deep");

    user.inspan(&["cp", &there("/shared/renamed"), "back"]).ok();
    user.inspan(&["cp", &there("/shared/renamed/deep/it's $binary"), "."]).ok();
    user.inspan(&["cp", &there("/shared/renamed/."), "contents"]).ok();
    for path in ["back/deep/it's $binary", "it's $binary", "contents/deep/it's $binary"] {
        assert!(std::fs::read(user.path(path)).unwrap() == bytes, "{path}");
    }
    cluster.on(0, "cd /shared && ln -s renamed latest && echo old >own && chmod 600 own && ln own twin");
    user.inspan(&["cp", &there("/shared/latest/"), "linked"]).ok();
    assert!(user.path("linked/deep").is_dir());
    user.inspan(&["cp", "one", &there("/shared/own")]).ok();
    assert_eq!(cluster.on(0, "cd /shared && echo $(stat -c %a own) $(cat twin) $(ls -A | grep -F .inspan-)"), "600 1");
    user.inspan(&["cp", &there("/absent"), "x"]).exits(1).says(&["/absent: No such file"]);
    user.inspan(&["cp", "one", &there("/absent/x")]).exits(1).says(&["No such file"]);
}

pub fn plain_ssh_reaches_nodes_by_name(cluster: &Cluster) {
    cluster.user.write("config", cluster.user.inspan(&["ssh-config", &cluster.name]).ok());
    for (alias, index) in [("node-2", 2), (cluster.name.as_str(), 0)] {
        let run = Run::of(Command::new("ssh").arg("-nF").arg(cluster.user.path("config")).args([alias, "hostname"]));
        assert_eq!(run.ok().trim(), cluster.machine(index));
    }
}
