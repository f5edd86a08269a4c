//! The machines that a cluster file stands for. Past this point a sandbox is just some SSH hosts.

use inspan_core::spec::{Host, SshTarget};

use crate::jobs::read_setting;
use crate::{Definition, Result, Ssh, local};

pub struct Machines {
    pub ssh: Ssh,
    /// Never empty. The first is the head.
    pub hosts: Vec<Host>,
}

impl Machines {
    pub async fn listed(definition: &Definition, target: &SshTarget) -> Result<Self> {
        let config = definition.ssh_config(target.config.as_deref())?;
        local::allow_connections(target.hosts.len())?;
        let mut ssh = Ssh::to(&target.hosts, config, target.accept_new_host_keys).await;
        let password =
            target.sudo_password.clone().map(|setting| read_setting(definition, "sudo needs its password", setting));
        ssh.sudo_password = password.transpose()?.map(Into::into);
        Ok(Self { ssh, hosts: target.hosts.clone() })
    }

    pub fn head(&self) -> &Host {
        &self.hosts[0]
    }
}
