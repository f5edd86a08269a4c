//! A cluster under test. Its machines are removed when it is dropped, also after a failure unless
//! `INSPAN_TEST_KEEP` is set.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Run, User, needs_program};

pub const FILE: &str = "cluster.yaml";
/// Spares a cluster the packages that take longest to install.
pub const NO_TOOLS: &str = "tools: {mpi: false, pdsh: false, py_spy: false, python: false, rsync: false}";

pub struct Cluster {
    pub user: User,
    pub name: String,
    /// On a test bed: the `charts` of its file.
    pub charts: Value,
}

impl Cluster {
    pub fn named(tag: &str) -> Self {
        needs_program("podman");
        Self::without_sandbox(tag)
    }

    pub fn without_sandbox(tag: &str) -> Self {
        Self { user: User::new(), name: format!("test{}-{tag}", std::process::id()), charts: Value::Null }
    }

    /// Writes the cluster file from everything below its name.
    pub fn define(&self, rest: &str) {
        self.user.write(FILE, format!("version: 1\nname: {}\n{rest}\n", self.name));
    }

    /// Makes bare machines, and returns their SSH configuration.
    pub fn rent(&self, nodes: u32, gpus: u32) -> String {
        let args = ["sandbox", "create", &self.name, "--nodes", &nodes.to_string(), "--gpus", &gpus.to_string()];
        self.user.inspan(&args).ok().strip_suffix('\n').unwrap().to_owned()
    }

    pub fn machine(&self, index: u32) -> String {
        format!("{}-{index}", self.name)
    }

    pub fn up(&self, flags: &[&str]) -> Run {
        self.user.inspan(&[&["up", FILE, "--yes", "--json"], flags].concat())
    }

    pub fn down(&self, flags: &[&str]) -> Run {
        self.user.inspan(&[&["down", &self.name, "--yes"], flags].concat())
    }

    pub fn status(&self) -> Run {
        self.user.inspan(&["status", &self.name, "--json"])
    }

    /// Each as `TARGET ACTION RESOURCE`, with `!` after a destructive one.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        let plan = self.user.inspan(&["plan", FILE, "--json"]).exits(0).json();
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        let line = |change: &Value| {
            let mark = if change["destructive"].as_bool().unwrap() { "!" } else { "" };
            ["target", "action", "resource"].map(|key| word(&change[key])).join(" ") + mark
        };
        plan["changes"].as_array().unwrap().iter().map(line).collect()
    }

    pub fn try_on(&self, node: u32, line: &str) -> Run {
        self.user.inspan(&["ssh", &self.name, "--node", &format!("node-{node}"), "--", line])
    }

    /// As the login user.
    #[track_caller]
    pub fn on(&self, node: u32, line: &str) -> String {
        self.try_on(node, line).ok().trim_end().to_owned()
    }

    /// As root, behind inspan's back.
    #[track_caller]
    pub fn inside(&self, machine: u32, line: &str) -> String {
        podman(&["exec", &self.machine(machine), "sh", "-ec", line])
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("INSPAN_TEST_KEEP").is_some() {
            return;
        }
        self.user.inspan(&["sandbox", "delete", &self.name]);
    }
}

#[track_caller]
pub fn podman(args: &[&str]) -> String {
    Run::of(Command::new("podman").arg("--log-level=error").args(args)).ok().trim_end().to_owned()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(420), "gave up waiting until {what}");
        // Looking costs as much as some of the work that is waited for.
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(2)));
    }
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
