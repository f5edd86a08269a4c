//! A colleague's day, with only her key: the tutorial's own commands, with PyTorch from its index.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use inspan_test_support::{Background, Cluster, FILE, Run, has, program, repository, wait_until};
use serde_json::{Value, json};

use crate::colleague::Colleague;

/// The line of a page that has `part`.
fn documented(page: &str, part: &str) -> String {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    text.lines().find(|line| line.starts_with("inspan ") && line.contains(part)).expect(part).to_owned()
}

/// Pasted into her shell, in her copy of the example.
fn paste(cleo: &Colleague, line: &str) -> Run {
    let plain = cleo.user.command(&[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("inspan() {{ \"$0\" \"$@\"; }}\n{line}")]).arg(program());
    shell.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(shell.current_dir(cleo.user.path("first-job")))
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_colleague_trains_sweeps_looks_and_fetches() {
    let cluster = Cluster::named("day");
    let cleo = Colleague::of(&cluster, "cleo");
    let rest = "stack: slurm\nslurm: {accounting: true}\ntools: {mpi: false, pdsh: false, py_spy: false}";
    cluster.define(&format!("target: {{sandbox: {{nodes: 2, gpus: 2}}}}\n{rest}\nusers: [{}]", cleo.entry("")));
    cluster.up(&[]).exits(0);
    cleo.receive(&cluster, 2, "stack: slurm");
    Run::of(Command::new("cp").arg("-r").arg(repository("examples/first-job")).arg(cleo.user.path(""))).ok();
    has(&cleo.user.inspan(&["status", FILE]).ok(), &["4 of 4 GPUs free"]);
    assert_ne!(cleo.ask("ssh", &["--", "sudo -n true"]).code, 0);
    let step = |part: &str| {
        let line = documented("docs/tutorial.md", part);
        line.replace(" train ", &format!(" {} ", cluster.name)).replace(" train:", &format!(" {}:", cluster.name))
    };
    let jobs = || cleo.ask("jobs", &["--json", "--user", "cleo"]).json()["jobs"].as_array().unwrap().clone();
    let id = |job: &Value| job["id"].as_str().unwrap().to_owned();

    assert_eq!(documented("README.md", "--nodes"), documented("docs/tutorial.md", "--nodes"));
    let trained = paste(&cleo, &step("--nodes")).exits(0).says(&["Building the environment", "/shared/inspan-cleo/"]);
    has(&trained.stdout, &["step 100: loss 0.00", "on 4 ranks"]);
    let [training] = &jobs()[..] else { panic!("not one job") };
    assert_eq!(
        [&training["nodes"], &training["gpus"], &training["state"]],
        [&json!(2), &json!(4), &json!("succeeded")]
    );

    paste(&cleo, &step("model.pt .").replace("JOB", &id(training))).ok();
    let checkpoint = std::fs::read(cleo.user.path("first-job/model.pt")).unwrap();
    assert!(checkpoint.starts_with(b"PK") && checkpoint.len() > 4 * 16 * 64);
    paste(&cleo, trained.stderr.split_once("To fetch its results: ").unwrap().1).ok();
    assert_eq!(
        std::fs::read(cleo.user.path(&format!("first-job/results-{}/model.pt", id(training)))).unwrap(),
        checkpoint
    );

    let swept = paste(&cleo, &step("--array")).exits(0);
    assert!(!swept.stderr.contains("Building the environment"), "{}", swept.stderr);
    has(&swept.stdout, &["[1] step 100: ", "[4] step 100: ", "on 1 ranks"]);
    let array = id(&jobs()[1]).replace("_1", "");
    paste(
        &cleo,
        &format!(
            "inspan sync {}:{array} sweep && ! cmp sweep/model-1.pt sweep/model-4.pt && test -s sweep/model-4.pt",
            cluster.name
        ),
    )
    .ok();

    let typed = "echo \"python -c 'import torch; print(len(torch.load(\\\"model.pt\\\")), \\\"tensors\\\")'\"";
    has(&paste(&cleo, &format!("{typed} | {}", step("--interactive"))).ok(), &["4 tensors"]);

    let server = "--detach -w node-1 --workdir . -- python -m http.server --bind 127.0.0.1 8888";
    let server = paste(&cleo, &format!("inspan run {} {server}", cluster.name)).ok();
    wait_until("it listens", || cleo.ask("logs", &[server.trim()]).stdout.contains("Serving"));
    let words = ["tunnel", &cluster.name, "--job", server.trim(), "--port", "8888", "--local-port", "0", "--json"];
    let mut tunnel = Background::start(&mut cleo.user.command(&words));
    tunnel.wait_for("Ctrl-C");
    let address = tunnel.so_far().json()["url"].as_str().unwrap().replace("http://", "");
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    connection.write_all(b"GET /requirements.txt HTTP/1.0\r\n\r\n").unwrap();
    connection.read_to_string(&mut answer).unwrap();
    has(&answer, &[" 200 ", "torch"]);
    cleo.ask("cancel", &[server.trim()]).ok();
    tunnel.finish();
}
