//! The Kubernetes programs, installed from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::Cache;
use crate::process::asset;
use crate::upstream::named_by;

/// `scripts/build/tools.sh` takes the first of the same list.
const CONDA_CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

#[derive(Clone, Debug)]
pub struct Tools {
    pub(crate) cache: Cache,
    pub(crate) folder: PathBuf,
}

impl Tools {
    /// Installs what `cache` lacks. Any number of tests and processes may share that folder.
    pub fn install(cache: impl AsRef<Path>) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let has_client = |folder: PathBuf| CONDA_CLIENTS.iter().any(|client| folder.join(client).is_file());
        assert!(std::env::split_paths(&path).any(has_client), "this test needs one of {CONDA_CLIENTS:?} on PATH");
        let cache = Cache::at(cache.as_ref());
        Self { folder: cache.build("tools", &[]), cache }
    }

    /// The folder with `kubectl`, `helm` and the other programs.
    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// Debian's, which needs none of the others.
    pub fn promtool(cache: impl AsRef<Path>) -> PathBuf {
        Cache::at(cache.as_ref()).build("promtool", &[&asset("scripts/build/apt.sh")]).join("promtool")
    }

    /// For the program under test. `INSPAN_TEST_HELM` names another Helm for it, which must be called `helm`.
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        let other = named_by("INSPAN_TEST_HELM").and_then(|helm| Some(helm.parent()?.to_owned()));
        other.into_iter().chain([self.bin()]).collect()
    }

    /// `kubectl` or `helm`, with its home in `home` and none of this machine's settings.
    pub fn command(&self, program: &str, home: &Path) -> Command {
        let mut command = Command::new(self.bin().join(program));
        command.env_clear().env("HOME", home).env("PATH", self.bin());
        command
    }
}
