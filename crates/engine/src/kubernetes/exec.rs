//! Commands and connections in one pod: what `ssh` is for a machine.

use inspan_core::objects::{name, text};
use inspan_core::{Code, Problem};
use kube::api::{AttachParams, AttachedProcess};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;

use super::api::Api;
use super::{Source, terminal};
use crate::{Error, Result};

/// The hidden command with which this program stands in for `kubectl exec`.
const RELAY: &str = "pod-exec";
/// How many commands run at once. Each is a connection to the API server, which others use too.
pub(super) const AT_ONCE: usize = 32;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct PodExec {
    api: Api,
    address: Address,
}

#[derive(Clone, Serialize, Deserialize)]
struct Address {
    source: Source,
    namespace: String,
    pod: String,
    container: String,
}

pub struct Ended {
    pub code: u8,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a line of shell in the pod that [`PodExec::command`] named, on this process's own input and output.
pub async fn relay(address: &str, line: &str) -> Result<u8> {
    let refusal = |_| Error::usage(format!("`{RELAY}` is only for inspan's own use"), "use `inspan ssh`");
    let address: Address = serde_json::from_str(address).map_err(refusal)?;
    let exec = PodExec { api: Api::connect(&address.source).await?, address };
    Ok(exec.attach(&["sh", "-c", line], false).await?)
}

impl PodExec {
    pub(crate) fn to(api: &Api, pod: &Value, container: &str) -> Self {
        let (source, namespace) = (api.source.clone(), text(&pod["metadata"]["namespace"]).to_owned());
        let address = Address { source, namespace, pod: name(pod).into(), container: container.into() };
        Self { api: api.clone(), address }
    }

    pub fn place(&self) -> String {
        format!("the pod {}", self.address.pod)
    }

    async fn start(&self, words: &[&str], tty: bool) -> Result<AttachedProcess, Problem> {
        let streams = AttachParams::default().container(&self.address.container).stdin(true).stderr(!tty).tty(tty);
        let streams = streams.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let (pods, words) = (self.api.pods(&self.address.namespace), words.iter().copied());
        self.call(pods.exec(&self.address.pod, words, &streams)).await
    }

    async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Problem> {
        self.api.call(request).await.map_err(|error| Problem::from(error).on(self.place()))
    }

    pub(super) async fn exit_code(&self, process: &mut AttachedProcess) -> Result<u8, Problem> {
        let status = match process.take_status() {
            Some(status) => json!(status.await),
            None => Value::Null,
        };
        let code = &status["details"]["causes"][0];
        let problem = match (text(&status["status"]), text(&code["message"]).parse::<u8>()) {
            ("Success", _) => return Ok(0),
            (_, Ok(number)) if code["reason"] == "ExitCode" => return Ok(number),
            ("", _) => Problem::new(Code::Unreachable, "the connection was lost", "run the command again; jobs go on"),
            _ => Problem::new(Code::NotReady, text(&status["message"]), "see `inspan status`; its image needs bash"),
        };
        Err(problem.on(self.place()))
    }

    pub async fn output(&self, words: &[&str], mut input: impl AsyncRead + Unpin) -> Result<Ended, Problem> {
        let mut process = self.start(words, false).await?;
        let (stdin, stdout, stderr) = (process.stdin(), process.stdout(), process.stderr());
        let send = async {
            if let Some(mut stdin) = stdin {
                // A command that stops reading says why.
                let _ = tokio::io::copy(&mut input, &mut stdin).await;
                let _ = stdin.shutdown().await;
            }
            std::future::pending().await
        };
        let receive = async { tokio::join!(read_all(stdout), read_all(stderr), self.exit_code(&mut process)) };
        let (stdout, stderr, code) = tokio::select! { never = send => never, ended = receive => ended };
        Ok(Ended { code: code?, stdout, stderr })
    }

    /// On this process's own input and output.
    pub async fn attach(&self, words: &[&str], tty: bool) -> Result<u8, Problem> {
        let mut process = self.start(words, tty).await?;
        terminal::join(&mut process, tty).await;
        self.exit_code(&mut process).await
    }

    /// For what works with a process, as it would with `ssh`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap_or_else(|_| "inspan".into()));
        command.args([RELAY, &json!(self.address).to_string(), "--", line]).kill_on_drop(true);
        command
    }

    /// Joins `client` to a port of the pod.
    pub async fn forward(&self, port: u16, mut client: TcpStream) -> Result<(), Problem> {
        let mut forwarder =
            self.call(self.api.pods(&self.address.namespace).portforward(&self.address.pod, &[port])).await?;
        if let Some(mut server) = forwarder.take_stream(port) {
            // Either side may hang up at any time.
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        }
        forwarder.abort();
        Ok(())
    }
}

async fn read_all(stream: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        // The status tells of a lost connection.
        let _ = stream.read_to_end(&mut bytes).await;
    }
    bytes
}
