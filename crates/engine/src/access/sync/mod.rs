//! Brings a folder or a file up to date with the real rsync on both sides.
//!
//! Invariant: every flag is one that macOS's rsync 2.6.9 and its openrsync have too.

mod shell;

use std::io::ErrorKind;
use std::path::Path;

use inspan_core::{Code, Script, join, quote, tail};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

pub use self::shell::rsync_shell;
use super::copy::{name_of, on_node};
use super::meter::Meter;
use super::transfer::{Far, Kind, Transfer, Way};
use crate::error::at;
use crate::{Error, Result, local};

/// Not `--perms`, which would give the destination, such as a home or `/shared`, the mode of the source.
const FLAGS: [&str; 6] = [
    "--times",
    "--omit-dir-times",
    "--executability",
    "--partial-dir=.inspan-partial",
    "--progress",
    "--out-format=@%l %n",
];
/// rsync's status when a file went away meanwhile, as a running job's checkpoints do.
const VANISHED: i32 = 24;

pub(super) async fn run(
    transfer: &Transfer<'_>,
    far: &Far<'_>,
    remote: &str,
    excluded: &[String],
    meter: &Meter,
) -> Result<()> {
    let is_up = transfer.way == Way::Up;
    let found = far.look(remote).await?;
    let here =
        Side { path: on_this_machine(transfer.local)?, kind: kind_of(transfer.local)?, typed: transfer.local.into() };
    let there = Side { path: on_node(remote), kind: found.kind, typed: format!("{}:{remote}", transfer.cluster) };
    let plan = if is_up { Plan::of(&here, &there) } else { Plan::of(&there, &here) }?;
    if !found.has_rsync {
        return Err(lacks_rsync(transfer));
    }

    let mut rsync = Command::new("rsync");
    // The second would send the stand-in for the cluster's path through the protocol.
    rsync.args(FLAGS).env("LC_ALL", "C").env("RSYNC_PROTECT_ARGS", "0");
    rsync.args(if plan.is_folder { &["--recursive", "--links"][..] } else { &["--copy-links"] });
    rsync.args(excluded.iter().map(|pattern| format!("--exclude={pattern}")));
    let marker = local::random_hex(12)?;
    let serve = Script::new(include_str!("serve.sh"));
    let serve = if is_up {
        rsync.args([&plan.source, "cluster:./"]);
        serve.args([&plan.destination, &marker, &plan.folder])
    } else {
        inspan_process::output(Command::new("rsync").arg("--version"), "install rsync again").await.map_err(advise)?;
        std::fs::create_dir_all(&plan.folder).map_err(at(Path::new(&plan.folder)))?;
        // rsync refuses a name that it did not ask for.
        rsync.args([if plan.is_folder { "cluster:./" } else { "cluster:*" }, &plan.destination]);
        serve.args([&plan.source, &marker, ""])
    };
    shell::route(&mut rsync, &(far.reach)(&serve.command_line()), marker)?;
    let (process, _, output) = inspan_process::pipe(&mut rsync).map_err(advise)?;
    let ((), ended) = tokio::join!(follow(output, meter), process.wait());
    let ended = ended?;
    match ended.status.code() {
        Some(0) => {}
        Some(VANISHED) => transfer.reporter.warn("some files of the source went away before they were copied"),
        _ => {
            let cause = format!("rsync failed: {}", tail(&String::from_utf8_lossy(&ended.stderr), 6));
            let fix =
                "check both paths, their permissions and the free space; the same command goes on where this one ended";
            return Err(Error::new(Code::CommandFailed, cause, fix));
        }
    }
    Ok(())
}

struct Side {
    /// Absolute, or after `./`.
    path: String,
    kind: Option<Kind>,
    typed: String,
}

/// The paths as rsync needs them, whatever slashes the user wrote.
struct Plan {
    source: String,
    destination: String,
    /// Made first, with its parents.
    folder: String,
    is_folder: bool,
}

