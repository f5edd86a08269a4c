//! The real gcloud, installed from conda-forge.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::asset;

const VERSION: &str = "588.0.0";
const CONDA_CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub struct Sdk {
    pub(crate) prefix: PathBuf,
}

impl Sdk {
    /// Installs it once; any number of tests and processes may share `cache`.
    pub fn install(cache: impl AsRef<Path>) -> Self {
        let may_isolate = isolated("true").output().is_ok_and(|output| output.status.success());
        assert!(may_isolate, "this test needs the right to make a network namespace with unshare");
        fs::create_dir_all(&cache).expect("the cache folder");
        let cache = cache.as_ref().canonicalize().expect("the cache folder");
        let lock = File::create(cache.join("google-cloud-sdk.lock")).expect("the cache's lock");
        lock.lock().expect("the cache's lock");

        let prefix = cache.join(format!("google-cloud-sdk-{VERSION}"));
        if !prefix.join("complete").exists() {
            let client = conda_client().unwrap_or_else(|| panic!("this test needs one of {CONDA_CLIENTS:?} on PATH"));
            let mut install = Command::new("bash");
            let output = install.arg(asset("scripts/install.sh")).args([&client, &prefix]).arg(VERSION).output();
            let output = output.expect("bash");
            assert!(output.status.success(), "installing gcloud: {}", String::from_utf8_lossy(&output.stderr));
        }
        Self { prefix }
    }
}

fn conda_client() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let find = |client: &str| std::env::split_paths(&path).map(|folder| folder.join(client)).find(|own| own.is_file());
    CONDA_CLIENTS.into_iter().find_map(find)
}

/// `program`, in a new network that has only loopback.
pub(crate) fn isolated(program: impl AsRef<Path>) -> Command {
    use std::os::unix::fs::MetadataExt;
    let is_root = fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0);
    let mut command = Command::new("unshare");
    command.args((!is_root).then_some("--map-root-user")).arg("--net").arg(program.as_ref());
    command
}
