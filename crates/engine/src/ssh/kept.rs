//! Connections that outlive a command for a moment, so that the next command need not log in.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use inspan_core::{Code, Host, Problem, digest};

use super::Ssh;
use crate::error::at;
use crate::local;

/// Each kept connection is a process of this machine.
const MAX_KEPT: usize = 256;

impl Ssh {
    /// The same, but sharing connections with other commands on the cluster `name`. The user's own sharing comes first.
    pub async fn keeping(&self, name: &str, hosts: &[Host]) -> Result<Self, Problem> {
        let Some(first) = hosts.first().filter(|_| hosts.len() <= MAX_KEPT) else { return Ok(self.clone()) };
        let settings = self.settings(first).await?;
        if settings.contains("\ncontrolpath ") {
            return Ok(self.clone());
        }
        // A changed configuration must not be served by the old connections.
        let config = self.config.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let key = digest::of(format!("{} {name} {settings} {config}", local::home()?.display()));
        Ok(Self { kept: Some(socket_folder()?.join(&key[..16])), ..self.clone() })
    }

    pub(super) fn keeping_options(&self, host: &Host) -> Vec<String> {
        let Some(prefix) = &self.kept else { return Vec::new() };
        let path = format!("ControlPath={}-{}-%C", prefix.display(), &digest::of(host.to_string())[..8]);
        vec![path, "ControlMaster=auto".to_owned(), "ControlPersist=30s".to_owned()]
    }
}

/// Without what `ssh` says when two commands open the same connection at once.
pub fn without_sharing_notes(stderr: &str) -> String {
    let is_note = |line: &&str| line.starts_with("ControlSocket ") && line.contains("disabling multiplexing");
    stderr.split_inclusive('\n').filter(|line| !is_note(line)).collect()
}

/// Under `/tmp`, since a socket's path must be short.
pub fn socket_folder() -> Result<PathBuf, Problem> {
    let user = rustix::process::getuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/inspan-{user}"));
    local::make_private_folder(&folder)?;
    let found = folder.symlink_metadata().map_err(at(&folder))?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        let cause = format!("{} is not a private folder of this user", folder.display());
        return Err(Problem::new(Code::LocalFailure, cause, "remove it"));
    }
    Ok(folder)
}
