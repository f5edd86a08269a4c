//! The files of this machine that a command on a cluster may read.

use std::path::PathBuf;

use inspan_core::spec::{self, Target};

use crate::Definition;

impl Definition {
    /// Without the cluster file itself. Many of them do not exist.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut written = spec::possible_paths(&self.text);
        let mut inputs = Vec::from_iter(self.store().map(|store| store.path("cluster.json")));
        match &self.cluster.target {
            Target::Ssh(ssh) => written.extend(ssh.keys.values().cloned().chain(["~/.ssh/config".to_owned()])),
            Target::Slurm(_) => written.push("~/.ssh/config".to_owned()),
            Target::Kubernetes(kubernetes) if kubernetes.kubeconfig.is_none() => match std::env::var_os("KUBECONFIG") {
                Some(paths) if !paths.is_empty() => inputs.extend(std::env::split_paths(&paths)),
                _ => written.push("~/.kube/config".to_owned()),
            },
            _ => {}
        }
        inputs.extend(written.iter().map(|path| self.resolve(path)));
        inputs
    }
}
