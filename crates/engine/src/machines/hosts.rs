//! The machines that a cluster file stands for. Past this point a sandbox is just some SSH hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use inspan_core::machines::Member;
use inspan_core::spec::{Host, SshTarget};

use crate::jobs::read_setting;
use crate::ssh::Role;
use crate::{Definition, Error, Result, Ssh, local};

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
        let key = |host: &Host| (host.place(), target.keys.get(&host.place()).map(|key| definition.resolve(key)));
        ssh.keys = Arc::new(target.hosts.iter().map(key).collect());
        // With a configuration of the user's, the key in there may be the one that counts.
        if let Some(key) = ssh.keys.values().flatten().find(|key| ssh.config.is_none() && !key.exists()) {
            let fix = "correct `ansible_ssh_private_key_file`; a relative path starts at the cluster file";
            return Err(Error::usage(format!("the key {} does not exist", key.display()), fix));
        }
        let password =
            target.sudo_password.clone().map(|setting| read_setting(definition, "sudo needs its password", setting));
        ssh.sudo_password = password.transpose()?.map(Into::into);
        Ok(Self { ssh, hosts: target.hosts.clone() })
    }

    pub fn head(&self) -> &Host {
        &self.hosts[0]
    }

    pub fn for_reading(&self) -> Self {
        Self { ssh: self.ssh.in_role(Role::Reader), hosts: self.hosts.clone() }
    }

    /// A roster has the logins of whoever ran `up`. These are the file's, and for the rest that of its head.
    pub fn with_own_logins(&self, mut members: Vec<Member>) -> Vec<Member> {
        let listed: BTreeMap<_, _> = self.hosts.iter().map(|host| (host.place(), host)).collect();
        let is_another = members.first().is_some_and(|head| head.host.user != self.head().user);
        for member in &mut members {
            if let Some(own) = listed.get(&member.host.place()).copied().or(is_another.then(|| self.head())) {
                member.host.user.clone_from(&own.user);
            }
        }
        members
    }
}