impl Plan {
    fn of(source: &Side, destination: &Side) -> Result<Self> {
        let refuse = |side: &Side, what, fix| Err(Error::usage(format!("{} {what}", side.typed), fix));
        let inside = |side: &Side| format!("{}/", side.path.trim_end_matches('/'));
        let file = |path: String| {
            let folder = path.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
            Ok(Self { source: source.path.clone(), destination: path, folder, is_folder: false })
        };
        match (source.kind, destination.kind) {
            (None, _) => refuse(source, "does not exist", "check the path"),
            (Some(Kind::Other), _) => refuse(source, "is neither a folder nor a file", "use `cp` in place of `sync`"),
            (_, Some(Kind::Other)) => {
                refuse(destination, "is neither a folder nor a file", "choose another destination")
            }
            (Some(Kind::Folder), Some(Kind::File)) => refuse(destination, "is a file", "name a folder to fill"),
            (Some(Kind::Folder), _) => {
                let folder = inside(destination);
                Ok(Self { source: inside(source), destination: folder.clone(), folder, is_folder: true })
            }
            (Some(Kind::File), kind) if kind == Some(Kind::Folder) || destination.path.ends_with('/') => {
                file(inside(destination) + name_of(&source.path))
            }
            (Some(Kind::File), _) => file(destination.path.clone()),
        }
    }
}

/// Spelled so that rsync takes it for neither an option nor a host.
fn on_this_machine(path: &str) -> Result<String> {
    match path {
        "" => Err(Error::usage("the path on this machine is empty", "write `.` for this folder")),
        _ if path.starts_with('/') => Ok(path.to_owned()),
        _ => Ok(format!("./{path}")),
    }
}

fn kind_of(path: &str) -> Result<Option<Kind>> {
    match std::fs::metadata(path) {
        Ok(found) if found.is_dir() => Ok(Some(Kind::Folder)),
        Ok(found) => Ok(Some(if found.is_file() { Kind::File } else { Kind::Other })),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(std::fs::symlink_metadata(path).ok().map(|_| Kind::Other))
        }
        Err(error) => Err(Error::usage(format!("{path}: {error}"), "check the path")),
    }
}

fn advise(problem: inspan_core::Problem) -> Error {
    if problem.code != Code::MissingProgram {
        return problem.into();
    }
    Error::new(problem.code, problem.cause, "install it, as with `sudo apt-get install rsync` or `brew install rsync`")
}

fn lacks_rsync(transfer: &Transfer) -> Error {
    let remedy = match &transfer.definition.cluster.target {
        inspan_core::spec::Target::Slurm(_) => "ask its administrators for rsync",
        target if target.is_kubernetes() => "add rsync to the pod's image",
        _ => "`up` with the cluster's file installs it",
    };
    let there = format!("{}:{}", transfer.cluster, transfer.remote);
    let (source, destination) =
        if transfer.way == Way::Up { (transfer.local, &*there) } else { (&*there, transfer.local) };
    let fix = format!("{remedy}; `inspan cp -- {}` needs none", join([source, destination]));
    Error::new(Code::MissingProgram, format!("rsync is not installed on {}", quote(transfer.cluster)), fix)
}

/// Reads rsync's output: `@SIZE NAME` as a file begins, and then lines of `BYTES PERCENT% ...`.
async fn follow(mut output: impl AsyncRead + Unpin, meter: &Meter) {
    let (mut buffer, mut line) = ([0; 8 << 10], Vec::new());
    while let Ok(count @ 1..) = output.read(&mut buffer).await {
        for byte in &buffer[..count] {
            match byte {
                b'\r' | b'\n' => hear(&String::from_utf8_lossy(&std::mem::take(&mut line)), meter),
                _ => line.push(*byte),
            }
        }
    }
}

fn hear(line: &str, meter: &Meter) {
    let Some((first, rest)) = line.trim_start().split_once(' ') else { return };
    let number = |word: &str| word.replace(',', "").parse::<u64>().ok();
    match (first.strip_prefix('@').and_then(number), number(first)) {
        (Some(size), _) if !rest.ends_with('/') => meter.begin(rest, size),
        (_, Some(done)) if rest.contains('%') => meter.reach(done),
        _ => {}
    }
}
