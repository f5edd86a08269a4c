//! Collects the commands that inspan suggests on a real Slurm sandbox and on its page, and pastes each into a shell.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;

use inspan_test_support::{Background, Cluster, Run, has, needs_program, program};

use crate::server::{Server, TOKEN};
use crate::tools::browser;

const STALLED: &str = "for rank in 0 1; do echo \"[Rank $rank] Watchdog caught collective operation timeout: \
    WorkNCCL(SeqNum=8, OpType=ALLREDUCE, NumelIn=9, NumelOut=9, Timeout(ms)=600000)\"; done; \
    echo 'GPU 0 has 2 uncorrectable ECC errors'; exit 1";

/// In backticks, or else from the start of a line or a colon to the line's end.
fn suggested(run: &Run) -> Vec<String> {
    let text = format!("{}\n{}", run.stdout, run.stderr).replace('\r', "");
    let command = |line: &str, at: usize| match line[..at].trim_end().chars().last() {
        Some('`') => line[at..].split('`').next().map(str::to_owned),
        None | Some(':') => Some(line[at..].trim_end().to_owned()),
        _ => None,
    };
    text.lines().flat_map(|line| line.match_indices("inspan ").filter_map(move |(at, _)| command(line, at))).collect()
}

fn verb(command: &str) -> &str {
    command.split(' ').nth(1).unwrap()
}

#[track_caller]
fn suggestion_to(wanted: &str, run: &Run) -> String {
    let found = suggested(run).into_iter().find(|line| verb(line) == wanted);
    found.unwrap_or_else(|| panic!("no `{wanted}` is suggested in {run:#?}"))
}

struct Person<'a> {
    cluster: &'a Cluster,
    /// What worked, and would do just the same again.
    pasted: BTreeSet<String>,
}

impl Person<'_> {
    /// At a terminal, where she agrees if she is asked and leaves a shell that opens.
    fn try_pasting(&self, line: &str) -> Run {
        let user = &self.cluster.user;
        user.write("typed", if ["up", "down"].contains(&verb(line)) { "y\n" } else { "exit\n" });
        let (inspan, mut terminal) = (user.command(&[]), Command::new("script"));
        terminal.envs(inspan.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let path = format!("{}:{}", program().parent().unwrap().display(), std::env::var("PATH").unwrap());
        terminal.env("PATH", path).env("SHELL", "/bin/bash").current_dir(user.path(""));
        terminal.args(["--quiet", "--return", "--command", line, "/dev/null"]);
        println!("$ {line}");
        Run::of(terminal.stdin(File::open(user.path("typed")).unwrap()))
    }

    #[track_caller]
    fn pastes(&mut self, line: &str) -> Run {
        let run = self.try_pasting(line);
        // These exit with 1 when they find the trouble that they were suggested for.
        let has_found = run.code == 1 && ["status", "diagnose"].contains(&verb(line)) && !run.stdout.contains("error:");
        // With no PyTorch on the nodes, a deep check cannot judge the collectives.
        let has_judged = line.contains("--deep") && run.stdout.contains("Verdict: unknown");
        assert!(run.code == 0 || has_found || has_judged, "{line}\n{}", run.stdout);
        self.pasted.insert(line.to_owned());
        run
    }

    /// Pastes all that `run` suggests, apart from `down` and the gigabytes of PyTorch. The commands
    /// of `first` must be there, and go first.
    #[track_caller]
    fn follows(&mut self, run: &Run, first: &[&str]) {
        for wanted in first {
            self.pastes(&suggestion_to(wanted, run));
        }
        for line in suggested(run).iter().filter(|line| verb(line) != "down" && !line.contains("--install-probe")) {
            if !self.pasted.contains(line) {
                self.pastes(line);
            }
        }
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn every_command_that_is_suggested_works_when_pasted() {
    needs_program("script");
    let cluster = Cluster::named("paste");
    let (user, name) = (&cluster.user, cluster.name.as_str());
    let mut person = Person { cluster: &cluster, pasted: BTreeSet::new() };
    user.write("train.py", "print('trained')\n");

    let next = suggested(&user.inspan(&["init", "--name", name]).exits(0));
    cluster.define("target: {sandbox: {nodes: 2, gpus: 1}}\nstack: slurm\ntools: {mpi: false, pdsh: false}");
    let up = person.pastes(&next[0]);
    let trained = person.pastes(&suggestion_to("run", &up));
    person.follows(&trained, &["cp"]);
    person.follows(&up, &["ssh"]);

    let run = |flags: &[&'static str]| [&["run", name][..], flags].concat();
    person.follows(&user.inspan(&run(&["--detach", "--", "true"])).exits(0), &["logs"]);
    person.follows(&user.inspan(&run(&["--array", "0-2", "--detach", "--", "true"])).exits(0), &["logs"]);
    let mut long = Background::start(&mut user.command(&run(&["--", "echo begun; sleep 600"])));
    long.wait_for("begun\n");
    person.follows(&long.interrupt().exits(130), &["cancel", "logs"]);
    person.follows(&user.inspan(&run(&["--job-name", "stalled", "--", STALLED])).exits(1), &["check"]);

    person.follows(&user.inspan(&["logs", name, "999"]).exits(2), &["jobs"]);
    person.follows(&user.inspan(&["cancel", name, "999", "--json"]).exits(2), &["jobs"]);
    person.follows(&user.inspan(&["status", "zzz"]).exits(2), &["list"]);
    person.follows(&user.inspan(&["ssh", name, "--node", "node-9"]).exits(2), &[]);
    // Given only the name, it must remember the file, whose path has a space.
    person.follows(&user.inspan(&["usage", name]).exits(2), &["up"]);

    let server = Server::start(user, &[]);
    let page = |words: &[&str]| Run::of(browser("commands.cjs").args([&server.url, TOKEN]).args(words)).exits(0);
    person.follows(&page(&["ready", "stalled"]), &["ssh-config", "check"]);

    for told_by in ["up", "status", "the page"] {
        user.inspan(&["drain", name, "-w", "node-1"]).ok();
        let failed = person.try_pasting(&next[0]).exits(1);
        has(&failed.stdout, &["Slurm has node-1 drained: inspan-drain: maintenance"]);
        match told_by {
            "up" => person.follows(&failed, &["undrain", "up"]),
            "status" => person.follows(&user.inspan(&["status", name]).exits(1), &["undrain"]),
            _ => person.follows(&page(&["degraded"]), &["undrain"]),
        }
    }

    let by_file = ["run", "./cluster.yaml", "--workdir", ".", "--", "true"];
    person.follows(&user.inspan(&by_file).exits(0), &["cp"]);
    person.follows(&user.inspan(&["prune", name, "--older-than", "1s"]).exits(0), &["prune"]);
    person.pastes(&suggestion_to("down", &up));
    assert_eq!(cluster.status().json()["state"], "terminated");
    person.follows(&user.inspan(&["jobs", name]).exits(1), &[]);
}
