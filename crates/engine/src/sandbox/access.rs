//! The key, pinned host keys and SSH configuration with which this user reaches a sandbox.

use std::path::PathBuf;
use std::time::Duration;

use inspan_core::Problem;

use super::podman::podman;
use super::{Container, Sandbox};
use crate::{Result, connections, local, secrets};

const COMMON: &str = include_str!("ssh_config");

impl Sandbox {
    pub(super) fn folder(&self) -> Result<PathBuf, Problem> {
        Ok(local::home()?.join("sandboxes").join(&self.name))
    }

    /// The path of an SSH configuration for every machine. Whoever can use this Podman is let in.
    pub(super) async fn open_access(&self) -> Result<PathBuf> {
        let folder = self.folder()?;
        let _lock = local::lock(&folder.join("lock"), Duration::MAX).await?;
        let (key, pins, config) = (folder.join("id_ed25519"), folder.join("known_hosts"), folder.join("ssh_config"));
        let mut pinned = std::fs::read_to_string(&pins).unwrap_or_default();
        if !key.exists() {
            secrets::generate_ssh_key(&key).await?;
            pinned.clear();
        }
        let is_new = |machine: &&Container| machine.just_started || !pinned.contains(&machine.alias());
        let new: Vec<&Container> = self.containers.values().filter(|machine| machine.running).filter(is_new).collect();
        if !new.is_empty() {
            let public = secrets::public_half(&key).await?;
            let admit = new.iter().map(async |container| {
                let host_key = podman(["exec", &container.id, "sh", "/usr/local/lib/sandbox/admit.sh", &public]).await;
                Ok(format!("{} {}\n", container.alias(), host_key.map_err(|why| why.on(&container.name))?.trim()))
            });
            pinned.extend(connections::all(admit).await?);
            local::write_whole(&pins, pinned.as_bytes())?;
        }

        let folder = folder.display().to_string().replace('%', "%%");
        let entry = |container: &Container| {
            COMMON
                .replace("{name}", &container.name)
                .replace("{alias}", &container.alias())
                .replace("{folder}", &folder)
        };
        let text: String = self.containers.values().map(entry).collect();
        if std::fs::read_to_string(&config).ok().as_ref() != Some(&text) {
            local::write_whole(&config, text.as_bytes())?;
        }
        Ok(config)
    }
}

impl Container {
    /// A machine that is made again has the old name but a new host key.
    fn alias(&self) -> String {
        format!("{}.{:.12}", self.name, self.id)
    }
}
