//! One long-lived root shell on a host, which runs batches of steps. `shell.sh` is its other half.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use inspan_core::{Host, Problem, Script, quote, tail};
use inspan_process::{Backoff, Process, retry};
use secrecy::ExposeSecret;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Role, Ssh, UNATTENDED, refusal};
use crate::local;

const LOGIN_LIMIT: Duration = Duration::from_secs(90);
/// Every step that can take longer sends notes.
const SILENCE_LIMIT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_COMPLAINT_BYTES: usize = 64 << 10;
const ATTEMPTS: u32 = 3;

pub struct Shell {
    _process: Process,
    host: String,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    complaints: Complaints,
    marker: String,
    /// Once set, the two ends are out of step for good.
    lost: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Step(&'a str),
    /// Keeps other operators out for as long as this shell lives. It fails with the name of the one who has the lock.
    Lock(&'a str),
    Unlock,
}

pub enum Progress {
    Note(String),
    /// A step's standard output and error together, or the end of them if it failed.
    Ended(Result<String, String>),
}

impl Ssh {
    /// A command that runs `words` as root.
    pub fn as_root(&self, host: &Host, words: &[&str]) -> Command {
        let mode = match (&self.sudo_password, self.role) {
            (Some(_), _) => "password",
            (None, Role::Reader) => "optional",
            (None, _) => "",
        };
        let line = Script::new(include_str!("as-root.sh")).arg(mode).args(words).command_line();
        let ssh = self.own_line(host, &UNATTENDED, &line);
        let Some(password) = &self.sudo_password else { return ssh };
        let mut command = Command::new("bash");
        command.args(["-c", include_str!("password-first.sh"), "ssh"]).args(ssh.as_std().get_args());
        command.env("INSPAN_SUDO_PASSWORD", password.expose_secret()).kill_on_drop(true);
        command
    }

    /// `library` defines the functions that steps may call.
    pub async fn shell(&self, host: &Host, library: &str) -> Result<Shell, Problem> {
        let _turn = self.handshake().await;
        let greeting = &format!("{}\n{library}\nfinish 0\n", include_str!("shell.sh"));
        // The error says whether to try again.
        let log_in = || async {
            let mut shell = Shell::spawn(self, host).map_err(|problem| (problem, false))?;
            let said = match timeout(LOGIN_LIMIT, shell.exchange(greeting, &[1], |_| ())).await {
                Ok(Ok(())) => return Ok(shell),
                Ok(Err(_)) => shell.complaints.text(),
                Err(_) => "the login did not end within 90 seconds".to_owned(),
            };
            Err((self.locate(host, refusal::explain(&said)).await, refusal::is_transient(&said)))
        };
        let again = |(_, is_transient): &(Problem, bool), attempts| *is_transient && attempts < ATTEMPTS;
        retry(Backoff::millis(500, 1000), log_in, again).await.map_err(|(problem, _)| problem)
    }
}

impl Shell {
    fn spawn(ssh: &Ssh, host: &Host) -> Result<Self, Problem> {
        let marker = local::random_hex(12)?;
        let (mut process, input, output) = inspan_process::pipe(&mut ssh.as_root(host, &["sh", "-s", &marker]))?;
        let complaints = Complaints::collect(process.child.stderr.take().expect("it was piped"));
        let (host, output) = (host.to_string(), BufReader::new(output));
        Ok(Self { _process: process, host, input, output, complaints, marker, lost: None })
    }

    /// Runs steps in order until one fails. The error is why the connection was lost.
    pub async fn batch(
        &mut self,
        steps: impl ExactSizeIterator<Item = String>,
        observer: impl FnMut(Progress),
    ) -> Result<(), String> {
        let (count, mut request) = (steps.len(), String::from("begin\n"));
        steps.for_each(|step| request.extend(["step ", &quote(&step), "\n"]));
        self.exchange(&request, &[count], observer).await
    }

    /// The output of one step, or the end of its log if it failed.
    pub async fn run(&mut self, step: &str) -> Result<String, String> {
        self.run_noting(step, |_| ()).await
    }

    pub async fn run_noting(&mut self, step: &str, noted: impl FnMut(String)) -> Result<String, String> {
        let [answer] = self.pipeline([Some(Call::Step(step))], noted).await;
        answer
    }

    /// Sends calls in one round trip. Each runs whatever became of the one before, and `None` succeeds with no output.
    pub async fn pipeline<const N: usize>(
        &mut self,
        calls: [Option<Call<'_>>; N],
        mut noted: impl FnMut(String),
    ) -> [Result<String, String>; N] {
        let requests: Vec<String> = calls.iter().flatten().map(|call| call.spelled()).collect();
        let mut answers = Vec::new();
        let observer = |progress| match progress {
            Progress::Note(text) => noted(text),
            Progress::Ended(answer) => answers.push(answer),
        };
        let lost = self.exchange(&requests.concat(), &vec![1; requests.len()], observer).await.err();
        let mut answers = answers.into_iter();
        calls.map(|call| match call {
            Some(_) => answers.next().unwrap_or_else(|| Err(lost.clone().unwrap_or_default())),
            None => Ok(String::new()),
        })
    }

    /// `sizes` has the number of steps in each batch of the request.
    async fn exchange(&mut self, request: &str, sizes: &[usize], mut tell: impl FnMut(Progress)) -> Result<(), String> {
        if let Some(why) = &self.lost {
            return Err(why.clone());
        }
        // Both at once: a long request and a long answer would otherwise wait for each other.
        let write = async {
            // If the far end is gone, reading finds out why.
            let _ = self.input.write_all(request.as_bytes()).await;
            Ok(())
        };
        let read = async {
            for steps in sizes {
                read(&mut self.output, &self.marker, *steps, &mut tell).await?;
            }
            Ok::<(), &str>(())
        };
        let (start, exchanged) = (Instant::now(), tokio::try_join!(write, read));
        tracing::debug!("{}: {} ({:.2} s)", self.host, functions(request), start.elapsed().as_secs_f64());
        let Err(what) = exchanged else { return Ok(()) };
        self.complaints.settle().await;
        let why = format!("{what}\n{}", tail(&self.complaints.text(), 2)).trim_end().to_owned();
        Err(self.lost.insert(why).clone())
    }
}

impl Call<'_> {
    fn spelled(self) -> String {
        match self {
            Self::Step(step) => format!("begin\nstep {}\n", quote(step)),
            Self::Lock(arguments) => format!("lock {arguments}\n"),
            Self::Unlock => "unlock\n".to_owned(),
        }
    }
}

/// The shell functions that a request calls, without their arguments, which may be secret.
fn functions(request: &str) -> String {
    let steps = request.lines().filter_map(|line| line.strip_prefix("step "));
    let names = steps
        .filter_map(|step| step.split(|c: char| !c.is_ascii_lowercase() && c != '_').find(|name| !name.is_empty()));
    names.collect::<Vec<_>>().join(", ")
}

async fn read(
    output: &mut BufReader<ChildStdout>,
    marker: &str,
    mut steps: usize,
    mut observer: impl FnMut(Progress),
) -> Result<(), &'static str> {
    let mut text = String::new();
    while steps > 0 {
        let mut line = Vec::new();
        let mut limited = (&mut *output).take(MAX_OUTPUT_BYTES as u64);
        match timeout(SILENCE_LIMIT, limited.read_until(b'\n', &mut line)).await {
            Err(_) => return Err("the node said nothing for ten minutes"),
            Ok(Ok(0) | Err(_)) => return Err("the connection was lost"),
            Ok(Ok(_)) if text.len() > MAX_OUTPUT_BYTES => return Err("the node printed more than 32 MiB"),
            Ok(Ok(_)) => {}
        }
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix(marker).and_then(|rest| rest.trim().split_once(' ')) {
            Some(("end", "0")) => {
                steps -= 1;
                observer(Progress::Ended(Ok(std::mem::take(&mut text))));
            }
            Some(("end", status)) => {
                let log = if text.trim().is_empty() { format!("it ended with status {status}") } else { text };
                observer(Progress::Ended(Err(tail(&log, 15))));
                break;
            }
            Some((_, note)) => observer(Progress::Note(tail(note, 1))),
            None => text.push_str(&line),
        }
    }
    Ok(())
}

/// The standard error of `ssh`.
struct Complaints {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Complaints {
    fn collect(mut errors: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = tokio::spawn(async move {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = errors.read(&mut buffer).await {
                let Ok(mut bytes) = shared.lock() else { return };
                bytes.extend(&buffer[..count]);
                let excess = bytes.len().saturating_sub(MAX_COMPLAINT_BYTES);
                bytes.drain(..excess);
            }
        });
        Self { bytes, reader }
    }

    /// Waits only briefly for the end: a persistent master connection keeps the pipe open for ever.
    async fn settle(&mut self) {
        let _ = timeout(Duration::from_secs(1), &mut self.reader).await;
    }

    fn text(&self) -> String {
        self.bytes.lock().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
    }
}
