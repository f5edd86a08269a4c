//! The one machine through which a cluster takes jobs, as the user: a head, a login host, a pod, or this machine.

mod master;

use std::path::Path;
use std::process::Stdio;

use async_trait::async_trait;
use inspan_core::{Code, Host, Problem, join, tail};
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::TcpStream;
use tokio::process::Command;

use self::master::Master;
use crate::kubernetes::exec::PodExec;
use crate::{Error, Result, Ssh, local};

#[derive(Clone)]
pub enum Transport {
    Here,
    Ssh(Box<Master>),
    Pod(Box<PodExec>),
}

/// Finds the way to a head, which may differ each time.
#[async_trait(?Send)]
pub trait Reach {
    async fn transport(&self) -> Result<Transport, Problem>;
}

#[async_trait(?Send)]
impl Reach for Transport {
    async fn transport(&self) -> Result<Transport, Problem> {
        Ok(self.clone())
    }
}

/// A script's standard input: some bytes, which may be secret, and then a file.
#[derive(Clone, Copy, Default)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub file: Option<&'a Path>,
}

pub enum Failure {
    /// The script may or may not have run.
    Lost(Problem),
    /// The script ran and failed, with this complaint.
    Refused(String),
}

/// Makes commands on a connection that is known to be open.
pub enum Opened<'a> {
    Here,
    Ssh(&'a Master, Vec<String>),
    Pod(&'a PodExec),
}

impl Transport {
    /// The connection outlives this process by `linger`, so that the next command need not log in again.
    pub async fn to(ssh: Ssh, host: Host, linger: &'static str) -> Result<Self, Problem> {
        Ok(Self::Ssh(Master::new(ssh, host, linger).await?.into()))
    }

    pub fn login(&self) -> Option<(&Ssh, &Host)> {
        if let Self::Ssh(master) = self { Some((&master.ssh, &master.host)) } else { None }
    }

    pub fn place(&self) -> String {
        match self {
            Self::Here => "this machine".to_owned(),
            Self::Ssh(master) => master.host.to_string(),
            Self::Pod(link) => link.place(),
        }
    }

    pub async fn open(&self) -> Result<Opened<'_>, Problem> {
        Ok(match self {
            Self::Here => Opened::Here,
            Self::Ssh(master) => Opened::Ssh(master, master.connect().await?),
            Self::Pod(link) => Opened::Pod(link),
        })
    }

    /// What a bash script printed. On another machine it runs with the login's environment, where Slurm may be.
    pub async fn run(&self, script: &str, args: &[&str], input: Input<'_>) -> Result<String, Failure> {
        let file: Box<dyn AsyncRead + Unpin> = match input.file {
            Some(path) => Box::new(File::open(path).await.map_err(|error| Failure::Refused(error.to_string()))?),
            None => Box::new(tokio::io::empty()),
        };
        let input = input.bytes.chain(file);
        if let Self::Pod(link) = self {
            return run_in_pod(link, script, args, input).await;
        }
        // A login may print a greeting first.
        let marker = local::random_hex(12).map_err(Failure::Lost)?;
        let script = format!("printf '\\n%s\\n' {marker}\n{script}");
        let opened = self.open().await.map_err(Failure::Lost)?;
        let mut command = opened.as_user(&[&["bash", "-c", &script, "inspan"], args].concat(), false);
        let output = inspan_process::run(&mut command, input).await.map_err(Failure::Lost)?;
        let said = tail(&String::from_utf8_lossy(&output.stderr), 6);
        let text = String::from_utf8_lossy(&output.stdout);
        match (output.status.code(), text.split_once(&format!("\n{marker}\n"))) {
            (Some(0), Some((_, text))) => Ok(text.to_owned()),
            (Some(1..255), _) => Err(Failure::Refused(said)),
            _ => Err(Failure::Lost(self.lost(&said))),
        }
    }

    /// As [`Self::run`], with no input. `doing` completes "could not ...".
    pub async fn ask(&self, doing: &str, script: &str, args: &[&str]) -> Result<String> {
        self.run(script, args, Input::default()).await.map_err(|failure| failure.explain(doing))
    }

    /// A bash script as the scheduler's administrator, which in a pod the user is already.
    pub fn as_root(&self, script: &str, args: &[&str]) -> Command {
        let words = [&["bash", "-c", script, "inspan"], args].concat();
        match self {
            Self::Here => Opened::Here.command(&join(words), false),
            Self::Ssh(master) => master.ssh.as_root(&master.host, &words),
            Self::Pod(link) => link.command(&join(words)),
        }
    }

    pub async fn run_as_root(&self, script: &str, args: &[&str]) -> Result<String, Problem> {
        let ran = inspan_process::output(&mut self.as_root(script, args), "see `inspan status`").await;
        ran.map_err(|problem| match crate::ssh::refusal::explain(&problem.cause) {
            refusal if crate::ssh::refusal::lacks_sudo(&refusal) => refusal.on(self.place()),
            _ => problem,
        })
    }

    /// Joins `client` to `HOST:PORT` as the far end reaches it.
    pub async fn forward(&self, address: &str, mut client: TcpStream) -> Result<(), Problem> {
        let failed = |why: String| {
            Problem::new(Code::Unreachable, format!("{address} cannot be reached from {}: {why}", self.place()), "")
        };
        if let Self::Pod(link) = self {
            let port = address.rsplit(':').next().and_then(|port| port.parse().ok());
            return link.forward(port.ok_or_else(|| failed("it has no port".to_owned()))?, client).await;
        }
        let Opened::Ssh(master, options) = self.open().await? else {
            let mut server = TcpStream::connect(address).await.map_err(|error| failed(error.to_string()))?;
            // Either side may hang up at any time.
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
            return Ok(());
        };
        let options: Vec<&str> = options.iter().map(String::as_str).chain(["BatchMode=yes"]).collect();
        let socket = client.into_std().and_then(|socket| socket.set_nonblocking(false).map(|()| socket));
        let ends = socket.and_then(|socket| Ok([socket.try_clone()?, socket].map(std::os::fd::OwnedFd::from)));
        let [from_client, to_client] = ends.map_err(|error| failed(error.to_string()))?;
        let mut command = master.ssh.flagged(&["-W", address], &master.host, &options);
        let process = inspan_process::spawn(command.stdin(from_client).stdout(to_client).stderr(Stdio::piped()))?;
        drop(command);
        match process.wait().await? {
            output if output.status.success() => Ok(()),
            output => Err(failed(tail(&String::from_utf8_lossy(&output.stderr), 1))),
        }
    }

    fn lost(&self, said: &str) -> Problem {
        let cause =
            format!("the connection to {} was lost{}{said}", self.place(), if said.is_empty() { "" } else { ": " });
        Problem::new(Code::Unreachable, cause, "run the command again; jobs go on without it")
    }
}

