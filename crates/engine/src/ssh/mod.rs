//! Reaches machines with the system's `ssh`, so that the user's configuration, agent and bastions all apply.

mod kept;
pub mod refusal;
mod shell;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::machines::stacks::ray;
use inspan_core::{Host, Problem, Script, StackName};
use secrecy::SecretString;
use tokio::process::Command;
use tokio::sync::Semaphore;

pub use self::kept::{socket_folder, without_sharing_notes};
pub use self::shell::{Call, Progress, Shell};

const HANDSHAKES: usize = 64;
/// sshd starts to drop connections when ten have not yet logged in.
const HANDSHAKES_BEHIND_BASTION: usize = 8;
/// sshd hangs up after six attempts, and the agent has keys too.
const KEYS_OFFERED: usize = 3;
pub const UNATTENDED: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "RequestTTY=no",
];

/// Whom commands act as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Login,
    /// What would need root runs as the login, if that has no sudo.
    Reader,
    /// What would run as the login runs as the user of the cluster's Ray, whose jobs must reach their records.
    RayUser,
}

impl Role {
    pub fn for_jobs(stack: StackName) -> Self {
        if stack == StackName::Ray { Self::RayUser } else { Self::Login }
    }
}

#[derive(Debug, Clone)]
pub struct Ssh {
    pub config: Option<PathBuf>,
    pub sudo_password: Option<SecretString>,
    /// The private key of each listed host, by [`Host::place`], where its inventory names one.
    pub keys: Arc<BTreeMap<(String, u16), Option<PathBuf>>>,
    role: Role,
    accept_new_host_keys: bool,
    handshakes: Arc<Semaphore>,
    /// How the paths of shared connections begin.
    kept: Option<PathBuf>,
}

impl Ssh {
    pub async fn to(hosts: &[Host], config: Option<PathBuf>, accept_new_host_keys: bool) -> Self {
        let ssh = Self {
            config,
            sudo_password: None,
            keys: Arc::default(),
            role: Role::Login,
            accept_new_host_keys,
            handshakes: Arc::new(Semaphore::new(HANDSHAKES)),
            kept: None,
        };
        if let Some(last) = hosts.last().filter(|_| hosts.len() > HANDSHAKES_BEHIND_BASTION)
            && ssh.settings(last).await.is_ok_and(|settings| settings.contains("\nproxy"))
        {
            ssh.handshakes.forget_permits(HANDSHAKES - HANDSHAKES_BEHIND_BASTION);
        }
        ssh
    }

    pub fn in_role(&self, role: Role) -> Self {
        Self { role, ..self.clone() }
    }

    /// `ssh` with everything up to and including the host.
    pub fn command(&self, host: &Host, options: &[&str]) -> Command {
        self.flagged(&[], host, options)
    }

    /// As [`Self::command`], with flags that have no `-o` form.
    pub fn flagged(&self, flags: &[&str], host: &Host, options: &[&str]) -> Command {
        let mut command = Command::new("ssh");
        command.args(flags);
        command.args(self.config.iter().flat_map(|path| ["-F".as_ref(), path.as_os_str()]));
        let accept = self.accept_new_host_keys.then_some("StrictHostKeyChecking=accept-new");
        command.args(options.iter().copied().chain(accept).flat_map(|option| ["-o", option]));
        command.args(self.keeping_options(host).iter().flat_map(|option| ["-o", option]));
        command.args(self.key_options(host).iter().flat_map(|option| ["-o", option]));
        command.args(host.user.iter().flat_map(|user| ["-l", user]));
        command.args(host.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        command.args(["--", &host.name]).kill_on_drop(true);
        command
    }

    /// A host that has left the inventory must still be cleaned, so it is offered the keys of the others.
    fn key_options(&self, host: &Host) -> Vec<String> {
        let keys: BTreeSet<&PathBuf> = match self.keys.get(&host.place()) {
            Some(own) => own.iter().collect(),
            None => self.keys.values().flatten().collect(),
        };
        let escaped =
            |key: &PathBuf| key.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
        keys.into_iter().take(KEYS_OFFERED).map(|key| format!("IdentityFile=\"{}\"", escaped(key))).collect()
    }

    /// Runs a line of POSIX shell as the login user.
    pub fn line(&self, host: &Host, options: &[&str], line: &str) -> Command {
        if self.role != Role::RayUser {
            return self.own_line(host, options, line);
        }
        let script = Script::new(include_str!("as-ray-user.sh")).args([ray::TOKEN_PATH, refusal::NO_RAY, line]);
        self.own_line(host, options, &format!("exec {}", script.command_line()))
    }

    fn own_line(&self, host: &Host, options: &[&str], line: &str) -> Command {
        let mut command = self.command(host, &[options, &["RemoteCommand=none"]].concat());
        // Encoded, because the login shell reads it first, and may be fish or csh.
        command.arg(format!("exec sh -c 'eval \"$(echo {} | base64 -d)\"'", BASE64_STANDARD.encode(line)));
        command
    }

    /// As [`Self::line`], with nobody there to answer a prompt.
    pub fn unattended(&self, host: &Host, line: &str) -> Command {
        self.line(host, &UNATTENDED, line)
    }

    /// What `ssh -G` says applies to a host.
    pub async fn settings(&self, host: &Host) -> Result<String, Problem> {
        inspan_process::output(&mut self.flagged(&["-G"], host, &[]), "correct the SSH configuration").await
    }

    /// Adds to a refusal where `ssh` went and as whom, when its configuration decided that.
    async fn locate(&self, host: &Host, problem: Problem) -> Problem {
        let settings = self.settings(host).await.unwrap_or_default();
        let value = |key: &str| settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        match (value("user"), value("hostname"), value("port")) {
            (Some(user), Some(name), Some(port)) if host.user.is_none() || name != host.name => {
                Problem { cause: format!("{}; ssh went to {name}, port {port}, as {user}", problem.cause), ..problem }
            }
            _ => problem,
        }
    }

    /// Does work that logs in. It gives up its turn after a moment, so that commands that wait for each other can.
    pub async fn paced<T>(&self, work: impl Future<Output = T>) -> T {
        let turn = self.handshake().await;
        let mut output = std::pin::pin!(work);
        if let Ok(output) = tokio::time::timeout(std::time::Duration::from_secs(2), &mut output).await {
            return output;
        }
        drop(turn);
        output.await
    }

    /// Waits for a turn to log in.
    pub async fn handshake(&self) -> impl Send + use<'_> {
        self.handshakes.acquire().await
    }
}
