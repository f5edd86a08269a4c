//! The user of the cluster `demo`, with stand-ins ahead of every program that could reach a real one.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use inspan_core::Choice;
use inspan_core::spec::StackName;
use inspan_test_support::{FakeApi, Run, User, repository};

pub const FILE: &str = "cluster.yaml";
pub const STATE: &str = "state/clusters/demo";
/// The job of a busy cluster. Slurm's have numbers.
pub const JOB: &str = "job-7ea1";
pub const SLURM_JOB: &str = "90417";
/// The functions with which inspan looks at a node.
const READS: [&str; 4] = ["probe", "show_", "glance_", "observe_"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Load {
    Idle,
    Busy,
    /// The scheduler cannot be asked.
    Unknown,
}

pub struct World {
    pub user: User,
    /// Empty unless the target is Kubernetes or GKE.
    pub api: FakeApi,
}

pub fn file(target: &str, stack: StackName) -> String {
    format!("version: 1\nname: demo\ntarget: {{{target}}}\nstack: {}\n", stack.word())
}

impl World {
    pub fn new(file: &str) -> Self {
        let mut user = User::new();
        user.write(FILE, file);
        for name in ["fakes/ran", "fakes/changes", "fakes/queue", "hosts/calls", "bin/gke-gcloud-auth-plugin"] {
            user.write(name, "");
        }
        let slurm = ["sinfo", "squeue", "sbatch", "scancel", "salloc", "scontrol", "srun"].map(|name| (name, "slurm"));
        for (name, script) in ["podman", "helm", "gcloud"].map(|name| (name, name)).into_iter().chain(slurm) {
            let script = repository(&format!("crates/cli/tests/targets/fakes/{script}.sh"));
            symlink(script, user.path("bin").join(name)).unwrap();
        }
        symlink(std::env::current_exe().unwrap(), user.path("bin/ssh")).unwrap();
        user.env = vec![
            ("PATH", format!("{}:{}", user.path("bin").display(), std::env::var("PATH").unwrap()).into()),
            ("HOME", user.path("").into()),
            ("INSPAN_CACHE", user.path("cache").into()),
            ("KUBECONFIG", user.path("fakes/kubeconfig").into()),
            ("FAKES", user.path("fakes").into()),
            ("SIMULATED_HOSTS", user.path("hosts").into()),
            ("HTTPS_PROXY", "".into()),
            ("https_proxy", "".into()),
        ];
        Self { user, api: FakeApi::default() }
    }

    pub fn inspan(&self, line: &str) -> Run {
        self.user.inspan(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.user.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The lines of a log since the last call.
    pub fn take(&self, name: &str) -> Vec<String> {
        let lines = self.read(name).lines().map(str::to_owned).collect();
        self.user.write(name, "");
        lines
    }

    /// All that the stand-ins were told to change since the last call.
    pub fn take_changes(&self) -> Vec<String> {
        let is_change = |call: &String| !READS.iter().any(|read| call.split_once(' ').unwrap().1.starts_with(read));
        let writes = self.api.take_writes().into_iter();
        let writes = writes.map(|(method, object)| format!("{method} {}", object["kind"].as_str().unwrap()));
        self.take("hosts/calls").into_iter().filter(is_change).chain(self.take("fakes/changes")).chain(writes).collect()
    }

    /// Without the history, the lock and GKE's credentials, which even a refused run writes.
    pub fn local_state(&self) -> BTreeMap<PathBuf, String> {
        let paths = std::fs::read_dir(self.user.path(STATE)).unwrap().map(|entry| entry.unwrap().path());
        let is_scratch = |path: &Path| {
            path.ends_with("history.jsonl") || path.ends_with("lock") || path.extension() == Some("kubeconfig".as_ref())
        };
        paths
            .filter(|path| !is_scratch(path))
            .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
            .collect()
    }
}
