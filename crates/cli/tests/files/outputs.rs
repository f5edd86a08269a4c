//! No command writes its output over one of its inputs.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use inspan_test_support::{Run, User};

use crate::tree::describe;
use crate::{collective, user_of};

#[track_caller]
fn refused(user: &User, line: &str) {
    let before = describe(&user.path(""));
    let mut command = user.command(&line.split(' ').collect::<Vec<_>>());
    // With no programs to find, a command that goes on reaches nothing.
    let run = Run::of(command.env("PATH", "").stdin(File::open(user.path("logs/run.log")).unwrap()));
    assert_eq!(describe(&user.path("")), before, "{line}");
    run.exits(2).says(&["would overwrite the input", "choose another -"]);
}

#[test]
fn a_report_spares_its_log_under_every_name() {
    let user = User::new();
    user.write("logs/run.log", collective(470.0));
    symlink("logs/run.log", user.path("soft")).unwrap();
    fs::hard_link(user.path("logs/run.log"), user.path("hard")).unwrap();
    for report in ["logs/run.log", "./logs/../logs/run.log", "soft", "hard"] {
        for log in ["logs/run.log", "soft", "logs", "-"] {
            refused(&user, &format!("check --from-log {log} --report {report}"));
        }
    }
    for _again in 0..2 {
        user.inspan(&["check", "--from-log", "logs/run.log", "--report", "report.html"]).ok();
    }
}

#[test]
fn an_output_spares_the_cluster_file_and_all_that_it_names() {
    let user = user_of("inventory: hosts, config: ssh_config, sudo_password: {file: secret}");
    user.write("logs/run.log", collective(470.0));
    for (name, text) in
        [("hosts", "a ansible_ssh_private_key_file=key"), ("ssh_config", "#"), ("secret", "x"), ("key", "x")]
    {
        user.write(name, text);
    }
    for output in ["c.yaml", "hosts", "ssh_config", "secret", "key", "new/../c.yaml"] {
        for command in [
            "check c.yaml --report",
            "check c.yaml --from-log - --report",
            "bundle c.yaml --os debian-12 -o",
            "kubeconfig c.yaml -o",
        ] {
            refused(&user, &format!("{command} {output}"));
        }
    }
}

#[test]
fn render_spares_a_cluster_file_that_has_the_name_of_its_output() {
    let (user, text) = (User::new(), "version: 1\nname: demo\ntarget: {slurm: {nodes: 2}}\nstack: ray\n");
    user.write("logs/run.log", "");
    user.write("ray.sub", text);
    refused(&user, "render ray.sub -o .");
    user.write("c.yaml", text);
    fs::create_dir(user.path("out")).unwrap();
    symlink("../c.yaml", user.path("out/ray.sub")).unwrap();
    refused(&user, "render c.yaml -o out");
    user.inspan(&["render", "c.yaml", "-o", "."]).ok();
}
