//! Runs programs, and traces each with its duration.
//!
//! Invariant: a trace has no secret. Secrets travel as input or variables, and neither is traced.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Output, Stdio};
use std::time::Instant;

use inspan_core::{Code, Problem, tail};
use tokio::io::AsyncRead;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

pub struct Process {
    pub child: Child,
    trace: Trace,
}

/// Logs when it is dropped, so that a program that is abandoned is traced too.
struct Trace {
    program: String,
    line: String,
    start: Instant,
    ending: String,
}

/// With the input and output that `command` has set.
pub fn spawn(command: &mut Command) -> Result<Process, Problem> {
    let (program, line) = describe(command);
    tracing::debug!("starting {line}");
    let child = command.spawn().map_err(|error| cannot_start(&program, &error))?;
    Ok(Process { child, trace: Trace { program, line, start: Instant::now(), ending: "closed".into() } })
}

/// For talking to a program. Its standard error is piped too, and stays with the process.
pub fn pipe(command: &mut Command) -> Result<(Process, ChildStdin, ChildStdout), Problem> {
    let mut process = spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (input, output) = process.child.stdin.take().zip(process.child.stdout.take()).expect("both were piped");
    Ok((process, input, output))
}

/// Feeds a program and collects its output, whatever its exit status.
pub async fn run(command: &mut Command, mut input: impl AsyncRead + Unpin) -> Result<Output, Problem> {
    let (mut process, mut stdin, stdout) = pipe(command.kill_on_drop(true))?;
    process.child.stdout = Some(stdout);
    // A program that stops reading says why.
    tokio::join!(async move { tokio::io::copy(&mut input, &mut stdin).await }, process.wait()).1
}

/// What a program printed, if it succeeded. `fix` is the advice for when it did not.
pub async fn output(command: &mut Command, fix: &str) -> Result<String, Problem> {
    let output = run(command, tokio::io::empty()).await?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = tail(&String::from_utf8_lossy(&output.stderr), 8);
    Err(Problem::new(Code::CommandFailed, format!("{} failed: {said}", describe(command).0), fix))
}

/// Makes this process the command, so that signals, the terminal and the exit status are all its own.
pub fn exec(command: Command) -> Problem {
    let (program, line) = describe(&command);
    tracing::info!("becoming {line}");
    cannot_start(&program, &command.into_std().exec())
}

impl Process {
    /// Closes its input, and collects what is still piped.
    pub async fn wait(self) -> Result<Output, Problem> {
        let Self { child, mut trace } = self;
        let output = child.wait_with_output().await.map_err(|error| cannot_start(&trace.program, &error))?;
        trace.ending = output.status.to_string();
        Ok(output)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        tracing::info!("{} ({:.2} s, {})", self.line, self.start.elapsed().as_secs_f64(), self.ending);
    }
}

/// The program, and its command line without scripts, which may quote a user's command, or the credentials of URLs.
fn describe(command: &Command) -> (String, String) {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let words =
        command.as_std().get_args().map(|word| word.to_string_lossy()).map(|word| match word.split_once("://") {
            _ if word.contains(char::is_whitespace) => format!(" <{} bytes>", word.len()),
            Some((scheme, rest)) => {
                let place = rest.rsplit('@').next().and_then(|place| place.split('?').next());
                format!(" {scheme}://{}", place.unwrap_or_default())
            }
            None => format!(" {word}"),
        });
    (program.clone(), program + &words.collect::<String>())
}

fn cannot_start(program: &str, error: &io::Error) -> Problem {
    let package = if program.starts_with("ssh") { "the OpenSSH client" } else { program };
    if error.kind() == ErrorKind::NotFound {
        let fix = format!("install {package}");
        return Problem::new(Code::MissingProgram, format!("{program} is not installed on this machine"), fix);
    }
    let fix = "check this machine's limits with `ulimit -a`";
    Problem::new(Code::LocalFailure, format!("{program} could not start: {error}"), fix)
}
