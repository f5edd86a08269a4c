//! The scripts that find a hang: the judge on rows that the tests make, and the sampler on real processes.

#![allow(clippy::unwrap_used)]

mod judge;
mod sampler;

use std::io::Write;
use std::process::{Command, Stdio};

use inspan_core::jobs::hang::{JUDGE, Snapshot};

fn perl(words: &[&str], input: &str) -> String {
    let mut command = Command::new("perl");
    let mut child =
        command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn judged(rows: &str, quiet: i64) -> Snapshot {
    Snapshot::parse(&perl(&["-e", JUDGE], rows)).quiet_for(Some(quiet))
}
