//! A port on the head's loopback that leads to a private socket of this machine, over the SSH connection that is open.

use std::path::PathBuf;

use inspan_core::{Code, Problem};
use tokio::net::UnixListener;
use tokio::process::Command;

use crate::error::at;
use crate::local;
use crate::ssh::socket_folder;
use crate::transport::{Opened, Transport};

/// If this process is killed the port stays for a while, and leads nowhere. A local port could go to another program.
pub struct Forward {
    pub port: u16,
    pub listener: UnixListener,
    socket: tempfile::TempPath,
    control: PathBuf,
}

impl Forward {
    /// `None` where there is no SSH.
    pub async fn open(transport: &Transport) -> Result<Option<Self>, Problem> {
        let Opened::Ssh(master, options) = transport.open().await? else { return Ok(None) };
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        let settings = inspan_process::output(&mut master.ssh.flagged(&["-G"], &master.host, &options), "").await?;
        let control = settings.lines().find_map(|line| line.strip_prefix("controlpath ")).unwrap_or_default().into();
        let path = socket_folder()?.join(format!("relay-{}", local::random_hex(8)?));
        let listener = UnixListener::bind(&path).map_err(at(&path))?;
        let socket = tempfile::TempPath::try_from_path(&path).map_err(at(&path))?;
        let forward = Self { port: 0, listener, socket, control };
        let port = forward.order("forward").await?.trim().parse();
        let port = port.map_err(|_| Problem::new(Code::CommandFailed, "ssh named no port", ""))?;
        Ok(Some(Self { port, ..forward }))
    }

    pub async fn close(self) {
        // It has gone anyway if the connection has.
        let _ = self.order("cancel").await;
    }

    /// With no configuration, whose own forwardings would be ordered too.
    async fn order(&self, verb: &str) -> Result<String, Problem> {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null", "-O", verb, "-S"]).arg(&self.control);
        command.args(["-R", &format!("127.0.0.1:0:{}", self.socket.display()), "head"]);
        inspan_process::output(&mut command, "").await
    }
}
