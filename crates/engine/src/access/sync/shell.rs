//! What rsync runs in place of `ssh`. It starts `serve.sh` as `cp` would reach the cluster, and joins the two.
//!
//! Invariant: no path of the cluster goes through rsync's arguments, which each of its releases quotes differently.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;

use rustix::io::ioctl_fionbio;
use rustix::stdio::{stdin, stdout};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::access::copy::blocking;
use crate::error::at;
use crate::{Error, Result};

/// rsync splits its `--rsh` by rules of its own, so the program's path travels as a variable.
const START: &str = r#"--rsh=sh -c 'exec "$INSPAN_PROGRAM" rsync-shell -- "$@"' sh"#;
const ROUTE: &str = "INSPAN_ROUTE";

#[derive(Serialize, Deserialize)]
struct Route {
    program: String,
    arguments: Vec<String>,
    marker: String,
}

/// Has `rsync` reach its server by `command`, which prints a line of `marker` first.
pub(super) fn route(rsync: &mut Command, command: &Command, marker: String) -> Result<()> {
    let (command, text) = (command.as_std(), |word: &std::ffi::OsStr| word.to_string_lossy().into_owned());
    let route =
        Route { program: text(command.get_program()), arguments: command.get_args().map(text).collect(), marker };
    let program = std::env::current_exe().map_err(at("this program".as_ref()))?;
    rsync.arg(START).env("INSPAN_PROGRAM", program).env(ROUTE, serde_json::json!(route).to_string());
    Ok(())
}

/// `words` are a host, `rsync`, the server's options, `.` and a path.
pub async fn rsync_shell(words: &[String]) -> Result<u8> {
    let route = std::env::var(ROUTE).ok().and_then(|route| serde_json::from_str::<Route>(&route).ok());
    let (Some(route), [_, _, options @ .., _, _]) = (route, words) else {
        return Err(Error::usage("`rsync-shell` is only for inspan's own use", "use `sync`"));
    };
    // rsync gives sockets that do not wait, and openrsync does so even with `--blocking-io`.
    for end in [stdin(), stdout()] {
        ioctl_fionbio(end, false).map_err(|error| at("the connection to rsync".as_ref())(error.into()))?;
    }
    let mut command = Command::new(route.program);
    let mut server = inspan_process::spawn(command.args(route.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let (input, output) = server.child.stdin.take().zip(server.child.stdout.take()).expect("both were piped");
    let (input, output) = (blocking(input.into_owned_fd())?, blocking(output.into_owned_fd())?);
    let options = format!("{}\n", options.join(" "));
    // A thread of its own: the runtime would not end while one of its threads waits for rsync.
    std::thread::spawn(move || pass(options.as_bytes().chain(io::stdin()), input));
    let answers = tokio::task::spawn_blocking(move || {
        let mut output = BufReader::new(output);
        (&mut output).split(b'\n').map_while(Result::ok).any(|line| line == route.marker.as_bytes());
        pass(output, io::stdout())
    });
    // The two rsyncs say what went wrong.
    let _ = answers.await;
    Ok(server.wait().await?.status.code().map_or(255, |code| code as u8))
}

/// Holds nothing back, since each side waits for the other's answer.
fn pass(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..count]).and_then(|()| to.flush())?;
    }
    Ok(())
}
