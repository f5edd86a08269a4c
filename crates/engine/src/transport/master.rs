//! One SSH connection that many commands share, so that a login that wants a one-time code asks once.

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use inspan_core::{Code, Host, Problem, digest};
use tokio::net::UnixStream;

use crate::error::at;
use crate::local;
use crate::ssh::{Ssh, UNATTENDED, refusal, socket_folder};

#[derive(Clone)]
pub struct Master {
    pub ssh: Ssh,
    pub host: Host,
    socket: PathBuf,
    linger: &'static str,
    /// The user's own configuration shares connections too.
    may_have_own: bool,
}

impl Master {
    pub async fn new(ssh: Ssh, host: Host, linger: &'static str) -> Result<Self, Problem> {
        // By all the settings, so that a changed configuration is never served by the old connection.
        let settings = ssh.settings(&host).await?;
        let socket = socket_folder()?.join(&digest::of(&settings)[..24]);
        Ok(Self { ssh, host, socket, linger, may_have_own: settings.contains("\ncontrolpath ") })
    }

    /// The options with which `ssh` uses the connection, which is opened if it is not.
    pub async fn connect(&self) -> Result<Vec<String>, Problem> {
        let path = format!("ControlPath={}", self.socket.display());
        let ours = vec![path.clone(), "ControlMaster=no".to_owned()];
        if UnixStream::connect(&self.socket).await.is_ok() {
            return Ok(ours);
        }
        let mut check = self.ssh.flagged(&["-O", "check"], &self.host, &[]);
        if self.may_have_own && inspan_process::output(&mut check, "").await.is_ok() {
            return Ok(Vec::new());
        }
        let _only_one = local::lock(&self.socket.with_extension("lock"), Duration::MAX).await?;
        if UnixStream::connect(&self.socket).await.is_err() {
            self.log_in(&path).await.map_err(|problem| problem.on(&self.host))?;
        }
        Ok(ours)
    }

    async fn log_in(&self, path: &str) -> Result<(), Problem> {
        let _left_by_a_crash = std::fs::remove_file(&self.socket);
        let can_ask = std::io::stderr().is_terminal() || std::env::var_os("SSH_ASKPASS").is_some();
        let (batch, persist) = (if can_ask { "BatchMode=no" } else { "BatchMode=yes" }, self.linger);
        let persist = format!("ControlPersist={persist}");
        // Of two values for one option, ssh takes the first.
        let options = [&[path, "ControlMaster=yes", &persist, batch], &UNATTENDED[..]].concat();
        // A file, since the connection would keep a pipe open for as long as it lasts.
        let log = self.socket.with_extension("log");
        let complaints = File::create(&log).map_err(at(&log))?;
        let mut command = self.ssh.flagged(&["-f", "-N"], &self.host, &options);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(complaints);
        if inspan_process::spawn(&mut command)?.wait().await?.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&std::fs::read(&log).map_err(at(&log))?).into_owned();
        let problem = refusal::explain(&said);
        let fix = "run this once on a terminal, where the login can ask for its code; the connection then stays open";
        Err(if !can_ask && said.contains("keyboard-interactive") {
            Problem::new(Code::Denied, problem.cause, fix)
        } else {
            problem
        })
    }
}
