//! Copies to and from a node with the result of `cp -r`. In both directions an archive of our own making goes to
//! `receive.sh`, which outlives this process to clean up, and leaves the rest to the real `cp`.

mod archive;
mod download;
mod upload;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use inspan_core::{Code, Script, tail};
use tokio::process::Command;

use self::archive::Archive;
use super::meter::Meter;
use crate::error::at;
use crate::{Error, Result, local};

/// To be run with the volume's path in a pod that is about to be deleted.
pub const SETTLE: &str = include_str!("settle.sh");
const RECEIVE: &str = include_str!("receive.sh");
/// The name of a source that stands for a folder's contents.
const CONTENTS: &str = ".";

/// `reach` makes the command that runs a line of shell on the far side.
pub(super) async fn upload(
    reach: impl FnOnce(&str) -> Command,
    from: &str,
    cluster: &str,
    to: &str,
    meter: &Meter,
) -> Result<()> {
    std::fs::symlink_metadata(from).map_err(|error| Error::usage(format!("{from}: {error}"), "check the path"))?;
    let (name, draft) = (name_of(from), draft_name()?);
    let script = Script::new(RECEIVE).args([&on_node(to), name, &draft]);
    let (receiver, input, greeting) = inspan_process::pipe(&mut reach(&script.command_line()))?;
    let (archive, mut greeting) =
        (Archive::new(blocking(input.into_owned_fd())?, name, meter), blocking(greeting.into_owned_fd())?);
    tokio::task::spawn_blocking(move || io::copy(&mut greeting, &mut io::sink()));
    let from = PathBuf::from(from);
    let work = tokio::task::spawn_blocking(move || upload::pack(&from, &draft, archive));
    let receiver = complaint(&format!("{cluster}:{to}"), &receiver.wait().await?);
    conclude(work.await.unwrap_or_else(|error| Err(error.into())), None, receiver)
}

/// `name` is what the source is called inside a folder that receives it.
pub(super) async fn download(
    reach: impl FnOnce(&str) -> Command,
    cluster: &str,
    from: &str,
    name: &str,
    to: &str,
    meter: &Meter,
) -> Result<()> {
    if to.is_empty() {
        return Err(Error::usage("the destination is empty", "write `.` for this folder"));
    }
    let (source, draft, marker) = (on_node(from), draft_name()?, local::random_hex(12)?);
    // Not killed with this process: the end of its input makes it clean up.
    let mut receive = Command::new("sh");
    receive.args(["-c", RECEIVE, "inspan", to, name, &draft]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut receiver = inspan_process::spawn(&mut receive)?;
    let input = receiver.child.stdin.take().expect("it was piped");
    let archive = Archive::new(blocking(input.into_owned_fd())?, name, meter);
    let script = Script::new(include_str!("send.sh")).args([&source, &marker, &draft]);
    let (sender, _, output) = inspan_process::pipe(&mut reach(&script.command_line()))?;
    let (output, fence) = (blocking(output.into_owned_fd())?, download::Fence::around(Path::new(to), name));
    let work = tokio::task::spawn_blocking(move || download::repack(output, &marker, &fence, archive));
    let (sender, receiver) = tokio::try_join!(sender.wait(), receiver.wait())?;
    let work = work.await.unwrap_or_else(|error| Err(error.into()));
    conclude(work, complaint(&format!("{cluster}:{from}"), &sender), complaint(to, &receiver))
}

/// For a cluster whose login host is this machine. `target` is the path of the copy.
pub(super) fn refuse_itself(source: &Path, target: &Path) -> Result<()> {
    let folder = target.ancestors().find_map(|path| Path::new(".").join(path).canonicalize().ok());
    let is_inside = source.symlink_metadata().is_ok_and(|found| found.is_dir())
        && folder.zip(source.canonicalize().ok()).is_some_and(|(folder, source)| folder.starts_with(source));
    if is_inside || local::is_same_file(source, target) {
        let cause = format!("{} cannot be copied onto or into itself", source.display());
        return Err(Error::new(
            Code::CommandFailed,
            cause,
            "this machine is the login host; choose another destination",
        ));
    }
    Ok(())
}

/// A path of such a cluster, as this process has it.
pub(super) fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(on_node(path))
}

/// `~` and `~/` mean what a relative path means already.
pub(super) fn without_home(path: &str) -> &str {
    if path == "~" { "" } else { path.strip_prefix("~/").unwrap_or(path) }
}

/// Relative paths start in the home folder, and are spelled so that none looks like an option.
pub(super) fn on_node(path: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("./{}", without_home(path)) }
}

/// What a source is called inside a folder that receives it.
pub(super) fn name_of(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit('/').next() {
        None | Some("" | "." | "..") => CONTENTS,
        Some(name) => name,
    }
}

fn draft_name() -> Result<String> {
    Ok(format!(".inspan-{}", local::random_hex(6)?))
}

/// `tar` needs blocking pipes.
pub(super) fn blocking(end: io::Result<OwnedFd>) -> Result<File> {
    Ok(end.map(File::from).map_err(at(Path::new("a pipe")))?)
}

fn complaint(place: &str, output: &Output) -> Option<String> {
    let said = Some(tail(&String::from_utf8_lossy(&output.stderr), 4)).filter(|said| !said.is_empty());
    (!output.status.success()).then(|| format!("{place}: {}", said.unwrap_or_else(|| output.status.to_string())))
}

/// `work` holds what was left out. When one part fails the others follow, so only the first to fail is quoted.
fn conclude(work: io::Result<Vec<String>>, sender: Option<String>, receiver: Option<String>) -> Result<()> {
    let causes: Vec<String> = match work {
        Ok(left_out) => left_out.into_iter().take(4).chain(sender).chain(receiver).collect(),
        Err(error) => {
            let first = match error.kind() {
                ErrorKind::BrokenPipe => receiver,
                ErrorKind::InvalidData => None,
                _ => sender,
            };
            vec![first.unwrap_or_else(|| format!("nothing was copied: {error}"))]
        }
    };
    if causes.is_empty() {
        return Ok(());
    }
    Err(Error::new(Code::CommandFailed, causes.join("\n"), "check both paths, their permissions and the free space"))
}