/// The script goes ahead of the input: arguments are part of the request's address, which proxies keep short.
async fn run_in_pod(
    link: &PodExec,
    script: &str,
    args: &[&str],
    input: impl AsyncRead + Unpin,
) -> Result<String, Failure> {
    let words = [&["bash", "-c", "IFS= read -r -d '' script && eval \"$script\"", "inspan"], args].concat();
    let ended = link.output(&words, script.as_bytes().chain(&b"\0"[..]).chain(input)).await.map_err(Failure::Lost)?;
    match ended.code {
        0 => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
        // Killed, as with its pod.
        128.. => Err(Failure::Lost(
            Problem::new(Code::Unreachable, "the command was killed", "run it again").on(link.place()),
        )),
        _ => Err(Failure::Refused(tail(&String::from_utf8_lossy(&ended.stderr), 6))),
    }
}

impl Opened<'_> {
    /// Runs `words` with the user's own environment.
    pub fn as_user(&self, words: &[impl AsRef<str>], terminal: bool) -> Command {
        let login: &[&str] = if let Self::Ssh(..) = self { &["bash", "-lc", "exec \"$@\"", "inspan"] } else { &[] };
        let words = login.iter().copied().chain(words.iter().map(AsRef::as_ref));
        self.command(&format!("exec {}", join(words)), terminal)
    }

    /// Runs a line of POSIX shell.
    pub fn command(&self, line: &str, terminal: bool) -> Command {
        let (master, options) = match self {
            Self::Ssh(master, options) => (master, options),
            Self::Pod(link) => return link.command(line),
            Self::Here => {
                let mut command = Command::new("sh");
                command.args(["-c", line]).kill_on_drop(true);
                return command;
            }
        };
        let manner: &[&str] = if terminal { &["RequestTTY=yes", "LogLevel=ERROR"] } else { &crate::ssh::UNATTENDED };
        let options: Vec<&str> = options.iter().map(String::as_str).chain(manner.iter().copied()).collect();
        master.ssh.line(&master.host, &options, line)
    }
}

impl Failure {
    /// `doing` completes "could not ...".
    pub fn explain(self, doing: &str) -> Error {
        match self {
            Self::Lost(problem) => problem.into(),
            Self::Refused(said) => Error::new(
                Code::CommandFailed,
                format!("could not {doing}: {said}"),
                "fix that, then run the command again",
            ),
        }
    }
}
