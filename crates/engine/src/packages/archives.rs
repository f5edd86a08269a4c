//! Archives that programs of this machine make for the nodes: conda environments and source trees.

use std::fs::File;
use std::path::{Path, PathBuf};

use inspan_core::{Problem, digest};
use tokio::process::Command;

use super::cache::Cache;

fn log(problem: Problem) -> String {
    format!("{}; {}", problem.cause, problem.fix)
}

/// Made for another platform and another path than its own, which only micromamba can do.
pub async fn conda(package: &str, prefix: &str, arch: &str) -> Result<PathBuf, String> {
    let platform = if arch == "aarch64" { "linux-aarch64" } else { "linux-64" };
    let name = format!("conda-{}.tar", &digest::of(format!("{package} {prefix} {platform}"))[..24]);
    let make = async |draft: &Path| {
        let environment = draft.with_file_name("environment");
        let mut command = Command::new("micromamba");
        command.args(["create", "--yes", "--quiet", "--always-copy", "--override-channels", "--channel=conda-forge"]);
        command.args(["--platform", platform, "--relocate-prefix", prefix, "--prefix"]).arg(&environment);
        command.arg("--root-prefix").arg(Cache::path("conda", "")?).arg(package);
        // The oldest system that inspan supports, whatever this machine is.
        command.env("CONDA_OVERRIDE_GLIBC", "2.35").env("CONDA_OVERRIDE_LINUX", "5.15");
        inspan_process::output(&mut command, "check that this machine reaches conda-forge").await.map_err(log)?;
        let pack = || {
            let mut archive = tar::Builder::new(File::create(draft)?);
            archive.follow_symlinks(false);
            archive.append_dir_all(".", &environment)?;
            archive.finish()
        };
        pack().map_err(|error| format!("{} on this machine: {error}", draft.display()))
    };
    Cache::made(&name, make).await
}

/// The commit's own hash is the checksum.
pub async fn git(url: &str, commit: &str) -> Result<PathBuf, String> {
    let make = async |draft: &Path| {
        let (repository, output) = (draft.with_file_name("repository"), format!("--output={}", draft.display()));
        let steps: [&[&str]; 3] = [
            &["init", "--quiet", "--bare"],
            &["fetch", "--quiet", "--depth=1", url, commit],
            &["archive", &output, commit],
        ];
        for step in steps {
            let mut command = Command::new("git");
            command.arg("--git-dir").arg(&repository).args(step).env("GIT_TERMINAL_PROMPT", "0");
            inspan_process::output(&mut command, &format!("check that this machine reaches {url}"))
                .await
                .map_err(log)?;
        }
        Ok(())
    };
    Cache::made(&format!("git-{commit}.tar"), make).await
}
